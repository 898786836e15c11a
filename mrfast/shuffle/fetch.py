"""The reduce side's input: reads ranges of buckets back from the segments of map tasks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from mrfast.context import KB, Segment, running_task, task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.shuffle.segment_format import ENCODED_ROWS, SegmentFormat
from mrfast.shuffle.segments import offsets_of, rows_start

Bucket = Iterable[Batch]
"""All the rows of some keys, in input order. They may not fit in memory."""

_READ_BYTES = 128 * KB


def fetch_buckets(
    segments: Sequence[Segment], first: int, weights: Sequence[int], format: SegmentFormat
) -> Iterator[Bucket]:
    """Yields the buckets from `first` on, joining small neighbours. Empty ones are left out.

    Many buckets are read at once, to keep reads large. They are then yielded in pieces that fit
    the CPU's cache. A bucket that is too large for memory is streamed, a segment at a time.
    """
    if not any(weights):
        return
    context = task()
    offsets = [offsets_of(segment, range(first, first + len(weights))) for segment in segments]
    # Segments with no rows here are not counted, so that the cuts are the same on a cluster,
    # which does not send them.
    useful = sum(index[0] < index[-1] for index in offsets)
    stored = sum(index[-1] - index[0] for index in offsets)
    read_weight = _READ_BYTES * sum(weights) // max(1, stored)
    wanted = max(context.tuning.segment_bytes, useful * read_weight)
    room = context.memory // 4
    for start, stop in _runs(weights, 0, len(weights), min(wanted, room)):
        if weights[start] > room:
            yield (
                batch
                for segment, index in zip(segments, offsets, strict=True)
                if index[start] < index[stop]
                for batch in _read_rows(format, segment, index[start], index[stop])
            )
            continue
        rows = Buffer(capacity=sum(index[stop] - index[start] for index in offsets))
        placed = []
        for segment, index in zip(segments, offsets, strict=True):
            if index[start] < index[stop]:
                placed.append((index, len(rows) - index[start]))
                segment.read(index[start], index[stop], rows)
        for low, high in _runs(weights, start, stop, context.tuning.bucket_bytes):
            ranges = [(at[low] + shift, at[high] + shift) for at, shift in placed]
            yield _unpack(format, rows, ranges)


def fetch_rows(segments: Iterable[Segment]) -> Iterator[Batch]:
    """Yields every row of the segments, a segment at a time."""
    for segment in segments:
        yield from _read_rows(ENCODED_ROWS, segment, rows_start(segment), segment.extent.size)


def fetch_content(segment: Segment) -> Buffer:
    """Returns all the bytes of a segment that is not made of rows."""
    return segment.read(0, segment.extent.size, Buffer())


def _read_rows(format: SegmentFormat, segment: Segment, start: int, stop: int) -> list[Batch]:
    return _unpack(format, segment.read(start, stop, Buffer()), [(0, stop - start)])


def _unpack(format: SegmentFormat, rows: Buffer, ranges: list[tuple[int, int]]) -> list[Batch]:
    batches = format.read(rows, ranges)
    if context := running_task():
        context.metrics.records_in += sum(map(len, batches))
        context.metrics.bytes_in += sum(stop - start for start, stop in ranges)
    return batches


def _runs(weights: Sequence[int], start: int, stop: int, limit: int) -> Iterator[tuple[int, int]]:
    """Cuts a range of buckets into runs that weigh at most `limit`, or hold one bucket."""
    bounds, total = [start], 0
    for bucket in range(start, stop):
        if bucket > bounds[-1] and total + weights[bucket] > limit:
            bounds.append(bucket)
            total = 0
        total += weights[bucket]
    return (run for run in pairwise([*bounds, stop]) if any(weights[run[0] : run[1]]))
