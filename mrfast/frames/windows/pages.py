"""Sorted rows as window functions read them, whether or not a partition fits in memory.

A Run is some whole partitions, cut into pages. Most runs are one page, in memory. A partition
that is too large for that is a run of its own, with its pages on disk. Functions see no
difference: a row has a position in its run, and a PagedArray finds values by their positions.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import task
from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.kernels.vectors import array_as_indices, indices_as_array
from mrfast.frames.operators.batches import taken_rows, working_bytes
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.windows.kernels import group_edges, group_numbers, sequence
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.kernels.shuffle.sort import sort_order_in_groups
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.partitioners import Grouping
from mrfast.shuffle.scratch import ScratchFile
from mrfast.shuffle.sorting import in_one_piece

_CACHED_PAGES = 3


def number(value: int) -> pa.Scalar:
    """An int64 scalar. pyarrow takes a hundred times longer to infer that type."""
    return pa.scalar(value, pa.int64())


class RowPage:
    """Consecutive rows of a run. Each cached array has one item for each row.

    Peers are the rows of a partition that tie in the window's order.
    """

    def __init__(self, run: Run, batch: Batch, previous: RowPage | None = None) -> None:
        self._run, self._batch = run, batch
        self.first, self._first_peer, self._continues_peers = 0, 0, False
        if previous is not None:
            self.first = previous.first + len(previous)
            self._continues_peers = batch.keys[0] == previous._batch.keys[len(previous) - 1]
            groups = len(previous._peer_bounds) - 1
            self._first_peer = previous._first_peer + groups - self._continues_peers

    def __len__(self) -> int:
        return len(self._batch)

    @cached_property
    def rows(self) -> pa.RecordBatch:
        return self._run.codec.decode(self._batch)

    def encoded(self, rows: pa.Array) -> Batch:
        """Some of its rows, as the shuffle carries them."""
        return self._batch.take(array_as_indices(rows.cast(pa.uint32())))

    @cached_property
    def positions(self) -> pa.Array:
        return sequence(self.first, len(self))

    @cached_property
    def partition_starts(self) -> pa.Array:
        return self._partition_edges(0)

    @cached_property
    def partition_stops(self) -> pa.Array:
        return self._partition_edges(1)

    @cached_property
    def peer_numbers(self) -> pa.Array:
        """The number of each row's group of peers, counted from the start of the run."""
        return group_numbers(self._peer_bounds, self._first_peer)

    @cached_property
    def peer_starts(self) -> pa.Array:
        return self._run.peer_bounds.take(self.peer_numbers)

    @cached_property
    def peer_stops(self) -> pa.Array:
        return self._run.peer_bounds.take(pc.add(self.peer_numbers, number(1)))

    def new_peer_starts(self) -> pa.Array:
        """The position of each group of peers that starts in this page."""
        starts = indices_as_array(self._peer_bounds)[int(self._continues_peers) : -1]
        return pc.add(starts, number(self.first))

    @cached_property
    def _peer_bounds(self) -> Indices:
        return group_bounds(self._batch.keys)

    @cached_property
    def _partition_bounds(self) -> Indices:
        return group_bounds(self._run.grouping(self._batch.keys))

    def _partition_edges(self, side: int) -> pa.Array:
        if self._run.is_spilled:
            return pa.repeat(number(side * self._run.count), len(self))
        return group_edges(self._partition_bounds, bool(side))


class _UnsortedPage(RowPage):
    """A whole run that arrived in no order. It brings partitions together by hashing their keys.

    Rows are decoded where they lie and then gathered, which misses the cache far less than
    decoding them in sorted order does.
    """

    def __init__(self, run: Run, batch: Batch) -> None:
        super().__init__(run, batch)
        prefixes, table = run.grouping(batch.keys), KeyTable(task().tuning.hash_mask)
        groups = table.insert(prefixes)
        self._order, self._partition_bounds = sort_order_in_groups(
            batch.keys, prefixes, groups, len(table)
        )

    @cached_property
    def rows(self) -> pa.RecordBatch:
        return taken_rows(self._run.codec.decode(self._batch), self._order)

    def encoded(self, rows: pa.Array) -> Batch:
        return super().encoded(indices_as_array(self._order).take(rows))

    @cached_property
    def _peer_bounds(self) -> Indices:
        return group_bounds(self._batch.keys.take(self._order))


