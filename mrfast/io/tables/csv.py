"""Reads CSV files. pyarrow parses each run of rows; cells that it would change are checked."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from pyarrow import types

from mrfast.context import KB, MB
from mrfast.errors import InputError, abbreviate
from mrfast.io.listing import InputFile
from mrfast.io.locations import REQUEST_BYTES
from mrfast.io.reading import Split, lines_before, open_input, read_split
from mrfast.io.tables.cells import (
    Guess,
    Spelling,
    all_match,
    is_moment,
    is_number,
    is_text,
    strings,
)
from mrfast.io.tables.csv_layout import Dialect, Layout, csv_header, read_layout
from mrfast.io.tables.csv_rows import Malformed, RowCutter, Rows, row_boundary
from mrfast.io.tables.format import Prune, Wanted, check_known, chunk_bytes, misfit, sample_share
from mrfast.io.tables.lines import LineFormat, first_bytes
from mrfast.io.tables.notes import Note
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.column import Column
from mrfast.kernels.csv import Watch

_HEAD_BYTES = 64 * KB
_WATCHES = {pa.int64(): Watch.INTEGER, pa.float64(): Watch.FLOAT}
_DECIMAL_COMMA = r"^-?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?$"


@dataclass(frozen=True, kw_only=True)
class Csv(LineFormat):
    dialect: Dialect
    spelling: Spelling
    decimal_is_known: bool
    null_values: tuple[str, ...]
    """Null in every column, text too."""
    skip_blank_rows: bool
    skip_bad_rows: bool
    same_columns: bool
    """Whether it is an error for files to differ in their columns."""
    split: bool

    name = "csv"

    def infer(
        self, files: Sequence[InputFile], everything: bool, declared: pa.Schema
    ) -> Iterator[tuple[InputFile, pa.Schema]]:
        sample, limit = _Sample(self, declared), None if everything else sample_share(files)
        for file in files:
            nbytes = min(limit or MB, MB)
            layout, chunks = self._begin(
                Split(file), None, nbytes, read_ahead=limit or REQUEST_BYTES
            )
            names = [name for name in layout.names if name is not None]
            sample.add_columns(file, names)
            watches = bytes(len(layout.names))
            for rows in first_bytes(self._rows(Split(file), layout, chunks, watches), limit):
                cells = self.parse(rows, layout, dict.fromkeys(names, pa.string()))
                sample.add_rows(file, layout, cells)
        yield files[0], sample.schema()

    def follows(self, note: Note) -> bool:
        dialect = self.dialect
        agrees = dialect.header in (None, note.options.get("header"))
        return super().follows(note) and agrees and not (dialect.names or dialect.skip_rows)

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> Sequence[Sequence[Any]]:
        shares = super().share_out(files, tasks, prune)
        if self.split:
            return shares
        whole = ([Split(piece.file) for piece in share if not piece.start] for share in shares)
        return [share for share in whole if share]

    def read(
        self, piece: Split, wanted: Wanted, note: Note | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        if note and self.skip_blank_rows:  # Its blank rows are rows of nulls.
            yield from replace(self, skip_blank_rows=False).read(piece, wanted, note, prune)
            return
        layout, chunks = self._begin(piece, note, chunk_bytes())
        if not piece.is_whole:
            piece = self._on_rows(piece, layout)
            chunks = read_split(piece, self.lines, chunk_bytes())
        check_known(piece.file, (name for name in layout.names if name is not None), wanted)
        converter = _Converter(self, piece, layout, wanted)
        for rows in self._rows(piece, layout, chunks, converter.watches):
            yield converter.convert(rows)

    def _on_rows(self, piece: Split, layout: Layout) -> Split:
        file = piece.file
        with open_input(file) as stream:
            start = row_boundary(stream, file, piece.start, layout)
            stop = row_boundary(stream, file, piece.stop or 0, layout)
        if start > stop:
            raise _wrongly_split(file)
        return Split(file, start, stop)

    def _begin(
        self, piece: Split, note: Note | None, nbytes: int, read_ahead: int = REQUEST_BYTES
    ) -> tuple[Layout, Iterable[Column]]:
        """The file's layout and, if the piece is all of the file, its lines."""
        if not piece.is_whole:
            nbytes = read_ahead = _HEAD_BYTES
        chunks = read_split(Split(piece.file), self.lines, nbytes, read_ahead)
        studied: list[Column] = []

        def from_start() -> Iterator[Column]:
            yield from studied[:]
            for chunk in chunks:
                studied.append(chunk)
                yield chunk

        layout = note and _noted_layout(note, from_start())
        layout = layout or read_layout(from_start(), self.dialect, piece.file.name)
        return layout, chain(studied, chunks)

    def _rows(
        self, piece: Split, layout: Layout, chunks: Iterable[Column], watches: bytes
    ) -> Iterator[Rows]:
        file = piece.file
        cutter = RowCutter(layout, watches, self.skip_blank_rows, self.skip_bad_rows)
        try:
            yield from cutter.cut(chunks, 0 if piece.start else layout.offset, file.name)
            return
        except Malformed as error:
            if piece.is_whole:
                raise InputError(f"{file.name}, line {error.line}: {error.problem}") from None
        # Either the file is at fault, or the place where it was cut. Reading from its start tells.
        for _ in self._rows(Split(file), layout, read_split(Split(file), self.lines, MB), watches):
            pass
        raise _wrongly_split(file)

    def parse(self, rows: Rows, layout: Layout, kinds: dict[str, pa.DataType]) -> pa.RecordBatch:
        """Raises ArrowInvalid if a cell is not of its column's type."""
        content = rows.content()
        if bytes(memoryview(content)[:3]) == BOM_UTF8:  # The parser drops one, even from a cell.
            content = Buffer(BOM_UTF8 + bytes(content))
        names = [f"\0{at}" if name is None else name for at, name in enumerate(layout.names)]
        if not len(content):
            return pa.RecordBatch.from_arrays([pa.nulls(0, k) for k in kinds.values()], list(kinds))
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)),
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(content) + 1
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=layout.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=self.skip_blank_rows or len(names) > 1,
            ),
            arrow_csv.ConvertOptions(
                column_types=kinds or {names[0]: pa.binary()},
                include_columns=list(kinds) or names[:1],
                null_values=["", *self.null_values],
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                decimal_point=self.spelling.decimal,
                check_utf8=False,
            ),
        )
        (batch,) = table.combine_chunks().to_batches() or [
            pa.RecordBatch.from_pylist([], table.schema)
        ]
        return batch if kinds else batch.select([])


