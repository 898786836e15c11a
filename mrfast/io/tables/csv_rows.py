"""Cuts a stretch of a CSV file into runs of whole, well-formed rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from mrfast.context import KB, MB, running_task
from mrfast.io.framing import Lines, too_large
from mrfast.io.listing import InputFile
from mrfast.io.tables.csv_layout import Layout
from mrfast.io.tables.lines import count_lines
from mrfast.kernels import scan
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.column import RECORD_LIMIT, Column
from mrfast.kernels.csv import row_start, survey

LOOKAHEAD = 4 * MB
"""A line that no quote follows within so many bytes is taken not to lie in a quoted cell."""

_BOM_BYTES = 3


@dataclass
class Malformed(Exception):
    line: int
    """Counted from the start of the stretch."""
    problem: str


class Rows(NamedTuple):
    text: Buffer
    doubted: list[int]
    """The columns in which a watch has seen something."""
    lines_above: int
    odd: list[tuple[int, int, int]]
    """The rows to leave out."""

    @property
    def nbytes(self) -> int:
        return len(self.text)

    def content(self) -> Buffer:
        if not self.odd:
            return self.text
        kept, view, at = Buffer(), memoryview(self.text), 0
        for start, stop, _ in self.odd:
            kept.extend(view[at:start])
            at = stop
        kept.extend(view[at:])
        return kept

    def line_of(self, row: int, layout: Layout, keeps_empty_lines: bool) -> int:
        """For a row of the content that is not an empty line."""
        view, left_out, end = memoryview(self.text), {start for start, _, _ in self.odd}, 0
        for start, stop, _ in survey(self.text, *layout.marks)[3]:
            row -= (start not in left_out) + keeps_empty_lines * count_lines(view[end:start])
            if row < 0:
                break
            end = stop
        return self.lines_above + count_lines(view[:start]) + 1


@dataclass(frozen=True)
class RowCutter:
    layout: Layout
    watches: bytes
    skip_blank_rows: bool
    skip_bad_rows: bool

    def cut(self, chunks: Iterable[Column], skip: int, name: str) -> Iterator[Rows]:
        """`skip` bytes at the start are no rows. Raises Malformed."""
        text, lines_above, lines_read, unfinished = Buffer(), 0, 0, 0
        for chunk in chain(chunks, [None]):
            if chunk is not None:
                lines_read += len(chunk)
                if skip or len(text):
                    lines_above += count_lines(memoryview(chunk.buffer)[:skip])
                    text.extend(memoryview(chunk.buffer)[skip:])
                    skip = max(0, skip - len(chunk.buffer))
                else:
                    text = chunk.buffer
                if len(text) < 2 * unfinished:  # Doubling keeps a very long row linear.
                    continue
            rows, text = self._whole_rows(text, lines_above, final=chunk is None)
            if (unfinished := len(text)) > RECORD_LIMIT:
                raise too_large(name)
            lines_above = lines_read - len(scan.split_lines(text, True)[0])
            if rows.nbytes:
                yield rows

    def _whole_rows(self, text: Buffer, lines_above: int, final: bool) -> tuple[Rows, Buffer]:
        def malformed(offset: int, problem: str) -> Malformed:
            return Malformed(lines_above + count_lines(memoryview(text)[:offset]) + 1, problem)

        used, stray, doubted, odd = survey(text, *self.layout.marks, self.watches)
        width, delimiter = len(self.watches), self.layout.delimiter
        if not self.skip_blank_rows:
            odd = [row for row in odd if row[2] or not self._is_full(text, *row[:2])]
        for start, _, cells in odd:
            if cells and not self.skip_bad_rows:
                raise malformed(
                    start,
                    f"it has {cells} cell{'s' * (cells > 1)} separated by {delimiter!r}, not "
                    f"{width}; check delimiter= and skip_rows=, or pass skip_bad_rows=True",
                )
        if stray or (final and used < len(text)):
            problem = "text follows a closing quote" if stray else "a quote is never closed"
            raise malformed(used, f"{problem}; if quotes are only text here, pass quote=None")
        if odd and (context := running_task()):
            kinds = ("bad rows skipped" if cells else "blank rows skipped" for _, _, cells in odd)
            context.effects.counters.update(("read_csv", kind) for kind in kinds)
        rest = Buffer(memoryview(text)[used:])
        text.truncate(used)
        return Rows(text, doubted, lines_above, odd), rest

    def _is_full(self, text: Buffer, start: int, stop: int) -> bool:
        blank = bytes(memoryview(text)[start:stop])
        return blank.count(self.layout.delimiter.encode()) == len(self.watches) - 1


def row_boundary(stream: Any, file: InputFile, cut: int, layout: Layout) -> int:
    """Where the tasks on either side of a cut agree to meet.

    The first of them finds out if this is not the start of a row, since its last is then unclosed.
    """
    size = file.size or 0
    if cut in (0, size):
        return cut
    start = Lines().align(stream, min(size, max(cut, layout.offset + _BOM_BYTES)), size)
    if layout.quote is None:
        return start
    stream.seek(start)
    ahead, wanted = Buffer(), min(16 * KB, LOOKAHEAD)
    while len(ahead) < LOOKAHEAD:
        final = ahead.fill(stream.readinto, wanted) < wanted
        if (offset := row_start(ahead, *layout.marks, final)) is not None:
            return start + offset
        wanted = min(8 * wanted, LOOKAHEAD - len(ahead))
    return start
