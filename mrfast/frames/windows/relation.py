"""The relation that adds window functions to rows: a shuffle by partition, and then a sort."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import task
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.tree import Call, Col, Expr, Literal
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder, is_kept_by_key
from mrfast.frames.operators.batches import (
    fast_paths_allowed,
    narrowed,
    record_batch,
    resized,
    working_bytes,
)
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.frames.relations.basic import (
    Batches,
    Planned,
    Pushdown,
    Relation,
    filtered,
    keys_within,
    split_by,
)
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.relations.partitioning import ByColumns, Placement
from mrfast.frames.relations.streams import keying, table_reducer
from mrfast.frames.relations.wording import worded
from mrfast.frames.windows.functions import RANKS, WindowFunction
from mrfast.frames.windows.pages import Run, number, whole_partitions
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.shuffle.scatter import ROW_OVERHEAD
from mrfast.shuffle.sorting import in_one_piece, sort_batches

_LARGEST_PAGE = 8
"""How many batches' worth of a bucket are computed at once. More is sorted, and then cut up."""

# For a comparison that limits a rank: the side that the rank is on, and whether it is strict.
_LIMITS = {
    "less": (0, True),
    "less_equal": (0, False),
    "equal": (0, False),
    "greater": (1, True),
    "greater_equal": (1, False),
}


class Top(NamedTuple):
    """Says that only the rows up to some rank will be read."""

    rank: int
    how: str


