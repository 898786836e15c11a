"""Finds the value at a path in each of an array's JSON texts, without building any objects."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp

from mrfast.frames.kernels.scalar.texts cimport (
    TextSpan, TextBuilder, append_text, skip, skip_digits, text_at,
)
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, is_null, new_array, put_integer, sized_buffer, view,
)
from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte

import json
import re

import pyarrow as pa

cdef enum:
    DEEPEST = 1000  # A text that nests more deeply counts as malformed, as it does in Spark.


def values_at_path(texts, list path not None):
    """`path` holds keys as UTF-8 bytes, and indices as ints.

    A string gives its content, and any other value its JSON without spaces. A malformed text, a
    missing value and a JSON null give null.
    """
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef Search search = Search(path)
    cdef bint valid
    cdef size_t row
    for row in range(rows.count):
        search.text, search.found = text_at(&rows, row), TextSpan(NULL, NULL)
        valid = not is_null(&rows, row) and search.read_value(0, True) and search.found.at != NULL
        if valid and is_quote(search.found.at[0]):
            append_content(out.data, search.found)
        elif valid:
            append_compact(out.data, search.found)
        out.end_row(valid)
    return out.finish()


def members_of(texts, bint objects):
    """Takes apart texts that are JSON objects, or else arrays. It goes one level deep.

    Returns the offsets of each text's members, their keys (empty for an array's) and their JSON,
    and whether each text is well formed and of that kind. One that is not has no members.
    """
    cdef Vector rows = view(texts)
    cdef Search search = Search([])
    cdef Buffer offsets = sized_buffer(sizeof(int32_t) * (rows.count + 1))
    cdef ArrayBuilder sound = ArrayBuilder(pa.int8(), rows.count)
    cdef int32_t* ends = <int32_t*>offsets.data
    cdef TextSpan* member
    cdef bint valid
    cdef size_t row
    search.members, ends[0] = Buffer(), 0
    for row in range(rows.count):
        search.text = text_at(&rows, row)
        skip_spaces(&search.text)
        valid = not is_null(&rows, row) and skip(&search.text, c"{" if objects else c"[")
        valid = valid and search.read_members(0, False, c"}" if objects else c"]")
        skip_spaces(&search.text)
        valid = valid and search.text.at == search.text.end
        if not valid:
            search.members.size = 2 * sizeof(TextSpan) * ends[row]
        put_integer(sound, row, valid)
        ends[row + 1] = search.members.size // (2 * sizeof(TextSpan))
    cdef TextBuilder keys = TextBuilder(ends[rows.count]), values = TextBuilder(ends[rows.count])
    for row in range(<size_t>ends[rows.count]):
        member = <TextSpan*>search.members.data + 2 * row
        if objects:
            append_content(keys.data, member[0])
        keys.end_row(True)
        skip_spaces(&member[1])
        append_text(values.data, member[1])
        values.end_row(member[1].at[0] != c"n")
    bounds = new_array(pa.int32(), rows.count + 1, None, [offsets])
    return bounds, keys.finish(), values.finish(), sound.finish().cast(pa.bool_())


@cython.final
cdef class Search:
    """A recursive descent through one text. Each method returns whether its part is well formed."""

    cdef list path
    cdef TextSpan text, found
    cdef Buffer members  # If it is set, the key and the value of each outermost member go here.

    def __cinit__(self, list path):
        self.path = path

    cdef bint read_value(self, int depth, bint on_path) except -1:
        cdef TextSpan* text = &self.text
        skip_spaces(text)
        if text.at == text.end or depth > DEEPEST:
            return False
        cdef const uint8_t* start = text.at
        cdef bint valid, is_target = on_path and depth == len(self.path)
        if skip(text, c"{"):
            valid = self.read_members(depth, on_path and not is_target, c"}")
        elif skip(text, c"["):
            valid = self.read_members(depth, on_path and not is_target, c"]")
        elif is_quote(start[0]):
            valid = skip_string(text)
        elif skip_word(text, b"null", 4):
            return True
        else:
            valid = skip_word(text, b"true", 4) or skip_word(text, b"false", 5) or skip_number(text)
        if is_target and not self.found.at:
            self.found = TextSpan(start, text.at)
        return valid

    cdef bint read_members(self, int depth, bint on_path, uint8_t closing) except -1:
        cdef TextSpan* text = &self.text
        cdef TextSpan key = TextSpan(NULL, NULL), value
        cdef bint matches
        cdef int64_t index = 0
        step = self.path[depth] if on_path else None
        skip_spaces(text)
        if skip(text, closing):
            return True
        while True:
            if closing == c"]":
                matches = type(step) is int and <int64_t>step == index
            else:
                skip_spaces(text)
                key.at = text.at
                if not (text.at < text.end and is_quote(text.at[0]) and skip_string(text)):
                    return False
                key.end = text.at
                matches = type(step) is bytes and has_content(key, <bytes>step)
                skip_spaces(text)
                if not skip(text, c":"):
                    return False
            value.at = text.at
            if not self.read_value(depth + 1, matches):
                return False
            if not depth and self.members is not None:
                value.end = text.at
                append(self.members, &key, sizeof(TextSpan))
                append(self.members, &value, sizeof(TextSpan))
            skip_spaces(text)
            if not skip(text, c","):
                return skip(text, closing)
            index += 1


cdef inline bint is_quote(uint8_t byte) noexcept nogil:
    return byte == c'"' or byte == c"'"


cdef inline void skip_spaces(TextSpan* text) noexcept nogil:
    while text.at < text.end and text.at[0] in b" \t\r\n":
        text.at += 1


cdef inline bint skip_word(TextSpan* text, const char* word, int size) noexcept nogil:
    if text.end - text.at < size or memcmp(text.at, word, size):
        return False
    text.at += size
    return True


cdef inline bint skip_number(TextSpan* text) noexcept nogil:
    skip(text, c"-")
    if not (skip(text, c"0") or skip_digits(text)) or (skip(text, c".") and not skip_digits(text)):
        return False
    if skip(text, c"e") or skip(text, c"E"):
        if not skip(text, c"+"):
            skip(text, c"-")
        return skip_digits(text) > 0
    return True


cdef inline bint skip_string(TextSpan* text) noexcept nogil:
    cdef uint8_t quote = text.at[0]
    text.at += 1
    while text.at < text.end:
        if skip(text, quote):
            return True
        if not skip(text, c"\\"):
            text.at += 1
        elif skip(text, c"u"):
            for _ in range(4):
                if text.at == text.end or text.at[0] not in b"0123456789abcdefABCDEF":
                    return False
                text.at += 1
        elif text.at < text.end and text.at[0] in b'"\\/bfnrt':
            text.at += 1
        else:
            return False
    return False


cdef inline bint has_escapes(TextSpan string) noexcept nogil:
    return memchr(string.at, c"\\", string.end - string.at) != NULL


cdef bytes unescaped(TextSpan string):
    """The content of a quoted string. Half of a surrogate pair becomes "?", as in Java."""
    content = string.at[1:string.end - string.at - 1].decode("utf-8", "replace")
    if string.at[0] == c"'":
        content = re.sub(r'(\\.)|"', lambda match: match[1] or r'\"', content)
    return json.decoder.scanstring(content + '"', 0, False)[0].encode("utf-8", "replace")


cdef inline bint has_content(TextSpan string, bytes content) except -1:
    if has_escapes(string):
        return unescaped(string) == content
    return string.end - string.at - 2 == len(content) and not memcmp(
        string.at + 1, <char*>content, len(content)
    )


cdef int append_content(Buffer out, TextSpan string) except -1:
    if not has_escapes(string):
        return append_text(out, TextSpan(string.at + 1, string.end - 1))
    cdef bytes content = unescaped(string)
    cdef const uint8_t* start = content
    return append_text(out, TextSpan(start, start + len(content)))


cdef int append_compact(Buffer out, TextSpan value) except -1:
    cdef const uint8_t* start
    while value.at < value.end:
        start = value.at
        if is_quote(start[0]):
            skip_string(&value)
            append_text(out, TextSpan(start, value.at))
        else:
            append_byte(out, start[0])
            value.at += 1
        skip_spaces(&value)
    return 0
