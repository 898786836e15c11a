"""Helpers for building Frame expressions. Workers import this module, so it needs no sqlglot."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.operands import zone_of
from mrfast.frames.expressions.tree import Expr, Literal, lit
from mrfast.frames.expressions.typed_columns import probe_of, type_of
from mrfast.sql.errors import SqlError, unsupported


def folded(value: Expr) -> Expr:
    """Replaces a constant expression with a literal, against which a scan can skip row groups."""
    probe = probe_of(value)
    return Literal(probe) if value.args and isinstance(probe, pa.Scalar) else value


def constant(value: Expr, kind: type, role: str) -> Any:
    """Returns the Python value of a literal of class `kind`. `role` describes it in errors."""
    if not isinstance(value, Literal):
        raise unsupported(f"{role} that is not a constant")
    if type(given := value.value.as_py()) is not kind:
        wanted = "text" if kind is str else "an integer"
        raise SqlError(f"{role} must be {wanted}, not {value}; cast it")
    return given


def or_null(condition: Expr) -> Expr:
    """Builds a boolean that is null where the condition holds, and false elsewhere."""
    return condition & lit(None, pa.bool_())


def same(left: Expr, right: Expr) -> Expr:
    """Builds null-safe equality (`<=>`) out of two plain equalities, which a join can hash."""
    nulls_agree = left.is_null() == right.is_null()
    kinds = type_of(left), type_of(right)
    if any(map(types.is_null, kinds)):
        return nulls_agree
    if not all(map(zone_of, kinds)):  # The zeros are then compared as clock times.
        kinds = tuple(pa.timestamp(kind.unit) if zone_of(kind) else kind for kind in kinds)
    left_zero, right_zero = map(_zero, kinds)
    return nulls_agree & (left.fill_null(left_zero) == right.fill_null(right_zero))


def _zero(kind: pa.DataType) -> Literal:
    """The value of a type whose bytes are all zero, such as 0, '' or 1970-01-01."""
    buffers = [pa.py_buffer(bytes(32))] * (kind.num_buffers - 1)
    return Literal(pa.Array.from_buffers(kind, 1, [None, *buffers])[0])


def by_array(function: Callable[..., Any], kind: pa.DataType, *args: Expr) -> Expr:
    """Builds a call of a pure function of Arrow arrays. On literals, it is called at once."""
    if len(literals := [arg for arg in args if isinstance(arg, Literal)]) == len(args):
        result = function(*(pa.repeat(literal.value, 1) for literal in literals))
        return Literal(result.cast(kind)[0])
    return args[0].apply(function, *args[1:], type=kind)


def by_row(function: Callable[..., Any], kind: pa.DataType, *args: Expr) -> Expr:
    """Builds a call of a pure function of Python values, for what pyarrow.compute lacks."""
    return by_array(partial(each_row, function, kind), kind, *args)


def each_row(function: Callable[..., Any], kind: pa.DataType, *arrays: pa.Array) -> pa.Array:
    """Calls a function on each row, or on each distinct value of one column. A null gives null."""
    if len(arrays) == 1 and not (types.is_nested(arrays[0].type) or types.is_null(arrays[0].type)):
        coded = arrays[0].dictionary_encode()
        return pa.array(map(function, coded.dictionary.to_pylist()), kind).take(coded.indices)
    rows = zip(*(array.to_pylist() for array in arrays), strict=True)
    return pa.array([None if None in row else function(*row) for row in rows], kind)


def if_alone(values: pa.Array, counts: pa.Array) -> pa.Array:
    """Returns a scalar subquery's values, or raises if one of them came from several rows."""
    if pc.max(counts).as_py() > 1:
        raise SqlError("a subquery that stands for one value gave more than one row")
    return values
