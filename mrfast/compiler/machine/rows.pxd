from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum Loaded:
    NO_MORE
    LOADED
    UNFIT  # The record has no value in the machine.


cdef class Rows:
    cdef size_t row
    cdef size_t count
    cdef readonly bint are_pairs

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1
    cdef object record(self, size_t row)