class Window(Relation):
    """Adds a column for each function. They share the partition keys and the order.

    It returns only those of the input's columns that are in `names`.
    """

    is_costly = True

    def __init__(
        self,
        source: Relation,
        keys: Sequence[str],
        order: Sequence[SortKey],
        functions: Mapping[str, WindowFunction],
        top: Top | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._sort_columns = [*keys, *(key.name for key in order)]
        schemas.check_keys(list(dict.fromkeys(self._sort_columns)), source.schema)
        self.inputs, self.keys, self.order = (source,), tuple(keys), list(order)
        self.functions, self.top = functions, top
        self.passed_on = source.schema.names if names is None else names
        added = [pa.field(name, f.result_type(source.schema)) for name, f in functions.items()]
        self.schema = pa.schema([*narrowed(source.schema, self.passed_on), *added])
        self.keyed_by = keys_within(frozenset([self.keys] if keys else []), self.passed_on)
        self.is_selective = source.is_selective

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        functions = self._wanted(wanted)
        read = {f.column for f in functions.values() if f.column is not None}
        own = read.union(self._sort_columns) if functions else read
        return [own.union(self.inputs[0].among(wanted))]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        if not (functions := self._wanted(wanted)):
            return inputs[0]
        names = inputs[0].among(wanted)
        return Window(inputs[0], self.keys, self.order, functions, self.top, names)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        # Only whole partitions may be dropped early, and a predicate might tell 0.0 from -0.0.
        schema = self.inputs[0].schema
        exact = {key for key in self.keys if is_kept_by_key(schema.field(key).type)}
        below, above = split_by(predicates, lambda p: bool(exact) and columns_in(p) <= exact)
        top = min(filter(None, map(self._top_of, above)), default=None)

        def rebuild(source: Relation) -> Relation:
            window = Window(source, self.keys, self.order, self.functions, top, self.passed_on)
            return filtered(window, above)

        return Pushdown([below], rebuild)

    def definitions(self) -> Iterable[Mapping[str, object]]:
        return [self.functions]

    def lower(self, *parents: Node) -> Node:
        operator, placement = _WindowOperator(self), Placement(self.inputs[0], self.keys)
        functions = ", ".join(map(repr, self.functions.values()))
        order = ", ".join(map(repr, self.order))
        step = worded(f"window({functions}) by ({', '.join(self.keys)}) order ({order})", self)
        top = f"top({self.top.rank})" if self.top else ""

        def expand(runner: Runner, flow: Flow) -> Flow:
            """Sorts in place if the input is partitioned by the keys, or else shuffles first."""
            if in_place := placement.in_place(runner, flow, step, operator.in_place):
                return in_place
            encoding = keying(top, operator.encoded, holds_memory=bool(top))
            exchange = Exchange(
                [Apply(parents[0], encoding)],
                ByColumns(None if self.keys else 1),
                table_reducer(step, operator.reduce),
                format=ColumnSegments(operator.codec),
            )
            flow = exchange.expand(runner, replace(flow, layout=None).then(encoding))
            return flow if self.keys else replace(flow, layout=None)

        return Planned(parents, f"{step}: {top and f'{top}, then '}{placement.label}", expand)

    def _wanted(self, wanted: Collection[str]) -> dict[str, WindowFunction]:
        return {name: function for name, function in self.functions.items() if name in wanted}

    def _top_of(self, predicate: Expr) -> Top | None:
        """The limit that a predicate puts on a rank, if no function needs the later rows."""
        if not isinstance(predicate, Call) or predicate.function not in _LIMITS:
            return None
        side, is_strict = _LIMITS[predicate.function]
        rank, limit = predicate.args[side], predicate.args[1 - side]
        if (
            isinstance(rank, Col)
            and rank.name in self.functions
            and isinstance(limit, Literal)
            and type(last := limit.value.as_py()) is int
            and 0 < last < 2**62
            and all(function.how in RANKS for function in self.functions.values())
        ):
            return Top(max(1, last - is_strict), self.functions[rank.name].how)
        return None


class _WindowOperator:
    """What tasks do for a Window. A row's key is its partition, and then its place in the order."""

    def __init__(self, window: Window) -> None:
        source, keys = window.inputs[0].schema, window.keys
        self._order, self._top, self._schema = window.order, window.top, window.schema
        self._functions, self._passed_on = list(window.functions.values()), window.passed_on
        ascending = [SortOrder()] * len(keys)
        self.grouping = ArrowCodec([source.field(key).type for key in keys], ascending).leading
        read = {*self._passed_on, *(function.column for function in self._functions)}
        if any(function.frame.has_value_offsets for function in self._functions):
            read.add(self._order[0].name)
        self.codec = RowCodec(
            source,
            [*keys, *(key.name for key in self._order)],
            [*ascending, *(key.order for key in self._order)],
            [name for name in source.names if name in read],
            grouped_by=len(keys),
        )

    def encoded(self, batches: Batches) -> Iterator[Batch]:
        """The map side. With a Top, it drops the rows that enough others are ahead of."""
        encoded = map(self.codec.keyed, batches)
        drops_rows = self._top and fast_paths_allowed()
        return chain(self._contenders(encoded), encoded) if drops_rows else encoded

    def reduce(self, buckets: Iterable[Iterable[Batch]]) -> Batches:
        """The reduce side: sorts each bucket, and computes the functions."""
        for bucket in buckets:
            batch = in_one_piece(bucket) if fast_paths_allowed() else None
            if batch is None or _footprint(batch) > _LARGEST_PAGE * working_bytes():
                batches = sort_batches(bucket)
                if self._top:
                    batches = (self._top_rows(batch, is_sorted=True) for batch in batches)
                for rows in whole_partitions(batches, self.grouping):
                    yield from self._computed(rows, is_sorted=True)
            elif self._top:
                yield from self._computed([self._top_rows(batch)], is_sorted=True)
            else:
                yield from self._computed(bucket, is_sorted=False)

    def in_place(self, batches: Batches) -> Batches:
        """Both sides at once, for a task that has all the rows of its partitions."""
        return self.reduce([map(self.codec.keyed, resized(batches))])

    def _computed(self, rows: Iterable[Batch], is_sorted: bool) -> Batches:
        run = Run(rows, self.codec, self.grouping, is_sorted)
        functions = [function.prepared(run, self._order) for function in self._functions]
        for page in run:
            columns = [*map(page.rows.column, self._passed_on), *(f(page) for f in functions)]
            yield record_batch(columns, self._schema, len(page))
        run.close()

    def _contenders(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Keeps the top rows so far. It stops reading once that drops too few."""
        context, kept = task(), BatchBuilder()
        limit = min(context.memory // 4, 2 * context.tuning.segment_bytes)
        for batch in batches:
            kept.extend(batch)
            if kept.footprint + ROW_OVERHEAD * len(kept) > limit:
                count = len(kept)
                kept.extend(self._top_rows(kept.finish()))
                if 2 * len(kept) > count:
                    yield kept.finish()
                    return
        yield self._top_rows(kept.finish())

    def _top_rows(self, batch: Batch, is_sorted: bool = False) -> Batch:
        """The rows of a batch that are within the Top, in order. Others can only push one out."""
        assert self._top is not None
        if not len(batch):
            return batch
        run = Run([batch], self.codec, self.grouping, is_sorted)
        (page,) = run
        is_within = pc.less_equal(RANKS[self._top.how](page), number(self._top.rank))
        run.close()
        return page.encoded(pc.indices_nonzero(is_within))


def _footprint(batch: Batch) -> int:
    return batch.nbytes + ROW_OVERHEAD * len(batch)
