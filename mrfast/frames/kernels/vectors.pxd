from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport Buffer


cdef extern from * nogil:
    """
    /* Arrow aligns its decimals to 8 bytes only. */
    typedef __int128 arrow_int128 __attribute__((aligned(8)));
    """
    ctypedef long long int128 "arrow_int128"
    bint wide_add_overflows "__builtin_add_overflow"(int128 a, int128 b, int128* total)
    bint wide_multiply_overflows "__builtin_mul_overflow"(int128 a, int128 b, int128* product)


# An Arrow array of a flat type. `values` and `offsets` already point at its first row.
cdef struct Vector:
    size_t count
    size_t first_bit
    const uint8_t* validity  # NULL if no row is null
    const uint8_t* values
    size_t width  # of a value or, with `offsets`, of an offset; 0 for bits
    const uint8_t* offsets
    size_t values_size


cdef class ArrayBuilder:
    cdef object kind
    cdef Buffer values, validity
    cdef size_t count, width
    cdef int128 least, greatest  # the range of an integer, decimal or time type
    cdef bint has_nulls, overflowed

    cdef object finish(self, str advice=*)


cdef Vector view(object array) except *
cdef Buffer sized_buffer(size_t size)
cdef Buffer all_valid(size_t count)
cdef object new_array(object kind, size_t count, Buffer validity, list buffers)


cdef inline bint bit_at(const uint8_t* bits, size_t index) noexcept nogil:
    return bits[index >> 3] >> (index & 7) & 1


cdef inline void clear_bit(uint8_t* bits, size_t index) noexcept nogil:
    bits[index >> 3] &= ~(1 << (index & 7))


cdef inline bint is_null(const Vector* vector, size_t row) noexcept nogil:
    return vector.validity and not bit_at(vector.validity, vector.first_bit + row)


cdef inline size_t start_of(const Vector* vector, size_t row) noexcept nogil:
    """Where a row's bytes begin in `values`."""
    if not vector.offsets:
        return row * vector.width
    if vector.width == 4:
        return (<const int32_t*>vector.offsets)[row]
    return (<const int64_t*>vector.offsets)[row]


cdef inline int128 integer_at(const Vector* vector, size_t row) noexcept nogil:
    """The value in a row of 64-bit or 128-bit integers."""
    if vector.width == 8:
        return (<const int64_t*>vector.values)[row]
    return (<const int128*>vector.values)[row]


cdef inline bint fits(ArrayBuilder out, int128 value) noexcept nogil:
    return (out.least <= value) & (value <= out.greatest)


cdef inline void put_integer(ArrayBuilder out, size_t row, int128 value) noexcept nogil:
    """Stores a value. If the type cannot hold it, `finish` raises."""
    out.overflowed |= not fits(out, value)
    # The low bytes come first. The rest land on the next rows, or in the buffer's padding.
    memcpy(out.values.data + out.width * row, &value, sizeof(int128))


cdef inline void put_double(ArrayBuilder out, size_t row, double value) noexcept nogil:
    (<double*>out.values.data)[row] = value


cdef inline void put_null(ArrayBuilder out, size_t row) noexcept nogil:
    put_integer(out, row, 0)
    out.has_nulls = True
    clear_bit(out.validity.data, row)
