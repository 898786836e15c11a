"""Drives users' functions over records, one record at a time.

A failure leaves as a RecordError that holds the record. That also keeps a StopIteration in
user code from passing for the end of the input, as it would in the built-in map and filter.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF

from mrfast.kernels.memory.column cimport Column, row_at
from mrfast.kernels.objects.calls cimport blame, call
from mrfast.kernels.objects.pairs cimport as_pair
from mrfast.kernels.objects.strings cimport str_from

from mrfast.errors import RecordError, TaskError, abbreviate, name_of
from mrfast.kernels.objects.keys import encode_key


cdef extern from "Python.h":
    PyObject* PyIter_Next(object iterator) except? NULL


cdef class RecordIterator:
    cdef object function
    cdef object records

    def __init__(self, function, records):
        self.function, self.records = function, iter(records)

    def __iter__(self):
        return self


@cython.final
cdef class Map(RecordIterator):
    def __next__(self):
        return call(self.function, next(self.records))


@cython.final
cdef class KeyBy(RecordIterator):
    def __next__(self):
        record = next(self.records)
        return call(self.function, record), record


@cython.final
cdef class MapValues(RecordIterator):
    def __next__(self):
        cdef tuple pair = as_pair(next(self.records))
        try:
            return pair[0], self.function(pair[1])
        except Exception as error:
            blame(pair, error)


@cython.final
cdef class Filter(RecordIterator):
    def __next__(self):
        while True:
            record = next(self.records)
            try:
                if self.function(record):
                    return record
            except Exception as error:
                blame(record, error)


cdef class FlatMap(RecordIterator):
    cdef object record
    cdef object outputs

    def __next__(self):
        return self.next_output()

    @cython.final
    cdef inline object next_output(self):
        cdef PyObject* output
        while True:
            if self.outputs is None:
                self.record = next(self.records)
            try:
                if self.outputs is None:
                    self.outputs = iter(self.expand(self.record))
                output = PyIter_Next(self.outputs)
            except Exception as error:
                blame(self.record, error)
            if output:
                result = <object>output
                Py_DECREF(result)
                return result
            self.outputs = None

    cdef object expand(self, record):
        return self.function(record)


cdef class FlatMapPairs(FlatMap):
    """Calls `function(key, value)`, which may return None to emit nothing."""

    cdef object expand(self, record):
        cdef tuple pair = as_pair(record)
        outputs = self.function(pair[0], pair[1])
        return () if outputs is None else outputs

    @cython.final
    cdef inline tuple next_pair(self):
        output = self.next_output()
        if type(output) is tuple and len(<tuple>output) == 2:
            return <tuple>output
        if isinstance(output, (tuple, list)) and len(output) == 2:
            return output[0], output[1]
        raise RecordError(self.record) from TypeError(
            f"expected a (key, value) pair to be yielded, not {abbreviate(output)}"
        )


@cython.final
cdef class Emit(FlatMapPairs):
    """Checks that the function gives pairs, as it does not if it has `return` for `yield`."""

    def __next__(self):
        return self.next_pair()


@cython.final
cdef class Combine(FlatMapPairs):
    """Checks that the function keeps the key that it was given."""

    def __next__(self):
        cdef tuple pair = self.next_pair()
        key = (<tuple>self.record)[0]
        if pair[0] is key:
            return pair
        if encode_key(pair[0]) != encode_key(key):
            raise TaskError(
                f"the combiner {name_of(self.function)} was given the key {abbreviate(key)} and "
                f"yielded another key, {abbreviate(pair[0])}; only a reducer may do that"
            )
        return key, pair[1]


def decode_strings(Column rows not None, bint text):
    """Yields the rows as str if `text`, else as bytes."""
    cdef size_t row
    for row in range(rows.count):
        if text:
            yield str_from(row_at(rows, row), rows.spans[row].size)
        else:
            yield (<const char*>row_at(rows, row))[:rows.spans[row].size]


def fold(function, state, records):
    """functools.reduce, naming the record on which it fails."""
    for record in records:
        try:
            state = function(state, record)
        except Exception as error:
            blame(record, error)
    return state


def count(records):
    cdef size_t total = 0
    for _ in records:
        total += 1
    return total


@cython.final
cdef class Counted(RecordIterator):
    """Passes records through, and calls the function with numbers that add up to how many.

    It calls it often at first and then seldom, so that even slow records show as progress.
    """

    cdef size_t total, reported

    def __next__(self):
        cdef PyObject* record = PyIter_Next(self.records)
        if not record:
            self.report()
            raise StopIteration
        result = <object>record
        Py_DECREF(result)
        if self.total - self.reported > min(self.total >> 6, <size_t>512):
            self.report()
        self.total += 1
        return result

    def __del__(self):
        self.report()

    cdef report(self):
        unreported, self.reported = self.total - self.reported, self.total
        self.function(unreported)
