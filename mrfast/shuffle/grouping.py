"""Turns rows into keys with their Values, however many values a key has."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from mrfast.context import MB, task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.objects.pairs import GroupBatch
from mrfast.kernels.objects.values import Values, decode_values
from mrfast.kernels.shuffle.group import group_bounds, order_by_group
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.key_runs import key_runs
from mrfast.shuffle.partitioners import Grouping, whole_keys
from mrfast.shuffle.scatter import ROW_OVERHEAD
from mrfast.shuffle.scratch import ScratchFile
from mrfast.shuffle.sorting import in_one_piece

SomeGroups = Iterable[tuple[Any, Any]]
"""A GroupBatch, or a list of one group that spanned batches."""

_LARGEST_COMBINER_INPUT = 192 * MB


class LongValues(Values[Any]):
    """The values of a key that spans batches. Those past the memory limit spill to disk."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._count = 0
        self._spilled = ScratchFile()
        self._recent = BatchBuilder()
        self._held: list[Batch] = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(decode_values, self.columns()))

    def columns(self) -> Iterable[Column]:
        if len(self._recent):
            self._held = [self._recent.finish()]
        return (batch.values for batch in chain(self._spilled, self._held))

    def extend(self, values: Values[Any]) -> None:
        self._count += len(values)
        self._recent.extend(Batch(Column.repeat(b"", len(values)), values.encoded()))
        if self._recent.footprint > self._memory:
            self._spilled.write(self._recent.finish())


def group_by_hash(batch: Batch, table: KeyTable) -> tuple[Batch, Indices]:
    """Returns the rows ordered by their group number in the table, and the groups' bounds."""
    groups = table.insert(batch.keys)
    order, bounds = order_by_group(groups, len(table))
    return batch.take(order), bounds


def combine_groups(
    combiner: Callable[[Iterator[GroupBatch]], Iterable[Batch]], batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Runs a Job's own combiner on the map side. Every value passes through it once."""
    context = task()

    def grouped(batch: Batch) -> GroupBatch:
        rows, bounds = group_by_hash(batch, table := KeyTable(context.tuning.hash_mask))
        return GroupBatch(table.finish(), rows.values, bounds)

    def piles() -> Iterator[GroupBatch]:
        pile, limit = BatchBuilder(), min(context.memory // 2, _LARGEST_COMBINER_INPUT)
        for batch in batches:
            pile.extend(batch)
            context.metrics.combine_records_in += len(batch)
            if pile.footprint + ROW_OVERHEAD * len(pile) > limit:
                yield grouped(pile.finish())
        yield grouped(pile.finish())

    for combined in combiner(piles()):
        context.metrics.combine_records_out += len(combined)
        yield combined


def group_sorted(
    batches: Iterable[Batch], grouping: Grouping = whole_keys, sides: int = 0
) -> Iterator[SomeGroups]:
    """Makes (key, Values) of sorted rows; with `sides`, (key, a Values for each side)."""

    def decode(batch: Batch) -> GroupBatch:
        bounds = group_bounds(grouping(batch.keys))
        return GroupBatch(batch.keys.take(bounds.but_last()), batch.values, bounds, sides)

    for run in key_runs(batches, grouping):
        if (batch := in_one_piece(run)) is not None:
            yield decode(batch)
        else:
            yield [_joined_group(chain.from_iterable(map(decode, run)), sides)]


def _joined_group(parts: Iterator[tuple[Any, Any]], sides: int) -> tuple[Any, Any]:
    """Joins the parts of a group that spans batches. The group takes the first part's key."""
    count, first = max(1, sides), next(parts)
    joined = [LongValues(task().memory // 16 // count) for _ in range(count)]
    for _, part in chain([first], parts):
        for values, more in zip(joined, part if sides else [part], strict=True):
            values.extend(more)
    return first[0], tuple(joined) if sides else joined[0]
