from libc.stdint cimport int32_t, int64_t


cdef enum:
    DAY = 86_400  # in seconds


cpdef enum Choice:
    EARLIEST
    LATEST
    SHIFT
    RAISE


cdef struct Day:
    int32_t before
    int32_t after
    int32_t change  # The second of the day at which `after` begins; 0 until the day is looked up.


cdef class Timeline:
    cdef object _value_at
    cdef Day* _days
    cdef int32_t _constant

    cdef int64_t at(self, int64_t second) except? -1
    cdef int64_t instant(self, int64_t wall, Choice ambiguous, Choice nonexistent) except? -1
    cdef void _look_up(self, int64_t start, Day* day) except *
    cdef int64_t _change_between(self, int64_t low, int64_t high) except? -1
