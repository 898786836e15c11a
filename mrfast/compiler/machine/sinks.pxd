from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum Answer:
    TAKEN
    NOW_FULL
    REFUSED  # The record must go to the interpreter.


cdef class Sink:
    cdef bint holds_back

    cdef int put(self, Heap heap, Value first, Value second) except -1
    cdef bint end_record(self, bint is_slow) noexcept
    cdef size_t abandon_record(self) except -1
