"""Arithmetic that pyarrow lacks: Python's `/`, `//`, `%` and comparisons, and long decimals.

pyarrow refuses any operation whose result might have more than 38 digits. These functions refuse
only a result that does. An operand has `count` rows, or one row that is used for all of them.
"""

from libc.math cimport copysign, fmod, ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, fits, int128, integer_at, is_null, put_double, put_integer, put_null,
    view, wide_add_overflows, wide_multiply_overflows,
)
from mrfast.kernels.memory.raw cimport leading_zeros

import pyarrow as pa


cpdef enum Arithmetic:
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    FLOOR_DIVIDE
    MODULO


cdef enum:
    MOST_DIGITS = 38
    WORD_DIGITS = 18

cdef object TOO_LARGE = 10 ** <object>MOST_DIGITS


# Computes one float from row `i` of one operand and row `j` of the other.
ctypedef double (*FloatOperation)(const Vector* a, size_t i, const Vector* b, size_t j) except? -1


def calculate(Arithmetic operation, left, right, size_t count, kind):
    """Applies an operation to int64 or decimal128 arrays, giving `kind`, which is either type.

    The exact result is rounded once to the scale of `kind`, with halves away from zero as in SQL.
    Rows whose intermediate values need more than 128 bits are computed with Python's integers.
    """
    cdef Vector a = view(left), b = view(right)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef ArrayBuilder out = ArrayBuilder(kind, count)
    shifts = shifts_for(operation, scale_of(left.type), scale_of(right.type), scale_of(kind))
    cdef bint factors_fit = max(shifts) <= MOST_DIGITS
    cdef int128 x, y, result = 0
    cdef int128[3] factors
    for place, shift in enumerate(shifts):
        factors[place] = from_python(10 ** shift)
    cdef bint is_done = (
        operation <= MULTIPLY
        and a.width == b.width == out.width == 16
        and max(shifts) <= (0 if operation == MULTIPLY else WORD_DIGITS)
        and not shifts[2]
        and in_64_bits(operation, a, b, factors, out)
    )
    for row in range(0 if is_done and not (a.validity or b.validity) else count):
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            put_null(out, row)
        elif not is_done:
            x, y = integer_at(&a, row * a_step), integer_at(&b, row * b_step)
            if operation >= DIVIDE and not y:
                raise pa.ArrowInvalid("divide by zero")
            if not (factors_fit and in_128_bits(operation, x, y, factors, &result)):
                result = from_python(in_python(operation, to_python(x), to_python(y), shifts))
            put_integer(out, row, result)
    return out.finish()


def retyped(array, kind):
    """Stores the same digits as an int64 or a decimal128 of any scale. Raises on overflow."""
    cdef Vector vector = view(array)
    cdef ArrayBuilder out = ArrayBuilder(kind, vector.count)
    cdef size_t row
    if kind == pa.int64() and vector.width == 16 and not vector.validity:
        out.overflowed = narrow(<const int64_t*>vector.values, <int64_t*>out.values.data, out.count)
        return out.finish()
    for row in range(vector.count):
        if is_null(&vector, row):
            put_null(out, row)
        else:
            put_integer(out, row, integer_at(&vector, row))
    return out.finish()


cdef inline bint narrow(const int64_t* halves, int64_t* out, size_t count) noexcept nogil:
    """Keeps the low half of each 128-bit integer. Returns whether that changed any."""
    cdef int64_t lost = 0
    cdef size_t row
    for row in range(count):
        out[row] = halves[2 * row]
        lost |= halves[2 * row + 1] ^ (halves[2 * row] >> 63)
    return lost != 0


def nearest_doubles(decimals):
    """Converts decimal128 values to the nearest float64. Arrow's cast can be one bit off."""
    cdef Vector vector = view(decimals)
    cdef int scale = decimals.type.scale
    cdef double divisor = float(f"1e{scale}")
    # A quotient is rounded correctly if a double holds both of its operands.
    cdef int128 number, most = <int128>1 << 53 if 0 <= scale <= 22 else 0
    cdef ArrayBuilder out = ArrayBuilder(pa.float64(), vector.count)
    cdef size_t row
    for row in range(vector.count):
        number = integer_at(&vector, row)
        if is_null(&vector, row):
            put_null(out, row)
        elif -most <= number <= most:
            put_double(out, row, <int64_t>number / divisor)
        else:
            put_double(out, row, float(f"{to_python(number)}e{-scale}"))
    return out.finish()


