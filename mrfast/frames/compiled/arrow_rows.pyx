"""Loads the rows of Arrow arrays into the machine, as the values that `to_pylist` would give."""

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memcpy

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.days cimport DAY, EPOCH_ORDINAL, LAST_ORDINAL, SECOND, date_value
from mrfast.compiler.machine.heap cimport Heap, Value, collection, failed, leave
from mrfast.compiler.machine.objects cimport new_boxer
from mrfast.compiler.machine.rows cimport LOADED, NO_MORE, UNFIT, Rows
from mrfast.frames.kernels.vectors cimport Vector, bit_at, is_null, start_of, view
from mrfast.kernels.memory.column cimport Column, row_at

import pyarrow as pa


cdef enum Form:
    UNREADABLE
    NULLS
    BOOLEAN
    SIGNED
    UNSIGNED
    FLOATING
    DATE
    TIMESTAMP
    TEXT
    BINARY
    LIST
    STRUCT
    TUPLE  # of several arrays' values


cdef dict FLAT_FORMS = {
    pa.null(): NULLS,
    pa.bool_(): BOOLEAN,
    **dict.fromkeys([pa.int8(), pa.int16(), pa.int32(), pa.int64()], SIGNED),
    **dict.fromkeys([pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()], UNSIGNED),
    **dict.fromkeys([pa.float32(), pa.float64()], FLOATING),
    pa.date32(): DATE,
    # Nanoseconds are left out, because pyarrow gives pandas' Timestamp for them.
    **dict.fromkeys(map(pa.timestamp, ["s", "ms", "us"]), TIMESTAMP),
    **dict.fromkeys([pa.string(), pa.large_string()], TEXT),
    **dict.fromkeys([pa.binary(), pa.large_binary()], BINARY),
}
cdef dict MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1}


def is_readable(kind):
    """Whether the machine has values for this Arrow type."""
    return form_of(kind) != UNREADABLE


cdef Form form_of(kind, int depth=0) except *:
    cdef Form form
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        form = LIST
    elif pa.types.is_struct(kind) and len({field.name for field in kind}) == kind.num_fields:
        form = STRUCT
    elif isinstance(kind, pa.BaseExtensionType):  # It may not be hashable.
        return UNREADABLE
    else:
        return FLAT_FORMS.get(kind, UNREADABLE)
    for index in range(kind.num_fields):
        if 2 * depth > h.DEEPEST or form_of(kind.field(index).type, depth + 1) == UNREADABLE:
            return UNREADABLE
    return form


def tuple_reader(arrays):
    """A ColumnReader that gives a tuple of the arrays' values."""
    cdef ColumnReader reader = ColumnReader.__new__(ColumnReader)
    reader.form, reader.children = TUPLE, tuple(map(ColumnReader, arrays))
    return reader


def dict_reader(names, arrays):
    """A ColumnReader that gives a dict of the arrays' values. The names must differ."""
    cdef ColumnReader reader = ColumnReader.__new__(ColumnReader)
    reader.open_fields(names, arrays)
    return reader


