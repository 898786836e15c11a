"""Cuts each reducer's keys into ranges that are small enough to be sorted in cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from mrfast.kernels.memory.column import Column
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.shuffles.partitioning import Partitioning, Routed, bucket_count
from mrfast.plan.shuffles.sampling import sample_keys
from mrfast.shuffle.partitioners import RangePartitioner
from mrfast.shuffle.sampling import Sample, choose_splitters
from mrfast.streaming.keys import Routing

_FEWEST_BUCKETS = 16
# The sample is taken before the size of the map output is known. It is enough for this many.
_SAMPLED_BUCKETS = 2048


@dataclass(frozen=True)
class ByReducer(Partitioning):
    """Sends each key to the reducer that Hadoop would, and cuts each reducer's keys into ranges.

    Every reducer gets the same number of buckets, which follow each other in key order. The
    splitters between a reducer's buckets decide only how fast the sort is.
    """

    partitions: int
    routing: Routing
    label = "reducer"

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        samples, flow = sample_keys(
            runner, flows[0], _SAMPLED_BUCKETS, use_pilots=True, prefix_bytes=self.routing.width
        )
        rows = sum(sample.rows for sample in samples) * len(flow.parts) // max(1, len(samples))
        buckets = max(_FEWEST_BUCKETS, bucket_count(runner, flow.nbytes + 16 * rows))
        splitters = self._splitters(samples, -(-buckets // self.partitions))
        return RangePartitioner(splitters, None), (flow,)

    def _splitters(self, samples: Sequence[Sample], buckets_each: int) -> Column:
        stride = max((sample.stride for sample in samples), default=1)
        shares = [Sample(0) for _ in range(self.partitions)]
        for key in chain.from_iterable(s.keys[:: stride // s.stride] for s in samples):
            shares[self.routing.reducer_of(key)].keys.append(key)
        splitters: list[bytes] = []
        for reducer, share in enumerate(shares):
            own = choose_splitters([share], buckets_each).to_list()
            last = self.routing.fence(reducer) or max(own, default=b"")
            splitters += own + [last] * (buckets_each - len(own))
        return Column(splitters[:-1])
