"""Chooses the partitioner of a shuffle, from the flows that enter it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Layout, Runner
from mrfast.plan.sources import task_count
from mrfast.plan.storing import store, summaries
from mrfast.plan.streams import Encoded, Function
from mrfast.shuffle.partitioners import (
    FunctionPartitioner,
    Grouping,
    HashPartitioner,
    Partitioner,
    RangePartitioner,
    RoundRobin,
    whole_keys,
)
from mrfast.shuffle.sampling import SAMPLES_PER_BUCKET, Sample, choose_splitters

Choice = tuple[Partitioner, tuple[Flow, ...]]

_FEWEST_BUCKETS = 256
_MOST_BUCKETS = 16384
_BUCKETS_PER_PARTITION = 16


@dataclass(frozen=True)
class Partitioning:
    partitions: int | None
    label: ClassVar[str]
    ordered: ClassVar[bool] = False

    @property
    def reusable(self) -> bool:
        """Whether a later shuffle on the same keys can leave the rows where they are."""
        return False

    def largest(self, runner: Runner) -> int | None:
        """The most that a partition should weigh, where their number is left to the planner."""
        return None

    def inherited_layout(self, runner: Runner, flows: Sequence[Flow]) -> Layout | None:
        """The layout of one of the flows, if it will do for this shuffle."""
        return None

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        """The partitioner, and the flows to scatter with it."""
        raise NotImplementedError


@dataclass(frozen=True)
class ByHash(Partitioning):
    grouping: Grouping = whole_keys
    partition_key: Function | None = None
    sorted_whole: bool = False
    """Whether each partition will be sorted in one piece."""
    exact: bool = False
    """Whether the user asked for hash partitions as such, rather than for equal keys to meet."""
    label = "hash"

    @property
    def reusable(self) -> bool:
        return self.grouping is whole_keys and self.partition_key is None

    def largest(self, runner: Runner) -> int | None:
        return runner.task_memory // 4 if self.sorted_whole else None

    def inherited_layout(self, runner: Runner, flows: Sequence[Flow]) -> Layout | None:
        if self.partition_key or (len(flows) > 1 and not self.reusable):
            return None
        total = sum(flow.nbytes for flow in flows)
        for flow in sorted(flows, key=lambda flow: -flow.nbytes):
            if (layout := flow.layout) is None or (self.exact and not layout.is_plain_hash):
                continue
            if self.partitions:
                if layout.requested and layout.partitions == self.partitions:
                    return layout
            # Partitions that were sized for a small side would leave a large one to few tasks.
            elif layout.requested or 4 * flow.nbytes >= total:
                return layout
        return None

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        buckets = bucket_count(runner, 2 * sum(flow.nbytes for flow in flows))
        buckets = max(buckets, _FEWEST_BUCKETS, _BUCKETS_PER_PARTITION * runner.workers)
        if self.partitions:
            buckets += -buckets % self.partitions
        return HashPartitioner(buckets, self.grouping, self.partition_key), flows


@dataclass(frozen=True)
class ByFunction(Partitioning):
    partitions: int
    function: Callable[[Any], int]
    consistent: bool = False
    """Whether equal keys are known to get one partition. A user's function may salt or split."""
    label = "function"

    @property
    def reusable(self) -> bool:
        return self.consistent

    def inherited_layout(self, runner: Runner, flows: Sequence[Flow]) -> Layout | None:
        layout = flows[0].layout
        return layout if layout and layout.partitioner == self.choose(runner, ())[0] else None

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        return FunctionPartitioner(self.partitions, self.function), flows


@dataclass(frozen=True)
class InTurn(Partitioning):
    partitions: int
    label = "round robin"

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        return RoundRobin(self.partitions), flows


@dataclass(frozen=True)
class ByRange(Partitioning):
    grouping: Grouping | None = None
    """None for a plain sort, in which equal keys need not share a partition."""
    samples: Sequence[Sample] | None = None
    """If they have been taken already."""
    label = "range"
    ordered = True

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Choice:
        (flow,) = flows
        samples = self.samples or self._sample_input(runner, flow)
        if samples is None:
            # User code must not run twice, so its output is stored while it is sampled.
            observer = partial(sampling, self._sample_size(runner, flow), self.grouping)
            _, flow, _, samples = store(runner, flow, "sampled", observer)
        splitters = choose_splitters(samples, self._buckets(runner, flow))
        return RangePartitioner(splitters, self.grouping), (flow,)

    def take_samples(self, runner: Runner, flow: Flow) -> list[Sample]:
        """Runs the flow for nothing but them."""
        sink = partial(_sample_only, self._sample_size(runner, flow), self.grouping)
        return summaries(runner, flow.stage("sample", sink))

    def _buckets(self, runner: Runner, flow: Flow) -> int:
        partitions = self.partitions or task_count(runner, flow.nbytes)
        wanted = max(bucket_count(runner, flow.nbytes), _BUCKETS_PER_PARTITION * partitions)
        return max(partitions, min(wanted, _MOST_BUCKETS))

    def _sample_size(self, runner: Runner, flow: Flow) -> int:
        """For each task. Generous, since user code may give out far more than it reads."""
        buckets = max(self._buckets(runner, flow), _FEWEST_BUCKETS)
        return max(64, 4 * SAMPLES_PER_BUCKET * buckets // len(flow.parts))

    def _sample_input(self, runner: Runner, flow: Flow) -> list[Sample] | None:
        """Reads bits of the files, if only kernels lie between them and the shuffle."""
        if flow.sample_part is None or flow.nbytes < runner.tuning.segment_bytes:
            return None
        buckets = self._buckets(runner, flow)
        thinned = replace(
            flow, parts=[flow.sample_part(p, 1 + buckets // len(flow.parts)) for p in flow.parts]
        )
        samples = self.take_samples(runner, thinned)
        return samples if sum(sample.rows for sample in samples) >= buckets else None


def bucket_count(runner: Runner, nbytes: int) -> int:
    size = min(runner.tuning.bucket_bytes, runner.task_memory // 16)
    return min(nbytes // size, _MOST_BUCKETS)


def sampling(
    limit: int, grouping: Grouping | None, batches: Iterable[Batch]
) -> tuple[Iterable[Batch], Sample]:
    sample = Sample(limit)
    return sample.watch(batches, grouping or whole_keys), sample


def _sample_only(limit: int, grouping: Grouping | None, stream: Encoded) -> Sample:
    batches, sample = sampling(limit, grouping, stream.batches)
    for _ in batches:
        pass
    return sample
