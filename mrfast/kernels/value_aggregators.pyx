"""Hadoop's `aggregate` reducer, over rows of `Type:id` and a value, with Java's arithmetic."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from .buffer cimport Buffer, append, new_buffer
from .column cimport Column, ColumnBuilder, copy_spans, end_row, row_at
from .raw cimport shared_prefix

import math
from collections import Counter

from mrfast.errors import TaskError, abbreviate
from mrfast.kernels.batch import Batch


cdef enum Kind:
    LONG_SUM
    LONG_MAX
    LONG_MIN
    DOUBLE_SUM
    STRING_MAX
    STRING_MIN
    UNIQUE_COUNT
    HISTOGRAM


cdef tuple PREFIXES = (
    b"LongValueSum:",
    b"LongValueMax:",
    b"LongValueMin:",
    b"DoubleValueSum:",
    b"StringValueMax:",
    b"StringValueMin:",
    b"UniqValueCount:",
    b"ValueHistogram:",
)


def counted_items(batch):
    """The part of each value by which an id's rows must be sorted, so that no set is held."""
    cdef Column keys = batch.keys, values = batch.values, items = copy_spans(values)
    cdef size_t row
    for row in range(keys.count):
        items.spans[row].size = item_size(kind_of(keys, row), values, row)
    return items


@cython.final
cdef class Aggregator:
    """Takes rows in order of key and counted item. Gives a row of id and result for each key."""

    cdef ColumnBuilder ids
    cdef ColumnBuilder results
    cdef Buffer key
    cdef Kind kind
    cdef int64_t integer
    cdef double real
    cdef Buffer text
    cdef object frequencies

    def __init__(self):
        self.ids, self.results = ColumnBuilder(), ColumnBuilder()
        self.key, self.text, self.frequencies = new_buffer(0), new_buffer(0), Counter()

    def add(self, batch):
        """Returns the results of the keys that have ended."""
        cdef Column keys = batch.keys, values = batch.values
        cdef size_t row
        cdef bint first
        for row in range(keys.count):
            first = not holds(self.key, row_at(keys, row), keys.spans[row].size)
            if first:
                self.report()
                self.kind, self.integer, self.real = kind_of(keys, row), 0, 0
                assign(self.key, row_at(keys, row), keys.spans[row].size)
            try:
                self.absorb(values, row, first)
            except ValueError:
                raise TaskError(
                    f"aggregate needs a number for {shown(keys[row])}, not {shown(values[row])}"
                ) from None
        return Batch(self.ids.finish(), self.results.finish())

    def finish(self):
        """Returns the last key's result."""
        self.report()
        return Batch(self.ids.finish(), self.results.finish())

    cdef int absorb(self, Column values, size_t row, bint first) except -1:
        cdef const uint8_t* value = row_at(values, row)
        cdef size_t item, size = values.spans[row].size
        cdef int64_t number
        if self.kind == LONG_SUM:
            self.integer = <uint64_t>self.integer + <uint64_t>parse_long(value, size)
        elif self.kind in (LONG_MAX, LONG_MIN):
            number = parse_long(value, size)
            if first or (number > self.integer) == (self.kind == LONG_MAX):
                self.integer = number
        elif self.kind == DOUBLE_SUM:
            self.real += float((<const char*>value)[:size])
        elif self.kind in (STRING_MAX, STRING_MIN):
            if first or follows(value, size, self.text) == (self.kind == STRING_MAX):
                assign(self.text, value, size)
        else:
            item = item_size(self.kind, values, row)
            if first or not holds(self.text, value, item):
                assign(self.text, value, item)
                if self.kind == UNIQUE_COUNT:
                    self.integer += 1
                elif not first:
                    self.end_item()
            if self.kind == HISTOGRAM:
                number = parse_long(value + item + 1, size - item - 1) if item < size else 1
                self.integer = <uint64_t>self.integer + <uint64_t>number
        return 0

    cdef int end_item(self) except -1:
        self.frequencies[self.integer] += 1
        self.integer = 0
        return 0

    cdef int report(self) except -1:
        if not self.key.size:
            return 0
        cdef size_t skipped = len(<bytes>PREFIXES[<int>self.kind])
        append(self.ids.buffer, self.key.data + skipped, self.key.size - skipped)
        end_row(self.ids)
        if self.kind in (STRING_MAX, STRING_MIN):
            self.results.add(bytes(self.text))
        elif self.kind == DOUBLE_SUM:
            self.results.add(java_double(self.real).encode())
        elif self.kind == HISTOGRAM:
            self.end_item()
            self.results.add(histogram(self.frequencies).encode())
            self.frequencies.clear()
        else:
            self.results.add(b"%d" % self.integer)
        self.key.size = 0
        return 0


