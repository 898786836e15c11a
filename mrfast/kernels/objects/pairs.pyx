"""Python records to batches and back.

Every record is encoded before the next is asked for, so user code may reuse its objects. A key
that would decode as something else (True, 1.0, a named tuple) rides along before its value.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport Buffer, advance, append, append_byte
from mrfast.kernels.objects.calls cimport call
from mrfast.kernels.objects.keys cimport (
    UNSORTABLE, put_descending, put_key, put_key_part, require_sortable,
)
from mrfast.kernels.objects.values cimport new_values, preface_size, put_value, value_at

from mrfast.errors import RecordError
from mrfast.kernels.memory.batch import Batch


@cython.final
cdef class Writer:
    """Builds batches of about `nbytes`, a row at a time."""

    def __cinit__(self, size_t nbytes):
        self.keys, self.values, self.nbytes = ColumnBuilder(), ColumnBuilder(), nbytes

    cdef inline int add_key(self, key) except -1:
        cdef int flags = put_key(self.keys.buffer, key)
        return self.add_original(key, flags) if flags else 0

    cdef inline int add_sort_part(self, part) except -1:
        return require_sortable(put_key_part(self.keys.buffer, part), part)

    cdef int add_original(self, key, int flags) except -1:
        cdef size_t start = self.start_original()
        put_value(self.values.buffer, key)
        return self.end_original(start, flags)

    cdef size_t start_original(self) except 0:
        advance(self.values.buffer, 5)[0] = ORIGINAL_KEY
        return self.values.buffer.size

    cdef int end_original(self, size_t start, int flags) except -1:
        cdef Buffer out = self.values.buffer
        append_byte(out, flags)
        cdef uint32_t size = out.size - start
        memcpy(out.data + start - 4, &size, 4)
        return 0

    cdef inline bint end_with(self, value) except -1:
        put_value(self.values.buffer, value)
        return end_pair(self)

    cdef object batch(self):
        return Batch(self.keys.finish(), self.values.finish())


def encode_pairs(pairs, size_t nbytes):
    """Yields batches of about `nbytes`."""
    cdef Writer out = Writer(nbytes)
    cdef tuple pair
    for record in pairs:
        pair = as_pair(record)
        out.add_key(pair[0])
        if out.end_with(pair[1]):
            yield out.batch()
    if out.keys.count:
        yield out.batch()


def encode_keys(keys, value, size_t nbytes):
    """Yields batches that pair each key with the same value."""
    cdef Writer out = Writer(nbytes)
    for key in keys:
        out.add_key(key)
        if out.end_with(value):
            yield out.batch()
    if out.keys.count:
        yield out.batch()


def encode_ranked(records, rank, bint descending, size_t nbytes):
    """Yields batches whose values are the records and whose keys, `rank(record)`, only sort."""
    cdef Writer out = Writer(nbytes)
    for record in records:
        key = record if rank is None else call(rank, record)
        if descending:
            require_sortable(put_descending(out.keys.buffer, key), key)
        else:
            require_sortable(put_key(out.keys.buffer, key), key)
        if out.end_with(record):
            yield out.batch()
    if out.keys.count:
        yield out.batch()


def encode_compound(pairs, sort_key, sort_value, bint sorts_keys, size_t nbytes):
    """Yields batches with compound keys: `sort_key(key)` and key, then `sort_value(value)`.

    The first two are the part that groups, and a compound key ends with that part's size.
    `sorts_keys` says that the order of the groups matters, and not only that within each.
    """
    cdef Writer out = Writer(nbytes)
    cdef uint32_t group_size
    cdef int flags
    for record in pairs:
        key, value = as_pair(record)
        if sort_key is not None:
            out.add_sort_part(call(sort_key, key))
        flags = put_key_part(out.keys.buffer, key)
        if sorts_keys and sort_key is None:
            require_sortable(flags, key)
        group_size = out.keys.buffer.size - out.keys.row_start
        if sort_value is not None:
            out.add_sort_part(call(sort_value, value))
        append(out.keys.buffer, &group_size, 4)
        out.add_original(key, flags)
        if out.end_with(value):
            yield out.batch()
    if out.keys.count:
        yield out.batch()


def decode_pairs(batch):
    cdef Column keys = batch.keys, values = batch.values
    cdef size_t row
    for row in range(keys.count):
        yield key_at(keys, values, row), value_at(values, row)


def decode_keys(batch):
    cdef Column keys = batch.keys, values = batch.values
    cdef size_t row
    for row in range(keys.count):
        yield key_at(keys, values, row)


@cython.final
cdef class GroupBatch:
    """Groups that lie whole in one batch. It yields each one's first key and its Values.

    `keys` has a row for each group. In a cogroup, each value ends with a byte that gives its side,
    a group's rows are in order of side, and it yields a tuple with the Values from each.
    """

    def __init__(
        self, Column keys not None, Column values not None, Indices bounds not None, sides=0
    ):
        self.keys, self.bounds, self.sides = keys, bounds, sides
        self.values = values.substrings(0, -1) if sides else values

    def __len__(self):
        return self.bounds.count - 1

    def __iter__(self):
        cdef size_t group
        for group in range(self.bounds.count - 1):
            yield self.group(group)

    cdef tuple group(self, size_t group):
        cdef size_t side, start = self.bounds.at[group], stop
        key = key_of(self.keys, group, row_at(self.values, start))
        if not self.sides:
            return key, new_values(self.values, start, self.bounds.at[group + 1])
        cdef list parts = []
        for side in range(self.sides):
            stop = self.end_of_side(group, start, side)
            parts.append(new_values(self.values, start, stop))
            start = stop
        return key, tuple(parts)

    cdef size_t end_of_side(self, size_t group, size_t row, size_t side) noexcept:
        while (
            row < self.bounds.at[group + 1]
            and row_at(self.values, row)[self.values.spans[row].size] == side
        ):
            row += 1
        return row


def has_original_keys(Column values not None):
    cdef size_t row
    for row in range(values.count):
        if preface_size(row_at(values, row)):
            return True
    return False


def sortable(batch):
    """Returns the batch, or raises KeyTypeError if its key bytes do not sort as its keys do."""
    cdef Column values = batch.values
    cdef size_t row, size
    for row in range(<size_t>1 if values.constant and values.count else values.count):
        size = preface_size(row_at(values, row))
        if size and row_at(values, row)[size - 1] & UNSORTABLE:
            require_sortable(UNSORTABLE, key_at(batch.keys, values, row))
    return batch


cdef tuple other_pair(object record):
    if isinstance(record, (tuple, list)) and len(record) == 2:
        return record[0], record[1]
    raise RecordError(record) from TypeError("expected a (key, value) pair")
