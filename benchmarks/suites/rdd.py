"""The shuffles of Spark's RDD, file to file, with the same Python functions on both sides."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import answers, inputs
from benchmarks.harness.case import Case, Contender, Input, Program, Run
from benchmarks.harness.targets import Speedup
from benchmarks.idioms import spark_lines, spark_save_pairs
from benchmarks.tools import MRFAST, PYSPARK

PAGERANK_ROUNDS = 10


def parse_pair(line: str) -> tuple[int, int]:
    key, value = line.split("\t")
    return int(key), int(value)


def parse_reversed_edge(line: str) -> tuple[int, int]:
    source, target = line.split("\t")
    return int(target), int(source)


def parse_row(line: str) -> tuple[int, str]:
    key, payload = line.split("\t")
    return int(key), payload


def sorted_list(sources: Iterable[int]) -> str:
    return str(sorted(sources))


def format_match(match: tuple[int, tuple[str, str]]) -> str:
    key, (left, right) = match
    return f"{key}\t{left}\t{right}"


def share_rank(targets_and_rank: tuple[list[int], float]) -> list[tuple[int, float]]:
    targets, rank = targets_and_rank
    share = rank / len(targets)
    return [(target, share) for target in targets]


def damp(received: float) -> float:
    return 0.15 + 0.85 * received


def group_edges_with_mrfast(run: Run) -> None:
    edges = run.engine.read_text(run.input).map(parse_reversed_edge)
    edges.group_by_key().map_values(sorted_list).write_text(run.output)


def group_edges_with_pyspark(run: Run) -> None:
    edges = spark_lines(run).map(parse_reversed_edge)
    spark_save_pairs(run, edges.groupByKey().mapValues(sorted_list))


def sort_with_mrfast(run: Run) -> None:
    run.engine.read_text(run.input).map(parse_pair).sort_by_key().write_text(run.output)


def sort_with_pyspark(run: Run) -> None:
    # sortByKey makes three passes: to count, to sample and to shuffle.
    pairs = spark_lines(run).map(parse_pair).cache()
    spark_save_pairs(run, pairs.sortByKey())


def sorted_by_integer_key(parts: Sequence[Path]) -> answers.Digest:
    return answers.sorted_digest(answers.line_batches(parts), key=lambda line: int(line.split()[0]))


def join_with_mrfast(run: Run) -> None:
    left, right = (run.engine.read_text(path).map(parse_row) for path in run.inputs)
    left.join(right).map(format_match).write_text(run.output)


def join_with_pyspark(run: Run) -> None:
    left, right = (spark_lines(run, side).map(parse_row) for side in (0, 1))
    left.join(right).map(format_match).saveAsTextFile(run.output)


def distinct_with_mrfast(run: Run) -> None:
    run.engine.read_text(run.input).map(parse_pair).distinct().write_text(run.output)


def distinct_with_pyspark(run: Run) -> None:
    spark_save_pairs(run, spark_lines(run).map(parse_pair).distinct())


def pagerank_with_mrfast(run: Run) -> None:
    edges = run.engine.read_text(run.input).map(parse_pair)
    links = edges.group_by_key().map_values(list).partition_by(run.resources.cores).cache()
    ranks = links.map_values(lambda targets: 1.0)
    for _ in range(PAGERANK_ROUNDS):
        shares = links.join(ranks).values().flat_map(share_rank)
        ranks = shares.reduce_by_key(lambda a, b: a + b).map_values(damp)
    ranks.write_text(run.output)


def pagerank_with_pyspark(run: Run) -> None:
    # With one partitioner throughout, the links are never shuffled again.
    parts = run.resources.cores
    links = spark_lines(run).map(parse_pair).groupByKey(parts).mapValues(list).cache()
    ranks = links.mapValues(lambda targets: 1.0)
    for _ in range(PAGERANK_ROUNDS):
        shares = links.join(ranks, parts).values().flatMap(share_rank)
        ranks = shares.reduceByKey(lambda a, b: a + b, parts).mapValues(damp)
    spark_save_pairs(run, ranks)


def against_pyspark(
    name: str, title: str, files: list[Input], ours: Program, theirs: Program, **checks: Any
) -> Case:
    contenders = [Contender(MRFAST, ours), Contender(PYSPARK, theirs)]
    checks.setdefault("answer", answers.unordered_lines)
    return Case(name, title, files, contenders, [Speedup(6, ["pyspark"])], **checks)


CASES = [
    against_pyspark(
        "group-edges",
        "Group 10M edges among 1M nodes by target, and sort each list",
        [inputs.edges(10_000_000, nodes=1_000_000)],
        group_edges_with_mrfast,
        group_edges_with_pyspark,
    ),
    against_pyspark(
        "sort-by-key",
        "Sort 10M pairs of integers by key",
        [inputs.integers(10_000_000, 10**9, 10**6)],
        sort_with_mrfast,
        sort_with_pyspark,
        answer=sorted_by_integer_key,
        oracle=answers.same_lines,
    ),
    against_pyspark(
        "join",
        "Join 5M rows to 1M on an integer key",
        [inputs.facts(5_000_000, 1_000_000, payload_bytes=12), inputs.dimension(1_000_000, 12)],
        join_with_mrfast,
        join_with_pyspark,
    ),
    against_pyspark(
        "distinct",
        "Find the 4.3M distinct pairs among 10M pairs of integers",
        [inputs.integers(10_000_000, 5000, 1000)],
        distinct_with_mrfast,
        distinct_with_pyspark,
    ),
    against_pyspark(
        "pagerank",
        "Ten rounds of PageRank over 5M edges among 500,000 nodes",
        [inputs.edges(5_000_000, nodes=500_000)],
        pagerank_with_mrfast,
        pagerank_with_pyspark,
        answer=answers.Scores.read,
    ),
]
