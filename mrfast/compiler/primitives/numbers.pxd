from libc.math cimport fabs, fma, rint
from libc.stdint cimport int64_t, uint8_t, uint64_t

from mrfast.compiler.machine.heap cimport Heap, Value, extend_text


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


cdef inline void write_digits(Heap heap, uint64_t number, size_t least) noexcept:
    """Writes a number with at least so many digits."""
    cdef size_t at, size = 1
    cdef uint64_t limit = 10
    while number >= limit and size < 19:
        size += 1
        limit *= 10
    size = max(size, least)
    cdef uint8_t* digits = extend_text(heap, size)
    for at in range(size if digits else 0):
        digits[size - 1 - at] = c"0" + number % 10
        number //= 10
