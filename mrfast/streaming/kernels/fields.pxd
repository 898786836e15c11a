from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport load64, trailing_zeros


cdef inline size_t find_byte(
    const uint8_t* text, size_t at, size_t size, uint8_t byte
) noexcept nogil:
    """Returns the index of `byte` from `at` on, or `size`. Short fields avoid a memchr call."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t differing = load64(text + at) ^ ones * byte
    cdef uint64_t matches = (differing - ones) & ~differing & ones << 7
    if matches:
        return min(size, at + trailing_zeros(matches) // 8)
    if at + 8 >= size:
        return size
    cdef const uint8_t* found = <const uint8_t*>memchr(text + at + 8, byte, size - at - 8)
    return found - text if found else size


cdef inline size_t find_separator(
    const uint8_t* text, size_t at, size_t size, Buffer separator
) noexcept nogil:
    """Returns the separator's index from `at` on, or `size`. An empty one matches at `at`."""
    if not separator.size:
        return at
    while True:
        at = find_byte(text, at, size, separator.data[0])
        if at + separator.size > size:
            return size
        if separator.size == 1 or not memcmp(text + at, separator.data, separator.size):
            return at
        at += 1
