"""Aggregate, join and sort tables from Parquet, against the columnar engines."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.answers import Digest
from benchmarks.harness.case import Case, Contender, Input, Resources, Run, Tool
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup, Target, WithinBudget
from benchmarks.tools import DUCKDB, MRFAST, POLARS, package_version

ROW_GROUP = 1 << 20
KEYS = 10_000_000
PEERS = ["polars", "polars-streaming", "datafusion", "duckdb"]

Columns = Callable[[np.random.Generator, Any, float], dict[str, Any]]
Query = Callable[..., Any]
"""Takes the engine's module and its lazy table of each input."""


def parquet(name: str, count: int, columns: Columns) -> Input:
    """With pyarrow's defaults. `columns` gets the numbers of a row group's rows, and the scale."""

    def write(scale: float, path: Path) -> None:
        rng, total = np.random.default_rng(list(name.encode())), max(1, round(count * scale))
        # Even the small file that warms an engine up should reach all of its workers.
        size = min(ROW_GROUP, total // 8 + 1)
        ranges = (np.arange(at, min(at + size, total)) for at in range(0, total, size))
        groups = (pa.table(columns(rng, rows, scale)) for rows in ranges)
        first = next(groups)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for group in groups:
                writer.write_table(group)

    def make(store: Store, scale: float) -> Path:
        return store.file(f"{name}-{count}-x{scale:g}.parquet", partial(write, scale))

    return make


def sparse(numbers: Any) -> Any:
    """Multiplying by an odd number spreads distinct numbers over all 64 bits."""
    return (numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)


def below(rng: np.random.Generator, bound: float, rows: Any) -> Any:
    return rng.integers(0, max(1, round(bound)), len(rows))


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


@contextmanager
def _datafusion(resources: Resources) -> Iterator[Any]:
    os.environ["TOKIO_WORKER_THREADS"] = str(resources.cores)
    import datafusion

    config = datafusion.SessionConfig().with_target_partitions(resources.cores)
    yield partial(datafusion.SessionContext, config)


DATAFUSION = Tool("datafusion", lambda: package_version("datafusion"), _datafusion)


def kept(run: Run, result: Any) -> Callable[[], None]:
    """A result in memory is written out, to be checked, once the clock has stopped."""
    path = run.single_part()
    return lambda: pq.write_table(pa.table(result), path, use_dictionary=False, compression=None)


def with_mrfast(query: Query, to_files: bool, run: Run) -> object:
    frame = query(run.engine, *map(run.engine.read_parquet, run.inputs))
    return frame.write_parquet(run.output) if to_files else kept(run, frame.to_arrow())


def with_polars(query: Query, engine: str, to_files: bool, run: Run) -> object:
    lazy = query(run.engine, *map(run.engine.scan_parquet, run.inputs))
    if to_files:
        return lazy.sink_parquet(run.single_part(), compression="snappy", engine=engine)
    return kept(run, lazy.collect(engine=engine))


def with_duckdb(sql: str, tables: Sequence[str], to_files: bool, run: Run) -> object:
    for name, path in zip(tables, run.inputs, strict=True):
        run.engine.read_parquet(path).create_view(name)
    result = run.engine.sql(sql)
    if to_files:
        return result.write_parquet(run.output, per_thread_output=True)
    return kept(run, result.to_arrow_table())


def with_datafusion(sql: str, tables: Sequence[str], to_files: bool, run: Run) -> object:
    context = run.engine()
    for name, path in zip(tables, run.inputs, strict=True):
        context.register_parquet(name, path)
    result = context.sql(sql)
    if to_files:
        return result.write_parquet(f"{run.output}/", compression="snappy")
    return kept(run, result.to_arrow_table())


def _sortable(type: pa.DataType) -> pa.DataType:
    return pa.large_string() if pa.types.is_string_view(type) else type


def rows_digest(sorted_by: Sequence[str], parts: Sequence[Path]) -> Digest:
    """Whatever the widths of its integers, the last bits of its floats and the order in its lists.

    A name in `sorted_by` that starts with `-` descends.
    """
    import duckdb

    def canonical(field: pa.Field) -> str:
        if isinstance(field.type, pa.ListType | pa.LargeListType):
            return f"list_sort({field.name})"
        if pa.types.is_floating(field.type):
            return f"{field.name}::float"
        exact = pa.types.is_integer(field.type) or pa.types.is_decimal(field.type)
        return f"{field.name}::bigint" if exact else field.name

    columns = ", ".join(map(canonical, pq.read_schema(parts[0])))
    rows = duckdb.read_parquet(list(map(str, parts)))
    count, checksum = rows.aggregate(f"count(*), sum(hash({columns}))").fetchall()[0]
    if not sorted_by:
        return Digest(count, checksum % 2**64)
    directions = {n.lstrip("-"): "descending" if n[0] == "-" else "ascending" for n in sorted_by}
    keys = pa.concat_tables(pq.read_table(part, columns=list(directions)) for part in parts)
    keys = keys.cast(pa.schema((key.name, _sortable(key.type)) for key in keys.schema))
    order = pc.sort_indices(keys, list(directions.items())).to_numpy()
    return Digest(count, checksum % 2**64, bool((order == np.arange(count)).all()))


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
        factor=1.5,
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
]
