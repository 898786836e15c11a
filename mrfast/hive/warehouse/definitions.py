"""What the warehouse records about a database, a table or a view, and its form as JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.hive.column_types import arrow_type
from mrfast.sql.errors import SqlError

VERSION = 1
DEFAULT_DATABASE = "default"

_NAME = re.compile(r"[a-z0-9_]{1,128}")

PartitionValues = tuple[str | None, ...]
"""A value for each partition column, as Hive spells it. None is null."""


def checked_name(name: str) -> str:
    """Returns a database's or a table's name, if Hive allows it. It then is a safe file name."""
    if not _NAME.fullmatch(name):
        raise SqlError(f"{name!r} cannot be a name: use up to 128 letters, digits and underscores")
    return name


class TableName(NamedTuple):
    """The name of a table or a view."""

    database: str
    """It is empty where a statement means the current one."""
    table: str

    def __str__(self) -> str:
        return self.table if self.database in ("", DEFAULT_DATABASE) else ".".join(self)


class TableColumn(NamedTuple):
    """A column of a table."""

    name: str
    type: str
    comment: str = ""


@dataclass(frozen=True)
class Storage:
    """How rows are kept in files."""

    format: str = "delimited"
    """Or csv, json, regex, parquet or orc."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """The SerDe's, by Hive's names. ROW FORMAT DELIMITED sets these too."""


class View(NamedTuple):
    """What a view stands for."""

    query: str
    database: str
    """The one that was current when the view was made."""
    selected: Sequence[str]
    """The query's name for each of the view's columns."""


@dataclass(frozen=True)
class Table:
    """The definition of a table or a view."""

    name: TableName
    columns: Sequence[TableColumn] = ()
    partitioned_by: Sequence[TableColumn] = ()
    storage: Storage = field(default_factory=Storage)
    properties: Mapping[str, str] = field(default_factory=dict)
    location: str | None = None
    """An external table's folder. A managed table has none: its folder follows from its name."""
    partitions: Mapping[PartitionValues, str] = field(default_factory=dict)
    """Each partition's folder: within the table's, unless it is an absolute path or a URI."""
    view: View | None = None
    revision: str = ""
    """It changes with each statement that changes the table."""
    is_temporary: bool = False

    @property
    def all_columns(self) -> list[TableColumn]:
        return [*self.columns, *self.partitioned_by]

    @property
    def keys(self) -> list[str]:
        """The names of the partition columns."""
        return [column.name for column in self.partitioned_by]

    def check_columns(self) -> None:
        """Raises unless the columns can be those of a table."""
        names = [column.name for column in self.all_columns]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise SqlError(f"{self.name} has two columns called {twice!r}")
        if not self.columns:
            raise SqlError(f"{self.name} needs a column, besides any that partition it")
        for key in self.partitioned_by:
            if pa.types.is_nested(arrow_type(key.type)) or key.type == "binary":
                raise SqlError(f"the partition column {key.name!r} cannot be {key.type}")

    def to_json(self) -> str:
        """The text of its file. The name is not in it, but in the file's path."""
        record = {name: getattr(self, name) for name in _STORED} | {
            "columns": [column._asdict() for column in self.columns],
            "partitioned_by": [column._asdict() for column in self.partitioned_by],
            "storage": vars(self.storage),
            "view": self.view and self.view._asdict(),
            "partitions": [{"values": v, "location": at} for v, at in self.partitions.items()],
        }
        return as_stored(record)

    @classmethod
    def from_json(cls, text: bytes, path: str, name: TableName, is_temporary: bool) -> "Table":
        """The inverse of `to_json`. `path` is for messages."""
        record = from_stored(text, path)
        try:
            stored: dict[str, Any] = {key: record[key] for key in _STORED} | {
                "columns": list(map(_column, record["columns"])),
                "partitioned_by": list(map(_column, record["partitioned_by"])),
                "storage": Storage(record["storage"]["format"], record["storage"]["properties"]),
                "view": record["view"] and View(**record["view"]),
                "partitions": {tuple(p["values"]): p["location"] for p in record["partitions"]},
            }
            return cls(name, is_temporary=is_temporary, **stored)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r}); restore or delete it") from None


_STORED = [field.name for field in fields(Table) if field.name not in ("name", "is_temporary")]


def _column(record: Mapping[str, str]) -> TableColumn:
    return TableColumn(record["name"], record["type"], record["comment"])


class Database(NamedTuple):
    """The definition of a database."""

    location: str | None = None
    """The folder for its managed tables, if that is not the usual one."""
    comment: str = ""


def schema_of(columns: Sequence[TableColumn]) -> pa.Schema:
    """The Arrow schema of some columns."""
    return pa.schema([(column.name, arrow_type(column.type)) for column in columns])


def as_stored(record: Mapping[str, Any]) -> str:
    """Writes a record as JSON with a version. Each key, and each item of a list, gets a line."""

    def spelled(value: Any) -> str:
        if not (value and isinstance(value, list)):
            return json.dumps(value)
        return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"

    members = {"version": VERSION, **record}.items()
    return "{\n" + ",\n".join(f'  "{key}": {spelled(value)}' for key, value in members) + "\n}\n"


def from_stored(text: bytes, path: str) -> dict[str, Any]:
    """The inverse of `as_stored`. It refuses a version that it does not know."""
    try:
        record: dict[str, Any] = json.loads(text)
        version = record["version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); restore or delete it") from None
    if version != VERSION:
        raise InputError(f"{path} has format version {version!r}; it needs a newer mrfast")
    return record
