from libc.stdint cimport uint8_t

from mrfast.frames.kernels.vectors cimport Vector, start_of
from mrfast.kernels.memory.buffer cimport Buffer, append


# Some bytes of a row. A reader moves `at` towards `end`.
cdef struct TextSpan:
    const uint8_t* at
    const uint8_t* end


cdef class TextBuilder:
    cdef Buffer data, offsets, validity
    cdef size_t count

    cdef int end_row(self, bint valid) except -1
    cdef object finish(self)


cdef inline TextSpan text_at(const Vector* rows, size_t row) noexcept nogil:
    return TextSpan(rows.values + start_of(rows, row), rows.values + start_of(rows, row + 1))


cdef inline int append_text(Buffer buffer, TextSpan text) except -1:
    return append(buffer, text.at, text.end - text.at)


cdef inline bint at_digit(const TextSpan* text) noexcept nogil:
    return text.at < text.end and c"0" <= text.at[0] <= c"9"


cdef inline bint skip(TextSpan* text, uint8_t byte) noexcept nogil:
    """Passes over this byte if it is next, and says whether it was."""
    if text.at == text.end or text.at[0] != byte:
        return False
    text.at += 1
    return True


cdef inline size_t skip_digits(TextSpan* text) noexcept nogil:
    cdef const uint8_t* first = text.at
    while at_digit(text):
        text.at += 1
    return text.at - first


cdef inline int read_digits(TextSpan* text, int fewest, int most) noexcept nogil:
    """Reads a number of up to `most` digits. Returns -1 if it has fewer than `fewest`."""
    cdef int value = 0, count = 0
    while count < most and at_digit(text):
        value = 10 * value + (text.at[0] - c"0")
        text.at += 1
        count += 1
    return value if count >= fewest else -1
