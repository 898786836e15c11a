"""Runs TRANSFORM: each partition's rows go through a command, as lines of text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import pyarrow as pa

from mrfast.frames.api.frame import Frame, combined
from mrfast.frames.formats.hive.printing import flattened
from mrfast.frames.formats.hive.serde import SerDe
from mrfast.frames.relations.basic import Batches, Relation, selected
from mrfast.frames.relations.streams import Tables, table_step
from mrfast.hive.script.statements import TransformClause
from mrfast.hive.warehouse.definitions import Table, TableName, schema_of
from mrfast.hive.warehouse.storage import serde_for
from mrfast.io.child import Child
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.streaming.side_files import SideFile
from mrfast.streaming.workspace import Shipment, Workspace


def transformed(transform: TransformClause, side_files: Sequence[SideFile], rows: Frame) -> Frame:
    """The Frame of what the command prints."""
    name = TableName("", "TRANSFORM")
    writer = serde_for(Table(name, storage=transform.input), is_export=True)
    reader = serde_for(Table(name, transform.columns, storage=transform.output))
    pipe = _Pipe(transform.command, writer, reader, schema_of(transform.columns))
    return combined(partial(_Piped, pipe, side_files), rows)


@dataclass(frozen=True)
class _Pipe:
    """The part that runs in a task."""

    command: Sequence[str]
    writer: SerDe
    reader: SerDe
    schema: pa.Schema
    workspace: Workspace | None = None
    """The folder with the files of ADD FILE. Without any, the command runs in the current one."""

    def __call__(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        remaining = filter(len, batches)
        if (first := next(remaining, None)) is None:
            return
        feed = map(self._lines, chain([first], remaining))
        here = nullcontext((os.getcwd(), ""))
        with self.workspace.task_folders() if self.workspace else here as (folder, _):
            own = os.path.join(folder, self.command[0])
            program = own if os.path.isfile(own) else None
            with Child(self.command, feed, folder=folder, program=program) as child:
                lines = child.records(self.reader.lines)
                yield from self.reader.batches(lines, self.schema, self.schema)

    def _lines(self, rows: pa.RecordBatch) -> pa.Buffer:
        """Hive gives a command nested values as JSON."""
        texts = pa.record_batch(list(map(flattened, rows.columns)), rows.schema.names)
        return self.writer.rendered(texts)


class _Piped(Relation):
    is_costly = True

    def __init__(self, pipe: _Pipe, side_files: Sequence[SideFile], source: Relation) -> None:
        self.inputs, self.schema, self._pipe, self._files = (source,), pipe.schema, pipe, side_files
        self._columns = source.schema.names

    def with_inputs(self, inputs: Sequence[Relation], wanted: Iterable[str]) -> Relation:
        return _Piped(self._pipe, self._files, selected(inputs[0], self._columns))

    def lower(self, *parents: Node) -> Node:
        return _PipeNode(parents[0], self._pipe, self._files)


class _PipeNode(Node):
    stream_type, calls_user_code = Tables, True

    def __init__(self, parent: Node, pipe: _Pipe, side_files: Sequence[SideFile]) -> None:
        self.parents, self._pipe, self._has_files = (parent, Shipment(side_files)), pipe, side_files
        self.label = f"transform({' '.join(pipe.command)})"

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        (rows, shipped), pipe = flows, self._pipe
        if self._has_files:
            workspace = Workspace(
                os.urandom(8).hex(), runner.temp_dir, shipped.pipeline, shipped.parts
            )
            pipe = replace(pipe, workspace=workspace)
        piped = rows.then(table_step(self.label, pipe, calls_user_code=True))
        return replace(piped.with_side_inputs(shipped.inputs), layout=None)
