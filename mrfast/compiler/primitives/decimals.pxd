from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum Rounding:
    HALF_EVEN
    HALF_UP
    HALF_DOWN
    DOWN
    UP
    CEILING
    FLOOR
    OF_CONTEXT


cdef Value add(Heap heap, Value a, Value b, bint subtracts=*) noexcept
cdef Value multiply(Heap heap, Value a, Value b) noexcept
cdef Value divide(Heap heap, Value a, Value b) noexcept
cdef Value with_sign(Heap heap, Value number, bint negative) noexcept
cdef Value quantized(Heap heap, Value number, int exponent, Rounding rounding) noexcept
cdef Value to_integer(Value number, Rounding rounding) noexcept
cdef Value to_float(Value number) noexcept
