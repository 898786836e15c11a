"""The metadata that a Frame's writer stores, so that its output reads back with the same types.

It is in _SUCCESS for CSV and JSON, and in the footer of each part for Parquet and ORC. Format
version 1 had it in _SUCCESS for Parquet too.
"""

import base64
import json
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.io.filesystems.locations import inside, parent_of
from mrfast.io.filesystems.remote import in_parallel
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_for_arrow, open_input
from mrfast.io.writing.partition_folders import partition_of
from mrfast.io.writing.replacing import PART, SUCCESS, parse_notes

_VERSION = 2
"""Raised only for a change that earlier releases would misread. They ignore new keys."""

_OPTIONS = {"parquet": (), "orc": (), "json": (), "csv": ("delimiter", "header")}
_FOOTER_KEY = b"mrfast"


class OutputMetadata(NamedTuple):
    """The format, schema, partition columns and options with which an output was written."""

    format: str
    schema: pa.Schema
    partition_by: tuple[str, ...]
    options: dict[str, Any]

    @property
    def stored(self) -> pa.Schema:
        """The columns that are in the files, and not in the names of folders."""
        return pa.schema([field for field in self.schema if field.name not in self.partition_by])

    def to_json(self) -> dict[str, Any]:
        """The metadata as it is stored."""
        return {
            "version": _VERSION,
            "format": self.format,
            "schema": base64.b64encode(self.schema.serialize()).decode(),
            "partition_by": list(self.partition_by),
            "options": self.options,
        }

    def to_footer(self) -> dict[bytes, str]:
        """The metadata as a Parquet or ORC file's key-value metadata."""
        return {_FOOTER_KEY: json.dumps(self.to_json())}


class Notes:
    """Finds the stored metadata that applies to input files, reading each _SUCCESS once.

    `follows` says whether the reader's own options let it use that metadata.
    """

    def __init__(self, follows: Callable[[OutputMetadata], bool]) -> None:
        self._follows = follows
        self._by_output: dict[tuple[str, object], dict[str | None, OutputMetadata]] = {}

    def about_each(self, files: Sequence[InputFile]) -> list[OutputMetadata | None]:
        """The metadata of each file of one listing. Only one part of each partition is opened."""
        groups = list(map(_group_of, files))
        asked = {group: file for group, file in zip(groups, files, strict=True) if group}
        if len(asked) > 1 and isinstance(files[0].location, Remote):
            self._about(next(iter(asked.values())))  # All threads would fetch the top _SUCCESS.
            found = dict(zip(asked, in_parallel(self._about, asked.values()), strict=True))
        else:
            found = {group: self._about(file) for group, file in asked.items()}
        return [found[group] if group else None for group in groups]

    def of_empty(self, output: str) -> OutputMetadata | None:
        """The metadata of an output folder that has no partitions."""
        return self._in(output).get(None)

    def _about(self, part: InputFile) -> OutputMetadata | None:
        # Each look may be a request, so the top _SUCCESS, which all partitions share, comes first.
        in_success = (self._in(top).get(partition_of(path)) for top, path in _outputs_above(part))
        if metadata := next(in_success):
            return metadata
        if metadata := _cached_footer(part, _connection_of(part.location)):
            return metadata if self._follows(metadata) else None
        return next(filter(None, in_success), None)

    def _in(self, output: str) -> dict[str | None, OutputMetadata]:
        key = output, _connection_of(output)
        if key not in self._by_output:
            self._by_output[key] = {
                partition: metadata
                for metadata, partitions in _read_success(inside(output, SUCCESS))
                if self._follows(metadata)
                for partition in partitions or [None]
            }
        return self._by_output[key]


def _connection_of(place: str) -> object:
    """Tells apart equal paths on different file systems."""
    return place.connection if isinstance(place, Remote) else None


def _group_of(file: InputFile) -> tuple[str, str] | None:
    """A key that is equal for files with the same metadata. None if mrfast did not name it."""
    folder, _, name = file.location.rpartition("/")
    part = PART.fullmatch(name)
    return (folder, name[part.end("number") :]) if part and part["extension"] else None