class _Converter:
    """Lets the parser convert a column until one of its cells needs a closer look."""

    def __init__(self, format: Csv, piece: Split, layout: Layout, wanted: Wanted) -> None:
        self._format, self._piece, self._layout, self._guessed = (
            format,
            piece,
            layout,
            wanted.guessed,
        )
        present = set(layout.names)
        self._kinds = {f.name: f.type for f in wanted.schema if f.name in present}
        spelling = format.spelling
        self._careful = {
            name
            for name, kind in self._kinds.items()
            if not _parser_reads(kind)
            or (spelling.thousands and is_number(kind))
            or (spelling.date_format and is_moment(kind))
        }
        self.watches = bytes(
            Watch.NOTHING
            if name is None
            else _WATCHES.get(self._kinds.get(name), Watch.ANYTHING) * (name in self._guessed)
            for name in layout.names
        )

    def convert(self, rows: Rows) -> pa.RecordBatch:
        careful = set(self._careful)
        for column in rows.doubted:
            if (name := self._layout.names[column]) is None:
                raise InputError(
                    f"{self._piece.file.name}: column {column + 1} has values but no name; "
                    "pass names= with header=True"
                )
            careful.add(name)
        with suppress(pa.ArrowInvalid):
            return self._convert(rows, careful)
        batch = self._convert(rows, set(self._kinds))
        self._careful.update(name for name in self._kinds if batch.column(name).null_count)
        return batch

    def _convert(self, rows: Rows, careful: set[str]) -> pa.RecordBatch:
        kinds = {name: pa.string() if name in careful else k for name, k in self._kinds.items()}
        batch = self._format.parse(rows, self._layout, kinds)
        for index, (name, kind) in enumerate(self._kinds.items()):
            if self._layout.padded and kinds[name] == pa.string():
                batch = batch.set_column(index, name, _unpadded(batch.column(index)))
            if name in careful:
                batch = batch.set_column(
                    index, name, self._typed(rows, name, batch.column(index), kind)
                )
        return batch

    def _typed(self, rows: Rows, name: str, cells: pa.Array, kind: pa.DataType) -> pa.Array:
        spelling, guessed, file = self._format.spelling, name in self._guessed, self._piece.file
        try:
            return spelling.convert(cells, kind, guessed)
        except pa.ArrowNotImplementedError:
            raise InputError(f"column {name!r} cannot be {kind}: CSV holds no such type") from None
        except pa.ArrowInvalid:
            row = spelling.first_misfit(cells, kind, guessed)
        line = lines_before(file, self._piece.start) + rows.line_of(row, self._layout)
        problem = misfit(name, abbreviate(cells[row].as_py()), kind, guessed)
        raise InputError(f"{file.name}, line {line}: {problem}")


