"""Tells a CSV file's header from a row of data, and makes names for columns that lack them."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from mrfast.frames.formats.cells import MISSING

_VALUE = re.compile(
    r"""(?P<number> [-+]?[$€£]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?%? | -?(nan|inf|infinity) )
      | (?P<moment> \d{1,4}[-/:]\d\d?[-+/:.\d\sT]*(Z|UTC|[AP]M)?
                 | \d\d?[-/ ][a-z]{3,9}[-/ ]\d\d[-+:.\d ]*
                 | [a-z]{3,9}[ ]\d\d?,[ ]\d{4} )
      | (?P<boolean> true|false )
      | (?P<uuid> [\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12} )
      | (?P<url> https?://\S+ )
      | (?P<email> [\w.+-]+@[\w-]+\.[\w.-]+ )""",
    re.VERBOSE | re.IGNORECASE,
)
_YEAR = re.compile(r"(1[89]|2[01])\d\d")
_DIGITS = re.compile(r"\d+")
_LEAST_NUMBERED_COLUMNS = 4


class FirstRow(Enum):
    """What a file's first row appears to be."""

    HEADER = auto()
    """Some column has a word above numbers, dates or the like."""
    DATA = auto()
    """Some cell is like the values below it."""
    UNKNOWN = auto()
    """Nothing sets the row apart from the others, as when all columns are text."""


def judge(first: Sequence[str], below: Sequence[Sequence[str]]) -> FirstRow:
    """Says whether a row is a header, from its cells and those of the rows below it."""
    columns = [
        [row[at] for row in below if at < len(row) and row[at] not in MISSING]
        for at in range(len(first))
    ]
    pairs = list(zip(first, columns, strict=True))
    if any(is_word(cell) and _holds_values(column) for cell, column in pairs):
        return FirstRow.HEADER
    like_data = [(c, column) for at, (c, column) in enumerate(pairs) if _is_like(c, column, at)]
    if not like_data:
        return FirstRow.UNKNOWN
    if len(like_data) < len(first) and _are_labels(like_data, has_index=not first[0]):
        return FirstRow.HEADER
    return FirstRow.DATA


def is_word(cell: str) -> bool:
    """Whether a cell has letters, and is neither a value of a known form nor a word for null."""
    return cell not in MISSING and any(map(str.isalpha, cell)) and not _form(cell)


def has_codes_like(names: Sequence[str], line: str) -> bool:
    """Whether the next line has cells like the names but for their digits, as SKU-1 and SKU-2."""
    codes = [_DIGITS.sub("0", name) for name in names if _DIGITS.search(name)]
    return bool(codes) and any(map(_DIGITS.sub("0", line).__contains__, codes))


def unique_names(cells: Sequence[str]) -> list[str]:
    """Names a blank cell by its position, and numbers the repeats of a name.

    >>> unique_names(["a", "", "a", "a_2"])
    ['a', 'column_2', 'a_3', 'a_2']
    """
    taken, last_number, names = set(cells), dict[str, int](), []
    for position, cell in enumerate(cells, 1):
        name = stem = cell or f"column_{position}"
        if cell and cell not in last_number:
            last_number[cell] = 1
        else:
            while name in taken:
                last_number[stem] = last_number.get(stem, 1) + 1
                name = f"{stem}_{last_number[stem]}"
            taken.add(name)
        names.append(name)
    return names


def _form(cell: str) -> str | None:
    match = _VALUE.fullmatch(cell)
    return match.lastgroup if match else None


def _holds_values(column: list[str]) -> bool:
    return bool(column) and all(map(_form, column))


def _is_like(cell: str, column: list[str], position: int) -> bool:
    """Whether a cell of the first row looks like the values below it."""
    if cell in MISSING:
        is_index = not position and not cell  # pandas and R leave their index without a name.
        return not is_index and _holds_values(column)
    if not (form := _form(cell)):
        # A code such as SKU-12 differs from those below it only in its digits.
        code = _DIGITS.sub("0", cell)
        return "0" in code and {_DIGITS.sub("0", other) for other in column} == {code}
    return form == "number" or not column or form in map(_form, column)


def _are_labels(numbers: list[tuple[str, list[str]]], has_index: bool) -> bool:
    """Whether these cells name their columns as a pivot table does: by years, or by counting."""
    cells = [cell for cell, _ in numbers]
    if len(set(cells)) > 1 and all(map(_YEAR.fullmatch, cells)):
        return not any(column and all(map(_YEAR.fullmatch, column)) for _, column in numbers)
    counts = ([str(start + step) for step in range(len(cells))] for start in (0, 1))
    return cells in counts and (has_index or len(cells) >= _LEAST_NUMBERED_COLUMNS)
