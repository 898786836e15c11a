"""Gathers records into columns, whether they come from the machine or as Python objects.

While the values of a column are scalars of one class, they are kept in Arrow's layout. Any other
value turns the column into a list of objects, which is left to `interchange.objects` to convert.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcmp, memset

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.days cimport DAY, EPOCH_ORDINAL
from mrfast.compiler.machine.heap cimport Heap, Value, failed
from mrfast.compiler.machine.objects cimport OURS, Boxer, new_boxer
from mrfast.compiler.machine.sinks cimport NOW_FULL, TAKEN, Sink
from mrfast.compiler.machine.utf8 cimport count_points
from mrfast.frames.kernels.vectors cimport all_valid, clear_bit, new_array, sized_buffer
from mrfast.kernels.memory.buffer cimport Buffer, advance, append, append_byte, new_buffer
from mrfast.kernels.objects.strings cimport utf8_of

from datetime import date, datetime, time, timedelta
from itertools import repeat
from sys import getsizeof

import pyarrow as pa

from mrfast.kernels.objects.values import snapshot

cdef enum:
    SLOT_BYTES = 8  # what a value takes in a column, besides its content
    DEEPEST = 64  # levels of nesting that are measured
    SCALAR = -1  # in place of a tuple's tag

cdef tuple FIXED_WIDTH = (int, float, date, time, timedelta)
cdef object DATE = date, DATETIME = datetime
cdef dict ARROW_TYPES = {
    h.BOOL: pa.bool_(),
    h.INT: pa.int64(),
    h.FLOAT: pa.float64(),
    h.DATE: pa.date32(),
    h.DATETIME: pa.timestamp("us"),
    h.STR: pa.string(),
    h.BYTES: pa.binary(),
}
# Scalars are boxed and unboxed without any use of the heap.
cdef Boxer SCALARS = new_boxer(Heap(0, False))


@cython.final
cdef class GatheredColumn:
    """The values of one column."""

    cdef size_t count
    cdef uint8_t kind  # of every value that is not None
    cdef Buffer present  # a byte for each row, which is 0 for None
    cdef Buffer slots  # for each row, a Value's `integer`, or the end of its text
    cdef Buffer text
    cdef list spilled  # If it is not None, it has all the values in place of the buffers.

    def __cinit__(self):
        self.present, self.slots, self.text = new_buffer(0), new_buffer(0), new_buffer(0)

    cdef inline int add(self, Value value) except -1:
        """Adds a value that `is_flat`."""
        cdef int64_t slot = value.integer
        if value.kind == h.NONE:
            return self.pad(self.count + 1)
        if self.spilled is not None or not self.can_hold(value):
            return self.spill(SCALARS.box(value))
        if h.is_text(value):
            append(self.text, value.text, value.size)
            slot = self.text.size
        append(self.slots, &slot, 8)
        append_byte(self.present, True)
        self.kind = value.kind
        self.count += 1
        return 0

    cdef inline bint can_hold(self, Value value) noexcept:
        if value.kind != self.kind and self.kind != h.NONE:
            return False
        if not h.is_text(value):
            return True
        return self.text.size + value.size < INT32_MAX and (value.flag or not has_surrogate(value))

    cdef int add_object(self, thing) except -1:
        cdef type kind = type(thing)
        cdef const char* data
        cdef size_t size
        cdef Value value = h.leave()
        if self.spilled is not None:
            return self.spill(thing)
        if kind is str and len(<str>thing) < INT32_MAX // 4:
            owner = utf8_of(thing, &data, &size)
            value = h.string(<const uint8_t*>data, size, owner is thing)
        elif kind is bytes and len(<bytes>thing) < INT32_MAX:
            value = h.byte_string(<bytes>thing, len(<bytes>thing))
        elif kind is int or kind is float or thing is None or kind is bool or kind is DATE:
            value = SCALARS.unbox(thing, OURS)
        elif kind is DATETIME and thing.tzinfo is None:
            value = SCALARS.unbox(thing, OURS)
        return self.spill(thing) if failed(value) else self.add(value)

    cdef int spill(self, thing) except -1:
        if self.spilled is None:
            self.spilled = self.objects()
            self.present = self.slots = self.text = None
        self.spilled.append(thing)
        self.count += 1
        return 0

    cdef int pad(self, size_t count) except -1:
        """Adds None until there are `count` values."""
        if count < self.count:
            raise ValueError("a record has the same field twice")
        cdef size_t missing = count - self.count
        cdef int64_t end
        self.count = count
        if self.spilled is not None:
            self.spilled.extend(repeat(None, missing))
            return 0
        end = self.text.size
        memset(advance(self.present, missing), 0, missing)
        for _ in range(missing):
            append(self.slots, &end, 8)
        return 0

    def objects(self):
        """The values as a list."""
        if self.spilled is not None:
            return self.spilled
        cdef const int64_t* slots = <const int64_t*>self.slots.data
        cdef list objects = []
        cdef int64_t start = 0
        cdef size_t row
        cdef Value value
        for row in range(self.count):
            value = h.make_value(self.kind if self.present.data[row] else 0, 0, 0, 0, slots[row])
            if h.is_text(value):
                value.text, value.size = self.text.data + start, slots[row] - start
                start = slots[row]
            objects.append(SCALARS.box(value))
        return objects

    def array(self):
        """The values in the Arrow type of their class, or None if they have no one flat class."""
        if self.spilled is not None or self.kind == h.NONE:
            return None
        cdef Buffer validity = None
        cdef size_t row
        for row in range(self.count):
            if not self.present.data[row]:
                if validity is None:
                    validity = all_valid(self.count)
                clear_bit(validity.data, row)
        return new_array(ARROW_TYPES[self.kind], self.count, validity, self.value_buffers())

    cdef list value_buffers(self):
        cdef const int64_t* slots = <const int64_t*>self.slots.data
        cdef size_t row, count = self.count
        cdef int64_t epoch = EPOCH_ORDINAL * DAY if self.kind == h.DATETIME else 0
        cdef Buffer out
        if self.kind == h.BOOL:
            out = all_valid(count)
            for row in range(count):
                if not slots[row]:
                    clear_bit(out.data, row)
        elif self.kind == h.DATE:
            out = sized_buffer(4 * count)
            for row in range(count):
                (<int32_t*>out.data)[row] = slots[row] - EPOCH_ORDINAL
        elif self.kind == h.STR or self.kind == h.BYTES:
            out = sized_buffer(4 * (count + 1))
            (<int32_t*>out.data)[0] = 0
            for row in range(count):
                (<int32_t*>out.data)[row + 1] = slots[row]
            return [out, self.text]
        else:
            out = sized_buffer(8 * count)
            for row in range(count):
                (<int64_t*>out.data)[row] = slots[row] - epoch
        return [out]


cdef inline bint is_flat(Value value) noexcept:
    """Whether it is None, or has one of the ARROW_TYPES."""
    return value.kind <= h.DATE or h.is_text(value) or (value.kind == h.DATETIME and not value.flag)


cdef bint has_surrogate(Value text) noexcept:
    """Whether a str has a lone surrogate, which Arrow's UTF-8 does not allow."""
    cdef size_t at
    for at in range(1, text.size):
        if text.text[at - 1] == 0xed and text.text[at] >= 0xa0:
            return True
    return False


