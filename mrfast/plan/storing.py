"""Runs a flow into blocks so that it can be read again, and the nodes that depend on that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, count
from typing import Any, NamedTuple

from mrfast.compiler.chains.column_kernels import side_by_side
from mrfast.context import Dependency, task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.objects.values import values_as_strings
from mrfast.plan.flow import Flow, Runner, Stage, merged
from mrfast.plan.nodes import Node
from mrfast.plan.operators import per_partition
from mrfast.plan.streams import Encoded, Objects, Stream, Strings
from mrfast.shuffle.fetch import fetch_rows
from mrfast.shuffle.scatter import scatter


class Stored(NamedTuple):
    stage: Stage
    flow: Flow
    """Reads the blocks back, partition by partition."""
    counts: list[int]
    observations: list[Any]


Observer = Callable[[Iterable[Batch]], tuple[Iterable[Batch], Any]]
"""Wraps a task's batches, and returns an object that knows something once they have passed."""


def summaries(runner: Runner, stage: Stage) -> list[Any]:
    """Runs a stage. Returns what its tasks returned, in order."""
    results: list[Any] = [None] * len(stage.parts)
    runner.run(stage, results.__setitem__)
    return results


def store(runner: Runner, flow: Flow, label: str, observer: Observer | None = None) -> Stored:
    stage = flow.stage(label, partial(_store, observer), memory_consumers=1)
    sizes, counts, observations = zip(*summaries(runner, stage), strict=True)
    stream_type = flow.stream_type.stored_type()
    reread = Flow(
        partial(_read_stored, stream_type),
        [Dependency(stage.number, index) for index in range(len(flow.parts))],
        stream_type,
        sum(sizes),
        (label,),
        inputs=frozenset([stage]),
        layout=flow.layout,
    )
    return Stored(stage, reread, list(counts), list(observations))


def with_original_type(flow: Flow, stored: Flow) -> Flow:
    """The stored flow, in the very form that later operators were chosen for.

    Records that kernels cut from a file lie side by side; stored, they no longer do.
    """
    if not issubclass(flow.stream_type, Strings):
        return stored
    return replace(
        stored,
        open=partial(_as_strings, flow.stream_type, stored.open),
        stream_type=flow.stream_type,
    )


class ZipWithIndex(Node):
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
    label = "cartesian"

    def __init__(self, left: Node, right: Node) -> None:
        self.parents = (left, right)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        left, right = flows[0], store(runner, flows[1], "stored")
        open = partial(_product, left.open, right.stage.number, flows[1].stream_type.stored_type())
        flow = merged([left, right.flow], open, left.parts, Objects, self.label, at_once=True)
        nbytes = left.nbytes * max(1, sum(right.counts))
        return replace(
            flow, nbytes=nbytes, native=False, memory_consumers=flow.memory_consumers + 1
        )


def _store(observer: Observer | None, stream: Stream) -> tuple[int, int, Any]:
    batches, observation = stream.encoded().batches, None
    if observer:
        batches, observation = observer(batches)
    totals = scatter(batches)
    return totals.nbytes, totals.rows, observation


def _read_stored(stream_type: type[Encoded], part: Dependency) -> Stream:
    return stream_type(fetch_rows(task().segments(part.stage, part.task)))


def _as_strings(stream_type: type[Strings], open: Callable[[Any], Any], part: Any) -> Stream:
    def columns() -> Iterator[Column]:
        for batch in open(part).batches:
            for piece in batch.pieces(task().batch_bytes):
                rows = values_as_strings(piece.values, stream_type.is_text)
                assert rows is not None
                yield side_by_side(rows)

    return stream_type(columns())


def _numbered(starts: Sequence[int], partition: int, records: Iterator[Any]) -> Iterator[Any]:
    return zip(records, count(starts[partition]), strict=False)


def _product(
    open: Callable[[Any], Stream], stage: int, stream_type: type[Encoded], part: Any
) -> Stream:
    segments = task().segments(stage)
    fits = sum(segment.extent.size for segment in segments) < task().memory // 8
    held = list(fetch_rows(segments)) if fits else None
    return Objects(
        (left, right)
        for left in open(part)
        for right in stream_type(fetch_rows(segments) if held is None else held)
    )
