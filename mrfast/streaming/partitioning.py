"""Cuts each reducer's keys into ranges that are small enough to be sorted in cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from mrfast.kernels.memory.column import Column
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Union
from mrfast.plan.partitioning import Choice, Partitioning, bucket_count, sampling
from mrfast.plan.storing import Stored, store
from mrfast.shuffle.partitioners import RangePartitioner
from mrfast.shuffle.sampling import Sample, choose_splitters
from mrfast.streaming.keys import Routing

_FEWEST_BUCKETS = 16
_TASKS_PER_PILOT = 8
_SAMPLED_KEYS = 1 << 16
_COMPARED_KEYS = 256


@dataclass(frozen=True)
class ByReducer(Partitioning):
    """Every reducer gets the same number of buckets, which follow each other in key order.

    The splitters come from the mappers' output, and a mapper must not run twice. So a few pilot
    tasks go first, and their output is stored. If they agree on how the keys are spread, the
    other tasks can scatter theirs at once. Splitters decide only how fast the sort is.
    """

    partitions: int
    routing: Routing
    label = "reducer"

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        (flow,) = flows
        tasks = range(len(flow.parts))
        count = min(len(tasks), max(2, runner.workers, len(tasks) // _TASKS_PER_PILOT))
        pilots = [tasks[(2 * n + 1) * len(tasks) // (2 * count)] for n in range(count)]
        others = sorted(set(tasks).difference(pilots))
        waves = [_Wave(runner, flow, pilots)] if pilots else []
        if others and not self._agree(waves[0].samples):
            waves.append(_Wave(runner, flow, others))
        samples = [sample for wave in waves for sample in wave.samples]
        nbytes = sum(wave.footprint for wave in waves) * len(tasks) // max(1, len(samples))
        buckets = max(_FEWEST_BUCKETS, bucket_count(runner, nbytes))
        splitters = self._splitters(samples, -(-buckets // self.partitions))
        return RangePartitioner(splitters, None), (_resumed(runner, flow, waves),)

    def _agree(self, samples: Sequence[Sample]) -> bool:
        """Whether the middle halves of their keys overlap, as they do not if input is in order."""
        quartiles = []
        for sample in samples:
            some = sample.keys[:: 1 + len(sample.keys) // _COMPARED_KEYS]
            if not (keys := sorted(key[self.routing.width :] for key in some)):
                return False
            quartiles.append((keys[len(keys) // 4], keys[3 * len(keys) // 4]))
        lower, upper = zip(*quartiles, strict=True)
        return bool(max(lower) <= min(upper))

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


class _Wave:
    """Runs some of a flow's tasks, and keeps their output and a sample of it."""

    def __init__(self, runner: Runner, flow: Flow, tasks: list[int]) -> None:
        self.tasks = tasks
        some = replace(flow, parts=[flow.parts[index] for index in tasks])
        limit = max(64, _SAMPLED_KEYS // len(tasks))
        self.stored: Stored = store(runner, some, "sampled", partial(sampling, limit, None))
        self.samples: list[Sample] = self.stored.observations
        self.footprint = self.stored.flow.nbytes + 16 * sum(self.stored.counts)


def _resumed(runner: Runner, flow: Flow, waves: Sequence[_Wave]) -> Flow:
    """The same partitions, read back where their tasks have already run."""
    either = Union([]).expand(runner, flow, *(wave.stored.flow for wave in waves))
    parts = list(either.parts[: len(flow.parts)])
    done = chain.from_iterable(wave.tasks for wave in waves)
    for index, stored in zip(done, either.parts[len(flow.parts) :], strict=True):
        parts[index] = stored
    return replace(either, parts=parts, labels=flow.labels)
