"""Many short cases, shown as one table: a row for each job, and a column for each figure."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmarks.harness.case import Case
from benchmarks.harness.results import CaseResult
from benchmarks.harness.tables import table
from benchmarks.harness.targets import Results, Verdict

SMALL, USUAL, TENFOLD = "small", "usual", "tenfold"
SMALL_ROWS = 1000
MOST_GROWTH = 12
"""What n log n allows for ten times 100,000 rows."""
_MOST_ROWS_SHOWN, _WORST_SHOWN = 6, 2


class Row(NamedTuple):
    label: str
    cases: Mapping[str, Case]
    """Forms of one job, such as its sizes."""


class Column(NamedTuple):
    heading: str
    judge: Callable[[Results], Verdict | None]
    """Gets a row's results by form, empty for one not run. None means not measured."""
    lower_is_better: bool = False


@dataclass(frozen=True)
class Grid:
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Row]

    @property
    def cases(self) -> list[Case]:
        return [case for row in self.rows for case in row.cases.values()]

    def render(self, results: Results) -> str:
        """The rows that were run, or nothing if none was. A figure that misses is bold."""
        header = ["job", *(column.heading for column in self.columns)]
        lines = self._lines(results)
        return f"{self.caption}\n\n{table(header, lines)}" if lines else ""

    def render_summary(self, results: Results) -> str:
        """As `render`, but a long table is cut down to each column's median and worst cells."""
        lines = self._lines(results)
        if len(lines) <= _MOST_ROWS_SHOWN:
            return self.render(results)
        failures = [label for label, *_ in lines if "<br>" in label]
        return "\n\n".join([self.caption, _summary(self.columns, lines), *failures])

    def _lines(self, results: Results) -> list[list[str]]:
        lines = []
        for label, cases in self.rows:
            run = {form: results[case.name] for form, case in cases.items() if case.name in results}
            forms = defaultdict(CaseResult, run)
            figures = [_cell(column.judge(forms)) for column in self.columns]
            if (failures := _failures(forms)) or any(figures):
                lines.append([label + failures, *figures])
        return lines


def _summary(columns: Sequence[Column], lines: Sequence[Sequence[str]]) -> str:
    rows = []
    for place, column in enumerate(columns, 1):
        cells = [(line[place], line[0]) for line in lines if line[place]]
        cells.sort(key=lambda cell: float(cell[0].strip("*")), reverse=column.lower_is_better)
        if cells:
            missed = sum(figure.startswith("*") for figure, _ in cells)
            worst = "; ".join(f"{figure} ({job})" for figure, job in cells[:_WORST_SHOWN])
            median = cells[(len(cells) - 1) // 2][0]
            rows.append([column.heading, median, f"{missed} of {len(cells)}", worst])
    return table(["figure", "median", "jobs that miss", "worst"], rows)


def at_sizes(case: Case, rows: int, entrants: Mapping[str, Collection[str] | None]) -> Row:
    """`case`, at each size in `entrants`, with the contenders named there (None for all).

    `rows` is the length of its input at scale 1.
    """
    scales = {SMALL: SMALL_ROWS / rows, USUAL: case.scale, TENFOLD: 10 * case.scale}
    cases = {
        size: replace(
            case,
            name=f"{case.name}-{size}",
            contenders=[each for each in case.contenders if names is None or each.name in names],
            scale=scales[size],
            keeps_engines=True,
            first_warm_up_scale=case.scale,
        )
        for size, names in entrants.items()
    }
    return Row(case.title, cases)


def slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title).lower()


def seconds(heading: str, subject: str, form: str = USUAL) -> Column:
    def judge(forms: Results) -> Verdict | None:
        ours = forms[form].median(subject)
        return Verdict(f"{ours:.3f}", True) if ours else None

    return Column(heading, judge, lower_is_better=True)


def speedup(
    heading: str, subject: str, peers: Sequence[str], form: str = USUAL, least: float = 1
) -> Column:
    """How many times as fast as the fastest of `peers`."""

    def judge(forms: Results) -> Verdict | None:
        lead = forms[form].lead(subject, peers)
        return Verdict(_ratio(lead.ratio), lead.ratio >= least) if lead else None

    return Column(heading, judge)


def growth(heading: str, subject: str) -> Column:
    """How many times as long ten times the input takes."""

    def judge(forms: Results) -> Verdict | None:
        usual, tenfold = (forms[size].median(subject) for size in (USUAL, TENFOLD))
        if not usual or not tenfold:
            return None
        return Verdict(_ratio(tenfold / usual), tenfold / usual <= MOST_GROWTH)

    return Column(heading, judge, lower_is_better=True)


def _ratio(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}"


def _cell(verdict: Verdict | None) -> str:
    if verdict is None:
        return ""
    return verdict.measured if verdict.met else f"**{verdict.measured}**"


def _failures(forms: Results) -> str:
    return "".join(
        f"<br>**{contender} failed** ({form})"
        for form, result in forms.items()
        for contender, outcome in result.outcomes.items()
        if outcome.failed
    )
