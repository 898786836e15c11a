"""The shuffle as a plan node: it runs the map side, then divides the buckets among reducers."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from mrfast.context import MB, Dependency
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Layout, Runner, merged
from mrfast.plan.nodes import Demand, Node, coalesced
from mrfast.plan.operators import Operator
from mrfast.plan.shuffles.partitioning import Partitioning
from mrfast.plan.sources import TASKS_PER_WORKER, task_count
from mrfast.plan.stages import Part, Pipeline, Stage
from mrfast.plan.streams import Encoded, Keys, Stream
from mrfast.shuffle.fetch import Bucket, fetch_buckets
from mrfast.shuffle.map_outputs import MapOutputs, Senders
from mrfast.shuffle.partitioners import Partitioner
from mrfast.shuffle.scatter import scatter
from mrfast.shuffle.segment_format import ENCODED_ROWS, SegmentFormat

# How much input one combining task should take.
_COMBINE_TASK_BYTES = 256 * MB
_MOST_COMBINE_ROUNDS = 16


class Scattered(NamedTuple):
    """The map side of a shuffle, once it has run."""

    stage: Stage
    outputs: MapOutputs


class BucketRange(NamedTuple):
    """The input of one reduce task: a run of buckets, with the size of each."""

    first: int
    weights: list[int]
    senders: list[Senders]


class Exchange(Node):
    """A shuffle, with an optional combiner before it and a reducer after it.

    Its parents give Encoded streams. If there are several, each value is marked with its side,
    which a Frame's rows know already. A parent that is partitioned in the right way stays in place.
    """

    demand = Demand.ALL

    def __init__(
        self,
        parents: Sequence[Node],
        partitioning: Partitioning,
        reducer: Operator,
        combiner: Operator | None = None,
        format: SegmentFormat = ENCODED_ROWS,
    ) -> None:
        self.parents, self.partitioning = parents, partitioning
        self.reducer, self.combiner, self.format = reducer, combiner, format
        self.stream_type, self.label = reducer.stream_type, reducer.label
        self.calls_user_code = reducer.calls_user_code

    def functions(self) -> object:
        return self.reducer, self.combiner, self.partitioning

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if len(flows) > 1 and not self.stream_type.is_table:
            flows = tuple(flow.then(_marking(side, flow)) for side, flow in enumerate(flows))
        inherited = self.partitioning.inherited_layout(runner, flows)
        in_place = [inherited is not None and inherited.equals(flow.layout) for flow in flows]
        flows = tuple(
            self._combined(runner, flow, stays) for flow, stays in zip(flows, in_place, strict=True)
        )
        if inherited:
            partitioner = inherited.partitioner
        else:
            partitioner, flows = self.partitioning.choose(runner, flows)
        sides = [
            flow if stays else _scattered(runner, flow, partitioner, self.format)
            for flow, stays in zip(flows, in_place, strict=True)
        ]
        return self._reduced(sides, inherited or self._lay_out(runner, partitioner, sides))

    def _combined(self, runner: Runner, flow: Flow, in_place: bool) -> Flow:
        if self.combiner is None:
            return flow
        if not in_place:
            # Each task's table is shuffled whole, so a few large tasks shuffle least. But
            # Python code can take uneven time, and needs more tasks to keep the workers busy.
            rounds = -(-flow.nbytes // (runner.workers * _COMBINE_TASK_BYTES))
            fewest = 1 if flow.is_cheap and self.combiner.is_cheap else TASKS_PER_WORKER
            flow = coalesced(flow, runner.workers * min(max(fewest, rounds), _MOST_COMBINE_ROUNDS))
        return flow.then(self.combiner)

    def _lay_out(self, runner: Runner, partitioner: Partitioner, sides: list[Any]) -> Layout:
        """Divides the buckets among the reduce tasks."""
        wanted = self.partitioning.partitions
        if wanted and not self.partitioning.ordered:
            bounds = range(0, partitioner.buckets + 1, partitioner.buckets // wanted)
            return Layout(partitioner, bounds, requested=True)
        weights = _total_weights(sides)
        work = sum(weights) // self.format.task_size_factor
        count = wanted or task_count(runner, work, self.partitioning.largest(runner))
        cuts = _balanced_bounds(weights, count)
        return Layout(partitioner, cuts if wanted else sorted(set(cuts)), requested=bool(wanted))

    def _reduced(self, sides: list[Flow | Scattered], layout: Layout) -> Flow:
        """Returns the flow of the reduce side."""
        shuffled = [side for side in sides if isinstance(side, Scattered)]
        if len(shuffled) == len(sides):
            source = _fetching(shuffled, layout, self.format)
        else:
            flat = Operator("", _flattened)
            flows = [
                _fetching([side], layout, self.format).then(flat)
                if isinstance(side, Scattered)
                else side
                for side in sides
            ]
            aligned = zip(*(flow.parts for flow in flows), strict=True)
            source = merged(flows, (list(enumerate(parts)) for parts in aligned), _one_bucket)
            consumers = sum(flow.memory_consumers for flow in flows) + bool(shuffled)
            source = replace(source, memory_consumers=consumers)
        # Records that were shuffled as keys are not pairs, so their own keys may lie anywhere.
        reusable = self.partitioning.reusable and self.reducer.stream_type is not Keys
        return replace(source.then(self.reducer), layout=layout if reusable else None)


def _scattered(
    runner: Runner, flow: Flow, partitioner: Partitioner, format: SegmentFormat
) -> Scattered:
    """Runs the map side of a shuffle."""
    stage = flow.stage("scatter", partial(_scatter, partitioner, format), memory_consumers=1)
    outputs = MapOutputs(stage.number, partitioner.buckets)
    runner.run(stage, outputs.add)
    return Scattered(stage, outputs)


def _marking(side: int, flow: Flow) -> Operator:
    return Operator("", partial(_marked, side), flow.stream_type, keeps_keys=True)


def _total_weights(sides: Sequence[Scattered]) -> list[int]:
    return [sum(bucket) for bucket in zip(*(side.outputs.weights for side in sides), strict=True)]


def _balanced_bounds(weights: list[int], count: int) -> list[int]:
    """Returns the bounds of `count` runs of buckets of about equal weight. Some may be empty."""
    # A bucket joins the run in which its middle falls.
    middles = [2 * end - weight for end, weight in zip(accumulate(weights), weights, strict=True)]
    total = 2 * sum(weights)
    return [0, *(bisect_left(middles, total * n // count) for n in range(1, count)), len(weights)]


def _fetching(sides: Sequence[Scattered], layout: Layout, format: SegmentFormat) -> Flow:
    """Returns a flow that gives each partition's buckets, which only a reducer can take."""
    weights = _total_weights(sides)
    parts: list[Part] = []
    for start, stop in pairwise(layout.bounds):
        buckets = range(start, stop) if layout.partitions > 1 else None
        dependencies = [Dependency(side.stage.number, buckets=buckets) for side in sides]
        senders = [side.outputs.senders(range(start, stop)) for side in sides]
        input = BucketRange(start, weights[start:stop], senders)
        parts.append(Part(len(parts), input, dependencies))
    inputs = frozenset(side.stage for side in sides)
    source = Pipeline(partial(_fetch, format))
    return Flow(source, parts, Stream, sum(weights) // 2, ("fetch",), inputs)


def _marked(side: int, stream: Encoded) -> Stream:
    """Ends each value with the number of the cogroup's input that it came from."""
    return type(stream)(Batch(b.keys, b.values.wrapped(b"", bytes([side]))) for b in stream.batches)


def _scatter(partitioner: Partitioner, format: SegmentFormat, stream: Encoded) -> dict[int, int]:
    return scatter(stream.batches, partitioner, format).weights


def _fetch(format: SegmentFormat, part: BucketRange) -> Iterator[Bucket]:
    segments = [segment for senders in part.senders for segment in senders.segments()]
    return fetch_buckets(segments, part.first, part.weights, format)


def _flattened(buckets: Iterable[Bucket]) -> Stream:
    return Encoded(chain.from_iterable(buckets))


def _one_bucket(sides: Iterable[Encoded]) -> list[Bucket]:
    """Where a side is already in place, the whole partition is reduced as one bucket."""
    return [(batch for side in sides for batch in side.batches)]
