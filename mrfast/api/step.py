"""One round of map, combine, shuffle and reduce, and the plan that carries it out."""

from __future__ import annotations

import operator
from dataclasses import dataclass, fields
from functools import partial

from mrfast.api.phase import Drive, Phase, each_value, same_pair, skipping
from mrfast.compiler.chains.folds import fold_of_reducer
from mrfast.compiler.transforms import Verb
from mrfast.kernels.shuffle.fold import Operation
from mrfast.kernels.shuffle.group import group_parts
from mrfast.kernels.steps import Combine, Emit
from mrfast.plan import operators, reducers
from mrfast.plan.exchange import Exchange
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Operator, labelled
from mrfast.plan.partitioning import ByHash, ByRange
from mrfast.plan.streams import Function
from mrfast.shuffle.folding import Fold
from mrfast.shuffle.partitioners import whole_keys

ORDERING = ("partition_key", "sort_key", "sort_value")
SETTINGS = ("reducers", "total_order", "skip_bad_records")


@dataclass(frozen=True, kw_only=True)
class Step:
    """What `Job.steps` lists. Each argument means what the Job's member of that name does."""

    mapper: Function | None = None
    reducer: Function | None = None
    combiner: Function | None = None
    mapper_init: Function | None = None
    mapper_final: Function | None = None
    combiner_init: Function | None = None
    combiner_final: Function | None = None
    reducer_init: Function | None = None
    reducer_final: Function | None = None
    partition_key: Function | None = None
    sort_key: Function | None = None
    sort_value: Function | None = None
    reducers: int | None = None
    total_order: bool | None = None
    skip_bad_records: int | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is None:
                continue
            if field.name not in SETTINGS:
                labelled(field.name, value)
            elif not hasattr(value, "__index__") or operator.index(value) < 0:
                raise ValueError(f"{field.name} must be a whole number, 0 or more, not {value!r}")
        if self.total_order and self.partition_key:
            raise ValueError("total_order decides each key's partition, so partition_key cannot")

    def plan(self, source: Node, name: str) -> Node:
        limit = self.skip_bad_records
        drive: Drive = partial(skipping, name, limit) if limit else Emit
        verb, node = Verb.EMIT_ALL_OR_NONE if limit else Verb.EMIT, source
        if mapper := self._phase("mapper", same_pair, verb, drive):
            node = Apply(node, mapper.operator("mapper"))
        combiner = self._phase("combiner", each_value, Verb.COMBINE, Combine)
        reducer = self._phase("reducer", each_value, verb, drive)
        ordered = self.total_order or any(getattr(self, member) for member in ORDERING)
        if self.reducers == 0 or not (reducer or combiner or ordered or self.reducers):
            return node
        return self._shuffled(node, combiner, reducer or Phase(each_value))

    def _shuffled(self, node: Node, combiner: Phase | None, reducer: Phase) -> Node:
        compound = self.sort_key or self.sort_value
        grouping = group_parts if compound else whole_keys
        placing = (
            ByRange(self.reducers, grouping)
            if self.total_order
            else ByHash(self.reducers, grouping, self.partition_key, sorted_whole=True)
        )
        reducer_fold = None if compound else _fold_of(reducer)
        if reducer_fold and reducer_fold.operation == Operation.TOTAL:
            # A sum is its own combiner. With NaN about, min and max are not associative.
            combiner = combiner or reducer
        combining = _combining(combiner) if combiner else None
        if not compound:
            node = Apply(node, operators.for_sorting(operators.as_pairs()))
        elif combining:
            node = Apply(node, operators.as_pairs())
        if reducer_fold:
            return Exchange([node], placing, reducers.fold_and_sort(reducer_fold), combining)
        if compound:
            node = Apply(node, combining) if combining else node
            keying = operators.compound(self.sort_key, self.sort_value, sorts_keys=True)
            node, combining = Apply(node, keying), None
        groups = reducers.group(grouping, across=not self.total_order)
        return Apply(Exchange([node], placing, groups, combining), reducer.operator("reducer"))

    def _phase(self, name: str, default: Function, verb: Verb, drive: Drive) -> Phase | None:
        function, init, final = (getattr(self, name + part) for part in ("", "_init", "_final"))
        if not (function or init or final):
            return None
        return Phase(function or default, verb, init, final, drive)


def _fold_of(phase: Phase) -> Fold | None:
    if phase.init or phase.final or phase.verb is Verb.EMIT_ALL_OR_NONE:
        return None
    return fold_of_reducer(phase.function)


def _combining(combiner: Phase) -> Operator:
    if fold := _fold_of(combiner):
        return reducers.combining(fold)
    return reducers.combining_groups(combiner.operator("combiner"))
