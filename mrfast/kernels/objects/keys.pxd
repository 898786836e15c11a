from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer


# What a key's bytes fail to capture. The `put_` functions return these flags.
cdef enum:
    ALTERED = 1  # Decoding would give back another object, such as 1 for True.
    UNSORTABLE = 2  # Some part has its own __lt__. Equal bytes still mean equal keys.


cdef int put_key(Buffer out, object key) except -1
cdef int put_key_part(Buffer out, object key) except -1
cdef int put_descending(Buffer out, object key) except -1
cdef int require_sortable(int flags, object key) except -1

cdef object take_key(const uint8_t* data, size_t size)
