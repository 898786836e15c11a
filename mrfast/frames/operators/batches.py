"""Makes, cuts and joins Arrow record batches."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import running_task, task
from mrfast.frames.kernels.gather import gather
from mrfast.frames.kernels.vectors import array_as_indices, indices_as_array
from mrfast.kernels.memory.column import Indices

_UNCHECKED = pc.TakeOptions(boundscheck=False)
_ROW_BYTES = 16
_ARRAY_BYTES = 256
_NARROW_VALUE_BYTES = 17  # a decimal and its validity
# A small batch that was made from a large one splits the free space that the large one leaves, so
# the heap grows by a large batch for each small one that is kept.
MOST_PENDING = 16


def record_batch(columns: Sequence[pa.Array], schema: pa.Schema, rows: int) -> pa.RecordBatch:
    """Makes a batch. Unlike pyarrow's constructor, it keeps the row count without columns."""
    if columns:
        return pa.RecordBatch.from_arrays(columns, schema=schema)
    return pa.RecordBatch.from_arrays([pa.nulls(rows)], [""]).select([])


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    """Makes a batch that has the schema and no rows."""
    return record_batch([pa.nulls(0, kind) for kind in schema.types], schema, 0)


def narrowed(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    """The schema with only these columns, in this order."""
    return pa.schema([schema.field(name) for name in names])


def taken(array: pa.Array, rows: Indices) -> pa.Array:
    """The values at these row numbers, which are not checked against the array's length."""
    if fast_paths_allowed() and (values := gather(array, rows)) is not None:
        return values
    return pc.call_function("array_take", [array, indices_as_array(rows)], _UNCHECKED)


def taken_rows(batch: pa.RecordBatch, rows: Indices) -> pa.RecordBatch:
    """Like `taken`, for each column of a batch."""
    return record_batch([taken(column, rows) for column in batch.columns], batch.schema, len(rows))


def sliced(rows: Indices, start: int, stop: int) -> Indices:
    """A part of some row numbers."""
    if stop - start == len(rows):
        return rows
    return array_as_indices(indices_as_array(rows)[start:stop])


def working_bytes() -> int:
    """The target size of a batch: large enough to repay a pyarrow call, yet within the cache."""
    context = task()
    return max(1, min(4 * context.tuning.batch_bytes, context.memory // 16))


def fast_paths_allowed() -> bool:
    """False only in a task whose `Tuning` turns off the fast paths for tables."""
    return (context := running_task()) is None or context.tuning.table_fast_paths


def size_of(batch: pa.RecordBatch) -> int:
    """A batch's bytes, roughly. `nbytes` is slow, and is needed only for a slice of a large one."""
    in_buffers: int = batch.get_total_buffer_size()
    is_tight = in_buffers <= _NARROW_VALUE_BYTES * len(batch) * batch.num_columns
    return in_buffers if is_tight else int(batch.nbytes)


def array_bytes(array: pa.Array) -> int:
    """Like `size_of`, for one array."""
    in_buffers: int = array.get_total_buffer_size()
    return in_buffers if in_buffers <= _NARROW_VALUE_BYTES * len(array) else int(array.nbytes)


def weight(batch: pa.RecordBatch) -> int:
    """A batch's size in bytes, with a minimum for each row, since narrow rows also take time."""
    return max(size_of(batch), _ROW_BYTES * len(batch))


def slices(batch: pa.RecordBatch, nbytes: int) -> Iterator[pa.RecordBatch]:
    """Cuts a batch into equal slices of about `nbytes`, none of them empty."""
    rows = len(batch)
    count = min(rows, max(1, round(weight(batch) / nbytes)))
    for index in range(count):
        start = rows * index // count
        yield batch.slice(start, rows * (index + 1) // count - start) if count > 1 else batch


def concatenated(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Joins one or more batches that have the same schema."""
    if len(batches) == 1:
        return batches[0]
    columns = [pa.concat_arrays(c) for c in zip(*(b.columns for b in batches), strict=True)]
    return record_batch(columns, batches[0].schema, sum(map(len, batches)))


def resized(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small batches and cuts large ones, to about `working_bytes`. Schemas may differ."""
    nbytes, size = working_bytes(), 0
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        large = (added := weight(batch)) >= nbytes // 4
        if pending and (large or size >= nbytes // 2 or batch.schema != pending[0].schema):
            yield concatenated(pending)
            pending, size = [], 0
        if large:
            yield from slices(batch, nbytes) if added >= 1.5 * nbytes else [batch]
        else:
            pending.append(batch)
            size += added + _ARRAY_BYTES * batch.num_columns
            if len(pending) == MOST_PENDING:
                pending = [concatenated(pending)]
    if pending:
        yield concatenated(pending)
