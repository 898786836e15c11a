"""Optimizes a Frame's plan, and lowers it to plan nodes.

The passes are: order inner joins, store what is read twice, push predicates down, prune unused
columns, and add key filters. A plan is a graph, and may be thousands of relations deep, so no pass
recurses.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import TypeVar

from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.tree import Expr, all_of, operands
from mrfast.frames.optimizer.join_order import InnerJoins, with_joins_ordered
from mrfast.frames.optimizer.key_filters import with_key_filters
from mrfast.frames.relations.basic import Relation, Shared, filtered, selected
from mrfast.frames.relations.joins import TableJoin
from mrfast.plan.nodes import Node, upstream_first

T = TypeVar("T")
Visit = tuple[Sequence[T], Callable[..., Relation]]
"""A request for each input of a relation, and a function that rebuilds it from the new inputs."""

# Recomputing a relation that is read twice doubles the plan below it, so this may not nest deeply.
_MOST_NESTED_REREADS = 2


def planned(root: Relation) -> Node:
    """The plan node that computes a relation."""
    return lowered(optimised(root))


def optimised(root: Relation) -> Relation:
    """An equivalent relation that is cheaper to compute."""
    # Estimating sizes lists files and reads their footers, so it is done only when needed.
    if any(isinstance(relation, InnerJoins) for relation in upstream_first(root)):
        root = _bottom_up(root, with_joins_ordered).relation
    no_predicates: Sequence[Expr] = ()
    pushed = _rewritten(_with_sharing(root), no_predicates, _push, _implied_by_all, filtered)
    root = pruned(pushed, root.schema.names)
    if any(
        isinstance(relation, TableJoin) and relation.keys[0] for relation in upstream_first(root)
    ):
        return with_key_filters(root, _for_each(root, with_joins_ordered))
    return root


def pruned(root: Relation, wanted: Collection[str]) -> Relation:
    """The relation with only the wanted columns, reading no more columns than it needs."""
    return _rewritten(root, wanted, _prune, lambda requests: set().union(*requests), _narrowed)


def lowered(root: Relation) -> Node:
    """The plan node of a relation as it stands. Each relation is lowered once."""
    return _bottom_up(root, lambda relation, nodes: relation.lower(*nodes))


def estimated_rows(root: Relation) -> float:
    """Roughly how many rows a relation has."""
    return _bottom_up(root, with_joins_ordered).rows


def _with_sharing(root: Relation) -> Relation:
    """Puts a Shared above each relation that is read twice, and is cheaper to store than to redo.

    Scans, filters and projections are redone, since each reader can then push its own filters
    into the scan.
    """
    readers = Counter(source for relation in upstream_first(root) for source in relation.inputs)

    def share(old: Relation, below: list[tuple[Relation, int]]) -> tuple[Relation, int]:
        """Also returns the cost of redoing it, as a number of nested rereads."""
        new = old.on([source for source, _ in below])
        cost = _MOST_NESTED_REREADS if old.is_costly else max((n for _, n in below), default=0)
        if readers[old] < 2:
            return new, cost
        return (Shared(new), 0) if cost >= _MOST_NESTED_REREADS else (new, cost + bool(below))

    return _bottom_up(root, share)[0]


def _push(relation: Relation, predicates: Sequence[Expr]) -> Visit[Sequence[Expr]]:
    return relation.push_filters(predicates)


def _implied_by_all(requests: Sequence[Sequence[Expr]]) -> Sequence[Expr]:
    """Predicates that keep each row which any reader of a Shared wants."""
    # Leaving out disjunctions keeps these predicates from growing with each Shared that they pass.
    branches = [[p for p in request if len(operands("or", p)) == 1] for request in requests]
    choices = [branches]
    # What all readers say of the same columns can go further down, such as below an aggregate.
    if any(len(branch) > 1 for branch in branches):
        for names in dict.fromkeys(map(columns_in, branches[0])):
            choices.append([[p for p in branch if columns_in(p) == names] for branch in branches])
    return [reduce(Expr.__or__, map(all_of, choice)) for choice in choices if all(choice)]


def _prune(relation: Relation, wanted: Collection[str]) -> Visit[Collection[str]]:
    names = relation.among(wanted)
    return relation.needs(wanted), lambda *new: selected(relation.with_inputs(new, wanted), names)


def _narrowed(relation: Relation, wanted: Collection[str]) -> Relation:
    return selected(relation, relation.among(wanted))


def _rewritten(
    root: Relation,
    request: T,
    visit: Callable[[Relation, T], Visit[T]],
    merge: Callable[[Sequence[T]], T],
    apply: Callable[[Relation, T], Relation],
) -> Relation:
    """Passes requests, such as predicates, from the root to the scans, and rebuilds the plan.

    A relation is rebuilt for each of its readers. A Shared is rebuilt once, for the `merge` of
    its readers' requests, and then `apply` adds each reader's own request above it.
    """
    order = upstream_first(root)
    requests = defaultdict(list, {root: [request]})
    visits = defaultdict(list)
    for relation in reversed(order):
        asked = requests[relation]
        for request in [merge(asked)] if isinstance(relation, Shared) else asked:
            below, rebuild = visit(relation, request)
            slots = []
            for source, passed in zip(relation.inputs, below, strict=True):
                slots.append((source, len(requests[source])))
                requests[source].append(passed)
            visits[relation].append((rebuild, slots))
    results: dict[Relation, list[Relation]] = {}
    for relation in order:
        made = [rebuild(*(results[s][n] for s, n in slots)) for rebuild, slots in visits[relation]]
        if isinstance(relation, Shared):
            made = [apply(made[0], request) for request in requests[relation]]
        results[relation] = made
    return results[root][0]


def _bottom_up(root: Relation, combine: Callable[[Relation, list[T]], T]) -> T:
    return _for_each(root, combine)[root]


def _for_each(root: Relation, combine: Callable[[Relation, list[T]], T]) -> dict[Relation, T]:
    """Computes a value for each relation, once, from the values of its inputs."""
    values: dict[Relation, T] = {}
    for relation in upstream_first(root):
        values[relation] = combine(relation, [values[source] for source in relation.inputs])
    return values
