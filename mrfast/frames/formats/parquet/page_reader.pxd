from libc.stdint cimport int64_t, uint8_t

from mrfast.kernels.memory.buffer cimport Buffer


# The numbers that Parquet gives to kinds of page, and to encodings.
cdef enum:
    DATA_PAGE = 0
    DICTIONARY_PAGE = 2
    DATA_PAGE_V2 = 3
    PLAIN = 0
    PLAIN_DICTIONARY = 2
    RLE = 3
    RLE_DICTIONARY = 8


cdef class Page:
    cdef int64_t kind, encoding, level_encoding, checksum
    cdef int64_t definition_bytes
    cdef bint is_compressed, has_checksum
    cdef readonly int64_t value_count, size, stored_size, start, repetition_bytes


cdef class PageReader:
    cdef object source, compression
    cdef Buffer window
    cdef bint has_words
    cdef int64_t window_start, position, end, read_ahead

    cpdef Page next_page(self)
    cpdef append_content(self, Page page, Buffer out)
    cdef const uint8_t* stored(self, int64_t start, int64_t size) except NULL
    cdef int64_t fetch(self, int64_t start, int64_t size) except -1
