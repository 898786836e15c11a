"""Reports as one HTML page that needs no script and no other file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from statistics import median
from typing import TYPE_CHECKING

from mrfast.runtime.reporting.stages import AttemptReport, StageReport, format_size

if TYPE_CHECKING:
    from mrfast.runtime.reporting.report import Report

_COLOURS = ("#2f6fb3", "#d9822b", "#3d9970", "#8e6bb8", "#2aa5b8", "#b8608f", "#8c8c3a")
_MOST_BARS = 5000
_MOST_COLUMNS = 100
_MOST_SKIPPED = 100

_STYLE = """
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif }
body { max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin: 1.8rem 0 .5rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: right }
td { white-space: nowrap }
.text :is(th, td), td.name { text-align: left; white-space: normal; overflow-wrap: anywhere }
.swatch { display: inline-block; width: .7em; height: .7em; margin-right: .4em }
.lanes { display: grid; grid-template-columns: max-content 1fr; gap: 3px .8rem }
.lane { position: relative; height: 1.5rem; background: #8881 }
.lane i { position: absolute; height: 100%; min-width: 1px; box-shadow: -1px 0 Canvas }
.lane .failed { background: repeating-linear-gradient(45deg, #d22 0 4px, #fff 4px 6px) }
.axis { display: flex; justify-content: space-between; opacity: .7 }
.columns { display: flex; align-items: end; gap: 1px; height: 2.2rem; width: 22rem }
.columns i { flex: 1; min-height: 1px }
"""


def page(reports: Sequence[Report]) -> str:
    """Returns the HTML page for these jobs."""
    body = "".join(map(_job, reports))
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>mrfast report</title><style>{_STYLE}</style>\n<body>{body}</body></html>\n"
    )


class Markup(str):
    """Text that is already HTML. Whatever else goes into a table is escaped."""


def _job(report: Report) -> str:
    headings, *rows = report.table()
    stages = [[_label(n), *row[1:]] for n, row in enumerate(rows, 1)]
    counters = [
        (group, name, f"{amount:,}")
        for group, amounts in sorted(report.counters.items())
        for name, amount in sorted(amounts.items())
    ]
    skipped = [(s.step, s.file or "", s.record, s.error) for s in report.skipped[:_MOST_SKIPPED]]
    numbered = list(enumerate(report.stages, 1))
    sections = {
        "Notes": "".join(f"<p>{_text(note)}</p>" for note in report.notes),
        "Stages": _table(headings, stages),
        "Steps": _table(["stage", "steps"], [(_label(n), s.name) for n, s in numbered], "text"),
        "Timeline": _timeline(report),
        "Partition skew": _table(
            ["stage", "records read by each task", "median", "largest", "largest / median"],
            [_skew(number, stage) for number, stage in numbered if stage.attempts],
        ),
        "Counters": _table(["group", "counter", "value"], counters, "text"),
        f"Skipped records ({len(skipped)} of {len(report.skipped):,})": _table(
            ["step", "file", "record", "error"], skipped, "text"
        ),
    }
    content = "".join(f"<h2>{title}</h2>{html}\n" for title, html in sections.items() if html)
    return f"<h1>{_text(report.action)}: {report.seconds:.3f} s</h1>\n{content}"


def _timeline(report: Report) -> str:
    attempts = [(n, a) for n, stage in enumerate(report.stages, 1) for a in stage.attempts]
    if not attempts:
        return ""
    span = max(report.seconds, *(attempt.end for _, attempt in attempts))
    # More bars than that cannot be told apart, so only failures and the longest are drawn.
    attempts.sort(key=lambda pair: (pair[1].succeeded, pair[1].start - pair[1].end))
    lanes: dict[int, list[str]] = {}
    for number, attempt in attempts[:_MOST_BARS]:
        lanes.setdefault(attempt.worker, []).append(_bar(number, attempt, span))
    rows = (
        f'<span>worker {worker}</span><div class="lane">{"".join(bars)}</div>'
        for worker, bars in sorted(lanes.items())
    )
    ticks = "".join(f"<span>{span * tick / 4:.3g} s</span>" for tick in range(5))
    return f'<div class="lanes">{"".join(rows)}<span></span><div class="axis">{ticks}</div></div>'


def _bar(stage: int, attempt: AttemptReport, span: float) -> str:
    seconds = attempt.end - attempt.start
    place = f"left:{attempt.start / span:.3%};width:{seconds / span:.3%}"
    title = f"stage {stage}, task {attempt.task}: {seconds:.3f} s"
    if not attempt.succeeded:
        return f'<i class="failed" style="{place}" title="{title}, failed"></i>'
    read = f"{attempt.records_in:,} records, {format_size(attempt.bytes_in)}"
    return f'<i style="{place};background:{_colour(stage)}" title="{title}, {read}"></i>'


def _skew(number: int, stage: StageReport) -> list[str]:
    by_task = {attempt.task: attempt.records_in for attempt in stage.attempts if attempt.succeeded}
    sizes = [by_task.get(task, 0) for task in range(stage.tasks)]
    step = -(-len(sizes) // _MOST_COLUMNS)
    largest, middle = max(sizes), median(sizes)
    columns = "".join(
        f'<i style="height:{max(sizes[at : at + step]) / (largest or 1):.1%};'
        f'background:{_colour(number)}"></i>'
        for at in range(0, len(sizes), step)
    )
    chart = Markup(f'<div class="columns">{columns}</div>')
    ratio = f"{largest / middle:.1f}" if middle else "-"
    return [_label(number), chart, f"{middle:,.0f}", f"{largest:,}", ratio]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], kind: str = "") -> str:
    if not rows:
        return ""
    lines = [_row("th", headings), *(_row("td", row) for row in rows)]
    return f'<div class="scroll"><table class="{kind}">{"".join(lines)}</table></div>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>\n"


def _text(text: str) -> str:
    # A file's name may hold lone surrogates, which UTF-8 cannot.
    safe = text if isinstance(text, Markup) else escape(text)
    return safe.encode(errors="backslashreplace").decode()


def _label(stage: int) -> Markup:
    return Markup(f'<span class="swatch" style="background:{_colour(stage)}"></span>{stage}')


def _colour(stage: int) -> str:
    return _COLOURS[(stage - 1) % len(_COLOURS)]
