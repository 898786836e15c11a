"""The map side and the reduce side of a job, as nodes of a plan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from mrfast.context import task
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.splits import weight
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator
from mrfast.shuffle.folding import combine
from mrfast.shuffle.sorting import sort_batches
from mrfast.streaming.aggregate import AggregateReducer
from mrfast.streaming.commands import Command, CommandEnvironment
from mrfast.streaming.inputs import InputFormat, MapSplit
from mrfast.streaming.keys import HadoopOrder, Routing
from mrfast.streaming.lines import BytePairs, LineFormat
from mrfast.streaming.properties import Properties
from mrfast.streaming.run_length import collapse, expand
from mrfast.streaming.workspace import Shipment, Workspace


@dataclass(frozen=True)
class Identity:
    """Passes on keys and values. Where keys are ignored, it takes a line as from `cat`."""

    takes: LineFormat
    gives: LineFormat

    def run(self, around: CommandEnvironment, batches: Iterable[Batch]) -> Iterator[Batch]:
        if self.takes.separator is None:
            return (self.gives.parse(batch.keys) for batch in batches)
        return iter(batches)


@dataclass(frozen=True)
class MapTask:
    source: InputFormat
    mapper: Command | Identity
    combiner: Command | AggregateReducer | None
    routing: Routing | None
    """None if there are no reducers."""

    @property
    def collapses(self) -> bool:
        """Only a command's values are sure to hold no LF, and only equal keys may swap places."""
        is_plain = self.routing is not None and not self.routing.order.ranges
        return is_plain and isinstance(self.mapper, Command) and not self.combiner

    def run(self, job: CommandEnvironment, part: tuple[int, Sequence[MapSplit]]) -> BytePairs:
        number, splits = part
        own = {} if self.source.combines_files else splits[0].settings()
        around = job._replace(properties=job.properties | own).for_task(True, number)
        records = (batch for split in splits for batch in self.source.records(split.records))
        batches = self.mapper.run(around, records)
        if self.routing is None:
            return BytePairs(batches)
        if isinstance(self.combiner, AggregateReducer):
            return BytePairs(combine(self.combiner, self.routing.routed(batches)))
        if self.combiner:
            batches = _combined(self.combiner, around, self.routing.order, batches)
        return BytePairs(self.routing.routed(collapse(batches) if self.collapses else batches))


@dataclass(frozen=True)
class ReduceTask:
    routing: Routing
    reducer: Command | AggregateReducer | None
    collapsed: bool

    def run(self, job: CommandEnvironment, stream: BytePairs) -> BytePairs:
        batches = self.routing.original(stream.batches)
        if self.collapsed:
            batches = expand(batches)
        if self.reducer is None:
            return BytePairs(batches)
        return BytePairs(_unless_empty(self.reducer, job.for_task(False, task().index), batches))


class MapSide(Node):
    stream_type, label = BytePairs, "map"

    def __init__(
        self, names: Sequence[str], work: MapTask, shipment: Shipment, properties: Properties
    ) -> None:
        self.parents, self._names, self._work = (shipment,), names, work
        self._properties = properties

    def input_names(self) -> Iterable[str]:
        return self._names

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        (shipped,) = flows
        files = list_files(self._names)
        splits = self._work.source.splits(files, runner)
        counted = self._properties | {"mapreduce.job.maps": len(splits)}
        return Flow(
            partial(self._work.run, _surroundings(runner, shipped, counted)),
            list(enumerate(splits)),
            BytePairs,
            sum(map(weight, files)),
            ("map", "combine") if self._work.combiner else ("map",),
            shipped.inputs,
            native=False,
            memory_consumers=int(self._work.collapses or self._work.combiner is not None),
        )


class ReduceSide(Node):
    stream_type, label = BytePairs, "reduce"

    def __init__(
        self, sorted_rows: Node, work: ReduceTask, shipment: Shipment, properties: Properties
    ) -> None:
        self.parents, self._work, self._properties = (sorted_rows, shipment), work, properties

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        rows, shipped = flows
        run = partial(self._work.run, _surroundings(runner, shipped, self._properties))
        flow = rows.then(Operator(self.label, run, BytePairs))
        return replace(flow, inputs=flow.inputs | shipped.inputs)


def _surroundings(runner: Runner, shipped: Flow, properties: Properties) -> CommandEnvironment:
    job_id = properties.text("mapreduce.job.id")
    return CommandEnvironment(
        Workspace(job_id, runner.temp_dir, shipped.open, shipped.parts), properties
    )


def _combined(
    combiner: Command, around: CommandEnvironment, order: HadoopOrder, batches: Iterable[Batch]
) -> Iterator[Batch]:
    ordered = map(order.original, sort_batches(map(order.sortable, batches)))
    return _unless_empty(combiner, around, ordered)


def _unless_empty(
    step: Command | AggregateReducer, around: CommandEnvironment, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Hadoop keeps nothing that a reducer prints without having had any input."""
    remaining = filter(len, batches)
    if first := next(remaining, None):
        yield from step.run(around, chain([first], remaining))
