"""Spark, DuckDB, Polars and pyarrow read a Frame's Parquet folder as it is."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from importlib.util import find_spec

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast

TABLE = pa.table(
    {
        "n": range(6),
        "shop": ["a b/c", None, "é=%41", "x:y", "a b/c", "NA"],
        "_id": ["p", "q", "p", "q", "p", "q"],
        "growth % [#]": ["up", "up", "up", "down", "down", "down"],
        "blank": ["", "x", "", "x", None, "x"],
        "day": [date(2024, 1, 1 + n % 2) for n in range(6)],
        "price": pa.array([Decimal("1.50"), None] * 3, pa.decimal128(5, 2)),
        "tags": [["a"], [], None, ["b", None], ["c"], ["d"]],
    }
)
LAYOUTS = {
    "plain": [],
    "two_levels": ["day", "shop"],
    "underscore": ["_id"],
    "odd_name": ["growth % [#]"],
    "blank": ["blank"],
    "replaced": ["day"],
    "no_rows": [],
    "no_partitions": ["day"],
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """A folder that has an output for each layout."""
    top = tmp_path_factory.mktemp("outputs")
    with mrfast.Engine(workers=0):
        for name, keys in LAYOUTS.items():
            table = TABLE.slice(0, 0) if name.startswith("no_") else TABLE
            mrfast.from_arrow(table).write_parquet(top / name, partition_by=keys)
        first_day = mrfast.from_arrow(TABLE.take([0, 2, 4]))
        first_day.write_parquet(top / "replaced", partition_by="day", overwrite="partitions")
    return top


def expected(layout):
    rows = [] if layout.startswith("no_") else TABLE.to_pylist()
    if layout == "blank":  # As in Spark's own outputs, "" is in the folder for null.
        rows = [{**row, "blank": row["blank"] or None} for row in rows]
    return comparable(rows)


def comparable(rows):
    """As JSON values, since a reader may leave a folder's date as text."""
    return sorted(json.loads(json.dumps(rows, default=str)), key=lambda row: row["n"])


READERS = {
    "duckdb": lambda folder: pa.table(duckdb.sql(f"from '{folder}/**/*.parquet'")),
    "polars": lambda folder: polars.read_parquet(folder).to_arrow(),
    # By default pyarrow skips any folder that starts with _, Spark's too.
    "pyarrow": lambda folder: pq.read_table(
        folder,
        **({"ignore_prefixes": ["_SUCCESS"]} if folder.name == "underscore" else {}),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reader", READERS)
def test_libraries_read_it(outputs, reader, layout):
    table = READERS[reader](outputs / layout)
    assert sorted(table.column_names) == sorted(TABLE.column_names)
    assert comparable(table.to_pylist()) == expected(layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_we_read_it_exactly(outputs, inline_engine, layout):
    table = mrfast.read_parquet(outputs / layout).to_arrow().sort_by("n")
    assert table.equals(TABLE.slice(0, 0) if layout.startswith("no_") else TABLE)


IN_SPARK = """
import json, sys
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .getOrCreate()
)
tables = {name: spark.read.parquet(name) for name in sys.argv[1:]}
found = {name: [row.asDict() for row in table.collect()] for name, table in tables.items()}
with open("found.json", "w") as file:
    json.dump(found, file, default=str)
spark.stop()
"""


@pytest.mark.skipif(not (find_spec("pyspark") and shutil.which("java")), reason="needs Spark")
def test_spark_reads_it(outputs):
    loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    command = [sys.executable, "-c", IN_SPARK, *LAYOUTS]
    subprocess.run(command, cwd=outputs, env=os.environ | loopback, check=True, timeout=300)
    found = json.loads((outputs / "found.json").read_text())
    assert {name: comparable(rows) for name, rows in found.items()} == {
        name: expected(name) for name in LAYOUTS
    }
