"""Helpers for the operands of functions. Each is a Datum: an array, or one scalar for all rows."""

from collections.abc import Callable
from typing import TypeAlias

import pyarrow as pa
from pyarrow import types

Datum: TypeAlias = pa.Array | pa.Scalar

CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError)
"""What pyarrow raises for a value or a type that a function does not take."""


def is_whole(kind: pa.DataType) -> bool:
    """Whether the type is an integer, or a decimal without places, as large ids often are."""
    return bool(types.is_integer(kind) or (types.is_decimal128(kind) and not kind.scale))


def zone_of(kind: pa.DataType) -> str | None:
    """The time zone of a timestamp type. Any other type has none."""
    return kind.tz if types.is_timestamp(kind) else None


def on_arrays(function: Callable[..., pa.Array], *operands: Datum) -> Datum:
    """Calls a function that takes only arrays of one length. All scalars give a scalar."""
    lengths = [len(value) for value in operands if isinstance(value, pa.Array)]
    result = function(*(as_array(value, lengths[0] if lengths else 1) for value in operands))
    return result if lengths else result[0]


def by_kernel(kernel: Callable[..., pa.Array], *operands: Datum) -> Datum:
    """Calls a kernel that takes a scalar as an array of one row, and then the number of rows."""
    lengths = [len(value) for value in operands if isinstance(value, pa.Array)]
    result = kernel(*(as_array(value, 1) for value in operands), lengths[0] if lengths else 1)
    return result if lengths else result[0]


def as_array(value: Datum, count: int) -> pa.Array:
    """Returns an array as it is, and repeats a scalar `count` times."""
    if not isinstance(value, pa.Scalar):
        return value
    return pa.repeat(value, count) if count else pa.nulls(0, value.type)
