"""The hash join. The build side is "held" in a hash table, and the probe side is "streamed"."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import task
from mrfast.frames.kernels.column_table import ColumnTable
from mrfast.frames.kernels.direct_table import DirectTable
from mrfast.frames.kernels.hash_join import MatchedRows, RowsByGroup, hits
from mrfast.frames.kernels.vectors import array_as_indices, indices_as_array
from mrfast.frames.operators.batches import (
    concatenated,
    fast_paths_allowed,
    record_batch,
    resized,
    sliced,
    taken,
    working_bytes,
)
from mrfast.frames.operators.keyed import ColumnBatch, RowCodec, sorted_key_runs
from mrfast.frames.operators.row_sizes import NARROW_BYTES, RowSizes, bounded_ranges, null_bytes
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Indices
from mrfast.kernels.shuffle.sort import sort_order
from mrfast.shuffle.scatter import ROW_OVERHEAD
from mrfast.shuffle.scratch import ScratchFile

# Two row numbers, which are held for each pair before its columns are.
_PAIR_BYTES = 8
# A DirectTable has a slot for each key in a range. It may have a few, or some for each held row.
_FEW_SLOTS, _SLOTS_PER_ROW, _SLOT_BYTES = 1 << 19, 8, 4


class Alone(Enum):
    """Which rows of one side a join returns by themselves, rather than in pairs."""

    NONE = auto()
    MATCHED = auto()
    """Those that have a partner, as in a semi join."""
    UNMATCHED = auto()
    """Those that have none, as in an outer or an anti join."""


class Side(NamedTuple):
    """One input of a join: how its rows are encoded, and which are output without a partner."""

    codec: RowCodec
    alone: Alone

    def decoded(self, batch: Batch) -> "KeyedRows":
        columns = self.codec.as_columns(batch)
        return KeyedRows(columns.flat_keys(), self.codec.decode(columns))

    def keyed(self, batch: pa.RecordBatch) -> "KeyedRows":
        return KeyedRows(self.codec.flat_keys(batch), batch)


class KeyedRows(NamedTuple):
    """A record batch, with the columns of its join key."""

    keys: list[pa.Array]
    columns: pa.RecordBatch


class Condition(NamedTuple):
    """The part of a join condition that is not an equality of keys, and the columns it reads."""

    schema: pa.Schema
    test: Callable[[pa.RecordBatch], pa.Array]


class JoinTable:
    """Held rows, with a table from each key to its rows. By default, that is a hash table."""

    def __init__(self, rows: KeyedRows, direct: DirectTable | None = None) -> None:
        self.columns, count = rows.columns, len(rows.columns)
        self._keys: ColumnTable | DirectTable
        if direct is None:
            self._keys = ColumnTable(rows.keys, count, count, task().tuning.hash_mask)
            groups = self._keys.groups
        else:
            self._keys, groups = direct, direct.insert(rows.keys[0])
        self.rows_by_group = RowsByGroup(groups, len(self._keys))

    def find(self, rows: KeyedRows) -> Indices:
        """Returns the group of each streamed row's key."""
        if isinstance(self._keys, DirectTable):
            return self._keys.find(rows.keys[0])
        return self._keys.find(rows.keys, len(rows.columns))

    @cached_property
    def sizes(self) -> RowSizes:
        return RowSizes(self.columns.columns)


JoinTables = Callable[[], Iterable[JoinTable]]
"""Gives the held side, each time in the same pieces. Only one piece has to be in memory."""


