"""Encodes record batches as shuffle keys and values, and regroups shuffled rows by key."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder, is_kept_by_key
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.sorting import in_one_piece, sort_batches


class RowCodec:
    """Converts between record batches and the shuffle's binary keys and values.

    It carries the columns in `names`, or all of them. A column that can be decoded from the key is
    not repeated in the value. `mark` is a byte to put at the start of each value.
    """

    def __init__(
        self,
        schema: pa.Schema,
        keys: Sequence[str],
        orders: Sequence[SortOrder] | None = None,
        names: Sequence[str] | None = None,
        mark: int | None = None,
    ) -> None:
        self._mark = mark
        self.schema = schema if names is None else narrowed(schema, names)
        self._names, self._key_names = self.schema.names, list(keys)
        kinds = [schema.field(key).type for key in keys]
        self.integer_key = keys[0] if kinds in ([pa.int32()], [pa.int64()], [pa.date32()]) else None
        """The key's name, if it is one column that is stored as a 32- or 64-bit integer."""
        in_key = {key for key, kind in zip(keys, kinds, strict=True) if is_kept_by_key(kind)}
        self._value_names = [name for name in self._names if name not in in_key]
        self._keys = ArrowCodec(kinds, orders or [SortOrder()] * len(keys))
        self._values = ArrowCodec([schema.field(name).type for name in self._value_names])

    def keys(self, batch: pa.RecordBatch) -> Column:
        return self._keys.encode(list(map(batch.column, self._key_names)), len(batch))

    def values(self, batch: pa.RecordBatch) -> Column:
        columns = list(map(batch.column, self._value_names))
        return self._values.encode(columns, len(batch), self._mark)

    def encode(self, batch: pa.RecordBatch) -> Batch:
        return Batch(self.keys(batch), self.values(batch))

    def decode(self, batch: Batch) -> pa.RecordBatch:
        columns: dict[str, pa.Array] = {}
        if len(self._value_names) < len(self._names):
            columns.update(zip(self._key_names, self._keys.decode(batch.keys), strict=True))
        values = self._values.decode(batch.values, marked=self._mark is not None)
        columns.update(zip(self._value_names, values, strict=True))
        return record_batch([columns[name] for name in self._names], self.schema, len(batch))


def sorted_key_runs(batches: Iterable[Batch]) -> Iterator[Iterable[Batch]]:
    """Sorts the rows, and yields them as runs that have no key in common."""
    nbytes = task().batch_bytes
    return key_runs(piece for whole in sort_batches(batches) for piece in whole.pieces(nbytes))


def whole_groups(bucket: Iterable[Batch]) -> Iterator[Batch]:
    """Yields batches that each hold all the rows of their keys, even if that exceeds the budget."""
    if (batch := in_one_piece(bucket)) is not None:
        yield batch
        return
    pile = BatchBuilder()
    for run in sorted_key_runs(bucket):
        for batch in run:
            pile.extend(batch)
        if pile.footprint >= task().batch_bytes:
            yield pile.finish()
    if len(pile):
        yield pile.finish()
