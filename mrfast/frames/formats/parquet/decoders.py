"""Chooses the columns of a row group that ColumnDecoders read, and makes lazy batches of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.context import KB, MB, task
from mrfast.frames.formats.format import chunk_bytes
from mrfast.frames.formats.parquet.column_decoder import ColumnDecoder
from mrfast.frames.formats.parquet.page_reader import PageReader
from mrfast.frames.interchange.schemas import plain_type
from mrfast.frames.kernels.type_tests import is_string_or_binary
from mrfast.frames.operators.batches import fast_paths_allowed
from mrfast.frames.operators.lazy import DecodedColumn, LazyBatch, LazyColumn
from mrfast.io.reading.listing import InputFile
from mrfast.plan.nodes import even_ranges

_CODECS = {"UNCOMPRESSED", "SNAPPY", "ZSTD"}
# Writers list BIT_PACKED for levels that a column does not have. Those that it has are in RLE.
_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_TWO_PAGES = 2 * MB  # a dictionary and a page of values, as writers make them by default
_LEAST_READ = 32 * KB
_ROW_BYTES = 8  # for each row of a batch: its code in one column, and its number


class Decoders:
    """The flat columns of one open file, each with its ColumnSchema and its field, by leaf."""

    def __init__(
        self,
        file: InputFile,
        source: Any,
        columns: Mapping[int, tuple[Any, pa.Field]],
        read_ahead: int,
    ) -> None:
        self._file, self._source, self._read_ahead = file, source, max(read_ahead, _LEAST_READ)
        fields = {leaf: pa.field(f.name, plain_type(f.type)) for leaf, (_, f) in columns.items()}
        self._columns = {
            leaf: (column, fields[leaf])
            for leaf, (column, _) in columns.items()
            if fast_paths_allowed() and _has_usual_type(column, fields[leaf].type)
        }

    def of(self, group: Any, room: int) -> "GroupDecoders":
        """Opens those columns of a row group that can be decoded within `room` bytes."""
        opened = GroupDecoders(group.num_rows)
        for leaf, (column, field) in self._columns.items():
            chunk = group.column(leaf)
            stored = chunk.total_uncompressed_size
            # A batch of plain strings is held whole, and nothing smaller bounds its size.
            is_text = column.physical_type == "BYTE_ARRAY"
            held = stored if is_text else min(stored, _TWO_PAGES)
            if held <= room and _has_usual_pages(column, chunk):
                room -= held
                pages = PageReader(self._source, chunk, self._read_ahead)
                nbytes = stored if is_text else group.num_rows * field.type.byte_width
                opened.add(
                    leaf, field, ColumnDecoder(pages, column, field.type, self._file.name), nbytes
                )
        return opened


class GroupDecoders:
    """The decoders of one row group, which move through its rows together."""

    def __init__(self, rows: int) -> None:
        self.leaves: set[int] = set()
        self._fields: list[pa.Field] = []
        self._decoders: dict[str, ColumnDecoder] = {}
        self._rows, self._nbytes = rows, 0

    def add(self, leaf: int, field: pa.Field, decoder: ColumnDecoder, nbytes: int) -> None:
        self.leaves.add(leaf)
        self._fields.append(field)
        self._decoders[field.name] = decoder
        self._nbytes += nbytes

    def batches(self) -> Iterator[LazyBatch]:
        """All the rows of the row group."""
        for start, stop in self._windows(self._rows):
            yield self._next_batch(stop - start, [], {})

    def beside(self, others: pa.RecordBatch) -> Iterator[LazyBatch]:
        """The next rows, given their other columns."""
        fields = [pa.field(field.name, field.type) for field in others.schema]
        for start, stop in self._windows(len(others)):
            columns = {f.name: DecodedColumn(others[f.name][start:stop]) for f in fields}
            batch = self._next_batch(stop - start, fields, columns)
            batch.nbytes += others.get_total_buffer_size() * len(batch) // len(others)
            yield batch

    def _windows(self, rows: int) -> Iterator[tuple[int, int]]:
        """Cuts so many rows into equal runs, whose codes and plain values fit in memory."""
        row_bytes = self._nbytes // self._rows + _ROW_BYTES * len(self._fields)
        most = max(1, min(chunk_bytes() // _ROW_BYTES, task().memory // 8 // row_bytes))
        return even_ranges(rows, max(1, -(-rows // most)))

    def _next_batch(
        self, rows: int, fields: list[pa.Field], others: Mapping[str, LazyColumn]
    ) -> LazyBatch:
        for decoder in self._decoders.values():
            decoder.advance(rows)
        schema, columns = pa.schema([*self._fields, *fields]), {**self._decoders, **others}
        return LazyBatch(schema, columns, rows, self._nbytes * rows // self._rows)


def _has_usual_type(column: Any, kind: pa.DataType) -> bool:
    """Whether the Arrow values are the stored ones, at most in another width or byte order."""
    match column.physical_type:
        case "BYTE_ARRAY":
            return is_string_or_binary(kind)
        case "FIXED_LEN_BYTE_ARRAY":
            return bool(types.is_decimal128(kind) and 0 < column.length <= 16)
        case "FLOAT" | "DOUBLE":
            return bool(kind == (pa.float32() if column.physical_type == "FLOAT" else pa.float64()))
        case "INT32" | "INT64":
            bits = int(column.physical_type[3:])
            if types.is_integer(kind):
                return bool(kind.bit_width <= bits)
            return bool(
                types.is_decimal128(kind) or (types.is_temporal(kind) and kind.bit_width == bits)
            )
    return False


def _has_usual_pages(column: Any, chunk: Any) -> bool:
    encodings = chunk.encodings
    has_old_levels = column.max_definition_level and "RLE" not in encodings
    return (
        chunk.compression in _CODECS
        and _ENCODINGS.issuperset(encodings)
        and not (has_old_levels and "BIT_PACKED" in encodings)
    )
