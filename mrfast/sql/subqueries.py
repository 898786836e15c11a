"""Subqueries in expressions, as joins.

EXISTS or IN that is a whole condition of WHERE is a semi or an anti join. Every other subquery
is put in terms of aggregates of its rows, which are looked up by a left join.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from mrfast.frames.api.frame import Frame, combined
from mrfast.frames.expressions.tree import Expr, all_of, operands
from mrfast.frames.expressions.typed_columns import TypedColumn, fields_of, type_of
from mrfast.frames.optimizer.join_order import find_keys, join_on, within
from mrfast.sql.aggregates import AggregateCalls, NewField
from mrfast.sql.casts import comparable
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.functions.general import Comparison, compare
from mrfast.sql.values import if_alone, or_null, same


@dataclass(frozen=True)
class TranslatedQuery:
    """A translated query. It may still depend on the row of an enclosing one."""

    frame: Frame
    names: Sequence[str]
    values: Sequence[Expr]
    correlated: Sequence[Expr] = ()
    """Conditions that the frame's rows have yet to meet, since they read outer columns."""
    totals: AggregateCalls | None = None
    """If given, there is one row, whose values read these totals of the rows that meet them."""

    def where(self, condition: Expr) -> "TranslatedQuery":
        """Filters by a condition, deferring the terms that read outer columns."""
        own, outer = within(operands("and", condition), self.frame.schema)
        frame = self.frame.filter(*own) if own else self.frame
        return replace(self, frame=frame, correlated=[*self.correlated, *outer])

    def matching(self, values: Sequence[Expr]) -> "TranslatedQuery":
        """Keeps the rows that equal these values, as IN needs."""
        if len(values) != len(self.values):
            raise SqlError(f"IN compares {len(values)} values with {len(self.values)} columns")
        return self.where(all_of(map(partial(compare, operator.eq), values, self.values)))

    def outer_fields(self) -> list[TypedColumn]:
        """The columns of enclosing queries that its conditions read."""
        own = set(self.frame.columns)
        return [f for name, f in fields_of(self.correlated).items() if name not in own]

    def only_value(self) -> Expr:
        """The value of its one column. Raises SqlError if it has more."""
        if len(self.values) != 1:
            raise SqlError(f"this subquery must have one column, not {', '.join(self.names)}")
        return self.values[0]


class PendingOperation(NamedTuple):
    """Something to do to the enclosing query's frame, once that has these columns."""

    needs: Sequence[Expr]
    apply: Callable[[Frame], Frame]


def check_local(frame: Frame, values: Sequence[Expr], place: str) -> None:
    """Refuses values that read columns of another query."""
    if outer := fields_of(values).keys() - set(frame.columns):
        raise unsupported(f"reading {min(outer)}, which is from another query, in {place}")


def join(left: Frame, right: Frame, how: str, conditions: Sequence[Expr]) -> Frame:
    """Joins two Frames of one statement, which therefore share no column name."""
    return combined(partial(join_on, how=how, conditions=conditions), left, right)


def semi_join(rows: TranslatedQuery, how: str) -> PendingOperation:
    """The "semi" or "anti" join of the enclosing query with a subquery."""
    _check_plain(rows)
    return PendingOperation(
        rows.outer_fields(), lambda outer: join(outer, rows.frame, how, rows.correlated)
    )


def _check_plain(rows: TranslatedQuery) -> None:
    if rows.totals is not None:
        raise unsupported("IN, ANY or EXISTS over a correlated aggregate", "compare with it")


@dataclass
class Lookups:
    """Gives expressions for subqueries, and adds the columns that they read when asked to."""

    new_field: NewField
    _steps: dict[str, PendingOperation] = field(default_factory=dict)

    def provide(self, frame: Frame, values: Sequence[Expr]) -> Frame:
        """Joins in the subqueries whose results the values read."""
        for name in fields_of(values):
            if name in self._steps and name not in frame.columns:
                frame = self.run(self._steps[name], frame)
        return frame

    def run(self, step: PendingOperation, frame: Frame) -> Frame:
        """Applies an operation, after joining in the subqueries that it needs."""
        frame = self.provide(frame, step.needs)
        check_local(frame, step.needs, "a subquery of a subquery")
        return step.apply(frame)

    def scalar(self, rows: TranslatedQuery, is_one_row: bool) -> Expr:
        """The value of a scalar subquery. It fails at run time if there are several rows."""
        value = rows.only_value()
        if rows.totals is not None:
            self._look_up(rows, rows.totals)
            return value
        if is_one_row:
            return self._totals(rows, (value, "first"))[0]
        first, count = self._totals(rows, (value, "first"), (None, "count"))
        return first.apply(if_alone, count, type=type_of(first))

    def exists(self, rows: TranslatedQuery) -> Expr:
        """Translates EXISTS."""
        return self._totals(rows, (None, "count"))[0] > 0

    def is_in(self, value: Expr, rows: TranslatedQuery) -> Expr:
        """Translates IN, with SQL's rules for nulls."""
        return self.exists(rows.matching([value])) | or_null(self.meets_null(value, rows))

    def meets_null(self, value: Expr, rows: TranslatedQuery) -> Expr:
        """Whether comparing the value with each of the rows would give a null."""
        count, known = self._totals(rows, (None, "count"), (rows.only_value(), "count"))
        return (count > known) | (value.is_null() & (count > 0))

    def any(self, comparison: Comparison, value: Expr, rows: TranslatedQuery) -> Expr:
        """Translates a comparison with ANY, from the least and the greatest row."""
        if comparison is operator.eq:
            return self.is_in(value, rows)
        value, theirs = comparable(value, rows.only_value())
        least, most = self._totals(rows, (theirs, "min"), (theirs, "max"))
        holds = comparison(value, least) | comparison(value, most)
        return holds.fill_null(False) | or_null(self.meets_null(value, rows))

    def _totals(self, rows: TranslatedQuery, *requests: tuple[Expr | None, str]) -> list[Expr]:
        _check_plain(rows)
        totals = AggregateCalls(self.new_field)
        results = [totals.add(*request) for request in requests]
        self._look_up(rows, totals)
        return results

    def _look_up(self, rows: TranslatedQuery, totals: AggregateCalls) -> None:
        check_local(rows.frame, totals.inputs, "a subquery's SELECT list")
        step = PendingOperation(rows.outer_fields(), partial(self._joined, rows, totals))
        self._steps |= dict.fromkeys(totals.requests, step)

    def _joined(self, rows: TranslatedQuery, totals: AggregateCalls, outer: Frame) -> Frame:
        inner = rows.frame
        theirs, ours, rest = find_keys(rows.correlated, inner.columns)
        if rest:
            # With no key to group by, the subquery is answered for each distinct outer value.
            theirs = ours = list(rows.outer_fields())
            inner = join(inner, outer.select(*ours).distinct(), "inner", rows.correlated)
        keys = [self.new_field("key", type_of(value)) for value in ours]
        groups = inner.group_by(**{key.name: value for key, value in zip(keys, ours, strict=True)})
        pairs = zip(theirs, keys, strict=True)
        equal = [same(value, key) if rest else value == key for value, key in pairs]
        conditions = [part for condition in equal for part in operands("and", condition)]
        joined = join(outer, groups.agg(**totals.requests), "left" if keys else "inner", conditions)
        return joined.drop(*(key.name for key in keys))
