"""The forms in which a Frame's rows pass from step to step inside a task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.operators.batches import resized
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.operators.lazy import LazyBatch, RowTest, filtered_lazily
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.partitioning import Partitioning
from mrfast.plan.streams import Encoded, Stream, reporting

TableTransform = Callable[[Iterable[Any]], Iterable[pa.RecordBatch]]
ShuffleEncoder = Callable[[Iterable[pa.RecordBatch]], Iterable[Batch]]


class Tables(Stream):
    """Arrow record batches of one schema. As an object, a row is a dict."""

    is_table = True

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(batch.to_pylist() for batch in self.batches)

    def count(self) -> int:
        return sum(map(len, self.batches))

    def counted(self, report: Callable[[int], None]) -> Stream:
        return Tables(reporting(self.batches, report))

    @classmethod
    def chained(cls, streams: Iterable[Any]) -> Stream:
        return Tables(chain.from_iterable(map(record_batches, streams)))

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        return StoredTables

    def encoded(self) -> Encoded:
        return StoredTables(
            Batch(Column([b"%d" % len(batch)]), Column.single(serialized(batch)))
            for batch in resized(self.batches)
        )


class LazyTables(Tables):
    """The rows of a scan that pass some tests. Nothing is decoded until all the tests are known."""

    def __init__(
        self, source: Iterable[pa.RecordBatch | LazyBatch], tests: Sequence[RowTest], schema: Any
    ) -> None:
        self._source, self._tests, self.schema = source, tests, schema
        super().__init__(filtered_lazily(source, tests, schema))

    def where(self, tests: Sequence[RowTest], schema: pa.Schema) -> LazyTables:
        """The rows that also pass these tests, with only the columns of `schema`."""
        return LazyTables(self._source, [*self._tests, *tests], schema)


class KeyedTables(Encoded):
    """A Frame's rows as the keys and values of a shuffle."""

    is_table = True


class StoredTables(Encoded):
    """As the planner stores Tables: each value is a record batch, and its key is its length."""

    is_table = True

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        return Tables(_deserialized(batch))

    def counted(self, report: Callable[[int], None]) -> Stream:
        return StoredTables(reporting(self.batches, report, _rows_in))


def record_batches(stream: Stream) -> Iterable[pa.RecordBatch]:
    """The batches of a Frame's stream, whether or not the planner has stored it on the way."""
    if isinstance(stream, StoredTables):
        return (table for batch in stream.batches for table in _deserialized(batch))
    assert isinstance(stream, Tables)
    return stream.batches


def row_count(stream: Stream) -> int:
    return sum(map(len, record_batches(stream)))


def table_step(
    label: str,
    transform: TableTransform,
    *,
    calls_user_code: bool = False,
    holds_memory: bool = False,
    refusal: Callable[[], str | None] | None = None,
) -> Operator:
    """Rows stay in their partitions. It is for relations to know what those are keyed by."""
    run = partial(_transformed, transform)
    return Operator(
        label,
        run,
        Tables,
        calls_user_code=calls_user_code,
        keeps_keys=True,
        memory_consumers=holds_memory,
        refusal=refusal,
    )


def keying(label: str, encode: ShuffleEncoder, *, holds_memory: bool = False) -> Operator:
    """The step by which rows enter a shuffle."""
    run = partial(_keyed, encode)
    return Operator(label, run, KeyedTables, keeps_keys=True, memory_consumers=holds_memory)


def encoding(codec: RowCodec, *, keeps_keys: bool = False) -> Operator:
    """The step that keys each row for a shuffle. With `keeps_keys`, rows may stay in place."""
    return replace(keying("", partial(map, codec.keyed)), keeps_keys=keeps_keys)


def shuffle(
    parent: Node, codec: RowCodec, partitioning: Partitioning, reducer: Operator
) -> Exchange:
    """The node that shuffles its parent's rows by the keys of `codec`, and then reduces them."""
    keyed = Apply(parent, encoding(codec))
    return Exchange([keyed], partitioning, reducer, format=ColumnSegments(codec))


def table_reducer(label: str, reduce: TableTransform, *, calls_user_code: bool = False) -> Operator:
    """`reduce` takes the buckets of a partition."""
    run = partial(_reduced, reduce)
    return Operator(label, run, Tables, calls_user_code=calls_user_code, memory_consumers=1)


def _rows_in(stored: Batch) -> int:
    return sum(map(int, stored.keys.to_list()))


def _transformed(transform: TableTransform, stream: Stream) -> Stream:
    return Tables(transform(record_batches(stream)))


def _keyed(encode: ShuffleEncoder, stream: Stream) -> Stream:
    return KeyedTables(encode(resized(record_batches(stream))))


def _reduced(reduce: TableTransform, buckets: Iterable[Any]) -> Stream:
    return Tables(reduce(buckets))


def _deserialized(batch: Batch) -> Iterator[pa.RecordBatch]:
    for content in batch.values.to_list():
        yield from pa.ipc.open_stream(content)
