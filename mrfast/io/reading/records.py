"""Reads the records of one byte range of a file."""

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any, BinaryIO, NamedTuple

from mrfast.context import KB, MB
from mrfast.errors import InputError
from mrfast.io.compression import CODECS, DAMAGE, compression_of
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.decoding import Encoding, Transcoder, check_utf8
from mrfast.io.reading.framing import Fixed, Framing, Lines, ReadInto, Whole, cut_records, too_large
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.signatures import HEAD_BYTES, refuse_binary_format
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import RECORD_LIMIT, Column
from mrfast.kernels.text import scan

_COMPRESSED_BUFFER = 64 * KB


@dataclass(frozen=True)
class Format:
    """How a file's bytes become records."""

    framing: Framing
    encoding: Encoding | None = None
    """None for bytes."""
    decompresses: bool = True

    @cached_property
    def refuses_binary_files(self) -> bool:
        """Whether known binary formats are errors. They may be read whole or as fixed records."""
        return self.encoding is not None or not isinstance(self.framing, Whole | Fixed)

    def compression_of(self, file: InputFile) -> str | None:
        """Returns the codec with which the file is to be decompressed, if any."""
        return compression_of(file.name) if self.decompresses and file.size != 0 else None

    def can_split(self, file: InputFile) -> bool:
        """Whether several tasks can each read a range of the file."""
        if file.size is None or (self.decompresses and compression_of(file.name)):
            return False
        return self.framing.splittable and (self.encoding is None or self.encoding.splittable)


class Split(NamedTuple):
    """The records of a file that start from byte `start` up to `stop`, or to the end if None."""

    file: InputFile
    start: int = 0
    stop: int | None = None

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def is_whole(self) -> bool:
        """Whether it covers the whole file."""
        return self.stop is None or self.stop - self.start == self.file.size


def read_split(
    split: Split, format: Format, nbytes: int, read_ahead: int = REQUEST_BYTES
) -> Iterator[Column]:
    """Yields a split's records in columns of about `nbytes`. Text is converted to UTF-8."""
    name, size = split.file.name, split.file.size
    compression = format.compression_of(split.file)
    if isinstance(format.framing, Whole) and not compression and (size or 0) > RECORD_LIMIT:
        raise too_large(name)
    is_remote = isinstance(split.file.location, Remote)
    is_plain_local = size is not None and not (is_remote or compression)
    with open_input(split.file) as file:
        start, source = 0, file
        if is_plain_local and format.refuses_binary_files:
            refuse_binary_format(name, os.pread(file.fileno(), HEAD_BYTES, 0))
        if size is not None:
            stop = size  # What has been appended since the listing is left unread.
            if split.stop is not None and not compression:
                start, stop = aligned(file, split.start, split.stop, size, format.framing)
            if not compression:
                nbytes = min(nbytes, stop - start + 1)
            source = FileRange(file, start, stop)
            if is_remote or compression:
                buffered = min(read_ahead if is_remote else _COMPRESSED_BUFFER, size or 1)
                source = BufferedReader(source, buffered)
        elif compression:
            source = BufferedReader(source)
        try:
            if compression:
                source = CODECS[compression].reader(source)
            read_into = source.readinto
            if format.refuses_binary_files and not (is_plain_local or start):
                read_into = _unless_binary(read_into, name)
            yield from read_stream(read_into, format, nbytes, name, at_start=not start)
        except Undecodable as error:
            error.line += lines_before(split.file, start)
            raise InputError(error.describe(name)) from None
        except DAMAGE as error:
            if getattr(error, "errno", None):  # An I/O error and not bad data, so it is retried.
                raise
            other = f", or is not {compression} data" if compression else ""
            raise InputError(f"{name} is truncated or damaged{other}: {error}") from None
        finally:
            if compression:
                source.close()


def _unless_binary(read_into: ReadInto, name: str) -> ReadInto:
    """Checks the first bytes of a stream, and returns a way to read it from its start."""
    buffer = Buffer()
    buffer.fill(read_into, HEAD_BYTES)
    refuse_binary_format(name, bytes(buffer))
    head = BytesIO(bytes(buffer))
    return lambda target: head.readinto(target) or read_into(target)


def lines_before(file: InputFile, offset: int) -> int:
    """Counts the lines before `offset`. It reads them all, so it is only for error messages."""
    if not offset:
        return 0
    return sum(map(len, read_split(Split(file, 0, offset), Format(Lines()), MB)))


@dataclass
class Undecodable(Exception):
    """Text is not valid in its encoding. `line` counts from where the reading began."""

    line: int
    cause: UnicodeError

    def describe(self, name: str) -> str:
        """Returns the message for users, given the file's name."""
        problem = str(self.cause)
        if isinstance(cause := self.cause, UnicodeDecodeError):
            problem = f"byte 0x{cause.object[cause.start]:02x} is not valid {cause.encoding}"
        return (
            f"{name}, line {self.line}: {problem}; name the file's encoding with encoding= "
            "(--encoding), or pass errors='replace' (--errors)"
        )


def read_stream(
    read_into: ReadInto, format: Format, nbytes: int, name: str, at_start: bool = True
) -> Iterator[Column]:
    """Yields the records of a stream. Raises Undecodable for text that is not valid."""
    if format.encoding is None:
        yield from cut_records(read_into, format.framing, nbytes, name)
        return
    transcoder = None if format.encoding.is_native else Transcoder(read_into, format.encoding)
    lines = 0
    for records in cut_records(
        transcoder.readinto if transcoder else read_into, format.framing, nbytes, name
    ):
        if at_start and bytes(memoryview(records.buffer)[:3]) == codecs.BOM_UTF8:
            records, _ = format.framing.split(Buffer(memoryview(records.buffer)[3:]), True)
        at_start = False
        try:
            if not transcoder:
                check_utf8(records.buffer)
        except UnicodeDecodeError as error:
            raise Undecodable(lines + _line_at_end(error.object[: error.start]), error) from None
        if transcoder and transcoder.error:
            lines += _line_at_end(bytes(records.buffer)) - 1
        else:
            lines += len(records)
            yield records
    if transcoder and transcoder.error:
        raise Undecodable(lines + 1, transcoder.error)


def _line_at_end(text: bytes) -> int:
    """Returns the number of the line that the character after `text` is on."""
    return len(scan.split_lines(Buffer(text + b"."), True)[0])


def aligned(file: BinaryIO, start: int, stop: int, size: int, framing: Framing) -> tuple[int, int]:
    """Moves both ends of a byte range forward to record boundaries."""
    start = start and framing.align(file, start, stop)
    if start == stop or stop == size:
        return start, stop
    return start, framing.align(file, stop, min(size, stop + 2 * RECORD_LIMIT))


class FileRange(RawIOBase):
    """Reads a byte range of a file, and raises EOFError if the file ends before it does."""

    def __init__(self, file: Any, start: int, stop: int) -> None:
        file.seek(start)
        self._file = file
        self._left = stop - start

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        size: int = self._left and self._file.readinto(memoryview(target)[: self._left])
        if self._left and not size:
            raise EOFError("it has become shorter since the job began")
        self._left -= size
        return size
