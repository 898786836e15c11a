"""Takes nested Arrow arrays apart and rebuilds them, to convert the values inside."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types


def is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def child_fields(kind: pa.DataType) -> list[pa.Field]:
    """A struct's fields, a map's key and value, or a list's item. Other types have none."""
    if types.is_map(kind):
        return [kind.key_field, kind.item_field]
    if is_list(kind):
        return [kind.value_field]
    return list(kind) if types.is_struct(kind) else []


def leaf_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """The types that have no children, depth first. Parquet numbers its columns in this order."""
    if not (fields := child_fields(kind)):
        yield kind
    for field in fields:
        yield from leaf_types(field.type)


def children(array: pa.Array) -> list[pa.Array]:
    """The values of each of `child_fields(array.type)`, for the rows of this array only."""
    kind = array.type
    if types.is_struct(kind):
        masked = array.flatten()
        return [masked[n] if field.nullable else array.field(n) for n, field in enumerate(kind)]
    if types.is_map(kind):
        return children(_as_list(array).flatten())
    if types.is_fixed_size_list(kind):
        return [array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)]
    return [array.flatten()] if is_list(kind) else []


def with_children(
    array: pa.Array, values: Sequence[pa.Array], fields: Sequence[pa.Field]
) -> pa.Array:
    """The array with other children. The fields name them; their types are those of `values`."""
    kind, mask = array.type, array.is_null() if array.null_count else None
    fields = [field.with_type(child.type) for field, child in zip(fields, values, strict=True)]
    if types.is_struct(kind):
        return pa.StructArray.from_arrays(values, fields=fields, mask=mask)
    if types.is_fixed_size_list(kind):
        kind = pa.list_(fields[0], kind.list_size)
        return pa.FixedSizeListArray.from_arrays(*values, type=kind, mask=mask)
    if types.is_map(kind):
        entries = pa.StructArray.from_arrays(values, fields=fields)
        listed = pa.ListArray.from_arrays(list_offsets(_as_list(array)), entries, mask=mask)
        return listed.view(pa.map_(*fields, kind.keys_sorted))
    kind = (pa.list_ if types.is_list(kind) else pa.large_list)(fields[0])
    return type(array).from_arrays(list_offsets(array), *values, type=kind, mask=mask)


def leaf_arrays(array: pa.Array) -> list[pa.Array]:
    """The values of each of `leaf_types(array.type)`."""
    inner = children(array)
    return [leaf for child in inner for leaf in leaf_arrays(child)] if inner else [array]


def map_leaves(array: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The array with `convert` applied to each of its leaves, in the order of `leaf_types`."""
    if not (fields := child_fields(array.type)):
        return convert(array)
    return with_children(array, [map_leaves(child, convert) for child in children(array)], fields)


def list_offsets(lists: pa.Array) -> pa.Array:
    """Where each list starts in `lists.flatten()`, followed by where the last one ends."""
    lengths = pc.list_value_length(lists)
    return pc.cumulative_sum(pa.concat_arrays([pa.nulls(1, lengths.type), lengths]).fill_null(0))


def _as_list(maps: pa.MapArray) -> pa.ListArray:
    return maps.view(pa.list_(maps.type.field(0)))
