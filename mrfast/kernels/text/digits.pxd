# Writes integers in decimal, eight digits at a time.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, reserve
from mrfast.kernels.memory.raw cimport store64, trailing_zeros


cdef enum:
    LONGEST_INTEGER = 20
    EIGHT_DIGITS = 100_000_000


cdef inline int append_decimal(Buffer out, int64_t number) except -1 nogil:
    out.size = put_decimal(reserve(out, LONGEST_INTEGER), number) - out.data
    return 0


cdef inline uint8_t* put_decimal(uint8_t* at, int64_t number) noexcept nogil:
    """Writes a number, and perhaps 8 bytes after it. Returns its end."""
    at[0] = c"-"
    return put_digits(at + (number < 0), -<uint64_t>number if number < 0 else <uint64_t>number)


cdef inline uint8_t* put_digits(uint8_t* at, uint64_t number) noexcept nogil:
    if number >= EIGHT_DIGITS:
        at = put_digits(at, number // EIGHT_DIGITS)
        store64(at, in_ascii(digits_of(number % EIGHT_DIGITS)))
        return at + 8
    cdef uint64_t digits = digits_of(number)
    cdef int unused = trailing_zeros(digits | <uint64_t>1 << 56) // 8
    store64(at, in_ascii(digits) >> 8 * unused)
    return at + 8 - unused


cdef inline uint64_t digits_of(uint64_t number) noexcept nogil:
    """The eight decimal digits of a number, one in each byte, split in three parallel steps."""
    cdef uint64_t fours = number // 10_000 | number % 10_000 << 32
    cdef uint64_t hundreds = fours * 10_486 >> 20 & <uint64_t>0x7f_0000_007f
    cdef uint64_t twos = hundreds | (fours - 100 * hundreds) << 16
    cdef uint64_t tens = twos * 103 >> 10 & <uint64_t>0x000f_000f_000f_000f
    return tens | (twos - 10 * tens) << 8


cdef inline uint64_t in_ascii(uint64_t digits) noexcept nogil:
    return digits + <uint64_t>0x3030_3030_3030_3030
