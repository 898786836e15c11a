"""Exceptions, guards and the other primitives that stand for no function of Python's."""

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, new_buffer

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.codec cimport decode_value, encode_value
from mrfast.compiler.machine.heap cimport Heap, Value, define1, define2, define3, leave, unusual
from mrfast.compiler.machine.objects cimport give_up

from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType


cdef extern from "Python.h":
    bint PyErr_GivenExceptionMatches(PyObject* given, PyObject* classes)
    PyObject** PySequence_Fast_ITEMS(object sequence)
    object PyObject_Vectorcall(object function, PyObject** values, size_t count, PyObject* names)
    object PyObject_VectorcallMethod(object name, PyObject** values, size_t count, PyObject* names)


# The kinds of value whose Python type is known, apart from the subclasses that a tag names.
KINDS = {
    NoneType: h.NONE, bool: h.BOOL, int: h.INT, float: h.FLOAT, date: h.DATE,
    datetime: h.DATETIME, timedelta: h.TIMEDELTA, Decimal: h.DECIMAL, str: h.STR, bytes: h.BYTES,
    tuple: h.TUPLE, range: h.RANGE, list: h.LIST, dict: h.DICT,
}
MATCH_KIND, SET_KIND, COUNTER, DEFAULT_OTHER = h.MATCH, h.SET, h.COUNTER, h.DEFAULT_OTHER


cdef Value throw(Heap heap, Value exception) noexcept:
    return h.raised(<PyObject*>exception.pointer) if exception.kind == h.EXCEPTION else leave()


cdef Value is_caught(Heap heap, Value exception, Value classes) noexcept:
    return h.boolean(
        PyErr_GivenExceptionMatches(<PyObject*>exception.pointer, <PyObject*>classes.pointer)
    )


cdef Value leave_now(Heap heap, Value unused) noexcept:
    return leave()


cdef Value ask_python(Heap heap, Value first, Value second, Value third) noexcept:
    """For a function that has no native code: its reference is always called."""
    return unusual()


def call_with(function, tuple names not None, tuple values not None):
    """Calls a function. The last of the values are keyword arguments with these names.

    A str stands for the first value's method of that name.
    """
    cdef PyObject** items = PySequence_Fast_ITEMS(values)
    cdef PyObject* keywords = <PyObject*>names if names else NULL
    if type(function) is str:
        return PyObject_VectorcallMethod(function, items, len(values) - len(names), keywords)
    return PyObject_Vectorcall(function, items, len(values) - len(names), keywords)


cdef Value assigned(Heap heap, Value variable) noexcept:
    return leave() if variable.kind == h.MISSING else variable


cdef Value expect(Heap heap, Value value, Value kinds) noexcept:
    """None, if `kinds` has the bit for the value's kind. A frozenset does not pass for a set."""
    if value.kind == h.SET and value.flag:
        return unusual()
    return h.none() if kinds.integer >> value.kind & 1 else unusual()


cdef Value expect_counter(Heap heap, Value value) noexcept:
    return h.none() if value.kind == h.DICT and value.tag == h.COUNTER else leave()


cdef Value decode(Heap heap, Value encoded) noexcept:
    """A new value, from the bytes of the value codec."""
    return decode_value(heap, encoded.text)


cdef Value snapshot(Heap heap, Value value) noexcept:
    """What the value codec would give back: a copy that later changes do not reach."""
    if value.kind <= h.BYTES:
        return value
    cdef uint8_t* copy = heap.top
    cdef Buffer scratch
    try:
        scratch = new_buffer(64)
        encode_value(heap, scratch, value)
    except BaseException as error:
        return give_up(heap, error)
    h.write(heap, scratch.data, scratch.size)
    return leave() if heap.overflowed else decode_value(heap, copy)


define1("raise", throw)
define2("is_caught", is_caught)
define1("leave", leave_now)
define3("python", ask_python)
define1("assigned", assigned)
define2("expect", expect)
define1("expect_counter", expect_counter)
define1("decode_value", decode)
define1("snapshot", snapshot)
