"""Packs sort keys that are columns of numbers into one 64-bit word for each row.

Each column takes only the bits that span its least and greatest value. The keys in one bucket of a
range shuffle lie close together, so several columns usually fit.
"""

from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.string cimport memset

from mrfast.frames.kernels.flat_columns cimport (
    BYTES, FLOAT, SIGNED, FlatColumn, fits_word, flat_views, is_wide, read_words,
)
from mrfast.frames.kernels.key_hashes cimport canonical_float
from mrfast.frames.kernels.vectors cimport Vector, is_null, sized_buffer
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport leading_zeros


def sort_words(list keys not None, list orders not None, size_t count):
    """Returns a Buffer of words that sort as the keys do, or None if the keys do not fit."""
    cdef Buffer views = flat_views(keys, count)
    cdef const FlatColumn* columns = <FlatColumn*>views.data
    cdef size_t index, used = 0
    for index in range(<size_t>len(keys)):
        if not holds_words(columns + index):
            return None
    cdef Buffer words = sized_buffer(8 * count), ranks = sized_buffer(8 * count)
    memset(words.data, 0, words.size)
    for index, (descending, nulls_last) in enumerate(orders):
        rank(columns + index, -<uint64_t>descending, <uint64_t*>ranks.data)
        used += append(
            columns[index].vector, <uint64_t*>ranks.data, nulls_last, <uint64_t*>words.data
        )
        if used > 64:
            return None
    return words


cdef bint holds_words(const FlatColumn* column) noexcept nogil:
    cdef size_t row
    for row in range(column.vector.count if is_wide(column) else 0):
        if not (fits_word(column, row) or is_null(&column.vector, row)):
            return False
    return column.storage != BYTES


cdef void rank(const FlatColumn* column, uint64_t flip, uint64_t* ranks) noexcept nogil:
    """Turns the values into unsigned numbers of the same order, which `flip` may reverse."""
    cdef size_t row, count = column.vector.count, width = column.vector.width
    cdef const int64_t* words = read_words(column, 0, count, <int64_t*>ranks)
    cdef uint64_t top = <uint64_t>1 << 63
    cdef int64_t bits
    if column.storage == FLOAT:
        for row in range(count):
            bits = <uint64_t>canonical_float(words[row], width) << (64 - 8 * width)
            ranks[row] = (bits ^ (<uint64_t>(bits >> 63) | top)) >> (64 - 8 * width) ^ flip
    else:
        flip ^= top if column.storage == SIGNED else 0
        for row in range(count):
            ranks[row] = words[row] ^ flip


cdef size_t append(
    Vector vector, const uint64_t* ranks, bint nulls_last, uint64_t* words
) noexcept nogil:
    """Shifts a column into the low end of the words. Returns how many bits it needs."""
    cdef uint64_t low = UINT64_MAX, high = 0, null = 0
    cdef size_t row, bits
    for row in range(vector.count):
        if not is_null(&vector, row):
            low, high = min(low, ranks[row]), max(high, ranks[row])
    if low > high:
        return 0
    if vector.validity:
        # A null ranks just outside the values.
        if high - low == UINT64_MAX:
            return 65
        low, high = low - (not nulls_last), high + nulls_last
        null = high if nulls_last else low
    bits = 64 - leading_zeros(high - low) if high != low else 0
    for row in range(vector.count):
        words[row] <<= bits % 64
        words[row] |= (null if is_null(&vector, row) else ranks[row]) - low
    return bits
