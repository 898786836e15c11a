"""Makes Arrow arrays of text and of numbers from cells, which are the rows of a Column."""

cimport cython
from libc.math cimport INFINITY, NAN, isinf, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from mrfast.frames.kernels.scalar.texts cimport TextSpan, at_digit, skip, text_at
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, all_valid, clear_bit, fits, int128, is_null, new_array, put_double,
    put_integer, put_null, sized_buffer, view,
)
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.column cimport Column, row_at
from mrfast.kernels.memory.raw cimport copy_forward, leading_zeros
from mrfast.kernels.text.spaces cimport is_space_byte

import pyarrow as pa

from mrfast.frames.kernels.vectors import array_as_column

cdef object STRING = pa.string(), FLOAT = pa.float64()

cdef enum:
    EXACT_DIGITS = 15  # A float holds any integer of so many digits.
    WORD_DIGITS = 19  # And so do 64 bits.
    EXACT_POWER = 22  # A float holds this power of ten.
    WORD_POWER = 27  # 63 bits hold this power of five.

cdef uint64_t[WORD_POWER + 1] POWERS_OF_FIVE = [5**power for power in range(WORD_POWER + 1)]
cdef double[EXACT_POWER + 1] POWERS_OF_TEN = [10**power for power in range(EXACT_POWER + 1)]


@cython.final
cdef class Words:
    """A few words for a missing value, of which the empty one is always one."""

    cdef tuple _words
    cdef uint8_t[256] _starts

    def __init__(self, words):
        self._words = tuple([word.encode() for word in words if word])
        for word in self._words:
            self._starts[word[0]] = True

    cdef inline bint has(self, TextSpan text):
        if text.at == text.end or not self._starts[text.at[0]]:
            return text.at == text.end
        for word in self._words:
            if len(<bytes>word) == text.end - text.at:
                if not memcmp(text.at, <char*>word, text.end - text.at):
                    return True
        return False


def cell_texts(Column cells not None, int quote, Words nulls not None):
    """The cells of CSV as strings, with null for the `nulls`.

    A cell that follows a `quote` is never null, and its doubled quotes are made single.
    """
    return strings_of(cells, quote, nulls, False)


def trimmed_texts(texts, Words missing not None):
    """The strings without the blanks around them, and with null for those that are `missing`."""
    cdef Vector rows = view(texts)
    cdef TextSpan text, bare
    cdef size_t row
    for row in range(rows.count):
        text = text_at(&rows, row)
        bare = trimmed(text)
        if bare.end - bare.at < text.end - text.at or missing.has(bare) != is_null(&rows, row):
            return strings_of(array_as_column(texts), -1, missing, True, texts)
    return texts


cdef object strings_of(Column cells, int quote, Words nulls, bint trims, source=None):
    """Copies the cells into an array, keeping the nulls of the array that is their `source`."""
    cdef Vector known = Vector(0, 0, NULL, NULL, 0, NULL, 0) if source is None else view(source)
    cdef size_t row, size = 0
    for row in range(cells.count):
        size += cells.spans[row].size
    cdef Buffer content = sized_buffer(size), offsets = sized_buffer(4 * cells.count + 4)
    cdef Buffer validity = all_valid(cells.count)
    cdef int32_t* ends = <int32_t*>offsets.data
    cdef uint8_t* at = content.data
    cdef const uint8_t* doubled
    cdef bint is_quoted, has_nulls = False
    cdef TextSpan text
    ends[0] = 0
    for row in range(cells.count):
        text = trimmed(cell_at(cells, row)) if trims else cell_at(cells, row)
        is_quoted = cells.spans[row].start and (text.at - 1)[0] == quote
        if not is_quoted and (is_null(&known, row) or nulls.has(text)):
            clear_bit(validity.data, row)
            text.at, has_nulls = text.end, True
        while is_quoted and (doubled := <const uint8_t*>memchr(text.at, quote, text.end - text.at)):
            copy_forward(at, text.at, doubled + 1 - text.at)
            at, text.at = at + (doubled + 1 - text.at), min(doubled + 2, text.end)
        copy_forward(at, text.at, text.end - text.at)
        at += text.end - text.at
        ends[row + 1] = at - content.data
    content.size = at - content.data
    return new_array(STRING, cells.count, validity if has_nulls else None, [offsets, content])


