"""Infers the columns of CSV files and their types, from some of their rows or from all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.spellings import Candidates, ColumnGuess, Reading, options_for
from mrfast.io.reading.listing import InputFile


@dataclass(eq=False)
class CsvEvidence:
    """What the rows seen so far say about the columns.

    The cells of small files are gathered and looked at together, so call `settled` after the last.
    """

    candidates: Candidates
    declared: frozenset[str]
    same_columns: bool
    """Whether it is an error for files to differ in their columns."""

    def __post_init__(self) -> None:
        self._guesses: dict[str, ColumnGuess] = {}
        self._has_semicolons = False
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
        self._has_semicolons |= layout.delimiter == ";"
        for name in layout.names:
            if name not in self._guesses:
                self._guesses[name] = ColumnGuess(self.candidates)

    def add_rows(self, layout: CsvLayout, columns: list[pa.Array]) -> None:
        """Records the columns of some rows, as strings."""
        for name, column in zip(layout.names, columns, strict=True):
            if name not in self._existing and first_filled(column) is not None:
                self._existing.add(name)
            if name not in self.declared:
                self._waiting.setdefault(name, []).append(column)
            self._waiting_bytes += column.get_total_buffer_size()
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
        self._has_semicolons |= later._has_semicolons
        for name, guess in later._guesses.items():
            self._guesses.setdefault(name, ColumnGuess(self.candidates)).merge(guess)

    def schemas(self) -> Iterator[tuple[InputFile, pa.Schema]]:
        if self._first:
            kinds = [(name, reading.kind) for name, reading in self.readings().items()]
            yield self._first[0], pa.schema(kinds)

    def readings(self) -> dict[str, Reading]:
        """How each column is read."""
        marks = {guess.decimal_mark() for guess in self._guesses.values()}
        # Where the decimal mark is a comma, spreadsheets put semicolons between the cells.
        suspects_commas = "," in marks or (self._has_semicolons and "." not in marks)
        return {
            name: guess.reading(name, self._has_semicolons, suspects_commas)
            for name, guess in self._guesses.items()
            if name in self._existing
        }

    def remarks(self) -> dict[str, str]:
        """Says which columns are read in a spelling that the user did not give."""
        return {
            name: f"column {name!r} is read as {reading.kind}, as if by {options}; "
            f"to keep it as text, pass schema={ ({name: 'string'}) }"
            for name, reading in self.readings().items()
            if (options := options_for(reading.spelling, self.candidates.given))
        }

    def check_columns(self, file: InputFile, names: list[str]) -> None:
        """Refuses a file whose columns differ from those of the first."""
        if not (names and self._first and self.same_columns):
            return
        first, expected = self._first
        if odd := set(expected) ^ set(names):
            advice = "list the columns to read with columns=, and they are null where missing"
            if len(names) == len(expected):
                advice = f"if the files have no header, pass header=False; otherwise {advice}"
            raise InputError(
                f"only one of {first.name} and {file.name} has a column {min(odd)!r}; {advice}"
            )

    def text_columns(self) -> list[str]:
        return [name for name, guess in self._guesses.items() if guess.is_text]

    def is_undecided(self, name: str) -> bool:
        """Whether a column is text only because it has had no values."""
        return name in self._guesses and not self._guesses[name].has_values


def first_filled(cells: pa.Array) -> int | None:
    """The index of the first cell that is neither null nor blank."""
    filled = pc.indices_nonzero(pc.match_substring_regex(cells, r"[^ \t]"))
    return filled[0].as_py() if len(filled) else None
