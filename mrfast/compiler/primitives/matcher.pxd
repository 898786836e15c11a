from libc.stdint cimport int32_t, int64_t, uint8_t

from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum:
    NO_MATCH = 0
    MATCHED = 1
    GAVE_UP = 2  # The backtracking went too deep or too far.
    MOST_GROUPS = 100


cpdef enum Anchoring:
    SEARCH
    MATCH
    FULLMATCH


cdef class CharacterSet:
    cdef uint8_t narrow[256]
    cdef uint8_t** blocks
    cdef object members_in
    cdef list filled


cdef struct Atom:
    int action
    int64_t a
    int64_t b
    const uint8_t* text
    void* characters


cdef class Matcher:
    cdef Atom* nodes
    cdef list owners
    cdef uint8_t starts[256]
    cdef bint is_one_run
    cdef bint is_anchored
    cdef bint may_be_empty
    cdef readonly object pattern
    cdef size_t groups
    cdef list group_names
    cdef int text_kind


cdef int find_match(
    Heap heap, Matcher matcher, Value text, size_t start, Anchoring anchoring, bint must_advance,
    int32_t* spans,
) noexcept
