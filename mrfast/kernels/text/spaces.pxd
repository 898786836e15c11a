# White space in ASCII, as `bytes.isspace` defines it.

from libc.stdint cimport uint8_t


cdef inline bint is_space_byte(uint8_t byte) noexcept nogil:
    return byte <= c" " and (byte == c" " or c"\t" <= byte <= c"\r")
