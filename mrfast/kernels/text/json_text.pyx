"""Writes built-in values as `json.dumps(value, ensure_ascii=False)` does, but faster."""

from libc.math cimport isfinite
from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte, new_buffer
from mrfast.kernels.objects.strings cimport append_utf8, str_from, utf8_of

import json

cdef list ESCAPES = [json.dumps(chr(code)).encode()[1:].removesuffix(b'"') for code in range(128)]

cdef enum:
    DEEPEST = 32  # A deeper value may be cyclic, so it is left to the json module.


def as_json(encode_other, value):
    """Returns the value as JSON. `encode_other` is called for any part that is not built in."""
    cdef Buffer out = new_buffer(256)
    put(out, value, encode_other, 0)
    return str_from(out.data, out.size)


cdef int put(Buffer out, object value, object encode_other, int depth) except -1:
    cdef type kind = type(value)
    cdef bint first = True
    if kind is str:
        return put_string(out, value)
    if kind is int or (kind is float and isfinite(value)):
        return append_utf8(out, repr(value))
    if value is None or kind is bool:
        return append_utf8(out, "null" if value is None else "true" if value else "false")
    if (kind is list or kind is tuple) and depth < DEEPEST:
        append_byte(out, c"[")
        for item in value:
            append(out, b", ", 0 if first else 2)
            put(out, item, encode_other, depth + 1)
            first = False
        return append_byte(out, c"]")
    if kind is dict and depth < DEEPEST and has_string_keys(value):
        append_byte(out, c"{")
        for key, item in (<dict>value).items():
            append(out, b", ", 0 if first else 2)
            put_string(out, key)
            append(out, b": ", 2)
            put(out, item, encode_other, depth + 1)
            first = False
        return append_byte(out, c"}")
    return append_utf8(out, encode_other(value))


cdef bint has_string_keys(dict fields) except -1:
    for key in fields:
        if type(key) is not str:
            return False
    return True


cdef int put_string(Buffer out, object text) except -1:
    cdef const char* data
    cdef size_t at, size, written = 0
    cdef uint8_t byte
    cdef bytes escape
    _owner = utf8_of(text, &data, &size)
    append_byte(out, c'"')
    for at in range(size):
        byte = data[at]
        if byte < c" " or byte == c'"' or byte == c"\\":
            escape = ESCAPES[byte]
            append(out, data + written, at - written)
            append(out, <const char*>escape, len(escape))
            written = at + 1
    append(out, data + written, size - written)
    return append_byte(out, c'"')
