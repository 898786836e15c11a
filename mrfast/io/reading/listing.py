"""Expands paths, folders and globs into files, and records which version of each it has seen."""

import errno
import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from operator import attrgetter
from typing import NamedTuple, TypeVar

from mrfast.errors import InputError
from mrfast.io.filesystems.fingerprints import local_fingerprint
from mrfast.io.filesystems.globs import local_matches, split_glob
from mrfast.io.filesystems.locations import STANDARD_STREAM, is_hidden, locate
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading import markers

T = TypeVar("T")

FINGERPRINTED_FILES = 1000
"""How many of an input's newest files may grow during a job. Listing reads a little of each."""

# These paths mean something else in each process, so the driver reads them as streams.
_PRIVATE = ("/dev/std", "/dev/fd/", "/proc/", "/sys/")


class MissingInputError(InputError):
    """No file has the name or matches the glob. Other listing failures are plain InputErrors."""


class InputFile(NamedTuple):
    """A file as it was when it was listed. `mrfast.io.reading.opening` checks that it still is."""

    name: str
    """As the user spelt it."""
    location: str
    """An absolute path, or a `Remote`."""
    size: int | None
    """None for a stream, such as a pipe, which can be read only once."""
    modified: int | None = None
    """Its modification time. None for a stream or a file that was not listed: it is not checked."""
    inode: int = 0
    fingerprint: str = ""
    """An ETag, or a checksum of its ends. Only the newest files of an input have one."""
    block_size: int = 0
    """The size of the blocks in which HDFS stores it. Elsewhere it is 0."""


def matches(name: str) -> list[str]:
    """Returns the files and folders that a name or glob matches. Raises if there are none."""
    name = locate(name)
    with _reporting(name):
        if _exists(name):
            return [name]
        if not glob.has_magic(name):
            raise MissingInputError(f"input {name!r} does not exist")
        if isinstance(name, Remote):
            from mrfast.io.reading import remote_listing

            found: list[str] = [*remote_listing.glob_matches(*split_glob(name))]
        else:
            found = local_matches(name)
    if not found:
        raise MissingInputError(f"no file matches {name!r}")
    return found


def list_files(names: Iterable[str]) -> list[InputFile]:
    """Lists files in argument order, then by path. Folders are searched to any depth."""
    return [file for _, files in for_each_input(search, names) for file in files]


def for_each_input(look_up: Callable[[str], T], names: Iterable[str]) -> list[T]:
    """Calls `look_up` on each name. Remote ones each wait for requests, so they go in parallel."""
    names = list(names)
    if sum(isinstance(name, Remote) for name in names) < 2:
        return list(map(look_up, names))
    from mrfast.io.filesystems.remote import in_parallel

    return in_parallel(look_up, names)


def search(name: str, skip_empty: bool = False) -> tuple[str, list[InputFile]]:
    """Lists the files of one input. Returns its root (the name up to any glob) and the files.

    `skip_empty` leaves out files of no bytes, unless there are no others.
    """
    name = locate(name)
    with _reporting(name):
        literal = not glob.has_magic(name) or _exists(name)
        root, patterns = (name, []) if literal else split_glob(name)
        if isinstance(root, Remote):
            from mrfast.io.reading import remote_listing

            files = [
                InputFile(str(at), at, info.size, info.modified, 0, fingerprint, info.block_size)
                for at, info, fingerprint in remote_listing.search(root, patterns)
            ]
            if not files:
                matches(name)  # It raises, unless this is an empty folder.
        else:
            files = _search_locally(name, root)
    if skip_empty:
        files = [file for file in files if file.size != 0] or files
    return root, files


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    """Turns an OSError into an InputError."""
    try:
        yield
    except OSError as error:
        if isinstance(name, Remote):
            raise InputError(f"cannot read {name!r}: {error}") from None
        raise InputError(f"cannot read {error.filename or name!r}: {error.strerror}") from None


def _exists(name: str) -> bool:
    if not isinstance(name, Remote):
        return name == STANDARD_STREAM or os.path.lexists(name)
    from mrfast.io.filesystems import remote

    return remote.patiently(remote.exists, name)


class _LocalFolders:
    """Implements `markers.Folders` for the local file system."""

    def exists(self, path: str) -> bool:
        return os.access(path, os.F_OK)

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder) if os.access(os.path.join(folder, ""), os.R_OK) else []


def _search_locally(name: str, root: str) -> list[InputFile]:
    if name == STANDARD_STREAM:
        return [InputFile(name, name, None)]
    # A `**` can reach one file by several ways.
    found = {file.location: file for path in matches(name) for file in _files_at(path)}
    top = os.path.abspath(root)
    if top in found:
        markers.check_named_file(top, _LocalFolders())
    elif found:
        folders = dict.fromkeys(path.rpartition("/")[0] or "/" for path in found)
        markers.check_folders(folders, top, _LocalFolders())
    else:
        for folder in matches(name):
            markers.check_empty(folder, _LocalFolders(), may_be_bare=True)
    regular = [file for file in found.values() if file.size is not None]
    for file in sorted(regular, key=attrgetter("modified"), reverse=True)[:FINGERPRINTED_FILES]:
        # A file that cannot be read is reported by the task that needs it, if any does.
        with suppress(OSError), FileIO(file.location, "rb") as opened:
            ends = local_fingerprint(opened.fileno(), file.size or 0)
            found[file.location] = file._replace(fingerprint=ends)
    return sorted(found.values())


def _files_at(path: str) -> list[InputFile]:
    status, location = os.stat(path), os.path.abspath(path)
    if stat.S_ISDIR(status.st_mode):
        return _files_in(path, location, status, frozenset())
    return [_file(path, location, status)]


def _files_in(
    folder: str, location: str, status: os.stat_result, above: frozenset[tuple[int, int]]
) -> list[InputFile]:
    """Lists a folder recursively. `above` identifies its ancestors, to detect link cycles."""
    if (identity := (status.st_dev, status.st_ino)) in above:
        raise OSError(errno.ELOOP, "it links to a folder that holds it", folder)
    files: list[InputFile] = []
    folder, location = os.path.join(folder, ""), os.path.join(location, "")
    for name in sorted(os.listdir(folder)):
        if not is_hidden(name):
            entry = os.stat(path := folder + name)
            if stat.S_ISDIR(entry.st_mode):
                files += _files_in(path, location + name, entry, above | {identity})
            else:
                files.append(_file(path, location + name, entry))
    # If the folder was swapped meanwhile, the names listed may be only some of the new files.
    if not os.path.samestat(status, os.stat(folder)):
        raise OSError(errno.ESTALE, "it was replaced while it was being listed", folder)
    return files


def _file(path: str, location: str, status: os.stat_result) -> InputFile:
    if not stat.S_ISREG(status.st_mode) or location.startswith(_PRIVATE):
        return InputFile(path, location, None)
    return InputFile(path, location, status.st_size, status.st_mtime_ns, status.st_ino)
