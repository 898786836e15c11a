"""Translates FROM and WHERE, which together say how tables are joined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple, Protocol

from sqlglot import exp

from mrfast.frames.api.frame import Frame, combined, from_arrow
from mrfast.frames.expressions.analysis import columns_in
from mrfast.frames.expressions.tree import Expr, operands
from mrfast.frames.expressions.typed_columns import TypedColumn
from mrfast.frames.optimizer.join_order import inner_joins, may_run_early, within
from mrfast.sql.clauses.lateral_views import generated
from mrfast.sql.clauses.pivots import reshaped
from mrfast.sql.errors import SqlError, unknown, unsupported
from mrfast.sql.scope import QueryState, Scope
from mrfast.sql.subqueries import PendingOperation, TranslatedQuery, check_local, join, semi_join
from mrfast.sql.syntax import check_parts, conjuncts, refusal, shown, unwrapped

_JOINS = {
    **{("", kind): "inner" for kind in ("", "INNER", "CROSS")},
    **{(side, kind): side.lower() for side in ("LEFT", "RIGHT") for kind in ("", "OUTER")},
    **{("FULL", kind): "outer" for kind in ("", "OUTER")},
    **{(side, kind): kind.lower() for side in ("", "LEFT") for kind in ("SEMI", "ANTI")},
}
_PAD_THE_LEFT = ("right", "outer")


class SqlTable(NamedTuple):
    """A table that a query can name."""

    frame: Frame
    names: Sequence[str]
    """What SQL calls the frame's columns."""
    is_stored: bool = False
    """Whether the user passed it in. Otherwise the statement computes it."""
    remarks: Sequence[str] = ()
    """The `TypedColumn.remark` of each column, if they are known."""


class _Link(NamedTuple):
    """One item of FROM, and how it is joined to those before it."""

    how: str
    source: Frame | PendingOperation
    on: Sequence[Expr] = ()


class TableLookup(Protocol):
    """What FROM needs of the catalog: tables by name, and the translation of a nested query."""

    @property
    def statement(self) -> QueryState: ...

    @property
    def tables(self) -> Mapping[str, SqlTable]: ...

    def table(self, node: exp.Expr, outer: Scope | None = None) -> SqlTable: ...

    def rows(self, node: exp.Expr, outer: Scope | None) -> TranslatedQuery: ...


class Sources:
    """Fills a scope with the tables of one SELECT."""

    def __init__(self, catalog: TableLookup, scope: Scope) -> None:
        self._catalog, self._scope, self._lookups = catalog, scope, scope.lookups
        self._new_field = catalog.statement.new_field

    def rows(self, node: exp.Select) -> TranslatedQuery:
        """The rows of FROM that pass WHERE."""
        if clause := node.args.get("from_"):
            chain = self._chain(clause.this, node)
        else:
            chain = [_Link("inner", from_arrow({"#": [0]}))]
        where = node.args.get("where")
        conditions: list[Expr] = []
        steps: list[PendingOperation] = []
        for term in conjuncts(where and where.this):
            self._add_condition(term, conditions, steps, chain)
        frame, conditions = self._joined(_inner_joins_first(chain, conditions), conditions)
        for step in steps:
            frame = self._lookups.run(step, frame)
        return self.filtered(TranslatedQuery(frame, [], []), conditions)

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
        chain = [_Link("inner", self._source(first))]
        after_comma = False
        for node in _links_in_order(owner):
            if isinstance(node, exp.Lateral):
                chain.append(_Link("explode", self._lateral(node)))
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

    def _source(self, node: exp.Expr) -> Frame:
        if node.args.get("joins") or node.args.get("laterals"):
            raise refusal(node)
        if node.args.get("pivots"):
            return self._add_table(node.args["pivots"][-1], self._pivoted(node))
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
        return self._add_table(node, table)

    def _add_table(self, node: exp.Expr, table: SqlTable) -> Frame:
        """Puts a table in the scope, under the node's alias."""
        if node.alias in self._scope.tables:
            raise SqlError(f"two tables are called {node.alias!r}; give one another alias")
        table = table._replace(names=renamed(table.names, node))
        frame, fields = self.with_own_fields(table, node.alias)
        if len(set(table.names)) < len(fields):
            twice = next(name for name in table.names if table.names.count(name) > 1)
            raise SqlError(f"a subquery has two columns called {twice!r}; give one an alias")
        self._scope.tables[node.alias] = dict(zip(table.names, fields, strict=True))
        return frame

    def _pivoted(self, node: exp.Expr) -> SqlTable:
        """Translates a table that is followed by PIVOT or UNPIVOT."""
        bare, (pivot, *more) = node.copy(), node.args["pivots"]
        if more:
            raise unsupported("one PIVOT or UNPIVOT after another", "put the first in a subquery")
        bare.set("pivots", None)
        scope = Scope(self._catalog.statement, None, self._catalog.rows)
        frame = Sources(self._catalog, scope)._source(bare)
        frame, columns = reshaped(pivot, frame, scope, self._catalog.statement)
        return SqlTable(frame.select([name for _, name in columns]), [name for name, _ in columns])

    def _parenthesised(self, first: exp.Expr) -> Frame:
        """sqlglot hangs the joins inside parentheses on their first table."""
        bare = first.copy()
        bare.set("joins", None)
        bare.set("laterals", None)
        return self._joined(self._chain(bare, first), [])[0]

    def with_own_fields(self, table: SqlTable, alias: str) -> tuple[Frame, list[TypedColumn]]:
        """Renames a table's columns to names that are unique in the statement."""
        pairs = zip(table.names, table.frame.schema.types, strict=True)
        fields = [self._new_field(f"{alias}.{name}", kind, table.is_stored) for name, kind in pairs]
        for field, remark in zip(fields, table.remarks, strict=False):
            field.remark = remark
        renames = dict(zip(table.frame.columns, (field.name for field in fields), strict=True))
        return table.frame.rename(renames), fields

    def _lateral(self, node: exp.Lateral) -> PendingOperation:
        check_parts(node, "this", "view", "outer", "alias")
        names, outer = node.alias_column_names, bool(node.args.get("outer"))
        columns, step = generated(node.this, outer, self._scope, self._new_field)
        if len(set(names)) != len(columns) or len(names) != len(columns):
            raise SqlError(f"{shown(node.this)} gives {len(columns)} columns; name each after AS")
        self._scope.tables[node.alias] = dict(zip(names, columns, strict=True))
        return step

    def explosion(self, node: exp.Expr, outer: bool) -> tuple[TypedColumn, PendingOperation]:
        """Translates EXPLODE in a SELECT list into its column, and the operation that adds it."""
        columns, step = generated(node, outer, self._scope, self._new_field)
        if len(columns) != 1:
            raise unsupported(f"{shown(node)} in a SELECT list", "use LATERAL VIEW")
        return columns[0], step

    def _joined(self, chain: Sequence[_Link], where: list[Expr]) -> tuple[Frame, list[Expr]]:
        """Joins the items of FROM. Also returns the conditions of WHERE that it could not apply.

        The optimizer may reorder each run of inner joins. Any other link ends a run.
        """
        run: list[Frame] = []
        on: list[Expr] = []
        for place, (how, source, conditions) in enumerate(chain):
            if how == "inner" and isinstance(source, Frame):
                run.append(source)
                on += conditions
                continue
            if not any(link.how in _PAD_THE_LEFT for link in chain[place:]):
                tables = [frame.schema for frame in run]
                early = [c for c in within(where, *tables)[0] if may_run_early(tables, c)]
                where = [term for term in where if not any(term is moved for moved in early)]
                on += early
            left, on = self._inner(run, on), []
            if isinstance(source, PendingOperation):
                run = [self._lookups.run(source, left)]
            elif within(conditions, left.schema, source.schema)[1]:
                raise unsupported(f"a subquery or an outer column in the ON of a {how} join")
            else:
                run = [join(left, source, how, conditions)]
        early, where = within(where, *(frame.schema for frame in run))
        return self._inner(run, on + early), where

    def _inner(self, run: Sequence[Frame], conditions: list[Expr]) -> Frame:
        """The inner join of some frames. Conditions that hold subqueries are tested last."""
        plain, others = within(conditions, *(frame.schema for frame in run))
        frame = self._lookups.provide(
            combined(partial(inner_joins, conditions=plain), *run), others
        )
        check_local(frame, others, "ON")
        return frame.filter(*others) if others else frame

    def filtered(self, rows: TranslatedQuery, conditions: Sequence[Expr]) -> TranslatedQuery:
        """Applies conditions in turn, each after joining the subqueries that it reads."""
        for condition in conditions:
            frame = self._lookups.provide(rows.frame, [condition])
            rows = replace(rows, frame=frame).where(condition)
        return rows


