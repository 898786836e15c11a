"""One round of map, combine, shuffle and reduce, and the plan that carries it out."""

from __future__ import annotations

import operator
from dataclasses import dataclass, fields

from mrfast.api.skipping import Skipper
from mrfast.compiler.transforms import Function
from mrfast.kernels.shuffle.group import group_parts
from mrfast.plan import operators
from mrfast.plan.job_methods import JobMethod, job_method
from mrfast.plan.nodes import Apply, Node
from mrfast.plan.operators import Guard, labelled
from mrfast.plan.shuffles import reducers
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.partitioning import ByHash, ByRange
from mrfast.shuffle.partitioners import Grouping, whole_keys

ORDERING = ("partition_key", "sort_key", "sort_value")
SETTINGS = ("reducers", "total_order", "skip_bad_records")
_METHODS = ("mapper", "combiner", "reducer")


@dataclass(frozen=True, kw_only=True)
class Step:
    """One round of a multi-step Job. Each argument means the same as that member of a Job."""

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
        """Returns the node for this step's output. `name` identifies it in error messages."""
        limit = self.skip_bad_records
        guard = Skipper(name, limit) if limit else None
        mapper, combiner, reducer = (self._method(m, guard) for m in _METHODS)
        node = Apply(source, mapper) if mapper else source
        ordered = self.total_order or any(getattr(self, member) for member in ORDERING)
        if self.reducers == 0 or not (reducer or combiner or ordered or self.reducers):
            return node
        return Apply(self._grouped(node, combiner), reducer or job_method("reducer", None))

    def _grouped(self, node: Node, combiner: JobMethod | None) -> Node:
        """Returns the shuffle that groups the map output by key."""
        if self.sort_key or self.sort_value:
            # A secondary sort changes the keys, so the combiner must run before that.
            if combiner:
                node = Apply(Apply(node, operators.as_pairs()), combiner)
            encode = operators.compound(self.sort_key, self.sort_value, sorts_keys=True)
            grouping: Grouping = group_parts
            combiner = None
        else:
            encode, grouping = operators.for_sorting(operators.as_pairs()), whole_keys
        partitioning = (
            ByRange(self.reducers, grouping)
            if self.total_order
            else ByHash(self.reducers, grouping, self.partition_key, sorted_whole=True)
        )
        groups = reducers.group(grouping, across=not self.total_order)
        return Exchange([Apply(node, encode)], partitioning, groups, combiner)

    def _method(self, name: str, guard: Guard | None) -> JobMethod | None:
        function, init, final = (getattr(self, name + part) for part in ("", "_init", "_final"))
        return job_method(name, function, init, final, guard) if function or init or final else None
