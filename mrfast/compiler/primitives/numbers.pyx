"""int and float: parsing, rounding, division, sums, and the math module."""

from cpython.object cimport PyObject
from cpython.version cimport PY_VERSION_HEX
from libc cimport math as m
from libc.stdint cimport INT64_MIN, uint64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.raw cimport add_overflows

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport (
    Heap,
    as_real,
    define1,
    define2,
    failed,
    integer,
    is_number,
    is_whole,
    real,
    unusual,
)
from mrfast.compiler.machine.iteration cimport Iterator, iterate, next_item
from mrfast.compiler.primitives cimport decimals


cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, PyObject* overflow_error)

cdef double TWO_TO_53 = 2.0 ** 53, TWO_TO_63 = 2.0 ** 63
cdef double[23] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
]


cdef double power_of_ten(int exponent) noexcept:
    """For exponents from 0 to 22, whose powers are exact."""
    return POWERS_OF_TEN[exponent]


# Conversions

cdef Value to_int(Heap heap, Value value) noexcept:
    """int(value)"""
    if not h.is_text(value):
        return truncate(heap, value)
    value = without_spaces(value)
    cdef size_t at = value.size and (value.text[0] == c"-" or value.text[0] == c"+")
    cdef int64_t number = 0
    if not 0 < value.size - at <= 18:
        return unusual()
    for at in range(at, value.size):
        if not is_digit(value.text[at]):
            return unusual()
        number = 10 * number + (value.text[at] - c"0")
    return integer(-number if value.text[0] == c"-" else number)


cdef Value to_float(Heap heap, Value value) noexcept:
    """float(value)"""
    if value.kind == h.DECIMAL:
        return decimals.to_float(value)
    if not h.is_text(value):
        return real(as_real(value)) if is_number(value) else unusual()
    value = without_spaces(value)
    return parse_float(value.text, value.size)


cdef inline Value without_spaces(Value text) noexcept:
    cdef size_t start = 0, stop = text.size
    while start < stop and text.text[start] == c" ":
        start += 1
    while start < stop and text.text[stop - 1] == c" ":
        stop -= 1
    return h.substring(text, start, stop)


cdef Value parse_float(const uint8_t* text, size_t size) noexcept:
    """Reads digits with an optional sign, point and exponent. Anything else is UNUSUAL."""
    cdef size_t at = size and (text[0] == c"-" or text[0] == c"+"), digits = 0, places = 0
    cdef uint64_t mantissa = 0
    cdef bint has_point = False
    cdef char copy[64]
    while at < size:
        if is_digit(text[at]):
            mantissa = 10 * mantissa + (text[at] - c"0")
            digits += 1
            places += has_point
        elif text[at] == c"." and not has_point:
            has_point = True
        else:
            break
        at += 1
    if not digits or size >= sizeof(copy):
        return unusual()
    if at == size and digits <= 19 and mantissa <= <uint64_t>1 << 53:
        # Both numbers are exact, so their quotient is rounded once, as it must be.
        return real((-1.0 if text[0] == c"-" else 1.0) * (mantissa / POWERS_OF_TEN[places]))
    if at < size:
        if text[at] | 0x20 != c"e":
            return unusual()
        at += 1 + (at + 1 < size and (text[at + 1] == c"-" or text[at + 1] == c"+"))
        if at == size:
            return unusual()
        for at in range(at, size):
            if not is_digit(text[at]):
                return unusual()
    memcpy(copy, text, size)
    copy[size] = 0
    return real(PyOS_string_to_double(copy, NULL, NULL))


cdef inline Value whole_part(Value number, double rounded, decimals.Rounding rounding) noexcept:
    """`rounded` is the answer for a float, and `rounding` gives it for a Decimal."""
    if number.kind == h.DECIMAL:
        return decimals.to_integer(number, rounding)
    if is_whole(number):
        return integer(number.integer)
    if number.kind == h.FLOAT and -TWO_TO_63 < rounded < TWO_TO_63:
        return integer(<int64_t>rounded)
    return unusual()


cdef Value to_index(Heap heap, Value number) noexcept:
    """operator.index(number)"""
    return number if number.kind == h.INT else unusual()


cdef Value truncate(Heap heap, Value number) noexcept:
    return whole_part(number, number.real, decimals.DOWN)


cdef Value floor(Heap heap, Value number) noexcept:
    return whole_part(number, m.floor(number.real), decimals.FLOOR)


