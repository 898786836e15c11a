"""Hadoop's `aggregate` reducer, over rows of `Type:id` and a value, with Java's arithmetic."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from mrfast.kernels.memory.buffer cimport Buffer, append, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, ColumnBuilder, Indices, Span, copy_spans, end_row, row_at,
)
from mrfast.kernels.memory.raw cimport shared_prefix

import math
from collections import Counter

from mrfast.errors import TaskError, abbreviate
from mrfast.kernels.memory.batch import Batch
from mrfast.streaming.kernels.fields import nest, unnest
from mrfast.streaming.sequence_input import java_float


cdef enum Formula:
    LONG_SUM
    LONG_MAX
    LONG_MIN
    DOUBLE_SUM
    STRING_MAX
    STRING_MIN
    UNIQUE_COUNT
    HISTOGRAM


cdef struct Tally:
    Formula kind
    int64_t integer
    double real


# The spans point into `Subtotals.texts`. `text` is the counted item, or the best string so far.
cdef struct Subtotal:
    Tally total
    Span key
    Span text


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
    """Returns the item that each row counts. Sorting by it finds distinct items without a set."""
    cdef Column keys = batch.keys, values = batch.values, items = copy_spans(values)
    cdef size_t row
    for row in range(keys.count):
        items.spans[row].size = item_size(kind_of(keys, row), values, row)
    return items


@cython.final
cdef class Subtotals:
    """The combiner's partial aggregates, one for each key and counted item.

    They are encoded as nested rows that a mapper could have printed, so the reducer needs no
    special case for them.
    """

    cdef Buffer states
    cdef Buffer texts

    def __init__(self):
        self.states, self.texts = new_buffer(0), new_buffer(0)

    @property
    def footprint(self):
        return self.states.capacity + self.texts.capacity

    def measure(self):
        """Does nothing, since the footprint is always exact."""

    def update(self, Indices groups not None, size_t count, Column nested not None):
        """Adds rows to their groups, which must be numbered in order of first appearance."""
        batch = unnest(nested)
        cdef Column keys = batch.keys, values = batch.values
        cdef Subtotal* state
        cdef size_t row
        cdef bint first
        reserve(self.states, count * sizeof(Subtotal) - self.states.size)
        for row in range(keys.count):
            state = <Subtotal*>self.states.data + groups.at[row]
            first = groups.at[row] * sizeof(Subtotal) == self.states.size
            if first:
                self.states.size += sizeof(Subtotal)
                state.total = Tally(kind_of(keys, row), 0, 0)
                state.key = self.keep(keys, row, keys.spans[row].size)
                state.text = self.keep(values, row, item_size(state.total.kind, values, row))
            if state.total.kind not in (STRING_MAX, STRING_MIN):
                add_number(&state.total, keys, values, row, first)
            elif first or beats(
                state.total.kind, values, row, self.texts.data + state.text.start, state.text.size
            ):
                state.text = self.keep(values, row, values.spans[row].size)

    def encoded(self):
        """Returns a nested row for each group."""
        cdef ColumnBuilder keys = ColumnBuilder(), values = ColumnBuilder()
        cdef Subtotal state
        for state in (<Subtotal*>self.states.data)[:self.states.size // sizeof(Subtotal)]:
            append(keys.buffer, self.texts.data + state.key.start, state.key.size)
            end_row(keys)
            append(values.buffer, self.texts.data + state.text.start, state.text.size)
            if state.total.kind == DOUBLE_SUM:
                values.buffer.extend(b"%r" % state.total.real)
            elif state.total.kind == HISTOGRAM:
                values.buffer.extend(b"\t%d" % state.total.integer)
            elif state.total.kind in (LONG_SUM, LONG_MAX, LONG_MIN):
                values.buffer.extend(b"%d" % state.total.integer)
            end_row(values)
        return nest(Batch(keys.finish(), values.finish()))

    cdef Span keep(self, Column column, size_t row, size_t size) except *:
        append(self.texts, row_at(column, row), size)
        return Span(self.texts.size - size, size)


@cython.final
cdef class ValueAggregator:
    """Reduces rows, sorted by key and counted item, to one row of id and result for each key."""

    cdef ColumnBuilder ids
    cdef ColumnBuilder results
    cdef Buffer key
    cdef Tally total
    cdef Buffer text
    cdef object frequencies

    def __init__(self):
        self.ids, self.results = ColumnBuilder(), ColumnBuilder()
        self.key, self.text, self.frequencies = new_buffer(0), new_buffer(0), Counter()

    def add(self, batch):
        """Adds rows, and returns the results of the keys that are now complete."""
        cdef Column keys = batch.keys, values = batch.values
        cdef size_t row
        cdef bint first
        for row in range(keys.count):
            first = not holds(self.key, row_at(keys, row), keys.spans[row].size)
            if first:
                self.report()
                self.total = Tally(kind_of(keys, row), 0, 0)
                assign(self.key, row_at(keys, row), keys.spans[row].size)
            self.add_text(values, row, first)
            add_number(&self.total, keys, values, row, first)
        return Batch(self.ids.finish(), self.results.finish())

    def finish(self):
        """Returns the last key's result."""
        self.report()
        return Batch(self.ids.finish(), self.results.finish())

    cdef int add_text(self, Column values, size_t row, bint first) except -1:
        cdef Formula kind = self.total.kind
        cdef const uint8_t* value = row_at(values, row)
        cdef size_t size = values.spans[row].size, item = item_size(kind, values, row)
        if kind in (STRING_MAX, STRING_MIN):
            if first or beats(kind, values, row, self.text.data, self.text.size):
                assign(self.text, value, size)
        elif kind in (UNIQUE_COUNT, HISTOGRAM) and (first or not holds(self.text, value, item)):
            assign(self.text, value, item)
            if kind == UNIQUE_COUNT:
                self.total.integer += 1
            elif not first:
                self.end_item()
        return 0

    cdef int end_item(self) except -1:
        self.frequencies[self.total.integer] += 1
        self.total.integer = 0
        return 0

    cdef int report(self) except -1:
        """Appends the current key's result to the output."""
        if not self.key.size:
            return 0
        cdef size_t skipped = len(<bytes>PREFIXES[<int>self.total.kind])
        append(self.ids.buffer, self.key.data + skipped, self.key.size - skipped)
        end_row(self.ids)
        if self.total.kind in (STRING_MAX, STRING_MIN):
            self.results.add(bytes(self.text))
        elif self.total.kind == DOUBLE_SUM:
            self.results.add(java_float(self.total.real).encode())
        elif self.total.kind == HISTOGRAM:
            self.end_item()
            self.results.add(histogram(self.frequencies).encode())
            self.frequencies.clear()
        else:
            self.results.add(b"%d" % self.total.integer)
        self.key.size = 0
        return 0


