# Writes the index of a segment. shuffle/segments.py describes the layout.

from libc.stdint cimport uint8_t, uint32_t


cdef struct IndexEntry:
    uint32_t bucket
    uint32_t offset


cdef inline size_t index_size(size_t filled) noexcept nogil:
    """The size of the index if `filled` buckets have rows."""
    return (filled + 2) * sizeof(IndexEntry)


cdef inline size_t write_index(
    uint8_t* segment, uint32_t* sizes, size_t buckets, size_t filled
) noexcept nogil:
    """Lists the buckets whose size is not 0, and replaces each such size with the bucket's offset.

    Returns the size of the whole segment.
    """
    cdef IndexEntry* header = <IndexEntry*>segment
    cdef IndexEntry* entry = header
    cdef size_t bucket, end = index_size(filled)
    for bucket in range(buckets):
        if sizes[bucket]:
            entry += 1
            entry[0] = IndexEntry(bucket, end)
            end += sizes[bucket]
            sizes[bucket] = entry.offset
    header[0] = IndexEntry(filled, entry.bucket + 1)
    entry[1] = IndexEntry(entry.bucket + 1, end)
    return end
