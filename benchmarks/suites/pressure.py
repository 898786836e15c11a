"""Data far larger than the memory budget, keys larger than it, and a worker that dies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from benchmarks import inputs
from benchmarks.answers import Digest, digest_lines, unordered_lines
from benchmarks.harness.case import Case, Contender, Input, Program, Run
from benchmarks.harness.targets import Slowdown, Speedup, WithinBudget
from benchmarks.suites import records, words
from benchmarks.tools import DUCKDB, GNU_SORT, MRFAST

BUDGET_MB = 256
MANY_WORDS = [inputs.distinct_words(60_000_000, distinct=50_000_000)]
# Ten budgets in all. The hot key's rows alone are one and a half.
SKEWED_TABLES = [
    inputs.facts(20_000_000, keys=6_000_000, payload_bytes=92, hot_share=0.2),
    inputs.dimension(6_000_000, payload_bytes=92),
]


def group_words(run: Run) -> None:
    pairs = run.engine.read_text(run.input).flat_map(str.split).map(lambda word: (word, 1))
    # A bare `sum` could be planned as a combiner, and then nothing would be grouped.
    pairs.group_by_key().map_values(lambda ones: sum(ones, 0)).write_text(run.output)


def count_eight_byte_words(path: Path) -> Digest:
    """A Counter of this many words would take several GB."""
    layout = np.dtype([("word", np.uint64), ("separator", np.uint8)])
    codes, counts = np.unique(np.fromfile(path, layout)["word"], return_counts=True)
    pairs = zip(codes.view("S8"), counts, strict=True)
    return digest_lines(f"{word.decode()}\t{count}" for word, count in pairs)


def weighted_sum(numbers: Iterable[int]) -> int:
    """Changes if a value is lost, repeated or out of place."""
    return sum(position * number for position, number in enumerate(numbers, 1))


def group_under_one_key(run: Run) -> None:
    pairs = run.engine.read_text(run.input).map(lambda line: ("hot", int(line)))
    pairs.group_by_key().map_values(weighted_sum).write_text(run.output)


def one_key_in_plain_python(path: Path) -> Digest:
    with path.open() as lines:
        return digest_lines([f"hot\t{weighted_sum(map(int, lines))}"])


def parse_row(line: bytes) -> tuple[int, bytes]:
    key, payload = line.split()
    return int(key), payload


def checksum(*sides: Iterable[bytes]) -> int:
    """Stands in for the payloads in the output, which would otherwise be several GB."""
    running = 0
    for side in sides:
        for payload in side:
            running = crc32(payload, running)
    return running


def read_tables(run: Run) -> list[Any]:
    return [run.engine.read_bytes(path).map(parse_row) for path in run.inputs]


def join(run: Run) -> None:
    left, right = read_tables(run)
    left.join(right).map_values(checksum).write_text(run.output)


def cogroup(run: Run) -> None:
    left, right = read_tables(run)
    left.cogroup(right).map_values(lambda sides: checksum(*sides)).write_text(run.output)


def rows_of(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as lines:
        yield from map(parse_row, lines)


def join_in_plain_python(left: Path, right: Path) -> Digest:
    match = dict(rows_of(right))
    return digest_lines(f"{key}\t{crc32(payload + match[key])}" for key, payload in rows_of(left))


def cogroup_in_plain_python(*tables: Path) -> Digest:
    running: dict[int, int] = defaultdict(int)
    for table in tables:
        for key, payload in rows_of(table):
            running[key] = crc32(payload, running[key])
    return digest_lines(f"{key}\t{value}" for key, value in running.items())


def within_budget(name: str, title: str, files: list[Input], ours: Program, oracle: Any) -> Case:
    contenders = [Contender(MRFAST, ours)]
    targets = [WithinBudget()]
    return Case(name, title, files, contenders, targets, unordered_lines, oracle, BUDGET_MB)


OUR_SORT = Contender(MRFAST, records.sort_with_mrfast)

CASES = [
    replace(
        records.SORT,
        name="sort-spill",
        contenders=[
            OUR_SORT,
            replace(OUR_SORT, variant="killed", loses_worker_halfway=True),
            Contender(DUCKDB, records.sort_with_duckdb),
            Contender(GNU_SORT, records.sort_with_gnu),
        ],
        targets=[
            Speedup(3, ["duckdb", "gnu-sort"]),
            WithinBudget(),
            Slowdown(1.3, "sort-spill", subject="mrfast-killed"),
            WithinBudget(subject="mrfast-killed"),
        ],
        memory_mb=BUDGET_MB,
    ),
    replace(
        records.SORT,
        name="sort-10gb",
        title="Sort 100M random 100-byte lines",
        inputs=[inputs.random_lines(100_000_000)],
        contenders=[OUR_SORT],
        targets=[Slowdown(1.5, "sort-spill"), WithinBudget()],
        memory_mb=1000,
    ),
    within_budget(
        "count-many-keys",
        "Count 60M words, of which 50M are distinct",
        MANY_WORDS,
        words.count_with_mrfast,
        count_eight_byte_words,
    ),
    within_budget(
        "group-many-keys",
        "Group 60M pairs under 50M keys",
        MANY_WORDS,
        group_words,
        count_eight_byte_words,
    ),
    within_budget(
        "group-one-key",
        "Group 40M integers under one key",
        [inputs.integers(40_000_000, 10**12)],
        group_under_one_key,
        one_key_in_plain_python,
    ),
    within_budget(
        "join-hot-key",
        "Join 20M rows, a fifth of them with one key, to 6M",
        SKEWED_TABLES,
        join,
        join_in_plain_python,
    ),
    within_budget(
        "cogroup-hot-key",
        "Cogroup 20M rows, a fifth of them with one key, with 6M",
        SKEWED_TABLES,
        cogroup,
        cogroup_in_plain_python,
    ),
]
