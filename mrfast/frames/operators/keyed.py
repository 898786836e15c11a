"""Table rows with a shuffle key: as columns, or encoded as the shuffle's keys and values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder, is_kept_by_key
from mrfast.frames.kernels.column_table import ColumnTable
from mrfast.frames.kernels.slabs import SlabFormat
from mrfast.frames.kernels.sort_words import sort_words
from mrfast.frames.operators.batches import (
    array_bytes,
    fast_paths_allowed,
    narrowed,
    record_batch,
    taken,
)
from mrfast.frames.operators.row_sizes import RowSizes, bounded_ranges
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, Indices
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.sorting import in_one_piece, sort_batches


class RowCodec:
    """Says which columns of a table a shuffle carries, and converts between their forms.

    It carries the `keys`, and the columns in `names` or else all of them. Rows are grouped by the
    first `grouped_by` keys, or by all. In a join, `side` is 0 for held rows and 1 for streamed.

    Once encoded, a column that can be decoded from the key is not repeated in the value, and the
    value starts with the side.
    """

    def __init__(
        self,
        schema: pa.Schema,
        keys: Sequence[str],
        orders: Sequence[SortOrder] | None = None,
        names: Sequence[str] | None = None,
        *,
        side: int | None = None,
        grouped_by: int | None = None,
    ) -> None:
        self.schema = schema if names is None else narrowed(schema, names)
        self.side, self.grouped_by = side, len(keys) if grouped_by is None else grouped_by
        self.orders = orders or [SortOrder()] * len(keys)
        self._carried = list(dict.fromkeys([*keys, *self.schema.names]))
        self._kinds = [schema.field(name).type for name in self._carried]
        places = {name: place for place, name in enumerate(self._carried)}
        self.key_places = [places[name] for name in keys]
        self._output_places = [places[name] for name in self.schema.names]
        in_key = {place for place in self.key_places if is_kept_by_key(self._kinds[place])}
        self.value_places = [place for place in self._output_places if place not in in_key]
        kinds = [self._kinds[place] for place in self.key_places]
        self.integer_key = keys[0] if kinds in ([pa.int32()], [pa.int64()], [pa.date32()]) else None
        """The key's name, if it is one column that is stored as a 32- or 64-bit integer."""

    def keyed(self, batch: pa.RecordBatch) -> ColumnBatch:
        """Picks out the columns that are carried."""
        return ColumnBatch(self, list(map(batch.column, self._carried)), len(batch))

    def flat_keys(self, batch: pa.RecordBatch) -> list[pa.Array]:
        """Returns the key's columns, in the flat types that kernels take."""
        return self.key_codec.flatten([batch.column(self._carried[n]) for n in self.key_places])

    def as_columns(self, batch: Batch) -> ColumnBatch:
        """Decodes a batch, unless it is still in columns."""
        if isinstance(batch, ColumnBatch):
            return batch
        columns = dict(zip(self.key_places, self.key_codec.decode(batch.keys), strict=True))
        values = self.value_codec.decode(batch.values, marked=self.side is not None)
        columns.update(zip(self.value_places, values, strict=True))
        return ColumnBatch(self, [columns[place] for place in sorted(columns)], len(batch))

    def decode(self, batch: Batch) -> pa.RecordBatch:
        """Returns the rows as a record batch of `schema`."""
        columns = self.as_columns(batch).columns
        return record_batch([columns[n] for n in self._output_places], self.schema, len(batch))

    @cached_property
    def slab_format(self) -> SlabFormat:
        return SlabFormat(self.column_codec.flat_kinds, self.side or 0)

    def read_slabs(self, content: Buffer, ranges: list[tuple[int, int]]) -> ColumnBatch:
        """Returns this side's rows from some ranges of a shuffle's segments."""
        count, flat = self.slab_format.read(content, ranges)
        return ColumnBatch(self, self.column_codec.restore(flat), count)

    @cached_property
    def column_codec(self) -> ArrowCodec:
        return ArrowCodec(self._kinds)

    @cached_property
    def key_codec(self) -> ArrowCodec:
        return ArrowCodec([self._kinds[place] for place in self.key_places], self.orders)

    @cached_property
    def value_codec(self) -> ArrowCodec:
        return ArrowCodec([self._kinds[place] for place in self.value_places])


class ColumnBatch(Batch):
    """Rows that are still Arrow columns, with the key's columns first.

    The shuffle and the operators work on the columns. `keys` and `values` are encoded only if they
    are read, as they are when a bucket is too large for memory and must be sorted on disk.
    """

    def __init__(self, codec: RowCodec, columns: list[pa.Array], count: int) -> None:
        self.codec, self.columns, self._count = codec, columns, count

    def __len__(self) -> int:
        return self._count

    @cached_property
    def keys(self) -> Column:  # type: ignore[override]
        return self.codec.key_codec.encode(self._at(self.codec.key_places), self._count)

    @cached_property
    def values(self) -> Column:  # type: ignore[override]
        columns = self._at(self.codec.value_places)
        return self.codec.value_codec.encode(columns, self._count, self.codec.side)

    @cached_property
    def nbytes(self) -> int:
        return sum(array_bytes(column) for column in self.columns)

    def flat_columns(self) -> list[pa.Array]:
        """All columns, in the flat types that kernels take."""
        return self.codec.column_codec.flatten(self.columns)

    def flat_keys(self) -> list[pa.Array]:
        """The key's columns, in the flat types that kernels take."""
        return self.codec.key_codec.flatten(self._at(self.codec.key_places))

    def group_keys(self) -> list[pa.Array]:
        """Those of `flat_keys` by which rows are grouped."""
        return self.flat_keys()[: self.codec.grouped_by]

    def grouped(self, expected: int = 0) -> ColumnTable:
        """Numbers the groups of the rows. `expected` is a guess at how many there are."""
        return ColumnTable(self.group_keys(), self._count, expected, task().tuning.hash_mask)

    def sort_words(self) -> Buffer | None:
        if not fast_paths_allowed():
            return None
        return sort_words(self.flat_keys(), list(self.codec.orders), self._count)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.codec, [taken(column, rows) for column in self.columns], len(rows))

    def slice(self, start: int, stop: int) -> Self:
        stop = min(stop, self._count)
        return type(self)(self.codec, [column[start:stop] for column in self.columns], stop - start)

    def pieces(self, nbytes: int) -> Iterator[Self]:
        if 0 < max(self.nbytes, self._count) <= 2 * nbytes:
            return iter([self])
        ranges = bounded_ranges(self._count, [RowSizes(self.columns).of_all()], nbytes)
        return (self.slice(start, stop) for start, stop in ranges)

    def _at(self, places: Sequence[int]) -> list[pa.Array]:
        return [self.columns[place] for place in places]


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
