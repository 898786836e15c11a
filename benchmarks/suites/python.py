"""Word count written as Python functions.

The `interpreted` variants show what a function gets when mrfast has to call it in Python. They run
with `Engine(compile=False)`, and are written in forms that match none of the planner's kernels.
"""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import idioms
from benchmarks.harness.case import Contender, Run
from benchmarks.harness.targets import Speedup
from benchmarks.suites.words import WORDCOUNT
from benchmarks.tools import DASK, MRFAST, MRFAST_INTERPRETED, POOL, PYSPARK

Counts = Iterator[tuple[str, int]]


class PlainMethods:
    def mapper(self, path: str, line: str) -> Counts:
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterable[int]) -> Counts:
        yield word, sum(counts)

    combiner = reducer


class RewordedMethods:
    def mapper(self, path: str, line: str) -> Counts:
        for word in line.split(None):
            yield word, 1

    def reducer(self, word: str, counts: Iterable[int]) -> Counts:
        yield word, sum(counts, 0)

    combiner = reducer


def count_with_job(methods: type, run: Run) -> None:
    # The class is made here because only mrfast's own process imports mrfast.
    job = type("WordCount", (methods, run.engine.Job), {})
    job().apply(run.input).write_text(run.output)


def count_with_lambdas(run: Run) -> None:
    words = run.engine.read_text(run.input).flat_map(lambda line: line.split())
    words.map(lambda word: (word, 1)).reduce_by_key(lambda a, b: a + b).write_text(run.output)


def count_with_reworded_lambdas(run: Run) -> None:
    words = run.engine.read_text(run.input).flat_map(lambda line: line.split(None))
    pairs = words.map(lambda word, one=1: (word, one))
    pairs.reduce_by_key(lambda a, b: b + a).write_text(run.output)


def count_with_pyspark(run: Run) -> None:
    lines = idioms.spark_lines(run).coalesce(run.resources.cores)  # Fewer tables to shuffle.
    pairs = lines.flatMap(lambda line: line.split()).map(lambda word: (word, 1))
    idioms.spark_save_pairs(run, pairs.reduceByKey(lambda a, b: a + b))


def count_with_dask(run: Run) -> None:
    counts = idioms.dask_lines(run).map(lambda line: line.split()).flatten().frequencies()
    idioms.dask_save(run, counts.map(lambda pair: f"{pair[0]}\t{pair[1]}"))


def lines_of_share(path: str, shares: int, share: int) -> list[str]:
    """The lines that start in one of `shares` equal byte ranges of the file."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:

        def start_of(index: int) -> int:
            file.seek(size * index // shares)
            return file.tell() + len(file.readline()) if index else 0

        start, end = start_of(share), start_of(share + 1)
        file.seek(start)
        return file.read(end - start).decode().split("\n")


def count_share(path: str, shares: int, share: int) -> Counter[str]:
    return Counter(chain.from_iterable(map(str.split, lines_of_share(path, shares, share))))


def count_with_pool(run: Run) -> None:
    cores = run.resources.cores
    counts, *others = run.engine.map(partial(count_share, run.input, cores), range(cores))
    for other in others:
        counts.update(other)
    with open(run.single_part(), "w", encoding="utf-8") as output:
        output.writelines(f"{word}\t{count}\n" for word, count in counts.items())


def map_share(path: str, shares: int, share: int) -> None:
    mapper = partial(PlainMethods().mapper, path)
    deque(chain.from_iterable(map(mapper, lines_of_share(path, shares, share))), maxlen=0)


def run_mapper_alone(run: Run) -> None:
    cores = run.resources.cores
    list(run.engine.map(partial(map_share, run.input, cores), range(cores)))
    Path(run.output).mkdir()


OURS = [
    Contender(MRFAST, partial(count_with_job, PlainMethods), "job"),
    Contender(MRFAST_INTERPRETED, partial(count_with_job, RewordedMethods), "job"),
    Contender(MRFAST, count_with_lambdas, "lambdas"),
    Contender(MRFAST_INTERPRETED, count_with_reworded_lambdas, "lambdas"),
]

CASES = [
    replace(
        WORDCOUNT,
        name="wordcount-python",
        title="Count 48M words in Python functions (interpreted: with the compiler off)",
        contenders=[
            *OURS,
            Contender(PYSPARK, count_with_pyspark),
            Contender(DASK, count_with_dask),
            Contender(POOL, count_with_pool, "counter"),
            Contender(POOL, run_mapper_alone, "mapper-alone", is_floor=True),
        ],
        targets=[Speedup(5, ["pyspark"], subject=contender.name) for contender in OURS],
    )
]
