"""Dataset: a lazy, resilient collection of Python objects."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import (
    AsyncIterable,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from functools import partial
from operator import add, itemgetter, or_
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

from mrfast.api import per_partition, skipping
from mrfast.api.actions import Actions
from mrfast.api.arguments import optional_partition_count, partition_count
from mrfast.api.concurrency import concurrent, is_async
from mrfast.api.per_partition import FromZero
from mrfast.compiler.transforms import Function, Verb
from mrfast.io.filesystems.locations import PathLike, locate
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.kernels.objects.values import Values
from mrfast.kernels.shuffle.fold import Operation
from mrfast.kernels.shuffle.group import group_parts
from mrfast.plan import operators
from mrfast.plan.explain import outline
from mrfast.plan.nodes import Apply, Coalesce, Node, Union
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.shuffles import reducers
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.joins import Join
from mrfast.plan.shuffles.partitioning import ByFunction, ByHash, ByRange, InTurn, Partitioning
from mrfast.plan.storing import Cartesian, ZipWithIndex
from mrfast.plan.streams import Keys, Pairs, Records
from mrfast.runtime.engine import tidy_engines
from mrfast.shuffle.folding import Fold

if TYPE_CHECKING:
    from mrfast.frames.api.frame import Frame
    from mrfast.frames.interchange.schemas import SchemaLike

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")

_MOST_SIDES = 256


class Dataset(Actions[T]):
    """A lazy, partitioned collection of Python objects.

    Its methods only extend a plan, until an action such as `collect` or `write_text` runs it.

    Methods named for keys or values take records that are (key, value) pairs. Where `partitions`
    is left out, the number follows from the size of the data.
    """

    def __repr__(self) -> str:
        return f"<Dataset: {outline(self._node)}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Dataset cannot be used inside a function; join it, or broadcast its records"
        )

    def __getitem__(self, key: object) -> NoReturn:
        # dict() takes anything that has keys() for a mapping, and ends up here.
        raise TypeError(
            "a Dataset cannot be indexed; use take(n), lookup(key) or dict(dataset.collect())"
        )

    # Within a partition

    @overload
    def map(
        self,
        function: Callable[[T], Awaitable[U]],
        *,
        concurrency: int | None = None,
        skip_bad_records: int = 0,
    ) -> Dataset[U]: ...

    @overload
    def map(
        self,
        function: Callable[[T], U],
        *,
        concurrency: int | None = None,
        skip_bad_records: int = 0,
    ) -> Dataset[U]: ...

    def map(
        self, function: Function, *, concurrency: int | None = None, skip_bad_records: int = 0
    ) -> Dataset[Any]:
        """Replaces each record with `function(record)`.

        >>> parallelize([1, 2]).map(lambda n: n * n).collect()
        [1, 4]

        The function may fail on up to `skip_bad_records` records, which the report then lists.

        >>> parallelize(["1", "one"]).map(int, skip_bad_records=5).collect()
        [1]

        For a function that waits on a service, `concurrency` is the number of calls that each
        worker makes at once. The function may be async. The records keep their order.
        """
        return self._then(concurrent(Verb.MAP, function, concurrency, skip_bad_records))

    def flat_map(
        self,
        function: Callable[[T], Iterable[U] | AsyncIterable[U] | Awaitable[Iterable[U]]],
        *,
        concurrency: int | None = None,
        skip_bad_records: int = 0,
    ) -> Dataset[U]:
        """Replaces each record with all the items of `function(record)`. See `map` for the options.

        >>> parallelize(["a b", "c"]).flat_map(str.split).collect()
        ['a', 'b', 'c']
        """
        return self._then(concurrent(Verb.FLAT_MAP, function, concurrency, skip_bad_records))

    def filter(self, function: Callable[[T], object], *, skip_bad_records: int = 0) -> Dataset[T]:
        """Keeps the records for which the function returns a true value.

        >>> parallelize(range(5)).filter(lambda n: n % 2).collect()
        [1, 3]
        """
        return self._per_record(Verb.FILTER, function, skip_bad_records)

    def map_values(
        self: Dataset[tuple[K, V]], function: Callable[[V], U], *, skip_bad_records: int = 0
    ) -> Dataset[tuple[K, U]]:
        """Replaces each pair's value with `function(value)`.

        >>> parallelize([("a", "xy")]).map_values(len).collect()
        [('a', 2)]
        """
        return self._per_record(Verb.MAP_VALUES, function, skip_bad_records)

    def flat_map_values(
        self: Dataset[tuple[K, V]],
        function: Callable[[V], Iterable[U]],
        *,
        skip_bad_records: int = 0,
    ) -> Dataset[tuple[K, U]]:
        """Pairs each key with every item of `function(value)`.

        >>> parallelize([("a", "xy")]).flat_map_values(list).collect()
        [('a', 'x'), ('a', 'y')]
        """
        return self._per_record(Verb.FLAT_MAP_VALUES, function, skip_bad_records)

    def map_partitions(
        self, function: Callable[[Iterator[T]], Iterable[U]], *, keeps_keys: bool = False
    ) -> Dataset[U]:
        """Calls the function once for each partition, with an iterator over its records.

        `keeps_keys` promises that it yields only pairs with keys that it was given, which can
        save a shuffle.

        >>> parallelize(range(4), 2).map_partitions(lambda numbers: [sum(numbers)]).collect()
        [1, 5]
        """
        operator = operators.transforming(Verb.MAP_PARTITIONS, function, keeps_keys=keeps_keys)
        return self._then(operator)

    def map_partitions_with_index(
        self, function: Callable[[int, Iterator[T]], Iterable[U]], *, keeps_keys: bool = False
    ) -> Dataset[U]:
        """Works like `map_partitions`, but passes the partition's number first.

        >>> parallelize("abcd", 2).map_partitions_with_index(lambda n, _: [n]).collect()
        [0, 1]
        """
        label = labelled("map_partitions_with_index", function)
        operator = operators.transforming(Verb.MAP_PARTITIONS, function, keeps_keys=keeps_keys)
        return self._then(dataclasses.replace(operator, label=label, numbered=True))

    def key_by(
        self, function: Callable[[T], K], *, skip_bad_records: int = 0
    ) -> Dataset[tuple[K, T]]:
        """Turns each record into the pair `(function(record), record)`.

        >>> parallelize(["ab"]).key_by(len).collect()
        [(2, 'ab')]
        """
        return self._per_record(Verb.KEY_BY, function, skip_bad_records)

    def keys(self: Dataset[tuple[K, V]]) -> Dataset[K]:
        """Keeps only the key of each pair."""
        return self.map(itemgetter(0))

    def values(self: Dataset[tuple[K, V]]) -> Dataset[V]:
        """Keeps only the value of each pair."""
        return self.map(itemgetter(1))

    def sample(
        self, fraction: float, seed: int | None = None, *, replace: bool = False
    ) -> Dataset[T]:
        """Takes a random sample of the records.

        Each record is kept with probability `fraction` or, with `replace`, that many times on
        average.

        One Dataset always gives the same sample; so does one seed over the same partitions.
        """
        if not 0 <= fraction <= (1e9 if replace else 1):
            raise ValueError(f"fraction must be from 0 to 1, or more with replace=True: {fraction}")
        chosen = os.urandom(8).hex() if seed is None else seed
        pick = partial(per_partition.sample, fraction, replace, chosen)
        return self._then(operators.per_partition("sample", pick, keeps_keys=True, numbered=True))

    def pipe(
        self,
        command: str | Sequence[str],
        env: Mapping[str, str] | None = None,
        *,
        check: bool = True,
    ) -> Dataset[str]:
        """Feeds each partition's lines, as `write_text` makes them, to a command. No shell is used.

        A status other than 0 fails the job, unless `check` is false.

        >>> parallelize(["a", "b"]).pipe("tr a-z A-Z").collect()
        ['A', 'B']
        """
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
        if not words:
            raise ValueError("pipe needs a command")
        return self._then(operators.piped(words, env, check))

    # Partitions

    def union(self, *others: Dataset[T]) -> Dataset[T]:
        """Gives the records of this dataset and then of the others, repeats included.

        >>> parallelize([1, 2]).union(parallelize([2])).collect()
        [1, 2, 2]
        """
        return Dataset(Union([_node_of(dataset) for dataset in (self, *others)]))

    def coalesce(self, partitions: int) -> Dataset[T]:
        """Joins neighbouring partitions, without a shuffle, until there are at most so many."""
        return Dataset(Coalesce(self._node, partition_count(partitions)))

    def repartition(self, partitions: int) -> Dataset[T]:
        """Shuffles the records into so many partitions of about equal length."""
        encoded = self._then(operators.as_encoded(self._node.stream_type))
        reducer = reducers.concatenate(self._node.stream_type.stored_type())
        return encoded._exchange(InTurn(partition_count(partitions)), reducer)

    def partition_by(
        self: Dataset[tuple[K, V]], partitions: int, function: Callable[[K], int] | None = None
    ) -> Dataset[tuple[K, V]]:
        """Places each pair by its key's hash, or in partition `function(key) % partitions`.

        Later operations by key leave the pairs where the hash put them. After `function` they
        shuffle again, since it may have put equal keys in different partitions.
        """
        count = partition_count(partitions)
        if function is None:
            return self._partitioned(ByHash(count, exact=True))
        labelled("partition_by", function)
        return self._partitioned(ByFunction(count, function))

    def zip_with_index(self) -> Dataset[tuple[T, int]]:
        """Pairs each record with its position, counting from 0.

        >>> parallelize("ab").zip_with_index().collect()
        [('a', 0), ('b', 1)]
        """
        return Dataset(ZipWithIndex(self._node))

    def cartesian(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        """Pairs each record with every record of the other dataset.

        >>> parallelize("ab").cartesian(parallelize([1, 2])).collect()
        [('a', 1), ('a', 2), ('b', 1), ('b', 2)]
        """
        return Dataset(Cartesian(self._node, _node_of(other)))

    def cache(self) -> Dataset[T]:
        """Keeps the records, once a job has computed them, for later jobs on the same engine."""
        self._node.cached = True
        return self

    def uncache(self) -> Dataset[T]:
        """Frees the records that `cache` kept."""
        self._node.cached = False
        tidy_engines()
        return self

    def checkpoint(self, path: PathLike, *, filesystem: FileSystem = None) -> Dataset[T]:
        """Gives the same records by way of a folder, which later actions and later runs reuse.

        The folder is made again if its inputs, its plan, or any code or value that its functions
        use has changed. The report then says why.
        """
        from mrfast.runtime.checkpoints.checkpoint import Checkpoint

        return Dataset(Checkpoint(self._node, locate(path, filesystem)))

    def to_frame(self, schema: SchemaLike | None = None) -> Frame:
        """Converts dicts, named tuples or, with a schema, plain tuples to the rows of a Frame."""
        from mrfast.frames.api.frame import from_records

        return from_records(self._node, schema)

    # Sorting

    def sort(
        self,
        key: Callable[[T], Any] | None = None,
        reverse: bool = False,
        partitions: int | None = None,
    ) -> Dataset[T]:
        """Sorts the records across all partitions. The sort is stable.

        >>> parallelize([3, None, 1.5]).sort().collect()
        [None, 1.5, 3]
        """
        ranges = ByRange(optional_partition_count(partitions))
        if key is None and not reverse:
            keys = self._then(operators.for_sorting(operators.as_keys()))
            return keys._exchange(ranges, reducers.sort(Keys))
        ranking = operators.ranked(key, bool(reverse))
        return self._then(ranking)._exchange(ranges, reducers.sort(Records))

    def sort_by_key(
        self: Dataset[tuple[K, V]], reverse: bool = False, partitions: int | None = None
    ) -> Dataset[tuple[K, V]]:
        """Sorts the pairs by key, across all partitions. The sort is stable.

        >>> parallelize([("b", 1), ("a", 3), ("a", 2)]).sort_by_key().collect()
        [('a', 3), ('a', 2), ('b', 1)]
        """
        if reverse:
            return self._pairs().sort(itemgetter(0), True, partitions)
        ranges = ByRange(optional_partition_count(partitions))
        pairs = self._then(operators.for_sorting(operators.as_pairs()))
        return pairs._exchange(ranges, reducers.sort(Pairs))

    # By key

    def frequencies(self, partitions: int | None = None) -> Dataset[tuple[T, int]]:
        """Pairs each distinct record with the number of times that it occurs.

        >>> sorted(parallelize("aba").frequencies())
        [('a', 2), ('b', 1)]
        """
        return self._then(operators.paired_with(1)).reduce_by_key(add, partitions)

    def distinct(self, partitions: int | None = None) -> Dataset[T]:
        """Removes repeated records, keeping the first of each.

        >>> parallelize([1, 2, 1.0]).distinct().sort().collect()
        [1, 2]
        """
        first = Fold(per_partition.first_of, None, Operation.FIRST)
        return self._then(operators.as_keys())._fold(first, first, partitions, Keys)

    def reduce_by_key(
        self: Dataset[tuple[K, V]], function: Callable[[V, V], V], partitions: int | None = None
    ) -> Dataset[tuple[K, V]]:
        """Reduces each key's values to one, in input order. The function must be associative.

        >>> parallelize([("a", "x"), ("a", "y")]).reduce_by_key(add).collect()
        [('a', 'xy')]
        """
        labelled("reduce_by_key", function)
        fold = Fold(function)
        return self._pairs()._fold(fold, fold, partitions)

    def fold_by_key(
        self: Dataset[tuple[K, V]],
        zero: V,
        function: Callable[[V, V], V],
        partitions: int | None = None,
    ) -> Dataset[tuple[K, V]]:
        """Reduces each key's values like `reduce_by_key`, starting once from a copy of `zero`.

        >>> parallelize([("a", 1), ("a", 2)]).fold_by_key(10, add).collect()
        [('a', 13)]
        """
        return self.reduce_by_key(function, partitions).map_values(FromZero(function, zero))

    def aggregate_by_key(
        self: Dataset[tuple[K, V]],
        zero: U,
        add: Callable[[U, V], U],
        merge: Callable[[U, U], U],
        partitions: int | None = None,
    ) -> Dataset[tuple[K, U]]:
        """Aggregates each key's values like `combine_by_key`. States start as copies of `zero`.

        >>> pairs = parallelize([("a", 1), ("a", 2)])
        >>> pairs.aggregate_by_key((), lambda seen, n: (*seen, n), add).collect()
        [('a', (1, 2))]
        """
        return self.combine_by_key(FromZero(add, zero), add, merge, partitions)

    def combine_by_key(
        self: Dataset[tuple[K, V]],
        create: Callable[[V], U],
        add: Callable[[U, V], U],
        merge: Callable[[U, U], U],
        partitions: int | None = None,
    ) -> Dataset[tuple[K, U]]:
        """Aggregates each key's values into a state, which may be of another type.

        For each run of a key's values, `create` makes a state from the first, and `add` adds the
        rest. `merge` then joins the states of the runs, in input order.

        >>> pairs = parallelize([("a", 1), ("a", 2)])
        >>> pairs.combine_by_key(str, lambda text, n: text + str(n), add).collect()
        [('a', '12')]
        """
        for function in (create, add, merge):
            labelled("combine_by_key", function)
        return self._pairs()._fold(Fold(add, create), Fold(merge), partitions)

    def count_by_key(self: Dataset[tuple[K, V]]) -> dict[K, int]:
        """Runs the job, and returns a dict of the number of pairs with each key.

        >>> parallelize([("a", "x"), ("a", "y")]).count_by_key()
        {'a': 2}
        """
        return dict(self.keys().frequencies().collect())

    def lookup(self: Dataset[tuple[K, V]], key: K) -> list[V]:
        """Runs the job, and returns the values that have this key.

        >>> parallelize([("a", 1), ("b", 2), ("a", 3)]).lookup("a")
        [1, 3]
        """
        find = partial(per_partition.values_of_key, key)
        return self._then(operators.per_partition("lookup", find)).collect()

    def group_by_key(
        self: Dataset[tuple[K, V]],
        partitions: int | None = None,
        *,
        sort_by: Callable[[V], Any] | None = None,
    ) -> Dataset[tuple[K, Values[V]]]:
        """Groups the values by key, in input order or by `sort_by`. A group may exceed memory.

        >>> parallelize([("a", 1), ("a", 2)]).group_by_key(sort_by=lambda n: -n).collect()
        [('a', [2, 1])]
        """
        count = optional_partition_count(partitions)
        if sort_by is None:
            return self._pairs()._exchange(ByHash(count), reducers.group())
        keyed = self._then(operators.compound(None, sort_by, sorts_keys=False))
        return keyed._exchange(ByHash(count, group_parts), reducers.group(group_parts))

    def group_by(
        self, function: Callable[[T], K], partitions: int | None = None
    ) -> Dataset[tuple[K, Values[T]]]:
        """Groups the records by `function(record)`.

        >>> parallelize(range(4)).group_by(lambda n: n % 2).sort_by_key().collect()
        [(0, [0, 2]), (1, [1, 3])]
        """
        return self._per_record(Verb.KEY_BY, function).group_by_key(partitions)

    # Several datasets

    def cogroup(
        self: Dataset[tuple[K, Any]], *others: Dataset[tuple[K, Any]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[Values[Any], ...]]]:
        """Groups several datasets by key. Each key gets a tuple of Values, one for each dataset.

        >>> parallelize([("a", 1), ("a", 2)]).cogroup(parallelize([("a", "x")])).collect()
        [('a', ([1, 2], ['x']))]
        """
        if not 0 < len(others) < _MOST_SIDES:
            raise ValueError(f"cogroup takes from 1 to {_MOST_SIDES - 1} other datasets")
        sides = [_pairs_of(dataset) for dataset in (self, *others)]
        partitioning = ByHash(optional_partition_count(partitions))
        return Dataset(Exchange(sides, partitioning, reducers.group(sides=len(sides))))

    def join(
        self: Dataset[tuple[K, V]],
        other: Dataset[tuple[K, U]],
        how: str = "inner",
        partitions: int | None = None,
    ) -> Dataset[tuple[K, tuple[Any, Any]]]:
        """Joins two datasets on their keys, giving `(key, (left value, right value))`.

        `how` is "inner", "left", "right" or "outer". None stands in for a missing side.

        Each result has the key of its left pair, or of its right pair if it has no left one.

        >>> parallelize([("a", 1)]).join(parallelize([("b", 2)]), how="left").collect()
        [('a', (1, None))]
        """
        count = optional_partition_count(partitions)
        return Dataset(Join(_pairs_of(self), _pairs_of(other), how, count))

    def subtract_by_key(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, Any]], partitions: int | None = None
    ) -> Dataset[tuple[K, V]]:
        """Keeps the pairs whose keys are not in the other dataset.

        >>> parallelize([("a", 1), ("b", 2)]).subtract_by_key(parallelize([("a", 0)])).collect()
        [('b', 2)]
        """
        sides = self.cogroup(other, partitions=partitions)
        unmatched = per_partition.unmatched_left
        return sides._then(operators.per_partition("subtract", unmatched, keeps_keys=True))

    def subtract(self, other: Dataset[T], partitions: int | None = None) -> Dataset[T]:
        """Keeps the records, repeats included, that are not in the other dataset.

        >>> parallelize([1, 2, 2]).subtract(parallelize([1])).collect()
        [2, 2]
        """
        absent = other._then(operators.paired_with(None))
        keyed: Dataset[Any] = self.key_by(per_partition.itself)
        return keyed.subtract_by_key(absent, partitions).values()

    def intersection(self, other: Dataset[T], partitions: int | None = None) -> Dataset[T]:
        """Keeps the records that are in both datasets, once each.

        >>> parallelize([1, 2, 2]).intersection(parallelize([2, 3])).collect()
        [2]
        """
        left = self._then(operators.paired_with(1))
        sides = left.union(other._then(operators.paired_with(2)))
        return sides.reduce_by_key(or_, partitions).filter(per_partition.on_both_sides).keys()

    # The primitives

    def _then(self, operator: Operator) -> Dataset[Any]:
        return Dataset(Apply(self._node, operator))

    def _per_record(
        self, verb: Verb, function: Function, skip_bad_records: int = 0
    ) -> Dataset[Any]:
        if is_async(function):  # To `filter`, every coroutine would be true.
            raise TypeError(f"{verb.name.lower()} cannot take an async function; call it in map")
        return self._then(skipping.per_record(verb, function, skip_bad_records))

    def _pairs(self) -> Dataset[Any]:
        return self._then(operators.as_pairs())

    def _exchange(self, partitioning: Partitioning, reducer: Operator) -> Dataset[Any]:
        return Dataset(Exchange([self._node], partitioning, reducer))

    def _partitioned(self, partitioning: Partitioning) -> Dataset[Any]:
        return self._pairs()._exchange(partitioning, reducers.concatenate(Pairs))

    def _fold(
        self,
        values: Fold,
        states: Fold,
        partitions: int | None,
        stream_type: type[Keys | Pairs] = Pairs,
    ) -> Dataset[Any]:
        partitioning = ByHash(optional_partition_count(partitions))
        combiner = reducers.fold_by_key(values, stream_type, is_combiner=True)
        reducer = reducers.fold_by_key(states, stream_type)
        return Dataset(Exchange([self._node], partitioning, reducer, combiner))


def _node_of(dataset: object) -> Node:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"expected a Dataset, not {type(dataset).__name__}; see mrfast.parallelize")
    return dataset._node


def _pairs_of(dataset: object) -> Node:
    return Apply(_node_of(dataset), operators.as_pairs())
