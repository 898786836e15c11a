"""The statements of a script, once they are parsed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from mrfast.hive.warehouse.definitions import Storage, Table, TableColumn, TableName

PartitionSpec = Mapping[str, str | None]
"""The values in a PARTITION clause. A dynamic column has None."""


class Statement:
    """The base of all statements."""


class TransformClause(NamedTuple):
    """What TRANSFORM ... USING says, apart from its arguments."""

    command: Sequence[str]
    columns: Sequence[TableColumn]
    input: Storage
    output: Storage


@dataclass(frozen=True)
class Query(Statement):
    """A SELECT."""

    text: str
    tree: exp.Query
    transforms: Sequence[TransformClause]
    """The tree's nodes refer to these by number: see `sql.queries.TABLE_FUNCTION`."""


@dataclass(frozen=True)
class IntoTable:
    """Where an INSERT or a LOAD puts its rows."""

    table: TableName
    overwrite: bool
    partition: PartitionSpec
    columns: Sequence[str] = ()
    if_not_exists: bool = False


class IntoDirectory(NamedTuple):
    """The target of INSERT OVERWRITE DIRECTORY."""

    path: str
    is_local: bool
    storage: Storage


@dataclass(frozen=True)
class Insert(Statement):
    """One INSERT, or several that share a FROM."""

    writes: Sequence[tuple[IntoTable | IntoDirectory, Query]]
    shared: Sequence[tuple[str, Query]] = ()
    """The named queries that they share, which are computed once."""


@dataclass(frozen=True)
class LoadData(Statement):
    path: str
    is_local: bool
    target: IntoTable


@dataclass(frozen=True)
class CreateTable(Statement):
    """CREATE TABLE, with columns, AS a query, or LIKE another table."""

    table: Table
    """Its location is still as the script gave it."""
    is_external: bool
    if_not_exists: bool
    query: Query | None = None
    like: TableName | None = None
    has_storage: bool = False
    """Whether the statement says how the rows are stored."""


@dataclass(frozen=True)
class CreateView(Statement):
    name: TableName
    columns: Sequence[str]
    query: Query
    properties: Mapping[str, str] = field(default_factory=dict)
    if_not_exists: bool = False
    replaces: bool = False


@dataclass(frozen=True)
class Drop(Statement):
    name: TableName
    is_view: bool


@dataclass(frozen=True)
class Truncate(Statement):
    name: TableName
    partition: PartitionSpec


@dataclass(frozen=True)
class Rename(Statement):
    name: TableName
    new_name: TableName


@dataclass(frozen=True)
class Redefine(Statement):
    """An ALTER TABLE that changes nothing but the definition."""

    name: TableName
    edit: Callable[[Table], Table]


@dataclass(frozen=True)
class SetLocation(Statement):
    name: TableName
    partition: PartitionSpec
    location: str | None
    """None to make the table external, where it is."""


@dataclass(frozen=True)
class AddPartitions(Statement):
    name: TableName
    partitions: Sequence[tuple[PartitionSpec, str | None]]
    """Each with its LOCATION, if it has one."""
    if_not_exists: bool


class ValueTest(NamedTuple):
    """A test of a partition's value, as in DROP PARTITION (day < '2024-01-01')."""

    column: str
    operator: str
    value: str


@dataclass(frozen=True)
class DropPartitions(Statement):
    name: TableName
    choices: Sequence[Sequence[ValueTest]]


@dataclass(frozen=True)
class RenamePartition(Statement):
    name: TableName
    partition: PartitionSpec
    new_partition: PartitionSpec


@dataclass(frozen=True)
class Repair(Statement):
    name: TableName
    adds: bool = True
    drops: bool = False


@dataclass(frozen=True)
class CreateDatabase(Statement):
    name: str
    if_not_exists: bool
    location: str | None
    comment: str


@dataclass(frozen=True)
class DropDatabase(Statement):
    name: str
    if_exists: bool
    cascade: bool


@dataclass(frozen=True)
class Use(Statement):
    name: str


@dataclass(frozen=True)
class Set(Statement):
    """SET. Without a value it shows the variable, and without a name all of them."""

    name: str
    value: str | None


@dataclass(frozen=True)
class AddFiles(Statement):
    paths: Sequence[str]
    are_archives: bool


@dataclass(frozen=True)
class ShowNames(Statement):
    """SHOW DATABASES, TABLES or VIEWS."""

    what: str
    database: str
    pattern: str


@dataclass(frozen=True)
class ShowTable(Statement):
    """DESCRIBE, or a SHOW about one table. `what` is the words that say which."""

    what: str
    name: TableName
    partition: PartitionSpec = field(default_factory=dict)
    item: str = ""
    """One column, or one property."""


@dataclass(frozen=True)
class DescribeDatabase(Statement):
    name: str


@dataclass(frozen=True)
class Explain(Statement):
    statement: Query | Insert


@dataclass(frozen=True)
class Ignored(Statement):
    """A statement that has no effect here, such as ANALYZE TABLE."""

    reason: str


@dataclass(frozen=True)
class Quit(Statement):
    """QUIT or EXIT, after which nothing is run."""
