"""A Hive script, run by `mrfast hive` and by `spark-sql` as whole processes."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup
from benchmarks.spark_sql import spark_sql
from benchmarks.tools import MRFAST_CLI, PYSPARK

SCRIPT = Path(__file__).parent.with_name("scripts") / "sales.hql"
SPARK_SQL = replace(PYSPARK, name="spark-sql", start=nullcontext, whole_process=True)

ROWS, ROWS_PER_CHUNK = 12_000_000, 500_000
COUNTRIES = ["Brazil", "Canada", "France", "Germany", "India", "Japan", "Kenya", "United States"]
CHANNELS = ["web", "store", "phone", "partner"]
WORDS = "gift wrap leave at the door call first fragile urgent repeat order second attempt".split()  # noqa: SIM905
START_OF_2024, SECONDS_IN_2024 = 1_704_067_200, 366 * 86_400


def sales(store: Store, scale: float) -> Path:
    """A year of sales in no order of time, as 1 GB of tab-separated text."""
    rows, rng = round(ROWS * scale), np.random.default_rng(0)

    def chunk(first: int, count: int) -> pa.Table:
        def pick(words: list[str]) -> pa.Array:
            return pa.array(words).take(rng.integers(0, len(words), count))

        cents = pa.array(rng.integers(100, 50_000, count)).cast(pa.decimal128(19))
        note = pc.binary_join_element_wise(*(pick(WORDS) for _ in range(5)), " ")
        seconds = START_OF_2024 + rng.integers(0, SECONDS_IN_2024, count)
        columns = [
            np.arange(first, first + count),
            rng.integers(0, 1_000_000, count),
            rng.integers(0, 50_000, count),
            pick(COUNTRIES),
            pick(CHANNELS),
            rng.integers(1, 10, count),
            cents.view(pa.decimal128(7, 2)),
            pa.array(seconds, pa.timestamp("s")),
            pc.if_else(rng.random(count) < 0.15, "\\N", note),
        ]
        return pa.table(columns, names=list(map(str, range(len(columns)))))

    def write(path: Path) -> None:
        options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        with path.open("wb") as file:
            for first in range(0, rows, ROWS_PER_CHUNK):
                csv.write_csv(chunk(first, min(ROWS_PER_CHUNK, rows - first)), file, options)

    return store.file(f"sales-{rows}.tsv", write)


def with_mrfast(run: Run) -> None:
    with tempfile.TemporaryDirectory(dir=run.resources.temp) as folder:
        command = [sys.executable, "-m", "mrfast", "hive", "-S", "-f", str(SCRIPT)]
        places = ["--warehouse", folder, "--temp-dir", str(run.resources.temp)]
        with open(run.single_part(), "wb") as output:
            subprocess.run(
                [*command, *places, "-d", f"input={run.input}"], stdout=output, check=True
            )


def with_spark(run: Run) -> None:
    with tempfile.TemporaryDirectory(dir=run.resources.temp) as folder:
        variables = ["--hivevar", f"input={run.input}"]
        printed = spark_sql(SCRIPT, Path(folder), run.resources.cores, variables)
        Path(run.single_part()).write_text(printed)


def printed_reports(parts: Sequence[Path]) -> object:
    return sha256(parts[0].read_bytes()).hexdigest()[:16]


CASES = [
    Case(
        name="hive-script",
        title="Load 1 GB of text, fill a partitioned ORC table and run three reports",
        inputs=[sales],
        contenders=[Contender(MRFAST_CLI, with_mrfast), Contender(SPARK_SQL, with_spark)],
        targets=[Speedup(5, ["spark-sql"], subject="mrfast-cli")],
        answer=printed_reports,
    )
]
