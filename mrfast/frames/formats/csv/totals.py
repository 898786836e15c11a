"""Finds the row of totals with which a spreadsheet may end its table."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from mrfast.context import KB
from mrfast.errors import InputError, abbreviate
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.rows import CsvRows
from mrfast.frames.formats.lines import count_lines
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.records import Split, lines_before

_TAIL_BYTES = 16 * KB
_BLANK = b' \t\r\n,;|"'
_LABEL = r"(grand |sub)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|total général"


def without_totals(
    runs: Iterable[CsvRows], layout: CsvLayout, skip: bool | None
) -> Iterator[CsvRows]:
    """Leaves out a row of totals at the end of the file or, if `skip` is None, refuses it."""
    held: list[CsvRows] = []
    for rows in runs:
        if len(held) > 1 or _tail(rows).strip(_BLANK):  # Only blank rows can follow the totals.
            yield from held
            held = []
        held.append(rows)
    if held and (found := _totals_in(held[0], layout)) and _ends_file(held[0].piece):
        rows, (start, stop) = held[0], found
        if not skip:
            raise _refusal(rows, start, stop)
        skipped = {**rows.skipped, "totals skipped": 1}
        held[0] = rows._replace(edits=sorted([*rows.edits, (start, stop, 0)]), skipped=skipped)
    yield from held


def _tail(rows: CsvRows) -> bytes:
    return bytes(memoryview(rows.text)[-_TAIL_BYTES:])


def _totals_in(rows: CsvRows, layout: CsvLayout) -> tuple[int, int] | None:
    """Where the last row starts and stops, if it is a label such as Total and then numbers."""
    tail = _tail(rows)
    end = len(tail.rstrip(_BLANK))
    start = max(tail.rfind(b"\n", 0, end), tail.rfind(b"\r", 0, end)) + 1
    if not (row := _totals_pattern(layout.delimiter).match(tail, start)):
        return None
    offset = len(rows.text) - len(tail)
    if (offset and not start) or any(edit[0] == offset + start for edit in rows.edits):
        return None
    return offset + start, offset + row.end()


@lru_cache
def _totals_pattern(delimiter: str) -> re.Pattern[bytes]:
    mark = re.escape(delimiter)
    number = rf'"[^"a-z\r\n]*"|[^"a-z\r\n{mark}]*'
    label = rf'(?P<quote>"?)(?=(?-i:[A-Z]))({_LABEL}):?(?P=quote) *'
    row = rf'(""|[ {mark}])*{label}(?=.*\d)({mark}({number}))+(\r\n?|\n|\Z)'
    return re.compile(row.encode(), re.IGNORECASE)


def _ends_file(piece: Split) -> bool:
    if piece.stop is None:
        return True
    with open_input(piece.file) as stream:
        stream.seek(piece.stop)
        return not stream.read(_TAIL_BYTES).strip(_BLANK)


def _refusal(rows: CsvRows, start: int, stop: int) -> InputError:
    file, text = rows.piece.file, memoryview(rows.text)
    line = lines_before(file, rows.piece.start) + rows.lines_above + count_lines(text[:start]) + 1
    return InputError(
        f"{file.name}, line {line}: {abbreviate(str(text[start:stop], 'utf-8').rstrip())} looks "
        "like a row of totals; to leave it out, pass skip_totals=True; if it is data, pass "
        "skip_totals=False"
    )
