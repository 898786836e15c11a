"""Builds the relations of a Frame's methods, from arguments that have been checked and copied."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from mrfast.frames.expressions.aggregates import deduplicated
from mrfast.frames.expressions.tree import Col, Expr
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.optimizer import rewrites
from mrfast.frames.relations.basic import (
    Opaque,
    Relation,
    UnionAll,
    extended,
    projected,
    selected,
    spare_names,
)
from mrfast.frames.relations.ordering import Sort, SortKey
from mrfast.frames.relations.streams import table_step
from mrfast.plan.nodes import Apply


def dropped(source: Relation, names: Sequence[str]) -> Relation:
    """The source without the named columns."""
    schemas.check_names(names, source.schema)
    return selected(source, (name for name in source.schema.names if name not in names))


def renamed(source: Relation, names: Mapping[str, str]) -> Relation:
    """The source with some columns renamed."""
    schemas.check_names(names, source.schema)
    old = source.schema.names
    schemas.check_unique(new := [names.get(name, name) for name in old])
    return projected(source, dict(zip(new, map(Col, old), strict=True)))


def united(*parts: Relation) -> Relation:
    """The union of relations with the same column names, cast to common types."""
    names = set(parts[0].schema.names)
    for part in parts:
        if odd := names.symmetric_difference(part.schema.names):
            raise schemas.UnknownColumnError(
                f"union needs the same columns, and {min(odd)!r} is not in all"
            )
    schema = schemas.common_schema([part.schema for part in parts])
    return UnionAll([_cast(part, schema) for part in parts])


def with_keys(source: Relation, keys: Mapping[str, Expr]) -> Relation:
    """Adds the columns to group by."""
    keyed = extended(source, keys)
    schemas.check_keys(list(keys), keyed.schema)
    return keyed


def distinct(
    source: Relation, keys: Sequence[str] | None, order_by: Sequence[Expr], keep: str
) -> Relation:
    """One row for each value of `keys` or, if that is None, of all the columns."""
    if not (unique_keys := list(dict.fromkeys(source.schema.names if keys is None else keys))):
        raise ValueError("distinct needs at least one column")
    rows, names = _with_values(source, order_by)
    order = [SortKey(name, SortOrder(keep == "last", nulls_last=True)) for name in names]
    return selected(deduplicated(rows, unique_keys, order, keep), source.schema.names)


def ordered(source: Relation, values: Sequence[Expr], orders: Sequence[SortOrder]) -> Relation:
    """The source sorted by some expressions."""
    rows, names = _with_values(source, values)
    return selected(Sort(rows, list(map(SortKey, names, orders))), source.schema.names)


def sorted_as_it_is(source: Relation) -> Relation:
    """Sorts a single column. Text is meant as text here, even if it looks like dates or numbers."""
    (field,) = source.schema
    return ordered(source, [Col(field.name).cast(field.type)], [SortOrder()])


def cached(source: Relation) -> Relation:
    """A relation whose rows the engine keeps for as long as the relation lives."""
    relation = rewrites.optimised(source)
    node = Apply(rewrites.lowered(relation), table_step("", iter))
    node.cached = True
    return Opaque(node, source.schema, relation.keyed_by)


def _with_values(source: Relation, values: Sequence[Expr]) -> tuple[Relation, list[str]]:
    """Adds a column for each computed value. Also returns the column names of all the values."""
    spare = spare_names(*source.schema.names)
    names = [value.name if isinstance(value, Col) else next(spare) for value in values]
    return extended(source, dict(zip(names, values, strict=True))), names


def _cast(source: Relation, schema: pa.Schema) -> Relation:
    columns = {
        f.name: Col(f.name) if source.schema.field(f.name) == f else Col(f.name).cast(f.type)
        for f in schema
    }
    return projected(source, columns)
