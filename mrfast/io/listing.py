"""Expands paths, folders and globs into files."""

import errno
import glob
import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from mrfast.errors import InputError
from mrfast.io.locations import STANDARD_STREAM, Remote, is_hidden, locate, parent_of
from mrfast.io.replacing import INCOMPLETE, SUCCESS

# What these name depends on who asks, so a worker cannot open them.
_PRIVATE = ("/dev/std", "/dev/fd/", "/proc/")


class InputFile(NamedTuple):
    name: str
    """As the user spelt it."""
    location: str
    """An absolute path, or a `Remote`."""
    size: int | None
    """None for a stream, such as a pipe, which can be read only once."""


def matches(name: str) -> list[str]:
    """The files and folders that a name or a glob stands for."""
    name = locate(name)
    if name == STANDARD_STREAM or _exists(name):
        return [name]
    if not glob.has_magic(name):
        raise InputError(f"input {name!r} does not exist")
    if isinstance(name, Remote):
        found = [file.location for file in _remote_files(*split_glob(name))]
    else:
        found = glob.glob(name, recursive=True)
        root, patterns = split_glob(name)
        if not any(map(is_hidden, patterns)):
            found = [path for path in found if not is_hidden(path[len(root) :])]
    if not found:
        raise InputError(f"no file matches {name!r}")
    return found


def split_glob(name: str) -> tuple[str, list[str]]:
    """The folder in which a glob's search starts, and its pattern for each level below."""
    patterns: list[str] = []
    while glob.has_magic(name):
        patterns.insert(0, os.path.basename(name.rstrip("/")))
        name = parent_of(name)
    return name, patterns


def list_files(names: Iterable[str]) -> list[InputFile]:
    """The files in argument order, then in order of path. Folders are searched to any depth."""
    return [file for name in names for file in search(name)[1]]


def search(name: str) -> tuple[str, list[InputFile]]:
    """The files of one name, and what their names all start with: the name, less any glob."""
    name = locate(name)
    literal = not glob.has_magic(name) or _exists(name)
    root, patterns = (name, []) if literal else split_glob(name)
    if isinstance(name, Remote):
        if not (files := _remote_files(root, patterns)):
            matches(name)  # It raises, unless this is an empty folder.
        return root, files
    try:
        # A `**` matches both a folder and the files in it.
        found = {file.location: file for path in matches(name) for file in _files_at(path)}
    except OSError as error:
        raise InputError(f"cannot read {error.filename!r}: {error.strerror}") from None
    return root, sorted(found.values())


def _exists(name: str) -> bool:
    if not isinstance(name, Remote):
        return os.path.lexists(name)
    from mrfast.io import remote

    try:
        return remote.exists(name)
    except OSError as error:
        raise InputError(f"cannot read {name!r}: {error}") from None


def _remote_files(root: str, patterns: list[str]) -> list[InputFile]:
    from mrfast.io import remote

    assert isinstance(root, Remote)
    try:
        if not patterns and (info := remote.status(root)).is_file:
            return [InputFile(str(root), root, info.size)]
        sizes = {name: info.size for name, info in remote.files_under(root).items()}
    except OSError as error:
        raise InputError(f"cannot read {root!r}: {error}") from None
    found = sorted(remote.matching(sizes, patterns))
    for marker in (name for name in sizes if os.path.basename(name) == INCOMPLETE):
        output = marker.removesuffix(INCOMPLETE)
        if output + SUCCESS not in sizes and any(name.startswith(output) for name in found):
            raise InputError(
                f"{root / output!r} is incomplete: a job is committing it, or stopped while it "
                "was; run that job again"
            )
    return [InputFile(str(root / name), root / name, sizes[name]) for name in found]


def _files_at(path: str) -> list[InputFile]:
    if path == STANDARD_STREAM:
        return [InputFile(path, path, None)]
    status, location = os.stat(path), os.path.abspath(path)
    if stat.S_ISDIR(status.st_mode):
        return _files_in(path, location, status, frozenset())
    return [_file(path, location, status)]


def _files_in(
    folder: str, location: str, status: os.stat_result, above: frozenset[tuple[int, int]]
) -> list[InputFile]:
    if (identity := (status.st_dev, status.st_ino)) in above:
        raise OSError(errno.ELOOP, "it links to a folder that holds it", folder)
    files: list[InputFile] = []
    folder, location = os.path.join(folder, ""), os.path.join(location, "")
    for name in sorted(os.listdir(folder)):
        if not is_hidden(name):
            status = os.stat(path := folder + name)
            if stat.S_ISDIR(status.st_mode):
                files += _files_in(path, location + name, status, above | {identity})
            else:
                files.append(_file(path, location + name, status))
    return files


def _file(path: str, location: str, status: os.stat_result) -> InputFile:
    regular = stat.S_ISREG(status.st_mode) and not location.startswith(_PRIVATE)
    return InputFile(path, location, status.st_size if regular else None)
