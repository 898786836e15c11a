"""Translates a script's queries over empty tables, to refuse what is unsupported before it runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mrfast.errors import MrfastError
from mrfast.frames.api.frame import Frame
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.queries import Snapshot
from mrfast.hive.commands.tables import checked, new_table, new_view
from mrfast.hive.script import statements as s
from mrfast.hive.script.parser import Located, at
from mrfast.hive.script.splitting import Variables
from mrfast.hive.warehouse.definitions import Table, TableName
from mrfast.hive.warehouse.table_files import scanned
from mrfast.sql.errors import SqlError, UnsupportedSqlError

Definitions = dict[TableName, Table | None]
"""The tables that the script has made or changed so far. None marks one that it has dropped."""


def rehearse(context: Context, script: Sequence[Located]) -> None:
    """Raises for the first unsupported construct. Other errors wait for their statement's turn."""
    pretended = replace(context, variables=Variables(dict(context.variables.values)))
    tables: Definitions = {}
    for statement, place in script:
        with at(place):
            try:
                _Rehearsal(pretended, tables).follow(statement)
            except UnsupportedSqlError:
                raise
            except (MrfastError, ValueError, TypeError, OSError):
                continue


class _Rehearsal(Snapshot):
    """A snapshot that has no files, and in which the script's earlier statements have been run."""

    def __init__(self, context: Context, tables: Definitions) -> None:
        super().__init__(context)
        self._changed = tables

    def definition(self, name: TableName) -> Table:
        table = self._changed[name] if name in self._changed else super().definition(name)
        if table is None:
            raise SqlError(f"{name} has been dropped")
        return table

    def rows(self, table: Table) -> Frame:
        return scanned(replace(table, partitions={}), [])

    def follow(self, statement: s.Statement) -> None:
        """Translates a statement's queries, and notes what it does to the definitions."""
        context, changed = self.context, self._changed
        match statement:
            case s.Query():
                self.frame(statement)
            case s.Explain(inner):
                self.follow(inner)
            case s.Insert():
                self.frames(statement)
            case s.CreateTable(if_not_exists=if_not_exists):
                self._add(new_table(self, statement)[0], if_not_exists)
            case s.CreateView(if_not_exists=if_not_exists):
                self._add(new_view(self, statement), if_not_exists)
            case s.Redefine(name, edit):
                changed[context.full(name)] = checked(edit(self.definition(context.full(name))))
            case s.Rename(name, new_name):
                table = replace(self.definition(context.full(name)), name=context.full(new_name))
                changed[context.full(name)], changed[table.name] = None, table
            case s.Drop(name):
                changed[context.full(name)] = None
            case s.DropDatabase(database):
                known = [*changed, *(table.name for table in context.catalog.tables(database))]
                changed.update((name, None) for name in known if name.database == database)
            case s.Use(database):
                context.database = database
            case s.Set(name, value) if value is not None:
                context.variables.set(name, value)

    def _add(self, table: Table, if_not_exists: bool) -> None:
        with suppress(SqlError):
            table = self.definition(table.name) if if_not_exists else table
        self._changed[table.name] = table
