"""Stores a flow in blocks so that it can be read again, and has the nodes that need that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, count
from typing import Any, NamedTuple, cast

from mrfast.compiler import column_kernels
from mrfast.context import Dependency, task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import values_as_strings
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator, per_partition
from mrfast.plan.stages import Part, Pipeline, Stage
from mrfast.plan.streams import Encoded, Stream, Strings
from mrfast.shuffle.fetch import fetch_rows
from mrfast.shuffle.scatter import scatter


class Stored(NamedTuple):
    """A flow that has been run and stored."""

    stage: Stage
    flow: Flow
    """Reads the blocks back, partition by partition."""
    counts: list[int]
    """The number of records in each partition."""
    observations: list[Any]
    """What the Observer found in each partition."""


Observer = Callable[[Iterable[Batch]], tuple[Iterable[Batch], Any]]
"""Takes a task's batches. Returns them again, with an object that it fills in as they are read."""


def summaries(runner: Runner, stage: Stage) -> list[Any]:
    """Runs a stage. Returns what each task's sink returned, in order."""
    results: list[Any] = [None] * len(stage.parts)
    runner.run(stage, results.__setitem__)
    return results


def store(runner: Runner, flow: Flow, label: str, observer: Observer | None = None) -> Stored:
    """Runs a flow as a stage that keeps each partition in a block."""
    stage = flow.stage(label, partial(_store, observer), memory_consumers=1)
    sizes, counts, observations = zip(*summaries(runner, stage), strict=True)
    stream_type = flow.stream_type.stored_type()
    blocks = [Dependency(stage.number, index) for index in range(len(flow.parts))]
    reread = Flow(
        Pipeline(partial(_read_stored, stream_type)),
        [Part(index, block, [block]) for index, block in enumerate(blocks)],
        stream_type,
        sum(sizes),
        (label,),
        inputs=frozenset([stage]),
        layout=flow.layout,
    )
    return Stored(stage, reread, list(counts), list(observations))


def store_first(
    runner: Runner, flow: Flow, wanted: int, head: Callable[[int], Operator], label: str
) -> list[Stored]:
    """Stores at least the first `wanted` records of a flow, or all if it has fewer.

    This is the limit of both Datasets and Frames. It runs one partition, then ever larger waves of
    them. `head(n)` is the operator that stops a task after n records.
    """
    waves: list[Stored] = []
    start, size = 0, 1
    while not waves or (wanted > 0 and start < len(flow.parts)):
        wave = replace(flow.then(head(wanted)), parts=flow.parts[start : start + size])
        waves.append(store(runner, wave, label))
        wanted -= sum(waves[-1].counts)
        start, size = start + size, max(runner.workers, 2 * size)
    return waves


def materialized(runner: Runner, flow: Flow, label: str) -> Flow:
    """Stores a flow, and returns one that reads it back for the operators that follow.

    Lines and words come back as Strings, since those operators may have been chosen for that type.
    """
    stored = store(runner, flow, label).flow
    if not issubclass(flow.stream_type, Strings):
        return stored
    restore = partial(_as_strings, flow.stream_type)
    return stored.then(Operator("", restore, flow.stream_type, keeps_keys=True))


class ZipWithIndex(Node):
    """Pairs each record with its position. The partitions are stored in order to count them."""

    label = "zip_with_index"

    def __init__(self, parent: Node) -> None:
        self.parents = (parent,)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        flow, starts = flows[0], [0]
        if len(flow.parts) > 1:
            _, flow, counts, _ = store(runner, flow, "counted")
            starts = list(accumulate(counts, initial=0))
        return flow.then(per_partition(self.label, partial(_numbered, starts), numbered=True))


class Cartesian(Node):
    """Pairs each left record with every right one. The right side is stored and broadcast."""

    label = "cartesian"

    def __init__(self, left: Node, right: Node) -> None:
        self.parents = (left, right)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        left, right = flows[0], store(runner, flows[1], "stored")
        product = partial(_product, right.stage.number, flows[1].stream_type.stored_type())
        flow = left.then(per_partition(self.label, product, memory_consumers=1))
        nbytes = left.nbytes * max(1, sum(right.counts))
        return replace(flow.with_side_inputs({right.stage}), nbytes=nbytes)


def _store(observer: Observer | None, stream: Stream) -> tuple[int, int, Any]:
    counts: list[int] = []
    batches, observation = cast(Encoded, stream.encoded().counted(counts.append)).batches, None
    if observer:
        batches, observation = observer(batches)
    totals = scatter(batches)
    return totals.nbytes, sum(counts), observation


def _read_stored(stream_type: type[Encoded], part: Dependency) -> Stream:
    return stream_type(fetch_rows(task().segments(part.stage, part.task)))


def _as_strings(stream_type: type[Strings], stored: Encoded) -> Stream:
    def columns() -> Iterator[Column]:
        for batch in stored.batches:
            for piece in batch.pieces(task().batch_bytes):
                rows = values_as_strings(piece.values, stream_type.is_text)
                assert rows is not None
                yield column_kernels.side_by_side(rows)

    return stream_type(columns())


def _numbered(starts: Sequence[int], partition: int, records: Iterator[Any]) -> Iterator[Any]:
    return zip(records, count(starts[partition]), strict=False)


def _product(stage: int, stream_type: type[Encoded], lefts: Iterator[Any]) -> Iterator[Any]:
    segments = task().segments(stage)
    fits = sum(segment.extent.size for segment in segments) < task().memory // 8
    held = list(fetch_rows(segments)) if fits else None
    return (
        (left, right)
        for left in lefts
        for right in stream_type(fetch_rows(segments) if held is None else held)
    )
