"""The ways to partition a shuffle. Each chooses a partitioner from the flows that enter it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, cycle, islice
from operator import index
from typing import Any, ClassVar

from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.context import task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column, Indices
from mrfast.plan.flow import Flow, Layout, Runner
from mrfast.plan.shuffles.sampling import sample_keys, scan_keys
from mrfast.plan.sources import task_count
from mrfast.plan.streams import Keys
from mrfast.shuffle import partitioners
from mrfast.shuffle.sampling import Sample, choose_splitters

Routed = tuple[partitioners.Partitioner, tuple[Flow, ...]]

_FEWEST_BUCKETS = 256
_MOST_BUCKETS = 16384
_BUCKETS_PER_PARTITION = 16


@dataclass(frozen=True)
class Partitioning:
    """Says which rows a shuffle must bring together."""

    partitions: int | None
    """None if their number should follow from the size of the data."""
    label: ClassVar[str]
    ordered: ClassVar[bool] = False
    """Whether buckets are ranges of keys, so that partitions may take unequal numbers of them."""

    @property
    def reusable(self) -> bool:
        """Whether a later shuffle on the same keys can leave the rows where they are."""
        return False

    def largest(self, runner: Runner) -> int | None:
        """Returns a limit on the bytes of a partition, for when the planner picks their number."""
        return None

    def inherited_layout(self, runner: Runner, flows: Sequence[Flow]) -> Layout | None:
        """Returns the layout of a flow that is already partitioned well enough to stay in place."""
        return None

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        """Returns the partitioner, and the flows to shuffle with it. It may run stages."""
        raise NotImplementedError


@dataclass(frozen=True)
class ByHash(Partitioning):
    """Partitions by the hash of the key, or of `partition_key(key)`."""

    grouping: partitioners.Grouping = partitioners.whole_keys
    partition_key: Function | None = None
    sorted_whole: bool = False
    """Whether each partition will be sorted in one piece."""
    exact: bool = False
    """Whether the user asked for hash partitions as such, rather than for equal keys to meet."""
    label = "hash"

    @property
    def reusable(self) -> bool:
        return self.grouping is partitioners.whole_keys and self.partition_key is None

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

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        buckets = bucket_count(runner, 2 * sum(flow.nbytes for flow in flows))
        buckets = max(buckets, _FEWEST_BUCKETS, _BUCKETS_PER_PARTITION * runner.workers)
        if self.partitions:
            buckets += -buckets % self.partitions
        rekey = self.partition_key and partial(_partition_keys, self.partition_key)
        return partitioners.HashPartitioner(buckets, self.grouping, rekey), flows


@dataclass(frozen=True)
class _Direct(Partitioning):
    """A partitioning that is its own partitioner, with one bucket for each partition."""

    partitions: int

    @property
    def buckets(self) -> int:
        return self.partitions

    def router(self) -> partitioners.Router:
        raise NotImplementedError

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        return self, flows


@dataclass(frozen=True)
class ByFunction(_Direct):
    """Partitions by the number that a user's function gives for the key."""

    function: Callable[[Any], int]
    consistent: bool = field(default=False, compare=False)
    """Whether equal keys are known to get one partition. A user's function may salt or split."""
    label = "function"

    @property
    def reusable(self) -> bool:
        return self.consistent

    def inherited_layout(self, runner: Runner, flows: Sequence[Flow]) -> Layout | None:
        layout = flows[0].layout
        return layout if layout and layout.partitioner == self else None

    def router(self) -> partitioners.Router:
        function, buckets = self.function, self.buckets
        bucket_of = Transform(Verb.MAP, lambda key: index(function(key)) % buckets)
        return lambda batch: Indices(Keys([batch]).then(bucket_of))


@dataclass(frozen=True)
class InTurn(_Direct):
    """Deals the rows out round robin, whatever their keys."""

    label = "round robin"

    def router(self) -> partitioners.Router:
        # Neighbouring tasks begin at different buckets, in case only a few of them have rows.
        first = task().index * max(1, self.buckets // task().task_count) % self.buckets
        turns = chain(range(first, self.buckets), cycle(range(self.buckets)))
        return lambda batch: Indices(islice(turns, len(batch)))


@dataclass(frozen=True)
class ByRange(Partitioning):
    """Partitions by ranges of keys, which are chosen from a sample."""

    grouping: partitioners.Grouping | None = None
    """None for a plain sort, in which equal keys need not share a partition."""
    samples: Sequence[Sample] | None = None
    """The samples, if the caller has already taken them with `take_samples`."""
    label = "range"
    ordered = True

    def choose(self, runner: Runner, flows: tuple[Flow, ...]) -> Routed:
        (flow,) = flows
        samples = self.samples
        if not samples:
            # A user who names the number of partitions expects them to be even.
            buckets, use_pilots = self._buckets(runner, flow), self.partitions is None
            samples, flow = sample_keys(runner, flow, buckets, self.grouping, use_pilots=use_pilots)
        splitters = choose_splitters(samples, self._buckets(runner, flow))
        return partitioners.RangePartitioner(splitters, self.grouping), (flow,)

    def take_samples(self, runner: Runner, flow: Flow) -> list[Sample]:
        """Samples the keys of a repeatable flow that stands in for the one to be shuffled."""
        return scan_keys(runner, flow, self._buckets(runner, flow), self.grouping)

    def _buckets(self, runner: Runner, flow: Flow) -> int:
        partitions = self.partitions or task_count(runner, flow.nbytes)
        wanted = max(bucket_count(runner, flow.nbytes), _BUCKETS_PER_PARTITION * partitions)
        return max(partitions, min(wanted, _MOST_BUCKETS))


def bucket_count(runner: Runner, nbytes: int) -> int:
    """Returns how many buckets so much data needs, for each to be reduced in the CPU's cache."""
    size = min(runner.tuning.bucket_bytes, runner.task_memory // 16)
    return min(nbytes // size, _MOST_BUCKETS)


def _partition_keys(partition_key: Function, batch: Batch) -> Column:
    chosen = BatchBuilder()
    for piece in Keys([batch]).then(Transform(Verb.MAP, partition_key)).paired_with(None).batches:
        chosen.extend(piece)
    return chosen.finish().keys
