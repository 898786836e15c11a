"""Expands paths, folders and globs into files."""

import errno
import glob
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrfast.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

STANDARD_STREAM = "-"


class InputFile(NamedTuple):
    name: str
    """As the user spelt it."""
    location: str
    size: int | None
    """None for a stream, such as a pipe, which can be read only once."""


def as_names(paths: Paths) -> tuple[str, ...]:
    if isinstance(paths, str | bytes | os.PathLike):
        return (os.fsdecode(paths),)
    return tuple(map(os.fsdecode, paths))


def matches(name: str) -> list[str]:
    """The files and folders that a name or a glob stands for."""
    if name == STANDARD_STREAM or os.path.lexists(name):
        return [name]
    if not glob.has_magic(name):
        raise InputError(f"input {name!r} does not exist")
    found = glob.glob(name, recursive=True)
    fixed = next(at for at, part in enumerate(name.split(os.sep)) if glob.has_magic(part))
    patterns = name.split(os.sep)[fixed:]
    if not any(map(_is_hidden, patterns)):
        found = [path for path in found if not any(map(_is_hidden, path.split(os.sep)[fixed:]))]
    if not found:
        raise InputError(f"no file matches {name!r}")
    return found


def list_files(names: Iterable[str]) -> list[InputFile]:
    """The files in argument order, then in order of path. Folders are searched to any depth."""
    files: list[InputFile] = []
    try:
        for name in names:
            # A `**` matches both a folder and the files in it.
            found = {file.location: file for path in matches(name) for file in _files_at(path)}
            files += sorted(found.values())
    except OSError as error:
        raise InputError(f"cannot read {error.filename!r}: {error.strerror}") from None
    return files


def _files_at(path: str, above: frozenset[tuple[int, int]] = frozenset()) -> Iterator[InputFile]:
    if path == STANDARD_STREAM:
        yield InputFile(path, path, None)
        return
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        identity = status.st_dev, status.st_ino
        if identity in above:
            raise OSError(errno.ELOOP, "it links to a folder that holds it", path)
        for name in os.listdir(path):
            if not _is_hidden(name):
                yield from _files_at(os.path.join(path, name), above | {identity})
        return
    location = os.path.abspath(path)
    # What /dev/stdin and /proc/self name depends on who asks, so a worker cannot open them.
    private = location.startswith(("/dev/std", "/dev/fd/", "/proc/"))
    regular = stat.S_ISREG(status.st_mode) and not private
    yield InputFile(path, location, status.st_size if regular else None)


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))
