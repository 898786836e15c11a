"""Rules for arrays, maps and structs."""

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.expressions.tree import Call, Expr, when
from mrfast.frames.expressions.typed_columns import type_of
from mrfast.sql.casts import alternatives, as_integer
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.functions.rules import HIVE_PREFIX, rule
from mrfast.sql.values import constant, folded


@rule(exp.Array)
def _array(expressions: list[Expr]) -> Expr:
    return Call("make_list", tuple(alternatives(*expressions)))


@rule(HIVE_PREFIX + "map")
def _map(key: Expr, value: Expr, *others: Expr) -> Expr:
    args = [key, value, *others]
    args[::2], args[1::2] = alternatives(*args[::2]), alternatives(*args[1::2])
    return Call("make_map", tuple(args))


@rule("named_struct")
def _named_struct(name: Expr, value: Expr, *others: Expr) -> Expr:
    """`calls.prepare_calls` rewrites the other ways to write a struct into this one."""
    names = [constant(given, str, "a field's name") for given in (name, *others[::2])]
    if len(others) % 2 or len({name.lower() for name in names}) < len(names):
        raise SqlError("each field of a struct needs a name of its own, and a value")
    return Call("make_struct", (value, *others[1::2]), named={"field_names": names})


@rule(HIVE_PREFIX + "map_keys", "map_keys")
@rule(HIVE_PREFIX + "map_values", "map_values")
@rule(HIVE_PREFIX + "map_entries", "map_entries")
def _of_map(name: str, this: Expr) -> Expr:
    return Call(name, (this,))


@rule(exp.ArraySize)
def _size(rules: DialectRules, this: Expr) -> Expr:
    size = (this.map_entries() if types.is_map(type_of(this)) else this).list_value_length()
    return size.fill_null(-1) if rules.is_hive else size


@rule(exp.ArrayContains)
def _array_contains(rules: DialectRules, this: Expr, expression: Expr) -> Expr:
    return this.array_contains(expression, null_is_unknown=rules.like_hive and not rules.is_hive)


@rule(HIVE_PREFIX + "sort_array")
def _sort_array(this: Expr, ascending: Expr | None = None) -> Expr:
    return this.sort_array(True if ascending is None else ascending)


def from_one(index: Expr) -> Expr:
    """Converts an index that counts from 1, or back from -1, to Python's. 0 becomes null."""
    index = as_integer(index)
    return folded(when(index < 0, index).when(index > 0, index - 1))


@rule(exp.Bracket)
def _item(this: Expr, expressions: list[Expr], source_offset: int = 0) -> Expr:
    """`array[i]` or `map[key]`. An index or a key that is not there gives null."""
    if len(expressions) != 1:
        raise unsupported("more than one index in [ ]")
    if not isinstance(type_of(this), pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return this[expressions[0]]
    index = as_integer(expressions[0])
    return this[from_one(index) if source_offset else folded(when(index >= 0, index))]


@rule(exp.Dot)
def _member(this: Expr, expression: str) -> Expr:
    """`struct.field`, without regard to case."""
    if not types.is_struct(kind := type_of(this)):
        raise SqlError(f"{this} is {kind}, and has no field {expression!r}")
    places = {field.name.lower(): place for place, field in enumerate(kind)}
    if expression.lower() not in places:
        raise unknown("field", expression, (field.name for field in kind))
    return this.struct_field([places[expression.lower()]])
