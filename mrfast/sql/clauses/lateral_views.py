"""Translates the functions of LATERAL VIEW, which give several rows or several columns."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from mrfast.frames.api.frame import Frame
from mrfast.frames.expressions.tree import Call, Expr
from mrfast.frames.expressions.typed_columns import TypedColumn, type_of
from mrfast.sql.aggregates import NewField
from mrfast.sql.errors import SqlError
from mrfast.sql.scope import Scope, blaming
from mrfast.sql.subqueries import PendingOperation
from mrfast.sql.syntax import check_parts, refusal, shown

_WITH_POSITIONS = (exp.Posexplode, exp.PosexplodeOuter)
_OUTER = (exp.ExplodeOuter, exp.PosexplodeOuter)


class Generated(NamedTuple):
    """The columns that a function gives, and the operation that adds them."""

    columns: list[TypedColumn]
    operation: PendingOperation


def generated(node: exp.Expr, outer: bool, scope: Scope, new_field: NewField) -> Generated:
    """Translates EXPLODE, POSEXPLODE or JSON_TUPLE."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == "json_tuple":
        with blaming(node):
            text, *keys = map(scope.value, node.expressions)
            members: list[Expr] = [Call("json_member", (text, key)) for key in keys]
            return _with_columns(members, PendingOperation([text], lambda frame: frame), new_field)
    if type(node) not in (exp.Explode, *_WITH_POSITIONS, *_OUTER):
        raise refusal(node)
    check_parts(node, "this")
    lists = scope.value(node.this)
    if is_map := types.is_map(kind := type_of(lists)):
        lists = lists.map_entries()
    elif not isinstance(kind, pa.ListType | pa.LargeListType):
        raise SqlError(f"EXPLODE needs an array or a map, and {shown(node.this)} is {kind}")
    if has_positions := isinstance(node, _WITH_POSITIONS):
        lists = lists.with_positions()
    item = new_field("item", type_of(lists).value_type)
    keeps_empty = outer or isinstance(node, _OUTER)
    explode = PendingOperation([lists], partial(_exploded, item.name, lists, keeps_empty))
    values: list[Expr] = [item["pos"], item["col"]] if has_positions else [item]
    if is_map:
        values[-1:] = (values[-1].struct_field([place]) for place in (0, 1))
    return _with_columns(values, explode, new_field) if values[1:] else Generated([item], explode)


def _exploded(name: str, lists: Expr, outer: bool, frame: Frame) -> Frame:
    return frame.with_columns(**{name: lists}).explode(name, outer=outer)


def _with_columns(values: list[Expr], first: PendingOperation, new_field: NewField) -> Generated:
    """Gives each value a column, after the operation `first`."""
    fields = [new_field("item", type_of(value)) for value in values]
    named = {field.name: value for field, value in zip(fields, values, strict=True)}
    return Generated(
        fields, PendingOperation(first.needs, lambda f: first.apply(f).with_columns(**named))
    )
