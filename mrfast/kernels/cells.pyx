"""A table that has been found in a text, and its columns as Arrow arrays.

A conversion gives None unless every cell is written plainly, as JSON would write it: so 007, +7
and 1,000 are left for the caller to judge.
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcmp

from .buffer cimport new_buffer
from .raw cimport copy_forward, load_up_to
from .vectors cimport all_valid, clear_bit, new_array, sized_buffer

import pyarrow as pa

from mrfast.errors import RecordTooLargeError

cdef double[23] POWERS_OF_TEN = [float(10**int(power)) for power in range(23)]
cdef uint64_t[3] TRUES = [word_of(word) for word in (b"true", b"True", b"TRUE")]
cdef uint64_t[3] FALSES = [word_of(word) for word in (b"false", b"False", b"FALSE")]

cdef enum:
    INTEGER_DIGITS = 19  # always fit 64 bits without a sign
    FLOAT_DIGITS = 15  # of an integer, that a float always holds
    SAFE_EXPONENT = 280  # far from infinity


cdef enum Reading:
    EXACT
    INEXACT  # plain, but one multiplication might round it wrongly
    NOT_PLAIN


@cython.final
cdef class Cells:
    def __len__(self):
        return self.count

    cdef uint8_t* writable(self) except NULL:
        """The text, in which a cell may be rewritten with no more bytes than it has."""
        if not self.owns_source:
            self.source, self.owns_source = Buffer(self.source), True
        return self.source.data

    cdef const Cell* column(self, size_t index) except NULL:
        if index >= self.width:
            raise IndexError(index)
        return <const Cell*>self.storage.data + index

    def offset(self, size_t row):
        """Where the row's first cell lies in the text."""
        if row >= self.count:
            raise IndexError(row)
        return self.column(0)[row * self.width].start

    def erase(self, size_t column, words, bint quoted_too):
        """Makes null the cells that are among some bytes."""
        cdef Cell* cell = <Cell*>self.column(column)
        cdef uint8_t[256] may_start = bytes(256)
        cdef bytes word
        for word in words:
            if word:
                may_start[word[0]] = True
        for _ in range(self.count):
            if (quoted_too or not cell.quoted) and (
                not cell.size
                or may_start[self.source.data[cell.start]]
                and is_among(self.source.data + cell.start, cell.size, words)
            ):
                cell.size = cell.quoted = 0
            cell += self.width

    def strings(self, size_t column):
        cdef const Cell* cells = self.column(column)
        cdef size_t row, end = 0, width = self.width
        cdef Buffer offsets = sized_buffer(4 * (self.count + 1))
        cdef int32_t* starts = <int32_t*>offsets.data
        for row in range(self.count):
            starts[row] = end
            end += cells[row * width].size
        starts[self.count] = end
        cdef Buffer content = sized_buffer(end)
        cdef const uint8_t* text = self.source.data
        cdef uint8_t* out = content.data
        cdef Cell cell
        with nogil:
            for row in range(self.count):
                cell = cells[row * width]
                copy_forward(out + starts[row], text + cell.start, cell.size)
        return new_array(pa.string(), self.count, validity(self, cells), [offsets, content])

    def integers(self, size_t column):
        """As int64."""
        cdef const Cell* cells = self.column(column)
        cdef Buffer values = sized_buffer(8 * self.count)
        cdef int64_t* out = <int64_t*>values.data
        cdef size_t row, width = self.width
        cdef Cell cell
        for row in range(self.count):
            cell, out[row] = cells[row * width], 0
            if is_filled(cell):
                if not read_integer(self.source.data + cell.start, cell.size, out + row):
                    return None
        return new_array(pa.int64(), self.count, validity(self, cells), [values])

    def floats(self, size_t column, uint8_t point=c"."):
        """As float64."""
        cdef const Cell* cells = self.column(column)
        cdef Buffer values = sized_buffer(8 * self.count)
        cdef double* out = <double*>values.data
        cdef size_t row, width = self.width
        cdef bint exact = True
        cdef Reading reading
        cdef Cell cell
        for row in range(self.count):
            cell, out[row] = cells[row * width], 0
            if is_filled(cell):
                reading = read_float(self.source.data + cell.start, cell.size, point, out + row)
                if reading == NOT_PLAIN:
                    return None
                exact &= reading == EXACT
        if exact:
            return new_array(pa.float64(), self.count, validity(self, cells), [values])
        return self.strings(column).cast(pa.float64()) if point == c"." else None

    def booleans(self, size_t column):
        """True and TRUE are plain too."""
        cdef const Cell* cells = self.column(column)
        cdef Buffer values = all_valid(self.count)
        cdef uint64_t word
        cdef size_t row
        cdef Cell cell
        for row in range(self.count):
            cell = cells[row * self.width]
            word = load_up_to(self.source.data + cell.start, cell.size)
            if cell.size == 5 and word in (FALSES[0], FALSES[1], FALSES[2]):
                clear_bit(values.data, row)
            elif is_filled(cell) and (cell.size != 4 or word not in (TRUES[0], TRUES[1], TRUES[2])):
                return None
        return new_array(pa.bool_(), self.count, validity(self, cells), [values])


