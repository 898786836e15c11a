"""Reads Parquet files, a run of row groups to a task."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from mrfast.context import KB, task
from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.locations import REQUEST_BYTES, Remote
from mrfast.io.reading import open_input
from mrfast.io.splits import OPENING_COST
from mrfast.io.tables.format import (
    Prune,
    TableFormat,
    Wanted,
    check_known,
    chunk_bytes,
    spread,
)
from mrfast.io.tables.notes import Note
from mrfast.io.tables.parquet_statistics import passing_groups
from mrfast.kernels.texts import from_codes
from mrfast.shuffle.frames.batches import record_batch

T = TypeVar("T")

_FOOTERS_AT_ONCE = 16
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_PROBE_ROWS = 256
_MOST_EMPTY_ROWS = 1 << 16
_FEWEST_ROWS = 8192  # in a batch, memory allowing: each column costs a call, however short


class RowGroups(NamedTuple):
    file: InputFile
    numbers: Sequence[int] | None = None
    """None for all that pass the filter."""


class Parquet(TableFormat):
    name, sampled_files, columnar = "parquet", 64, True

    def infer(
        self, files: Sequence[InputFile], everything: bool, declared: pa.Schema
    ) -> list[tuple[InputFile, pa.Schema]]:
        return list(_from_footers(_schema, files).items())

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
        self, piece: RowGroups, wanted: Wanted, note: Note | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        with _opener(piece.file, wanted.schema, task().memory) as open_parquet:
            parquet = open_parquet()
            check_known(piece.file, parquet.schema_arrow.names, wanted)
            numbers = passing_groups(parquet, prune) if piece.numbers is None else piece.numbers
            groups = [parquet.metadata.row_group(number) for number in numbers]
            if not (leaves := _leaves(parquet, wanted.schema.names)):
                total = sum(group.num_rows for group in groups)
                for start in range(0, total, _MOST_EMPTY_ROWS):
                    yield record_batch([], pa.schema([]), min(_MOST_EMPTY_ROWS, total - start))
                return
            coded = [leaf for leaf in leaves if _is_coded_text(parquet, groups, leaf)]
            if coded:
                parquet = open_parquet(metadata=parquet.metadata, read_dictionary=coded)
            # A file's sizes say little where values are stored in a dictionary, so the rows read
            # so far decide how many are read next.
            rows = _PROBE_ROWS
            for number, group in zip(numbers, groups, strict=True):
                stored = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
                stored //= max(1, group.num_rows)
                rows = min(rows, _batch_rows(stored))
                for batch in parquet.reader.iter_batches(rows, [number], leaves, use_threads=False):
                    batch = _decoded(batch) if coded else batch
                    rows = _batch_rows(max(stored, batch.nbytes // max(1, len(batch))))
                    parquet.reader.set_batch_size(rows)
                    yield batch


def _is_coded_text(parquet: Any, groups: Sequence[Any], leaf: int) -> bool:
    """Whether it is many rows of a few strings, which we decode three times as fast as pyarrow."""
    column, chunks = parquet.schema.column(leaf), [group.column(leaf) for group in groups]
    return (
        column.logical_type.type == "STRING"
        and len(parquet.reader.column_paths[leaf]) == 1
        and not column.max_repetition_level
        and sum(chunk.num_values for chunk in chunks) >= _FEWEST_ROWS
        and all(chunk.has_dictionary_page for chunk in chunks)
        # Outside a dictionary, a string takes four bytes for its length alone.
        and all(chunk.total_uncompressed_size < 4 * chunk.num_values for chunk in chunks)
    )


def _decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [from_codes(array) if array.type == _CODED_TEXT else array for array in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _batch_rows(row_bytes: int) -> int:
    rows = max(chunk_bytes() // max(8, row_bytes), _FEWEST_ROWS)
    return max(1, min(rows, task().memory // 4 // max(8, row_bytes)))


@contextmanager
def _opened(file: InputFile) -> Iterator[Any]:
    with _opener(file, pa.schema([]), 0) as open_parquet:
        yield open_parquet()


@contextmanager
def _opener(file: InputFile, wanted: pa.Schema, memory: int) -> Iterator[Callable[..., Any]]:
    kinds, remote = wanted.types, isinstance(file.location, Remote)
    # Each column is read through a buffer, so that a row group need not fit in memory.
    buffer_size = min(REQUEST_BYTES if remote else 0, memory // 2 // max(1, len(kinds)))
    # Spark and Hive write times such as 9999-12-31 as INT96, which nanoseconds would wrap round.
    unit = "ns" if pa.timestamp("ns") in kinds else "us"
    with open_input(file) if remote else pa.OSFile(os.fsencode(file.location)) as source:
        try:
            yield partial(
                pq.ParquetFile,
                source,
                buffer_size=max(buffer_size, 32 * KB),
                pre_buffer=False,
                coerce_int96_timestamp_unit=unit,
                page_checksum_verification=True,
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            # pyarrow reports damage as an OSError with no errno. A real one is retried.
            if getattr(error, "errno", None):
                raise
            reason = " ".join(str(error).split())
            raise InputError(f"{file.name} is not Parquet, or is damaged: {reason}") from None


def _from_footers(read: Callable[[InputFile], T], files: Sequence[InputFile]) -> dict[InputFile, T]:
    if len(files) <= 2:  # Starting a thread takes as long as reading a footer.
        return {file: read(file) for file in files}
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        return dict(zip(files, pool.map(read, files), strict=True))


def _schema(file: InputFile) -> pa.Schema:
    with _opened(file) as parquet:
        schema = parquet.schema_arrow
    if len(set(schema.names)) < len(schema):
        raise InputError(f"{file.name} has two columns of one name: {', '.join(schema.names)}")
    return schema


def _leaves(parquet: Any, names: Sequence[str]) -> list[int]:
    """By number, since pyarrow would take a name with a dot in it for a struct's field."""
    chosen = set(names)
    return [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in chosen]


def _extrapolated(files: Sequence[InputFile], measure: Callable[[Any], int]) -> int:
    sample, amount = spread(files, 3), 0
    for file in sample:
        with _opened(file) as parquet:
            amount += measure(parquet)
    return amount * _total_size(files) // max(1, _total_size(sample))


def _decoded_size(wanted: pa.Schema, parquet: Any) -> int:
    rows: int = parquet.metadata.num_rows
    fixed = {
        f.name: f.type.bit_width
        for f in wanted
        if types.is_primitive(f.type) and f.type != pa.null()
    }
    size = rows * sum(fixed.values()) // 8
    if rows and (leaves := _leaves(parquet, [name for name in wanted.names if name not in fixed])):
        for first in islice(parquet.reader.iter_batches(_PROBE_ROWS, [0], leaves, False), 1):
            size += rows * first.nbytes // max(1, len(first))
    return int(size)


def _total_size(files: Sequence[InputFile]) -> int:
    return sum(file.size or 0 for file in files)


def _weighed(prune: Prune | None, file: InputFile) -> list[tuple[int, int]]:
    """Each row group that passes the filter, with its share of the file's size."""
    with _opened(file) as parquet:
        rows = [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]
        total = max(1, sum(rows))
        return [
            (n, 1 + (file.size or 0) * rows[n] // total) for n in passing_groups(parquet, prune)
        ]
