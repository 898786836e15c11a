# Integers as Java's DataOutput and Hadoop's WritableUtils write them. Reads check their bounds.

from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, append_byte
from mrfast.kernels.memory.column cimport Column, row_at
from mrfast.kernels.memory.raw cimport leading_zeros, load64, store64, swap_bytes


# The unread part of a range of a Buffer.
cdef struct Unread:
    const uint8_t* at
    const uint8_t* end


cdef inline Unread over_row(Column column, size_t row) noexcept nogil:
    cdef const uint8_t* at = row_at(column, row)
    return Unread(at, at + column.spans[row].size)


cdef inline const uint8_t* take_bytes(Unread* cursor, int64_t size) except NULL:
    if not 0 <= size <= cursor.end - cursor.at:
        raise EOFError("a length is negative, or goes past the end of its data")
    cursor.at += size
    return cursor.at - size


cdef inline int64_t take_fixed(Unread* cursor, int size) except? -1:
    """Reads a signed, big-endian integer of 1 to 8 bytes."""
    return <int64_t>swap_bytes(load64(take_bytes(cursor, size))) >> (64 - 8 * size)


cdef inline int64_t take_vlong(Unread* cursor) except? -1:
    """Reads an integer of variable length. Its first byte is itself, or gives its sign and size."""
    cdef int first = <int8_t>take_bytes(cursor, 1)[0]
    if first >= -112:
        return first
    cdef int size = (-120 if first < -120 else -112) - first
    cdef uint64_t magnitude = swap_bytes(load64(take_bytes(cursor, size))) >> (64 - 8 * size)
    return ~magnitude if first < -120 else magnitude


cdef inline int expect_end(Unread* cursor) except -1:
    if cursor.at != cursor.end:
        raise EOFError("a length falls short of the end of its data")
    return 0


cdef inline int put_fixed(Buffer out, uint64_t number, int size) except -1:
    store64(advance(out, size), swap_bytes(number << (64 - 8 * size)))
    return 0


cdef inline int put_vlong(Buffer out, int64_t number) except -1:
    if -112 <= number <= 127:
        return append_byte(out, <uint8_t>number)
    cdef uint64_t magnitude = ~number if number < 0 else number
    cdef int size = 8 - leading_zeros(magnitude) // 8
    append_byte(out, <uint8_t>((-120 if number < 0 else -112) - size))
    return put_fixed(out, magnitude, size)
