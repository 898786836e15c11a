"""A source of Arrow data that the driver holds, or has spooled."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from mrfast.context import KB, MB
from mrfast.frames.expressions.tree import Expr
from mrfast.frames.formats.dictionaries import decoded_slices
from mrfast.frames.interchange.casts import without_views
from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.operators.batches import slices, weight, working_bytes
from mrfast.frames.sources.source import ScanParts
from mrfast.io.reading.spool import Spool, SpoolChunk
from mrfast.plan.flow import Runner
from mrfast.plan.nodes import even_ranges
from mrfast.plan.sources import task_count

# The data travels with its task and is held whole, so the tasks are kept small.
_LARGEST_TASK = 8 * MB
_SPOOLED_PIECE = 512 * KB


class InMemorySource:
    """Holds up to `room` bytes of batches in memory, and spools the rest to disk."""

    label, columnar = "from_arrow", True

    def __init__(self, reader: pa.RecordBatchReader, room: float, temp_dir: str) -> None:
        self.schema, self._rows = reader.schema, 0
        self._batches: list[pa.RecordBatch] = []
        self._chunks: list[SpoolChunk] = []
        spool = Spool(temp_dir)
        for batch in map(_compact, reader):
            self._rows += len(batch)
            if (room := room - batch.nbytes) >= 0:
                self._batches.append(batch)
            else:
                pieces = slices(batch, _SPOOLED_PIECE)
                self._chunks += [spool.add(serialized(piece)) for piece in pieces]

    def estimated_rows(self) -> float:
        return self._rows

    def input_names(self) -> Iterable[str]:
        return ()

    def scan(self, runner: Runner, columns: Sequence[str], predicates: Sequence[Expr]) -> ScanParts:
        batches = [batch.select(columns) for batch in self._batches]
        nbytes = sum(map(weight, batches)) + sum(chunk.size for chunk in self._chunks)
        tasks = task_count(runner, nbytes, min(_LARGEST_TASK, runner.task_memory // 4))
        size = max(1, nbytes // (4 * tasks))
        pieces = [*(_Piece(p) for batch in batches for p in slices(batch, size)), *self._chunks]
        ranges = even_ranges(len(pieces), max(1, min(tasks, len(pieces))))
        return ScanParts(partial(_read, columns), [pieces[a:b] for a, b in ranges], nbytes)


def _compact(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Converts Polars' string views, since each slice of one would carry all its text along."""
    columns = list(map(without_views, batch.columns))
    return pa.RecordBatch.from_arrays(columns, batch.schema.names) if columns else batch


class _Piece:
    """A slice that is serialized when its task is sent. Pickling it would send whole buffers."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self._batch = batch

    def __bytes__(self) -> bytes:
        return bytes(serialized(self._batch))

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)


def _read(columns: Sequence[str], pieces: Sequence[Any]) -> Iterator[pa.RecordBatch]:
    for piece in pieces:
        for batch in pa.ipc.open_stream(bytes(piece)):
            yield from decoded_slices(batch.select(columns), working_bytes())
