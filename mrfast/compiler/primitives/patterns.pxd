from mrfast.compiler.machine.heap cimport Heap, Value


cdef Value group_text(Heap heap, Value match, Value group) noexcept
