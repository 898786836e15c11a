from libc.stdint cimport uint8_t

from mrfast.kernels.memory.column cimport Column, row_at
from mrfast.kernels.objects.keys cimport take_key
from mrfast.kernels.objects.values cimport ORIGINAL_KEY, take_value


cdef tuple other_pair(object record)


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
