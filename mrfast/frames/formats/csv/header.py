"""Tells a CSV file's header from a row of data, and makes names for columns that lack them."""

import re
from collections.abc import Iterator, Sequence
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
# Text of these forms is seldom a column's name. Unlike a value, it does not make a word a header.
_TEXT = re.compile(
    r"""(?P<two> [A-Z]{2} ) | (?P<three> [A-Z]{3} )
      | (?P<hash> (?=.*\d)[\da-fA-F]{8,} )
      | (?P<path> ([A-Z]:\\|\.{0,2}/).+ )
      | (?P<file> \S+\.(com|org|net|png|jpe?g|gif|pdf|txt|csv|json|html?|wav|mp[34]) )
      | (?P<phone> \+\d[-\d ()]{6,} )
      | (?P<address> \d+\w?,?[ ][A-Z]\w*[ ].+ | [A-Z]{1,2}\d\w?[ ]\d[A-Z]{2} )
      | (?P<date> [A-Z][a-z]{2,8},[ ].*\d{4}.* )
      | (?P<sentence> (\S+[ ]){7,}\S*[^?:)] )""",
    re.VERBOSE,
)
_USUAL_NAME = re.compile(r"\b(id|key|name|code|iso|sku|type|country|state|label|text)\b", re.I)
_YEAR = re.compile(r"(1[89]|2[01])\d\d")
_DIGITS = re.compile(r"\d+")
_LEAST_NUMBERED_COLUMNS = 4
_UNIT = re.compile(
    r"""\(\D.*\) | \[.*\] | [-%$€£¥] | [°µ]\D{0,3} | [a-z]{1,3}(/[a-z]{1,3}[23]?|/?[a-z]?[²³])
      | [kmc]?m | [km]?g | m?l | m?s | min | h | [km]?wh? | [hk]?pa | [kmg]?hz | [kmg]b | ppm | pcs
      | deg[ ]?[cf]? | usd | eur | gbp | chf | jpy""",
    re.VERBOSE | re.IGNORECASE,
)


class FirstRow(Enum):
    """What a file's first row appears to be."""

    HEADER = auto()
    """Some column has a word above numbers, dates or the like."""
    DATA = auto()
    """Some cell is like the values below it, or is one of them."""
    UNKNOWN = auto()
    """Nothing sets the row apart from the others, as when all columns are text."""


def judge(first: Sequence[str], below: Sequence[Sequence[str]]) -> FirstRow:
    """Says whether a row is a header, from its cells and those of the rows below it."""
    pairs = [(cell, _column(below, at)) for at, cell in enumerate(first)]
    if any(is_word(cell) and _holds_values(column) for cell, column in pairs):
        return FirstRow.HEADER
    like_data = [(c, column) for at, (c, column) in enumerate(pairs) if _is_like(c, column, at)]
    if not like_data:
        return FirstRow.DATA if _recurs(pairs) or _is_like_text(pairs) else FirstRow.UNKNOWN
    if len(like_data) < len(first) and _are_labels(like_data, has_index=not first[0]):
        return FirstRow.HEADER
    return FirstRow.DATA


def are_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row has only units and blanks, and some unit stands above numbers."""
    units = [(at, cell) for at, cell in enumerate(row) if cell]
    if not all(_UNIT.fullmatch(cell) for _, cell in units):
        return False
    columns = [_column(below, at) for at, _ in units]
    above_numbers = [bool(c) and all(_form(cell) == "number" for cell in c) for c in columns]
    # A lone dash is more often a missing value, unless all the other cells are blank.
    is_plain = len(units) < len(row) or any(cell != "-" for _, cell in units)
    return is_plain and any(above_numbers) and all(map(_holds_values, columns))


def is_word(cell: str) -> bool:
    """Whether a cell has letters, and is neither a value of a known form nor a word for null."""
    return cell not in MISSING and any(map(str.isalpha, cell)) and not _form(cell)


def needs_study(names: Sequence[str], delimiter: str, lines: Sequence[str]) -> bool:
    """A quick look below a row of words. If it is false, they are a header with no units below."""

    def cells(*lines: str) -> Iterator[str]:
        return map(str.strip, delimiter.join(lines).replace('"', "").split(delimiter))

    first = next((line for line in lines if any(cells(line))), "")
    codes = [_DIGITS.sub("0", name) for name in names if _DIGITS.search(name)]
    return (
        (bool(codes) and any(map(_DIGITS.sub("0", first).__contains__, codes)))
        or any(map(_TEXT.fullmatch, names))
        or all(not cell or _UNIT.fullmatch(cell) for cell in cells(first))
        or not set(cells(*names)).isdisjoint(cells(*lines))
    )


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


def _column(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at] not in MISSING]


def _recurs(pairs: list[tuple[str, list[str]]]) -> bool:
    """Whether cells of the first row come again below, as the values of a category do.

    One cell is no proof if its column is constant, or has no repeats: a list of names may hold
    "name".
    """
    columns = [column for cell, column in pairs if cell in column]
    return len(columns) > 1 or any(1 < len(set(column)) < len(column) for column in columns)


def _is_like_text(pairs: list[tuple[str, list[str]]]) -> bool:
    """Whether a first row has no usual name, and a code, path or the like above more of them."""
    if any(
        _USUAL_NAME.search(cell) for cell, _ in pairs if not _form(cell, _TEXT) or len(cell) < 4
    ):
        return False
    formed = ((form, column) for cell, column in pairs if (form := _form(cell, _TEXT)))
    return any(
        2 * sum(_form(cell, _TEXT) == form for cell in column) > len(column)
        for form, column in formed
    )


def _form(cell: str, forms: re.Pattern[str] = _VALUE) -> str | None:
    match = forms.fullmatch(cell)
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
