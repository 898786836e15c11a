"""Reads JSON Lines, and JSON documents whose rows are objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import pyarrow as pa
import pyarrow.json as arrow_json
from pyarrow import types

from mrfast.context import KB
from mrfast.frames.formats.format import Prune, Wanted, chunk_bytes, sample_share
from mrfast.frames.formats.json.arrow_types import nested_types
from mrfast.frames.formats.json.chunks import (
    JsonChunk,
    document_chunks,
    is_document,
    line_chunks,
    text_blocks,
)
from mrfast.frames.formats.json.columns import NARROW, JsonConverter, parse_with_arrow
from mrfast.frames.formats.json.inference import JsonEvidence
from mrfast.frames.formats.json.limits import LimitedLines, RowLimit
from mrfast.frames.formats.lines import TextTableFormat, first_bytes
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Format, Split, read_split

_HEAD_BYTES = 64 * KB
_SMALL_FILE_BYTES = 256 * KB


@dataclass(frozen=True, kw_only=True)
class Json(TextTableFormat):
    """The JSON format, with the options of one `read_json` call."""

    multiline: bool | None
    """Whether the files are documents. None if each is to show it."""
    skip_bad_rows: bool
    chosen: frozenset[str] | None
    """The columns that the user has asked for, or None for all."""
    record_path: tuple[str, ...]
    """The keys that lead to the array of rows in a document, if it is not at the top."""
    limit: RowLimit

    name, lists_columns = "json", False

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> JsonEvidence:
        limit = sample_share(files)
        starts = (self._chunks(Split(file), min(limit, _HEAD_BYTES), limit) for file in files)
        return self._evidence(files, chain.from_iterable(first_bytes(s, limit) for s in starts))

    def survey(self, pieces: Sequence[Split], declared: pa.Schema) -> JsonEvidence:
        chunks = (self._chunks(piece, chunk_bytes(), REQUEST_BYTES) for piece in pieces)
        return self._evidence([piece.file for piece in pieces], chain.from_iterable(chunks))

    def final_columns(self, evidence: JsonEvidence) -> list[str]:
        return [name for name, kind in evidence.kinds().items() if types.is_string(kind)]

    def read(
        self, piece: Split, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        reader = self
        if metadata:
            stored = set(metadata.stored.names)
            fields = [field for field in wanted.schema if field.name in stored]
            wanted = wanted._replace(schema=pa.schema(fields), known=None)
            reader = replace(self, multiline=False, record_path=())
        converter = _converter(wanted, id(wanted), self.encoding.errors, self.skip_bad_rows)
        for chunk in reader._chunks(piece, chunk_bytes(), REQUEST_BYTES):
            yield from converter.batches(chunk)

    def _evidence(self, files: Sequence[InputFile], chunks: Iterable[JsonChunk]) -> JsonEvidence:
        """Infers types. Python parses only the chunks that pyarrow cannot in the types so far."""
        evidence, options = JsonEvidence(next(iter(files), None), self.chosen), None
        for chunk in chunks:
            rows = options and parse_with_arrow(chunk, options)
            if not (rows and evidence.rows.see_parsed(rows.to_struct_array())):
                objects = chunk.objects(self.encoding.errors, self.skip_bad_rows)
                evidence.see([row for _, row in objects])
                options = _exact_options(evidence)
        return evidence

    def _chunks(self, piece: Split, nbytes: int, read_ahead: int) -> Iterator[JsonChunk]:
        for chunk in self._unchecked_chunks(piece, nbytes, read_ahead):
            self.limit.check_rows(piece.name, chunk.lines)
            yield chunk

    def _unchecked_chunks(self, piece: Split, nbytes: int, read_ahead: int) -> Iterator[JsonChunk]:
        """Yields a piece's rows. A document cannot be split, so its first piece has all of them."""
        file, multiline = piece.file, bool(self.record_path) or self.multiline
        format = Format(LimitedLines(file.name, self.limit), self.encoding)
        lines = read_split(piece, format, nbytes, read_ahead)
        if multiline is None and piece.is_whole and (file.size or 0) <= _SMALL_FILE_BYTES:
            held = list(first_bytes(lines, _HEAD_BYTES))  # This spares opening it twice.
            head = b"".join(memoryview(column.buffer)[:_HEAD_BYTES] for column in held)
            multiline, lines = is_document(head.decode(errors="replace")), chain(held, lines)
        elif multiline is None:
            lenient = replace(self.encoding, errors="replace")
            multiline = is_document(next(text_blocks(file, lenient, _HEAD_BYTES, _HEAD_BYTES)))
        if not multiline:
            yield from line_chunks(piece, lines)
        elif not piece.start:
            blocks = text_blocks(file, self.encoding, nbytes, read_ahead)
            yield from document_chunks(file, blocks, self.record_path, self.limit)


@lru_cache(maxsize=1)
def _converter(wanted: Wanted, scan_id: int, errors: str, skip_bad_rows: bool) -> JsonConverter:
    """Caches the converter for a scan's files. `scan_id` tells equal scans apart."""
    return JsonConverter(wanted, errors, skip_bad_rows)


def _exact_options(evidence: JsonEvidence) -> arrow_json.ParseOptions | None:
    """Makes pyarrow refuse whatever the evidence has not seen. None where it cannot, or is slow."""
    if not 0 < len(evidence.rows.fields) <= NARROW:
        return None
    try:
        kinds = list(nested_types(evidence.rows.kind))
    except UnicodeEncodeError:  # `schemas` reports it.
        return None
    if len(kinds) > 2 * NARROW or any(map(types.is_map, kinds)):
        return None
    return arrow_json.ParseOptions(pa.schema(kinds[0]), unexpected_field_behavior="error")
