"""Rewrites numbers and dates, as people spell them, into the standard text that pyarrow parses.

A value that is not in the given spelling is copied as it is.
"""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from mrfast.frames.kernels.scalar.texts cimport (
    TextSpan, TextBuilder, append_text, at_digit, read_digits, skip, skip_digits, text_at,
)
from mrfast.frames.kernels.vectors cimport Vector, is_null, view
from mrfast.kernels.calendar cimport days_in_month, is_real_date
from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte, new_buffer, reserve

ACCOUNTING = "()"
"""The mark that stands for negative numbers written as (5) or 5-."""

cdef enum:
    MOST_MARKS = 63  # Each has a bit, and so does ACCOUNTING.


cdef struct Marks:
    uint8_t decimal
    int separators  # Those between thousands come first, and then the units.
    int count
    TextSpan[MOST_MARKS] texts
    uint64_t used


def standard_numbers(texts, str decimal, tuple thousands, tuple units, bint accounting):
    """Rewrites numbers such as -1.234,5 € as -1234.5. Returns them, and the marks that they used.

    A number may have one of the `thousands` separators, and one of the `units` on either side.
    With `accounting`, (5) and 5- are negative.
    """
    cdef list names = [*thousands, *units], encoded = [name.encode() for name in names]
    if len(names) > MOST_MARKS:
        raise ValueError("there are too many units")
    cdef Marks marks
    marks.decimal, marks.separators, marks.count = ord(decimal), len(thousands), len(names)
    for index, mark in enumerate(encoded):
        marks.texts[index] = TextSpan(<bytes>mark, <const uint8_t*><bytes>mark + len(mark))
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef Buffer scratch = new_buffer(64)
    cdef uint64_t used = 0
    cdef TextSpan text
    cdef size_t row, start
    for row in range(rows.count):
        text, start, marks.used = text_at(&rows, row), out.data.size, 0
        if is_null(&rows, row):
            pass
        elif write_number(out.data, in_ascii(text, scratch), &marks, accounting):
            used |= marks.used
        else:
            out.data.size = start
            if marks.decimal != c"." and memchr(text.at, c".", text.end - text.at):
                append_byte(out.data, c"?")  # Or else 1.5 would pass for a number.
            append_text(out.data, text)
        out.end_row(not is_null(&rows, row))
    seen = {name for bit, name in enumerate([*names, ACCOUNTING]) if (<object>used) >> bit & 1}
    return out.finish(), seen


cdef inline TextSpan in_ascii(TextSpan text, Buffer scratch) except *:
    """A copy of the text, with ASCII for the typographic minus and for full-width characters."""
    cdef uint8_t* first = reserve(scratch, text.end - text.at + 1)
    cdef uint8_t* at = first
    cdef int code
    while text.at < text.end:
        code = 0
        if text.at[0] >> 4 == 0xE and text.end - text.at > 2:
            code = (text.at[0] & 0xF) << 12 | (text.at[1] & 0x3F) << 6 | text.at[2] & 0x3F
        if code == 0x2212 or 0xFF01 <= code <= 0xFF5E:
            at[0], text.at = c"-" if code == 0x2212 else code - 0xFEE0, text.at + 3
        else:
            at[0], text.at = text.at[0], text.at + 1
        at += 1
    return TextSpan(first, at)


cdef inline bint write_number(Buffer out, TextSpan text, Marks* marks, bint accounting) except -1:
    """Appends the plain form of a number. Returns False, perhaps halfway, for other text."""
    cdef bint brackets = accounting and skip(&text, c"("), minus = skip(&text, c"-")
    cdef bint has_unit = not at_digit(&text) and skip_unit(&text, marks)
    if has_unit:
        skip_space(&text)
        brackets = brackets or accounting and skip(&text, c"(")
        minus = minus or skip(&text, c"-")
    cdef bint last_minus = accounting and text.at < text.end and (text.end - 1)[0] == c"-"
    if brackets and (text.at == text.end or (text.end - 1)[0] != c")"):
        return False
    if brackets or last_minus:
        text.end -= 1
        marks.used |= <uint64_t>1 << marks.count
    if minus or brackets or last_minus:
        append_byte(out, c"-")
    elif skip(&text, c"+"):
        append_byte(out, c"+")
    if minus + brackets + last_minus > 1 or not write_digits(out, &text, marks):
        return False
    if text.at < text.end and not has_unit:
        skip_space(&text)
        skip_unit(&text, marks)
    return text.at == text.end


