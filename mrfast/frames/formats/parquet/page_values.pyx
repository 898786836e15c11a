"""Measures the values and the rows in a Parquet page."""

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


def row_runs(levels, size_t bit_width, size_t count, size_t most):
    """Reads `count` repetition levels, in Parquet's hybrid of run lengths and packed bits.

    Returns pairs: the rows that start in a stretch of values, and the number of those values. A
    stretch ends with the first row that takes it to `most` values.
    """
    cdef const uint8_t[::1] content = memoryview(levels).cast("B")
    cdef size_t at = 0, end = len(content), rows = 0, values = 0
    cdef size_t header, shift, length, index, bit, level
    runs = []
    while count and at < end:
        header = shift = 0
        while at < end and shift < 35:
            header |= <size_t>(content[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if content[at - 1] < 128:
                break
        length = min(count, (header >> 1) * (8 if header & 1 else 1))
        if at + ((length * bit_width + 7) // 8 if header & 1 else 1) > end:
            break
        level = content[at] if at < end else 0
        for index in range(length):
            if header & 1:
                level = 0
                for bit in range(index * bit_width, (index + 1) * bit_width):
                    level |= content[at + (bit >> 3)] >> (bit & 7) & 1
            if not level and values >= most:
                runs.append((rows, values))
                rows = values = 0
            rows += not level
            values += 1
        at += (header >> 1) * bit_width if header & 1 else 1
        count -= length
    return [*runs, (rows, values)]
