"""Turns rows of CSV into columns. pyarrow parses them; cells that it would change are checked."""

from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from pyarrow import types

from mrfast.errors import InputError, abbreviate
from mrfast.frames.formats.cells import Spelling, strings
from mrfast.frames.formats.csv.dialect import CsvLayout
from mrfast.frames.formats.csv.inference import first_filled
from mrfast.frames.formats.csv.rows import CsvRows
from mrfast.frames.formats.csv.scanner import Watch
from mrfast.frames.formats.csv.spellings import Candidates, ColumnGuess, Reading, options_for
from mrfast.frames.formats.format import UnforeseenError, Wanted, misfit_error, unexpected_error
from mrfast.frames.kernels.type_tests import is_string_or_binary
from mrfast.frames.operators.batches import empty_batch
from mrfast.io.reading.records import lines_before
from mrfast.kernels.memory.buffer import Buffer

_WATCHES = {pa.int64(): Watch.INTEGER, pa.float64(): Watch.FLOAT}


@dataclass(frozen=True)
class Parser:
    """pyarrow's parser, set up for one file."""

    layout: CsvLayout
    candidates: Candidates
    null_values: tuple[str, ...]
    keeps_empty_lines: bool

    def text(self, rows: CsvRows) -> pa.RecordBatch:
        """Parses every column as strings."""
        return self.parse(rows, dict.fromkeys(self.layout.names, pa.string()))

    def parse(self, rows: CsvRows, kinds: dict[str, pa.DataType]) -> pa.RecordBatch:
        """Parses these columns. Raises ArrowInvalid if a cell is not of its column's type."""
        content = rows.content(self.layout)
        if bytes(memoryview(content)[:3]) == BOM_UTF8:  # The parser drops one, even from a cell.
            content = Buffer(BOM_UTF8 + bytes(content))
        if not len(content) or not len(table := self._table(content, kinds)):
            return empty_batch(pa.schema(kinds))
        (batch,) = table.combine_chunks().to_batches()
        if self.layout.padded:
            for index, (name, kind) in enumerate(kinds.items()):
                if types.is_string(kind):
                    batch = batch.set_column(index, name, _unpadded(batch.column(index)))
        return batch if kinds else batch.select([])

    def _table(self, content: Buffer, kinds: dict[str, pa.DataType]) -> pa.Table:
        layout, names = self.layout, list(self.layout.names)
        kinds = kinds or {names[0]: pa.binary()}  # Asked for no column, it would convert them all.
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)),
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(content) + 1
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=layout.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=not self.keeps_empty_lines,
            ),
            arrow_csv.ConvertOptions(
                column_types=kinds,
                include_columns=list(kinds),
                null_values=["", *self.null_values],
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )


