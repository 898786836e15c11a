"""The broadcast join: a small side is held whole, and the other streams past it."""

from collections.abc import Iterable, Iterator

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.shuffle.join import probe_batches
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.grouping import group_by_hash


def probe(
    held: Iterable[Batch], streamed: Iterable[Batch], held_left: bool, keep_unmatched: bool
) -> Iterator[Batch]:
    """Yields batches of (key, (left, right)), in the order of the streamed rows."""
    pile, table = BatchBuilder(), KeyTable(task().tuning.hash_mask)
    for batch in held:
        pile.extend(batch)
    grouped, bounds = group_by_hash(pile.finish(), table)
    nbytes = task().batch_bytes
    yield from probe_batches(
        streamed, table, grouped.values, bounds, held_left, keep_unmatched, nbytes
    )