@cython.final
cdef class ColumnReader:
    """Gives the value of any row of an array, or LEAVE if the machine has none for it."""

    cdef Form form
    cdef object array  # It owns the memory that `vector` shows.
    cdef Vector vector
    cdef tuple children
    cdef Column names  # of a struct's fields
    cdef bint is_ascii  # whether all its text, or all its names, are
    cdef bint is_valid_text
    cdef int64_t tick  # a timestamp's unit, in microseconds
    cdef int64_t earliest, latest  # the timestamps that a datetime can hold

    def __init__(self, array):
        self.array, self.form = array, form_of(array.type)
        if self.form == LIST or self.form == STRUCT:
            self.open_nested()
        elif self.form > NULLS:
            self.vector = view(array)
        if self.form == TEXT:
            self.check_text()
        elif self.form == TIMESTAMP:
            self.tick = MICROSECONDS[array.type.unit]
            self.earliest = (1 - <int64_t>EPOCH_ORDINAL) * DAY // self.tick
            self.latest = (<int64_t>LAST_ORDINAL + 1 - EPOCH_ORDINAL) * DAY // self.tick - 1

    cdef int open_nested(self) except -1:
        array, buffers = self.array, self.array.buffers()
        self.vector.first_bit = array.offset
        if array.null_count:
            self.vector.validity = <const uint8_t*><uintptr_t>buffers[0].address
        if self.form == STRUCT:
            names = [field.name for field in array.type]
            return self.open_fields(names, map(array.field, range(len(names))))
        if len(array):
            self.vector.width = 8 if pa.types.is_large_list(array.type) else 4
            self.vector.offsets = <const uint8_t*><uintptr_t>buffers[1].address
            self.vector.offsets += self.vector.first_bit * self.vector.width
            # `values` has the items of the whole array from which this one may have been sliced.
            first, last = start_of(&self.vector, 0), start_of(&self.vector, len(array))
            self.children = (ColumnReader(array.values[first:last]),)
        return 0

    cdef int open_fields(self, names, arrays) except -1:
        self.form, self.children = STRUCT, tuple(map(ColumnReader, arrays))
        self.names = Column([name.encode() for name in names])
        self.is_ascii = all(map(str.isascii, names))
        return 0

    cdef int check_text(self) except -1:
        """Arrow does not promise valid UTF-8, and the machine relies on it."""
        cdef const uint8_t* text = self.vector.values
        cdef uint8_t seen = 0
        cdef size_t at
        if self.vector.count:
            for at in range(start_of(&self.vector, 0), start_of(&self.vector, self.vector.count)):
                seen |= text[at]
        self.is_ascii = self.is_valid_text = seen < 0x80
        if not self.is_ascii:
            try:
                self.array.validate(full=True)
            except pa.ArrowInvalid:
                return 0
            self.is_valid_text = True
        return 0

    cdef Value read(self, Heap heap, size_t row) noexcept:
        cdef const Vector* vector = &self.vector
        cdef int64_t number
        if self.form == NULLS or is_null(vector, row):
            return h.none()
        if self.form == TEXT or self.form == BINARY:
            return self.read_string(heap, row)
        if self.form == SIGNED:
            return h.integer(signed_at(vector, row))
        if self.form == FLOATING:
            if vector.width == 4:
                return h.real((<const float*>vector.values)[row])
            return h.real((<const double*>vector.values)[row])
        if self.form == BOOLEAN:
            return h.boolean(bit_at(vector.values, vector.first_bit + row))
        if self.form == UNSIGNED:
            number = unsigned_at(vector, row)
            return h.integer(number) if number >= 0 else leave()
        if self.form == DATE:
            return date_value(signed_at(vector, row) + EPOCH_ORDINAL)
        if self.form == TIMESTAMP:
            number = signed_at(vector, row)
            if not self.earliest <= number <= self.latest:
                return leave()
            return h.make_value(h.DATETIME, 0, 0, 0, number * self.tick + EPOCH_ORDINAL * DAY)
        if self.form == STRUCT:
            return self.read_dict(heap, row)
        if self.form == TUPLE:
            return self.read_tuple(heap, row)
        return self.read_list(heap, row) if self.form == LIST else leave()

    cdef inline Value read_string(self, Heap heap, size_t row) noexcept:
        cdef size_t start = start_of(&self.vector, row), stop = start_of(&self.vector, row + 1)
        cdef size_t size = stop - start
        cdef const uint8_t* text = self.vector.values + start
        cdef void* copy
        if size >> 31:
            return leave()
        # The machine reads a little past the end of a string, and Arrow's buffers are not padded.
        if stop + h.PADDING > self.vector.values_size:
            copy = h.allocate(heap, size)
            if not copy:
                return leave()
            text = <const uint8_t*>memcpy(copy, text, size)
        if self.form == BINARY:
            return h.byte_string(text, size)
        if self.is_ascii or h.is_ascii(text, size):
            return h.string(text, size, True)
        return h.string(text, size, False) if self.is_valid_text else leave()

    cdef Value read_tuple(self, Heap heap, size_t row) noexcept:
        cdef Value made = h.new_tuple(heap, len(self.children))
        cdef size_t place
        for place in range(made.size):
            made.items[place] = (<ColumnReader>self.children[place]).read(heap, row)
            if failed(made.items[place]):
                return leave()
        return made

    cdef Value read_dict(self, Heap heap, size_t row) noexcept:
        cdef size_t place, count = self.names.count
        cdef Value made = h.new_collection(heap, h.DICT, count)
        if failed(made):
            return made
        cdef Value* entry = collection(made).items
        for place in range(count):
            entry[0] = h.string(row_at(self.names, place), self.names.spans[place].size, True)
            entry[0].flag = self.is_ascii or h.is_ascii(entry[0].text, entry[0].size)
            entry[1] = (<ColumnReader>self.children[place]).read(heap, row)
            if failed(entry[1]):
                return leave()
            entry += 2
        collection(made).count = count
        return made

    cdef Value read_list(self, Heap heap, size_t row) noexcept:
        cdef size_t place, start = start_of(&self.vector, row)
        cdef size_t count = start_of(&self.vector, row + 1) - start
        cdef Value made = h.new_collection(heap, h.LIST, count)
        if failed(made):
            return made
        cdef Value* items = collection(made).items
        start -= start_of(&self.vector, 0)
        for place in range(count):
            items[place] = (<ColumnReader>self.children[0]).read(heap, start + place)
            if failed(items[place]):
                return leave()
        collection(made).count = count
        return made


