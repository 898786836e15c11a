"""Users' functions of whole batches and of whole groups, and Datasets as Frames."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import pyarrow as pa

from mrfast.context import task
from mrfast.errors import abbreviate
from mrfast.kernels.batch import Batch
from mrfast.kernels.table import KeyTable
from mrfast.plan.exchange import Exchange
from mrfast.plan.frames import schemas
from mrfast.plan.frames.functions import REFUSALS
from mrfast.plan.frames.partitioning import ByColumns
from mrfast.plan.frames.relations import Batches
from mrfast.plan.frames.streams import Tables, keying, record_batches, table_reducer, table_step
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.streams import Objects, Stream
from mrfast.shuffle.frames.batches import resized, slices, weight
from mrfast.shuffle.frames.keyed import RowCodec, whole_groups
from mrfast.shuffle.grouping import group_by_hash

Function = Callable[[Any], Any]


def _as_numpy(batch: pa.RecordBatch) -> dict[str, Any]:
    arrays = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
    return dict(zip(batch.schema.names, arrays, strict=True))


FORMATS: dict[str, Function] = {
    "arrow": lambda batch: batch,
    "numpy": _as_numpy,
    "pandas": lambda batch: batch.to_pandas(),
}


def mapping_batches(parent: Node, function: Function, format: str, schema: Any) -> Node:
    """Without a schema, batches may differ in theirs. So it is with the two that follow."""
    run = partial(_map_batches, _caller(function, format, schema))
    return Apply(parent, table_step(labelled("map_batches", function), run, native=False))


def mapping_groups(
    parent: Node, codec: RowCodec, function: Function, format: str, schema: Any
) -> Node:
    run = partial(_map_groups, codec, _caller(function, format, schema))
    reducer = table_reducer(labelled("map_groups", function), run, native=False)
    encoding = dataclasses.replace(keying("", partial(map, codec.encode)), keeps_keys=False)
    return Exchange([Apply(parent, encoding)], ByColumns(None), reducer)


def tabulating(parent: Node, schema: pa.Schema | None) -> Node:
    return Apply(parent, Operator("to_frame", partial(_tabulated, schema), Tables))


def conforming(parent: Node, schema: pa.Schema) -> Node:
    return Apply(parent, table_step("", partial(map, partial(schemas.conformed, schema=schema))))


def schemas_of(stream: Stream) -> list[pa.Schema]:
    return list(dict.fromkeys(batch.schema for batch in record_batches(stream)))


def as_records(parent: Node, label: str, records: Callable[[pa.RecordBatch], Any]) -> Node:
    return Apply(parent, Operator(label, partial(_as_records, records), native=True))


def as_dicts(batch: pa.RecordBatch) -> Iterable[dict[str, Any]]:
    names = batch.schema.names
    return (dict(zip(names, row, strict=True)) for row in _tuples(batch.columns, len(batch)))


def as_pairs(widths: Sequence[int | None], batch: pa.RecordBatch) -> Iterable[Any]:
    """The key and the value each take so many columns as a tuple or, for None, one as it is."""
    columns = iter(batch.columns)
    key, value = (
        next(columns).to_pylist() if width is None else _tuples(islice(columns, width), len(batch))
        for width in widths
    )
    return zip(key, value, strict=True)


def _tuples(columns: Iterable[pa.Array], count: int) -> Iterable[tuple[Any, ...]]:
    lists = [column.to_pylist() for column in columns]
    return zip(*lists, strict=True) if lists else [()] * count


def _as_records(records: Callable[[pa.RecordBatch], Any], stream: Stream) -> Stream:
    # As objects, rows take many times the room.
    nbytes = task().batch_bytes
    pieces = (piece for batch in record_batches(stream) for piece in slices(batch, nbytes))
    return Objects(chain.from_iterable(map(records, pieces)))


def _caller(function: Function, format: str, schema: Any) -> Callable[[Any], Batches]:
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    return partial(_call, function, format, schema)


def _call(function: Function, format: str, schema: Any, batch: pa.RecordBatch) -> Batches:
    for result in _as_batches(function(FORMATS[format](batch))):
        if schema is None:
            yield schemas.conformed(result, schemas.plain_schema(result.schema))
        elif set(result.schema.names) == set(schema.names):
            yield schemas.conformed(result, schema)
        else:
            raise ValueError(
                f"the function gave the columns {result.schema.names}, "
                f"and the schema has {schema.names}"
            )


def _as_batches(result: Any) -> Batches:
    if result is None or isinstance(result, pa.RecordBatch):
        return [] if result is None else [result]
    if type(result).__module__.partition(".")[0] == "pandas":
        table = pa.Table.from_pandas(result, preserve_index=False)
    elif isinstance(result, Mapping) or hasattr(result, "__arrow_c_stream__"):
        table = pa.table(dict(result) if isinstance(result, Mapping) else result)
    else:
        raise TypeError(
            f"the function must return a table, a dict of columns or None, not {abbreviate(result)}"
        )
    batches: list[pa.RecordBatch] = table.to_batches()
    return batches or [schemas.empty_batch(table.schema)]


def _map_batches(call: Callable[[Any], Batches], batches: Batches) -> Batches:
    return resized(chain.from_iterable(map(call, resized(batches))))


def _map_groups(
    codec: RowCodec, call: Callable[[Any], Batches], buckets: Iterable[Iterable[Batch]]
) -> Batches:
    def results() -> Iterator[pa.RecordBatch]:
        for batch in chain.from_iterable(map(whole_groups, buckets)):
            grouped, bounds = group_by_hash(batch, KeyTable(task().tuning.hash_mask))
            rows = codec.decode(grouped)
            for start, stop in pairwise(bounds):
                yield from call(rows.slice(start, stop - start))

    return resized(results())


def _tabulated(schema: pa.Schema | None, stream: Stream) -> Stream:
    def batches() -> Iterator[pa.RecordBatch]:
        records, count = iter(stream), 16
        while some := list(islice(records, count)):
            yield (batch := _table_of(some, schema))
            count = max(1, min(8 * count, task().batch_bytes * len(batch) // weight(batch)))

    return Tables(resized(batches()))


def _table_of(records: Sequence[Any], schema: pa.Schema | None) -> pa.RecordBatch:
    known = None if schema is None else schema.names
    if (
        known is not None
        and set(map(type, records)) == {tuple}
        and {*map(len, records)} == {len(known)}
    ):
        columns: Mapping[str, Sequence[Any]] = dict(
            zip(known, zip(*records, strict=True), strict=True)
        )
    else:
        rows = [_fields(record, known) for record in records]
        names = dict.fromkeys(chain.from_iterable(rows))
        if known is not None and (extra := [name for name in names if name not in known]):
            raise ValueError(f"a record has the field {extra[0]!r}, which is not in the schema")
        columns = {name: [row.get(name) for row in rows] for name in known or names}
    kinds = dict.fromkeys(columns) if schema is None else {f.name: f.type for f in schema}
    arrays = [_array(name, values, kinds[name]) for name, values in columns.items()]
    fields = pa.schema(zip(columns, (array.type for array in arrays), strict=True))
    return schemas.record_batch(arrays, fields, len(records))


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


def _array(name: str, values: Sequence[Any], kind: pa.DataType | None) -> pa.Array:
    try:
        if kind is not None:
            _refuse_fractions(values, kind)
        return pa.array(values, kind)
    except (*REFUSALS, OverflowError, TypeError) as error:
        wanted = "of one type" if kind is None else kind
        raise ValueError(f"the values of column {name!r} are not {wanted}: {error}") from None


def _refuse_fractions(values: Sequence[Any], kind: pa.DataType) -> None:
    """Asked for an integer, pyarrow would drop them."""
    if pa.types.is_integer(kind) and not set(map(type, values)) <= {int, type(None)}:
        for value in values:
            if isinstance(value, float | Decimal) and value % 1:
                raise pa.ArrowInvalid(f"{value} is not a whole number")
    elif pa.types.is_struct(kind):
        for place, field in enumerate(kind):
            inside = [v.get(field.name) for v in values if isinstance(v, Mapping)]
            inside += [v[place] for v in values if isinstance(v, tuple) and place < len(v)]
            _refuse_fractions(inside, field.type)
    elif kind.num_fields == 1:
        lists = (v.items() if isinstance(v, Mapping) else v for v in values if v is not None)
        _refuse_fractions(list(chain.from_iterable(lists)), kind.field(0).type)
