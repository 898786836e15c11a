"""Computes Hadoop's partition numbers, and sort keys whose byte order is its comparator's."""

cimport cython
from libc.stdint cimport int8_t, uint8_t, uint32_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, append, append_byte, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, ColumnBuilder, Indices, Span, append_row, end_row, new_indices, row_at,
)
from mrfast.kernels.memory.raw cimport load_up_to, store64, swap_bytes
from mrfast.streaming.kernels.fields cimport find_separator


# The first byte of a range in a sort key.
cdef enum:
    MISSING
    NEGATIVE
    ZERO
    PRESENT


cdef struct Range:
    size_t first_field
    size_t first_char
    size_t last_field
    size_t last_char
    bint numeric
    bint reverse


def hash_partitions(Column keys not None, uint32_t partitions):
    """Returns each key's partition, as HashPartitioner computes it for Text."""
    cdef Indices chosen = new_indices(keys.count)
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            chosen.at[row] = partition_of(
                hash_bytes(1, row_at(keys, row), keys.spans[row].size), partitions
            )
    return chosen


def numbered(Indices numbers not None, Column keys not None, size_t width):
    """Each key behind twice its number plus one, in `width` bytes. Even numbers lie between."""
    cdef ColumnBuilder out = ColumnBuilder(keys.nbytes + width * keys.count, keys.count)
    cdef uint64_t number
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            number = 2 * <uint64_t>numbers.at[row] + 1
            store64(advance(out.buffer, width), swap_bytes(number << (64 - 8 * width)))
            append_row(out.buffer, keys, row)
            end_row(out)
    return out.finish()


