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
    """The identity mapper. Where input keys are ignored, it splits each line as for `cat`."""

    input_format: LineFormat
    output_format: LineFormat

    def run(self, context: CommandEnvironment, batches: Iterable[Batch]) -> Iterator[Batch]:
        if self.input_format.separator is None:
            return (self.output_format.parse(batch.keys) for batch in batches)
        return iter(batches)


@dataclass(frozen=True)
class MapTask:
    """What a map task does: read, map, combine, and route the rows to their reducers."""

    source: InputFormat
    mapper: Command | Identity
    combiner: Command | AggregateReducer | None
    routing: Routing | None
    """None if there are no reducers."""

    @property
    def collapses(self) -> bool:
        """Whether repeated rows can be run-length encoded.

        The encoding needs values without LF, which only a command's output guarantees. It also
        reorders different keys, so they must not compare as equal, as they can with `-k` options.
        """
        is_plain = self.routing is not None and not self.routing.order.ranges
        return is_plain and isinstance(self.mapper, Command) and not self.combiner

    def run(self, job: CommandEnvironment, part: tuple[int, Sequence[MapSplit]]) -> BytePairs:
        """Runs one map task, given its number and its splits."""
        number, splits = part
        own = {} if self.source.combines_files else splits[0].settings()
        context = job._replace(properties=job.properties | own).for_task(True, number)
        records = (batch for split in splits for batch in self.source.records(split.records))
        batches = self.mapper.run(context, records)
        if self.routing is None:
            return BytePairs(batches)
        if isinstance(self.combiner, AggregateReducer):
            return BytePairs(combine(self.combiner, self.routing.routed(batches)))
        if self.combiner:
            batches = _combined(self.combiner, context, self.routing.order, batches)
        return BytePairs(self.routing.routed(collapse(batches) if self.collapses else batches))


@dataclass(frozen=True)
class ReduceTask:
    """What a reduce task does: restore the sorted rows, and pipe them through the reducer."""

    routing: Routing
    reducer: Command | AggregateReducer | None
    collapsed: bool

    def run(self, job: CommandEnvironment, stream: BytePairs) -> BytePairs:
        """Runs one reduce task."""
        batches = self.routing.original(stream.batches)
        if self.collapsed:
            batches = expand(batches)
        if self.reducer is None:
            return BytePairs(batches)
        return BytePairs(_unless_empty(self.reducer, job.for_task(False, task().index), batches))


class MapSide(Node):
    """The plan node that lists and splits the input, and runs the map tasks."""

    stream_type, label, calls_user_code = BytePairs, "map", True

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
        counted = self._properties | {
            "mapreduce.job.maps": len(splits),
            "mapreduce.input.fileinputformat.numinputfiles": len(files),
        }
        run = partial(self._work.run, _environment(runner, shipped, counted))
        label = "map > combine" if self._work.combiner else "map"
        flow = Flow.reading(run, enumerate(splits), BytePairs, sum(map(weight, files)), label)
        holds_memory = self._work.collapses or self._work.combiner is not None
        flow = replace(flow, is_cheap=False, memory_consumers=int(holds_memory))
        return flow.with_side_inputs(shipped.inputs)


class ReduceSide(Node):
    """The plan node that runs the reducer on each sorted partition."""

    stream_type, label, calls_user_code = BytePairs, "reduce", True

    def __init__(
        self, sorted_rows: Node, work: ReduceTask, shipment: Shipment, properties: Properties
    ) -> None:
        self.parents, self._work, self._properties = (sorted_rows, shipment), work, properties

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        rows, shipped = flows
        run = partial(self._work.run, _environment(runner, shipped, self._properties))
        flow = rows.then(Operator(self.label, run, BytePairs, calls_user_code=True))
        return flow.with_side_inputs(shipped.inputs)


def _environment(runner: Runner, shipped: Flow, properties: Properties) -> CommandEnvironment:
    job_id = properties.text("mapreduce.job.id")
    return CommandEnvironment(
        Workspace(job_id, runner.temp_dir, shipped.pipeline, shipped.parts), properties
    )


def _combined(
    combiner: Command, context: CommandEnvironment, order: HadoopOrder, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Runs a combiner command on a map task's sorted output.

    The engine's combiner folds values in a hash table. A command instead needs its input sorted.
    """
    ordered = map(order.original, sort_batches(map(order.sortable, batches)))
    return _unless_empty(combiner, context, ordered)


def _unless_empty(
    step: Command | AggregateReducer, context: CommandEnvironment, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Runs a step only if it has input. Hadoop drops what a reducer prints without any."""
    remaining = filter(len, batches)
    if first := next(remaining, None):
        yield from step.run(context, chain([first], remaining))
