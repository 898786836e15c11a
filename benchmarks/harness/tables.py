"""Results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from benchmarks.harness.case import Case
from benchmarks.harness.results import MB, CaseResult, Outcome
from benchmarks.harness.targets import Results


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def case_section(case: Case, result: CaseResult) -> str:
    budget = f", budget {case.memory_mb} MB" if case.memory_mb else ""
    header = ["contender", "median s", "range s", "rounds", "peak MB", "result"]
    rows = [[name, *_cells(outcome)] for name, outcome in result.outcomes.items()]
    if not case.memory_mb:
        peak_column = header.index("peak MB")
        for row in (header, *rows):
            del row[peak_column]
    summary = f"{case.title}. Input {result.input_bytes / MB:,.1f} MB{budget}."
    return f"### {case.name}\n\n{summary}\n\n{table(header, rows)}\n"


def targets_section(cases: Iterable[Case], results: Results) -> str:
    header = ["case", "contender", "target", "measured", "met"]
    return f"### Targets\n\n{table(header, _target_rows(cases, results))}\n"


def _cells(outcome: Outcome) -> list[str]:
    if outcome.median is None:
        why = f"**failed**: {outcome.failed}" if outcome.failed else f"skipped: {outcome.skipped}"
        return ["", "", "", "", why]
    peak = outcome.peak
    return [
        _seconds(outcome.median),
        f"{_seconds(min(outcome.seconds))} to {_seconds(max(outcome.seconds))}",
        str(len(outcome.seconds)),
        f"{peak.size / MB:.0f} (processes: {peak.processes})" if peak else "",
        outcome.check,
    ]


def _seconds(seconds: float) -> str:
    return f"{seconds:.3f}" if seconds < 1 else f"{seconds:.2f}"


def _target_rows(cases: Iterable[Case], results: Results) -> Iterator[list[str]]:
    for case in cases:
        for target in case.targets:
            row = [case.name, target.subject, target.goal]
            if verdict := target.judge(results[case.name], results):
                yield [*row, verdict.measured, "yes" if verdict.met else "**no**"]
            else:
                yield [*row, "not measured", ""]