cdef Value ceil(Heap heap, Value number) noexcept:
    return whole_part(number, m.ceil(number.real), decimals.CEILING)


cdef Value round_number(Heap heap, Value number, Value digits) noexcept:
    """round(number, digits)"""
    if h.is_absent(digits):
        return whole_part(number, rint(number.real), decimals.HALF_EVEN)
    if digits.kind != h.INT or not 0 <= digits.integer <= 22:
        return unusual()
    if number.kind == h.DECIMAL:
        return decimals.quantized(heap, number, -digits.integer, decimals.OF_CONTEXT)
    if number.kind != h.FLOAT:
        return number if number.kind == h.INT else unusual()
    cdef double scale = POWERS_OF_TEN[digits.integer]
    cdef double scaled = scaled_and_rounded(number.real, scale)
    return unusual() if scaled < 0 else real(m.copysign(scaled / scale, number.real))


# Operators that only numbers have. The others are in operators.pyx.

cdef Value negate(Heap heap, Value number) noexcept:
    if number.kind == h.FLOAT:
        return real(-number.real)
    if number.kind == h.DECIMAL:
        return decimals.with_sign(heap, number, not number.flag)
    return (
        integer(-number.integer) if is_whole(number) and number.integer != INT64_MIN else unusual()
    )


cdef Value absolute(Heap heap, Value number) noexcept:
    if number.kind == h.FLOAT:
        return real(fabs(number.real))
    if number.kind == h.DECIMAL:
        return decimals.with_sign(heap, number, False)
    if not is_whole(number):
        return unusual()
    return negate(heap, number) if number.integer < 0 else integer(number.integer)


cdef Value divide(Heap heap, Value a, Value b) noexcept:
    if not (is_number(a) and is_number(b)):
        return decimals.divide(heap, a, b)
    if as_real(b) == 0:
        return unusual()
    if is_whole(a) and is_whole(b) and max(fabs(as_real(a)), fabs(as_real(b))) >= TWO_TO_53:
        return unusual()  # Python divides before it rounds.
    return real(as_real(a) / as_real(b))


