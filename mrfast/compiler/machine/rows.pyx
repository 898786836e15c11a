"""The machine's inputs: a class for each form in which a batch of records can arrive."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t

from mrfast.kernels.memory.column cimport Column, look_ahead, row_at
from mrfast.kernels.objects.pairs cimport GroupBatch, key_at
from mrfast.kernels.objects.strings cimport str_from
from mrfast.kernels.objects.values cimport value_at

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.codec cimport decode_key, decode_value
from mrfast.compiler.machine.heap cimport Group, failed
from mrfast.compiler.machine.objects cimport SHARED, Boxer, new_boxer


cdef class Rows:
    """A batch of records. If they `are_pairs`, a key and a value are loaded with no tuple."""

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        """Moves to the next record, and puts it in the program's input registers."""
        raise NotImplementedError

    cdef object record(self, size_t row):
        raise NotImplementedError

    def current(self):
        """The record that was last loaded, as an object."""
        return self.record(self.row - 1)

    def rest(self):
        """Yields, as objects, the records that have not been loaded."""
        while self.row < self.count:
            self.row += 1
            yield self.record(self.row - 1)

    @property
    def taken(self):
        return self.row


cdef inline int verdict(Value a, Value b) noexcept:
    return UNFIT if failed(a) or failed(b) else LOADED


@cython.final
cdef class StringRows(Rows):
    """Lines of UTF-8 if `is_text`, else bytes. With a path, each is paired with it."""

    cdef Column column
    cdef bint is_text
    cdef object path
    cdef Column encoded_path
    cdef Value path_value
    cdef size_t ascii_until

    def __init__(self, Column column not None, bint is_text, str path=None):
        self.column, self.count, self.is_text = column, column.count, is_text
        self.path, self.are_pairs = path, path is not None
        if self.are_pairs:
            self.encoded_path = Column([path.encode("utf-8", "surrogatepass")])
            self.path_value = h.checked_string(
                row_at(self.encoded_path, 0), self.encoded_path.spans[0].size
            )

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if self.row == self.count:
            return NO_MORE
        cdef const uint8_t* text = row_at(self.column, self.row)
        cdef size_t start = self.column.spans[self.row].start
        cdef size_t size = self.column.spans[self.row].size
        self.row += 1
        inputs[0] = self.path_value
        if not self.is_text:
            inputs[self.are_pairs] = h.byte_string(text, size)
            return LOADED
        # Rows lie in order in their buffer, so one sweep vouches for many.
        if start > self.ascii_until or self.row == 1:
            self.ascii_until = start + heap.scanner.ascii_prefix(
                text, self.column.buffer.size - start
            )
        inputs[self.are_pairs] = h.string(text, size, start + size <= self.ascii_until)
        return LOADED

    cdef object record(self, size_t row):
        cdef const uint8_t* text = row_at(self.column, row)
        cdef size_t size = self.column.spans[row].size
        line = str_from(text, size) if self.is_text else (<const char*>text)[:size]
        return (self.path, line) if self.are_pairs else line


@cython.final
cdef class EncodedRows(Rows):
    """The rows of a batch: their keys, their values, or pairs of both."""

    cdef Column keys
    cdef Column values
    cdef bint has_keys

    def __init__(self, batch, bint keys, bint values):
        self.keys, self.values, self.count = batch.keys, batch.values, len(batch)
        self.has_keys, self.are_pairs = keys, keys and values

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if self.row == self.count:
            return NO_MORE
        cdef size_t row = self.row
        cdef const uint8_t* value = row_at(self.values, row)
        self.row += 1
        look_ahead(self.values, row)
        inputs[0] = h.none()
        if self.has_keys and needs_key:
            inputs[0] = decode_key(heap, row_at(self.keys, row), self.keys.spans[row].size, value)
        if self.are_pairs or not self.has_keys:
            inputs[self.are_pairs] = decode_value(heap, value)
        return verdict(inputs[0], inputs[self.are_pairs])

    cdef object record(self, size_t row):
        if not self.has_keys:
            return value_at(self.values, row)
        key = key_at(self.keys, self.values, row)
        return (key, value_at(self.values, row)) if self.are_pairs else key


@cython.final
cdef class GroupRows(Rows):
    """Pairs of a key and its values or, in a cogroup, a tuple with the values of each side."""

    cdef GroupBatch groups

    def __init__(self, GroupBatch groups not None):
        self.groups, self.count, self.are_pairs = groups, len(groups), True

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if self.row == self.count:
            return NO_MORE
        cdef size_t side, row = self.row, sides = self.groups.sides
        cdef size_t start = self.groups.bounds.at[row], stop = self.groups.bounds.at[row + 1]
        cdef Group* groups = <Group*>h.allocate(heap, max(sides, 1u) * sizeof(Group))
        self.row += 1
        inputs[0] = decode_key(
            heap, row_at(self.groups.keys, row), self.groups.keys.spans[row].size,
            row_at(self.groups.values, start),
        )
        inputs[1] = h.new_tuple(heap, sides) if sides else h.pointing(h.GROUP, groups, 0)
        if not groups or failed(inputs[1]):
            return UNFIT
        groups[0] = Group(<PyObject*>self.groups.values, start, stop, False)
        for side in range(sides):
            stop = self.groups.end_of_side(row, start, side)
            groups[side] = Group(<PyObject*>self.groups.values, start, stop, False)
            inputs[1].items[side], start = h.pointing(h.GROUP, groups + side, 0), stop
        return verdict(inputs[0], inputs[1])

    cdef object record(self, size_t row):
        return self.groups.group(row)


@cython.final
cdef class RangeRows(Rows):
    """The numbers of a range whose ends fit in 64 bits."""

    cdef int64_t start
    cdef int64_t step

    def __init__(self, numbers):
        self.start, self.step, self.count = numbers.start, numbers.step, len(numbers)

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if self.row == self.count:
            return NO_MORE
        inputs[0] = h.integer(<uint64_t>self.start + self.row * <uint64_t>self.step)
        self.row += 1
        return LOADED

    cdef object record(self, size_t row):
        return <int64_t>(<uint64_t>self.start + row * <uint64_t>self.step)


@cython.final
cdef class ObjectRows(Rows):
    """Up to `most` objects from an iterator. None is taken before the last one is done with."""

    cdef object records
    cdef object latest
    cdef Boxer boxer
    cdef readonly bint is_exhausted

    def __init__(self, records, size_t most, bint are_pairs=False):
        self.records, self.count, self.are_pairs = records, most, are_pairs

    cdef bint advance(self) except -1:
        if self.row == self.count:
            return False
        self.latest = next(self.records, self)
        self.is_exhausted = self.latest is self
        if self.is_exhausted:
            self.latest, self.count = None, self.row
            return False
        self.row += 1
        return True

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if not self.advance():
            return NO_MORE
        h.note_python_turn()
        if self.boxer is None:
            self.boxer = new_boxer(heap)
        self.boxer.forget()
        cdef Value record = self.boxer.unbox(self.latest, SHARED)
        inputs[0] = record
        if self.are_pairs and not failed(record):
            inputs[0], inputs[1] = record.items[0], record.items[1]
        return verdict(record, record)

    cdef object record(self, size_t row):
        return self.latest

    def rest(self):
        while self.advance():
            yield self.latest
