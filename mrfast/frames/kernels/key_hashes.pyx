"""Hashes keys that are Arrow columns of flat types.

Equal integers hash alike whatever their width, so that an int32 key meets an int64 key in a join.
"""

from libc.stdint cimport uint32_t

from mrfast.frames.kernels.flat_columns cimport (
    BLOCK, BYTES, FLOAT, block_count, block_size, fits_word, flat_views, is_wide, read_words,
)
from mrfast.frames.kernels.vectors cimport Vector, is_null, start_of
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.column cimport Indices, new_indices
from mrfast.kernels.memory.raw cimport fold_multiply, scale


cdef extern from * nogil:
    """
    #define XXH_INLINE_ALL
    #include "xxhash.h"
    """
    uint64_t seeded_xxh3 "XXH3_64bits_withSeed"(const void* data, size_t size, uint64_t seed)


def key_buckets(
    list keys not None, size_t count, uint32_t buckets, uint64_t hash_mask=~(<uint64_t>0)
):
    """Returns the bucket of each of `count` rows. Tests narrow `hash_mask` to force collisions."""
    cdef Buffer columns = flat_views(keys, count)
    cdef Indices chosen = new_indices(count)
    cdef uint64_t hashes[BLOCK]
    cdef size_t block, start, size, row, width = len(keys)
    cdef uint32_t* out
    with nogil:
        for block in range(block_count(count)):
            start, size = block * BLOCK, block_size(count, block)
            out = chosen.at + start
            hash_rows(<FlatColumn*>columns.data, width, start, size, 0, hashes)
            for row in range(size):
                out[row] = scale(hashes[row] * 0xd6e8feb86659fd93ULL & hash_mask, buckets)
    return chosen


cdef void hash_rows(
    const FlatColumn* columns, size_t width, size_t start, size_t count, uint64_t seed,
    uint64_t* hashes,
) noexcept nogil:
    """Hashes up to a BLOCK of rows of `width` columns. Another seed gives other collisions."""
    cdef int64_t spare[BLOCK]
    cdef const int64_t* words
    cdef size_t index, row
    for row in range(count):
        hashes[row] = 0x243f6a8885a308d3ULL * (2 * seed + 1)
    for index in range(width):
        words = read_key_words(columns + index, start, count, seed, spare)
        for row in range(count):
            hashes[row] = fold_multiply(hashes[row] ^ words[row], 0x9e3779b97f4a7c15ULL)


cdef const int64_t* read_key_words(
    const FlatColumn* column, size_t start, size_t count, uint64_t seed, int64_t* spare
) noexcept nogil:
    """Returns a word for each row, which is the same for equal keys.

    It is the value itself if that fits. For a string, a huge number or a null it is a hash.
    """
    cdef Vector vector = column.vector
    cdef const int64_t* words = spare
    cdef int64_t null = 0x13198a2e03707344LL + seed
    cdef size_t row, first
    if column.storage == BYTES:
        for row in range(count):
            first = start_of(&vector, start + row)
            spare[row] = seeded_xxh3(
                vector.values + first, start_of(&vector, start + row + 1) - first, seed
            )
    else:
        words = read_words(column, start, count, spare)
    if column.storage == FLOAT:
        for row in range(count):
            spare[row] = canonical_float(words[row], vector.width)
        words = spare
    elif is_wide(column):
        for row in range(count):
            if not fits_word(column, start + row):
                first = (start + row) * vector.width
                spare[row] = seeded_xxh3(vector.values + first, vector.width, seed)
    if vector.validity:
        for row in range(count):
            spare[row] = null if is_null(&vector, start + row) else spare[row]
    return words