cdef inline int64_t signed_at(const Vector* vector, size_t row) noexcept:
    if vector.width == 8:
        return (<const int64_t*>vector.values)[row]
    if vector.width == 4:
        return (<const int32_t*>vector.values)[row]
    if vector.width == 2:
        return (<const int16_t*>vector.values)[row]
    return (<const int8_t*>vector.values)[row]


cdef inline int64_t unsigned_at(const Vector* vector, size_t row) noexcept:
    """Negative for a number that needs all 64 bits."""
    if vector.width == 8:
        return (<const int64_t*>vector.values)[row]
    if vector.width == 4:
        return (<const uint32_t*>vector.values)[row]
    if vector.width == 2:
        return (<const uint16_t*>vector.values)[row]
    return vector.values[row]


@cython.final
cdef class ArrowRows(Rows):
    """The rows of a record batch: what `first` reads or, with `second`, pairs of what both read.

    `as_objects` gives the same records as Python objects, for any slice of the batch.
    """

    cdef object batch
    cdef object as_objects
    cdef ColumnReader first
    cdef ColumnReader second
    cdef Heap heap

    def __init__(self, batch, as_objects, ColumnReader first not None, ColumnReader second=None):
        self.batch, self.as_objects, self.count = batch, as_objects, len(batch)
        self.first, self.second, self.are_pairs = first, second, second is not None

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if self.row == self.count:
            return NO_MORE
        self.heap = heap
        self.row += 1
        inputs[0] = self.first.read(heap, self.row - 1)
        if self.are_pairs:
            inputs[1] = self.second.read(heap, self.row - 1)
        return UNFIT if failed(inputs[0]) or failed(inputs[self.are_pairs]) else LOADED

    cdef object record(self, size_t row):
        # Slicing one row is slow, so the row is read again. The program may have changed its copy.
        cdef Value record = self.first.read(self.heap, row), value
        if self.are_pairs and not failed(record):
            value = self.second.read(self.heap, row)
            record = value if failed(value) else h.new_pair(self.heap, record, value)
        if failed(record):
            return next(iter(self.as_objects(self.batch.slice(row, 1))))
        return new_boxer(self.heap).box(record)

    def rest(self):
        start, self.row = self.row, self.count
        return iter(self.as_objects(self.batch.slice(start)))