def _links_in_order(owner: exp.Expr) -> list[exp.Lateral | exp.Join]:
    """A SELECT's lateral views and joins. Views come first, until one reads a joined table."""
    views, joins = (owner.args.get(name) or [] for name in ("laterals", "joins"))
    joined = {join.this.alias_or_name for join in joins}
    early = list(takewhile(lambda view: joined.isdisjoint(exp.column_table_names(view)), views))
    return [*early, *joins, *views[len(early) :]]


def renamed(names: Sequence[str], node: exp.Expr) -> list[str]:
    """The column names after an alias list such as `t(a, b)` is applied."""
    given = node.alias_column_names
    if len(given) > len(names):
        raise SqlError(f"{node.alias} has {len(names)} columns, but names {len(given)}")
    return [*given, *names[len(given) :]]


def _inner_joins_first(chain: Sequence[_Link], where: Sequence[Expr]) -> Sequence[_Link]:
    """Puts off a left join until after the inner joins that follow it and do not read its table.

    Those usually drop rows, and the optimizer can then order them with the ones before it.
    """
    tables = [link.source for link in chain if isinstance(link.source, Frame)]
    if len(tables) < len(chain) or any(link.how not in ("inner", "left") for link in chain):
        return chain
    if within([term for link in chain for term in link.on], *(t.schema for t in tables))[1]:
        return chain  # A subquery in an ON may read any table before it.
    first: list[_Link] = []
    last: list[_Link] = []
    needed: set[str] = set()  # By the later links that stay in place.
    for link, table in zip(reversed(chain), reversed(tables), strict=True):
        # A condition of WHERE that reads this table and another may be a later join's key.
        shared = within(where, table.schema)[1] if link.how == "left" else []
        if link.how == "left" and (needed | columns_in(*shared)).isdisjoint(table.columns):
            last.append(link)
        else:
            first.append(link)
            needed |= columns_in(*link.on)
    return [*reversed(first), *reversed(last)]


def _apply_early(step: PendingOperation, chain: list[_Link]) -> bool:
    """Filters one table by a semi join before it is joined to the others, if that is safe."""
    if any(link.how in _PAD_THE_LEFT for link in chain):
        return False
    for place, (how, source, on) in enumerate(chain):
        is_inner = how == "inner"
        if is_inner and isinstance(source, Frame) and not within(step.needs, source.schema)[1]:
            chain[place] = _Link(how, step.apply(source), on)
            return True
    return False
