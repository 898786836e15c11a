"""The loops over saved records: to frame rows, and to rename the classes that values refer to."""

from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, append, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, ColumnBuilder, add_span, append_row, column_over, end_row, row_at,
)
from mrfast.kernels.memory.raw cimport put_varint, take_varint
from mrfast.kernels.objects cimport values as v


def join_rows(Column rows not None):
    """Returns the rows one after another, each preceded by its size as a varint."""
    cdef Buffer out = new_buffer(rows.nbytes + 2 * rows.count)
    cdef size_t row
    with nogil:
        for row in range(rows.count):
            out.size = put_varint(reserve(out, 10), rows.spans[row].size) - out.data
            append_row(out, rows, row)
    return out


def split_rows(Buffer joined not None):
    """The inverse of `join_rows`. The column is a view of the buffer."""
    cdef Buffer spans = new_buffer(joined.size)
    cdef const uint8_t* cursor
    cdef size_t size, start = 0
    with nogil:
        while start < joined.size:
            cursor = joined.data + start
            size = take_varint(&cursor)
            start = cursor - joined.data
            add_span(spans, start, size)
            start += size
    if start != joined.size:
        raise ValueError("a row runs past the end of its block")
    return column_over(joined, spans)


def relinked(Column values not None, references, repickle):
    """Returns encoded values in which classes and functions have other names.

    `references[name]` is the value to replace the reference with that encoded name. `repickle`
    gives the new content of a pickle. If the values hold neither, the column itself is returned.
    """
    cdef ColumnBuilder out = None
    cdef const uint8_t* start
    cdef const uint8_t* stop
    cdef const uint8_t* link
    cdef const uint8_t* after
    cdef bytes new, name = b"", renamed = b""
    cdef size_t row, size
    for row in range(values.count):
        start = row_at(values, row)
        stop = start + values.spans[row].size
        link = next_link(start, stop)
        if out is None and link == stop:
            continue
        if out is None:
            out = ColumnBuilder(values.nbytes, values.count)
            out.extend(values.slice(0, row))
        while link < stop:
            append(out.buffer, start, link - start)
            after = link + 1
            if link[0] == v.PICKLE:
                size = take_varint(&after)
                new = repickle((<const char*>after)[:size])
                v.put_header(out.buffer, v.PICKLE, len(new))
                start = after + size
            else:
                start = after_token(after)
                if (found := (<const char*>after)[:start - after]) != name:
                    name, renamed = found, references[found]
                new = renamed
            append(out.buffer, <const char*>new, len(new))
            link = next_link(start, stop)
        append(out.buffer, start, stop - start)
        end_row(out)
    return values if out is None else out.finish()


cdef inline const uint8_t* next_link(const uint8_t* at, const uint8_t* stop) noexcept nogil:
    """Returns the next reference or pickle, or else `stop`."""
    while at < stop and at[0] != v.REFERENCE and at[0] != v.PICKLE:
        at = after_token(at)
    return at


cdef inline const uint8_t* after_token(const uint8_t* at) noexcept nogil:
    """Skips a scalar, or the header of a container or an instance, whose parts follow it."""
    cdef uint8_t tag = at[0]
    cdef size_t size
    at += 1
    if tag < v.INT16 or v.NONE <= tag <= v.TRUE or tag == v.INSTANCE or tag > v.DECIMAL:
        return at
    if tag <= v.INT64:
        return at + (2 << (tag - v.INT16))
    if tag == v.FLOAT:
        return at + 8
    if tag == v.DATE or tag == v.DATETIME:
        return at + (4 if tag == v.DATE else 10)
    size = take_varint(&at)
    return at if v.TUPLE <= tag <= v.DICT else at + size
