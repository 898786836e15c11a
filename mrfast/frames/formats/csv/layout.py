"""Works out, from a CSV file's first lines, its delimiter, its columns and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, NoReturn

from mrfast.context import MB
from mrfast.errors import InputError, abbreviate
from mrfast.frames.formats.csv.advice import count_cells, quote_problem
from mrfast.frames.formats.csv.dialect import CsvLayout, Dialect
from mrfast.frames.formats.csv.header import (
    FirstRow,
    are_units,
    is_word,
    judge,
    needs_study,
    unique_names,
)
from mrfast.frames.formats.csv.scanner import Oddity, survey, unescaped
from mrfast.frames.formats.lines import count_lines
from mrfast.frames.operators.batches import fast_paths_allowed
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

_HIVE_DELIMITER = "\x01"
DELIMITERS = (",", ";", "\t", "|", _HIVE_DELIMITER)

_LINES_STUDIED = 100
_BYTES_STUDIED = 1 * MB
_MOST_CHECKED_LINES = 2000  # Past that, walking them all costs more than studying the first.
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[\r\n]+')


class _Row(NamedTuple):
    start: int
    stop: int
    width: int


def read_layout(chunks: Iterable[Column], dialect: Dialect, file: str) -> CsvLayout:
    """Detects a file's layout from as few chunks as it needs. A file without rows has no names."""
    chunks = iter(chunks)
    first = list(islice(chunks, 1))
    if first and (layout := _layout_from_first_line(first[0], dialect)):
        return layout
    texts = (bytes(chunk.buffer) for chunk in chain(first, chunks))
    lines = (line for text in texts for line in text.splitlines(keepends=True))
    above = b"".join(islice(lines, dialect.skip_rows))
    text = _studied(lines, _LINES_STUDIED + dialect.skip_rows_after_header, dialect)
    if hint := _EXCEL_HINT.match(text):
        dialect = replace(dialect, delimiter=dialect.delimiter or hint[1].decode())
        above, text = above + hint[0], text[hint.end() :]
    head = _Head(file, dialect, above, text)
    if not head.rows:  # The first may have a quoted cell of many lines.
        head = _Head(file, dialect, above, text + _studied(lines, _BYTES_STUDIED, dialect))
    return head.layout()


def _layout_from_first_line(chunk: Column, dialect: Dialect) -> CsvLayout | None:
    """A fast path for many small files: the cached layout of a first line that they share.

    Returns None unless every row of the chunk agrees with that layout.
    """
    skips_rows = dialect.skip_rows or dialect.skip_rows_after_header
    if skips_rows or not fast_paths_allowed() or not 1 < len(chunk) <= _MOST_CHECKED_LINES:
        return None
    start = bytes(memoryview(chunk.buffer)[: len(chunk[0]) + 2])
    layout = _layout_of_line(start.splitlines(keepends=True)[0], dialect)
    if layout is None:
        return None
    if layout.header and dialect.header is None:
        below = chunk.slice(1, min(len(chunk), _LINES_STUDIED)).joined(b"\n")
        if needs_study(layout.names, layout.delimiter, str(below, "utf-8").split("\n")):
            return None
    found = survey(chunk.buffer, layout.marks, len(layout.names))
    return layout if found.used == len(chunk.buffer) and not found.odd else None


@lru_cache(maxsize=1)
def _layout_of_line(line: bytes, dialect: Dialect) -> CsvLayout | None:
    """The layout that one line implies, or None if it depends on the lines below."""
    try:
        layout = (head := _Head("", dialect, b"", line)).layout()
    except InputError:
        return None
    if not head.rows or _EXCEL_HINT.match(line) or layout.unnamed:
        return None
    has_delimiter = dialect.delimiter or len(layout.names) > 1
    # Whether other cells are names depends on the rows below them.
    is_plain = dialect.header is not None or all(map(is_word, layout.names))
    return layout if has_delimiter and is_plain and not line.startswith(b"#") else None


def _studied(lines: Iterable[bytes], most: int, dialect: Dialect) -> bytes:
    """Takes lines until `most` are neither blank nor comments, or fewer if they are very long."""
    text, count, comment = bytearray(), 0, (dialect.comment or "#").encode()
    for line in lines:
        text += line
        is_comment = line.startswith(comment) and (dialect.comment or len(text) < _BYTES_STUDIED)
        count += bool(line.strip(b' \t\r\n,;|"')) and not (is_comment and not count)
        if count == most or (count > 2 and len(text) > _BYTES_STUDIED):
            break
    return bytes(text)


