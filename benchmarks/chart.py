"""The headline ratios as a bar chart in SVG."""

from html import escape
from statistics import geometric_mean
from typing import NamedTuple
from xml.etree import ElementTree

from benchmarks.harness.targets import Results
from benchmarks.suites.programs import SUMMARY

ROW_HEIGHT, LABEL_WIDTH, BAR_WIDTH, WIDTH = 26, 270, 330, 790
PROGRAMS_LABEL = "Python programs, geometric mean"
PROGRAMS_PEERS = ["pyspark", "duckdb", "tuplex"]


class Bar(NamedTuple):
    label: str
    ratio: float
    peer: str


class Headline(NamedTuple):
    label: str
    case: str
    subject: str = "mrfast"
    peers: tuple[str, ...] = ()
    """By default every peer of the case; the fastest of them is the one compared."""


HEADLINES = [
    Headline("Word count", "wordcount"),
    Headline("Word count, English text", "wordcount-english"),
    Headline("Sort 1 GB", "sort"),
    Headline("Sort 1 GB in 256 MB", "sort-spill"),
    Headline("Grep 1 GB", "grep"),
    Headline("TeraSort 1 GB, whole process", "terasort", "mrfast-cli"),
    Headline("Word count as a Python Job", "wordcount-python", "mrfast-job", ("pyspark",)),
    Headline("Group by key, Python functions", "group-edges"),
    Headline("Join, Python functions", "join"),
    Headline("PageRank, Python functions", "pagerank"),
    Headline("Frame: sum into 10M keys", "frame-sum"),
    Headline("SQL: TPC-H", "tpch", peers=("pyspark",)),
    Headline("SQL: TPC-H", "tpch", peers=("duckdb",)),
]


def draw(results: Results, published: str) -> str:
    """Draw the chart. What was not measured keeps its bar from the `published` chart."""
    earlier = _read_bars(published)
    bars = _program_bars(results) or [bar for bar in earlier if bar.label == PROGRAMS_LABEL]
    for headline in HEADLINES:
        if headline.case in results:
            bars += filter(None, [_bar(headline, results)])
        else:
            same_job = [bar for bar in earlier if bar.label == headline.label]
            bars += [bar for bar in same_job if not headline.peers or bar.peer in headline.peers]
    unit = BAR_WIDTH / max([1, *(ratio for _, ratio, _ in bars)])
    height = ROW_HEIGHT * (len(bars) + 2)
    shapes = [
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        '<text x="16" y="24" font-weight="bold">How many times as fast as the peer named</text>',
    ]
    for row, (label, ratio, peer) in enumerate(bars):
        top, end = ROW_HEIGHT * row + 40, LABEL_WIDTH + ratio * unit
        shapes += [
            f'<text x="{LABEL_WIDTH - 10}" y="{top + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{ratio * unit:.0f}" height="18" '
            'fill="#2f6fb3"/>',
            f'<text x="{end + 8:.0f}" y="{top + 14}">{ratio:.1f}x {escape(peer)}</text>',
        ]
    shapes.append(f'<path d="M{LABEL_WIDTH + unit:.0f} 36V{height - 12}" stroke="#d9822b"/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="14" fill="#222">',
            *shapes,
            "</svg>\n",
        ]
    )


def _read_bars(svg: str) -> list[Bar]:
    _title, *texts = (each.text or "" for each in ElementTree.fromstring(svg).findall("{*}text"))
    figures = (text.split("x ", 1) for text in texts[1::2])
    return [
        Bar(label, float(ratio), peer)
        for label, (ratio, peer) in zip(texts[::2], figures, strict=True)
    ]


def _program_bars(results: Results) -> list[Bar]:
    return [
        Bar(PROGRAMS_LABEL, geometric_mean(ratios.values()), f"{peer}, {len(ratios)} programs")
        for peer in PROGRAMS_PEERS
        if (ratios := SUMMARY.ratios(peer, results))
    ]


def _bar(headline: Headline, results: Results) -> Bar | None:
    result = results[headline.case]
    names = headline.peers or [name for name in result.outcomes if not name.startswith("mrfast")]
    if not (lead := result.lead(headline.subject, names)):
        return None
    ratio, peer = lead
    return Bar(headline.label, ratio, "hadoop, local runner" if peer == "hadoop" else peer)