class CsvConverter:
    """Converts runs of rows to the wanted types.

    pyarrow converts a column directly where that is safe. Where the scanner finds a cell that
    pyarrow might change, such as 007, the column is parsed as text and converted by `Spelling`.
    """

    def __init__(self, parser: Parser, wanted: Wanted) -> None:
        self._parser, self._guessed = parser, wanted.guessed
        layout, self._evidence = parser.layout, wanted.evidence
        present = set(layout.names)
        self._kinds = {field.name: field.type for field in wanted.schema if field.name in present}
        self._given, self._is_exact = parser.candidates.given, wanted.is_exact
        found = self._evidence.readings() if self._evidence and self._guessed else {}
        self._readings = {name: Reading(kind, self._given) for name, kind in self._kinds.items()}
        self._readings.update((name, found[name]) for name in self._guessed.intersection(found))
        self._from_text = {name for name in self._kinds if not self._parser_reads(name)}
        # The columns without a name that were left out of the schema, since they had no values.
        self._left_out = set() if wanted.known is None else layout.unnamed - wanted.known
        # The columns that are text only because they had no values.
        inferred = self._kinds.keys() & self._guessed if self._evidence else ()
        self._undecided = [
            name
            for name, kind in self._kinds.items()
            if name in inferred and is_string_or_binary(kind) and self._evidence.is_undecided(name)
        ]
        self.watches = bytes(map(self._watch, layout.names))

    def convert(self, rows: CsvRows) -> pa.RecordBatch:
        """Returns those of the wanted columns that the file has."""
        doubted = {self._parser.layout.names[column] for column in rows.doubted}
        if doubted & self._left_out:
            self._check_left_out(rows)
        try:
            batch = self._convert(rows, self._from_text | doubted)
        except pa.ArrowInvalid:
            batch = self._convert(rows, set(self._kinds))
            # Most often a word such as NA stopped the parser, and would stop it again.
            self._from_text.update(name for name in self._kinds if batch.column(name).null_count)
        for name in self._undecided[:]:
            self._check_undecided(rows, name, batch.column(name))
        return batch

    def _check_left_out(self, rows: CsvRows) -> None:
        batch = self._parser.parse(rows, dict.fromkeys(sorted(self._left_out), pa.string()))
        for name in batch.schema.names:
            if (row := first_filled(batch.column(name))) is not None:
                raise unexpected_error(self._place(rows, row), name)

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

    def _parser_reads(self, name: str) -> bool:
        """Whether pyarrow's parser can convert this column, as it is spelled."""
        kind, spelling = self._kinds[name], self._readings[name].spelling
        if is_string_or_binary(kind):
            return not self._parser.layout.padded
        if spelling.changes(kind):
            return False
        if (nulls := self._parser.null_values) and _any_fits(nulls, kind, spelling):
            return False  # The parser would take -999 for a number if it were quoted or padded.
        plain = (pa.bool_(), pa.float32(), pa.float64(), pa.date32())
        return bool(types.is_integer(kind) or types.is_timestamp(kind) or kind in plain)

    def _watch(self, name: str) -> Watch:
        """What the scanner must look out for in this column."""
        if name in self._left_out:
            return Watch.NOTHING
        if (kind := self._kinds.get(name)) is None:
            return Watch.ANYTHING
        if name in self._guessed and kind in _WATCHES:
            return _WATCHES[kind]
        if types.is_timestamp(kind) and kind.unit == "ns":
            return Watch.NANOSECONDS
        return Watch.BASE_TEN if types.is_integer(kind) else Watch.ANYTHING

    def _convert(self, rows: CsvRows, from_text: set[str]) -> pa.RecordBatch:
        kinds = {name: pa.string() if name in from_text else k for name, k in self._kinds.items()}
        batch = self._parser.parse(rows, kinds)
        for name, kind in kinds.items():
            is_declared_float = types.is_floating(kind) and name not in self._guessed
            if is_declared_float and pc.is_inf(batch.column(name)).true_count:
                raise pa.ArrowInvalid("the parser reads a number that is too large as infinity")
        if from_text.isdisjoint(kinds):
            return batch
        columns = [
            self._typed(rows, name, cells) if name in from_text else cells
            for name, cells in zip(kinds, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, names=list(kinds))

    def _typed(self, rows: CsvRows, name: str, cells: pa.Array) -> pa.Array:
        kind, guessed, reading = self._kinds[name], name in self._guessed, self._readings[name]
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


def _any_fits(texts: tuple[str, ...], kind: pa.DataType, spelling: Spelling) -> bool:
    literal = replace(spelling, missing=())
    with suppress(pa.ArrowNotImplementedError):
        return any(literal.fits(strings([text]), kind, guessed=False) for text in texts)
    return False


def _unpadded(cells: pa.Array) -> pa.Array:
    """Drops the spaces before each cell, and the quotes that those hid from the parser."""
    bare = pc.replace_substring_regex(cells, r'^ +(?:"(.*)"$)?', r"\1")
    was_quoted = pc.match_substring_regex(cells, r'^ +".*"$')
    bare = pc.if_else(was_quoted, pc.replace_substring(bare, '""', '"'), bare)
    return pc.if_else(pc.match_substring_regex(cells, "^ +$"), pa.nulls(1, cells.type)[0], bare)
