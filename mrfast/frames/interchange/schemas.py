"""The Arrow types that a Frame holds, and how other columns are brought to them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TypeAlias

import pyarrow as pa
from pyarrow import types

from mrfast.errors import printable
from mrfast.frames.expressions.operands import CAST_ERRORS
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.interchange.casts import exact_cast
from mrfast.frames.kernels.arrow_codec import can_be_key
from mrfast.frames.operators.batches import record_batch

SchemaLike: TypeAlias = pa.Schema | Mapping[str, pa.DataType | str]

PLAIN_TYPES: dict[type, pa.DataType] = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
}
"""The classes whose values all have one Arrow type."""
DECLARED_TYPES = {**PLAIN_TYPES, datetime: pa.timestamp("us")}
"""What a class means where a user names it as a column's type."""


class UnknownColumnError(ValueError):
    """A plan names a column that its input does not have."""


def as_type(given: pa.DataType | str | type) -> pa.DataType:
    """Accepts an Arrow type, its name such as "int64", or a Python type such as int."""
    if isinstance(given, pa.DataType):
        return given
    if isinstance(given, type) and given in DECLARED_TYPES:
        return DECLARED_TYPES[given]
    advice = 'give a name such as "int64" or "string", a pyarrow type, or int, float or str'
    if not isinstance(given, str):
        raise TypeError(f"{given!r} is not a column type; {advice}")
    try:
        return pa.type_for_alias(given)
    except ValueError:
        raise ValueError(f"no type is called {given!r}; {advice}") from None


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Removes the dictionary, run-end and view layouts, which few compute functions take."""

    def plain(field: pa.Field) -> pa.Field:
        return field.with_type(plain_type(field.type))

    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if types.is_string_view(kind):
        return pa.large_string()
    if types.is_binary_view(kind):
        return pa.large_binary()
    if types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if types.is_map(kind):
        return pa.map_(plain(kind.key_field), plain(kind.item_field), kind.keys_sorted)
    if types.is_fixed_size_list(kind):
        return pa.list_(plain(kind.value_field), kind.list_size)
    if types.is_list(kind) or types.is_large_list(kind):
        return (pa.list_ if types.is_list(kind) else pa.large_list)(plain(kind.value_field))
    return kind


def plain_schema(given: SchemaLike) -> pa.Schema:
    """Makes a schema of plain types, in which every column may hold nulls. Metadata is dropped."""
    pairs = given.items() if isinstance(given, Mapping) else pa.schema(given)
    fields = [(f.name, f.type) if isinstance(f, pa.Field) else f for f in pairs]
    check_unique([name for name, _ in fields])
    return pa.schema([(name, plain_type(as_type(kind))) for name, kind in fields])


def check_unique(names: Iterable[str]) -> None:
    """Raises ValueError if a column name is repeated."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column would be called {repeated[0]!r}")


def check_names(names: Iterable[str], schema: pa.Schema) -> None:
    """Raises UnknownColumnError if the schema lacks one of the columns."""
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a column is named by a str, not by {type(name).__name__}")
        if schema.get_field_index(name) < 0:
            names_there = ", ".join(map(printable, schema.names))
            raise UnknownColumnError(f"no column is called {name!r}; there are {names_there}")


def check_keys(names: Sequence[str], schema: pa.Schema) -> None:
    """Raises unless each column exists and can be a key for grouping, joining or sorting."""
    check_names(names, schema)
    for name in names:
        if not can_be_key(kind := schema.field(name).type):
            raise TypeError(f"column {name!r} cannot be compared: it is a nested {kind}")


def common_type(kinds: Iterable[pa.DataType]) -> pa.DataType:
    """Finds a type to which all these can be cast. The cast may still refuse a particular value."""
    first, *others = distinct = list(dict.fromkeys(kinds))
    if not others:
        return first
    known = [kind for kind in distinct if not types.is_null(kind)]
    if len(known) > 1 and all(map(types.is_struct, known)):
        return pa.struct(_common_fields([field for kind in known for field in kind]))
    if len(known) > 1 and all(map(types.is_list, known)):
        return pa.list_(common_type(kind.value_type for kind in known))
    if any(map(is_uuid, known)) and len(known) > 1:
        distinct = [pa.string() if is_uuid(kind) else kind for kind in distinct]
    if pa.uint64() in known and any(map(types.is_signed_integer, known)):
        distinct.append(pa.decimal128(20))
    if any(map(types.is_decimal, distinct)):
        distinct = [pa.decimal128(20) if types.is_integer(k) else k for k in distinct]
    if any(map(types.is_timestamp, known)):
        distinct = [pa.timestamp("s") if types.is_date(k) else k for k in distinct]
    if len({kind.tz for kind in known if types.is_timestamp(kind)}) > 1:
        distinct = [pa.timestamp(k.unit, "UTC") if getattr(k, "tz", None) else k for k in distinct]
    try:
        schemas = [pa.schema([("", kind)]) for kind in distinct]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        raise TypeError(f"no one type holds {' and '.join(map(str, known))}") from None


def _common_fields(fields: Iterable[pa.Field]) -> list[pa.Field]:
    """Merges the fields that share a name into one, of their common type."""
    kinds: dict[str, list[pa.DataType]] = {}
    for field in fields:
        kinds.setdefault(field.name, []).append(field.type)
    common = []
    for name, found in kinds.items():
        try:
            common.append(pa.field(name, common_type(found)))
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}") from None
    return common


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Merges schemas: every column of any of them, in a type that holds all its values."""
    return pa.schema(_common_fields(field for schema in schemas for field in schema))


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Casts a batch exactly to a schema, matching columns by name. A missing column is null."""
    if batch.schema.equals(schema):
        return batch
    present = set(batch.schema.names)
    columns = [
        _cast(batch.column(field.name), field)
        if field.name in present
        else pa.nulls(len(batch), field.type)
        for field in schema
    ]
    return record_batch(columns, schema, len(batch))


def _cast(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return exact_cast(column, field.type)
    except CAST_ERRORS as error:
        raise ValueError(f"column {field.name!r} cannot be {field.type}: {error}") from None
