"""Put saved measurements into docs/benchmarks.md, and draw the README's chart from them.

A suite that has no measurement in the files keeps its section of the page, and its bars.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import chart, suites
from benchmarks.harness import tables
from benchmarks.harness.case import Case
from benchmarks.harness.grid import Grid
from benchmarks.harness.results import MB, Outcome
from benchmarks.harness.saved import Measurements
from benchmarks.harness.targets import Results

DOCS = Path(__file__).parent.parent / "docs"
LEADING_SUITES = ["programs", "words", "records", "python", "rdd", "pressure", "frames", "sql"]
CAVEATS = {"hadoop": " (local runner, JVM start included)"}
MARK = "<!-- What follows is written by `python -m benchmarks.publish`. -->"


def figures(saved: Measurements, published: str) -> str:
    """The published sections, with those of the measured suites written afresh."""
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^### |\Z)", published, re.M | re.S))
    found = suites.discover()
    for name, suite in found.items():
        if any(case.name in saved.cases for case in suite.cases):
            sections[name] = _section(suite, saved)
    names = [name for name in dict.fromkeys([*LEADING_SUITES, *found]) if name in sections]
    return "\n\n".join(f"### {name}\n\n{sections[name].strip()}" for name in names)


def _section(suite: suites.Suite, saved: Measurements) -> str:
    results = saved.cases
    rows = [_row(case, results) for case in suite.single_cases if case.name in results]
    missing = [case.name for case in suite.single_cases if case.name not in results]
    if gaps := sum(case.name not in results for case in suite.cases) - len(missing):
        missing.append(f"{gaps} cases")
    parts = [suite.summary.render(results)] if suite.summary else []
    parts += [_grid(grid, results) for grid in suite.grids]
    if rows:
        parts.append(tables.table(["job", "mrfast, s", "peers, s", "target: measured"], rows))
    if missing:
        parts.append(f"Not measured: {', '.join(missing)}.")
    shown = {"machine", "cores", "python"}
    shown |= {each.tool.name for case in suite.cases for each in case.contenders}
    versions = ", ".join(
        f"{name} {value}" for name, value in saved.setting.items() if name in shown
    )
    return "\n\n".join(filter(None, [*parts, f"Setting: {versions}."]))


def _grid(grid: Grid, results: Results) -> str:
    scales = {results[case.name].scale for case in grid.cases if case.name in results} - {1}
    notes = [f"**Run at {scale:g} of these sizes.**" for scale in sorted(scales)]
    return "\n\n".join([grid.render_summary(results), *notes])


def _row(case: Case, results: Results) -> list[str]:
    result = results[case.name]
    budget = f", budget {case.memory_mb} MB" if case.memory_mb else ""
    scaled = "" if result.scale == 1 else f", **run at {result.scale:g} of that size**"
    times = {
        name: f"{name}{CAVEATS.get(name, '')} {_time(outcome)}"
        for name, outcome in result.outcomes.items()
    }
    return [
        f"`{case.name}`: {case.title}{scaled} ({result.input_bytes / MB:,.0f} MB{budget})",
        "<br>".join(text for name, text in times.items() if name.startswith("mrfast")),
        "<br>".join(text for name, text in times.items() if not name.startswith("mrfast")),
        "<br>".join(_verdicts(case, results)),
    ]


def _time(outcome: Outcome) -> str:
    if outcome.median is None:
        return "**failed**" if outcome.failed else "skipped"
    unchecked = ", unchecked" if outcome.check == "unchecked" else ""
    return f"{outcome.median:.3g} ({len(outcome.seconds)}{unchecked})"


def _verdicts(case: Case, results: Results) -> Iterator[str]:
    for target in case.targets:
        subject = "" if target.subject == "mrfast" else f"{target.subject}, "
        verdict = target.judge(results[case.name], results)
        measured = verdict.measured if verdict else "not measured"
        missed = ", **missed**" if verdict and not verdict.met else ""
        yield f"{subject}{target.goal}: {measured}{missed}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="saved by --json")
    saved = Measurements.load(parser.parse_args().files)
    page, picture = DOCS / "benchmarks.md", DOCS / "headline.svg"
    method, _, published = page.read_text().partition(MARK)
    page.write_text(f"{method}{MARK}\n\n{figures(saved, published)}\n")
    picture.write_text(chart.draw(saved.cases, picture.read_text()))


if __name__ == "__main__":
    main()
