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


cdef inline int64_t floor_divide(int64_t number, int64_t divisor) noexcept nogil:
    """The divisor is positive."""
    return number // divisor - (number % divisor < 0)


cdef inline int days_in_month(int64_t year, int month) noexcept nogil:
    if month == 2:
        return 28 + (year % 4 == 0 and (year % 100 != 0 or year % 400 == 0))
    return 30 + ((month + (month >> 3)) & 1)


cdef inline int64_t day_number(int64_t year, int month, int day) noexcept nogil:
    """Days since 1970-01-01. Years are counted from March, which puts a leap day last."""
    year -= month <= 2
    cdef int64_t centuries = floor_divide(year, 100)
    cdef int64_t leap_days = (year >> 2) - centuries + (centuries >> 2)
    return 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
