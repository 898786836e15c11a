"""The join node, which broadcasts a small side and otherwise shuffles both."""

from dataclasses import replace
from functools import partial
from typing import Any

from mrfast.context import task
from mrfast.kernels.shuffle.join import join_groups
from mrfast.plan import reducers
from mrfast.plan.exchange import Exchange
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator
from mrfast.plan.partitioning import ByHash
from mrfast.plan.storing import Stored, store
from mrfast.plan.streams import Groups, Pairs, Stream
from mrfast.shuffle.fetch import fetch_rows
from mrfast.shuffle.probing import probe
from mrfast.shuffle.scatter import ROW_OVERHEAD

KEEPS_UNMATCHED = {
    "inner": (False, False),
    "left": (True, False),
    "right": (False, True),
    "outer": (True, True),
}

# Every task builds the held side's table, so it must be much smaller than what streams past it.
_SIZE_RATIO = 8


class Join(Exchange):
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
        limit = min(runner.tuning.broadcast_bytes, runner.task_memory // 16)
        if (
            not self._keeps[small]
            and not self.partitioning.partitions
            and not (large.layout and large.layout.equals(sides[small].layout))
            and sides[small].nbytes <= min(4 * limit, large.nbytes // _SIZE_RATIO)
        ):
            # Only running it shows its real size.
            stored = store(runner, sides[small], "broadcast")
            sides[small] = stored.flow
            weight = stored.flow.nbytes + ROW_OVERHEAD * sum(stored.counts)
            if stored.flow.nbytes <= limit and weight <= runner.task_memory // 8:
                return self._probing(large, stored, held_left=not small)
        run = partial(_pair_up, *self._keeps)
        pairing = Operator(self.label, run, Pairs, native=True, keeps_keys=True)
        return super().expand(runner, *sides).then(pairing)

    def _probing(self, large: Flow, small: Stored, held_left: bool) -> Flow:
        run = partial(_probe, small.stage.number, held_left, any(self._keeps))
        label = f"probe > {self.label}"
        flow = large.then(Operator(label, run, Pairs, True, keeps_keys=True, holds_memory=True))
        return replace(flow, inputs=flow.inputs | {small.stage}, sample_part=None)


def _probe(stage: int, held_left: bool, keep_unmatched: bool, streamed: Any) -> Stream:
    held = fetch_rows(task().segments(stage))
    return Pairs(probe(held, streamed.batches, held_left, keep_unmatched))


def _pair_up(keep_left: bool, keep_right: bool, groups: Groups) -> Stream:
    return Pairs(join_groups(groups.batches, keep_left, keep_right, task().batch_bytes))
