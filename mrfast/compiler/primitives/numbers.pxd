from libc.math cimport fabs, fma, rint
from libc.stdint cimport int64_t, uint8_t

from mrfast.compiler.machine.heap cimport Value


cdef extern from * nogil:
    bint subtract_overflows "__builtin_sub_overflow"(int64_t a, int64_t b, int64_t* result)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* result)


cdef double power_of_ten(int exponent) noexcept
cdef Value parse_float(const uint8_t* text, size_t size) noexcept
cdef Value remainder(Value a, Value b) noexcept


cdef inline bint is_digit(uint8_t byte) noexcept:
    return <uint8_t>(byte - c"0") < 10


cdef inline double scaled_and_rounded(double number, double scale) noexcept:
    """The integer nearest to the exact product, ties to even. -1 if that is too large to tell."""
    cdef double product = fabs(number) * scale, nearest = rint(product), error
    if not product < 2.0 ** 51:
        return -1
    if fabs(product - nearest) != 0.5:
        return nearest
    # The product looks like a tie, but may only have been rounded to one.
    error = fma(fabs(number), scale, -product)
    return nearest if error == 0 else product + 0.5 if error > 0 else product - 0.5
