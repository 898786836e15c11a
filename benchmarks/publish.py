"""Put saved measurements into docs/benchmarks.md, and draw the README's chart from them."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import chart, suites
from benchmarks.harness import tables
from benchmarks.harness.case import Case
from benchmarks.harness.grid import Grid
from benchmarks.harness.results import MB, CaseResult, Footprint, Outcome
from benchmarks.harness.targets import Results

DOCS = Path(__file__).parent.parent / "docs"
LEADING_SUITES = ["words", "records", "python", "rdd", "pressure", "frames", "sql"]
CAVEATS = {"hadoop": " (local runner, JVM start included)"}
MARK = "<!-- What follows is written by `python -m benchmarks.publish`. -->"


def load(paths: Sequence[Path]) -> tuple[dict[str, Any], dict[str, CaseResult]]:
    """Where files overlap, the later one wins."""
    setting: dict[str, Any] = {}
    results = {}
    for path in paths:
        document = json.loads(path.read_text())
        setting |= document["setting"]
        for name, saved in document["cases"].items():
            outcomes = {
                contender: Outcome(**outcome | {"peak": Footprint(**outcome["peak"] or {})})
                for contender, outcome in saved["outcomes"].items()
            }
            results[name] = CaseResult(**saved | {"outcomes": outcomes, "scale": setting["scale"]})
    del setting["scale"]  # Each row gives its own.
    return setting, results


def figures(setting: dict[str, Any], results: Results) -> str:
    sections = []
    found = suites.discover()
    for name in dict.fromkeys([*LEADING_SUITES, *found]):
        suite = found[name]
        rows = [_row(case, results) for case in suite.single_cases if case.name in results]
        missing = [case.name for case in suite.single_cases if case.name not in results]
        if gaps := sum(case.name not in results for case in suite.cases) - len(missing):
            missing.append(f"{gaps} cases")
        section = [f"### {name}", *(_grid(grid, results) for grid in suite.grids)]
        if rows:
            section.append(tables.table(["job", "mrfast, s", "peers, s", "target: measured"], rows))
        if missing:
            section.append(f"Not measured: {', '.join(missing)}.")
        sections.append("\n\n".join(filter(None, section)))
    versions = ", ".join(f"{name} {value}" for name, value in setting.items())
    return "\n\n".join([*sections, f"Setting: {versions}."])


def _grid(grid: Grid, results: Results) -> str:
    scales = {results[case.name].scale for case in grid.cases if case.name in results} - {1}
    notes = [f"**Run at {scale:g} of these sizes.**" for scale in sorted(scales)]
    return "\n\n".join([grid.render(results), *notes])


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
    setting, results = load(parser.parse_args().files)
    page = DOCS / "benchmarks.md"
    method = page.read_text().partition(MARK)[0]
    page.write_text(f"{method}{MARK}\n\n{figures(setting, results)}\n")
    (DOCS / "headline.svg").write_text(chart.draw(results))


if __name__ == "__main__":
    main()
