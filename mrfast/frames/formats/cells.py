"""Converts between text and typed values, and infers types. It never changes a value."""

import re
from array import array
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats.cell_values import Words, cell_numbers, trimmed_texts
from mrfast.frames.formats.respelling import iso_dates, standard_numbers
from mrfast.frames.formats.uuids import is_uuid, uuids_from_text, uuids_to_text
from mrfast.frames.kernels.scalar import string_arrays
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string, is_string_or_binary
from mrfast.frames.kernels.vectors import array_as_column
from mrfast.frames.operators.batches import fast_paths_allowed
from mrfast.kernels.memory.column import Column

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N")
"""These are null among numbers, dates and booleans. Among other text they are text."""

INFERRED_TYPES = [
    pa.bool_(),
    pa.date32(),  # Dates come before numbers, for a date_format such as %Y%m%d.
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")),
    pa.int64(),
    pa.float64(),
]
"""The types that are inferred, best first."""

words = lru_cache(maxsize=8)(Words)

_FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_FIRST_CELLS = 32
_DATE_START = re.compile(r"\d{4}-")
_DIRECTIVES = "abdfHIjmMpSuwyYzZ%"
_SHORTHANDS = {
    "%A": "%a",
    "%B": "%b",
    "%h": "%b",
    "%e": "%d",
    "%F": "%Y-%m-%d",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%r": "%I:%M:%S %p",
    "%c": "%a %b %d %H:%M:%S %Y",
}
_FORMATTERS = {pa.int64(): string_arrays.from_integers, pa.float64(): string_arrays.from_floats}


def has_text_form(kind: pa.DataType) -> bool:
    """Whether `to_text` and `cast_text` can write and read this type."""
    tests = (is_string, types.is_decimal, types.is_null, is_uuid, types.is_primitive)
    return any(test(kind) for test in tests) and not types.is_interval(kind)


def to_text(values: pa.Array) -> pa.Array:
    """Formats values as they are written in CSV, JSON and folder names."""
    kind = values.type
    if is_uuid(kind):
        return uuids_to_text(values)
    if types.is_timestamp(kind) and kind.tz:
        # Times are written in UTC, since an offset such as +00:19:32 would lose its seconds.
        values = values.cast(pa.timestamp(kind.unit, "UTC"))
    elif types.is_integer(kind) and kind.bit_width < 64:
        values = values.cast(pa.int64())
    formatter = _FORMATTERS.get(values.type) if fast_paths_allowed() else None
    text = formatter(values) if formatter else None
    return values.cast(pa.string()) if text is None else text


