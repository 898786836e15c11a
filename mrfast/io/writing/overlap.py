"""Refuses an output that would replace, or land among, the files that its own job reads."""

import os
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from mrfast.errors import InputError, OutputError
from mrfast.io.filesystems.locations import STANDARD_STREAM
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import list_files

_OBJECT_STORES = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "abfs"}


def refuse_overlap(output: str, inputs: Collection[str]) -> None:
    """Raises if the output contains, or lies in, an input. Links and wrappers are resolved."""
    store, path = _resolved(output)
    for name in inputs:
        input_store, input_path = _resolved(name)
        if input_store != store:
            continue
        if _is_within(path, input_path) or _is_within(input_path, path):
            raise OutputError(f"the output {output!r} overlaps the input {name!r}")
    if store is None and os.path.isdir(path):
        _refuse_links_into(output, path, inputs)


def path_within(output: str, name: str) -> str | None:
    """Returns a file, folder or glob's path relative to the output, or None if it is elsewhere."""
    (store, folder), (input_store, path) = _resolved(output), _resolved(name)
    is_inside = store == input_store and _is_within(path, folder)
    return path[len(folder) :].lstrip("/") if is_inside else None


def _refuse_links_into(output: str, path: str, inputs: Collection[str]) -> None:
    """Raises if an input folder reaches the output through a link or a second mount."""
    target, cleared = os.stat(path), {"/"}
    for file in _local_files(inputs):
        folder = os.path.dirname(os.path.realpath(file) if os.path.islink(file) else file)
        if folder in cleared:
            continue
        above = os.path.realpath(folder)
        while above not in cleared:
            with suppress(OSError):
                if os.path.samestat(os.stat(above), target):
                    raise OutputError(f"the output {output!r} overlaps the input {file!r}")
            cleared.add(above)
            above = os.path.dirname(above)
        cleared.add(folder)


def _local_files(inputs: Collection[str]) -> Iterator[str]:
    for store, path in map(_resolved, inputs):
        if store is None and not os.path.isdir(path):
            yield path
        elif store is None:
            with suppress(InputError):  # The job reports it, if it does read this folder.
                yield from (file.location for file in list_files([path]))


def _resolved(name: str) -> tuple[Any, str]:
    """Returns a name's store, which is None for this machine, and its full path there."""
    if isinstance(name, Remote):
        return _unwrapped(name.filesystem, name.path)
    return None, os.path.realpath("/dev/stdin" if name == STANDARD_STREAM else name)


def _unwrapped(filesystem: Any, path: str) -> tuple[Any, str]:
    """Resolves a path through pyarrow or fsspec wrappers to the underlying store and path.

    All connections to one kind of object store count as one, since other options or credentials
    may well reach the same bucket.
    """
    if hasattr(filesystem, "base_fs"):
        return _unwrapped(filesystem.base_fs, posixpath.join(filesystem.base_path, path))
    if wrapped := getattr(getattr(filesystem, "handler", None), "fs", None):
        return _unwrapped(wrapped, path)
    kinds = getattr(filesystem, "type_name", None) or filesystem.protocol
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if kind == "dir":
            return _unwrapped(filesystem.fs, posixpath.join(filesystem.path, path.lstrip("/")))
        if kind in ("local", "file"):
            return None, os.path.realpath(path)
        if kind == "hdfs-native":
            return filesystem.address, posixpath.normpath(f"/{path.lstrip('/')}").strip("/")
        if kind in _OBJECT_STORES:
            return _OBJECT_STORES[kind], path.strip("/")
    return filesystem, path.strip("/")


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")
