"""Spells floats as Java does."""

from libc.stdint cimport uint8_t
from libc.stdio cimport snprintf

from mrfast.frames.kernels.scalar.texts cimport (
    TextSpan, TextBuilder, append_text, at_digit, skip, text_at,
)
from mrfast.frames.kernels.vectors cimport Vector, is_null, view
from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte


def respelled(texts):
    """Takes floats as pyarrow prints them. `1e+15` becomes `1.0E15`, and `2` becomes `2.0`."""
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef size_t row
    for row in range(rows.count):
        if not is_null(&rows, row):
            append_float(out.data, text_at(&rows, row))
        out.end_row(not is_null(&rows, row))
    return out.finish()


cdef int append_float(Buffer out, TextSpan text) except -1:
    if skip(&text, c"-") and text.at[0] != c"n":
        append_byte(out, c"-")
    if not at_digit(&text):
        return append(out, b"NaN", 3) if text.at[0] == c"n" else append(out, b"Infinity", 8)
    cdef TextSpan plain = text
    cdef uint8_t[40] digits  # A double has at most 17, and pyarrow adds a few zeros.
    cdef int count = 0, exponent = -1, written = 0
    cdef bint has_point = False, negative
    while text.at < text.end and text.at[0] != c"e" and count < 40:
        if text.at[0] == c".":
            has_point = True
        elif count or text.at[0] != c"0":
            digits[count] = text.at[0]
            count += 1
            exponent += not has_point
        else:
            exponent -= has_point
        text.at += 1
    if skip(&text, c"e"):
        negative = not skip(&text, c"+") and skip(&text, c"-")
        while at_digit(&text):
            written = 10 * written + (text.at[0] - c"0")
            text.at += 1
        exponent += -written if negative else written
    if not count or -3 <= exponent < 7:
        append_text(out, plain)
        return 0 if has_point else append(out, b".0", 2)
    while digits[count - 1] == c"0":
        count -= 1
    if count == 1:
        digits[1], count = c"0", 2
    append_byte(out, digits[0])
    append_byte(out, c".")
    append(out, digits + 1, count - 1)
    cdef char[16] ending
    return append(out, ending, snprintf(ending, sizeof(ending), "E%d", exponent))
