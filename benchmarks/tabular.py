"""What the suites on tables share: Parquet inputs, a way to run each engine, and the check."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.answers import Digest
from benchmarks.harness.case import Input, Run
from benchmarks.harness.store import Store

ROW_GROUP = 1 << 20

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
