"""Each tool's best way to read and write lines, shared by the suites."""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from benchmarks.harness.case import Contender, Run
from benchmarks.tools import MRFAST_CLI

# A byte that no input holds: as a separator, it makes a CSV reader a line reader.
NO_SEPARATOR = "\x01"


def mrfast_command(name: str) -> Contender:
    def program(run: Run) -> None:
        command = [sys.executable, "-m", "mrfast", name, run.input, "-o", run.output]
        subprocess.run([*command, "--temp-dir", run.resources.temp], check=True)

    return Contender(MRFAST_CLI, program)


def run_filter(run: Run, command: Sequence[str]) -> None:
    """Run a Unix command on the input, in the C locale: its fastest, and the one of byte order."""
    with open(run.single_part(), "wb") as output:
        environment = os.environ | {"LC_ALL": "C"}
        subprocess.run([*command, run.input], stdout=output, env=environment, check=True)


def run_pipeline(run: Run, *commands: str) -> None:
    """The same for shell commands, the first of which is given the input's lines by a pipe."""
    reader = "gzip -dc" if run.input.endswith(".gz") else "cat"
    script = " | ".join([f'find "$0" -type f -exec {reader} {{}} +', *commands])
    run_filter(run, ["bash", "-o", "pipefail", "-c", script])


def gnu_sort(run: Run, *, buffered: bool = True) -> list[str]:
    """Reading from a pipe, sort takes a small buffer unless it is told otherwise."""
    given = run.resources
    buffer = f"--buffer-size={given.memory_mb}M" if given.memory_mb else "--buffer-size=50%"
    return ["sort", f"--parallel={given.cores}", "-T", str(given.temp), *([buffer] * buffered)]


def _files(path: str) -> str:
    return f"{path}/*" if os.path.isdir(path) else path


def duckdb_copy(run: Run, query: str, *, ordered: bool = False) -> None:
    """Write the result of a query over the table `lines(line)`, tab-separated."""
    plain = "header false, quote '', escape ''"
    lines = f"""read_csv($input, columns = {{'line': 'VARCHAR'}}, auto_detect = false,
                         delim = '{NO_SEPARATOR}', header = false, quote = '', escape = '')"""
    run.engine.execute(
        f"""COPY (WITH lines AS (FROM {lines}) {query}) TO $output
            (FORMAT csv, delimiter '\t', {plain}, per_thread_output {not ordered})""",
        {"input": _files(run.input), "output": run.single_part() if ordered else run.output},
    )


def polars_lines(run: Run) -> Any:
    return run.engine.scan_lines(_files(run.input), name="line")


def polars_sink(run: Run, frame: Any) -> None:
    frame.sink_csv(run.single_part(), separator="\t", include_header=False, quote_style="never")


def spark_lines(run: Run, index: int = 0) -> Any:
    return run.engine.textFile(run.inputs[index], run.resources.cores)


def spark_lines_by_core(run: Run, index: int = 0) -> Any:
    """One partition for each core, which leaves the fewest partial results to shuffle."""
    return spark_lines(run, index).coalesce(run.resources.cores)


def spark_job(run: Run, job: Any) -> Any:
    """Run a Job on Spark. Its first step has the only mapper, and every step has a reducer."""
    steps = job.steps()
    pairs = spark_lines_by_core(run).flatMap(partial(steps[0].mapper, run.input))
    for step in steps:
        pairs = _spark_reduce(pairs, step.combiner, step.reducer)
    return pairs


def _spark_reduce(pairs: Any, combiner: Any, reducer: Any) -> Any:
    def combine_partition(partition: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        groups = defaultdict(list)
        for key, value in partition:
            groups[key].append(value)
        for key, values in groups.items():
            yield from combiner(key, values)

    if combiner:
        pairs = pairs.mapPartitions(combine_partition)
    return pairs.groupByKey().flatMap(lambda group: reducer(*group))


def spark_save_pairs(run: Run, pairs: Any) -> None:
    pairs.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(run.output)


def dask_lines(run: Run, index: int = 0) -> Any:
    """One block a core, since Dask pickles every block's result through the driver.

    The lines keep their newlines.
    """
    path = run.inputs[index]
    return run.engine.read_text(path, blocksize=os.path.getsize(path) // run.resources.cores + 1)


def dask_save(run: Run, lines: Any) -> None:
    lines.to_textfiles(f"{run.output}/part-*", last_endline=True)
