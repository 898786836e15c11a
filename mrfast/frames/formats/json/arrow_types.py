"""The Arrow types in which JSON is parsed, and the casts from those to a column's own type."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats.cells import cast_text
from mrfast.frames.formats.nested import child_fields, children, is_list, with_children


def nested_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """The type, and every type within it."""
    yield kind
    for index in range(kind.num_fields):
        yield from nested_types(kind.field(index).type)


def contains(kind: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Whether the type, or any type within it, passes the test."""
    return any(map(test, nested_types(kind)))


def parsed_type(kind: pa.DataType) -> pa.DataType:
    """The type in which JSON holds one: dates, for instance, are strings."""
    if types.is_struct(kind):
        return pa.struct([(field.name, parsed_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.list_(parsed_type(pa.struct({"key": kind.key_type, "value": kind.item_type})))
    if is_list(kind):
        return pa.list_(parsed_type(kind.value_type))
    if types.is_duration(kind):
        return pa.int64()
    if types.is_floating(kind):
        return pa.float64()
    return kind if types.is_integer(kind) or types.is_boolean(kind) else pa.string()


def finished(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Casts parsed values to `kind`, or raises ArrowInvalid. The array must not be a slice."""
    if values.type == kind:
        return values
    if types.is_map(kind):
        return _as_map(values, kind)
    if types.is_struct(kind) or is_list(kind):
        fields = child_fields(kind)
        inner = [
            finished(child, f.type) for child, f in zip(children(values), fields, strict=False)
        ]
        return with_children(values, inner, fields).cast(kind)
    if types.is_string(values.type):
        return cast_text(values, kind)
    cast = values.cast(kind)
    if types.is_floating(kind) and _infinities(cast) > _infinities(values):
        raise pa.ArrowInvalid("a value is too large")
    return cast


def _as_map(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """From a list of entries, or from a struct with no fields, which is how {} is parsed."""
    if types.is_struct(values.type):
        offsets = pa.py_buffer(bytes(4 * len(values) + 4))
        entries = pa.nulls(0, kind.field(0).type)
    else:
        offsets = values.buffers()[1]
        pair = list(map(finished, values.values.flatten(), (kind.key_type, kind.item_type)))
        if pair[0].null_count:
            raise pa.ArrowInvalid("a key is null")
        entries = pa.StructArray.from_arrays(pair, fields=list(kind.field(0).type))
    buffers = [values.buffers()[0], offsets]
    return pa.Array.from_buffers(kind, len(values), buffers, children=[entries])


def _infinities(floats: pa.Array) -> int:
    return int(pc.is_inf(floats.cast(pa.float64())).true_count)
