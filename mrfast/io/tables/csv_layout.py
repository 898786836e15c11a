"""Works out, from a CSV file's first lines, its delimiter, its columns and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, NoReturn

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.io.tables.lines import count_lines
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.column import Column
from mrfast.kernels.csv import survey

DELIMITERS = (",", ";", "\t", "|")

_LINES_STUDIED = 100
_BYTES_STUDIED = 1 * MB
_EVIDENT_LINES = 2000  # Past that, walking them all costs more than studying the first.
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[\r\n]+')
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Dialect:
    """What the user has said of the files. None is for what each file should show."""

    delimiter: str | None = None
    quote: str | None = '"'
    header: bool | None = None
    names: tuple[str, ...] | None = None
    skip_rows: int = 0

    def __post_init__(self) -> None:
        for option, mark in (("delimiter", self.delimiter), ("quote", self.quote)):
            if mark is not None and not re.fullmatch(r"[\x01-\x09\x0b\x0c\x0e-\x7f]", mark):
                raise ValueError(f"{option} must be one ASCII character, not {mark!r}")
        if self.delimiter is not None and self.delimiter == self.quote:
            raise ValueError("delimiter and quote must differ")


class Layout(NamedTuple):
    delimiter: str
    quote: str | None
    names: tuple[str | None, ...]
    """None is for a column with neither a name nor values, as a trailing delimiter makes."""
    offset: int
    """Where the first row starts, in the decoded text."""
    padded: bool = False
    """Whether a space follows each delimiter."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name is not None]

    @property
    def marks(self) -> tuple[int, int]:
        return ord(self.delimiter), ord(self.quote) if self.quote else -1


class _Row(NamedTuple):
    start: int
    stop: int
    width: int


def read_layout(chunks: Iterable[Column], dialect: Dialect, file: str) -> Layout:
    """Takes only as many chunks as it needs. A file without rows has no names."""
    chunks = iter(chunks)
    first = list(islice(chunks, 1))
    if first and (layout := _evident_layout(first[0], dialect)):
        return layout
    lines = chain.from_iterable(map(_lines_of, chain(first, chunks)))
    above = b"".join(islice(lines, dialect.skip_rows))
    text = _studied(lines, _LINES_STUDIED)
    if hint := _EXCEL_HINT.match(text):
        dialect = replace(dialect, delimiter=dialect.delimiter or hint[1].decode())
        above, text = above + hint[0], text[hint.end() :]
    head = _Head(file, dialect, above, text)
    if not head.rows:  # The first may have a quoted cell of many lines.
        head = _Head(file, dialect, above, text + _studied(lines, _BYTES_STUDIED))
    return head.layout()


def _evident_layout(chunk: Column, dialect: Dialect) -> Layout | None:
    """What the first line shows, if every row bears it out. Small files mostly share that line."""
    if dialect.skip_rows or not 1 < len(chunk) <= _EVIDENT_LINES:
        return None
    start = bytes(memoryview(chunk.buffer)[: len(chunk[0]) + 2])
    layout = _layout_of_line(start.splitlines(keepends=True)[0], dialect)
    if layout is None:
        return None
    used, _, _, odd = survey(chunk.buffer, *layout.marks, bytes(len(layout.names)))
    return layout if used == len(chunk.buffer) and not odd else None


@lru_cache(maxsize=1)
def _layout_of_line(line: bytes, dialect: Dialect) -> Layout | None:
    try:
        layout = (head := _Head("", dialect, b"", line)).layout()
    except InputError:
        return None
    is_hint = _EXCEL_HINT.match(line)
    has_delimiter = dialect.delimiter or len(layout.names) > 1
    return layout if has_delimiter and head.rows and all(layout.names) and not is_hint else None


def _lines_of(chunk: Column) -> list[bytes]:
    return bytes(chunk.buffer).splitlines(keepends=True)


def _studied(lines: Iterable[bytes], most: int) -> bytes:
    """That many that are not blank, or a few if they are very long."""
    text, count = bytearray(), 0
    for line in lines:
        text += line
        count += bool(line.strip(b' \t\r\n,;|"'))
        if count == most or (count > 2 and len(text) > _BYTES_STUDIED):
            break
    return bytes(text)


