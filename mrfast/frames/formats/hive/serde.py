"""What Hive's text formats share. A SerDe, as Hive calls it, turns lines into rows and back."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mrfast.errors import InputError, OutputError
from mrfast.frames.formats.format import Prune, Wanted, chunk_bytes
from mrfast.frames.formats.hive.values import count
from mrfast.frames.formats.lines import TextTableFormat, uncut
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.kernels.scalar.string_arrays import escaped
from mrfast.frames.operators.batches import record_batch
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Split, lines_before, read_split
from mrfast.io.writing.parts import encode_text
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column

_ENCODING_ADVICE = "; name the file's encoding"
_MOST_CELLS = 1 << 20  # in a batch, since a short line stands for a whole row of nulls


class BadLineError(Exception):
    """A SerDe cannot read a line. Its arguments are the line's index and the problem."""


@dataclass(frozen=True, kw_only=True)
class SerDe(TextTableFormat):
    """A text format in which each line is a row, and whose columns are declared."""

    table: str
    """What messages and counters call the rows."""
    header_lines: int = 0
    footer_lines: int = 0

    name = "text"

    def columns(self, lines: Column, wanted: pa.Schema, whole: pa.Schema) -> list[pa.Array]:
        """Reads some of the table's columns from the lines."""
        raise NotImplementedError

    def rendered(self, rows: pa.RecordBatch) -> pa.Buffer:
        """Returns the rows as lines."""
        raise NotImplementedError

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> Sequence[Sequence[Any]]:
        shares = super().share_out(files, tasks, prune)
        # A cut might fall among the lines that are to be skipped.
        return uncut(shares) if self.header_lines > 1 or self.footer_lines else shares

    def read(
        self, piece: Split, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        skipped = 0 if piece.start else self.header_lines
        chunks = _without_last(_without_first(self._chunks(piece), skipped), self.footer_lines)
        try:
            yield from self.batches(chunks, wanted.schema, wanted.whole)
        except BadLineError as error:
            line = lines_before(piece.file, piece.start) + skipped + error.args[0] + 1
            raise InputError(f"{piece.name}, line {line}: {error.args[1]}") from None

    def batches(
        self, chunks: Iterable[Column], wanted: pa.Schema, whole: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        """Reads some of the table's columns from chunks of lines."""
        most, above = max(1, _MOST_CELLS // len(whole)), 0
        for chunk in chunks:
            for start in range(0, len(chunk), most):
                lines = chunk.slice(start, min(start + most, len(chunk)))
                try:
                    yield record_batch(self.columns(lines, wanted, whole), wanted, len(lines))
                except BadLineError as error:
                    raise BadLineError(above + error.args[0], error.args[1]) from None
                above += len(lines)

    def encode(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterable[Any]:
        """Yields the content of a file that holds the batches: this is a `FileEncoder`."""
        texts = self._texts(schema, batches)
        if self.encoding.is_native:
            return texts
        return encode_text((Buffer(memoryview(text)) for text in texts), self.encoding)

    def count_absent(self, wanted: pa.Schema, amounts: Sequence[int]) -> None:
        """Counts the cells that short rows lack, for each of these columns."""
        for name, amount in zip(wanted.names, amounts, strict=True):
            count("cells that short rows lack, read as NULL", f"{self.table}.{name}", amount)

    def _texts(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
        """Lines that readers skip must be there, or rows would be skipped in their place."""
        if self.header_lines:
            names = [pa.array([name]) for name in schema.names]
            yield self.rendered(pa.record_batch(names, schema.names))
            yield b"\n" * (self.header_lines - 1)
        yield from map(self.rendered, filter(len, batches))
        yield b"\n" * self.footer_lines

    def _chunks(self, piece: Split) -> Iterator[Column]:
        try:
            yield from read_split(piece, self.lines, chunk_bytes())
        except InputError as error:
            problem, is_about_encoding, _ = str(error).partition(_ENCODING_ADVICE)
            if not is_about_encoding:
                raise
            raise InputError(
                f"{problem}{_ENCODING_ADVICE}, as in ALTER TABLE {self.table} "
                "SET SERDEPROPERTIES ('serialization.encoding' = 'latin1')"
            ) from None


def first_holding(text: pa.Array, characters: bytes) -> str | None:
    """Returns the first string that holds any of these ASCII characters, if one does."""
    if escaped(text, dict.fromkeys(characters, b"?")) is text:
        return None
    held = set(characters.decode())
    return next((value for value in text.to_pylist() if value and not held.isdisjoint(value)), None)


def unwritable(column: str, value: str, advice: str) -> OutputError:
    """The error for a value that would be read back as other cells or rows."""
    return OutputError(
        f"{column} cannot hold {value[:80]!r}, which has a delimiter or a line end that would "
        f"break up the row; {advice}"
    )


def _without_first(chunks: Iterable[Column], count: int) -> Iterator[Column]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk.slice(count, len(chunk)) if count else chunk
        count = max(0, count - len(chunk))


def _without_last(chunks: Iterable[Column], count: int) -> Iterator[Column]:
    held: deque[Column] = deque()
    for chunk in chunks:
        held.append(chunk)
        while held and sum(map(len, held)) - len(held[0]) >= count:
            yield held.popleft()
    if (spare := sum(map(len, held)) - count) > 0:
        yield held[0].slice(0, spare)
