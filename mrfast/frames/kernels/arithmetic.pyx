"""The arithmetic that pyarrow lacks: Python's `/`, `//`, `%` and comparisons, and long decimals.

pyarrow refuses any operation whose result might have more than 38 digits. These refuse only a
result that does.
"""

cimport cython
from libc.math cimport copysign, fmod, ldexp
from libc.stdint cimport int64_t, uint64_t

from mrfast.frames.kernels.vectors cimport (
    Vector, all_valid, clear_bit, int128, is_null, new_array, sized_buffer, view,
    wide_add_overflows, wide_multiply_overflows,
)
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport leading_zeros

import pyarrow as pa


cpdef enum Operation:
    ADD
    SUBTRACT
    MULTIPLY
    FLOOR_DIVIDE
    MODULO


def calculate(Operation operation, left, right, size_t count, kind):
    """Operands are int64 or decimal128 arrays, with `count` rows or with one for all.

    The result is of type `kind`: int64, or a decimal128 of the scale that the operation gives.
    """
    cdef Vector a = view(left), b = view(right)
    cdef int a_scale = scale_of(left.type), b_scale = scale_of(right.type)
    cdef int scale = max(a_scale, b_scale)
    cdef int128 a_factor = 1 if operation == MULTIPLY else power_of_ten(scale - a_scale)
    cdef int128 b_factor = 1 if operation == MULTIPLY else power_of_ten(scale - b_scale)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef NumberArrayBuilder out = NumberArrayBuilder(kind, count)
    cdef int128 x, y
    cdef bint overflowed = False
    for row in range(count):
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            out.put_null(row)
            continue
        x, y = integer_at(&a, row * a_step), integer_at(&b, row * b_step)
        if a_factor != b_factor:
            overflowed |= multiply_overflows(x, a_factor, &x)
            overflowed |= multiply_overflows(y, b_factor, &y)
        if operation == MULTIPLY:
            overflowed |= multiply_overflows(x, y, &x)
        elif operation <= SUBTRACT:
            overflowed |= wide_add_overflows(x, y if operation == ADD else -y, &x)
        elif not y:
            raise pa.ArrowInvalid("divide by zero")
        elif not overflowed:
            x = floor_divide(x, y) if operation == FLOOR_DIVIDE else x - floor_divide(x, y) * y
        out.put(row, x)
    return out.finish(overflowed)


def retyped(array, kind):
    """The same digits as an int64 or a decimal128, whatever the scale, if they fit."""
    cdef Vector vector = view(array)
    cdef NumberArrayBuilder out = NumberArrayBuilder(kind, vector.count)
    cdef size_t row
    for row in range(vector.count):
        if is_null(&vector, row):
            out.put_null(row)
        else:
            out.put(row, integer_at(&vector, row))
    return out.finish(False)


def float_modulo(left, right, size_t count):
    """Python's `%` on float64 arrays, with `count` rows or with one for all."""
    cdef Vector a = view(left), b = view(right)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef Buffer values = sized_buffer(8 * count), validity = all_valid(count)
    cdef double divisor, rest
    for row in range(count):
        rest = 0
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            clear_bit(validity.data, row)
        else:
            divisor = (<const double*>b.values)[row * b_step]
            if not divisor:
                raise pa.ArrowInvalid("divide by zero")
            rest = fmod((<const double*>a.values)[row * a_step], divisor)
            if not rest:
                rest = copysign(0, divisor)
            elif (rest < 0) != (divisor < 0):
                rest += divisor
        (<double*>values.data)[row] = rest
    return new_array(pa.float64(), count, validity, [values])


