"""Translates an MRStep into a plan, with the shuffle and the operators of a Job.

Each phase takes and gives lines of bytes, as under Hadoop Streaming, and the shuffle sorts them by
the bytes before the first tab. That is what gives mrjob's output in mrjob's order. Within a task,
the compiler fuses the protocols with the user's function.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from mrfast import shipping
from mrfast.api.dataset import Dataset
from mrfast.api.step import Step
from mrfast.compiler.chains.folds import fold_of_reducer
from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.io.reading.listing import list_files
from mrfast.mrjob import tasks
from mrfast.mrjob.protocol import BytesProtocol, JSONProtocol, TextProtocol, is_pickling
from mrfast.mrjob.tasks import LINES, Phase
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.reducers import fold_by_key
from mrfast.plan.sources import ReadFiles, describe_read
from mrfast.plan.stages import Part, Pipeline
from mrfast.plan.streams import Objects
from mrfast.runtime.engine import current_engine
from mrfast.streaming.properties import Properties
from mrfast.streaming.side_files import SideFile
from mrfast.streaming.workspace import Shipment, Workspace

if TYPE_CHECKING:
    from mrfast.mrjob.job import MRJob


# With these, the text before the tab decides the key, and the shuffle can carry decoded values.
_GROUPED_BY_SHUFFLE = (JSONProtocol, TextProtocol, BytesProtocol)


class StepPlanner:
    """Plans the steps of one run of a job."""

    def __init__(
        self, job: MRJob, arguments: list[str], sides: list[SideFile], inputs: list[str]
    ) -> None:
        self._job, self._arguments, self._sides, self._inputs = job, arguments, sides, inputs
        self._steps = job.steps()
        self._id = f"{type(job).__name__}.{os.urandom(6).hex()}"
        self._sorts_values = bool(job.sort_values())

    def plan(self, number: int, earlier: Dataset[bytes] | None) -> Dataset[bytes]:
        """Returns a step's output, given that of the step before it."""
        step = self._steps[number]
        phases = step.phases(number)
        if earlier:
            node = earlier._node
        else:
            node = (_WholeFiles if step["mapper_raw"] else _FileSplits)(self._inputs)
        if "mapper" in phases:
            mapper = self._phase(number, "mapper")
            node = self._run(replace(mapper, gives_json_pairs=self._shuffles_json(number)), node)
        fold = None
        if "combiner" in phases and not (fold := self._combiner_as_fold(number)):
            combiner = self._phase(number, "combiner")
            shuffle = self._shuffle(combiner, node)
            in_one_bucket = Apply(shuffle.parents[0], Operator("", tasks.as_one_bucket))
            node = self._run(combiner, Apply(in_one_bucket, shuffle.reducer))
        if "reducer" in phases:
            reducer = self._phase(number, "reducer")
            shuffle = self._shuffle(reducer, node)
            node = Exchange(shuffle.parents, shuffle.partitioning, shuffle.reducer, fold)
            node = self._run(reducer, node)
        return Dataset(node)

    def _phase(self, number: int, name: str) -> Phase:
        job = self._job
        settings = (
            job.jobconf() | (job.options.jobconf or {}) | (self._steps[number]["jobconf"] or {})
        )
        texts = {n: str(v).lower() if isinstance(v, bool) else v for n, v in settings.items()}
        return Phase(
            type(job),
            self._arguments,
            number,
            name,
            Properties() | texts | {"mapreduce.job.id": self._id},
            job.options.cmdenv or {},
            self._script_classes(),
            None if name == "mapper" else self._grouping_protocol(number, name),
            self._sorts_values,
        )

    def _run(self, phase: Phase, source: Node) -> Node:
        step = self._steps[phase.step_num]
        command = step[f"{phase.name}_cmd"]
        function = None if command else tasks.function_of(step, phase.name)
        label = labelled(phase.name, function) if function else f"{phase.name}({command})"
        return _RunPhase(source, Shipment(self._sides), phase, label)

    def _shuffle(self, phase: Phase, lines: Node) -> Exchange:
        """Returns the shuffle that groups lines for a combiner or a reducer."""
        is_keyed = isinstance(lines, _RunPhase) and lines.phase.gives_json_pairs
        keyed = lines if is_keyed else Apply(lines, _converting(phase.splitter()))
        step = Step(
            reducers=phase.properties.number("mapreduce.job.reduces", 0) or None,
            total_order=True,
            sort_value=itemgetter(0) if self._sorts_values else None,
        )
        shuffle = step._grouped(keyed, None)
        assert isinstance(shuffle, Exchange)
        return shuffle

    def _grouping_protocol(self, number: int, phase: str) -> Any:
        """Returns the protocol that a phase reads, if the shuffle's groups are the phase's own."""
        step = self._steps[number]
        if step[f"{phase}_cmd"] or step[f"{phase}_pre_filter"]:
            return None
        read, _ = self._job.pick_protocols(number, phase)
        protocol = getattr(read, "__self__", None)
        return protocol if type(protocol) in _GROUPED_BY_SHUFFLE else None

    def _shuffles_json(self, number: int) -> bool:
        """Whether a step's phases hand each other only unsorted values, as JSON."""
        step = self._steps[number]
        _, *later = phases = step.phases(number)
        if not (later and current_engine().settings.tuning.record_fast_paths):
            return False
        if self._sorts_values or any(step[f"{phase}_cmd"] for phase in phases):
            return False
        writes = (self._job.pick_protocols(number, phase)[1] for phase in phases[:-1])
        protocols = [getattr(write, "__self__", None) for write in writes]
        protocols += [self._grouping_protocol(number, phase) for phase in later]
        return all(type(protocol) is JSONProtocol for protocol in protocols)

    def _combiner_as_fold(self, number: int) -> Operator | None:
        """Returns a kernel that does the combiner's work, if that is `sum`, `min` or `max`."""
        step = self._steps[number]
        has_hooks = step["combiner_init"] or step["combiner_final"]
        if has_hooks or "reducer" not in step.phases(number) or not self._shuffles_json(number):
            return None
        fold = fold_of_reducer(step["combiner"])
        return fold_by_key(fold, is_combiner=True) if fold else None

    def _script_classes(self) -> list[type]:
        """Returns the script's classes that a pickle protocol may meet, to be sent to the tasks."""
        kinds = set(shipping.pack(type(self._job), what="the job").classes)
        if not self._steps[0]["mapper_cmd"] and is_pickling(
            self._job.pick_protocols(0, "mapper")[0]
        ):
            kinds.update(k for k in vars(sys.modules["__main__"]).values() if isinstance(k, type))
        return [kind for kind in kinds if kind.__module__ == "__main__"]


