"""Runs LOAD DATA, which puts files into a table as they are."""

import logging
import posixpath
from functools import partial

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.delivery import Delivery
from mrfast.hive.commands.inserts import current, static_values
from mrfast.hive.commands.queries import Snapshot, with_retries
from mrfast.hive.script.statements import LoadData
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.definitions import Table
from mrfast.hive.warehouse.journal import Place
from mrfast.hive.warehouse.storage import reader_for
from mrfast.io.compression import compression_of
from mrfast.io.filesystems.locations import is_hidden
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.hadoop import input_names
from mrfast.io.reading.listing import InputFile, list_files
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.signatures import HEAD_BYTES, refuse_binary_format
from mrfast.io.writing.overlap import path_within
from mrfast.sql.errors import SqlError

log = logging.getLogger("mrfast.hive")


def load(context: Context, statement: LoadData) -> None:
    """Copies files into a table. Without LOCAL, the originals are then deleted, as in Hive."""

    def plan(snapshot: Snapshot) -> Table:
        return context.stored_table(statement.target.table)

    with_retries(context, plan, partial(_run, statement))


def _run(statement: LoadData, snapshot: Snapshot, table: Table) -> None:
    catalog, target = snapshot.context.catalog, statement.target
    if len(values := static_values(table, target.partition)) < len(table.keys):
        raise SqlError(f"LOAD DATA needs PARTITION, with a value for {', '.join(table.keys)}")
    address = catalog.address(statement.path, statement.is_local)
    if not (sources := list_files(input_names(address))):
        raise InputError(f"{statement.path!r} has no files")
    _check_format(table, sources)
    originals = [] if statement.is_local else [file for file in sources if file.size is not None]
    stamps = [files.modified(file.location) for file in originals]
    near = catalog.partition_folder(table, table.partitions.get(values, ""))
    if any(path_within(catalog.path(near), file.location) is not None for file in originals):
        raise SqlError(f"{statement.path!r} is already in the folder of {table.name}")
    with catalog.journal.staging(near) as staging:
        staged = [staging / str(n) / _visible_name(file) for n, file in enumerate(sources)]
        for file, place in zip(sources, staged, strict=True):
            files.copy(file, catalog.path(place))
        with catalog.journal.change() as change:
            delivery = Delivery(catalog, change)
            delivery.to_table(current(snapshot, table), values, staged, target.overwrite, True)
            delivery.finish()
            for file, stamp in zip(originals, stamps, strict=True):
                if files.modified(file.location) != stamp:
                    raise InputError(f"{file.name} has changed or gone while it was being loaded")
                change.delete(_place_of(file, address), stamp)
    if originals:
        log.info(f"Moved {statement.path} into {table.name}. LOAD DATA LOCAL would copy it.")


def _check_format(table: Table, sources: list[InputFile]) -> None:
    """Refuses files of another format, which would make the whole table unreadable."""
    regular, reader = [file for file in sources if file.size], reader_for(table)
    try:
        if reader.columnar:
            reader.sample(regular, pa.schema([]))
        for file in () if reader.columnar else regular:
            if not compression_of(file.name):
                with open_input(file) as opened:
                    refuse_binary_format(file.name, opened.read(HEAD_BYTES))
    except InputError as error:
        raise InputError(
            f"{table.name} is stored as {table.storage.format}, and LOAD DATA converts nothing; "
            f"load a table of the files' format, and INSERT from that. {error}"
        ) from None


def _visible_name(file: InputFile) -> str:
    """A file's own name, changed if readers would skip it."""
    name = posixpath.basename(file.name)
    return f"loaded{name.replace('._COPYING_', '')}" if is_hidden(name) else name


def _place_of(file: InputFile, address: str) -> Place:
    """A remote file's name lacks the options of the URI by which it was found."""
    _, mark, options = address.partition("?")
    return Place(
        file.location + mark + options if isinstance(file.location, Remote) else file.location
    )
