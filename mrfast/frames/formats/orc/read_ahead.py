"""A remote file for ORC's reader, which asks for 128 KB at a time from each stream in turn."""

import io
import os
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from mrfast.io.filesystems.locations import REQUEST_BYTES


class ReadAhead(io.RawIOBase):
    """Makes fewer requests, by fetching more of the stream that is being read."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._position = 0
        self.start_stripe([], 0)
        self.failure: OSError | None = None
        """A request that has failed. ORC's reader reports it as it would damage."""

    def start_stripe(self, stream_ends: Sequence[int], most: int) -> None:
        """Drops what was fetched. From now on, up to `most` bytes are held for each stream."""
        self._stream_ends, self._most = stream_ends, min(most, REQUEST_BYTES)
        self._unread: dict[int, memoryview] = {}
        """What has been fetched ahead, by its offset."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = int(self._file.seek(offset, whence))
        return self._position

    def readinto(self, target: Any) -> int:
        unread = self._unread.pop(self._position, memoryview(b""))
        if len(unread) < len(target):
            stream = bisect_right(self._stream_ends, self._position)
            (end,) = self._stream_ends[stream : stream + 1] or [0]
            wanted = max(len(target), min(self._most, end - self._position))
            self._file.seek(self._position + len(unread))
            try:
                unread = memoryview(b"".join([unread, self._file.read(wanted - len(unread))]))
            except OSError as error:
                self.failure = error
                raise
        size = min(len(target), len(unread))
        target[:size] = unread[:size]
        self._position += size
        if size < len(unread):
            self._unread[self._position] = unread[size:]
        return size
