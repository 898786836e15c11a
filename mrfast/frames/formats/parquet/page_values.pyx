"""Measures the values in a Parquet page."""

from libc.stdint cimport uint8_t


def longest_value(page):
    """The size of the longest of the byte arrays in a page, each of which follows its size."""
    cdef const uint8_t[::1] content = memoryview(page).cast("B")
    cdef size_t at = 0, longest = 0, size, end = len(content)
    while at + 4 <= end:
        size = (
            content[at] | content[at + 1] << 8 | content[at + 2] << 16
            | <size_t>content[at + 3] << 24
        )
        longest = max(longest, size)
        at += 4 + size
    return min(longest, end)