@dataclass(frozen=True)
class Joiner:
    """Joins the rows of one task, within its memory budget.

    The two sides should encode null keys differently, so that they are apart once sorted on disk.
    """

    held: Side
    streamed: Side
    gives_pairs: bool
    condition: Condition | None
    schema: pa.Schema

    def broadcast(
        self,
        held: Callable[[], Iterable[pa.RecordBatch]],
        fits: bool,
        streamed: Iterable[pa.RecordBatch],
    ) -> Iterator[pa.RecordBatch]:
        """Joins to a broadcast side. Unless that `fits`, it is reread for each batch."""
        keyed = map(self.streamed.keyed, streamed)
        if not fits:
            return self._join(lambda: map(JoinTable, map(self.held.keyed, resized(held()))), keyed)
        if not (batches := list(held())):
            return self._join(list, keyed)
        rows = concatenated(batches)
        table = JoinTable(self.held.keyed(rows), self._direct_table(rows))
        return self._join(lambda: [table], keyed)

    def _direct_table(self, rows: pa.RecordBatch) -> DirectTable | None:
        """An empty table for the held keys if they are close integers, as most ids are."""
        key = self.held.codec.integer_key
        if key is None or self.streamed.codec.integer_key is None or not fast_paths_allowed():
            return None
        keys = rows.column(key)
        bounds = pc.min_max(keys.view(pa.int32()) if keys.type == pa.date32() else keys)
        least, greatest = (bounds[end].as_py() or 0 for end in ("min", "max"))
        slots = greatest - least + 1
        most = min(max(_FEW_SLOTS, _SLOTS_PER_ROW * len(rows)), task().memory // 32 // _SLOT_BYTES)
        return DirectTable(least, slots) if slots <= most else None

    def reduce(self, buckets: Iterable[Iterable[Batch]]) -> Iterator[pa.RecordBatch]:
        """Joins shuffled buckets, in each of which the held rows come first."""
        for bucket in buckets:
            held, rest, complete = _take_held_columns(bucket)
            if complete:
                table = [JoinTable(self.held.decoded(_joined(held)))] if held else []
                del held
                yield from self._join(partial(iter, table), map(self.streamed.decoded, rest))
                continue
            rest = chain(_drained(held), rest)
            for run in sorted_key_runs(rest):
                yield from self._join_run(map(_by_side, run))

    def _join_whole(self, held: Batch, streamed: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
        table = [JoinTable(self.held.decoded(held))]
        return self._join(lambda: table, map(self.streamed.decoded, filter(len, streamed)))

    def _join_run(self, run: Iterator[Batch]) -> Iterator[pa.RecordBatch]:
        """Joins either several keys that fit in memory, or one key whose held rows may not."""
        held, rest, complete = _take_held(run)
        if complete:
            return self._join_whole(held, rest)
        spilled = ScratchFile([held])
        while not complete:
            held, rest, complete = _take_held(rest)
            spilled.write(held)
        pieces: Iterable[Batch] = spilled
        if not self.gives_pairs and self.condition is None:
            # A semi or anti join needs only one row of the side that it does not output.
            if self.held.alone is Alone.NONE:
                pieces = list(islice(spilled, 1))
            else:
                rest = islice(filter(len, rest), 1)
        streamed = map(self.streamed.decoded, filter(len, rest))
        return self._join(lambda: (JoinTable(self.held.decoded(p)) for p in pieces), streamed)

    def _join(self, tables: JoinTables, streamed: Iterable[KeyedRows]) -> Iterator[pa.RecordBatch]:
        # For each table, the held rows that have matched. It is made when first needed.
        held_marks: dict[int, MatchedRows] = {}

        def marks_of(number: int, table: JoinTable) -> MatchedRows:
            if number not in held_marks:
                held_marks[number] = MatchedRows(len(table.columns))
            return held_marks[number]

        for rows in streamed:
            marks = None if self.streamed.alone is Alone.NONE else MatchedRows(len(rows.columns))
            for number, table in enumerate(tables()):
                own = None if self.held.alone is Alone.NONE else marks_of(number, table)
                yield from self._probe(rows, marks, table, own)
            if marks is not None:
                yield from self._alone(
                    rows.columns, marks.rows(self.streamed.alone is Alone.MATCHED)
                )
        if self.held.alone is not Alone.NONE:
            for number, table in enumerate(tables()):
                chosen = marks_of(number, table).rows(self.held.alone is Alone.MATCHED)
                yield from self._alone(table.columns, chosen)

    def _probe(
        self,
        rows: KeyedRows,
        marks: MatchedRows | None,
        table: JoinTable,
        held_marks: MatchedRows | None,
    ) -> Iterator[pa.RecordBatch]:
        """Probes one table with one batch: yields the pairs, and marks the rows that matched."""
        found = table.find(rows)
        if not self.gives_pairs and self.condition is None:
            if marks is not None:
                marks.mark(hits(found)[0])
            if held_marks is not None:
                table.rows_by_group.mark(found, held_marks)
            return
        for ours, theirs in _matches(found, rows, table):
            if self.condition is not None:
                pairs = _paired(self.condition.schema, rows, ours, table, theirs)
                passed = self.condition.test(pairs)
                ours, theirs = _filtered(ours, passed), _filtered(theirs, passed)
            if marks is not None:
                marks.mark(ours)
            if held_marks is not None:
                held_marks.mark(theirs)
            if self.gives_pairs and len(ours):
                yield _paired(self.schema, rows, ours, table, theirs)

    def _alone(self, columns: pa.RecordBatch, rows: Indices) -> Iterator[pa.RecordBatch]:
        """Outputs these rows of one side, with nulls in the columns of the other."""
        if not len(rows):
            return
        own = set(columns.schema.names)
        padding = sum(size for name, size in self._null_sizes.items() if name not in own)
        for start, stop in bounded_ranges(len(rows), [padding], _output_bytes()):
            chosen = sliced(rows, start, stop)
            arrays = [
                taken(columns.column(f.name), chosen)
                if f.name in own
                else pa.nulls(len(chosen), f.type)
                for f in self.schema
            ]
            yield record_batch(arrays, self.schema, len(chosen))

    @cached_property
    def _null_sizes(self) -> dict[str, int]:
        return {field.name: null_bytes(field.type) for field in self.schema}


def _output_bytes() -> int:
    return 2 * working_bytes()


def _matches(
    found: Indices, rows: KeyedRows, table: JoinTable
) -> Iterator[tuple[Indices, Indices]]:
    """The streamed and held row numbers of each pair, in runs that each make a bounded batch."""
    nbytes = _output_bytes()
    # If the held keys are unique, no streamed row is repeated, so only held columns add bytes.
    streamed_sizes = RowSizes([] if table.rows_by_group.unique else rows.columns.columns)
    # Runs of narrow rows come out at the right length. Those of wide rows are cut again.
    width = min(streamed_sizes.largest + table.sizes.largest, NARROW_BYTES)
    for ours, theirs in table.rows_by_group.pairs(found, max(1, nbytes // (width + _PAIR_BYTES))):
        sizes = [streamed_sizes.of(ours), table.sizes.of(theirs)]
        for start, stop in bounded_ranges(len(ours), sizes, nbytes):
            yield sliced(ours, start, stop), sliced(theirs, start, stop)


def _paired(
    schema: pa.Schema, rows: KeyedRows, ours: Indices, table: JoinTable, theirs: Indices
) -> pa.RecordBatch:
    # Where neighbouring streamed rows are each paired once, they need no copy.
    in_a_row = table.rows_by_group.unique and ours[len(ours) - 1] - ours[0] == len(ours) - 1
    held, arrays = set(table.columns.schema.names), []
    for name in schema.names:
        if name in held:
            arrays.append(taken(table.columns.column(name), theirs))
        elif in_a_row:
            arrays.append(rows.columns.column(name).slice(ours[0], len(ours)))
        else:
            arrays.append(taken(rows.columns.column(name), ours))
    return record_batch(arrays, schema, len(theirs))


def _filtered(rows: Indices, passed: pa.Array) -> Indices:
    return array_as_indices(indices_as_array(rows).filter(passed))


def _take_held_columns(bucket: Iterable[Any]) -> tuple[list[ColumnBatch], Iterator[Batch], bool]:
    """Like `_take_held`, for batches that are still columns. Each is of one side."""
    held: list[ColumnBatch] = []
    rest, footprint = filter(len, bucket), 0
    for batch in rest:
        if batch.codec.side:
            return held, chain([batch], rest), True
        held.append(batch)
        # Joining the batches copies them.
        footprint += 2 * batch.nbytes + ROW_OVERHEAD * len(batch)
        if len(held) > 1 and footprint > task().memory // 2:
            return held, rest, False
    return held, rest, True


def _joined(batches: Sequence[ColumnBatch]) -> ColumnBatch:
    if len(batches) == 1:
        return batches[0]
    columns = map(pa.concat_arrays, zip(*(batch.columns for batch in batches), strict=True))
    return ColumnBatch(batches[0].codec, list(columns), sum(map(len, batches)))


def _drained(batches: list[ColumnBatch]) -> Iterator[Batch]:
    """Yields the batches, and lets go of each."""
    while batches:
        yield batches.pop(0)


def _first_streamed(batch: Batch) -> int:
    return bisect_left(range(len(batch)), 1, key=lambda row: batch.values[row][0])


def _by_side(batch: Batch) -> Batch:
    return batch.take(sort_order(batch.values.substrings(0, 1)))


def _take_held(batches: Iterable[Batch]) -> tuple[Batch, Iterator[Batch], bool]:
    """Takes held rows while they fit. Returns them, the remaining rows, and whether all fitted."""
    pile, rest = BatchBuilder(), iter(batches)
    for batch in rest:
        cut = _first_streamed(batch)
        first = not len(pile)
        pile.extend(batch.slice(0, cut))
        if cut < len(batch):
            return pile.finish(), chain([batch.slice(cut, len(batch))], rest), True
        # The rows will be decoded, and their keys copied into a table.
        if not first and 2 * pile.footprint + ROW_OVERHEAD * len(pile) > task().memory // 2:
            return pile.finish(), rest, False
    return pile.finish(), rest, True
