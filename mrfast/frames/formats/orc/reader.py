"""Reads ORC files, a run of stripes to a task."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import orc

from mrfast.context import task
from mrfast.errors import InputError
from mrfast.frames.formats.columnar import ColumnarFormat, RowGroups, rows_without_columns
from mrfast.frames.formats.format import Prune, Wanted, chunk_bytes
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.orc import distant_times, statistics, values
from mrfast.frames.formats.orc.footer import Footer, column_numbers
from mrfast.frames.formats.orc.read_ahead import ReadAhead
from mrfast.io.compression import DAMAGE
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_for_arrow

_FEWEST_ROWS = 8192  # in a batch, memory allowing: each column costs a call, however short
_STREAMS_IN_A_COLUMN = 3
_CAN_STREAM = pa.cpp_version_info.major >= 27
_UNNAMED = re.compile(r"_col[0-9]+")
_TRANSACTIONAL = [
    "operation",
    "originalTransaction",
    "bucket",
    "rowId",
    "currentTransaction",
    "row",
]


@dataclass(frozen=True)
class Orc(ColumnarFormat):
    """The ORC format. Schemas come from footers, and statistics rule out stripes."""

    name = "orc"

    names: Sequence[str] = ()
    """Names, by position, for the columns of a file that calls them _col0, _col1 and so on."""

    def file_schema(self, file: InputFile) -> pa.Schema:
        with self._opened(file) as opened:
            return opened.schema

    def file_rows(self, file: InputFile) -> int:
        with self._opened(file) as opened:
            return opened.footer.rows

    def file_decoded_size(self, wanted: pa.Schema, file: InputFile) -> int:
        with self._opened(file) as opened:
            footer, columns = opened.footer, opened.numbers_of(wanted.names)
            return statistics.decoded_size(footer.file_statistics, columns, footer.rows)

    def passing_rows(self, prune: Prune | None, file: InputFile) -> tuple[dict[int, int], int]:
        with self._opened(file) as opened:
            footer = opened.footer
            numbers = statistics.passing_stripes(footer, opened.schema, prune)
            return {number: footer.stripes[number].rows for number in numbers}, footer.rows

    def read(
        self, piece: RowGroups, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        with self._opened(piece.file) as opened:
            wanted.check_known(piece.file, opened.schema.names)
            numbers = piece.numbers
            if numbers is None:
                numbers = statistics.passing_stripes(opened.footer, opened.schema, prune)
            # ORC has no type for a column of nulls, so mrfast stores one as strings.
            nulls = {f.name for f in metadata.schema if f.type == pa.null()} if metadata else set()
            chosen = set(wanted.schema.names) - nulls
            names = [name for name in opened.schema.names if name in chosen]
            for number in numbers:
                yield from opened.read_stripe(number, names, wanted)

    @contextmanager
    def _opened(self, file: InputFile) -> Iterator["_OpenFile"]:
        with open_for_arrow(file) as opened:
            source = ReadAhead(opened) if isinstance(file.location, Remote) else opened
            try:
                yield _OpenFile(file, source, self.names)
            except (pa.ArrowException, ValueError, *DAMAGE) as error:
                if isinstance(source, ReadAhead) and source.failure:
                    raise source.failure from None
                # pyarrow reports damage as an OSError with no errno. A real one is retried.
                if getattr(error, "errno", None):
                    raise
                reason = " ".join(str(error).split())
                raise InputError(f"{file.name} is not ORC, or is damaged: {reason}") from None


class _OpenFile:
    """One open ORC file. Its `schema` has the names and types that a Frame gets."""

    def __init__(self, file: InputFile, source: Any, names: Sequence[str]) -> None:
        self._file, self._source, self._orc = file, source, orc.ORCFile(source)
        self.footer = Footer(source, self._orc)
        stored = self._orc.schema
        if any("\0" in name for name in stored.names):
            raise ValueError("the name of a column holds a zero byte")
        if stored.names == _TRANSACTIONAL:
            raise InputError(
                f"{file.name} is part of a transactional Hive table, whose files also hold rows "
                "that have been deleted; have Hive copy the table into an external one"
            )
        is_unnamed = all(map(_UNNAMED.fullmatch, stored.names)) and not {*names} & {*stored.names}
        called = [*names, *stored.names[len(names) :]] if is_unnamed else stored.names
        self._fields = dict(zip(called, stored, strict=False))
        self.schema = pa.schema(zip(called, map(values.read_type, stored), strict=False))
        self._numbers = column_numbers(self.schema)

    def numbers_of(self, names: Sequence[str]) -> list[int]:
        """ORC's numbers for those of these columns that the file has, and for their children."""
        return [number for name in names for number in self._numbers.get(name, ())]

    def read_stripe(
        self, number: int, names: list[str], wanted: Wanted
    ) -> Iterator[pa.RecordBatch]:
        """Yields a stripe's rows, with these of the wanted columns."""
        rows = self.footer.stripes[number].rows
        if not names:
            yield from rows_without_columns(rows)
            return
        about, numbers = self.footer.stripe_statistics(number), self.numbers_of(names)
        if isinstance(self._source, ReadAhead):
            ahead = task().memory // 4 // (_STREAMS_IN_A_COLUMN * len(numbers))
            self._source.start_stripe(self.footer.stream_ends(number), ahead)
        row_bytes = 1 + statistics.decoded_size(about, numbers, rows) // max(1, rows)
        most = task().memory // 4 // row_bytes
        length = max(1, min(most, rows, max(_FEWEST_ROWS, chunk_bytes() // row_bytes)))

        distant = [n for n in names if statistics.exceeds_nanoseconds(about, self._numbers[n])]
        readers = [self._distant_times(number, name, length) for name in distant]
        if usual := [self._fields[name].name for name in names if name not in distant]:
            readers.append(self._stored_columns(number, usual, length))
        corrections = {
            name: values.StripeCorrections(
                self.footer, number, wanted.schema.field(name).type, name in wanted.guessed
            )
            for name in names
        }
        for batches in zip(*readers, strict=True):
            apart, columns = dict(zip(distant, batches, strict=False)), []
            for name, correct in corrections.items():
                field = self._fields[name]
                try:
                    if name in apart:
                        columns.append(correct.from_two_columns(apart[name], field))
                    else:
                        columns.append(correct.apply(batches[-1][field.name], field))
                except values.UnreadableError as error:
                    raise InputError(f"{self._file.name}: column {name!r} {error}") from None
            yield pa.RecordBatch.from_arrays(columns, names)

    def _stored_columns(self, number: int, stored: list[str], length: int) -> Iterator[Any]:
        # By name, pyarrow may take the column "a.b" for a field of a later struct "a".
        names = list(self._fields)
        dotted = (name for name in stored if "." in name)
        is_ambiguous = any(n.partition(".")[0] in names[names.index(n) :] for n in dotted)
        return _batches(self._orc, number, None if is_ambiguous else stored, length)

    def _distant_times(self, number: int, name: str, length: int) -> Iterator[Any]:
        if not pa.types.is_timestamp(self._fields[name].type):
            raise InputError(
                f"{self._file.name}: column {name!r} holds a time outside the years 1678 to 2261, "
                "which cannot be read inside a list, map or struct; leave the column out"
            )
        content = distant_times.as_two_columns(self.footer, number, self._numbers[name].start)
        return _batches(orc.ORCFile(pa.BufferReader(content)), 0, None, length)


def _batches(file: Any, stripe: int, columns: list[str] | None, length: int) -> Iterator[Any]:
    """Yields a stripe's rows, `length` at a time."""
    if _CAN_STREAM:
        yield from file.iter_batches(length, [stripe], columns)
    else:
        whole = file.read_stripe(stripe, columns)
        yield from (whole.slice(start, length) for start in range(0, len(whole), length))