def cast_text(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """The inverse of `to_text`. Raises ArrowInvalid for a value that the type would change."""
    if types.is_null(kind):
        if text.null_count < len(text):
            raise pa.ArrowInvalid("a value is not null")
        return pa.nulls(len(text))
    if is_uuid(kind):
        return uuids_from_text(text, kind)
    if types.is_duration(kind):
        return text.cast(pa.int64()).cast(kind)
    if types.is_date64(kind):
        return text.cast(pa.date32()).cast(kind)
    if types.is_time(kind):
        moments = pc.utf8_replace_slice(text, 0, 0, "1970-01-01 ")
        return _timestamps(moments, pa.timestamp("ns")).cast(kind)
    if types.is_timestamp(kind):
        return check_year_range(text, _timestamps(text, kind))
    values = text.cast(kind)
    if types.is_floating(kind) and _overflows(text, values):
        raise pa.ArrowInvalid(f"a value is too large for {kind}")
    if types.is_decimal(kind) and _wraps_around(text, values):
        raise pa.ArrowInvalid(f"a value has too many digits for {kind}")
    return values


def _timestamps(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parses timestamps, dropping zeros that are too fine for the unit, which pyarrow refuses."""
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        digits = _FRACTION_DIGITS[kind.unit]
        zeros = rf"(:\d\d\.\d{{{digits}}})0+(\D|$)" if digits else r"(:\d\d)\.0+(\D|$)"
        return pc.replace_substring_regex(text, zeros, r"\1\2").cast(kind)


def check_year_range(text: pa.Array, times: pa.Array) -> pa.Array:
    """Returns the times that were cast from the text, or raises if one has wrapped around.

    Older versions of pyarrow let a year that nanoseconds cannot hold do so, by 584 years.
    """
    if times.type.unit != "ns" or all(
        "17" <= (t or "") < "22" for t in pc.min_max(text).as_py().values()
    ):
        return times
    far = pc.invert(pc.match_substring_regex(text, "^(1[789]|2[01])"))
    if far.true_count:
        written = pc.utf8_slice_codeunits(text.filter(far), 0, 4).cast(pa.int64())
        read = pc.year(times.filter(far).cast(pa.timestamp("ns")))
        if pc.max(pc.abs(pc.subtract(written, read))).as_py() > 1:
            raise pa.ArrowInvalid(f"a year is out of range for {times.type}")
    return times


def _overflows(text: pa.Array, floats: pa.Array) -> bool:
    wide = floats.cast(pa.float32()) if types.is_float16(floats.type) else floats
    infinite = pc.is_inf(wide)
    return bool(infinite.true_count) and not all_match(text.filter(infinite), "(?i)inf")


def _wraps_around(text: pa.Array, decimals: pa.Array) -> bool:
    """Whether a decimal overflowed its 128 bits when parsed, which pyarrow does not notice."""
    room = max(1, 38 - decimals.type.scale)
    long = pc.match_substring_regex(text, rf"(?i)e|\d{{{room + 1}}}|^.{{39}}")
    pairs = zip(text.filter(long).to_pylist(), decimals.filter(long).to_pylist(), strict=True)
    return any(Decimal(written) != read for written, read in pairs)


def checked_date_format(format: str) -> str:
    """A strptime format with its shorthands written out. Raises ValueError if it cannot apply.

    >>> checked_date_format("%F %R")
    '%Y-%m-%d %H:%M'
    """
    expanded = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), format)
    letters = re.findall("%(.?)", expanded, re.DOTALL)
    if unknown := [letter for letter in letters if not letter or letter not in _DIRECTIVES]:
        raise ValueError(f"date_format cannot have {'%' + unknown[0]!r}")
    if not letters:
        raise ValueError(f"date_format must be like '%d/%m/%Y', not {format!r}")
    if letters.count("f") > 1 or letters.count("z") + letters.count("Z") > 1:
        raise ValueError("date_format can have only one %f, and only one of %z and %Z")
    return expanded


@dataclass(frozen=True)
class Spelling:
    """How a column writes its numbers, its dates and its missing values."""

    decimal: str = "."
    thousands: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    """What may stand beside a number, such as $ or kg. The longest come first."""
    accounting: bool = False
    """Whether (5) and 5- are negative numbers."""
    date_format: str = ""
    missing: tuple[str, ...] = MISSING

    def __post_init__(self) -> None:
        if self.decimal not in (".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.decimal in self.thousands or any(len(mark) != 1 for mark in self.thousands):
            raise ValueError("thousands must be one character, and differ from decimal")
        if not all(unit.strip("-+.,() 0123456789") for unit in self.units):
            raise ValueError(f"units must be signs or words, such as '%', not {self.units}")

    def convert(self, cells: pa.Array, kind: pa.DataType, guessed: bool) -> pa.Array:
        """Converts cells to a type, or raises ArrowInvalid.

        If the type was inferred (`guessed`), a code such as 007 is no number, and 1 is not true.
        """
        if is_string_or_binary(kind):
            return cells if cells.type == kind else cells.cast(kind)
        return self._convert(self.present(cells), kind, guessed, set())

    def plain_numbers(self, cells: Column, kind: pa.DataType, guessed: bool) -> pa.Array | None:
        """Converts integers or float64s that have no separators or units. Gives None for others."""
        if not _is_parsed_here(kind):
            return None
        return cell_numbers(cells, kind, self.decimal, guessed, words(self.missing))

    def types_holding(
        self, values: pa.Array, kinds: Collection[pa.DataType]
    ) -> tuple[list[pa.DataType], set[str]]:
        """Those of the inferred types that hold all these values, and the marks in the numbers.

        The values must be trimmed and not null, and the types in the order of INFERRED_TYPES.
        """
        holding, marks, first = [], set[str](), values[:_FIRST_CELLS]
        # pyarrow is slow to refuse many values, and most types are ruled out by the first.
        is_date = any(map(is_moment, kinds)) and _DATE_START.match(self._dates(first)[0].as_py())
        times = None
        for kind in (kind for kind in kinds if is_date or not is_moment(kind)):
            with suppress(pa.ArrowInvalid):
                if len(values) > len(first):
                    self._convert(first, kind, True, marks)
                if times is not None and is_moment(kind) and len(values) > len(first):
                    times.cast(kind)  # It remains to see whether a finer unit has the range.
                elif is_moment(kind):
                    times = self._convert(values, kind, True, marks)
                else:
                    self._convert(values, kind, True, marks)
                holding.append(kind)
        return holding, marks

    def fits(self, cells: pa.Array, kind: pa.DataType, guessed: bool = True) -> bool:
        """Whether `convert` accepts all the cells."""
        try:
            self.convert(cells, kind, guessed)
        except pa.ArrowInvalid:
            return False
        return True

    def first_misfit(self, cells: pa.Array, kind: pa.DataType, guessed: bool) -> int:
        """The index of the first cell that `convert` refuses, found by bisection."""
        start, stop = 0, len(cells)
        while stop - start > 1:
            middle = (start + stop) // 2
            if self.fits(cells[start:middle], kind, guessed):
                start = middle
            else:
                stop = middle
        return start

    def present(self, cells: pa.Array) -> pa.Array:
        """Trims the cells, and replaces the words for a missing value with null."""
        return trimmed_texts(cells, words(self.missing)) if self.missing else cells

    def _convert(
        self, text: pa.Array, kind: pa.DataType, guessed: bool, marks: set[str]
    ) -> pa.Array:
        """Converts cells that are `present`, and adds their separators and units to `marks`."""
        if is_number(kind):
            if (values := self.plain_numbers(array_as_column(text), kind, guessed)) is not None:
                return values
            accounting = self.accounting or not guessed
            text, seen = standard_numbers(
                text, self.decimal, self.thousands, self.units, accounting
            )
            marks |= seen
        if _is_parsed_here(kind):
            if (
                values := cell_numbers(array_as_column(text), kind, ".", guessed, words(()))
            ) is None:
                raise pa.ArrowInvalid(f"a value is not plainly {kind}")
            return values
        if guessed and types.is_boolean(kind) and pc.min(pc.binary_length(text)).as_py() == 1:
            raise pa.ArrowInvalid("a value is not a word")
        return cast_text(self._dates(text) if is_moment(kind) else text, kind)

    def _dates(self, text: pa.Array) -> pa.Array:
        return iso_dates(text, self.date_format.encode()) if self.date_format else text


def _is_parsed_here(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_float64(kind))


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether every value that is not null matches the regular expression."""
    return not pc.match_substring_regex(text, pattern).false_count


def strings(values: Collection[str | None]) -> pa.Array:
    """Makes a string array. It avoids `pa.array`, which takes 0.25 s to import pandas."""
    if None in values:
        return pa.array(values, pa.string())
    encoded = [str(text).encode() for text in values]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
