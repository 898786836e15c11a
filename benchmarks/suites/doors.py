"""One sort of lines and one word count, through every door and on inputs of awkward shapes."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import answers, idioms, inputs
from benchmarks.answers import Digest
from benchmarks.harness import grid
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.grid import SMALL, TENFOLD, USUAL, Grid, Row
from benchmarks.suites import python, records, streaming, words
from benchmarks.tools import DUCKDB, MRFAST, MRFAST_CLI, PIPELINE, POLARS, PYSPARK, SPARK_ADAPTER

ROWS = 200_000
HOSTS = ["www.example.org", "www.example.com", "static.example.net"]
KANA = [chr(point) for point in range(0x3041, 0x3097)]
SPLIT_WORDS = "tr ' ' '\\n'"
COUNT_RUNS = """uniq -c | awk -v OFS='\\t' '{ print $2, $1 }'"""


def urls(random: Random, count: int) -> list[str]:
    path = "/catalogue/departments/garden/tools/items/"
    return [f"https://{random.choice(HOSTS)}{path}{random.randrange(count)}" for _ in range(count)]


def japanese(random: Random, count: int) -> list[str]:
    words = ["".join(random.choices(KANA, k=random.randint(1, 6))) for _ in range(count // 4 + 1)]
    return [" ".join(random.choices(words, k=4)) for _ in range(count)]


def ascending(random: Random, count: int) -> list[str]:
    return sorted(random.randbytes(25).hex() for _ in range(count))


def descending(random: Random, count: int) -> list[str]:
    return ascending(random, count)[::-1]


def equal(random: Random, count: int) -> list[str]:
    return ascending(random, 1) * count


def megabytes(random: Random, count: int) -> list[str]:
    return [random.randbytes(500_000).hex() for _ in range(count)]


TEXT = inputs.zipf_text(ROWS * 12, vocabulary=ROWS // 4)
URLS = inputs.shaped_lines("urls", ROWS, urls)
MANY_FILES = "20,000 files"
SHAPES = {
    "URLs": URLS,
    "kana": inputs.shaped_lines("kana", ROWS, japanese),
    "sorted": inputs.shaped_lines("ascending", ROWS, ascending),
    "reversed": inputs.shaped_lines("descending", ROWS, descending),
    "all equal": inputs.shaped_lines("equal", ROWS, equal),
    "1 MB lines": inputs.shaped_lines("megabytes", 10, megabytes),
    "gzip": inputs.gzipped(URLS),
    MANY_FILES: inputs.small_files(URLS, ROWS // 20_000),
}


def sort_with_job(run: Run) -> None:
    class Sort(run.engine.Job):
        total_order = True

        def mapper(self, path: str, line: str) -> Iterator[tuple[str, None]]:
            yield line, None

        def reducer(self, line: str, copies: Iterable[None]) -> Iterator[tuple[str, None]]:
            for copy in copies:
                yield line, copy

    Sort().apply(run.input).keys().write_text(run.output)


def sort_with_dataset(run: Run) -> None:
    run.engine.read_text(run.input).sort().write_text(run.output)


def frame_of_lines(run: Run) -> Any:
    plain = {"header": False, "delimiter": idioms.NO_SEPARATOR, "quote": None}
    return run.engine.read_csv(run.input, names=["line"], schema={"line": "string"}, **plain)


def save_frame(run: Run, frame: Any) -> None:
    frame.write_csv(run.output, delimiter="\t", header=False)


def sort_with_frame(run: Run) -> None:
    save_frame(run, frame_of_lines(run).sort("line"))


def count_with_frame(run: Run) -> None:
    lists = frame_of_lines(run).select(word=run.engine.col("line").split_pattern(" "))
    save_frame(run, lists.explode("word").group_by("word").agg(n=(None, "count")))


def with_sql(query: str, run: Run) -> None:
    save_frame(run, run.engine.sql(query, lines=f"text:{run.input}"))


def sort_with_spark(run: Run) -> None:
    pairs = idioms.spark_lines(run).map(lambda line: (line, None)).cache()
    pairs.sortByKey().keys().saveAsTextFile(run.output)


def stream(run: Run, mapper: str, reducer: str, reducers: int) -> None:
    flags = ["-mapper", mapper, "-reducer", reducer, "-numReduceTasks", str(reducers)]
    if os.path.isdir(run.input):  # As in Hadoop, each file would otherwise get a mapper.
        flags += ["-inputformat", "CombineTextInputFormat"]
    streaming.stream(run, *flags, "-io", "keyonlytext")


def sort_with_streaming(run: Run) -> None:
    stream(run, "cat", "cat", reducers=1)


def count_with_streaming(run: Run) -> None:
    stream(run, SPLIT_WORDS, f'sh -c "{COUNT_RUNS}"', run.resources.cores)


def sort_with_pipeline(run: Run) -> None:
    idioms.run_pipeline(run, shlex.join(idioms.gnu_sort(run)))


def count_with_pipeline(run: Run) -> None:
    idioms.run_pipeline(run, SPLIT_WORDS, shlex.join(idioms.gnu_sort(run)), COUNT_RUNS)


def unquoted(parts: Sequence[Path]) -> answers.Batches:
    """A Frame's writer quotes its strings, and no input holds a quote."""
    for batch in answers.line_batches(parts):
        yield b"".join(batch).replace(b'"', b"").splitlines(keepends=True)


