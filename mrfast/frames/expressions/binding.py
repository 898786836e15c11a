"""Resolves the parts of an expression whose meaning depends on the columns of its Frame."""

import pyarrow as pa

from mrfast.frames.expressions.graph import post_order, with_args
from mrfast.frames.expressions.tree import Col, Deferred, Expr


def bound(expressions: list[Expr], schema: pa.Schema) -> list[Expr]:
    """Translates SQL text, and turns `col("user.id")` into a struct's field.

    Nodes that need no change are kept, and those that the expressions share stay shared.
    """
    changed: dict[int, Expr] = {}
    for node in post_order(expressions):
        if isinstance(node, Deferred):
            changed[id(node)] = node.build(schema)
        elif isinstance(node, Col) and "." in node.name:
            if (field := _nested_field(node.name, schema)) is not None:
                changed[id(node)] = field
        elif changed and any(id(arg) in changed for arg in node.args):
            changed[id(node)] = with_args(node, (changed.get(id(arg), arg) for arg in node.args))
    return [changed.get(id(expression), expression) for expression in expressions]


def _nested_field(path: str, schema: pa.Schema) -> Expr | None:
    """The field that a dotted path names. A column that has the whole path as its name wins."""
    column, *fields = path.split(".")
    if schema.get_field_index(path) >= 0 or schema.get_field_index(column) < 0:
        return None
    value: Expr = Col(column)
    for name in fields:
        value = value[name]
    return value