cdef Value floor_divide(Heap heap, Value a, Value b) noexcept:
    cdef Value rest = remainder(a, b)
    if rest.kind == h.INT:
        return integer(a.integer // b.integer - (rest.integer and (a.integer ^ b.integer) < 0))
    if failed(rest) or not (as_real(a) > 0 and as_real(b) > 0):
        return unusual()
    cdef double quotient = (as_real(a) - rest.real) / as_real(b), below = m.floor(quotient)
    return real(below + (quotient - below > 0.5))


cdef Value remainder(Value a, Value b) noexcept:
    """a % b, which has the sign of b."""
    cdef int64_t whole
    if is_whole(a) and is_whole(b):
        if b.integer == 0 or b.integer == -1:
            return unusual()
        whole = a.integer % b.integer
        return integer(whole + b.integer if whole and (whole ^ b.integer) < 0 else whole)
    if not (is_number(a) and is_number(b)):
        return unusual()
    cdef double divisor = as_real(b), rest = m.fmod(as_real(a), divisor)
    if rest == 0:
        return real(m.copysign(0, divisor))
    return finite(rest + divisor if (rest < 0) != (divisor < 0) else rest)


cdef Value power(Heap heap, Value base, Value exponent) noexcept:
    cdef int64_t result = 1
    if not (is_whole(base) and is_whole(exponent)):
        return real_power(heap, base, exponent)
    if not 0 <= exponent.integer < 64:
        return unusual()
    for _ in range(exponent.integer):
        if multiply_overflows(result, base.integer, &result):
            return unusual()
    return integer(result)


cdef Value shift_left(Heap heap, Value a, Value b) noexcept:
    cdef int64_t result
    if not (is_whole(a) and is_whole(b) and 0 <= b.integer < 63):
        return unusual()
    if multiply_overflows(a.integer, <int64_t>1 << b.integer, &result):
        return unusual()
    return integer(result)


cdef Value shift_right(Heap heap, Value a, Value b) noexcept:
    if not (is_whole(a) and is_whole(b) and b.integer >= 0):
        return unusual()
    return integer(a.integer >> min(b.integer, 63))


# sum(), which from Python 3.12 keeps the rounding error of floats and adds it at the end.
# A running sum is a private pair of the total and that error.

cdef Value start_sum(Heap heap, Value start) noexcept:
    if h.INT <= start.kind <= h.FLOAT or start.kind == h.DECIMAL:
        return h.new_pair(heap, start, real(0))
    return unusual()


cdef inline Value add_to_sum(Heap heap, Value running, Value term) noexcept:
    cdef Value* total = running.items
    cdef double before = total.real, added = as_real(term)
    if not is_number(term) or total.kind == h.DECIMAL:
        total[0] = decimals.add(heap, total[0], term)
        return total[0] if failed(total[0]) else running
    if total.kind == h.INT:
        if term.kind == h.FLOAT:
            total[0] = real(<double>total.integer + added)
        elif add_overflows(total.integer, term.integer, &total.integer):
            return unusual()
        return running
    total.real = before + added
    if PY_VERSION_HEX >= (0x030c0000 if term.kind == h.FLOAT else 0x030e0000):
        if fabs(before) >= fabs(added):
            running.items[1].real += (before - total.real) + added
        else:
            running.items[1].real += (added - total.real) + before
    return running


cdef Value finish_sum(Heap heap, Value running) noexcept:
    cdef double error = running.items[1].real
    return real(running.items[0].real + error) if error and m.isfinite(error) else running.items[0]


cdef Value sum_of(Heap heap, Value iterable, Value start) noexcept:
    """sum(iterable, start)"""
    cdef Value term, running = start_sum(heap, integer(0) if start.kind == h.MISSING else start)
    cdef Value terms = iterate(heap, iterable)
    if failed(terms):
        return terms
    while not failed(running):
        term = next_item(heap, <Iterator*>terms.pointer)
        if term.kind == h.MISSING:
            return finish_sum(heap, running)
        running = add_to_sum(heap, running, term)
    return running


# The math module calls the same C functions. It differs only where a result is not finite.

cdef inline Value finite(double result) noexcept:
    return real(result) if m.isfinite(result) else unusual()


cdef inline double argument(Value number) noexcept:
    return as_real(number) if is_number(number) else m.NAN


cdef Value real_power(Heap heap, Value base, Value exponent) noexcept:
    if not (m.isfinite(argument(base)) and m.isfinite(argument(exponent))):
        return unusual()
    return finite(m.pow(as_real(base), as_real(exponent)))


cdef Value sqrt(Heap heap, Value x) noexcept:
    return finite(m.sqrt(argument(x)))


cdef Value exp(Heap heap, Value x) noexcept:
    return finite(m.exp(argument(x)))


cdef Value log(Heap heap, Value x) noexcept:
    return finite(m.log(argument(x)))


cdef Value log2(Heap heap, Value x) noexcept:
    return finite(m.log2(argument(x)))


cdef Value log10(Heap heap, Value x) noexcept:
    return finite(m.log10(argument(x)))


cdef Value sin(Heap heap, Value x) noexcept:
    return finite(m.sin(argument(x)))


cdef Value cos(Heap heap, Value x) noexcept:
    return finite(m.cos(argument(x)))


cdef Value asin(Heap heap, Value x) noexcept:
    return finite(m.asin(argument(x)))


cdef Value atan2(Heap heap, Value y, Value x) noexcept:
    if not m.isfinite(argument(x) * argument(y)) or as_real(y) == 0:
        return unusual()
    return finite(m.atan2(as_real(y), as_real(x)))


cdef Value radians(Heap heap, Value x) noexcept:
    return finite(argument(x) * (m.M_PI / 180.0))


cdef Value is_nan(Heap heap, Value x) noexcept:
    return h.boolean(m.isnan(as_real(x))) if is_number(x) else unusual()


define1("int", to_int)
define1("operator.index", to_index)
define1("float", to_float)
define2("round", round_number)
define1("neg", negate)
define1("abs", absolute)
define2("truediv", divide)
define2("floordiv", floor_divide)
define2("pow", power)
define2("lshift", shift_left)
define2("rshift", shift_right)
define2("sum", sum_of)
define1("start_sum", start_sum)
define2("add_to_sum", add_to_sum)
define1("finish_sum", finish_sum)
define1("math.trunc", truncate)
define1("math.floor", floor)
define1("math.ceil", ceil)
define2("math.pow", real_power)
define1("math.sqrt", sqrt)
define1("math.exp", exp)
define1("math.log", log)
define1("math.log2", log2)
define1("math.log10", log10)
define1("math.sin", sin)
define1("math.cos", cos)
define1("math.asin", asin)
define2("math.atan2", atan2)
define1("math.radians", radians)
define1("math.isnan", is_nan)
