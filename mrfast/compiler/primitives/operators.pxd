from mrfast.compiler.machine.heap cimport Heap, Value


cdef Value truth(Heap heap, Value value) noexcept
