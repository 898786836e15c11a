"""Finds serialized keys and values in a SequenceFile's records and blocks, and lays them out.

The columns that it returns are views of its input. It raises EOFError for a false length.
"""

from libc.stdint cimport int64_t, uint8_t

from mrfast.io.sequence_files.java_data cimport (
    Unread, expect_end, over_row, put_fixed, put_vlong, take_bytes, take_fixed, take_vlong,
)
from mrfast.kernels.memory.buffer cimport Buffer, new_buffer
from mrfast.kernels.memory.column cimport Column, add_span, append_row, column_over


cdef inline int take_span(Unread* cursor, int64_t size, Buffer data, Buffer spans) except -1:
    cdef const uint8_t* start = take_bytes(cursor, size)
    return add_span(spans, start - data.data, size)


def split_records(Column runs not None):
    """Returns the keys and the values in runs of records.

    A record is the size of its key and value, the size of its key, its key, and its value.
    """
    cdef Buffer data = runs.buffer, keys = new_buffer(0), values = new_buffer(0)
    cdef Unread cursor
    cdef int64_t size, key_size
    cdef size_t run
    for run in range(runs.count):
        cursor = over_row(runs, run)
        while cursor.at < cursor.end:
            size = take_fixed(&cursor, 4)
            key_size = take_fixed(&cursor, 4)
            take_span(&cursor, key_size, data, keys)
            take_span(&cursor, size - key_size, data, values)
    return column_over(data, keys), column_over(data, values)


def join_records(Column keys not None, Column values not None):
    """The inverse of split_records, for one run."""
    cdef Buffer out = new_buffer(keys.nbytes + values.nbytes + 8 * keys.count)
    cdef size_t row
    for row in range(min(keys.count, values.count)):
        put_fixed(out, <size_t>keys.spans[row].size + values.spans[row].size, 4)
        put_fixed(out, keys.spans[row].size, 4)
        append_row(out, keys, row)
        append_row(out, values, row)
    return out


def split_block(Column blocks not None, size_t row):
    """Returns a block's number of records, and its four compressed sections.

    Those are the sizes of the keys, the keys, the sizes of the values, and the values.
    """
    cdef Buffer sections = new_buffer(0)
    cdef Unread cursor = over_row(blocks, row)
    count = take_vlong(&cursor)
    for _ in range(4):
        take_span(&cursor, take_vlong(&cursor), blocks.buffer, sections)
    expect_end(&cursor)
    return count, column_over(blocks.buffer, sections).to_list()


def split_by_sizes(Buffer sizes not None, Buffer data not None):
    """Cuts a block's keys or values apart."""
    cdef Buffer spans = new_buffer(0)
    cdef Unread next_size = Unread(sizes.data, sizes.data + sizes.size)
    cdef Unread cursor = Unread(data.data, data.data + data.size)
    while next_size.at < next_size.end:
        take_span(&cursor, take_vlong(&next_size), data, spans)
    expect_end(&cursor)
    return column_over(data, spans)


def sizes_of(Column rows not None):
    """The sizes by which split_by_sizes would find these rows."""
    cdef Buffer out = new_buffer(rows.count)
    cdef size_t row
    for row in range(rows.count):
        put_vlong(out, rows.spans[row].size)
    return out


def encode_vlong(int64_t number):
    cdef Buffer out = new_buffer(9)
    put_vlong(out, number)
    return bytes(out)


def decode_vlong(Buffer data not None, size_t start):
    """Returns the integer that is at this offset, and the offset after it."""
    cdef Unread cursor = Unread(data.data + min(start, data.size), data.data + data.size)
    number = take_vlong(&cursor)
    return number, cursor.at - data.data
