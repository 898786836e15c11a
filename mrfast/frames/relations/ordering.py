"""Sort and limit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import methodcaller
from typing import NamedTuple

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.operators.batches import narrowed, resized
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.frames.operators.top_n import contenders
from mrfast.frames.optimizer import rewrites
from mrfast.frames.relations.basic import Batches, Planned, Pushdown, Relation
from mrfast.frames.relations.streams import (
    Tables,
    encoding,
    keying,
    record_batches,
    shuffle,
    table_reducer,
    table_step,
)
from mrfast.frames.relations.wording import worded
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Apply, Demand, Node, united, upstream_first
from mrfast.plan.operators import Operator
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.partitioning import ByRange, InTurn
from mrfast.plan.storing import store_first
from mrfast.plan.streams import Stream
from mrfast.shuffle.sampling import came_in_order
from mrfast.shuffle.sorting import sort_batches

# Up to so many rows, one task finishes a sort with a limit.
_LARGEST_TOP = 1 << 17


class SortKey(NamedTuple):
    """A column to sort by, and its direction."""

    name: str
    order: SortOrder

    def __repr__(self) -> str:
        return self.name + (" descending" if self.order.descending else "")


class Sort(Relation):
    """A stable sort. With `top` it is a top-n, and later rows may be missing."""

    def __init__(
        self,
        source: Relation,
        keys: Sequence[SortKey],
        top: int | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._names = [key.name for key in keys]
        schemas.check_keys(self._names, source.schema)
        self.inputs, self.keys, self.top = (source,), keys, top
        self.schema = source.schema if names is None else narrowed(source.schema, names)

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self._names, *wanted}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Sort(inputs[0], self.keys, self.top, self.among(wanted))

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        return self._pushing([predicates], [])

    def with_limit(self, count: int) -> Relation:
        return Sort(self.inputs[0], self.keys, count) if 0 < count <= _LARGEST_TOP else self

    def lower(self, *parents: Node) -> Node:
        source, shown = self.inputs[0], ", ".join(map(repr, self.keys))
        codec = self._codec(source, self.schema.names)
        reducer = table_reducer(worded(f"sort({shown})", self), partial(sorted_buckets, codec))
        if self.top:
            best = keying(
                f"top({self.top})", partial(contenders, codec, self.top), holds_memory=True
            )
            return Exchange(parents, InTurn(1), reducer, best, ColumnSegments(codec))
        if not source.cheap_to_sample:
            return shuffle(parents[0], codec, ByRange(None), reducer)
        keys = rewrites.pruned(source, self._names)
        sample = Apply(rewrites.lowered(keys), encoding(self._codec(keys, [])))

        def expand(runner: Runner, flow: Flow) -> Flow:
            """Reads the key columns first, which costs less than storing rows to sample them."""
            only_keys = replace(_flow_of(sample, runner), nbytes=flow.nbytes)
            samples = ByRange(None).take_samples(runner, only_keys)
            if runner.tuning.detect_sorted_input and came_in_order(samples):
                chosen = methodcaller("select", codec.schema.names)
                return flow.then(table_step("", partial(map, chosen)))
            exchange = shuffle(parents[0], codec, ByRange(None, samples=samples), reducer)
            return exchange.expand(runner, flow.then(encoding(codec)))

        label = f"{reducer.label}: shuffle by range, unless it is in order"
        return Planned(parents, label, expand, Demand.AS_READ)

    def _codec(self, source: Relation, names: Sequence[str]) -> RowCodec:
        return RowCodec(source.schema, self._names, [key.order for key in self.keys], names)


def _flow_of(node: Node, runner: Runner) -> Flow:
    flows: dict[Node, Flow] = {}
    for step in upstream_first(node):
        flows[step] = step.expand(runner, *(flows[parent] for parent in step.parents))
    return flows[node]


def sorted_within(
    batches: Batches,
    schema: pa.Schema,
    names: Sequence[str],
    orders: Sequence[SortOrder] | None = None,
) -> Batches:
    """Sorts one task's rows by some columns, spilling what does not fit in memory."""
    codec = RowCodec(schema, names, orders)
    return sorted_buckets(codec, [map(codec.keyed, resized(batches))])


def sorted_buckets(codec: RowCodec, buckets: Iterable[Iterable[Batch]]) -> Batches:
    """Sorts and decodes each bucket of a range shuffle in turn."""
    nbytes = 8 * task().batch_bytes
    batches = (batch for bucket in buckets for batch in sort_batches(bucket))
    return (codec.decode(piece) for batch in batches for piece in batch.pieces(nbytes))


class Limit(Relation):
    """The rows from `start` up to `stop`."""

    is_costly = True

    def __init__(self, source: Relation, start: int, stop: int) -> None:
        self.inputs, self.schema, self.start, self.stop = (source,), source.schema, start, stop

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [wanted]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return Limit(inputs[0].with_limit(self.stop), self.start, self.stop)

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return min(of_inputs[0], self.stop)

    def lower(self, *parents: Node) -> Node:
        label = f"limit({self.stop - self.start}{f', offset={self.start}' if self.start else ''})"

        def expand(runner: Runner, flow: Flow) -> Flow:
            """Stores the first rows, in waves of partitions, then cuts out the wanted ones."""
            waves = store_first(runner, flow, self.stop, _head, label)
            firsts = accumulate((count for wave in waves for count in wave.counts), initial=0)
            ranges = [(self.start - first, self.stop - first) for first in firsts]
            cut = Operator("", partial(_cut, ranges), Tables, numbered=True)
            return united([wave.flow for wave in waves]).then(cut)

        return Planned(parents, label, expand, Demand.SOME)


def _head(count: int) -> Operator:
    return table_step("", partial(_between, 0, count))


def _cut(ranges: Sequence[tuple[int, int]], partition: int, stream: Stream) -> Stream:
    return Tables(_between(*ranges[partition], record_batches(stream)))


def _between(start: int, stop: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    remaining = iter(batches)
    while stop > 0 and (batch := next(remaining, None)) is not None:
        first, last = max(start, 0), min(stop, len(batch))
        if first < last:
            yield batch.slice(first, last - first)
        start, stop = start - len(batch), stop - len(batch)
