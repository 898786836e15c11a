"""The join relation, and the choice of a strategy for it when the job runs.

| strategy | when | what moves |
| --- | --- | --- |
| nested loop | there are no keys | the smaller side goes to every task, whatever its size |
| broadcast | a side proves small | that side goes to every task |
| filtered shuffle | as above, but its unmatched rows are needed | large rows that match it |
| shuffle | otherwise | each side that is not yet partitioned by its keys |
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa

from mrfast.context import task
from mrfast.frames.expressions.analysis import columns_in, is_harmless, is_native, substitute
from mrfast.frames.expressions.graph import Expressions
from mrfast.frames.expressions.tree import Col, Expr, all_of, operands
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.operators.batches import narrowed, resized
from mrfast.frames.operators.joining import Alone, Condition, Joiner, Side
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.operators.shuffling import ColumnSegments
from mrfast.frames.relations.basic import (
    Batches,
    Pushdown,
    Relation,
    check_condition,
    keys_within,
    mask_of,
    split_by,
)
from mrfast.frames.relations.key_filters import KeyedSide
from mrfast.frames.relations.partitioning import ByColumns
from mrfast.frames.relations.sizing import in_larger_tasks
from mrfast.frames.relations.streams import (
    StoredTables,
    Tables,
    encoding,
    record_batches,
    table_reducer,
    table_step,
)
from mrfast.frames.relations.wording import worded
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node, united
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.joins import fits_in_memory, try_broadcast
from mrfast.plan.storing import Stored, store
from mrfast.shuffle.fetch import fetch_rows


class JoinKind(NamedTuple):
    """What one kind of join returns: pairs of rows, and rows of each side by themselves."""

    gives_pairs: bool
    alone: tuple[Alone, Alone]


KINDS = {
    "inner": JoinKind(True, (Alone.NONE, Alone.NONE)),
    "left": JoinKind(True, (Alone.UNMATCHED, Alone.NONE)),
    "right": JoinKind(True, (Alone.NONE, Alone.UNMATCHED)),
    "outer": JoinKind(True, (Alone.UNMATCHED, Alone.UNMATCHED)),
    "semi": JoinKind(False, (Alone.MATCHED, Alone.NONE)),
    "anti": JoinKind(False, (Alone.UNMATCHED, Alone.NONE)),
}

# How much smaller than its estimate a side might be, after filters and aggregates.
_SHRINKAGE = 16


class TableJoin(Relation):
    """Joins two inputs. They share no column name, and equal keys have equal encodings."""

    def __init__(
        self,
        inputs: Sequence[Relation],
        keys: Sequence[Sequence[str]],
        how: str,
        condition: Expr | None,
        wanted: Collection[str] | None = None,
    ) -> None:
        self.inputs, self.how, self.condition, self.kind = inputs, how, condition, KINDS[how]
        self.keys = [tuple(names) for names in keys]
        self.is_costly = bool(keys[0])  # Without keys, it may be far too large to store.
        self.both = pa.unify_schemas([source.schema for source in inputs])
        if condition is not None:
            check_condition(condition, self.both)
        given = self.both if self.kind.gives_pairs else inputs[0].schema
        self.schema = (
            given if wanted is None else narrowed(given, (n for n in given.names if n in wanted))
        )
        self.is_selective = any(i.is_selective for i in inputs) or not self.kind.gives_pairs
        never_padded = (self.keys[side] for side in (0, 1) if not self._is_padded(side))
        self.keyed_by = keys_within(frozenset(filter(None, never_padded)), self.schema.names)

    def carried(self, side: int, wanted: Collection[str]) -> list[str]:
        """The columns of one side that are wanted in the result, or read by the condition."""
        tested = frozenset() if self.condition is None else columns_in(self.condition)
        return self.inputs[side].among(tested.union(wanted))

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self.keys[side], *self.carried(side, wanted)} for side in (0, 1)]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return TableJoin(inputs, self.keys, self.how, self.condition, wanted)

    def push_filters(self, predicates: Sequence[Expr]) -> Pushdown:
        below: list[list[Expr]] = [[], []]
        conditions = [] if self.condition is None else list(operands("and", self.condition))
        for side in (0, 1):
            own = partial(_is_about, self.inputs[side].schema)
            if not self._is_padded(side):
                passed, predicates = split_by(predicates, own)
                below[side] += [*passed, *_implied(predicates, own)]
                if self.kind.alone[1 - side] is Alone.NONE:
                    below[1 - side] += self._mirrored(passed, side)
            if self.kind.alone[side] is not Alone.UNMATCHED:
                passed, conditions = split_by(conditions, own)
                below[side] += [*passed, *_implied(conditions, own)]
        rest = all_of(conditions) if conditions else None
        return TableJoin(self.inputs, self.keys, self.how, rest)._pushing(below, predicates)

    def origins_of(self, name: str) -> Sequence[tuple[int, str]]:
        side = int(self.inputs[0].schema.get_field_index(name) < 0)
        if self._is_padded(side):
            return ()
        twin = self._twins(side).get(name)
        return [(side, name)] if twin is None else [(side, name), (1 - side, twin)]

    def estimated_rows(self, of_inputs: Sequence[float]) -> float:
        return max(of_inputs) if self.kind.gives_pairs else of_inputs[0]

    def lower(self, *parents: Node) -> Node:
        return _JoinNode(parents, self)

    def _is_padded(self, side: int) -> bool:
        """Whether the result has rows of the other side alone, without this side's values."""
        return self.kind.alone[1 - side] is not Alone.NONE

    def _mirrored(self, predicates: Sequence[Expr], side: int) -> list[Expr]:
        """Copies predicates on one side's keys to the other side's keys."""
        twins = {ours: Col(theirs) for ours, theirs in self._twins(side).items()}
        return [substitute(p, twins) for p in predicates if columns_in(p) <= twins.keys()]

    def _twins(self, side: int) -> dict[str, str]:
        """For each key of one side, the other's key, if the two are identical where they match."""
        return {
            ours: theirs
            for ours, theirs in zip(self.keys[side], self.keys[1 - side], strict=True)
            if self.both.field(ours).type == self.both.field(theirs).type
            and not pa.types.is_floating(self.both.field(ours).type)
        }


