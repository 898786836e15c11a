"""The shuffle as a plan node: scatters its parents' rows, then plans who reduces which buckets."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from mrfast.context import MB, Dependency
from mrfast.plan.flow import Flow, Layout, Runner, Stage, merged
from mrfast.plan.nodes import Demand, Node, coalesced
from mrfast.plan.operators import Operator
from mrfast.plan.partitioning import Partitioning
from mrfast.plan.reducers import Reducer
from mrfast.plan.sources import TASKS_PER_WORKER, task_count
from mrfast.plan.streams import Encoded, Stream
from mrfast.shuffle.fetch import Bucket, fetch_buckets
from mrfast.shuffle.grouping import mark_side
from mrfast.shuffle.map_outputs import MapOutputs, Senders
from mrfast.shuffle.partitioners import Partitioner
from mrfast.shuffle.scatter import scatter

_NATIVE_COMBINE_BYTES = 256 * MB
_MOST_COMBINE_ROUNDS = 16


class Scattered(NamedTuple):
    stage: Stage
    outputs: MapOutputs


class BucketRange(NamedTuple):
    first: int
    weights: list[int]
    dependencies: list[Dependency]
    senders: list[Senders]


class Exchange(Node):
    """Its parents are Encoded streams. With several, each value is marked with its side."""

    demand = Demand.ALL

    def __init__(
        self,
        parents: Sequence[Node],
        partitioning: Partitioning,
        reducer: Reducer,
        combiner: Operator | None = None,
        keeps_keys: bool = True,
    ) -> None:
        self.parents, self.partitioning = parents, partitioning
        self.reducer, self.combiner, self.keeps_keys = reducer, combiner, keeps_keys
        self.stream_type, self.label, self.native = (
            reducer.stream_type,
            reducer.label,
            reducer.native,
        )

    def functions(self) -> object:
        return self.reducer, self.combiner, self.partitioning

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        if len(flows) > 1:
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
            flow if stays else scattered(runner, flow, partitioner)
            for flow, stays in zip(flows, in_place, strict=True)
        ]
        return self._reduced(sides, inherited or self._lay_out(runner, partitioner, sides))

    def _combined(self, runner: Runner, flow: Flow, in_place: bool) -> Flow:
        if self.combiner is None:
            return flow
        if not in_place:
            # Each task's table is shuffled whole, so few large tasks shuffle least.
            rounds = -(-flow.nbytes // (runner.workers * _NATIVE_COMBINE_BYTES))
            fewest = 1 if flow.native and self.combiner.native else TASKS_PER_WORKER
            flow = coalesced(flow, runner.workers * min(max(fewest, rounds), _MOST_COMBINE_ROUNDS))
        return flow.then(self.combiner)

    def _lay_out(self, runner: Runner, partitioner: Partitioner, sides: list[Any]) -> Layout:
        wanted = self.partitioning.partitions
        if wanted and not self.partitioning.ordered:
            bounds = range(0, partitioner.buckets + 1, partitioner.buckets // wanted)
            return Layout(partitioner, bounds, requested=True)
        weights = _total_weights(sides)
        count = wanted or task_count(runner, sum(weights), self.partitioning.largest(runner))
        cuts = _balanced_bounds(weights, count)
        return Layout(partitioner, cuts if wanted else sorted(set(cuts)), requested=bool(wanted))

    def _reduced(self, sides: list[Flow | Scattered], layout: Layout) -> Flow:
        shuffled = [side for side in sides if isinstance(side, Scattered)]
        if len(shuffled) == len(sides):
            source = _fetching(shuffled, layout)
        else:
            flows = [_fetching([s], layout) if isinstance(s, Scattered) else s for s in sides]
            reads = [
                partial(_flattened if isinstance(side, Scattered) else _batches, flow.open)
                for side, flow in zip(sides, flows, strict=True)
            ]
            parts = list(zip(*(flow.parts for flow in flows), strict=True))
            source = merged(flows, partial(_one_bucket, reads), parts, Stream, "", at_once=True)
            source = replace(source, memory_consumers=source.memory_consumers + bool(shuffled))
        reducer = self.reducer
        flow = source.then(
            Operator(reducer.label, reducer.run, reducer.stream_type, reducer.native)
        )
        reusable = self.keeps_keys and self.partitioning.reusable
        return replace(
            flow,
            memory_consumers=flow.memory_consumers + reducer.memory_consumers,
            layout=layout if reusable else None,
        )


def scattered(runner: Runner, flow: Flow, partitioner: Partitioner) -> Scattered:
    stage = flow.stage("scatter", partial(_scatter, partitioner), memory_consumers=1)
    outputs = MapOutputs(stage.number, partitioner.buckets)
    runner.run(stage, outputs.add)
    return Scattered(stage, outputs)


def _marking(side: int, flow: Flow) -> Operator:
    return Operator("", partial(_marked, side), flow.stream_type, native=True, keeps_keys=True)


def _total_weights(sides: Sequence[Scattered]) -> list[int]:
    return [sum(bucket) for bucket in zip(*(side.outputs.weights for side in sides), strict=True)]


def _balanced_bounds(weights: list[int], count: int) -> list[int]:
    """Bounds of `count` runs of buckets of about equal weight. Some may be empty."""
    # A bucket joins the run in which its middle falls.
    middles = [2 * end - weight for end, weight in zip(accumulate(weights), weights, strict=True)]
    total = 2 * sum(weights)
    return [0, *(bisect_left(middles, total * n // count) for n in range(1, count)), len(weights)]


def _fetching(sides: Sequence[Scattered], layout: Layout) -> Flow:
    """Its `open` gives buckets, which only a Reducer can take."""
    weights = _total_weights(sides)
    parts = []
    for start, stop in pairwise(layout.bounds):
        buckets = range(start, stop) if layout.partitions > 1 else None
        dependencies = [Dependency(side.stage.number, buckets=buckets) for side in sides]
        senders = [side.outputs.senders(range(start, stop)) for side in sides]
        parts.append(BucketRange(start, weights[start:stop], dependencies, senders))
    open: Any = _fetch
    inputs = frozenset(side.stage for side in sides)
    return Flow(open, parts, Stream, sum(weights) // 2, ("fetch",), inputs)


def _marked(side: int, stream: Encoded) -> Stream:
    return type(stream)(mark_side(side, batch) for batch in stream.batches)


def _scatter(partitioner: Partitioner, stream: Encoded) -> dict[int, int]:
    return scatter(stream.batches, partitioner).weights


def _fetch(part: BucketRange) -> Iterator[Bucket]:
    segments = [segment for senders in part.senders for segment in senders.segments()]
    return fetch_buckets(segments, part.first, part.weights)


def _flattened(open: Callable[[Any], Any], part: Any) -> Bucket:
    return chain.from_iterable(open(part))


def _batches(open: Callable[[Any], Any], part: Any) -> Any:
    return open(part).batches


def _one_bucket(reads: Sequence[Callable[[Any], Bucket]], parts: Sequence[Any]) -> Any:
    """Where a side is already in place, the whole partition is one bucket."""
    return [(batch for read, part in zip(reads, parts, strict=True) for batch in read(part))]
