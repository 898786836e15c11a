"""Reports as one HTML page that needs no script and no other file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING

from mrfast.errors import printable
from mrfast.runtime.reporting.failure import FailureReport
from mrfast.runtime.reporting.markup import Markup, as_html, colour_of
from mrfast.runtime.reporting.stage_graph import MOST_STAGES, stage_graph
from mrfast.runtime.reporting.stages import AttemptReport, StageReport, format_size, steps_in

if TYPE_CHECKING:
    from mrfast.runtime.reporting.report import Report

_MOST_BARS = 5000
_MOST_COLUMNS = 100
_MOST_SKIPPED = 100
_MOST_INPUTS = 10
_LONGEST_TEXT = 500

# Every rule is scoped, since a notebook puts this into its own page.
_STYLE = """
.mrfast { font: 14px/1.5 system-ui, sans-serif; --paper: var(--jp-layout-color0, Canvas) }
.mrfast h1 { font-size: 1.4rem; margin: 1rem 0 .5rem; overflow-wrap: anywhere }
.mrfast h2 { font-size: 1.05rem; margin: 1.8rem 0 .5rem }
.mrfast .scroll { overflow-x: auto }
.mrfast table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 0 }
.mrfast table { table-layout: auto }
.mrfast :is(th, td) { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: right }
.mrfast td { white-space: nowrap }
.mrfast .text :is(th, td) { text-align: left; vertical-align: top }
.mrfast .text td { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 4em }
.mrfast dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem; margin: 0 }
.mrfast dt { opacity: .7; float: none; width: auto; font-weight: normal }
.mrfast dd { margin: 0; overflow-wrap: anywhere; white-space: pre-wrap; float: none; width: auto }
.mrfast .failure { border-left: 5px solid #d22; background: #d221; padding: .8rem 1rem }
.mrfast .failure { margin-bottom: 1rem }
.mrfast .failure p { font-weight: 600; margin: 0 0 .5rem; overflow-wrap: anywhere }
.mrfast .failure p { white-space: pre-wrap }
.mrfast .failure pre { font: 13px/1.5 ui-monospace, Menlo, "DejaVu Sans Mono", monospace }
.mrfast .failure pre { margin: .6rem 0 0; overflow-x: auto; background: none; white-space: pre }
.mrfast svg { max-width: none; font: 12px ui-monospace, Menlo, "DejaVu Sans Mono", monospace }
.mrfast svg text { fill: currentColor; white-space: pre }
.mrfast svg rect { fill: var(--paper); stroke: #888 }
.mrfast svg .failed rect { stroke: #d22; stroke-width: 3 }
.mrfast .arrow path { stroke: #888; stroke-width: 1.5 }
.mrfast .arrow path + path { fill: #888 }
.mrfast .swatch { display: inline-block; width: .7em; height: .7em; margin-right: .4em }
.mrfast .lanes { display: grid; grid-template-columns: max-content 1fr; gap: 3px .8rem }
.mrfast .lane { position: relative; height: 1.5rem; background: #8881 }
.mrfast .lane i { position: absolute; height: 100%; min-width: 1px }
.mrfast .lane i { box-shadow: -1px 0 var(--paper) }
.mrfast .lane .failed { background: repeating-linear-gradient(45deg, #d22 0 4px, #fff 4px 6px) }
.mrfast .axis { display: flex; justify-content: space-between; opacity: .7 }
.mrfast .columns { display: flex; align-items: end; gap: 1px; height: 2.2rem; width: 22rem }
.mrfast .columns i { flex: 1; min-height: 1px }
"""
_PAGE_STYLE = """
:root { color-scheme: light dark } body { max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
"""


def page(reports: Sequence[Report]) -> str:
    """Returns the HTML page for these jobs."""
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>mrfast report</title>'
        f"<style>{_PAGE_STYLE}</style>\n<body>{fragment(reports)}</body></html>\n"
    )


def fragment(reports: Sequence[Report]) -> str:
    """Returns the content of the page. A job that has failed comes first."""
    jobs = "".join(map(_job, sorted(reports, key=lambda report: not report.error)))
    # The other two classes stop a notebook from typesetting text between dollar signs.
    return f'<div class="mrfast tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{jobs}</div>'


def _job(report: Report) -> str:
    headings, *rows = report.table()
    stages = [[_label(n), *row[1:]] for n, row in enumerate(rows, 1)]
    counters = [
        (group, name, f"{amount:,}")
        for group, amounts in sorted(report.counters.items())
        for name, amount in sorted(amounts.items())
    ]
    skipped = [
        (s.step, s.file or "", _shortened(s.record), _shortened(s.error))
        for s in report.skipped[:_MOST_SKIPPED]
    ]
    numbered = list(enumerate(report.stages, 1))
    drawn = f" (the last {MOST_STAGES})" if len(numbered) > MOST_STAGES else ""
    steps = [(_label(n), "\n".join(steps_in(printable(s.name)))) for n, s in numbered]
    sections = {
        "Notes": "".join(f"<p>{as_html(note)}</p>" for note in report.notes),
        f"Stages{drawn}": stage_graph(report.stages, report.error and report.error.stage),
        "Totals": _table(headings, stages),
        "Timeline": _timeline(report),
        "Partition skew": _table(
            ["stage", "records read by each task", "median", "largest", "largest / median"],
            [
                _skew(number, stage)
                for number, stage in numbered
                if stage.is_finished and stage.tasks
            ],
        ),
        "Counters": _table(["group", "counter", "value"], counters, "text"),
        f"Skipped records ({len(skipped)} of {len(report.skipped):,})": _table(
            ["step", "file", "record", "error"], skipped, "text"
        ),
        "Steps": _table(["stage", "steps"], steps, "text"),
    }
    content = "".join(f"<h2>{title}</h2>{html}\n" for title, html in sections.items() if html)
    ending = "failed after" if report.error else "finished in"
    title = f"<h1>{as_html(report.action)} {ending} {report.seconds:.3f} s</h1>\n"
    return f"{title}{_failure(report.error)}{_overview(report)}{content}"


def _failure(error: FailureReport | None) -> str:
    if not error:
        return ""
    facts = _facts({"record": error.record, "file": error.file, "stage": error.stage})
    traceback = f"<pre>{as_html(error.traceback)}</pre>" if error.traceback else ""
    return f'<div class="failure"><p>{as_html(error.headline)}</p>{facts}{traceback}</div>\n'


def _overview(report: Report) -> str:
    inputs = list(map(printable, report.inputs[:_MOST_INPUTS]))
    if more := len(report.inputs) - len(inputs):
        inputs.append(f"and {more:,} more")
    skipped = len(report.skipped)
    return _facts(
        {
            "started": f"{report.date:%Y-%m-%d %H:%M:%S %Z}",
            "input": "\n".join(inputs),
            "output": report.output
            and printable(report.output) + " (unfinished)" * bool(report.error),
            "skipped": f"{skipped:,} bad record{'s' * (skipped > 1)}" if skipped else "",
        }
    )


def _facts(facts: Mapping[str, object]) -> str:
    items = (
        f"<dt>{name}</dt><dd>{as_html(str(fact))}</dd>" for name, fact in facts.items() if fact
    )
    return f"<dl>{''.join(items)}</dl>"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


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
    return f'<i style="{place};background:{colour_of(stage)}" title="{title}, {read}"></i>'


def _skew(number: int, stage: StageReport) -> list[str]:
    by_task = {attempt.task: attempt.records_in for attempt in stage.attempts if attempt.succeeded}
    sizes = [by_task.get(task, 0) for task in range(stage.tasks)]
    step = -(-len(sizes) // _MOST_COLUMNS)
    largest, middle = max(sizes), median(sizes)
    columns = "".join(
        f'<i style="height:{max(sizes[at : at + step]) / (largest or 1):.1%};'
        f'background:{colour_of(number)}"></i>'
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
    return f"<tr>{''.join(f'<{tag}>{as_html(cell)}</{tag}>' for cell in cells)}</tr>\n"


def _label(stage: int) -> Markup:
    return Markup(f'<span class="swatch" style="background:{colour_of(stage)}"></span>{stage}')
