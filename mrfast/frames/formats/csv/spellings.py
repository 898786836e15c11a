"""Works out how a CSV column spells its numbers or dates, and whether its values leave any doubt.

Every spelling that the column may have is tried on all of its values. One that is left alone is
used. If the values could mean two things, the column gets advice in place of a spelling.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.formats.cells import INFERRED_TYPES, MISSING, Spelling, all_match, strings
from mrfast.frames.formats.respelling import ACCOUNTING
from mrfast.frames.kernels.type_tests import is_moment, is_number

_THOUSANDS = (",", ".", " ", "'", "\u2019", "\u00a0", "\u202f")
_CURRENCIES = ("$", "£", "¥", "₹", "€")
_UNITS = "% °C °F mg g kg lb mm cm m km km/h m² ml l ms s sec min h W kW kWh Hz KB MB GB".split()  # noqa: SIM905
_SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?")

_DATE_FORMATS = (
    *(f"{day}%{year}" for year in "Yy" for m in "/.-" for day in (f"%d{m}%m{m}", f"%m{m}%d{m}")),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y/%m/%d"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%b %d, %Y", "%b %d %Y"),
    *("%a, %d %b %Y", "%a, %b %d, %Y"),
)
# Version numbers have these forms too, but their fields are seldom padded with zeros.
_ONLY_IF_PADDED = ("%d.%m.%y", "%m.%d.%y", "%Y.%m.%d")
_PADDED = r"^(\d\d+\.\d\d\.\d\d(\D|$)|\d{4}-)"
_RECENT_YEAR = r"\.(19|20)\d\d(\D|$)"
_MAY_BE_TYPED = re.compile(r"\d|nan|inf|true|false", re.IGNORECASE)


class Reading(NamedTuple):
    """How a column is read."""

    kind: pa.DataType
    spelling: Spelling
    advice: str = ""
    """If the values are ambiguous, the options that settle it. Some value then fails to convert."""


@dataclass(frozen=True)
class Candidates:
    """The spellings that the user's options leave open."""

    given: Spelling
    decimal_is_given: bool
    detects: bool

    incidental = ("spellings", "untried")  # For checkpoints: these follow from the options.

    @cached_property
    def spellings(self) -> tuple[Spelling, ...]:
        """The user's own spelling, and then the others."""
        given = self.given
        if not self.detects:
            return (given,)
        thousands = dict.fromkeys(given.thousands + _THOUSANDS)
        units = dict.fromkeys((*given.units, *_CURRENCIES, *_UNITS))
        numbers = [
            replace(
                given,
                decimal=decimal,
                thousands=tuple(mark for mark in thousands if mark != decimal),
                units=tuple(sorted(units, key=len, reverse=True)),
                accounting=True,
            )
            for decimal in (given.decimal if self.decimal_is_given else ".,")
        ]
        formats = (format for format in _DATE_FORMATS if format != given.date_format)
        return given, *numbers, *(replace(given, date_format=format) for format in formats)

    @cached_property
    def untried(self) -> dict[int, "_Fit"]:
        """The types that each spelling may give, by its index."""
        numbers, moments = (list(filter(is_, INFERRED_TYPES)) for is_ in (is_number, is_moment))
        others = (numbers if spelling.accounting else moments for spelling in self.spellings[1:])
        return {index: _Fit(kinds, set()) for index, kinds in enumerate([INFERRED_TYPES, *others])}


class _Fit(NamedTuple):
    """What a spelling makes of the values so far."""

    kinds: list[pa.DataType]
    marks: set[str]
    """The thousands separators, units and so on that they have."""


