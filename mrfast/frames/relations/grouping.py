"""Aggregates by key."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types

from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import ArrowCodec, is_kept_by_key
from mrfast.frames.operators import measures
from mrfast.frames.operators.aggregating import Aggregator
from mrfast.frames.operators.batches import narrowed
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.frames.relations.basic import Planned, Pushdown, Relation, split_by
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.relations.partitioning import ByColumns, Placement
from mrfast.frames.relations.streams import keying, table_reducer
from mrfast.frames.relations.wording import is_internal, worded
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.shuffles.exchange import Exchange

_ROWS_PER_GROUP = 4  # A guess, for ordering joins.


class Total(NamedTuple):
    """One aggregate function. `columns` maps each of its results to the input column."""

    how: str
    columns: Mapping[str, str | None]
    order: Sequence[SortKey] = ()
    """For "first" and "last": the first in this order is taken; they differ only over ties."""
    paired: Sequence[str] = ()
    """For "covariance": the other column."""
    fraction: float = 0.5
    """For "approx_percentile"."""

    def inputs(self) -> list[str]:
        """The columns that it reads: those it orders by, then those it aggregates."""
        read = (name for name in self.columns.values() if name is not None)
        return [*(key.name for key in self.order), *read, *self.paired]

    def measure(self, schema: pa.Schema) -> measures.Measure:
        """The operator that computes it on rows of this schema."""
        kinds = [schema.field(name).type for name in self.inputs()]
        match self.how:
            case "count":
                return measures.Count()
            case "sum" if types.is_floating(kinds[0]):
                return measures.FloatSum()
            case "sum":
                return measures.ExactSum(kinds[0])
            case "variance":
                return measures.Variance()
            case "min" | "max":
                return measures.extreme(kinds[0], greatest=self.how == "max")
            case "list":
                return measures.List(kinds[0])
            case "sorted_list":
                return measures.SortedList(kinds[0])
            case "covariance":
                return measures.Covariance()
            case "approx_count_distinct" | "approx_percentile":
                from mrfast.frames.statistics import sketches  # It needs an optional package.

                if self.how == "approx_percentile":
                    return sketches.ApproximatePercentile(self.fraction)
                return sketches.ApproximateDistinct(kinds[0])
        rank = ArrowCodec(kinds[: len(self.order)], [key.order for key in self.order])
        return measures.Pick(rank, kinds[len(self.order) :], later_wins=self.how == "last")


class Aggregate(Relation):
    """Makes a row for each group: its keys, then its totals."""

    is_selective = is_costly = True

    def __init__(self, source: Relation, keys: Sequence[str], totals: Sequence[Total]) -> None:
        schemas.check_keys(keys, source.schema)
        self.inputs, self.keys, self.totals = (source,), tuple(keys), totals
        self._measures = [(total.measure(source.schema), total.inputs()) for total in totals]
        fields = list(narrowed(source.schema, keys))
        for total, (measure, _) in zip(totals, self._measures, strict=True):
            fields += map(pa.field, total.columns, measure.kinds)
        self.schema = pa.schema(fields)
        self.keyed_by = frozenset([self.keys] if keys else [])

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self.keys, *(name for t in self._wanted(wanted) for name in t.inputs())}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Aggregate(inputs[0], self.keys, self._wanted(wanted))

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        # A predicate might tell apart values that are one key, such as the two zeros.
        exact = {key for key in self.keys if is_kept_by_key(self.schema.field(key).type)}
        below, above = split_by(predicates, lambda p: bool(exact) and columns_in(p) <= exact)
        return self._pushing([below], above)

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        return [(0, name)] if name in self.keys else ()

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return of_inputs[0] / _ROWS_PER_GROUP if self.keys else 1

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return [self._descriptions()]

    def lower(self, *parents: Node) -> Node:
        aggregator = Aggregator(self.keys, self._measures, self.schema)
        shown = self._descriptions().values()
        label = worded(f"aggregate({', '.join(shown)}) by ({', '.join(self.keys)})", self)
        placement = Placement(self.inputs[0], self.keys)

        def expand(runner: Runner, flow: Flow) -> Flow:
            """Aggregates in place if the input is partitioned by the keys, or else shuffles."""
            if in_place := placement.in_place(runner, flow, label, aggregator.in_place):
                return in_place
            exchange = Exchange(
                parents,
                ByColumns(None if self.keys else 1),
                table_reducer(label, aggregator.reduce),
                keying("combine", partial(aggregator.scatterable, flow.nbytes), holds_memory=True),
                ColumnSegments(aggregator.codec),
            )
            return exchange.expand(runner, replace(flow, layout=None))

        return Planned(parents, f"{label}: {placement.label}", expand)

    def _descriptions(self) -> dict[str, str]:
        return {
            # A total that keeps its name only carries the result of an earlier round.
            name: name
            if name == read and is_internal(name)
            else f"{total.how}({', '.join(filter(None, [read, *total.paired]))})"
            for total in self.totals
            for name, read in total.columns.items()
        }

    def _wanted(self, wanted: Collection[str]) -> list[Total]:
        totals = (
            total._replace(columns={n: read for n, read in total.columns.items() if n in wanted})
            for total in self.totals
        )
        return [total for total in totals if total.columns]
