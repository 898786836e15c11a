"""The map side: writes batches into the task's block, as segments laid out bucket by bucket."""

from collections.abc import Iterable
from typing import NamedTuple

from mrfast.context import KB, task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.shuffle.rows import Scatter
from mrfast.shuffle.partitioners import Partitioner

ROW_OVERHEAD = 48
"""What a row costs in memory while it is being sorted, besides its bytes."""

_PIECE_BYTES = 8 * KB


class BucketTotals(NamedTuple):
    nbytes: list[int]
    rows: list[int]

    def weights(self) -> list[int]:
        """The memory that each bucket needs in order to be reduced in one piece."""
        return [size + ROW_OVERHEAD * rows for size, rows in zip(*self, strict=True)]


def scatter(batches: Iterable[Batch], partitioner: Partitioner | None = None) -> BucketTotals:
    """Without a partitioner there is one bucket, which keeps the rows in order."""
    context = task()
    buckets = partitioner.buckets if partitioner else 1
    route = partitioner.router() if partitioner else None
    # Small segments stay in cache, but each should hold a worthwhile piece of every bucket.
    limit = min(max(context.tuning.segment_bytes, buckets * _PIECE_BYTES), context.memory // 4)
    pending = Scatter(buckets, limit)
    for batch in filter(len, batches):
        segments = pending.add(batch, route(batch) if route else None)
        context.block += map(context.store.write, segments)
    context.block += map(context.store.write, pending.finish())
    totals = BucketTotals(*pending.totals())
    context.metrics.bytes_out += sum(totals.nbytes)
    context.metrics.records_out += sum(totals.rows)
    return totals
