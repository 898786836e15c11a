"""Rules for comparisons, conditions, casts, arrays and structs."""

import operator
from collections.abc import Callable
from functools import reduce

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.operands import zone_of
from mrfast.frames.expressions.tree import Call, Case, Expr, Literal, Logic, lit, when
from mrfast.frames.expressions.typed_columns import is_harmless, type_of
from mrfast.frames.interchange.schemas import common_type
from mrfast.sql.casts import TIMESTAMP, alternatives, as_integer, cast, comparable, is_instant
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.functions.rules import rule
from mrfast.sql.syntax import shown
from mrfast.sql.values import by_array, by_row, folded, items_at, same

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


for _kind, _comparison in COMPARISONS.items():
    rule(_kind, _comparison)(compare)


@rule(exp.NullSafeEQ, False)
@rule(exp.NullSafeNEQ, True)
def _null_safe_equal(negate: bool, this: Expr, expression: Expr) -> Expr:
    holds = same(*comparable(this, expression))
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
def _between(this: Expr, low: Expr, high: Expr) -> Expr:
    return compare(operator.ge, this, low) & compare(operator.le, this, high)


@rule(exp.In)
def _in(this: Expr, expressions: list[Expr] | None = None) -> Expr:
    value, *choices = comparable(this, *expressions or [])
    literals = [choice.value for choice in choices if isinstance(choice, Literal)]
    if len(literals) < len(choices) or not any(literal.is_valid for literal in literals):
        return reduce(operator.or_, [value == c for c in choices] or [value.is_in([])])
    return value.is_in(literals)


@rule(exp.And, "and")
@rule(exp.Or, "or")
def _logic(function: str, this: Expr, expression: Expr) -> Expr:
    return Logic(function, this, expression)


@rule(exp.Case)
def _case(ifs: list[Expr], this: Expr | None = None, default: Expr | None = None) -> Expr:
    """`ifs` holds each WHEN and its THEN in turn. With `this`, a WHEN is a value to match."""
    args = [*ifs, lit(default)]
    if this is not None:
        args[:-1:2] = [compare(operator.eq, this, choice) for choice in ifs[::2]]
    *args[1::2], args[-1] = alternatives(*ifs[1::2], args[-1])
    return Case(*args)


@rule(exp.If)
def _if(this: Expr, true: Expr, false: Expr | None = None) -> Expr:
    return _case([this, true], default=false)


@rule(exp.Coalesce, ignoring=["is_nvl", "is_null"])
def _coalesce(this: Expr, expressions: list[Expr] | None = None) -> Expr:
    values = alternatives(this, *expressions or [])
    if all(map(is_harmless, values[1:])):
        return Call("coalesce", tuple(values))
    # As a CASE, a later value cannot fail on a row that an earlier one has filled.
    return Case(*(part for value in values[:-1] for part in (value.is_valid(), value)), values[-1])


@rule(exp.Nullif)
def _nullif(this: Expr, expression: Expr) -> Expr:
    return when(compare(operator.eq, this, expression), None).otherwise(this)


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
    kind = _arrow_type(to, rules)
    if rules.like_hive and kind == TIMESTAMP and is_instant(this):
        kind = pa.timestamp("us", zone_of(type_of(this)) or "UTC")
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


def _item_type(array: Expr) -> pa.DataType:
    if not isinstance(kind := type_of(array), pa.ListType | pa.LargeListType):
        raise SqlError(f"{array} is {kind}, where an array is needed")
    return kind.value_type


@rule(exp.Array)
def _array(expressions: list[Expr]) -> Expr:
    items = alternatives(*expressions)
    kind = common_type(map(type_of, items))
    first, *others = (item.cast(kind) for item in items)
    return first.apply(
        lambda *arrays: pa.array(
            zip(*(a.to_pylist() for a in arrays), strict=True), pa.list_(kind)
        ),
        *others,
        type=pa.list_(kind),
    )


@rule(exp.ArraySize)
def _size(rules: DialectRules, this: Expr) -> Expr:
    size = this.list_value_length()
    return size.fill_null(-1) if rules.is_hive else size


@rule(exp.ArrayContains)
def _array_contains(this: Expr, expression: Expr) -> Expr:
    common_type([_item_type(this), type_of(expression)])  # Raises if they cannot be compared.
    return by_row(operator.contains, pa.bool_(), this, expression)


@rule(exp.Bracket)
def _item(this: Expr, expressions: list[Expr], source_offset: int = 0) -> Expr:
    """`array[i]`. An index that is out of range gives null."""
    if len(expressions) != 1:
        raise unsupported("more than one index in [ ]")
    index, size = as_integer(expressions[0]), this.list_value_length()
    place = when(index < 0, index + size).otherwise(index - 1) if source_offset else index
    place = folded(when(place.between(0, size - 1), place))
    return by_array(items_at, _item_type(this), this, place)


@rule(exp.Dot)
def _member(this: Expr, expression: str) -> Expr:
    """`struct.field`, without regard to case."""
    if not types.is_struct(kind := type_of(this)):
        raise SqlError(f"{this} is {kind}, and has no field {expression!r}")
    places = {field.name.lower(): place for place, field in enumerate(kind)}
    if expression.lower() not in places:
        raise unknown("field", expression, (field.name for field in kind))
    return this.struct_field([places[expression.lower()]])
