"""Reads the clauses that several statements have."""

import re
from dataclasses import replace

from mrfast.hive.column_types import read_type
from mrfast.hive.script.statements import PartitionSpec
from mrfast.hive.tokens import TokenCursor, text_of
from mrfast.hive.warehouse.definitions import Storage, TableColumn, TableName, checked_name
from mrfast.sql.errors import SqlError, unsupported

_DELIMITED = {
    "FIELDS TERMINATED BY": "field.delim",
    "ESCAPED BY": "escape.delim",
    "COLLECTION ITEMS TERMINATED BY": "collection.delim",
    "MAP KEYS TERMINATED BY": "mapkey.delim",
    "LINES TERMINATED BY": "line.delim",
    "NULL DEFINED AS": "serialization.null.format",
}
_SERDES = {
    "lazysimpleserde": "delimited",
    "opencsvserde": "csv",
    "csvserde": "csv",
    "jsonserde": "json",
    "regexserde": "regex",
    "parquethiveserde": "parquet",
    "orcserde": "orc",
}
_FILE_FORMATS = {
    "textfile": "",
    "textinputformat": "",
    "jsonfile": "json",
    "parquet": "parquet",
    "parquetfile": "parquet",
    "mapredparquetinputformat": "parquet",
    "orc": "orc",
    "orcfile": "orc",
    "orcinputformat": "orc",
}
_CONSTRAINTS = ("PRIMARY KEY", "FOREIGN KEY", "CONSTRAINT", "UNIQUE (", "CHECK (")


def table_name(cursor: TokenCursor) -> TableName:
    """Reads `table` or `database.table`. Hive allows one pair of backquotes around both."""
    parts = cursor.name().split(".", 1)
    if len(parts) == 1 and cursor.accept("."):
        parts.append(cursor.name())
    return TableName(*([""] * (2 - len(parts))), *map(checked_name, parts))


def comment(cursor: TokenCursor) -> str:
    """Reads a COMMENT, if one comes next."""
    return cursor.string() if cursor.accept("COMMENT") else ""


def column(cursor: TokenCursor) -> TableColumn:
    """Reads a column's name, type and comment."""
    if cursor.sees(*_CONSTRAINTS):
        raise unsupported("a constraint")
    name, (kind, _) = cursor.name(), read_type(cursor)
    if found := cursor.sees("NOT NULL", "DEFAULT", "UNIQUE", *_CONSTRAINTS):
        raise unsupported(f"the constraint {found}")
    return TableColumn(name, kind, comment(cursor))


def properties(cursor: TokenCursor) -> dict[str, str]:
    """Reads `('name' = 'value', ...)`."""

    def pair() -> tuple[str, str]:
        name = cursor.string()
        cursor.expect("=")
        return name, cursor.string()

    return dict(cursor.several(pair))


def constant(cursor: TokenCursor) -> str:
    """Reads a partition's value, as text."""
    if cursor.peek(1).is_string:
        cursor.accept("DATE", "TIMESTAMP")
    if cursor.peek().is_string:
        return cursor.string()
    text = text_of(cursor.until(",", ")")).strip()
    if not (found := re.fullmatch(r"(?i)([-+]?\d+(?:\.\d*)?)(?:[LSY]|BD)?|(true|false)", text)):
        raise SqlError(f"a partition's value must be a string or a number, not {text[:80]!r}")
    return found[1] or found[2].lower()


def partition_spec(cursor: TokenCursor) -> PartitionSpec:
    """Reads a PARTITION clause, if one comes next."""

    def pair() -> tuple[str, str | None]:
        return cursor.name(), constant(cursor) if cursor.accept("=") else None

    pairs = cursor.several(pair) if cursor.accept("PARTITION") else []
    if len(dict(pairs)) < len(pairs):
        raise SqlError("PARTITION names a column twice")
    return dict(pairs)


def row_format(cursor: TokenCursor, default: Storage) -> Storage:
    """Reads a ROW FORMAT, if one comes next."""
    if not cursor.accept("ROW FORMAT"):
        return default
    if cursor.expect("DELIMITED", "SERDE") == "DELIMITED":
        found = {}
        while clause := cursor.accept(*_DELIMITED):
            found[_DELIMITED[clause]] = cursor.string()
        return Storage("delimited", found)
    serde = cursor.string()
    if not (format := _SERDES.get(serde.rpartition(".")[2].lower())):
        raise unsupported(f"the SerDe {serde}")
    return Storage(format, properties(cursor) if cursor.accept("WITH SERDEPROPERTIES") else {})


def stored_as(cursor: TokenCursor, storage: Storage) -> Storage:
    """Reads a STORED AS, if one comes next, and applies it to what ROW FORMAT has said."""
    if cursor.sees("STORED BY"):
        raise unsupported("STORED BY", "storage handlers are Java classes")
    if not cursor.accept("STORED AS"):
        return storage
    if cursor.accept("INPUTFORMAT"):
        name = cursor.string()
        cursor.expect("OUTPUTFORMAT")
        cursor.string()
    else:
        name = cursor.name().upper()
    if (format := _FILE_FORMATS.get(name.rpartition(".")[2].lower())) is None:
        raise unsupported(f"STORED AS {name}", "use TEXTFILE, JSONFILE, ORC or PARQUET")
    return replace(storage, format=format or storage.format)
