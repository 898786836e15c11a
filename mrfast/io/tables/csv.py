"""Reads CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa

from mrfast.context import KB, MB
from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.locations import REQUEST_BYTES
from mrfast.io.reading import Split, open_input, read_split
from mrfast.io.tables.cells import Spelling
from mrfast.io.tables.csv_columns import Converter, Parser
from mrfast.io.tables.csv_layout import Dialect, Layout, read_layout
from mrfast.io.tables.csv_rows import Malformed, RowCutter, Rows, row_boundary
from mrfast.io.tables.csv_sample import Sample
from mrfast.io.tables.format import Prune, Wanted, check_known, chunk_bytes, sample_share
from mrfast.io.tables.lines import LineFormat, first_bytes
from mrfast.io.tables.notes import Note
from mrfast.io.tables.text_writing import csv_header
from mrfast.kernels.column import Column

_HEAD_BYTES = 64 * KB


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
        sample = Sample(
            self.spelling,
            declared=frozenset(declared.names),
            same_columns=self.same_columns,
            header_is_known=self.dialect.header is not None,
            decimal_is_known=self.decimal_is_known,
        )
        limit = None if everything else sample_share(files)
        for file in files:
            piece = Split(file)
            layout, chunks = self._begin(piece, None, min(limit or MB, MB), limit or REQUEST_BYTES)
            sample.add_columns(file, layout.columns)
            parser, watches = self._parser(layout), bytes(len(layout.names))
            for rows in first_bytes(self._rows(piece, layout, chunks, watches), limit):
                sample.add_rows(file, layout, parser.text(rows))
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
        check_known(piece.file, layout.columns, wanted)
        converter = Converter(self._parser(layout), piece, wanted)
        yield from map(converter.convert, self._rows(piece, layout, chunks, converter.watches))

    def _parser(self, layout: Layout) -> Parser:
        return Parser(layout, self.spelling, self.null_values, self.skip_blank_rows)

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