cdef inline bint write_digits(Buffer out, TextSpan* text, Marks* marks) except -1:
    """Copies a number without its thousands separators, and with a point as its decimal mark."""
    cdef const uint8_t* first = text.at
    cdef size_t count = copy_digits(out, text)
    cdef int index
    for index in range(marks.separators if 0 < count <= 3 and first[0] != c"0" else 0):
        while at_group(text[0], marks.texts[index]):
            skip_text(text, marks.texts[index])
            count += copy_digits(out, text)
            marks.used |= <uint64_t>1 << index
        if count > 3:
            break
    if skip(text, marks.decimal):
        append_byte(out, c".")
        if marks.decimal != c"." and not at_digit(text):
            return False
        count += copy_digits(out, text)
    cdef TextSpan exponent = text[0]
    if skip(&exponent, c"e") or skip(&exponent, c"E"):
        skip(&exponent, c"-") or skip(&exponent, c"+")
        if skip_digits(&exponent):
            append(out, text.at, exponent.at - text.at)
            text.at = exponent.at
    return count > 0


cdef inline size_t copy_digits(Buffer out, TextSpan* text) except? 0:
    cdef size_t count = skip_digits(text)
    append(out, text.at - count, count)
    return count


cdef inline bint at_group(TextSpan text, TextSpan separator) noexcept:
    return skip_text(&text, separator) and skip_digits(&text) == 3


cdef inline bint skip_unit(TextSpan* text, Marks* marks) noexcept:
    """Passes over the first unit that is next. So `min` must be listed before `m`."""
    cdef int index
    for index in range(marks.separators, marks.count):
        if skip_text(text, marks.texts[index]):
            marks.used |= <uint64_t>1 << index
            return True
    return False


cdef inline bint skip_space(TextSpan* text) noexcept:
    """Passes over a space, which may be one of the two that do not break."""
    return (
        skip(text, c" ") or skip_bytes(text, b"\xc2\xa0", 2) or skip_bytes(text, b"\xe2\x80\xaf", 3)
    )


cdef inline bint skip_text(TextSpan* text, TextSpan sought) noexcept:
    return skip_bytes(text, sought.at, sought.end - sought.at)


cdef inline bint skip_bytes(TextSpan* text, const uint8_t* word, Py_ssize_t size) noexcept:
    if text.end - text.at < size or text.at[0] != word[0] or memcmp(text.at, word, size):
        return False
    text.at += size
    return True


cdef struct Moment:
    int year, month, day, day_of_year, hour, minute, second
    int half  # 0 for AM, 1 for PM, and -1 on a clock of 24 hours
    bint has_time
    TextSpan fraction, zone


cdef const char* MONTHS = (
    b"january february march april may june july august september october november december "
)
cdef const char* WEEKDAYS = b"monday tuesday wednesday thursday friday saturday sunday "


def iso_dates(texts, bytes format):
    """Rewrites the dates and times that are in a strptime format as ISO 8601.

    If the format has no time of day, a value may still end with one, such as `2:05 PM`.
    """
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef Moment moment
    cdef TextSpan text
    cdef size_t row
    for row in range(rows.count):
        text = text_at(&rows, row)
        moment = Moment(
            1900, 1, 1, 0, 0, 0, 0, -1, False, TextSpan(NULL, NULL), TextSpan(NULL, NULL)
        )
        if read_format(&text, format, &moment) and read_rest(text, &moment) and settle(&moment):
            write_moment(out.data, &moment)
        else:
            append_text(out.data, text_at(&rows, row))
        out.end_row(not is_null(&rows, row))
    return out.finish()


cdef inline bint read_rest(TextSpan text, Moment* moment) noexcept:
    """Reads the time of day that may follow a date. Returns whether the text is at its end."""
    if text.at == text.end or moment.has_time:
        return text.at == text.end
    skip(&text, c",")
    if not (read_format(&text, b" ", moment) or skip(&text, c"T") or skip(&text, c":")):
        return False
    if not read_format(&text, b"%H:%M", moment):
        return False
    if read_format(&text, b":%S", moment):
        read_format(&text, b".%f", moment)
    skip_space(&text)
    read_format(&text, b"%p", moment)
    skip_space(&text)
    read_format(&text, b"%z", moment) or read_format(&text, b"%Z", moment)
    return text.at == text.end


