"""Translates a query into a Frame, over the tables and views of the warehouse."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar

from sqlglot import exp

from mrfast.errors import InputError, TaskError
from mrfast.frames.api.frame import Frame
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.transform import transformed
from mrfast.hive.script.queries import DIALECT, parse_query
from mrfast.hive.script.statements import Insert, Query
from mrfast.hive.tokens import tokenized
from mrfast.hive.warehouse.definitions import Table, TableName, View
from mrfast.hive.warehouse.table_files import partition_files, scanned
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError
from mrfast.sql.scope import QueryState
from mrfast.sql.statement import translate_tree
from mrfast.sql.syntax import refusal, room_to_recurse

T = TypeVar("T")
R = TypeVar("R")


class ConflictError(Exception):
    """Another command has changed a table on which a statement depends. It must start again."""


class Snapshot:
    """The tables that one statement reads, each as it was when the statement began."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.tables: dict[TableName, Table] = {}
        self._frames: dict[TableName, Frame] = {}
        self._open_views: list[TableName] = []
        self._caches_views = False
        self._now = datetime.now().astimezone()

    def frame(
        self, query: Query, shared: Mapping[str, Frame] | None = None, database: str = ""
    ) -> Frame:
        """Translates a query. `shared` are further tables, and `database` is a view's own."""
        context, tree, tables = self.context, query.tree.copy(), dict(shared or {})
        for node in list(tree.find_all(exp.Table)):
            if not isinstance(node.this, exp.Identifier) or node.catalog:
                raise refusal(node)
            given, _, last = ".".join(filter(None, [node.db, node.name])).lower().rpartition(".")
            if given or not (last in (shared or ()) or _is_with_query(node)):
                name = TableName(given or database or context.database, last)
                tables[".".join(name)] = self._frame_of(name)
                _refer_to(node, ".".join(name), last)
        for call in list(tree.find_all(exp.CurrentSchema, exp.CurrentDatabase)):
            call.replace(exp.Literal.string(context.database))
        files = list(context.side_files.values())
        pipes = [partial(transformed, transform, files) for transform in query.transforms]
        rules = DialectRules.of(DIALECT)
        statement = QueryState(rules, {}, context.functions, pipes, context.reducers, self._now)
        with room_to_recurse():
            return translate_tree(tree, tables, DIALECT, statement)

    def frames(self, insert: Insert) -> list[Frame]:
        """Translates each query of an INSERT. What they share is computed once, as in Hive."""
        shared: dict[str, Frame] = {}
        self._caches_views = len(insert.writes) > 1
        for name, query in insert.shared:
            shared[name] = self.frame(query, shared).cache()
        return [self.frame(query, shared) for _, query in insert.writes]

    def definition(self, name: TableName) -> Table:
        """Looks up a table or a view."""
        return self.context.catalog.table(name)

    def rows(self, table: Table) -> Frame:
        """Lists a table's files, and opens them."""
        return scanned(table, partition_files(self.context.catalog, table))

    def is_stale(self) -> bool:
        """Whether any table that was read has changed since."""
        catalog = self.context.catalog
        return catalog.journal.consistently(
            lambda: any(catalog.find(name) != table for name, table in self.tables.items())
        )

    def _frame_of(self, name: TableName) -> Frame:
        if name in self._open_views:
            raise SqlError(f"the view {name} reads itself")
        if name not in self._frames:
            table = self.tables[name] = self.definition(name)
            self._frames[name] = self._view(table, table.view) if table.view else self.rows(table)
        return self._frames[name]

    def _view(self, table: Table, view: View) -> Frame:
        self._open_views.append(table.name)
        query = parse_query(tokenized(view.query), self.context.functions)
        frame = self.frame(query, database=view.database)
        self._open_views.pop()
        # As in Hive, a view does not gain the columns that are later added to its tables.
        found = {name.lower(): name for name in frame.columns}
        if lost := [name for name in view.selected if name not in found]:
            raise SqlError(
                f"the query of the view {table.name} no longer has the column {lost[0]!r}"
            )
        pairs = zip(view.selected, table.columns, strict=True)
        names = {found[name]: column.name for name, column in pairs}
        frame = frame.select(list(names)).rename(names)
        return frame.cache() if self._caches_views else frame


def planned(context: Context, plan: Callable[[Snapshot], T]) -> tuple[Snapshot, T]:
    """Calls `plan` with a snapshot in which no other command's statement is half done."""

    def attempt() -> tuple[Snapshot, T]:
        return (snapshot := Snapshot(context)), plan(snapshot)

    return context.catalog.journal.consistently(attempt)


def with_retries(
    context: Context, plan: Callable[[Snapshot], T], run: Callable[[Snapshot, T], R]
) -> R:
    """Plans and runs a statement; again if another command changes its tables meanwhile."""
    while True:
        snapshot, result = planned(context, plan)
        try:
            return run(snapshot, result)
        except ConflictError:
            continue
        except (InputError, TaskError):
            if not snapshot.is_stale():
                raise


def _is_with_query(table: exp.Table) -> bool:
    """Whether a name means a WITH query. One such can read only those that come before it."""
    node: exp.Expr = table
    while parent := node.parent:
        visible: Sequence[exp.Expr] = []
        if isinstance(parent, exp.With):
            visible = parent.expressions[: node.index]
        elif (clause := parent.args.get("with_")) and clause is not node:
            visible = clause.expressions
        if any(query.alias.lower() == table.name.lower() for query in visible):
            return True
        node = parent
    return False


def _refer_to(node: exp.Table, key: str, name: str) -> None:
    """Makes a table's node name it by `key`. Columns still find it by its own name."""
    if not node.alias:
        node.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
        for column in node.root().find_all(exp.Column) if node.db else ():
            if f"{column.db}.{column.table}".lower() == key:
                column.set("db", None)
    node.set("db", None)
    node.set("this", exp.to_identifier(key, quoted=True))
