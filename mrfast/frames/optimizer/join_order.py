"""Estimates how many rows each relation has, and from that chooses the order of inner joins."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import pyarrow as pa

from mrfast.frames.expressions.analysis import columns_in, is_harmless
from mrfast.frames.expressions.graph import fold
from mrfast.frames.expressions.tree import Call, Expr, Logic, all_of, operands
from mrfast.frames.relations.basic import Relation, check_condition, filtered, selected, split_by
from mrfast.frames.relations.join_columns import joined
from mrfast.frames.relations.joins import TableJoin

# The share of rows that a condition is guessed to keep.
_KEPT_BY = {"equal": 0.05, "match_like": 0.1, "is_in": 0.2, "not_equal": 0.9, "invert": 0.9}
_KEPT_BY_ANY_OTHER = 0.4
_KEPT_BY_SEMI_JOIN = 0.01


class InnerJoins(Relation):
    """The inner join of several inputs, in any order. The optimizer replaces it with TableJoins.

    The inputs share no column name.
    """

    def __init__(self, inputs: Sequence[Relation], conditions: Sequence[Expr]) -> None:
        self.inputs, self.conditions = inputs, conditions
        self.schema = pa.schema([field for source in inputs for field in source.schema])
        for condition in conditions:
            check_condition(condition, self.schema)


def inner_joins(*inputs: Relation, conditions: Sequence[Expr]) -> Relation:
    """The rows of the inputs' product that pass the conditions. One input is merely filtered."""
    return InnerJoins(inputs, conditions) if len(inputs) > 1 else filtered(inputs[0], conditions)


class Sized(NamedTuple):
    """A relation, with estimates of its size."""

    relation: Relation
    rows: float
    unfiltered: float
    """The rows of the largest table in it. No key has more distinct values than that."""

    def filtered(self, conditions: Sequence[Expr]) -> "Sized":
        """Applies the conditions, and scales the estimate by the share that they should keep."""
        relation = filtered(self.relation, conditions)
        return Sized(relation, self.rows * _kept(conditions), self.unfiltered)


def with_joins_ordered(relation: Relation, inputs: Sequence[Sized]) -> Sized:
    """Rebuilds a relation on inputs whose joins have been ordered, and estimates its size."""
    if isinstance(relation, InnerJoins):
        result = _join_all(inputs, relation)
        return result._replace(relation=selected(result.relation, relation.schema.names))
    rows = relation.estimated_rows([source.rows for source in inputs])
    unfiltered = relation.estimated_rows([source.unfiltered for source in inputs])
    if isinstance(relation, TableJoin) and relation.keys[0]:
        rows, unfiltered = _rows_of_join(relation.how, *inputs) or (rows, unfiltered)
    rebuilt = relation.on([source.relation for source in inputs])
    return Sized(rebuilt, rows * _kept(relation.predicates), unfiltered)


def within(conditions: Iterable[Expr], *schemas: pa.Schema) -> tuple[list[Expr], list[Expr]]:
    """The conditions that read only columns of these schemas, and the others."""
    names = {name for schema in schemas for name in schema.names}
    return split_by(conditions, lambda condition: columns_in(condition) <= names)


def may_run_early(tables: Sequence[pa.Schema], condition: Expr) -> bool:
    """Whether a condition on these tables may be tested on rows that a later join would drop.

    One that can fail must wait for the joins, unless it is an equality that they need as a key.
    """
    if _both_ways(condition) and not any(within([condition], table)[0] for table in tables):
        return True
    return is_harmless(condition, pa.schema([field for table in tables for field in table]))


def find_keys(
    conditions: Iterable[Expr], right: Collection[str]
) -> tuple[list[Expr], list[Expr], list[Expr]]:
    """Splits a join's conditions into left keys, right keys and the rest.

    `right` names the columns of the right side.
    """
    left_keys, right_keys, rest = [], [], []
    for condition in conditions:
        for left_key, right_key in _both_ways(condition):
            if columns_in(right_key).issubset(right) and columns_in(left_key).isdisjoint(right):
                left_keys.append(left_key)
                right_keys.append(right_key)
                break
        else:
            rest.append(condition)
    return left_keys, right_keys, rest


def join_on(left: Relation, right: Relation, how: str, conditions: Iterable[Expr]) -> Relation:
    """Joins relations that share no column name. Equalities between them become the keys."""
    *keys, rest = find_keys(conditions, right.schema.names)
    return joined([left, right], keys, [], how, all_of(rest) if rest else None, suffix="")


