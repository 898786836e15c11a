"""XXH3, for partitioning keys and for checksumming what goes to disk."""

from libc.stdint cimport uint32_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, new_indices, row_at
from mrfast.kernels.memory.raw cimport scale, store64


def hash_buckets(Column keys not None, uint32_t buckets, uint64_t hash_mask=~(<uint64_t>0)):
    """Returns each key's bucket. Tests narrow `hash_mask` to force collisions."""
    cdef Indices chosen = new_indices(keys.count)
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            chosen.at[row] = scale(
                xxh3(row_at(keys, row), keys.spans[row].size) & hash_mask, buckets
            )
    return chosen


def page_checksums(Buffer data not None, size_t page):
    """Returns an 8-byte checksum for each `page` bytes of the data. The last may be short."""
    cdef size_t index, pages = (data.size + page - 1) // page
    cdef Buffer sums = new_buffer(8 * pages)
    with nogil:
        for index in range(pages):
            store64(
                advance(sums, 8),
                xxh3(data.data + index * page, min(page, data.size - index * page)),
            )
    return sums
