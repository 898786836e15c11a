"""The value codec: any picklable object to self-delimiting bytes and back, type intact.

Built-in scalars and containers have tags of their own. The rest is pickled.
"""

cimport cython
from cpython cimport datetime as calendar
from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport uint64_t

from .buffer cimport append, new_buffer, reserve
from .column cimport ColumnBuilder, append_row, copy_spans, end_row
from .raw cimport put_varint, take_varint
from .strings cimport str_from, utf8_of

from pickle import loads
from types import GenericAlias

from mrfast.shipping import pickle_value

calendar.import_datetime()

cdef enum:
    # Past either limit a container may refer to itself, or to one part many times over.
    # Pickle knows how to write those.
    DEEPEST = 32
    LARGEST_CONTAINER = 1 << 28


cdef class Values:
    """The values of one key, in input order. Sized, and iterable any number of times."""

    @classmethod
    def __class_getitem__(cls, item):
        return GenericAlias(cls, item)

    def __len__(self):
        return self.stop - self.start

    def __iter__(self):
        cdef Decoder decoder = Decoder.__new__(Decoder)
        decoder.column, decoder.row, decoder.stop = self.column, self.start, self.stop
        return decoder

    def __eq__(self, other):
        return list(self) == list(other) if isinstance(other, (list, Values)) else NotImplemented

    def __repr__(self):
        return repr(list(self))

    def __reduce__(self):
        return list, (), None, iter(self)

    def encoded(self):
        """The values as they lie in the shuffle."""
        return self.column.slice(self.start, self.stop)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Decoder:
    cdef Column column
    cdef size_t row
    cdef size_t stop

    def __iter__(self):
        return self

    def __next__(self):
        if self.row == self.stop:
            raise StopIteration
        self.row += 1
        return value_at(self.column, self.row - 1)


def encode_value(value):
    cdef Buffer out = Buffer()
    put_value(out, value)
    return bytes(out)


def snapshot(value):
    """A copy that stays as it is, whatever the code that yielded the value does to it later."""
    cdef type kind = type(value)
    if kind is int or kind is str or kind is float:
        return value
    cdef Buffer out = new_buffer(64)
    put_value(out, value)
    cdef const uint8_t* cursor = out.data
    return take_value(&cursor)


def encode_values(records, size_t nbytes):
    """Yields columns of about `nbytes`, encoding each record before it asks for the next."""
    cdef ColumnBuilder out = ColumnBuilder()
    for record in records:
        put_value(out.buffer, record)
        end_row(out)
        if out.buffer.size + out.storage.size >= nbytes:
            yield out.finish()
    if out.count:
        yield out.finish()


def decode_values(Column column not None):
    return new_values(column, 0, column.count)


def strings_as_values(Column rows not None, bint text):
    """Encodes rows of UTF-8 as str values if `text`, else as bytes values."""
    cdef ColumnBuilder out = ColumnBuilder(rows.nbytes + 3 * rows.count, rows.count)
    cdef size_t row
    with nogil:
        for row in range(rows.count):
            put_header(out.buffer, STR if text else BYTES, rows.spans[row].size)
            append_row(out.buffer, rows, row)
            end_row(out)
    return out.finish()


def values_as_strings(Column values not None, bint text):
    """The inverse of strings_as_values, or None if some value is of another type."""
    cdef Column rows = copy_spans(values)
    cdef const uint8_t* cursor
    cdef size_t row
    for row in range(rows.count):
        cursor = row_at(rows, row)
        if cursor[0] != (STR if text else BYTES):
            return None
        cursor += 1
        rows.spans[row].size = take_varint(&cursor)
        rows.spans[row].start = cursor - rows.buffer.data
    return rows


cdef Values new_values(Column column, size_t start, size_t stop):
    cdef Values values = Values.__new__(Values)
    values.column, values.start, values.stop = column, start, stop
    return values


cdef int put_value(Buffer out, object value) except -1:
    cdef size_t start = out.size
    if not put_nested(out, value, DEEPEST, start + LARGEST_CONTAINER):
        out.size = start
        put_pickled(out, value)
    return 0


cdef bint put_nested(Buffer out, object value, int depth, size_t stop) except -1:
    """Returns False on passing either of the limits."""
    cdef type kind = type(value)
    cdef int overflow
    cdef int64_t integer
    cdef double number
    cdef const char* data
    cdef size_t size
    if kind is int:
        integer = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow:
            put_pickled(out, value)
        else:
            put_integer(out, integer)
    elif kind is str:
        _owner = utf8_of(value, &data, &size)
        put_string(out, STR, data, size)
    elif kind is float:
        number = value
        put_tagged(out, FLOAT, &number, 8)
    elif value is None:
        append_byte(out, NONE)
    elif kind is bool:
        append_byte(out, TRUE if value is True else FALSE)
    elif kind is bytes:
        put_string(out, BYTES, <const char*>value, len(<bytes>value))
    elif kind is tuple or kind is list or kind is dict or kind is set or kind is frozenset:
        return depth and put_container(out, value, depth - 1, stop)
    elif kind is Values:
        put_group(out, value)
    elif kind is calendar.date:
        put_date(out, DATE, value)
    elif kind is calendar.datetime and value.tzinfo is None and not value.fold:
        put_datetime(out, value)
    else:
        put_pickled(out, value)
    return True


