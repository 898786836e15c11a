from libc.stdint cimport uint8_t

from .buffer cimport Buffer


# Each returns whether decoding would give back something other than the key that went in.
cdef bint put_key(Buffer out, object key) except -1
cdef bint put_key_part(Buffer out, object key) except -1
cdef bint put_descending(Buffer out, object key) except -1

cdef object take_key(const uint8_t* data, size_t size)
