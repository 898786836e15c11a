"""Kernels that cut up UTF-8 text. Their arrays have one length, and a null in any gives null."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from mrfast.frames.kernels.scalar.texts cimport TextSpan, TextBuilder, append_text, text_at
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, int128, integer_at, is_null, put_integer, put_null, view,
)
from mrfast.kernels.memory.buffer cimport append, append_byte

import pyarrow as pa

ctypedef TextSpan (*Cut)(TextSpan text, TextSpan delimiter, int128 count) noexcept nogil


def slices(texts, starts, stops):
    """The characters from each start up to each stop. Both are int64s that count from 0."""
    cdef Vector rows = view(texts), firsts = view(starts), lasts = view(stops)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef TextSpan text
    cdef int128 first
    cdef bint valid
    cdef size_t row
    for row in range(rows.count):
        valid = not (is_null(&rows, row) or is_null(&firsts, row) or is_null(&lasts, row))
        if valid:
            text, first = text_at(&rows, row), max(integer_at(&firsts, row), 0)
            text.at = after_characters(text, first)
            text.end = after_characters(text, integer_at(&lasts, row) - first)
            append_text(out.data, text)
        out.end_row(valid)
    return out.finish()


def positions(texts, sought):
    """Where each sought text first occurs, in characters from 1. It is 0 if nowhere."""
    cdef Vector rows = view(texts), needles = view(sought)
    cdef ArrayBuilder out = ArrayBuilder(pa.int64(), rows.count)
    cdef const uint8_t* found
    cdef TextSpan text
    cdef int64_t position
    cdef size_t row
    for row in range(rows.count):
        if is_null(&rows, row) or is_null(&needles, row):
            put_null(out, row)
            continue
        text = text_at(&rows, row)
        found = find(text, text_at(&needles, row))
        position = found != NULL
        while found and text.at < found:
            text.at = after_characters(text, 1)
            position += 1
        put_integer(out, row, position)
    return out.finish()


def substring_index(texts, delimiters, counts):
    """The text before the count-th delimiter or, for a negative count, after it from the end."""
    return cut_rows(outer_parts, texts, delimiters, counts)


def split_part(texts, delimiters, counts):
    """The count-th part between delimiters, from 1 or back from -1. A missing part is empty."""
    return cut_rows(one_part, texts, delimiters, counts)


def translate(texts, dict replacements not None):
    """Replaces characters. The dict's keys and values are UTF-8, and a value may be empty."""
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef bint[256] starts_a_key
    cdef const uint8_t* following
    cdef bytes character
    cdef TextSpan text
    cdef size_t row
    starts_a_key[:] = [False] * 256
    for character in replacements:
        starts_a_key[character[0]] = True
    for row in range(rows.count):
        text = text_at(&rows, row)
        while text.at < text.end:
            if starts_a_key[text.at[0]]:
                following = after_characters(text, 1)
                character = text.at[:following - text.at]
                character = replacements.get(character, character)
                append(out.data, <char*>character, len(character))
                text.at = following
            else:
                append_byte(out.data, text.at[0])
                text.at += 1
        out.end_row(not is_null(&rows, row))
    return out.finish()


cdef object cut_rows(Cut cut, texts, delimiters, counts):
    cdef Vector rows = view(texts), marks = view(delimiters), numbers = view(counts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef TextSpan part
    cdef bint valid
    cdef size_t row
    for row in range(rows.count):
        valid = not (is_null(&rows, row) or is_null(&marks, row) or is_null(&numbers, row))
        if valid:
            part = cut(text_at(&rows, row), text_at(&marks, row), integer_at(&numbers, row))
            append_text(out.data, part)
        out.end_row(valid)
    return out.finish()


cdef TextSpan outer_parts(TextSpan text, TextSpan delimiter, int128 count) noexcept nogil:
    """As in Hive and Spark, occurrences of the delimiter may overlap."""
    cdef int64_t size = delimiter.end - delimiter.at, place
    cdef int64_t last = text.end - text.at - size
    cdef bint backwards = count < 0
    cdef const uint8_t* at
    if not size or not count:
        return TextSpan(text.at, text.at)
    for place in range(last + 1):
        at = text.at + (last - place if backwards else place)
        if starts_with(at, delimiter):
            count += 1 if backwards else -1
            if not count:
                return TextSpan(at + size, text.end) if backwards else TextSpan(text.at, at)
    return text


cdef TextSpan one_part(TextSpan text, TextSpan delimiter, int128 count) noexcept nogil:
    cdef TextSpan rest = text, part = text
    if count < 0:
        count += 1
        while rest.at:
            next_part(&rest, delimiter)
            count += 1
    while count > 0 and text.at:
        part = next_part(&text, delimiter)
        count -= 1
        if not count:
            return part
    return TextSpan(text.end, text.end)


cdef inline TextSpan next_part(TextSpan* rest, TextSpan delimiter) noexcept nogil:
    """Takes the text up to the next delimiter. After the last part, `rest.at` is NULL."""
    cdef const uint8_t* found = find(rest[0], delimiter)
    cdef TextSpan part = rest[0]
    rest.at = NULL
    if found and delimiter.at < delimiter.end:
        part.end, rest.at = found, found + (delimiter.end - delimiter.at)
    return part


cdef inline const uint8_t* find(TextSpan text, TextSpan sought) noexcept nogil:
    while text.end - text.at >= sought.end - sought.at:
        if sought.at == sought.end or starts_with(text.at, sought):
            return text.at
        text.at += 1
    return NULL


cdef inline bint starts_with(const uint8_t* at, TextSpan sought) noexcept nogil:
    return at[0] == sought.at[0] and not memcmp(at, sought.at, sought.end - sought.at)


cdef inline const uint8_t* after_characters(TextSpan text, int128 count) noexcept nogil:
    while count > 0 and text.at < text.end:
        text.at += 1
        while text.at < text.end and text.at[0] & 0xC0 == 0x80:
            text.at += 1
        count -= 1
    return text.at
