"""The methods of an RDD that run a job."""

from __future__ import annotations

import copy
import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, Self, TypeVar

from mrfast import Dataset
from mrfast.io.filesystems.locations import PathLike
from mrfast.io.hadoop import CODEC_CLASSES, from_hadoop
from mrfast.io.sequence_files.writables import class_for
from mrfast.runtime import jobs
from mrfast.spark import pickle_files, sampling, unsupported
from mrfast.spark.statcounter import StatCounter, histogram
from mrfast.spark.unsupported import Unsupported

T = TypeVar("T")
U = TypeVar("U")


class BoundedFloat(float):
    """An estimate with its confidence interval. mrfast's estimates are always exact."""

    confidence: float
    low: float
    high: float

    def __new__(cls, mean: float, confidence: float, low: float, high: float) -> Self:
        estimate = super().__new__(cls, mean)
        estimate.confidence, estimate.low, estimate.high = confidence, low, high
        return estimate


class RDDActions(Generic[T]):
    """The base class of RDD that holds its actions. Each behaves as PySpark documents it."""

    @property
    def dataset(self) -> Dataset[Any]:
        """The Dataset that holds this RDD's records."""
        raise NotImplementedError

    # Records

    def collect(self) -> list[T]:
        return self.dataset.collect()

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T]:
        """Computes a partition only when it is reached, or two with `prefetchPartitions`."""
        at_once = 2 if prefetchPartitions else 1
        return jobs.records_on_demand(self.dataset._node, "toLocalIterator", at_once)

    def take(self, num: int) -> list[T]:
        return self.dataset.take(max(num, 0))

    def first(self) -> T:
        for record in self.take(1):
            return record
        raise ValueError("RDD is empty")

    def isEmpty(self) -> bool:
        return not self.take(1)

    def top(self, num: int, key: Callable[[T], Any] | None = None) -> list[T]:
        return self._best(partial(heapq.nlargest, num, key=key))

    def takeOrdered(self, num: int, key: Callable[[T], Any] | None = None) -> list[T]:
        return self._best(partial(heapq.nsmallest, num, key=key))

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T]:
        return sampling.of_size(self.dataset, withReplacement, num, seed)

    def foreach(self, f: Callable[[T], object]) -> None:
        self.dataset.foreach(f)

    def foreachPartition(self, f: Callable[[Iterator[T]], object]) -> None:
        def run(records: Iterator[T]) -> Iterator[Any]:
            result = f(records)
            # A generator does its work only if it is consumed.
            return result if isinstance(result, Iterator) else iter(())

        self.dataset.map_partitions(run).count()

    # Folds

    def reduce(self, f: Callable[[T, T], T]) -> T:
        try:
            total: T = self.dataset.reduce(f)
        except ValueError:
            raise ValueError("Can not reduce() empty RDD") from None
        return total

    def treeReduce(self, f: Callable[[T, T], T], depth: int = 2) -> T:
        return self.reduce(f)

    def fold(self, zeroValue: T, op: Callable[[T, T], T]) -> T:
        return self.aggregate(zeroValue, op, op)

    def aggregate(self, zeroValue: U, seqOp: Callable[[U, T], U], combOp: Callable[[U, U], U]) -> U:
        """Folds the records. As in Spark, the zero starts each partition and also the merge."""
        return functools.reduce(combOp, self._folded_partitions(zeroValue, seqOp), zeroValue)

    def treeAggregate(
        self, zeroValue: U, seqOp: Callable[[U, T], U], combOp: Callable[[U, U], U], depth: int = 2
    ) -> U:
        return functools.reduce(combOp, self._folded_partitions(zeroValue, seqOp))

    # Numbers

    def count(self) -> int:
        return self.dataset.count()

    def sum(self) -> Any:
        return self.dataset.sum()

    def min(self, key: Callable[[T], Any] | None = None) -> Any:
        return self.dataset.min(key)

    def max(self, key: Callable[[T], Any] | None = None) -> Any:
        return self.dataset.max(key)

    def mean(self) -> Any:
        try:
            return self.dataset.mean()
        except ValueError:
            return StatCounter().mean()

    def stats(self) -> StatCounter:
        return StatCounter(self.dataset.stats())

    def variance(self) -> float:
        return self.stats().variance()

    def stdev(self) -> float:
        return self.stats().stdev()

    def sampleVariance(self) -> float:
        return self.stats().sampleVariance()

    def sampleStdev(self) -> float:
        return self.stats().sampleStdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        return histogram(self.dataset, buckets)

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        return self.count()

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        return self.dataset.distinct().count()

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        total = float(self.sum())
        return BoundedFloat(total, 1.0, total, total)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        mean = float(self.mean())
        return BoundedFloat(mean, 1.0, mean, mean)

    # By key

    def collectAsMap(self) -> dict[Any, Any]:
        return dict(self.dataset.collect())

    def countByKey(self) -> dict[Any, int]:
        return defaultdict(int, self.dataset.count_by_key())

    def countByValue(self) -> dict[T, int]:
        return defaultdict(int, self.dataset.frequencies().collect())

    def reduceByKeyLocally(self, func: Callable[[U, U], U]) -> dict[Any, U]:
        return dict(self.dataset.reduce_by_key(func).collect())

    def lookup(self, key: Any) -> list[Any]:
        return self.dataset.lookup(key)

    # Files

    def saveAsTextFile(self, path: PathLike, compressionCodecClass: str | None = None) -> None:
        compression = _compression(compressionCodecClass) if compressionCodecClass else None
        self.dataset.map(_as_line).write_text(from_hadoop(path), compression=compression)

    def saveAsSequenceFile(self, path: PathLike, compressionCodecClass: str | None = None) -> None:
        """As in Spark, the first pair decides the classes of all the keys and values."""
        compression = _compression(compressionCodecClass) if compressionCodecClass else None
        first = self.first()
        self.dataset.write_sequence_file(
            from_hadoop(path),
            key_class=_writable_class(first, 0),
            value_class=_writable_class(first, 1),
            compression=compression,
        )

    def saveAsPickleFile(self, path: PathLike, batchSize: int = 10) -> None:
        lines = self.dataset.map_partitions(partial(pickle_files.to_lines, max(batchSize, 1)))
        lines.write_bytes(from_hadoop(path))

    saveAsHadoopDataset = Unsupported(unsupported.JVM_FORMATS)
    saveAsHadoopFile = Unsupported(unsupported.JVM_FORMATS)
    saveAsNewAPIHadoopDataset = Unsupported(unsupported.JVM_FORMATS)
    saveAsNewAPIHadoopFile = Unsupported(unsupported.JVM_FORMATS)
    collectWithJobGroup = Unsupported("call setJobGroup, and then collect")

    def _best(self, select: Callable[[Any], list[T]]) -> list[T]:
        """Selects per partition, then overall. Unlike `Dataset.top`, it compares with `<`."""
        return select(self.dataset.map_partitions(select).collect())

    def _folded_partitions(self, zero: U, add: Callable[[U, T], U]) -> list[U]:
        def fold(records: Iterator[T]) -> list[U]:
            return [functools.reduce(add, records, copy.deepcopy(zero))]

        return self.dataset.map_partitions(fold).collect()


def _as_line(record: object) -> str:
    return record.decode(errors="replace") if isinstance(record, bytes) else str(record)


def _writable_class(pair: Any, position: int) -> str:
    name = class_for(pair, position)
    return "IntWritable" if name == "LongWritable" and -(2**31) <= pair[position] < 2**31 else name


def _compression(codec_class: str) -> str:
    if (name := codec_class.rpartition(".")[2]) not in CODEC_CLASSES:
        known = ", ".join(CODEC_CLASSES)
        raise ValueError(f"cannot write with {codec_class}; the codecs are {known}")
    return CODEC_CLASSES[name]
