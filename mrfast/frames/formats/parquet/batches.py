"""Reads a Parquet file's row groups, in batches that are bounded by the bytes they produce.

Flat columns of the usual types and encodings are left to `ColumnDecoder`s, which decode only the
rows that a filter keeps. pyarrow reads the other columns.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.formats.columnar import rows_without_columns
from mrfast.frames.formats.dictionaries import decoded_slices
from mrfast.frames.formats.format import Wanted, chunk_bytes
from mrfast.frames.formats.parquet.decoders import Decoders
from mrfast.frames.formats.parquet.footer import checked_group
from mrfast.frames.formats.parquet.pages import (
    PageRun,
    dictionary_width,
    has_dictionary,
    list_runs,
    page_runs,
)
from mrfast.frames.formats.parquet.values import Corrections, leaf_schema
from mrfast.frames.operators.batches import size_of
from mrfast.frames.operators.lazy import LazyBatch
from mrfast.io.reading.listing import InputFile

_FIRST_ROWS = 256
_FEWEST_ROWS = 8192  # in a batch, memory allowing: each column costs a call, however short
_NARROWEST_ROW = 8
_LEVEL_BYTES = 4  # While it decodes lists, pyarrow holds two 16-bit levels for each item.
_NUMBER_BYTES = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}


def leaves_of(parquet: Any, names: Sequence[str]) -> list[int]:
    """The leaf numbers of these columns. By name, pyarrow would take "a.b" for a nested field."""
    chosen = set(names)
    return [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in chosen]


class RowWidths:
    """A bound on the decoded size of each row of a row group, which changes where a run ends."""

    def __init__(self, base: int, columns: Iterable[Sequence[PageRun]]) -> None:
        steps = Counter({0: max(1, base)})
        for runs in columns:
            row = 0
            for length, width in runs:
                steps[row] += width
                steps[row := row + length] -= width
        self._starts = sorted(steps)
        self._widths, self._offsets = [steps[0]], [0]
        for before, start in pairwise(self._starts):
            self._offsets.append(self._offsets[-1] + (start - before) * self._widths[-1])
            self._widths.append(self._widths[-1] + steps[start])

    def rows_within(self, first: int, nbytes: int) -> int:
        """How many rows from `first` on fit in `nbytes`; at least one."""
        run = bisect_right(self._starts, first) - 1
        end = self._offsets[run] + (first - self._starts[run]) * self._widths[run] + nbytes
        run = bisect_right(self._offsets, end) - 1
        return max(1, self._starts[run] + (end - self._offsets[run]) // self._widths[run] - first)


class RowGroupReader:
    """Reads the wanted columns of one open file, in a task."""

    def __init__(
        self, file: InputFile, open_parquet: partial[Any], parquet: Any, wanted: Wanted
    ) -> None:
        self._source, self._parquet = open_parquet.args[0], parquet
        self._reopen = partial(open_parquet, metadata=parquet.metadata)
        self._leaves = leaves_of(parquet, wanted.schema.names)
        self._columns = {leaf: leaf_schema(parquet, leaf) for leaf in self._leaves}
        paths = parquet.reader.column_paths
        self._top_level = {
            leaf
            for leaf, column in self._columns.items()
            if len(paths[leaf]) == 1 and not column.max_repetition_level
        }
        self._corrections = Corrections(file, parquet, wanted.schema)
        names = dict.fromkeys(paths[leaf][0] for leaf in self._leaves)
        self._corrected = [name for name in names if self._corrections.changes(name)]
        self._in_nanoseconds = self._corrections.nanosecond_columns(wanted.guessed)
        self._readers: dict[tuple[int, ...], Any] = {(): parquet.reader}
        self._most_bytes = task().memory // 4
        self._rows = _FIRST_ROWS
        flat = (leaf for leaf in sorted(self._top_level) if paths[leaf][0] not in self._corrected)
        stored = parquet.schema_arrow
        self._decoders = Decoders(
            file,
            self._source,
            {leaf: (self._columns[leaf], stored.field(paths[leaf][0])) for leaf in flat},
            open_parquet.keywords["buffer_size"],
        )

    def read(self, numbers: Sequence[int]) -> Iterator[pa.RecordBatch | LazyBatch]:
        """Yields the rows of the row groups with these numbers."""
        if self._leaves:
            for number in numbers:
                yield from self._row_group(number)
            return
        groups = map(self._parquet.metadata.row_group, numbers)
        yield from rows_without_columns(sum(group.num_rows for group in groups))

    def _row_group(self, number: int) -> Iterator[pa.RecordBatch | LazyBatch]:
        group = checked_group(self._parquet, number, self._leaves)
        if not group.num_rows:
            return
        own = self._decoders.of(group, self._most_bytes)
        others = [leaf for leaf in self._leaves if leaf not in own.leaves]
        if not own.leaves:
            yield from self._batches(number, group, others)
        elif others:
            for batch in self._batches(number, group, others):
                yield from own.beside(batch)
        else:
            yield from own.batches()

    def _batches(self, number: int, group: Any, leaves: list[int]) -> Iterator[pa.RecordBatch]:
        """Has pyarrow read some leaves of a row group."""
        coded, usual_bytes, widths = self._survey(group, leaves)
        self._rows = min(self._rows, self._batch_rows(usual_bytes))
        rows, position = min(self._rows, widths.rows_within(0, self._most_bytes)), 0
        readers = [self._reader(coded)]
        batches = readers[0].iter_batches(rows, [number], leaves, use_threads=False)
        if self._in_nanoseconds:
            readers.append(self._reopen(coerce_int96_timestamp_unit="ns").reader)
            times = leaves_of(self._parquet, self._in_nanoseconds)
            nanos = readers[1].iter_batches(rows, [number], times, use_threads=False)
            batches = map(self._with_nanoseconds, batches, nanos)
        for batch in batches:
            for name in self._corrected:
                batch = _replaced(batch, name, self._corrections.corrected(name, batch[name]))
            nbytes = 0
            for piece in decoded_slices(batch, self._most_bytes):
                nbytes += size_of(piece)
                yield piece
            # Prefix compression also hides sizes, so the size of the rows just read counts too.
            self._rows = self._batch_rows(max(usual_bytes, nbytes // max(1, len(batch))))
            position += len(batch)
            rows = min(self._rows, widths.rows_within(position, self._most_bytes))
            for reader in readers:
                reader.set_batch_size(rows)
        if position != group.num_rows:
            raise pa.ArrowInvalid(f"row group {number} holds {position} of {group.num_rows} rows")

    def _survey(self, group: Any, leaves: list[int]) -> tuple[tuple[int, ...], int, RowWidths]:
        """The leaves to read as dictionaries, the bytes of a usual row, and a bound on each."""
        coded, uneven, usual, even = [], [], 0, 0
        for leaf in leaves:
            column, chunk = self._columns[leaf], group.column(leaf)
            number_bytes = _NUMBER_BYTES.get(column.physical_type, column.length)
            stored = max(chunk.total_uncompressed_size, chunk.num_values * number_bytes)
            usual += stored
            runs = self._runs(leaf, chunk) if column.physical_type == "BYTE_ARRAY" else []
            if runs is None:
                coded.append(leaf)
            elif column.max_repetition_level:
                widths = (run.width for run in runs)
                runs = self._list_runs(
                    leaf, group, max(widths, default=stored // max(1, chunk.num_values))
                )
            if runs:
                uneven.append(runs)
            else:
                even += stored
        return tuple(coded), usual // group.num_rows, RowWidths(even // group.num_rows, uneven)

    def _runs(self, leaf: int, chunk: Any) -> list[PageRun] | None:
        """Bounds on the sizes of a chunk's strings, by value; an empty list if their mean will do.

        None means that the chunk is best read as a dictionary, whose rows are then measured.
        """
        stored, count = chunk.total_uncompressed_size, chunk.num_values
        may_be_coded = (
            leaf in self._top_level
            and self._columns[leaf].logical_type.type in ("STRING", "NONE")
            and has_dictionary(chunk)
        )
        width = dictionary_width(self._source, chunk, self._most_bytes // 4)
        shortens_batches = width * min(count, _FEWEST_ROWS) > self._most_bytes
        if shortens_batches and may_be_coded and stored <= self._most_bytes:
            return None
        if shortens_batches or stored > task().memory:
            runs = page_runs(self._source, chunk, width)
        else:
            runs = [PageRun(count, max(width, stored // max(1, count)))] if width else []
        return runs

    def _list_runs(self, leaf: int, group: Any, width: int) -> list[PageRun]:
        """Bounds on the sizes of a chunk's lists, by row, given one on the size of an item."""
        chunk, width = group.column(leaf), width + _LEVEL_BYTES
        total, runs = width * chunk.num_values, []
        if total > self._most_bytes:
            runs = list_runs(self._source, chunk, self._columns[leaf].max_repetition_level, width)
        unseen = group.num_rows - sum(run.length for run in runs)
        return [*runs, PageRun(unseen, total // group.num_rows)] if unseen > 0 else runs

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
            times = self._corrections.in_wanted_unit(name, batch[name], nanos[name])
            batch = _replaced(batch, name, times)
        return batch


def _replaced(batch: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, values)
