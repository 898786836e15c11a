"""Rules for arithmetic and mathematical functions."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.functions import MOST_DIGITS
from mrfast.frames.expressions.tree import Call, Expr, Literal, lit, when
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.frames.kernels.type_tests import is_moment
from mrfast.sql import hive_decimals
from mrfast.sql.casts import as_float, as_integer, as_number, cast, floats_together, text_as_double
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.dates import Interval, shifted
from mrfast.sql.functions.rules import rule
from mrfast.sql.values import by_array, constant, folded

BinaryOperator = Callable[[Expr, Expr], Expr]
Addend = Expr | Interval

_TAKE_NUMBERS = (
    *(
        exp.Add,
        exp.Sub,
        exp.Mul,
        exp.Div,
        exp.Mod,
        exp.Neg,
        exp.Abs,
        exp.Sign,
        exp.Round,
        exp.Floor,
    ),
    *(exp.Ceil, exp.Pow, exp.Sqrt, exp.Ln, exp.Log, exp.Exp, exp.Sin, exp.Cos, exp.Tan, exp.Atan),
)

_MOST_EXACT_PLACES = 22
"""The highest power of ten that a double holds exactly."""


def with_text_as_numbers(node: exp.Expr, parts: dict[str, Any]) -> dict[str, Any]:
    """Reads text as doubles in arithmetic, as Hive and Spark do. Beside an interval, it stays."""
    if not isinstance(node, _TAKE_NUMBERS) or any(isinstance(p, Interval) for p in parts.values()):
        return parts
    return {name: text_as_double(part) for name, part in parts.items()}


@rule(exp.Mul, operator.mul)
def _arithmetic(
    operation: BinaryOperator, rules: DialectRules, this: Expr, expression: Expr
) -> Expr:
    left, right = as_number(this), as_number(expression)
    if rules.like_hive and hive_decimals.are_decimals(left, right):
        return hive_decimals.arithmetic(operation, left, right)
    return operation(left, right)


@rule(exp.Add, operator.add)
@rule(exp.Sub, operator.sub)
def _add_or_subtract(
    operation: BinaryOperator, rules: DialectRules, this: Addend, expression: Addend
) -> Expr:
    """`+` or `-`, on numbers, on a time and an interval, or on a date and a number of days."""
    subtracts = operation is operator.sub
    left, right = (expression, this) if isinstance(this, Interval) else (this, expression)
    if isinstance(left, Interval) or (subtracts and isinstance(this, Interval)):
        raise unsupported("arithmetic on intervals", "add each to the date in turn")
    if isinstance(right, Expr):
        if subtracts and is_moment(type_of(right)):
            raise unsupported("subtracting a date or a time", "use DATEDIFF")
        if not types.is_date(type_of(left)):
            return _arithmetic(operation, rules, left, right)
        right = Interval(right, "DAY")
    return shifted(rules, left, Interval(_negate(right.amount), right.unit) if subtracts else right)


@rule(exp.Neg)
def _negate(this: Expr) -> Expr:
    return folded(-as_number(this))


def _divisor(value: Expr, zero_gives_null: bool) -> Expr:
    """Checks a divisor. In dialects where dividing by zero gives null, zero becomes null."""
    value = as_number(value)
    if not zero_gives_null or (isinstance(value, Literal) and value.value.as_py()):
        return value
    return lit(None, type_of(value)) if isinstance(value, Literal) else when(value != 0, value)


@rule(exp.Div)
def _divide(
    rules: DialectRules, this: Expr, expression: Expr, typed: bool = False, safe: bool = False
) -> Expr:
    if typed and all(types.is_integer(type_of(value)) for value in (this, expression)):
        return _quotient(this, expression, safe)
    return _arithmetic(operator.truediv, rules, this, _divisor(expression, safe))


@rule(exp.IntDiv)
def _quotient(this: Expr, expression: Expr, safe: bool = True) -> Expr:
    """Integer division, which rounds towards zero."""
    left, right = as_integer(this), _divisor(as_integer(expression), safe)
    return (left - _remainder(left, right)) // right


@rule(exp.Mod)
def _remainder(this: Expr, expression: Expr, safe: bool = False) -> Expr:
    """SQL's `%`. Unlike Python's, its result has the sign of the dividend."""
    left, right = floats_together(as_number(this), _divisor(expression, safe))
    size = folded(abs(right))
    return when(left < 0, left % folded(-size)).otherwise(left % size)


@rule("pmod")
def _positive_remainder(dividend: Expr, divisor: Expr) -> Expr:
    left, right = floats_together(as_number(dividend), _divisor(divisor, True))
    return left % right


@rule(exp.Abs, "abs")
@rule(exp.Sign, "sign")
def _of_number(name: str, this: Expr) -> Expr:
    return Call(name, (as_number(this),))


def _rounded(value: Expr, places: int, mode: str) -> Expr:
    """Rounds a number to so many places. `mode` is a rounding mode of pyarrow's."""
    kind = type_of(value := as_number(value))
    if types.is_floating(kind):
        return as_float(value).round(places, mode)
    if places >= (kind.scale if types.is_decimal(kind) else 0):
        return value
    if types.is_integer(kind):
        return as_integer(value).round(places, mode)
    roomy = value.cast(pa.decimal128(MOST_DIGITS, kind.scale)).round(places, mode)
    digits = min(kind.precision - kind.scale + 1 + max(places, 0), MOST_DIGITS)
    return roomy.cast(pa.decimal128(digits, max(places, 0)))