cdef int add_number(Tally* total, Column keys, Column values, size_t row, bint first) except -1:
    """Adds a row's number to a total. Does nothing for the kinds that take no number."""
    cdef const uint8_t* value = row_at(values, row)
    cdef size_t size = values.spans[row].size, item = item_size(total.kind, values, row)
    cdef int64_t number
    try:
        if total.kind == LONG_SUM:
            total.integer = <uint64_t>total.integer + <uint64_t>parse_long(value, size)
        elif total.kind in (LONG_MAX, LONG_MIN):
            number = parse_long(value, size)
            if first or (number > total.integer) == (total.kind == LONG_MAX):
                total.integer = number
        elif total.kind == DOUBLE_SUM:
            total.real += float((<const char*>value)[:size])
        elif total.kind == HISTOGRAM:
            number = parse_long(value + item + 1, size - item - 1) if item < size else 1
            total.integer = <uint64_t>total.integer + <uint64_t>number
    except ValueError:
        raise TaskError(
            f"aggregate needs a number for {shown(keys[row])}, not {shown(values[row])}"
        ) from None
    return 0


cdef Formula kind_of(Column keys, size_t row) except *:
    cdef bytes prefix
    cdef size_t size
    cdef int kind
    for kind in range(len(PREFIXES)):
        prefix = PREFIXES[kind]
        size = len(prefix)
        if size <= keys.spans[row].size and not memcmp(row_at(keys, row), <char*>prefix, size):
            return <Formula>kind
    known = b" ".join(PREFIXES).decode()
    raise TaskError(f"aggregate got the key {shown(keys[row])}, which starts with none of {known}")


cdef size_t item_size(Formula kind, Column values, size_t row) noexcept:
    """Returns the size of the counted item in a value, without a histogram's tab and count."""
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


cdef bint beats(Formula kind, Column values, size_t row, const uint8_t* best, size_t size) noexcept:
    """Whether a row's value should replace the best string so far."""
    if kind == STRING_MAX:
        return follows(row_at(values, row), values.spans[row].size, best, size)
    return follows(best, size, row_at(values, row), values.spans[row].size)


cdef bint follows(
    const uint8_t* text, size_t size, const uint8_t* other, size_t other_size
) noexcept:
    """Whether `text` sorts after `other` in UTF-16 order, where U+E000 to U+FFFF come last."""
    cdef size_t at = shared_prefix(text, other, min(size, other_size))
    if at == min(size, other_size):
        return size > other_size
    return utf16_rank(text[at]) > utf16_rank(other[at])


cdef inline int utf16_rank(uint8_t byte) noexcept:
    return byte + 0x100 * (byte in (0xee, 0xef))


cdef inline bint holds(Buffer held, const uint8_t* data, size_t size) noexcept:
    return held.size == size and shared_prefix(held.data, data, size) == size


cdef inline int assign(Buffer held, const uint8_t* data, size_t size) except -1:
    held.size = 0
    return append(held, data, size)


cdef str histogram(frequencies):
    """Formats the number of items, then their counts' min, median, max, mean and deviation."""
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
    spread = java_float(mean), java_float(math.sqrt(squares / items))
    return "\t".join(map(str, (items, min(counts), median, max(counts), *spread)))


cdef str shown(bytes data):
    return abbreviate(data.decode(errors="replace"))
