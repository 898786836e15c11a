"""Hive's arithmetic on decimals. Workers import this module too.

A result gets the digits that its operands' types could need. Where those are more than 38, it
gives up decimal places, but keeps six.
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.functions import MOST_DIGITS
from mrfast.frames.expressions.tree import Call, Expr, Literal
from mrfast.frames.expressions.typed_columns import type_of

_FEWEST_PLACES = 6
_MORE_DIGITS_IN_A_SUM = 10
_MORE_PLACES_IN_A_MEAN = 4
_LARGEST_WITH_A_FRACTION = 2.0**52


class Digits(NamedTuple):
    """How many digits a decimal has before the point, and after it."""

    whole: int
    places: int

    @classmethod
    def of(cls, value: Expr) -> "Digits":
        """The digits of a number's type. An integer literal has only those that it needs."""
        if types.is_decimal(kind := type_of(value)):
            return cls(kind.precision - kind.scale, kind.scale)
        if isinstance(value, Literal):
            return cls(Decimal(value.value.as_py() or 0).adjusted() + 1, 0)
        return cls(len(str(2 ** (kind.bit_width - types.is_signed_integer(kind)))), 0)

    def fitted(self) -> "Digits":
        """Cuts the digits to 38 in all, giving up places first."""
        places = min(self.places, max(MOST_DIGITS - self.whole, _FEWEST_PLACES))
        return Digits(min(self.whole, MOST_DIGITS - places), places)

    def kind(self) -> pa.DataType:
        """The Arrow type that has these digits."""
        return pa.decimal128(min(self.whole + self.places, MOST_DIGITS), self.places)


def _rounded(operation: str, left: Expr, right: Expr, digits: Digits) -> Expr:
    """Builds an operation whose exact result is rounded to these digits, or as many as fit."""
    operands = _as_decimal(left), _as_decimal(right)
    return Call("rounded_decimal", operands, (operation, digits.fitted().kind()))


def are_decimals(*values: Expr) -> bool:
    """Whether one of these numbers is a decimal, and none is a float."""
    kinds = list(map(type_of, values))
    return any(map(types.is_decimal, kinds)) and not any(map(types.is_floating, kinds))


def arithmetic(operation: Callable[[Expr, Expr], Expr], left: Expr, right: Expr) -> Expr:
    """Builds `+`, `-`, `*` or `/` with Hive's result type. `operation` is from `operator`."""
    a, b = Digits.of(left), Digits.of(right)
    if operation is operator.truediv:
        places = max(_FEWEST_PLACES, a.places + b.whole + b.places + 1)
        return _rounded("divide", left, right, Digits(a.whole + b.places, places))
    if operation is operator.mul:
        name, exact = "multiply", Digits(a.whole + b.whole + 1, a.places + b.places)
    else:
        name, exact = "add", Digits(max(a.whole, b.whole) + 1, max(a.places, b.places))
    if exact.fitted().places == exact.places:
        return operation(left, right)
    return _rounded(name, left, -_as_decimal(right) if operation is operator.sub else right, exact)


def sum_type(value: Expr) -> pa.DataType:
    """The type of Hive's SUM. A Frame's sum has 38 digits, which leaves few for a quotient."""
    whole, places = Digits.of(value)
    return Digits(whole + _MORE_DIGITS_IN_A_SUM, places).kind()


def mean(value: Expr, total: Expr, count: Expr) -> Expr:
    """Builds Hive's AVG of a decimal from its sum and its count."""
    whole, places = Digits.of(value)
    return _rounded("divide", total, count, Digits(whole, places + _MORE_PLACES_IN_A_MEAN))


def round_as_written(places: int, doubles: pa.Array) -> pa.Array:
    """Rounds doubles as printed, like Hive: 1.005 goes up, although it is a little less."""
    scale, size = 10.0**places, pc.abs(doubles)
    units = pc.floor(pc.multiply(size, scale))
    goes_up = pc.greater_equal(size, pc.divide(pc.add(units, 0.5), scale))
    result = pc.divide(pc.add(units, goes_up.cast(pa.float64())), scale)
    has_more_places = pc.less(units, _LARGEST_WITH_A_FRACTION)
    return pc.if_else(has_more_places, pc.multiply(result, pc.sign(doubles)), doubles)


def _as_decimal(value: Expr) -> Expr:
    kind = Digits.of(value).kind()
    return value if type_of(value) == kind else value.cast(kind)
