"""A Hadoop Streaming job: checks all of its flags and settings, builds its plan and runs it."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from mrfast.context import KB
from mrfast.io.filesystems.locations import locate, without_secrets
from mrfast.io.hadoop import CODEC_CLASSES, file_system_uri, from_hadoop, to_hadoop, user_name
from mrfast.kernels.memory.buffer import Buffer
from mrfast.plan.nodes import Node
from mrfast.plan.shuffles import reducers
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.sinks import write_parts
from mrfast.plan.streams import Stream
from mrfast.runtime import jobs
from mrfast.streaming.aggregate import AggregateReducer
from mrfast.streaming.commands import Command, split_command
from mrfast.streaming.inputs import InputFormat
from mrfast.streaming.keys import HadoopOrder, Routing
from mrfast.streaming.lines import KEY_ONLY, BytePairs, LineFormat
from mrfast.streaming.partitioning import ByReducer
from mrfast.streaming.properties import Properties, looks_like_class, no_such_class, simple_name
from mrfast.streaming.side_files import SideFile
from mrfast.streaming.steps import Identity, MapSide, MapTask, ReduceSide, ReduceTask
from mrfast.streaming.workspace import Shipment

_MOST_REDUCERS = 100_000
"""The limit on reducers, since the names of their parts have five digits."""
_LONGEST = 16 * KB
"""A longer list of inputs is not exported, since the system limits the size of an environment."""
_ATTEMPTS, _TIMEOUT_MS = 4, 600_000
_DEFAULTS = {
    "mapred.input.format.class": "org.apache.hadoop.mapred.TextInputFormat",
    "mapreduce.job.name": "streamjob",
    "mapreduce.job.queuename": "default",
    "mapreduce.map.maxattempts": _ATTEMPTS,
    "mapreduce.reduce.maxattempts": _ATTEMPTS,
    "mapreduce.task.timeout": _TIMEOUT_MS,
}
"""Hadoop's defaults for those settings that commands see even if they are not given."""
_IDENTITIES = ("IdentityMapper", "IdentityReducer")


