"""What the workers run for an MRJob: one phase of a step, on a new instance of the job."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.context import task
from mrfast.io.child import Child
from mrfast.io.filesystems.locations import is_local
from mrfast.io.reading.framing import Delimited
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.records import Format, Split
from mrfast.io.reading.splits import Piece
from mrfast.kernels.memory.column import Column
from mrfast.mrjob.protocol import Pair, is_pickling
from mrfast.mrjob.step import MRStep
from mrfast.plan.job_methods import each_value, same_pair, with_hooks
from mrfast.plan.streams import Bytes, Encoded, Objects, Stream
from mrfast.shuffle.fetch import Bucket
from mrfast.streaming.properties import Properties
from mrfast.streaming.reporter import Reporter
from mrfast.streaming.workspace import Workspace

if TYPE_CHECKING:
    from mrfast.mrjob.job import MRJob

LINES = Format(Delimited(b"\n"))


@dataclass(frozen=True)
class Phase:
    """A step's mapper, combiner or reducer, with all that a task needs to make the job anew."""

    job_class: type[MRJob]
    arguments: Sequence[str]
    step_num: int
    name: str
    properties: Properties
    variables: Mapping[str, str]
    script_classes: Sequence[type]
    grouped_by: Any
    """The protocol that it reads, if its groups come from the shuffle. Otherwise it gets lines."""
    sorts_values: bool
    gives_json_pairs: bool = False
    """Whether it gives what the shuffle would make of its lines of JSON, in place of those."""

    def splitter(self) -> Function:
        """Returns the function that makes a line into the key and value that are shuffled."""
        split = partial(_parsed, self.grouped_by._read_value) if self.grouped_by else _at_tab
        return partial(_with_order, split) if self.sorts_values else split

    def run(self, workspace: Workspace, partition: int, stream: Stream) -> Stream:
        """Returns the output lines, given the input lines or, after a shuffle, their groups."""
        self._enter(workspace, partition)
        job = self.job_class([*self.arguments, f"--{self.name}", f"--step-num={self.step_num}"])
        step = job.steps()[self.step_num]
        if self.name != "mapper":
            if self.sorts_values:
                stream = stream.then(Transform(Verb.MAP_VALUES, _without_order))
            if not self.grouped_by:
                stream = stream.then(Transform(Verb.FLAT_MAP, _lines_of))
        if command := step[f"{self.name}_cmd"]:
            return _piped(shlex.split(command) if isinstance(command, str) else command, stream)
        if pre_filter := step[f"{self.name}_pre_filter"]:
            # The status 1 is no failure, since `grep` gives it if nothing matches.
            script = f"({pre_filter}\n) || {{ status=$?; [ $status = 1 ] || exit $status; }}"
            stream = _piped(["/bin/sh", "-c", script], stream)
        read, write = job.pick_protocols(self.step_num, self.name)
        encode = _as_shuffled_json if self.gives_json_pairs else partial(_written, write)
        return self._outputs(job, step, read, write, stream).then(Transform(Verb.MAP, encode))

    def _outputs(
        self, job: MRJob, step: MRStep, read: Function, write: Function, stream: Stream
    ) -> Stream:
        function = function_of(step, self.name)
        if self.grouped_by:
            stream = stream.then(Transform(Verb.MAP, partial(_decoding_key, self.grouped_by)))
            function = partial(_with_iterator, function)
        elif not (self.name == "mapper" and step["mapper_raw"]):
            stream = stream.then(Transform(Verb.MAP, partial(_parsed, read)))
        if self.name != "mapper" and not self.grouped_by:
            on_runs = job.reduce_pairs if self.name == "reducer" else job.combine_pairs
            run = partial(on_runs, step_num=self.step_num)
            return stream.then(Transform(Verb.MAP_PARTITIONS, run, obstacle="has its own protocol"))
        init, final = step[f"{self.name}_init"], step[f"{self.name}_final"]
        transform = with_hooks(Transform(Verb.EMIT, function), init, final)
        if is_pickling(write):
            # A pickle shows which equal objects are the same one, and compiled code forgets that.
            transform = replace(transform, obstacle="yields to a pickle protocol")
        return stream.then(transform)

    def _enter(self, workspace: Workspace, partition: int) -> None:
        """Gives the task the folder and the environment that it has under mrjob, until it ends."""
        until_end = task().cleanup.enter_context
        task_id = f"{workspace.job_id}_{self.name}_{self.step_num:04}_{partition}"
        properties = self.properties | {
            "mapreduce.task.id": f"task_{task_id}",
            "mapreduce.task.attempt.id": f"attempt_{task_id}_{task().attempt}",
            "mapreduce.task.ismap": str(self.name == "mapper").lower(),
            "mapreduce.task.partition": partition,
        }
        until_end(_environment(properties.environment() | dict(self.variables)))
        if workspace.parts:
            folder, _ = until_end(workspace.task_folders())
            until_end(_working_in(folder))
        # Pickle finds a class by its name, and workers do not run the script.
        for kind in self.script_classes:
            setattr(sys.modules["__main__"], kind.__name__, kind)


