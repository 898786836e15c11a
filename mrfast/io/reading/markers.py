"""Refuses input folders that would give wrong rows, judging by their marker files.

One kind is an output that is half committed. The other is a table with a transaction log, which
keeps the files of deleted and updated rows until it is vacuumed.
"""

import posixpath
from collections.abc import Iterable, Iterator
from typing import Protocol

from mrfast.errors import InputError
from mrfast.io.filesystems.locations import inside, is_hidden, parent_of
from mrfast.io.writing.replacing import INCOMPLETE, SUCCESS

_TABLE_MARKERS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    ".hoodie_partition_metadata": "a Hudi",
}
_ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_STAGING = ("_mrfast-", "_temporary")


class Folders(Protocol):
    """The file system operations that these checks need."""

    def exists(self, path: str) -> bool: ...

    def names_in(self, folder: str) -> Iterable[str]:
        """Returns the names in a folder, or none if there is no such folder."""


def check_folders(holding_files: Iterable[str], root: str, folders: Folders) -> None:
    """Checks the folders in which a search from `root` has found files, and those above them."""
    for folder in _with_parents(holding_files, root):
        _check_committed(folder, folders)
        for marker, kind in _TABLE_MARKERS.items():
            if folders.exists(inside(folder, marker)):
                raise _logged_table(folder, kind)
        if posixpath.basename(folder) == "data":
            metadata = folders.names_in(inside(table := parent_of(folder), "metadata"))
            if any(name.endswith(_ICEBERG_METADATA) for name in metadata):
                raise _logged_table(table, "an Iceberg")


def check_named_file(path: str, folders: Folders) -> None:
    """Refuses a part of an unfinished output. A table's files may be named one by one."""
    if posixpath.basename(path).startswith("part-"):
        for folder in _with_parents([parent := parent_of(path)], parent):
            _check_committed(folder, folders)


def check_empty(folder: str, folders: Folders, may_be_bare: bool) -> None:
    """Checks a folder with no data files. It needs a _SUCCESS, unless it `may_be_bare`."""
    _check_committed(folder, folders)
    names = list(folders.names_in(folder))
    if SUCCESS not in names and (not may_be_bare or any(n.startswith(_STAGING) for n in names)):
        raise InputError(
            f"{folder!r} has no data files and no {SUCCESS}: "
            "the job that writes it has failed, or is still running"
        )


def _with_parents(folders: Iterable[str], root: str) -> Iterator[str]:
    """Yields each folder and its parents, up to `root` and on past any key=value folders."""
    seen: set[str] = set()
    for folder in folders:
        while folder not in seen:
            seen.add(folder)
            yield folder
            name = posixpath.basename(folder)
            if not is_hidden(name) and (len(folder) > len(root) or "=" in name):
                folder = parent_of(folder)


def _check_committed(folder: str, folders: Folders) -> None:
    if folders.exists(inside(folder, INCOMPLETE)) and not folders.exists(inside(folder, SUCCESS)):
        raise InputError(
            f"{folder!r} is incomplete: a job is committing it, or stopped while it was; "
            "run that job again"
        )


def _logged_table(folder: str, kind: str) -> InputError:
    return InputError(
        f"{folder!r} belongs to {kind} table, whose folders also hold deleted rows; "
        "export the table, or pass a list of its current files"
    )
