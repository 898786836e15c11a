"""Creates, changes and drops tables, views and databases."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mrfast.frames.api.frame import Frame
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.delivery import Delivery
from mrfast.hive.commands.inserts import TableWrite, columns_of, fitted
from mrfast.hive.commands.queries import ConflictError, Snapshot, planned, with_retries
from mrfast.hive.script import statements as s
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.catalog import Catalog
from mrfast.hive.warehouse.definitions import DEFAULT_DATABASE, Database, Storage, Table, View
from mrfast.hive.warehouse.journal import STAGING, Change
from mrfast.hive.warehouse.managed_folders import ManagedFolders
from mrfast.hive.warehouse.storage import reader_for
from mrfast.sql.errors import SqlError, unknown, unsupported

_DEFAULT_FORMATS = {"": "delimited", "textfile": "delimited", "orc": "orc", "parquet": "parquet"}


def create_table(context: Context, statement: s.CreateTable) -> None:
    """Runs CREATE TABLE in any of its forms."""
    catalog = context.catalog

    def plan(snapshot: Snapshot) -> tuple[Table, Frame | None] | None:
        if _exists(context, statement.table, statement.if_not_exists):
            return None
        table, rows = new_table(snapshot, statement)
        table = _with_location(context, table, statement.is_external)
        _check_vacant(catalog, table, is_filled=rows is not None)
        return table, rows

    def run(snapshot: Snapshot, found: tuple[Table, Frame | None] | None) -> None:
        if found is None:
            return
        table, rows = found
        if rows is None:
            with catalog.journal.change() as change:
                _add(context, change, table, is_filled=False)
            return
        with catalog.journal.staging(catalog.folder(table)) as staging:
            (write := TableWrite(table, rows)).stage(context, staging / "rows")
            with catalog.journal.change() as change:
                _add(context, change, table, is_filled=True)
                write.deliver(
                    context, staging / "rows", table, delivery := Delivery(catalog, change)
                )
                delivery.finish()

    with_retries(context, plan, run)


def new_table(snapshot: Snapshot, statement: s.CreateTable) -> tuple[Table, Frame | None]:
    """The definition that a statement makes and, for CREATE TABLE AS, the rows."""
    context = snapshot.context
    table = replace(statement.table, name=context.full(statement.table.name))
    if not statement.has_storage:
        format = context.variables.setting("hive.default.fileformat")
        if format.lower() not in _DEFAULT_FORMATS:
            raise unsupported(f"hive.default.fileformat={format}")
        table = replace(table, storage=Storage(_DEFAULT_FORMATS[format.lower()]))
    if statement.like:
        model = snapshot.definition(context.full(statement.like))
        storage = table.storage if statement.has_storage or model.view else model.storage
        table = replace(
            table, columns=model.columns, partitioned_by=model.partitioned_by, storage=storage
        )
    elif statement.query:
        rows = snapshot.frame(statement.query)
        columns = {column.name: column for column in columns_of(rows)}
        order = list(columns)
        if missing := [key for key in table.keys if key not in columns]:
            raise unknown("column", missing[0], columns)
        keys = [columns.pop(key) for key in table.keys]
        table = replace(table, columns=list(columns.values()), partitioned_by=keys)
        return checked(table), fitted(rows, table, table.all_columns, order)
    return checked(table), None


def checked(table: Table) -> Table:
    """Returns a definition if it is sound. As in Hive, OpenCSVSerde's columns become strings."""
    if table.view:
        return table
    if table.storage.format == "csv":
        table = replace(table, columns=[column._replace(type="string") for column in table.columns])
    table.check_columns()
    reader_for(table)
    return table


def _with_location(context: Context, table: Table, is_external: bool) -> Table:
    """A table with a LOCATION is external, whether or not the statement says so."""
    if table.location is not None:
        return replace(table, location=context.catalog.address(table.location))
    return as_external(context.catalog, table) if is_external and not table.is_temporary else table


def as_external(catalog: Catalog, table: Table) -> Table:
    """The table with its present folder as its location."""
    folder = catalog.folder(table)
    return replace(table, location=catalog.address_of(folder) if folder.base else folder.path)


def _exists(context: Context, table: Table, if_not_exists: bool) -> bool:
    """Whether a new table's name is taken. That is an error, unless `if_not_exists`."""
    name = context.full(table.name)
    context.catalog.database(name.database)
    exists = context.catalog.find(name, table.is_temporary) is not None
    if exists and not if_not_exists:
        raise SqlError(f"there already is a table or a view called {str(name)!r}")
    return exists


