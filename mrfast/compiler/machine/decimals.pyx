"""The text and the order of Decimals. Neither depends on the decimal context."""

from libc.string cimport memcpy

from mrfast.compiler.machine.heap cimport failed, leave

from decimal import Decimal

cdef object DECIMAL_TYPE = Decimal

TENS[0] = 1
for _power in range(1, LARGEST_POWER + 1):
    TENS[_power] = 10 * TENS[_power - 1]


cdef Value parse_decimal(const uint8_t* text, size_t size) noexcept:
    """Reads digits with an optional sign and point. Anything else is UNUSUAL."""
    cdef size_t at, start = size and (text[0] == c"-" or text[0] == c"+"), point = size
    cdef uint128 coefficient = 0
    if size > LARGEST_POWER:
        return unusual()
    for at in range(start, size):
        if <uint8_t>(text[at] - c"0") < 10:
            coefficient = 10 * coefficient + (text[at] - c"0")
        elif text[at] == c"." and point == size:
            point = at
        else:
            return unusual()
    if size == start + (point < size):
        return unusual()
    return decimal_value(Parts(coefficient, min(0, <int>point + 1 - <int>size), text[0] == c"-"))


cdef size_t put_decimal_text(uint8_t* out, Value value) noexcept:
    """Writes `str(value)` and returns its size. Returns 0 if that would have an exponent."""
    cdef Parts number = parts_of(value)
    cdef int decimals = -number.exponent, written = 0
    cdef uint8_t[LONGEST_DECIMAL] text
    cdef size_t at = LONGEST_DECIMAL
    cdef uint64_t low = number.coefficient, high = 0
    if decimals < 0 or decimals > MOST_DIGITS + 5:
        return 0
    if decimals > 6 and number.coefficient < TENS[decimals - 6]:
        return 0
    if number.coefficient >> 64:
        high, low = number.coefficient // TENS[19], number.coefficient % TENS[19]
    while low or high or written <= decimals:
        if written and written == decimals:
            at -= 1
            text[at] = c"."
        at -= 1
        text[at], low = c"0" + low % 10, low // 10
        written += 1
        if written == 19 and high:
            low, high = high, 0
    out[0] = c"-"
    memcpy(out + number.negative, text + at, LONGEST_DECIMAL - at)
    return number.negative + LONGEST_DECIMAL - at


cdef object box_decimal(Value number):
    cdef uint8_t[LONGEST_DECIMAL] text
    cdef size_t size = put_decimal_text(text, number)
    if size:
        return DECIMAL_TYPE(text[:size].decode())
    exponent, number.tag = <int16_t>number.tag, 0
    size = put_decimal_text(text, number)
    return DECIMAL_TYPE(f"{text[:size].decode()}E{exponent}")


cdef Value unbox_decimal(object number) except *:
    """Returns LEAVE for a NaN, an infinity, or a number with too many digits."""
    cdef bytes text = str(number).encode()
    cdef Value found = parse_decimal(text, len(text))
    if failed(found) and number.is_finite():
        negative, digits, exponent = number.as_tuple()
        if abs(exponent) <= LARGEST_EXPONENT:
            text = bytes([c"0" + digit for digit in digits])
            found = parse_decimal(text, len(text))
            found.flag, found.tag = negative, <int16_t>exponent
    return leave() if failed(found) else found


cdef int compare_decimals(Value a, Value b) noexcept:
    """Returns -1, 0 or 1. Either may be an int."""
    cdef Parts x = parts_of(a), y = parts_of(b)
    cdef int sign = -1 if x.negative else 1
    if x.negative != y.negative:
        return sign if x.coefficient or y.coefficient else 0
    if not lower_exponent(&x, y.exponent):
        return sign
    if not lower_exponent(&y, x.exponent):
        return -sign
    return sign * ((x.coefficient > y.coefficient) - (x.coefficient < y.coefficient))
