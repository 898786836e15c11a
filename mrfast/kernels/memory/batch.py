"""The unit of work of the shuffle: a column of keys beside a column of values."""

from collections.abc import Iterator
from itertools import pairwise

from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, ColumnBuilder, Indices, cuts


class Batch:
    """Encoded rows. Keys compare with memcmp, and only their codec understands the values."""

    __slots__ = ("keys", "values")

    def __init__(self, keys: Column, values: Column) -> None:
        self.keys = keys
        self.values = values

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

    def sort_words(self) -> Buffer | None:
        """Returns a 64-bit word for each row that sorts as its key does, if a subclass has such."""
        return None

    def take(self, rows: Indices) -> "Batch":
        """Returns the given rows, without copying their bytes."""
        return Batch(self.keys.take(rows), self.values.take(rows))

    def slice(self, start: int, stop: int) -> "Batch":
        """Returns rows `start` to `stop`, without copying their bytes."""
        return Batch(self.keys.slice(start, stop), self.values.slice(start, stop))

    def pieces(self, nbytes: int) -> Iterator["Batch"]:
        """Yields slices of about `nbytes`, none of them empty."""
        for start, stop in pairwise(cuts(self.keys, self.values, nbytes)):
            yield self.slice(start, stop)


class BatchBuilder:
    """Collects batches by copying, so that it keeps no more memory alive than it reports."""

    def __init__(self) -> None:
        self._keys = ColumnBuilder()
        self._values = ColumnBuilder()

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def footprint(self) -> int:
        return self._keys.footprint + self._values.footprint

    def extend(self, batch: Batch) -> None:
        """Appends a copy of the rows."""
        self._keys.extend(batch.keys)
        self._values.extend(batch.values)

    def finish(self) -> Batch:
        """Returns the rows so far, and empties the builder."""
        return Batch(self._keys.finish(), self._values.finish())
