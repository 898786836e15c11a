"""Aggregation by key: one running state for each key, on either side of the shuffle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Indices
from mrfast.kernels.shuffle.fold import FoldStep, Operation, States
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.sorting import SortedRuns

# A larger map-side table misses the cache so often that shuffling the rows is quicker.
_MOST_GROUPS = 1 << 21
_GROUP_BYTES = 96
_POOR_REDUCTION = 0.8
_BYPASS_FACTOR = 16
_CAUTIOUS_BYTES = 512


class Folding(Protocol):
    """An aggregation that `combine` and `fold_bucket` can run."""

    def states(self) -> Any:
        """Returns empty states, with the methods of the States kernel."""

    def as_states(self, batch: Any) -> Batch:
        """Turns each row into a state of its own, for when combining does not pay."""


@dataclass(frozen=True)
class Fold:
    """Starts a key's state with `create(value)`, or the value itself, and `add`s the others."""

    add: Callable[[Any, Any], Any]
    create: Callable[[Any], Any] | None = None
    operation: Operation = Operation.CALL
    """What `add` and `create` do to numbers, if a kernel can do that for them."""
    compile: Callable[[], FoldStep | None] | None = None
    """Gives both functions as the task has compiled them, and the same object each time."""

    def states(self) -> States:
        count_ones = task().tuning.count_ones
        return States(self.operation, self.create, self.add, self.compile, count_ones)

    def as_states(self, batch: Batch) -> Batch:
        if self.create is None or self.operation == Operation.TOTAL:
            return batch
        states = self.states()
        states.update(Indices(range(len(batch))), len(batch), batch.values)
        return Batch(batch.keys, states.encoded())


class FoldTable:
    """A hash table with one running state for each key."""

    def __init__(self, fold: Folding) -> None:
        self._fold = fold
        self._keys = KeyTable(task().tuning.hash_mask)
        self._states = fold.states()
        self.rows = 0
        self.largest_growth = 0
        """The most that one batch has added to the states."""

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, batch: Batch) -> None:
        groups, before = self._keys.insert(batch.keys), self._states.footprint
        self._states.update(groups, len(self._keys), batch.values)
        if isinstance(self._fold, Fold) and self._fold.operation == Operation.CALL:
            compiled = self._fold.compile() if self._fold.compile else None
            native = compiled.take_steps() if compiled else 0
            task().metrics.native_fold_steps += native
            task().metrics.interpreted_fold_steps += max(0, len(batch) - native)
        self.largest_growth = max(self.largest_growth, self._states.footprint - before)
        self.rows += len(batch)

    def outgrows(self, memory: int) -> bool:
        """Whether it must be flushed, to leave room for it to double and to be encoded."""
        if self._footprint() <= memory // 3:
            return False
        self._states.measure()
        return self._footprint() > memory // 4

    def finish(self) -> Batch:
        """Returns the keys and their states, and empties the table."""
        batch = Batch(self._keys.finish(), self._states.encoded())
        self._states = self._fold.states()
        self.rows = 0
        return batch

    def _footprint(self) -> int:
        return self._keys.footprint + int(self._states.footprint)


def combine(
    fold: Folding, batches: Iterable[Batch], most_groups: int = _MOST_GROUPS, table: Any = None
) -> Iterator[Batch]:
    """Partial aggregation on the map side. It is bypassed while keys seldom repeat.

    `table` is an empty stand-in for a FoldTable, which may count rows only when it folds them.
    """
    context = task()
    metrics, table = context.metrics, FoldTable(fold) if table is None else table
    capacity = min(most_groups, _MOST_GROUPS, context.memory // _GROUP_BYTES)
    judged, bypassing, holds_rows = False, 0, False

    def flush() -> Batch:
        batch: Batch = table.finish()
        metrics.combine_records_out += len(batch)
        return batch

    # A state that Python code creates may be thousands of times larger than its value, so rows
    # are taken a few at a time until the table has shown how fast it grows.
    may_grow = isinstance(fold, Fold) and fold.operation == Operation.CALL and fold.create
    stride = _CAUTIOUS_BYTES if may_grow else 4 * context.batch_bytes
    for whole in batches:
        if may_grow and table.largest_growth:
            fitting = stride * context.memory // 16 // table.largest_growth
            stride, table.largest_growth = max(1, min(context.batch_bytes, fitting)), 0
        for batch in whole.pieces(stride):
            if bypassing > 0:
                bypassing -= len(batch)
                metrics.combine_bypassed += len(batch)
                yield fold.as_states(batch)
                continue
            table.add(batch)
            metrics.combine_records_in += len(batch)
            full = len(table) >= capacity or table.outgrows(context.memory)
            poor = full and len(table) > _POOR_REDUCTION * table.rows
            if not judged and table.rows >= context.tuning.bypass_rows:
                # Drawing n rows from d equally likely keys repeats a key about n * n / 2d times.
                judged = True
                poor |= table.rows**2 > 2 * (table.rows - len(table)) * capacity
            if poor:
                judged, bypassing = False, _BYPASS_FACTOR * table.rows
            holds_rows = not (full or poor)
            if not holds_rows:
                yield flush()
    if holds_rows:
        yield flush()


def fold_bucket(fold: Folding, bucket: Iterable[Batch]) -> Iterable[Batch]:
    """Returns one row for each key, on the reduce side. The fold's `add` must merge states."""
    context = task()
    table, runs = FoldTable(fold), SortedRuns(partial(_fold_sorted, fold))
    for whole in bucket:
        for batch in whole.pieces(context.batch_bytes):
            table.add(batch)
            if table.outgrows(context.memory):
                runs.add(table.finish())
    if not runs:
        return [table.finish()]
    runs.add(table.finish())
    return runs.merged()


def _fold_sorted(fold: Folding, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Folds sorted rows, holding only the states of one batch at a time."""
    table = FoldTable(fold)
    for run in key_runs(batches):
        for batch in run:
            table.add(batch)
        yield table.finish()
