"""Packs batches for storage. Each row is its key's size, its value's size, key and value.

A row lies in one piece, so scattering it is one copy and gathering it touches few cache lines.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer, reserve
from mrfast.kernels.memory.column cimport Column, Indices, Span, column_over, new_indices
from mrfast.kernels.memory.raw cimport copy_forward, put_varint, take_varint
from mrfast.kernels.shuffle.segment_index cimport IndexEntry, index_size, write_index

from mrfast.kernels.memory.batch import Batch


cdef enum:
    # Two sizes, and what a short copy may clobber.
    ROW_SLACK = 5 + 5 + 16
    CHUNKS_PER_BUCKET = 4
    LARGEST_CHUNK = 1 << 16


# Copies of what a loop reads, which the compiler can keep in registers while bytes are stored.
cdef struct Spans:
    size_t count
    const uint8_t* keys
    const uint8_t* values
    const Span* key_spans
    const Span* value_spans


# Where a bucket's next row goes in the arena. `end` is 0 while it has no open chunk.
cdef struct BucketState:
    uint32_t at
    uint32_t end
    uint32_t chunk
    uint64_t rows
    uint64_t nbytes


cdef struct Chunk:
    uint32_t bucket
    uint32_t start
    uint32_t size


def pack(batch):
    """Returns the batch's rows in their stored form, with no index."""
    cdef Spans rows = rows_of(batch.keys, batch.values)
    cdef Buffer out = new_buffer(batch.nbytes + 2 * rows.count + ROW_SLACK)
    cdef size_t row
    with nogil:
        for row in range(rows.count):
            out.size = put_row(reserve(out, ROW_SLACK + size_of(&rows, row)), &rows, row) - out.data
    return out


def unpack(Buffer rows not None, list ranges):
    """Returns a batch that views the packed rows in the given (start, stop) ranges of bytes."""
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


def bucket_offsets(Buffer index not None, size_t start, size_t stop, int64_t shift):
    """Returns the offset plus `shift` of every bucket from `start` to `stop` inclusive.

    `index` holds the entries around those buckets. One without an entry begins where the next does.
    """
    cdef const IndexEntry* entries = <IndexEntry*>index.data
    cdef size_t bucket, at = 0, count = index.size // sizeof(IndexEntry)
    cdef list offsets = []
    for bucket in range(start, stop + 1):
        while at + 1 < count and entries[at].bucket < bucket:
            at += 1
        offsets.append(entries[at].offset + shift)
    return offsets


