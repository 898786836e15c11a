from libc.stdint cimport uint8_t


cdef bint decompress(
    const uint8_t* source, size_t stored, uint8_t* out, size_t size, bint has_words
) noexcept nogil
