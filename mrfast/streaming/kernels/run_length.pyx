"""Rows that stand for several equal ones.

The value of such a row is an encoded count, the real value and a LF, which no line's value holds.
"""

from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, Span, column_over, row_at
from mrfast.kernels.memory.raw cimport shared_prefix
from mrfast.kernels.objects.values cimport take_integer

from mrfast.kernels.memory.batch import Batch


def common_value(Column values not None):
    """The value that all the rows have, or None."""
    if not values.count:
        return None
    cdef size_t row, size = values.spans[0].size
    for row in range(1, values.count):
        if values.spans[row].size != size:
            return None
        if shared_prefix(row_at(values, 0), row_at(values, row), size) != size:
            return None
    return values[0]


def expanded(batch, size_t most_rows):
    """Yields views in which every row stands for itself."""
    cdef Column keys = batch.keys, values = batch.values
    if not has_repeats(values):
        yield batch
        return
    cdef size_t row = 0, done = 0
    cdef Buffer key_spans, value_spans
    while row < keys.count:
        key_spans = new_buffer(most_rows * sizeof(Span))
        value_spans = new_buffer(most_rows * sizeof(Span))
        with nogil:
            row = expand(keys, values, row, &done, most_rows, key_spans, value_spans)
        yield Batch(column_over(keys.buffer, key_spans), column_over(values.buffer, value_spans))


cdef size_t expand(
    Column keys,
    Column values,
    size_t row,
    size_t* done,
    size_t room,
    Buffer key_spans,
    Buffer value_spans,
) except? 0 nogil:
    """Starts after `done` repeats of `row`. Returns the row at which the room ran out."""
    cdef const uint8_t* cursor
    cdef size_t count, taken, header
    cdef Span value
    while row < keys.count and room:
        value, count = values.spans[row], 1
        if is_repeated(values, row):
            cursor = row_at(values, row)
            count = take_integer(&cursor)
            header = cursor - row_at(values, row)
            value = Span(value.start + header, value.size - header - 1)
        taken = min(room, count - done[0])
        repeat(key_spans, keys.spans[row], taken)
        repeat(value_spans, value, taken)
        room -= taken
        done[0] += taken
        if done[0] == count:
            row, done[0] = row + 1, 0
    return row


cdef inline int repeat(Buffer spans, Span span, size_t count) except -1 nogil:
    cdef Span* added = <Span*>advance(spans, count * sizeof(Span))
    cdef size_t index
    for index in range(count):
        added[index] = span
    return 0


cdef bint has_repeats(Column values) noexcept:
    cdef size_t row
    with nogil:
        for row in range(values.count):
            if is_repeated(values, row):
                return True
    return False


cdef inline bint is_repeated(Column values, size_t row) noexcept nogil:
    return values.spans[row].size and row_at(values, row)[values.spans[row].size - 1] == c"\n"
