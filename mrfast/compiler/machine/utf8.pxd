# Code points in UTF-8 that is known to be valid, apart from lone surrogates.

from libc.stdint cimport uint8_t, uint32_t

from mrfast.compiler.machine.heap cimport Heap, extend_text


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
    cdef size_t at, count = 0
    for at in range(size):
        count += text[at] & 0xc0 != 0x80
    return count


cdef inline size_t skip_points(const uint8_t* text, size_t size, size_t count) noexcept:
    """The offset after so many code points, or `size` if there are fewer."""
    cdef size_t at = 0
    while count and at < size:
        at += point_size(text[at])
        count -= 1
    return at


cdef inline void write_point(Heap heap, uint32_t point) noexcept:
    cdef size_t size = 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
    cdef uint8_t* at = extend_text(heap, size)
    cdef size_t index
    if not at:
        return
    for index in range(size - 1, 0, -1):
        at[index] = 0x80 | point & 0x3f
        point >>= 6
    at[0] = point if size == 1 else (0xff00 >> size | point) & 0xff
