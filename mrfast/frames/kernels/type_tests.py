"""Tests for families of Arrow types that pyarrow has no single test for."""

import pyarrow as pa
from pyarrow import types

_STRINGS = {pa.string().id, pa.large_string().id}
_BINARIES = {pa.binary().id, pa.large_binary().id}


def is_string(kind: pa.DataType) -> bool:
    """Whether the type is `string` or `large_string`."""
    return kind.id in _STRINGS


def is_string_or_binary(kind: pa.DataType) -> bool:
    """Whether the type is `string`, `binary` or the large form of either."""
    return kind.id in _STRINGS or kind.id in _BINARIES


def is_number(kind: pa.DataType) -> bool:
    """Whether the type is an integer, a float or a decimal."""
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def is_moment(kind: pa.DataType) -> bool:
    """Whether the type is a date or a timestamp."""
    return bool(types.is_date(kind) or types.is_timestamp(kind))
