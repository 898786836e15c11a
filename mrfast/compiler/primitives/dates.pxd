from libc.stdint cimport int64_t, uint8_t

from mrfast.compiler.machine.heap cimport Heap, Value


cdef Value moved(Value moment, Value span, int sign) noexcept
cdef Value elapsed(Value later, Value earlier) noexcept
cdef Value field(Value owner, int64_t number) noexcept
cdef bint write_iso(Heap heap, Value moment, uint8_t separator) noexcept
