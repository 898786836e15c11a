"""Parses CREATE TABLE, CREATE VIEW and ALTER."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mrfast.hive.script import clauses
from mrfast.hive.script import statements as s
from mrfast.hive.script.queries import QUERY_STARTS
from mrfast.hive.tokens import TokenCursor
from mrfast.hive.warehouse.definitions import Storage, Table, TableColumn, TableName
from mrfast.hive.warehouse.storage import COLUMNAR, reader_for
from mrfast.sql.errors import SqlError, unknown, unsupported

ReadQuery = Callable[[], s.Query]
"""Parses the rest of the statement as a query."""

_OPERATORS = ("< =", "> =", "< >", "! =", "= =", "=", "<", ">")


def create_table(cursor: TokenCursor, modifiers: Sequence[str], query: ReadQuery) -> s.CreateTable:
    """Parses what follows CREATE TABLE. `modifiers` are the words between those two."""
    if_not_exists = bool(cursor.accept("IF NOT EXISTS"))
    table = Table(clauses.table_name(cursor), is_temporary="TEMPORARY" in modifiers)
    like = clauses.table_name(cursor) if cursor.accept("LIKE") else None
    if cursor.sees("(") and not like:
        table = replace(table, columns=cursor.several(partial(clauses.column, cursor)))
    has_storage = False
    while cursor and not cursor.sees("AS", *QUERY_STARTS):
        has_storage |= bool(cursor.sees("ROW FORMAT", "STORED"))
        table = _with_clause(cursor, table)
    cursor.accept("AS")
    source = query() if cursor else None
    if sum(map(bool, [table.columns, like, source])) != 1:
        raise SqlError("CREATE TABLE needs one of a list of columns, LIKE, or AS and a query")
    if not source and any(not key.type for key in table.partitioned_by):
        raise SqlError("each column of PARTITIONED BY needs a type")
    if table.columns:
        table.check_columns()
        reader_for(table)
    is_external = "EXTERNAL" in modifiers or _says_external(table.properties) is True
    return s.CreateTable(table, is_external, if_not_exists, source, like, has_storage)


def _with_clause(cursor: TokenCursor, table: Table) -> Table:
    if cursor.sees("COMMENT"):
        return replace(table, properties={**table.properties, "comment": clauses.comment(cursor)})
    if cursor.sees("ROW FORMAT", "STORED"):
        given = clauses.row_format(cursor, table.storage)
        is_set = table.storage.format in COLUMNAR  # STORED AS has come first.
        storage = Storage(table.storage.format if is_set else given.format, given.properties)
        return replace(table, storage=clauses.stored_as(cursor, storage))
    match cursor.accept("PARTITIONED BY", "CLUSTERED BY", "SKEWED BY", "LOCATION", "TBLPROPERTIES"):
        case "PARTITIONED BY":
            return replace(table, partitioned_by=cursor.several(partial(_key, cursor)))
        case "CLUSTERED BY":  # Buckets are a matter of speed, and change no result.
            cursor.until("BUCKETS")
            cursor.expect("BUCKETS")
            return table
        case "SKEWED BY":
            raise unsupported("SKEWED BY", "leave it out, which changes no result")
        case "LOCATION":
            return replace(table, location=cursor.string())
        case "TBLPROPERTIES":
            return _with_properties(clauses.properties(cursor), table)
    raise cursor.error("a clause of CREATE TABLE")


def _key(cursor: TokenCursor) -> TableColumn:
    """In CREATE TABLE AS, a partition column has only its name."""
    return TableColumn(cursor.name(), "") if cursor.peek(1).text in ",)" else clauses.column(cursor)


def create_view(cursor: TokenCursor, replaces: bool, query: ReadQuery) -> s.CreateView:
    """Parses what follows CREATE VIEW."""

    def column() -> str:
        name = cursor.name()
        clauses.comment(cursor)
        return name

    if_not_exists, name = bool(cursor.accept("IF NOT EXISTS")), clauses.table_name(cursor)
    columns = cursor.several(column) if cursor.sees("(") else []
    properties = {"comment": clauses.comment(cursor)} if cursor.sees("COMMENT") else {}
    properties |= clauses.properties(cursor) if cursor.accept("TBLPROPERTIES") else {}
    cursor.expect("AS")
    return s.CreateView(name, columns, query(), properties, if_not_exists, replaces)


def alter(cursor: TokenCursor, query: ReadQuery) -> s.Statement:
    """Parses what follows ALTER TABLE or ALTER VIEW."""
    name, partition = clauses.table_name(cursor), clauses.partition_spec(cursor)
    if cursor.accept("SET LOCATION"):
        return s.SetLocation(name, partition, cursor.string())
    if cursor.accept("RENAME TO"):
        if partition:
            return s.RenamePartition(name, partition, _whole_spec(cursor))
        return s.Rename(name, clauses.table_name(cursor))
    if cursor.accept("CONCATENATE"):
        return s.Ignored("CONCATENATE changes no rows")
    if partition:
        raise unsupported(f"ALTER TABLE ... PARTITION ... {cursor.peek().word}")
    if cursor.accept("AS"):
        return s.CreateView(name, [], query(), replaces=True)
    if cursor.accept("RECOVER PARTITIONS"):
        return s.Repair(name)
    if cursor.sees("ADD PARTITION", "ADD IF"):
        return _add_partitions(cursor, name)
    if cursor.accept("DROP IF EXISTS", "DROP"):
        choices = cursor.several(partial(_conditions, cursor), "")
        cursor.accept("PURGE")
        return s.DropPartitions(name, choices)
    if cursor.accept("SET TBLPROPERTIES"):
        return _set_properties(name, clauses.properties(cursor))
    edit = _edit(cursor)
    cursor.accept("CASCADE", "RESTRICT")
    return s.Redefine(name, edit)


def _add_partitions(cursor: TokenCursor, name: TableName) -> s.AddPartitions:
    if_not_exists = cursor.expect("ADD IF NOT EXISTS", "ADD") != "ADD"
    partitions: list[tuple[s.PartitionSpec, str | None]] = []
    while cursor or not partitions:
        spec = _whole_spec(cursor)
        partitions.append((spec, cursor.string() if cursor.accept("LOCATION") else None))
    return s.AddPartitions(name, partitions, if_not_exists)


def _whole_spec(cursor: TokenCursor) -> s.PartitionSpec:
    if not (spec := clauses.partition_spec(cursor)):
        raise cursor.error("PARTITION")
    return spec


def _conditions(cursor: TokenCursor) -> list[s.ValueTest]:
    def condition() -> s.ValueTest:
        name, operator = cursor.name(), cursor.expect(*_OPERATORS).replace(" ", "")
        return s.ValueTest(name, operator, clauses.constant(cursor))

    cursor.expect("PARTITION")
    return cursor.several(condition)


def _set_properties(name: TableName, properties: Mapping[str, str]) -> s.Statement:
    if (is_external := _says_external(properties)) is None:
        return s.Redefine(name, partial(_with_properties, properties))
    if not is_external:
        raise unsupported("making a table managed", "DROP would then delete its files")
    if len(properties) > 1:
        raise unsupported("setting EXTERNAL along with other properties")
    return s.SetLocation(name, {}, None)


def _says_external(properties: Mapping[str, str]) -> bool | None:
    return properties["EXTERNAL"].lower() == "true" if "EXTERNAL" in properties else None


def _edit(cursor: TokenCursor) -> Callable[[Table], Table]:
    if cursor.accept("SET SERDEPROPERTIES"):
        return partial(_with_serde_properties, clauses.properties(cursor))
    if cursor.accept("UNSET TBLPROPERTIES IF EXISTS", "UNSET TBLPROPERTIES"):
        return partial(_without_properties, cursor.several(cursor.string))
    if verb := cursor.accept("ADD COLUMNS", "REPLACE COLUMNS"):
        columns = cursor.several(partial(clauses.column, cursor))
        return partial(_with_columns, columns, verb == "ADD COLUMNS")
    if cursor.accept("CHANGE COLUMN", "CHANGE"):
        name, column = cursor.name(), clauses.column(cursor)
        if cursor.sees("FIRST", "AFTER"):
            raise unsupported("moving a column", "the files would keep their order")
        return partial(_with_changed_column, name, column)
    raise unsupported(f"ALTER TABLE ... {cursor.peek().word} {cursor.peek(1).word}")


def _with_properties(properties: Mapping[str, str], table: Table) -> Table:
    return replace(table, properties={**table.properties, **properties})


def _without_properties(names: Sequence[str], table: Table) -> Table:
    return replace(table, properties={k: v for k, v in table.properties.items() if k not in names})


def _with_serde_properties(properties: Mapping[str, str], table: Table) -> Table:
    storage = replace(table.storage, properties={**table.storage.properties, **properties})
    return replace(table, storage=storage)


def _with_columns(columns: Sequence[TableColumn], adds: bool, table: Table) -> Table:
    if table.view:
        raise SqlError(f"{table.name} is a view, whose columns are those of its query")
    columns = [*table.columns, *columns] if adds else columns
    renames = any(old.name != new.name for old, new in zip(table.columns, columns, strict=False))
    if renames and table.storage.format in (*COLUMNAR, "json"):
        raise unsupported(f"renaming a column of {table.name}", "its files name their columns")
    return replace(table, columns=columns)


def _with_changed_column(name: str, new: TableColumn, table: Table) -> Table:
    if name not in (names := [column.name for column in table.columns]):
        raise unknown("column", name, names)
    return _with_columns([new if old.name == name else old for old in table.columns], False, table)
