"""Columns of byte strings.

A column is a list of spans over one buffer, so splitting, slicing and reordering copy no data.
Columns never change once made.
"""

cimport cython

from mrfast.kernels.memory.buffer cimport append, new_buffer

from mrfast.errors import RecordTooLargeError

RECORD_LIMIT = 1 << 30


@cython.final
cdef class Indices:
    """An array of row, group or bucket numbers."""

    def __init__(self, numbers):
        cdef list listed = list(numbers)
        cdef size_t index
        self.count = len(listed)
        self.storage = new_buffer(self.count * sizeof(uint32_t))
        self.at = <uint32_t*>self.storage.data
        for index in range(self.count):
            self.at[index] = listed[index]

    def but_last(self):
        """Returns a view without the last number."""
        cdef Indices others = Indices.__new__(Indices)
        others.storage, others.at, others.count = self.storage, self.at, max(self.count, 1u) - 1
        return others

    def __len__(self):
        return self.count

    def __getitem__(self, size_t index):
        if index >= self.count:
            raise IndexError(index)
        return self.at[index]


@cython.final
cdef class Column:
    """An immutable sequence of byte strings."""

    def __init__(self, rows=()):
        """Copies bytes objects into a column."""
        cdef ColumnBuilder builder = ColumnBuilder()
        for row in rows:
            builder.add(row)
        cdef Column built = builder.finish()
        self.buffer, self.storage = built.buffer, built.storage
        self.spans, self.count = built.spans, built.count

    @staticmethod
    def repeat(bytes row not None, size_t count):
        """Returns a column with `count` copies of one row."""
        cdef Column column = new_column(Buffer(row), count)
        cdef Span* spans = column.spans
        cdef Span span = Span(0, len(row))
        cdef size_t index
        for index in range(count):
            spans[index] = span
        column.constant = True
        return column

    @staticmethod
    def single(Buffer row not None):
        """Returns a column whose only row is the whole buffer."""
        if row.size > LARGEST_ROW:
            refuse_row(row.size)
        cdef Column column = new_column(row, 1)
        column.spans[0] = Span(0, row.size)
        return column

    def __len__(self):
        return self.count

    def __getitem__(self, size_t row):
        if row >= self.count:
            raise IndexError(row)
        return (<const char*>row_at(self, row))[:self.spans[row].size]

    def __reduce__(self):
        return Column, (self.to_list(),)

    @property
    def nbytes(self):
        """The rows' total size."""
        cdef size_t row, total = 0
        for row in range(self.count):
            total += self.spans[row].size
        return total

    def to_list(self):
        """Returns the rows as bytes objects."""
        cdef size_t row
        return [
            (<const char*>row_at(self, row))[:self.spans[row].size] for row in range(self.count)
        ]

    def slice(self, size_t start, size_t stop):
        """Returns a view of rows `start` to `stop`."""
        cdef Column column = Column.__new__(Column)
        stop = min(stop, self.count)
        start = min(start, stop)
        column.buffer, column.storage = self.buffer, self.storage
        column.spans, column.count = self.spans + start, stop - start
        column.constant = self.constant
        return column

    def take(self, Indices rows not None):
        """Returns a view of the given rows, each of which must exist."""
        cdef Column column = new_column(self.buffer, rows.count)
        cdef size_t index
        with nogil:
            for index in range(rows.count):
                check_bounds(rows.at[index] < self.count)
                column.spans[index] = self.spans[rows.at[index]]
        return column

    def substrings(self, Py_ssize_t start, Py_ssize_t stop):
        """Returns a view of `row[start:stop]` for every row."""
        cdef Column column = new_column(self.buffer, self.count)
        cdef size_t row
        cdef Py_ssize_t first, last
        with nogil:
            for row in range(self.count):
                first = clamp(start, self.spans[row].size)
                last = max(first, clamp(stop, self.spans[row].size))
                column.spans[row] = Span(self.spans[row].start + first, last - first)
        return column

    def wrapped(self, bytes prefix not None, bytes suffix not None):
        """Returns a new column of `prefix + row + suffix` for every row."""
        cdef ColumnBuilder out = ColumnBuilder(
            self.nbytes + self.count * (len(prefix) + len(suffix)), self.count
        )
        cdef Buffer before = Buffer(prefix), after = Buffer(suffix)
        cdef size_t row
        with nogil:
            for row in range(self.count):
                copy_forward(advance(out.buffer, before.size), before.data, before.size)
                append_row(out.buffer, self, row)
                copy_forward(advance(out.buffer, after.size), after.data, after.size)
                end_row(out)
        return out.finish()

    def joined(self, bytes terminator not None):
        """Returns a Buffer with the rows end to end, each followed by `terminator`."""
        cdef Buffer out = new_buffer(self.nbytes + self.count * len(terminator))
        cdef Buffer end = Buffer(terminator)
        cdef size_t row
        with nogil:
            for row in range(self.count):
                look_ahead(self, row)
                append_row(out, self, row)
                copy_forward(advance(out, end.size), end.data, end.size)
        return out


