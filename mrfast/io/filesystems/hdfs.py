"""HDFS without Java, through the hdfs-native package.

`Hdfs` has the methods of a pyarrow file system that mrfast uses to read and write. It is not one
of pyarrow's, since importing that would cost each process of a text job a fifth of a second.
"""

import errno
import io
import os
import posixpath
import re
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from mrfast.io.filesystems.hadoop_settings import parse_size, parse_umask, site_settings
from mrfast.io.filesystems.remote_path import FileStatus

_DEFAULT_PORT = 8020
_IDENTITY = ("HADOOP_CONF_DIR", "HADOOP_HOME", "HADOOP_USER_NAME", "HADOOP_PROXY_USER")

# By default, one request would wait minutes for a NameNode that is down, and be deaf to Ctrl-C.
# These tries reach every NameNode of a name service. After them, `with_backoff` takes over.
_BRIEF_RETRIES = {
    "dfs.client.failover.max.attempts": "5",
    "dfs.client.failover.sleep.base.millis": "5",
}

# Like Hadoop's client, a write carries on with the other DataNodes if none can replace a dead one.
_BEST_EFFORT = "dfs.client.block.write.replace-datanode-on-failure.best-effort"

_CLOSING_PAUSES = [0.002 * 1.5**step for step in range(12)]

# hdfs-native raises a RuntimeError whose text has the server's exception. The first match counts.
_ERRNOS = {
    r"ParentNotDirectoryException|\(is not a directory\)": errno.ENOTDIR,
    r"AccessControlException|AuthorizationException|InvalidToken": errno.EACCES,
    r"^(SASLError|GSSAPIError|NoSASLMechanism)": errno.EACCES,
    r"QuotaExceededException": errno.EDQUOT,
    r"FileAlreadyExistsException|AlreadyBeingCreatedException": errno.EEXIST,
    r"SafeModeException|StandbyException|RetriableException|NotReplicatedYet": errno.EAGAIN,
    r"could only be written to|DataTransferError|ChecksumError|complete file in time": errno.EIO,
}
_MESSAGE = re.compile(r'\w+\((?:"[\w.$]+", )?"(.*?)(?:\\n.*|"\))', re.S)


