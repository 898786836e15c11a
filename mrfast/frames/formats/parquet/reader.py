"""Reads Parquet files, a run of row groups to a task."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from mrfast.context import KB, MB, task
from mrfast.errors import InputError
from mrfast.frames.formats.columnar import ColumnarFormat, RowGroups
from mrfast.frames.formats.format import Prune, Wanted
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.parquet.batches import RowGroupReader, leaves_of
from mrfast.frames.formats.parquet.footer import CAN_BUFFER, check_row_counts
from mrfast.frames.formats.parquet.statistics import passing_groups
from mrfast.frames.formats.parquet.values import Corrections
from mrfast.frames.operators.lazy import LazyBatch, decoded
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_for_arrow

_SAMPLED_ROWS = 64
# Once parsed, footers take ten times as much. The latest is kept even if it is over the first
# limit, since every task of a large file would otherwise parse it again.
_KEPT_FOOTER_BYTES, _LARGEST_KEPT_FOOTER = 2 * MB, 16 * MB
_footers: dict[InputFile, Any] = {}
_footers_lock = threading.Lock()


class Parquet(ColumnarFormat):
    """The Parquet format. Schemas come from footers, and statistics rule out row groups."""

    name, is_lazy = "parquet", True

    def file_schema(self, file: InputFile) -> pa.Schema:
        with _opener(file) as open_parquet:
            stored = (parquet := open_parquet()).schema_arrow
            if any("\0" in name for name in stored.names):
                raise pa.ArrowInvalid("the name of a column holds a zero byte")
            if len(set(stored.names)) < len(stored):
                return stored  # `sample` refuses it.
            return Corrections(file, parquet, pa.schema([])).schema()

    def file_rows(self, file: InputFile) -> int:
        with _opener(file) as open_parquet:
            return int(open_parquet().metadata.num_rows)

    def file_decoded_size(self, wanted: pa.Schema, file: InputFile) -> int:
        with _opener(file) as open_parquet:
            return _decoded_size(wanted, open_parquet())

    def passing_rows(self, prune: Prune | None, file: InputFile) -> tuple[dict[int, int], int]:
        with _opener(file) as open_parquet:
            footer = (parquet := open_parquet()).metadata
            passing = passing_groups(parquet, prune)
            return {n: footer.row_group(n).num_rows for n in passing}, footer.num_rows

    def read(
        self, piece: RowGroups, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        return decoded(self.read_lazily(piece, wanted, metadata, prune))

    def read_lazily(
        self, piece: RowGroups, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch | LazyBatch]:
        with _opener(piece.file, len(wanted.schema), task().memory) as open_parquet:
            check_row_counts(parquet := open_parquet())
            wanted.check_known(piece.file, parquet.schema_arrow.names)
            numbers = passing_groups(parquet, prune) if piece.numbers is None else piece.numbers
            yield from RowGroupReader(piece.file, open_parquet, parquet, wanted).read(numbers)


@contextmanager
def _opener(file: InputFile, columns: int = 0, memory: int = 0) -> Iterator[partial[Any]]:
    """Yields a function that makes a ParquetFile. Its first argument is the open file."""
    remote = isinstance(file.location, Remote)
    # Each column is read through a buffer, so that a row group need not fit in memory.
    buffer_size = min(REQUEST_BYTES if remote else 0, memory // 2 // max(1, columns))
    with open_for_arrow(file) as source:
        try:
            yield partial(
                pq.ParquetFile,
                source,
                metadata=_kept_footer(file, source),
                buffer_size=max(buffer_size, 32 * KB) if CAN_BUFFER else 0,
                pre_buffer=False,
                # Spark and Hive write 9999-12-31 as INT96, which nanoseconds would wrap round.
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError, OSError) as error:
            # pyarrow reports damage as an OSError with no errno. A real one is retried.
            if getattr(error, "errno", None):
                raise
            reason = " ".join(str(error).split())
            raise InputError(f"{file.name} is not Parquet, or is damaged: {reason}") from None


def _kept_footer(file: InputFile, source: Any) -> Any:
    """The file's footer, which a query needs several times, or None if it cannot be kept.

    Only a file with a fingerprint is sure to be told from a later one of the same name.
    """
    if not file.fingerprint:
        return None
    if (footer := _footers.get(file)) is None:
        footer = pq.read_metadata(source)
        with _footers_lock:
            _footers[file] = footer
            room = max(_KEPT_FOOTER_BYTES, min(_weight(footer), _LARGEST_KEPT_FOOTER))
            while sum(map(_weight, _footers.values())) > room:
                del _footers[next(iter(_footers))]
    return footer


def _weight(footer: Any) -> int:
    return int(footer.serialized_size) + 8 * KB


def _decoded_size(wanted: pa.Schema, parquet: Any) -> int:
    rows: int = parquet.metadata.num_rows
    fixed = {
        f.name: f.type.bit_width
        for f in wanted
        if (types.is_primitive(f.type) and f.type != pa.null()) or types.is_decimal(f.type)
    }
    size = rows * sum(fixed.values()) // 8
    leaves = leaves_of(parquet, [name for name in wanted.names if name not in fixed])
    return int(size + (rows * _sampled_row_bytes(parquet, leaves) if rows and leaves else 0))


def _sampled_row_bytes(parquet: Any, leaves: Sequence[int]) -> float:
    """The mean size of the first rows. They are read a few at a time, as they may be huge."""
    rows = nbytes = 0
    for batch in parquet.reader.iter_batches(1, [0], leaves, use_threads=False):
        rows, nbytes = rows + len(batch), nbytes + batch.nbytes
        if rows >= _SAMPLED_ROWS or nbytes >= MB:
            break
        parquet.reader.set_batch_size(min(4 * rows, _SAMPLED_ROWS // 4))
    return nbytes / max(1, rows)
