"""From relations to plan nodes: filters are pushed down, then unused columns are pruned."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from mrfast.frames.expressions.tree import Expr, all_of
from mrfast.frames.relations.basic import Relation, Shared, TableFilter, selected
from mrfast.plan.nodes import Node

Given = TypeVar("Given")
Made = TypeVar("Made")
Visit = tuple[Iterable[tuple[Relation, Given]], Callable[[Sequence[Made]], Made]]
"""The inputs to visit, each with what it is given, and how to go on from what they make."""


def planned(root: Relation) -> Node:
    return lowered(optimised(root))


def optimised(root: Relation) -> Relation:
    no_predicates: Sequence[Expr] = ()
    return pruned(_rewritten(_push, root, no_predicates), root.schema.names)


def pruned(root: Relation, wanted: Collection[str]) -> Relation:
    return _rewritten(_prune, root, wanted)


def lowered(root: Relation) -> Node:
    return _rewritten(partial(_lower, {}), root, None)


def estimated_rows(root: Relation) -> float:
    return _rewritten(_estimate, root, None)


def _estimate(relation: Relation, _: None) -> Visit[None, float]:
    return ((source, None) for source in relation.inputs), relation.estimated_rows


def _push(relation: Relation, predicates: Sequence[Expr]) -> Visit[Sequence[Expr], Relation]:
    relation, below, above = relation.push_filters(predicates)

    def make(inputs: Sequence[Relation]) -> Relation:
        made = relation.with_inputs(inputs, set(relation.schema.names))
        return TableFilter(made, all_of(above)) if above else made

    return zip(relation.inputs, below, strict=True), make


def _prune(relation: Relation, wanted: Collection[str]) -> Visit[Collection[str], Relation]:
    def make(inputs: Sequence[Relation]) -> Relation:
        return selected(relation.with_inputs(inputs, wanted), relation.among(wanted))

    return zip(relation.inputs, relation.needs(wanted), strict=True), make


def _lower(shared: dict[Relation, Node], relation: Relation, _: None) -> Visit[None, Node]:
    """`shared` holds the one node that each Shared relation becomes."""
    if relation in shared:
        return (), lambda nodes: shared[relation]
    if isinstance(relation, Shared):
        inner = relation.relation
        return [(inner, None)], lambda nodes: shared.setdefault(relation, relation.lower(*nodes))
    return ((source, None) for source in relation.inputs), lambda nodes: relation.lower(*nodes)


def _rewritten(
    visit: Callable[[Relation, Given], Visit[Given, Made]], root: Relation, given: Given
) -> Made:
    """Hands something down the tree, and builds a result up it. Plans are too deep to recurse."""
    made: list[Made] = []
    pending: list[Callable[[], Any]] = []

    def enter(relation: Relation, given: Given) -> None:
        inputs, make = visit(relation, given)
        pending.append(partial(leave, make, len(made)))
        pending.extend(partial(enter, *below) for below in reversed(list(inputs)))

    def leave(make: Callable[[Sequence[Made]], Made], first: int) -> None:
        made[first:] = [make(made[first:])]

    enter(root, given)
    while pending:
        pending.pop()()
    return made[0]
