"""Late materialization: filters rows before their columns are decoded, and then decodes the rest.

Each test of a filter reads only its own columns, at the rows that earlier tests have kept. A test
of one dictionary-coded column is computed on the dictionary.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, Protocol

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.kernels.gather import true_rows
from mrfast.frames.kernels.vectors import array_as_indices, indices_as_array
from mrfast.frames.operators.batches import (
    record_batch,
    resized,
    size_of,
    sliced,
    taken,
    working_bytes,
)
from mrfast.kernels.memory.column import Indices

Selection = Indices | None
"""Some row numbers of a batch, in ascending order. None stands for all of them."""

_MOST_COLUMNS = 8


class LazyColumn(Protocol):
    """A column whose values are made on demand. `take` and `size_of` read `rows[start:stop]`."""

    def take(self, rows: Selection, start: int, stop: int) -> pa.Array: ...

    def size_of(self, rows: Selection, start: int, stop: int) -> int:
        """About how many bytes `take` would make."""

    def dictionary(self, most: int) -> pa.Array | None:
        """All the values that its rows can have, if those are known and at most so many."""

    def rows_marked(self, marks: pa.Array, rows: Selection) -> Indices:
        """Those of the rows whose values are marked true, given a mark for each of `dictionary`."""


class DecodedColumn:
    """The LazyColumn of an array that already exists."""

    def __init__(self, values: pa.Array) -> None:
        self._values = values

    def take(self, rows: Selection, start: int, stop: int) -> pa.Array:
        if rows is None:
            return self._values[start:stop]
        return taken(self._values, sliced(rows, start, stop))

    def size_of(self, rows: Selection, start: int, stop: int) -> int:
        return int(self._values.nbytes) * (stop - start) // max(1, len(self._values))

    def dictionary(self, most: int) -> None:
        return None

    def rows_marked(self, marks: pa.Array, rows: Selection) -> Indices:
        raise NotImplementedError


class ConstantColumn(DecodedColumn):
    """A column that has the same value in every row. Its array is that one value."""

    def take(self, rows: Selection, start: int, stop: int) -> pa.Array:
        return pa.repeat(self._values[0], stop - start)


class LazyBatch:
    """A record batch whose columns are not decoded yet. It lasts until the next one is read."""

    def __init__(
        self, schema: pa.Schema, columns: Mapping[str, LazyColumn], count: int, nbytes: int
    ) -> None:
        self.schema, self.columns, self._count = schema, columns, count
        self.nbytes = nbytes
        """About how large it would be, if all of it were decoded."""

    @classmethod
    def of(cls, batch: pa.RecordBatch | LazyBatch) -> LazyBatch:
        if isinstance(batch, LazyBatch):
            return batch
        columns = dict(zip(batch.schema.names, map(DecodedColumn, batch.columns), strict=True))
        return cls(batch.schema, columns, len(batch), size_of(batch))

    def __len__(self) -> int:
        return self._count

    def decoded(self, schema: pa.Schema, rows: Selection = None) -> Iterator[pa.RecordBatch]:
        """Decodes these columns at these rows, in batches of about `_decoded_bytes`."""
        columns, limit = [self.columns[name] for name in schema.names], _decoded_bytes(len(schema))
        pending = [(0, self._count if rows is None else len(rows))]
        while pending:
            start, stop = pending.pop()
            count = stop - start
            nbytes = sum(column.size_of(rows, start, stop) for column in columns)
            if (pieces := min(count, round(nbytes / limit))) > 1:
                ends = [start + count * piece // pieces for piece in range(pieces + 1)]
                pending += zip(ends[-2::-1], ends[:0:-1], strict=True)
            elif count:
                yield record_batch([c.take(rows, start, stop) for c in columns], schema, count)


def _decoded_bytes(columns: int) -> int:
    """The size of a scan's batches. It grows with the columns, since each costs some calls."""
    usual = working_bytes()
    return max(usual, min(usual * min(columns, _MOST_COLUMNS) // 2, task().memory // 32))


def decoded(batches: Iterable[pa.RecordBatch | LazyBatch]) -> Iterator[pa.RecordBatch]:
    """Decodes every row of those batches that are lazy."""
    for batch in batches:
        if isinstance(batch, LazyBatch):
            yield from batch.decoded(batch.schema)
        else:
            yield batch


class RowTest(NamedTuple):
    """A condition that cannot fail, so that it may be tested on any rows and in any order."""

    schema: pa.Schema
    """The columns that it reads."""
    mask: Callable[[pa.RecordBatch], pa.Array]


def filtered_lazily(
    batches: Iterable[pa.RecordBatch | LazyBatch], tests: Sequence[RowTest], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Decodes the columns of `schema`, for the rows that pass all the tests."""
    passing, usual = _passing(batches, tests, schema), working_bytes()
    for is_large, run in groupby(passing, key=lambda batch: size_of(batch) >= usual):
        yield from (iter if is_large else resized)(run)


def _passing(
    batches: Iterable[pa.RecordBatch | LazyBatch], tests: Sequence[RowTest], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    running = list(map(_RunningTest, tests))
    for batch in map(LazyBatch.of, filter(len, batches)):
        rows: Selection = None
        for test in running:
            if not len(passed := test.passing(batch, rows)):
                break
            rows = None if len(passed) == len(batch) else passed
        else:
            yield from batch.decoded(schema, rows)
        running.sort(key=_RunningTest.cost_of_a_dropped_row)


class _RunningTest:
    """A test in one task, with a count of what it has cost and what it has dropped."""

    def __init__(self, test: RowTest) -> None:
        self._schema, self._mask = test
        self._cost = self._dropped = 0
        self._dictionary = self._marks = None

    def cost_of_a_dropped_row(self) -> float:
        """In bytes that were read. The tests for which it is least should come first."""
        return self._cost / (1 + self._dropped)

    def passing(self, batch: LazyBatch, rows: Selection) -> Indices:
        count = len(batch if rows is None else rows)
        passed = self._by_dictionary(batch, rows, count)
        if passed is None:
            passed = self._by_row(batch, rows)
        self._cost += count
        self._dropped += count - len(passed)
        return passed

    def _by_dictionary(self, batch: LazyBatch, rows: Selection, count: int) -> Indices | None:
        if len(self._schema) != 1:
            return None
        column = batch.columns[self._schema.names[0]]
        if (values := column.dictionary(count // 2)) is None:
            return None
        if values is not self._dictionary:
            self._marks = self._mask(record_batch([values], self._schema, len(values)))
            self._dictionary = values
        return column.rows_marked(self._marks, rows)

    def _by_row(self, batch: LazyBatch, rows: Selection) -> Indices:
        masks = []
        for piece in batch.decoded(self._schema, rows):
            self._cost += piece.get_total_buffer_size()
            masks.append(self._mask(piece))
        passed = true_rows(pa.concat_arrays(masks) if masks[1:] else masks[0])
        return passed if rows is None else array_as_indices(taken(indices_as_array(rows), passed))
