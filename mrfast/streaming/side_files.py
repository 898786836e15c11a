"""Reads what -files and -archives name, as entries that can be laid out on any worker."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import chain
from typing import IO, Any, NamedTuple

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.io.filesystems.locations import is_local
from mrfast.io.hadoop import input_names
from mrfast.io.reading.listing import list_files, matches
from mrfast.io.reading.opening import open_input

Entry = tuple[str, str, Any]
"""An action, a relative path and its data. Actions are "folder", "link", "write" and "append"."""


class SideFile(NamedTuple):
    """A file, folder or archive that is to appear in each task's folder."""

    path: str
    name: str
    """In the task's folder."""
    is_archive: bool


def side_files(
    arguments: Iterable[str], file_system: str = "", *, archives: bool = False
) -> Iterator[SideFile]:
    """Parses comma-separated lists of `path` or `path#name`, and expands their globs."""
    for item in (item for argument in arguments for item in argument.split(",") if item):
        pattern, _, alias = item.partition("#")
        found = (path for glob in input_names(pattern, file_system) for path in matches(glob))
        for path in sorted(found):
            name = posixpath.normpath(alias or os.path.basename(os.path.abspath(path)))
            if "/" in name or name in (".", ".."):
                raise InputError(f"the name {alias!r} after # must be a plain file name")
            yield SideFile(path, name, archives)


def without_clashes(*groups: Iterable[SideFile]) -> list[SideFile]:
    """Merges lists of side files. Two different files with one name are an error."""
    found: dict[str, SideFile] = {}
    for side in chain(*groups):
        if (first := found.setdefault(side.name, side)) != side:
            raise InputError(
                f"{first.path!r} and {side.path!r} would both be {side.name!r} in the task's "
                "folder; give one another name with #name"
            )
    return list(found.values())


def entries(sides: Iterable[SideFile]) -> Iterator[Entry]:
    """Reads the side files, and yields the entries that recreate them."""
    for side in sides:
        if side.is_archive:
            yield "folder", side.name, None
            yield from _unpacked(side)
        else:
            yield from _copied(side.path, side.name)


def _copied(path: str, name: str) -> Iterator[Entry]:
    # Listing a folder as an input would leave out __init__.py.
    if is_local(path) and os.path.isdir(path):
        yield "folder", name, None
        for child in sorted(os.listdir(path)):
            yield from _copied(os.path.join(path, child), f"{name}/{child}")
        return
    for file in list_files([path]):
        with open_input(file) as content:
            yield from _written(name + file.name.removeprefix(path.rstrip("/")), content)


def _unpacked(archive: SideFile) -> Iterator[Entry]:
    import tarfile
    import zipfile
    import zlib

    files = list_files([archive.path])
    if [file.name for file in files] != [archive.path]:
        raise InputError(f"the archive {archive.path!r} is a folder; ship it with -files")
    unpack = _from_zip if archive.path.lower().endswith((".zip", ".jar")) else _from_tar
    try:
        with open_input(files[0]) as raw:
            content = BufferedReader(raw, MB)  # It closes the file when it is collected.
            for action, member, data in unpack(content):
                place = posixpath.normpath(posixpath.join(archive.name, member))
                if place.partition("/")[0] != archive.name:
                    raise InputError(
                        f"the archive {archive.path!r} holds {member!r}, "
                        "which would land outside its folder"
                    )
                yield action, place, data
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError):
        raise InputError(f"{archive.path!r} is not a whole zip, jar or tar archive") from None


def _from_zip(file: IO[bytes]) -> Iterator[Entry]:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.is_dir():
                yield "folder", member.filename, None
            elif stat.S_ISLNK(member.external_attr >> 16):
                yield "link", member.filename, os.fsdecode(archive.read(member))
            else:
                with archive.open(member) as content:
                    yield from _written(member.filename, content)


def _from_tar(file: IO[bytes]) -> Iterator[Entry]:
    import tarfile

    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            if member.isdir():
                yield "folder", member.name, None
            elif member.issym():
                yield "link", member.name, member.linkname
            elif content := archive.extractfile(member):
                yield from _written(member.name, content)


def _written(path: str, content: IO[bytes]) -> Iterator[Entry]:
    yield "write", path, content.read(MB)
    while more := content.read(MB):
        yield "append", path, more