@dataclass(frozen=True)
class Hdfs:
    """One HDFS cluster or ViewFs. Each process that uses it makes its own connection."""

    url: str
    type_name = "hdfs-native"

    @classmethod
    def at(cls, scheme: str, authority: str) -> "Hdfs":
        """Completes an address as Hadoop does, with the default file system and port."""
        settings = site_settings()
        if not authority:
            default = settings.get("fs.defaultFS") or settings.get("fs.default.name", "")
            if not (found := re.match(r"(hdfs|viewfs)://([^/]+)", default)):
                raise ValueError(
                    f"{scheme}:/// names no NameNode: write {scheme}://host:port/, or set "
                    "HADOOP_CONF_DIR to a folder whose core-site.xml has fs.defaultFS"
                )
            scheme, authority = found.groups()
        is_name_service = f"dfs.ha.namenodes.{authority}" in settings
        if scheme == "hdfs" and not (is_name_service or re.search(r":\d+$", authority)):
            own = settings.get(f"dfs.namenode.rpc-address.{authority}")
            authority = own or f"{authority}:{_DEFAULT_PORT}"
        return cls(f"{scheme}://{authority}")

    @cached_property
    def address(self) -> str:
        """The URL with its host's name resolved, so that two names for one NameNode are equal."""
        with suppress(OSError):
            if named := re.fullmatch(r"hdfs://(.+):(\d+)", self.url):
                return f"hdfs://{socket.gethostbyname(named[1])}:{named[2]}"
        return self.url

    def status(self, path: str) -> FileStatus | None:
        """Returns what is at a path, if anything is."""
        with suppress(FileNotFoundError, NotADirectoryError), self._request() as client:
            return _status(client.get_file_info(_absolute(path)), path)
        return None

    def walk(self, folder: str, enters: Callable[[str], bool]) -> Iterator[FileStatus]:
        """Yields all below a folder, but lists only subfolders whose relative path `enters`."""
        pending = [""]
        for relative in pending:
            with self._request() as client:
                found = list(client.list_status(listed := _absolute(f"{folder}/{relative}")))
            for entry in found:
                if entry.path == listed:  # The listing of a file is that file.
                    raise NotADirectoryError(errno.ENOTDIR, f"{listed} is a file")
                below = posixpath.join(relative, posixpath.basename(entry.path))
                yield _status(entry, f"{folder}/{below}")
                if entry.isdir and enters(below):
                    pending.append(below)

    def open_input_file(self, path: str) -> "HdfsReader":
        with self._request() as client:
            return HdfsReader(client.read(_absolute(path)))

    def open_input_stream(self, path: str, compression: None = None) -> "HdfsReader":
        return self.open_input_file(path)

    def open_output_stream(self, path: str, compression: None = None) -> "HdfsWriter":
        """Creates or replaces a file. Its folder must exist, so a stray task cannot revive one."""
        from hdfs_native import WriteOptions

        # A write cannot be repeated from the middle, so it waits as long as Hadoop's client does.
        with self._request(patient=True) as client:
            options = WriteOptions(**self._session.new_files, overwrite=True, create_parent=False)
            file = client.create(_absolute(path), options)
        return HdfsWriter(file, self._session.client, _absolute(path))

    def create_dir(self, path: str) -> None:
        with self._request() as client:
            client.mkdirs(_absolute(path), 0o777 & ~self._session.umask, create_parent=True)

    def delete_file(self, path: str) -> None:
        with self._request() as client:
            client.delete(_absolute(path))

    def delete_dir(self, path: str) -> None:
        with self._request() as client:
            client.delete(_absolute(path), recursive=True)

    def move(self, source: str, target: str, *, replace: bool = True) -> None:
        """Renames a file or folder, atomically. Without `replace`, the target must not exist."""
        with self._request() as client:
            client.rename(_absolute(source), _absolute(target), replace)

    def copy_access(self, model: str, path: str) -> None:
        """Gives `path` the group, mode and ACL of `model`, as far as we are allowed to."""
        model, path = _absolute(model), _absolute(path)
        with self._request() as client:
            wanted = client.get_file_info(model)
        mode, entries = wanted.permission & 0o1777, []
        try:
            with self._request() as client:
                client.set_owner(path, None, wanted.group)
        except PermissionError:  # Another group gets no more than everyone had.
            mode = mode & ~0o070 | (mode & 0o007) << 3
        with suppress(_AclsDisabled), self._request() as client:
            entries = client.get_acl_status(model).entries
            client.remove_acl(path)
        with self._request() as client:
            if entries:
                client.modify_acl_entries(path, entries)
            client.set_permission(path, mode)

    @property
    def _session(self) -> "_Session":
        return _session(self.url, os.getpid(), *map(os.environ.get, _IDENTITY))

    @contextmanager
    def _request(self, patient: bool = False) -> Iterator[Any]:
        with _as_os_errors():
            yield self._session.patient_client if patient else self._session.client


class _Session:
    """A process's connections to one cluster, and the client's settings that hdfs-native skips."""

    def __init__(self, url: str) -> None:
        from hdfs_native import Client

        settings = site_settings()
        self.client = Client(url, _BRIEF_RETRIES)
        self.patient_client = Client(url, {_BEST_EFFORT: settings.get(_BEST_EFFORT, "true")})
        self.umask = parse_umask(settings.get("fs.permissions.umask-mode", "022"))
        self.new_files: dict[str, Any] = {"permission": 0o666 & ~self.umask}
        for option, name in (("block_size", "dfs.blocksize"), ("replication", "dfs.replication")):
            if name in settings:
                self.new_files[option] = parse_size(settings[name])


@lru_cache(maxsize=8)
def _session(url: str, *identity: object) -> _Session:
    """Returns the session for a process and user. A forked child cannot use its parent's."""
    return _Session(url)


