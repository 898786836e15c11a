"""Turns the cells of CSV rows into typed columns."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.errors import InputError, abbreviate
from mrfast.frames.formats.cell_values import cell_texts
from mrfast.frames.formats.cells import words
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.inference import first_filled
from mrfast.frames.formats.csv.rows import CsvRows
from mrfast.frames.formats.csv.scanner import column_cells
from mrfast.frames.formats.csv.spellings import Candidates, ColumnGuess, Reading, options_for
from mrfast.frames.formats.format import UnforeseenError, Wanted, misfit_error, unexpected_error
from mrfast.frames.operators.batches import empty_batch, record_batch
from mrfast.io.reading.records import lines_before
from mrfast.kernels.memory.column import Column


@dataclass(frozen=True)
class Parser:
    """What it takes to get the text of one file's cells."""

    layout: CsvLayout
    candidates: Candidates
    null_values: tuple[str, ...]
    keeps_empty_lines: bool

    def texts(self, rows: CsvRows) -> list[pa.Array]:
        """Every column as strings."""
        cells, width = rows.cells(self.layout, self.keeps_empty_lines), len(self.layout.names)
        return [self.text(column_cells(cells, width, index)) for index in range(width)]

    def text(self, column: Column) -> pa.Array:
        """One column's cells as strings."""
        text = cell_texts(column, self.layout.marks[1], words(self.null_values))
        return _unpadded(text) if self.layout.padded else text


class CsvConverter:
    """Converts runs of rows to those of the wanted columns that their file has."""

    def __init__(self, parser: Parser, wanted: Wanted) -> None:
        self._parser, self._guessed, self._is_exact = parser, wanted.guessed, wanted.is_exact
        layout, evidence, self._given = parser.layout, wanted.evidence, parser.candidates.given
        self._places = {name: index for index, name in enumerate(layout.names)}
        self._schema = pa.schema([field for field in wanted.schema if field.name in self._places])
        self._readings = {field.name: Reading(field.type, self._given) for field in self._schema}
        found = evidence.readings() if evidence and self._guessed else {}
        inferred = self._guessed.intersection(found, self._readings)
        for name in inferred:  # Another file may have given the column a wider type.
            self._readings[name] = found[name]._replace(kind=self._readings[name].kind)
        # The columns without a name that were left out of the schema, since they had no values.
        self._left_out = [] if wanted.known is None else sorted(layout.unnamed - wanted.known)
        # The columns that are text only because they had no values.
        self._undecided = {
            name
            for name in inferred
            if evidence.is_undecided(name) and self._readings[name].kind == pa.string()
        }

    def convert(self, rows: CsvRows) -> pa.RecordBatch:
        """Converts one run of rows."""
        parser, width = self._parser, len(self._places)
        if not len(cells := rows.cells(parser.layout, parser.keeps_empty_lines)):
            return empty_batch(self._schema)
        for name in self._left_out:
            text = parser.text(column_cells(cells, width, self._places[name]))
            if (row := first_filled(text)) is not None:
                raise unexpected_error(self._place(rows, row), name)
        columns = [
            self._typed(rows, name, column_cells(cells, width, self._places[name]))
            for name in self._readings
        ]
        return record_batch(columns, self._schema, len(cells) // width)

    def _check_undecided(self, rows: CsvRows, name: str, cells: pa.Array) -> None:
        if cells.null_count == len(cells):
            return
        if (row := first_filled(self._given.present(cells))) is None:
            return
        if not self._guess(cells).is_text:
            raise UnforeseenError(
                f"{self._place(rows, row)}: column {name!r} holds "
                f"{abbreviate(cells[row].as_py())}, but its first rows had no values"
            )
        self._undecided.remove(name)

    def _guess(self, cells: pa.Array) -> ColumnGuess:
        guess = ColumnGuess(self._parser.candidates)
        guess.see(cells)
        return guess

    def _typed(self, rows: CsvRows, name: str, column: Column) -> pa.Array:
        reading, guessed = self._readings[name], name in self._guessed
        kind = reading.kind
        if (numbers := reading.spelling.plain_numbers(column, kind, guessed)) is not None:
            return numbers
        cells = self._parser.text(column)
        if name in self._undecided:
            self._check_undecided(rows, name, cells)
        try:
            return reading.spelling.convert(cells, kind, guessed)
        except pa.ArrowNotImplementedError:
            raise InputError(f"column {name!r} cannot be {kind}: CSV holds no such type") from None
        except pa.ArrowInvalid:
            row = reading.spelling.first_misfit(cells, kind, guessed)
        place, found = self._place(rows, row), abbreviate(cells[row].as_py())
        if reading.advice and self._is_exact:
            raise InputError(f"{place}: column {name!r} holds {found}; {reading.advice}")
        others = [] if guessed else self._guess(cells).spellings_left()
        if options := [options_for(s, self._given) for s in others if s.fits(cells, kind, False)]:
            advice = f"pass {' or '.join(options)} to read it as {kind}"
            raise InputError(f"{place}: column {name!r} holds {found}; {advice}")
        raise misfit_error(place, name, found, kind, guessed)

    def _place(self, rows: CsvRows, row: int) -> str:
        file, parser = rows.piece.file, self._parser
        line = rows.line_of(row, parser.layout, parser.keeps_empty_lines)
        return f"{file.name}, line {lines_before(file, rows.piece.start) + line}"


def _unpadded(cells: pa.Array) -> pa.Array:
    """Drops the spaces before each cell, and the quotes that those hid from the parser."""
    bare = pc.replace_substring_regex(cells, r'^ +(?:"(.*)"$)?', r"\1")
    was_quoted = pc.match_substring_regex(cells, r'^ +".*"$')
    bare = pc.if_else(was_quoted, pc.replace_substring(bare, '""', '"'), bare)
    return pc.if_else(pc.match_substring_regex(cells, "^ +$"), pa.nulls(1, cells.type)[0], bare)
