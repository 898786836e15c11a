# The proleptic Gregorian calendar. A day's number counts the days since 1970-01-01.

from libc.stdint cimport int64_t


cdef enum:
    DAYS_IN_400_YEARS = 146_097  # After these the calendar repeats, weekdays included.


cdef inline int64_t floor_divide(int64_t number, int64_t divisor) noexcept nogil:
    """Divides by a positive number, rounding down."""
    return number // divisor - (number % divisor < 0)


cdef inline int days_in_month(int64_t year, int month) noexcept nogil:
    if month == 2:
        return 28 + (year % 4 == 0 and (year % 100 != 0 or year % 400 == 0))
    return 30 + ((month + (month >> 3)) & 1)


cdef inline bint is_real_date(int64_t year, int month, int day) noexcept nogil:
    """Whether there is such a day, in the year 1 or later."""
    return year >= 1 and 1 <= month <= 12 and 1 <= day <= days_in_month(year, month)


cdef inline int64_t day_number(int64_t year, int month, int day) noexcept nogil:
    """Returns a date's number. Years are counted from March, which puts a leap day last."""
    year -= month <= 2
    cdef int64_t centuries = floor_divide(year, 100)
    cdef int64_t leap_days = (year >> 2) - centuries + (centuries >> 2)
    return 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469


cdef inline void split_date(int64_t number, int64_t* year, int* month, int* day) noexcept nogil:
    """The inverse of `day_number`. Time is counted in quarters of a day, from a 1st of March."""
    cdef int64_t quarters = 4 * (number + 719_468) + 3
    cdef int64_t century = floor_divide(quarters, DAYS_IN_400_YEARS)
    cdef int in_century = (quarters - century * DAYS_IN_400_YEARS) | 3
    cdef int fifths = 5 * (in_century % 1461 // 4) + 2
    month[0], day[0] = (fifths // 153 + 2) % 12 + 1, fifths % 153 // 5 + 1
    year[0] = 100 * century + in_century // 1461 + (month[0] <= 2)
