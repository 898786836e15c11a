"""Turns a writer's `append=` and `overwrite=` into the rules for changing part of a table."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.errors import InputError, OutputError
from mrfast.frames.formats.cells import to_text
from mrfast.frames.formats.columnar import ColumnarFormat
from mrfast.frames.formats.metadata import OutputMetadata, parsed_note, read_footer
from mrfast.frames.formats.orc.reader import Orc
from mrfast.frames.formats.orc.writer import foreign_schema
from mrfast.frames.formats.parquet.reader import Parquet
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import narrowed
from mrfast.frames.relations.basic import ScanNode
from mrfast.frames.sources.file_source import FileSource
from mrfast.io.compression import CODECS, compression_of
from mrfast.io.filesystems.locations import inside
from mrfast.io.reading.listing import InputFile, list_files, matches
from mrfast.io.reading.opening import open_input
from mrfast.io.writing.overlap import path_within, refuse_overlap
from mrfast.io.writing.partition_folders import partition_of
from mrfast.io.writing.replacing import Overwrite, check_overwrite
from mrfast.io.writing.table_updates import TableUpdate
from mrfast.plan.nodes import Node, upstream_first

TableOverwrite = Overwrite | Mapping[str, object]
"""A Frame's `overwrite=`. A mapping gives the values of the partitions to replace."""

_LONGEST_FIRST_LINE = 1 << 24


def write_mode(
    node: Node, metadata: OutputMetadata, path: str, overwrite: TableOverwrite, append: bool
) -> bool | TableUpdate:
    """Checks the options. Returns `overwrite` itself if the write is of a whole output."""
    scope = _scope(overwrite, metadata) if isinstance(overwrite, Mapping) else {}
    if not scope:
        check_overwrite(overwrite, bool(metadata.partition_by))
    if not isinstance(append, bool):
        raise TypeError(f"append must be True or False, not {append!r}")
    if append and overwrite:
        raise ValueError("give either append or overwrite")
    if isinstance(overwrite, bool) and not append:
        return overwrite
    read = frozenset(_partitions_read(node, path))
    check = partial(_check_columns, metadata, path)
    return TableUpdate(str(path), "partitions", metadata.partition_by, append, scope, read, check)


def _scope(values: Mapping[str, object], metadata: OutputMetadata) -> dict[str, str | None]:
    """Spells each value as its column's folders do."""
    if not values or not set(values) <= set(metadata.partition_by):
        raise ValueError(
            f"overwrite={dict(values)} must name some of the columns in "
            f"partition_by={list(metadata.partition_by)}"
        )
    scope = {}
    for name, value in values.items():
        kind = metadata.schema.field(name).type
        try:
            given = pa.array([value])
            # A column is of type null if there are no rows from which to infer its type.
            scope[name] = to_text(given if kind == pa.null() else given.cast(kind))[0].as_py()
        except pa.ArrowException:
            raise ValueError(f"overwrite: {value!r} is no value of {name!r}, a {kind}") from None
    return scope


def _partitions_read(root: Node, table: str) -> Iterator[str]:
    """Yields the table's partitions that a plan reads, after partition pruning.

    Only an input that names the table, or something in it, may overlap it. One that reaches it by
    a wider glob or a link is refused, since the job would take in its own output by accident.
    """
    others: list[str] = []
    for node in upstream_first(root):
        for name in node.input_names():
            with suppress(InputError):  # The job reports it, unless it is behind a cache.
                if path_within(table, name) is None:
                    others += matches(name)
                    continue
                if isinstance(node, ScanNode) and isinstance(node.scan.source, FileSource):
                    files = node.scan.source.files_passing(node.scan.hints)
                else:
                    files = list_files([name])
                paths = (path_within(table, file.location) for file in files)
                yield from (partition_of(path) for path in paths if path)
    refuse_overlap(table, others)


def _check_columns(ours: OutputMetadata, table: str, name: str, note: Any) -> None:
    """Raises unless one of the table's files has the format and the columns of the new parts."""
    file = InputFile(name, inside(table, name), 0)
    try:
        theirs = parsed_note(note) if note else read_footer(file)
        if theirs:
            problem = _difference_in_metadata(theirs, ours)
        elif ours.format == "parquet":
            problem = _difference(_their_columns(Parquet(), file, ours), ours.stored)
        elif ours.format == "orc":
            problem = _difference(_their_columns(Orc(), file, ours), foreign_schema(ours.stored))
        else:
            problem = _difference_in_text(_first_line(file), ours)
    except (ValueError, LookupError, EOFError, csv.Error):
        problem = f"it cannot be read as {ours.format}"
    if problem:
        raise OutputError(f"nothing is added to {str(table)!r}, which holds {name!r}: {problem}")


def _difference_in_metadata(theirs: OutputMetadata, ours: OutputMetadata) -> str | None:
    if (theirs.format, theirs.options) != (ours.format, ours.options):
        options = "".join(f", {name}={value!r}" for name, value in theirs.options.items())
        return f"it was written as {theirs.format}{options}; write the new rows in the same way"
    keys = [narrowed(side.schema, side.partition_by) for side in (theirs, ours)]
    return _difference(theirs.stored, ours.stored) or _difference(*keys)


def _difference(theirs: pa.Schema, ours: pa.Schema) -> str | None:
    if theirs.names != ours.names:
        return f"its columns are {theirs.names}, and the new ones {ours.names}; select the same"
    for old, new in zip(theirs, ours, strict=True):
        if old.type != new.type:
            return f"its column {old.name!r} is {old.type}, and the new one {new.type}; cast that"
    return None


def _their_columns(format: ColumnarFormat, file: InputFile, ours: OutputMetadata) -> pa.Schema:
    """The columns of another tool's file. Some tools also store the partition columns there."""
    try:
        found = schemas.plain_schema(format.file_schema(file))
    except InputError as error:
        raise ValueError from error
    return pa.schema([field for field in found if field.name not in ours.partition_by])


def _first_line(file: InputFile) -> str:
    with open_input(file) as raw:
        stream = io.BufferedReader(raw)
        if codec := compression_of(file.name):
            stream = io.BufferedReader(CODECS[codec].reader(stream))
        return stream.readline(_LONGEST_FIRST_LINE).decode("utf-8-sig")


def _difference_in_text(line: str, ours: OutputMetadata) -> str | None:
    """Compares the first line of a text file, whose types are not stored, with the new columns."""
    names = ours.stored.names
    if not line:
        return None
    if ours.format == "json":
        fits = isinstance(row := json.loads(line), dict) and row.keys() <= set(names)
    else:
        (cells,) = csv.reader([line], delimiter=ours.options["delimiter"])
        has_header = [cell for cell in cells if cell not in ours.partition_by] == names
        fits = has_header if ours.options["header"] else len(cells) == len(names) and not has_header
    problem = f"its first line, {line[:100]!r}, does not fit the columns {names}"
    return None if fits else f"{problem}; write the same columns, with the same options"
