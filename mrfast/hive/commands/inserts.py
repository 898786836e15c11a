"""Runs INSERT, and fills the table of CREATE TABLE AS."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from mrfast.frames.api.frame import Frame
from mrfast.frames.expressions.tree import Expr, col, lit
from mrfast.frames.formats.hive.values import converted
from mrfast.hive.column_types import arrow_type, hive_type
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.delivery import Delivery
from mrfast.hive.commands.queries import ConflictError, Snapshot, with_retries
from mrfast.hive.script.statements import Insert, IntoDirectory, IntoTable, PartitionSpec
from mrfast.hive.warehouse.catalog import Catalog
from mrfast.hive.warehouse.definitions import PartitionValues, Table, TableColumn, TableName
from mrfast.hive.warehouse.journal import Place
from mrfast.hive.warehouse.storage import COLUMNAR, write_rows
from mrfast.hive.warehouse.table_files import data_files, partition_values, within_length
from mrfast.io.filesystems.locations import parent_of
from mrfast.io.writing.commit import open_output
from mrfast.io.writing.partition_folders import keys_of
from mrfast.sql.errors import SqlError, unknown


class TableWrite(NamedTuple):
    """Rows for a table, in its columns' names and types."""

    table: Table
    rows: Frame
    static: PartitionValues = ()
    """The values of the first partition columns. The rows have the others."""
    overwrite: bool = False
    if_not_exists: bool = False
    directory: str = ""
    """For INSERT OVERWRITE DIRECTORY, its address. `table` then only describes the files."""

    def folder(self, catalog: Catalog) -> Place:
        """The folder near which to stage the files."""
        if not self.directory:
            return catalog.partition_folder(self.table, self.table.partitions.get(self.static, ""))
        with open_output(catalog.path(Place(self.directory)), True, portable=False):
            pass  # This refuses a folder that may not be replaced.
        address, mark, options = self.directory.partition("?")
        return Place(parent_of(address) + mark + options)

    def stage(self, context: Context, staging: Place) -> None:
        """Runs the job that writes the files."""
        codec = None if self.table.storage.format in COLUMNAR else context.text_codec
        dynamic, path = self.table.keys[len(self.static) :], context.catalog.path(staging)
        write_rows(self.rows, self.table, path, dynamic, codec, is_export=bool(self.directory))

    def deliver(self, context: Context, staging: Place, table: Table, delivery: Delivery) -> None:
        """Hands over the staged files. `table` is the definition as it now is."""
        dynamic = table.partitioned_by[len(self.static) :]
        staged: dict[PartitionValues, list[Place]] = defaultdict(list, {} if dynamic else {(): []})
        for name in data_files(context.catalog.path(staging)):
            if len(found := keys_of(name)) == len(dynamic):
                staged[partition_values(dynamic, list(found.values()))].append(staging / name)
        for values, files in staged.items():
            if not (self.if_not_exists and self.static + values in table.partitions):
                delivery.to_table(table, self.static + values, files, self.overwrite)


def insert(context: Context, statement: Insert) -> None:
    """Runs an INSERT. Either all its targets change, or none does."""

    def plan(snapshot: Snapshot) -> list[TableWrite]:
        pairs = zip(statement.writes, snapshot.frames(statement), strict=True)
        return [_write(context, target, rows) for (target, _), rows in pairs]

    with_retries(context, plan, partial(_run, context))


def _write(context: Context, target: IntoTable | IntoDirectory, rows: Frame) -> TableWrite:
    if isinstance(target, IntoDirectory):
        table = Table(TableName("", "DIRECTORY"), columns_of(rows), storage=target.storage)
        address = context.catalog.address(target.path, target.is_local)
        return TableWrite(table, fitted(rows, table, table.columns), directory=address)
    table = context.stored_table(target.table)
    static = static_values(table, target.partition)
    columns = [*table.columns, *table.partitioned_by[len(static) :]]
    rows = fitted(rows, table, columns, target.columns)
    return TableWrite(table, rows, static, target.overwrite, target.if_not_exists)


