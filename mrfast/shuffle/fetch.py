"""The reduce side's input: reads ranges of buckets back from the segments of map tasks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from mrfast.context import KB, Segment, running_task, task
from mrfast.errors import BlockLostError
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.rows import unpack

Bucket = Iterable[Batch]
"""Rows in input order, among them all the rows of their keys. It may not fit in memory."""

_READ_BYTES = 128 * KB


def fetch_buckets(
    segments: Sequence[Segment], first: int, weights: Sequence[int]
) -> Iterator[Bucket]:
    """Yields the buckets from `first` on, joining small neighbours. Empty ones are left out.

    Many buckets are read at once, to keep reads large, and handed on a cacheful at a time.
    """
    if not any(weights):
        return
    context = task()
    offsets = [_offsets(segment, first, len(weights)) for segment in segments]
    # Only segments that have rows here count, since a cluster may not have sent the others.
    useful = sum(index[0] < index[-1] for index in offsets)
    wanted = max(context.tuning.segment_bytes, useful * _READ_BYTES)
    room = context.memory // 4
    for start, stop in _runs(weights, 0, len(weights), min(wanted, room)):
        if weights[start] > room:
            yield (
                _read_rows(segment, index[start], index[stop])
                for segment, index in zip(segments, offsets, strict=True)
                if index[start] < index[stop]
            )
            continue
        rows = Buffer(capacity=sum(index[stop] - index[start] for index in offsets))
        placed = []
        for segment, index in zip(segments, offsets, strict=True):
            if index[start] < index[stop]:
                placed.append((index, len(rows) - index[start]))
                segment.read(index[start], index[stop], rows)
        for low, high in _runs(weights, start, stop, context.tuning.bucket_bytes):
            yield [_unpack(rows, [(at[low] + shift, at[high] + shift) for at, shift in placed])]


def fetch_rows(segments: Iterable[Segment]) -> Iterator[Batch]:
    """Every row of the segments, a segment at a time."""
    for segment in segments:
        yield _read_rows(segment, _offsets(segment, 0, 0)[0], segment.extent.size)


def fetch_content(segment: Segment) -> Buffer:
    """For a segment that is not made of rows."""
    segment.read(0, segment.extent.size, content := Buffer(capacity=segment.extent.size))
    return content


def bucket_spans(segment: Segment, buckets: range) -> list[tuple[int, int]]:
    """The stretches of a segment that fetching these buckets reads. None if they have no rows."""
    offsets = _offsets(segment, buckets.start, len(buckets))
    index, rows = (8 * buckets.start, 8 * (buckets.stop + 1)), (offsets[0], offsets[-1])
    return [index, rows] if offsets[0] < offsets[-1] else []


def _offsets(segment: Segment, first: int, count: int) -> list[int]:
    index = Buffer()
    segment.read(8 * first, 8 * (first + count + 1), index)
    offsets: list[int] = memoryview(index).cast("Q").tolist()
    if not 0 < offsets[0] <= offsets[-1] <= segment.extent.size:
        raise BlockLostError("a block's index is damaged", segment.producer)
    return offsets


def _read_rows(segment: Segment, start: int, stop: int) -> Batch:
    rows = Buffer(capacity=stop - start)
    segment.read(start, stop, rows)
    return _unpack(rows, [(0, len(rows))])


def _unpack(rows: Buffer, ranges: list[tuple[int, int]]) -> Batch:
    batch = unpack(rows, ranges)
    if context := running_task():
        context.metrics.records_in += len(batch)
        context.metrics.bytes_in += sum(stop - start for start, stop in ranges)
    return batch


def _runs(weights: Sequence[int], start: int, stop: int, limit: int) -> Iterator[tuple[int, int]]:
    """Cuts a range of buckets into runs that weigh at most `limit`, or hold one bucket."""
    bounds, total = [start], 0
    for bucket in range(start, stop):
        if bucket > bounds[-1] and total + weights[bucket] > limit:
            bounds.append(bucket)
            total = 0
        total += weights[bucket]
    return (run for run in pairwise([*bounds, stop]) if any(weights[run[0] : run[1]]))