def cell_numbers(Column cells not None, kind, str decimal, bint strict, Words missing not None):
    """The cells as integers of any width, or as float64s. None unless the type holds them all.

    If `strict`, a code is no number: 007, +49, or a float with 16 digits before its point.
    """
    cdef ArrayBuilder out = ArrayBuilder(kind, cells.count)
    cdef bint are_floats = kind == FLOAT, negative
    cdef uint8_t point = ord(decimal)
    cdef int128 whole = 0
    cdef double number = 0
    cdef TextSpan text
    cdef size_t row
    for row in range(cells.count):
        text = trimmed(cell_at(cells, row))
        if missing.has(text):
            put_null(out, row)
            continue
        negative = text.at[0] == c"-"
        text.at += negative or (text.at[0] == c"+" and not strict)
        if strict and text.end - text.at > 1 and text.at[0] == c"0" and is_digit(text.at[1]):
            return None
        if are_floats and read_float(text, point, strict, &number):
            put_double(out, row, -number if negative else number)
        elif not are_floats and read_integer(text, negative, &whole) and fits(out, whole):
            put_integer(out, row, whole)
        else:
            return None
    return out.finish()


cdef inline bint read_integer(TextSpan text, bint negative, int128* number) noexcept:
    cdef const uint8_t* first = text.at
    cdef uint64_t start = 0
    add_digits(&text, min(text.end, first + WORD_DIGITS), &start)
    cdef int128 total = start
    while at_digit(&text) and not total >> 64:
        total, text.at = 10 * total + (text.at[0] - c"0"), text.at + 1
    number[0] = -total if negative else total
    return first < text.at == text.end


cdef inline bint read_float(TextSpan text, uint8_t point, bint strict, double* number) except -1:
    """Reads a number without a sign as the nearest float. Returns whether there is one."""
    cdef TextSpan whole = text
    cdef uint64_t digits = 0, exponent = 0
    cdef int64_t count = add_digits(&text, text.end, &digits), power = 0, places = 0
    if strict and count > EXACT_DIGITS:
        return False
    if skip(&text, point):
        places = add_digits(&text, text.end, &digits)
        if not places and point != c".":  # 5, is more likely the start of a list.
            return False
    if not count + places:
        return read_float_word(whole, number)
    cdef bint is_small, is_zero_point = count == 1 and whole.at[0] == c"0"
    if text.at < text.end:
        if not (skip(&text, c"e") or skip(&text, c"E")):
            return False
        is_small = not skip(&text, c"+") and skip(&text, c"-")
        if not 0 < add_digits(&text, text.end, &exponent) < 9 or text.at < text.end:
            return False
        power = -<int64_t>exponent if is_small else exponent
        if strict and not -330 < power < 309:
            return False
    power -= places
    if count + places - is_zero_point <= WORD_DIGITS:
        if digits >> 53 == 0 and -EXACT_POWER <= power <= EXACT_POWER:
            # Both are exact as floats, so the one operation rounds correctly.
            if power < 0:
                number[0] = <int64_t>digits / POWERS_OF_TEN[-power]
            else:
                number[0] = <int64_t>digits * POWERS_OF_TEN[power]
            return True
        if digits and -WORD_POWER <= power <= 0:
            number[0] = divided(digits, -power)
            return True
    number[0] = float(whole.at[:whole.end - whole.at].replace(b",", b"."))
    return not isinf(number[0])


cdef inline double divided(uint64_t digits, int power) noexcept:
    """The float nearest to digits / 10**power, from a quotient of 62 or 63 bits."""
    cdef uint64_t divisor = POWERS_OF_FIVE[power]
    cdef int shift = 62 + leading_zeros(digits) - leading_zeros(divisor)
    cdef int128 dividend = <int128>digits << max(shift, 0), by = <int128>divisor << max(-shift, 0)
    cdef int64_t quotient = dividend // by
    # The lowest bit stands for the remainder, so that a near tie is not rounded as a tie.
    return ldexp(<double>(quotient | (quotient * by != dividend)), -shift - power)


cdef bint read_float_word(TextSpan text, double* number) except -1:
    cdef bytes word = text.at[:min(text.end - text.at, 9)].lower()
    number[0] = NAN if word == b"nan" else INFINITY
    return word in (b"nan", b"inf", b"infinity")


cdef inline int64_t add_digits(TextSpan* text, const uint8_t* end, uint64_t* total) noexcept:
    """Appends the next digits to a total, which may wrap around. Returns how many there were."""
    cdef const uint8_t* first = text.at
    while text.at < end and is_digit(text.at[0]):
        total[0], text.at = 10 * total[0] + (text.at[0] - c"0"), text.at + 1
    return text.at - first


cdef inline bint is_digit(uint8_t byte) noexcept:
    return c"0" <= byte <= c"9"


cdef inline TextSpan cell_at(Column cells, size_t row) noexcept:
    return TextSpan(row_at(cells, row), row_at(cells, row) + cells.spans[row].size)


cdef inline TextSpan trimmed(TextSpan text) noexcept:
    while text.at < text.end and is_space_byte(text.at[0]):
        text.at += 1
    while text.at < text.end and is_space_byte((text.end - 1)[0]):
        text.end -= 1
    return text
