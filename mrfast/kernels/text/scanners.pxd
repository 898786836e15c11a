# The byte searches of scan.h, in the form that suits this processor.

from libc.stdint cimport uint8_t, uint64_t


cdef extern from "scan.h" nogil:
    ctypedef struct Scanner:
        void (*mark_either)(const uint8_t*, size_t, uint8_t, uint8_t, uint64_t*) noexcept nogil
        void (*mark_spaces)(const uint8_t*, size_t, uint64_t*) noexcept nogil
        size_t (*ascii_prefix)(const uint8_t*, size_t) noexcept nogil
        size_t (*find)(const uint8_t*, size_t, const uint8_t*, size_t) noexcept nogil

    const Scanner* choose_scanner(bint allow_simd)
