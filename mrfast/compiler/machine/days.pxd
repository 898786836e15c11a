# The proleptic Gregorian calendar, in the ordinals of date.toordinal().

from libc.stdint cimport int32_t, int64_t

from mrfast.compiler.machine.heap cimport DATE, DATETIME, TIMEDELTA, Value, make_value, unusual


cdef extern from *:
    const int64_t SECOND "INT64_C(1000000)"
    const int64_t DAY "INT64_C(86400000000)"

cdef enum:
    LAST_ORDINAL = 3652059
    EPOCH_ORDINAL = 719163


cdef struct Moment:
    int year
    int month
    int day
    int hour
    int minute
    int second
    int microsecond


cdef inline int64_t ordinal_of(int year, int month, int day) noexcept:
    # Years are counted from March, which puts the leap day last.
    year -= month <= 2
    month += 9 if month <= 2 else -3
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 306


cdef inline bint is_valid(Moment* at) noexcept:
    cdef bint leap = at.year % 4 == 0 and (at.year % 100 != 0 or at.year % 400 == 0)
    cdef int days = 28 + leap if at.month == 2 else 30 + ((at.month + (at.month >> 3)) & 1)
    return (
        1 <= at.year <= 9999 and 1 <= at.month <= 12 and 1 <= at.day <= days
        and 0 <= at.hour < 24 and 0 <= at.minute < 60 and 0 <= at.second < 60
        and 0 <= at.microsecond < SECOND
    )


cdef inline Value date_value(int64_t ordinal) noexcept:
    return make_value(DATE, 0, 0, 0, ordinal) if 1 <= ordinal <= LAST_ORDINAL else unusual()


cdef inline Value timedelta_value(int64_t microseconds) noexcept:
    return make_value(TIMEDELTA, 0, 0, 0, microseconds)


cdef inline Value datetime_value(Moment* at) noexcept:
    cdef int64_t clock = ((at.hour * 60 + at.minute) * 60 + at.second) * SECOND + at.microsecond
    return make_value(DATETIME, 0, 0, 0, ordinal_of(at.year, at.month, at.day) * DAY + clock)


cdef inline Value with_offset(Value moment, int32_t seconds) noexcept:
    return make_value(DATETIME, True, 0, seconds, moment.integer)


cdef inline int64_t offset_of(Value moment) noexcept:
    """A datetime's UTC offset in microseconds; 0 if it is naive."""
    return <int32_t>moment.size * SECOND


cdef inline int64_t ordinal_in(Value moment) noexcept:
    return moment.integer if moment.kind == DATE else moment.integer // DAY


cdef inline Moment moment_of(Value value) noexcept:
    """The fields of a date or a datetime."""
    cdef Moment at
    cdef unsigned days = ordinal_in(value) + 305, era = days // 146097
    days -= era * 146097
    cdef unsigned year = (days - days // 1460 + days // 36524 - days // 146096) // 365
    days -= 365 * year + year // 4 - year // 100
    cdef unsigned month = (5 * days + 2) // 153
    at.day = days - (153 * month + 2) // 5 + 1
    at.month = month + 3 if month < 10 else month - 9
    at.year = year + era * 400 + (month >= 10)
    cdef int64_t clock = 0 if value.kind == DATE else value.integer % DAY
    cdef unsigned seconds = clock // SECOND
    at.hour, at.minute, at.second = seconds // 3600, seconds // 60 % 60, seconds % 60
    at.microsecond = clock % SECOND
    return at
