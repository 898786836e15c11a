"""The broadcast join: a small side is held whole, and the other streams past it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.shuffle.join import probe_groups
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.shuffle.grouping import Groups, group_by_hash


def probe(held: Iterable[Batch], streamed: Iterable[Batch], held_left: bool) -> Groups:
    """Yields (key, (lefts, rights)) for each streamed row."""

    def by_batch() -> Iterator[Groups]:
        pile, table = BatchBuilder(), KeyTable(task().tuning.hash_mask)
        for batch in held:
            pile.extend(batch)
        grouped, bounds = group_by_hash(pile.finish(), table)
        for batch in streamed:
            yield probe_groups(batch, table.find(batch.keys), grouped.values, bounds, held_left)

    return chain.from_iterable(by_batch())
