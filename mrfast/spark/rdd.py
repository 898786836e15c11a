"""RDD: a Dataset under Spark's names.

Users' functions reach the Dataset unwrapped, so those that the planner knows still run as kernels.
"""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import index, itemgetter
from typing import Any, NoReturn, Self, TypeVar

from mrfast import Dataset
from mrfast.api.arguments import partition_count
from mrfast.compiler.transforms import Function
from mrfast.io.filesystems.locations import locate
from mrfast.io.hadoop import from_hadoop
from mrfast.plan.shuffles.partitioning import ByFunction
from mrfast.runtime.saving import SavedOnce
from mrfast.spark import sampling, unsupported
from mrfast.spark.actions import BoundedFloat, RDDActions
from mrfast.spark.closures import frozen
from mrfast.spark.hashing import portable_hash
from mrfast.spark.storagelevel import StorageLevel
from mrfast.spark.unsupported import Unsupported

__all__ = ["RDD", "BoundedFloat", "portable_hash"]

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
PartitionFunc = Callable[[Any], int]
PendingCall = tuple[Callable[[Dataset[Any], Any], Dataset[Any]], Function]

_ids = itertools.count()


class RDD(RDDActions[T]):
    """PySpark's RDD, implemented on a Dataset. Each method behaves as PySpark documents it.

    `preservesPartitioning` is accepted but ignored, since a wrong value would split groups.
    """

    def __init__(
        self, dataset: Dataset[Any], ctx: Any, steps: tuple[PendingCall, ...] = ()
    ) -> None:
        """`ctx` is the SparkContext. Its module imports this one, so its type is not named."""
        self._source, self._steps = dataset, steps
        self.context = self.ctx = ctx
        self.is_checkpointed = False
        self._checkpoint_file: str | None = None
        self._id = next(_ids)
        self._name: str | None = None
        self._storage_level = StorageLevel.NONE

    @property
    def dataset(self) -> Dataset[Any]:
        """The records as a Dataset. As in PySpark, pending maps capture their variables now."""
        dataset = self._source
        for method, function in self._steps:
            dataset = method(dataset, frozen(function))
        return dataset

    def __repr__(self) -> str:
        return f"{self._name or 'RDD'}[{self._id}]"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an RDD cannot be used inside a function; join it, or broadcast its records"
        )

    def id(self) -> int:
        return self._id

    def name(self) -> str | None:
        return self._name

    def setName(self, name: str) -> Self:
        self._name = name
        return self

    def toDebugString(self) -> bytes:
        return self.dataset.explain().encode()

    # Within a partition

    def map(self, f: Callable[[T], U], preservesPartitioning: bool = False) -> RDD[U]:
        return self._then(Dataset.map, f)

    def flatMap(self, f: Callable[[T], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        return self._then(Dataset.flat_map, f)

    def filter(self, f: Callable[[T], object]) -> RDD[T]:
        return self._then(Dataset.filter, f)

    def mapPartitions(
        self, f: Callable[[Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        return self._then(Dataset.map_partitions, f)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        return self._then(Dataset.map_partitions_with_index, f)

    mapPartitionsWithSplit = mapPartitionsWithIndex

    def mapValues(self: RDD[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        return self._then(Dataset.map_values, f)

    def flatMapValues(self: RDD[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        return self._then(Dataset.flat_map_values, f)

    def keyBy(self, f: Callable[[T], K]) -> RDD[tuple[K, T]]:
        return self._then(Dataset.key_by, f)

    def keys(self: RDD[tuple[K, V]]) -> RDD[K]:
        return self.map(itemgetter(0))

    def values(self: RDD[tuple[K, V]]) -> RDD[V]:
        return self.map(itemgetter(1))

    def glom(self) -> RDD[list[T]]:
        return self.mapPartitions(lambda records: [list(records)])

    def pipe(
        self, command: str, env: Mapping[str, str] | None = None, checkCode: bool = False
    ) -> RDD[str]:
        lines = self.dataset.map(lambda record: str(record).rstrip("\n"))
        return self._of(lines.pipe(command, env, check=checkCode))

    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T]:
        fraction = fraction if withReplacement else min(fraction, 1)
        return self._of(self.dataset.sample(fraction, seed, replace=withReplacement))

    def sampleByKey(
        self, withReplacement: bool, fractions: Mapping[Any, float], seed: int | None = None
    ) -> RDD[T]:
        return self._of(sampling.by_key(self.dataset, withReplacement, fractions, seed))

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> list[RDD[T]]:
        return [self._of(part) for part in sampling.split(self.dataset, weights, seed)]

    # Partitions

    def getNumPartitions(self) -> int:
        return self._source.count_partitions()

    def repartition(self, numPartitions: int) -> RDD[T]:
        return self._of(self.dataset.repartition(numPartitions))

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> RDD[T]:
        resize = self.dataset.repartition if shuffle else self.dataset.coalesce
        return self._of(resize(numPartitions))

    def partitionBy(
        self, numPartitions: int | None, partitionFunc: PartitionFunc = portable_hash
    ) -> RDD[T]:
        count = self._partitions(numPartitions)
        if partitionFunc is portable_hash:
            return self._of(_copartitioned(self.dataset, count, portable_hash))
        return self._of(self.dataset.partition_by(count, frozen(partitionFunc)))

    def zipWithIndex(self) -> RDD[tuple[T, int]]:
        return self._of(self.dataset.zip_with_index())

    def zipWithUniqueId(self) -> RDD[tuple[T, int]]:
        stride = self.getNumPartitions()
        # The ids stay unique even if a later job would have cut the data finer.
        return self.coalesce(stride).mapPartitionsWithIndex(partial(_with_ids, stride))

    # Keeping records

    @property
    def is_cached(self) -> bool:
        return self._storage_level != StorageLevel.NONE

    def cache(self) -> Self:
        return self.persist()

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        self._storage_level = storageLevel
        if self.is_cached or self.isLocallyCheckpointed():
            self._source, self._steps = self.dataset.cache(), ()
        elif not self._steps:
            self._source.uncache()
        return self

    def unpersist(self, blocking: bool = False) -> Self:
        return self.persist(StorageLevel.NONE)

    def getStorageLevel(self) -> StorageLevel:
        return self._storage_level

    def checkpoint(self) -> None:
        """Has the next action save the RDD in the checkpoint folder. Without one, it is cached."""
        if (folder := self.ctx.getCheckpointDir()) is None:
            self.localCheckpoint()
        elif not self.is_checkpointed:
            self._checkpoint_file = f"{folder.rstrip('/')}/{uuid.uuid4()}/rdd-{self._id}"
            saved = SavedOnce(self.dataset._node, locate(from_hadoop(self._checkpoint_file)))
            self._source, self._steps, self.is_checkpointed = Dataset(saved), (), True
            self.persist(self._storage_level)

    def localCheckpoint(self) -> None:
        """Caches the RDD permanently."""
        self.is_checkpointed = True
        self.persist(self._storage_level)

    def isCheckpointed(self) -> bool:
        return self.is_checkpointed

    def isLocallyCheckpointed(self) -> bool:
        return self.is_checkpointed and self._checkpoint_file is None

    def getCheckpointFile(self) -> str | None:
        return self._checkpoint_file

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Does nothing: a shuffle's data is freed when its job ends."""

    # Sorting

    def sortBy(
        self, keyfunc: Callable[[T], Any], ascending: bool = True, numPartitions: int | None = None
    ) -> RDD[T]:
        return self._of(self.dataset.sort(frozen(keyfunc), not ascending, numPartitions))

    def sortByKey(
        self,
        ascending: bool = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[Any], Any] | None = None,
    ) -> RDD[T]:
        if keyfunc is None:
            return self._of(self.dataset.sort_by_key(not ascending, numPartitions))
        return self.sortBy(partial(_of_key, keyfunc), ascending, numPartitions)

    def repartitionAndSortWithinPartitions(
        self,
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[Any], Any] | None = None,
    ) -> RDD[T]:
        # Placing pairs by a function keeps their order, and no partition has to fit in memory.
        count = self._partitions(numPartitions)
        return self.sortByKey(ascending, keyfunc=keyfunc).partitionBy(count, partitionFunc)

    # By key

    def distinct(self, numPartitions: int | None = None) -> RDD[T]:
        return self._of(self.dataset.distinct(numPartitions))

    def reduceByKey(
        self: RDD[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, V]]:
        reduced = self.dataset.reduce_by_key(frozen(func), numPartitions)
        return self._placed(reduced, numPartitions, partitionFunc)

    def foldByKey(
        self: RDD[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, V]]:
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def aggregateByKey(
        self: RDD[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, U]]:
        states = self.dataset.aggregate_by_key(
            zeroValue, frozen(seqFunc), frozen(combFunc), numPartitions
        )
        return self._placed(states, numPartitions, partitionFunc)

    def combineByKey(
        self: RDD[tuple[K, V]],
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, U]]:
        states = self.dataset.combine_by_key(
            frozen(createCombiner), frozen(mergeValue), frozen(mergeCombiners), numPartitions
        )
        return self._placed(states, numPartitions, partitionFunc)

    def groupByKey(
        self: RDD[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, Iterable[V]]]:
        groups = self.dataset.group_by_key(numPartitions)
        if partitionFunc is portable_hash:
            return self._of(groups)
        # The function is called once for each key, so it cannot split a group. The values are then
        # shuffled one by one and regrouped, since a group may not fit in memory.
        count = self._partitions(numPartitions)
        addressed = groups.flat_map(partial(_addressed, frozen(partitionFunc)))
        regrouped = _copartitioned(addressed, count, itemgetter(0)).group_by_key(count)
        return self._of(regrouped.map(_without_address))

    def groupBy(
        self,
        f: Callable[[T], K],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunc = portable_hash,
    ) -> RDD[tuple[K, Iterable[T]]]:
        pairs: RDD[Any] = self.keyBy(f)
        return pairs.groupByKey(numPartitions, partitionFunc)

    # Several RDDs

    def union(self, other: RDD[U]) -> RDD[T | U]:
        return self._of(self.dataset.union(dataset_of(other)))

    __add__ = union

    def intersection(self, other: RDD[T]) -> RDD[T]:
        return self._of(self.dataset.intersection(dataset_of(other)))

    def subtract(self, other: RDD[T], numPartitions: int | None = None) -> RDD[T]:
        return self._of(self.dataset.subtract(dataset_of(other), numPartitions))

    def subtractByKey(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[T]:
        return self._of(self.dataset.subtract_by_key(dataset_of(other), numPartitions))

    def cartesian(self, other: RDD[U]) -> RDD[tuple[T, U]]:
        return self._of(self.dataset.cartesian(dataset_of(other)))

    def zip(self, other: RDD[U]) -> RDD[tuple[T, U]]:
        """Pairs records by position, so the two need not be partitioned alike."""
        left, right = (
            dataset_of(rdd).zip_with_index().map(itemgetter(1, 0)) for rdd in (self, other)
        )
        return self._of(left.cogroup(right).map_values(_one_of_each).sort_by_key().values())

    def join(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[Any]:
        return self._of(self.dataset.join(dataset_of(other), "inner", numPartitions))

    def leftOuterJoin(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[Any]:
        return self._of(self.dataset.join(dataset_of(other), "left", numPartitions))

    def rightOuterJoin(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[Any]:
        return self._of(self.dataset.join(dataset_of(other), "right", numPartitions))

    def fullOuterJoin(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[Any]:
        return self._of(self.dataset.join(dataset_of(other), "outer", numPartitions))

    def cogroup(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[Any]:
        return self._of(self.dataset.cogroup(dataset_of(other), partitions=numPartitions))

    def groupWith(self, other: RDD[Any], *others: RDD[Any]) -> RDD[Any]:
        return self._of(self.dataset.cogroup(*map(dataset_of, (other, *others))))

    barrier = Unsupported(unsupported.BARRIERS)
    withResources = Unsupported(unsupported.RESOURCES)
    getResourceProfile = Unsupported(unsupported.RESOURCES)
    toDF = Unsupported(unsupported.DATAFRAMES)

    def _of(self, dataset: Dataset[Any]) -> RDD[Any]:
        return RDD(dataset, self.context)

    def _then(self, method: Callable[..., Dataset[Any]], function: Function) -> RDD[Any]:
        """Adds a narrow transformation, which stays pending until `dataset` is read."""
        return RDD(self._source, self.context, (*self._steps, (method, function)))

    def _placed(self, pairs: Dataset[Any], count: int | None, function: PartitionFunc) -> RDD[Any]:
        """Repartitions by the user's function, if there is one. The default needs no shuffle."""
        if function is portable_hash:
            return self._of(pairs)
        return self._of(pairs.partition_by(self._partitions(count), frozen(function)))

    def _partitions(self, requested: int | None) -> int:
        """Returns the requested number of partitions, or else Spark's default."""
        if requested is None and self.context.getConf().contains("spark.default.parallelism"):
            requested = self.context.defaultParallelism
        return self.getNumPartitions() if requested is None else requested


def dataset_of(rdd: object) -> Dataset[Any]:
    """Returns an RDD's Dataset, with a clear error for an argument that is not an RDD."""
    if not isinstance(rdd, RDD):
        raise TypeError(f"expected an RDD, not {type(rdd).__name__}; see SparkContext.parallelize")
    return rdd.dataset


def _copartitioned(pairs: Dataset[Any], count: int, function: PartitionFunc) -> Dataset[Any]:
    """Partitions by a function that gives equal keys one number, so later shuffles can be saved."""
    return pairs._partitioned(ByFunction(partition_count(count), function, consistent=True))


def _addressed(function: PartitionFunc, group: Any) -> Iterator[Any]:
    """Turns a group back into pairs, whose keys are (partition number, key)."""
    key, values = group
    return zip(itertools.repeat((index(function(key)), key)), values, strict=False)


def _without_address(group: Any) -> Any:
    (_, key), values = group
    return key, values


def _of_key(function: Callable[[Any], Any], pair: Any) -> Any:
    return function(pair[0])


def _with_ids(stride: int, partition: int, records: Iterator[T]) -> Iterator[tuple[T, int]]:
    return zip(records, itertools.count(partition, stride), strict=False)


def _one_of_each(sides: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(pair := tuple(itertools.chain(*sides))) != 2:
        raise ValueError("zip needs two RDDs with the same number of records")
    return pair
