"""Column references that carry their types, so that an expression over them needs no schema."""

from collections.abc import Iterable

import pyarrow as pa

from mrfast.frames.expressions.tree import Col, Expr, Literal


class TypedColumn(Col):
    """A column whose name is unique in its statement, so that joins never rename it."""

    def __init__(self, name: str, kind: pa.DataType) -> None:
        self.name, self.kind = name, kind


def fields_of(values: Iterable[Expr]) -> dict[str, TypedColumn]:
    return {
        part.name: part
        for value in values
        for part in value.walk()
        if isinstance(part, TypedColumn)
    }


def type_of(value: Expr) -> pa.DataType:
    if isinstance(value, TypedColumn):
        return value.kind
    if isinstance(value, Literal):
        return value.value.type
    return value.type_in(_schema_read_by(value))


def is_harmless(value: Expr) -> bool:
    """Whether it neither fails nor runs user code, whatever rows it is given."""
    return value.is_harmless(_schema_read_by(value))


def _schema_read_by(value: Expr) -> pa.Schema:
    return pa.schema([(field.name, field.kind) for field in fields_of([value]).values()])
