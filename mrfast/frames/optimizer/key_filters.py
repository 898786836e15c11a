"""Chooses the joins whose smaller side filters the other, and pushes each filter towards the scans.

This pass comes last. `relations/key_filters.py` says how the filters work.
"""

import copy
from collections.abc import Mapping, Sequence

from mrfast.frames.expressions.graph import Recursion, run_recursion
from mrfast.frames.operators.joining import Alone
from mrfast.frames.optimizer.join_order import Sized
from mrfast.frames.relations.basic import Relation
from mrfast.frames.relations.joins import TableJoin
from mrfast.frames.relations.key_filters import KEY_TYPES, KeyFilter, KeySource, KeyTest

FEWEST_FILTERED_ROWS = 50_000
"""A filter takes a stage of its own, which a smaller side would not repay."""

# A side has few of the other's keys if it has lost this share of its rows, or is so much smaller.
_SHARE_LOST, _TIMES_SMALLER = 0.5, 64


def with_key_filters(root: Relation, sizes: Mapping[Relation, Sized]) -> Relation:
    """The plan with key filters, given an estimate for each of its relations."""
    untested: dict[Relation, Relation] = {}  # A relation that has several readers is built once.

    def rebuilt(relation: Relation, tests: Sequence[KeyTest]) -> Recursion[Relation]:
        if relation in untested and not tests:
            return untested[relation]
        below: list[list[KeyTest]] = [[] for _ in relation.inputs]
        here = []
        for test in tests:
            if not (origins := relation.origins_of(test.column)):
                here.append(test)
            for side, name in origins:
                below[side].append(test._replace(column=name))
        if tests and len(here) == len(tests):
            return KeyFilter((yield rebuilt(relation, ())), here)
        inputs, pending = list(relation.inputs), list(range(len(relation.inputs)))
        if (
            isinstance(relation, TableJoin)
            and (small := _filtering_side(relation, sizes)) is not None
        ):
            pairs = _integer_keys(relation, small)
            few = _few_rows(sizes[inputs[small]], sizes[inputs[1 - small]])
            source = KeySource((yield rebuilt(inputs[small], below[small])), [*pairs.values()], few)
            inputs[small], pending = source, [1 - small]
            below[1 - small] += (KeyTest(name, source, place) for place, name in enumerate(pairs))
        for side in pending:
            inputs[side] = yield rebuilt(inputs[side], below[side])
        result = _with_inputs(relation, inputs)
        if not tests:
            untested[relation] = result
        return KeyFilter(result, here) if here else result

    return run_recursion(rebuilt(root, ()))


def _filtering_side(join: TableJoin, sizes: Mapping[Relation, Sized]) -> int | None:
    """The side whose keys are worth a filter on the other, if there is one."""
    left, right = (sizes[source] for source in join.inputs)
    side, small, large = (1, right, left) if right.rows <= left.rows else (0, left, right)
    if join.kind.alone[1 - side] is Alone.UNMATCHED or not _integer_keys(join, side):
        return None
    is_worth_storing = large.unfiltered >= max(FEWEST_FILTERED_ROWS, 2 * small.rows)
    return side if is_worth_storing and small.rows <= _few_rows(small, large) else None


def _few_rows(small: Sized, large: Sized) -> float:
    """The most rows that the small side can have, if its keys are to drop many of the other's."""
    return max((1 - _SHARE_LOST) * small.unfiltered, large.unfiltered / _TIMES_SMALLER)


def _integer_keys(join: TableJoin, small: int) -> dict[str, str]:
    """For each of the large side's keys that a KeySet can test, the small side's key."""
    pairs = zip(join.keys[1 - small], join.keys[small], strict=True)
    return dict(pair for pair in pairs if all(join.both.field(k).type in KEY_TYPES for k in pair))


def _with_inputs(relation: Relation, inputs: Sequence[Relation]) -> Relation:
    """A copy that reads other inputs, which have the same columns and the same partitioning."""
    if inputs == list(relation.inputs):
        return relation
    twin = copy.copy(relation)
    twin.inputs = inputs
    twin.is_selective |= any(source.is_selective for source in inputs)
    return twin
