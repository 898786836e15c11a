"""Column references that carry their types, so that an expression over them needs no schema.

SQL's translation uses them, since it asks for the type of each node as it builds the next.
"""

from collections.abc import Iterable

import pyarrow as pa

from mrfast.frames.expressions import analysis
from mrfast.frames.expressions.evaluation import compute
from mrfast.frames.expressions.graph import post_order
from mrfast.frames.expressions.operands import Datum
from mrfast.frames.expressions.tree import Col, Expr


class TypedColumn(Col):
    """A column with a known type. Its name is unique in its statement, so no join renames it."""

    remark = ""
    """What a reader says of the column, if it detected the spelling of its values."""

    def __init__(self, name: str, kind: pa.DataType) -> None:
        super().__init__(name)
        self.kind = kind


def remark_of(value: Expr) -> str:
    """A column's remark. Anything computed has none."""
    return value.remark if isinstance(value, TypedColumn) else ""


def fields_of(values: Iterable[Expr]) -> dict[str, TypedColumn]:
    """The columns that the expressions read, by name."""
    return {node.name: node for node in post_order(values) if isinstance(node, TypedColumn)}


def probe_of(value: Expr) -> Datum:
    """Computes an expression on no rows (see `analysis`). Each node remembers its result."""
    for node in post_order([value], stop_at=lambda node: node.probe is not None):
        if isinstance(node, TypedColumn):
            node.probe = pa.nulls(0, node.kind)
        elif node.probe is None:
            node.probe = compute(node, [arg.probe for arg in node.args], 0)
    return value.probe


def type_of(value: Expr) -> pa.DataType:
    """The type of an expression whose columns are all TypedColumns."""
    return probe_of(value).type


def is_harmless(value: Expr) -> bool:
    """Whether it neither fails nor calls user code, whatever rows it is given."""
    schema = pa.schema([(name, field.kind) for name, field in fields_of([value]).items()])
    return analysis.is_harmless(value, schema)