cdef bint read_format(TextSpan* source, const char* format, Moment* result) noexcept:
    """Reads text by a format. Nothing changes unless all of the format matches."""
    cdef TextSpan text = source[0]
    cdef Moment moment = result[0]
    cdef bint follows_field = False
    while format[0]:
        if format[0] == c"%" and format[1] != c"%":
            # Where fields touch, as in %Y%m%d, only their widths tell them apart.
            if not read_field(&text, format[1], 1 + (follows_field or format[2] == c"%"), &moment):
                return False
            format, follows_field = format + 2, True
            continue
        format += format[0] == c"%"
        if not (skip(&text, format[0]) or format[0] == c" " and skip_space(&text)):
            return False
        while format[0] == c" " and format[1] != c" " and skip(&text, c" "):
            pass
        format, follows_field = format + 1, False
    source[0], result[0] = text, moment
    return True


cdef inline bint read_field(TextSpan* text, char letter, int fewest, Moment* moment) noexcept:
    cdef const uint8_t* first = text.at
    cdef int value = 0
    moment.has_time |= letter in b"HIMSfpzZ"
    if letter == c"Y":
        value = moment.year = read_digits(text, 4, 4)
    elif letter == c"y":
        value = read_digits(text, 2, 2)
        moment.year = value + (1900 if value > 68 else 2000)
    elif letter == c"m":
        value = moment.month = read_digits(text, fewest, 2)
    elif letter == c"b":
        value = read_name(text, MONTHS)
        moment.month = value + 1
    elif letter == c"d":
        value = moment.day = read_digits(text, fewest, 2)
    elif letter == c"j":
        moment.day_of_year = read_digits(text, 2 * fewest - 1, 3)
        value = moment.day_of_year - 1
    elif letter in b"auw":
        value = read_name(text, WEEKDAYS) if letter == c"a" else read_digits(text, 1, 1)
    elif letter in b"HI":
        value = moment.hour = read_digits(text, fewest, 2)
        moment.half = max(moment.half, 0 if letter == c"I" else -1)
    elif letter == c"M":
        value = moment.minute = read_digits(text, fewest, 2)
    elif letter == c"S":
        value = moment.second = read_digits(text, fewest, 2)
    elif letter == c"p":
        value = moment.half = read_name(text, b"am pm ")
    elif letter == c"f":
        value = 0 if skip_digits(text) else -1
        moment.fraction = TextSpan(first, text.at)
    elif letter == c"z" and (skip(text, c"+") or skip(text, c"-")):
        value = read_digits(text, 2, 2)
        if value >= 0 and (skip(text, c":") or at_digit(text)):
            value = read_digits(text, 2, 2)
        moment.zone = TextSpan(first, text.at)
    else:
        value = read_name(text, b"z " if letter == c"z" else b"z utc gmt ")
        moment.zone.at = b"Z"
        moment.zone.end = moment.zone.at + 1
    return value >= 0


cdef int read_name(TextSpan* text, const char* names) noexcept:
    """The index of the name that is next, whole or as three letters or more, or else -1."""
    cdef int index = 0, same, size
    while names[0]:
        same = size = 0
        while names[size] != c" ":
            same += same == size < text.end - text.at and text.at[size] | 0x20 == names[size]
            size += 1
        if same >= min(size, 3):
            text.at += same
            return index
        names, index = names + size + 1, index + 1
    return -1


cdef inline bint settle(Moment* moment) noexcept:
    """Applies the day of the year and AM or PM. Returns whether there is such a date and time."""
    if moment.day_of_year:
        moment.month, moment.day = 1, moment.day_of_year
        while moment.month < 12 and moment.day > days_in_month(moment.year, moment.month):
            moment.day -= days_in_month(moment.year, moment.month)
            moment.month += 1
    if moment.half >= 0:
        if not 1 <= moment.hour <= 12:
            return False
        moment.hour = moment.hour % 12 + 12 * moment.half
    return is_real_date(moment.year, moment.month, moment.day)


cdef inline int write_moment(Buffer out, const Moment* moment) except -1:
    cdef uint8_t* at = reserve(out, 20)
    cdef int[7] fields = [
        moment.year // 100, moment.year % 100, moment.month, moment.day, moment.hour,
        moment.minute, moment.second,
    ]
    cdef int index
    for index in range(7):
        at[0], at[1] = c"0" + fields[index] // 10, c"0" + fields[index] % 10
        at[2] = (<const char*>b"0-- ::.")[index]
        at += 3 if index else 2
    out.size += 19 if moment.has_time else 10
    if moment.fraction.at:
        append_byte(out, c".")
        append_text(out, moment.fraction)
    return append_text(out, moment.zone) if moment.zone.at else 0
