"""Adds, finds, renames, empties and drops a table's partitions."""

import logging
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mrfast.frames.formats.cells import strings
from mrfast.frames.formats.hive.values import converted
from mrfast.hive.column_types import arrow_type
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.delivery import Delivery
from mrfast.hive.commands.inserts import check_keys, static_values
from mrfast.hive.commands.tables import as_external
from mrfast.hive.script import statements as s
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.catalog import is_absolute
from mrfast.hive.warehouse.definitions import PartitionValues, Table, TableColumn
from mrfast.hive.warehouse.managed_folders import ManagedFolders
from mrfast.hive.warehouse.table_files import partition_name, partition_values
from mrfast.io.filesystems.locations import folders_above, inside, is_hidden
from mrfast.io.writing.partition_folders import NULL, keys_of
from mrfast.sql.errors import SqlError

log = logging.getLogger("mrfast.hive")

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def add_partitions(context: Context, statement: s.AddPartitions) -> None:
    """Runs ALTER TABLE ADD PARTITION."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table = context.stored_table(statement.name)
        partitions = dict(table.partitions)
        for spec, location in statement.partitions:
            if (values := _whole(table, spec)) not in partitions:
                partitions[values] = _location(context, table, values, location)
                if _is_managed(table, partitions[values]):
                    change.make_folder(catalog.partition_folder(table, partitions[values]))
            elif not statement.if_not_exists:
                raise SqlError(f"{table.name} already has {partition_name(table, values)}")
        catalog.save(change, replace(table, partitions=partitions))


def drop_partitions(context: Context, statement: s.DropPartitions) -> None:
    """Runs ALTER TABLE DROP PARTITION. As in Hive, one that does not exist is no error."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table = context.stored_table(statement.name)
        dropped = {values for choice in statement.choices for values in _passing(table, choice)}
        kept = {values: at for values, at in table.partitions.items() if values not in dropped}
        catalog.save(change, replace(table, partitions=kept))
        folders = ManagedFolders(catalog, change)
        for location in set(table.partitions.values()).difference(kept.values()):
            if _is_managed(table, location):
                folders.delete(catalog.partition_folder(table, location))
                for above in folders_above(location):
                    change.prune(catalog.partition_folder(table, above))


def rename_partition(context: Context, statement: s.RenamePartition) -> None:
    """Gives a partition other values. A managed one's folder moves with it."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table = context.stored_table(statement.name)
        partitions, new = dict(table.partitions), _whole(table, statement.new_partition)
        location, name = (
            partitions.pop(_existing(table, statement.partition)),
            partition_name(table, new),
        )
        if new in table.partitions:
            raise SqlError(f"{table.name} already has {name}")
        if _is_managed(table, location):
            old, target = (catalog.partition_folder(table, at) for at in (location, name))
            if files.files_below(catalog.path(target)):
                raise SqlError(f"the folder {name} of {table.name} already has files")
            ManagedFolders(catalog, change).move(old, target)
            location = name
        catalog.save(change, replace(table, partitions={**partitions, new: location}))


def set_location(context: Context, statement: s.SetLocation) -> None:
    """Points a table or a partition at another folder, which is then never deleted."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table = context.stored_table(statement.name)
        if statement.partition:
            values = _existing(table, statement.partition)
            moved = {values: _location(context, table, values, statement.location)}
            table = replace(table, partitions={**table.partitions, **moved})
        elif statement.location is None:
            table = as_external(catalog, table)
        else:  # As in Hive, the partitions stay where they are.
            partitions = {
                values: catalog.address_of(catalog.partition_folder(table, location))
                for values, location in table.partitions.items()
            }
            table = replace(
                table, location=catalog.address(statement.location), partitions=partitions
            )
        catalog.save(change, table)