def _rows_of_join(how: str, left: Sized, right: Sized) -> tuple[float, float] | None:
    """The rows and the unfiltered rows of a join on keys, if it drops rows of both sides.

    The keys of the smaller table are taken to be unique, as a dimension's are.
    """
    if how == "semi":
        return left.rows * _KEPT_BY_SEMI_JOIN, left.unfiltered
    if how != "inner":
        return None
    smaller, larger = sorted((left.unfiltered, right.unfiltered))
    return left.rows * right.rows / max(1, smaller), larger


def _join_all(inputs: Sequence[Sized], join: InnerJoins) -> Sized:
    """Greedily joins the pair that should give the fewest rows, leaving cross joins for last."""
    tables = [source.schema for source in join.inputs]
    distinct = _distinct_values(inputs, join.conditions)
    conditions, waiting = split_by(join.conditions, lambda c: may_run_early(tables, c))
    parts = []
    for source, table in zip(inputs, tables, strict=True):
        own, conditions = within(conditions, table)
        share = math.prod(_kept_alone(condition, table) for condition in conditions)
        parts.append(source._replace(rows=source.rows * share).filtered(own))

    def estimate(pair: tuple[int, int]) -> tuple[bool, float]:
        left, right = (parts[place] for place in pair)
        ready, _ = within(conditions, left.relation.schema, right.relation.schema)
        _, keys, _ = find_keys(ready, right.relation.schema.names)
        smaller = min(left.unfiltered, right.unfiltered)
        counts = [distinct.get(repr(key), smaller) for key in keys]
        return not keys, left.rows * right.rows / max(1, min(math.prod(counts), smaller))

    def cost(pair: tuple[int, int]) -> tuple[bool, float, float]:
        """Of joins that give as many rows, the one with the smallest side is the cheapest."""
        is_cross, rows = estimate(pair)
        return is_cross, round(rows, 3), min(parts[place].rows for place in pair)

    while len(parts) > 1:
        pair = min(combinations(range(len(parts)), 2), key=cost)
        is_cross, rows = estimate(pair)
        # If the sides turn out alike in size, the right one is held in memory.
        large, small = sorted((parts.pop(pair[1]), parts.pop(pair[0])), key=lambda p: -p.rows)
        ready, conditions = within(conditions, large.relation.schema, small.relation.schema)
        if is_cross or not parts:  # Every join by keys has been made, or this is the last one.
            due, waiting = within(waiting, large.relation.schema, small.relation.schema)
            ready += due
        both = join_on(large.relation, small.relation, "inner", ready)
        parts.append(Sized(both, rows, max(large.unfiltered, small.unfiltered)))
    return parts[0]


def _both_ways(condition: Expr) -> list[tuple[Expr, ...]]:
    """The operands of an equality between columns, in both orders. Otherwise nothing."""
    is_equality = isinstance(condition, Call) and condition.function == "equal"
    if not is_equality or not all(map(columns_in, condition.args)):
        return []
    return [condition.args, condition.args[::-1]]


def _kept(conditions: Sequence[Expr]) -> float:
    """The share of rows that are guessed to pass all the conditions."""

    def share(node: Expr, shares: list[float]) -> float:
        if isinstance(node, Logic):
            return math.prod(shares) if node.function == "and" else min(1, sum(shares))
        return _KEPT_BY.get(node.function if isinstance(node, Call) else "", _KEPT_BY_ANY_OTHER)

    return math.prod(fold(conditions, share))


def _kept_alone(condition: Expr, table: pa.Schema) -> float:
    """The share of one table's rows that pass what each branch of an OR says about that table."""
    branches = (within(operands("and", branch), table)[0] for branch in operands("or", condition))
    return min(1, sum(map(_kept, branches)))


def _distinct_values(inputs: Sequence[Sized], conditions: Sequence[Expr]) -> dict[str, float]:
    """Bounds each column's distinct values. Columns that must be equal share the least bound."""
    counts = {name: source.unfiltered for source in inputs for name in source.relation.schema.names}
    pairs = [list(map(repr, pair)) for condition in conditions for pair in _both_ways(condition)]
    for _ in inputs:
        for one, other in pairs:
            if one in counts and other in counts:
                counts[one] = min(counts[one], counts[other])
    return counts
