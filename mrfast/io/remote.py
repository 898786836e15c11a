"""Lists and reads files through pyarrow's file systems."""

import errno
import fnmatch
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyarrow import fs

from mrfast.io.locations import Remote, is_hidden


def files_under(folder: Remote) -> dict[str, Any]:
    """Every file's `FileInfo`, by its path within the folder."""
    selector = fs.FileSelector(folder.path, allow_not_found=True, recursive=True)
    skipped = len(folder.path.strip("/"))
    return {
        info.path.lstrip("/")[skipped:].lstrip("/"): info
        for info in folder.filesystem.get_file_info(selector)
        if info.is_file
    }


def status(place: Remote) -> Any:
    return place.filesystem.get_file_info(place.path)


def exists(place: Remote) -> bool:
    return bool(status(place).type != fs.FileType.NotFound)


def content(place: Remote) -> bytes:
    with place.filesystem.open_input_stream(place.path, compression=None) as file:
        return bytes(file.read())


def matching(paths: Iterable[str], patterns: Sequence[str]) -> Iterator[str]:
    """The files that a glob, given level by level, names, and those in the folders it names."""
    asks_for_hidden = any(map(is_hidden, patterns))
    for path in paths:
        names = path.split("/")
        if (matched := _match(patterns, names)) is not None:
            searched = names[matched:] if asks_for_hidden else names
            if not any(map(is_hidden, searched)):
                yield path


def _match(patterns: Sequence[str], names: Sequence[str]) -> int | None:
    """How many of the leading names the patterns account for, if they match."""
    if not patterns:
        return 0
    if patterns[0] == "**":
        tries = ((at, _match(patterns[1:], names[at:])) for at in range(len(names) + 1))
        return next((at + rest for at, rest in tries if rest is not None), None)
    if not names or not fnmatch.fnmatchcase(names[0], patterns[0]):
        return None
    rest = _match(patterns[1:], names[1:])
    return None if rest is None else 1 + rest


class RemoteFile(io.RawIOBase):
    """Each read is one ranged request."""

    def __init__(self, place: Remote) -> None:
        self._file = place.filesystem.open_input_file(place.path)
        self._size: int = self._file.size()
        self._position = 0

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
        try:
            data = self._file.read_at(wanted, self._position)
        except OSError as error:
            # Without an errno it would be taken for a decompressor's, and not be retried.
            raise OSError(errno.EIO, str(error)) from None
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


class Upload(io.RawIOBase):
    """Writes to a stream, and leaves it open."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        # Copied, since the upload goes on after the caller has reused its buffer.
        return int(self._stream.write(bytes(data)))