def _is_about(schema: pa.Schema, predicate: Expr) -> bool:
    return columns_in(predicate) <= set(schema.names) and is_harmless(predicate, schema)


def _implied(predicates: Sequence[Expr], is_own: partial[bool]) -> Iterator[Expr]:
    """Derives predicates that one side can test alone: `(a & x) | (b & y)` implies `a | b`."""
    for predicate in predicates:
        branches = [list(filter(is_own, operands("and", b))) for b in operands("or", predicate)]
        if len(branches) > 1 and all(branches):
            yield reduce(Expr.__or__, map(all_of, branches))


class _JoinNode(Node):
    stream_type = Tables

    def __init__(self, parents: Sequence[Node], join: TableJoin) -> None:
        self.parents, self._join = parents, join
        self.calls_user_code = join.condition is not None and not is_native(join.condition)
        terms = [f"{left} == {right}" for left, right in zip(*join.keys, strict=True)]
        terms += [] if join.condition is None else [repr(join.condition)]
        self._step = worded(f"join({', '.join([join.how, *terms])})", join)
        self.label = f"{self._step}: broadcast if a side is small, else shuffle by hash"

    def functions(self) -> object:
        return self._join.condition

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        join = self._join
        stored = [flow.stored if isinstance(flow, KeyedSide) else None for flow in flows]
        sides = [kept.flow if kept else flow for kept, flow in zip(stored, flows, strict=True)]
        sides = [
            flow if keys in source.keyed_by else replace(flow, layout=None)
            for flow, source, keys in zip(sides, join.inputs, join.keys, strict=True)
        ]
        # Filters and aggregates shrink a side by an unknown factor, so guess halfway.
        shrinkage = [
            _SHRINKAGE if source.is_selective and not kept else 1
            for source, kept in zip(join.inputs, stored, strict=True)
        ]
        guesses = [flow.nbytes / factor**0.5 for flow, factor in zip(sides, shrinkage, strict=True)]
        small, large = (1, 0) if guesses[1] <= guesses[0] else (0, 1)
        alone = join.kind.alone
        if not join.keys[0] and Alone.NONE in alone:
            return self._nested_loop(runner, sides, small if alone[small] is Alone.NONE else large)
        # After a key filter, a filtered shuffle would have nothing left to drop.
        may_filter = alone[large] is not Alone.UNMATCHED and not stored[small]
        if alone[small] is Alone.NONE or may_filter:
            sides[small], held = try_broadcast(
                runner, sides[small], sides[large], shrinkage[small], stored[small]
            )
            if held and alone[small] is Alone.NONE:
                return self._broadcast(runner, sides[large], held, self._joiner(small))
            if held:
                return self._filtered_shuffle(runner, sides[large], held, small)
        return self._shuffle(runner, sides, small)

    def _nested_loop(self, runner: Runner, sides: Sequence[Flow], held: int) -> Flow:
        """Broadcasts a side of any size. If it does not fit, each task reads it repeatedly."""
        stored = store(runner, sides[held], "broadcast")
        return self._broadcast(runner, sides[1 - held], stored, self._joiner(held))

    def _filtered_shuffle(self, runner: Runner, large: Flow, stored: Stored, small: int) -> Flow:
        """Drops the large side's unmatched rows by a broadcast semi join, then shuffles both sides.

        A broadcast alone would not do: no single task can tell which small rows have no partner.
        """
        whole, schema = self._joiner(small), self._join.inputs[1 - small].schema
        held = whole.held._replace(alone=Alone.NONE)
        semi_join = Joiner(held, whole.streamed._replace(alone=Alone.MATCHED), False, None, schema)
        # A cluster cannot hand out one stage both whole and by partition.
        again = store(runner, stored.flow, "stored").flow
        sides = [again, self._broadcast(runner, large, stored, semi_join)]
        return self._shuffle(runner, sides[:: -1 if small else 1], small)

    def _broadcast(self, runner: Runner, large: Flow, small: Stored, joiner: Joiner) -> Flow:
        """Each task builds a hash table of the small side, and probes it with its own rows."""
        large = in_larger_tasks(runner, large, small.flow.nbytes)
        run = partial(_probe, joiner, small.stage.number, fits_in_memory(runner, small))
        flow = large.then(
            table_step(self._step, run, calls_user_code=self.calls_user_code, holds_memory=True)
        )
        nbytes = flow.nbytes * (1 if self._join.keys[0] else max(1, sum(small.counts)))
        return replace(flow.with_side_inputs({small.stage}), nbytes=nbytes)

    def _shuffle(self, runner: Runner, sides: Sequence[Flow], held: int) -> Flow:
        """Partitions both sides by hash. Each reducer builds its table from side `held`."""
        joiner = self._joiner(held)
        flows = [
            flow.then(encoding(side.codec, keeps_keys=True))
            for flow, side in ((sides[held], joiner.held), (sides[1 - held], joiner.streamed))
        ]
        if all(flow.layout is None for flow in flows):
            flows = [united(flows)]
        reducer = table_reducer(self._step, joiner.reduce, calls_user_code=self.calls_user_code)
        format = ColumnSegments(joiner.held.codec, joiner.streamed.codec)
        return Exchange(self.parents, ByColumns(None), reducer, None, format).expand(runner, *flows)

    def _joiner(self, held: int) -> Joiner:
        join, condition = self._join, None
        sides = [
            Side(
                RowCodec(
                    join.inputs[side].schema,
                    join.keys[side],
                    [SortOrder(nulls_last=bool(side))] * len(join.keys[side]),
                    join.carried(side, join.schema.names),
                    side=int(side != held),
                ),
                join.kind.alone[side],
            )
            for side in (0, 1)
        ]
        if join.condition is not None:
            tested = narrowed(join.both, sorted(columns_in(join.condition)))
            condition = Condition(tested, partial(mask_of, Expressions([join.condition])))
        return Joiner(sides[held], sides[1 - held], join.kind.gives_pairs, condition, join.schema)


def _probe(joiner: Joiner, stage: int, fits: bool, streamed: Batches) -> Batches:
    def held() -> Batches:
        return record_batches(StoredTables(fetch_rows(task().segments(stage))))

    return joiner.broadcast(held, fits, resized(streamed))
