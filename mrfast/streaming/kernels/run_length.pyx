"""Expands run-length encoded rows.

The value of such a row is an encoded count, the real value and a LF. The LF marks it, since no
value that was read from a line holds one.
"""

from libc.stdint cimport uint8_t

from mrfast.kernels.memory.column cimport Column, Span, new_column, row_at
from mrfast.kernels.objects.values cimport take_integer

from mrfast.kernels.memory.batch import Batch


def expanded(batch, size_t most_rows):
    """Yields batches in which each counted row is repeated. No bytes are copied."""
    cdef Column keys = batch.keys, values = batch.values
    if not has_repeats(values):
        yield batch
        return
    cdef size_t row = 0, done = 0
    cdef Column all_keys, all_values
    while row < keys.count:
        all_keys = new_column(keys.buffer, most_rows)
        all_values = new_column(values.buffer, most_rows)
        size = expand(keys, values, &row, &done, all_keys, all_values)
        yield Batch(all_keys.slice(0, size), all_values.slice(0, size))


cdef size_t expand(
    Column keys, Column values, size_t* row, size_t* done, Column all_keys, Column all_values
) noexcept nogil:
    """Fills the last two columns, from repeat `done` of `row` on. Returns the rows written."""
    cdef const uint8_t* cursor
    cdef size_t count, taken, header, index, size = 0
    cdef Span key, value
    while row[0] < keys.count and size < all_keys.count:
        key, value, count = keys.spans[row[0]], values.spans[row[0]], 1
        if is_repeated(values, row[0]):
            cursor = row_at(values, row[0])
            count = take_integer(&cursor)
            header = cursor - row_at(values, row[0])
            value = Span(value.start + header, value.size - header - 1)
        taken = min(all_keys.count - size, count - done[0])
        for index in range(size, size + taken):
            all_keys.spans[index], all_values.spans[index] = key, value
        size += taken
        done[0] += taken
        if done[0] == count:
            row[0], done[0] = row[0] + 1, 0
    return size


cdef bint has_repeats(Column values) noexcept:
    cdef size_t row
    with nogil:
        for row in range(values.count):
            if is_repeated(values, row):
                return True
    return False


cdef inline bint is_repeated(Column values, size_t row) noexcept nogil:
    return values.spans[row].size and row_at(values, row)[values.spans[row].size - 1] == c"\n"
