"""Reads files in which a header gives a sync mark, and that mark stands between runs of records.

SequenceFiles and Avro files are built so. Since the runs are found by the marks alone, no length
in a damaged file decides how much is read.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import Any, Generic, TypeVar

from mrfast.context import KB, MB
from mrfast.errors import InputError
from mrfast.io.compression import DAMAGE
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.framing import Delimited, Fixed, cut_records
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.records import FileRange, Format, Split, aligned
from mrfast.kernels.memory.column import Column

H = TypeVar("H")

ANY_OFFSET = Format(Fixed(1), decompresses=False)
"""How such files are shared out. Each task moves the ends of its range to the next marks."""

_HEADER_SIZES = (4 * KB, 256 * KB, 16 * MB)

ParseHeader = Callable[[bytes], tuple[H, int]]
"""Returns the header and its size. It raises EOFError if it needs more of the file."""


class SyncedFile(Generic[H]):
    """An open file and its header."""

    def __init__(self, file: InputFile, opened: Any, parse: ParseHeader[H]) -> None:
        self._opened, self._size = opened, file.size or 0
        for size in _HEADER_SIZES:
            head = FileRange(opened, 0, min(size, self._size)).readall()
            try:
                self.header, self._header_size = parse(head)
                return
            except EOFError:
                if size >= self._size:
                    raise
        raise EOFError("its header does not end within 16 MB")

    def runs(self, split: Split, mark: bytes, nbytes: int) -> Iterator[Column]:
        """Yields the runs that start in a split, in columns of about `nbytes`."""
        framing, stop = Delimited(mark), self._size if split.stop is None else split.stop
        start, stop = aligned(self._opened, split.start, stop, self._size, framing)
        if (start := max(start, self._header_size)) < stop:
            source: Any = FileRange(self._opened, start, stop)
            if isinstance(split.file.location, Remote):
                source = BufferedReader(source, min(REQUEST_BYTES, stop - start))
            nbytes = min(nbytes, stop - start + 1)
            yield from cut_records(source.readinto, framing, nbytes, split.name)


@contextmanager
def open_synced(file: InputFile, parse: ParseHeader[H]) -> Iterator[SyncedFile[H]]:
    """Opens a file. Errors about its content, raised inside the `with`, get the file's name."""
    with open_input(file) as opened:
        try:
            yield SyncedFile(file, opened, parse)
        except UnicodeDecodeError as error:
            problem = f"holds text that is not UTF-8, at byte 0x{error.object[error.start]:02x}"
            raise InputError(f"{file.name} {problem}; pass errors='replace'") from None
        except ValueError as error:
            raise InputError(f"{file.name} cannot be read: {error}") from None
        except DAMAGE as error:
            if getattr(error, "errno", None):  # An I/O error and not bad data, so it is retried.
                raise
            raise InputError(f"{file.name} is truncated or damaged: {error}") from None
