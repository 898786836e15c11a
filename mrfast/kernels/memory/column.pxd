from libc.stdint cimport uint8_t, uint32_t

from mrfast.kernels.memory.buffer cimport Buffer, advance
from mrfast.kernels.memory.raw cimport check_bounds, copy_forward, prefetch


cdef enum:
    # Offsets have 32 bits. A row may pass the limit of 1 GiB by its few bytes of encoding.
    LARGEST_ROW = (1 << 30) + (1 << 16)
    LARGEST_OFFSET = 0x7fffffff


cdef struct Span:
    uint32_t start
    uint32_t size


cdef class Indices:
    cdef Buffer storage
    cdef uint32_t* at
    cdef size_t count


cdef class Column:
    cdef readonly Buffer buffer
    cdef Buffer storage
    cdef Span* spans
    cdef size_t count
    # Whether all rows are known to be the same.
    cdef bint constant


cdef class ColumnBuilder:
    cdef Buffer buffer
    cdef Buffer storage
    cdef size_t count
    cdef size_t row_start

    cpdef Column finish(self)


cdef Indices new_indices(size_t count)
cdef Column new_column(Buffer buffer, size_t count)
cdef Column column_over(Buffer buffer, Buffer spans)
cdef Column copy_spans(Column column)
cdef int refuse_row(size_t size) except -1


cdef inline size_t span_end(Span span) noexcept nogil:
    return <size_t>span.start + span.size


cdef inline const uint8_t* row_at(Column column, size_t row) noexcept nogil:
    check_bounds(row < column.count and span_end(column.spans[row]) <= column.buffer.size)
    return column.buffer.data + column.spans[row].start


cdef inline void look_ahead(Column column, size_t row) noexcept nogil:
    """Prefetches a later row, since sorting leaves neighbours far apart in the buffer."""
    row += 8
    if row < column.count:
        prefetch(row_at(column, row))
        prefetch(row_at(column, row) + column.spans[row].size)


cdef inline int add_span(Buffer spans, size_t start, size_t size) except -1 nogil:
    (<Span*>advance(spans, sizeof(Span)))[0] = Span(start, size)
    return 0


cdef inline int end_row(ColumnBuilder out) except -1 nogil:
    """Makes a row of what was appended to `out.buffer` since the last one."""
    cdef size_t size = out.buffer.size - out.row_start
    if size > LARGEST_ROW or out.row_start > LARGEST_OFFSET:
        with gil:
            refuse_row(size)
    add_span(out.storage, out.row_start, size)
    out.row_start = out.buffer.size
    out.count += 1
    return 0


cdef inline int append_row(Buffer out, Column column, size_t row) except -1 nogil:
    cdef size_t size = column.spans[row].size
    copy_forward(advance(out, size), row_at(column, row), size)
    return 0


cdef inline int copy_row(ColumnBuilder out, Column column, size_t row) except -1 nogil:
    append_row(out.buffer, column, row)
    return end_row(out)
