"""The methods of a Frame that write files."""

import codecs
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.frames.api.table_updates import TableOverwrite, write_mode
from mrfast.frames.formats.cells import has_text_form
from mrfast.frames.formats.csv.dialect import Dialect
from mrfast.frames.formats.file_sink import FileEncoder, in_folder_order, print_tables, write_tables
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.orc import writer as orc_writer
from mrfast.frames.formats.orc.values import has_orc_form
from mrfast.frames.formats.parquet.writer import PARQUET_CODECS, as_parquet, without_rows
from mrfast.frames.formats.text_writing import (
    as_csv,
    as_json,
    as_spreadsheet_csv,
    csv_header,
    has_json_form,
    spreadsheet_name,
)
from mrfast.frames.interchange import schemas
from mrfast.frames.operators.batches import narrowed
from mrfast.io.compression import check_compression
from mrfast.io.filesystems.locations import STANDARD_STREAM, PathLike, locate
from mrfast.io.filesystems.remote_path import FileSystem
from mrfast.io.writing.replacing import NO_ROWS, Extras
from mrfast.plan.nodes import Node
from mrfast.runtime import jobs

_EXTENSIONS = {"parquet": ".parquet", "orc": ".orc", "csv": ".csv", "json": ".jsonl"}


class TableWriters:
    """Writes one plan of a Frame, in the schema that it has for this run."""

    def __init__(self, node: Node, schema: pa.Schema) -> None:
        self._node, self.schema = node, schema

    def write_parquet(
        self,
        path: PathLike,
        *,
        overwrite: TableOverwrite = False,
        append: bool = False,
        compression: str | None = "snappy",
        partition_by: str | Sequence[str] = (),
        filesystem: FileSystem = None,
    ) -> None:
        """Writes a folder of Parquet files, which appears whole or not at all.

        `partition_by` puts the rows in key=value folders. `overwrite="partitions"` then replaces
        only the folders written, and `overwrite=True` refuses to erase any other. A dict, as in
        `overwrite={"day": "2024-01-02"}`, replaces all the folders that have those values.
        `append=True` adds the rows to those that the folder has.
        """
        _check_columnar("Parquet", path, compression, PARQUET_CODECS)
        metadata = self._metadata("parquet", partition_by)
        encode = partial(as_parquet, compression, metadata)
        self._write(metadata, encode, locate(path, filesystem), overwrite, append, None)

    def write_orc(
        self,
        path: PathLike,
        *,
        overwrite: TableOverwrite = False,
        append: bool = False,
        compression: str | None = "snappy",
        partition_by: str | Sequence[str] = (),
        filesystem: FileSystem = None,
    ) -> None:
        """As `write_parquet`, for ORC."""
        _check_columnar("ORC", path, compression, orc_writer.ORC_CODECS)
        metadata = self._metadata("orc", partition_by)
        _check_types(metadata.schema, has_orc_form, "cannot be written as ORC")
        encode = partial(orc_writer.as_orc, compression, metadata)
        self._write(metadata, encode, locate(path, filesystem), overwrite, append, None)

    def write_csv(
        self,
        path: PathLike,
        *,
        delimiter: str = ",",
        header: bool = True,
        for_spreadsheet: bool = False,
        overwrite: TableOverwrite = False,
        append: bool = False,
        compression: str | None = None,
        partition_by: str | Sequence[str] = (),
        filesystem: FileSystem = None,
    ) -> None:
        """As `write_parquet`, in UTF-8, with a header in each part. "-" is standard output.

        Strings are quoted, and a null is an empty cell. Values are written exactly, unless
        `for_spreadsheet`: then each part starts with a byte order mark, which Excel needs to read
        UTF-8, and text that would run as a formula, such as =1+1, gets an apostrophe before it.
        """
        if Dialect(delimiter).delimiter and (delimiter.isalnum() or delimiter in ".+-: "):
            raise ValueError(f"{delimiter!r} cannot be the delimiter: numbers and times hold it")
        metadata = self._metadata("csv", partition_by)
        _check_types(metadata.stored, has_text_form, "cannot be written as CSV")
        if for_spreadsheet:
            metadata = _with_spreadsheet_names(metadata)
        mark = codecs.BOM_UTF8 if for_spreadsheet else b""
        first_line = mark + (csv_header(metadata.stored.names, delimiter) if header else b"")
        metadata.options.update(delimiter=delimiter, header=bool(header))
        encode = partial(as_spreadsheet_csv if for_spreadsheet else as_csv, delimiter)
        self._write(
            metadata, encode, locate(path, filesystem), overwrite, append, compression, first_line
        )

    def write_json(
        self,
        path: PathLike,
        *,
        overwrite: TableOverwrite = False,
        append: bool = False,
        compression: str | None = None,
        partition_by: str | Sequence[str] = (),
        filesystem: FileSystem = None,
    ) -> None:
        """As `write_csv`, with each row as an object on a line. Times and decimals are strings."""
        metadata = self._metadata("json", partition_by)
        _check_types(metadata.stored, has_json_form, "cannot be written as JSON")
        self._write(metadata, as_json, locate(path, filesystem), overwrite, append, compression)

    def _metadata(self, format: str, partition_by: str | Sequence[str] | None) -> OutputMetadata:
        keys = names_of("partition_by", partition_by or ())
        schemas.check_names(keys, self.schema)
        schemas.check_unique(keys)
        _check_types(narrowed(self.schema, keys), has_text_form, "names no folder")
        if len(keys) == len(self.schema):
            raise ValueError("there must be a column to write, besides those in partition_by")
        return OutputMetadata(format, self.schema, keys, {})

    def _write(
        self,
        metadata: OutputMetadata,
        encode: FileEncoder,
        path: str,
        overwrite: TableOverwrite,
        append: bool,
        compression: str | None,
        header: bytes = b"",
    ) -> None:
        action, keys = f"write_{metadata.format}", metadata.partition_by
        if append and path == STANDARD_STREAM:
            raise ValueError("append needs an output folder")
        mode = write_mode(self._node, metadata, path, overwrite, append)
        if path != STANDARD_STREAM:
            jobs.write_with(
                in_folder_order(self._node, self.schema, keys) if keys else self._node,
                action,
                partial(write_tables, encode, header, self.schema, keys),
                path,
                mode,
                check_compression(compression),
                memory_consumers=1,
                extension=_EXTENSIONS[metadata.format],
                extras=_extras(metadata),
            )
        elif compression or keys:
            raise ValueError("compression and partition_by need an output folder")
        else:
            jobs.print_out(self._node, action, partial(print_tables, encode, header, self.schema))


