"""Chooses splitters that cut the keys into ranges of equal weight."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.shuffle.partition import rows_every
from mrfast.kernels.shuffle.sort import is_sorted, sort_order
from mrfast.shuffle.partitioners import Grouping

SAMPLES_PER_BUCKET = 8
_LONGEST_SPLITTER = 1024


@dataclass
class Sample:
    """One key for each `stride` bytes. The stride doubles to keep them within `limit`."""

    limit: int
    stride: int = 16
    keys: list[bytes] = field(default_factory=list)
    rows: int = 0
    ends: list[bytes] | None = field(default_factory=list)
    """The first and the last key, for as long as all have come in order."""

    def watch(self, batches: Iterable[Batch], grouping: Grouping) -> Iterator[Batch]:
        """Passes the batches through, sampling them."""
        due = 0
        for batch in filter(len, batches):
            self.rows += len(batch)
            self._follow_order(batch.keys)
            self._make_room(batch.nbytes + 16 * len(batch))
            rows, due = rows_every(batch.keys, batch.values, self.stride, due)
            # Any prefix of a key splits validly, so long keys need not be kept whole.
            self.keys += grouping(batch.keys.take(rows)).substrings(0, _LONGEST_SPLITTER).to_list()
            yield batch

    def _follow_order(self, keys: Column) -> None:
        if self.ends is None or not is_sorted(keys):
            self.ends = None
            return
        ends = [*self.ends, keys[0], keys[len(keys) - 1]]
        is_short = max(map(len, ends)) <= _LONGEST_SPLITTER
        self.ends = [ends[0], ends[-1]] if is_short and ends == sorted(ends) else None

    def _make_room(self, nbytes: int) -> None:
        while len(self.keys) + nbytes // self.stride > self.limit:
            self.keys = self.keys[::2]
            self.stride *= 2


def came_in_order(samples: Sequence[Sample]) -> bool:
    """Whether the keys that the samples watched, one after another, need no sorting."""
    ends = [end for sample in samples for end in sample.ends or ()]
    return all(sample.ends is not None for sample in samples) and ends == sorted(ends)


def choose_splitters(samples: Sequence[Sample], buckets: int) -> Column:
    stride = max((sample.stride for sample in samples), default=1)
    keys = Column(key for sample in samples for key in sample.keys[:: stride // sample.stride])
    ordered = keys.take(sort_order(keys))
    buckets = min(buckets, len(keys))
    return Column(ordered[bucket * len(keys) // buckets - 1] for bucket in range(1, buckets))