class _FileSplits(ReadFiles):
    """Reads lines, with a partition for each split, so that no mapper sees two files."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("read", tuple(names), LINES)

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        flow = super().expand(runner)
        splits = [[piece] for part in flow.parts for piece in part.input.pieces()] or [[]]
        return replace(
            flow,
            pipeline=Pipeline(partial(tasks.read_lines, flow.pipeline.source)),
            parts=[Part(*numbered) for numbered in enumerate(splits)],
            sample_part=None,
        )


class _WholeFiles(Node):
    """Gives each input file's local path and its URI, for `mapper_raw`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self.label = names, describe_read("list", names)

    def input_names(self) -> Sequence[str]:
        return self._names

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        files = list_files(self._names)
        nbytes = sum(file.size or 0 for file in files)
        inputs = [[file] for file in files] or [[]]
        return Flow.reading(tasks.local_paths, inputs, Objects, nbytes, self.label)


class _RunPhase(Node):
    """Runs a mapper, combiner or reducer on each partition, in a folder with the job's files."""

    calls_user_code = True

    def __init__(self, source: Node, shipment: Shipment, phase: Phase, label: str) -> None:
        self.parents, self.phase, self.label = (source, shipment), phase, label

    def functions(self) -> object:
        return self.phase

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        source, shipped = flows
        job_id = self.phase.properties.text("mapreduce.job.id")
        workspace = Workspace(job_id, runner.temp_dir, shipped.pipeline, shipped.parts)
        run = partial(self.phase.run, workspace)
        operator = Operator(self.label, run, calls_user_code=True, numbered=True)
        return source.then(operator).with_side_inputs(shipped.inputs)


def _converting(function: Function) -> Operator:
    return Operator("", transform=Transform(Verb.MAP, function))
