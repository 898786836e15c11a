"""Views of an Arrow array's buffers for kernels, and Arrow arrays over the kernels' buffers."""

from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.buffer cimport new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, Span, new_column, new_indices, row_at
from mrfast.kernels.memory.raw cimport copy_forward

import pyarrow as pa

cdef object from_buffers = pa.Array.from_buffers, py_buffer = pa.py_buffer
cdef object UINT32 = pa.uint32(), LARGE_BINARY = pa.large_binary()
cdef set LARGE_OFFSETS = {pa.large_binary().id, pa.large_string().id}


cdef class ArrayBuilder:
    """Builds an array of a fixed-width type. Every row must be put once, in ascending order."""

    def __cinit__(self, kind, size_t count):
        cdef int128 values
        self.kind, self.count, self.width = kind, count, kind.byte_width
        self.values, self.validity = sized_buffer(count * self.width), all_valid(count)
        if pa.types.is_decimal128(kind):
            self.greatest = 0
            for _ in range(<int>kind.precision):
                self.greatest = 10 * self.greatest + 9
            self.least = -self.greatest
        else:
            values = <int128>1 << 8 * self.width
            self.least = 0 if pa.types.is_unsigned_integer(kind) else -values // 2
            self.greatest = self.least + values - 1

    cdef object finish(self, str advice=""):
        """Returns the array, or raises ArrowInvalid, ending with `advice`, after an overflow."""
        if self.overflowed:
            raise pa.ArrowInvalid(f"overflow: a result does not fit {self.kind}{advice}")
        validity = self.validity if self.has_nulls else None
        return new_array(self.kind, self.count, validity, [self.values])


def indices_as_array(Indices indices not None):
    """A uint32 array over the same memory."""
    indices.storage.size = indices.count * sizeof(uint32_t)
    return new_array(UINT32, indices.count, None, [indices.storage])


def indices_as_mask(Indices rows not None, size_t count):
    """A boolean array of `count` rows that is true at these."""
    cdef Buffer bits = sized_buffer((count + 7) // 8)
    cdef size_t index
    memset(bits.data, 0, bits.size)
    for index in range(rows.count):
        bits.data[rows.at[index] >> 3] |= 1 << (rows.at[index] & 7)
    return new_array(pa.bool_(), count, None, [bits])


def array_as_indices(array):
    """Copies a uint32 array without nulls into Indices."""
    cdef Vector vector = view(array)
    cdef Indices indices = new_indices(vector.count)
    if vector.count:
        memcpy(indices.at, vector.values, vector.count * sizeof(uint32_t))
    return indices


def column_as_array(Column column not None, Buffer validity=None):
    """A large_binary array of the rows."""
    cdef Buffer data = sized_buffer(column.nbytes), offsets = sized_buffer(8 * (column.count + 1))
    cdef int64_t* starts = <int64_t*>offsets.data
    cdef size_t row, end = 0
    with nogil:
        for row in range(column.count):
            starts[row] = end
            copy_forward(data.data + end, row_at(column, row), column.spans[row].size)
            end += column.spans[row].size
        starts[column.count] = end
    return new_array(LARGE_BINARY, column.count, validity, [offsets, data])


def array_as_column(array):
    """The rows of a string or binary array. A null's row holds anything."""
    cdef Vector vector = view(array)
    if not vector.count:
        return Column()
    cdef size_t row, start, first = start_of(&vector, 0)
    cdef Buffer data = sized_buffer(start_of(&vector, vector.count) - first)
    cdef Column column = new_column(data, vector.count)
    with nogil:
        memcpy(data.data, vector.values + first, data.size)
        for row in range(vector.count):
            start = start_of(&vector, row)
            column.spans[row] = Span(start - first, start_of(&vector, row + 1) - start)
    return column


cdef Vector view(object array) except *:
    """Points at an array's buffers, for as long as it lives. They have no padding to read into."""
    cdef list buffers = array.buffers()
    cdef Vector vector
    kind, values = array.type, buffers[len(buffers) - 1]
    vector.count, vector.first_bit = len(array), array.offset
    vector.validity = address(buffers[0]) if array.null_count else NULL
    vector.values, vector.offsets = address(values), NULL
    vector.values_size = 0 if values is None else values.size
    if len(buffers) == 3:
        vector.width = 8 if kind.id in LARGE_OFFSETS else 4
        vector.offsets = address(buffers[1]) + vector.first_bit * vector.width
    else:
        vector.width = kind.bit_width // 8
        vector.values += vector.first_bit * vector.width
        vector.values_size -= vector.first_bit * vector.width
    return vector


cdef const uint8_t* address(object buffer) except? NULL:
    return <const uint8_t*>b"" if buffer is None or not buffer.size else (
        <const uint8_t*><uintptr_t>buffer.address
    )


cdef Buffer sized_buffer(size_t size):
    cdef Buffer buffer = new_buffer(size)
    buffer.size = size
    return buffer


cdef Buffer all_valid(size_t count):
    cdef Buffer bits = sized_buffer((count + 7) // 8)
    memset(bits.data, 0xff, bits.size)
    return bits


cdef object new_array(object kind, size_t count, Buffer validity, list buffers):
    bits = None if validity is None else py_buffer(validity)
    return from_buffers(kind, count, [bits, *map(py_buffer, buffers)])
