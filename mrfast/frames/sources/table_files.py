"""Lists the files of a table, with their writers' metadata and their key=value folders."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from mrfast.errors import InputError
from mrfast.frames.formats.format import TableFormat
from mrfast.frames.formats.metadata import Notes, OutputMetadata
from mrfast.io.reading.listing import InputFile, for_each_input, search
from mrfast.io.reading.spool import SavedStream
from mrfast.io.writing.partition_folders import keys_of
from mrfast.plan.flow import Runner


class Listed(NamedTuple):
    """One file of a table."""

    file: InputFile
    metadata: OutputMetadata | None
    keys: Mapping[str, str | None]
    """The values that all its rows share: those in its folders' names, and perhaps its own name."""


class Listing(NamedTuple):
    """What the paths held at one moment."""

    items: list[Listed]
    empty_outputs: list[OutputMetadata]
    """The notes of outputs that have no parts."""

    @property
    def files(self) -> list[InputFile]:
        return [item.file for item in self.items]

    @property
    def without_notes(self) -> list[InputFile]:
        """The files whose types must be inferred."""
        return [item.file for item in self.items if item.metadata is None]


def taken_name_error(place: str, column: str) -> InputError:
    """The error for a `file_column` that has the name of one of the table's own columns."""
    return InputError(f"{place} already has a column {column!r}; choose another file_column=")


class TableFiles:
    """The paths and globs of one table. A pipe among them is saved when it is first listed."""

    incidental = ("_saved", "_by_job")

    def __init__(
        self,
        format: TableFormat,
        names: tuple[str, ...],
        temp_dir: Callable[[], str],
        file_column: str | None,
    ) -> None:
        self._format, self.names, self.file_column = format, names, file_column
        self._saved = cache(lambda stream: SavedStream(stream, temp_dir()))
        self._by_job: WeakKeyDictionary[Runner, Listing] = WeakKeyDictionary()

    def listing(self) -> Listing:
        """Lists the files as they are now."""
        notes, listing = Notes(self._format.follows), Listing([], [])
        look_up = partial(search, skip_empty=self._format.columnar)
        for root, files in for_each_input(look_up, self.names):
            if not files and (metadata := notes.of_empty(root)):
                listing.empty_outputs.append(metadata)
            files = [self._saved(file).file if file.size is None else file for file in files]
            keys = (self._keys_of(file, root) for file in files)
            listing.items.extend(map(Listed, files, notes.about_each(files), keys))
        return listing

    def _keys_of(self, file: InputFile, root: str) -> dict[str, str | None]:
        keys = keys_of(file.name[len(root) :])
        if self.file_column in keys:
            raise taken_name_error(file.name, str(self.file_column))
        if self.file_column is not None:
            keys[self.file_column] = os.fsencode(file.name).decode(errors="backslashreplace")
        return keys

    def listing_for(self, runner: Runner) -> Listing:
        """One listing for each job, so that all its scans of the table see the same files."""
        if runner not in self._by_job:
            self._by_job[runner] = self.listing()
        return self._by_job[runner]
