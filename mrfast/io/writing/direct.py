"""Writes most of a large file with O_DIRECT, bypassing the page cache.

Copying into the page cache takes about as much CPU time as sorting the data, and the file is synced
at once anyway. The price is that the next job must read these bytes from the disk.
`Tuning.cached_output_bytes` sets how much of an output still goes through the cache.
"""

from __future__ import annotations

import errno
import fcntl
import io
import os
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mrfast.context import KB, MB
from mrfast.kernels.memory.buffer import Buffer

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_ALIGNMENT = 4 * KB
# With its padding, a block's Buffer is one huge page.
_BLOCK_BYTES = 2 * MB - _ALIGNMENT
# Enough queued blocks to keep the task busy while the disk stalls for another task's sync.
_MOST_UNDER_WAY = 16
_DIRECT = getattr(os, "O_DIRECT", 0)


class DirectFile(io.RawIOBase):
    """Writes `cached_bytes` normally, and the rest in aligned blocks from a background thread.

    The file is complete after `finish`, not after `close`.
    """

    def __init__(self, fd: int, cached_bytes: int, memory: int) -> None:
        self._most_under_way = max(1, min(memory // _BLOCK_BYTES, _MOST_UNDER_WAY))
        self._fd, self._cached_left = fd, cached_bytes - cached_bytes % _ALIGNMENT
        self._block = Buffer()
        self._thread: ThreadPoolExecutor | None = None
        self._under_way: deque[Future[None]] = deque()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        if self._cached_left:
            head, rest = rest[: self._cached_left], rest[self._cached_left :]
            self._cached_left -= len(head)
            self._write_all(head)
        while rest:
            room = _BLOCK_BYTES - len(self._block)
            self._block.extend(rest[:room])
            rest = rest[room:]
            if len(self._block) == _BLOCK_BYTES:
                self._send_block()
        return len(whole)

    def finish(self) -> None:
        """Waits for the queued blocks, and writes the unaligned remainder."""
        while self._under_way:
            self._under_way.popleft().result()
        self._bypass_cache(False)
        self._write_all(memoryview(self._block))

    def abandon(self) -> None:
        """Stops the background thread, so that the descriptor can safely be closed."""
        if self._thread:
            self._thread.shutdown(cancel_futures=True)

    def _send_block(self) -> None:
        if self._thread is None:
            from concurrent.futures import ThreadPoolExecutor

            self._thread = ThreadPoolExecutor(1)
            self._bypass_cache(True)
        if len(self._under_way) == self._most_under_way:
            self._under_way.popleft().result()
        self._under_way.append(self._thread.submit(self._write_all, memoryview(self._block)))
        self._block = Buffer(capacity=_BLOCK_BYTES)

    def _write_all(self, content: memoryview) -> None:
        while content:
            try:
                content = content[os.write(self._fd, content) :]
            except OSError as error:
                # EINVAL means misalignment, as after a short write. Go on without O_DIRECT.
                if error.errno != errno.EINVAL or not self._bypass_cache(False):
                    raise

    def _bypass_cache(self, wanted: bool) -> bool:
        """Turns O_DIRECT on or off, if the file system allows. Returns whether it changed."""
        flags = fcntl.fcntl(self._fd, fcntl.F_GETFL)
        with suppress(OSError):
            fcntl.fcntl(self._fd, fcntl.F_SETFL, flags | _DIRECT if wanted else flags & ~_DIRECT)
        return flags != fcntl.fcntl(self._fd, fcntl.F_GETFL)
