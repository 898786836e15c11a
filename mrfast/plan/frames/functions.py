"""The functions of expressions whose meaning is not simply that of pyarrow.compute.

Operators follow Python: integers and decimals are exact or an error. Nulls follow SQL.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.kernels.arithmetic import Operation, calculate, float_modulo, retyped
from mrfast.kernels.rounded import nearest_doubles
from mrfast.kernels.scan import rows_containing
from mrfast.kernels.vectors import array_as_column, indices_as_mask
from mrfast.plan.frames.schemas import common_type

Datum: TypeAlias = pa.Array | pa.Scalar

REFUSALS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError)
MOST_DIGITS = 38
_LITERALS_KEPT = 256


def as_float(value: Datum) -> Datum:
    if types.is_decimal128(value.type):  # pyarrow's cast can be off in the last bit.
        return _by_kernel(lambda decimals, _: nearest_doubles(decimals), value)
    return value if value.type == pa.float64() else value.cast(pa.float64(), safe=False)


def alike(*values: Datum) -> list[Datum]:
    """The values in one type."""
    kind = common_type(value.type for value in values)
    if types.is_floating(kind) and any(value.type != kind for value in values):
        return [as_float(value) for value in values]
    return [value if value.type == kind else value.cast(kind) for value in values]


def _is_number(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _widened(value: Datum) -> Datum:
    kind = value.type
    narrow = types.is_integer(kind) and kind.bit_width < 64
    return value.cast(pa.int64()) if narrow or types.is_boolean(kind) else value


def _numbers(left: Datum, right: Datum) -> tuple[Datum, Datum]:
    """Two integers of 64 bits, two floats or two decimals. Other types are left alone."""
    left, right = _widened(left), _widened(right)
    kinds = left.type, right.type
    if kinds[0] == kinds[1]:
        return left, right
    if any(map(types.is_null, kinds)):
        left, right = alike(left, right)
    elif all(map(_is_number, kinds)):
        if any(map(types.is_floating, kinds)):
            return as_float(left), as_float(right)
        if any(map(types.is_decimal, kinds)):
            return _as_decimal(left), _as_decimal(right)
        return _adapted(left, right.type), _adapted(right, left.type)
    return left, right


def _as_decimal(value: Datum) -> Datum:
    if types.is_decimal(value.type):
        return value
    if isinstance(value, pa.Scalar) and value.is_valid:
        return _decimal_literal(value.as_py())
    if isinstance(value, pa.Array) and value.type == pa.int64():
        return retyped(value, pa.decimal128(19))
    return value.cast(pa.decimal128(20))


@lru_cache(maxsize=_LITERALS_KEPT)
def _decimal_literal(number: int) -> pa.Scalar:
    return pa.scalar(Decimal(number))


def _adapted(value: Datum, kind: pa.DataType) -> Datum:
    """A literal in a column's type if that loses nothing, which saves casting the column."""
    if not isinstance(value, pa.Scalar) or value.type == kind:
        return value
    return (
        _adapted_literal(value, kind) if _is_text(value.type) or _is_number(value.type) else value
    )


@lru_cache(maxsize=_LITERALS_KEPT)
def _adapted_literal(value: pa.Scalar, kind: pa.DataType) -> pa.Scalar:
    if _is_text(value.type) and (types.is_temporal(kind) or _is_text(kind)):
        return value.cast(kind)
    if not (_is_number(value.type) and _is_number(kind)):
        return value
    try:
        adapted = (_as_decimal(value) if types.is_decimal(kind) else value).cast(kind)
    except REFUSALS:
        return value
    return adapted if adapted.as_py() == value.as_py() else value


def _arithmetic(name: str, left: Datum, right: Datum) -> Datum:
    if name == "add" and _is_text(left.type) and _is_text(right.type):
        return pc.binary_join_element_wise(*alike(left, right, pa.scalar("")))
    left, right = _numbers(left, right)
    if types.is_decimal(left.type) and types.is_decimal(right.type):
        return _decimal_arithmetic(name, left, right)
    return pc.call_function(f"{name}_checked", [left, right])


def _decimal_arithmetic(name: str, left: Datum, right: Datum) -> Datum:
    a, b = left.type, right.type
    if not (types.is_decimal128(a) and types.is_decimal128(b)):
        return pc.call_function(f"{name}_checked", [left, right])
    if name == "multiply":
        digits, scale = a.precision + b.precision + 1, a.scale + b.scale
    else:
        scale = max(a.scale, b.scale)
        digits = max(a.precision - a.scale, b.precision - b.scale) + scale + 1
    if scale > MOST_DIGITS:
        raise pa.ArrowTypeError(f"the result would have more than {MOST_DIGITS} decimal places")
    kind = pa.decimal128(min(digits, MOST_DIGITS), scale)
    return _by_kernel(partial(calculate, Operation[name.upper()], kind=kind), left, right)


def _by_kernel(kernel: Callable[..., pa.Array], *operands: Datum) -> Datum:
    lengths = [len(value) for value in operands if isinstance(value, pa.Array)]
    arrays = (pa.repeat(v, 1) if isinstance(v, pa.Scalar) else v for v in operands)
    result = kernel(*arrays, lengths[0] if lengths else 1)
    return result if lengths else result[0]


