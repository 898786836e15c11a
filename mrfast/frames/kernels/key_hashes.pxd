from libc.stdint cimport int64_t, uint64_t

from mrfast.frames.kernels.flat_columns cimport FlatColumn


cdef const int64_t* read_key_words(
    const FlatColumn* column, size_t start, size_t count, uint64_t seed, int64_t* spare
) noexcept nogil
cdef void hash_rows(
    const FlatColumn* columns, size_t width, size_t start, size_t count, uint64_t seed,
    uint64_t* hashes,
) noexcept nogil


cdef inline int64_t canonical_float(int64_t bits, size_t width) noexcept nogil:
    """Gives all NaNs the same bits, and both zeros, since as keys they are equal."""
    cdef uint64_t sign = <uint64_t>1 << (8 * width - 1), magnitude = bits & (sign - 1)
    cdef uint64_t infinity = sign - (sign >> (11 if width == 8 else 8 if width == 4 else 5))
    return sign - 1 if magnitude > infinity else bits if magnitude else 0
