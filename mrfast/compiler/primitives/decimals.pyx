"""Decimal arithmetic, in the precision and rounding of the thread's context."""

from libc.stdint cimport int16_t, int64_t
from libc.string cimport memcmp

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.decimals cimport (
    LARGEST_EXPONENT,
    LARGEST_POWER,
    MOST_DIGITS,
    TENS,
    Parts,
    decimal_value,
    lower_exponent,
    mixes_decimals,
    parse_decimal,
    parts_of,
    product_overflows,
    uint128,
)
from mrfast.compiler.machine.heap cimport define1, define3, unusual
from mrfast.compiler.machine.objects cimport give_up

import decimal

# The constants of the decimal module, in the order of Rounding.
cdef list ROUNDING_NAMES = [
    b"ROUND_" + name for name in b"HALF_EVEN HALF_UP HALF_DOWN DOWN UP CEILING FLOOR".split()
]


cdef bint covers_context(Heap heap) noexcept:
    """Reads the thread's context, unless no Python code has run since it was last read.

    Any precision is covered, but not ROUND_FLOOR, which changes the signs of zeros, nor narrow
    exponents, nor a trap on rounding.
    """
    if heap.context_checked != h.python_turns:
        heap.precision = 0
        try:
            context = decimal.getcontext()
            rounding = context.rounding.encode()
            is_strict = context.traps[decimal.Inexact] or context.traps[decimal.Rounded]
            is_narrow = context.clamp or min(context.Emax, -context.Emin) < 2 * LARGEST_EXPONENT
            if rounding in ROUNDING_NAMES[:FLOOR] and not is_strict and not is_narrow:
                heap.rounding = ROUNDING_NAMES.index(rounding)
                heap.precision = min(context.prec, MOST_DIGITS + 1)
        except BaseException as error:
            give_up(heap, error)
        heap.context_checked = h.python_turns
    return heap.precision != 0


# Rounding

cdef inline bint rounds_up(Parts kept, uint128 rest, uint128 unit, Rounding rounding) noexcept:
    """Whether to add one to a coefficient from which the fraction `rest / unit` was cut."""
    if not rest or rounding == DOWN:
        return False
    if rounding >= UP:
        return rounding == UP or kept.negative == (rounding == FLOOR)
    if rest != unit - rest:
        return rest > unit - rest
    return rounding == HALF_UP or (rounding == HALF_EVEN and kept.coefficient & 1 != 0)


cdef bint rescale(Parts* number, int exponent, Rounding rounding) noexcept:
    """Gives it that exponent. Returns False if 128 bits are too few for the work."""
    cdef int dropped = exponent - number.exponent
    if dropped <= 0:
        return lower_exponent(number, exponent)
    if dropped > LARGEST_POWER:
        return False
    cdef uint128 unit = TENS[dropped], whole = number.coefficient // unit
    cdef uint128 rest = number.coefficient - whole * unit
    number.coefficient, number.exponent = whole, exponent
    number.coefficient += rounds_up(number[0], rest, unit, rounding)
    return True


cdef inline Value if_it_fits(Heap heap, Parts number) noexcept:
    return decimal_value(number) if number.coefficient < TENS[heap.precision] else unusual()


cdef inline Value to_precision(Heap heap, Parts exact) noexcept:
    cdef int digits = heap.precision
    while digits <= LARGEST_POWER and exact.coefficient >= TENS[digits]:
        digits += 1
    if digits > heap.precision:
        if heap.precision > MOST_DIGITS:
            return unusual()
        rescale(&exact, exact.exponent + digits - heap.precision, <Rounding>heap.rounding)
    return if_it_fits(heap, exact)


cdef Value quantized(Heap heap, Value value, int exponent, Rounding rounding) noexcept:
    cdef Parts number = parts_of(value)
    if not covers_context(heap):
        return unusual()
    if rounding == OF_CONTEXT:
        rounding = <Rounding>heap.rounding
    return if_it_fits(heap, number) if rescale(&number, exponent, rounding) else unusual()


