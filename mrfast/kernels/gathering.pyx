"""Gathers Python records into a list for each of their fields."""

cimport cython

from itertools import islice, repeat

from mrfast.kernels.values import snapshot


def gather(records, size_t limit, fields_of):
    """Up to `limit` records: their lists by name, with None for what one lacks; and how many.

    `fields_of(record)` gives a mapping. For tuples and scalars it is asked only once in a while.
    """
    cdef Lists lists = Lists(fields_of)
    for record in islice(records, limit):
        lists.add(record)
    for column in lists.by_name.values():
        column.extend(repeat(None, lists.count - len(column)))
    return lists.by_name, lists.count


@cython.final
cdef class Lists:
    cdef object fields_of
    cdef dict by_name
    cdef size_t count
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
        if not (kind is int or kind is str or kind is float or value is None):
            if kind.__hash__ is None or isinstance(value, tuple):
                value = snapshot(value)
        column.append(value)
        return 0
