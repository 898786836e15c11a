"""Gives a column that went through Python objects its Arrow type back."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.operands import CAST_ERRORS
from mrfast.frames.formats.nested import child_fields, children, is_list, with_children
from mrfast.frames.interchange.casts import exact_cast, is_same_shape
from mrfast.frames.kernels.type_tests import is_string


def in_original_type(values: pa.Array, original: pa.DataType) -> pa.Array:
    """Casts values back to the type that they had before they were Python objects, such as int8.

    Any part that has become another sort of value, or no longer fits, keeps the type that it has.
    """
    found = values.type
    if is_same_shape(found, original) and (fields := child_fields(found)):
        before = {field.name: field.type for field in child_fields(original)}
        kinds = [before.get(f.name) for f in fields] if types.is_struct(found) else before.values()
        inner = [
            child if kind is None else in_original_type(child, kind)
            for child, kind in zip(children(values), kinds, strict=True)
        ]
        values = with_children(values, inner, fields)
        fits = list(before.values()) == [child.type for child in inner]
        fits = fits and (is_list(found) or list(before) == [field.name for field in fields])
    else:
        fits = types.is_null(found) or _python_class(found) == _python_class(original)
    with suppress(*CAST_ERRORS):
        if fits and not _is_rounded(values, cast := exact_cast(values, original)):
            return cast
    return values


def _python_class(kind: pa.DataType) -> object:
    """A key that is equal for types whose values become the same class of Python object."""
    if isinstance(kind, pa.BaseExtensionType):
        return _python_class(kind.storage_type)
    if types.is_timestamp(kind):
        return "datetime", kind.tz
    return next((test for test in _CLASS_TESTS if test(kind)), kind)


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(kind in (pa.binary(), pa.large_binary()) or types.is_fixed_size_binary(kind))


_CLASS_TESTS = (
    types.is_integer,
    types.is_floating,
    types.is_decimal,
    types.is_date,
    types.is_time,
    types.is_duration,
    is_string,
    _is_bytes,
)


def _is_rounded(values: pa.Array, cast: pa.Array) -> bool:
    """Whether casting float64 values to a narrower float has changed any of them."""
    if values.type != pa.float64():
        return False
    differs = pc.not_equal(cast.cast(values.type), values)
    return bool(pc.and_not(differs, pc.is_nan(values)).true_count)
