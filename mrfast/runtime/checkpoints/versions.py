"""Finds the present version of what lies outside a plan: files, folders, modules and packages."""

import hashlib
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from mrfast.context import KB, MB
from mrfast.errors import InputError
from mrfast.installation import is_library
from mrfast.io.filesystems.locations import is_hidden
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile, list_files

MISSING = "missing"

# Up to these sizes the content is compared, so that writing the same bytes again is no change.
_SMALL_FILE = 64 * KB
_SMALL_INPUT, _FEW_FILES = 16 * MB, 1000


def of_inputs(names: Sequence[str]) -> dict[str, str | None]:
    """Returns a hash of each input's files. It is None for a stream, which has no version."""
    listed = [list_files([name]) for name in names]
    local = [file for files in listed for file in files if not isinstance(file.location, Remote)]
    is_small = len(local) <= _FEW_FILES and sum(file.size or 0 for file in local) <= _SMALL_INPUT
    found: dict[str, str | None] = {}
    for name, files in zip(names, listed, strict=True):
        # Inputs on two file systems may have one name, so an earlier hash is folded in.
        if (earlier := found.get(name, "")) is None or any(file.size is None for file in files):
            found[name] = None
        elif isinstance(name, Remote):
            found[name] = of_value([earlier, *_of_remote_files(name, files)])
        else:
            most_hashed = _SMALL_INPUT if is_small else 0
            found[name] = of_value(
                [earlier, *((f.name, of_file(f.location, most_hashed)) for f in files)]
            )
    return found


def of_file(path: str, most_hashed: float = _SMALL_FILE) -> str:
    """Returns a hash of a small file. For a larger one, it is what any write would change."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > most_hashed:
            # No program can set the time of the last change of status, as it can the other.
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return MISSING


def of_source(path: str) -> str:
    """Returns a hash of a module's file, which is the same for a copy on another node."""
    return of_file(path, float("inf"))


def of_module(name: str) -> str:
    """Returns the version of the module that this name imports."""
    with suppress(ImportError, ValueError, AttributeError):
        if path := getattr(sys.modules.get(name), "__file__", None) or find_spec(name).origin:  # type: ignore[union-attr]
            return of_source(path)
    return MISSING


def of_folder(path: str) -> str:
    """Returns a hash of the names in a folder."""
    try:
        return of_value(sorted(name for name in os.listdir(path) if not is_hidden(name)))
    except (OSError, ValueError):
        return MISSING


def of_value(value: object) -> str:
    """Returns a hash of plain data."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def installed_packages() -> set[str]:
    """Returns the name and version of each package, as in "numpy-2.1.0"."""
    found = set()
    for folder in filter(is_library, sys.path):
        with suppress(OSError):
            names = map(os.path.splitext, os.listdir(folder))
            found |= {name for name, kind in names if kind in (".dist-info", ".egg-info")}
    return found


def _of_remote_files(name: str, files: Sequence[InputFile]) -> list[str]:
    from mrfast.io.filesystems import remote

    def version(file: InputFile) -> str:
        assert isinstance(file.location, Remote) and file.size is not None
        with remote.RemoteFile(file.location) as opened:
            return f"{file.name} {file.size} {file.modified} {opened.fingerprint(file.size)}"

    try:
        return remote.in_parallel(version, files)
    except OSError as error:
        raise InputError(f"cannot read {name!r}: {error}") from None
