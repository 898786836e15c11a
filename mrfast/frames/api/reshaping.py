"""Plans pivot, which turns rows into columns, and unpivot, which turns columns into rows."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from mrfast.frames.api.display import texts
from mrfast.frames.expressions.aggregates import Request, aggregated
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.tree import Case, Col, Expr, Literal, lit, when
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import narrowed, record_batch
from mrfast.frames.relations.basic import (
    Batches,
    Pushdown,
    Relation,
    extended,
    spare_names,
    split_by,
)
from mrfast.frames.relations.streams import table_step
from mrfast.plan.nodes import Apply, Node

MOST_PIVOT_VALUES = 1000


class PivotCell(NamedTuple):
    """One column of a pivot's result."""

    slot: int
    """The place of its value among the pivot's values."""
    total: Expr
    """Its content, in terms of the aggregates of the rows that have that value."""
    counts: bool
    """Whether it is 0, rather than null, if there are no such rows."""


def labelled(values: Iterable[object]) -> dict[str, Literal]:
    """Names a pivot's values after their text, unless a mapping names them."""
    if isinstance(values, str | bytes):
        raise TypeError("pivot takes a collection of values, not one string")
    literals = list(map(lit, values.values() if isinstance(values, Mapping) else values))
    scalars = [literal.value for literal in literals if isinstance(literal, Literal)]
    if len(scalars) < len(literals):
        raise TypeError("the values of a pivot must be constants")
    shown = (texts(pa.repeat(scalar, 1))[0] for scalar in scalars)
    labels = (
        list(values) if isinstance(values, Mapping) else ["null" if t is None else t for t in shown]
    )
    schemas.check_unique(labels)
    if len(set(scalars)) < len(scalars):
        raise ValueError("a value of the pivot is listed twice")
    return dict(zip(labels, map(Literal, scalars), strict=True))


def slot_of(conditions: Sequence[Expr]) -> Expr:
    """Builds the place of the first condition that a row meets, or null."""
    if len(conditions) > MOST_PIVOT_VALUES:
        raise ValueError(
            f"a pivot takes at most {MOST_PIVOT_VALUES:,} values; list those that you need"
        )
    branches = (part for place, test in enumerate(conditions) for part in (test, lit(place)))
    return Case(*branches, lit(None)) if conditions else lit(None, pa.int64())


def pivoted(
    source: Relation,
    keys: Sequence[str],
    column: str,
    values: Mapping[str, Literal],
    requests: Mapping[str, Request],
) -> Relation:
    """A row for each group, with the requests for each of the named `values` of `column`."""
    schemas.check_keys([column], source.schema)
    if not requests:
        raise ValueError("a pivot needs at least one aggregate")
    matches = [_matching(Col(column), value) for value in values.values()]
    names = [label + f"_{name}" * (len(requests) > 1) for label in values for name in requests]
    schemas.check_unique([*keys, *names])
    spare = spare_names(*source.schema.names)
    totals = {next(spare): request for request in requests.values()}
    cells = [
        PivotCell(slot, Col(name), counts="count" in request.how)
        for slot in range(len(values))
        for name, request in totals.items()
    ]
    return spread(source, keys, slot_of(matches), totals, dict(zip(names, cells, strict=True)))


def _matching(column: Expr, value: Literal) -> Expr:
    if not value.value.is_valid:
        return column.is_null()
    is_float = value.value.type in (pa.float32(), pa.float64())
    return column.is_nan() if is_float and math.isnan(value.value.as_py()) else column == value


def spread(
    source: Relation,
    keys: Sequence[str],
    slot: Expr,
    requests: Mapping[str, Request],
    cells: Mapping[str, PivotCell],
) -> Relation:
    """Aggregates by the keys and the slot, then gathers each group's slots into one row."""
    name = next(spare_names(*source.schema.names, *requests))
    long = aggregated(extended(source, {name: slot}), [*keys, name], requests)
    picks = {
        label: Request(when(Col(name) == cell.slot, cell.total), "first_valid")
        for label, cell in cells.items()
    }
    zeros = {label: Col(label).fill_null(0) for label, cell in cells.items() if cell.counts}
    return extended(aggregated(long, keys, picks), zeros)


def unpivoted(
    source: Relation, columns: Sequence[str], labels: Sequence[str], name: str, value: str
) -> Relation:
    """A row for each of `columns` of each row: the other columns, its label and its value."""
    schemas.check_names(columns, source.schema)
    if not columns:
        raise ValueError("unpivot needs at least one column")
    kept = [other for other in source.schema.names if other not in columns]
    schemas.check_unique(columns)
    schemas.check_unique([*kept, name, value])
    kind = schemas.common_type(source.schema.field(column).type for column in columns)
    rows = extended(source, {column: Col(column).cast(kind) for column in columns})
    return Unpivot(rows, kept, dict(zip(columns, labels, strict=True)), name, value)


class Unpivot(Relation):
    """Repeats each batch once for each column in `labels`. Those columns have one type."""

    def __init__(
        self,
        source: Relation,
        kept: Sequence[str],
        labels: Mapping[str, str],
        name: str,
        value: str,
    ) -> None:
        self.inputs, self.kept, self.labels = (source,), kept, labels
        kind = source.schema.field(next(iter(labels))).type
        added = [pa.field(name, pa.string()), pa.field(value, kind)]
        self.schema = pa.schema([*narrowed(source.schema, kept), *added])

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self.labels, *(name for name in self.kept if name in wanted)}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        kept = [name for name in self.kept if name in wanted]
        return Unpivot(inputs[0], kept, self.labels, *self.schema.names[-2:])

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        below, above = split_by(predicates, lambda test: columns_in(test) <= set(self.kept))
        return self._pushing([below], above)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return of_inputs[0] * len(self.labels)

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return [
            dict(zip(self.schema.names[-2:], ("unpivoted name", "unpivoted value"), strict=True))
        ]

    def lower(self, *parents: Node) -> Node:
        run = partial(_stacked, self.kept, self.labels, self.schema)
        return Apply(parents[0], table_step(f"unpivot({', '.join(self.labels.values())})", run))


def _stacked(
    kept: Sequence[str], labels: Mapping[str, str], schema: pa.Schema, batches: Batches
) -> Batches:
    for batch in batches:
        others, rows = list(map(batch.column, kept)), len(batch)
        for column, label in labels.items():
            yield record_batch(
                [*others, pa.repeat(label, rows), batch.column(column)], schema, rows
            )
