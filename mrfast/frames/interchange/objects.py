"""Converts between Python objects and Arrow arrays, exactly or with an error.

Given a mixed list, pyarrow takes the type of the first value and forces the others to it. Here
each class of value is converted on its own, and the results are then cast to a common type, just
as separate batches are. So a value does not depend on which others are converted with it.
"""

import sys
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import accumulate, chain
from operator import attrgetter
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyarrow import types

from mrfast.errors import abbreviate
from mrfast.frames.expressions.operands import CAST_ERRORS
from mrfast.frames.formats.nested import is_list, leaf_types, map_leaves
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.interchange.casts import checked_cast, exact_cast
from mrfast.frames.interchange.schemas import PLAIN_TYPES, common_type
from mrfast.frames.kernels.classes import by_field, classes_in, flattened, has_none
from mrfast.frames.kernels.type_tests import is_string

CONVERSION_ERRORS = (*CAST_ERRORS, OverflowError, TypeError, ValueError)

_NOT_SEQUENCES = (str, bytes, bytearray, memoryview, Mapping, Enum, pa.MonthDayNano)
_NANOSECOND_TIME = pa.time64("ns")


def to_objects(array: pa.Array) -> list[Any]:
    """Converts to a list, like `to_pylist`. A time of day with nanoseconds is an error."""
    if _NANOSECOND_TIME in leaf_types(array.type):
        array = map_leaves(array, _in_microseconds)
    objects: list[Any] = array.to_pylist()
    return objects


def _in_microseconds(values: pa.Array) -> pa.Array:
    return values.cast(pa.time64("us")) if values.type == _NANOSECOND_TIME else values


def from_objects(values: list[Any], kind: pa.DataType | None = None) -> pa.Array:
    """Converts a list to an array of the given type, or of one that holds all its values.

    Raises one of CONVERSION_ERRORS if a value would change.
    """
    classes = classes_in(values)
    if not classes:
        return pa.nulls(len(values), kind)
    if len(classes) == 1 and _is_one_variant(values, only := next(iter(classes))):
        return _from_one_class(values, only, kind)
    places: defaultdict[object, list[int]] = defaultdict(list)
    for place, value in enumerate(values):
        places[_variant(value)].append(place)
    groups = [[values[place] for place in some] for some in places.values()]
    arrays = [_from_one_class(group, type(group[0]), kind) for group in groups]
    if len(arrays) == 1:
        return arrays[0]
    common = common_type(array.type for array in arrays)
    grouped = pa.concat_arrays([exact_cast(array, common) for array in arrays])
    order = list(chain.from_iterable(places.values()))
    return grouped.take(pa.array(sorted(range(len(order)), key=order.__getitem__), pa.int64()))


def _is_one_variant(values: list[Any], cls: type) -> bool:
    """Whether these values of one class are sure to have one Arrow type."""
    if issubclass(cls, datetime):
        return len({id(value.tzinfo) for value in values if value is not None}) == 1
    return not hasattr(cls, "dtype")


def _variant(value: Any) -> object:
    """A key that is equal for values that convert together: their class, and zone or dtype."""
    if isinstance(value, datetime):
        # By name, since some libraries' zones are not hashable, or are one object per offset.
        return type(value), str(value.tzinfo)
    return type(value), getattr(value, "dtype", None)


def _from_one_class(values: Sequence[Any], cls: type, kind: pa.DataType | None) -> pa.Array:
    """Converts values that are all of one variant of `cls`, or None."""
    if cls is NoneType or _is_pandas_null(cls):
        return pa.nulls(len(values), kind)
    if issubclass(cls, pa.Scalar):
        return pa.array(values) if kind is None else exact_cast(pa.array(values), kind)
    if isinstance(kind, pa.BaseExtensionType) and cls not in (UUID, str):
        return pa.ExtensionArray.from_storage(kind, _from_one_class(values, cls, kind.storage_type))
    if issubclass(cls, Mapping | tuple) and kind is not None and types.is_struct(kind):
        return _structs([_as_mapping(value, kind) for value in values], kind)
    if issubclass(cls, Mapping) and kind is None:
        return _structs(values, None)
    if issubclass(cls, Mapping) and types.is_map(kind):
        return _lists([None if value is None else value.items() for value in values], kind)
    if _is_sequence(cls):
        return _lists(values, kind)
    if kind is None:
        return _scalars(values, cls)
    if types.is_nested(kind):
        raise pa.ArrowTypeError(f"a {cls.__name__} is not {kind}")
    if issubclass(cls, int | str | bytes) and not isinstance(kind, pa.BaseExtensionType):
        # pyarrow is exact here, and unlike a cast it neither parses text nor prints numbers.
        return _unchunked(pa.array(values, kind))
    if cls is UUID:
        plain = str if is_string(kind) or is_uuid(kind) else attrgetter("bytes")
        return exact_cast(from_objects([value and plain(value) for value in values]), kind)
    array = _scalars(values, cls)
    if (is_string(kind) and not is_string(array.type)) or (
        types.is_temporal(array.type) and not types.is_temporal(kind)
    ):
        raise pa.ArrowTypeError(f"a {cls.__name__} is not {kind}")
    return checked_cast(array, kind)


