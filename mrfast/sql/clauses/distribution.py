"""Translates Hive's DISTRIBUTE BY, SORT BY and CLUSTER BY."""

from collections.abc import Collection, Sequence
from functools import partial

from sqlglot import exp

from mrfast.frames.api.frame import Frame, combined
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.kernels.arrow_codec import SortOrder
from mrfast.frames.relations.basic import Relation
from mrfast.frames.relations.ordering import sorted_within
from mrfast.frames.relations.streams import table_step
from mrfast.plan.nodes import Apply, Node
from mrfast.sql.errors import SqlError

DISTRIBUTING = "distributing"
"""The key, in the `meta` of an ORDER BY that stands for these clauses, of how many of its terms
are those of DISTRIBUTE BY. They come first."""


def as_order_by(tree: exp.Expr) -> None:
    """Rewrites the three clauses into ORDER BY, whose terms see the same names."""
    for query in list(tree.find_all(exp.Query)):
        found = {n: query.args[n] for n in ("distribute", "sort", "cluster") if query.args.get(n)}
        if not found:
            continue
        if query.args.get("order") or ("cluster" in found and len(found) > 1):
            raise SqlError(
                "a query can have one of ORDER BY, CLUSTER BY, or DISTRIBUTE and SORT BY"
            )
        keys, terms = (
            [_as_term(term) for term in clause.expressions] if clause else []
            for clause in (found.get(name, found.get("cluster")) for name in ("distribute", "sort"))
        )
        for name in found:
            query.set(name, None)
        query.set("order", exp.Order(expressions=[*keys, *terms]))
        query.args["order"].meta[DISTRIBUTING] = len(keys)


def _as_term(node: exp.Expr) -> exp.Expr:
    is_term = isinstance(node, exp.Ordered)
    return node.copy() if is_term else exp.Ordered(this=node.copy(), nulls_first=True)


def distributed(
    frame: Frame,
    keys: Sequence[Expr],
    count: int,
    orders: Sequence[SortOrder],
    reducers: int | None,
) -> Frame:
    """Shuffles the rows by the first `count` keys, and sorts each partition by the others."""
    named = {f"#key{place}": key for place, key in enumerate(keys)}
    names = list(named)
    shuffled = frame.with_columns(**named).repartition(reducers, by=names[:count])
    if names[count:]:
        shuffled = combined(partial(_SortWithin, names[count:], orders[count:]), shuffled)
    return shuffled.drop(*names)


class _SortWithin(Relation):
    """Sorts each partition by itself."""

    def __init__(self, names: Sequence[str], orders: Sequence[SortOrder], source: Relation) -> None:
        self.inputs, self.schema = (source,), source.schema
        self._names, self._orders = names, orders

    def needs(self, wanted: Collection[str]) -> Sequence[Collection[str]]:
        return [{*self._names, *wanted}]

    def with_inputs(self, inputs: Sequence[Relation], wanted: Collection[str]) -> Relation:
        return _SortWithin(self._names, self._orders, inputs[0])

    def lower(self, *parents: Node) -> Node:
        sort = partial(sorted_within, schema=self.schema, names=self._names, orders=self._orders)
        return Apply(parents[0], table_step("sort within partitions", sort, holds_memory=True))
