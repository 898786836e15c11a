from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer


cdef enum:
    # Each step decodes and encodes the whole state, so a larger one is better off as an object.
    LARGEST_ENCODED_STATE = 256


cdef class FoldStep:
    cdef Buffer result
    cdef size_t steps

    cdef void resume(self) noexcept
    cdef bint step(self, const uint8_t* state, const uint8_t* value) except -1
    cdef bint adopt(self, object state) except -1
