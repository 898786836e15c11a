# Code points in UTF-8 that is known to be valid, apart from lone surrogates.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mrfast.compiler.machine.heap cimport LANES, Heap, extend_text
from mrfast.kernels.memory.raw cimport load_up_to


cdef inline size_t point_size(uint8_t lead) noexcept:
    return 1 if lead < 0x80 else 2 if lead < 0xe0 else 3 if lead < 0xf0 else 4


cdef inline uint32_t point_at(const uint8_t* at) noexcept:
    if at[0] < 0x80:
        return at[0]
    if at[0] < 0xe0:
        return (at[0] & 0x1f) << 6 | at[1] & 0x3f
    if at[0] < 0xf0:
        return (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | at[2] & 0x3f
    return (at[0] & 0x07) << 18 | (at[1] & 0x3f) << 12 | (at[2] & 0x3f) << 6 | at[3] & 0x3f


cdef inline const uint8_t* previous_point(const uint8_t* at) noexcept:
    at -= 1
    while at[0] & 0xc0 == 0x80:
        at -= 1
    return at


cdef inline size_t count_points(const uint8_t* text, size_t size) noexcept:
    cdef size_t at, count = size
    cdef uint64_t word
    for at in range(0, size, 8):
        word = load_up_to(text + at, size - at)
        # A byte that starts with the bits 10 continues a character.
        count -= (word >> 7 & ~word >> 6 & LANES(1)) * LANES(1) >> 56
    return count


cdef inline size_t skip_points(const uint8_t* text, size_t size, size_t count) noexcept:
    """The offset after so many code points, or `size` if there are fewer."""
    cdef size_t at = 0
    while count and at < size:
        at += point_size(text[at])
        count -= 1
    return at


cdef inline uint8_t* put_point(uint8_t* at, uint32_t point) noexcept:
    """Returns the position after it."""
    if point < 0x80:
        at[0] = point
        return at + 1
    if point < 0x800:
        at[0], at[1] = 0xc0 | point >> 6, 0x80 | point & 0x3f
        return at + 2
    if point < 0x10000:
        at[0] = 0xe0 | point >> 12
    else:
        at[0], at[1] = 0xf0 | point >> 18, 0x80 | point >> 12 & 0x3f
        at += 1
    at[1], at[2] = 0x80 | point >> 6 & 0x3f, 0x80 | point & 0x3f
    return at + 3


cdef inline void write_point(Heap heap, uint32_t point) noexcept:
    cdef uint8_t* at = extend_text(heap, 4)
    if at:
        heap.top = put_point(at, point)
