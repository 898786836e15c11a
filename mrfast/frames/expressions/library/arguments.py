"""Checks the operands of this folder's functions, and converts them to what the kernels take."""

from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.operands import Datum
from mrfast.frames.kernels.type_tests import is_string


def text(value: Datum) -> Datum:
    """Checks that a value is text."""
    if not (is_string(value.type) or types.is_null(value.type)):
        raise pa.ArrowTypeError(f"text is needed, not {value.type}")
    return value if is_string(value.type) else value.cast(pa.string())


def integer(value: Datum) -> Datum:
    """Checks that a value is an integer, and widens it to int64."""
    if not (types.is_integer(value.type) or types.is_null(value.type)):
        raise pa.ArrowTypeError(f"an integer is needed, not {value.type}")
    return value.cast(pa.int64())


def constant(value: Any, kind: type, role: str) -> Any:
    """The Python value of an argument that is the same in all rows. `role` names it in errors."""
    given = value.as_py() if isinstance(value, pa.Scalar) else value
    if type(given) is not kind:
        raise pa.ArrowTypeError(f"{role} must be a constant {kind.__name__}")
    return given
