"""Builds CAST and SQL's implicit conversions. Workers import this, so it avoids sqlglot."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TypeVar

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.casts import HIVE_RULES, CastRules, is_unix_cast
from mrfast.frames.expressions.comparisons import time_literals
from mrfast.frames.expressions.graph import post_order, with_args
from mrfast.frames.expressions.operands import is_whole, zone_of
from mrfast.frames.expressions.tree import Call, Expr, Literal, UserCall, lit
from mrfast.frames.expressions.typed_columns import TypedColumn, probe_of, remark_of, type_of
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string
from mrfast.sql.errors import SqlError
from mrfast.sql.values import by_row, folded

T = TypeVar("T")

TIMESTAMP = pa.timestamp("us")
INSTANT = pa.timestamp("us", "UTC")
_NAMES_OF_UTC = ("UTC", "Etc/UTC", "+00:00")
_ANY_INTEGER_AND_FRACTION = pa.decimal128(38, 18)
_STRICT = CastRules()
_DECIMAL_PLACES_ARROW_SPELLS_OUT = 6


class ComputedTime(TypedColumn):
    """A column of timestamps without a zone that the query computed, perhaps by casting text."""


class OffsetMayBeLostError(Exception):
    """A ComputedTime is compared with a timestamp that has a zone, and will be read in that zone.

    That would be wrong for a text that named an offset, since its cast gave the time in UTC. The
    statement is translated again, with casts that refuse such text.
    """


def cast(value: Expr, kind: pa.DataType, rules: CastRules = _STRICT) -> Expr:
    """Builds SQL's CAST. A constant is cast at once."""
    source = type_of(value)
    if source == kind or (is_string(source) and is_string(kind)):
        return value
    if types.is_null(source):
        return lit(None, kind)
    if is_string(kind) and not types.is_nested(source):
        return _printed(value)
    if types.is_boolean(source) and is_number(kind):
        return cast(value.cast(pa.int8()), kind, rules)
    if is_number(source) and types.is_boolean(kind):
        return folded(value != 0)
    is_alike = any(test(source) and test(kind) for test in (is_number, is_moment))
    if not (is_string(source) or is_alike or (rules.like_hive and is_unix_cast(source, kind))):
        raise TypeError(f"a cast from {source} to {kind} is not supported")
    if _always_fits(source, kind):
        rules = rules._replace(lenient=True)  # The planner moves only filters that cannot fail.
    return folded(Call("sql_cast", (value,), (kind, rules)))


def _always_fits(source: pa.DataType, kind: pa.DataType) -> bool:
    """Whether every value of the type `source` can be cast to `kind`."""
    if types.is_signed_integer(source) and types.is_signed_integer(kind):
        return bool(source.bit_width < kind.bit_width)
    return not is_string(source) and bool(types.is_floating(kind) or types.is_date(kind))


def is_instant(value: Expr) -> bool:
    """Whether a value is a literal time that has a zone, or a literal text that names one."""
    if not isinstance(value, Literal):
        return False
    if not is_string(kind := type_of(value)):
        return bool(zone_of(kind))
    here, there = (cast(value, pa.timestamp("us", zone), HIVE_RULES) for zone in ("UTC", "+01:00"))
    return bool(probe_of(here == there).as_py())


def as_text(value: Expr) -> Expr:
    """Converts a value to text where text is needed.

    A date that its file spells 31/01/2024 is refused, since a query that takes it for text expects
    that spelling. So is a number such as $1,234.50.
    """
    if remark_of(value) and not is_string(type_of(value)):
        raise SqlError(f"text is needed, but {remark_of(value)}; or cast it to a string")
    return _printed(value)


def _printed(value: Expr) -> Expr:
    """Converts a value to text, in the form in which SQL engines print it."""
    kind = type_of(value)
    if is_string(kind):
        return value
    if types.is_decimal(kind) and kind.scale > _DECIMAL_PLACES_ARROW_SPELLS_OUT:
        return by_row("{:f}".format, pa.string(), value)
    text = (folded(value.local_timestamp()) if zone_of(kind) else value).cast(pa.string())
    if types.is_floating(kind):
        return folded(text.replace_substring_regex(r"^(-?\d+)$", r"\1.0"))
    if types.is_timestamp(kind):
        return folded(text.replace_substring_regex(r"(\.\d*[1-9])0+$|\.0+$", r"\1"))
    return text


def cut_to(text: Expr, length: int, is_char: bool) -> Expr:
    """Fits text to Hive's VARCHAR(length) or CHAR(length). Spaces at a CHAR's end do not count."""
    cut = text.utf8_slice_codeunits(0, length)
    return cut.utf8_rtrim(" ") if is_char else cut


def as_number(value: Expr) -> Expr:
    """Checks that a value is a number. An untyped NULL becomes an integer."""
    if types.is_null(kind := type_of(value)):
        return lit(None, pa.int64())
    if not is_number(kind):
        raise SqlError(f"{value} is {kind}, where a number is needed; cast it")
    return value


def text_as_double(value: T) -> T | Expr:
    """Reads text as a double, as Hive does where a number is needed. Anything else is kept."""
    if isinstance(value, Expr) and is_string(type_of(value)):
        return cast(value, pa.float64(), HIVE_RULES)
    return value


