"""The methods of a Dataset that run a job."""

from __future__ import annotations

import builtins
import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any, Generic, Literal, TypeVar

from mrfast import shipping
from mrfast.api import arguments, per_partition
from mrfast.api.concurrency import concurrent
from mrfast.api.per_partition import FromZero
from mrfast.api.stats import Stats
from mrfast.compiler.transforms import Verb
from mrfast.io.compression import check_compression
from mrfast.io.filesystems.locations import STANDARD_STREAM, PathLike, locate
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.io.reading.decoding import Encoding
from mrfast.io.writing.replacing import Overwrite, check_overwrite
from mrfast.kernels import summaries
from mrfast.plan import sinks
from mrfast.plan.explain import explain
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import labelled
from mrfast.runtime import jobs
from mrfast.runtime.engine import current_engine

T = TypeVar("T")
S = TypeVar("S")


class Plan(str):
    """A plan's description, which an interactive prompt shows as it would be printed."""

    __repr__ = str.__str__


class Actions(Generic[T]):
    """The methods of a Dataset that run a job, and so return a result or write files."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def explain(self) -> str:
        """Describes the steps of the plan, and which run as native code. No job is run."""
        return Plan(explain(self._node, current_engine().settings.tuning.compile))

    def count_partitions(self) -> int:
        """Returns the number of partitions. Any shuffle is run, since that decides the number."""
        return jobs.count_partitions(self._node)

    def __iter__(self) -> Iterator[T]:
        """Runs the job, then streams its result, which need not fit in memory."""
        return jobs.records(self._node, "iterate")

    def collect(self) -> list[T]:
        """Returns all the records in a list.

        >>> parallelize("abc").collect()
        ['a', 'b', 'c']
        """
        return jobs.collect(self._node, "collect")

    def take(self, count: int) -> list[T]:
        """Returns the first records, reading no further than it must.

        >>> parallelize(range(10**12)).take(3)
        [0, 1, 2]
        """
        return jobs.first_records(self._node, "take", arguments.record_count(count))

    def first(self) -> T:
        """Returns the first record. Raises ValueError if there is none."""
        return self._only(self.take(1), "first")

    def top(self, count: int, key: Callable[[T], Any] | None = None) -> list[T]:
        """Returns the largest records, as `sort(key, reverse=True)` would, but without a shuffle.

        >>> parallelize(["bb", "a", "ccc"]).top(2, key=len)
        ['ccc', 'bb']
        """
        count = arguments.record_count(count)
        largest = partial(per_partition.largest, count, key)
        return self._picked("top", largest, key, count)

    def count(self) -> int:
        """Returns the number of records."""
        return builtins.sum(jobs.summarise(self._node, "count", methodcaller("count")))

    def reduce(self, function: Callable[[T, T], T]) -> T:
        """Reduces the records to one, in order. The function must be associative.

        >>> parallelize("abc").reduce(add)
        'abc'
        """
        return self._only(self._reduced("reduce", function, function), "reduce")

    def fold(self, zero: T, function: Callable[[T, T], T]) -> T:
        """Reduces the records like `reduce`, starting once from `zero`.

        >>> parallelize([1, 2, 3]).fold(10, add)
        16
        """
        totals = self._reduced("fold", function, function)
        return function(copy.deepcopy(zero), totals[0]) if totals else zero

    def aggregate(self, zero: S, add: Callable[[S, T], S], merge: Callable[[S, S], S]) -> S:
        """Adds each partition's records to a copy of `zero`, then merges the results in order.

        >>> parallelize(["a", "bb"]).aggregate(0, lambda size, word: size + len(word), add)
        3
        """
        totals = self._reduced("aggregate", add, merge, FromZero(add, zero))
        return totals[0] if totals else zero

    def sum(self) -> Any:
        """Returns the sum of the records, or 0 if there are none."""
        return self._sum_and_count("sum")[0]

    def mean(self) -> Any:
        """Returns the mean of the records. Raises ValueError if there are none."""
        total, count = self._sum_and_count("mean")
        if not count:
            raise _empty("mean")
        return total / count

    def min(self, key: Callable[[T], Any] | None = None) -> T:
        """Returns the smallest record, passing over NaN. Raises ValueError if there is none."""
        return self._extreme("min", key)

    def max(self, key: Callable[[T], Any] | None = None) -> T:
        """Returns the largest record, passing over NaN. Raises ValueError if there is none."""
        return self._extreme("max", key)

    def stats(self) -> Stats:
        """Returns the count, sum, mean, variance, minimum and maximum, from one pass.

        >>> parallelize([1, 3]).stats()
        Stats(count=2, sum=4, mean=2.0, stdev=1.0, min=1, max=3)
        """
        partitions: list[Stats] = jobs.summarise(self._node, "stats", Stats.of)
        return functools.reduce(Stats.merge, partitions)

    def foreach(
        self,
        function: Callable[[T], object],
        *,
        concurrency: int | None = None,
        skip_bad_records: int = 0,
    ) -> None:
        """Calls the function on each record, in the workers. A retried task calls it again."""
        action = labelled("foreach", function)
        calls = concurrent(Verb.MAP, function, concurrency, skip_bad_records, action)
        jobs.summarise(Apply(self._node, replace(calls, label="")), action, methodcaller("count"))

    def write_text(
        self,
        path: PathLike,
        *,
        overwrite: Overwrite = False,
        compression: str | None = None,
        partition_by: Callable[[T], object] | None = None,
        filesystem: FileSystem = None,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> None:
        """Writes a line for each record: `key<TAB>value` for a pair, and `str(record)` otherwise.

        `path` becomes a folder of parts that appears whole or not at all; "-" is standard output.
        `partition_by(record)` names a subfolder for each record; `overwrite="partitions"` then
        replaces only the subfolders written, and `overwrite=True` refuses to erase any other.
        """
        render = partial(sinks.as_text, Encoding.checked(encoding, errors))
        path = locate(path, filesystem)
        self._write("write_text", render, path, overwrite, compression, partition_by)

    def write_bytes(
        self,
        path: PathLike,
        delimiter: bytes = b"\n",
        *,
        overwrite: Overwrite = False,
        compression: str | None = None,
        partition_by: Callable[[T], object] | None = None,
        filesystem: FileSystem = None,
    ) -> None:
        """Writes records of bytes, each followed by `delimiter`. See `write_text` for the rest."""
        render = methodcaller("as_bytes", arguments.delimiter_bytes(delimiter))
        path = locate(path, filesystem)
        self._write("write_bytes", render, path, overwrite, compression, partition_by)

    def write_json(
        self,
        path: PathLike,
        *,
        overwrite: Overwrite = False,
        compression: str | None = None,
        partition_by: Callable[[T], object] | None = None,
        filesystem: FileSystem = None,
    ) -> None:
        """Writes each record as a line of JSON. See `write_text` for the options."""
        path = locate(path, filesystem)
        self._write("write_json", sinks.as_json, path, overwrite, compression, partition_by)

    def write_sequence_file(
        self,
        path: PathLike,
        *,
        key_class: str | None = None,
        value_class: str | None = None,
        overwrite: Overwrite = False,
        compression: str | None = None,
        compress_by: Literal["block", "record"] = "block",
        partition_by: Callable[[T], object] | None = None,
        filesystem: FileSystem = None,
    ) -> None:
        """Writes (key, value) pairs as Hadoop's SequenceFiles. See `write_text` for most options.

        `key_class` and `value_class` name Writables, such as "IntWritable". Without them, each
        part takes its classes from its first pair, and an int is a LongWritable.
        """
        from mrfast.io.sequence_files.writer import SequenceWriter

        writer = SequenceWriter.checked(key_class, value_class, compression, compress_by)
        if (path := locate(path, filesystem)) == STANDARD_STREAM:
            raise ValueError("SequenceFiles need an output folder")
        action, keep_empty = "write_sequence_file", writer.names_classes
        self._write(action, writer.render, path, overwrite, None, partition_by, keep_empty)

    def save(
        self, path: PathLike, *, overwrite: bool = False, filesystem: FileSystem = None
    ) -> None:
        """Writes any records to a folder, from which `mrfast.load` gives them back as they were.

        They keep their types, their order and their partitions.
        """
        from mrfast.runtime.saving import save

        check_overwrite(overwrite, partitioned=False)
        if (path := locate(path, filesystem)) == STANDARD_STREAM:
            raise ValueError("save needs an output folder")
        save(self._node, "save", path, overwrite)

    def _write(
        self,
        action: str,
        render: sinks.Render,
        path: str,
        overwrite: Overwrite,
        compression: str | None,
        partition_by: Callable[[T], object] | None,
        keep_empty: bool = True,
    ) -> None:
        compression = check_compression(compression)
        check_overwrite(overwrite, partition_by is not None)
        if partition_by is not None:
            shipping.pack(partition_by, what=labelled("partition_by", partition_by))
        if path != STANDARD_STREAM:
            sink = partial(sinks.write_parts, render, partition_by, keep_empty)
            jobs.write_with(
                self._node,
                action,
                sink,
                path,
                overwrite,
                compression,
                memory_consumers=partition_by is not None,
            )
        elif compression or partition_by:
            raise ValueError("compression and partition_by need an output folder")
        else:
            jobs.print_out(self._node, action, render)

    def _gather(self, action: str, summary: Callable[[Any], list[Any]]) -> list[Any]:
        return list(chain.from_iterable(jobs.summarise(self._node, action, summary)))

    def _reduced(
        self, verb: str, add: Callable[..., S], merge: Callable[..., S], start: Any = None
    ) -> list[S]:
        totals = self._gather(labelled(verb, add), methodcaller("folded", start, add))
        return jobs.finish(partial(per_partition.reduced, merge), totals)

    def _sum_and_count(self, action: str) -> tuple[Any, int]:
        partitions = jobs.summarise(self._node, action, per_partition.sum_and_count)
        sums, counts = zip(*partitions, strict=True)
        return builtins.sum(sums), builtins.sum(counts)

    def _extreme(self, action: str, key: Callable[[T], Any] | None) -> T:
        extreme = partial(summaries.extreme, action == "max", key)
        return self._only(self._picked(action, extreme, key, 1), action)

    def _picked(self, action: str, pick: Callable[[Any], list[T]], key: Any, limit: int) -> list[T]:
        """Runs `pick(records)` on each partition, and then on what those have picked."""
        summary = methodcaller("picked", pick, key, limit, action != "min")
        return jobs.finish(pick, self._gather(action, summary))

    @staticmethod
    def _only(results: list[S], action: str) -> S:
        if not results:
            raise _empty(action)
        return results[0]


def _empty(action: str) -> ValueError:
    return ValueError(f"{action}() needs at least one record, and the dataset is empty")
