"""Aggregate, join and sort tables from Parquet, against the columnar engines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness.case import Case, Contender
from benchmarks.harness.targets import Deadline, Speedup, Target, WithinBudget
from benchmarks.tabular import (
    Query,
    below,
    parquet,
    rows_digest,
    sparse,
    with_datafusion,
    with_duckdb,
    with_mrfast,
    with_polars,
)
from benchmarks.tools import DATAFUSION, DUCKDB, MRFAST, POLARS

KEYS = 10_000_000
PEERS = ["polars", "polars-streaming", "datafusion", "duckdb"]


def sales(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    return {"sku": sparse(below(rng, KEYS * scale, rows)), "qty": below(rng, 1000, rows)}


def skus(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    return {"sku": sparse(rng.permutation(rows)), "price": below(rng, 1000, rows)}


def events(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    numbers = pa.array(sparse(below(rng, 4_000_000 * scale, rows)) % 10**11).cast(pa.string())
    return {
        "buyer": pc.binary_join_element_wise("user", numbers, "-"),
        "shop": below(rng, 1000, rows).astype(np.int32),
        "item": below(rng, 4000 * scale, rows),
        "region": below(rng, 100, rows).astype(np.int32),
        "qty": below(rng, 1000, rows),
        "price": rng.random(len(rows)),
    }


INPUTS = {
    "sales": parquet("sales", 50_000_000, sales),
    "skus": parquet("skus", KEYS, skus),
    "events": parquet("events", 20_000_000, events),
}


def case(
    name: str,
    title: str,
    tables: Sequence[str],
    sql: str,
    ours: Query,
    polars: Query | None,
    factor: float,
    *,
    to_files: bool = False,
    sorted_by: Sequence[str] = (),
    memory_mb: int | None = None,
) -> Case:
    """Without `polars`, the only peer is DuckDB. It comes last, so that it is the reference."""
    contenders = [Contender(MRFAST, partial(with_mrfast, ours, to_files))]
    if polars:
        contenders += [
            Contender(POLARS, partial(with_polars, polars, "in-memory", to_files)),
            Contender(POLARS, partial(with_polars, polars, "streaming", to_files), "streaming"),
            Contender(DATAFUSION, partial(with_datafusion, sql, tables, to_files)),
        ]
    contenders.append(Contender(DUCKDB, partial(with_duckdb, sql, tables, to_files)))
    targets: list[Target] = [Speedup(factor, PEERS if polars else ["duckdb"])]
    return Case(
        name=name,
        title=title,
        inputs=[INPUTS[table] for table in tables],
        contenders=contenders,
        targets=[*targets, WithinBudget()] if memory_mb else targets,
        answer=partial(rows_digest, list(sorted_by)),
        memory_mb=memory_mb,
    )


def sum_by(*keys: str) -> tuple[Query, Query]:
    return (
        lambda mr, table: table.group_by(*keys).agg(total=("qty", "sum")),
        lambda pl, table: table.group_by(*keys).agg(total=pl.col("qty").sum()),
    )


SUM_BY_SKU = "SELECT sku, sum(qty)::bigint AS total FROM sales GROUP BY sku"

FRAME_SUM = case(
    "frame-sum",
    "Sum 50M rows into 10M sparse int64 keys, to Arrow",
    ["sales"],
    SUM_BY_SKU,
    *sum_by("sku"),
    factor=2,
)


def mid_sized(large: Case) -> Case:
    """A case on `sales` at a tenth of its size, where fixed costs count for more."""
    return replace(
        large, scale=0.1, targets=[Speedup(1, ["duckdb"])], keeps_engines=True, repeats=3
    )


def joined(module: Any, sales: Any, skus: Any) -> Any:
    return sales.join(skus, "sku")


def by_sku(module: Any, sales: Any) -> Any:
    return sales.sort("sku")


CASES = [
    FRAME_SUM,
    case(
        "frame-sum-256mb",
        "The same to Parquet, in 256 MB",
        ["sales"],
        SUM_BY_SKU,
        sum_by("sku")[0],
        None,
        factor=2,
        to_files=True,
        memory_mb=256,
    ),
    case(
        "frame-join",
        "Join 50M rows to 10M, then sum",
        ["sales", "skus"],
        "SELECT sum(qty * price)::bigint AS total FROM sales JOIN skus USING (sku)",
        lambda mr, sales, skus: sales.join(skus, "sku").agg(
            total=(mr.col("qty") * mr.col("price"), "sum")
        ),
        lambda pl, sales, skus: sales.join(skus, "sku").select(
            total=(pl.col("qty") * pl.col("price")).sum()
        ),
        factor=2,
    ),
    case(
        "frame-strings",
        "Sum 20M rows into 4M string keys",
        ["events"],
        "SELECT buyer, sum(qty)::bigint AS total FROM events GROUP BY buyer",
        *sum_by("buyer"),
        factor=2,
    ),
    case(
        "frame-two-keys",
        "Sum 20M rows into 4M keys of two columns",
        ["events"],
        "SELECT shop, item, sum(qty)::bigint AS total FROM events GROUP BY shop, item",
        *sum_by("shop", "item"),
        factor=2,
    ),
    case(
        "frame-lists",
        "Gather 50M values into a list for each of 10M keys",
        ["sales"],
        "SELECT sku, array_agg(qty) AS qtys FROM sales GROUP BY sku",
        lambda mr, sales: sales.group_by("sku").agg(qtys=("qty", "list")),
        lambda pl, sales: sales.group_by("sku").agg(qtys=pl.col("qty")),
        factor=2,
    ),
    case(
        "frame-sort",
        "Sort 20M rows by two columns, with four more as payload",
        ["events"],
        "SELECT * FROM events ORDER BY shop, item",
        lambda mr, events: events.sort("shop", "item"),
        lambda pl, events: events.sort("shop", "item"),
        factor=2,
        sorted_by=["shop", "item"],
    ),
    case(
        "frame-few-groups",
        "Sum 20M rows into 100 groups",
        ["events"],
        "SELECT region, sum(qty)::bigint AS total FROM events GROUP BY region",
        *sum_by("region"),
        factor=0.8,
    ),
    case(
        "frame-filter",
        "Keep a tenth of 20M rows, to Parquet",
        ["events"],
        "SELECT * FROM events WHERE qty < 100",
        lambda mr, events: events.filter(mr.col("qty") < 100),
        lambda pl, events: events.filter(pl.col("qty") < 100),
        factor=0.8,
        to_files=True,
    ),
    mid_sized(replace(FRAME_SUM, name="frame-sum-5m", title="Sum 5M rows into 1M keys, to Arrow")),
    mid_sized(
        case(
            "frame-sort-5m",
            "Sort 5M rows, to Arrow",
            ["sales"],
            "SELECT * FROM sales ORDER BY sku",
            by_sku,
            by_sku,
            factor=1,
            sorted_by=["sku"],
        )
    ),
    mid_sized(
        case(
            "frame-join-5m",
            "Join 5M rows to 1M, to Arrow",
            ["sales", "skus"],
            "SELECT sku, qty, price FROM sales JOIN skus USING (sku)",
            joined,
            joined,
            factor=1,
        )
    ),
    replace(
        FRAME_SUM,
        name="frame-tiny",
        title="Sum 1,000 rows into 200 keys, to Arrow",
        targets=[Deadline(0.0025)],
        scale=1000 / 50_000_000,
        keeps_engines=True,
        repeats=10,
    ),
]
