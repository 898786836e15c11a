"""The form in which batches are stored: rows of key size, value size, key and value.

A row lies in one piece, so scattering it is one copy and gathering it touches few cache lines.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .buffer cimport Buffer, advance, new_buffer, reserve
from .column cimport Column, Indices, Span, column_over
from .raw cimport copy_forward, put_varint, take_varint

from mrfast.kernels.batch import Batch


cdef struct Placement:
    uint32_t bucket
    uint32_t size


# Copies of what a loop reads, which the compiler can keep in registers while bytes are stored.
cdef struct Writer:
    uint8_t* at
    size_t count
    const uint8_t* keys
    const uint8_t* values
    const Span* key_spans
    const Span* value_spans


def pack(batch):
    cdef Column keys = batch.keys, values = batch.values
    cdef Buffer out = new_buffer(0)
    cdef Writer writer = writer_of(out, keys, values)
    cdef size_t row
    with nogil:
        for row in range(writer.count):
            put_row(&writer, row)
    out.size = writer.at - out.data
    return out


def unpack(Buffer rows not None, list ranges):
    """A batch that views the rows in the given (start, stop) ranges of bytes."""
    # Room that stays untouched costs little, and growing would copy.
    cdef size_t expected = sum([high - low for low, high in ranges]) // 12
    cdef Buffer keys = new_buffer(expected * sizeof(Span))
    cdef Buffer values = new_buffer(expected * sizeof(Span))
    cdef const uint8_t* data = rows.data
    cdef const uint8_t* cursor
    cdef size_t start, stop, key_size, value_size, count = 0, room = 0
    cdef Span* key_spans = NULL
    cdef Span* value_spans = NULL
    for start, stop in ranges:
        if stop > rows.size:
            raise IndexError(stop)
        while start < stop:
            if count == room:
                keys.size = values.size = count * sizeof(Span)
                room = max(2 * count, expected, <size_t>64)
                key_spans = <Span*>reserve(keys, (room - count) * sizeof(Span)) - count
                value_spans = <Span*>reserve(values, (room - count) * sizeof(Span)) - count
            key_size, value_size = data[start], data[start + 1]
            if (key_size | value_size) < 0x80:
                start += 2
            else:
                cursor = data + start
                key_size = take_varint(&cursor)
                value_size = take_varint(&cursor)
                start = cursor - data
            key_spans[count] = Span(start, key_size)
            value_spans[count] = Span(start + key_size, value_size)
            start += key_size + value_size
            count += 1
    keys.size = values.size = count * sizeof(Span)
    return Batch(column_over(rows, keys), column_over(rows, values))


@cython.final
cdef class Scatter:
    """Collects rows, and lays them out bucket by bucket as a segment.

    A segment starts with buckets + 1 offsets of 8 bytes: where each bucket's rows begin.
    """

    cdef size_t buckets
    cdef Buffer rows
    cdef Buffer placements
    cdef Buffer tallies
    cdef uint64_t* bytes_in
    cdef uint64_t* rows_in

    def __init__(self, size_t buckets):
        self.buckets = buckets
        self.rows, self.placements = new_buffer(0), new_buffer(0)
        self.tallies = new_buffer(16 * buckets)
        memset(self.tallies.data, 0, 16 * buckets)
        self.bytes_in = <uint64_t*>self.tallies.data
        self.rows_in = self.bytes_in + buckets

    def __len__(self):
        return self.placements.size // sizeof(Placement)

    @property
    def nbytes(self):
        return self.rows.size

    def totals(self):
        """The bytes and the rows that each bucket has received in all segments so far."""
        return (
            [self.bytes_in[bucket] for bucket in range(self.buckets)],
            [self.rows_in[bucket] for bucket in range(self.buckets)],
        )

    def add(self, batch, Indices buckets):
        """Takes in a batch. Without `buckets`, every row goes to the first."""
        cdef Column keys = batch.keys, values = batch.values
        cdef const uint32_t* chosen = NULL if buckets is None else buckets.at
        cdef Placement* placed = <Placement*>advance(
            self.placements, keys.count * sizeof(Placement)
        )
        cdef size_t row
        cdef Writer writer = writer_of(self.rows, keys, values)
        with nogil:
            for row in range(writer.count):
                placed[row] = Placement(chosen[row] if chosen else 0, put_row(&writer, row))
        self.rows.size = writer.at - self.rows.data

    def flush(self):
        """Returns the segment and starts the next."""
        cdef size_t row, bucket, count = len(self), start = 8 * (self.buckets + 1)
        cdef Buffer segment = new_buffer(start + self.rows.size)
        cdef uint64_t* offsets = <uint64_t*>advance(segment, start + self.rows.size)
        # A bucket's cursor ends where the next bucket begins, so it is kept in that one's offset.
        cdef uint64_t* cursors = offsets + 1
        cdef const Placement* placed = <Placement*>self.placements.data
        cdef const uint8_t* source = self.rows.data
        cdef uint64_t size
        with nogil:
            memset(offsets, 0, start)
            for row in range(count):
                if placed[row].bucket >= self.buckets:
                    raise IndexError(placed[row].bucket)
                cursors[placed[row].bucket] += placed[row].size
                self.rows_in[placed[row].bucket] += 1
            offsets[0] = start
            for bucket in range(self.buckets):
                size = cursors[bucket]
                self.bytes_in[bucket] += size
                cursors[bucket] = start
                start += size
            for row in range(count):
                bucket, size = placed[row].bucket, placed[row].size
                start = cursors[bucket]
                cursors[bucket] = start + size
                copy_exactly(<uint8_t*>offsets + start, source, size)
                source += size
        self.rows.size = self.placements.size = 0
        return segment


cdef inline Writer writer_of(Buffer out, Column keys, Column values) except *:
    cdef size_t nbytes = keys.nbytes + values.nbytes
    # A size takes one byte, and one more for each 128 bytes at most.
    cdef uint8_t* at = reserve(out, nbytes + nbytes // 128 + 2 * keys.count + 1)
    return Writer(at, keys.count, keys.buffer.data, values.buffer.data, keys.spans, values.spans)


cdef inline size_t put_row(Writer* out, size_t row) noexcept nogil:
    cdef Span key = out.key_spans[row], value = out.value_spans[row]
    cdef uint8_t* start = out.at
    cdef uint8_t* at = put_varint(put_varint(start, key.size), value.size)
    copy_forward(at, out.keys + key.start, key.size)
    copy_forward(at + key.size, out.values + value.start, value.size)
    out.at = at + key.size + value.size
    return out.at - start


cdef inline void copy_exactly(uint8_t* to, const uint8_t* source, size_t size) noexcept nogil:
    """Most rows are short, and two moves that overlap beat a call."""
    if 8 <= size <= 16:
        memcpy(to, source, 8)
        memcpy(to + size - 8, source + size - 8, 8)
    elif 16 < size <= 32:
        memcpy(to, source, 16)
        memcpy(to + size - 16, source + size - 16, 16)
    else:
        memcpy(to, source, size)
