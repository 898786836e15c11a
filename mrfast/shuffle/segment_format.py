"""How a segment stores the rows of each bucket."""

from collections.abc import Iterator
from typing import Any, Protocol

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.rows import Scatter, unpack


class SegmentWriter(Protocol):
    """Collects one task's rows, and lays them out as segments."""

    @property
    def stored_bytes(self) -> int:
        """The size of the segments so far, without their indexes."""

    def add(self, batch: Any, buckets: Any) -> Iterator[Buffer]:
        """Takes a batch and the bucket of each row. Yields the segments that it fills."""

    def finish(self) -> Iterator[Buffer]:
        """Yields the last segment, if it has any rows."""

    def totals(self) -> list[tuple[int, int, int]]:
        """Returns (bucket, bytes once read back, rows) for each bucket that has rows."""


class SegmentFormat:
    """Stores each row as its encoded key and value. Frames have a subclass that stores columns."""

    task_size_factor = 1
    """How many times the usual bytes a reduce task takes, because its rows are quick to reduce."""

    def prepared(self, batch: Batch) -> Batch:
        """Returns the batch in the form that the partitioner and the writer take."""
        return batch

    def writer(self, buckets: int, limit: int) -> SegmentWriter:
        """Makes a writer of segments of about `limit` bytes."""
        return Scatter(buckets, limit)

    def read(self, content: Buffer, ranges: list[tuple[int, int]]) -> list[Batch]:
        """Returns the rows in some (start, stop) ranges of bytes, each of them whole buckets."""
        return [unpack(content, ranges)]


ENCODED_ROWS = SegmentFormat()
