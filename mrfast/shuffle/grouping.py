"""Turns rows into keys with their Values, however many values a key has."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from mrfast.context import MB, task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column, ColumnBuilder, Indices
from mrfast.kernels.objects.pairs import GroupBatch
from mrfast.kernels.objects.values import Values, decode_values
from mrfast.kernels.shuffle.group import group_bounds, order_by_group
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.partitioners import Grouping, whole_keys
from mrfast.shuffle.scratch import ScratchFile

SomeGroups = Iterable[tuple[Any, Any]]
"""A GroupBatch, or a list of one group that spanned batches."""

_LARGEST_PILE = 192 * MB


class LongValues(Values[Any]):
    """The values of a key that spans batches. What passes the memory limit lies on disk."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._count = 0
        self._parked = ScratchFile()
        self._recent = BatchBuilder()
        self._held: list[Batch] = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(decode_values, self.columns()))

    def columns(self) -> Iterable[Column]:
        if len(self._recent):
            self._held = [self._recent.finish()]
        return (batch.values for batch in chain(self._parked, self._held))

    def extend(self, values: Values[Any]) -> None:
        self._count += len(values)
        self._recent.extend(Batch(Column.repeat(b"", len(values)), values.encoded()))
        if self._recent.footprint > self._memory:
            self._parked.write(self._recent.finish())


def mark_side(side: int, batch: Batch) -> Batch:
    """Labels the values of one of the inputs of a cogroup."""
    return Batch(batch.keys, batch.values.wrapped(b"", bytes([side])))


def group_by_hash(batch: Batch, table: KeyTable) -> tuple[Batch, Indices]:
    """The rows with equal keys together, in the table's numbering, and the groups' bounds."""
    groups = table.insert(batch.keys)
    order, bounds = order_by_group(groups, len(table))
    return batch.take(order), bounds


def combine_groups(
    combiner: Callable[[Iterator[GroupBatch]], Iterable[Batch]], batches: Iterable[Batch]
) -> Iterator[Batch]:
    """The map side of a job's own combiner, through which every value passes exactly once."""
    context = task()

    def piles() -> Iterator[GroupBatch]:
        pile, limit = _Pile(), min(context.memory // 2, _LARGEST_PILE)
        for batch in batches:
            pile.add(batch)
            context.metrics.combine_records_in += len(batch)
            if pile.footprint > limit:
                yield pile.groups()
                pile = _Pile()
        yield pile.groups()

    for combined in combiner(piles()):
        context.metrics.combine_records_out += len(combined)
        yield combined


class _Pile:
    """Holds each key once, so that many rows fit and the combiner is called seldom."""

    def __init__(self) -> None:
        self._keys, self._values = KeyTable(task().tuning.hash_mask), ColumnBuilder()
        self._groups: list[Indices] = []

    @property
    def footprint(self) -> int:
        """With room for the table to double, and for the rows to be put in order."""
        return 2 * self._keys.footprint + self._values.footprint + 16 * len(self._values)

    def add(self, batch: Batch) -> None:
        self._groups.append(self._keys.insert(batch.keys))
        self._values.extend(batch.values)

    def groups(self) -> GroupBatch:
        keys, groups, self._groups = self._keys.finish(), Indices.joined(self._groups), []
        order, bounds = order_by_group(groups, len(keys))
        return GroupBatch(keys, self._values.finish().take(order), bounds)


def group_sorted(
    batches: Iterable[Batch], grouping: Grouping = whole_keys, sides: int = 0
) -> Iterator[SomeGroups]:
    """Makes (key, Values) of sorted rows; with `sides`, (key, a Values for each side)."""

    def decode(batch: Batch) -> GroupBatch:
        bounds = group_bounds(grouping(batch.keys))
        return GroupBatch(batch.keys.take(bounds.but_last()), batch.values, bounds, sides)

    remaining = filter(len, batches)
    following = next(remaining, None)
    spanning: _SpanningGroup | None = None
    while (batch := following) is not None:
        following = next(remaining, None)
        keys, start, stop = grouping(batch.keys), 0, len(batch)
        goes_on = (
            following is not None and grouping(following.keys.slice(0, 1))[0] == keys[stop - 1]
        )
        if spanning or goes_on:
            bounds = group_bounds(keys)
            if spanning:
                start = bounds[1]
                spanning.extend(*decode(batch.slice(0, start)))
                if goes_on and start == stop:
                    continue
                yield [spanning.group()]
                spanning = None
            if goes_on:
                stop = bounds[len(bounds) - 2]
                spanning = _SpanningGroup(next(iter(decode(batch.slice(stop, len(batch))))), sides)
        yield decode(batch.slice(start, stop))


class _SpanningGroup:
    def __init__(self, group: tuple[Any, Any], sides: int) -> None:
        self._key, self._sides = group[0], sides
        count = max(1, sides)
        self._values = [LongValues(task().memory // 16 // count) for _ in range(count)]
        self.extend(group)

    def extend(self, group: tuple[Any, Any]) -> None:
        for values, more in zip(self._values, group[1] if self._sides else group[1:], strict=True):
            values.extend(more)

    def group(self) -> tuple[Any, Any]:
        return self._key, tuple(self._values) if self._sides else self._values[0]
