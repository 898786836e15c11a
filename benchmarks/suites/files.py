"""Read and write CSV and JSON Lines: 10M orders of six columns."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.harness.case import Case, Contender, Input, Run
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup
from benchmarks.tools import DUCKDB, MRFAST, POLARS

ROWS = 10_000_000
ORDERS = """
SELECT i AS id,
       (hash(i) % 1000000)::BIGINT AS customer,
       (hash(i, 1) % 100000)::BIGINT / 100 AS price,
       'sku-' || hash(i, 2) % 5000 AS sku,
       ['new', 'paid', 'sent, late', 'returned'][1 + (hash(i, 3) % 4)::INT] AS state,
       DATE '2024-01-01' + (hash(i, 4) % 30)::INT AS day
FROM range(?) AS numbers(i)
"""
POLARS_NAMES = {"csv": "csv", "json": "ndjson", "parquet": "parquet"}


def orders(format: str) -> Input:
    def make(store: Store, scale: float) -> Path:
        def write(path: Path) -> None:
            query = f"COPY ({ORDERS}) TO {quoted(str(path))} (FORMAT {format})"
            duckdb.execute(query, [max(1, round(ROWS * scale))])

        return store.file(f"orders-{ROWS}-x{scale:g}.{format}", write)

    return make


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def convert_with_mrfast(source: str, target: str, run: Run) -> None:
    frame = getattr(run.engine, f"read_{source}")(run.input)
    getattr(frame, f"write_{target}")(run.output)


def convert_with_duckdb(source: str, target: str, run: Run) -> None:
    rows, output = f"FROM read_{source}({quoted(run.input)})", quoted(run.output)
    run.engine.execute(f"COPY ({rows}) TO {output} (FORMAT {target}, PER_THREAD_OUTPUT)")


def convert_with_polars(source: str, target: str, run: Run) -> None:
    reading = {"try_parse_dates": True} if source == "csv" else {}
    writing = {"compression": "snappy"} if target == "parquet" else {}
    rows = getattr(run.engine, f"scan_{POLARS_NAMES[source]}")(run.input, **reading)
    sink = getattr(rows, f"sink_{POLARS_NAMES[target]}")
    sink(run.single_part(), maintain_order=False, **writing)


def checksum(format: str, parts: Sequence[Path]) -> object:
    row = "hash(id::BIGINT, customer::BIGINT, price::DOUBLE, sku, state, day::DATE)"
    query = f"SELECT count(*), sum({row}) FROM read_{format}(?)"
    return duckdb.execute(query, [list(map(str, parts))]).fetchone()


def same_rows(path: Path) -> object:
    return checksum(path.suffix[1:], [path])


def conversion(source: str, target: str) -> Case:
    return Case(
        name=f"{source}-to-{target}",
        title=f"Convert 10M orders from {source} to {target}",
        inputs=[orders(source)],
        contenders=[
            Contender(MRFAST, partial(convert_with_mrfast, source, target)),
            Contender(DUCKDB, partial(convert_with_duckdb, source, target)),
            Contender(POLARS, partial(convert_with_polars, source, target)),
        ],
        targets=[Speedup(0.8, ["duckdb", "polars"])],
        answer=partial(checksum, target),
        oracle=same_rows,
    )


CASES = [
    conversion("csv", "parquet"),
    conversion("json", "parquet"),
    conversion("parquet", "csv"),
    conversion("parquet", "json"),
]