cdef Value quantize(Heap heap, Value number, Value model, Value rounding) noexcept:
    """number.quantize(model, rounding)"""
    if number.kind != h.DECIMAL or model.kind != h.DECIMAL:
        return unusual()
    if h.is_absent(rounding):
        return quantized(heap, number, <int16_t>model.tag, OF_CONTEXT)
    cdef int index
    cdef bytes name
    for index in range(len(ROUNDING_NAMES) if rounding.kind == h.STR else 0):
        name = <bytes>ROUNDING_NAMES[index]
        if len(name) == rounding.size and not memcmp(<const char*>name, rounding.text, len(name)):
            return quantized(heap, number, <int16_t>model.tag, <Rounding>index)
    return unusual()


# Operators. One operand may be an int.

cdef Value add(Heap heap, Value a, Value b, bint subtracts=False) noexcept:
    if not mixes_decimals(a, b) or not covers_context(heap):
        return unusual()
    cdef Parts x = parts_of(a), y = parts_of(b)
    y.negative ^= subtracts
    if not (lower_exponent(&x, y.exponent) and lower_exponent(&y, x.exponent)):
        return unusual()
    if x.coefficient < y.coefficient:
        x, y = y, x
    if x.negative != y.negative:
        x.coefficient -= y.coefficient
        x.negative &= x.coefficient != 0
    elif x.coefficient >> 127:
        return unusual()
    else:
        x.coefficient += y.coefficient
    return to_precision(heap, x)


cdef Value multiply(Heap heap, Value a, Value b) noexcept:
    if not mixes_decimals(a, b) or not covers_context(heap):
        return unusual()
    cdef Parts x = parts_of(a), y = parts_of(b)
    cdef uint128 product
    if product_overflows(x.coefficient, y.coefficient, &product):
        return unusual()
    return to_precision(heap, Parts(product, x.exponent + y.exponent, x.negative != y.negative))


cdef Value divide(Heap heap, Value a, Value b) noexcept:
    """Long division, which stops once it is exact or has all its digits."""
    cdef Parts x = parts_of(a), y = parts_of(b)
    if not mixes_decimals(a, b) or not y.coefficient or not covers_context(heap):
        return unusual()
    cdef uint128 digit, divisor = y.coefficient, rest = x.coefficient % divisor
    x = Parts(x.coefficient // divisor, x.exponent - y.exponent, x.negative != y.negative)
    while rest and x.coefficient < TENS[heap.precision - 1]:
        digit = 10 * rest // divisor
        rest = 10 * rest - digit * divisor
        x.coefficient = 10 * x.coefficient + digit
        x.exponent -= 1
    x.coefficient += rounds_up(x, rest, divisor, <Rounding>heap.rounding)
    return if_it_fits(heap, x)


cdef Value with_sign(Heap heap, Value number, bint negative) noexcept:
    """For `-number` and `abs(number)`, which never give a negative zero."""
    number.flag = negative and parts_of(number).coefficient != 0
    return to_precision(heap, parts_of(number)) if covers_context(heap) else unusual()


# Conversions

cdef Value new_decimal(Heap heap, Value source) noexcept:
    """Decimal(source)"""
    if source.kind == h.STR:
        return parse_decimal(source.text, source.size)
    if source.kind == h.DECIMAL or h.is_whole(source):
        return decimal_value(parts_of(source))
    return unusual()


cdef Value to_integer(Value value, Rounding rounding) noexcept:
    cdef Parts number = parts_of(value)
    if not rescale(&number, 0, rounding) or number.coefficient >> 63:
        return unusual()
    return h.integer((-1 if number.negative else 1) * <int64_t>number.coefficient)


cdef Value to_float(Value value) noexcept:
    """Where the coefficient and the power of ten are exact floats, their quotient rounds once."""
    cdef Parts number = parts_of(value)
    if number.coefficient >> 53 or not -18 <= number.exponent <= 0:
        return unusual()
    cdef double size = <double>value.integer / <int64_t>TENS[-number.exponent]
    return h.real(-size if number.negative else size)


define1("decimal.Decimal", new_decimal)
define3("quantize", quantize)
