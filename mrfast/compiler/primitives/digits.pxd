from libc.stdint cimport uint8_t, uint64_t

from mrfast.compiler.machine.heap cimport Heap, extend_text


cdef inline void write_digits(Heap heap, uint64_t number, size_t least) noexcept:
    """Writes a number with at least so many digits."""
    cdef size_t at, size = 1
    cdef uint64_t limit = 10
    while number >= limit and size < 19:
        size += 1
        limit *= 10
    size = max(size, least)
    cdef uint8_t* digits = extend_text(heap, size)
    for at in range(size if digits else 0):
        digits[size - 1 - at] = c"0" + number % 10
        number //= 10