def _divide(left: Datum, right: Datum) -> Datum:
    if types.is_duration(left.type):
        return pc.divide_checked(left, right)
    if _is_text(left.type) or _is_text(right.type):
        raise pa.ArrowTypeError("text cannot be divided")
    return pc.divide_checked(as_float(left), as_float(right))


def _division(operation: Operation, left: Datum, right: Datum) -> Datum:
    """Python's `//` or `%`."""
    left, right = _numbers(left, right)
    if not (_is_number(left.type) and _is_number(right.type)):
        raise pa.ArrowTypeError("only numbers have // and %")
    if types.is_floating(left.type):
        left, right = as_float(left), as_float(right)
        rest = _by_kernel(float_modulo, left, right)
        if operation == Operation.MODULO:
            return rest
        return pc.round(pc.divide(pc.subtract(left, rest), right))
    kind = pa.int64()
    if not left.type == right.type == kind:
        left, right = (_in_128_bits(_as_decimal(value)) for value in (left, right))
        scale = max(left.type.scale, right.type.scale) if operation == Operation.MODULO else 0
        kind = pa.decimal128(MOST_DIGITS, scale)
    return _by_kernel(partial(calculate, operation, kind=kind), left, right)


def _in_128_bits(value: Datum) -> Datum:
    kind = value.type
    if types.is_decimal128(kind):
        return value
    return value.cast(pa.decimal128(min(kind.precision, MOST_DIGITS), kind.scale))


def _compare(name: str, left: Datum, right: Datum) -> Datum:
    if left.type != right.type:
        right = _adapted(right, left.type)
        left = _adapted(left, right.type)
    if left.type != right.type:
        left, right = alike(left, right)
    if types.is_null(left.type):
        return left.cast(pa.bool_())
    return pc.call_function(name, [left, right])


def _is_in(value: Datum, choices: pa.Array) -> Datum:
    if _is_text(choices.type) and (types.is_temporal(value.type) or _is_text(value.type)):
        choices = choices.cast(value.type)
    if not len(choices):
        return pc.and_(pc.is_valid(value), pc.is_null(value))
    value, choices = alike(value, choices)
    if types.is_floating(value.type):
        # pyarrow looks for the same bits, and adding zero makes both zeros one.
        value, choices = pc.add(value, 0.0), pc.add(choices, 0.0)
    found = pc.is_in(value, value_set=choices, skip_nulls=True)
    known = found if choices.null_count else pc.is_valid(value)
    return pc.if_else(known, found, pa.scalar(None, pa.bool_()))


def _cast(value: Datum, kind: pa.DataType, safe: bool) -> Datum:
    if types.is_integer(value.type) and types.is_decimal(kind):
        value = _as_decimal(value)
    if types.is_decimal(value.type) and kind == pa.float64():
        return as_float(value)
    whole = types.is_decimal128(value.type) and not value.type.scale
    if whole and safe and kind == pa.int64() and isinstance(value, pa.Array):
        return retyped(value, kind)
    return value.cast(kind, safe=safe)


def _contains(text: Datum, pattern: str | bytes) -> Datum:
    if not (pattern and isinstance(text, pa.Array) and _is_text(text.type)):
        return pc.match_substring(text, pattern)
    needle = pattern.encode() if isinstance(pattern, str) else pattern
    found = indices_as_mask(rows_containing(array_as_column(text), needle), len(text))
    return pc.if_else(text.is_valid(), found, None) if text.null_count else found


def _like(text: Datum, pattern: str | bytes) -> Datum:
    if isinstance(pattern, str) and (literal := re.fullmatch(r"%([^%_\\]+)%", pattern)):
        return _contains(text, literal[1])
    return pc.match_like(text, pattern)


def as_mask(value: Datum) -> Datum:
    if not (types.is_boolean(value.type) or types.is_null(value.type)):
        raise pa.ArrowTypeError(f"a condition must be boolean, not {value.type}")
    return value if types.is_boolean(value.type) else value.cast(pa.bool_())


COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_arithmetic, name) for name in ("add", "subtract", "multiply")},
    **{name: partial(_compare, name) for name in COMPARISONS},
    "divide": _divide,
    "floor_divide": partial(_division, Operation.FLOOR_DIVIDE),
    "modulo": partial(_division, Operation.MODULO),
    "power": lambda left, right: pc.power_checked(*_numbers(left, right)),
    "negate": lambda value: pc.negate_checked(_widened(value)),
    "abs": lambda value: pc.abs_checked(_widened(value)),
    "invert": lambda value: pc.invert(as_mask(value)),
    "coalesce": lambda *values: pc.coalesce(*alike(*values)),
    "is_in": _is_in,
    "cast": _cast,
}

QUICKER: dict[str, Callable[..., Any]] = {"match_substring": _contains, "match_like": _like}
"""Each gives what its namesake in pyarrow.compute does when given a pattern and no other option."""

NEVER_FAIL = frozenset(
    [
        *COMPARISONS,
        *("invert", "is_in", "is_null", "is_valid", "is_nan", "coalesce"),
        *("match_like", "match_substring", "match_substring_regex", "starts_with", "ends_with"),
        *("utf8_lower", "utf8_upper", "utf8_length", "utf8_slice_codeunits"),
        *("year", "month", "day"),
    ]
)
"""A filter made of these may be tried on rows that the user's plan would have dropped first."""
