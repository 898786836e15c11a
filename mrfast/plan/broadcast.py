"""Decides whether a join broadcasts its smaller side. Datasets and Frames both use this."""

from mrfast.context import KB
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.storing import Stored, store
from mrfast.shuffle.scatter import ROW_OVERHEAD

# A side of this size is broadcast however small the other is.
_TINY_BYTES = 64 * KB


def try_broadcast(
    runner: Runner, small: Flow, large: Flow, shrinkage: int
) -> tuple[Flow, Stored | None]:
    """Returns the flow to use for the small side from now on and, to broadcast it, its blocks.

    Only running a side shows its real size. So it is stored if it might be small enough, supposing
    that it turns out `shrinkage` times smaller than its estimate. Co-partitioned sides are joined
    where they are.
    """
    limit = min(runner.tuning.broadcast_bytes, runner.task_memory // 8)
    if small.nbytes > limit * shrinkage or (large.layout and large.layout.equals(small.layout)):
        return small, None
    stored = store(runner, small, "broadcast")
    is_small = stored.flow.nbytes <= min(limit, large.nbytes // 2 + _TINY_BYTES)
    return stored.flow, stored if is_small and fits_in_memory(runner, stored) else None


def fits_in_memory(runner: Runner, stored: Stored) -> bool:
    """Whether a task can hold a hash table of all the stored rows."""
    return 2 * stored.flow.nbytes + ROW_OVERHEAD * sum(stored.counts) <= runner.task_memory // 4
