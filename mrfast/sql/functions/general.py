"""Rules for comparisons, conditions and casts."""

import operator
from collections.abc import Callable
from functools import reduce

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.operands import zone_of
from mrfast.frames.expressions.tree import Call, Case, Expr, Literal, Logic, lit, when
from mrfast.frames.expressions.typed_columns import is_harmless, type_of
from mrfast.frames.kernels.type_tests import is_number
from mrfast.sql.casts import (
    INSTANT,
    TIMESTAMP,
    alternatives,
    as_text,
    cast,
    comparable,
    cut_to,
    is_computed_text,
    is_instant,
    numbers_among_text,
    with_text_converted,
)
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.rules import rule
from mrfast.sql.syntax import shown
from mrfast.sql.values import same

Comparison = Callable[[Expr, Expr], Expr]

COMPARISONS: dict[type[exp.Expr], Comparison] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}

_TYPES = {
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INT": pa.int32(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "TEXT": pa.string(),
    "VARCHAR": pa.string(),
    "DATE": pa.date32(),
    "DATETIME": TIMESTAMP,
    "TIMESTAMP": TIMESTAMP,
    "TIMESTAMPNTZ": TIMESTAMP,
}


def compare(comparison: Comparison, this: Expr, expression: Expr) -> Expr:
    """Builds a comparison, after SQL's implicit conversions."""
    return comparison(*comparable(this, expression))


def _compare(comparison: Comparison, rules: DialectRules, this: Expr, expression: Expr) -> Expr:
    """Like `compare`, with the dialect's conversions of text too."""
    return compare(comparison, *_converted(rules, this, expression))


def _converted(rules: DialectRules, *values: Expr) -> list[Expr]:
    if not rules.like_hive:
        return list(values)
    return with_text_converted(values, rules.cast_rules(lenient=True), rules.is_hive)


for _kind, _comparison in COMPARISONS.items():
    rule(_kind, _comparison)(_compare)


@rule(exp.NullSafeEQ, False)
@rule(exp.NullSafeNEQ, True)
def _null_safe_equal(negate: bool, rules: DialectRules, this: Expr, expression: Expr) -> Expr:
    holds = same(*comparable(*_converted(rules, this, expression)))
    return ~holds if negate else holds


@rule(exp.Not)
def _not(this: Expr) -> Expr:
    return ~this


@rule(exp.Is)
def _is(this: Expr, expression: Expr, negate: bool = False) -> Expr:
    is_null = types.is_null(type_of(expression))
    holds = this.is_null() if is_null else (this == expression).fill_null(False)
    return ~holds if negate else holds


@rule(exp.Between)
def _between(rules: DialectRules, this: Expr, low: Expr, high: Expr) -> Expr:
    return _compare(operator.ge, rules, this, low) & _compare(operator.le, rules, this, high)


@rule(exp.In)
def _in(rules: DialectRules, this: Expr, expressions: list[Expr] | None = None) -> Expr:
    values = [this, *(expressions or [])]
    if rules.like_hive and not rules.is_hive and any(map(is_computed_text, values)):
        values = list(map(as_text, values))  # Unlike its `=`, Spark's IN compares these as text.
    value, *choices = comparable(*_converted(rules, *values))
    literals = [choice.value for choice in choices if isinstance(choice, Literal)]
    if len(literals) < len(choices) or not any(literal.is_valid for literal in literals):
        return reduce(operator.or_, [value == c for c in choices] or [value.is_in([])])
    return value.is_in(literals)


@rule(exp.And, "and")
@rule(exp.Or, "or")
def _logic(function: str, this: Expr, expression: Expr) -> Expr:
    return Logic(function, this, expression)


def _results(rules: DialectRules, *values: Expr) -> list[Expr]:
    """Like `alternatives`. In Hive and Spark, numbers among text become text too."""
    return alternatives(*(numbers_among_text(values) if rules.like_hive else values))


@rule(exp.Case)
def _case(
    rules: DialectRules, ifs: list[Expr], this: Expr | None = None, default: Expr | None = None
) -> Expr:
    """`ifs` holds each WHEN and its THEN in turn. With `this`, a WHEN is a value to match."""
    args = [*ifs, lit(default)]
    if this is not None:
        args[:-1:2] = [_compare(operator.eq, rules, this, choice) for choice in ifs[::2]]
    *args[1::2], args[-1] = _results(rules, *ifs[1::2], args[-1])
    return Case(*args)


@rule(exp.If)
def choose(rules: DialectRules, this: Expr, true: Expr, false: Expr | None = None) -> Expr:
    """IF."""
    return _case(rules, [this, true], default=false)


@rule(exp.Coalesce, ignoring=["is_nvl", "is_null"])
def _coalesce(rules: DialectRules, this: Expr, expressions: list[Expr] | None = None) -> Expr:
    values = _results(rules, this, *expressions or [])
    if all(map(is_harmless, values[1:])):
        return Call("coalesce", tuple(values))
    # As a CASE, a later value cannot fail on a row that an earlier one has filled.
    return Case(*(part for value in values[:-1] for part in (value.is_valid(), value)), values[-1])


@rule(exp.Nullif)
def _nullif(rules: DialectRules, this: Expr, expression: Expr) -> Expr:
    return when(_compare(operator.eq, rules, this, expression), None).otherwise(this)


@rule(exp.Greatest, "greatest")
@rule(exp.Least, "least")
def _extreme(
    name: str, rules: DialectRules, this: Expr, expressions: list[Expr], ignore_nulls: bool = False
) -> Expr:
    skip_nulls = ignore_nulls and not rules.is_hive
    return Call(name, tuple(comparable(this, *expressions)), named={"skip_nulls": skip_nulls})


@rule(exp.Cast, False)
@rule(exp.TryCast, True)
def _cast(
    is_try: bool, rules: DialectRules, this: Expr, to: exp.DataType, safe: bool = False
) -> Expr:
    # In Hive, only a typed literal such as DATE '2024-02-30' is an error when it is wrong.
    lenient = is_try or safe or (rules.like_hive and not isinstance(this, Literal))
    if rules.is_hive and to.is_type("nchar", "nvarchar") and to.expressions:
        return cut_to(as_text(this), int(to.expressions[0].name), to.is_type("nchar"))
    kind = _arrow_type(to, rules)
    if rules.like_hive and kind == TIMESTAMP and is_instant(this):
        kind = pa.timestamp("us", zone_of(type_of(this)) or "UTC")
    elif rules.like_hive and kind == TIMESTAMP and is_number(source := type_of(this)):
        if rules.is_hive and types.is_integer(source):
            # A setting decides whether Hive takes the integer for seconds or for milliseconds.
            raise unsupported(
                "a cast from an integer to TIMESTAMP", "use timestamp_seconds or timestamp_millis"
            )
        kind = INSTANT
    return cast(this, kind, rules.cast_rules(lenient=lenient))


def _arrow_type(kind: exp.DataType, rules: DialectRules) -> pa.DataType:
    name = kind.this.name
    if name == "DECIMAL":
        return pa.decimal128(*[int(size.name) for size in kind.expressions] or [10])
    if rules.like_hive and name == "TIMESTAMPTZ":  # how sqlglot reads Spark's TIMESTAMP
        return TIMESTAMP
    if name not in _TYPES or kind.expressions:
        raise unsupported(f"a cast to {shown(kind)}")
    return _TYPES[name]
