"""CAST, and the conversions that SQL makes unasked. Workers import this module too."""

import re
from datetime import datetime
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.plan.frames.expressions import Expr, Literal, lit
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.values import (
    by_array,
    by_row,
    each_row,
    folded,
    is_moment,
    is_number,
    is_text,
    type_of,
)

TIMESTAMP = pa.timestamp("us")
_ROOMY = Context(prec=400)
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)
_LONE_DIGIT = re.compile(r"(?<![\d.])\d(?!\d)")
_DECIMAL_PLACES_ARROW_SPELLS_OUT = 6


def cast(value: Expr, kind: pa.DataType, *, lenient: bool = False, truncates: bool = False) -> Expr:
    """If `lenient`, a value that does not fit is null. `truncates` is for casts to integers."""
    source = type_of(value)
    if source == kind or (is_text(source) and is_text(kind)):
        return value
    if types.is_null(source):
        return lit(None, kind)
    if is_text(kind) and not types.is_nested(source):
        return as_text(value)
    if types.is_boolean(source) and is_number(kind):
        return cast(value.cast(pa.int8()), kind, lenient=lenient)
    if is_number(source) and types.is_boolean(kind):
        return folded(value != 0)
    if is_number(source) and types.is_floating(kind):
        # Only the Frame's cast of a 128-bit decimal to a double is right to the last bit.
        by_text = types.is_decimal(source) and (source.bit_width, kind) != (128, pa.float64())
        return (value.cast(pa.string()) if by_text else value).cast(kind, safe=False)
    if is_moment(source) and is_moment(kind):
        zoned = types.is_timestamp(source) and source.tz
        return (folded(value.local_timestamp()) if zoned else value).cast(kind, safe=False)
    if types.is_signed_integer(source) and kind == pa.int64():
        return value.cast(kind)
    if not (is_text(source) or (is_number(source) and is_number(kind))):
        raise unsupported(f"a cast from {source} to {kind}")
    rounding = ROUND_HALF_UP
    if types.is_integer(kind) and (truncates or types.is_floating(source)):
        rounding = ROUND_DOWN if truncates else ROUND_HALF_EVEN
    return by_array(partial(_converted, kind, rounding, lenient), kind, value)


def as_text(value: Expr) -> Expr:
    kind = type_of(value)
    if is_text(kind):
        return value
    if types.is_decimal(kind) and kind.scale > _DECIMAL_PLACES_ARROW_SPELLS_OUT:
        return by_row("{:f}".format, pa.string(), value)
    text = value.cast(pa.string())
    if types.is_floating(kind):
        return folded(text.replace_substring_regex(r"^(-?\d+)$", r"\1.0"))
    if types.is_timestamp(kind):
        return folded(text.replace_substring_regex(r"(\.\d*[1-9])0+$|\.0+$", r"\1"))
    return text


def as_moment(value: Expr) -> Expr:
    """A date or a timestamp."""
    return value if is_moment(type_of(value)) else cast(value, TIMESTAMP)


def as_number(value: Expr) -> Expr:
    if types.is_null(kind := type_of(value)):
        return lit(None, pa.int64())
    if not is_number(kind):
        raise SqlError(f"{value} is {kind}, where a number is needed; cast it")
    return value


def as_integer(value: Expr) -> Expr:
    if not types.is_integer(kind := type_of(value := as_number(value))):
        raise SqlError(f"{value} is {kind}, where an integer is needed; cast it")
    return cast(value, pa.int64())


def as_float(value: Expr) -> Expr:
    return cast(as_number(value), pa.float64())


def comparable(*values: Expr) -> list[Expr]:
    """Text literals are read as the numbers or dates beside them; numbers meet floats as floats."""
    kinds = list(map(type_of, values))
    read = [
        _read_as(kinds, value) if isinstance(value, Literal) and is_text(kind) else value
        for value, kind in zip(values, kinds, strict=True)
    ]
    return floats_together(*read)


def alternatives(*values: Expr) -> list[Expr]:
    """The results of a CASE or a COALESCE, among which a date can be written as text."""
    has_moments = any(is_moment(type_of(value)) for value in values)
    return comparable(*values) if has_moments else floats_together(*values)


def floats_together(*values: Expr) -> list[Expr]:
    if not any(types.is_floating(type_of(value)) for value in values):
        return list(values)
    return [as_float(value) if is_number(type_of(value)) else value for value in values]


def _read_as(kinds: list[pa.DataType], text: Literal) -> Expr:
    if any(map(is_number, kinds)):
        try:
            return number_literal(text.value.as_py())
        except ArithmeticError:
            raise SqlError(f"{text} is compared with a number, and is not one") from None
    for kind in filter(types.is_timestamp, kinds):
        if kind.tz and datetime.fromisoformat(text.value.as_py()).tzinfo:
            return text
        moment = cast(text, TIMESTAMP)
        return folded(moment.assume_timezone(kind.tz)) if kind.tz else moment
    if any(map(types.is_date, kinds)):
        day, moment = cast(text, pa.date32()), cast(text, TIMESTAMP)
        return day if repr(cast(day, TIMESTAMP)) == repr(moment) else moment
    return text


def number_literal(text: str) -> Expr:
    number = Decimal(text)
    if "e" in text.lower() or not number.is_finite():
        return lit(float(text))
    return lit(number if "." in text else int(number))


def _converted(kind: pa.DataType, rounding: str, lenient: bool, array: pa.Array) -> pa.Array:
    if is_text(array.type):
        array = pc.utf8_trim_whitespace(array)
    elif types.is_floating(array.type) and types.is_decimal(kind):
        array = array.cast(pa.string())
    try:
        if types.is_floating(array.type):
            mode = "towards_zero" if rounding == ROUND_DOWN else "half_to_even"
            return pc.round(array, 0, mode).cast(kind)
        return array.cast(kind)
    except pa.ArrowInvalid:
        return each_row(partial(_converted_value, kind, rounding, lenient), kind, array)


def _converted_value(kind: pa.DataType, rounding: str, lenient: bool, value: Any) -> Any:
    try:
        if types.is_integer(kind) or types.is_decimal(kind):
            step = Decimal(1).scaleb(-kind.scale if types.is_decimal(kind) else 0)
            number = Decimal(value).quantize(step, rounding, _ROOMY)
            return pa.scalar(int(number) if types.is_integer(kind) else number, kind).as_py()
        if is_moment(kind):
            moment = datetime.fromisoformat(_LONE_DIGIT.sub(r"0\g<0>", value))
            return moment.date() if types.is_date(kind) else moment
        return _TRUTHS[value.lower()] if types.is_boolean(kind) else float(value)
    except (ArithmeticError, KeyError, ValueError):
        if lenient:
            return None
        raise SqlError(f"cannot cast {value!r} to {kind}") from None
