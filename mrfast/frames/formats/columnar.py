"""What Parquet and ORC share: a footer describes the file, and its rows lie in row groups.

ORC calls a row group a stripe.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.frames.formats.format import FileSchemas, Prune, TableFormat, Wanted, spread
from mrfast.frames.operators.batches import record_batch
from mrfast.io.filesystems.remote import in_parallel
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.splits import OPENING_COST

T = TypeVar("T")

_MOST_EMPTY_ROWS = 1 << 16


class RowGroups(NamedTuple):
    """The piece of a file that one task reads."""

    file: InputFile
    numbers: Sequence[int] | None = None
    """None for all that pass the filter."""


class ColumnarFormat(TableFormat):
    """A format whose schemas come from footers, and whose tasks take whole row groups."""

    sampled_files, columnar = 64, True

    def file_schema(self, file: InputFile) -> pa.Schema:
        """The columns of one file, in the types in which they are read."""
        raise NotImplementedError

    def file_rows(self, file: InputFile) -> int:
        raise NotImplementedError

    def file_decoded_size(self, wanted: pa.Schema, file: InputFile) -> int:
        """Estimates the bytes that these columns of one file take in memory."""
        raise NotImplementedError

    def passing_rows(self, prune: Prune | None, file: InputFile) -> tuple[dict[int, int], int]:
        """The rows of each row group that may pass the filter, by its number; and the file's."""
        raise NotImplementedError

    def sample(self, files: Sequence[InputFile], declared: pa.Schema) -> FileSchemas:
        found = _for_each(self.file_schema, files)
        for file, schema in found.items():
            if len(set(names := schema.names)) < len(names):
                raise InputError(f"{file.name} has two columns of one name: {', '.join(names)}")
        return FileSchemas(found.items())

    def survey(self, pieces: Sequence[RowGroups], declared: pa.Schema) -> FileSchemas:
        return self.sample(list(dict.fromkeys(piece.file for piece in pieces)), declared)

    def estimated_rows(self, files: Sequence[InputFile]) -> float:
        return _extrapolated(self.file_rows, files)

    def decoded_size(self, files: Sequence[InputFile], wanted: Wanted) -> int:
        return _extrapolated(partial(self.file_decoded_size, wanted.schema), files)

    def share_out(
        self, files: Sequence[InputFile], tasks: int, prune: Prune | None
    ) -> list[list[RowGroups]]:
        # Footers are read here only where a file is too large to be dealt out whole.
        small = _total_size(files) // (4 * tasks)
        large = [file for file in files if (file.size or 0) > small]
        groups = _for_each(partial(self._weighed, prune), large)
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

    def _weighed(self, prune: Prune | None, file: InputFile) -> list[tuple[int, int]]:
        """The number of each row group that passes the filter, with its share of the file."""
        passing, total = self.passing_rows(prune, file)
        return [(n, 1 + (file.size or 0) * rows // max(1, total)) for n, rows in passing.items()]


class Pipe(io.RawIOBase):
    """A file for pyarrow's writers. It holds what is written until that is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(data)
        return len(data)

    def take(self) -> list[bytes]:
        taken, self._pieces = self._pieces, []
        return taken


def rows_without_columns(count: int) -> Iterator[pa.RecordBatch]:
    """The batches of a scan that only counts rows."""
    for start in range(0, count, _MOST_EMPTY_ROWS):
        yield record_batch([], pa.schema([]), min(_MOST_EMPTY_ROWS, count - start))


def _for_each(inspect: Callable[[InputFile], T], files: Sequence[InputFile]) -> dict[InputFile, T]:
    if len(files) <= 3:  # Starting a thread takes as long as reading a footer.
        return {file: inspect(file) for file in files}
    return dict(zip(files, in_parallel(inspect, files), strict=True))


def _extrapolated(measure: Callable[[InputFile], int], files: Sequence[InputFile]) -> int:
    """Measures up to three files, and scales the result to the size of all."""
    amounts = _for_each(measure, spread(files, 3))
    return sum(amounts.values()) * _total_size(files) // max(1, _total_size(list(amounts)))


def _total_size(files: Sequence[InputFile]) -> int:
    return sum(file.size or 0 for file in files)
