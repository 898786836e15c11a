"""Spells UUIDs as text."""

from libc.stdint cimport uint8_t


def hyphenated(content, size_t first, size_t count):
    """The 36 characters of each of `count` UUIDs, which lie 16 bytes apart in `content`."""
    cdef const uint8_t[::1] stored = memoryview(content).cast("B")
    if 16 * (first + count) > <size_t>len(stored):
        raise IndexError(f"{len(stored)} bytes do not hold {first + count} UUIDs")
    cdef bytearray text = bytearray(36 * count)
    cdef char* out = text
    cdef const char* digits = b"0123456789abcdef"
    cdef size_t row, place
    cdef uint8_t byte
    for row in range(first, first + count):
        for place in range(16):
            if place in (4, 6, 8, 10):
                out[0] = c"-"
                out += 1
            byte = stored[16 * row + place]
            out[0], out[1] = digits[byte >> 4], digits[byte & 15]
            out += 2
    return text