cdef Kind kind_of(Column keys, size_t row) except *:
    cdef bytes prefix
    cdef size_t size
    cdef int kind
    for kind in range(len(PREFIXES)):
        prefix = PREFIXES[kind]
        size = len(prefix)
        if size <= keys.spans[row].size and not memcmp(row_at(keys, row), <char*>prefix, size):
            return <Kind>kind
    known = b" ".join(PREFIXES).decode()
    raise TaskError(f"aggregate got the key {shown(keys[row])}, which starts with none of {known}")


cdef size_t item_size(Kind kind, Column values, size_t row) noexcept:
    """A histogram's value may end in a tab and a count."""
    cdef size_t at, size = values.spans[row].size
    if kind == HISTOGRAM:
        for at in reversed(range(size)):
            if row_at(values, row)[at] == c"\t":
                return at
    return size if kind in (UNIQUE_COUNT, HISTOGRAM) else 0


cdef int64_t parse_long(const uint8_t* text, size_t size) except? -1:
    cdef bint signed_ = size and text[0] in b"+-"
    cdef bint negative = signed_ and text[0] == c"-"
    cdef uint64_t digit, magnitude = 0, limit = <uint64_t>INT64_MAX + negative
    cdef size_t at
    if size == <size_t>signed_:
        raise ValueError
    for at in range(signed_, size):
        digit = text[at] - c"0"
        if digit > 9 or magnitude > (limit - digit) // 10:
            raise ValueError
        magnitude = 10 * magnitude + digit
    return -magnitude if negative else magnitude


cdef bint follows(const uint8_t* text, size_t size, Buffer other) noexcept:
    """Java compares UTF-16, in which U+E000 to U+FFFF come after all other characters."""
    cdef size_t at = shared_prefix(text, other.data, min(size, other.size))
    if at == min(size, other.size):
        return size > other.size
    return utf16_rank(text[at]) > utf16_rank(other.data[at])


cdef inline int utf16_rank(uint8_t byte) noexcept:
    return byte + 0x100 * (byte in (0xee, 0xef))


cdef inline bint holds(Buffer held, const uint8_t* data, size_t size) noexcept:
    return held.size == size and shared_prefix(held.data, data, size) == size


cdef inline int assign(Buffer held, const uint8_t* data, size_t size) except -1:
    held.size = 0
    return append(held, data, size)


cdef str histogram(frequencies):
    """How many items there are; then their counts' least, median, greatest, mean and deviation."""
    cdef list counts = sorted(frequencies)
    cdef size_t _item, items = frequencies.total(), passed = 0
    cdef double error, squares = 0
    cdef double mean = <double>sum([count * frequencies[count] for count in counts]) / items
    median = None
    for count in counts:
        if passed <= items // 2:
            median = count
        passed += frequencies[count]
        error = count - mean
        for _item in range(<size_t>frequencies[count]):  # One by one, to round as Hadoop does.
            squares += error * error
    spread = java_double(mean), java_double(math.sqrt(squares / items))
    return "\t".join(map(str, (items, min(counts), median, max(counts), *spread)))


cdef str java_double(number):
    """As Double.toString writes it."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN")
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits = repr(abs(number)).partition("e")[0].replace(".", "").strip("0")
    exponent = int(f"{number:.{len(digits) - 1}e}".partition("e")[2])
    return f"{'-' * (number < 0)}{digits[0]}.{digits[1:] or 0}E{exponent}"


cdef str shown(bytes data):
    return abbreviate(data.decode(errors="replace"))
