"""Lists a table's files, by partition, and opens them as a Frame."""

import logging
import re
from collections.abc import Sequence

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.frames.api.frame import Frame
from mrfast.frames.expressions.tree import Expr, col
from mrfast.frames.formats.cells import strings
from mrfast.frames.formats.hive.source import HiveSource
from mrfast.frames.formats.hive.values import converted, spelled
from mrfast.frames.operators.batches import record_batch
from mrfast.hive.column_types import arrow_type
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.catalog import Catalog, is_absolute
from mrfast.hive.warehouse.definitions import PartitionValues, Table, TableColumn, schema_of
from mrfast.hive.warehouse.storage import reader_for
from mrfast.io.filesystems.locations import folders_above, is_hidden
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile, list_files
from mrfast.io.writing.partition_folders import place_for
from mrfast.sql.casts import cut_to
from mrfast.sql.errors import SqlError

log = logging.getLogger("mrfast.hive")

_TRANSACTION_FOLDER = re.compile(r"/(base|delta|delete_delta)_\d[\w-]*/")
_WITH_LENGTH = re.compile(r"(var)?char\((\d+)\)")


def scanned(table: Table, listed: Sequence[Sequence[InputFile]]) -> Frame:
    """The Frame of a table's rows, given the files of each of its partitions."""
    keys = [
        converted(
            strings([values[n] for values in table.partitions]), arrow_type(key.type), "", False
        )
        for n, key in enumerate(table.partitioned_by)
    ]
    partitions = record_batch(keys, schema_of(table.partitioned_by), len(listed))
    stored = schema_of(table.columns)
    frame = Frame.scan(HiveSource(str(table.name), reader_for(table), stored, partitions, listed))
    limited = [column for column in table.columns if _WITH_LENGTH.fullmatch(column.type)]
    return frame.with_columns(**{c.name: within_length(col(c.name), c) for c in limited})


def within_length(values: Expr, column: TableColumn) -> Expr:
    """Cuts text to the length of a CHAR or VARCHAR column."""
    found = _WITH_LENGTH.fullmatch(column.type)
    return cut_to(values, int(found[2]), is_char=not found[1]) if found else values


def partition_files(catalog: Catalog, table: Table) -> list[list[InputFile]]:
    """Lists the files of each partition, in order. A table without partition columns has one."""
    folder = catalog.path(catalog.folder(table))
    if not table.partitioned_by:
        if table.location and is_absolute(table.location) and not files.exists(folder):
            log.warning(f"{table.name} is empty, since its LOCATION {str(folder)!r} does not exist")
        return [_files_in(folder)]
    found: dict[str, list[InputFile]] = {location: [] for location in table.partitions.values()}
    # One listing for all that are in the table's folder saves a request for each.
    for file in _files_in(folder) if not all(map(is_absolute, found)) else ():
        above = folders_above(file.name[len(folder) + 1 :])
        if location := next((location for location in above if location in found), None):
            found[location].append(file)
    for location in filter(is_absolute, found):
        found[location] = _files_in(catalog.path(catalog.partition_folder(table, location)))
    return [found[location] for location in table.partitions.values()]


def data_files(folder: str) -> list[str]:
    """The relative paths of the files in a folder that hold rows."""
    return [name for name in files.files_below(folder) if not is_hidden(name)]


def partition_values(keys: Sequence[TableColumn], texts: Sequence[str | None]) -> PartitionValues:
    """Spells values as their columns' types do, so that '01' and 1 are one partition of an INT."""
    values = []
    for key, text in zip(keys, texts, strict=True):
        typed = converted(strings([text or None]), arrow_type(key.type), key.name, by_name=False)
        is_cut = pa.types.is_integer(typed.type) and re.search(r"\.\d*[1-9]", text or "")
        limit = _WITH_LENGTH.fullmatch(key.type)
        if text and (typed.null_count or is_cut or (limit and len(text) > int(limit[2]))):
            raise SqlError(f"{text!r} is no value of the partition column {key.name}, a {key.type}")
        values.append(spelled(typed)[0].as_py())
    return tuple(values)


def partition_name(table: Table, values: PartitionValues) -> str:
    """The usual folder of a partition, such as `year=2024/month=1`."""
    return place_for(table.keys, values)[0]


def _files_in(folder: str) -> list[InputFile]:
    if not files.exists(folder):
        return []
    try:
        listed = [file for file in list_files([folder]) if file.size != 0]
    except InputError:
        # Other readers take a remote folder without files for the output of a failed job.
        if isinstance(folder, Remote) and not data_files(folder):
            return []
        raise
    for file in listed:
        if file.size is None:
            raise InputError(f"{file.name} is a pipe or a device; use LOAD DATA LOCAL for that")
        if _TRANSACTION_FOLDER.search(file.name, len(folder)):
            raise InputError(
                f"{file.name} belongs to a transactional table, whose folders also hold deleted "
                "rows; have Hive copy the table to an ordinary one"
            )
    return listed
