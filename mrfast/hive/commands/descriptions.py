"""Runs SHOW, DESCRIBE and EXPLAIN, which give rows of text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

import pyarrow as pa

from mrfast.frames.formats.cells import strings
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.partitions import matching
from mrfast.hive.commands.queries import Snapshot, planned
from mrfast.hive.script import statements as s
from mrfast.hive.tokens import backquoted, quoted
from mrfast.hive.warehouse.definitions import Table, TableColumn, TableName
from mrfast.hive.warehouse.storage import COLUMNAR, SERDES
from mrfast.hive.warehouse.table_files import partition_name
from mrfast.sql.errors import SqlError, unknown

_BLANK = ("", " ", " ")
_WIDTH = 20


def as_table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> pa.Table:
    """Makes a result from rows of strings."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.table(list(map(strings, columns)), names)


def _lines(name: str, lines: Iterable[str]) -> pa.Table:
    return as_table([name], ([line] for line in lines))


def show_names(context: Context, statement: s.ShowNames) -> pa.Table:
    """Lists the databases, or the tables or views of one, whose names match a pattern."""
    catalog, database = context.catalog, statement.database or context.database
    if statement.what == "DATABASES":
        names = catalog.databases()
    else:
        catalog.database(database)
        names = catalog.table_names(database)
    if statement.what == "VIEWS":
        names = [name for name in names if catalog.table(TableName(database, name)).view]
    # Hive 4 has LIKE's % where earlier versions have *.
    choices = [re.sub(r"%|\.?\*", "*", c.strip()) for c in statement.pattern.lower().split("|")]
    found = [name for name in names if any(fnmatchcase(name, choice) for choice in choices)]
    return _lines("database_name" if statement.what == "DATABASES" else "tab_name", found)


def describe_database(context: Context, statement: s.DescribeDatabase) -> pa.Table:
    """Gives a database's name, comment and folder."""
    catalog, name = context.catalog, statement.name
    row = name, catalog.database(name).comment, catalog.path(catalog.database_folder(name))
    return as_table(["db_name", "comment", "location"], [row])


def show_table(context: Context, statement: s.ShowTable) -> pa.Table:
    """Runs DESCRIBE, or one of the SHOWs about a table."""
    table, item = context.catalog.table(context.full(statement.name)), statement.item
    match statement.what:
        case "PARTITIONS":
            if not table.keys:
                raise SqlError(f"{table.name} is not partitioned")
            chosen = matching(table, statement.partition)
            return _lines("partition", sorted(partition_name(table, values) for values in chosen))
        case "COLUMNS":
            return _lines("field", (column.name for column in table.all_columns))
        case "TBLPROPERTIES" if item:
            if item not in table.properties:
                raise unknown("property", item, table.properties)
            return _lines("prpt_value", [table.properties[item]])
        case "TBLPROPERTIES":
            return as_table(["prpt_name", "prpt_value"], sorted(table.properties.items()))
        case "CREATE":
            return _lines(
                "createtab_stmt", "\n".join(_create_statement(context, table)).split("\n")
            )
    rows: list[Sequence[str]] = [c for c in table.all_columns if c.name == item or not item]
    if not rows:
        raise unknown("column", item, (column.name for column in table.all_columns))
    if table.keys and not item:
        rows += *_heading("Partition Information"), ("# col_name", "data_type", "comment"), _BLANK
        rows += table.partitioned_by
    if statement.what == "FORMATTED" and not item:
        rows += _details(context, table, statement.partition)
    return as_table(["col_name", "data_type", "comment"], rows)


def _heading(title: str) -> list[Sequence[str]]:
    return [_BLANK, (f"# {title}", " ", " ")]


def padded(rows: pa.Table) -> pa.Table:
    """Pads a description's cells as Hive does when it prints them. Other results are kept."""
    if rows.column_names[0] not in ("col_name", "field"):
        return rows
    lines = zip(*rows.to_pydict().values(), strict=True)
    cells = (line if " " in line else list(map(_padded, line)) for line in lines)
    return as_table(rows.column_names, cells)


def _padded(cell: str) -> str:
    return cell.ljust(_WIDTH + len("# ") if cell.startswith("# ") else _WIDTH)


def _details(context: Context, table: Table, spec: s.PartitionSpec) -> Iterator[Sequence[str]]:
    facts = {"Database": table.name.database, "Table Type": "VIRTUAL_VIEW"}
    if table.view:
        facts["Original Query"] = " ".join(table.view.query.split())
    else:
        if len(chosen := matching(table, spec) if spec else [()]) != 1:
            raise SqlError(f"PARTITION must name one of the partitions of {table.name}")
        folder = context.catalog.partition_folder(table, table.partitions.get(chosen[0], ""))
        facts["Table Type"] = "EXTERNAL_TABLE" if table.location else "MANAGED_TABLE"
        facts["Location"] = context.catalog.path(folder)
        facts["SerDe Library"] = SERDES[table.storage.format]
    yield from _heading("Detailed Table Information")
    yield from ((f"{name}:", value, "") for name, value in facts.items())
    for name, value in sorted({**table.storage.properties, **table.properties}.items()):
        yield "", name, quoted(value)[1:-1]


def _create_statement(context: Context, table: Table) -> Iterator[str]:
    """The clauses of a statement by which Hive, Spark or mrfast would define the table."""
    name = ".".join(map(backquoted, table.name))
    if table.view:
        names = ", ".join(backquoted(column.name) for column in table.columns)
        yield f"CREATE VIEW {name} ({names}) AS {table.view.query}"
        return
    kind = "TEMPORARY " * table.is_temporary + "EXTERNAL " * bool(table.location)
    yield f"CREATE {kind}TABLE {name} {_columns(table.columns)}"
    properties = dict(table.properties)
    if "comment" in properties:
        yield f"COMMENT {quoted(properties.pop('comment'))}"
    if table.keys:
        yield f"PARTITIONED BY {_columns(table.partitioned_by)}"
    if (format := table.storage.format) not in COLUMNAR:
        yield f"ROW FORMAT SERDE {quoted(SERDES[format])}"
        if table.storage.properties:
            yield f"WITH SERDEPROPERTIES {_properties(table.storage.properties)}"
    yield f"STORED AS {format.upper() if format in COLUMNAR else 'TEXTFILE'}"
    if table.location:
        yield f"LOCATION {quoted(context.catalog.address_of(context.catalog.folder(table)))}"
    if properties:
        yield f"TBLPROPERTIES {_properties(properties)}"


def _columns(columns: Sequence[TableColumn]) -> str:
    return _list(
        f"{backquoted(name)} {kind}" + f" COMMENT {quoted(comment)}" * bool(comment)
        for name, kind, comment in columns
    )


def _properties(properties: Mapping[str, str]) -> str:
    return _list(f"{quoted(name)}={quoted(value)}" for name, value in sorted(properties.items()))


def _list(items: Iterable[str]) -> str:
    return "(\n  " + ",\n  ".join(items) + ")"


def explain(context: Context, statement: s.Explain) -> pa.Table:
    """Gives the plan of each of a statement's queries. No job is run."""

    def plans(snapshot: Snapshot) -> list[str]:
        inner = statement.statement
        frames = snapshot.frames(inner) if isinstance(inner, s.Insert) else [snapshot.frame(inner)]
        return [frame.explain() for frame in frames]

    return _lines("explain", "\n\n".join(planned(context, plans)[1]).split("\n"))
