"""Lists and reads files on remote file systems: pyarrow's, and `Hdfs`."""

import errno
import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from mrfast.errors import InputError
from mrfast.io.filesystems.backoff import with_backoff
from mrfast.io.filesystems.fingerprints import fingerprint
from mrfast.io.filesystems.hdfs import Hdfs, HdfsReader
from mrfast.io.filesystems.remote_path import FileStatus, Remote

T = TypeVar("T")

READ_PATIENCE = 30.0
"""For how many seconds a task's request is retried while the store is busy."""

REQUESTS_AT_ONCE = 16
"""How many requests the driver makes in parallel, when listing or committing."""

_LISTING_TRIES = 3


def patiently(request: Callable[..., T], *arguments: Any) -> T:
    """Makes a task's request, and retries it with backoff while the store is busy."""
    return with_backoff(partial(request, *arguments), READ_PATIENCE)


def in_parallel(request: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Calls `request` on each item from several threads. The results are in the items' order."""
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, items))


def is_object_store(place: Remote) -> bool:
    """Whether the file system has no real folders, and replaces files but never changes them."""
    return place.filesystem.type_name in ("s3", "gcs")


def entries_under(folder: Remote, enters: Callable[[str], bool]) -> dict[str, FileStatus]:
    """Returns the files and folders below a folder, by relative path. It may be missing.

    The caller needs nothing from a subfolder unless `enters` is true of it. On HDFS, where each
    folder costs a request and may be private, such a subfolder is not listed.
    """
    skipped = len(folder.path.strip("/"))
    return {info.path.lstrip("/")[skipped:].lstrip("/"): info for info in _entries(folder, enters)}


def files_under(folder: Remote) -> dict[str, FileStatus]:
    """Returns every file below a folder, by relative path. The folder may be missing."""
    return {name: info for name, info in entries_under(folder, bool).items() if info.is_file}


def children(folder: Remote) -> list[tuple[str, FileStatus]]:
    """Returns a folder's direct children, with their names. A file and a folder may share one."""
    return [(info.path.rstrip("/").rpartition("/")[2], info) for info in _entries(folder, None)]


def names_in(folder: Remote) -> list[str]:
    """Returns the names of a folder's direct children."""
    return [name for name, _ in children(folder)]


def _entries(folder: Remote, enters: Callable[[str], bool] | None) -> list[FileStatus]:
    tries = 0
    while True:
        try:
            if isinstance(folder.filesystem, Hdfs):
                return list(folder.filesystem.walk(folder.path, enters or (lambda _: False)))
            return _arrow_entries(folder, recursive=enters is not None)
        except (FileNotFoundError, NotADirectoryError):
            if not ((found := status(folder)) and found.is_folder):
                return []
            # A subfolder, such as another job's staging, has gone while it was being listed.
            if (tries := tries + 1) == _LISTING_TRIES:
                raise


def _arrow_entries(folder: Remote, recursive: bool) -> list[FileStatus]:
    from pyarrow.fs import FileSelector

    # With allow_not_found, libhdfs would drop a subfolder that it has failed to list.
    selector = FileSelector(folder.path, is_object_store(folder), recursive)
    found = filter(None, map(_from_arrow, folder.filesystem.get_file_info(selector)))
    # An object store may have a file and a folder of one name. The file is to win, so it is last.
    return sorted(found, key=attrgetter("is_file"))


def _from_arrow(info: Any) -> FileStatus | None:
    if (kind := info.type.name) == "NotFound":
        return None
    return FileStatus(info.path, kind == "File", kind == "Directory", info.size, info.mtime_ns)


def status(place: Remote) -> FileStatus | None:
    """Returns what is at a path, if anything is."""
    if isinstance(place.filesystem, Hdfs):
        return place.filesystem.status(place.path)
    return _from_arrow(place.filesystem.get_file_info(place.path))


def exists(place: Remote) -> bool:
    """Whether a file or folder exists."""
    return status(place) is not None


def transcoded(name: str) -> InputError:
    """Returns the error for an object that Google Cloud Storage decompresses as it is read."""
    return InputError(
        f"{name} is stored with Content-Encoding: gzip, so Google Cloud Storage sends other bytes "
        "than it lists; clear that header, and end the object's name in .gz"
    )


class RemoteFile(io.RawIOBase):
    """A seekable, unbuffered remote file. Each read is one ranged request."""

    def __init__(self, place: Remote) -> None:
        self._place = place
        self._file = patiently(place.filesystem.open_input_file, place.path)
        self.size: int = self._file.size()
        """As it was when the file was opened."""
        self._position = 0
        self._headers = _headers(place, self._file)
        self._headers_are_current = True

    def version(self) -> tuple[int, int]:
        """Returns the file's current size and modification time."""
        if "Last-Modified" in self._headers:
            headers = self._current_headers()
            time = datetime.fromisoformat(headers["Last-Modified"])
            return int(headers["Content-Length"]), int(time.timestamp())
        info = patiently(status, self._place)
        if not (info and info.is_file):
            raise FileNotFoundError(self._place)
        return info.size or 0, info.modified

    def fingerprint(self, size: int) -> str:
        """Returns the current ETag, or else a checksum of the ends of the first `size` bytes."""
        if "ETag" in self._headers:
            return self._current_headers()["ETag"]
        return fingerprint(self._read_at, size)

    def _current_headers(self) -> dict[str, str]:
        """Returns the headers, requesting them again if anything was read since the last time."""
        if not self._headers_are_current:
            with patiently(self._place.filesystem.open_input_file, self._place.path) as again:
                self._headers, self._headers_are_current = _headers(self._place, again), True
        return self._headers

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self.size - self._position))

    def readinto(self, target: Any) -> int:
        if (wanted := min(len(target), self.size - self._position)) <= 0:
            return 0
        size = self._read_into(memoryview(target).cast("B")[:wanted], self._position)
        self._position += size
        return size

    def _read_at(self, size: int, offset: int) -> bytes:
        target = memoryview(bytearray(size))
        return bytes(target[: self._read_into(target, offset)])

    def _read_into(self, target: memoryview, offset: int) -> int:
        self._headers_are_current = False
        try:
            if isinstance(self._file, HdfsReader):
                return patiently(self._file.read_into, target, offset)
            data = patiently(self._file.read_at, len(target), offset)
            target[: len(data)] = data
            return len(data)
        except OSError as error:
            # An OSError without an errno would be taken for damaged data, and not be retried.
            raise OSError(errno.EIO, str(error)) from None

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def _headers(place: Remote, opened: Any) -> dict[str, str]:
    """Returns the HTTP headers of an opened S3 object. Other file systems give none."""
    kind = place.filesystem.type_name
    if kind == "gcs" and opened.metadata().get("Content-Encoding") == b"gzip":
        raise transcoded(place)
    found = opened.metadata() if kind == "s3" else {}
    return {name: value.decode(errors="replace") for name, value in found.items()}
