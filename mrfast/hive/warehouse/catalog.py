"""Finds the definitions and the folders of a warehouse's databases and tables.

_hive.catalog/shop.json         the database `shop`
              shop/sales.json   its table `sales`
shop.db/sales/                  that table's files. Those of the default database are at the top
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.definitions import (
    DEFAULT_DATABASE,
    Database,
    Table,
    TableName,
    as_stored,
    checked_name,
    from_stored,
)
from mrfast.hive.warehouse.journal import Change, Journal, Place
from mrfast.io.filesystems.locations import is_local, locate
from mrfast.io.hadoop import from_hadoop
from mrfast.sql.errors import SqlError, unknown

_CATALOG = Place("", "_hive.catalog")
_URI_ROOT = re.compile(r"(\w[\w+.-]*://[^/?]*)[^?]*(\?.*)?", re.S)
_PASSWORD = re.compile(r"://[^/]*:[^/]*@")


class Catalog:
    """The databases and tables of one warehouse, and the temporary tables of one session."""

    def __init__(self, warehouse: str) -> None:
        root = locate(warehouse)
        self._address = os.path.abspath(root) if is_local(root) else _PASSWORD.sub("://", warehouse)
        self.journal = Journal(self._address if is_local(root) else root)
        self.path = self.journal.path
        uri = _URI_ROOT.fullmatch(self._address)
        self.file_system = f"{uri[1]}/{uri[2] or ''}" if uri else ""
        """Where paths without a scheme lead. As in Hive, it is the warehouse's file system."""

    # Databases

    def databases(self) -> list[str]:
        return sorted({DEFAULT_DATABASE, *self._defined_in(_CATALOG)})

    def database(self, name: str) -> Database:
        """Returns a database's definition, or raises if there is none."""
        if (text := files.read(path := self.path(_database_file(name)))) is not None:
            record = from_stored(text, path)
            return Database(record.get("location"), record.get("comment", ""))
        if name != DEFAULT_DATABASE:
            raise unknown("database", name, self.databases())
        return Database()

    def database_folder(self, name: str) -> Place:
        location = self.database(name).location
        return place_of(location or ("" if name == DEFAULT_DATABASE else f"{name}.db"))

    def save_database(self, change: Change, name: str, database: Database) -> None:
        change.write(_database_file(name), as_stored(database._asdict()))

    def forget_database(self, change: Change, name: str) -> None:
        change.delete_folder(_CATALOG / name)
        change.delete(_database_file(name))

    # Tables

    def find(self, name: TableName, temporary: bool | None = None) -> Table | None:
        """Returns a table's definition, if there is one. A temporary table hides a lasting one."""
        for is_temporary in (True, False) if temporary is None else (temporary,):
            path = self.path(self._file(name, is_temporary))
            if (text := files.read(path)) is not None:
                return Table.from_json(text, path, name, is_temporary)
        return None

    def table(self, name: TableName) -> Table:
        """As `find`, but raises if there is none."""
        if (table := self.find(name)) is None:
            self.database(name.database)
            raise unknown("table", str(name), self.table_names(name.database))
        return table

    def table_names(self, database: str) -> list[str]:
        folders = (self._definitions(database, is_temporary) for is_temporary in (True, False))
        return sorted({name for folder in folders for name in self._defined_in(folder)})

    def tables(self, database: str) -> Iterator[Table]:
        """Every table and view of a database, hidden or not."""
        for name in self.table_names(database):
            found = (self.find(TableName(database, name), kind) for kind in (True, False))
            yield from filter(None, found)

    def folder(self, table: Table) -> Place:
        """Where a table's files are."""
        if table.location is not None:
            return place_of(table.location)
        if table.is_temporary:
            return self.journal.session_folder / "data" / ".".join(table.name)
        return self.database_folder(table.name.database) / table.name.table

    def partition_folder(self, table: Table, location: str) -> Place:
        """Where the files are of the partition that has this location."""
        return Place(location) if is_absolute(location) else self.folder(table) / location

    def save(self, change: Change, table: Table) -> None:
        text = replace(table, revision=os.urandom(8).hex()).to_json()
        change.write(self._file(table.name, table.is_temporary), text)

    def forget(self, change: Change, table: Table) -> None:
        change.delete(self._file(table.name, table.is_temporary))

    def given_locations(self) -> Iterator[tuple[str, Place]]:
        """Each LOCATION that a script has given, after the name of the table or the database."""
        for name in self.databases():
            if location := self.database(name).location:
                yield f"the database {name}", Place(location)
            for table in self.tables(name):
                given = [table.location, *filter(is_absolute, table.partitions.values())]
                yield from ((str(table.name), place_of(at)) for at in given if at)

    # Paths in scripts

    def address(self, path: str, local: bool = False) -> str:
        """Makes a script's path absolute. Unless `local`, it is on the default file system."""
        if not path:
            raise SqlError("a path is empty")
        if _PASSWORD.search(path):
            raise SqlError("a URI with a password would be recorded; put it in the environment")
        found = from_hadoop(path, "" if local else self.file_system)
        return os.path.abspath(found) if is_local(found) else found

    def address_of(self, place: Place) -> str:
        """The absolute path or the URI of a place."""
        base = place.base or self._address
        root, mark, options = (base, "", "") if is_local(base) else base.partition("?")
        return f"{root.rstrip('/')}/{place.path}".removesuffix("/") + mark + options

    def _file(self, name: TableName, is_temporary: bool) -> Place:
        return self._definitions(name.database, is_temporary) / f"{checked_name(name.table)}.json"

    def _definitions(self, database: str, temporary: bool) -> Place:
        top = self.journal.session_folder / "catalog" if temporary else _CATALOG
        return top / checked_name(database)

    def _defined_in(self, folder: Place) -> list[str]:
        found = (
            re.fullmatch(r"([a-z0-9_]+)\.json", name) for name in files.names_in(self.path(folder))
        )
        return [match[1] for match in found if match]


def is_absolute(location: str) -> bool:
    """Whether a definition's location is an absolute path or a URI."""
    return location.startswith("/") or not is_local(location)


def place_of(location: str) -> Place:
    """The place of a table's or a database's location. A relative one is in the warehouse."""
    return Place(location) if is_absolute(location) else Place("", location)


def _database_file(name: str) -> Place:
    return _CATALOG / f"{checked_name(name)}.json"
