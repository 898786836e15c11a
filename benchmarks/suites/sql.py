"""TPC-H, from Parquet. A turn runs all 22 queries, and is timed as a whole."""

import hashlib
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import tpch
from benchmarks.harness.case import Case, Contender, Run, Unavailable
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup, WithinBudget
from benchmarks.tools import DUCKDB, MRFAST, PYSPARK

Engine = Callable[[Run, dict[str, str]], Callable[[str], pa.Table]]
"""Opens the tables, and gives a function that answers a query."""

SMALLEST_SCALE_FACTOR = 0.01
# Spark's and our decimal quotients stop at six places, where DuckDB gives floats.
COMPARED_PLACES = 3


def table_file(table: str, store: Store, scale: float) -> Path:
    if tpch.GENERATOR is None:
        raise Unavailable("tpchgen-cli is not installed")
    factor = max(scale, SMALLEST_SCALE_FACTOR)
    return store.file(
        f"tpch-{table}-x{factor:g}.parquet",
        lambda path: tpch.generate([table], factor, path.parent)[table].rename(path),
    )


def with_mrfast(
    run: Run, paths: dict[str, str], dialect: str = "hive"
) -> Callable[[str], pa.Table]:
    tables = {name: run.engine.read_parquet(path) for name, path in paths.items()}
    return lambda query: run.engine.sql(query, tables, dialect=dialect).to_arrow()


def with_duckdb(run: Run, paths: dict[str, str]) -> Callable[[str], pa.Table]:
    for name, path in paths.items():
        run.engine.read_parquet(path).create_view(name)
    return lambda query: run.engine.sql(query).to_arrow_table()


def with_spark(run: Run, paths: dict[str, str]) -> Callable[[str], pa.Table]:
    from pyspark.sql import SparkSession

    # The defaults, 200 partitions and 10 MB, suit a cluster.
    settings = {
        "spark.sql.shuffle.partitions": 2 * run.resources.cores,
        "spark.sql.autoBroadcastJoinThreshold": "32MB",
        "spark.sql.join.preferSortMergeJoin": False,
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    for name, path in paths.items():
        spark.read.parquet(path).createOrReplaceTempView(name)
    return lambda query: spark.sql(query).toArrow()


def all_queries(engine: Engine, run: Run) -> Callable[[], object]:
    answer = engine(run, dict(zip(tpch.TABLES, run.inputs, strict=True)))
    results = {number: answer(query) for number, query in tpch.QUERIES.items()}
    path = Path(run.single_part())
    return lambda: path.write_text(json.dumps({n: digest(rows) for n, rows in results.items()}))


def digest(table: pa.Table) -> str:
    """Of the rows in order, whatever the types of their numbers."""

    def spelled(value: object) -> str:
        is_number = isinstance(value, int | float | Decimal)
        return f"{float(value):.{COMPARED_PLACES}f}" if is_number else str(value)

    columns = [list(map(spelled, column.to_pylist())) for column in table.columns]
    return hashlib.sha256(repr(columns).encode()).hexdigest()[:8]


def digests(parts: Sequence[Path]) -> object:
    return json.loads(parts[0].read_text())


INPUTS = [partial(table_file, table) for table in tpch.TABLES]
OURS = Contender(MRFAST, partial(all_queries, with_mrfast))
SPARK = Contender(PYSPARK, partial(all_queries, with_spark))
REFERENCE = Contender(DUCKDB, partial(all_queries, with_duckdb))

CASES = [
    Case(
        name="tpch",
        title="The 22 queries of TPC-H at scale factor 1",
        inputs=INPUTS,
        contenders=[OURS, SPARK, REFERENCE],
        targets=[Speedup(2, ["pyspark"]), Speedup(0.6, ["duckdb"])],
        answer=digests,
        keeps_engines=True,
    ),
    Case(
        name="tpch-256mb",
        title="The same in 256 MB",
        inputs=INPUTS,
        contenders=[OURS, REFERENCE],
        targets=[WithinBudget()],
        answer=digests,
        memory_mb=256,
    ),
    Case(
        name="tpch-sf10",
        title="The 22 queries at scale factor 10, in 1 GB",
        inputs=INPUTS,
        contenders=[OURS, REFERENCE],
        targets=[Speedup(1, ["duckdb"]), WithinBudget()],
        answer=digests,
        memory_mb=1000,
        scale=10,
    ),
]
