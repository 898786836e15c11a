"""Between a Frame's rows and a Dataset's Python records."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import abbreviate
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.columns import column_error
from mrfast.frames.interchange.objects import CONVERSION_ERRORS, from_objects, to_objects
from mrfast.frames.kernels.transpose import gather
from mrfast.frames.kernels.vectors import column_as_array
from mrfast.frames.operators.batches import resized, slices
from mrfast.frames.relations.streams import Tables, record_batches
from mrfast.kernels.memory.column import Column
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator
from mrfast.plan.streams import Objects, Stream, Text


def tabulating(parent: Node, schema: pa.Schema | None) -> Node:
    """When no schema is given, each batch may have different column types."""
    return Apply(
        parent, Operator("to_frame", partial(_tabulated, schema), Tables, calls_user_code=True)
    )


def as_records(parent: Node, label: str, records: Callable[[pa.RecordBatch], Any]) -> Node:
    return Apply(parent, Operator(label, partial(_as_records, records)))


def as_dicts(batch: pa.RecordBatch) -> Iterable[dict[str, Any]]:
    names = batch.schema.names
    return (dict(zip(names, row, strict=True)) for row in _tuples(batch.columns, len(batch)))


def as_pairs(widths: Sequence[int | None], batch: pa.RecordBatch) -> Iterable[Any]:
    """The key and the value each take so many columns as a tuple or, for None, one as it is."""
    columns = iter(batch.columns)
    key, value = (
        to_objects(next(columns)) if width is None else _tuples(islice(columns, width), len(batch))
        for width in widths
    )
    return zip(key, value, strict=True)


def _tuples(columns: Iterable[pa.Array], count: int) -> Iterable[tuple[Any, ...]]:
    lists = list(map(to_objects, columns))
    return zip(*lists, strict=True) if lists else [()] * count


def _as_records(records: Callable[[pa.RecordBatch], Any], stream: Stream) -> Stream:
    # As objects, rows take many times the room.
    nbytes = task().batch_bytes
    pieces = (piece for batch in record_batches(stream) for piece in slices(batch, nbytes))
    return Objects(chain.from_iterable(map(records, pieces)))


def _tabulated(schema: pa.Schema | None, stream: Stream) -> Stream:
    one_string = pa.schema({"value": pa.string()}) if schema is None else schema
    if isinstance(stream, Text) and one_string.types in ([pa.string()], [pa.large_string()]):
        return Tables(resized(_lines(one_string, column) for column in stream.columns))
    return Tables(resized(_gathered(schema, iter(stream))))


def _lines(schema: pa.Schema, lines: Column) -> pa.RecordBatch:
    return schemas.conformed(pa.record_batch([column_as_array(lines)], schema.names), schema)


def _gathered(schema: pa.Schema | None, records: Iterator[Any]) -> Iterator[pa.RecordBatch]:
    fields_of = partial(_fields, names=None if schema is None else schema.names)
    width = 0 if schema is None else len(schema)
    while (some := gather(records, task().batch_bytes, width, fields_of))[1]:
        yield _table_of(*some, schema)


def _table_of(
    columns: Mapping[str, list[Any]], count: int, schema: pa.Schema | None
) -> pa.RecordBatch:
    kinds = dict.fromkeys(columns) if schema is None else {f.name: f.type for f in schema}
    if extra := [name for name in columns if name not in kinds]:
        raise ValueError(f"a record has the field {extra[0]!r}, which is not in the schema")
    arrays = [_array(name, columns.get(name) or [None] * count, kinds[name]) for name in kinds]
    fields = pa.schema(zip(kinds, (array.type for array in arrays), strict=True))
    return schemas.record_batch(arrays, fields, count)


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


def _array(name: str, values: list[Any], kind: pa.DataType | None) -> pa.Array:
    try:
        return from_objects(values, kind)
    except CONVERSION_ERRORS as error:
        raise column_error(name, kind, error) from None
