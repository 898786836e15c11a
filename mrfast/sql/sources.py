"""Translates FROM and WHERE, which together say how tables are joined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import pyarrow as pa
from sqlglot import exp

from mrfast.frames.api.frame import Frame, from_arrow
from mrfast.frames.expressions.tree import Expr, operands
from mrfast.frames.expressions.typed_columns import TypedColumn, type_of
from mrfast.frames.optimizer.join_order import (
    KEPT_BY_ANY_OTHER,
    JoinInput,
    join,
    join_all,
    may_run_early,
    within,
)
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.scope import Scope, Statement
from mrfast.sql.subqueries import PendingOperation, TranslatedQuery, check_local, semi_join
from mrfast.sql.syntax import check_parts, conjuncts, refusal, shown, unwrapped

_JOINS = {
    **{("", kind): "inner" for kind in ("", "INNER", "CROSS")},
    **{(side, kind): side.lower() for side in ("LEFT", "RIGHT") for kind in ("", "OUTER")},
    **{("FULL", kind): "outer" for kind in ("", "OUTER")},
    **{(side, kind): kind.lower() for side in ("", "LEFT") for kind in ("SEMI", "ANTI")},
}
_PAD_THE_LEFT = ("right", "outer")


class SqlTable(NamedTuple):
    frame: Frame
    names: Sequence[str]
    """What SQL calls the frame's columns."""
    estimate: float


class _Link(NamedTuple):
    """One item of FROM, and how it is joined to those before it."""

    how: str
    source: JoinInput | PendingOperation
    on: list[Expr] | None


class TableLookup(Protocol):
    """What FROM needs of the catalog: tables by name, and the translation of a nested query."""

    @property
    def statement(self) -> Statement: ...

    @property
    def tables(self) -> Mapping[str, SqlTable]: ...

    def table(self, node: exp.Expr, outer: Scope | None = None) -> SqlTable: ...