def sorted_lines(parts: Sequence[Path]) -> Digest:
    return answers.sorted_digest(unquoted(parts))


def counts(parts: Sequence[Path]) -> Digest:
    return answers.digest(unquoted(parts))


SORT = Case(
    name="sort",
    title="sort",
    inputs=[TEXT],
    contenders=[
        Contender(MRFAST, sort_with_dataset),
        Contender(MRFAST, sort_with_frame, "frame"),
        Contender(MRFAST, partial(with_sql, "SELECT line FROM lines ORDER BY line"), "sql"),
        Contender(MRFAST, sort_with_job, "job"),
        Contender(SPARK_ADAPTER, sort_with_spark),
        Contender(MRFAST_CLI, sort_with_streaming, "streaming"),
        idioms.mrfast_command("sort"),
        Contender(DUCKDB, records.sort_with_duckdb),
        Contender(POLARS, records.sort_with_polars),
        Contender(PYSPARK, sort_with_spark),
        Contender(PIPELINE, sort_with_pipeline),
    ],
    targets=[],
    answer=sorted_lines,
    oracle=answers.same_lines,
)

COUNT_QUERY = """SELECT word, count(*) FROM lines
                 LATERAL VIEW explode(split(line, ' ')) words AS word GROUP BY word"""
COUNT = Case(
    name="count",
    title="count",
    inputs=[TEXT],
    contenders=[
        Contender(MRFAST, words.count_with_mrfast),
        Contender(MRFAST, count_with_frame, "frame"),
        Contender(MRFAST, partial(with_sql, COUNT_QUERY), "sql"),
        Contender(MRFAST, partial(python.count_with_job, python.PlainMethods), "job"),
        Contender(SPARK_ADAPTER, python.count_with_pyspark),
        Contender(MRFAST_CLI, count_with_streaming, "streaming"),
        idioms.mrfast_command("wordcount"),
        Contender(DUCKDB, words.count_with_duckdb),
        Contender(POLARS, words.count_with_polars),
        Contender(PYSPARK, python.count_with_pyspark),
        Contender(PIPELINE, count_with_pipeline),
    ],
    targets=[],
    answer=counts,
    oracle=words.count_in_plain_python,
)

COLUMNAR = [DUCKDB.name, POLARS.name]
DOORS = {
    "Dataset": ("mrfast", COLUMNAR),
    "Frame": ("mrfast-frame", COLUMNAR),
    "SQL": ("mrfast-sql", COLUMNAR),
    "Job": ("mrfast-job", [PYSPARK.name]),
    "Spark adapter": (SPARK_ADAPTER.name, [PYSPARK.name]),
    "Streaming": ("mrfast-cli-streaming", [PIPELINE.name]),
    "CLI": (MRFAST_CLI.name, [PIPELINE.name]),
}


def shape_row(job: Case, shape: str) -> Row:
    title = f"{job.name}, {shape}"
    case = replace(job, name=grid.slug(f"door {title}"), title=title, inputs=[SHAPES[shape]])
    if shape == MANY_FILES:
        usual = {each.name for each in job.contenders} - {
            PYSPARK.name,
            SPARK_ADAPTER.name,
            "mrfast-job",
        }
        return grid.at_sizes(case, ROWS, {USUAL: usual})
    return grid.at_sizes(case, ROWS, {USUAL: None, TENFOLD: ["mrfast", "mrfast-frame", *COLUMNAR]})


SHAPE_ROWS = [shape_row(job, shape) for job in (SORT, COUNT) for shape in SHAPES]
TEXT_ROWS = [
    grid.at_sizes(
        replace(job, name=f"door-{job.name}"), ROWS, dict.fromkeys([SMALL, USUAL, TENFOLD])
    )
    for job in (SORT, COUNT)
]


def door_columns(size: str) -> list[grid.Column]:
    return [grid.speedup(door, *contenders, size) for door, contenders in DOORS.items()]


GRIDS = [
    Grid(
        f"A sort and a word count of {ROWS:,} lines of text, through every door. Dataset, Frame "
        "and SQL are against the faster of DuckDB and Polars, Job and the Spark adapter against "
        "PySpark, and Streaming and the CLI, as whole processes, against a Unix pipeline. On "
        "20,000 files PySpark had not finished after two minutes, and is left out.",
        [grid.seconds("Dataset, s", "mrfast"), *door_columns(USUAL)],
        [*TEXT_ROWS, *SHAPE_ROWS],
    ),
    Grid(
        "The same at 1,000 lines, where the whole processes are mostly Python starting.",
        [grid.seconds("Dataset, s", "mrfast", SMALL), *door_columns(SMALL)],
        TEXT_ROWS,
    ),
    Grid(
        "The same at ten times the size.",
        [grid.seconds("Dataset, s", "mrfast", TENFOLD), *door_columns(TENFOLD)],
        [*TEXT_ROWS, *SHAPE_ROWS],
    ),
    Grid(
        "Growth: how many times as long ten times the lines take.",
        [grid.growth(door, subject) for door, (subject, _) in DOORS.items()],
        [*TEXT_ROWS, *SHAPE_ROWS],
    ),
]
