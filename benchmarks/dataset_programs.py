"""Every operation of a Dataset, as written for mrfast, Spark, Dask Bag and plain Python."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from heapq import nlargest
from itertools import chain, islice, product
from operator import add, itemgetter, xor
from pathlib import Path
from typing import Any, NamedTuple

Pair = tuple[Any, Any]
key, value = itemgetter(0), itemgetter(1)


class Given(NamedTuple):
    """The inputs, as one tool's kind of collection."""

    pairs: Any
    other: Any
    lines: Any
    run: Any = None


Step = Callable[[Given], Any]
"""Returns a collection, a value, or None if it has written the output itself."""


class Operation(NamedTuple):
    mrfast: Step
    spark: Step
    dask: Step | None
    python: Step
    is_sorted: bool = False


def parse(line: str) -> tuple[int, str]:
    number, name = line.split()
    return int(number), name


def swap(pair: Pair) -> Pair:
    return pair[1], pair[0]


def is_odd(pair: Pair) -> int:
    return pair[0] % 2


def halves(name: str) -> list[str]:
    return [name[:6], name[6:]]


def swap_all(*arguments: Any) -> Iterator[Pair]:
    """The records come last, with or without the partition's number before them."""
    return map(swap, arguments[-1])


def add_length(total: int, item: Any) -> int:
    return total + len(item)


def total_length(items: Iterable[Any]) -> int:
    return sum(map(len, items))


def both_lengths(sides: Pair) -> list[int]:
    return list(map(total_length, sides))


