"""Joins. A small side is broadcast; otherwise both are shuffled, unless they are in place."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa

from mrfast.context import MB, task
from mrfast.frames.expressions.tree import Col, Expr, all_of, operands
from mrfast.frames.interchange import schemas
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.operators.batches import resized
from mrfast.frames.operators.joining import Condition, Joiner, Side
from mrfast.frames.operators.keyed import RowCodec
from mrfast.frames.relations.basic import (
    Batches,
    Pushdown,
    Relation,
    check_condition,
    keys_within,
    mask_of,
    split_by,
)
from mrfast.frames.relations.partitioning import ByColumns
from mrfast.frames.relations.streams import (
    StoredTables,
    Tables,
    keying,
    record_batches,
    stored_rows,
    table_reducer,
    table_step,
)
from mrfast.plan.exchange import Exchange
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node, Union, coalesced
from mrfast.plan.storing import Stored, store
from mrfast.shuffle.fetch import fetch_rows
from mrfast.shuffle.scatter import ROW_OVERHEAD


class Kind(NamedTuple):
    gives_pairs: bool
    alone: tuple[bool | None, bool | None]
    """For each side, as in Side."""


KINDS = {
    "inner": Kind(True, (None, None)),
    "left": Kind(True, (False, None)),
    "right": Kind(True, (None, False)),
    "outer": Kind(True, (False, False)),
    "semi": Kind(False, (True, None)),
    "anti": Kind(False, (False, None)),
}

# How much smaller than its estimate a side might be, after filters and aggregates.
_SHRINKAGE = 16
# Each task builds the broadcast side's table, so tasks are made large enough to repay that.
_STREAMED_PER_HELD_BYTE = 64
_LARGEST_STREAMED_TASK = 256 * MB


class TableJoin(Relation):
    """Its inputs share no column name, and keys that are equal have equal encodings."""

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
        self.both = pa.schema([field for source in inputs for field in source.schema])
        if condition is not None:
            check_condition(condition, self.both)
        given = self.both if self.kind.gives_pairs else inputs[0].schema
        self.schema = pa.schema([f for f in given if wanted is None or f.name in wanted])
        self.is_selective = (
            any(source.is_selective for source in inputs) or not self.kind.gives_pairs
        )
        never_padded = (self.keys[side] for side in (0, 1) if not self._is_padded(side))
        self.keyed_by = keys_within(frozenset(filter(None, never_padded)), self.schema.names)

    def carried(self, side: int, wanted: Collection[str]) -> list[str]:
        tested = frozenset() if self.condition is None else self.condition.columns()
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
                if self.kind.alone[1 - side] is None:
                    below[1 - side] += self._mirrored(passed, side)
            if self.kind.alone[side] is not False:
                passed, conditions = split_by(conditions, own)
                below[side] += [*passed, *_implied(conditions, own)]
        rest = all_of(conditions) if conditions else None
        return TableJoin(self.inputs, self.keys, self.how, rest)._pushing(below, predicates)

    def lower(self, *parents: Node) -> Node:
        return _JoinNode(parents, self)

    def _is_padded(self, side: int) -> bool:
        """Whether its columns are null in the rows that the other side gives alone."""
        return self.kind.alone[1 - side] is not None

    def _mirrored(self, predicates: Sequence[Expr], side: int) -> list[Expr]:
        """What is true of one side's keys is true of their partners'."""
        twins = {
            ours: Col(theirs)
            for ours, theirs in zip(self.keys[side], self.keys[1 - side], strict=True)
            if self.both.field(ours).type == self.both.field(theirs).type
            and not pa.types.is_floating(self.both.field(ours).type)
        }
        return [p.substitute(twins) for p in predicates if p.columns() <= twins.keys()]


def _is_about(schema: pa.Schema, predicate: Expr) -> bool:
    return predicate.columns() <= set(schema.names) and predicate.is_harmless(schema)


def _implied(predicates: Sequence[Expr], is_own: partial[bool]) -> Iterator[Expr]:
    """From (a & x) | (b & y) follows a | b, which one side can test by itself."""
    for predicate in predicates:
        branches = [list(filter(is_own, operands("and", b))) for b in operands("or", predicate)]
        if len(branches) > 1 and all(branches):
            yield reduce(Expr.__or__, map(all_of, branches))


class _JoinNode(Node):
    stream_type = Tables

    def __init__(self, parents: Sequence[Node], join: TableJoin) -> None:
        self.parents, self._join = parents, join
        self.native = join.condition is None or join.condition.is_native()
        terms = [f"{left} == {right}" for left, right in zip(*join.keys, strict=True)]
        terms += [] if join.condition is None else [repr(join.condition)]
        self._step = f"join({', '.join([join.how, *terms])})"
        self.label = f"{self._step}: broadcast if a side is small, else shuffle by hash"

    def functions(self) -> object:
        return self._join.condition

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        join = self._join
        sides = [
            flow if keys in source.keyed_by else replace(flow, layout=None)
            for flow, source, keys in zip(flows, join.inputs, join.keys, strict=True)
        ]
        shrinkage = [_SHRINKAGE if source.is_selective else 1 for source in join.inputs]
        guesses = [flow.nbytes / factor**0.5 for flow, factor in zip(sides, shrinkage, strict=True)]
        small = int(guesses[1] <= guesses[0])
        if not join.keys[0] and None in join.kind.alone:
            # With one key there is nothing to shuffle by: a side that does not fit is read again.
            small = small if join.kind.alone[small] is None else 1 - small
            stored = store(runner, sides[small], "broadcast", stored_rows)
            return self._probing(runner, sides[1 - small], stored, self._joiner(small))
        limit = min(runner.tuning.broadcast_bytes, runner.task_memory // 8)
        useful = join.kind.alone[small] is None or join.kind.alone[1 - small] is not False
        together = sides[0].layout is not None and sides[0].layout.equals(sides[1].layout)
        if useful and not together and sides[small].nbytes <= limit * shrinkage[small]:
            # Only running it shows its real size.
            stored = store(runner, sides[small], "broadcast", stored_rows)
            sides[small], large = stored.flow, sides[1 - small]
            if _fits(runner, stored) and stored.flow.nbytes <= min(
                limit, large.nbytes // 2 + MB // 16
            ):
                if join.kind.alone[small] is None:
                    return self._probing(runner, large, stored, self._joiner(small))
                return self._sieved(runner, large, stored, small)
        return self._shuffled(runner, sides, small)

    def _sieved(self, runner: Runner, large: Flow, stored: Stored, small: int) -> Flow:
        """No one task can tell which small rows have no partner, but each can drop large ones."""
        schema = self._join.inputs[1 - small].schema
        whole = self._joiner(small)
        sieve = Joiner(
            whole.held._replace(alone=None),
            whole.streamed._replace(alone=True),
            False,
            None,
            schema,
        )
        # A cluster cannot hand out one stage both whole and by partition.
        again = store(runner, stored.flow, "stored").flow
        sides = [again, self._probing(runner, large, stored, sieve)]
        return self._shuffled(runner, sides[:: -1 if small else 1], small)

    def _probing(self, runner: Runner, large: Flow, small: Stored, joiner: Joiner) -> Flow:
        if large.layout is None:
            size = min(_STREAMED_PER_HELD_BYTE * small.flow.nbytes + 1, _LARGEST_STREAMED_TASK)
            large = coalesced(large, runner.workers * (1 + large.nbytes // (size * runner.workers)))
        run = partial(_probe, joiner, small.stage.number, _fits(runner, small))
        flow = large.then(table_step(self._step, run, native=self.native, holds_memory=True))
        rows = sum(metrics.records_out for metrics in small.observations)
        nbytes = flow.nbytes * (1 if self._join.keys[0] else max(1, rows))
        return replace(flow, inputs=flow.inputs | {small.stage}, nbytes=nbytes)

    def _shuffled(self, runner: Runner, sides: Sequence[Flow], held: int) -> Flow:
        joiner = self._joiner(held)
        flows = [
            flow.then(keying("", partial(map, side.codec.encode)))
            for flow, side in ((sides[held], joiner.held), (sides[1 - held], joiner.streamed))
        ]
        if all(flow.layout is None for flow in flows):
            flows = [Union(self.parents).expand(runner, *flows)]
        reducer = table_reducer(self._step, joiner.reduce, native=self.native)
        return Exchange(self.parents, ByColumns(None), reducer).expand(runner, *flows)

    def _joiner(self, held: int) -> Joiner:
        join, condition = self._join, None
        sides = [
            Side(
                RowCodec(
                    join.inputs[side].schema,
                    join.keys[side],
                    [SortOrder(nulls_last=bool(side))] * len(join.keys[side]),
                    join.carried(side, join.schema.names),
                    mark=int(side != held),
                ),
                join.kind.alone[side],
            )
            for side in (0, 1)
        ]
        if join.condition is not None:
            tested = schemas.narrowed(join.both, sorted(join.condition.columns()))
            condition = Condition(tested, partial(mask_of, join.condition))
        return Joiner(sides[held], sides[1 - held], join.kind.gives_pairs, condition, join.schema)


def _fits(runner: Runner, stored: Stored) -> bool:
    rows: int = sum(metrics.records_out for metrics in stored.observations)
    return 2 * stored.flow.nbytes + ROW_OVERHEAD * rows <= runner.task_memory // 4


def _probe(joiner: Joiner, stage: int, fits: bool, streamed: Batches) -> Batches:
    def held() -> Batches:
        return record_batches(StoredTables(fetch_rows(task().segments(stage))))

    return joiner.broadcast(held, fits, map(joiner.streamed.keyed, resized(streamed)))
