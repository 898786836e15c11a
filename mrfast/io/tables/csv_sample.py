"""Infers the types of CSV files' columns, and refuses what would be misread without an option."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.tables.cells import Guess, Spelling, all_match, strings
from mrfast.io.tables.csv_layout import Layout

_DECIMAL_COMMA = r"^-?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?$"


@dataclass
class Sample:
    """Guesses types from cells. Those of small files are gathered, and looked at together."""

    spelling: Spelling
    declared: frozenset[str]
    same_columns: bool
    header_is_known: bool
    decimal_is_known: bool

    def __post_init__(self) -> None:
        self._guesses: dict[str, Guess] = {}
        self._waiting: dict[str, list[pa.Array]] = {}
        self._waiting_bytes = 0
        self._first: InputFile | None = None

    def add_columns(self, file: InputFile, names: list[str]) -> None:
        if not names:
            return
        if self._first and self.same_columns and (odd := self._guesses.keys() ^ set(names)):
            raise InputError(
                f"only one of {self._first.name} and {file.name} has a column {min(odd)!r}; "
                "list the columns to read with columns=, and they are null where missing"
            )
        self._first = self._first or file
        for name in names:
            self._guesses.setdefault(name, Guess(self.spelling))

    def add_rows(self, file: InputFile, layout: Layout, cells: pa.RecordBatch) -> None:
        self._refuse_second_header(file, cells)
        for name, column in zip(cells.schema.names, cells.columns, strict=True):
            if name not in self.declared:
                self._waiting.setdefault(name, []).append(column)
                if layout.delimiter != "," and not self.decimal_is_known:
                    self._refuse_decimal_commas(file, name, column)
        self._waiting_bytes += cells.nbytes
        if self._waiting_bytes > MB:
            self._look()

    def schema(self) -> pa.Schema:
        self._look()
        return pa.schema([(name, guess.kind) for name, guess in self._guesses.items()])

    def _look(self) -> None:
        for name, columns in self._waiting.items():
            self._guesses[name].see(pa.concat_arrays(columns))
        self._waiting, self._waiting_bytes = {}, 0

    def _refuse_second_header(self, file: InputFile, cells: pa.RecordBatch) -> None:
        if len(names := cells.schema.names) < 2 or self.header_is_known:
            return
        for name in names:
            same = pc.is_in(cells.column(name), strings([name, "\ufeff" + name]))
            if not same.true_count:
                return
            cells = cells.filter(same)
        raise InputError(
            f"{file.name} repeats its header among its rows, as joined files do; read the files "
            "themselves, or pass header=True to keep such rows"
        )

    def _refuse_decimal_commas(self, file: InputFile, name: str, cells: pa.Array) -> None:
        values = self.spelling.present(cells)
        if not (all_match(values[:8], _DECIMAL_COMMA) and all_match(values, _DECIMAL_COMMA)):
            return
        if len(found := values.filter(pc.match_substring(values, ","))):
            raise InputError(
                f"{file.name}: column {name!r} holds {found[0].as_py()!r}; pass decimal=',' "
                "or thousands=',' to read such numbers, or decimal='.' to keep them as text"
            )
