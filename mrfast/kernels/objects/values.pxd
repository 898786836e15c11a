from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport Buffer, advance, append_byte, reserve
from mrfast.kernels.memory.column cimport Column, look_ahead, row_at
from mrfast.kernels.memory.raw cimport load_up_to, put_varint


# A first byte below INT16 is itself the integer.
cdef enum Tag:
    INT16 = 0x80
    INT32
    INT64
    FLOAT
    NONE
    FALSE
    TRUE
    STR
    BYTES
    TUPLE
    LIST
    SET
    FROZENSET
    DICT
    DATE
    DATETIME
    WIDE_INTEGER
    REFERENCE
    INSTANCE
    PICKLE
    DECIMAL  # a size, then its str
    # The parts of these three follow as values.
    TIMEDELTA  # its microseconds
    ZONED_DATETIME  # its UTC offset in seconds, then a DATETIME
    DICT_SUBCLASS  # a DictClass, then a DICT
    # Not a value but a preface to one: a size of 4 bytes, then the pair's key as a value, then
    # a byte with the flags that the key codec returned.
    ORIGINAL_KEY


cdef enum DictClass:
    COUNTER = 1
    # The defaultdicts whose factory is int, float, list or set.
    DEFAULT_INT
    DEFAULT_FLOAT
    DEFAULT_LIST
    DEFAULT_SET


cdef struct Member:
    # Where one member of a set lies in the output. `sort_members` fills in the hash.
    size_t start
    size_t size
    uint64_t hash


cdef class Values:
    cdef Column column
    cdef size_t start
    cdef size_t stop


cdef int put_value(Buffer out, object value) except -1
cdef int put_group(Buffer out, Column column, size_t start, size_t stop) except -1
cdef int sort_members(Buffer out, Member* members, size_t count) except -1
cdef object plain_offset(object zone)
cdef object take_value(const uint8_t** cursor)
cdef Values new_values(Column column, size_t start, size_t stop)


cdef inline size_t preface_size(const uint8_t* row) noexcept nogil:
    return 5 + load_up_to(row + 1, 4) if row[0] == ORIGINAL_KEY else 0


cdef inline object value_at(Column column, size_t row):
    cdef const uint8_t* cursor = row_at(column, row)
    look_ahead(column, row)
    cursor += preface_size(cursor)
    return take_value(&cursor)


cdef inline int put_tagged(Buffer out, uint8_t tag, const void* data, size_t size) except -1 nogil:
    cdef uint8_t* at = advance(out, 1 + size)
    at[0] = tag
    memcpy(at + 1, data, size)
    return 0


cdef inline int put_header(Buffer out, uint8_t tag, size_t size) except -1 nogil:
    cdef uint8_t* at = reserve(out, 11)
    at[0] = tag
    out.size = put_varint(at + 1, size) - out.data
    return 0


cdef inline int put_integer(Buffer out, int64_t number) except -1 nogil:
    if 0 <= number < INT16:
        return append_byte(out, number)
    if number == <int16_t>number:
        return put_tagged(out, INT16, &number, 2)
    if number == <int32_t>number:
        return put_tagged(out, INT32, &number, 4)
    return put_tagged(out, INT64, &number, 8)


cdef inline int64_t take_integer(const uint8_t** cursor) noexcept nogil:
    """Reads a value whose first byte is INT64 at most."""
    cdef uint8_t tag = cursor[0][0]
    cursor[0] += 1
    if tag < INT16:
        return tag
    cdef int size = 2 << (tag - INT16)
    cdef int64_t number = <int64_t>(load_up_to(cursor[0], 8) << (64 - 8 * size)) >> (64 - 8 * size)
    cursor[0] += size
    return number
