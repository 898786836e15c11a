"""Cuts a stretch of a CSV file into runs of whole, well-formed rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

from mrfast.context import KB, MB
from mrfast.frames.formats.csv.advice import quote_problem, width_problem
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.scanner import Oddity, row_start, survey, unescaped
from mrfast.frames.formats.lines import count_lines
from mrfast.io.reading.framing import Lines, too_large
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Split
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import RECORD_LIMIT, Column
from mrfast.kernels.text import scan

LOOKAHEAD = 4 * MB
"""A line that no quote follows within so many bytes is taken not to lie in a quoted cell."""

_BOM_BYTES = 3
_SKIPPED = {Oddity.BLANK.value: "blank rows skipped", Oddity.COMMENT.value: "comments skipped"}


@dataclass
class Malformed(Exception):
    """A row is not valid CSV, or does not fit the file's columns."""

    line: int
    """Counted from the start of the stretch."""
    problem: str


class CsvRows(NamedTuple):
    """A run of whole rows, as they stand in the file."""

    piece: Split
    text: Buffer
    found: Column
    """The cells of the rows that are as wide as the header."""
    lines_above: int
    edits: list[tuple[int, int, int]]
    """(start, stop, cells to add) for each row that is padded. A row to leave out has 0 to add."""
    skipped: dict[str, int]
    """The rows that are left out, by the name of their counter."""

    @property
    def nbytes(self) -> int:
        return len(self.text)

    def cells(self, layout: CsvLayout, keeps_empty_lines: bool) -> Column:
        """The cells of the rows that are read, row after row, as standard CSV has them."""
        if not (self.edits or layout.escape):
            return self.found
        text = self._edited(layout.delimiter.encode()) if self.edits else self.text
        if layout.escape:
            text, layout = unescaped(text, layout.marks), layout._replace(escape=None)
        return survey(text, layout.marks, len(layout.names), None, keeps_empty_lines).cells

    def line_of(self, row: int, layout: CsvLayout, keeps_empty_lines: bool) -> int:
        """The line on which a row of `cells` starts. That row must not be an empty line."""
        view, end = memoryview(self.text), 0
        left_out = {start for start, _, added in self.edits if not added}
        for start, stop, _ in survey(self.text, layout.marks).odd:
            row -= (start not in left_out) + keeps_empty_lines * count_lines(view[end:start])
            if row < 0:
                break
            end = stop
        return self.lines_above + count_lines(view[:start]) + 1

    def _edited(self, delimiter: bytes) -> Buffer:
        text, pieces, at = bytes(self.text), [], 0
        for start, stop, added in self.edits:
            pieces.append(text[at:start])
            if added:
                pieces += text[start:stop].rstrip(b"\r\n"), delimiter * added, b"\n"
            at = stop
        return Buffer(b"".join([*pieces, text[at:]]))


@dataclass(frozen=True)
class RowRules:
    """The user's options for blank, short and malformed rows, repeated headers and totals."""

    skip_blank_rows: bool | None
    """None is for skipping them unless the file has one column, where they are its nulls."""
    skip_bad_rows: bool
    pad_rows: bool
    keep_repeated_headers: bool
    skip_totals: bool | None
    """None is for refusing a last row that looks like totals."""

    def keeping_all_rows(self) -> "RowRules":
        return replace(self, skip_blank_rows=False, keep_repeated_headers=True, skip_totals=False)

    def keeps_blank_rows(self, layout: CsvLayout) -> bool:
        if self.skip_blank_rows is None:
            return len(layout.names) == 1
        return not self.skip_blank_rows

    def keeps_empty_lines(self, layout: CsvLayout) -> bool:
        """Only in a file of one column can an empty line be a row."""
        return len(layout.names) == 1 and self.keeps_blank_rows(layout)


@dataclass(frozen=True)
class RowCutter:
    """Checks the rows of one piece of a file, and applies the RowRules to them."""

    piece: Split
    layout: CsvLayout
    rules: RowRules

    def cut(self, chunks: Iterable[Column], skip: int) -> Iterator[CsvRows]:
        """Yields runs of whole rows, after the first `skip` bytes. Raises Malformed."""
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
                raise too_large(self.piece.file.name)
            lines_above = lines_read - len(scan.split_lines(text, True)[0])
            if rows.nbytes:
                yield rows

    def _whole_rows(self, text: Buffer, lines_above: int, final: bool) -> tuple[CsvRows, Buffer]:
        def malformed(offset: int, problem: str) -> Malformed:
            return Malformed(lines_above + count_lines(memoryview(text)[:offset]) + 1, problem)

        layout, rules, width = self.layout, self.rules, len(self.layout.names)
        header = None if rules.keep_repeated_headers or width < 2 else layout.header
        found = survey(text, layout.marks, width, header, rules.keeps_empty_lines(layout))
        edits = []
        skipped: dict[str, int] = defaultdict(int)
        if found.empty_lines and not rules.keeps_empty_lines(layout):
            skipped[_SKIPPED[Oddity.BLANK]] = found.empty_lines
        for start, stop, cells in found.odd:
            if rules.pad_rows and 0 < cells < width:
                edits.append((start, stop, width - cells))
                continue
            row = bytes(memoryview(text)[start:stop])
            if cells == Oddity.BLANK and rules.keeps_blank_rows(layout) and self._is_full(row):
                continue
            if cells not in _SKIPPED and not rules.skip_bad_rows:
                raise malformed(start, self._problem(row, cells))
            edits.append((start, stop, 0))
            skipped[_SKIPPED.get(cells, "bad rows skipped")] += 1
        if found.stray_quote or (final and found.used < len(text)):
            problem = quote_problem(bytes(text), found.used, found.stray_quote, layout)
            raise malformed(found.used, problem)
        rest = Buffer(memoryview(text)[found.used :])
        text.truncate(found.used)
        return CsvRows(self.piece, text, found.cells, lines_above, edits, skipped), rest

    def _is_full(self, blank: bytes) -> bool:
        return blank.count(self.layout.delimiter.encode()) == len(self.layout.names) - 1

    def _problem(self, row: bytes, cells: int) -> str:
        if cells != Oddity.HEADER:
            return width_problem(row, cells, self.layout)
        return (
            "it repeats its header, as joined files do; to leave such rows out, "
            "pass skip_bad_rows=True"
        )


def row_boundary(stream: Any, file: InputFile, cut: int, layout: CsvLayout) -> int:
    """Finds the start of the first row after a cut. The tasks on both sides get the same answer.

    If it is wrong, the earlier task finds out, since its last row then has an unclosed quote.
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
        if (offset := row_start(ahead, layout.marks, final)) is not None:
            return start + offset
        wanted = min(8 * wanted, LOOKAHEAD - len(ahead))
    return start
