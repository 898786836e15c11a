"""From what the user passes as a table to a Frame."""

import os
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from mrfast.api.readers import read_text
from mrfast.frames.api.frame import Frame, from_arrow
from mrfast.frames.api.readers import read_avro, read_csv, read_json, read_orc, read_parquet
from mrfast.io.filesystems.locations import locate
from mrfast.io.reading.listing import list_files
from mrfast.sql.errors import SqlError


def _read_lines(path: str) -> Frame:
    return read_text(path).to_frame({"line": "string"})


READERS: dict[str, Callable[..., Frame]] = {
    "parquet": read_parquet,
    "orc": read_orc,
    "avro": read_avro,
    "csv": read_csv,
    "json": read_json,
    "text": _read_lines,
}

_FORMATS = {
    ".parquet": "parquet",
    ".orc": "orc",
    ".avro": "avro",
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".txt": "text",
}


def as_frame(table: object, **options: Any) -> Frame:
    """Opens a table that is given as a Frame, as Arrow data or as a path and its options."""
    if not isinstance(table, str | os.PathLike):
        return from_arrow(table)
    format, colon, rest = (path := os.fspath(table)).partition(":")
    if colon and format in READERS:
        return READERS[format](rest, **options)
    return READERS[_format_of(path)](path, **options)


def _format_of(path: str) -> str:
    suffixes = (PurePosixPath(file.name).suffixes for file in list_files([path]))
    formats = {_FORMATS.get(s.lower()) for some in suffixes for s in some[-2:]} - {None}
    if len(formats) != 1:
        raise SqlError(
            f"the file names do not give one format for {locate(path)}; "
            f"put one of {', '.join(f'{name}:' for name in READERS)} before the path"
        )
    return str(formats.pop())
