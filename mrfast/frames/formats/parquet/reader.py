"""Reads Parquet files, a run of row groups to a task."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from mrfast.context import KB, MB, task
from mrfast.errors import InputError
from mrfast.frames.formats.format import FileSchemas, Prune, TableFormat, Wanted, spread
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.parquet.batches import RowGroupReader, leaves_of
from mrfast.frames.formats.parquet.statistics import passing_groups
from mrfast.frames.formats.parquet.values import Corrections
from mrfast.io.filesystems.locations import REQUEST_BYTES
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.opening import open_for_arrow
from mrfast.io.reading.splits import OPENING_COST

T = TypeVar("T")

_FOOTERS_AT_ONCE = 16
_SAMPLED_ROWS = 64
# In pyarrow 17 and 18, buffered reads can fail at the end of a column chunk (apache/arrow#43949).
_CAN_BUFFER = pa.cpp_version_info.major >= 19


class RowGroups(NamedTuple):
    """The piece of a Parquet file that one task reads."""

    file: InputFile
    numbers: Sequence[int] | None = None
    """None for all that pass the filter."""


class Parquet(TableFormat):
    """The Parquet format. Schemas come from footers, and statistics rule out row groups."""

    name, sampled_files, columnar = "parquet", 64, True

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> FileSchemas:
        return FileSchemas(_from_footers(_schema, files).items())

    def survey(self, pieces: Sequence[RowGroups], declared: pa.Schema) -> FileSchemas:
        return self.sample(list(dict.fromkeys(piece.file for piece in pieces)), declared)

    def estimated_rows(self, files: Sequence[InputFile]) -> float:
        return _extrapolated(files, lambda parquet: parquet.metadata.num_rows)

    def decoded_size(self, files: Sequence[InputFile], wanted: Wanted) -> int:
        return _extrapolated(files, partial(_decoded_size, wanted.schema))

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> list[list[RowGroups]]:
        # Footers are read here only where a file is too large to be dealt out whole.
        small = _total_size(files) // (4 * tasks)
        large = [file for file in files if (file.size or 0) > small]
        groups = _from_footers(partial(_weighed, prune), large)
        units = [
            (index, number, weight)
            for index, file in enumerate(files)
            for number, weight in groups.get(file, [(-1, (file.size or 0) + OPENING_COST)])
        ]
        total, position = sum(weight for _, _, weight in units), 0
        shares: dict[int, list[tuple[int, int]]] = {}
        for index, number, weight in units:
            shares.setdefault((position + weight // 2) * tasks // total, []).append((index, number))
            position += weight
        return [
            [
                RowGroups(files[index], [n for _, n in run] if files[index] in groups else None)
                for index, run in groupby(share, key=itemgetter(0))
            ]
            for share in shares.values()
        ]

    def read(
        self, piece: RowGroups, wanted: Wanted, metadata: OutputMetadata | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        with _opener(piece.file, len(wanted.schema), task().memory) as open_parquet:
            parquet = open_parquet()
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
                buffer_size=max(buffer_size, 32 * KB) if _CAN_BUFFER else 0,
                pre_buffer=False,
                # Spark and Hive write 9999-12-31 as INT96, which nanoseconds would wrap round.
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            # pyarrow reports damage as an OSError with no errno. A real one is retried.
            if getattr(error, "errno", None):
                raise
            reason = " ".join(str(error).split())
            raise InputError(f"{file.name} is not Parquet, or is damaged: {reason}") from None


def _from_footers(
    inspect: Callable[[InputFile, Any], T], files: Sequence[InputFile]
) -> dict[InputFile, T]:
    """Opens each file, and calls `inspect` with the file and its ParquetFile."""

    def read(file: InputFile) -> T:
        with _opener(file) as open_parquet:
            return inspect(file, open_parquet())

    if len(files) <= 3:  # Starting a thread takes as long as reading a footer.
        return {file: read(file) for file in files}
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        return dict(zip(files, pool.map(read, files), strict=True))


def _schema(file: InputFile, parquet: Any) -> pa.Schema:
    names = parquet.schema_arrow.names
    if len(set(names)) < len(names):
        raise InputError(f"{file.name} has two columns of one name: {', '.join(names)}")
    return Corrections(file, parquet, pa.schema([])).schema()


def _extrapolated(files: Sequence[InputFile], measure: Callable[[Any], int]) -> int:
    """Measures up to three files, and scales the result to the size of all."""
    amounts = _from_footers(lambda _, parquet: measure(parquet), spread(files, 3))
    return sum(amounts.values()) * _total_size(files) // max(1, _total_size(list(amounts)))


def _decoded_size(wanted: pa.Schema, parquet: Any) -> int:
    rows: int = parquet.metadata.num_rows
    fixed = {
        f.name: f.type.bit_width
        for f in wanted
        if types.is_primitive(f.type) and f.type != pa.null()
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


def _total_size(files: Sequence[InputFile]) -> int:
    return sum(file.size or 0 for file in files)


def _weighed(prune: Prune | None, file: InputFile, parquet: Any) -> list[tuple[int, int]]:
    """The number of each row group that passes the filter, with its share of the file's size."""
    rows = [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]
    total = max(1, sum(rows))
    return [(n, 1 + (file.size or 0) * rows[n] // total) for n in passing_groups(parquet, prune)]
