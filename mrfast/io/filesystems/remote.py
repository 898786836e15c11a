"""Lists and reads files through pyarrow's file systems."""

import errno
import io
import os
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from pyarrow import fs

from mrfast.errors import InputError
from mrfast.io.filesystems.backoff import with_backoff
from mrfast.io.filesystems.fingerprints import fingerprint
from mrfast.io.filesystems.remote_path import Remote

T = TypeVar("T")

READ_PATIENCE = 30.0
"""For so many seconds, one request of a reader is repeated while the store is busy."""

OBJECT_STORES = ("s3", "gcs")
"""File systems that have no real folders, and whose files are replaced but never changed."""

_LISTING_TRIES = 3


def patiently(request: Callable[..., T], *arguments: Any) -> T:
    """Makes a request on behalf of a reader, backing off while the store is busy."""
    return with_backoff(partial(request, *arguments), READ_PATIENCE)


def files_under(folder: Remote) -> dict[str, Any]:
    """Every file's `FileInfo`, by its path within the folder. A missing folder has none."""
    skipped = len(folder.path.strip("/"))
    return {
        info.path.lstrip("/")[skipped:].lstrip("/"): info
        for info in _entries(folder, recursive=True)
        if info.is_file
    }


def names_in(folder: Remote) -> list[str]:
    return [info.base_name for info in _entries(folder, recursive=False)]


def _entries(folder: Remote, recursive: bool) -> list[Any]:
    # With allow_not_found, HDFS would drop a subfolder that it has failed to list.
    is_flat = folder.filesystem.type_name in OBJECT_STORES
    selector = fs.FileSelector(folder.path, allow_not_found=is_flat, recursive=recursive)
    tries = 0
    while True:
        try:
            return list(folder.filesystem.get_file_info(selector))
        except (FileNotFoundError, NotADirectoryError):
            if status(folder).type != fs.FileType.Directory:
                return []
            # A subfolder, such as another job's staging, has gone while it was being listed.
            if (tries := tries + 1) == _LISTING_TRIES:
                raise


def status(place: Remote) -> Any:
    return place.filesystem.get_file_info(place.path)


def exists(place: Remote) -> bool:
    return bool(status(place).type != fs.FileType.NotFound)


def modified(info: Any) -> int:
    """A file's time in whole seconds, which is all that some requests give. 0 if it is unknown."""
    return int(info.mtime_ns or 0) // 10**9


def content(place: Remote) -> bytes:
    with place.filesystem.open_input_stream(place.path, compression=None) as file:
        return bytes(file.read())


def transcoded(name: str) -> InputError:
    return InputError(
        f"{name} is stored with Content-Encoding: gzip, so Google Cloud Storage sends other bytes "
        "than it lists; clear that header, and end the object's name in .gz"
    )


class RemoteFile(io.RawIOBase):
    """Each read is one ranged request."""

    def __init__(self, place: Remote) -> None:
        self._place = place
        self._file = patiently(place.filesystem.open_input_file, place.path)
        self._size: int = self._file.size()
        self._position = 0
        self._headers = _headers(place, self._file)
        self._headers_are_current = True

    def version(self) -> tuple[int, int]:
        """The size and time that the file has now."""
        if "Last-Modified" in self._headers:
            headers = self._current_headers()
            time = datetime.fromisoformat(headers["Last-Modified"])
            return int(headers["Content-Length"]), int(time.timestamp())
        info = patiently(status, self._place)
        if not info.is_file:
            raise FileNotFoundError(self._place)
        return info.size, modified(info)

    def fingerprint(self, size: int) -> str:
        """The ETag that the file has now, or else a checksum of its first `size` bytes."""
        if "ETag" in self._headers:
            return self._current_headers()["ETag"]
        return fingerprint(self._read_at, size)

    def _current_headers(self) -> dict[str, str]:
        """Those from opening the file will do until something has been read."""
        if not self._headers_are_current:
            with patiently(self._place.filesystem.open_input_file, self._place.path) as again:
                self._headers, self._headers_are_current = _headers(self._place, again), True
        return self._headers

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position))

    def readinto(self, target: Any) -> int:
        if (wanted := min(len(target), self._size - self._position)) <= 0:
            return 0
        data = self._read_at(wanted, self._position)
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _read_at(self, size: int, offset: int) -> bytes:
        self._headers_are_current = False
        try:
            return bytes(patiently(self._file.read_at, size, offset))
        except OSError as error:
            # Without an errno it would be taken for a decompressor's, and not be retried.
            raise OSError(errno.EIO, str(error)) from None

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def _headers(place: Remote, opened: Any) -> dict[str, str]:
    """What S3 says of an object when it is opened. Other file systems give none."""
    kind = place.filesystem.type_name
    if kind == "gcs" and opened.metadata().get("Content-Encoding") == b"gzip":
        raise transcoded(place)
    found = opened.metadata() if kind == "s3" else {}
    return {name: value.decode(errors="replace") for name, value in found.items()}


class Upload(io.RawIOBase):
    """Writes to a stream, and leaves it open."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        # Copied, since the upload goes on after the caller has reused its buffer.
        return int(self._stream.write(bytes(data)))
