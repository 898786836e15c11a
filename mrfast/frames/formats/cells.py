"""Converts between text and typed values, and infers types. It never changes a value."""

import re
from array import array
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats.respelling import iso_dates, plain_numbers
from mrfast.frames.formats.uuids import is_uuid, uuids_from_text, uuids_to_text
from mrfast.frames.kernels.scalar import string_arrays
from mrfast.frames.kernels.type_tests import is_moment, is_number, is_string, is_string_or_binary
from mrfast.frames.operators.batches import fast_paths_allowed

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N")
"""These are null among numbers, dates and booleans. Among other text they are text."""

# 007, +49 and 0x1F are codes. A float holds no more than 15 digits of an id.
_MANTISSA = r"((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)"
_EXPONENT = r"e([-+]?([0-2]?\d?\d|30[0-8])|-3[0-2]\d)"
_INFERRED_PATTERNS = {
    pa.bool_(): r"(?i)^(true|false)$",
    # Dates come before numbers, for a date_format such as %Y%m%d.
    pa.date32(): r"^\d{4}-",
    **{pa.timestamp(unit, zone): r"^\d{4}-" for zone in (None, "UTC") for unit in ("us", "ns")},
    pa.int64(): r"^-?(0|[1-9]\d*)$",
    pa.float64(): rf"(?i)^-?({_MANTISSA}({_EXPONENT})?|nan|inf|infinity)$",
}
"""The types that are inferred, best first, and what the text of each must look like."""

INFERRED_TYPES = list(_INFERRED_PATTERNS)

_FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_FIRST_CELLS = 256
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
    if times.type.unit != "ns":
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

    def changes(self, kind: pa.DataType) -> bool:
        """Whether values of this type are spelled otherwise than pyarrow expects."""
        if is_number(kind):
            return bool(self.decimal != "." or self.thousands or self.units or self.accounting)
        return bool(self.date_format) and is_moment(kind)

    def convert(self, cells: pa.Array, kind: pa.DataType, guessed: bool) -> pa.Array:
        """Converts cells to a type, or raises ArrowInvalid.

        If the type was inferred (`guessed`), cells must also match its strict pattern, so that a
        code such as 007 is not read as 7.
        """
        if is_string_or_binary(kind):
            return cells.cast(kind)
        text = self.present(cells)
        if is_number(kind):
            text, _ = self._numbers(text, self.accounting or not guessed)
        elif is_moment(kind):
            text = self._dates(text)
        if types.is_integer(kind) and not guessed:
            if pc.match_substring_regex(text, "^0[xX]").true_count:
                raise pa.ArrowInvalid("pyarrow would read a hexadecimal number as raw bits")
            text = pc.replace_substring_regex(text, r"^\+(\d)", r"\1")
        return _cast_inferred(text, kind) if guessed else cast_text(text, kind)

    def types_holding(
        self, values: pa.Array, kinds: Collection[pa.DataType]
    ) -> tuple[list[pa.DataType], set[str]]:
        """Those of the inferred types that hold all these values, and the marks in the numbers.

        The values must be trimmed, and not null.
        """
        kinds, marks = list(kinds), set[str]()
        # Most types are ruled out by the first few values.
        for count in sorted({1, min(_FIRST_CELLS, len(values)), len(values)}):
            numbers = dates = some = values[:count]
            if any(map(is_number, kinds)):
                numbers, marks = self._numbers(some, self.accounting)
            if any(map(is_moment, kinds)):
                dates = self._dates(some)
            kinds = [
                kind
                for kind in kinds
                if _holds(numbers if is_number(kind) else dates if is_moment(kind) else some, kind)
            ]
        return kinds, marks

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
        text = pc.ascii_trim_whitespace(cells)
        missing = pc.is_in(text, strings(self.missing))
        return pc.if_else(missing, pa.nulls(1, text.type)[0], text) if missing.true_count else text

    def _numbers(self, text: pa.Array, accounting: bool) -> tuple[pa.Array, set[str]]:
        return plain_numbers(text, self.decimal, self.thousands, self.units, accounting)

    def _dates(self, text: pa.Array) -> pa.Array:
        return iso_dates(text, self.date_format.encode()) if self.date_format else text


def _cast_inferred(text: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind in _INFERRED_PATTERNS and not all_match(text, _INFERRED_PATTERNS[kind]):
        raise pa.ArrowInvalid(f"a value is not plainly {kind}")
    return cast_text(text, kind)


def _holds(text: pa.Array, kind: pa.DataType) -> bool:
    if len(text) == 1 and not re.match(_INFERRED_PATTERNS[kind], text[0].as_py()):
        return False  # This spares pyarrow compiling the pattern.
    try:
        _cast_inferred(text, kind)
    except pa.ArrowInvalid:
        return False
    return True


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
