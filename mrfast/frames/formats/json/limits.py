"""Refuses a JSON row that would not fit in memory once it is parsed."""

from dataclasses import dataclass
from typing import NamedTuple

from mrfast.context import MB
from mrfast.errors import RecordTooLargeError
from mrfast.io.reading.framing import Lines
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import RECORD_LIMIT, Column
from mrfast.runtime.settings import Settings

# What parsing takes: copies of the text, and Python's objects.
_COPIES = 6
_BYTES_PER_MARK = {b",": 60, b":": 60, b"{": 160, b"[": 60}
_MOST_PER_BYTE = 100


class RowLimit(NamedTuple):
    """The memory that the parsing of one row may take."""

    nbytes: int

    @classmethod
    def of(cls, settings: Settings) -> "RowLimit":
        """A worker's share of the budget, and some of what each process may take beyond it."""
        return cls(settings.memory // settings.slots + 32 * MB)

    def check_size(self, file: str, size: int) -> None:
        """Refuses a row whose text alone is too large. The rest of it need not have been read."""
        if size > min(RECORD_LIMIT, self.nbytes // _COPIES):
            raise self._refusal(file, size)

    def check_rows(self, file: str, rows: Column) -> None:
        """Refuses a row that has too many values."""
        if len(rows.buffer) * _MOST_PER_BYTE <= self.nbytes or len(rows.buffer) <= 2 * MB:
            return
        for row in rows.to_list():
            if len(row) > MB:
                marks = _without_strings(row)
                objects = sum(marks.count(m) * size for m, size in _BYTES_PER_MARK.items())
                if _COPIES * len(row) + objects > self.nbytes:
                    raise self._refusal(file, len(row))

    def _refusal(self, file: str, size: int) -> RecordTooLargeError:
        return RecordTooLargeError(
            f"{file} has a row of {size // MB} MB or more, which cannot be parsed within "
            f'{self.nbytes // MB} MB; if the rows are in an array, as in {{"data": [...]}}, pass '
            "record_path='data'; otherwise raise memory= or lower workers="
        )


@dataclass(frozen=True)
class LimitedLines(Lines):
    """Lines, of which a long one is refused before all of it is in memory."""

    file: str
    limit: RowLimit

    def split(self, data: Buffer, final: bool) -> tuple[Column, int]:
        lines, used = super().split(data, final)
        self.limit.check_size(self.file, len(data) - used)
        return lines, used


def _without_strings(row: bytes) -> bytes:
    bare = row.replace(b"\\\\", b"").replace(b'\\"', b"")
    pieces, in_string = [], False
    for start in range(0, len(bare), MB):  # Splitting it whole would make too many objects.
        parts = bare[start : start + MB].split(b'"')
        pieces.append(b"".join(parts[in_string::2]))
        in_string ^= len(parts) % 2 == 0
    return b"".join(pieces)
