from libc.stdint cimport uint8_t, uint32_t

from .buffer cimport Buffer


cdef extern from *:
    """
    typedef struct { uint32_t start, size : 31, quoted : 1; } Cell;
    """
    # Its bytes leave out its quotes. One that is empty and not quoted is null.
    ctypedef struct Cell:
        uint32_t start
        uint32_t size
        uint32_t quoted


cdef class Cells:
    cdef Buffer source
    cdef Buffer storage  # `width` Cells for each row
    cdef size_t width
    cdef size_t count
    cdef bint owns_source

    cdef uint8_t* writable(self) except NULL
    cdef const Cell* column(self, size_t index) except NULL


cdef Cells new_cells(Buffer source, size_t width)


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10
