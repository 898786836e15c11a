"""Reads CSV files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any

import pyarrow as pa

from mrfast.context import KB, MB, task
from mrfast.errors import InputError
from mrfast.frames.formats.csv.columns import CsvConverter, Parser
from mrfast.frames.formats.csv.dialect import CsvLayout, Dialect
from mrfast.frames.formats.csv.inference import CsvEvidence
from mrfast.frames.formats.csv.layout import read_layout
from mrfast.frames.formats.csv.rows import CsvRows, Malformed, RowCutter, RowRules, row_boundary
from mrfast.frames.formats.csv.spellings import Candidates
from mrfast.frames.formats.csv.totals import without_totals
from mrfast.frames.formats.format import Prune, Wanted, chunk_bytes, sample_share
from mrfast.frames.formats.lines import TextTableFormat, first_bytes, uncut
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.text_writing import csv_header
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_input
from mrfast.io.reading.records import Split, read_split
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.text import scan

_HEAD_BYTES = 64 * KB
_PARTS_SAMPLED = 6
_MOST_PADDED_CELLS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Csv(TextTableFormat):
    """The CSV format, with the options of one `read_csv` call."""

    dialect: Dialect
    candidates: Candidates
    null_values: tuple[str, ...]
    """Null in every column, text too."""
    rules: RowRules
    same_columns: bool
    """Whether it is an error for files to differ in their columns."""
    split: bool

    name = "csv"

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> CsvEvidence:
        evidence, limit = self._new_evidence(declared), sample_share(files)
        for file in files:
            piece = Split(file)
            layout, chunks = self._begin(piece, None, min(limit, MB), limit)
            self._gather(evidence, piece, layout, chunks, limit)
        if any(reading.advice for reading in evidence.settled().readings().values()):
            self._look_further(evidence, max(files, key=lambda file: file.size or 0))
        return evidence.settled()

    def _look_further(self, evidence: CsvEvidence, file: InputFile) -> None:
        """Samples later parts of a file. If it is sorted, its first dates often fit two formats."""
        pieces = chain.from_iterable(self.share_out([file], _PARTS_SAMPLED, None))
        with suppress(InputError):  # A fault is left to the job that reads that far.
            for piece in (piece for piece in pieces if piece.start):
                self._gather(evidence, *self._open(piece, None, _HEAD_BYTES), _HEAD_BYTES)

    def survey(self, pieces: Sequence[Split], declared: pa.Schema) -> CsvEvidence:
        evidence = self._new_evidence(declared)
        for piece in pieces:
            self._gather(evidence, *self._open(piece, None, chunk_bytes()), None)
        return evidence.settled()

    def remarks(self, evidence: CsvEvidence) -> dict[str, str]:
        return evidence.remarks()

    def final_columns(self, evidence: CsvEvidence) -> list[str]:
        return evidence.text_columns()

    def follows(self, metadata: OutputMetadata) -> bool:
        dialect = self.dialect
        agrees = dialect.header in (None, metadata.options.get("header"))
        skips_rows = dialect.skip_rows or dialect.skip_rows_after_header
        return super().follows(metadata) and agrees and not (dialect.names or skips_rows)

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> Sequence[Sequence[Any]]:
        shares = super().share_out(files, tasks, prune)
        return shares if self.split else uncut(shares)

    def read(
        self, piece: Split, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        # In a Frame's own output, a blank row is a row of nulls, and any other is data.
        if metadata and self.rules != (as_written := self.rules.keeping_all_rows()):
            yield from replace(self, rules=as_written).read(piece, wanted, metadata, prune)
            return
        piece, layout, chunks = self._open(piece, metadata, chunk_bytes())
        if wanted.evidence and not metadata:
            wanted.evidence.check_columns(piece.file, layout.named)
        wanted.check_known(piece.file, layout.named)
        converter = _converter(self._parser(layout), wanted, id(wanted))
        for rows in self._rows(piece, layout, chunks):
            for name, count in rows.skipped.items():
                task().effects.counters["read_csv", name] += count
            yield converter.convert(rows)

    def _new_evidence(self, declared: pa.Schema) -> CsvEvidence:
        return CsvEvidence(self.candidates, frozenset(declared.names), self.same_columns)

    def _gather(
        self,
        evidence: CsvEvidence,
        piece: Split,
        layout: CsvLayout,
        chunks: Iterable[Column],
        limit: int | None,
    ) -> None:
        evidence.add_columns(piece.file, layout)
        parser = self._parser(layout)
        for rows in first_bytes(self._rows(piece, layout, chunks), limit):
            evidence.add_rows(layout, parser.texts(rows))

    def _parser(self, layout: CsvLayout) -> Parser:
        keeps_empty_lines = self.rules.keeps_empty_lines(layout)
        return Parser(layout, self.candidates, self.null_values, keeps_empty_lines)

    def _open(
        self, piece: Split, metadata: OutputMetadata | None, nbytes: int
    ) -> tuple[Split, CsvLayout, Iterable[Column]]:
        """Returns the piece with its ends moved to row boundaries, its layout, and its lines."""
        layout, chunks = self._begin(piece, metadata, nbytes)
        if not piece.is_whole:
            file = piece.file
            with open_input(file) as stream:
                start = row_boundary(stream, file, piece.start, layout)
                stop = row_boundary(stream, file, piece.stop or 0, layout)
            if start > stop:
                raise _wrongly_split(file)
            piece = Split(file, start, stop)
            chunks = read_split(piece, self.lines, nbytes)
        return piece, layout, chunks

    def _begin(
        self,
        piece: Split,
        metadata: OutputMetadata | None,
        nbytes: int,
        read_ahead: int = REQUEST_BYTES,
    ) -> tuple[CsvLayout, Iterable[Column]]:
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

        layout = metadata and _layout_from_metadata(metadata, from_start())
        layout = layout or read_layout(from_start(), self.dialect, piece.file.name)
        return layout, chain(studied, chunks)

    def _rows(self, piece: Split, layout: CsvLayout, chunks: Iterable[Column]) -> Iterator[CsvRows]:
        file = piece.file
        cutter = RowCutter(piece, layout, self.rules)
        if self.rules.pad_rows:
            chunks = _with_bounded_cells(chunks, len(layout.names))
        runs = cutter.cut(chunks, 0 if piece.start else layout.offset)
        if self.rules.skip_totals is not False:
            runs = without_totals(runs, layout, self.rules.skip_totals)
        try:
            yield from runs
            return
        except Malformed as error:
            if piece.is_whole:
                raise InputError(f"{file.name}, line {error.line}: {error.problem}") from None
        # Either the file is at fault, or the place where it was cut. Reading from its start tells.
        for _ in self._rows(Split(file), layout, read_split(Split(file), self.lines, MB)):
            pass
        raise _wrongly_split(file)


@lru_cache(maxsize=1)
def _converter(parser: Parser, wanted: Wanted, scan_id: int) -> CsvConverter:
    """Caches the converter for files with one layout. `scan_id` tells equal scans apart."""
    return CsvConverter(parser, wanted)


def _with_bounded_cells(chunks: Iterable[Column], width: int) -> Iterator[Column]:
    """Cuts the chunks smaller where short rows would be padded to very many cells."""
    most = max(1, _MOST_PADDED_CELLS // max(1, width))
    for chunk in chunks:
        if len(chunk) <= most:
            yield chunk
            continue
        lines = bytes(chunk.buffer).splitlines(keepends=True)
        for start in range(0, len(lines), most):
            yield scan.split_lines(Buffer(b"".join(lines[start : start + most])), True)[0]


def _wrongly_split(file: InputFile) -> InputError:
    return InputError(
        f"{file.name} has a quoted cell of several megabytes where it was split; pass split=False"
    )


def _layout_from_metadata(metadata: OutputMetadata, chunks: Iterable[Column]) -> CsvLayout | None:
    """The layout that the file's writer stored, or None if its header has changed since."""
    delimiter, names = metadata.options["delimiter"], tuple(metadata.stored.names)
    header = csv_header(names, delimiter) if metadata.options["header"] else b""
    start = b"".join(memoryview(chunk.buffer) for chunk in first_bytes(chunks, len(header)))
    return CsvLayout(delimiter, '"', names, len(header)) if start.startswith(header) else None
