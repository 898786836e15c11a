"""Reads numbers, dates and times from Arrow strings, as SQL's CAST does.

Each row is read by itself, and one that cannot be read or does not fit is null. Spaces and control
characters around a value are ignored.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from mrfast.frames.kernels.scalar.calendars cimport DAY, EARLIEST, SHIFT, Timeline
from mrfast.frames.kernels.scalar.texts cimport (
    TextSpan, at_digit, read_digits, skip, skip_digits, text_at,
)
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, fits, int128, is_null, put_integer, put_null, view,
)
from mrfast.kernels.calendar cimport day_number, is_real_date

import pyarrow as pa

from mrfast.frames.kernels.scalar.calendars import TICKS_PER_SECOND


cpdef enum Fraction:
    # What happens to the digits that a type has no places for.
    REFUSE
    TRUNCATE
    ROUND  # Halves go away from zero.


cdef enum:
    MOST_DIGITS = 38
    LARGEST_EXPONENT = 1_000_000_000

cdef int128[MOST_DIGITS + 1] POWERS_OF_TEN
POWERS_OF_TEN[0] = 1
for _exponent in range(MOST_DIGITS):
    POWERS_OF_TEN[_exponent + 1] = 10 * POWERS_OF_TEN[_exponent]


def parse_numbers(texts, kind, Fraction fraction, bint exponents):
    """Parses integers of any width, or decimal128s. `exponents` allows text such as 1e3."""
    cdef Vector rows = view(texts)
    cdef ArrayBuilder out = ArrayBuilder(kind, rows.count)
    cdef int scale = kind.scale if pa.types.is_decimal128(kind) else 0
    cdef int128 number = 0
    cdef bint is_number
    cdef size_t row
    with nogil:
        for row in range(rows.count):
            is_number = read_number(trimmed(&rows, row), scale, fraction, exponents, &number)
            put_or_null(out, row, is_number, number)
    return out.finish()


cdef inline void put_or_null(ArrayBuilder out, size_t row, bint valid, int128 value) noexcept nogil:
    if valid and fits(out, value):
        put_integer(out, row, value)
    else:
        put_null(out, row)


cdef inline bint read_number(
    TextSpan text, int scale, Fraction fraction, bint exponents, int128* number
) noexcept nogil:
    """Reads the number times 10 to the power of `scale`. Returns whether the text is valid."""
    cdef bint negative = skip_sign(&text)
    cdef const uint8_t* digit = text.at
    cdef int64_t small = 0
    while at_digit(&text) and text.at - digit < 18:
        small = 10 * small + (text.at[0] - c"0")
        text.at += 1
    if text.at == text.end and text.at > digit and not scale:
        number[0] = -small if negative else small
        return True
    skip_digits(&text)
    cdef int64_t exponent = 0, whole_digits = text.at - digit
    if not whole_digits + (skip_digits(&text) if skip(&text, c".") else 0):
        return False
    cdef const uint8_t* end = text.at
    if exponents and (skip(&text, c"e") or skip(&text, c"E")):
        if not read_exponent(&text, &exponent):
            return False
    if text.at != text.end:
        return False
    cdef int128 total = 0
    cdef int64_t wanted = whole_digits + exponent + scale  # digits before the result's point
    while digit < end:
        if digit[0] != c".":
            if wanted > 0:
                if total >= POWERS_OF_TEN[MOST_DIGITS - 1]:
                    return False
                total = 10 * total + (digit[0] - c"0")
            elif fraction == REFUSE and digit[0] != c"0":
                return False
            elif fraction == ROUND and wanted == 0:
                total += digit[0] >= c"5"
            wanted -= 1
        digit += 1
    if total and wanted > 0:
        if wanted > MOST_DIGITS or total >= POWERS_OF_TEN[MOST_DIGITS - wanted]:
            return False
        total *= POWERS_OF_TEN[wanted]
    number[0] = -total if negative else total
    return True


cdef inline bint read_exponent(TextSpan* text, int64_t* exponent) noexcept nogil:
    cdef bint negative = skip_sign(text)
    if not at_digit(text):
        return False
    while at_digit(text):
        exponent[0] = min(10 * exponent[0] + (text.at[0] - c"0"), LARGEST_EXPONENT)
        text.at += 1
    if negative:
        exponent[0] = -exponent[0]
    return True


def parse_dates(texts, bint like_hive):
    """date32s from `2024-01-15`, which a space or a T and then anything may follow.

    With `like_hive`, the day or both the month and the day may be left out.
    """
    cdef Vector rows = view(texts)
    cdef ArrayBuilder out = ArrayBuilder(pa.date32(), rows.count)
    cdef TextSpan text
    cdef int64_t day = 0
    cdef bint is_date
    cdef size_t row
    with nogil:
        for row in range(rows.count):
            text = trimmed(&rows, row)
            is_date = read_date(&text, like_hive, &day)
            put_or_null(out, row, is_date, day)
    return out.finish()


def parse_timestamps(texts, kind, Timeline offsets not None, find_zone, bint like_hive):
    """Timestamps of type `kind` from a date, perhaps a time, and after that perhaps a zone.

    A time that names no zone is read in the zone that has `offsets`. `find_zone` gives the offsets
    for a zone's name, or None. Digits that are too fine for the unit are dropped.
    """
    cdef Vector rows = view(texts)
    cdef ArrayBuilder out = ArrayBuilder(kind, rows.count)
    cdef int64_t per_second = TICKS_PER_SECOND[kind.unit], day = 0, second = 0, nanosecond = 0
    cdef int64_t nanoseconds_per_tick = 1_000_000_000 // per_second
    cdef bytes last_name = b""
    cdef Timeline zone, last_zone = None
    cdef TextSpan text
    cdef int128 tick
    cdef size_t row
    for row in range(rows.count):
        text, zone, tick = trimmed(&rows, row), None, 0
        if read_date(&text, like_hive, &day) and read_time(&text, like_hive, &second, &nanosecond):
            if text.at == text.end:
                zone = offsets
            else:
                if not equals(text, last_name):
                    last_name = text.at[:text.end - text.at]
                    last_zone = find_zone(last_name.decode("latin-1").lstrip())
                zone = last_zone
        if zone is not None:
            tick = <int128>zone.instant(day * DAY + second, EARLIEST, SHIFT) * per_second
            if nanosecond:
                tick += nanosecond // nanoseconds_per_tick
        put_or_null(out, row, zone is not None, tick)
    return out.finish()


cdef inline bint read_date(TextSpan* text, bint like_hive, int64_t* number) noexcept nogil:
    """Reads a date as days since 1970. Stops at the end, or at a space or T after the day."""
    skip(text, c"+")
    cdef int year = read_digits(text, 4, 4), month = 1, day = 1
    if not (like_hive and text.at == text.end):
        month = read_digits(text, 1, 2) if skip(text, c"-") else -1
    if not (like_hive and text.at == text.end):
        day = read_digits(text, 1, 2) if skip(text, c"-") else -1
    if not is_real_date(year, month, day):
        return False
    number[0] = day_number(year, month, day)
    return text.at == text.end or text.at[0] == c" " or text.at[0] == c"T"


cdef inline bint read_time(
    TextSpan* text, bint like_hive, int64_t* of_day, int64_t* nanosecond
) noexcept nogil:
    """Reads the time that follows a date. What it leaves unread must be a zone."""
    of_day[0] = nanosecond[0] = 0
    if text.at == text.end:
        return True
    text.at += 1
    cdef int hour = read_digits(text, 1, 2), minute = 0, second = 0
    cdef bint has_seconds = False
    if skip(text, c":"):
        minute = read_digits(text, 1, 2)
        has_seconds = skip(text, c":")
    cdef int place = 100_000_000
    if has_seconds:
        second = read_digits(text, 1, 2)
        if skip(text, c"."):
            while at_digit(text):
                nanosecond[0] += (text.at[0] - c"0") * place
                place //= 10
                text.at += 1
    elif like_hive and text.at != text.end:
        return False
    of_day[0] = 3600 * hour + 60 * minute + second
    return 0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and not at_digit(text)


cdef inline TextSpan trimmed(const Vector* rows, size_t row) noexcept nogil:
    """A row's text without the blanks around it. A null gives empty text."""
    cdef TextSpan text = text_at(rows, row)
    if is_null(rows, row):
        text.end = text.at
    while text.at < text.end and is_blank(text.at[0]):
        text.at += 1
    while text.at < text.end and is_blank((text.end - 1)[0]):
        text.end -= 1
    return text


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte <= c" " or byte == 0x7f


cdef inline bint skip_sign(TextSpan* text) noexcept nogil:
    """Skips a sign if there is one, and returns whether it was a minus."""
    return not skip(text, c"+") and skip(text, c"-")


cdef inline bint equals(TextSpan text, bytes other) noexcept:
    return text.end - text.at == len(other) and not memcmp(text.at, <char*>other, len(other))
