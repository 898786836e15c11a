"""Stores Arrow columns for a shuffle, and reads them back. Both go a column at a time.

A segment has one slab for each bucket that has rows. A slab is made of:

    header     its size, its number of rows, their side and their stride
    widths     for each column, the sizes of its null flag and of its value
    rows       `stride` bytes each: for each column a null flag, if the segment needs one, and then
               the low bytes of the number, or of the string's size
    content    for each column of strings, their bytes end to end

A width is the fewest bytes that hold every value of the column in this segment, so a small int64
takes one byte. Nulls are stored as zeros, which makes the bytes follow from the rows alone.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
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
    # Rows are put together in so many bytes, which stay in the L1 cache, and then sent to slabs.
    STAGING_BYTES = 16384


# It is written last, and takes up what the slab before has written past its end.
cdef struct Header:
    uint32_t size
    uint32_t rows
    uint32_t side
    uint32_t stride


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


# The place of one column in consecutive rows.
cdef struct Cells:
    uint8_t* first
    size_t stride
    size_t count


# A slab that is being read. `cells` and `content` are those of the next column.
cdef struct Slab:
    Cells cells
    const Widths* widths
    const uint8_t* content


ctypedef fused Integer:
    int8_t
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
        cdef uint8_t* first
        cdef Header header
        for start, stop in ranges:
            while start < stop:
                if stop > content.size:
                    raise IndexError(stop)
                memcpy(&header, content.data + start, sizeof(Header))
                if header.side == self.side:
                    first = content.data + start + header_size(width)
                    (<Slab*>advance(storage, sizeof(Slab)))[0] = Slab(
                        Cells(first, header.stride, header.rows),
                        <const Widths*>(content.data + start + sizeof(Header)),
                        first + header.rows * header.stride,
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
    cdef size_t buckets, stride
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
            if columns[index].vector.offsets and widths[index].values:
                add_sizes(columns + index, chosen, self.content_bytes.at)
        self.pending.append((arrays, views, buckets))

    def segment(self):
        """Returns a segment of the rows that were added since the last. There must be some."""
        cdef const Widths* widths = <Widths*>self.widths.data
        cdef size_t index, bucket, width = len(self.format.kinds)
        cdef size_t size, header_bytes = header_size(width), filled = 0, total = 0
        cdef Buffer views
        cdef Indices buckets
        self.stride = 0
        for index in range(width):
            self.stride += widths[index].nulls + value_size(self.format, index, widths)
        cdef Indices starts = zeroed_indices(self.buckets), cursors = new_indices(self.buckets)
        for bucket in range(self.buckets):
            if self.rows.at[bucket]:
                size = self.stride * self.rows.at[bucket] + self.content_bytes.at[bucket]
                starts.at[bucket] = header_bytes + size
                filled, total = filled + 1, total + header_bytes + size
        if total > INT32_MAX:
            refuse_row(total)
        cdef Buffer segment = new_buffer(index_size(filled) + total)
        segment.size = write_index(segment.data, starts.at, self.buckets, filled)
        for bucket in range(self.buckets):
            cursors.at[bucket] = starts.at[bucket] + header_bytes
        for _, views, buckets in self.pending:
            self.put_rows(<FlatColumn*>views.data, buckets, segment.data, cursors.at)
        for index in range(width):
            if not (self.format.shapes[index].has_offsets and widths[index].values):
                continue
            for _, views, buckets in self.pending:
                put_content(<FlatColumn*>views.data + index, buckets.at, segment.data, cursors.at)
        for bucket in range(self.buckets):
            if self.rows.at[bucket]:
                size = cursors.at[bucket] - starts.at[bucket]
                self.close_slab(bucket, segment.data + starts.at[bucket], size)
        self.stored_bytes += total
        self.pending.clear()
        return segment

    cdef int put_rows(
        self, const FlatColumn* columns, Indices buckets, uint8_t* segment, uint32_t* cursors
    ) except -1:
        """Appends one batch's rows to their slabs."""
        cdef const Widths* widths = <Widths*>self.widths.data
        # Each staged row has room for its last value to be written as a whole word.
        cdef size_t index, size, start = 0, stride = self.stride + 8
        cdef size_t most = min(<size_t>BLOCK, OVERRUN + STAGING_BYTES // stride)
        cdef Buffer staging = sized_buffer(most * stride)
        cdef Cells cells
        while start < buckets.count:
            cells = Cells(staging.data, stride, min(most, buckets.count - start))
            for index in range(<size_t>len(self.format.kinds)):
                if widths[index].nulls:
                    put_nulls(columns[index].vector, start, cells)
                    cells.first += 1
                size = value_size(self.format, index, widths)
                if widths[index].values == WHOLE:
                    put_whole(columns[index].vector, start, cells, size)
                elif size:
                    put_words(columns + index, start, cells)
                cells.first += size
            cells.first = staging.data
            send_rows(cells, self.stride, buckets.at + start, segment, cursors)
            start += cells.count
        return 0

    cdef void close_slab(self, size_t bucket, uint8_t* slab, size_t size) noexcept:
        """Writes a slab's header, and adds its rows to the totals."""
        cdef Header header = Header(size, self.rows.at[bucket], self.format.side, self.stride)
        cdef BucketTotal* total = <BucketTotal*>self.bucket_totals.data + bucket
        memcpy(slab, &header, sizeof(Header))
        memcpy(slab + sizeof(Header), self.widths.data, self.widths.size)
        total.rows += header.rows
        total.nbytes += header.rows * self.format.row_bytes + self.content_bytes.at[bucket]
        self.rows.at[bucket] = self.content_bytes.at[bucket] = 0


cdef inline size_t header_size(size_t columns) noexcept:
    return sizeof(Header) + columns * sizeof(Widths)


cdef inline size_t value_size(SlabFormat format, size_t index, const Widths* widths) noexcept:
    """The bytes that one column's value takes in each row."""
    return format.shapes[index].width if widths[index].values == WHOLE else widths[index].values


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


cdef void put_nulls(Vector vector, size_t start, Cells cells) noexcept nogil:
    cdef size_t row
    for row in range(cells.count):
        cells.first[row * cells.stride] = is_null(&vector, start + row)


cdef void put_words(const FlatColumn* column, size_t start, Cells cells) noexcept nogil:
    cdef int64_t spare[BLOCK]
    cdef const int64_t* words = read_words(column, start, cells.count, spare)
    cdef size_t row
    for row in range(cells.count):
        store64(cells.first + row * cells.stride, words[row])


cdef void put_whole(Vector vector, size_t start, Cells cells, size_t width) noexcept nogil:
    cdef const uint8_t* value
    cdef uint8_t* cell
    cdef size_t row
    for row in range(cells.count):
        cell, value = cells.first + row * cells.stride, vector.values + (start + row) * vector.width
        if is_null(&vector, start + row):
            memset(cell, 0, width)
        elif vector.width < width:
            put_extended(cell, load64(value), width)
        else:
            memcpy(cell, value, width)


cdef void send_rows(
    Cells rows, size_t size, const uint32_t* buckets, uint8_t* segment, uint32_t* cursors
) noexcept nogil:
    cdef size_t row, at
    for row in range(rows.count):
        at = cursors[buckets[row]]
        cursors[buckets[row]] = at + size
        copy_forward(segment + at, rows.first + row * rows.stride, size)
        prefetch(segment + at + size + 64)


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
            widen(<int8_t*>flags.data + row, slabs[slab].cells, 1)
            slabs[slab].cells.first += 1
        row += slabs[slab].cells.count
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
    cdef Cells cells
    cdef size_t slab, row, stored
    for slab in range(count):
        cells, stored = slabs[slab].cells, slabs[slab].widths[index].values
        if stored == WHOLE:
            stored = width
            for row in range(cells.count):
                copy_forward(out + width * row, cells.first + row * cells.stride, width)
        elif not stored:
            memset(out, 0, cells.count * width)
        elif width == 8:
            widen(<int64_t*>out, cells, stored)
        elif width == 4:
            widen(<int32_t*>out, cells, stored)
        elif width == 2:
            widen(<int16_t*>out, cells, stored)
        elif width == 1:
            widen(<int8_t*>out, cells, stored)
        elif width == 16:
            for row in range(cells.count):
                put_extended(out + 16 * row, stored_word(cells, row, stored), 16)
        else:
            for row in range(cells.count):
                put_extended(out + width * row, stored_word(cells, row, stored), width)
        out += cells.count * width
        slabs[slab].cells.first += stored
    return values


cdef inline void widen(Integer* out, Cells cells, size_t stored) noexcept nogil:
    cdef size_t row
    for row in range(cells.count):
        out[row] = <Integer>stored_word(cells, row, stored)


cdef inline int64_t stored_word(Cells cells, size_t row, size_t width) noexcept nogil:
    cdef size_t unused = 64 - 8 * width
    return <int64_t>(load64(cells.first + row * cells.stride) << unused) >> unused


cdef list take_strings(Shape shape, size_t index, Slab* slabs, size_t count, size_t rows):
    """Returns one column's offsets and content."""
    cdef Buffer offsets = sized_buffer(shape.width * (rows + 1))
    cdef Indices sizes = new_indices(count)
    cdef uint8_t* out = offsets.data
    cdef Cells cells
    cdef size_t slab, row, stored, start, end = 0
    for slab in range(count):
        cells, stored, start = slabs[slab].cells, slabs[slab].widths[index].values, end
        for row in range(cells.count):
            store64(out + row * shape.width, end)
            end += stored_word(cells, row, stored) if stored else 0
        out += cells.count * shape.width
        sizes.at[slab] = end - start
        slabs[slab].cells.first += stored
    store64(out, end)
    cdef Buffer content = sized_buffer(end)
    out = content.data
    for slab in range(count):
        memcpy(out, slabs[slab].content, sizes.at[slab])
        out += sizes.at[slab]
        slabs[slab].content += sizes.at[slab]
    return [offsets, content]
