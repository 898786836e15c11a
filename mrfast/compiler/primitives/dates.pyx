"""date, datetime and timedelta. Only the usual spellings are parsed here; the rest is UNUSUAL."""

from libc.stdint cimport int32_t
from libc.stdlib cimport abs
from libc.string cimport memcmp, strlen

from mrfast.kernels.memory.raw cimport add_overflows

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.days cimport (
    DAY,
    EPOCH_ORDINAL,
    LAST_ORDINAL,
    SECOND,
    Moment,
    date_value,
    datetime_value,
    is_valid,
    moment_of,
    offset_of,
    ordinal_in,
    ordinal_of,
    timedelta_value,
    with_offset,
)
from mrfast.compiler.machine.heap cimport (
    define1, define2, define3, integer, unusual, write_byte, write_literal
)
from mrfast.compiler.primitives.numbers cimport is_digit, multiply_overflows, write_digits

FIELDS = "year month day hour minute second microsecond days seconds microseconds".split()

ctypedef const char* Name
cdef Name[12] MONTHS = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
]
cdef Name[7] WEEKDAYS = [
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"
]
cdef int64_t LONGEST_SPAN = 99_000_000 * DAY


cdef inline bint is_moment(Value value) noexcept:
    return value.kind == h.DATE or value.kind == h.DATETIME


cdef inline int64_t whole_days(int64_t microseconds) noexcept:
    return microseconds // DAY - (microseconds % DAY < 0)


cdef inline Value checked_span(int64_t microseconds) noexcept:
    return (
        timedelta_value(microseconds) if -LONGEST_SPAN < microseconds < LONGEST_SPAN else unusual()
    )


cdef inline Value checked_datetime(Value moment) noexcept:
    return moment if DAY <= moment.integer < (LAST_ORDINAL + 1) * DAY else unusual()


# Arithmetic and fields

cdef Value moved(Value moment, Value span, int sign) noexcept:
    """moment + span, or moment - span."""
    if span.kind != h.TIMEDELTA or not h.DATE <= moment.kind <= h.TIMEDELTA:
        return unusual()
    if moment.kind == h.DATE:
        return date_value(moment.integer + sign * whole_days(span.integer))
    if add_overflows(moment.integer, sign * span.integer, &moment.integer):
        return unusual()
    return checked_datetime(moment) if moment.kind == h.DATETIME else checked_span(moment.integer)


cdef Value elapsed(Value later, Value earlier) noexcept:
    if not is_moment(later) or later.kind != earlier.kind or later.flag != earlier.flag:
        return unusual()
    cdef int64_t units = later.integer - offset_of(later) - (earlier.integer - offset_of(earlier))
    return timedelta_value(units * DAY if later.kind == h.DATE else units)


