"""What a Frame's writer leaves in _SUCCESS, so that its output reads back with the same types."""

import base64
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.locations import Remote, inside, parent_of
from mrfast.io.reading import open_input
from mrfast.io.replacing import SUCCESS, parse_notes

_VERSION = 1
"""Raised only for a change that earlier releases would misread. They ignore new keys."""

_OPTIONS = {"parquet": (), "json": (), "csv": ("delimiter", "header")}
_OUR_PART = re.compile(r"part-\d{5,}\.")


class Note(NamedTuple):
    format: str
    schema: pa.Schema
    partition_by: tuple[str, ...]
    options: dict[str, Any]

    @property
    def stored(self) -> pa.Schema:
        """The columns that are in the files, and not in the names of folders."""
        return pa.schema([field for field in self.schema if field.name not in self.partition_by])

    def to_json(self) -> dict[str, Any]:
        schema = base64.b64encode(self.schema.serialize()).decode()
        return {"version": _VERSION, **self._asdict(), "schema": schema}


class Notes:
    """Finds the notes that a reader `follows`, reading each _SUCCESS once."""

    def __init__(self, follows: Callable[[Note], bool]) -> None:
        self._follows = follows
        self._by_output: dict[tuple[str, int], dict[str | None, Note]] = {}

    def about(self, file: InputFile) -> Note | None:
        if not _OUR_PART.match(posixpath.basename(file.location)):
            return None
        places = [(parent_of(file.location), "")]
        while "=" in (name := posixpath.basename(places[0][0])):
            output, folder = places[0]
            places.insert(0, (parent_of(output), f"{name}/{folder}".rstrip("/")))
        # From the top down, since each look may be a request, and all folders share the top's.
        return next(filter(None, (self._in(output).get(folder) for output, folder in places)), None)

    def of_empty(self, output: str) -> Note | None:
        return self._in(output).get(None)

    def _in(self, output: str) -> dict[str | None, Note]:
        key = output, id(output.connection) if isinstance(output, Remote) else 0
        if key not in self._by_output:
            self._by_output[key] = {
                folder: note
                for note, folders in _read(inside(output, SUCCESS))
                if self._follows(note)
                for folder in folders or [None]
            }
        return self._by_output[key]


def _read(success: str) -> list[tuple[Note, list[Any]]]:
    content = b""
    with suppress(FileNotFoundError), open_input(InputFile(success, success, 0)) as file:
        content = file.read()
    try:
        return [(_parsed(saved, success), list(folders)) for saved, folders in parse_notes(content)]
    except (ValueError, LookupError, TypeError, OSError):
        raise InputError(f"{success} is damaged; without it, types are inferred") from None


def _parsed(saved: Any, success: str) -> Note:
    if saved["version"] != _VERSION:
        raise InputError(
            f"{success} was written by a later mrfast; upgrade, or remove it to have types inferred"
        )
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved["schema"], validate=True)))
    options = {name: saved["options"][name] for name in _OPTIONS[saved["format"]]}
    return Note(saved["format"], schema, tuple(saved["partition_by"]), options)
