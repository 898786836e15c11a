"""Turns rows of CSV into columns. pyarrow parses them; cells that it would change are checked."""

from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from pyarrow import types

from mrfast.errors import InputError, abbreviate
from mrfast.io.reading import Split, lines_before
from mrfast.io.tables.cells import Spelling, is_moment, is_number, is_text
from mrfast.io.tables.csv_layout import Layout
from mrfast.io.tables.csv_rows import Rows
from mrfast.io.tables.format import Wanted, misfit
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.csv import Watch
from mrfast.shuffle.frames.batches import empty_batch

_WATCHES = {pa.int64(): Watch.INTEGER, pa.float64(): Watch.FLOAT}


@dataclass(frozen=True)
class Parser:
    """pyarrow's parser, set up for one file."""

    layout: Layout
    spelling: Spelling
    null_values: tuple[str, ...]
    skip_blank_rows: bool

    @property
    def keeps_empty_lines(self) -> bool:
        """Only in a file of one column can an empty line be a row."""
        return not self.skip_blank_rows and len(self.layout.names) == 1

    def text(self, rows: Rows) -> pa.RecordBatch:
        """Every column, as strings."""
        return self.parse(rows, dict.fromkeys(self.layout.columns, pa.string()))

    def parse(self, rows: Rows, kinds: dict[str, pa.DataType]) -> pa.RecordBatch:
        """Raises ArrowInvalid if a cell is not of its column's type."""
        content = rows.content()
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
        layout = self.layout
        names = [f"\0{at}" if name is None else name for at, name in enumerate(layout.names)]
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
                decimal_point=self.spelling.decimal,
                check_utf8=False,
            ),
        )


class Converter:
    """Lets the parser convert a column until one of its cells needs a closer look."""

    def __init__(self, parser: Parser, piece: Split, wanted: Wanted) -> None:
        self._parser, self._piece, self._guessed = parser, piece, wanted.guessed
        present = set(parser.layout.names)
        self._kinds = {field.name: field.type for field in wanted.schema if field.name in present}
        self._careful = {name for name, kind in self._kinds.items() if not self._parser_reads(kind)}
        self.watches = bytes(map(self._watch, parser.layout.names))

    def convert(self, rows: Rows) -> pa.RecordBatch:
        """Those of the wanted columns that the file has."""
        careful = set(self._careful)
        for column in rows.doubted:
            if (name := self._parser.layout.names[column]) is None:
                raise InputError(
                    f"{self._piece.file.name}: column {column + 1} has values but no name; "
                    "pass names= with header=True"
                )
            careful.add(name)
        with suppress(pa.ArrowInvalid):
            return self._convert(rows, careful)
        batch = self._convert(rows, set(self._kinds))
        # Most often a word such as NA stopped the parser, and would stop it again.
        self._careful.update(name for name in self._kinds if batch.column(name).null_count)
        return batch

    def _parser_reads(self, kind: pa.DataType) -> bool:
        spelling = self._parser.spelling
        if is_text(kind):
            return not self._parser.layout.padded
        if (spelling.thousands and is_number(kind)) or (spelling.date_format and is_moment(kind)):
            return False
        plain = (pa.bool_(), pa.float32(), pa.float64(), pa.date32())
        return bool(types.is_integer(kind) or types.is_timestamp(kind) or kind in plain)

    def _watch(self, name: str | None) -> Watch:
        if name is None:
            return Watch.NOTHING
        guessed_kind = self._kinds.get(name) if name in self._guessed else None
        return _WATCHES.get(guessed_kind, Watch.ANYTHING)

    def _convert(self, rows: Rows, careful: set[str]) -> pa.RecordBatch:
        kinds = {name: pa.string() if name in careful else k for name, k in self._kinds.items()}
        batch = self._parser.parse(rows, kinds)
        for index, name in enumerate(kinds):
            if name in careful:
                batch = batch.set_column(index, name, self._typed(rows, name, batch.column(index)))
        return batch

    def _typed(self, rows: Rows, name: str, cells: pa.Array) -> pa.Array:
        parser, kind, guessed = self._parser, self._kinds[name], name in self._guessed
        try:
            return parser.spelling.convert(cells, kind, guessed)
        except pa.ArrowNotImplementedError:
            raise InputError(f"column {name!r} cannot be {kind}: CSV holds no such type") from None
        except pa.ArrowInvalid:
            row = parser.spelling.first_misfit(cells, kind, guessed)
        file = self._piece.file
        line = rows.line_of(row, parser.layout, parser.keeps_empty_lines)
        problem = misfit(name, abbreviate(cells[row].as_py()), kind, guessed)
        raise InputError(
            f"{file.name}, line {lines_before(file, self._piece.start) + line}: {problem}"
        )


def _unpadded(cells: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(cells, r'^ +(?:"(.*)"$)?', r"\1")
    return pc.if_else(pc.match_substring_regex(cells, "^ +$"), pa.nulls(1, cells.type)[0], bare)