def _check_vacant(catalog: Catalog, table: Table, is_filled: bool) -> None:
    """Refuses a folder with files, unless the table is external and is meant to read them."""
    if table.location is None or is_filled:
        folder = catalog.path(catalog.folder(table))
        if found := [name for name in files.files_below(folder) if not name.startswith(STAGING)]:
            raise SqlError(
                f"the folder for {table.name}, {str(folder)!r}, already holds {found[0]!r}; "
                "delete it, or read it with CREATE EXTERNAL TABLE"
            )


def _add(context: Context, change: Change, table: Table, is_filled: bool) -> None:
    if _exists(context, table, if_not_exists=True):
        raise ConflictError
    _check_vacant(context.catalog, table, is_filled)
    if not (folder := context.catalog.folder(table)).base:
        change.make_folder(folder)
    context.catalog.save(change, table)


def create_view(context: Context, statement: s.CreateView) -> None:
    """Runs CREATE VIEW or ALTER VIEW AS."""
    catalog = context.catalog
    _, view = planned(context, partial(new_view, statement=statement))
    with catalog.journal.change() as change:
        if _exists(context, view, statement.if_not_exists or statement.replaces):
            if not statement.replaces:
                return
            if not catalog.table(view.name).view:
                raise SqlError(f"{view.name} is a table, and a view cannot replace it")
        catalog.save(change, view)


def new_view(snapshot: Snapshot, statement: s.CreateView) -> Table:
    """The definition that a statement makes."""
    context, columns = snapshot.context, columns_of(snapshot.frame(statement.query))
    if (name := context.full(statement.name)) in snapshot.tables and statement.replaces:
        raise SqlError(f"the view {name} would read itself")
    if len(names := statement.columns or [column.name for column in columns]) != len(columns):
        raise SqlError(f"the view names {len(names)} columns, and its query has {len(columns)}")
    view = View(statement.query.text, context.database, [column.name for column in columns])
    renamed = [column._replace(name=new) for column, new in zip(columns, names, strict=True)]
    table = Table(name, renamed, properties=statement.properties, view=view)
    table.check_columns()
    return table


def drop(context: Context, statement: s.Drop) -> None:
    """Runs DROP TABLE or DROP VIEW. As in Hive, one that does not exist is no error."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        if table := catalog.find(context.full(statement.name)):
            if bool(table.view) != statement.is_view:
                kind = "VIEW" if table.view else "TABLE"
                raise SqlError(f"{table.name} is a {kind.lower()}; use DROP {kind}")
            _drop_all(catalog, change, [table])


def _drop_all(catalog: Catalog, change: Change, tables: Sequence[Table]) -> None:
    folders = ManagedFolders(catalog, change)
    for table in tables:
        catalog.forget(change, table)
        if table.location is None and not table.view:
            folders.delete(catalog.folder(table), dropped=str(table.name))


def rename(context: Context, statement: s.Rename) -> None:
    """Renames a table or a view. A managed table's folder moves with it."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        old = catalog.table(context.full(statement.name))
        new = replace(old, name=context.full(statement.new_name))
        _exists(context, new, if_not_exists=False)
        if old.location is None and not old.view:
            _check_vacant(catalog, new, is_filled=True)
            ManagedFolders(catalog, change).move(catalog.folder(old), catalog.folder(new))
        catalog.save(change, new)
        catalog.forget(change, old)


def redefine(context: Context, statement: s.Redefine) -> None:
    """Changes a table's columns or properties."""
    with context.catalog.journal.change() as change:
        table = context.catalog.table(context.full(statement.name))
        context.catalog.save(change, checked(statement.edit(table)))


def create_database(context: Context, statement: s.CreateDatabase) -> None:
    """Runs CREATE DATABASE."""
    catalog, (name, location) = context.catalog, (statement.name, statement.location)
    with catalog.journal.change() as change:
        if name not in catalog.databases():
            address = None if location is None else catalog.address(location)
            catalog.save_database(change, name, Database(address, statement.comment))
        elif not statement.if_not_exists:
            raise SqlError(f"there already is a database called {name!r}")


def drop_database(context: Context, statement: s.DropDatabase) -> None:
    """Drops a database. Of its folder, only what its managed tables hold is deleted."""
    catalog, name = context.catalog, statement.name
    if name == DEFAULT_DATABASE:
        raise SqlError("the default database cannot be dropped")
    with catalog.journal.change() as change:
        if statement.if_exists and name not in catalog.databases():
            return
        folder, tables = catalog.database_folder(name), list(catalog.tables(name))
        if tables and not statement.cascade:
            raise SqlError(f"the database {name} still has {tables[0].name.table}; add CASCADE")
        _drop_all(catalog, change, tables)
        catalog.forget_database(change, name)
        if not folder.base:
            change.prune(folder)
