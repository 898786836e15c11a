# The machine's Decimals: finite numbers of up to 28 digits, which is the default precision.

from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t

from mrfast.compiler.machine.heap cimport DECIMAL, Value, is_whole, make_value, unusual


cdef extern from * nogil:
    ctypedef unsigned long long uint128 "__uint128_t"
    bint product_overflows "__builtin_mul_overflow"(uint128 a, uint128 b, uint128* product)


cdef enum:
    MOST_DIGITS = 28
    LARGEST_EXPONENT = 1000  # Far from where the default context would overflow.
    LARGEST_POWER = 38  # of ten, in 128 bits
    LONGEST_DECIMAL = 40  # characters from `put_decimal_text`


cdef struct Parts:
    uint128 coefficient
    int exponent
    bint negative


cdef uint128[LARGEST_POWER + 1] TENS

cdef Value parse_decimal(const uint8_t* text, size_t size) noexcept
cdef size_t put_decimal_text(uint8_t* out, Value number) noexcept
cdef object box_decimal(Value number)
cdef Value unbox_decimal(object number) except *
cdef int compare_decimals(Value a, Value b) noexcept


cdef inline bint mixes_decimals(Value a, Value b) noexcept:
    """Whether one is a Decimal, and the other is a Decimal or an int."""
    if a.kind == DECIMAL:
        return b.kind == DECIMAL or is_whole(b)
    return b.kind == DECIMAL and is_whole(a)


cdef inline Parts parts_of(Value number) noexcept:
    """Takes a Decimal or an int apart."""
    cdef uint64_t low = number.integer
    if number.kind == DECIMAL:
        return Parts(<uint128>number.size << 64 | low, <int16_t>number.tag, number.flag)
    return Parts(-low if number.integer < 0 else low, 0, number.integer < 0)


cdef inline Value decimal_value(Parts number) noexcept:
    """The Decimal with these parts, or UNUSUAL if the machine cannot hold it."""
    cdef uint128 coefficient = number.coefficient
    if coefficient >= TENS[<int>MOST_DIGITS]:
        return unusual()
    if not -LARGEST_EXPONENT <= number.exponent <= LARGEST_EXPONENT:
        return unusual()
    return make_value(
        DECIMAL, number.negative, number.exponent, coefficient >> 64, <int64_t>coefficient
    )


cdef inline bint lower_exponent(Parts* number, int exponent) noexcept:
    """Adds zeros until the exponent is no more than that. Returns False if they do not fit."""
    cdef int zeros = number.exponent - exponent
    if zeros <= 0:
        return True
    number.exponent = exponent
    return not number.coefficient or zeros <= LARGEST_POWER and not product_overflows(
        number.coefficient, TENS[zeros], &number.coefficient
    )