class _Head:
    def __init__(self, file: str, dialect: Dialect, above: bytes, text: bytes) -> None:
        self._file, self._dialect, self._above, self._text = file, dialect, above, text
        if b"\0" in text[:4]:
            self._refuse(0, "it has NUL bytes; if it is UTF-16, pass encoding='utf-16-le'")
        self._delimiter = dialect.delimiter or self._find_delimiter()
        self.rows, _ = self._split(self._delimiter)

    def layout(self) -> Layout:
        dialect, start = self._dialect, len(self._above)
        layout = Layout(self._delimiter, dialect.quote, dialect.names or (), start)
        if not self.rows:
            if (used := survey(Buffer(self._text), *layout.marks)[0]) < len(self._text):
                self._refuse(used, "its quotes do not pair up; if they are text, pass quote=None")
            return layout._replace(offset=start + len(self._text))
        first = self.rows[0]
        cells = self._cells(first)
        spare = self._check_widths()
        names = [cell.strip() for cell in cells] + [""] * spare
        padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
        has_header = dialect.header
        if has_header is None:
            has_header = dialect.names is None or tuple(names) == dialect.names
        final: Iterable[str | None]
        if dialect.names is not None:
            if len(final := dialect.names) != len(names):
                self._refuse(first.start, f"it has {len(names)} cells, for {len(final)} names")
        elif has_header:
            final = self._header(names)
        else:
            final = map(_by_position, range(len(names)))
        offset = start + (first.stop if has_header else 0)
        return layout._replace(names=tuple(final), offset=offset, padded=padded)

    def _split(self, delimiter: str) -> tuple[list[_Row], bool]:
        """The rows that are not blank, and whether a misplaced quote cut them short."""
        marks = Layout(delimiter, self._dialect.quote, (), 0).marks
        _, stray, _, rows = survey(Buffer(self._text), *marks)
        return [_Row(*row) for row in rows if row[2]], stray

    def _find_delimiter(self) -> str:
        scores, regular = {}, []
        for delimiter in (mark for mark in DELIMITERS if mark.encode() in self._text):
            rows, stray = self._split(delimiter)
            table = _table_in(rows)
            count = sum(row.width == table[0].width for row in table)
            if table and (rows[0].width > 1 or count >= max(2, 0.8 * len(table))):
                scores[delimiter] = count, table[0].width
            if rows and count == len(rows) and not stray:
                regular.append(delimiter)
        if len(regular) > 1 and not ("\t" in regular and ".tsv" in self._file.lower()):
            choices = " or ".join(map(repr, regular))
            self._refuse(0, f"its cells may be separated by {choices}; choose with delimiter=")
        if regular:
            return "\t" if "\t" in regular else regular[0]
        return max(scores, key=scores.__getitem__, default=",")

    def _check_widths(self) -> int:
        """Refuses a title. Returns 1 if the rows end with a delimiter that the header lacks."""
        first, table = self.rows[0], _table_in(self.rows)
        if not table or table[0] == first or any(row.width != table[0].width for row in table):
            return 0
        one_wider = table == self.rows[1:] and table[0].width == first.width + 1 > 2
        if one_wider and not any(self._cells(row)[-1].strip() for row in table):
            return 1
        self._refuse(
            first.start,
            f"it has {first.width} cell{'s' * (first.width > 1)} separated by {self._delimiter!r}, "
            f"but the rows below have {table[0].width}; if a title stands above the header, pass "
            f"skip_rows={self._lines_above(table[0].start)}, or else check delimiter=",
        )

    def _header(self, names: list[str]) -> list[str | None]:
        first = self.rows[0]
        if self._dialect.header is None and all(map(_NUMBER.fullmatch, names)):
            self._refuse(
                first.start, "a header of numbers looks like data; say header=True or False"
            )
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            self._refuse(
                first.start,
                f"two columns are called {repeated[0]!r}; pass names= with header=True, "
                "or header=False if this is data",
            )
        if all(names):
            return list(names)
        rows = [[cell.strip() for cell in self._cells(row)] for row in self.rows]
        filled = {column for row in rows for column, cell in enumerate(row) if cell}
        # pandas and R leave the first column, their index, without a name.
        if unnamed := [at for at in range(1, len(names)) if not names[at] and at in filled]:
            fullest = max(range(len(rows)), key=lambda at: sum(map(bool, rows[at][1:])))
            self._refuse(
                first.start,
                f"column {unnamed[0] + 1} has no name; if a title stands above the header, pass "
                f"skip_rows={self._lines_above(self.rows[fullest].start)}, or else names= "
                "with header=True",
            )
        return [
            name or (_by_position(at) if at in filled else None) for at, name in enumerate(names)
        ]

    def _cells(self, row: _Row) -> list[str]:
        text = self._text[row.start : row.stop].decode(errors="replace")
        rows = csv.reader([text], delimiter=self._delimiter, quotechar=self._dialect.quote)
        try:
            return next(rows)
        except csv.Error:  # A cell is too long for Python's parser, and so for a name.
            return ["..."] * row.width

    def _lines_above(self, offset: int) -> int:
        return count_lines(self._above + self._text[:offset])

    def _refuse(self, offset: int, problem: str) -> NoReturn:
        raise InputError(f"{self._file}, line {self._lines_above(offset) + 1}: {problem}")


def _table_in(rows: list[_Row]) -> list[_Row]:
    """The rows from the first one that has the commonest width, of two cells or more."""
    widths = Counter(row.width for row in rows if row.width > 1).most_common(1)
    return rows[[row.width for row in rows].index(widths[0][0]) :] if widths else []


def _by_position(index: int) -> str:
    return f"column_{index + 1}"
