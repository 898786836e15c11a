"""How jobs use their workers: two against one, the driver's serial share, and sixteen."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from benchmarks import tabular
from benchmarks.answers import Digest
from benchmarks.harness import grid
from benchmarks.harness.case import Case, Contender, Program, Tool
from benchmarks.harness.grid import Column, Grid, Row
from benchmarks.harness.targets import Results, Verdict, WithinBudget
from benchmarks.suites import frames, python, records, words
from benchmarks.tools import mrfast_with

ONE, TWO, SIXTEEN = map(mrfast_with, (1, 2, 16))
LEAST_SPEEDUP = 1.8
MOST_SERIAL_SHARE = 0.03
BUDGET_MB = 1024
WITHIN_BUDGET = WithinBudget(subject=SIXTEEN.name)


def row(label: str, model: Case, program: Program) -> Row:
    def form(name: str, *tools: Tool, **settings: Any) -> Case:
        contenders = [Contender(tool, program) for tool in tools]
        name = grid.slug(f"workers {label} {name}")
        return replace(model, name=name, contenders=contenders, targets=[], **settings)

    few = form("few", ONE, TWO, keeps_engines=True)
    many = form("many", SIXTEEN, memory_mb=BUDGET_MB)
    return Row(label, {"few": few, "many": many})


def serial_share(forms: Results) -> Verdict | None:
    """The part of the last round's time, planning and commit included, in which no task ran."""
    if not forms["few"].median(TWO.name):
        return None
    outcome = forms["few"].outcomes[TWO.name]
    assert outcome.report is not None
    share = 1 - outcome.report["task_seconds"] / outcome.seconds[-1]
    return Verdict(f"{share:.1%}", share < MOST_SERIAL_SHARE)


def sum_with_duckdb(path: Path) -> Digest:
    with tempfile.TemporaryDirectory() as folder:
        totals = Path(folder, "totals.parquet")
        sales = duckdb.read_parquet(str(path))
        sales.query("sales", frames.SUM_BY_SKU).write_parquet(str(totals))
        return tabular.rows_digest([], [totals])


SUM = replace(frames.FRAME_SUM, oracle=sum_with_duckdb)

GRIDS = [
    Grid(
        f"Two workers are to be {LEAST_SPEEDUP} times as fast as one, and the driver alone is to "
        f"take under {MOST_SERIAL_SHARE:.0%} of their job's time. Sixteen workers are to give the "
        f"right result on the same cores, within a budget of {BUDGET_MB} MB + 100 MB a process.",
        [
            grid.seconds("2 workers, s", TWO.name, "few"),
            grid.speedup("x 1 worker", TWO.name, [ONE.name], "few", LEAST_SPEEDUP),
            Column("driver alone", serial_share),
            grid.seconds("16 workers, s", SIXTEEN.name, "many"),
            Column("their memory", lambda forms: WITHIN_BUDGET.judge(forms["many"], forms)),
        ],
        [
            row("count 48M words", words.WORDCOUNT, words.count_with_mrfast),
            row("sort 1 GB", records.SORT, records.sort_with_mrfast),
            row(
                "Python Job on 12M words",
                replace(words.WORDCOUNT, scale=0.25),
                partial(python.count_with_job, python.RewordedMethods),
            ),
            row(
                "Frame sum of 50M rows to Parquet",
                SUM,
                partial(tabular.with_mrfast, frames.sum_by("sku")[0], True),
            ),
        ],
    )
]
