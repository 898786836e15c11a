from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t

from mrfast.frames.kernels.vectors cimport Vector, bit_at, is_null, start_of
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport load64


# How the values of a flat type are stored.
cdef enum:
    SIGNED
    UNSIGNED
    FLOAT
    BOOLEAN
    BYTES


cdef enum:
    # Kernels read this many words at a time, which stay in the L1 cache.
    BLOCK = 1024


cdef struct FlatColumn:
    Vector vector
    int storage


cdef int storage_of(object kind) except -1
cdef Buffer flat_views(list arrays, size_t count)
cdef const int64_t* read_words(
    const FlatColumn* column, size_t start, size_t count, int64_t* spare
) noexcept nogil


cdef inline size_t block_count(size_t rows) noexcept nogil:
    return (rows + BLOCK - 1) // BLOCK


cdef inline size_t block_size(size_t rows, size_t block) noexcept nogil:
    """The number of rows in one block. Only the last has fewer than BLOCK."""
    return min(<size_t>BLOCK, rows - block * BLOCK)


cdef inline int64_t word_at(const FlatColumn* column, size_t row) noexcept nogil:
    """A row as a 64-bit word: an integer's low bits, a float's bits, or the size of a string."""
    cdef const Vector* vector = &column.vector
    cdef int64_t word
    if column.storage == BYTES:
        return start_of(vector, row + 1) - start_of(vector, row)
    if vector.width >= 8:
        return load64(vector.values + row * vector.width)
    if column.storage == BOOLEAN:
        return bit_at(vector.values, vector.first_bit + row)
    if vector.width == 4:
        word = (<const int32_t*>vector.values)[row]
    elif vector.width == 2:
        word = (<const int16_t*>vector.values)[row]
    else:
        word = (<const int8_t*>vector.values)[row]
    return word if column.storage == SIGNED else word & ((<int64_t>1 << 8 * vector.width) - 1)


cdef inline bint is_wide(const FlatColumn* column) noexcept nogil:
    """Whether it holds integers of more than one word, as decimals mostly are."""
    return column.storage == SIGNED and column.vector.width > 8


cdef inline bint fits_word(const FlatColumn* column, size_t row) noexcept nogil:
    """Whether a wide integer is in the range of an int64."""
    cdef const uint8_t* value = column.vector.values + row * column.vector.width
    cdef uint64_t excess = 0, sign = <int64_t>load64(value) >> 63
    cdef size_t offset
    for offset in range(8, column.vector.width, 8):
        excess |= load64(value + offset) ^ sign
    return not excess
