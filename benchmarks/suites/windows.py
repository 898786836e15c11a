"""Window functions on a table from Parquet, against the columnar engines."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness.case import Case, Contender
from benchmarks.harness.targets import Speedup, WithinBudget
from benchmarks.tabular import (
    Query,
    below,
    parquet,
    rows_digest,
    sparse,
    with_duckdb,
    with_mrfast,
    with_polars,
)
from benchmarks.tools import DUCKDB, MRFAST, POLARS

ROWS, KEYS = 20_000_000, 1_000_000
BUDGET_MB = 256


def clicks(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    """Times are distinct, so that every engine must give the same rows, and in no order."""
    return {
        "visitor": sparse(below(rng, KEYS * scale, rows)),
        "ts": 1_700_000_000_000 + (sparse(rows) & (2**32 - 1)),
        "amount": below(rng, 1000, rows),
    }


CLICKS = parquet("clicks", ROWS, clicks)


def in_budget(name: str, title: str, sql: str, ours: Query) -> Case:
    """Polars has no memory limit, so the only peer is DuckDB."""
    return Case(
        name=f"{name}-{BUDGET_MB}mb",
        title=f"{title}, to Parquet, in {BUDGET_MB} MB",
        inputs=[CLICKS],
        contenders=[
            Contender(MRFAST, partial(with_mrfast, ours, True)),
            Contender(DUCKDB, partial(with_duckdb, sql, ["clicks"], True)),
        ],
        targets=[WithinBudget()],
        answer=partial(rows_digest, []),
        memory_mb=BUDGET_MB,
    )


def cases(name: str, title: str, sql: list[str], ours: Query, polars: list[Query]) -> list[Case]:
    """A job in memory, and in a budget. Each peer enters with its window, and with a rewrite."""
    contenders = [Contender(MRFAST, partial(with_mrfast, ours, False))]
    for query, variant in zip(polars, ["", "rewritten"], strict=True):
        for engine in ("in-memory", "streaming"):
            label = "-".join(filter(None, [variant, engine.removeprefix("in-memory")]))
            contenders.append(Contender(POLARS, partial(with_polars, query, engine, False), label))
    # The last contender is the reference: DuckDB's plain window.
    for text, variant in reversed(list(zip(sql, ["", "rewritten"], strict=False))):
        contenders.append(Contender(DUCKDB, partial(with_duckdb, text, ["clicks"], False), variant))
    limited = in_budget(name, title, sql[0], ours)
    free = replace(
        limited,
        name=name,
        title=f"{title}, to Arrow",
        contenders=contenders,
        targets=[Speedup(1.5, [contender.name for contender in contenders[1:]])],
        memory_mb=None,
    )
    return [free, limited]


BY_VISITOR = "PARTITION BY visitor ORDER BY ts"

CASES = [
    *cases(
        "window-top",
        "The latest 3 of 20M rows for each of 1M keys",
        [
            f"SELECT * FROM clicks QUALIFY row_number() OVER ({BY_VISITOR} DESC) <= 3",
            "SELECT visitor, unnest(max_by({ts: ts, amount: amount}, ts, 3), recursive := true) "
            "FROM clicks GROUP BY visitor",
        ],
        lambda mr, rows: rows.filter(mr.row_number().over("visitor", "ts", descending=True) <= 3),
        [
            lambda pl, rows: rows.filter(
                pl.col("ts").rank("ordinal", descending=True).over("visitor") <= 3
            ),
            lambda pl, rows: (
                rows.group_by("visitor")
                .agg(pl.col("ts", "amount").top_k_by("ts", 3))
                .explode("ts", "amount")
            ),
        ],
    ),
    *cases(
        "window-lag",
        "The previous value for each of 20M rows, with 1M keys",
        [f"SELECT *, lag(amount) OVER ({BY_VISITOR}) AS previous FROM clicks"],
        lambda mr, rows: rows.with_columns(previous=mr.col("amount").lag().over("visitor", "ts")),
        [
            lambda pl, rows: rows.with_columns(
                previous=pl.col("amount").shift().over("visitor", order_by="ts")
            ),
            lambda pl, rows: rows.sort("visitor", "ts").with_columns(
                previous=pl.when(pl.col("visitor") == pl.col("visitor").shift()).then(
                    pl.col("amount").shift()
                )
            ),
        ],
    ),
    *cases(
        "window-sum",
        "A running sum of 20M rows, with 1M keys",
        [
            f"SELECT *, sum(amount) OVER ({BY_VISITOR} ROWS UNBOUNDED PRECEDING)::bigint AS total "
            "FROM clicks"
        ],
        lambda mr, rows: rows.with_columns(
            total=mr.col("amount").sum().over("visitor", "ts", rows=(None, 0))
        ),
        [
            lambda pl, rows: rows.with_columns(
                total=pl.col("amount").cum_sum().over("visitor", order_by="ts")
            ),
            lambda pl, rows: rows.sort("visitor", "ts").with_columns(
                total=pl.col("amount").cum_sum().over("visitor")
            ),
        ],
    ),
    in_budget(
        "window-one-key",
        "A running sum of 20M rows in one partition",
        "SELECT *, sum(amount) OVER (ORDER BY ts ROWS UNBOUNDED PRECEDING)::bigint AS total "
        "FROM clicks",
        lambda mr, rows: rows.with_columns(
            total=mr.col("amount").sum().over(order_by="ts", rows=(None, 0))
        ),
    ),
]