@cython.final
cdef class KeyRanges:
    """The parts of a key that `-k` options pick out."""

    cdef Buffer separator
    cdef Buffer storage
    cdef Range* ranges
    cdef size_t count

    def __init__(self, ranges, bytes separator not None):
        self.separator, self.count = Buffer(separator), len(ranges)
        self.storage = new_buffer(self.count * sizeof(Range))
        self.ranges = <Range*>self.storage.data
        for index, key_range in enumerate(ranges):
            self.ranges[index] = key_range._asdict()

    def partitions(self, Column keys not None, uint32_t partitions):
        """Returns each key's partition, as KeyFieldBasedPartitioner does for a Java string."""
        cdef Indices chosen = new_indices(keys.count)
        cdef const uint8_t* key
        cdef size_t row, size
        for row in range(keys.count):
            key, size = row_at(keys, row), keys.spans[row].size
            if is_ascii(key, size):
                chosen.at[row] = partition_of(self.hash_ranges(key, size), partitions)
            else:
                text = (<const char*>key)[:size].decode("utf-8", "replace")
                chosen.at[row] = partition_of(self.hash_text(text), partitions)
        return chosen

    def sort_keys(self, Column keys not None):
        """Returns keys that sort as KeyFieldBasedComparator would. None is another's prefix."""
        cdef ColumnBuilder out = ColumnBuilder(0, keys.count)
        cdef size_t row, index
        with nogil:
            for row in range(keys.count):
                for index in range(self.count):
                    self.put_range(
                        out.buffer, row_at(keys, row), keys.spans[row].size, self.ranges + index
                    )
                end_row(out)
        return out.finish()

    cdef uint32_t hash_text(self, str text) except? 0:
        cdef Buffer encoded = Buffer(text.encode("utf-8" if self.count else "utf-16-le"))
        if self.count:
            return self.hash_ranges(encoded.data, encoded.size)
        cdef uint32_t hash = 0
        cdef size_t unit
        for unit in range(encoded.size // 2):
            hash = 31 * hash + load_up_to(encoded.data + 2 * unit, 2)
        return hash

    cdef uint32_t hash_ranges(self, const uint8_t* key, size_t size) noexcept nogil:
        cdef uint32_t hash = 0
        cdef size_t index, start, stop
        for index in range(self.count):
            if self.locate(key, size, self.ranges + index, &start, &stop) and start < stop:
                hash = hash_bytes(hash, key + start, stop - start)
        return hash if self.count else hash_bytes(0, key, size)

    cdef int put_range(
        self, Buffer out, const uint8_t* key, size_t size, const Range* wanted
    ) except -1 nogil:
        cdef size_t start, stop, earlier = out.size
        if not self.locate(key, size, wanted, &start, &stop):
            append_byte(out, MISSING)
        elif wanted.numeric:
            put_number(out, key + start, key + stop)
        elif start <= stop:
            put_text(out, key + start, stop - start)
        else:  # Hadoop orders ranges that end before they begin by their negative length.
            append_byte(out, NEGATIVE)
            store64(advance(out, 8), swap_bytes(stop - start))
        if wanted.reverse:
            invert(out, earlier)
        return 0

    cdef bint locate(
        self, const uint8_t* key, size_t size, const Range* wanted, size_t* start, size_t* stop
    ) noexcept nogil:
        """Finds a range's start and stop. Returns False if the key ends before it begins."""
        cdef Span field
        if not self.find_field(key, size, wanted.first_field, &field):
            return False
        start[0], stop[0] = field.start + wanted.first_char - 1, size
        if wanted.last_field and self.find_field(key, size, wanted.last_field, &field):
            stop[0] = min(size, field.start + (wanted.last_char or field.size))
        return start[0] < size

    cdef bint find_field(
        self, const uint8_t* key, size_t size, size_t number, Span* field
    ) noexcept nogil:
        """Finds a field, counting from 1. Returns False if the key has too few.

        Hadoop starts a field one byte into the separator before it, and then counts that separator
        again. So its offsets drift when a separator has several bytes. We match that.
        """
        cdef size_t _earlier, start = 0, drift = 0
        cdef size_t stop = find_separator(key, 0, size, self.separator)
        for _earlier in range(number - 1):
            if stop == size:
                return False
            start, drift = stop + 1, drift + self.separator.size - 1
            stop = find_separator(key, start, size, self.separator)
        field[0] = Span(start + drift, stop - start)
        return True


cdef inline uint32_t hash_bytes(uint32_t hash, const uint8_t* data, size_t size) noexcept nogil:
    cdef size_t at
    for at in range(size):
        hash = 31 * hash + <int8_t>data[at]
    return hash


cdef inline uint32_t partition_of(uint32_t hash, uint32_t partitions) noexcept nogil:
    return (hash & 0x7fffffffU) % partitions


cdef inline bint is_ascii(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint8_t seen = 0
    cdef size_t at
    for at in range(size):
        seen |= data[at]
    return seen < 0x80


cdef int put_text(Buffer out, const uint8_t* text, size_t size) except -1 nogil:
    """Appends text as a sort key. It ends in two zeros, and a zero within it becomes 0, 1."""
    cdef uint8_t* to = reserve(out, 2 * size + 3)
    cdef size_t at, written = 1
    to[0] = PRESENT
    for at in range(size):
        to[written], to[written + 1] = text[at], 1
        written += 1 + (text[at] == 0)
    to[written] = to[written + 1] = 0
    out.size += written + 2
    return 0


cdef int put_number(Buffer out, const uint8_t* at, const uint8_t* end) except -1 nogil:
    """Appends a number as a sort key: sign, count of whole digits, digits. Other text is zero."""
    cdef bint negative = at < end and at[0] == c"-"
    at += negative
    while at < end and at[0] == c"0":
        at += 1
    cdef size_t whole = count_digits(at, end), decimals = 0
    cdef const uint8_t* fraction = at + whole + 1
    if fraction < end and at[whole] == c".":
        decimals = count_digits(fraction, end)
    while decimals and fraction[decimals - 1] == c"0":
        decimals -= 1
    if not whole and not decimals:
        return append_byte(out, ZERO)
    append_byte(out, NEGATIVE if negative else PRESENT)
    cdef size_t magnitude = out.size
    append_byte(out, min(whole, <size_t>0xff))
    if whole >= 0xff:
        store64(advance(out, 8), swap_bytes(whole))
    append(out, at, whole)
    append(out, fraction, decimals)
    append_byte(out, 0)
    if negative:
        invert(out, magnitude)
    return 0


cdef inline size_t count_digits(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef size_t count = 0
    while at + count < end and c"0" <= at[count] <= c"9":
        count += 1
    return count


cdef inline void invert(Buffer out, size_t start) noexcept nogil:
    cdef uint8_t* data = out.data
    cdef size_t at
    for at in range(start, out.size):
        data[at] = ~data[at]