class Sources:
    """Fills a scope with the tables of one SELECT."""

    def __init__(self, catalog: TableLookup, scope: Scope) -> None:
        self._catalog, self._scope, self._lookups = catalog, scope, scope.lookups
        self._new_field = catalog.statement.new_field

    def rows(self, node: exp.Select) -> TranslatedQuery:
        if clause := node.args.get("from_"):
            chain = self._chain(clause.this, node)
        else:
            chain = [_Link("inner", JoinInput(from_arrow({"#": [0]}), 1, 1), None)]
        where = node.args.get("where")
        conditions: list[Expr] = []
        steps: list[PendingOperation] = []
        for term in conjuncts(where and where.this):
            self._add_condition(term, conditions, steps, chain)
        source, conditions = self._joined(chain, conditions)
        rows = TranslatedQuery(source.frame, [], [], source.rows)
        for step in steps:
            rows = replace(rows, frame=self._lookups.run(step, rows.frame))
        return self.filtered(rows, conditions)

    def _add_condition(
        self,
        term: exp.Expr,
        conditions: list[Expr],
        steps: list[PendingOperation],
        chain: list[_Link],
    ) -> None:
        scope, negated = self._scope, isinstance(term, exp.Not)
        test = unwrapped(term.this) if negated else term
        how = "anti" if negated else "semi"
        if isinstance(test, exp.Exists):
            steps.append(semi_join(scope.subquery(test.this), how))
        elif isinstance(test, exp.In) and test.args.get("query"):
            is_row = isinstance(test.this, exp.Tuple) and not negated
            values = list(map(scope.value, test.this.expressions if is_row else [test.this]))
            rows = scope.subquery(test.args["query"])
            step = semi_join(rows.matching(values), how)
            if negated:
                conditions.append(~self._lookups.meets_null(values[0], rows))
            if negated or rows.correlated or not _apply_early(step, chain):
                steps.append(step)
        else:
            conditions += operands("and", scope.value(term))

    def _chain(self, first: exp.Expr, owner: exp.Expr) -> list[_Link]:
        chain = [_Link("inner", self._source(first), None)]
        after_comma = False
        for node in [*(owner.args.get("laterals") or []), *(owner.args.get("joins") or [])]:
            if isinstance(node, exp.Lateral):
                chain.append(_Link("explode", self._lateral(node), None))
                continue
            check_parts(node, "this", "on", "side", "kind")
            if (how := _JOINS.get((node.side, node.kind))) is None:
                raise unsupported(f"{node.side} {node.kind} JOIN".strip())
            if after_comma and how in _PAD_THE_LEFT:
                raise unsupported(f"{node.side} JOIN after a comma", "write CROSS JOIN")
            after_comma |= not (node.side or node.kind or node.args.get("on"))
            source = self._source(node.this)
            on = [self._scope.value(term) for term in conjuncts(node.args.get("on"))]
            chain.append(_Link(how, source, [p for c in on for p in operands("and", c)]))
            if how in ("semi", "anti"):
                self._scope.tables.pop(node.this.alias_or_name, None)
        return chain

    def _source(self, node: exp.Expr) -> JoinInput:
        if node.args.get("joins") or node.args.get("laterals"):
            raise refusal(node)
        if (
            isinstance(node, exp.Subquery)
            and not node.alias
            and not isinstance(node.this, exp.Select | exp.SetOperation)
        ):
            return self._parenthesised(node.this)
        if not isinstance(node, exp.Table):
            table = self._catalog.table(node, self._scope.outer)
        elif (found := self._catalog.tables.get(node.name)) is None:
            raise unknown("table", node.name, self._catalog.tables)
        else:
            table = found
        if node.alias in self._scope.tables:
            raise SqlError(f"two tables are called {node.alias!r}; give one another alias")
        table = table._replace(names=renamed(table.names, node))
        frame, fields = self.with_own_fields(table, node.alias)
        if len(set(table.names)) < len(fields):
            twice = next(name for name in table.names if table.names.count(name) > 1)
            raise SqlError(f"a subquery has two columns called {twice!r}; give one an alias")
        self._scope.tables[node.alias] = dict(zip(table.names, fields, strict=True))
        return JoinInput(frame, table.estimate, table.estimate)

    def _parenthesised(self, first: exp.Expr) -> JoinInput:
        """sqlglot hangs the joins inside parentheses on their first table."""
        bare = first.copy()
        bare.set("joins", None)
        bare.set("laterals", None)
        return self._joined(self._chain(bare, first), [])[0]

    def with_own_fields(self, table: SqlTable, alias: str) -> tuple[Frame, list[TypedColumn]]:
        pairs = zip(table.names, table.frame.schema.types, strict=True)
        fields = [self._new_field(f"{alias}.{name}", kind) for name, kind in pairs]
        renames = dict(zip(table.frame.columns, (field.name for field in fields), strict=True))
        return table.frame.rename(renames), fields

    def _lateral(self, node: exp.Lateral) -> PendingOperation:
        check_parts(node, "this", "view", "outer", "alias")
        if len(node.alias_column_names) != 1:
            raise refusal(node)
        item, step = self.explosion(node.this, bool(node.args.get("outer")))
        self._scope.tables[node.alias] = {node.alias_column_names[0]: item}
        return step

    def explosion(self, node: exp.Expr, outer: bool) -> tuple[TypedColumn, PendingOperation]:
        if type(node) not in (exp.Explode, exp.ExplodeOuter):
            raise refusal(node)
        check_parts(node, "this")
        lists, keeps_empty = self._scope.value(node.this), outer or type(node) is exp.ExplodeOuter
        if not isinstance(kind := type_of(lists), pa.ListType | pa.LargeListType):
            raise SqlError(f"EXPLODE needs an array, and {shown(node.this)} is {kind}")
        item = self._new_field("item", kind.value_type)

        def explode(frame: Frame) -> Frame:
            return frame.with_columns(**{item.name: lists}).explode(item.name, outer=keeps_empty)

        return item, PendingOperation([lists], explode)

    def _joined(self, chain: Sequence[_Link], where: list[Expr]) -> tuple[JoinInput, list[Expr]]:
        """Also gives the conditions of WHERE that it could not apply.

        Inner joins are reordered within each run of them. Any other link ends a run.
        """
        run: list[JoinInput] = []
        on: list[Expr] = []
        for place, (how, source, conditions) in enumerate(chain):
            if how == "inner" and isinstance(source, JoinInput):
                run.append(source)
                on += conditions or []
                continue
            if not any(link.how in _PAD_THE_LEFT for link in chain[place:]):
                early, _ = within(list(filter(may_run_early, where)), *(part.frame for part in run))
                where = [term for term in where if not any(term is moved for moved in early)]
                on += early
            left, on = self._inner(run, on), []
            if isinstance(source, PendingOperation):
                run = [left._replace(frame=self._lookups.run(source, left.frame))]
                continue
            if within(conditions or [], left.frame, source.frame)[1]:
                raise unsupported(f"a subquery or an outer column in the ON of a {how} join")
            frame = join(left.frame, source.frame, how, conditions or [])
            run = [JoinInput(frame, left.rows, max(left.unfiltered, source.unfiltered))]
        early, where = within(where, *(part.frame for part in run))
        return self._inner(run, on + early), where

    def _inner(self, run: Sequence[JoinInput], conditions: list[Expr]) -> JoinInput:
        plain, others = within(conditions, *(part.frame for part in run))
        joined = join_all(run, plain)
        joined = joined._replace(frame=self._lookups.provide(joined.frame, others))
        check_local(joined.frame, others, "ON")
        return joined.filtered(others)

    def filtered(self, rows: TranslatedQuery, conditions: Sequence[Expr]) -> TranslatedQuery:
        for condition in conditions:
            frame = self._lookups.provide(rows.frame, [condition])
            rows = replace(rows, frame=frame, estimate=rows.estimate * KEPT_BY_ANY_OTHER)
            rows = rows.where(condition)
        return rows


def renamed(names: Sequence[str], node: exp.Expr) -> list[str]:
    given = node.alias_column_names
    if len(given) > len(names):
        raise SqlError(f"{node.alias} has {len(names)} columns, but names {len(given)}")
    return [*given, *names[len(given) :]]


def _apply_early(step: PendingOperation, chain: list[_Link]) -> bool:
    """Filters one table by a semi join before it is joined to the others, if that is safe."""
    if any(link.how in _PAD_THE_LEFT for link in chain):
        return False
    for place, (how, source, on) in enumerate(chain):
        if (
            how == "inner"
            and isinstance(source, JoinInput)
            and not within(step.needs, source.frame)[1]
        ):
            kept = source._replace(frame=step.apply(source.frame), rows=source.rows / 100)
            chain[place] = _Link(how, kept, on)
            return True
    return False
