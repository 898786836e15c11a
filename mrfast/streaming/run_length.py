"""Run-length encoding: shuffles a repeated line, such as `word<TAB>1`, once with a count.

The engine's combiner does the counting. Only runs of batches in which every row has the same value
are counted, so each key's values still reach the reducer in input order.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import add

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import encode_value
from mrfast.kernels.shuffle.fold import Operation
from mrfast.kernels.shuffle.group import group_bounds
from mrfast.shuffle.folding import Fold, combine
from mrfast.streaming.kernels.run_length import expanded


def collapse(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Replaces repeated rows by one row with a count, on the map side."""
    one, counting = encode_value(1), Fold(add, operation=Operation.ADD)
    for value, stretch in groupby(batches, key=_repeated_value):
        if value is None:
            yield from stretch
            continue
        ones = (Batch(batch.keys, Column.repeat(one, len(batch))) for batch in stretch)
        for counted in combine(counting, ones):
            yield Batch(counted.keys, counted.values.wrapped(b"", value + b"\n"))


def expand(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Reverses `collapse`, on the reduce side."""
    most_rows = max(1, task().batch_bytes // 8)
    return (piece for batch in batches for piece in expanded(batch, most_rows))


def _repeated_value(batch: Batch) -> bytes | None:
    """Returns the value that all of a batch's rows share, if they do and are short."""
    # Longer lines seldom repeat, and cost little to shuffle beside what they cost to read.
    is_short = len(batch.keys.buffer) <= task().tuning.run_length_bytes * len(batch)
    return batch.values[0] if is_short and len(group_bounds(batch.values)) == 2 else None
