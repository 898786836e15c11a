"""The forms in which a Frame's rows pass from step to step inside a task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.context import TaskMetrics
from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.operators.batches import resized
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.plan.operators import Operator
from mrfast.plan.reducers import Reducer
from mrfast.plan.streams import Encoded, Stream

TableTransform = Callable[[Iterable[Any]], Iterable[pa.RecordBatch]]
ShuffleEncoder = Callable[[Iterable[pa.RecordBatch]], Iterable[Batch]]


class Tables(Encoded):
    """Arrow record batches of one schema. As an object, a row is a dict."""

    batches: Iterable[pa.RecordBatch]

    @staticmethod
    def decode(batch: pa.RecordBatch) -> Iterable[Any]:
        rows: list[dict[str, Any]] = batch.to_pylist()
        return rows

    @classmethod
    def stored_type(cls) -> type[Encoded]:
        return StoredTables

    def encoded(self) -> Encoded:
        return StoredTables(
            Batch(Column([b"%d" % len(batch)]), Column.single(serialized(batch)))
            for batch in resized(self.batches)
        )


class StoredTables(Encoded):
    """As the planner stores Tables: each value is a record batch, and its key is its length."""

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        return Tables(_deserialized(batch))


def record_batches(stream: Stream) -> Iterable[pa.RecordBatch]:
    """The batches of a Frame's stream, whether or not the planner has stored it on the way."""
    if isinstance(stream, StoredTables):
        return (table for batch in stream.batches for table in _deserialized(batch))
    assert isinstance(stream, Tables)
    return stream.batches


def row_count(stream: Stream) -> int:
    return sum(map(len, record_batches(stream)))


def table_step(
    label: str, transform: TableTransform, *, native: bool = True, holds_memory: bool = False
) -> Operator:
    """Rows stay in their partitions. It is for relations to know what those are keyed by."""
    run = partial(_transformed, transform)
    return Operator(label, run, Tables, native, keeps_keys=True, holds_memory=holds_memory)


def keying(label: str, encode: ShuffleEncoder, *, holds_memory: bool = False) -> Operator:
    """The step by which rows enter a shuffle."""
    run = partial(_keyed, encode)
    return Operator(label, run, Encoded, native=True, keeps_keys=True, holds_memory=holds_memory)


def table_reducer(label: str, reduce: TableTransform, *, native: bool = True) -> Reducer:
    """`reduce` takes the buckets of a partition."""
    return Reducer(label, partial(_reduced, reduce), Tables, native)


def stored_rows(batches: Iterable[Batch]) -> tuple[Iterable[Batch], TaskMetrics]:
    """An observer for `store`, to which a record batch is only one record."""
    metrics = TaskMetrics()

    def counted() -> Iterator[Batch]:
        for batch in batches:
            metrics.records_out += sum(map(int, batch.keys.to_list()))
            yield batch

    return counted(), metrics


def _transformed(transform: TableTransform, stream: Stream) -> Stream:
    return Tables(transform(record_batches(stream)))


def _keyed(encode: ShuffleEncoder, stream: Stream) -> Stream:
    return Encoded(encode(resized(record_batches(stream))))


def _reduced(reduce: TableTransform, buckets: Iterable[Any]) -> Stream:
    return Tables(reduce(buckets))


def _deserialized(batch: Batch) -> Iterator[pa.RecordBatch]:
    for content in batch.values.to_list():
        yield from pa.ipc.open_stream(content)
