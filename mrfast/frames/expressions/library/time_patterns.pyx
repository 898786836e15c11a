"""Writes and reads times by a Java pattern, which `java_times` has split into parts.

A part is literal bytes, or a pair: a pattern letter's code, and how often the letter is repeated.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from mrfast.frames.kernels.scalar.calendars cimport DAY
from mrfast.frames.kernels.scalar.texts cimport (
    TextSpan, TextBuilder, at_digit, read_digits, skip, text_at,
)
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, integer_at, is_null, put_integer, put_null, view,
)
from mrfast.kernels.calendar cimport day_number, is_real_date
from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte
from mrfast.kernels.text.digits cimport append_decimal

cdef enum:
    UNSET = -1

cdef list MONTHS = (
    b"January February March April May June July August September October November December"
).split()
cdef list WEEKDAYS = b"Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
cdef list HALVES = [b"AM", b"PM"]


def format_times(list parts not None, dict fields not None, clocks):
    """Writes a text for each row of `clocks` that is not null.

    `fields` has an int64 array of values for each letter's code.
    """
    cdef Vector rows = view(clocks)
    cdef Vector[128] columns
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef uint8_t letter
    cdef int width
    cdef size_t row
    for letter in fields:
        columns[letter] = view(fields[letter])
    for row in range(rows.count):
        if not is_null(&rows, row):
            for part in parts:
                if type(part) is bytes:
                    append(out.data, <char*>part, len(<bytes>part))
                else:
                    letter, width = <tuple>part
                    write_field(out.data, letter, width, integer_at(&columns[letter], row))
        out.end_row(not is_null(&rows, row))
    return out.finish()


cdef int write_field(Buffer out, uint8_t letter, int width, int64_t value) except -1:
    cdef bytes name
    if letter in b"XxZ":
        return write_offset(out, letter, width, value)
    if letter in b"aE" or (letter == c"M" and width > 2):
        name = HALVES[value] if letter == c"a" else (
            WEEKDAYS[value] if letter == c"E" else MONTHS[value - 1]
        )
        return append(out, <char*>name, len(name) if width > 3 else min(len(name), 3))
    if letter == c"S":
        for _ in range(9 - width):
            value //= 10
    elif letter == c"y" and width == 2:
        value = llabs(value) % 100
    elif value < 0:
        append_byte(out, c"-")
    return write_number(out, llabs(value), width)


cdef inline int write_number(Buffer out, int64_t value, int width) except -1:
    """Writes a number that is not negative, with zeros before it to fill the width."""
    cdef int64_t least = 1
    for _ in range(1, width):
        least *= 10
        if value < least:
            append_byte(out, c"0")
    return append_decimal(out, value)


cdef int write_offset(Buffer out, uint8_t letter, int width, int64_t seconds) except -1:
    cdef int64_t minutes = llabs(seconds) // 60
    if letter == c"X" and not minutes:
        return append_byte(out, c"Z")
    append_byte(out, c"-" if seconds < 0 else c"+")
    write_number(out, minutes // 60, 2)
    if letter != c"Z" and width == 3:
        append_byte(out, c":")
    if letter == c"Z" or width > 1 or minutes % 60:
        write_number(out, minutes % 60, 2)
    return 0


def parse_times(texts, list parts not None, kind):
    """Timestamps in microseconds, of type `kind`. Text that does not fit the pattern gives null."""
    cdef Vector rows = view(texts)
    cdef ArrayBuilder out = ArrayBuilder(kind, rows.count)
    cdef int[128] fields  # by letter
    cdef int64_t tick = 0
    cdef size_t row
    for row in range(rows.count):
        memset(fields, UNSET, sizeof(fields))
        if (
            not is_null(&rows, row)
            and read_parts(text_at(&rows, row), parts, fields)
            and resolve(fields, &tick)
        ):
            put_integer(out, row, tick)
        else:
            put_null(out, row)
    return out.finish()


cdef bint read_parts(TextSpan text, list parts, int* fields) except -1:
    cdef uint8_t letter
    cdef int width, value
    for part in parts:
        if type(part) is bytes:
            if not skip_word(&text, <bytes>part, len(<bytes>part)):
                return False
            continue
        letter, width = <tuple>part
        value = read_field(&text, letter, width)
        letter = c"Z" if letter in b"Xx" else letter
        if value == UNSET or fields[letter] not in (UNSET, value):
            return False
        fields[letter] = value
    return text.at == text.end


cdef int read_field(TextSpan* text, uint8_t letter, int width) except -2:
    """Returns a field's value, which is never negative, or UNSET."""
    cdef const uint8_t* start = text.at
    cdef int value
    if letter in b"XxZ":
        return read_offset(text, letter, width)
    if letter == c"a":
        return read_name(text, HALVES, 2)
    if letter == c"M" and width > 2:
        value = read_name(text, MONTHS, 3 if width == 3 else 9)
        return UNSET if value == UNSET else value + 1
    if letter == c"S":
        value = read_digits(text, 1, width)
        for _ in range(0 if value == UNSET else 9 - (text.at - start)):
            value *= 10
        return value
    if letter == c"y" and width == 2:
        value = read_digits(text, 2, 2)
        return UNSET if value == UNSET else 2000 + value
    return read_digits(text, width, 4 if letter == c"y" else 3 if letter == c"D" else 2)


