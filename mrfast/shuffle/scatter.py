"""The map side: writes batches into the task's block, as segments laid out bucket by bucket."""

from collections.abc import Iterable
from typing import NamedTuple

from mrfast.context import KB, task
from mrfast.kernels.memory.batch import Batch
from mrfast.shuffle.partitioners import Partitioner
from mrfast.shuffle.segment_format import ENCODED_ROWS, SegmentFormat

ROW_OVERHEAD = 48
"""What a row costs in memory while it is being sorted, besides its bytes."""

_PIECE_BYTES = 8 * KB


class ScatterTotals(NamedTuple):
    """How much one task has scattered."""

    nbytes: int
    weights: dict[int, int]
    """For each bucket that has rows, the memory needed to reduce them in one piece."""


def scatter(
    batches: Iterable[Batch],
    partitioner: Partitioner | None = None,
    format: SegmentFormat = ENCODED_ROWS,
) -> ScatterTotals:
    """Stores the rows by bucket. Without a partitioner there is one, which keeps them in order."""
    context = task()
    buckets = partitioner.buckets if partitioner else 1
    route = partitioner.router() if partitioner else None
    # Small segments stay in cache, but each should hold a worthwhile piece of every bucket.
    limit = min(max(context.tuning.segment_bytes, buckets * _PIECE_BYTES), context.memory // 4)
    pending = format.writer(buckets, limit)
    for batch in map(format.prepared, filter(len, batches)):
        segments = pending.add(batch, route(batch) if route else None)
        context.block += map(context.store.write, segments)
    context.block += map(context.store.write, pending.finish())
    totals = pending.totals()
    context.metrics.bytes_out += pending.stored_bytes
    context.metrics.records_out += sum(count for _, _, count in totals)
    weights = {bucket: size + ROW_OVERHEAD * count for bucket, size, count in totals}
    return ScatterTotals(pending.stored_bytes, weights)
