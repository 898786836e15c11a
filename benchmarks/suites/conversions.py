"""The ways into and out of a Frame that are neither files nor `to_arrow`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import tabular
from benchmarks.harness import grid
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.grid import SMALL, TENFOLD, USUAL, Grid, Row
from benchmarks.suites.relational import ROWS, SCAN_BOUND, TABLES
from benchmarks.tools import DUCKDB, MRFAST, POLARS

COLUMNS = ["id", "qty", "score"]
PYTHON_ROWS = 100_000
PEERS = [DUCKDB.name, POLARS.name]

Way = Callable[[Run, Any], Any]
"""Takes the engine's lazy table of `COLUMNS`, and returns a table or a number."""


class Ways(NamedTuple):
    mrfast: Way
    polars: Way
    duckdb: Way | None


def weight(row: dict[str, int]) -> int:
    return row["id"] ^ row["qty"]


def drained(stream: Any) -> int:
    return sum(batch["qty"].to_numpy().sum() for batch in pa.RecordBatchReader.from_stream(stream))


def loaded(run: Run) -> pa.Table:
    return pq.read_table(run.input, columns=COLUMNS)


def tuples(run: Run) -> list[tuple[int, int]]:
    return list(enumerate(pq.read_table(run.input, columns=["qty"])["qty"].to_pylist()))


WAYS = {
    "count": Ways(
        lambda run, frame: frame.filter(run.engine.col("qty") < 100).count(),
        lambda run, lazy: (
            lazy.filter(run.engine.col("qty") < 100).select(run.engine.len()).collect().item()
        ),
        lambda run, rows: rows.filter("qty < 100").count("*").fetchall()[0][0],
    ),
    "head": Ways(
        lambda run, frame: len(frame.head(100)),
        lambda run, lazy: len(lazy.head(100).collect()),
        lambda run, rows: len(rows.limit(100).to_arrow_table()),
    ),
    "to_pandas": Ways(
        lambda run, frame: frame.to_pandas(),
        lambda run, lazy: lazy.collect().to_pandas(),
        lambda run, rows: rows.df(),
    ),
    "Arrow stream": Ways(
        lambda run, frame: drained(frame),
        lambda run, lazy: sum(batch["qty"].to_numpy().sum() for batch in lazy.collect_batches()),
        lambda run, rows: drained(rows),
    ),
    "rows": Ways(
        lambda run, frame: frame.rows().map(weight).sum(),
        lambda run, lazy: sum(map(weight, lazy.collect().iter_rows(named=True))),
        None,
    ),
    "pairs": Ways(
        lambda run, frame: frame.pairs("id", "qty").map(min).sum(),
        lambda run, lazy: sum(map(min, lazy.select("id", "qty").collect().iter_rows())),
        lambda run, rows: sum(map(min, rows.select("id", "qty").fetchall())),
    ),
    "from_arrow": Ways(
        lambda run, _: run.engine.from_arrow(loaded(run)).agg(x=("qty", "sum")).to_arrow(),
        lambda run, _: run.engine.from_arrow(loaded(run)).select(x=run.engine.col("qty").sum()),
        lambda run, _: (
            run.engine.from_arrow(loaded(run)).aggregate("sum(qty)::bigint AS x").to_arrow_table()
        ),
    ),
    "to_frame": Ways(
        lambda run, _: run.engine.parallelize(tuples(run)).to_frame().to_arrow(),
        lambda run, _: run.engine.DataFrame(tuples(run), ["_1", "_2"], orient="row"),
        None,
    ),
}


def program(reader: str, way: Way, run: Run) -> object:
    result = way(run, getattr(run.engine, reader)(run.input).select(*COLUMNS))
    return tabular.kept(run, {"x": [result]} if isinstance(result, Integral) else result)


def row(name: str, ways: Ways) -> Row:
    contenders = [
        Contender(MRFAST, partial(program, "read_parquet", ways.mrfast)),
        Contender(POLARS, partial(program, "scan_parquet", ways.polars)),
    ]
    if ways.duckdb:
        contenders.append(Contender(DUCKDB, partial(program, "read_parquet", ways.duckdb)))
    answer = partial(tabular.rows_digest, [])
    case = Case(grid.slug(f"convert {name}"), name, [TABLES["visits"]], contenders, [], answer)
    scale = PYTHON_ROWS / ROWS if name in ("rows", "pairs", "to_frame") else 1
    return grid.at_sizes(replace(case, scale=scale), ROWS, dict.fromkeys([SMALL, USUAL, TENFOLD]))


GRIDS = [
    Grid(
        f"Into and out of a Frame of {ROWS:,} rows, or {PYTHON_ROWS:,} where they become Python "
        f"objects, against the faster of DuckDB and Polars. The target is {SCAN_BOUND}.",
        [
            grid.seconds("Frame, s", MRFAST.name),
            grid.speedup("ratio", MRFAST.name, PEERS, USUAL, SCAN_BOUND),
            grid.speedup("1,000 rows", MRFAST.name, PEERS, SMALL, SCAN_BOUND),
            grid.speedup("tenfold", MRFAST.name, PEERS, TENFOLD, SCAN_BOUND),
            grid.growth("growth", MRFAST.name),
        ],
        [row(*each) for each in WAYS.items()],
    )
]
