"""Gives a CSV file's cells their types. Kernels read those that are plain; the rest are checked."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import InputError, abbreviate
from mrfast.io.reading import Split, lines_before
from mrfast.io.tables.cells import Spelling, is_moment, is_text, plain_values
from mrfast.io.tables.csv_layout import Layout
from mrfast.io.tables.csv_rows import Rows
from mrfast.io.tables.format import Wanted, misfit
from mrfast.shuffle.frames.batches import record_batch


class Converter:
    """For the rows of one piece of a file."""

    def __init__(
        self, piece: Split, layout: Layout, spelling: Spelling, null_values: tuple[str, ...]
    ) -> None:
        self._piece, self._layout, self._spelling = piece, layout, spelling
        self._places = {name: at for at, name in enumerate(layout.names) if name is not None}
        self._unnamed = [at for at, name in enumerate(layout.names) if name is None]
        self._null_values = [word.encode() for word in null_values]
        self._missing = [word.encode() for word in spelling.missing]

    def text(self, rows: Rows) -> pa.RecordBatch:
        """Every column, as strings."""
        return pa.RecordBatch.from_pydict({n: self._text(rows, n) for n in self._places})

    def typed(self, rows: Rows, wanted: Wanted) -> pa.RecordBatch:
        """Those of the wanted columns that the file has."""
        for place in self._unnamed:
            if pc.match_substring_regex(rows.cells.strings(place), "[^ \t]").true_count:
                raise InputError(
                    f"{self._piece.file.name}: column {place + 1} has values but no name; "
                    "pass names= with header=True"
                )
        fields = [field for field in wanted.schema if field.name in self._places]
        columns = [self._column(rows, f.name, f.type, f.name in wanted.guessed) for f in fields]
        return record_batch(columns, pa.schema(fields), len(rows.cells))

    def _column(self, rows: Rows, name: str, kind: pa.DataType, guessed: bool) -> pa.Array:
        if is_text(kind):
            text = self._text(rows, name)
            return text if text.type == kind else text.cast(kind)
        place, spelling = self._places[name], self._spelling
        rows.cells.erase(place, self._missing, quoted_too=True)
        if (values := plain_values(rows.cells, place, kind, spelling.decimal)) is not None:
            return values
        cells = self._text(rows, name)
        if is_moment(kind) and not (spelling.date_format or types.is_date64(kind)):
            with suppress(pa.ArrowInvalid):
                return cells.cast(kind)
        try:
            return spelling.convert(cells, kind, guessed)
        except pa.ArrowNotImplementedError:
            raise InputError(f"column {name!r} cannot be {kind}: CSV holds no such type") from None
        except pa.ArrowInvalid:
            row = spelling.first_misfit(cells, kind, guessed)
        file = self._piece.file
        line = lines_before(file, self._piece.start) + rows.line_of(row)
        problem = misfit(name, abbreviate(cells[row].as_py()), kind, guessed)
        raise InputError(f"{file.name}, line {line}: {problem}")

    def _text(self, rows: Rows, name: str) -> pa.Array:
        if self._null_values:
            rows.cells.erase(self._places[name], self._null_values, quoted_too=False)
        cells = rows.cells.strings(self._places[name])
        return _unpadded(cells) if self._layout.padded else cells


def _unpadded(cells: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(cells, r'^ +(?:"(.*)"$)?', r"\1")
    return pc.if_else(pc.match_substring_regex(cells, "^ +$"), pa.nulls(1, cells.type)[0], bare)