def names_of(option: str, names: str | Iterable[str]) -> tuple[str, ...]:
    """Checks an option that takes one name or several, and returns a tuple of them."""
    several: tuple[Any, ...] = tuple(names) if isinstance(names, Iterable) else (names,)
    if not all(isinstance(name, str) for name in several):
        raise TypeError(f"{option} takes a str or a list of them, not {names!r}")
    return (names,) if isinstance(names, str) else several


def _with_spreadsheet_names(metadata: OutputMetadata) -> OutputMetadata:
    """Escapes column names that would run as formulas, so that metadata and header agree."""
    fields = [
        field
        if field.name in metadata.partition_by
        else field.with_name(spreadsheet_name(field.name))
        for field in metadata.schema
    ]
    schemas.check_unique([field.name for field in fields])
    return metadata._replace(schema=pa.schema(fields))


def _extras(metadata: OutputMetadata) -> Extras:
    empty_part = {"parquet": without_rows, "orc": orc_writer.without_rows}.get(metadata.format)
    if not empty_part:
        return Extras(metadata=metadata.to_json())
    # The metadata is in the parts, since Polars refuses a folder whose _SUCCESS is not empty.
    if not metadata.partition_by:
        return Extras()
    return Extras(no_rows=(NO_ROWS[metadata.format], empty_part(metadata.schema)))


def _check_columnar(format: str, path: PathLike, codec: str | None, codecs: Sequence[str]) -> None:
    if codec not in (*codecs, None):
        raise ValueError(f"compression must be one of {', '.join(codecs)} or None, not {codec!r}")
    if path == STANDARD_STREAM:
        raise ValueError(f"{format} needs an output folder")


def _check_types(schema: pa.Schema, allowed: Callable[[pa.DataType], bool], problem: str) -> None:
    for field in schema:
        if not allowed(field.type):
            raise TypeError(
                f"column {field.name!r}, of type {field.type}, {problem}; cast it first"
            )
