"""Matches globs level by level, against local folders or against a remote listing."""

import fnmatch
import glob
import os
from collections.abc import Iterable, Iterator, Sequence

from mrfast.io.filesystems.locations import is_hidden, parent_of


def split_glob(name: str) -> tuple[str, list[str]]:
    """Splits a glob into the folder where the search starts and a pattern for each level."""
    patterns: list[str] = []
    while glob.has_magic(name):
        patterns.insert(0, os.path.basename(name.rstrip("/")))
        name = parent_of(name)
    return name, patterns


def local_matches(name: str) -> list[str]:
    """Returns the local files and folders that match a glob.

    `glob.glob` would pass over a folder that it cannot read, and go round a cycle of links 40
    times. Here both raise OSError.
    """
    root, patterns = split_glob(name)
    if patterns[-1] == "**":
        patterns[-1] = "*"  # A folder that matches is searched to any depth.
    found = _expand(root, patterns, any(map(is_hidden, patterns)))
    return list(filter(os.path.isdir, found) if name.endswith("/") else found)


def _expand(folder: str, patterns: Sequence[str], with_hidden: bool) -> Iterator[str]:
    pattern, *rest = patterns
    if not glob.has_magic(pattern):
        path = os.path.join(folder, pattern)
        if rest:
            yield from _expand(path, rest, with_hidden)
        elif _is_there(path):
            yield path
        return
    try:
        names = os.listdir(folder or os.curdir)
    except (FileNotFoundError, NotADirectoryError):
        return
    if pattern == "**":
        yield from _expand(folder, rest, with_hidden)
        rest = [pattern, *rest]
    for name in fnmatch.filter(names, pattern):
        # As in a shell, only a pattern that starts with a dot matches a name that does.
        if not is_hidden(name) or (with_hidden and (name[0] != "." or pattern[0] == ".")):
            path = os.path.join(folder, name)
            yield from _expand(path, rest, with_hidden) if rest else [path]


def _is_there(path: str) -> bool:
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def matching(paths: Iterable[str], patterns: Sequence[str]) -> Iterator[str]:
    """Yields the relative paths that match a glob, or lie in a folder that matches it."""
    asks_for_hidden = any(map(is_hidden, patterns))
    for path in paths:
        names = path.split("/")
        if (matched := _match(patterns, names)) is not None:
            searched = names[matched:] if asks_for_hidden else names
            if not any(map(is_hidden, searched)):
                yield path


def may_hold_matches(folder: str, patterns: Sequence[str]) -> bool:
    """Whether `matching` could yield a path that is below a relative folder.

    >>> [may_hold_matches(name, ["2024-*", "a"]) for name in ("2024-01", "2025-01", "2024-01/a/_b")]
    [True, False, False]
    """
    if is_hidden(folder) and not any(map(is_hidden, patterns)):
        return False
    for pattern, name in zip(patterns, folder.split("/"), strict=False):
        if pattern == "**" or not fnmatch.fnmatchcase(name, pattern):
            return pattern == "**"
    return True


def _match(patterns: Sequence[str], names: Sequence[str]) -> int | None:
    """Returns how many leading names the patterns match, or None if they do not match."""
    if not patterns:
        return 0
    if patterns[0] == "**":
        tries = ((at, _match(patterns[1:], names[at:])) for at in range(len(names) + 1))
        return next((at + rest for at, rest in tries if rest is not None), None)
    if not names or not fnmatch.fnmatchcase(names[0], patterns[0]):
        return None
    rest = _match(patterns[1:], names[1:])
    return None if rest is None else 1 + rest
