"""Temporary storage on disk for batches that do not fit in a task's memory."""

import weakref
from collections.abc import Iterable, Iterator

from mrfast.context import Extent, task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.rows import pack, unpack


class ScratchFile:
    """Batches on disk, which can be read any number of times. They are freed with the object."""

    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self._context = task()
        self._extents: list[Extent] = []
        self.largest_piece = self._context.batch_bytes
        weakref.finalize(self, self._context.store.free, self._extents).atexit = False
        for batch in batches:
            self.write(batch)

    def write(self, batch: Batch) -> None:
        """Appends a batch."""
        for piece in batch.pieces(self._context.batch_bytes):
            self._extents.append(self._context.store.write(pack(piece), scratch=True))
            self.largest_piece = max(self.largest_piece, self._extents[-1].size)

    def __iter__(self) -> Iterator[Batch]:
        for extent in self._extents:
            rows = Buffer(capacity=extent.size)
            self._context.store.read(extent, 0, extent.size, rows)
            yield unpack(rows, [(0, len(rows))])