@cython.final
cdef class Scatter:
    """Collects rows, and lays them out bucket by bucket as segments of about `limit` bytes.

    Until a segment is full, each bucket fills chunks of one arena. So a row is copied by itself
    only once, and after that as part of a chunk.
    """

    cdef size_t buckets, limit, chunk_bytes
    cdef Buffer arena, chunks, storage
    cdef BucketState* states
    cdef readonly size_t stored_bytes

    def __init__(self, size_t buckets, size_t limit):
        self.buckets, self.limit = buckets, limit
        self.chunk_bytes = min(limit // buckets // CHUNKS_PER_BUCKET, <size_t>LARGEST_CHUNK)
        # An odd number of cache lines keeps the buckets out of each other's cache sets.
        self.chunk_bytes = self.chunk_bytes & ~127 | 64
        self.arena, self.chunks = new_buffer(0), new_buffer(0)
        self.storage = new_buffer(buckets * sizeof(BucketState))
        self.states = <BucketState*>self.storage.data
        memset(self.states, 0, buckets * sizeof(BucketState))

    def totals(self):
        """Returns (bucket, bytes, rows) for each bucket that has rows in any segment so far."""
        cdef size_t bucket
        return [
            (bucket, self.states[bucket].nbytes, self.states[bucket].rows)
            for bucket in range(self.buckets)
            if self.states[bucket].rows
        ]

    def add(self, batch, Indices buckets):
        """Yields the segments that the batch fills. Without `buckets`, all go to the first."""
        cdef size_t row = 0, count = len(batch)
        buckets = checked(buckets, count, self.buckets)
        while (row := self.place(batch.keys, batch.values, buckets, row)) < count:
            yield self.segment()

    def finish(self):
        """Yields the last segment, if it has any rows."""
        if self.chunks.size:
            yield self.segment()

    cdef size_t place(self, Column keys, Column values, Indices buckets, size_t row) except? 0:
        """Adds rows from `row` on. Returns the first for which the segment had no room."""
        cdef Spans rows = rows_of(keys, values)
        cdef size_t size
        with nogil:
            while True:
                row = place_fitting(rows, buckets.at, self.states, self.arena.data, row)
                if row == rows.count:
                    break
                size = max(ROW_SLACK + size_of(&rows, row), self.chunk_bytes)
                if self.chunks.size and self.arena.size + self.chunks.size + size > self.limit:
                    break
                self.open_chunk(buckets.at[row], size)
        return row

    cdef int open_chunk(self, size_t bucket, size_t size) except -1 nogil:
        cdef BucketState* state = self.states + bucket
        self.close_chunk(state)
        state.chunk = self.chunks.size // sizeof(Chunk)
        state.at, state.end = self.arena.size, self.arena.size + size
        (<Chunk*>advance(self.chunks, sizeof(Chunk)))[0] = Chunk(bucket, state.at, 0)
        advance(self.arena, size)
        return 0

    cdef inline void close_chunk(self, BucketState* state) noexcept nogil:
        cdef Chunk* chunk = <Chunk*>self.chunks.data + state.chunk
        if state.end:
            chunk.size = state.at - chunk.start
            state.at = state.end = 0

    cdef Buffer segment(self):
        """Moves the chunks into a new segment, and empties the arena."""
        cdef const Chunk* chunks = <Chunk*>self.chunks.data
        cdef size_t index, bucket, count = self.chunks.size // sizeof(Chunk), filled = 0
        # First the size of each bucket's rows, and then where they go.
        cdef Indices storage = new_indices(self.buckets)
        cdef uint32_t* cursors = storage.at
        memset(cursors, 0, self.buckets * sizeof(uint32_t))
        for index in range(count):
            bucket = chunks[index].bucket
            if self.states[bucket].end:
                self.close_chunk(self.states + bucket)
                filled += 1
            cursors[bucket] += chunks[index].size
            self.states[bucket].nbytes += chunks[index].size
        cdef Buffer segment = new_buffer(index_size(filled) + self.arena.size)
        cdef Chunk chunk
        with nogil:
            segment.size = write_index(segment.data, cursors, self.buckets, filled)
            for index in range(count):
                chunk = chunks[index]
                memcpy(
                    segment.data + cursors[chunk.bucket], self.arena.data + chunk.start, chunk.size
                )
                cursors[chunk.bucket] += chunk.size
        self.stored_bytes += segment.size - index_size(filled)
        self.arena.size = self.chunks.size = 0
        return segment


cdef Indices checked(Indices buckets, size_t rows, size_t bucket_count):
    """Validates the bucket numbers, since the copying loop does not. None means all zeros."""
    cdef uint32_t highest = 0
    cdef size_t row
    if buckets is None:
        buckets = new_indices(rows)
        memset(buckets.at, 0, rows * sizeof(uint32_t))
    for row in range(buckets.count):
        highest = max(highest, buckets.at[row])
    if buckets.count != rows or highest >= bucket_count:
        raise IndexError("each row needs a bucket that exists")
    return buckets


cdef size_t place_fitting(
    Spans rows, const uint32_t* buckets, BucketState* states, uint8_t* arena, size_t row
) noexcept nogil:
    """Copies rows into their buckets' open chunks. Returns the first that needs a new chunk."""
    cdef BucketState* state
    cdef uint8_t* at
    while row < rows.count:
        state = states + buckets[row]
        if state.at + ROW_SLACK + size_of(&rows, row) > state.end:
            break
        at = arena + state.at
        state.rows += 1
        state.at = put_row(at, &rows, row) - arena
        row += 1
    return row


cdef inline Spans rows_of(Column keys, Column values) noexcept:
    return Spans(keys.count, keys.buffer.data, values.buffer.data, keys.spans, values.spans)


cdef inline size_t size_of(const Spans* rows, size_t row) noexcept nogil:
    return <size_t>rows.key_spans[row].size + rows.value_spans[row].size


cdef inline uint8_t* put_row(uint8_t* at, const Spans* rows, size_t row) noexcept nogil:
    """Packs one row and returns its end. It needs ROW_SLACK bytes beyond the key and the value."""
    cdef Span key = rows.key_spans[row], value = rows.value_spans[row]
    if key.size <= 16 and value.size <= 16:
        at[0], at[1] = key.size, value.size
        memcpy(at + 2, rows.keys + key.start, 16)
        memcpy(at + 2 + key.size, rows.values + value.start, 16)
        return at + 2 + key.size + value.size
    at = put_varint(put_varint(at, key.size), value.size)
    copy_forward(at, rows.keys + key.start, key.size)
    copy_forward(at + key.size, rows.values + value.start, value.size)
    return at + key.size + value.size
