"""Users' functions of whole batches and of whole groups."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Any

import pyarrow as pa

from mrfast.errors import abbreviate
from mrfast.frames.interchange import schemas
from mrfast.frames.interchange.columns import is_table, to_table
from mrfast.frames.operators.batches import empty_batch, resized
from mrfast.frames.operators.keyed import RowCodec, whole_groups
from mrfast.frames.relations.basic import Batches
from mrfast.frames.relations.partitioning import ByColumns
from mrfast.frames.relations.streams import record_batches, shuffle, table_reducer, table_step
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.group import order_by_group
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import labelled
from mrfast.plan.streams import Stream

BatchFunction = Callable[[Any], Any]


def _as_numpy(batch: pa.RecordBatch) -> dict[str, Any]:
    from mrfast.frames.interchange.numpy_arrays import to_numpy

    return dict(zip(batch.schema.names, map(to_numpy, batch.columns), strict=True))


def _as_pandas(batch: pa.RecordBatch) -> Any:
    from mrfast.frames.interchange.pandas_frames import to_pandas_and_back

    return to_pandas_and_back(batch)


FORMATS: dict[str, BatchFunction] = {
    "arrow": lambda batch: batch,
    "numpy": _as_numpy,
    "pandas": _as_pandas,
}


def mapping_batches(parent: Node, function: BatchFunction, format: str, schema: Any) -> Node:
    """The node of `map_batches`. Without a schema, each batch may have different column types."""
    run = partial(_map_batches, _caller(function, format, schema))
    return Apply(parent, table_step(labelled("map_batches", function), run, calls_user_code=True))


def mapping_groups(
    parent: Node, codec: RowCodec, function: BatchFunction, format: str, schema: Any
) -> Node:
    """The node of `map_groups`, which first shuffles the rows by the keys of `codec`."""
    run = partial(_map_groups, codec, _caller(function, format, schema))
    reducer = table_reducer(labelled("map_groups", function), run, calls_user_code=True)
    return shuffle(parent, codec, ByColumns(None), reducer)


def conforming(parent: Node, schema: pa.Schema) -> Node:
    """A node that casts its parent's batches to one schema."""
    return Apply(parent, table_step("", partial(map, partial(schemas.conformed, schema=schema))))


def schemas_of(stream: Stream) -> list[pa.Schema]:
    """The distinct schemas of a stream's batches."""
    return list(dict.fromkeys(batch.schema for batch in record_batches(stream)))


def _caller(function: BatchFunction, format: str, schema: Any) -> Callable[[Any], Batches]:
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    return partial(_call, function, format, schema)


def _call(function: BatchFunction, format: str, schema: Any, batch: pa.RecordBatch) -> Batches:
    for result in _as_batches(function(FORMATS[format](batch)), schema, batch.schema):
        if schema is None:
            yield schemas.conformed(result, schemas.plain_schema(result.schema))
        elif set(result.schema.names) == set(schema.names):
            yield schemas.conformed(result, schema)
        else:
            raise ValueError(
                f"the function gave the columns {result.schema.names}, "
                f"and the schema has {schema.names}"
            )


def _as_batches(result: Any, schema: pa.Schema | None, origin: pa.Schema) -> Batches:
    if result is None:
        return []
    if isinstance(result, pa.RecordBatch) and (schema is None or result.schema == schema):
        return [result]
    if not is_table(result):
        raise TypeError(
            f"the function must return a table, a dict of columns or None, not {abbreviate(result)}"
        )
    table = to_table(result, schema, origin)
    batches: list[pa.RecordBatch] = table.to_batches()
    return batches or [empty_batch(table.schema)]


def _map_batches(call: Callable[[Any], Batches], batches: Batches) -> Batches:
    return resized(chain.from_iterable(map(call, resized(batches))))


def _map_groups(
    codec: RowCodec, call: Callable[[Any], Batches], buckets: Iterable[Iterable[Batch]]
) -> Batches:
    def results() -> Iterator[pa.RecordBatch]:
        for batch in chain.from_iterable(map(whole_groups, buckets)):
            columns = codec.as_columns(batch)
            table = columns.grouped()
            order, bounds = order_by_group(table.groups, len(table))
            rows = codec.decode(columns.take(order))
            for start, stop in pairwise(bounds):
                yield from call(rows.slice(start, stop - start))

    return resized(results())
