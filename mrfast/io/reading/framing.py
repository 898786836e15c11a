"""Finds the boundaries of records in a stream of bytes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from mrfast.errors import RecordTooLargeError
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import RECORD_LIMIT, Column
from mrfast.kernels.text import scan

ReadInto = Callable[[Any], int | None]


class Framing(Protocol):
    """A rule for where one record ends and the next begins."""

    @property
    def splittable(self) -> bool:
        """Whether a record's start can be found without reading from the start of the file."""

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        """Returns the complete records at the start of `data`, and how many bytes they use."""

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        """Returns the start of the first record at or after `offset`, but at most `limit`."""


@dataclass(frozen=True)
class Lines:
    """Records that end in LF, CR or CRLF."""

    splittable = True

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        return scan.split_lines(data, final)

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        return _after_match(file, (b"\r\n", b"\r", b"\n"), offset - 1, limit)


@dataclass(frozen=True)
class Delimited:
    """Records that end in a given byte string."""

    delimiter: bytes

    @property
    def splittable(self) -> bool:
        # In "aaa", whether "aa" ends at 2 or at 3 depends on what came before.
        end = self.delimiter
        return not any(end.startswith(end[cut:]) for cut in range(1, len(end)))

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        return scan.split_records(data, self.delimiter, final)

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        return _after_match(file, [self.delimiter], max(0, offset - len(self.delimiter)), limit)


@dataclass(frozen=True)
class Fixed:
    """Records of `width` bytes each."""

    width: int
    splittable = True

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        if final and len(data) % self.width:
            raise EOFError(
                f"it ends with {len(data) % self.width} bytes of a record of {self.width}; "
                "check record_size="
            )
        return scan.split_fixed(data, self.width)

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        return min(limit, offset + -offset % self.width)


@dataclass(frozen=True)
class Whole:
    """The whole file as one record."""

    splittable = False

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        if not final:
            return Column(), 0
        return scan.split_fixed(data, len(data)) if len(data) else (Column([b""]), 0)

    def align(self, file: BinaryIO, offset: int, limit: int) -> int:
        return limit


def cut_records(read_into: ReadInto, framing: Framing, nbytes: int, name: str) -> Iterator[Column]:
    """Reads a stream `nbytes` at a time, and yields its records as columns.

    Each column's buffer holds exactly the bytes of its records and their delimiters.
    """
    data, final = Buffer(capacity=nbytes), False
    while not final:
        # Reads double in size while a record is unfinished, so a long one takes linear time.
        wanted = max(nbytes, min(len(data), RECORD_LIMIT - len(data)))
        final = data.fill(read_into, wanted) < wanted
        records, used = framing.split(data, final)
        if (records.slice(0, 1).nbytes if used else len(data) - nbytes) > RECORD_LIMIT:
            raise too_large(name)
        if len(records):
            rest = Buffer(memoryview(data)[used:], capacity=len(data) - used + nbytes)
            data.truncate(used)
            data = rest
            yield records


def too_large(name: str) -> RecordTooLargeError:
    """Returns the error for a record that exceeds the size limit."""
    return RecordTooLargeError(
        f"{name} has a record of more than 1 GiB, which is the limit; "
        "check the delimiter, or read it with record_size="
    )


def _after_match(file: BinaryIO, ends: Sequence[bytes], at: int, limit: int) -> int:
    """Returns the offset just after the first of `ends` from `at` on, preferring the longest."""
    step, width = 512, max(map(len, ends))
    while at < limit:
        file.seek(at)
        window = file.read(step + width)
        # Searching for one byte is many times quicker than for two.
        starts = ((window.find(end), -len(end)) for end in ends if end[0] in window)
        if found := [match for match in starts if 0 <= match[0] < step]:
            start, size = min(found)
            return min(limit, at + start - size)
        at += step
        step = min(4 * step, 1 << 20)
    return limit
