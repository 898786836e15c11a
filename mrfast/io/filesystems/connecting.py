"""Finds the pyarrow file system for a URI, or for one that the user has given."""

import sys

from pyarrow import fs

from mrfast.io.filesystems.fsspec_handler import FsspecHandler
from mrfast.io.filesystems.remote_path import Connection, FileSystem, Remote

_NATIVE_SCHEMES = ("s3", "s3a", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss")


def connect(scheme: str, authority: str, path: str, query: str) -> tuple[Connection, str]:
    """Connects to the file system of a URI. Returns the connection and the path within it."""
    if scheme in _NATIVE_SCHEMES:
        try:
            if scheme in ("hdfs", "viewfs") and not authority:
                # To pyarrow, "default" means the file system named in Hadoop's configuration.
                return Connection(fs.HadoopFileSystem("default", 0)), path
            uri = f"{scheme.replace('s3a', 's3')}://{authority}/{query}"  # s3a is Hadoop's name.
            filesystem, root = fs.FileSystem.from_uri(uri)
        except (OSError, ValueError) as error:
            # pyarrow's message would quote the whole URI, including any secret key.
            reason = "the URI is malformed" if "://" in str(error) else error
            raise ValueError(f"cannot connect to {scheme}://: {reason}") from None
        return Connection(filesystem), root.rstrip("/") + path
    try:
        from fsspec.core import url_to_fs  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError(f"{scheme}:// needs the fsspec package: pip install fsspec") from None
    filesystem, path = url_to_fs(f"{scheme}://{authority}{path}{query}")
    return Connection(fs.PyFileSystem(FsspecHandler(filesystem))), path


def locate_in(filesystem: FileSystem, name: str, shown: str) -> str:
    """Resolves `name` on a file system that the user gave. `shown` is its name in messages."""
    if not name:
        return name
    if isinstance(filesystem, fs.LocalFileSystem):
        return name.removeprefix("file://")
    if isinstance(filesystem, fs.FileSystem):
        path = shown.split("://", 1)[-1]
        if filesystem.type_name == "hdfs" and "://" in shown:
            path = "/" + path.partition("/")[2]
        return Remote(shown, Connection(filesystem), path)
    fsspec = sys.modules.get("fsspec")
    if not (fsspec and isinstance(filesystem, fsspec.AbstractFileSystem)):
        raise TypeError(
            f"filesystem must be a pyarrow or fsspec file system, not {type(filesystem).__name__}"
        )
    path = str(filesystem._strip_protocol(name))
    if "local" in filesystem.protocol:
        return path
    return Remote(shown, Connection(fs.PyFileSystem(FsspecHandler(filesystem))), path)