def float_modulo(left, right, size_t count):
    """Python's `%` on float64 arrays."""
    return to_floats(floor_mod, left, right, count)


def true_divide(left, right, size_t count):
    """Python's `/` on int64 or decimal128 arrays whose values have at most 64 bits."""
    return to_floats(nearest_quotient, left, right, count)


def compare_with_floats(integers, floats, size_t count):
    """Compares an int64 or decimal128 array with a float64 array exactly, as Python would.

    Each result is a float64 with the sign of the difference, or NaN.
    """
    return to_floats(comparison, integers, floats, count)


cdef inline object to_floats(FloatOperation operation, left, right, size_t count):
    cdef Vector a = view(left), b = view(right)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef ArrayBuilder out = ArrayBuilder(pa.float64(), count)
    for row in range(count):
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            put_null(out, row)
        else:
            put_double(out, row, operation(&a, row * a_step, &b, row * b_step))
    return out.finish()


cdef inline double floor_mod(const Vector* a, size_t i, const Vector* b, size_t j) except? -1:
    cdef double divisor = (<const double*>b.values)[j]
    if not divisor:
        raise pa.ArrowInvalid("divide by zero")
    cdef double rest = fmod((<const double*>a.values)[i], divisor)
    if not rest:
        return copysign(0, divisor)
    return rest + divisor if (rest < 0) != (divisor < 0) else rest


cdef inline double nearest_quotient(
    const Vector* a, size_t i, const Vector* b, size_t j
) except? -1:
    """The exact quotient, rounded once."""
    cdef int128 x = integer_at(a, i), y = integer_at(b, j)
    if not y:
        raise pa.ArrowInvalid("divide by zero")
    cdef double sign = -1 if (x < 0) != (y < 0) else 1
    x, y = -x if x < 0 else x, -y if y < 0 else y
    if not x or not (x | y) >> 53:
        return sign * (<double><int64_t>x / <int64_t>y)
    # The quotient gets more bits than a double has, and its last one marks a remainder.
    cdef int shift = 63 + leading_zeros(<uint64_t>x)
    x <<= shift
    cdef int128 quotient = x // y
    return sign * ldexp(<double>(quotient | (quotient * y != x)), -shift)


cdef inline double comparison(const Vector* a, size_t i, const Vector* b, size_t j) except? -1:
    cdef int128 x = integer_at(a, i)
    cdef double y = (<const double*>b.values)[j]
    cdef double difference = (<double><int64_t>x if x == <int64_t>x else <double>x) - y
    # Rounding `x` keeps the order, so only a tie has to be checked in integers.
    return difference if difference else <int64_t>(x > <int128>y) - (x < <int128>y)


cdef tuple shifts_for(Arithmetic operation, int left, int right, int wanted):
    """From the three scales: the places to shift each operand up, and then the result down."""
    cdef int scale = max(left, right, wanted)
    if operation != MULTIPLY and operation != DIVIDE:
        return scale - left, scale - right, 0 if operation == FLOOR_DIVIDE else scale - wanted
    cdef int excess = (left + right if operation == MULTIPLY else left - right) - wanted
    return max(-excess, 0), 0, max(excess, 0)