class HdfsReader:
    """A file that is open for reading."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def __enter__(self) -> "HdfsReader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def size(self) -> int:
        return len(self._file)

    def read(self) -> bytes:
        """Returns the whole file."""
        with _as_os_errors():
            return bytes(self._file.read())

    def read_into(self, target: memoryview, offset: int) -> int:
        """Fills `target` from an offset, up to the end of the file. Returns the bytes read."""
        wanted, done = min(len(target), self.size() - offset), 0
        with _as_os_errors():
            # Packets are small enough to stay in the CPU's cache while they are copied.
            for packet in self._file.read_range_stream(offset, wanted) if wanted > 0 else ():
                target[done : done + len(packet)] = packet
                done += len(packet)
        return done

    def close(self) -> None:
        self._file.close()


class HdfsWriter:
    """A file that is open for writing. It is complete once its `with` block has ended."""

    def __init__(self, file: Any, client: Any, path: str) -> None:
        self._file, self._client, self._path = file, client, path
        self._written = 0

    def __enter__(self) -> "HdfsWriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        closing: Future[None] = Future()
        threading.Thread(target=self._close, args=[closing], daemon=True).start()
        # After a failure, closing only frees the DataNodes, so nothing waits for it.
        if failure is None and not self._closed_early(closing):
            closing.result()

    def write(self, data: bytes) -> int:
        with _as_os_errors(errno.EIO):
            self._file.write(data)
        self._written += len(data)
        return len(data)

    def flush(self) -> None:
        """Does nothing: `write` itself waits while many packets are under way."""

    def tell(self) -> int:
        return self._written

    def _close(self, closing: Future[None]) -> None:
        try:
            io.RawIOBase.close(self._file)  # Or its finalizer would try again, and block our exit.
            with _as_os_errors(errno.EIO):
                closing.set_result(self._file.close())
        except Exception as error:
            closing.set_exception(error)

    def _closed_early(self, closing: Future[None]) -> bool:
        """Has the NameNode close the file while hdfs-native is still pausing. True if it did.

        The first request to close often arrives just before a DataNode's report of the last block.
        It leaves the file open, and hdfs-native then sleeps for half a second. Once that block is
        complete, it counts in the length that readers see, and ending the lease only closes it.
        """
        for pause in _CLOSING_PAUSES:
            if wait([closing], pause).done:
                break
            with suppress(OSError), _as_os_errors():
                if len(self._client.read(self._path)) == self._written:
                    return bool(self._client.recover_lease(self._path))
        return False


class _AclsDisabled(OSError):
    """The NameNode has no support for ACLs."""


@contextmanager
def _as_os_errors(default: int = errno.EINVAL) -> Iterator[None]:
    """Gives hdfs-native's errors the errno that says whether they are worth a retry."""
    try:
        yield
    except (FileNotFoundError, FileExistsError, IsADirectoryError) as error:
        raise type(error)(str(error).partition("\n")[0]) from None
    except OSError as error:
        number = errno.EINVAL if "lookup address" in str(error) else errno.EIO
        raise OSError(number, f"HDFS cannot be reached: {error}") from None
    except BaseException as error:
        # A panic in Rust arrives as a BaseException of a class that cannot be imported.
        if not (type(error) is RuntimeError or type(error).__name__ == "PanicException"):
            raise
        text = str(error)
        message = found[1].replace('\\"', '"') if (found := _MESSAGE.fullmatch(text)) else text
        if "AclException" in text:
            raise _AclsDisabled(message) from None
        if "All DataNodes failed" in message:  # A dump of their records follows.
            message = "no DataNode can serve one of the file's blocks"
        head = text.partition("\\n")[0]
        number = next((n for cause, n in _ERRNOS.items() if re.search(cause, head)), default)
        raise OSError(number, message) from None


def _absolute(path: str) -> str:
    """Resolves `.`, `..` and doubled slashes, as Hadoop's client does and its server does not."""
    return posixpath.normpath(f"/{path.lstrip('/')}")


def _status(entry: Any, path: str) -> FileStatus:
    size, modified = None if entry.isdir else entry.length, entry.modification_time * 10**6
    return FileStatus(path, not entry.isdir, entry.isdir, size, modified, entry.blocksize or 0)
