"""The loops behind a Dataset's sum, mean, min and max."""

cimport cython

from mrfast.kernels.objects.calls cimport blame

import sys

from mrfast.kernels.objects.values import snapshot


@cython.final
cdef class CountedNumbers:
    """Iterates over records and counts them. NumPy's integers become Python's, which never wrap."""

    cdef object records
    cdef type last_type
    cdef bint wraps
    cdef readonly size_t count

    def __init__(self, records):
        self.records = iter(records)

    def __iter__(self):
        return self

    def __next__(self):
        number = next(self.records)
        self.count += 1
        if type(number) is not self.last_type:
            self.last_type = type(number)
            self.wraps = is_numpy_integer(number)
        return int(number) if self.wraps else number


cdef bint is_numpy_integer(object number) except -1:
    if type(number) is int or type(number) is float:
        return False
    numpy = sys.modules.get("numpy")
    # To NumPy, a timedelta64 is an integer too.
    return numpy is not None and isinstance(number, numpy.integer) and number.dtype.kind != "m"


def extreme(bint greatest, key, records):
    """Returns a list of the record that max or min would pick, or an empty list.

    A NaN is picked only if all are NaN. Otherwise the result would depend on the partitions.
    """
    cdef list found = []
    cdef bint has_best = False
    best = None
    for record in records:
        try:
            rank = record if key is None else key(record)
            if is_nan(rank):
                found = found or [snapshot(record)]
            elif not has_best or (rank > best if greatest else rank < best):
                found, has_best = [snapshot(record)], True
                best = found[0] if rank is record else rank
        except Exception as error:
            blame(record, error)
    return found


cdef inline bint is_nan(object value) except -1:
    cdef type kind = type(value)
    if kind is int or kind is str or kind is tuple or kind is list:
        return False
    return <double>value != <double>value if kind is float else value != value