cdef Cells new_cells(Buffer source, size_t width):
    if source.size > INT32_MAX:
        raise RecordTooLargeError("a few rows hold more than 2 GiB of text, which is the limit")
    cdef Cells cells = Cells.__new__(Cells)
    cells.source, cells.storage, cells.width = source, new_buffer(source.size), width
    return cells


cdef Buffer validity(Cells table, const Cell* cells):
    cdef Buffer bits = None
    cdef size_t row
    for row in range(table.count):
        if not is_filled(cells[row * table.width]):
            if bits is None:
                bits = all_valid(table.count)
            clear_bit(bits.data, row)
    return bits


cdef inline bint is_filled(Cell cell) noexcept nogil:
    return cell.size or cell.quoted


cdef bint is_among(const uint8_t* data, size_t size, words) except -1:
    cdef bytes word
    for word in words:
        if <size_t>len(word) == size and not memcmp(data, <const char*>word, size):
            return True
    return False


cdef uint64_t word_of(bytes text):
    return int.from_bytes(text, "little")


cdef inline const uint8_t* read_digits(
    const uint8_t* at, const uint8_t* end, uint64_t* number
) noexcept nogil:
    """Appends them to the number, which may wrap."""
    cdef uint64_t value = number[0]
    while at < end and is_digit(at[0]):
        value = 10 * value + (at[0] - c"0")
        at += 1
    number[0] = value
    return at


cdef inline bint is_whole_part(const uint8_t* digits, size_t count, size_t most) noexcept nogil:
    return 0 < count <= most and (digits[0] != c"0" or count == 1)


cdef inline bint read_integer(const uint8_t* cell, size_t size, int64_t* out) noexcept nogil:
    cdef bint negative = size and cell[0] == c"-"
    cdef uint64_t magnitude = 0
    if read_digits(cell + negative, cell + size, &magnitude) != cell + size:
        return False
    out[0] = -magnitude if negative else magnitude
    return (
        is_whole_part(cell + negative, size - negative, INTEGER_DIGITS)
        and magnitude <= <uint64_t>INT64_MAX + negative
    )


cdef inline Reading read_float(
    const uint8_t* cell, size_t size, uint8_t point, double* out
) noexcept nogil:
    cdef bint negative = size and cell[0] == c"-", shrinks
    cdef uint64_t mantissa = 0, power = 0
    cdef const uint8_t* end = cell + size
    cdef const uint8_t* first = cell + negative
    cdef const uint8_t* at = read_digits(first, end, &mantissa)
    cdef int64_t digits = at - first, exponent = 0
    if not is_whole_part(first, digits, FLOAT_DIGITS):
        return NOT_PLAIN
    if at < end and at[0] == point:
        first = at + 1
        at = read_digits(first, end, &mantissa)
        if at == first:
            return NOT_PLAIN
        digits, exponent = digits + (at - first), first - at
    if at + 1 < end and at[0] in b"eE":
        shrinks = at[1] == c"-"
        first = at + 1 + (shrinks or at[1] == c"+")
        at = read_digits(first, end, &power)
        if not 0 < at - first <= 3 or power > SAFE_EXPONENT:
            return NOT_PLAIN
        exponent += -<int64_t>power if shrinks else <int64_t>power
    if at != end:
        return NOT_PLAIN
    if digits > FLOAT_DIGITS or not -22 <= exponent <= 22:
        return INEXACT
    # Both numbers are exact as floats, so the result is rounded only once.
    cdef double value = <int64_t>mantissa
    value = value / POWERS_OF_TEN[-exponent] if exponent < 0 else value * POWERS_OF_TEN[exponent]
    out[0] = -value if negative else value
    return EXACT
