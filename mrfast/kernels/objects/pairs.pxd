cimport cython
from libc.stdint cimport uint8_t

from mrfast.kernels.memory.column cimport Column, ColumnBuilder, Indices, end_row, row_at
from mrfast.kernels.objects.keys cimport take_key
from mrfast.kernels.objects.values cimport ORIGINAL_KEY, take_value


@cython.final
cdef class Writer:
    cdef ColumnBuilder keys
    cdef ColumnBuilder values
    cdef size_t nbytes

    cdef inline int add_key(self, key) except -1
    cdef inline int add_sort_part(self, part) except -1
    cdef int add_original(self, key, int flags) except -1
    cdef size_t start_original(self) except 0
    cdef int end_original(self, size_t start, int flags) except -1
    cdef inline bint end_with(self, value) except -1
    cdef object batch(self)


@cython.final
cdef class GroupBatch:
    cdef Column keys
    cdef Column values
    cdef Indices bounds
    cdef size_t sides

    cdef tuple group(self, size_t group)
    cdef size_t end_of_side(self, size_t group, size_t row, size_t side) noexcept


cdef tuple other_pair(object record)


cdef inline bint end_pair(Writer out) except -1:
    """Ends the row, and tells whether the batch is full."""
    end_row(out.keys)
    end_row(out.values)
    return out.keys.buffer.size + out.values.buffer.size + 16 * out.keys.count >= out.nbytes


cdef inline tuple as_pair(object record):
    if type(record) is tuple and len(<tuple>record) == 2:
        return <tuple>record
    return other_pair(record)


cdef inline object key_at(Column keys, Column values, size_t row):
    return key_of(keys, row, row_at(values, row))


cdef inline object key_of(Column keys, size_t row, const uint8_t* cursor):
    """`cursor` points at a value of that key, which may carry its original."""
    if cursor[0] != ORIGINAL_KEY:
        return take_key(row_at(keys, row), keys.spans[row].size)
    cursor += 5
    return take_value(&cursor)