@cython.final
cdef class ColumnSink(Sink):
    """Takes each record as one value of `column`."""

    cdef readonly GatheredColumn column

    def __cinit__(self):
        self.column = GatheredColumn()

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        if is_flat(record):
            self.column.add(record)
        else:
            self.column.spill(new_boxer(heap).box(record))
        return TAKEN

    def put_objects(self, records):
        """Takes records from Python. Like `take`, it gives no pieces."""
        for record in records:
            self.column.add_object(record)
        return []


@cython.final
cdef class TableSink(Sink):
    """Takes records as the rows of tables of about `nbytes`, which have at least `width` columns.

    A piece is a dict of ArrayBuilders by name, with None for what a record lacks, and the number
    of rows. Pieces end at the same records however those arrive. `fields_of(record)` gives a
    mapping. For tuples and scalars it is asked only when their class or length changes.
    """

    cdef object fields_of
    cdef size_t nbytes, width
    cdef dict by_name
    cdef size_t count, content_bytes
    # The columns of the last tuple or scalar from Python, and its class.
    cdef list object_columns
    cdef type object_class
    # The same for the machine.
    cdef list value_columns
    cdef int value_tag
    # For each place in the machine's last dicts, the key in UTF-8 and its column.
    cdef list keys
    cdef list key_columns

    def __init__(self, size_t nbytes, size_t width, fields_of):
        self.nbytes, self.width, self.fields_of = nbytes, max(width, <size_t>1), fields_of
        self.start_table()

    cdef int start_table(self) except -1:
        self.by_name, self.count, self.content_bytes = {}, 0, 0
        self.object_columns = self.object_class = self.value_columns = None
        self.keys, self.key_columns = [], []
        return 0

    cdef inline bint is_full(self) noexcept:
        cdef size_t width = max(self.width, <size_t>len(self.by_name))
        return self.count and self.content_bytes + SLOT_BYTES * self.count * width >= self.nbytes

    cdef GatheredColumn named(self, name):
        cdef GatheredColumn column = self.by_name.get(name)
        return self.by_name.setdefault(name, GatheredColumn()) if column is None else column

    cdef list columns_for(self, record, size_t count):
        cdef list columns = [self.named(name) for name in self.fields_of(record)]
        if <size_t>len(columns) != count:
            raise ValueError(f"a record's {count} fields have only {len(columns)} names")
        return columns

    # From the machine

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        if record.kind == h.DICT and has_flat_fields(h.collection(record)):
            self.put_dict(h.collection(record))
        elif record.kind == h.TUPLE and are_flat(record.items, record.size):
            self.put_row(heap, record, record.items, record.size, record.tag)
        elif is_flat(record):
            self.put_row(heap, record, &record, 1, SCALAR)
        else:
            self.put_object(new_boxer(heap).box(record))
        return NOW_FULL if self.is_full() else TAKEN

    cdef int put_dict(self, h.Collection* fields) except -1:
        cdef size_t place
        cdef Value key
        for place in range(fields.count):
            key = fields.items[2 * place]
            if place == <size_t>len(self.keys) or not is_same_text(key, <bytes>self.keys[place]):
                self.keys[place:place + 1] = [(<const char*>key.text)[:key.size]]
                self.key_columns[place:place + 1] = [self.named(SCALARS.box(key))]
            self.put_value(<GatheredColumn>self.key_columns[place], fields.items[2 * place + 1])
        self.count += 1
        return 0

    cdef int put_row(self, Heap heap, Value record, Value* values, size_t count, int tag) except -1:
        cdef size_t place
        cdef list columns = self.value_columns
        if columns is None or tag != self.value_tag or count != <size_t>len(columns):
            columns = self.columns_for(new_boxer(heap).box(record), count)
            self.value_columns, self.value_tag = columns, tag
        for place in range(count):
            self.put_value(<GatheredColumn>columns[place], values[place])
        self.count += 1
        return 0

    cdef inline int put_value(self, GatheredColumn column, Value value) except -1:
        if column.count != self.count:
            column.pad(self.count)
        if h.is_text(value):
            self.content_bytes += value.size if value.flag else count_points(value.text, value.size)
        return column.add(value)

    # From Python

    def put_objects(self, records):
        """Takes records from Python, and yields the pieces that they fill."""
        for record in records:
            self.put_object(record)
            if self.is_full():
                yield from self.finish()

    cdef int put_object(self, record) except -1:
        cdef Py_ssize_t place
        if isinstance(record, (tuple, str, int, float, bytes)):
            values = record if isinstance(record, tuple) else (record,)
            if type(record) is not self.object_class or len(values) != len(self.object_columns):
                self.object_columns = self.columns_for(record, len(values))
                self.object_class = type(record)
            for place, value in enumerate(values):
                self.put_field(self.object_columns[place], value)
        else:
            for name, value in (record if type(record) is dict else self.fields_of(record)).items():
                self.put_field(self.named(name), value)
        self.count += 1
        return 0

    cdef inline int put_field(self, GatheredColumn column, value) except -1:
        cdef type kind = type(value)
        if column.count != self.count:
            column.pad(self.count)
        if kind is str:
            self.content_bytes += len(<str>value)
        elif not (kind is int or kind is float or value is None):
            self.content_bytes += content_size(value, 0)
            if kind.__hash__ is None or isinstance(value, tuple):
                value = snapshot(value)  # The code that yielded it may go on to change it.
        return column.add_object(value)

    def take(self):
        return self.finish() if self.is_full() else []

    def finish(self):
        """The piece that is being filled, in a list, or an empty list if it has no rows."""
        cdef GatheredColumn column
        for column in self.by_name.values():
            column.pad(self.count)
        pieces = [(self.by_name, self.count)] if self.count else []
        self.start_table()
        return pieces


