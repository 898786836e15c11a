"""Decodes a Parquet file's row groups, in batches that are bounded by the bytes they produce."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.io.listing import InputFile
from mrfast.io.tables.dictionaries import decoded_slices
from mrfast.io.tables.format import chunk_bytes
from mrfast.io.tables.parquet_pages import has_dictionary, widest_value
from mrfast.io.tables.parquet_values import Corrections
from mrfast.shuffle.frames.batches import record_batch

_FIRST_ROWS = 256
_MOST_EMPTY_ROWS = 1 << 16
_FEWEST_ROWS = 8192  # in a batch, memory allowing: each column costs a call, however short
_NARROWEST_ROW = 8
_NUMBER_BYTES = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}


def leaves_of(parquet: Any, names: Sequence[str]) -> list[int]:
    """The numbers of the columns' leaves. pyarrow would take a name with a dot for a field's."""
    chosen = set(names)
    return [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in chosen]


class RowGroupReader:
    """Reads the wanted columns of one open file, in a task."""

    def __init__(
        self, file: InputFile, open_parquet: partial[Any], parquet: Any, wanted: pa.Schema
    ) -> None:
        self._source, self._parquet = open_parquet.args[0], parquet
        self._reopen = partial(open_parquet, metadata=parquet.metadata)
        self._leaves = leaves_of(parquet, wanted.names)
        self._columns = {leaf: parquet.schema.column(leaf) for leaf in self._leaves}
        paths = parquet.reader.column_paths
        self._flat_text = {
            leaf
            for leaf, column in self._columns.items()
            if column.logical_type.type == "STRING"
            and len(paths[leaf]) == 1
            and not column.max_repetition_level
        }
        self._corrections = Corrections(file, parquet, wanted)
        names = dict.fromkeys(paths[leaf][0] for leaf in self._leaves)
        self._corrected = [name for name in names if self._corrections.changes(name)]
        self._in_nanoseconds = self._corrections.nanosecond_columns()
        self._readers: dict[tuple[int, ...], Any] = {(): parquet.reader}
        self._most_bytes = task().memory // 4
        self._rows = _FIRST_ROWS

    def read(self, numbers: Sequence[int]) -> Iterator[pa.RecordBatch]:
        if self._leaves:
            for number in numbers:
                yield from self._batches(number)
            return
        total = sum(self._parquet.metadata.row_group(number).num_rows for number in numbers)
        for start in range(0, total, _MOST_EMPTY_ROWS):
            yield record_batch([], pa.schema([]), min(_MOST_EMPTY_ROWS, total - start))

    def _batches(self, number: int) -> Iterator[pa.RecordBatch]:
        group = self._parquet.metadata.row_group(number)
        if not group.num_rows:
            return
        coded, usual_bytes, widest_bytes = self._survey(group)
        most_rows = max(1, self._most_bytes // max(1, widest_bytes))
        self._rows = min(self._rows, most_rows, self._batch_rows(usual_bytes))
        readers = [self._reader(coded)]
        batches = readers[0].iter_batches(self._rows, [number], self._leaves, use_threads=False)
        if self._in_nanoseconds:
            readers.append(self._reopen(coerce_int96_timestamp_unit="ns").reader)
            leaves = leaves_of(self._parquet, self._in_nanoseconds)
            nanos = readers[1].iter_batches(self._rows, [number], leaves, use_threads=False)
            batches = map(self._with_nanoseconds, batches, nanos)
        for batch in batches:
            for name in self._corrected:
                batch = _replaced(batch, name, self._corrections.corrected(name, batch[name]))
            nbytes = 0
            for piece in decoded_slices(batch, self._most_bytes):
                nbytes += piece.nbytes
                yield piece
            # Prefix compression also hides sizes, so the rows just read have a say as well.
            row_bytes = max(usual_bytes, nbytes // max(1, len(batch)))
            self._rows = min(most_rows, self._batch_rows(row_bytes))
            for reader in readers:
                reader.set_batch_size(self._rows)

    def _survey(self, group: Any) -> tuple[tuple[int, ...], int, int]:
        """The leaves to read as dictionaries, and the bytes of a usual row and of the widest."""
        coded, usual, widest = [], 0, 0
        for leaf, column in self._columns.items():
            chunk = group.column(leaf)
            stored, count = chunk.total_uncompressed_size, chunk.num_values
            width = 0
            if column.physical_type != "BYTE_ARRAY":
                stored = max(stored, count * _NUMBER_BYTES.get(column.physical_type, column.length))
            elif (may_be_coded := leaf in self._flat_text and has_dictionary(chunk)) and (
                # Outside a dictionary, a string takes four bytes for its length alone. So these
                # are many rows of a few strings, which we decode three times as fast as pyarrow.
                count >= _FEWEST_ROWS and stored < 4 * count
            ):
                coded.append(leaf)
            else:
                width = widest_value(self._source, chunk, task().memory)
                if may_be_coded and stored <= self._most_bytes < width * min(count, _FEWEST_ROWS):
                    # One long string would make every batch short. Codes are measured row by row.
                    coded.append(leaf)
                    width = 0
            usual += stored
            widest += max(stored, width * count)
        return tuple(coded), usual // group.num_rows, widest // group.num_rows

    def _batch_rows(self, row_bytes: int) -> int:
        row_bytes = max(_NARROWEST_ROW, row_bytes)
        rows = max(chunk_bytes() // row_bytes, _FEWEST_ROWS)
        return max(1, min(rows, self._most_bytes // row_bytes))

    def _reader(self, coded: tuple[int, ...]) -> Any:
        if coded not in self._readers:
            self._readers[coded] = self._reopen(read_dictionary=list(coded)).reader
        return self._readers[coded]

    def _with_nanoseconds(self, batch: pa.RecordBatch, nanos: pa.RecordBatch) -> pa.RecordBatch:
        for name in self._in_nanoseconds:
            times = self._corrections.in_nanoseconds(name, batch[name], nanos[name])
            batch = _replaced(batch, name, times)
        return batch


def _replaced(batch: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, values)
