"""The columnar shuffle of Frames: rows are hashed, stored and read back without being encoded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mrfast.context import task
from mrfast.frames.kernels.key_hashes import key_buckets
from mrfast.frames.kernels.slabs import SlabWriter
from mrfast.frames.operators.batches import sliced
from mrfast.frames.operators.keyed import ColumnBatch, RowCodec
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Indices
from mrfast.shuffle.partitioners import HashPartitioner, Router
from mrfast.shuffle.segment_format import SegmentFormat

# While a row waits for its segment, it has the number of its bucket.
_PENDING_ROW_BYTES = 4


@dataclass(frozen=True)
class ColumnHashPartitioner(HashPartitioner):
    """Assigns the rows of a ColumnBatch by the hash of the columns that they are grouped by."""

    def router(self) -> Router:
        hash_mask = task().tuning.hash_mask

        def route(batch: Any) -> Indices:
            return key_buckets(batch.group_keys(), len(batch), self.buckets, hash_mask)

        return route


class ColumnSegments(SegmentFormat):
    """Stores each bucket's rows column by column. A join has a codec for each side, in order."""

    task_size_factor = 4

    def __init__(self, *codecs: RowCodec) -> None:
        self._codecs = codecs

    def prepared(self, batch: Batch) -> ColumnBatch:
        return self._codecs[0].as_columns(batch)

    def writer(self, buckets: int, limit: int) -> "_ColumnWriter":
        # Each bucket of a segment has a piece of every column, so larger segments pay off.
        return _ColumnWriter(buckets, min(2 * limit, task().memory // 4))

    def read(self, content: Buffer, ranges: list[tuple[int, int]]) -> list[Batch]:
        return list(filter(len, (codec.read_slabs(content, ranges) for codec in self._codecs)))


class _ColumnWriter:
    """Holds batches until they amount to `limit` bytes, and then makes a segment of them."""

    def __init__(self, buckets: int, limit: int) -> None:
        self._slabs, self._limit, self._pending_bytes = SlabWriter(buckets), limit, 0

    @property
    def stored_bytes(self) -> int:
        return self._slabs.stored_bytes

    def add(self, batch: ColumnBatch, buckets: Indices) -> Iterator[Buffer]:
        start = 0
        for piece in batch.pieces(self._limit // 2):
            chosen = sliced(buckets, start, start := start + len(piece))
            self._slabs.add(piece.codec.slab_format, piece.flat_columns(), chosen)
            self._pending_bytes += piece.nbytes + _PENDING_ROW_BYTES * len(piece)
            if self._pending_bytes >= self._limit:
                yield from self.finish()

    def finish(self) -> Iterator[Buffer]:
        if self._pending_bytes:
            self._pending_bytes = 0
            yield self._slabs.segment()

    def totals(self) -> list[tuple[int, int, int]]:
        return self._slabs.totals()
