from mrfast.compiler.machine.heap cimport Heap, Value


cdef class Sink:
    cdef bint holds_back

    cdef bint put(self, Heap heap, Value first, Value second) except -1
    cdef bint end_record(self, bint is_slow) noexcept
    cdef size_t abandon_record(self) except -1
