"""Puts staged files into tables and directories, as steps of one change to the warehouse."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from mrfast.errors import OutputError
from mrfast.hive.warehouse import files
from mrfast.hive.warehouse.catalog import Catalog, is_absolute
from mrfast.hive.warehouse.definitions import PartitionValues, Table
from mrfast.hive.warehouse.journal import Change, Place
from mrfast.hive.warehouse.table_files import data_files, partition_name
from mrfast.io.filesystems.locations import is_hidden
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.writing.replacing import INCOMPLETE, PART, SUCCESS, Replacement

# Readers of such a table take its files from a log, and would never see ours.
_LOGS = ("_delta_log", ".hoodie", "_spark_metadata")


@dataclass
class _Folder:
    """What a statement does to one folder."""

    existing: Sequence[str]
    erased: Sequence[str] = ()
    added: dict[str, Place] = field(default_factory=dict)
    """Where each new file is staged, by its name."""


class Delivery:
    """Collects what one statement writes. It is made, and finished, under the warehouse's lock."""

    def __init__(self, catalog: Catalog, change: Change) -> None:
        self._catalog, self._change = catalog, change
        self._folders: dict[Place, _Folder] = {}
        self._tables: dict[object, Table] = {}
        self._partitions: dict[object, dict[PartitionValues, str]] = {}

    def to_table(
        self,
        table: Table,
        values: PartitionValues,
        staged: Sequence[Place],
        overwrite: bool,
        keeps_names: bool = False,
    ) -> None:
        """Adds files to a table, or to its partition that has these values, which may be new.

        They are numbered on from the folder's parts, unless it `keeps_names`.
        """
        self._tables[table.name] = table
        partitions = self._partitions.setdefault(table.name, dict(table.partitions))
        location = partitions.setdefault(values, partition_name(table, values)) if values else ""
        place = self._catalog.partition_folder(table, location)
        if overwrite and place in self._folders:
            raise OutputError(
                f"the statement both overwrites and fills {self._catalog.path(place)!r}"
            )
        if place not in self._folders:
            self._folders[place] = self._opened(place, overwrite, _is_own(table, location))
        folder = self._folders[place]
        taken = set(folder.existing).difference(folder.erased).union(folder.added)
        numbers = (int(part["number"]) for name in taken if (part := PART.fullmatch(name)))
        for number, file in enumerate(staged, max(numbers, default=-1) + 1):
            name = posixpath.basename(file.path)
            if not keeps_names:
                name = f"part-{number:05}{name[len(name.partition('.')[0]) :]}"
            taken.add(name := next(spare for spare in _copies(name) if spare not in taken))
            folder.added[name] = file

    def to_directory(self, place: Place, staged: Place) -> None:
        """Replaces a job's output with another, by the rules for any output."""
        path = self._catalog.path(place)
        if place in self._folders:
            raise OutputError(f"the statement writes {path!r} twice")
        existing, names = files.files_below(path), files.files_below(self._catalog.path(staged))
        Replacement(path, True).check(existing)
        Replacement(path, True).kept(existing, names)
        names.sort(key=lambda name: name == SUCCESS)
        self._folders[place] = _Folder(existing, existing, {name: staged / name for name in names})

    def finish(self) -> None:
        """Adds the steps to the change."""
        change = self._change
        for place, folder in self._folders.items():
            # Readers that do not know the journal refuse a folder while it has this marker.
            if needs_marker := len({*folder.erased, *folder.added}) > 1:
                change.write(place / INCOMPLETE, "")
            change.make_folder(place)
            for name in folder.erased:
                if name not in folder.added:
                    change.delete(place / name)
            for name, file in folder.added.items():
                change.move(file, place / name)
            if needs_marker:
                change.delete(place / INCOMPLETE)
        for key, table in self._tables.items():
            self._catalog.save(change, replace(table, partitions=self._partitions[key]))

    def _opened(self, place: Place, overwrite: bool, is_own: bool) -> _Folder:
        path = self._catalog.path(place)
        existing = files.files_below(path)
        if logged := [name for name in existing if name.startswith(_LOGS)]:
            raise OutputError(
                f"{path!r} lists its files in {logged[0]!r}, which mrfast does not update"
            )
        erased = data_files(path) if overwrite else []
        if erased and not is_own:
            _check_holds_only_rows(path, erased)
        # Hadoop would check a new file against the checksum of an old one that had its name.
        checksums = [name for name in existing if is_hidden(name) and name.endswith(".crc")]
        return _Folder(existing, [*erased, *checksums] if overwrite else [])


def _is_own(table: Table, location: str) -> bool:
    """Whether a folder is one that the warehouse has chosen, and not the script."""
    return not (is_absolute(table.location or "") or is_absolute(location))


def _check_holds_only_rows(path: str, names: Sequence[str]) -> None:
    """Refuses to empty a LOCATION that looks like more than a table, such as a home folder."""
    if nested := [name for name in names if "/" in name]:
        problem = f"it has files in subfolders, such as {nested[0]!r}"
    elif not isinstance(path, Remote) and os.path.samefile(path, "."):
        problem = "it is the current folder"
    else:
        return
    raise OutputError(
        f"{path!r} is not overwritten, since {problem}; give the table its own folder"
    )


def _copies(name: str) -> Iterator[str]:
    """A file's name, and then those that Hive tries when it is taken."""
    stem, dot, extensions = name.partition(".")
    yield name
    yield from (f"{stem}_copy_{number}{dot}{extensions}" for number in count(1))
