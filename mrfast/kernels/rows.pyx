"""The form in which batches are stored: rows of key size, value size, key and value.

A row lies in one piece, so scattering it is one copy and gathering it touches few cache lines.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .buffer cimport Buffer, advance, new_buffer, reserve
from .column cimport Column, Indices, Span, column_over, row_at
from .raw cimport copy_forward, put_varint, take_varint

from mrfast.kernels.batch import Batch


cdef enum:
    LONGEST_HEADER = 10


cdef struct Placement:
    uint32_t bucket
    uint32_t size


def pack(batch):
    cdef Column keys = batch.keys, values = batch.values
    cdef Buffer out = new_buffer(batch.nbytes + 4 * keys.count + LONGEST_HEADER)
    cdef size_t row
    with nogil:
        for row in range(keys.count):
            put_row(out, keys, values, row)
    return out


def unpack(Buffer rows not None, ranges, size_t expected_rows=0):
    """A batch that views the rows in the given (start, stop) ranges of bytes."""
    cdef Buffer keys = new_buffer(expected_rows * sizeof(Span))
    cdef Buffer values = new_buffer(expected_rows * sizeof(Span))
    cdef const uint8_t* cursor
    cdef size_t start, stop, key_size, value_size
    for start, stop in ranges:
        if stop > rows.size:
            raise IndexError(stop)
        with nogil:
            while start < stop:
                cursor = rows.data + start
                key_size = take_varint(&cursor)
                value_size = take_varint(&cursor)
                start = cursor - rows.data
                (<Span*>advance(keys, sizeof(Span)))[0] = Span(start, key_size)
                (<Span*>advance(values, sizeof(Span)))[0] = Span(start + key_size, value_size)
                start += key_size + value_size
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
        with nogil:
            for row in range(keys.count):
                placed[row].size = put_row(self.rows, keys, values, row)
                placed[row].bucket = chosen[row] if chosen else 0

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
                memcpy(segment.data + cursors[placed[row].bucket], source, placed[row].size)
                cursors[placed[row].bucket] += placed[row].size
                source += placed[row].size
        self.rows.size = self.placements.size = 0
        return segment


cdef inline size_t put_row(Buffer out, Column keys, Column values, size_t row) except 0 nogil:
    cdef size_t key_size = keys.spans[row].size, value_size = values.spans[row].size
    cdef uint8_t* start = reserve(out, LONGEST_HEADER + key_size + value_size)
    cdef uint8_t* at = put_varint(put_varint(start, key_size), value_size)
    copy_forward(at, row_at(keys, row), key_size)
    copy_forward(at + key_size, row_at(values, row), value_size)
    cdef size_t size = at + key_size + value_size - start
    out.size += size
    return size