def _is_sequence(cls: type) -> bool:
    return issubclass(cls, Collection) and not issubclass(cls, _NOT_SEQUENCES)


def _is_pandas_null(cls: type) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and cls in (type(pandas.NA), type(pandas.NaT))


def _scalars(values: Sequence[Any], cls: type) -> pa.Array:
    """Converts values that are not containers, to the type that suits their class."""
    if cls in PLAIN_TYPES:
        return _unchunked(pa.array(values, PLAIN_TYPES[cls]))
    present = [value for value in values if value is not None]
    if issubclass(cls, time) and (aware := [value for value in present if value.tzinfo]):
        raise pa.ArrowInvalid(f"Arrow has no type for a time of day with a zone, like {aware[0]}")
    if issubclass(cls, Decimal) and (odd := [v for v in present if not v.is_finite()]):
        raise pa.ArrowInvalid(f"a decimal column cannot hold {odd[0]}")
    if cls.__name__ == "datetime64" and present[0].dtype == "datetime64[D]":
        return pa.array(sys.modules["numpy"].array(values))
    if hasattr(cls, "nanosecond") and not all(1 <= value.year <= 9999 for value in present):
        raise pa.ArrowInvalid("a pandas Timestamp is outside the years 1 to 9999")
    # pandas' times have nanoseconds, which pyarrow drops unless it is asked for them.
    if hasattr(cls, "nanosecond") and any(value.nanosecond for value in present):
        return pa.array(values, pa.timestamp("ns", pa.scalar(present[0]).type.tz))
    if issubclass(cls, timedelta) and any(getattr(v, "nanoseconds", 0) for v in present):
        return pa.array(values, pa.duration("ns"))
    return _unchunked(pa.array(values))


def _unchunked(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Makes one array of the chunks that pyarrow gives for more than 2 GiB of text."""
    if isinstance(array, pa.Array):
        return array
    large = pa.large_string() if types.is_string(array.type) else pa.large_binary()
    return array.cast(large).combine_chunks()


def _as_mapping(value: Any, kind: pa.StructType) -> Mapping[str, Any] | None:
    """Gives a tuple the field names of a struct. A named tuple is matched by its own names."""
    if not isinstance(value, tuple):
        return value  # type: ignore[no-any-return]
    names = [field.name for field in kind]
    if set(own := getattr(value, "_fields", ())) == set(names):
        names = list(own)
    if len(names) != len(value):
        raise pa.ArrowInvalid(f"{abbreviate(value)} does not have {len(names)} fields")
    return dict(zip(names, value, strict=True))


def _structs(values: Sequence[Any], kind: pa.StructType | None) -> pa.Array:
    """Converts mappings to a struct array, one field at a time."""
    columns = by_field(values)
    kinds = dict.fromkeys(columns) if kind is None else {field.name: field.type for field in kind}
    for name in columns:
        if not isinstance(name, str):
            raise pa.ArrowTypeError(f"the key {abbreviate(name)} is not text, so it needs a map")
        if name not in kinds:
            raise pa.ArrowInvalid(f"the field {name!r} is not in the schema")
    if not kinds:
        return pa.array([None if value is None else {} for value in values], pa.struct([]))
    fields = [
        from_objects(columns.get(name) or [None] * len(values), inner)
        for name, inner in kinds.items()
    ]
    named = {"names": list(kinds)} if kind is None else {"fields": list(kind)}
    return pa.StructArray.from_arrays(fields, mask=_null_mask(values), **named)


def _lists(values: Sequence[Any], kind: pa.DataType | None) -> pa.Array:
    """Converts sequences to a list array, or sequences of pairs to a map array."""
    if kind is not None and (types.is_struct(kind) or kind.num_fields != 1):
        raise pa.ArrowTypeError(f"a list is not {kind}")
    item_type = None if kind is None else kind.field(0).type
    present = (value for value in values if value is not None)
    if getattr(first := next(present), "dtype", object) != object:  # noqa: E721
        from mrfast.frames.interchange.flat_arrays import cell_items, from_flat

        flat = cell_items([first, *present])
        items = (from_objects if isinstance(flat, list) else from_flat)(flat, item_type)
        ends = [0, *accumulate(0 if value is None else len(value) for value in values)]
    else:
        flat, ends = flattened(values)
        items = from_objects(flat, item_type)
    lists = pa.ListArray.from_arrays(pa.array(ends, pa.int32()), items, mask=_null_mask(values))
    if kind is None:
        return lists
    if types.is_map(kind):
        if items.null_count or items.field(0).null_count:
            raise pa.ArrowInvalid("the key of a map cannot be null")
        return lists.view(kind)
    return lists.cast(kind) if is_list(kind) else pa.array(lists.to_pylist(), kind)


def _null_mask(values: Sequence[Any]) -> pa.BooleanArray | None:
    return pa.array([value is None for value in values], pa.bool_()) if has_none(values) else None
