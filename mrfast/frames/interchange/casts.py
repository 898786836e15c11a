"""Casts for data that is coming in, where nobody has asked for any value to change.

They extend `conversions.convert` to nested and encoded arrays. They also refuse some of what it
allows: dropping the time of a timestamp that becomes a date, turning 2 into true, and rounding
between floats and decimals.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.conversions import convert
from mrfast.frames.formats import nested
from mrfast.frames.kernels.type_tests import is_number


def exact_cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Casts an array of any depth. Raises one of CAST_ERRORS if a value would change.

    A float may be rounded to a narrower float. A struct's fields are matched by name, and a time
    without a zone counts as UTC; `check_keeps_meaning` refuses what those two rules would lose.
    """
    found = values.type
    if found == kind:
        return values
    if types.is_run_end_encoded(found):
        return exact_cast(pc.run_end_decode(values), kind)
    if types.is_dictionary(found):
        return exact_cast(without_views(values.dictionary).take(values.indices), kind)
    if types.is_null(found):
        return pa.nulls(len(values), kind)
    if is_same_shape(found, kind):
        return _cast_children(values, kind).cast(kind)
    return _cast_flat(without_views(values), kind)


def checked_cast(values: pa.Array, kind: pa.DataType | None) -> pa.Array:
    """Like `exact_cast`, but also refuses to lose a field or a zone. None keeps the type."""
    if kind is None:
        return values
    check_keeps_meaning(values.type, kind)
    return exact_cast(values, kind)


def check_keeps_meaning(found: pa.DataType, kind: pa.DataType) -> None:
    """Refuses a cast that would drop a struct's field, or drop or invent a time zone."""
    if types.is_timestamp(found) and types.is_timestamp(kind) and bool(found.tz) != bool(kind.tz):
        raise pa.ArrowInvalid(f"its times have {'a' if found.tz else 'no'} time zone")
    if not is_same_shape(found, kind):
        return
    for place, field in enumerate(nested.child_fields(found)):
        if types.is_struct(kind) and (place := kind.get_field_index(field.name)) < 0:
            raise pa.ArrowInvalid(f"the field {field.name!r} is not in the schema")
        check_keeps_meaning(field.type, nested.child_fields(kind)[place].type)


def is_same_shape(found: pa.DataType, kind: pa.DataType) -> bool:
    """Whether both types are structs, both are maps, or both are lists."""
    return any(
        test(found) and test(kind) for test in (types.is_struct, types.is_map, nested.is_list)
    )


def without_views(values: pa.Array) -> pa.Array:
    """Replaces string and binary views with plain layouts, at any depth. Dictionaries are kept."""
    if not any(map(_is_view, nested.leaf_types(values.type))):
        return values
    if types.is_dictionary(values.type):
        return pa.DictionaryArray.from_arrays(values.indices, without_views(values.dictionary))
    if nested.child_fields(values.type):
        return nested.map_leaves(values, without_views)
    kind = pa.large_string() if types.is_string_view(values.type) else pa.large_binary()
    try:
        return values.cast(kind)
    except pa.ArrowNotImplementedError:  # pyarrow 17
        return pa.array(values.to_pylist(), kind)


def _is_view(kind: pa.DataType) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string_view(kind) or types.is_binary_view(kind))


def _cast_children(values: pa.Array, kind: pa.DataType) -> pa.Array:
    fields, inner = nested.child_fields(kind), nested.children(values)
    if types.is_struct(kind):
        if not fields:
            return values
        by_name = dict(zip((field.name for field in values.type), inner, strict=True))
        inner = [by_name.get(field.name, pa.nulls(len(values))) for field in fields]
    cast = [exact_cast(child, field.type) for child, field in zip(inner, fields, strict=True)]
    return nested.with_children(values, cast, fields)


def _cast_flat(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_floating(values.type) and types.is_decimal(kind):
        return _through_text(values, kind)
    cast = convert(values, kind)
    changed = _changed(values, cast)
    if changed is not None and changed.true_count:
        example = convert(values.filter(changed)[:1], pa.string())[0]
        raise pa.ArrowInvalid(f"{example} would change if it were {kind}")
    return cast


def _changed(values: pa.Array, cast: pa.Array) -> pa.BooleanArray | None:
    """Marks the values that a cast has changed. None if `convert` is exact for these types."""
    found, kind = values.type, cast.type
    if types.is_decimal(found) and found.scale and types.is_floating(kind):
        return pc.not_equal(_through_text(cast, found), values)
    if types.is_floating(found) and types.is_floating(kind) and kind.bit_width < found.bit_width:
        return pc.and_not(pc.is_inf(cast.cast(found)), pc.is_inf(values))
    if types.is_timestamp(found) and types.is_time(kind):
        return values.is_valid()
    if (types.is_timestamp(found) and types.is_date(kind)) or (
        is_number(found) and types.is_boolean(kind)
    ):
        return pc.not_equal(convert(cast, found), values)
    return None


def _through_text(numbers: pa.Array, kind: pa.DataType) -> pa.Array:
    """Casts by way of text, so that the float 0.1 and Decimal("0.1") count as one value."""
    return numbers.cast(pa.string()).cast(kind)
