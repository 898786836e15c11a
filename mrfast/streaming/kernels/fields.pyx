"""Splits lines into keys and values, and joins them again."""

from libc.stdint cimport uint8_t, uint64_t


from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, ColumnBuilder, Span, append_row, end_row, new_column, row_at,
)
from mrfast.kernels.memory.raw cimport copy_forward, prefetch, put_varint, take_varint
from mrfast.kernels.text.digits cimport append_decimal

from mrfast.kernels.memory.batch import Batch


cdef enum:
    LOOKAHEAD = 8
    LONGEST_NUMBER = 24


def split_pairs(Column lines not None, bytes separator not None, size_t key_fields):
    """Splits each line at its nth separator, without copying. With fewer, it is all key."""
    cdef Column keys = new_column(lines.buffer, lines.count)
    cdef Column values = new_column(lines.buffer, lines.count)
    cdef Buffer mark = Buffer(separator)
    cdef Span line
    cdef size_t row, _field, key_size, value_start
    with nogil:
        for row in range(lines.count):
            line, key_size, value_start = lines.spans[row], 0, 0
            for _field in range(key_fields):
                key_size = find_separator(row_at(lines, row), value_start, line.size, mark)
                value_start = min(key_size + mark.size, <size_t>line.size)
                if key_size == line.size:
                    break
            keys.spans[row] = Span(line.start, key_size)
            values.spans[row] = Span(line.start + value_start, line.size - value_start)
    return Batch(keys, values)


def join_pairs(batch, bytes separator not None):
    """Returns a buffer with a line for each row: key, separator, value, LF."""
    cdef Column keys = batch.keys, values = batch.values
    cdef Buffer mark = Buffer(separator)
    cdef size_t row, size = batch.nbytes + keys.count * (mark.size + 1)
    cdef Buffer out = new_buffer(size)
    cdef uint8_t* at = advance(out, size)
    with nogil:
        for row in range(keys.count):
            if row + LOOKAHEAD < keys.count:
                prefetch(row_at(keys, row + LOOKAHEAD))
                prefetch(row_at(values, row + LOOKAHEAD))
            at = put(at, row_at(keys, row), keys.spans[row].size)
            at = put(at, mark.data, mark.size)
            at = put(at, row_at(values, row), values.spans[row].size)
            at[0] = c"\n"
            at += 1
    return out


def line_offsets(Column lines not None, uint64_t start):
    """Returns each line's file offset in decimal, given the offset of their buffer."""
    cdef ColumnBuilder out = ColumnBuilder(0, lines.count)
    cdef size_t row
    with nogil:
        for row in range(lines.count):
            append_decimal(out.buffer, start + lines.spans[row].start)
            end_row(out)
    return out.finish()


def concatenated(Column first not None, Column second not None):
    """Returns `first[row] + second[row]` for every row."""
    cdef ColumnBuilder out = ColumnBuilder(first.nbytes + second.nbytes, first.count)
    cdef size_t row
    with nogil:
        for row in range(first.count):
            append_row(out.buffer, first, row)
            append_row(out.buffer, second, row)
            end_row(out)
    return out.finish()


def nest(batch):
    """Packs each key and its value into one value, so that the row can get another key."""
    cdef Column keys = batch.keys, values = batch.values
    cdef ColumnBuilder out = ColumnBuilder(batch.nbytes + keys.count + LONGEST_NUMBER, keys.count)
    cdef uint8_t* at
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            at = reserve(out.buffer, LONGEST_NUMBER)
            out.buffer.size += put_varint(at, keys.spans[row].size) - at
            append_row(out.buffer, keys, row)
            append_row(out.buffer, values, row)
            end_row(out)
    return out.finish()


def unnest(Column nested not None):
    """Reverses `nest`, without copying."""
    cdef Column keys = new_column(nested.buffer, nested.count)
    cdef Column values = new_column(nested.buffer, nested.count)
    cdef const uint8_t* cursor
    cdef size_t row, start, size, stop
    with nogil:
        for row in range(nested.count):
            cursor = row_at(nested, row)
            size = take_varint(&cursor)
            start = cursor - nested.buffer.data
            stop = nested.spans[row].start + nested.spans[row].size
            keys.spans[row] = Span(start, size)
            values.spans[row] = Span(start + size, stop - start - size)
    return Batch(keys, values)


cdef inline uint8_t* put(uint8_t* at, const uint8_t* source, size_t size) noexcept nogil:
    copy_forward(at, source, size)
    return at + size
