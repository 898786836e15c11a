"""Joins: finding their keys among conditions, and the order in which to run inner ones."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from mrfast.frames.api.frame import Frame
from mrfast.frames.expressions.tree import Call, Expr, Logic, all_of, lit, operands
from mrfast.frames.expressions.typed_columns import is_harmless
from mrfast.frames.relations.basic import split_by

# The share of rows that a condition is guessed to keep.
_KEPT_BY = {"equal": 0.05, "match_like": 0.1, "is_in": 0.2, "not_equal": 0.9, "invert": 0.9}
KEPT_BY_ANY_OTHER = 0.4


class JoinInput(NamedTuple):
    frame: Frame
    rows: float
    """An estimate."""
    unfiltered: float
    """The rows of the largest table in it."""

    def filtered(self, conditions: Sequence[Expr]) -> "JoinInput":
        if not conditions:
            return self
        condition = all_of(conditions)
        return JoinInput(
            self.frame.filter(condition), self.rows * _kept(condition), self.unfiltered
        )


def _kept(condition: Expr) -> float:
    if isinstance(condition, Logic):
        shares = map(_kept, condition.args)
        return math.prod(shares) if condition.function == "and" else min(1, sum(shares))
    return _KEPT_BY.get(
        condition.function if isinstance(condition, Call) else "", KEPT_BY_ANY_OTHER
    )


def _kept_alone(condition: Expr, frame: Frame) -> float:
    """The Frame filters one side of a join by what each branch of an OR says about it."""
    branches = (within(operands("and", branch), frame)[0] for branch in operands("or", condition))
    return min(1, sum(math.prod(map(_kept, own)) for own in branches))


def within(conditions: Iterable[Expr], *frames: Frame) -> tuple[list[Expr], list[Expr]]:
    """Those that read only these frames, and the others."""
    names = {name for frame in frames for name in frame.columns}
    return split_by(conditions, lambda condition: condition.columns() <= names)


def may_run_early(condition: Expr) -> bool:
    """Whether a condition may be tested on rows that a later join would drop.

    One that can fail must wait for the joins, unless it is an equality that they need as a key.
    """
    tables = {name.rpartition(".")[0] or name for name in condition.columns()}
    return is_harmless(condition) or (bool(_both_ways(condition)) and len(tables) > 1)


def find_keys(
    conditions: Iterable[Expr], right: Collection[str]
) -> tuple[list[Expr], list[Expr], list[Expr]]:
    """The other side's keys, the keys among the columns `right`, and the other conditions."""
    left_keys, right_keys, rest = [], [], []
    for condition in conditions:
        for theirs, ours in _both_ways(condition):
            if ours.columns().issubset(right) and theirs.columns().isdisjoint(right):
                left_keys.append(theirs)
                right_keys.append(ours)
                break
        else:
            rest.append(condition)
    return left_keys, right_keys, rest


def _both_ways(condition: Expr) -> list[tuple[Expr, ...]]:
    is_equality = isinstance(condition, Call) and condition.function == "equal"
    if not is_equality or not all(side.columns() for side in condition.args):
        return []
    return [condition.args, condition.args[::-1]]


def join(left: Frame, right: Frame, how: str, conditions: Iterable[Expr]) -> Frame:
    left_on, right_on, rest = find_keys(conditions, right.columns)
    if not left_on and not rest and how == "inner":
        return left.join(right, how="cross")
    condition = all_of(rest) if rest else None if left_on else lit(True)
    return left.join(right, how=how, left_on=left_on, right_on=right_on, condition=condition)


def join_all(inputs: Sequence[JoinInput], conditions: Sequence[Expr]) -> JoinInput:
    """Inner joins, taking next the pair that should give fewest rows, and a cross join last."""
    distinct = _distinct_values(inputs, conditions)
    conditions, waiting = split_by(conditions, may_run_early)
    parts = []
    for source in inputs:
        own, conditions = within(conditions, source.frame)
        share = math.prod(_kept_alone(condition, source.frame) for condition in conditions)
        parts.append(source._replace(rows=source.rows * share).filtered(own))

    def estimate(pair: tuple[int, int]) -> tuple[bool, float]:
        left, right = (parts[place] for place in pair)
        _, keys, _ = find_keys(within(conditions, left.frame, right.frame)[0], right.frame.columns)
        smaller = min(left.unfiltered, right.unfiltered)
        counts = [distinct.get(repr(key), smaller) for key in keys]
        return not keys, left.rows * right.rows / max(1, min(math.prod(counts), smaller))

    while len(parts) > 1:
        pair = min(combinations(range(len(parts)), 2), key=estimate)
        is_cross, rows = estimate(pair)
        # Of two sides that look alike, the Frame holds the right one in memory.
        large, small = sorted((parts.pop(pair[1]), parts.pop(pair[0])), key=lambda p: -p.rows)
        ready, conditions = within(conditions, large.frame, small.frame)
        if is_cross or not parts:  # Every join by keys has been made, or this is the last one.
            due, waiting = within(waiting, large.frame, small.frame)
            ready += due
        joined = join(large.frame, small.frame, "inner", ready)
        parts.append(JoinInput(joined, rows, max(large.unfiltered, small.unfiltered)))
    return parts[0].filtered(waiting)


def _distinct_values(inputs: Sequence[JoinInput], conditions: Sequence[Expr]) -> dict[str, float]:
    """Columns that must be equal share no more values than their smallest table has rows."""
    counts = {name: source.unfiltered for source in inputs for name in source.frame.columns}
    pairs = [list(map(repr, pair)) for condition in conditions for pair in _both_ways(condition)]
    for _ in inputs:
        for one, other in pairs:
            if one in counts and other in counts:
                counts[one] = min(counts[one], counts[other])
    return counts
