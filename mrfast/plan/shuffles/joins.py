"""The join of Datasets, and the policy for broadcasting a small side, which Frames share."""

from functools import partial

from mrfast.context import KB, task
from mrfast.kernels.memory.batch import BatchBuilder
from mrfast.kernels.shuffle.join import join_groups, probe_batches
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator
from mrfast.plan.shuffles import reducers
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.partitioning import ByHash
from mrfast.plan.storing import Stored, store
from mrfast.plan.streams import Groups, Pairs, Stream
from mrfast.shuffle.fetch import fetch_rows
from mrfast.shuffle.grouping import group_by_hash
from mrfast.shuffle.scatter import ROW_OVERHEAD

# For each kind of join, whether the left and the right side keep pairs that have no match.
KEEPS_UNMATCHED = {
    "inner": (False, False),
    "left": (True, False),
    "right": (False, True),
    "outer": (True, True),
}

# Every task builds a hash table of the broadcast side, so the other side must be much larger.
_SIZE_RATIO = 8
# How much smaller than its estimate a side might be, after filters.
_SHRINKAGE = 4
# A side of this size is broadcast however small the other is.
_TINY_BYTES = 64 * KB


def try_broadcast(
    runner: Runner, small: Flow, large: Flow, shrinkage: int, stored: Stored | None = None
) -> tuple[Flow, Stored | None]:
    """Returns the flow to use for the small side from now on and, to broadcast it, its blocks.

    Only running a side shows its real size. So it is stored if it might be small enough, supposing
    that it turns out `shrinkage` times smaller than its estimate. Co-partitioned sides are joined
    where they are. If the side has been run already, that is `stored`.
    """
    limit = min(runner.tuning.broadcast_bytes, runner.task_memory // 8)
    if small.nbytes > limit * shrinkage or (large.layout and large.layout.equals(small.layout)):
        return small, None
    if stored is None:
        stored = store(runner, small, "broadcast")
        small = stored.flow
    is_small = stored.flow.nbytes <= min(limit, large.nbytes // 2 + _TINY_BYTES)
    return small, stored if is_small and fits_in_memory(runner, stored) else None


def fits_in_memory(runner: Runner, stored: Stored) -> bool:
    """Whether a task can hold a hash table of all the stored rows."""
    return 2 * stored.flow.nbytes + ROW_OVERHEAD * sum(stored.counts) <= runner.task_memory // 4


class Join(Exchange):
    """Joins two streams of pairs on their keys."""

    def __init__(self, left: Node, right: Node, how: str, partitions: int | None) -> None:
        if how not in KEEPS_UNMATCHED:
            raise ValueError(f"how must be one of {', '.join(KEEPS_UNMATCHED)}, not {how!r}")
        super().__init__((left, right), ByHash(partitions), reducers.group(sides=2))
        self.label, self.stream_type = f"join({how})", Pairs
        self._keeps = KEEPS_UNMATCHED[how]

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        sides = list(flows)
        small = int(sides[1].nbytes <= sides[0].nbytes)
        large = sides[1 - small]
        is_much_smaller = sides[small].nbytes <= large.nbytes // _SIZE_RATIO
        if is_much_smaller and not self._keeps[small] and not self.partitioning.partitions:
            sides[small], held = try_broadcast(runner, sides[small], large, _SHRINKAGE)
            if held:
                run = partial(_probe, held.stage.number, not small, any(self._keeps))
                label = f"probe > {self.label}"
                probing = Operator(label, run, Pairs, keeps_keys=True, memory_consumers=1)
                return large.then(probing).with_side_inputs({held.stage})
        pairing = Operator(self.label, partial(_pair_up, *self._keeps), Pairs, keeps_keys=True)
        return super().expand(runner, *sides).then(pairing)


def _probe(stage: int, held_left: bool, keep: bool, streamed: Pairs) -> Stream:
    """Joins a stream with the broadcast side. With `keep`, its unmatched pairs are kept too."""
    context, held = task(), BatchBuilder()
    for batch in fetch_rows(context.segments(stage)):
        held.extend(batch)
    table, nbytes = KeyTable(context.tuning.hash_mask), context.batch_bytes
    rows, ends = group_by_hash(held.finish(), table)
    return Pairs(probe_batches(streamed.batches, table, rows.values, ends, held_left, keep, nbytes))


def _pair_up(keep_left: bool, keep_right: bool, groups: Groups) -> Stream:
    return Pairs(join_groups(groups.batches, keep_left, keep_right, task().batch_bytes))
