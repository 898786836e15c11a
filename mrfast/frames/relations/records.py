"""Converts between a Frame's rows and a Dataset's records."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from mrfast.compiler.chains.outputs import Output
from mrfast.compiler.machine.rows import Rows
from mrfast.compiler.transforms import Ending, Shape
from mrfast.context import task
from mrfast.errors import abbreviate
from mrfast.frames.compiled.arrow_rows import is_readable
from mrfast.frames.compiled.column_sinks import GatheredColumn, TableSink
from mrfast.frames.compiled.layouts import PairLayout, RecordLayout
from mrfast.frames.compiled.results import built
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.columns import column_error
from mrfast.frames.interchange.objects import CONVERSION_ERRORS
from mrfast.frames.kernels.vectors import column_as_array
from mrfast.frames.operators.batches import record_batch, resized, slices
from mrfast.frames.relations.streams import Tables, record_batches
from mrfast.kernels.memory.column import Column
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Stream, Text

_ENDING = Ending(Shape.RECORD)


def tabulating(parent: Node, schema: pa.Schema | None) -> Node:
    """The records as rows. When no schema is given, each batch may have different column types."""
    run = partial(_tabulated, schema)
    return Apply(parent, Operator("to_frame", run, Tables, calls_user_code=True, ending=_ENDING))


def as_records(parent: Node, schema: pa.Schema, label: str, layout: RecordLayout) -> Node:
    """The rows as records. `schema` decides whether compiled functions read them from Arrow."""
    stream_type: type[_BoxedRows] = _BoxedRows
    if all(map(is_readable, schema.types)):
        stream_type = _NativePairs if isinstance(layout, PairLayout) else _NativeRows
    return Apply(parent, Operator(label, partial(stream_type, layout), stream_type))


class _BoxedRows(Stream):
    """A Frame's rows, as Python objects."""

    def __init__(self, layout: RecordLayout, tables: Stream) -> None:
        self._layout, self._tables = layout, tables

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._layout.objects, self._pieces()))

    def _pieces(self) -> Iterator[pa.RecordBatch]:
        # As objects, rows take many times the room.
        nbytes = task().batch_bytes
        return (piece for batch in record_batches(self._tables) for piece in slices(batch, nbytes))


class _NativeRows(_BoxedRows):
    """Rows that the machine can also read straight from their columns."""

    is_objects = False

    def rows(self) -> Iterable[Rows]:
        return map(self._layout.rows, self._pieces())


class _NativePairs(_NativeRows):
    are_pairs = True


def _tabulated(schema: pa.Schema | None, stream: Stream) -> Stream:
    one_string = pa.schema({"value": pa.string()}) if schema is None else schema
    if isinstance(stream, Text) and one_string.types in ([pa.string()], [pa.large_string()]):
        return Tables(resized(_lines(one_string, column) for column in stream.columns))
    return Tables(resized(_gathered(schema, stream)))


def _lines(schema: pa.Schema, lines: Column) -> pa.RecordBatch:
    return schemas.conformed(pa.record_batch([column_as_array(lines)], schema.names), schema)


def _gathered(schema: pa.Schema | None, records: Stream) -> Iterator[pa.RecordBatch]:
    fields_of = partial(_fields, names=None if schema is None else schema.names)
    sink = TableSink(task().batch_bytes, 0 if schema is None else len(schema), fields_of)
    for columns, count in records.run(Output(_ENDING, lambda: sink, sink.put_objects)):
        yield _table_of(columns, count, schema)
    for columns, count in sink.finish():
        yield _table_of(columns, count, schema)


def _table_of(
    columns: Mapping[str, GatheredColumn], count: int, schema: pa.Schema | None
) -> pa.RecordBatch:
    kinds = dict.fromkeys(columns) if schema is None else {f.name: f.type for f in schema}
    if extra := [name for name in columns if name not in kinds]:
        raise ValueError(f"a record has the field {extra[0]!r}, which is not in the schema")
    arrays = [
        _array(name, columns[name], kind) if name in columns else pa.nulls(count, kind)
        for name, kind in kinds.items()
    ]
    fields = pa.schema(zip(kinds, (array.type for array in arrays), strict=True))
    return record_batch(arrays, fields, count)


def _fields(record: Any, names: Sequence[str] | None) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        return record
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return dataclasses.asdict(record)
    if hasattr(record, "_fields"):
        return dict(zip(record._fields, record, strict=True))
    is_row = isinstance(record, tuple) or (isinstance(record, list) and names and len(names) > 1)
    values = record if is_row else [record]
    if names is None:
        names = [f"_{place + 1}" for place in range(len(values))] if is_row else ["value"]
    if len(values) != len(names):
        raise ValueError(f"the schema has {len(names)} columns, unlike {abbreviate(record)}")
    return dict(zip(names, values, strict=True))


def _array(name: str, column: GatheredColumn, kind: pa.DataType | None) -> pa.Array:
    try:
        return built(column, kind)
    except CONVERSION_ERRORS as error:
        raise column_error(name, kind, error) from None