cdef int read_name(TextSpan* text, list names, Py_ssize_t longest) except -2:
    cdef int index
    for index in range(len(names)):
        if skip_word(text, <bytes>names[index], min(len(<bytes>names[index]), longest)):
            return index
    return UNSET


cdef int read_offset(TextSpan* text, uint8_t letter, int width) noexcept:
    """Returns the offset in seconds plus one day, so that it is positive."""
    if letter == c"X" and skip_word(text, b"Z", 1):
        return DAY
    cdef int sign = 1 if skip(text, c"+") else -1 if skip(text, c"-") else 0
    cdef int hours = read_digits(text, 2, 2), minutes = 0
    if letter != c"Z" and width == 3 and not skip(text, c":"):
        return UNSET
    if letter == c"Z" or width > 1 or at_digit(text):
        minutes = read_digits(text, 2, 2)
    if not (sign and hours >= 0 and 0 <= minutes < 60 and 60 * hours + minutes <= 18 * 60):
        return UNSET
    return DAY + sign * 60 * (60 * hours + minutes)


cdef inline bint skip_word(TextSpan* text, const uint8_t* word, Py_ssize_t size) noexcept nogil:
    """Passes over a word if it is next, in either ASCII case."""
    cdef Py_ssize_t place
    if text.end - text.at < size:
        return False
    for place in range(size):
        if lower(text.at[place]) != lower(word[place]):
            return False
    text.at += size
    return True


cdef inline uint8_t lower(uint8_t byte) noexcept nogil:
    return byte | 0x20 if c"A" <= byte <= c"Z" else byte


cdef inline int field(const int* fields, uint8_t letter, int default) noexcept nogil:
    return default if fields[letter] == UNSET else fields[letter]


cdef bint resolve(const int* fields, int64_t* tick) noexcept nogil:
    """Combines the fields into microseconds since 1970. Returns whether they make a valid time."""
    cdef int year = field(fields, c"y", 1970), month = field(fields, c"M", 1)
    cdef int day = field(fields, c"d", 1), clock_hour = field(fields, c"h", 12)
    if not is_real_date(year, month, day):
        return False
    cdef int64_t days = day_number(year, month, day) + field(fields, c"D", 1) - 1
    cdef int hour = field(fields, c"H", clock_hour % 12 + 12 * field(fields, c"a", 0))
    cdef int minute = field(fields, c"m", 0), second = field(fields, c"s", 0)
    cdef int offset = field(fields, c"Z", DAY) - DAY
    tick[0] = days * DAY + 3600 * hour + 60 * minute + second - offset
    tick[0] = tick[0] * 1_000_000 + field(fields, c"S", 0) // 1000
    return (
        day_number(year, 1, 1) <= days < day_number(year + 1, 1, 1)
        and 1 <= clock_hour <= 12
        and hour < 24
        and field(fields, c"a", hour // 12) == hour // 12
        and minute < 60
        and second < 60
    )
