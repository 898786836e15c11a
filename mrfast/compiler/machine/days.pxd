# The machine's dates and times, which count in the ordinals of date.toordinal().

from libc.stdint cimport int32_t, int64_t

from mrfast.compiler.machine.heap cimport DATE, DATETIME, TIMEDELTA, Value, make_value, unusual
from mrfast.kernels.calendar cimport day_number, is_real_date, split_date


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
    return day_number(year, month, day) + EPOCH_ORDINAL


cdef inline bint is_valid(Moment* at) noexcept:
    return (
        at.year <= 9999 and is_real_date(at.year, at.month, at.day)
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
    cdef int64_t year
    split_date(ordinal_in(value) - EPOCH_ORDINAL, &year, &at.month, &at.day)
    at.year = year
    cdef int64_t clock = 0 if value.kind == DATE else value.integer % DAY
    cdef unsigned seconds = clock // SECOND
    at.hour, at.minute, at.second = seconds // 3600, seconds // 60 % 60, seconds % 60
    at.microsecond = clock % SECOND
    return at
