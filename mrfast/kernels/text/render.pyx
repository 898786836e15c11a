"""Turns records into the bytes of an output file."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte, new_buffer
from mrfast.kernels.memory.column cimport Column, append_row, row_at
from mrfast.kernels.memory.raw cimport take_varint
from mrfast.kernels.objects.strings cimport append_utf8
from mrfast.kernels.objects.values cimport INT64, STR, take_integer
from mrfast.kernels.text.digits cimport append_decimal

from mrfast.errors import RecordError


def render_text(records, size_t nbytes):
    """Yields buffers of whole lines: `key<TAB>value` for a pair, else the record's str."""
    cdef Buffer out = new_buffer(0)
    for record in records:
        if type(record) is tuple and len(<tuple>record) == 2:
            put_text(out, (<tuple>record)[0])
            append_byte(out, c"\t")
            put_text(out, (<tuple>record)[1])
        else:
            put_text(out, record)
        append_byte(out, c"\n")
        if out.size >= nbytes:
            yield out
            out = new_buffer(nbytes)
    if out.size:
        yield out


def render_bytes(records, bytes terminator not None, size_t nbytes):
    """Yields buffers of bytes-like records, each followed by the terminator."""
    cdef Buffer out = new_buffer(0)
    for record in records:
        if type(record) is bytes:
            append(out, <const char*>record, len(<bytes>record))
        elif isinstance(record, (bytes, bytearray, memoryview)):
            out.extend(bytes(record))
        else:
            raise RecordError(record) from TypeError(
                f"write_bytes needs bytes, not {type(record).__name__}; write_text takes any record"
            )
        append(out, <const char*>terminator, len(terminator))
        if out.size >= nbytes:
            yield out
            out = new_buffer(nbytes)
    if out.size:
        yield out


def render_pairs(Column texts not None, Column values not None):
    """Returns `text<TAB>value` lines, or None unless each encoded value is an int or a str."""
    cdef Buffer out = new_buffer(texts.nbytes + 8 * texts.count)
    cdef const uint8_t* cursor
    cdef size_t row, size
    for row in range(texts.count):
        append_row(out, texts, row)
        append_byte(out, c"\t")
        cursor = row_at(values, row)
        if cursor[0] <= INT64:
            append_decimal(out, take_integer(&cursor))
        elif cursor[0] == STR:
            cursor += 1
            size = take_varint(&cursor)
            append(out, cursor, size)
        else:
            return None
        append_byte(out, c"\n")
    return out


cdef inline int put_text(Buffer out, object item) except -1:
    cdef int overflow
    cdef int64_t number
    if type(item) is int:
        number = PyLong_AsLongLongAndOverflow(item, &overflow)
        if not overflow:
            return append_decimal(out, number)
    return append_utf8(out, item if type(item) is str else str(item))
