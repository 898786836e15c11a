"""Finds the file system for a URI, or for one that the user has given."""

import sys
from importlib.util import find_spec

from mrfast.io.filesystems.hdfs import Hdfs
from mrfast.io.filesystems.remote_path import Connection, FileSystem, Remote

_HADOOP_SCHEMES = ("hdfs", "viewfs")
_ARROW_SCHEMES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss", *_HADOOP_SCHEMES)


def connect(scheme: str, authority: str, path: str, query: str) -> tuple[Connection, str]:
    """Connects to the file system of a URI. Returns the connection and the path within it."""
    is_for_libhdfs = query or "@" in authority  # Only pyarrow takes a user or options in a URI.
    if scheme in _HADOOP_SCHEMES and not is_for_libhdfs and find_spec("hdfs_native"):
        return Connection(Hdfs.at(scheme, authority)), path
    if scheme in _ARROW_SCHEMES:
        filesystem, root = _through_arrow(scheme, authority, query)
        return Connection(filesystem), root.rstrip("/") + path
    try:
        from fsspec.core import url_to_fs  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError(f"{scheme}:// needs the fsspec package: pip install fsspec") from None
    filesystem, path = url_to_fs(f"{scheme}://{authority}{path}{query}")
    return _through_fsspec(filesystem), path


def locate_in(filesystem: FileSystem, name: str, shown: str) -> str:
    """Resolves `name` on a file system that the user gave. `shown` is its name in messages."""
    from pyarrow import fs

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
    return Remote(shown, _through_fsspec(filesystem), path)


def _through_arrow(scheme: str, authority: str, query: str) -> tuple[FileSystem, str]:
    """Returns one of pyarrow's file systems, and the path of the URI's root within it."""
    from pyarrow import fs

    try:
        if scheme in _HADOOP_SCHEMES and not authority:
            # To pyarrow, "default" means the file system named in Hadoop's configuration.
            return fs.HadoopFileSystem("default", 0), ""
        uri = f"{scheme.replace('s3a', 's3')}://{authority}/{query}"  # s3a is Hadoop's name.
        filesystem, root = fs.FileSystem.from_uri(uri)
    except (OSError, ValueError) as error:
        # pyarrow's message would quote the whole URI, including any secret key.
        reason = "the URI is malformed" if "://" in str(error) else str(error)
        if scheme in _HADOOP_SCHEMES:
            cause = reason.partition("\n")[0]  # The other lines list where libjvm was looked for.
            reason = (
                f"{cause}; without Java, pip install hdfs-native, and put no user or options in "
                "the URI (HADOOP_USER_NAME and HADOOP_CONF_DIR give those)"
            )
        raise ValueError(f"cannot connect to {scheme}://: {reason}") from None
    return filesystem, root


def _through_fsspec(filesystem: FileSystem) -> Connection:
    from pyarrow import fs

    from mrfast.io.filesystems.fsspec_handler import FsspecHandler

    return Connection(fs.PyFileSystem(FsspecHandler(filesystem)))