class _Head:
    """The first lines of a file, after those that the user skips."""

    def __init__(self, file: str, dialect: Dialect, above: bytes, text: bytes) -> None:
        self._file, self._dialect, self._above, self._text = file, dialect, above, text
        if b"\0" in text[:4]:
            self._refuse(0, "it has NUL bytes; if it is UTF-16, pass encoding='utf-16-le'")
        self._bare = self._bare_layout(dialect.delimiter or self._find_delimiter())
        self.rows, _ = self._split(self._bare)

    def layout(self) -> CsvLayout:
        dialect = self._dialect
        if not self.rows:
            return self._layout_without_rows()
        first = self.rows[0]
        self._refuse_comments()
        width = self._width()
        raw = self._cells(first)
        cells = ([cell.strip() for cell in raw] + [""] * width)[:width]
        has_header = self._has_header(cells)
        if dialect.names is not None:
            cells = self._given_names(dialect.names, cells)
        elif not has_header:
            cells = unique_names([""] * width)
        names = unique_names(cells)
        return self._bare._replace(
            names=tuple(names),
            offset=len(self._above) + self._header_bytes(has_header),
            padded=len(raw) > 1 and all(cell.startswith(" ") for cell in raw[1:]),
            unnamed=frozenset(name for name, cell in zip(names, cells, strict=True) if not cell),
            header=self._line(first) if has_header else b"",
        )

    def _header_bytes(self, has_header: bool) -> int:
        """The size of the header, with the lines that the user skips below it."""
        skipped, stop = self._dialect.skip_rows_after_header, self.rows[0].stop
        if not has_header:
            if skipped:
                self._refuse(0, "it is not a header; pass skip_rows=, or header=True")
            return 0
        if not skipped and self._dialect.header is None:
            self._refuse_units(self.rows[1:])
        return stop + sum(map(len, self._text[stop:].splitlines(keepends=True)[:skipped]))

    def _refuse_units(self, rows: list[_Row]) -> None:
        cells = self._stripped(rows)
        if rows and are_units(cells[0], cells[1:]):
            lines = count_lines(self._text[self.rows[0].stop : rows[0].stop])
            self._refuse(
                rows[0].start,
                f"{self._shown(rows[0])} looks like a row of units; to leave it out, pass "
                f"skip_rows_after_header={lines}; if it is data, pass header=True",
            )

    def _bare_layout(self, delimiter: str) -> CsvLayout:
        dialect = self._dialect
        return CsvLayout(
            delimiter, dialect.quote, (), 0, escape=dialect.escape, comment=dialect.comment
        )

    def _layout_without_rows(self) -> CsvLayout:
        found = survey(Buffer(self._text), self._bare.marks)
        if found.used < len(self._text):
            problem = quote_problem(self._text, found.used, found.stray_quote, self._bare)
            self._refuse(found.used, problem)
        names = self._dialect.names or ()
        # Blank lines are rows if there is one column and no header.
        skipped = len(self._text) if self._dialect.header or len(names) != 1 else 0
        return self._bare._replace(names=names, offset=len(self._above) + skipped)

    def _split(self, layout: CsvLayout) -> tuple[list[_Row], bool]:
        """The rows that are neither blank nor comments, and whether a stray quote ended them."""
        found = survey(Buffer(self._text), layout.marks)
        return [_Row(*row) for row in found.odd if row[2] > Oddity.BLANK], found.stray_quote

    def _find_delimiter(self) -> str:
        scores, regular, dialect = {}, [], self._dialect
        for delimiter in DELIMITERS:
            is_taken = delimiter in (dialect.quote, dialect.escape, dialect.comment)
            if is_taken or delimiter.encode() not in self._text:
                continue
            rows, stray = self._split(self._bare_layout(delimiter))
            table = _table_in(rows)
            count = sum(row.width == table[0].width for row in table)
            if table and (rows[0].width > 1 or count >= max(2, 0.8 * len(table))):
                scores[delimiter] = count, rows[0].width > 1, table[0].width
            elif stray and not rows:  # Any other would read each line as one cell, silently.
                scores[delimiter] = 0, False, 0
            if rows and count == len(rows) and not stray:
                regular.append(delimiter)
        if _HIVE_DELIMITER in regular:  # No text holds it by chance.
            return _HIVE_DELIMITER
        if len(regular) > 1 and not ("\t" in regular and ".tsv" in self._file.lower()):
            choices = " or ".join(map(repr, regular))
            self._refuse(0, f"its cells may be separated by {choices}; choose with delimiter=")
        if regular:
            return "\t" if "\t" in regular else regular[0]
        return max(scores, key=scores.__getitem__, default=",")

    def _refuse_comments(self) -> None:
        """Refuses lines that start with # above the table. A header may start with # too."""
        first, dialect = self.rows[0], self._dialect
        marked = [row for row in self.rows if self._text.startswith(b"#", row.start)]
        rest = [row for row in self.rows if not self._text.startswith(b"#", row.start)]
        if dialect.comment or first not in marked or not rest:
            return
        above = marked[: self.rows.index(rest[0])]
        verdict = self._judge(rest)
        if all(row.width == rest[0].width for row in above):
            is_note = re.match(rb"#+ ", self._line(first)) and verdict is FirstRow.UNKNOWN
            if dialect.header is not None or not (is_note or verdict is FirstRow.HEADER):
                return
        elif (
            len(above) == 1 and first.width > rest[0].width and (dialect.pad_rows or dialect.header)
        ):
            return
        if any(row.width == rest[0].width for row in marked[len(above) :]):
            skip = f"skip_rows={self._lines_above(rest[0].start)}"  # Rows start with # as well.
        else:
            skip = "comment='#'"
        advice = f"if the lines that start with # are comments, pass {skip}"
        if verdict is FirstRow.DATA:
            advice += " with header=False or names="
        if (last := above[-1]).width == rest[0].width and verdict is not FirstRow.HEADER:
            lines = self._lines_above(last.start)
            keep = f"skip_rows={lines} with header=True" if lines else "header=True"
            advice = f"if {self._shown(last)} is the header, pass {keep}; {advice}"
        self._refuse(first.start, f"it starts with #; {advice}")

    def _width(self) -> int:
        """The cells in each row. Refuses a first row that does not belong with the others."""
        first, dialect = self.rows[0], self._dialect
        if dialect.pad_rows and dialect.names:
            return max(first.width, len(dialect.names))
        if dialect.pad_rows and dialect.header is False:
            return max(row.width for row in self.rows)
        table = _table_in(self.rows)
        if len(self.rows) == 2 and self._ends_blank(self.rows[1:], first.width):
            table = self.rows[1:]
        if not table or table[0] == first:
            return first.width
        width = table[0].width
        is_regular = all(row.width == width for row in table)
        if is_regular and table == self.rows[1:] and first.width > 1:
            # Either the header or the rows may end with delimiters that the other lacks.
            longer, least = ([first] if first.width > width else table), min(first.width, width)
            if self._ends_blank(longer, least):
                return width
        verdict = self._judge(table)
        if verdict is not FirstRow.HEADER:
            is_ragged = any(row.width == first.width > 1 for row in self.rows[1:])
            if is_ragged or (width < first.width and (dialect.pad_rows or not is_regular)):
                return first.width  # Each row of another width is dealt with when it is read.
        self._refuse_other_width(table, verdict)

    def _refuse_other_width(self, table: list[_Row], verdict: FirstRow) -> NoReturn:
        """For a first row that is wider or narrower than the table below it."""
        first, delimiter, shown = self.rows[0], self._bare.delimiter, self._shown(table[0])
        skip = f"skip_rows={self._lines_above(table[0].start)}"
        advice = []
        if first.width > table[0].width:
            named = " with names= and header=True" * (verdict is FirstRow.HEADER)
            advice.append(f"if their last cells are left off, pass pad_rows=True{named}")
        if verdict is not FirstRow.DATA:
            title = f"if a title stands above the header {shown}, pass {skip}"
            advice.insert(0 if verdict is FirstRow.HEADER else len(advice), title)
        if verdict is not FirstRow.HEADER and first.width < table[0].width:
            advice.append(f"if {shown} is data, pass {skip} with names= or header=False")
            unused = [mark for mark in DELIMITERS if mark.encode() not in self._text]
            if first.width == 1 and unused:
                advice.append(f"if the file has one column, pass delimiter={unused[0]!r}")
        self._refuse(
            first.start,
            f"it has {count_cells(first.width)} separated by {delimiter!r}, but the rows below "
            f"have {table[0].width}; {'; '.join(advice)}",
        )

    def _has_header(self, cells: list[str]) -> bool:
        dialect = self._dialect
        if dialect.names is not None and dialect.header is None:
            return tuple(cells[: len(dialect.names)]) == dialect.names
        if dialect.names is None and dialect.header is not False:
            self._refuse_padded_title(cells)
        if dialect.header is not None:
            return dialect.header
        verdict = self._judge(self.rows)
        is_hive = self._bare.delimiter == _HIVE_DELIMITER  # Hive writes no header.
        if verdict is FirstRow.HEADER or (verdict is FirstRow.UNKNOWN and not is_hive):
            return True
        if verdict is FirstRow.DATA and is_hive:
            return False
        self._refuse(
            self.rows[0].start,
            f"{self._shown(self.rows[0])} looks like data; if it is, pass header=False or "
            "names=; if it is the header, pass header=True",
        )

    def _refuse_padded_title(self, cells: list[str]) -> None:
        """A spreadsheet pads a title with empty cells, which makes it as wide as the header."""
        if all(cells[1:]):
            return
        rows = self._stripped(self.rows)
        fullest = max(range(len(rows)), key=lambda at: sum(map(bool, rows[at][1:])))
        if not fullest:
            return
        verdict = judge(rows[fullest], rows[fullest + 1 :])
        has_one_name = sum(map(bool, cells)) == 1
        if verdict is FirstRow.HEADER or (has_one_name and verdict is FirstRow.UNKNOWN):
            self._refuse(
                self.rows[0].start,
                f"column {cells.index('', 1) + 1} has no name; if a title stands above the header "
                f"{self._shown(self.rows[fullest])}, pass "
                f"skip_rows={self._lines_above(self.rows[fullest].start)}; if that is data, pass "
                "names= with header=True",
            )

    def _given_names(self, names: tuple[str, ...], cells: list[str]) -> list[str]:
        """The user's names, and a blank for each delimiter that ends the rows."""
        full_rows = [row for row in self.rows if row.width == len(cells)]
        if len(names) != len(cells) and not self._ends_blank(full_rows, len(names)):
            advice = "; if its last cells are left off, pass pad_rows=True"
            self._refuse(
                self.rows[0].start,
                f"it has {count_cells(len(cells))}, for {len(names)} names"
                + advice * (len(names) > len(cells)),
            )
        return [*names, *[""] * (len(cells) - len(names))]

    def _ends_blank(self, rows: list[_Row], width: int) -> bool:
        """Whether each row has more than `width` cells, and only blank ones past those."""
        beyond = (self._cells(row)[width:] for row in rows)
        return all(cells and not any(map(str.strip, cells)) for cells in beyond)

    def _judge(self, rows: list[_Row]) -> FirstRow:
        first, *below = self._stripped(rows)
        return judge(first, [row for row in below if row != first])

    def _stripped(self, rows: list[_Row]) -> list[list[str]]:
        return [[cell.strip() for cell in self._cells(row)] for row in rows]

    def _cells(self, row: _Row) -> list[str]:
        line, layout = self._line(row), self._bare
        if layout.escape:
            line = bytes(unescaped(Buffer(line), layout.marks))
        rows = csv.reader([line.decode()], delimiter=layout.delimiter, quotechar=layout.quote)
        try:
            return next(rows)
        except csv.Error:  # A cell is too long for Python's parser, and so for a name.
            return ["0"] * row.width

    def _line(self, row: _Row) -> bytes:
        return self._text[row.start : row.stop].rstrip(b"\r\n")

    def _shown(self, row: _Row) -> str:
        return abbreviate(self._line(row).decode())

    def _lines_above(self, offset: int) -> int:
        return count_lines(self._above + self._text[:offset])

    def _refuse(self, offset: int, problem: str) -> NoReturn:
        raise InputError(f"{self._file}, line {self._lines_above(offset) + 1}: {problem}")


def _table_in(rows: list[_Row]) -> list[_Row]:
    """The rows from the first one that has the commonest width, of two cells or more."""
    widths = Counter(row.width for row in rows if row.width > 1).most_common(1)
    return rows[[row.width for row in rows].index(widths[0][0]) :] if widths else []
