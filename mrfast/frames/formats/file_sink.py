"""The sink of a Frame's last stage, when its rows are written to files or printed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import task
from mrfast.frames.formats.cells import to_text
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.operators.batches import slices, working_bytes
from mrfast.frames.relations.repartitioning import GroupByFolder, has_chosen_partitions
from mrfast.frames.relations.streams import record_batches, table_step
from mrfast.io.writing.partition_folders import place_for
from mrfast.io.writing.parts import PartFile, PartWriter
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.sinks import write_folders
from mrfast.plan.streams import Stream

FileEncoder = Callable[[pa.Schema, Iterable[pa.RecordBatch]], Iterable[Any]]
"""Gives the content of a file that holds the batches."""


def in_folder_order(node: Node, schema: pa.Schema, keys: Sequence[str]) -> Node:
    """Brings each folder's rows together. Partitions that the user chose are kept."""
    sortable = pa.schema([_sortable(field) if field.name in keys else field for field in schema])
    typed = Apply(node, table_step("", partial(map, partial(_with_types, schema=sortable))))
    return GroupByFolder(typed, sortable, keys, shuffle=not has_chosen_partitions(node))


def write_tables(
    encode: FileEncoder,
    header: bytes,
    schema: pa.Schema,
    keys: Sequence[str],
    writer: PartWriter,
    stream: Stream,
) -> list[PartFile]:
    """Writes a task's rows as one part file or, with partition `keys`, as one in each folder.

    With `keys`, the rows must come from `in_folder_order`.
    """
    batches = _counted(record_batches(stream))
    if not keys:
        return [writer.write(chain([header], encode(schema, batches)))]
    stored = pa.schema([field for field in schema if field.name not in keys])
    runs = (run for batch in batches for run in _folder_runs(batch, keys))
    return write_folders(writer, runs, lambda run: chain([header], encode(stored, run)))


def print_tables(
    encode: FileEncoder, header: bytes, schema: pa.Schema, stream: Stream
) -> Iterable[Any]:
    """Encodes a task's share of a single output. Only the first task includes the header."""
    batches = (piece for b in record_batches(stream) for piece in slices(b, working_bytes()))
    return chain([] if task().index else [header], encode(schema, batches))


def _sortable(key: pa.Field) -> pa.Field:
    """The field by which a partition key is sorted.

    Some keys are sorted as text. For example, 0.0 and -0.0 are equal, but name two folders.
    """
    as_text = pa.types.is_floating(key.type) or pa.types.is_null(key.type) or is_uuid(key.type)
    return key.with_type(pa.string()) if as_text else key


def _with_types(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [
        to_text(column) if is_uuid(column.type) and column.type != kind else column.cast(kind)
        for column, kind in zip(batch.columns, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _folder_runs(
    batch: pa.RecordBatch, keys: Sequence[str]
) -> Iterator[tuple[tuple[str, str], Any]]:
    """Yields ((folder, file name tag), rows) for each run of rows with equal partition keys."""
    ends = {end for key in keys for end in pc.run_end_encode(batch[key]).run_ends.to_pylist()}
    rows = batch.drop_columns(keys)
    for start, stop in pairwise([0, *sorted(ends)]):
        values = [to_text(batch[key][start : start + 1])[0].as_py() for key in keys]
        yield place_for(keys, values), rows[start:stop]


def _counted(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    metrics = task().metrics
    for batch in batches:
        metrics.records_out += len(batch)
        yield from slices(batch, 4 * working_bytes())