cdef Value field(Value owner, int64_t number) noexcept:
    """The attribute whose name has this place in FIELDS."""
    cdef Moment at
    if is_moment(owner) and 0 <= number < (3 if owner.kind == h.DATE else 7):
        at = moment_of(owner)
        return integer((<int*>&at)[number])
    if owner.kind != h.TIMEDELTA or number < 7:
        return unusual()
    cdef int64_t days = whole_days(owner.integer), rest = owner.integer - days * DAY
    return integer(days if number == 7 else rest // SECOND if number == 8 else rest % SECOND)


cdef Value date_part(Heap heap, Value moment) noexcept:
    return date_value(ordinal_in(moment)) if moment.kind == h.DATETIME else unusual()


cdef Value toordinal(Heap heap, Value moment) noexcept:
    return integer(ordinal_in(moment)) if is_moment(moment) else unusual()


cdef Value weekday(Heap heap, Value moment) noexcept:
    return integer((ordinal_in(moment) + 6) % 7) if is_moment(moment) else unusual()


cdef Value isoweekday(Heap heap, Value moment) noexcept:
    return integer((ordinal_in(moment) + 6) % 7 + 1) if is_moment(moment) else unusual()


cdef Value total_seconds(Heap heap, Value span) noexcept:
    if span.kind != h.TIMEDELTA or not -2.0 ** 53 < span.integer < 2.0 ** 53:
        return unusual()
    return h.real(<double>span.integer / SECOND)


cdef Value timestamp(Heap heap, Value moment) noexcept:
    if moment.kind != h.DATETIME or not moment.flag:
        return unusual()
    cdef int64_t since = moment.integer - offset_of(moment) - EPOCH_ORDINAL * DAY
    return total_seconds(heap, timedelta_value(since))


# Making them

cdef Value new_datetime(Heap heap, Value numbers) noexcept:
    """datetime(*numbers)"""
    cdef Moment at = Moment(0, 0, 0, 0, 0, 0, 0)
    cdef size_t index
    if not 3 <= numbers.size <= 7:
        return unusual()
    for index in range(numbers.size):
        if numbers.items[index].kind != h.INT or numbers.items[index].integer >> 20:
            return unusual()
        (<int*>&at)[index] = numbers.items[index].integer
    return datetime_value(&at) if is_valid(&at) else unusual()


cdef Value new_date(Heap heap, Value numbers) noexcept:
    return date_part(heap, new_datetime(heap, numbers)) if numbers.size == 3 else unusual()


cdef Value replace_fields(Heap heap, Value moment, Value places, Value numbers) noexcept:
    """moment.replace(...), with a number for each of these places in FIELDS."""
    if not is_moment(moment):
        return unusual()
    cdef Moment at = moment_of(moment)
    cdef size_t index
    for index in range(places.size):
        if numbers.items[index].kind != h.INT or numbers.items[index].integer >> 20:
            return unusual()
        if moment.kind == h.DATE and places.items[index].integer >= 3:
            return unusual()
        (<int*>&at)[places.items[index].integer] = numbers.items[index].integer
    if not is_valid(&at):
        return unusual()
    moment.integer = datetime_value(&at).integer // (DAY if moment.kind == h.DATE else 1)
    return moment


cdef Value new_timedelta(Heap heap, Value count, Value unit) noexcept:
    cdef int64_t microseconds
    if count.kind != h.INT or multiply_overflows(count.integer, unit.integer, &microseconds):
        return unusual()
    return checked_span(microseconds)


cdef Value from_timestamp(Heap heap, Value seconds, Value epoch) noexcept:
    """`epoch` is the datetime for 0 seconds, in a zone whose offset never changes."""
    if seconds.kind == h.FLOAT and -1e15 < seconds.real < 1e15:
        if <int64_t>seconds.real == seconds.real:
            seconds = integer(<int64_t>seconds.real)
    if seconds.kind != h.INT or not 0 <= seconds.integer < 2e11:
        return unusual()
    return moved(epoch, timedelta_value(seconds.integer * SECOND), 1)


# Parsing

cdef struct DateParser:
    const uint8_t* at
    const uint8_t* end
    bint failed


cdef inline int read_number(DateParser* text, int digits) noexcept:
    cdef int number = 0
    if text.end - text.at < digits:
        text.failed = True
        return 0
    for _ in range(digits):
        text.failed |= not is_digit(text.at[0])
        number = 10 * number + (text.at[0] & 0xf)
        text.at += 1
    return number


cdef inline bint skip(DateParser* text, uint8_t byte) noexcept:
    cdef bint found = text.at < text.end and text.at[0] == byte
    text.at += found
    return found


cdef inline void expect(DateParser* text, uint8_t byte) noexcept:
    text.failed |= not skip(text, byte)


cdef int read_name(DateParser* text, Name* names, int count) noexcept:
    """Which name's first three letters come next."""
    cdef int index
    for index in range(count if text.end - text.at >= 3 else 0):
        if not memcmp(text.at, names[index], 3):
            text.at += 3
            return index
    text.failed = True
    return 0


cdef int read_fraction(DateParser* text) noexcept:
    cdef int place = 100_000, microseconds = place * read_number(text, 1)
    while place > 1 and text.at < text.end and is_digit(text.at[0]):
        place //= 10
        microseconds += place * read_number(text, 1)
    return microseconds


cdef int read_offset(DateParser* text) noexcept:
    """Z, +HHMM or +HH:MM, in seconds."""
    if skip(text, c"Z"):
        return 0
    cdef int sign = -1 if skip(text, c"-") else 1
    if sign > 0:
        expect(text, c"+")
    cdef int hours = read_number(text, 2)
    skip(text, c":")
    cdef int minutes = read_number(text, 2)
    text.failed |= hours > 23 or minutes > 59 or (
        text.at < text.end and (text.at[0] == c":" or is_digit(text.at[0]))
    )
    return sign * (hours * 60 + minutes) * 60


cdef Value strptime(Heap heap, Value written, Value layout) noexcept:
    """datetime.strptime, for numbers with all their digits. The layout must be valid."""
    if written.kind != h.STR:
        return unusual()
    cdef DateParser text = DateParser(written.text, written.text + written.size, False)
    cdef Moment at = Moment(1900, 1, 1, 0, 0, 0, 0)
    cdef size_t index = 0
    cdef int offset = 0
    cdef bint is_aware = False
    cdef uint8_t code
    while index < layout.size and not text.failed:
        code = layout.text[index]
        index += 1
        if code != c"%":
            expect(&text, code)
            continue
        code = layout.text[index]
        index += 1
        if code == c"Y":
            at.year = read_number(&text, 4)
        elif code == c"y":
            at.year = read_number(&text, 2)
            at.year += 1900 if at.year >= 69 else 2000
        elif code == c"m":
            at.month = read_number(&text, 2)
        elif code == c"b":
            at.month = read_name(&text, MONTHS, 12) + 1
        elif code == c"d":
            at.day = read_number(&text, 2)
        elif code == c"H":
            at.hour = read_number(&text, 2)
        elif code == c"M":
            at.minute = read_number(&text, 2)
        elif code == c"S":
            at.second = read_number(&text, 2)
        elif code == c"f":
            at.microsecond = read_fraction(&text)
        elif code == c"a":
            read_name(&text, WEEKDAYS, 7)
        elif code == c"z":
            offset, is_aware = read_offset(&text), True
        else:
            return unusual()
    return parsed(&text, &at, is_aware, offset)


cdef Value from_iso(Heap heap, Value written) noexcept:
    """datetime.fromisoformat"""
    if written.kind != h.STR:
        return unusual()
    cdef DateParser text = DateParser(written.text, written.text + written.size, False)
    cdef Moment at = Moment(read_number(&text, 4), 0, 0, 0, 0, 0, 0)
    expect(&text, c"-")
    at.month = read_number(&text, 2)
    expect(&text, c"-")
    at.day = read_number(&text, 2)
    if not (skip(&text, c"T") or skip(&text, c" ")):
        return parsed(&text, &at, False, 0)
    at.hour = read_number(&text, 2)
    expect(&text, c":")
    at.minute = read_number(&text, 2)
    if skip(&text, c":"):
        at.second = read_number(&text, 2)
        if skip(&text, c"."):
            at.microsecond = read_fraction(&text)
    cdef bint is_aware = text.at < text.end
    cdef int offset = read_offset(&text) if is_aware else 0
    return parsed(&text, &at, is_aware, offset)


cdef Value date_from_iso(Heap heap, Value written) noexcept:
    return date_part(heap, from_iso(heap, written)) if written.size == 10 else unusual()


cdef inline Value parsed(DateParser* text, Moment* at, bint is_aware, int offset) noexcept:
    if text.failed or text.at != text.end or not is_valid(at):
        return unusual()
    return with_offset(datetime_value(at), offset) if is_aware else datetime_value(at)


# Formatting

cdef bint write_iso(Heap heap, Value moment, uint8_t separator) noexcept:
    cdef Moment at = moment_of(moment)
    cdef int offset = <int32_t>moment.size
    write_three(heap, at.year, 4, at.month, at.day, c"-")
    if moment.kind == h.DATETIME:
        write_byte(heap, separator)
        write_three(heap, at.hour, 2, at.minute, at.second, c":")
    if at.microsecond:
        write_byte(heap, c".")
        write_digits(heap, at.microsecond, 6)
    if moment.flag:
        write_byte(heap, c"-" if offset < 0 else c"+")
        write_digits(heap, abs(offset) // 3600, 2)
        write_byte(heap, c":")
        write_digits(heap, abs(offset) // 60 % 60, 2)
    return offset % 60 == 0


cdef void write_three(Heap heap, int a, int digits, int b, int c, uint8_t separator) noexcept:
    write_digits(heap, a, digits)
    write_byte(heap, separator)
    write_digits(heap, b, 2)
    write_byte(heap, separator)
    write_digits(heap, c, 2)


cdef Value isoformat(Heap heap, Value moment) noexcept:
    cdef const uint8_t* start = heap.top
    if not is_moment(moment) or not write_iso(heap, moment, c"T"):
        return unusual()
    return h.written(heap, start, h.STR, True)


cdef Value strftime(Heap heap, Value moment, Value layout) noexcept:
    """moment.strftime(layout), in the C locale."""
    if not is_moment(moment) or layout.kind != h.STR or not layout.flag:
        return unusual()
    cdef Moment at = moment_of(moment)
    cdef int64_t ordinal = ordinal_in(moment)
    cdef const uint8_t* start = heap.top
    cdef const char* name
    cdef size_t index = 0
    cdef uint8_t code
    while index < layout.size:
        code = layout.text[index]
        index += 1
        if code and code != c"%":
            write_byte(heap, code)
            continue
        code = layout.text[index] if code and index < layout.size else 0
        index += 1
        if code == c"Y" and at.year >= 1000:
            write_digits(heap, at.year, 4)
        elif code == c"y":
            write_digits(heap, at.year % 100, 2)
        elif code == c"m":
            write_digits(heap, at.month, 2)
        elif code == c"d":
            write_digits(heap, at.day, 2)
        elif code == c"H":
            write_digits(heap, at.hour, 2)
        elif code == c"M":
            write_digits(heap, at.minute, 2)
        elif code == c"S":
            write_digits(heap, at.second, 2)
        elif code == c"f":
            write_digits(heap, at.microsecond, 6)
        elif code == c"j":
            write_digits(heap, ordinal - ordinal_of(at.year, 1, 1) + 1, 3)
        elif code == c"w":
            write_digits(heap, ordinal % 7, 1)
        elif code | 0x20 == c"a" or code | 0x20 == c"b":
            name = WEEKDAYS[ordinal % 7] if code | 0x20 == c"a" else MONTHS[at.month - 1]
            write_literal(heap, name, 3 if code & 0x20 else strlen(name))
        else:
            return unusual()
    return h.written(heap, start, h.STR, True)


define1("date", date_part)
define1("toordinal", toordinal)
define1("weekday", weekday)
define1("isoweekday", isoweekday)
define1("total_seconds", total_seconds)
define1("timestamp", timestamp)
define1("new_datetime", new_datetime)
define1("new_date", new_date)
define3("replace_fields", replace_fields)
define2("new_timedelta", new_timedelta)
define2("from_timestamp", from_timestamp)
define2("strptime", strptime)
define1("datetime.fromisoformat", from_iso)
define1("date.fromisoformat", date_from_iso)
define1("isoformat", isoformat)
define2("strftime", strftime)
