"""Names of files and folders: a plain str for this machine's, a `Remote` for any other."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from mrfast.context import MB
from mrfast.io.filesystems.remote_path import FileSystem, Remote

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

STANDARD_STREAM = "-"
REQUEST_BYTES = 8 * MB
"""The size of a remote read: large enough that latency is small beside the transfer time."""

# The path is taken as it is written, so that spaces, % and globs need no escaping.
_URI = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<authority>[^/?]*)(?P<path>.*?)(?P<query>\?\w+=.*)?", re.S
)

# Hadoop writes a URI that has no host with one slash.
_ONE_SLASH = re.compile(r"(file|hdfs|viewfs):/(?!/)", re.I)

# Names that start with . or _ are hidden, except partitions such as _day=1, as in Spark. So are the
# temporary files that `hadoop fs -put` and EMR leave behind.
_HIDDEN = re.compile(r"/(?:\.|_[^/=]*/)|\._COPYING_/|_\$folder\$/")


def locate(path: PathLike | bytes, filesystem: FileSystem = None) -> str:
    """Resolves a path or URI to a local path or a `Remote`. Only the latter imports pyarrow."""
    name = os.fsdecode(path)
    uri = _parse_uri(name)
    if isinstance(name, Remote) or (filesystem is None and not uri):
        return name
    if uri and uri["scheme"].lower() == "file" and filesystem is None:
        from urllib.parse import unquote

        if uri["authority"] not in ("", "localhost"):
            raise ValueError(f"{name!r} names a host; a local file's URI starts with file:///")
        return unquote(uri["path"], errors="surrogateescape")
    from mrfast.io.filesystems import connecting

    if not uri:
        return connecting.locate_in(filesystem, name, name)
    scheme, authority, folders, query = uri.groups("")
    shown = without_secrets(name)
    if filesystem is not None:
        return connecting.locate_in(filesystem, uri.string, shown)
    return Remote(shown, *connecting.connect(scheme.lower(), authority, folders, query))


def without_secrets(name: str) -> str:
    """Returns a URI without its keys and options, as messages show it. It makes no connection."""
    if not (uri := _parse_uri(name)):
        return name
    return f"{uri['scheme']}://{re.sub(r'^.*:.*@', '', uri['authority'])}{uri['path']}"


def _parse_uri(name: str) -> re.Match[str] | None:
    return _URI.fullmatch(name.replace(":", "://", 1) if _ONE_SLASH.match(name) else name)


def as_names(paths: Paths, filesystem: FileSystem = None) -> tuple[str, ...]:
    """Resolves one path or several with `locate`."""
    several = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    return tuple(locate(path, filesystem) for path in several)


def is_local(path: PathLike) -> bool:
    """Whether a path or URI is on the local file system. It makes no connection."""
    name = os.fsdecode(path)
    uri = _parse_uri(name)
    return not isinstance(name, Remote) and (not uri or uri["scheme"].lower() == "file")


def inside(folder: str, relative: str) -> str:
    """Joins a local or remote folder and a relative path."""
    return folder / relative if isinstance(folder, Remote) else os.path.join(folder, relative)


def parent_of(name: str) -> str:
    """Returns the folder that holds a local or remote path."""
    return name.parent if isinstance(name, Remote) else os.path.dirname(name.rstrip("/"))


def folders_above(relative: str) -> Iterator[str]:
    """Yields the folders that hold a relative path, innermost first."""
    while relative := relative.rpartition("/")[0]:
        yield relative


def is_hidden(relative: str) -> bool:
    """Whether a relative path is skipped when its folder is read as an input.

    >>> [is_hidden(path) for path in ("a/_SUCCESS", "_day=1/a", "a.txt._COPYING_", "a_$folder$")]
    [True, False, True, True]
    """
    return _HIDDEN.search(f"/{relative}/") is not None
