"""Gathers Python records into a list for each of their fields."""

cimport cython

from datetime import date, time, timedelta
from itertools import repeat
from sys import getsizeof

from mrfast.kernels.objects.values import snapshot

cdef enum:
    SLOT_BYTES = 8  # what a value takes in a column, besides its content
    DEEPEST = 64  # levels of nesting that are measured

cdef tuple FIXED_WIDTH = (int, float, date, time, timedelta)


def gather(records, size_t nbytes, size_t width, fields_of):
    """Takes records until they would fill about `nbytes` as a table of at least `width` columns.

    Returns their lists by name, with None for what a record lacks, and the number of records.
    `fields_of(record)` gives a mapping. For tuples and scalars it is asked only once in a while.
    """
    cdef Lists lists = Lists(fields_of)
    for record in records:
        lists.add(record)
        width = max(width, <size_t>len(lists.by_name) or <size_t>1)
        if lists.content_bytes + SLOT_BYTES * lists.count * width >= nbytes:
            break
    for column in lists.by_name.values():
        column.extend(repeat(None, lists.count - len(column)))
    return lists.by_name, lists.count


def classes_in(list values not None):
    """The classes of the values that are not None."""
    cdef set classes = set()
    cdef type last = None
    for value in values:
        if type(value) is not last and value is not None:
            last = type(value)
            classes.add(last)
    return classes


@cython.final
cdef class Lists:
    cdef object fields_of
    cdef dict by_name
    cdef size_t count, content_bytes
    # The lists of the last tuple or scalar, which hold for others of its type and length.
    cdef type kind
    cdef list by_place

    def __cinit__(self, fields_of):
        self.fields_of, self.by_name = fields_of, {}

    cdef int add(self, record) except -1:
        cdef Py_ssize_t place
        if isinstance(record, (tuple, str, int, float, bytes)):
            values = record if isinstance(record, tuple) else (record,)
            if type(record) is not self.kind or len(values) != len(self.by_place):
                self.by_place = [self.named(name) for name in self.fields_of(record)]
                self.kind = type(record)
            for place, value in enumerate(values):
                self.put(self.by_place[place], value)
        else:
            for name, value in (record if type(record) is dict else self.fields_of(record)).items():
                self.put(self.named(name), value)
        self.count += 1
        return 0

    cdef inline list named(self, name):
        cdef list column = self.by_name.get(name)
        return self.by_name.setdefault(name, []) if column is None else column

    cdef inline int put(self, list column, value) except -1:
        """The code that yielded a value may go on to change it."""
        cdef type kind = type(value)
        if <size_t>len(column) < self.count:
            column.extend(repeat(None, self.count - len(column)))
        if kind is str:
            self.content_bytes += len(<str>value)
        elif not (kind is int or kind is float or value is None):
            self.content_bytes += content_size(value, 0)
            if kind.__hash__ is None or isinstance(value, tuple):
                value = snapshot(value)
        column.append(value)
        return 0


cdef Py_ssize_t content_size(value, int depth) except -1:
    """Roughly the bytes that a value adds to its slot in a column."""
    cdef Py_ssize_t size = 0
    if value is None or isinstance(value, FIXED_WIDTH) or depth > DEEPEST:
        return 0
    if isinstance(value, (str, bytes, bytearray)):
        return len(value)
    if isinstance(value, dict):
        for key, item in value.items():
            size += SLOT_BYTES + content_size(key, depth + 1) + content_size(item, depth + 1)
    elif isinstance(value, (list, tuple, set, frozenset)):
        for item in value:
            size += SLOT_BYTES + content_size(item, depth + 1)
    else:
        # A view of an array does not count the memory that it shows.
        size = getattr(value, "nbytes", 0) or getsizeof(value)
    return size