cdef inline bint are_flat(const Value* values, size_t count) noexcept:
    cdef size_t place
    for place in range(count):
        if not is_flat(values[place]):
            return False
    return True


cdef inline bint has_flat_fields(h.Collection* fields) noexcept:
    cdef size_t place
    for place in range(fields.count):
        if fields.items[2 * place].kind != h.STR or not is_flat(fields.items[2 * place + 1]):
            return False
    return True


cdef inline bint is_same_text(Value text, bytes other) noexcept:
    return text.size == len(other) and not memcmp(text.text, <const char*>other, text.size)


cdef Py_ssize_t content_size(value, int depth) except -1:
    """Roughly the bytes that a value adds to its slot in a column."""
    cdef Py_ssize_t size = 0
    if value is None or type(value) is int or type(value) is float or depth > DEEPEST:
        return 0
    if isinstance(value, (str, bytes, bytearray)):
        return len(value)
    if isinstance(value, dict):
        for key, item in value.items():
            size += SLOT_BYTES + content_size(key, depth + 1) + content_size(item, depth + 1)
    elif isinstance(value, (list, tuple, set, frozenset)):
        for item in value:
            size += SLOT_BYTES + content_size(item, depth + 1)
    elif not isinstance(value, FIXED_WIDTH):
        # A view of an array does not count the memory that it shows.
        size = getattr(value, "nbytes", 0) or getsizeof(value)
    return size
