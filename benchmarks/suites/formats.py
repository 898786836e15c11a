"""Read a SequenceFile and an ORC table against Spark: as whole processes, and on warm engines."""

import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from benchmarks import answers
from benchmarks.harness.case import Case, Contender, Program, Resources, Run, Tool
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup
from benchmarks.scripts import read_formats as jobs
from benchmarks.suites.files import ROWS, orders
from benchmarks.tools import CHECKOUT, MRFAST, MRFAST_CLI, PYSPARK

SPARK_PROCESS = Tool("pyspark-process", PYSPARK.version, nullcontext, whole_process=True)


def as_process(program: Program, run: Run) -> None:
    places = [run.resources.temp, run.input, run.output]
    arguments = [program.__name__, str(run.resources.cores), *map(str, places)]
    subprocess.run([sys.executable, "-m", jobs.__name__, *arguments], cwd=CHECKOUT, check=True)


def sequence_files(store: Store, scale: float) -> Path:
    def write(path: Path) -> None:
        import mrfast

        with mrfast.Engine():
            table = mrfast.read_parquet(orders("parquet")(store, scale), columns=["sku", "price"])
            pairs = table.rows().map(lambda row: (row["sku"], round(100 * row["price"])))
            pairs.write_sequence_file(path, compression="snappy")

    return store.file(f"orders-{ROWS}-x{scale:g}.seq", write)


def orc_table(store: Store, scale: float) -> Path:
    """Spark writes it, with its own choice of codec, encodings and stripes."""

    def write(path: Path) -> None:
        PYSPARK.version()
        source = str(orders("parquet")(store, scale))
        run = Run(None, Resources(2, None, path.parent), [source], str(path))
        as_process(jobs.write_orc_with_pyspark, run)

    return store.file(f"orders-{ROWS}-x{scale:g}.orc", write)


def contenders(ours: Program, theirs: Program) -> list[Contender]:
    return [
        Contender(MRFAST_CLI, partial(as_process, ours)),
        Contender(SPARK_PROCESS, partial(as_process, theirs)),
        Contender(MRFAST, ours),
        Contender(PYSPARK, theirs),
    ]


TARGETS = [Speedup(2, [SPARK_PROCESS.name], subject=MRFAST_CLI.name)]
CASES = [
    Case(
        name="read-sequence-file",
        title="Filter and sum 10M pairs of Text and Long, in Snappy blocks, into 5,000 keys",
        inputs=[sequence_files],
        contenders=[
            *contenders(jobs.sequence_with_mrfast, jobs.sequence_with_pyspark),
            Contender(PYSPARK, jobs.count_sequence_in_the_jvm, "jvm-count", is_floor=True),
        ],
        targets=TARGETS,
        answer=answers.unordered_lines,
    ),
    Case(
        name="read-orc",
        title="Filter and group 10M orders by four of the six columns of an ORC table",
        inputs=[orc_table],
        contenders=contenders(jobs.orc_with_mrfast, jobs.orc_with_pyspark),
        targets=TARGETS,
        answer=answers.unordered_json,
    ),
]
