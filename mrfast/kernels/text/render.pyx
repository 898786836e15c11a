"""Turns records into the bytes of an output file."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport Buffer, advance, append, append_byte, new_buffer
from mrfast.kernels.objects.strings cimport append_utf8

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


cdef inline int put_text(Buffer out, object item) except -1:
    cdef int overflow
    cdef int64_t number
    if type(item) is int:
        number = PyLong_AsLongLongAndOverflow(item, &overflow)
        if not overflow:
            return put_decimal(out, number)
    return append_utf8(out, item if type(item) is str else str(item))


cdef int put_decimal(Buffer out, int64_t number) except -1 nogil:
    cdef char digits[20]
    cdef size_t start = 20
    cdef uint64_t rest = -<uint64_t>number if number < 0 else number
    while rest or start == 20:
        start -= 1
        digits[start] = c"0" + rest % 10
        rest //= 10
    if number < 0:
        append_byte(out, c"-")
    memcpy(advance(out, 20 - start), digits + start, 20 - start)
    return 0