@rule(exp.Round)
def _round(rules: DialectRules, this: Expr, decimals: Expr | None = None) -> Expr:
    places = 0 if decimals is None else constant(decimals, int, "a number of decimal places")
    if rules.like_hive and 0 < places <= _MOST_EXACT_PLACES and types.is_floating(type_of(this)):
        return by_array(
            partial(hive_decimals.round_as_written, places), pa.float64(), as_float(this)
        )
    return _rounded(this, places, "half_towards_infinity")


@rule(exp.Floor, "down")
@rule(exp.Ceil, "up")
def _whole(mode: str, rules: DialectRules, this: Expr) -> Expr:
    whole = _rounded(this, 0, mode)
    is_integer = rules.like_hive and types.is_floating(type_of(whole))
    return cast(whole, pa.int64()) if is_integer else whole


@rule(exp.Pow)
def _power(this: Expr, expression: Expr) -> Expr:
    return as_float(this) ** as_float(expression)


@rule(exp.Sqrt)
def _square_root(this: Expr) -> Expr:
    return when(as_number(this) >= 0, as_float(this).sqrt())


@rule(exp.Ln)
def _natural_logarithm(this: Expr) -> Expr:
    return when(as_number(this) > 0, as_float(this).ln())


@rule(exp.Log)
def _logarithm(this: Expr, expression: Expr | None = None) -> Expr:
    base, value = (lit(10), this) if expression is None else (this, expression)
    if repr(base) in ("2", "10"):
        return when(as_number(value) > 0, getattr(as_float(value), f"log{base}")())
    return _natural_logarithm(value) / _divisor(_natural_logarithm(base), zero_gives_null=True)


def _of_float(name: str, this: Expr) -> Expr:
    return Call(name, (as_float(this),))


for _kind in (exp.Exp, exp.Sin, exp.Cos, exp.Tan, exp.Asin, exp.Acos, exp.Atan):
    rule(_kind, _kind.key)(_of_float)


@rule(exp.Pi)
def _pi() -> Expr:
    return lit(math.pi)


@rule(exp.Radians, math.radians(1))
@rule(exp.Degrees, math.degrees(1))
def _angle(factor: float, this: Expr) -> Expr:
    return as_float(this) * factor


@rule(exp.BitwiseAnd, "bit_wise_and")
@rule(exp.BitwiseOr, "bit_wise_or")
@rule(exp.BitwiseXor, "bit_wise_xor")
def _bitwise(name: str, this: Expr, expression: Expr) -> Expr:
    return Call(name, (as_integer(this), as_integer(expression)))
