"""Operations on decimals whose exact result is rounded, once."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mrfast.frames.kernels.vectors cimport (
    Vector, all_valid, clear_bit, int128, is_null, new_array, sized_buffer, view,
    wide_add_overflows, wide_multiply_overflows,
)
from mrfast.kernels.memory.buffer cimport Buffer

import pyarrow as pa


cpdef enum Operation:
    ADD
    MULTIPLY
    DIVIDE


cdef enum:
    MOST_DIGITS = 38


def rounded(Operation operation, left, right, kind):
    """Operands are decimal128 arrays of one length. So is the result, of type `kind`.

    Halves go away from zero, as in SQL. Rows whose intermediate values pass 128 bits are worked
    out in Python's integers.
    """
    cdef Vector a = view(left), b = view(right)
    shifts = shifts_for(operation, left.type.scale, right.type.scale, kind.scale)
    cdef bint factors_fit = max(shifts) <= MOST_DIGITS
    cdef int128[3] factors
    for place, shift in enumerate(shifts):
        factors[place] = from_python(10 ** min(shift, MOST_DIGITS))
    cdef int128 x, y, result, limit = from_python(10 ** kind.precision)
    cdef Buffer values = sized_buffer(16 * a.count), validity = all_valid(a.count)
    cdef size_t row
    for row in range(a.count):
        x, y, result = (<const int128*>a.values)[row], (<const int128*>b.values)[row], 0
        if is_null(&a, row) or is_null(&b, row):
            clear_bit(validity.data, row)
        elif operation == DIVIDE and not y:
            raise pa.ArrowInvalid("divide by zero")
        elif not (factors_fit and in_128_bits(operation, x, y, factors, &result)):
            whole = in_python(operation, to_python(x), to_python(y), shifts)
            result = from_python(whole) if abs(whole) < 10 ** kind.precision else limit
        if not -limit < result < limit:
            raise pa.ArrowInvalid(f"overflow: a result does not fit {kind}")
        (<int128*>values.data)[row] = result
    return new_array(kind, a.count, validity, [values])


def nearest_doubles(decimals):
    """Of a decimal128 array. Arrow's own cast can be off in the last bit."""
    cdef Vector vector = view(decimals)
    cdef int scale = decimals.type.scale
    cdef double divisor = float(f"1e{scale}")
    # A quotient is rounded correctly if a double holds both of its operands.
    cdef int128 number, most = <int128>1 << 53 if 0 <= scale <= 22 else 0
    cdef Buffer values = sized_buffer(8 * vector.count), validity = all_valid(vector.count)
    cdef double* doubles = <double*>values.data
    cdef size_t row
    for row in range(vector.count):
        number = (<const int128*>vector.values)[row]
        if is_null(&vector, row):
            doubles[row] = 0
            clear_bit(validity.data, row)
        elif -most <= number <= most:
            doubles[row] = <int64_t>number / divisor
        else:
            doubles[row] = float(f"{to_python(number)}e{-scale}")
    return new_array(pa.float64(), vector.count, validity, [values])


cdef tuple shifts_for(Operation operation, int left, int right, int wanted):
    """From the scales: by how many places to shift each operand up, and then the result down."""
    cdef int scale = max(left, right, wanted)
    if operation == ADD:
        return scale - left, scale - right, scale - wanted
    cdef int excess = (left + right if operation == MULTIPLY else left - right) - wanted
    return max(-excess, 0), 0, max(excess, 0)


cdef inline bint in_128_bits(
    Operation operation, int128 x, int128 y, const int128* factors, int128* result
) noexcept nogil:
    """False if they are too few."""
    cdef int128 divisor = factors[2]
    cdef bint overflowed = wide_multiply_overflows(x, factors[0], &x)
    overflowed |= wide_multiply_overflows(y, factors[1], &y)
    if operation == ADD:
        overflowed |= wide_add_overflows(x, y, &x)
    elif operation == MULTIPLY:
        overflowed |= wide_multiply_overflows(x, y, &x)
    else:
        overflowed |= wide_multiply_overflows(divisor, y, &divisor)
    cdef int128 half = divisor // 2
    overflowed |= wide_add_overflows(x, half if (x < 0) == (divisor < 0) else -half, &x)
    if not overflowed:
        result[0] = x // divisor  # C's division, towards zero
    return not overflowed


cdef object in_python(Operation operation, x, y, tuple shifts):
    x, y, divisor = x * 10 ** shifts[0], y * 10 ** shifts[1], 10 ** shifts[2]
    if operation == DIVIDE:
        divisor *= y
    else:
        x = x + y if operation == ADD else x * y
    magnitude = (abs(x) + abs(divisor) // 2) // abs(divisor)
    return magnitude if (x < 0) == (divisor < 0) else -magnitude


cdef object to_python(int128 number):
    return int.from_bytes((<char*>&number)[:16], "little", signed=True)


cdef int128 from_python(number) except? -1:
    cdef bytes data = number.to_bytes(16, "little", signed=True)
    cdef int128 result
    memcpy(&result, <char*>data, 16)
    return result
