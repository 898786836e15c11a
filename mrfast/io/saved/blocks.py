"""A saved part: a signature, and then checksummed blocks of rows."""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from io import BufferedReader

from mrfast.errors import InputError
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.memory.hashing import page_checksums
from mrfast.kernels.objects.saved_rows import join_rows, split_rows

SIGNATURE = b"\x89mrfast\x01"

_HEADER = struct.Struct("<I8s")


class DamagedError(InputError):
    """Saved data is not as it was written."""

    @classmethod
    def of(cls, name: str, problem: str) -> "DamagedError":
        return cls(f"{name} is damaged: {problem}")


class BlockWriter:
    """Lays out one part. Its size and checksum are known once `contents` has been read."""

    def __init__(self) -> None:
        self.size = len(SIGNATURE)
        self._headers = hashlib.sha256()

    @property
    def checksum(self) -> str:
        """A hash of the blocks' headers, and so of all the rows and their order."""
        return self._headers.hexdigest()

    def contents(self, columns: Iterable[Column]) -> Iterator[bytes | Buffer]:
        """Yields the file's bytes, with a block for each column."""
        yield SIGNATURE
        for rows in map(join_rows, filter(len, columns)):
            self._headers.update(header := _HEADER.pack(len(rows), _checksum(rows)))
            self.size += len(header) + len(rows)
            yield header
            yield rows


def read_blocks(file: InputFile, checksum: str, read_ahead: int) -> Iterator[Column]:
    """Yields the rows of each block, after checking it. Raises DamagedError at a bad one."""
    headers, left = hashlib.sha256(), (file.size or 0) - len(SIGNATURE)
    with open_input(file) as opened:
        stream = BufferedReader(opened, read_ahead)
        if stream.read(len(SIGNATURE)) != SIGNATURE:
            raise DamagedError.of(file.name, "it does not start as a saved part does")
        while left > 0:
            headers.update(header := stream.read(_HEADER.size))
            size, expected = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
            rows, start = Buffer(), (file.size or 0) - left
            left -= _HEADER.size + size
            if left < 0 or not rows.fill(stream.readinto, size) or _checksum(rows) != expected:
                raise DamagedError.of(file.name, f"the block at byte {start} fails its checksum")
            yield split_rows(rows)
        if headers.hexdigest() != checksum:
            raise DamagedError.of(file.name, "it is not the part that was saved under this name")


def _checksum(rows: Buffer) -> bytes:
    return bytes(page_checksums(rows, len(rows)))
