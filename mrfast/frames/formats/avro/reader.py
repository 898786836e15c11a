"""Reads Avro files, which are split at their sync marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.context import KB, task
from mrfast.errors import InputError
from mrfast.frames.formats.avro.container import AvroHeader, parse_header
from mrfast.frames.formats.format import FileSchemas, Prune, TableFormat, Wanted
from mrfast.frames.formats.legacy_calendar import LegacyCalendar
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.nested import leaf_types, map_leaves
from mrfast.frames.operators.batches import record_batch
from mrfast.io.reading import splits
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Split
from mrfast.io.reading.synced import ANY_OFFSET, open_synced

_SAMPLE_BYTES = 64 * KB
_LEAST_ROW_BYTES = 16


@dataclass(frozen=True)
class Avro(TableFormat):
    """The Avro format. Each file's header has its schema."""

    name, sampled_files = "avro", 64

    chosen: frozenset[str] | None = None
    """The columns that the user has named. The others need not have an Arrow type."""

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> FileSchemas:
        return FileSchemas((file, self._file_schema(file)) for file in files if file.size)

    def sample_is_whole(self, files: Sequence[InputFile]) -> bool:
        return True

    def survey(self, pieces: Sequence[Split], declared: pa.Schema) -> FileSchemas:
        return self.sample([piece.file for piece in pieces if not piece.start], declared)

    def estimated_rows(self, files: Sequence[InputFile]) -> float:
        return _extrapolated(files)[0]

    def decoded_size(self, files: Sequence[InputFile], wanted: Wanted) -> int:
        rows, nbytes = _extrapolated(files)
        # Avro's numbers are often a byte or two, and Arrow's are up to eight.
        share = len(wanted.schema) / max(1, len(wanted.whole))
        return int(nbytes * share + 4 * rows * len(wanted.schema))

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> list[list[Any]]:
        shares = splits.share_out(files, [file.size or 0 for file in files], ANY_OFFSET, tasks)
        return [list(share.pieces()) for share in shares]

    def read(
        self, piece: Split, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        if not piece.file.size:
            return
        with open_synced(piece.file, parse_header) as file:
            header, most = file.header, task().batch_bytes
            found = self._schema(piece.file, header)
            wanted.check_known(piece.file, found.names)
            schema = pa.schema(field for field in found if field.name in wanted.schema.names)
            rows: list[Any] = []
            nbytes = 0
            for blocks in file.runs(piece, header.sync, most):
                for records, size in map(header.records, blocks.to_list()):
                    rows += records
                    if (nbytes := nbytes + max(size, _LEAST_ROW_BYTES * len(records))) >= most:
                        yield _as_batch(rows, schema, header)
                        rows, nbytes = [], 0
            if rows:
                yield _as_batch(rows, schema, header)

    def _file_schema(self, file: InputFile) -> pa.Schema:
        with open_synced(file, parse_header) as opened:
            return self._schema(file, opened.header)

    def _schema(self, file: InputFile, header: AvroHeader) -> pa.Schema:
        for name, kind in header.columns.items():
            if kind is None and (self.chosen is None or name in self.chosen):
                raise InputError(
                    f"{file.name}: column {name!r} has a union of unlike types, or a record that "
                    "holds itself, and no column can hold those; leave it out with columns="
                )
        return pa.schema((name, kind) for name, kind in header.columns.items() if kind is not None)


def _as_batch(rows: list[Any], schema: pa.Schema, header: AvroHeader) -> pa.RecordBatch:
    calendar, columns = LegacyCalendar.of(header.metadata), []
    for field in schema:
        try:
            values = pa.array([row[field.name] for row in rows], field.type)
        except (OverflowError, TypeError, pa.ArrowException) as error:
            raise EOFError(f"column {field.name!r} does not fit its type: {error}") from None
        if any(_is_legacy(calendar, kind) for kind in leaf_types(field.type)):
            try:
                values = map_leaves(values, partial(_rebased, calendar))
            except ValueError as error:
                raise ValueError(f"column {field.name!r} {error}") from None
        columns.append(values)
    return record_batch(columns, schema, len(rows))


def _is_legacy(calendar: LegacyCalendar, kind: pa.DataType) -> bool:
    return (types.is_date32(kind) or types.is_timestamp(kind)) and calendar.applies_to(kind, False)


def _rebased(calendar: LegacyCalendar, values: pa.Array) -> pa.Array:
    return calendar.rebased(values) if _is_legacy(calendar, values.type) else values


def _extrapolated(files: Sequence[InputFile]) -> tuple[float, float]:
    """Estimates the rows and the decompressed bytes of all the files, from one block."""
    total = sum(file.size or 0 for file in files)
    if not total:
        return 0, 0
    largest = max(files, key=lambda file: file.size or 0)
    with open_synced(largest, parse_header) as file:
        for blocks in file.runs(Split(largest), file.header.sync, _SAMPLE_BYTES):
            records, nbytes = file.header.records(block := blocks[0])
            return total * len(records) / len(block), total * nbytes / len(block)
    return 0, 0