class _Sample:
    """Guesses types from cells. Those of small files are gathered, and looked at together."""

    def __init__(self, format: Csv, declared: pa.Schema) -> None:
        self._format, self._declared = format, set(declared.names)
        self._guesses: dict[str, Guess] = {}
        self._waiting: dict[str, list[pa.Array]] = {}
        self._waiting_bytes = 0
        self._first: InputFile | None = None

    def add_columns(self, file: InputFile, names: list[str]) -> None:
        if not names:
            return
        if self._first and self._format.same_columns and (odd := self._guesses.keys() ^ set(names)):
            raise InputError(
                f"only one of {self._first.name} and {file.name} has a column {min(odd)!r}; "
                "list the columns to read with columns=, and they are null where missing"
            )
        self._first = self._first or file
        for name in names:
            self._guesses.setdefault(name, Guess(self._format.spelling))

    def add_rows(self, file: InputFile, layout: Layout, cells: pa.RecordBatch) -> None:
        self._refuse_second_header(file, cells)
        for name, column in zip(cells.schema.names, cells.columns, strict=True):
            if name not in self._declared:
                self._waiting.setdefault(name, []).append(column)
                if layout.delimiter != "," and not self._format.decimal_is_known:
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
        if len(names := cells.schema.names) < 2 or self._format.dialect.header is not None:
            return
        for name in names:
            if not (
                same := pc.is_in(cells.column(name), strings([name, "\ufeff" + name]))
            ).true_count:
                return
            cells = cells.filter(same)
        raise InputError(
            f"{file.name} repeats its header among its rows, as joined files do; read the files "
            "themselves, or pass header=True to keep such rows"
        )

    def _refuse_decimal_commas(self, file: InputFile, name: str, cells: pa.Array) -> None:
        values = self._format.spelling.present(cells)
        if not (all_match(values[:8], _DECIMAL_COMMA) and all_match(values, _DECIMAL_COMMA)):
            return
        if len(found := values.filter(pc.match_substring(values, ","))):
            raise InputError(
                f"{file.name}: column {name!r} holds {found[0].as_py()!r}; pass decimal=',' "
                "or thousands=',' to read such numbers, or decimal='.' to keep them as text"
            )


def _wrongly_split(file: InputFile) -> InputError:
    return InputError(
        f"{file.name} has a quoted cell of several megabytes where it was split; pass split=False"
    )


def _noted_layout(note: Note, chunks: Iterable[Column]) -> Layout | None:
    """None if the file no longer starts as it was written."""
    delimiter, names = note.options["delimiter"], tuple(note.stored.names)
    header = csv_header(names, delimiter) if note.options["header"] else b""
    start = b"".join(memoryview(chunk.buffer) for chunk in first_bytes(chunks, len(header)))
    return Layout(delimiter, '"', names, len(header)) if start.startswith(header) else None


def _parser_reads(kind: pa.DataType) -> bool:
    return (
        is_text(kind)
        or types.is_integer(kind)
        or types.is_timestamp(kind)
        or kind in (pa.bool_(), pa.float32(), pa.float64(), pa.date32())
    )


def _unpadded(cells: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(cells, r'^ +(?:"(.*)"$)?', r"\1")
    return pc.if_else(pc.match_substring_regex(cells, "^ +$"), pa.nulls(1, cells.type)[0], bare)
