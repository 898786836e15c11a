"""The one pass in which the planner looks into users' functions.

It runs at each action, so that it sees a function's globals as the tasks will. It ignores
`Engine(compile=)`, so that a job has the same plan, and gives the same bytes, either way.

1. A function that only adds, or takes a minimum or maximum, becomes a fold that a kernel does.
2. So does a Job's reducer or combiner of that kind. A reducer that sums also becomes the combiner.
3. An operator whose functions compile and have no side effects is marked as pure.
"""

from collections.abc import Container
from dataclasses import replace

from mrfast.compiler import explaining, folds
from mrfast.compiler.transforms import Transform, Verb
from mrfast.kernels.shuffle.fold import Operation
from mrfast.plan.job_methods import JobMethod
from mrfast.plan.nodes import Apply, Node, upstream_first
from mrfast.plan.operators import Guard, Operator
from mrfast.plan.shuffles.exchange import Exchange
from mrfast.plan.shuffles.reducers import FoldByKey, fold_by_key
from mrfast.shuffle.folding import Fold
from mrfast.shuffle.partitioners import whole_keys


def rewrite(root: Node, cache: Container[Node] = ()) -> dict[Node, Node]:
    """Maps each node that a job must run to the node to run in its place, upstream first.

    The plan itself is not changed. The parents of a replacement are nodes of the original plan.
    """
    plan: dict[Node, Node] = {}
    guards: dict[str, list[Guard]] = {}
    for node in upstream_first(root, stop_at=cache.__contains__):
        if node in cache:
            continue
        if isinstance(node, Apply) and (folded := _folded_step(node, plan)):
            del plan[node.parents[0]]
            plan[node] = folded
        elif isinstance(node, Apply):
            plan[node] = Apply(node.parents[0], _named_apart(_rewritten(node.operator), guards))
        elif type(node) is Exchange:
            reducer, combiner = (
                _rewritten(node.reducer),
                node.combiner and _rewritten(node.combiner),
            )
            plan[node] = Exchange(node.parents, node.partitioning, reducer, combiner, node.format)
        else:
            plan[node] = node
    return plan


def _folded_step(node: Apply, plan: dict[Node, Node]) -> Exchange | None:
    """Returns one folding shuffle to replace a Job's grouping shuffle and reducer, if one can."""
    shuffle, method = plan.get(node.parents[0]), node.operator
    if not (isinstance(method, JobMethod) and method.is_reducer and isinstance(shuffle, Exchange)):
        return None
    sorts_values = getattr(shuffle.partitioning, "grouping", None) is not whole_keys
    if sorts_values or not (fold := _fold_of_method(method)):
        return None
    combiner = shuffle.combiner
    # Only a sum can be its own combiner: with NaN among the values, min and max depend on order.
    if combiner is None and fold.operation == Operation.TOTAL:
        combiner = fold_by_key(fold, is_combiner=True)
    return Exchange(shuffle.parents, shuffle.partitioning, fold_by_key(fold, sorts=True), combiner)


def _rewritten(operator: Operator) -> Operator:
    if not operator.calls_user_code:
        return operator
    if isinstance(operator, FoldByKey):
        fold = operator.fold if operator.fold.create else folds.fold_of(operator.fold.add)
        folded = fold_by_key(fold, operator.stream_type, is_combiner=operator.is_combiner)
        if folded.calls_user_code and operator.is_combiner:
            return replace(folded, is_pure=explaining.is_pure_fold(fold.create, fold.add))
        return folded
    if isinstance(operator, JobMethod) and operator.transform.verb is Verb.COMBINE:
        known = _fold_of_method(operator)
        return fold_by_key(known, is_combiner=True) if known else operator
    transforms = [own] if (own := operator.transform_for(0)) else []
    if operator.ending:
        transforms += [Transform(Verb.MAP, key) for key in operator.ending.arguments if key]
    return replace(operator, is_pure=bool(transforms) and all(map(explaining.is_pure, transforms)))


def _named_apart(operator: Operator, seen: dict[str, list[Guard]]) -> Operator:
    """Numbers the steps of one name that skip bad records, since each has a limit of its own."""
    if not (guard := operator.guard):
        return operator
    namesakes = seen.setdefault(guard.step, [])
    if guard not in namesakes:  # A Job's mapper and reducer share one.
        namesakes.append(guard)
    number = namesakes.index(guard) + 1
    renamed = guard.renamed(f"{guard.step} ({number})")
    return operator if number == 1 else replace(operator, guard=renamed)


def _fold_of_method(method: JobMethod) -> Fold | None:
    if method.init or method.final or method.guard:
        return None
    return folds.fold_of_reducer(method.transform.function)
