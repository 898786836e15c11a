"""The forms in which a Frame's rows pass from step to step inside a task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.kernels.batch import Batch
from mrfast.kernels.column import Column
from mrfast.plan.streams import Encoded, Stream


class Tables(Encoded):
    """Arrow record batches of one schema. As an object, a row is a dict."""

    batches: Iterable[pa.RecordBatch]

    @staticmethod
    def decode(batch: pa.RecordBatch) -> Iterable[Any]:
        rows: list[dict[str, Any]] = batch.to_pylist()
        return rows

    @classmethod
    def stored_form(cls) -> type[Encoded]:
        return StoredTables

    def encoded(self) -> Encoded:
        pieces = (piece for batch in self.batches for piece in slices(batch, working_bytes()))
        return StoredTables(Batch(Column([b""]), Column([_serialized(p)])) for p in pieces)


class StoredTables(Encoded):
    """As the planner stores Tables: each value is a record batch in Arrow's stream format."""

    @staticmethod
    def decode(batch: Batch) -> Iterable[Any]:
        return Tables(_deserialized(batch))


def record_batches(stream: Stream) -> Iterable[pa.RecordBatch]:
    """The batches of a Frame's stream, whether or not the planner has stored it on the way."""
    if isinstance(stream, StoredTables):
        return (table for batch in stream.batches for table in _deserialized(batch))
    assert isinstance(stream, Tables)
    return stream.batches


def working_bytes() -> int:
    """The size of batch that repays a call into pyarrow, and still fits the cache."""
    return 4 * task().batch_bytes


def slices(batch: pa.RecordBatch, nbytes: int) -> Iterator[pa.RecordBatch]:
    """Equal slices of about `nbytes`, none of them empty."""
    rows = len(batch)
    count = min(rows, max(1, round(max(batch.nbytes, 8 * rows) / nbytes)))
    for index in range(count):
        start = rows * index // count
        yield batch.slice(start, rows * (index + 1) // count - start) if count > 1 else batch


def _serialized(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _deserialized(batch: Batch) -> Iterator[pa.RecordBatch]:
    for content in batch.values.to_list():
        yield from pa.ipc.open_stream(content)