@dataclass(frozen=True)
class StreamingJob:
    """A job as its command line describes it."""

    inputs: Sequence[str]
    output: str
    properties: Properties
    mapper: str | None = None
    combiner: str | None = None
    reducer: str | None = None
    side_files: Sequence[SideFile] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    lazy_output: bool = False
    overwrite: bool = False
    verbose: bool = False

    def run(self) -> None:
        """Runs the job, and commits its output."""
        self.properties.java_class("mapred.output.format.class", ["TextOutputFormat"])
        plan, last_format = self._plan()
        separator = self.properties.separator("mapreduce.output.textoutputformat.separator")
        render = partial(_render, KEY_ONLY if last_format == KEY_ONLY else LineFormat(separator))
        sink = partial(write_parts, render, None, not self.lazy_output)
        jobs.write_with(plan, "streaming", sink, self.output, self.overwrite, self._compression())

    def _plan(self) -> tuple[Node, LineFormat]:
        """Returns the plan, and the line format of the last command's output."""
        source, shipment = InputFormat.of(self.properties), Shipment(self.side_files)
        mapper = self._mapper(source)
        if not self._reducers:
            work = MapTask(source, mapper, None, None)
            return MapSide(self.inputs, work, shipment, self._exported), mapper.output_format
        reducer = self._reducer()
        aggregating = isinstance(reducer, AggregateReducer)
        routing = Routing.of(
            self.properties, self._reducers, HadoopOrder.of(self.properties, aggregating)
        )
        work = MapTask(
            source, mapper, AggregateReducer() if aggregating else self._combiner(), routing
        )
        mapped = MapSide(self.inputs, work, shipment, self._exported)
        shuffled = Exchange([mapped], ByReducer(self._reducers, routing), reducers.sort(BytePairs))
        reducing = ReduceTask(routing, reducer, work.collapses)
        reduced = ReduceSide(shuffled, reducing, shipment, self._exported)
        return reduced, self._format("reduce.output") if reducer else mapper.output_format

    def _mapper(self, source: InputFormat) -> Command | Identity:
        takes, gives = self._format("map.input"), self._format("map.output")
        takes = KEY_ONLY if source.ignores_key else takes
        return self._command("mapper", self.mapper, takes, gives) or Identity(takes, gives)

    def _combiner(self) -> Command | None:
        mapped, gives = self._format("map.output"), self._format("reduce.output")
        if "stream.num.reduce.output.key.fields" not in self.properties:
            # Hadoop does not re-sort a combiner's output. Parsing it with the mapper's number of
            # key fields gives the same order.
            gives = mapped if gives.separator == mapped.separator else gives
        return self._command("combiner", self.combiner, self._format("reduce.input"), gives)

    def _reducer(self) -> Command | AggregateReducer | None:
        if self.reducer and self.reducer.lower() == "aggregate":
            return AggregateReducer()
        takes, gives = self._format("reduce.input"), self._format("reduce.output")
        return self._command("reducer", self.reducer, takes, gives)

    def _command(
        self, role: str, text: str | None, takes: LineFormat, gives: LineFormat
    ) -> Command | None:
        """Builds the command for a role, or returns None for the identity."""
        if text is None or simple_name(text) in _IDENTITIES:
            return None
        shipped = {side.name for side in self.side_files}
        if looks_like_class(text) and text not in shipped:
            raise ValueError(no_such_class(text))
        if not (words := split_command(text)):
            raise ValueError(f"-{role} needs a command")
        local = (os.path.normpath(word) for word in words if os.path.isfile(word))
        phase = "reduce" if role == "reducer" else "map"
        return Command(
            role,
            words,
            takes,
            gives,
            self.environment,
            self.properties.number(f"mapreduce.{phase}.maxattempts", _ATTEMPTS, least=1),
            self.properties.number("mapreduce.task.timeout", _TIMEOUT_MS) / 1000,
            self.properties.flag("stream.non.zero.exit.is.failure", True),
            self.verbose,
            [path for path in local if os.sep not in path and path not in shipped],
        )

    def _format(self, channel: str) -> LineFormat:
        return LineFormat.of(self.properties, channel)

    def _compression(self) -> str | None:
        name = "mapreduce.output.fileoutputformat.compress"
        if not self.properties.flag(name, False):
            return None
        return CODEC_CLASSES[self.properties.java_class(f"{name}.codec", CODEC_CLASSES)]

    @cached_property
    def _reducers(self) -> int:
        if self.reducer == "NONE":
            return 0
        if (count := self.properties.number("mapreduce.job.reduces", 1)) > _MOST_REDUCERS:
            raise ValueError(f"there can be {_MOST_REDUCERS:,} reducers at most, not {count:,}")
        return count

    @cached_property
    def _exported(self) -> Properties:
        """The settings that commands see in their environment."""
        file_system = file_system_uri(self.properties.text("fs.defaultFS"))
        home = from_hadoop("", file_system)
        inputs = ",".join(to_hadoop(locate(name)).replace(",", r"\,") for name in self.inputs)
        return self.properties.with_defaults(_DEFAULTS) | {
            "mapreduce.job.id": f"job_{time.time_ns() // 1000}_{os.getpid():04}",
            "mapreduce.job.reduces": self._reducers,
            "mapreduce.job.user.name": user_name(),
            "mapreduce.job.working.dir": to_hadoop(without_secrets(home).rstrip("/")),
            "mapreduce.input.fileinputformat.inputdir": inputs if len(inputs) < _LONGEST else None,
            "mapreduce.output.fileoutputformat.outputdir": to_hadoop(locate(self.output)),
        }


def _render(format: LineFormat, stream: Stream) -> Iterable[Buffer]:
    return format.render(stream.encoded().batches)