def _outputs_above(part: InputFile) -> list[tuple[str, str]]:
    """The folders that may be a part's output, from the top down, with its path in each."""
    places = [(parent_of(part.location), posixpath.basename(part.location))]
    while "=" in (name := posixpath.basename(places[0][0])):
        folder, path = places[0]
        places.insert(0, (parent_of(folder), f"{name}/{path}"))
    return places


def _read_success(success: str) -> list[tuple[OutputMetadata, list[Any]]]:
    content = b""
    with suppress(FileNotFoundError), open_input(InputFile(success, success, 0)) as file:
        content = file.read()
    with _reporting(success, "empty it to have types inferred"):
        return [(parsed_note(saved), partitions) for saved, partitions in parse_notes(content)]


@lru_cache(maxsize=1 << 14)
def _cached_footer(part: InputFile, connection: object) -> OutputMetadata | None:
    """A listed file that has changed is a different key."""
    return read_footer(part)


def read_footer(part: InputFile) -> OutputMetadata | None:
    """Reads the metadata in the footer of a Parquet or ORC part. None for any other file."""
    if not (read := _FOOTER_READERS.get(posixpath.splitext(part.location)[1])):
        return None
    with open_for_arrow(part) as file:
        try:
            footer, columns = read(file)
        except (pa.ArrowException, UnicodeDecodeError, OSError) as error:
            if getattr(error, "errno", None):
                raise InputError(f"cannot read {part.name!r}: {error}") from None
            return None  # The format's reader says what is wrong with the file.
    if _FOOTER_KEY not in footer:
        return None
    with _reporting(part.name, "write it again"):
        return _parsed_footer(footer[_FOOTER_KEY], columns)


def _parquet_footer(file: Any) -> tuple[Any, bytes]:
    """Its key-value metadata, and its encoded schema."""
    import pyarrow.parquet as pq

    footer = pq.read_metadata(file).metadata or {}
    return (footer, footer[b"ARROW:schema"]) if b"ARROW:schema" in footer else ({}, b"")


def _orc_footer(file: Any) -> tuple[Any, tuple[str, ...]]:
    """Its key-value metadata, and the names of its columns."""
    from pyarrow import orc

    opened = orc.ORCFile(file)
    return dict(opened.metadata.items()), tuple(opened.schema.names)


_FOOTER_READERS = {".parquet": _parquet_footer, ".orc": _orc_footer}


@lru_cache(maxsize=16)
def _parsed_footer(saved: bytes, file_schema: bytes | tuple[str, ...]) -> OutputMetadata | None:
    """Parses the metadata. None if it is for other columns, as when pyarrow has copied it."""
    metadata = parsed_note(json.loads(saved))
    if isinstance(file_schema, tuple):  # ORC's types differ from those that were written.
        return metadata if tuple(metadata.stored.names) == file_schema else None
    return metadata if metadata.stored.equals(_decoded_schema(file_schema)) else None


def parsed_note(saved: Any) -> OutputMetadata:
    """Parses metadata from the JSON values in which it is stored."""
    if saved["version"] not in (1, _VERSION):
        raise _LaterVersionError
    options = {name: saved["options"][name] for name in _OPTIONS[saved["format"]]}
    schema = _decoded_schema(saved["schema"])
    return OutputMetadata(saved["format"], schema, tuple(saved["partition_by"]), options)


def _decoded_schema(text: str | bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text, validate=True)))


class _LaterVersionError(ValueError):
    """The metadata has a version that this release does not know."""


@contextmanager
def _reporting(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except _LaterVersionError:
        raise InputError(f"{name} was written by a later mrfast; upgrade, or {remedy}") from None
    except (ValueError, LookupError, TypeError, OSError, pa.ArrowException):
        raise InputError(f"{name} is damaged; restore it, or {remedy}") from None