def _run(context: Context, snapshot: Snapshot, writes: Sequence[TableWrite]) -> None:
    catalog = context.catalog
    if len(writes) == 1 and writes[0].directory:
        return writes[0].stage(context, Place(writes[0].directory))
    with ExitStack() as stack:
        staged = []
        for write in writes:
            staged.append(
                stack.enter_context(catalog.journal.staging(write.folder(catalog))) / "rows"
            )
            write.stage(context, staged[-1])
        with catalog.journal.change() as change:
            delivery = Delivery(catalog, change)
            for write, staging in zip(writes, staged, strict=True):
                if write.directory:
                    delivery.to_directory(Place(write.directory), staging)
                else:
                    write.deliver(context, staging, current(snapshot, write.table), delivery)
            delivery.finish()


def current(snapshot: Snapshot, planned: Table) -> Table:
    """A target's definition as it now is. Raises ConflictError if the write no longer fits.

    Other commands may add rows meanwhile, unless this statement has also read the table.
    """
    table = snapshot.context.catalog.find(planned.name)
    if (
        table is None
        or replace(table, partitions=planned.partitions, revision=planned.revision) != planned
    ):
        raise ConflictError
    if snapshot.tables.get(planned.name, table) != table:
        raise ConflictError
    return table


def static_values(table: Table, spec: PartitionSpec) -> PartitionValues:
    """The values that a PARTITION clause gives to the first partition columns."""
    check_keys(table, list(spec))
    if spec and len(spec) < len(table.keys):
        raise SqlError(f"PARTITION must name all of {', '.join(table.keys)}")
    given = [spec.get(key) for key in table.keys]
    static = given[: given.index(None)] if None in given else given
    if any(value is not None for value in given[len(static) :]):
        raise SqlError("a partition column with a value cannot come after one without")
    return partition_values(table.partitioned_by[: len(static)], static)


def check_keys(table: Table, names: Sequence[str]) -> None:
    """Raises unless the names are those of partition columns."""
    for name in names:
        if name not in table.keys:
            raise unknown(f"partition column of {table.name}", name, table.keys)


def columns_of(rows: Frame) -> list[TableColumn]:
    """The columns of a table that would hold a query's rows."""
    return [TableColumn(field.name.lower(), hive_type(field.type)) for field in rows.schema]


def fitted(
    rows: Frame, table: Table, columns: Sequence[TableColumn], listed: Sequence[str] = ()
) -> Frame:
    """Matches a query's columns to a table's by position, and casts them. Others are null."""
    names = [column.name for column in columns]
    for name in listed:
        if name not in names or listed.count(name) > 1:
            raise unknown("further column", name, sorted(set(names) - set(listed)))
    if len(filled := listed or names) != len(rows.columns):
        raise SqlError(
            f"the query has {len(rows.columns)} columns, and {table.name} needs {len(filled)}: "
            + ", ".join(filled)
        )
    sources = dict(zip(filled, rows.schema, strict=True))
    values = {f"_{n}": _fitted(sources.get(c.name), c, table) for n, c in enumerate(columns)}
    return rows.select(**values).rename(dict(zip(values, names, strict=True)))


def _fitted(source: pa.Field | None, column: TableColumn, table: Table) -> Expr:
    kind, label = arrow_type(column.type), f"{table.name}.{column.name}"
    if source is None:
        return lit(None, kind)
    value: Expr = col(source.name)
    if source.type != kind:
        convert = partial(converted, kind=kind, column=label, by_name=False)
        try:
            convert(pa.nulls(0, source.type))
        except TypeError:
            raise SqlError(
                f"{label} is {column.type}, and the query gives it {hive_type(source.type)}"
            ) from None
        value = value.apply(convert, type=kind)
    return within_length(value, column)
