"""Draws how a job's stages connect, as SVG. Data flows from the top down."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple
from unicodedata import east_asian_width

from mrfast.errors import printable
from mrfast.runtime.reporting.markup import as_html, colour_of
from mrfast.runtime.reporting.stages import StageReport, format_size, steps_in

MOST_STAGES = 60

_WIDTH, _LINE, _PADDING, _GAP_ACROSS, _GAP_DOWN = 372, 17, 10, 24, 38
_CHARACTERS, _LINES_PER_STEP, _MOST_LINES = 47, 2, 12


class Box(NamedTuple):
    stage: StageReport
    lines: list[str]
    left: float
    top: float

    @property
    def bottom(self) -> float:
        return self.top + 2 * _PADDING + _LINE * (len(self.lines) + 1)

    @property
    def middle(self) -> float:
        return self.left + _WIDTH / 2


def stage_graph(stages: Sequence[StageReport], failed: int | None) -> str:
    """Returns the picture of the last MOST_STAGES stages, with the one that failed marked."""
    rows = _rows(stages[-MOST_STAGES:])
    boxes = _boxes(rows)
    if not boxes:
        return ""
    row_of = {stage.number: depth for depth, row in enumerate(rows) for stage in row}
    arrows = [
        _arrow(boxes[source], box, row_of[number] - row_of[source] > 1)
        for number, box in boxes.items()
        for source in box.stage.reads
        if source in boxes
    ]
    shapes = (_box(box, number == failed) for number, box in sorted(boxes.items()))
    width = max(box.left for box in boxes.values()) + _WIDTH + _GAP_ACROSS
    height = max(box.bottom for box in boxes.values()) + 2
    return (
        f'<div class="scroll"><svg role="img" aria-label="How the stages connect" '
        f'width="{width:.0f}" height="{height:.0f}">{"".join(arrows)}{"".join(shapes)}</svg></div>'
    )


def _rows(stages: Sequence[StageReport]) -> list[list[StageReport]]:
    """Puts each stage just above the first that reads it or, if none does, that ran after it."""
    heights: dict[int, int] = {}
    rows: dict[int, list[StageReport]] = defaultdict(list)
    for stage in reversed(stages):
        above_next = heights.get(stage.number + 1, -1) + 1
        rows[heights.setdefault(stage.number, above_next)].insert(0, stage)
        for source in stage.reads:
            heights[source] = max(heights.get(source, 0), heights[stage.number] + 1)
    return [rows[height] for height in sorted(rows, reverse=True)]


def _boxes(rows: list[list[StageReport]]) -> dict[int, Box]:
    """Places each row's boxes in columns, each as near to its first reader as it can be."""
    lefts: dict[int, float] = {}
    wanted: dict[int, int] = {}
    for row in reversed(rows):
        column = -1
        for stage in sorted(row, key=lambda stage: wanted.get(stage.number, 0)):
            column = max(column + 1, wanted.get(stage.number, 0))
            lefts[stage.number] = 2 + column * (_WIDTH + _GAP_ACROSS)
            wanted |= dict.fromkeys(stage.reads, column)
    boxes: dict[int, Box] = {}
    top = 2.0
    for row in rows:
        placed = [Box(stage, _lines(stage), lefts[stage.number], top) for stage in row]
        boxes |= {box.stage.number: box for box in placed}
        top = max(box.bottom for box in placed) + _GAP_DOWN
    return boxes


def _lines(stage: StageReport) -> list[str]:
    lines = [line for step in steps_in(printable(stage.name)) for line in _wrapped(step)]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 2], "...", lines[-1]]


def _wrapped(step: str) -> list[str]:
    step = step[: 2 * _CHARACTERS * _LINES_PER_STEP]
    is_wide = any(east_asian_width(character) == "W" for character in step)
    width = _CHARACTERS * 3 // 5 if is_wide else _CHARACTERS
    return wrap(step, width, max_lines=_LINES_PER_STEP, placeholder=" ...", subsequent_indent="  ")


def _box(box: Box, has_failed: bool) -> str:
    stage, height = box.stage, box.bottom - box.top
    tasks = f"{stage.tasks:,} task{'s' * (stage.tasks != 1)}"
    heading = f"Stage {stage.number}{' failed' * has_failed}: {tasks}, {stage.seconds:.3f} s"
    texts = "".join(
        f'<text x="{_PADDING + 6}" y="{_PADDING + _LINE * row + 13}"'
        f' font-weight="{"normal" if row else "bold"}">{as_html(line)}</text>'
        for row, line in enumerate([heading, *box.lines])
    )
    return (
        f'<g class="{"failed" if has_failed else "stage"}" '
        f'transform="translate({box.left:.0f} {box.top:.0f})"><title>{as_html(stage.name)}</title>'
        f'<rect width="{_WIDTH}" height="{height:.0f}" rx="3"/>'
        f'<path d="M0 0h6v{height:.0f}h-6z" fill="{colour_of(stage.number)}"/>{texts}</g>'
    )


def _arrow(source: Box, reader: Box, skips_rows: bool) -> str:
    """An arrow that skips a row runs down between the columns, so that no box hides it."""
    y0, y1 = source.bottom, reader.top - 6
    if skips_rows:
        x0, x1 = source.left + _WIDTH - 20, reader.left + _WIDTH - 20
        side = source.left + _WIDTH + _GAP_ACROSS * (1 + source.stage.number % 3) / 4
        route = f"V{y0 + 10:.0f}H{side:.0f}V{y1 - 10:.0f}H{x1:.0f}V{y1:.0f}"
    else:
        x0 = source.middle
        x1 = reader.middle + max(-120, min(120, (x0 - reader.middle) / 6))
        route = f"V{y1 - 22:.0f}C{x0:.0f} {y1 - 6:.0f} {x1:.0f} {y1 - 18:.0f} {x1:.0f} {y1:.0f}"
    size = format_size(source.stage.metrics.bytes_out)
    x, anchor = (x0 - 8, "end") if x1 > x0 or skips_rows else (x0 + 8, "start")
    label = f'<text x="{x:.0f}" y="{y0 + 15:.0f}" text-anchor="{anchor}">{size}</text>'
    return (
        f'<g class="arrow"><path d="M{x0:.0f} {y0:.0f}{route}" fill="none"/>'
        f'<path d="M{x1:.0f} {y1 + 5:.0f}l-3-6h6z"/>{label}</g>'
    )
