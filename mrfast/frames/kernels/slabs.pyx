"""Stores table rows for a shuffle column by column, and reads them back as Arrow arrays.

A segment has one slab for each bucket that has rows. A slab is a header, two widths for each
column, and then for each column in turn:

    null flags    one byte a row, or nothing if the segment has no null in this column
    values        for a number, its low bytes; for a string, those of its size
    content       for strings, their bytes end to end

A width is the fewest bytes that hold every value of the column in this segment, so a small int64
takes one byte. Nulls are stored as zeros, which makes the bytes follow from the rows alone.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.frames.kernels.flat_columns cimport (
    BLOCK, BOOLEAN, BYTES, FlatColumn, block_count, block_size, fits_word, flat_views, is_wide,
    read_words, storage_of,
)
from mrfast.frames.kernels.vectors cimport Vector, is_null, new_array, sized_buffer, start_of
from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Indices, new_indices, refuse_row
from mrfast.kernels.memory.raw cimport copy_forward, leading_zeros, load64, prefetch, store64
from mrfast.kernels.shuffle.segment_index cimport index_size, write_index

import pyarrow as pa


cdef enum:
    # The width of values that are stored as they are, since they do not fit in a word.
    WHOLE = 0xff
    # A value is written with one store of up to this many bytes, whatever its size.
    OVERRUN = 16


# It is written last, and takes up what the slab before has written past its end.
cdef struct Header:
    uint64_t size
    uint32_t rows
    uint32_t side


cdef struct Widths:
    uint8_t nulls
    uint8_t values


# What the arrays of one type are made of.
cdef struct Shape:
    int storage
    size_t width  # of a value or, with offsets, of an offset
    bint has_offsets


cdef struct BucketTotal:
    uint64_t rows
    uint64_t nbytes


# A slab that is being read. `at` is the next of its bytes.
cdef struct Slab:
    const uint8_t* at
    const Widths* widths
    size_t rows


ctypedef fused Integer:
    int16_t
    int32_t
    int64_t


@cython.final
cdef class SlabFormat:
    """The flat types of some columns, and which side of the shuffle their rows belong to."""

    cdef list kinds
    cdef uint32_t side
    cdef Buffer storage
    cdef Shape* shapes
    cdef size_t row_bytes  # in memory, without the content of strings

    def __init__(self, list kinds not None, uint32_t side=0):
        cdef Py_ssize_t index
        self.kinds, self.side, self.storage = kinds, side, new_buffer(len(kinds) * sizeof(Shape))
        self.shapes = <Shape*>self.storage.data
        for index, kind in enumerate(kinds):
            if has_offsets := kind.num_buffers == 3:
                width = 8 if kind in (pa.large_string(), pa.large_binary()) else 4
            else:
                width = kind.bit_width // 8
            self.shapes[index] = Shape(storage_of(kind), width, has_offsets)
            self.row_bytes += self.shapes[index].width

    def __reduce__(self):
        return SlabFormat, (self.kinds, self.side)

    def read(self, Buffer content not None, list ranges not None):
        """Joins this side's slabs in the (start, stop) ranges. Returns the count and the arrays."""
        cdef Buffer storage = new_buffer(len(ranges) * sizeof(Slab))
        cdef size_t start, stop, index, rows = 0, width = len(self.kinds)
        cdef const uint8_t* widths
        cdef Header header
        for start, stop in ranges:
            while start < stop:
                if stop > content.size:
                    raise IndexError(stop)
                memcpy(&header, content.data + start, sizeof(Header))
                if header.side == self.side:
                    widths = content.data + start + sizeof(Header)
                    (<Slab*>advance(storage, sizeof(Slab)))[0] = Slab(
                        widths + width * sizeof(Widths), <const Widths*>widths, header.rows
                    )
                    rows += header.rows
                start += header.size
        return rows, [
            read_column(self, index, <Slab*>storage.data, storage.size // sizeof(Slab), rows)
            for index in range(width)
        ]


@cython.final
cdef class SlabWriter:
    """Collects batches of columns, and lays their rows out as one segment at a time."""

    cdef SlabFormat format
    cdef size_t buckets
    cdef list pending  # for each batch: its arrays, their views, and the bucket of each row
    cdef Indices rows, content_bytes  # of each bucket, in the pending batches
    cdef Buffer widths, bucket_totals
    cdef readonly size_t stored_bytes

    def __init__(self, size_t buckets):
        self.buckets, self.pending = buckets, []
        self.rows, self.content_bytes = zeroed_indices(buckets), zeroed_indices(buckets)
        self.bucket_totals = zeroed(buckets * sizeof(BucketTotal))

    def totals(self):
        """Returns (bucket, bytes once read, rows) for each bucket that has rows in any segment."""
        cdef const BucketTotal* totals = <BucketTotal*>self.bucket_totals.data
        cdef size_t bucket
        return [
            (bucket, totals[bucket].nbytes, totals[bucket].rows)
            for bucket in range(self.buckets)
            if totals[bucket].rows
        ]

    def add(self, SlabFormat format not None, list arrays not None, Indices buckets not None):
        """Keeps the arrays for the next segment, all of whose batches must have one format.

        An int64 array may stand in for a wider integer, and offsets may have either size.
        """
        if not self.pending:
            self.format, self.widths = format, zeroed(len(format.kinds) * sizeof(Widths))
        if format is not self.format or len(arrays) != len(format.kinds):
            raise ValueError("the batches of a segment must have the same columns")
        cdef Buffer views = flat_views(arrays, buckets.count)
        cdef const FlatColumn* columns = <FlatColumn*>views.data
        cdef Widths* widths = <Widths*>self.widths.data
        cdef uint32_t* rows = self.rows.at
        cdef const uint32_t* chosen = buckets.at
        cdef size_t row, index, bucket_count = self.buckets
        for row in range(buckets.count):
            if chosen[row] >= bucket_count:
                raise IndexError("each row needs a bucket that exists")
            rows[chosen[row]] += 1
        for index in range(<size_t>len(arrays)):
            widths[index].nulls |= columns[index].vector.validity != NULL
            widths[index].values = max(widths[index].values, width_needed(columns + index))
            if columns[index].vector.offsets:
                add_sizes(columns + index, chosen, self.content_bytes.at)
        self.pending.append((arrays, views, buckets))

    def segment(self):
        """Returns a segment of the rows that were added since the last. There must be some."""
        cdef const Widths* widths = <Widths*>self.widths.data
        cdef size_t index, bucket, width = len(self.format.kinds)
        cdef size_t header_bytes = sizeof(Header) + width * sizeof(Widths)
        cdef size_t size, row_bytes = 0, filled = 0, total = 0
        for index in range(width):
            size = widths[index].values
            row_bytes += widths[index].nulls
            row_bytes += self.format.shapes[index].width if size == WHOLE else size
        cdef Indices starts = zeroed_indices(self.buckets), cursors = new_indices(self.buckets)
        for bucket in range(self.buckets):
            if self.rows.at[bucket]:
                size = row_bytes * self.rows.at[bucket] + self.content_bytes.at[bucket]
                starts.at[bucket] = header_bytes + size
                filled, total = filled + 1, total + header_bytes + size
        if total > INT32_MAX:
            refuse_row(total)
        cdef Buffer segment = new_buffer(index_size(filled) + total)
        segment.size = write_index(segment.data, starts.at, self.buckets, filled)
        for bucket in range(self.buckets):
            cursors.at[bucket] = starts.at[bucket] + header_bytes
        for index in range(width):
            self.write_column(index, segment.data, cursors.at)
        for bucket in range(self.buckets):
            if self.rows.at[bucket]:
                size = cursors.at[bucket] - starts.at[bucket]
                self.close_slab(bucket, segment.data + starts.at[bucket], size)
        self.stored_bytes += total
        self.pending.clear()
        return segment

    cdef int write_column(self, size_t index, uint8_t* segment, uint32_t* cursors) except -1:
        """Appends one column of every pending batch to the slabs."""
        cdef Widths widths = (<Widths*>self.widths.data)[index]
        cdef Shape shape = self.format.shapes[index]
        cdef Buffer views
        cdef Indices buckets
        for _, views, buckets in self.pending if widths.nulls else ():
            put_nulls(&(<FlatColumn*>views.data)[index].vector, buckets.at, segment, cursors)
        for _, views, buckets in self.pending if widths.values else ():
            if widths.values == WHOLE:
                put_whole(<FlatColumn*>views.data + index, shape, buckets.at, segment, cursors)
            else:
                put_words(
                    <FlatColumn*>views.data + index, widths.values, buckets.at, segment, cursors
                )
        for _, views, buckets in self.pending if shape.has_offsets else ():
            put_content(<FlatColumn*>views.data + index, buckets.at, segment, cursors)
        return 0

    cdef void close_slab(self, size_t bucket, uint8_t* slab, size_t size) noexcept:
        """Writes a slab's header, and adds its rows to the totals."""
        cdef Header header = Header(size, self.rows.at[bucket], self.format.side)
        cdef BucketTotal* total = <BucketTotal*>self.bucket_totals.data + bucket
        memcpy(slab, &header, sizeof(Header))
        memcpy(slab + sizeof(Header), self.widths.data, self.widths.size)
        total.rows += header.rows
        total.nbytes += header.rows * self.format.row_bytes + self.content_bytes.at[bucket]
        self.rows.at[bucket] = self.content_bytes.at[bucket] = 0


cdef Buffer zeroed(size_t size):
    cdef Buffer buffer = sized_buffer(size)
    memset(buffer.data, 0, size)
    return buffer


cdef Indices zeroed_indices(size_t count):
    cdef Indices indices = new_indices(count)
    memset(indices.at, 0, count * sizeof(uint32_t))
    return indices


# Writing. `cursors` has the offset in the segment at which each bucket's next byte goes.

cdef uint8_t width_needed(const FlatColumn* column) noexcept nogil:
    """The fewest bytes that hold each of the column's words as a signed number, or WHOLE."""
    cdef int64_t spare[BLOCK]
    cdef const int64_t* words
    cdef size_t block, start, size, row, count = column.vector.count
    cdef uint64_t changes = 0
    if column.storage == BYTES and not column.vector.offsets:
        return WHOLE
    if is_wide(column):
        for row in range(count):
            if not (fits_word(column, row) or is_null(&column.vector, row)):
                return WHOLE
    for block in range(block_count(count)):
        start, size = block * BLOCK, block_size(count, block)
        words = read_words(column, start, size, spare)
        for row in range(size):
            # Above the highest bit that differs from its neighbour, all repeat the sign.
            changes |= words[row] ^ (<uint64_t>words[row] << 1)
        if changes >> 56:
            break
    size = (71 - leading_zeros(changes)) // 8 if changes else 0
    # An unsigned number needs no room for a sign, since it is never widened.
    return size if column.storage == BOOLEAN else min(size, column.vector.width)


cdef void add_sizes(
    const FlatColumn* column, const uint32_t* buckets, uint32_t* sizes
) noexcept nogil:
    cdef int64_t spare[BLOCK]
    cdef const int64_t* words
    cdef size_t block, start, size, row, count = column.vector.count
    for block in range(block_count(count)):
        start, size = block * BLOCK, block_size(count, block)
        words = read_words(column, start, size, spare)
        for row in range(size):
            sizes[buckets[start + row]] += words[row]


cdef void put_nulls(
    const Vector* vector, const uint32_t* buckets, uint8_t* segment, uint32_t* cursors
) noexcept nogil:
    cdef Vector own = vector[0]
    cdef size_t row, at
    for row in range(own.count):
        at = cursors[buckets[row]]
        cursors[buckets[row]] = at + 1
        segment[at] = is_null(&own, row)


cdef void put_words(
    const FlatColumn* column, size_t width, const uint32_t* buckets, uint8_t* segment,
    uint32_t* cursors,
) noexcept nogil:
    cdef int64_t spare[BLOCK]
    cdef const int64_t* words
    cdef size_t block, start, size, row, at, count = column.vector.count
    for block in range(block_count(count)):
        start, size = block * BLOCK, block_size(count, block)
        words = read_words(column, start, size, spare)
        for row in range(size):
            at = cursors[buckets[start + row]]
            cursors[buckets[start + row]] = at + width
            store64(segment + at, words[row])
            prefetch(segment + at + 64)


cdef void put_whole(
    const FlatColumn* column, Shape shape, const uint32_t* buckets, uint8_t* segment,
    uint32_t* cursors,
) noexcept nogil:
    cdef Vector vector = column.vector
    cdef const uint8_t* value
    cdef uint8_t* at
    cdef size_t row
    for row in range(vector.count):
        at, value = segment + cursors[buckets[row]], vector.values + row * vector.width
        cursors[buckets[row]] += shape.width
        if is_null(&vector, row):
            memset(at, 0, shape.width)
        elif vector.width < shape.width:
            put_extended(at, load64(value), shape.width)
        else:
            memcpy(at, value, shape.width)


cdef void put_content(
    const FlatColumn* column, const uint32_t* buckets, uint8_t* segment, uint32_t* cursors
) noexcept nogil:
    cdef Vector vector = column.vector
    cdef size_t row, at, start, size
    for row in range(vector.count):
        if is_null(&vector, row):
            continue
        start, at = start_of(&vector, row), cursors[buckets[row]]
        size = start_of(&vector, row + 1) - start
        cursors[buckets[row]] = at + size
        if start + OVERRUN <= vector.values_size:
            copy_forward(segment + at, vector.values + start, size)
        else:
            memcpy(segment + at, vector.values + start, size)
        prefetch(segment + at + size + 64)


cdef inline void put_extended(uint8_t* at, int64_t word, size_t width) noexcept nogil:
    """Writes a word as an integer of several words."""
    cdef size_t offset
    store64(at, word)
    for offset in range(8, width, 8):
        store64(at + offset, word >> 63)


# Reading. Each function moves the slabs past what it has read.

cdef object read_column(SlabFormat format, size_t index, Slab* slabs, size_t count, size_t rows):
    cdef Shape shape = format.shapes[index]
    cdef Buffer validity = take_validity(index, slabs, count, rows)
    if shape.has_offsets:
        buffers = take_strings(shape, index, slabs, count, rows)
    elif shape.storage == BOOLEAN:
        buffers = [packed_bits(take_values(1, index, slabs, count, rows), 0)]
    else:
        buffers = [take_values(shape.width, index, slabs, count, rows)]
    return new_array(format.kinds[index], rows, validity, buffers)


cdef Buffer take_validity(size_t index, Slab* slabs, size_t count, size_t rows):
    """Returns None if no slab has null flags."""
    cdef Buffer flags = None
    cdef size_t slab, row = 0
    for slab in range(count):
        if slabs[slab].widths[index].nulls:
            if flags is None:
                flags = zeroed(rows)
            memcpy(flags.data + row, slabs[slab].at, slabs[slab].rows)
            slabs[slab].at += slabs[slab].rows
        row += slabs[slab].rows
    return None if flags is None else packed_bits(flags, 0xff)


cdef Buffer packed_bits(Buffer flags, uint8_t flip):
    """Turns bytes that are 0 or 1 into bits."""
    cdef Buffer bits = sized_buffer((flags.size + 7) // 8)
    cdef const uint8_t* source = flags.data
    cdef uint8_t* out = bits.data
    cdef size_t byte
    store64(flags.data + flags.size, 0)
    for byte in range(bits.size):
        out[byte] = (load64(source + 8 * byte) * 0x0102040810204080ULL >> 56) ^ flip
    return bits


cdef Buffer take_values(size_t width, size_t index, Slab* slabs, size_t count, size_t rows):
    """Returns one column's values, each widened to `width` bytes."""
    cdef Buffer values = sized_buffer(rows * width)
    cdef uint8_t* out = values.data
    cdef Slab slab
    cdef size_t number, row, stored
    for number in range(count):
        slab = slabs[number]
        stored = width if slab.widths[index].values == WHOLE else slab.widths[index].values
        if stored == width:
            memcpy(out, slab.at, slab.rows * width)
        elif not stored:
            memset(out, 0, slab.rows * width)
        elif width == 8:
            widen(<int64_t*>out, slab, stored)
        elif width == 4:
            widen(<int32_t*>out, slab, stored)
        elif width == 2:
            widen(<int16_t*>out, slab, stored)
        elif width == 16:
            for row in range(slab.rows):
                put_extended(out + 16 * row, stored_word(slab.at, row, stored), 16)
        else:
            for row in range(slab.rows):
                put_extended(out + width * row, stored_word(slab.at, row, stored), width)
        out += slab.rows * width
        slabs[number].at += slab.rows * stored
    return values


cdef inline void widen(Integer* out, Slab slab, size_t stored) noexcept nogil:
    cdef size_t row
    for row in range(slab.rows):
        out[row] = <Integer>stored_word(slab.at, row, stored)


cdef inline int64_t stored_word(const uint8_t* values, size_t row, size_t width) noexcept nogil:
    return <int64_t>(load64(values + row * width) << (64 - 8 * width)) >> (64 - 8 * width)


cdef list take_strings(Shape shape, size_t index, Slab* slabs, size_t count, size_t rows):
    """Returns one column's offsets and content."""
    cdef Buffer offsets = sized_buffer(shape.width * (rows + 1))
    cdef Indices sizes = new_indices(count)
    cdef uint8_t* out = offsets.data
    cdef Slab slab
    cdef size_t number, row, stored, start, end = 0
    for number in range(count):
        slab, stored, start = slabs[number], slabs[number].widths[index].values, end
        for row in range(slab.rows):
            store64(out + row * shape.width, end)
            end += stored_word(slab.at, row, stored) if stored else 0
        out += slab.rows * shape.width
        sizes.at[number] = end - start
        slabs[number].at += slab.rows * stored
    store64(out, end)
    cdef Buffer content = sized_buffer(end)
    out = content.data
    for number in range(count):
        memcpy(out, slabs[number].at, sizes.at[number])
        out += sizes.at[number]
        slabs[number].at += sizes.at[number]
    return [offsets, content]