def function_of(step: MRStep, phase: str) -> Function:
    """Returns the function that a phase calls on each pair or group."""
    if phase == "mapper":
        return step["mapper_raw"] or step["mapper"] or same_pair
    return step[phase] or each_value


# Sources


def read_lines(read: Callable[[list[Piece]], Stream], pieces: list[Piece]) -> Stream:
    """Opens a partition of at most one split, and names that in the task's environment."""
    for piece in pieces:
        uri = f"file://{piece.name}" if is_local(piece.name) else piece.name
        settings: dict[str, object] = {"mapreduce.map.input.file": uri}
        if isinstance(piece, Split):
            length = (piece.stop or piece.file.size or 0) - piece.start
            settings |= {"mapreduce.map.input.start": piece.start}
            settings |= {"mapreduce.map.input.length": length}
        task().cleanup.enter_context(_environment((Properties() | settings).environment()))
    return read(pieces)


def local_paths(files: list[InputFile]) -> Stream:
    """Gives a (path, URI) pair for each file. One that is not local is copied first."""
    pairs = []
    for file in files:
        task().file = file.name
        task().metrics.records_in += 1
        path = str(file.location)
        if not is_local(file.location):
            folder = task().cleanup.enter_context(TemporaryDirectory())
            path = os.path.join(folder, os.path.basename(path))
            with open_input(file) as content, open(path, "wb") as copy:
                shutil.copyfileobj(content, copy)
        pairs.append((path, str(file.location)))
    return Objects(pairs)


def as_one_bucket(stream: Encoded) -> list[Bucket]:
    """Lets a reducer's operator sort and group a map task's own output, for a combiner."""
    return [stream.batches]


# Functions of one record, which are compiled with the user's


def _parsed(read: Function, line: bytes) -> Any:
    return read(line.rstrip(b"\r\n"))


def _written(write: Function, pair: Pair) -> Any:
    key, value = pair
    return write(key, value)


def _as_shuffled_json(pair: Pair) -> Pair:
    key, value = pair
    encoded = json.dumps(key).encode()
    return encoded, value if type(value) in (int, float) else json.loads(json.dumps(value))


def _at_tab(line: bytes) -> Pair:
    key, tab, value = line.partition(b"\t")
    return key, tab + value


def _lines_of(group: Pair) -> Iterator[bytes]:
    key, rests = group
    for rest in rests:
        yield key + rest


def _decoding_key(protocol: Any, group: Pair) -> Pair:
    key, values = group
    return protocol._loads(key), values


def _with_order(split: Function, line: bytes) -> Pair:
    key, value = split(line)
    return key, (line[len(key) :], value)


def _without_order(values: Iterable[Pair]) -> Iterator[Any]:
    for _, value in values:
        yield value


def _with_iterator(function: Function, key: Any, values: Iterable[Any]) -> Any:
    return function(key, iter(values))


def _piped(command: Sequence[str], stream: Stream) -> Stream:
    def lines() -> Iterator[Column]:
        log = Reporter(b"reporter:", shows_status=False)
        with Child(command, stream.as_bytes(b"\n"), log=log) as child:
            yield from child.records(LINES)

    return Bytes(lines())


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    """Makes it the working folder, and lets modules be imported from it."""
    sys.path.insert(0, folder)
    try:
        with chdir(folder):
            yield
    finally:
        sys.path.remove(folder)
