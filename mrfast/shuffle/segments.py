"""Reads the index of a segment: a few MB of a map task's rows, laid out bucket by bucket.

The index lists only the buckets that have rows, so its size follows the data. It is made of
pairs of 32-bit numbers, and the rows follow it:

    (count, end)          how many buckets have rows, and a number above the highest of them
    (bucket, offset) ...  one entry for each of those buckets, in order
    (end, offset)         where the last bucket's rows stop

Offsets count from that of the first entry, so any slice of the entries is again a valid index.
The Scatter kernel writes this layout. Segments never outlive their engine.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrfast.context import Segment
from mrfast.errors import BlockLostError
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.shuffle.rows import bucket_offsets

_ENTRY = struct.Struct("II")
_HEADER_AND_FIRST_ENTRY = struct.Struct("IIII")


class SegmentSlice(NamedTuple):
    """A smaller segment: a new index, to be followed by a byte range of the original's rows."""

    new_index: bytes
    start: int
    stop: int


def rows_start(segment: Segment) -> int:
    """Returns the position at which the index ends and the rows begin."""
    return _index_size(_header(segment)[0])


def offsets_of(segment: Segment, buckets: range) -> list[int]:
    """Returns the position at which each bucket's rows begin, and then where the last one's end."""
    count, end, lowest, origin = _header(segment)
    # Bucket numbers rise by at least 1 an entry, which bounds the entries that must be read.
    low = min(max(count - (end - buckets.start), 0), count)
    high = min(max(buckets.stop - lowest, low), count)
    entries = segment.read(_ENTRY.size * (low + 1), _index_size(high), Buffer())
    offsets = bucket_offsets(entries, buckets.start, buckets.stop, _index_size(count) - origin)
    if not _index_size(count) <= offsets[0] <= offsets[-1] <= segment.extent.size:
        raise _damaged(segment)
    return offsets


def slices(segment: Segment, ranges: Iterable[range]) -> Iterator[SegmentSlice | None]:
    """Yields the part of the segment for each range of buckets, or None if it has no rows there."""
    count, _, _, origin = _header(segment)
    words = memoryview(segment.read(_ENTRY.size, _index_size(count), Buffer())).cast("I")
    numbers, offsets, shift = words[::2], words[1::2], _index_size(count) - origin
    for buckets in ranges:
        low = bisect_left(numbers, buckets.start, 0, count)
        high = bisect_left(numbers, buckets.stop, low, count)
        if low == high:
            yield None
        else:
            index = _ENTRY.pack(high - low, numbers[high]) + words[2 * low : 2 * high + 2]
            yield SegmentSlice(index, offsets[low] + shift, offsets[high] + shift)


def _header(segment: Segment) -> tuple[int, ...]:
    header = _HEADER_AND_FIRST_ENTRY.unpack(segment.read(0, _HEADER_AND_FIRST_ENTRY.size, Buffer()))
    if not header[0] or _index_size(header[0]) >= segment.extent.size:
        raise _damaged(segment)
    return header


def _index_size(count: int) -> int:
    return _ENTRY.size * (count + 2)


def _damaged(segment: Segment) -> BlockLostError:
    return BlockLostError("a block's index is damaged", segment.producer)