def repair(context: Context, statement: s.Repair) -> None:
    """Runs MSCK REPAIR TABLE, which makes a partition of each `key=value` folder."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table = context.stored_table(statement.name)
        partitions = {
            values: location
            for values, location in table.partitions.items()
            if not statement.drops
            or files.exists(catalog.path(catalog.partition_folder(table, location)))
        }
        known = set(partitions.values())
        found = _partition_folders(catalog.path(catalog.folder(table)), table.keys)
        for location in found if statement.adds and table.keys else ():
            values = partition_values(table.partitioned_by, list(keys_of(f"{location}/").values()))
            if location in known or is_absolute(other := partitions.setdefault(values, location)):
                continue
            if other != location:
                raise SqlError(f"the folders {other} and {location} are one partition; merge them")
            log.info(f"Added the partition {location} to {table.name}")
        catalog.save(change, replace(table, partitions=partitions))


def _partition_folders(top: str, keys: Sequence[str]) -> list[str]:
    """The relative paths of the folders that have a value for each key in turn."""
    found = [""]
    for key in keys:
        below = (
            f"{above}{name}/" for above in found for name in files.names_in(inside(top, above))
        )
        found = [
            path
            for path in below
            if not is_hidden(path) and [name.lower() for name in keys_of(path)][-1:] == [key]
        ]
    return [path.rstrip("/") for path in found]


def truncate(context: Context, statement: s.Truncate) -> None:
    """Deletes the rows of a managed table, or of some of its partitions, which remain."""
    catalog = context.catalog
    with catalog.journal.change() as change:
        table, delivery = context.stored_table(statement.name), Delivery(catalog, change)
        chosen = matching(table, statement.partition) if table.keys or statement.partition else [()]
        if table.location or not all(
            _is_managed(table, table.partitions.get(v, "")) for v in chosen
        ):
            raise SqlError(
                f"TRUNCATE never deletes the files at a LOCATION, and {table.name} has one"
            )
        for values in chosen:
            delivery.to_table(table, values, [], overwrite=True)
        delivery.finish()


def matching(table: Table, spec: s.PartitionSpec) -> list[PartitionValues]:
    """The partitions that have the values of a PARTITION clause, which may leave some out."""
    check_keys(table, list(spec))
    return _passing(table, [s.ValueTest(k, "=", v) for k, v in spec.items() if v is not None])


def _passing(table: Table, conditions: Sequence[s.ValueTest]) -> list[PartitionValues]:
    check_keys(table, [condition.column for condition in conditions])
    chosen = list(table.partitions)
    for name, sign, text in conditions:
        key = table.partitioned_by[place := table.keys.index(name)]
        (wanted,) = partition_values([key], [None if text == NULL else text])
        bound, *held = _typed(key, [wanted, *(values[place] for values in chosen)])
        is_equality = _COMPARISONS[sign] in (operator.eq, operator.ne)
        chosen = [
            values
            for values, value in zip(chosen, held, strict=True)
            if (is_equality or None not in (value, bound)) and _COMPARISONS[sign](value, bound)
        ]
    return chosen


def _typed(key: TableColumn, texts: Sequence[str | None]) -> list[Any]:
    return list(converted(strings(texts), arrow_type(key.type), key.name, False).to_pylist())


def _whole(table: Table, spec: s.PartitionSpec) -> PartitionValues:
    if len(values := static_values(table, spec)) < len(table.keys):
        raise SqlError(f"PARTITION needs a value for each of {', '.join(table.keys)}")
    return values


def _existing(table: Table, spec: s.PartitionSpec) -> PartitionValues:
    if (values := _whole(table, spec)) not in table.partitions:
        raise SqlError(f"{table.name} has no partition {partition_name(table, values)}")
    return values


def _location(context: Context, table: Table, values: PartitionValues, given: str | None) -> str:
    """As in Hive, a partition's LOCATION starts from the table's folder unless it is absolute."""
    catalog = context.catalog
    if given is None:
        return partition_name(table, values)
    if not is_absolute(given) and not given.startswith("file:"):
        given = catalog.address_of(catalog.folder(table) / given)
    return catalog.address(given)


def _is_managed(table: Table, location: str) -> bool:
    """Whether a partition's folder is the warehouse's to move and to delete."""
    return table.location is None and not is_absolute(location)