def true_divide(left, right, size_t count):
    """Python's `/` on integers: the exact quotient, rounded once.

    Operands are int64 or decimal128 arrays of at most 64 bits a value, as for `calculate`.
    """
    cdef Vector a = view(left), b = view(right)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef Buffer values = sized_buffer(8 * count), validity = all_valid(count)
    cdef double* quotients = <double*>values.data
    cdef int128 divisor
    for row in range(count):
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            quotients[row] = 0
            clear_bit(validity.data, row)
            continue
        divisor = integer_at(&b, row * b_step)
        if not divisor:
            raise pa.ArrowInvalid("divide by zero")
        quotients[row] = nearest_quotient(integer_at(&a, row * a_step), divisor)
    return new_array(pa.float64(), count, validity, [values])


cdef inline double nearest_quotient(int128 x, int128 y) noexcept nogil:
    cdef double sign = -1 if (x < 0) != (y < 0) else 1
    x, y = -x if x < 0 else x, -y if y < 0 else y
    if not x or not (x | y) >> 53:
        return sign * (<double><int64_t>x / <int64_t>y)
    # The quotient gets more bits than a double has, and its last one marks a remainder.
    cdef int shift = 63 + leading_zeros(<uint64_t>x)
    x <<= shift
    cdef int128 quotient = x // y
    return sign * ldexp(<double>(quotient | (quotient * y != x)), -shift)


def compare_with_floats(integers, floats, size_t count):
    """A float64 with the sign of each exact difference, or NaN, as Python would compare them.

    `integers` is an int64 or decimal128 array, and `floats` a float64 one, as for `calculate`.
    """
    cdef Vector a = view(integers), b = view(floats)
    cdef size_t row, a_step = a.count == count, b_step = b.count == count
    cdef Buffer values = sized_buffer(8 * count), validity = all_valid(count)
    cdef double* signs = <double*>values.data
    cdef int128 x
    cdef double y
    for row in range(count):
        if is_null(&a, row * a_step) or is_null(&b, row * b_step):
            signs[row] = 0
            clear_bit(validity.data, row)
            continue
        x, y = integer_at(&a, row * a_step), (<const double*>b.values)[row * b_step]
        # Rounding keeps the order, so only a tie needs a closer look.
        signs[row] = (<double><int64_t>x if x == <int64_t>x else <double>x) - y
        if not signs[row]:
            signs[row] = <int64_t>(x > <int128>y) - (x < <int128>y)
    return new_array(pa.float64(), count, validity, [values])


@cython.final
cdef class NumberArrayBuilder:
    cdef object kind
    cdef Buffer values, validity
    cdef size_t count
    cdef bint wide, has_nulls, overflowed
    cdef int128 least, greatest

    def __cinit__(self, kind, size_t count):
        self.kind, self.count, self.wide = kind, count, kind.bit_width == 128
        self.values, self.validity = sized_buffer(count * kind.byte_width), all_valid(count)
        self.greatest = (power_of_ten(kind.precision) if self.wide else <int128>1 << 63) - 1
        self.least = -self.greatest - (not self.wide)

    cdef inline void put(self, size_t row, int128 value) noexcept:
        self.overflowed |= (value < self.least) | (value > self.greatest)
        if self.wide:
            (<int128*>self.values.data)[row] = value
        else:
            (<int64_t*>self.values.data)[row] = value

    cdef inline void put_null(self, size_t row) noexcept:
        self.put(row, 0)
        self.has_nulls = True
        clear_bit(self.validity.data, row)

    cdef object finish(self, bint overflowed):
        if overflowed or self.overflowed:
            raise pa.ArrowInvalid(f"overflow: a result does not fit {self.kind}")
        validity = self.validity if self.has_nulls else None
        return new_array(self.kind, self.count, validity, [self.values])


cdef inline int128 integer_at(const Vector* vector, size_t row) noexcept nogil:
    if vector.width == 8:
        return (<const int64_t*>vector.values)[row]
    return (<const int128*>vector.values)[row]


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


cdef int128 power_of_ten(int exponent) except 0:
    if exponent > 38:
        raise pa.ArrowInvalid("overflow: the operands' scales are too far apart")
    return 10 * power_of_ten(exponent - 1) if exponent else 1