def grouped(pairs: Iterable[Pair]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for its_key, its_value in pairs:
        groups[its_key].append(its_value)
    return groups


def per_key(summary: Callable[[list[Any]], Any], d: Given) -> dict[Any, Any]:
    return {its_key: summary(values) for its_key, values in grouped(d.pairs).items()}


def cogrouped(d: Given) -> Iterator[Pair]:
    left, right = grouped(d.pairs), grouped(d.other)
    return ((k, (left.get(k, []), right.get(k, []))) for k in left.keys() | right.keys())


def joined(no_left: list[None], no_right: list[None], d: Given) -> Iterator[Pair]:
    for its_key, (left, right) in cogrouped(d):
        yield from ((its_key, (a, b)) for a in left or no_left for b in right or no_right)


def unmatched(d: Given) -> list[Pair]:
    excluded = set(map(key, d.other))
    return [pair for pair in d.pairs if pair[0] not in excluded]


def counted_twice(pairs: Any, release: str) -> int:
    kept = pairs.cache()
    total: int = kept.count() + kept.filter(is_odd).count()
    getattr(kept, release)()
    return total


def bag_counted_twice(d: Given) -> int:
    kept = d.pairs.persist()
    return int(kept.count().compute() + kept.filter(is_odd).count().compute())


def accumulated(pairs: Any, total: Any) -> Any:
    pairs.foreach(lambda pair: total.add(pair[0]))
    return total.value


def lines_of_input(d: Given) -> list[str]:
    return Path(d.run.inputs[0]).read_text().splitlines()


def alike(step: Step, python: Step, dask: Step | None = None) -> Operation:
    """An operation that mrfast and Spark spell the same."""
    return Operation(step, step, dask, python)


def bag_lengths(d: Given) -> Any:
    return d.pairs.foldby(key, lambda total, pair: total + len(pair[1]), 0, add, 0)


def bag_greatest(d: Given) -> Any:
    return d.pairs.foldby(key, max).pluck(1)


def bag_xor(d: Given) -> Any:
    return d.pairs.pluck(0).fold(xor).compute()


def plain_xor(d: Given) -> int:
    return reduce(xor, map(key, d.pairs))


TRANSFORMATIONS = {
    "map": alike(
        lambda d: d.pairs.map(swap), lambda d: map(swap, d.pairs), lambda d: d.pairs.map(swap)
    ),
    "filter": alike(
        lambda d: d.pairs.filter(is_odd),
        lambda d: filter(is_odd, d.pairs),
        lambda d: d.pairs.filter(is_odd),
    ),
    "flat_map": Operation(
        lambda d: d.lines.flat_map(halves),
        lambda d: d.lines.flatMap(halves),
        lambda d: d.lines.str.rstrip("\n").map(halves).flatten(),
        lambda d: (half for line in d.lines for half in halves(line)),
    ),
    "map_values": Operation(
        lambda d: d.pairs.map_values(str.upper),
        lambda d: d.pairs.mapValues(str.upper),
        lambda d: d.pairs.starmap(lambda k, name: (k, name.upper())),
        lambda d: ((k, name.upper()) for k, name in d.pairs),
    ),
    "flat_map_values": Operation(
        lambda d: d.pairs.flat_map_values(halves),
        lambda d: d.pairs.flatMapValues(halves),
        lambda d: d.pairs.starmap(lambda k, name: [(k, half) for half in halves(name)]).flatten(),
        lambda d: ((k, half) for k, name in d.pairs for half in halves(name)),
    ),
    "key_by, keys, values": Operation(
        lambda d: d.pairs.key_by(value).values().keys(),
        lambda d: d.pairs.keyBy(value).values().keys(),
        lambda d: d.pairs.map(lambda pair: (pair[1], pair)).pluck(1).pluck(0),
        lambda d: map(key, d.pairs),
    ),
    "map_partitions, map_partitions_with_index": Operation(
        lambda d: d.pairs.map_partitions(swap_all).map_partitions_with_index(swap_all),
        lambda d: d.pairs.mapPartitions(swap_all).mapPartitionsWithIndex(swap_all),
        lambda d: d.pairs.map_partitions(swap_all).map_partitions(swap_all),
        lambda d: d.pairs,
    ),
    "sample": Operation(
        lambda d: round(d.pairs.sample(0.3, seed=1).count() / d.lines.count(), 1),
        lambda d: round(d.pairs.sample(False, 0.3, seed=1).count() / d.lines.count(), 1),
        lambda d: round(
            d.pairs.random_sample(0.3, 1).count().compute() / d.lines.count().compute(), 1
        ),
        lambda d: 0.3,
    ),
    "pipe": alike(lambda d: d.lines.pipe("tr a-z A-Z"), lambda d: map(str.upper, d.lines)),
    "zip_with_index": Operation(
        lambda d: d.pairs.zip_with_index(),
        lambda d: d.pairs.zipWithIndex(),
        None,
        lambda d: map(swap, enumerate(d.pairs)),
    ),
    "union, coalesce": alike(
        lambda d: d.pairs.union(d.other).coalesce(2),
        lambda d: chain(d.pairs, d.other),
        lambda d: d.run.engine.concat([d.pairs, d.other]).repartition(2),
    ),
    "cartesian": alike(
        lambda d: d.pairs.cartesian(d.other.map(is_odd).distinct()),
        lambda d: product(d.pairs, set(map(is_odd, d.other))),
        lambda d: d.pairs.product(d.other.map(is_odd).distinct()),
    ),
    "cache, uncache": Operation(
        lambda d: counted_twice(d.pairs, "uncache"),
        lambda d: counted_twice(d.pairs, "unpersist"),
        bag_counted_twice,
        lambda d: sum(1 + is_odd(pair) for pair in d.pairs),
    ),
}

SHUFFLES = {
    "repartition": alike(
        lambda d: d.pairs.repartition(4), lambda d: d.pairs, lambda d: d.pairs.repartition(4)
    ),
    "partition_by": Operation(
        lambda d: d.pairs.partition_by(4), lambda d: d.pairs.partitionBy(4), None, lambda d: d.pairs
    ),
    # Spark's sorts make three passes: to count, to sample and to shuffle.
    "sort": Operation(
        lambda d: d.pairs.sort(value, reverse=True).map(swap),
        lambda d: d.pairs.cache().sortBy(value, ascending=False).map(swap),
        None,
        lambda d: map(swap, sorted(d.pairs, key=value, reverse=True)),
        is_sorted=True,
    ),
    "sort_by_key": Operation(
        lambda d: d.pairs.sort_by_key(),
        lambda d: d.pairs.cache().sortByKey(),
        None,
        lambda d: sorted(d.pairs, key=key),
        is_sorted=True,
    ),
    "distinct": alike(
        lambda d: d.pairs.distinct(), lambda d: set(d.pairs), lambda d: d.pairs.distinct()
    ),
    "frequencies": Operation(
        lambda d: d.pairs.keys().frequencies(),
        lambda d: d.pairs.map(lambda pair: (pair[0], 1)).reduceByKey(add),
        lambda d: d.pairs.pluck(0).frequencies(),
        partial(per_key, len),
    ),
    "reduce_by_key": Operation(
        lambda d: d.pairs.reduce_by_key(max),
        lambda d: d.pairs.reduceByKey(max),
        bag_greatest,
        partial(per_key, max),
    ),
    "fold_by_key": Operation(
        lambda d: d.pairs.fold_by_key("", max),
        lambda d: d.pairs.foldByKey("", max),
        bag_greatest,
        partial(per_key, max),
    ),
    "aggregate_by_key": Operation(
        lambda d: d.pairs.aggregate_by_key(0, add_length, add),
        lambda d: d.pairs.aggregateByKey(0, add_length, add),
        bag_lengths,
        partial(per_key, total_length),
    ),
    "combine_by_key": Operation(
        lambda d: d.pairs.combine_by_key(len, add_length, add),
        lambda d: d.pairs.combineByKey(len, add_length, add),
        bag_lengths,
        partial(per_key, total_length),
    ),
    "group_by_key": Operation(
        lambda d: d.pairs.group_by_key().map_values(total_length),
        lambda d: d.pairs.groupByKey().mapValues(total_length),
        lambda d: d.pairs.groupby(key, shuffle="tasks").starmap(
            lambda k, pairs: (k, total_length(map(value, pairs)))
        ),
        partial(per_key, total_length),
    ),
    "group_by": Operation(
        lambda d: d.pairs.group_by(key).map_values(sorted),
        lambda d: d.pairs.groupBy(key).mapValues(sorted),
        lambda d: d.pairs.groupby(key, shuffle="tasks").starmap(
            lambda k, pairs: (k, sorted(pairs))
        ),
        lambda d: {k: [(k, name) for name in names] for k, names in per_key(sorted, d).items()},
    ),
    "cogroup": Operation(
        lambda d: d.pairs.cogroup(d.other).map_values(both_lengths),
        lambda d: d.pairs.cogroup(d.other).mapValues(both_lengths),
        None,
        lambda d: ((k, both_lengths(sides)) for k, sides in cogrouped(d)),
    ),
    "join": alike(
        lambda d: d.pairs.join(d.other),
        partial(joined, [], []),
        lambda d: d.pairs.join(d.other.repartition(1), key).starmap(
            lambda b, a: (a[0], (a[1], b[1]))
        ),
    ),
    "join, outer": Operation(
        lambda d: d.pairs.join(d.other, how="outer"),
        lambda d: d.pairs.fullOuterJoin(d.other),
        None,
        partial(joined, [None], [None]),
    ),
    "intersection": alike(
        lambda d: d.pairs.keys().intersection(d.other.keys()),
        lambda d: set(map(key, d.pairs)) & set(map(key, d.other)),
    ),
    "subtract": alike(
        lambda d: d.pairs.keys().subtract(d.other.keys()),
        lambda d: map(key, unmatched(d)),
    ),
    "subtract_by_key": Operation(
        lambda d: d.pairs.subtract_by_key(d.other),
        lambda d: d.pairs.subtractByKey(d.other),
        None,
        unmatched,
    ),
}

ACTIONS = {
    "collect": alike(lambda d: d.pairs.collect(), lambda d: d.pairs, lambda d: d.pairs.compute()),
    "iteration": Operation(
        lambda d: sum(map(key, d.pairs)),
        lambda d: sum(map(key, d.pairs.toLocalIterator(prefetchPartitions=True))),
        lambda d: sum(map(key, d.pairs)),
        lambda d: sum(map(key, d.pairs)),
    ),
    "take, first": alike(
        lambda d: [d.pairs.first(), *d.pairs.take(3)],
        lambda d: [*islice(map(parse, d.lines), 1), *islice(d.pairs, 3)],
        lambda d: [*d.pairs.take(1), *d.pairs.take(3)],
    ),
    "top": alike(
        lambda d: d.pairs.top(100),
        lambda d: nlargest(100, d.pairs),
        lambda d: d.pairs.topk(100).compute(),
    ),
    "count": alike(
        lambda d: d.pairs.count(),
        lambda d: sum(1 for _ in d.pairs),
        lambda d: d.pairs.count().compute(),
    ),
    "sum": alike(
        lambda d: d.pairs.keys().sum(),
        lambda d: sum(map(key, d.pairs)),
        lambda d: d.pairs.pluck(0).sum().compute(),
    ),
    "mean": alike(
        lambda d: round(d.pairs.keys().mean()),
        lambda d: round(statistics.fmean(map(key, d.pairs))),
        lambda d: round(d.pairs.pluck(0).mean().compute()),
    ),
    "min, max": alike(
        lambda d: [d.pairs.min(), d.other.max()],
        lambda d: [min(d.pairs), max(d.other)],
        lambda d: [d.pairs.min().compute(), d.other.max().compute()],
    ),
    "stats": Operation(
        lambda d: round(d.pairs.keys().stats().stdev),
        lambda d: round(d.pairs.keys().stats().stdev()),
        lambda d: round(d.pairs.pluck(0).std().compute()),
        lambda d: round(statistics.pstdev(map(key, d.pairs))),
    ),
    "reduce": alike(lambda d: d.pairs.keys().reduce(xor), plain_xor, bag_xor),
    "fold": alike(lambda d: d.pairs.keys().fold(0, xor), plain_xor, bag_xor),
    "aggregate": alike(
        lambda d: d.pairs.values().aggregate(0, add_length, add),
        lambda d: total_length(map(value, d.pairs)),
        lambda d: d.pairs.pluck(1).fold(add_length, add, initial=0).compute(),
    ),
    "count_by_key": Operation(
        lambda d: d.pairs.count_by_key(),
        lambda d: d.pairs.countByKey(),
        lambda d: dict(d.pairs.pluck(0).frequencies()),
        partial(per_key, len),
    ),
    "lookup": alike(
        lambda d: d.pairs.lookup(7),
        lambda d: [name for k, name in d.pairs if k == 7],
        lambda d: d.pairs.filter(lambda pair: pair[0] == 7).pluck(1).compute(),
    ),
    "foreach": Operation(
        lambda d: accumulated(d.pairs, d.run.engine.Accumulator(0, 0, add)),
        lambda d: accumulated(d.pairs, d.run.engine.accumulator(0)),
        None,
        lambda d: sum(map(key, d.pairs)),
    ),
}

IN_AND_OUT = {
    "parallelize": alike(
        lambda d: d.run.engine.parallelize(lines_of_input(d)).map(parse),
        lambda d: d.pairs,
        lambda d: d.run.engine.from_sequence(
            lines_of_input(d), npartitions=d.run.resources.cores
        ).map(parse),
    ),
    "read_files": Operation(
        lambda d: d.run.engine.read_files(d.run.inputs).values().map(len),
        lambda d: d.run.engine.wholeTextFiles(",".join(d.run.inputs)).values().map(len),
        None,
        lambda d: [sum(len(f"{k}\t{name}\n") for k, name in side) for side in (d.pairs, d.other)],
    ),
    "read_bytes, write_bytes": Operation(
        lambda d: (
            d.run.engine.read_bytes(d.run.inputs[0]).map(bytes.upper).write_bytes(d.run.output)
        ),
        lambda d: (
            d.run.engine.textFile(d.run.inputs[0], use_unicode=False)
            .map(bytes.upper)
            .saveAsTextFile(d.run.output)
        ),
        None,
        lambda d: map(str.upper, d.lines),
    ),
    "write_json": Operation(
        lambda d: d.pairs.write_json(d.run.output),
        lambda d: d.pairs.map(json.dumps),
        lambda d: d.pairs.map(json.dumps),
        lambda d: map(json.dumps, d.pairs),
    ),
}

OPERATIONS = TRANSFORMATIONS | SHUFFLES | ACTIONS | IN_AND_OUT
