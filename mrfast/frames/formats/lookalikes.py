"""Recognizes text columns that hold dates or numbers, written in a way that is not inferred."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import product
from typing import NamedTuple

_DAYS = [
    *(
        mark.join(fields)
        for mark in "/.-"
        for year in ("%Y", "%y")
        for fields in (("%d", "%m", year), ("%m", "%d", year))
        if (mark, year) != (".", "%y")  # These would be version numbers.
    ),
    *(
        form.replace("%b", month)
        for form in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
    *("%Y/%m/%d", "%Y.%m.%d"),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S %z"]
_DATE = re.compile(r"\w{1,9}[-/. ]\w{1,9},?[-/. ]\d")

_PADDED = re.compile(r"\d{4}(\D\d\d)+(\.\d+)?")

_AMOUNT = r"(([1-9１-９]\d{0,2}([, '\u00a0\u202f]\d{3})+|\d+)(\.\d+)?|\.\d+)"  # noqa: RUF001
_SIGNED = rf"[-\u2212]?[$€£¥]? ?[-\u2212]?{_AMOUNT} ?[$€£%]?"
_NUMBER = re.compile(rf"{_SIGNED}|\({_SIGNED}\)|{_AMOUNT}-")
_PLAIN_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]+")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)")


class Lookalike(NamedTuple):
    """What a column of text seems to hold, and what would go wrong if it were used as that."""

    holds: str
    advice: str
    misorders: bool = True
    """Whether the order of the texts differs from that of their values."""
    miscasts: bool = True
    """Whether a lenient cast would make nulls of good values."""


def lookalike(values: Sequence[str]) -> Lookalike | None:
    """Judges a text column by some of its values. Returns None for ordinary text.

    >>> lookalike(["01/02/2024", "31/01/2024"]).advice
    "pass date_format='%d/%m/%Y'"
    """
    return _as_dates(values) or _as_numbers(values) if values else None


def _as_dates(values: Sequence[str]) -> Lookalike | None:
    if not all(map(_DATE.match, values)):
        return None
    forms = (day + time for day, time in product(_DAYS, _TIMES))
    fitting = [form for form in forms if all(_is_written_as(form, value) for value in values)]
    if not fitting:
        return None
    choices = fitting[:1] if "%b" in fitting[0] else fitting  # May fits both %b and %B.
    is_year_first = fitting[0].startswith("%Y") and all(map(_PADDED.fullmatch, values))
    return Lookalike(
        f"dates such as {values[0]!r}",
        f"pass date_format={' or '.join(map(repr, choices))}",
        misorders=not is_year_first,
    )


def _is_written_as(form: str, value: str) -> bool:
    try:
        datetime.strptime(value, form)
    except ValueError:
        return False
    return True


def _as_numbers(values: Sequence[str]) -> Lookalike | None:
    odd = [value for value in values if not _PLAIN_NUMBER.fullmatch(value)]
    if odd and len(odd) < len(values) and all(map(_SPREADSHEET_ERROR.fullmatch, odd)):
        advice = f"pass null_values={sorted(set(odd))}"
        return Lookalike(f"numbers and {odd[0]!r}", advice, miscasts=False)
    if not odd or not all(map(_NUMBER.fullmatch, odd)):
        return None
    marks = {mark for value in odd for mark in re.findall(r"[^-.0-9]|-$", value)}
    advice = "make them plain numbers with replace_substring_regex, and cast that"
    if len(marks) == 1 and marks <= set(", '\u00a0\u202f"):
        advice = f"pass thousands={marks.pop()!r}"
    return Lookalike(f"numbers such as {odd[0]!r}", advice)