class Run:
    """Whole partitions, in order. `grouping` picks out the partition's part of each key."""

    def __init__(
        self, batches: Iterable[Batch], codec: RowCodec, grouping: Grouping, is_sorted: bool = True
    ) -> None:
        """A list of one batch stays in memory. Other batches must be one partition, sorted."""
        self.codec, self.grouping, self.count = codec, grouping, 0
        self._spilled, self._page = None, None
        if (batch := in_one_piece(batches)) is not None:
            self._page, self.count = (
                (RowPage if is_sorted else _UnsortedPage)(self, batch),
                len(batch),
            )
            return
        self._spilled = ScratchFile()
        for batch in batches:
            self._spilled.write(batch)
            self.count += len(batch)

    @property
    def is_spilled(self) -> bool:
        return self._spilled is not None

    def __iter__(self) -> Iterator[RowPage]:
        page = self._page
        if page is not None:
            yield page
        for batch in _joined(self._spilled or ()):
            yield (page := RowPage(self, batch, page))

    def column(self, values_of: Callable[[RowPage], pa.Array]) -> PagedArray:
        """Computes an array for each page, and keeps them as one."""
        return PagedArray(map(values_of, self), self.is_spilled)

    @cached_property
    def peer_bounds(self) -> PagedArray:
        """The position at which each group of peers starts, and then the number of rows."""

        def bounds_of(page: RowPage) -> pa.Array:
            is_last = page.first + len(page) == self.count
            return pa.concat_arrays([page.new_peer_starts(), sequence(self.count, is_last)])

        return self.column(bounds_of)

    def close(self) -> None:
        """Frees the rows now. The run and its page refer to each other, which would delay that."""
        vars(self).clear()


class PagedArray:
    """A long array that is held as pages: on disk if `spill`, or else in memory."""

    def __init__(self, arrays: Iterable[pa.Array], spill: bool) -> None:
        self.bounds = [0]
        """The position of each page's first value, and then the number of values."""
        stored = []
        for array in arrays:
            self._kind = array.type
            if len(array):
                self.bounds.append(self.bounds[-1] + len(array))
                stored.append(_written(array) if spill else array)
        self.page: Callable[[int], pa.Array] = (
            lru_cache(_CACHED_PAGES)(partial(_read, stored)) if spill else stored.__getitem__
        )

    def page_at(self, position: int) -> int:
        """The number of the page that holds a position. Past the end, it is the last page."""
        return min(bisect_right(self.bounds, position), len(self.bounds) - 1) - 1

    def take(self, positions: pa.Array) -> pa.Array:
        """The values at some positions, which must not decrease. A null position gives null."""
        if positions.null_count == len(positions):
            return pa.nulls(len(positions), self._kind)
        if len(self.bounds) == 2:
            return self.page(0).take(positions)
        if positions.null_count:
            valid = positions.is_valid()
            places = pc.subtract(pc.cumulative_sum(valid.cast(pa.int64())), number(1))
            return self.take(positions.drop_null()).take(pc.if_else(valid, places, None))
        parts = []
        while len(positions):
            page = self.page_at(positions[0].as_py())
            count = pc.less(positions, number(self.bounds[page + 1])).true_count
            assert count, "a position is past the end"
            places = pc.subtract(positions[:count], number(self.bounds[page]))
            parts.append(self.page(page).take(places))
            positions = positions[count:]
        return pa.concat_arrays(parts)


def whole_partitions(batches: Iterable[Batch], grouping: Grouping) -> Iterator[Iterable[Batch]]:
    """Cuts sorted batches into the rows of Runs."""
    limit = 2 * working_bytes()
    pieces = (piece for batch in batches for piece in batch.pieces(limit))
    for run in key_runs(pieces, grouping):
        if in_one_piece(run) is not None:
            yield run
            continue
        held, rest = BatchBuilder(), iter(run)
        for batch in rest:
            held.extend(batch)
            if held.footprint > 2 * limit:
                yield chain([held.finish()], rest)
                break
        else:
            yield [held.finish()]


def _joined(pieces: Iterable[Batch]) -> Iterator[Batch]:
    """Joins a scratch file's small pieces into pages, since each page costs calls into pyarrow."""
    page, nbytes = BatchBuilder(), working_bytes()
    for piece in pieces:
        page.extend(piece)
        if page.footprint >= nbytes:
            yield page.finish()
    if len(page):
        yield page.finish()


def _written(array: pa.Array) -> ScratchFile:
    content = serialized(pa.record_batch([array], [""]))
    return ScratchFile([Batch(Column([b""]), Column.single(content))])


def _read(files: list[ScratchFile], page: int) -> pa.Array:
    (batch,) = files[page]
    return pa.ipc.open_stream(batch.values[0]).read_next_batch()[0]