class ColumnGuess:
    """The spellings and types that hold every value of one column so far.

    The outcome does not depend on the order of the values, or on how they are cut into arrays.
    """

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._given = candidates, candidates.given
        self._fits: dict[int, _Fit] | None = None  # by the candidate's index, once there are values
        self._errors: set[str] = set()

    @property
    def has_values(self) -> bool:
        return self._fits is not None

    @property
    def is_text(self) -> bool:
        """Whether the column is text, whatever other values it has."""
        return self.has_values and not self._left()

    def see(self, cells: pa.Array) -> None:
        """Rules out the spellings and types that cannot hold these cells."""
        if self._fits == {} or not len(values := self._given.present(cells).drop_null()):
            return
        fits = self._fits = self._fits or self._candidates.untried
        is_error = pc.is_in(values, strings(_SPREADSHEET_ERRORS))
        if self._candidates.detects and is_error.true_count:
            self._errors.update(values.filter(is_error).unique().to_pylist())
            values = values.filter(pc.invert(is_error))
        if not len(values):
            return
        if not _MAY_BE_TYPED.search(values[0].as_py()):
            self._fits = {}
            return
        kinds = [k for k in INFERRED_TYPES if any(k in fit.kinds for fit in fits.values())]
        plain = _Fit(*self._given.types_holding(values, kinds))
        spellings = self._candidates.spellings
        self._narrow({i: self._fit(spellings[i], values, f.kinds, plain) for i, f in fits.items()})

    def merge(self, other: Self) -> None:
        """Adds what another guess has seen."""
        self._errors |= other._errors
        if self._fits is None:
            self._fits = other._fits
        elif other._fits is not None:
            self._narrow(other._fits)

    def _fit(
        self, spelling: Spelling, values: pa.Array, kinds: list[pa.DataType], plain: _Fit
    ) -> _Fit:
        given = self._given
        same_marks = spelling.decimal == given.decimal or pa.int64() in plain.kinds
        same_dates = spelling.date_format == given.date_format or not given.date_format
        if spelling == given or (plain.kinds and same_marks and same_dates):
            return plain  # The spelling only allows more than the user's own.
        fit, format = _Fit(*spelling.types_holding(values, kinds)), spelling.date_format
        if not fit.kinds or format == given.date_format or "." not in format:
            return fit
        if format in _ONLY_IF_PADDED and not all_match(values, _PADDED):
            return _Fit([], set())
        is_recent = pc.match_substring_regex(values, _RECENT_YEAR).true_count
        return _Fit(fit.kinds, {_RECENT_YEAR} if is_recent else set())

    def _narrow(self, later: dict[int, _Fit]) -> None:
        both = ((i, fit, later[i]) for i, fit in (self._fits or {}).items() if i in later)
        self._fits = {
            index: _Fit(kinds, fit.marks | other.marks)
            for index, fit, other in both
            if (kinds := [kind for kind in fit.kinds if kind in other.kinds])
        }

    def _left(self) -> dict[Spelling, _Fit]:
        """The spellings that fit. Amounts in several units are text."""
        fits = ((self._candidates.spellings[i], fit) for i, fit in (self._fits or {}).items())
        return {each: fit for each, fit in fits if len(fit.marks.intersection(each.units)) < 2}

    def decimal_mark(self) -> str | None:
        """The decimal mark that the values have, if no other would make them numbers."""
        marks = {each.decimal for each in self._left() if each.accounting}
        return marks.pop() if len(marks) == 1 else None

    def spellings_left(self) -> list[Spelling]:
        """The spellings that fit, each with only the marks that the values have."""
        return [self._with_only(spelling, fit.marks) for spelling, fit in self._left().items()]

    def reading(self, name: str, has_semicolons: bool, suspects_commas: bool) -> Reading:
        """The column's type and spelling, in a file that may have signs of decimal commas."""
        if not (left := self._left()):
            return Reading(pa.string(), self._given)
        spelling, advice = next(iter(left)), ""
        kind = left[spelling].kinds[0]
        rival = next((fit for each, fit in left.items() if each.decimal != spelling.decimal), None)
        if is_number(kind) and rival and suspects_commas and "." in rival.marks:
            kind = pa.int64()  # The first value with a point then fails.
            advice = (
                "pass decimal=',' with thousands='.' if a point separates thousands; "
                "pass decimal='.' if it starts a fraction"
            )
        elif is_number(kind) and spelling != self._given:
            spelling = self._with_only(spelling, left[spelling].marks)
            # The currencies before the euro go with a decimal point.
            is_tied = rival and (suspects_commas or not set(spelling.units) & {*_CURRENCIES[:-1]})
            advice = self._number_advice(name, spelling, kind, bool(is_tied), has_semicolons)
        elif is_number(kind):
            spelling = self._with_only(spelling, left[spelling].marks)
        elif spelling != self._given:
            spelling, *others = self._date_choices(left)
            kind = left[spelling].kinds[0]
            if others or self._is_unsure_date(spelling.date_format, left[spelling]):
                formats = " or ".join(repr(each.date_format) for each in (spelling, *others))
                advice = f"pass date_format={formats} if it is a date"
        if advice:
            spelling = self._given
        elif self._errors:
            nulls = sorted(self._errors.union(self._given.missing).difference(MISSING))
            advice = f"pass null_values={nulls} to read such errors as null"
        as_text = f"; pass schema={ ({name: 'string'}) } to keep the column as text"
        return Reading(kind, spelling, advice and advice + as_text)

    def _with_only(self, spelling: Spelling, marks: set[str]) -> Spelling:
        """Allows only the marks that were seen, since another one could change the verdict."""
        marks = marks.union(self._given.thousands)
        return replace(
            spelling,
            thousands=tuple(mark for mark in spelling.thousands if mark in marks),
            units=tuple(unit for unit in spelling.units if unit in marks),
            accounting=ACCOUNTING in marks,
        )

    def _number_advice(
        self, name: str, spelling: Spelling, kind: pa.DataType, is_tied: bool, has_semicolons: bool
    ) -> str:
        given, options = self._given, options_for(spelling, self._given)
        separators = set(spelling.thousands).difference(given.thousands)
        if is_tied and "," in separators:
            return (
                "pass thousands=',' if a comma separates thousands; "
                "pass decimal=',' if it starts a fraction"
            )
        if not set(spelling.units) <= {*given.units, *_CURRENCIES}:
            return f"pass {options} to read the number without its unit"
        if spelling.units:
            return ""
        if spelling.accounting and not separators:
            typed = " with ".join(filter(None, [f"schema={ ({name: str(kind)}) }", options]))
            return f"pass {typed} if it is a negative number"
        if kind == pa.int64() and separators & {".", " "}:  # Ids and phone numbers have these too.
            return f"pass {options} if it is a number"
        if spelling.decimal != given.decimal and not (has_semicolons or separators):
            return f"pass {options} if it is a fraction, and not a list"
        return ""

    def _date_choices(self, left: dict[Spelling, _Fit]) -> list[Spelling]:
        """The formats that fit; only those with the user's order of fields, if there are such."""
        order = _field_order(self._given.date_format)
        return [each for each in left if _field_order(each.date_format) == order] or list(left)

    def _is_unsure_date(self, format: str, fit: _Fit) -> bool:
        """Whether the century is unknown, or the values may be version numbers."""
        if "." in format:
            return _RECENT_YEAR not in fit.marks
        return "%y" in format and "%y" not in self._given.date_format


def _field_order(format: str) -> list[str]:
    return re.findall("%([dmy])", format.replace("%Y", "%y"))


def options_for(spelling: Spelling, given: Spelling) -> str:
    """The options of `read_csv` that add a spelling to the user's own."""
    new_marks = [mark for mark in spelling.thousands if mark not in given.thousands]
    new_units = [unit for unit in spelling.units if unit not in given.units]
    options = {
        "decimal": spelling.decimal != given.decimal and spelling.decimal,
        "thousands": next(iter(new_marks), None),
        "units": new_units and [*given.units, *new_units],
        "date_format": spelling.date_format != given.date_format and spelling.date_format,
    }
    return " with ".join(f"{option}={value!r}" for option, value in options.items() if value)