@cython.final
cdef class ColumnBuilder:
    """Builds a column by copying rows to the end of one buffer."""

    def __cinit__(self, size_t nbytes=0, size_t rows=0):
        self.buffer = new_buffer(nbytes)
        self.storage = new_buffer(rows * sizeof(Span))

    def __len__(self):
        return self.count

    @property
    def footprint(self):
        return self.buffer.size + self.storage.size

    def add(self, bytes row not None):
        append(self.buffer, <const char*>row, len(row))
        end_row(self)

    def extend(self, Column column not None):
        cdef size_t row
        with nogil:
            for row in range(column.count):
                look_ahead(column, row)
                copy_row(self, column, row)

    cpdef Column finish(self):
        """Returns the rows so far, and empties the builder."""
        cdef Column column = column_over(self.buffer, self.storage)
        # Untouched capacity costs nothing, and the next column is likely to be of this size.
        self.buffer = new_buffer(min(self.buffer.size, <size_t>1 << 20))
        self.storage = new_buffer(min(self.storage.size, <size_t>1 << 20))
        self.count = self.row_start = 0
        return column


def cuts(Column keys not None, Column values not None, size_t nbytes):
    """Returns the row numbers, from 0 to the end, that cut pieces of about `nbytes`."""
    cdef size_t row, size = 0
    cdef list bounds = [0]
    # Rows seldom overlap, so small buffers spare us from adding them up.
    cdef size_t most = keys.buffer.size + values.buffer.size + 2 * sizeof(Span) * keys.count
    if keys.count and most < nbytes:
        return [0, keys.count]
    for row in range(keys.count):
        size += keys.spans[row].size + values.spans[row].size + 2 * sizeof(Span)
        if size >= nbytes or row + 1 == keys.count:
            bounds.append(row + 1)
            size = 0
    return bounds


cdef Indices new_indices(size_t count):
    cdef Indices indices = Indices.__new__(Indices)
    indices.storage = new_buffer(count * sizeof(uint32_t))
    indices.at, indices.count = <uint32_t*>indices.storage.data, count
    return indices


cdef Column new_column(Buffer buffer, size_t count):
    """Returns a column whose spans the caller must fill in."""
    cdef Buffer spans = new_buffer(count * sizeof(Span))
    spans.size = count * sizeof(Span)
    return column_over(buffer, spans)


cdef Column column_over(Buffer buffer, Buffer spans):
    if buffer.size >> 32:
        refuse_row(buffer.size)
    cdef Column column = Column.__new__(Column)
    column.buffer, column.storage = buffer, spans
    column.spans, column.count = <Span*>spans.data, spans.size // sizeof(Span)
    return column


cdef Column copy_spans(Column column):
    """Returns the same rows, with a copy of the spans that the caller may adjust."""
    cdef Buffer spans = new_buffer(column.count * sizeof(Span))
    append(spans, column.spans, column.count * sizeof(Span))
    return column_over(column.buffer, spans)


cdef int refuse_row(size_t size) except -1:
    raise RecordTooLargeError(
        f"a record of {size:,} bytes is over the limit of 1 GiB; cut it into smaller records"
    )


cdef inline Py_ssize_t clamp(Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    return max(0, index + size) if index < 0 else min(index, size)
