"""Infers the columns of CSV files and their types, from some of their rows or from all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.frames.formats.cells import Spelling, TypeGuess, all_match
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.lookalikes import Lookalike, lookalike
from mrfast.io.reading.listing import InputFile

_GROUP_MARK = "[. \u00a0\u202f]"
_NUMBER_WITH_COMMA = rf"^-?(0|[1-9]\d*|[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+)(,\d+)?$"
_THOUSANDS = r"^-?[1-9]\d{0,2},\d{3}$"


class _CommaNumbers:
    """Watches for a column of numbers such as 1,5 or 1,500, which only the user can interpret."""

    def __init__(self) -> None:
        self.possible = True
        self.examples: dict[str, tuple[str, str]] = {}
        """A file and a value, for each way of writing that was seen."""

    def see(self, file: str, values: pa.Array) -> None:
        pattern = _NUMBER_WITH_COMMA
        self.possible = all_match(values[:8], pattern) and all_match(values, pattern)
        if not self.possible or not pc.match_substring_regex(values, r"[^-\d]").true_count:
            return
        commas = values.filter(pc.match_substring(values, ","))
        ways = {
            "comma": commas,
            "decimal comma": commas.filter(pc.invert(pc.match_substring_regex(commas, _THOUSANDS))),
            "groups": values.filter(pc.match_substring_regex(values, _GROUP_MARK)),
        }
        for way, found in ways.items():
            if len(found):
                self.examples.setdefault(way, (file, found[0].as_py()))

    def merge(self, later: "_CommaNumbers") -> None:
        self.possible &= later.possible
        self.examples = later.examples | self.examples

    @property
    def found(self) -> bool:
        return self.possible and "comma" in self.examples

    def refusal(self, column: str) -> InputError:
        file, value = self.examples.get("decimal comma", self.examples["comma"])
        advice = "decimal=','"
        if mark := re.search(_GROUP_MARK, self.examples.get("groups", ("", ""))[1]):
            advice += f" with thousands={mark[0]!r}"
        if re.match(_THOUSANDS, value):
            advice += " if that is a fraction, or thousands=',' if it is a whole number"
        return InputError(
            f"{file}: column {column!r} holds {value!r}; pass {advice}; "
            "to keep such values as text, pass decimal='.'"
        )


@dataclass(eq=False)
class CsvEvidence:
    """What the rows seen so far say about the columns.

    The cells of small files are gathered and looked at together, so call `settled` after the last.
    """

    spelling: Spelling
    declared: frozenset[str]
    same_columns: bool
    """Whether it is an error for files to differ in their columns."""
    decimal_is_known: bool

    def __post_init__(self) -> None:
        self._guesses: dict[str, TypeGuess] = {}
        self._commas: dict[str, _CommaNumbers] = {}
        self._existing: set[str] = set()  # the columns that have a name or a value
        self._first: tuple[InputFile, list[str]] | None = None
        self._waiting: dict[str, list[pa.Array]] = {}
        self._waiting_bytes = 0

    def add_columns(self, file: InputFile, layout: CsvLayout) -> None:
        """Records the columns of a file."""
        if not layout.names:
            return
        self.check_columns(file, named := layout.named)
        self._first = self._first or (file, named)
        self._existing.update(named)
        for name in layout.names:
            if name not in self._guesses:
                self._guesses[name], self._commas[name] = TypeGuess(self.spelling), _CommaNumbers()

    def add_rows(self, file: InputFile, layout: CsvLayout, cells: pa.RecordBatch) -> None:
        """Records some rows, whose cells are all strings."""
        for name, column in zip(layout.names, cells.columns, strict=True):
            if name not in self._existing and first_filled(column) is not None:
                self._existing.add(name)
            if name not in self.declared:
                self._waiting.setdefault(name, []).append(column)
                if self._checks_commas(layout) and self._commas[name].possible:
                    self._commas[name].see(file.name, self.spelling.present(column))
        self._waiting_bytes += cells.nbytes
        if self._waiting_bytes > MB:
            self.settled()

    def settled(self) -> Self:
        """Infers from the cells that are still buffered, and returns this object."""
        for name, columns in self._waiting.items():
            self._guesses[name].see(pa.concat_arrays(columns))
        self._waiting, self._waiting_bytes = {}, 0
        return self

    def merge(self, later: Self) -> None:
        if later._first:
            self.check_columns(*later._first)
        self._first = self._first or later._first
        self._existing |= later._existing
        for name, guess in later._guesses.items():
            self._guesses.setdefault(name, TypeGuess(self.spelling)).merge(guess)
            self._commas.setdefault(name, _CommaNumbers()).merge(later._commas[name])

    def schemas(self) -> Iterator[tuple[InputFile, pa.Schema]]:
        for name, commas in self._commas.items():
            if commas.found:
                raise commas.refusal(name)
        if self._first:
            names = [name for name in self._guesses if name in self._existing]
            yield self._first[0], pa.schema([(name, self._guesses[name].kind) for name in names])

    def check_columns(self, file: InputFile, names: list[str]) -> None:
        """Refuses a file whose columns differ from those of the first."""
        if not (names and self._first and self.same_columns):
            return
        first, expected = self._first
        if odd := set(expected) ^ set(names):
            raise InputError(
                f"only one of {first.name} and {file.name} has a column {min(odd)!r}; "
                "list the columns to read with columns=, and they are null where missing"
            )

    def lookalikes(self) -> dict[str, Lookalike]:
        texts = {name: g.examples for name, g in self._guesses.items() if g.kind == pa.string()}
        return {name: found for name in texts if (found := lookalike(texts[name]))}

    def is_undecided(self, name: str) -> bool:
        """Whether a column is text only because it has had no values."""
        return name in self._guesses and not self._guesses[name].has_values

    def proves_text(self, layout: CsvLayout, cells: pa.Array) -> bool:
        """Whether a column with these values among its own is text, whatever else it holds."""
        guess, commas = TypeGuess(self.spelling), _CommaNumbers()
        guess.see(cells)
        commas.see("", self.spelling.present(cells))
        return guess.kind == pa.string() and not (self._checks_commas(layout) and commas.possible)

    def _checks_commas(self, layout: CsvLayout) -> bool:
        return layout.delimiter != "," and not self.decimal_is_known


def first_filled(cells: pa.Array) -> int | None:
    """The index of the first cell that is neither null nor blank."""
    filled = pc.indices_nonzero(pc.match_substring_regex(cells, r"[^ \t]"))
    return filled[0].as_py() if len(filled) else None
