"""Bare zlib streams, which Hadoop writes by default and the standard library cannot open."""

import io
from typing import Any, BinaryIO

from zlib_ng import zlib_ng


class DeflateReader(io.RawIOBase):
    """Reads every stream in the file, one after another."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stream = zlib_ng.decompressobj()

    def readinto(self, target: Any) -> int:
        while True:
            if self._stream.eof:
                if not (raw := self._stream.unused_data or self._file.read(1 << 16)):
                    return 0
                self._stream = zlib_ng.decompressobj()
            else:
                raw = self._stream.unconsumed_tail or self._file.read(1 << 16)
            if data := self._stream.decompress(raw, len(target)):
                target[: len(data)] = data
                return len(data)
            if not raw and not self._stream.eof:
                raise EOFError("it ends before its zlib stream does")


class DeflateWriter(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stream = zlib_ng.compressobj()

    def write(self, data: Any) -> int:
        self._file.write(self._stream.compress(data))
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.write(self._stream.flush())
