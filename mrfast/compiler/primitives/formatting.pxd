from mrfast.compiler.machine.heap cimport Heap, Value


cdef bint write_str(Heap heap, Value value) noexcept
cdef Value to_str(Heap heap, Value value) noexcept
cdef Value percent_format(Heap heap, Value template, Value arguments) noexcept
