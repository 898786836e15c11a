"""Sort and search 1 GB of 100-byte records."""

import re
import subprocess
import sys
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

from benchmarks import answers, idioms, inputs
from benchmarks.answers import Digest
from benchmarks.hadoop.jobs import hadoop_job
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.targets import Speedup
from benchmarks.inputs import NEEDLE, RECORD_BYTES
from benchmarks.tools import DUCKDB, GNU_GREP, GNU_SORT, MRFAST, MRFAST_CLI, POLARS

LINES = inputs.random_lines(10_000_000)

# The CLI has no TeraSort, so the whole process is a user's script.
TERASORT_SCRIPT = """
import operator, sys, mrfast
source, output, temp_dir = sys.argv[1:]
with mrfast.Engine(temp_dir=temp_dir):
    records = mrfast.read_bytes(source, record_size=100)
    records.sort(key=operator.itemgetter(slice(0, 10))).write_bytes(output, delimiter=b"")
"""


def sort_with_mrfast(run: Run) -> None:
    run.engine.read_bytes(run.input).sort().write_bytes(run.output)


def sort_with_duckdb(run: Run) -> None:
    idioms.duckdb_copy(run, "FROM lines ORDER BY line", ordered=True)


def sort_with_polars(run: Run) -> None:
    idioms.polars_sink(run, idioms.polars_lines(run).sort("line"))


def sort_with_gnu(run: Run) -> None:
    idioms.run_filter(run, idioms.gnu_sort(run))


def terasort_with_mrfast(run: Run) -> None:
    arguments = [run.input, run.output, str(run.resources.temp)]
    subprocess.run([sys.executable, "-c", TERASORT_SCRIPT, *arguments], check=True)


def sorted_records(parts: Sequence[Path]) -> Digest:
    batches = answers.record_batches(parts, RECORD_BYTES)
    return answers.sorted_digest(batches, key=itemgetter(slice(0, 10)))


def same_records(path: Path) -> Digest:
    return answers.digest(answers.record_batches([path], RECORD_BYTES))


def grep_with_mrfast(run: Run) -> None:
    lines = run.engine.read_bytes(run.input)
    lines.filter(re.compile(NEEDLE.encode()).search).write_bytes(run.output)


def grep_with_duckdb(run: Run) -> None:
    idioms.duckdb_copy(run, f"FROM lines WHERE contains(line, '{NEEDLE}')")


def grep_with_polars(run: Run) -> None:
    matches = run.engine.col("line").str.contains(NEEDLE, literal=True)
    idioms.polars_sink(run, idioms.polars_lines(run).filter(matches))


def grep_in_plain_python(path: Path) -> Digest:
    with path.open("rb") as lines:
        return answers.digest([[line for line in lines if NEEDLE.encode() in line]])


SORT = Case(
    name="sort",
    title="Sort 10M random 100-byte lines",
    inputs=[LINES],
    contenders=[
        Contender(MRFAST, sort_with_mrfast),
        idioms.mrfast_command("sort"),
        Contender(DUCKDB, sort_with_duckdb),
        Contender(POLARS, sort_with_polars),
        Contender(GNU_SORT, sort_with_gnu),
        hadoop_job("sort"),
    ],
    targets=[
        Speedup(3, ["duckdb", "polars", "gnu-sort"]),
        Speedup(15, ["hadoop"], subject="mrfast-cli"),
    ],
    answer=answers.sorted_lines,
    oracle=answers.same_lines,
)

CASES = [
    SORT,
    Case(
        name="terasort",
        title="Sort 10M binary 100-byte records by their 10-byte keys, as whole processes",
        inputs=[inputs.random_records(10_000_000)],
        contenders=[Contender(MRFAST_CLI, terasort_with_mrfast), hadoop_job("terasort")],
        targets=[Speedup(15, ["hadoop"], subject="mrfast-cli")],
        answer=sorted_records,
        oracle=same_records,
    ),
    Case(
        name="grep",
        title="Find a rare literal in 10M lines",
        inputs=[LINES],
        contenders=[
            Contender(MRFAST, grep_with_mrfast),
            Contender(DUCKDB, grep_with_duckdb),
            Contender(POLARS, grep_with_polars),
            Contender(GNU_GREP, lambda run: idioms.run_filter(run, ["grep", "-F", NEEDLE])),
        ],
        targets=[Speedup(2, ["duckdb", "polars", "gnu-grep"])],
        answer=answers.unordered_lines,
        oracle=grep_in_plain_python,
    ),
]