def as_integer(value: Expr) -> Expr:
    """Checks that a value is an integer, and widens it to int64."""
    if not types.is_integer(kind := type_of(value := as_number(value))):
        raise SqlError(f"{value} is {kind}, where an integer is needed; cast it")
    return cast(value, pa.int64())


def as_float(value: Expr) -> Expr:
    """Checks that a value is a number, and converts it to float64."""
    return cast(as_number(value), pa.float64())


def comparable(*values: Expr) -> list[Expr]:
    """Applies the implicit conversions for values that are compared with one another.

    A text literal is read as a number or a time if another value is one. If a value has a time
    zone, casts to TIMESTAMP are made in that zone.
    """
    kinds = list(map(type_of, values))
    read = [
        _read_as(kinds, value) if isinstance(value, Literal) and is_string(kind) else value
        for value, kind in zip(values, kinds, strict=True)
    ]
    if zone := next(filter(None, map(zone_of, kinds)), None):
        return [_in_zone(value, zone) for value in read]
    return _fractions_as_floats(read)


def is_computed_text(value: Expr) -> bool:
    """Whether a value is text, but not a literal."""
    return is_string(type_of(value)) and not isinstance(value, Literal)


def with_text_converted(values: Sequence[Expr], rules: CastRules, is_hive: bool) -> list[Expr]:
    """Casts text that is compared with a number or a time, as Hive and Spark do.

    Spark casts it to an integer's own type, so that '1.5' = 1. Hive compares doubles; a decimal
    gives the same answers, except that it does not round a long id.
    """
    others = [kind for kind in map(type_of, values) if is_number(kind) or is_moment(kind)]
    if not others:
        return list(values)
    if any(map(is_moment, others)):
        kind = TIMESTAMP if any(map(types.is_timestamp, others)) else pa.date32()
    elif all(map(types.is_integer, others)):
        kind = _ANY_INTEGER_AND_FRACTION if is_hive else pa.int64()
    else:
        kind = pa.float64()
    return [cast(value, kind, rules) if is_computed_text(value) else value for value in values]


def numbers_among_text(values: Sequence[Expr]) -> list[Expr]:
    """Converts the numbers to text, if any of the values is text."""
    has_text = any(is_string(type_of(value)) for value in values)
    return [as_text(v) if has_text and is_number(type_of(v)) else v for v in values]


def alternatives(*values: Expr) -> list[Expr]:
    """Applies the implicit conversions for the results of a CASE, a COALESCE or the like."""
    has_moments = any(is_moment(type_of(value)) for value in values)
    return comparable(*values) if has_moments else _fractions_as_floats(list(values))


def _fractions_as_floats(values: list[Expr]) -> list[Expr]:
    """Converts decimals such as 0.1 to floats, if any value is one. Whole numbers stay exact."""
    pairs = zip(values, floats_together(*values), strict=True)
    return [value if is_whole(type_of(value)) else rounded for value, rounded in pairs]


def _in_zone(value: Expr, zone: str) -> Expr:
    """Rewrites a timestamp that has no zone, so that the casts it comes from are to `zone`.

    A cast to TIMESTAMP drops its operand's own zone or offset, and the instant is then lost. The
    cast may lie under other nodes that give timestamps, such as `+ INTERVAL`, CASE or DATE_TRUNC.
    """

    def is_left_alone(node: Expr) -> bool:
        kind = type_of(node)
        if isinstance(node, Call) and node.function.endswith("_utc_timestamp"):
            return True
        return not types.is_timestamp(kind) or bool(kind.tz) or isinstance(node, UserCall)

    zoned: dict[int, Expr] = {}
    for node in post_order([value], stop_at=is_left_alone):
        if isinstance(node, ComputedTime) and zone not in _NAMES_OF_UTC:
            raise OffsetMayBeLostError
        if node.args and not is_left_alone(node):
            args = [zoned.get(id(arg), arg) for arg in node.args]
            if isinstance(node, Call) and node.function == "sql_cast":
                kind, rules = node.options
                zoned[id(node)] = cast(args[0], pa.timestamp(kind.unit, zone), rules)
            else:
                zoned[id(node)] = with_args(node, args)
    return zoned.get(id(value), value)


def floats_together(*values: Expr) -> list[Expr]:
    """Converts all the numbers to float64, if any of them is a float."""
    if not any(types.is_floating(type_of(value)) for value in values):
        return list(values)
    return [as_float(value) if is_number(type_of(value)) else value for value in values]


def _read_as(kinds: list[pa.DataType], text: Literal) -> Expr:
    """Reads a text literal as a number or a time, if one of `kinds` is such a type."""
    if any(map(is_number, kinds)):
        try:
            return number_literal(text.value.as_py())
        except ArithmeticError:
            raise SqlError(f"{text} is compared with a number, and is not one") from None
    if any(map(is_moment, kinds)):
        moment = Literal(time_literals(text.value, next(filter(None, map(zone_of, kinds)), None)))
        day = cast(moment, pa.date32())
        is_day = not any(map(types.is_timestamp, kinds)) and probe_of(day == moment).as_py()
        return day if is_day else moment
    return text


def number_literal(text: str) -> Expr:
    """Translates a number: to a float if it has an exponent, and a decimal if it has a point."""
    number = Decimal(text)
    if "e" in text.lower() or not number.is_finite():
        return lit(float(text))
    return lit(number if "." in text else int(number))