cdef bint put_container(Buffer out, object container, int depth, size_t stop) except -1:
    cdef type kind = type(container)
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* entry
    if out.size > stop:
        return False
    if kind is tuple:
        put_header(out, TUPLE, len(<tuple>container))
        for item in <tuple>container:
            if not put_nested(out, item, depth, stop):
                return False
    elif kind is dict:
        put_header(out, DICT, len(<dict>container))
        while PyDict_Next(container, &position, &key, &entry):
            if not put_nested(out, <object>key, depth, stop):
                return False
            if not put_nested(out, <object>entry, depth, stop):
                return False
    else:
        put_header(out, LIST if kind is list else SET if kind is set else FROZENSET, len(container))
        for item in container:
            if out.size > stop or not put_nested(out, item, depth, stop):
                return False
    return True


cdef int put_group(Buffer out, Values values) except -1:
    """Writes a list without decoding its items."""
    cdef size_t row, skipped
    cdef const uint8_t* at
    put_header(out, LIST, values.stop - values.start)
    for row in range(values.start, values.stop):
        at = row_at(values.column, row)
        skipped = preface_size(at)
        append(out, at + skipped, values.column.spans[row].size - skipped)
    return 0


cdef int put_date(Buffer out, uint8_t tag, calendar.date day) except -1:
    cdef uint64_t packed = day.year << 16 | day.month << 8 | day.day
    return put_tagged(out, tag, &packed, 4)


cdef int put_datetime(Buffer out, calendar.datetime moment) except -1:
    cdef uint64_t clock = moment.hour << 16 | moment.minute << 8 | moment.second
    clock = clock << 24 | moment.microsecond
    put_date(out, DATETIME, <calendar.date>moment)
    return append(out, &clock, 6)


cdef int put_pickled(Buffer out, object value) except -1:
    cdef bytes pickled = pickle_value(value)
    return put_string(out, PICKLE, pickled, len(pickled))


cdef inline int put_string(Buffer out, uint8_t tag, const char* data, size_t size) except -1:
    put_header(out, tag, size)
    return append(out, data, size)


cdef inline int put_header(Buffer out, uint8_t tag, size_t size) except -1 nogil:
    cdef uint8_t* at = reserve(out, 11)
    at[0] = tag
    out.size = put_varint(at + 1, size) - out.data
    return 0


cdef object take_value(const uint8_t** cursor):
    cdef uint8_t tag = cursor[0][0]
    cdef double number
    if tag <= INT64:
        return take_integer(cursor)
    cursor[0] += 1
    if tag == FLOAT:
        memcpy(&number, cursor[0], 8)
        cursor[0] += 8
        return number
    if tag <= TRUE:
        return None if tag == NONE else tag == TRUE
    if tag == DATE or tag == DATETIME:
        return take_date(cursor, tag)

    cdef size_t size = take_varint(cursor)
    if TUPLE <= tag <= DICT:
        return take_container(cursor, tag, size)
    cdef const uint8_t* data = cursor[0]
    cursor[0] += size
    if tag == STR:
        return str_from(data, size)
    return (<const char*>data)[:size] if tag == BYTES else loads((<const char*>data)[:size])


cdef object take_container(const uint8_t** cursor, uint8_t tag, size_t size):
    cdef size_t index
    cdef dict mapping
    if tag == DICT:
        mapping = {}
        for _ in range(size):
            key = take_value(cursor)
            mapping[key] = take_value(cursor)
        return mapping
    cdef object items = PyTuple_New(size) if tag == TUPLE else PyList_New(size)
    for index in range(size):
        item = take_value(cursor)
        Py_INCREF(item)
        if tag == TUPLE:
            PyTuple_SET_ITEM(items, index, item)
        else:
            PyList_SET_ITEM(items, index, item)
    return items if tag <= LIST else set(items) if tag == SET else frozenset(items)


cdef object take_date(const uint8_t** cursor, uint8_t tag):
    cdef const uint8_t* at = cursor[0]
    cdef int year = load_up_to(at + 2, 2)
    cursor[0] += 4 if tag == DATE else 10
    if tag == DATE:
        return calendar.date_new(year, at[1], at[0])
    return calendar.datetime_new(
        year, at[1], at[0], at[9], at[8], at[7], load_up_to(at + 4, 3), None
    )
