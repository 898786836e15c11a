"""Finds the files of a remote input, with the version of each."""

import heapq
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, takewhile
from posixpath import join
from typing import Any

from mrfast.io.filesystems import remote
from mrfast.io.filesystems.backoff import is_transient
from mrfast.io.filesystems.globs import matching, may_hold_matches
from mrfast.io.filesystems.locations import folders_above
from mrfast.io.filesystems.remote_path import FileStatus, Remote
from mrfast.io.reading import markers

FINGERPRINTED_FILES = 32
"""How many of an input's newest files may grow during a job, where appending is possible."""

_FRESH_SECONDS = 5


Found = list[tuple[Remote, FileStatus, str]]
"""Files, each with its status and its fingerprint, which is empty if it needs none."""


def glob_matches(root: str, patterns: list[str]) -> list[Remote]:
    """Returns the files below `root` that match the patterns."""
    assert isinstance(root, Remote)
    return [root / name for name in _matching_files(_listing(root, patterns), patterns)]


def search(root: Remote, patterns: list[str]) -> Found:
    """Lists the files at or below `root` that match the patterns, in order of path."""
    named = None if patterns else remote.patiently(remote.status, root)
    # An object store may have an empty object with the name of a folder.
    may_be_folder = not (named and named.is_file) or (
        not named.size and remote.is_object_store(root)
    )
    listed = _listing(root, patterns) if may_be_folder else {}
    if named and named.is_file and not any(info.is_file for info in listed.values()):
        markers.check_named_file(root, _RemoteFolders())
        return _versions({root: named})
    folders = _RemoteFolders(root, listed)
    names = sorted(set(_matching_files(listed, patterns)) - folders.subfolders)
    if names:
        holding = dict.fromkeys(name.rpartition("/")[0] for name in names)
        markers.check_folders((root / name for name in holding), root, folders)
    elif named:
        # A job that fails leaves its output folder behind, empty.
        markers.check_empty(root, folders, may_be_bare=False)
    return _versions({root / name: listed[name] for name in names})


def _listing(root: Remote, patterns: list[str]) -> dict[str, FileStatus]:
    """Lists what a glob can match, and the folders on the way there, by relative path.

    It goes down one level at a time, for as long as that rules folders out. Then it lists all that
    is below the remaining ones, which an object store does in few requests.
    """
    enters = partial(may_hold_matches, patterns=patterns)

    def children(folder: str) -> list[tuple[str, FileStatus]]:
        found = remote.patiently(remote.children, root / folder)
        return [(join(folder, name), info) for name, info in found]

    def descendants(folder: str) -> list[tuple[str, FileStatus]]:
        found = remote.patiently(
            remote.entries_under, root / folder, lambda name: enters(join(folder, name))
        )
        return [(join(folder, name), info) for name, info in found.items()]

    folders, listed = [""], dict[str, FileStatus]()
    for _ in takewhile(lambda pattern: pattern != "**", patterns):
        level = list(chain(*remote.in_parallel(children, folders)))
        subfolders = [name for name, info in level if info.is_folder]
        entered = list(filter(enters, subfolders))
        if len(entered) > max(remote.REQUESTS_AT_ONCE, len(subfolders) // 2):
            break
        listed.update(level)
        folders = entered
    listed.update(chain(*remote.in_parallel(descendants, folders)))
    return listed


def _matching_files(listed: Mapping[str, FileStatus], patterns: list[str]) -> Iterable[str]:
    return matching((name for name, info in listed.items() if info.is_file), patterns)


def _versions(found: Mapping[Remote, FileStatus]) -> Found:
    def fingerprint(place: Remote) -> str:
        # A file that cannot be read is reported by the task that needs it, if any does.
        with suppress(OSError, ValueError), remote.RemoteFile(place) as file:
            return file.fingerprint(found[place].size or 0)
        return ""

    chosen = _to_fingerprint(found)
    tags = dict(zip(chosen, remote.in_parallel(fingerprint, chosen), strict=True))
    return [(at, info, tags.get(at, "")) for at, info in found.items()]


def _to_fingerprint(found: Mapping[Remote, FileStatus]) -> list[Remote]:
    """Chooses the files that size and time alone may not identify. Each costs a request."""
    times = {at: info.modified for at, info in found.items() if info.size is not None}
    # Times are in whole seconds, so a fresh file can be replaced by one of the same time.
    now = time.time()
    chosen = {place for place in times if now - times[place] < _FRESH_SECONDS}
    chosen = {place for place in chosen if not found[place].block_size}  # HDFS's are exact.
    if times and not remote.is_object_store(next(iter(times))):
        chosen.update(heapq.nlargest(FINGERPRINTED_FILES, times, times.__getitem__))
    return sorted(chosen)


class _RemoteFolders:
    """Implements `markers.Folders` from the listing of `root`, with requests for other paths."""

    def __init__(self, root: Remote | None = None, listed: Iterable[str] = ()) -> None:
        self._root, self._listed = root, set(listed)
        self.subfolders = {folder for path in self._listed for folder in folders_above(path)}

    def exists(self, path: str) -> bool:
        if self._root is not None and path.startswith(f"{self._root}/"):
            relative = path[len(self._root) + 1 :]
            return relative in self._listed or relative in self.subfolders
        return bool(_if_allowed(remote.exists, path))

    def names_in(self, folder: str) -> list[str]:
        if folder == self._root:
            return [path.partition("/")[0] for path in self._listed]
        if isinstance(folder, Remote) and "/" not in folder.path:
            return []  # On an object store, this would be another bucket.
        return _if_allowed(remote.names_in, folder) or []


def _if_allowed(request: Any, place: str) -> Any:
    """Makes a request, or returns None if it is denied: users may have access to only the input."""
    assert isinstance(place, Remote)
    try:
        return remote.patiently(request, place)
    except OSError as error:
        if is_transient(error):
            raise
        return None
