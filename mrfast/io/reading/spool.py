"""Saves input that only the driver can read, such as an iterator or a pipe, for tasks to read."""

import os
import threading
import weakref
from typing import Any

from mrfast.context import MB
from mrfast.errors import InputError, reporting_full_disk
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.kernels.memory.buffer import Buffer

_DESCRIPTORS = "/proc/self/fd"


class Spool:
    """Stores chunks of bytes: in memory up to a limit, and past that in an unlinked file."""

    def __init__(self, temp_dir: str, in_memory: int = 16 * MB) -> None:
        from tempfile import SpooledTemporaryFile

        self._temp_dir = temp_dir
        self._file = SpooledTemporaryFile(in_memory, dir=temp_dir)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, data: Buffer) -> "SpoolChunk":
        """Appends a chunk, and returns a reference to it."""
        with self._lock, reporting_full_disk(f"the temporary folder {self._temp_dir}"):
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(memoryview(data))
            self._file.flush()
        return SpoolChunk(self, start, len(data))

    def read(self, start: int, size: int) -> bytes:
        """Returns `size` bytes from offset `start`."""
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class SpoolChunk:
    """A reference to bytes in a spool. It pickles as those bytes, so they are read only then."""

    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self.size = spool, start, size

    def __bytes__(self) -> bytes:
        return self._spool.read(self._start, self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)


class SavedStream:
    """Copies a stream to an unlinked file, which workers open through the driver's /proc entry."""

    def __init__(self, stream: InputFile, temp_dir: str) -> None:
        from shutil import copyfileobj
        from tempfile import TemporaryFile

        if not os.path.isdir(_DESCRIPTORS):
            raise InputError(f"{stream.name!r} can be read only once; save it to a file")
        copy = TemporaryFile(dir=temp_dir)  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with open_input(stream) as source, reporting_full_disk(f"the temporary folder {temp_dir}"):
            copyfileobj(source, copy, MB)
            copy.flush()
        location = os.path.join(os.path.realpath(_DESCRIPTORS), str(copy.fileno()))
        self.file = InputFile(stream.name, location, copy.tell())
