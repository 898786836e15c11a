"""The map side and the reduce side of a job, as nodes of a plan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from mrfast.context import task
from mrfast.io.listing import list_files
from mrfast.io.splits import weight
from mrfast.kernels.batch import Batch
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator
from mrfast.shuffle.folding import combine
from mrfast.shuffle.sorting import sort_batches
from mrfast.streaming.aggregate import Aggregate
from mrfast.streaming.commands import Command, Surroundings
from mrfast.streaming.inputs import InputFormat, MapSplit
from mrfast.streaming.keys import Order, Routing
from mrfast.streaming.lines import LineFormat, Rows
from mrfast.streaming.properties import Properties
from mrfast.streaming.repeats import collapse, expand
from mrfast.streaming.workspace import Shipment, Workspace


@dataclass(frozen=True)
class Identity:
    """Passes on keys and values. Where keys are ignored, it takes a line as from `cat`."""

    takes: LineFormat
    gives: LineFormat

    def run(self, around: Surroundings, batches: Iterable[Batch]) -> Iterator[Batch]:
        if self.takes.separator is None:
            return (self.gives.parse(batch.keys) for batch in batches)
        return iter(batches)


@dataclass(frozen=True)
class MapTask:
    source: InputFormat
    mapper: Command | Identity
    combiner: Command | Aggregate | None
    routing: Routing | None
    """None if there are no reducers."""

    @property
    def collapses(self) -> bool:
        """Only a command's values are sure to hold no LF, and only equal keys may swap places."""
        is_plain = self.routing is not None and not self.routing.order.ranges
        return is_plain and isinstance(self.mapper, Command) and not self.combiner

    def run(self, job: Surroundings, part: tuple[int, Sequence[MapSplit]]) -> Rows:
        number, splits = part
        own = {} if self.source.combines_files else splits[0].settings()
        around = job._replace(properties=job.properties | own).for_task(True, number)
        records = (batch for split in splits for batch in self.source.records(split.records))
        batches = self.mapper.run(around, records)
        if self.routing is None:
            return Rows(batches)
        if isinstance(self.combiner, Aggregate):
            return Rows(combine(self.combiner, self.routing.routed(batches)))
        if self.combiner:
            batches = _combined(self.combiner, around, self.routing.order, batches)
        return Rows(self.routing.routed(collapse(batches) if self.collapses else batches))


@dataclass(frozen=True)
class ReduceTask:
    routing: Routing
    reducer: Command | Aggregate | None
    collapsed: bool

    def run(self, job: Surroundings, stream: Rows) -> Rows:
        batches = self.routing.original(stream.batches)
        if self.collapsed:
            batches = expand(batches)
        if self.reducer is None:
            return Rows(batches)
        return Rows(_unless_empty(self.reducer, job.for_task(False, task().index), batches))


class Map(Node):
    form, label = Rows, "map"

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
            Rows,
            sum(map(weight, files)),
            ("map", "combine") if self._work.combiner else ("map",),
            shipped.inputs,
            native=False,
            holders=int(self._work.collapses or self._work.combiner is not None),
        )


class Reduce(Node):
    form, label = Rows, "reduce"

    def __init__(
        self, sorted_rows: Node, work: ReduceTask, shipment: Shipment, properties: Properties
    ) -> None:
        self.parents, self._work, self._properties = (sorted_rows, shipment), work, properties

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        rows, shipped = flows
        run = partial(self._work.run, _surroundings(runner, shipped, self._properties))
        flow = rows.then(Operator(self.label, run, Rows))
        return replace(flow, inputs=flow.inputs | shipped.inputs)


def _surroundings(runner: Runner, shipped: Flow, properties: Properties) -> Surroundings:
    job_id = properties.text("mapreduce.job.id")
    return Surroundings(Workspace(job_id, runner.temp_dir, shipped.open, shipped.parts), properties)


def _combined(
    combiner: Command, around: Surroundings, order: Order, batches: Iterable[Batch]
) -> Iterator[Batch]:
    ordered = map(order.original, sort_batches(map(order.sortable, batches)))
    return _unless_empty(combiner, around, ordered)


def _unless_empty(
    step: Command | Aggregate, around: Surroundings, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Hadoop keeps nothing that a reducer prints without having had any input."""
    remaining = filter(len, batches)
    if first := next(remaining, None):
        yield from step.run(around, chain([first], remaining))
