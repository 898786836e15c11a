"""Builds Arrow string arrays, a row at a time."""

from libc.stdint cimport INT32_MAX, int32_t

from mrfast.frames.kernels.vectors cimport all_valid, clear_bit, new_array, sized_buffer
from mrfast.kernels.memory.buffer cimport new_buffer

import pyarrow as pa


cdef class TextBuilder:
    """For each of `count` rows, append its bytes to `data` and then call `end_row`."""

    def __cinit__(self, size_t count):
        self.data, self.validity = new_buffer(16 * count + 1), all_valid(count)
        self.offsets = sized_buffer(sizeof(int32_t) * (count + 1))
        (<int32_t*>self.offsets.data)[0] = 0

    cdef int end_row(self, bint valid) except -1:
        if self.data.size > INT32_MAX:
            raise pa.ArrowInvalid("the results for one batch of rows take more than 2 GB")
        if not valid:
            clear_bit(self.validity.data, self.count)
        self.count += 1
        (<int32_t*>self.offsets.data)[self.count] = self.data.size
        return 0

    cdef object finish(self):
        return new_array(pa.string(), self.count, self.validity, [self.offsets, self.data])
