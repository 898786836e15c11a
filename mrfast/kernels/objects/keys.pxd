from libc.stdint cimport int64_t, uint8_t

from mrfast.kernels.memory.buffer cimport Buffer


cdef enum KeyTag:
    END = 0x00
    NONE = 0x01
    STR = 0x02
    NUMBER = 0xf5
    BYTES
    TUPLE
    LIST
    FROZENSET
    MEMBER
    DESCENDING


cdef enum:
    ESCAPE = 0x01
    # The first three of key_forms.Family.
    DATE_FAMILY = 1
    DATETIME_FAMILY
    AWARE_DATETIME_FAMILY


# What a key's bytes fail to capture. The `put_` functions return these flags.
cdef enum:
    ALTERED = 1  # Decoding would give back another object, such as 1 for True.
    UNSORTABLE = 2  # Some part has its own __lt__. Equal bytes still mean equal keys.


cdef int put_key(Buffer out, object key) except -1
cdef int put_key_part(Buffer out, object key) except -1
cdef int put_descending(Buffer out, object key) except -1
cdef int put_integer_key(Buffer out, int64_t integer) except -1
cdef int put_float_key(Buffer out, double number) except -1
cdef int put_time_key(Buffer out, uint8_t family, int64_t count) except -1
cdef int put_escaped(Buffer out, uint8_t tag, const uint8_t* data, size_t size) except -1
cdef int require_sortable(int flags, object key) except -1

cdef object take_key(const uint8_t* data, size_t size)
cdef double leading_double(const uint8_t* number) noexcept


cdef inline bint needs_lead(const uint8_t* text, size_t size) noexcept nogil:
    """A zero before the empty str keeps it from None, and so those that start with one get one."""
    return not size or not text[0]


cdef inline void invert(uint8_t* data, size_t size) noexcept:
    cdef size_t at
    for at in range(size):
        data[at] = ~data[at]
