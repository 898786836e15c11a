"""The name of a file or folder on a remote file system, together with its connection."""

from __future__ import annotations

import pickle
from functools import lru_cache
from typing import Any, NamedTuple

FileSystem = Any
"""A pyarrow or fsspec file system."""


class FileStatus(NamedTuple):
    """What a remote file system says of a path. A broken link is neither file nor folder."""

    path: str
    is_file: bool
    is_folder: bool
    size: int | None
    """None where the server does not say, as over HTTP."""
    mtime_ns: int | None
    block_size: int = 0
    """The size of the blocks in which HDFS stores the file. Elsewhere it is 0."""

    @property
    def modified(self) -> int:
        """Its time in whole seconds, since some requests give no more, or 0 if it is unknown.

        On HDFS every request gives the same exact time, and then this is in nanoseconds.
        """
        return (self.mtime_ns or 0) // (1 if self.block_size else 10**9)


class Connection:
    """Holds a pyarrow file system or an `Hdfs`, which a worker unpickles when it first uses it.

    Before its task begins, a worker may not have the job's environment, and so its credentials.
    """

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem

    def __reduce__(self) -> tuple[Any, ...]:
        held = self._filesystem
        return Connection, (held if isinstance(held, bytes) else pickle.dumps(held),)

    @property
    def filesystem(self) -> Any:
        held = self._filesystem
        return _reconnect(held) if isinstance(held, bytes) else held


_reconnect = lru_cache(maxsize=8)(pickle.loads)


class Remote(str):
    """A path on a remote file system. As a str it is the name for messages, without secrets."""

    connection: Connection
    path: str

    def __new__(cls, name: str, connection: Connection, path: str) -> Remote:
        remote = super().__new__(cls, name.rstrip("/"))
        remote.connection, remote.path = connection, path.rstrip("/")
        return remote

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote, (str(self), self.connection, self.path)

    def __truediv__(self, relative: str) -> Remote:
        path = f"{self.path}/{relative}" if self.path else relative
        return Remote(f"{self}/{relative}" if self else relative, self.connection, path)

    @property
    def parent(self) -> Remote:
        return Remote(self.rpartition("/")[0], self.connection, self.path.rpartition("/")[0])

    @property
    def filesystem(self) -> Any:
        return self.connection.filesystem

    @property
    def is_hdfs(self) -> bool:
        """Whether its file system is an `Hdfs`. One that libhdfs reaches is not."""
        return bool(self.filesystem.type_name == "hdfs-native")