cdef bint in_64_bits(
    Arithmetic operation, Vector a, Vector b, const int128* factors, ArrayBuilder out
) noexcept nogil:
    """Adds, subtracts or multiplies whole arrays of decimals, using only the low half of each.

    Returns False unless every operand fits in that half, and every result is sure to fit its type.
    """
    cdef const int64_t* x = <const int64_t*>a.values
    cdef const int64_t* y = <const int64_t*>b.values
    cdef size_t row, count = out.count
    cdef size_t x_step = 2 * (a.count == count), y_step = 2 * (b.count == count)
    cdef int64_t lost = 0, x_factor = factors[0]
    cdef int64_t y_factor = -factors[1] if operation == SUBTRACT else factors[1]
    cdef int64_t x_bits = 0, y_bits = 0
    cdef int64_t* halves = <int64_t*>out.values.data
    cdef int128 result
    for row in range(count):
        lost |= x[1] ^ x[0] >> 63 | y[1] ^ y[0] >> 63
        x_bits, y_bits = x_bits | x[0] ^ x[1], y_bits | y[0] ^ y[1]
        if operation == MULTIPLY:
            result = <int128>x[0] * y[0]
        else:
            result = <int128>x[0] * x_factor + <int128>y[0] * y_factor
        store_halves(halves + 2 * row, result)
        x, y = x + x_step, y + y_step
    if lost:
        return False
    cdef int128 x_most = <int128>x_bits + 1, y_most = <int128>y_bits + 1
    if operation == MULTIPLY:
        return fits(out, x_most * y_most)
    return fits(out, x_most * factors[0] + y_most * factors[1])


cdef inline void store_halves(int64_t* halves, int128 value) noexcept nogil:
    """A plain store goes through the stack to a vector register, which stalls the loop."""
    (<volatile int64_t*>halves)[0] = value
    (<volatile int64_t*>halves)[1] = value >> 64


cdef inline bint in_128_bits(
    Arithmetic operation, int128 x, int128 y, const int128* factors, int128* result
) noexcept nogil:
    """Computes one row. Returns False if an intermediate value does not fit in 128 bits."""
    cdef int128 half, divisor = factors[2]
    cdef bint overflowed = False
    if factors[0] != 1 or factors[1] != 1:
        overflowed = multiply_overflows(x, factors[0], &x) | multiply_overflows(y, factors[1], &y)
    if operation == MULTIPLY:
        overflowed |= multiply_overflows(x, y, &x)
    elif operation <= SUBTRACT:
        overflowed |= wide_add_overflows(x, y if operation == ADD else -y, &x)
    elif operation == DIVIDE:
        overflowed |= multiply_overflows(divisor, y, &divisor)
    elif not overflowed:
        x = floor_divide(x, y) if operation == FLOOR_DIVIDE else x - floor_divide(x, y) * y
    if divisor != 1 and not overflowed:
        # C's division goes towards zero, so half of the divisor is first added away from zero.
        half = divisor // 2
        overflowed = wide_add_overflows(x, half if (x < 0) == (divisor < 0) else -half, &x)
        x //= divisor
    result[0] = x
    return not overflowed


cdef object in_python(Arithmetic operation, x, y, tuple shifts):
    """Computes one row as `in_128_bits` does, but with integers of any size."""
    x, y, divisor = x * 10 ** shifts[0], y * 10 ** shifts[1], 10 ** shifts[2]
    if operation == DIVIDE:
        divisor *= y
    elif operation > DIVIDE:
        x = x // y if operation == FLOOR_DIVIDE else x % y
    else:
        x = x * y if operation == MULTIPLY else x + y if operation == ADD else x - y
    magnitude = (abs(x) + abs(divisor) // 2) // abs(divisor)
    return magnitude if (x < 0) == (divisor < 0) else -magnitude


cdef inline bint multiply_overflows(int128 x, int128 y, int128* product) noexcept nogil:
    if x == <int64_t>x and y == <int64_t>y:
        product[0] = <int128><int64_t>x * <int64_t>y
        return False
    return wide_multiply_overflows(x, y, product)


cdef inline int128 floor_divide(int128 x, int128 y) noexcept nogil:
    cdef int128 quotient = x // y
    return quotient - ((quotient * y != x) & ((x < 0) != (y < 0)))


cdef int scale_of(object kind) except? -1:
    return kind.scale if kind.bit_width == 128 else 0


cdef object to_python(int128 number):
    return int.from_bytes((<char*>&number)[:16], "little", signed=True)


cdef int128 from_python(number) except? -1:
    """Clamps to one more than the largest decimal, which no result type holds."""
    cdef bytes data = max(-TOO_LARGE, min(number, TOO_LARGE)).to_bytes(16, "little", signed=True)
    cdef int128 result
    memcpy(&result, <char*>data, 16)
    return result
