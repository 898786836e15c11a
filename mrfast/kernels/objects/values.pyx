"""The value codec: any picklable object to self-delimiting bytes and back, type intact.

Built-in scalars and containers have tags of their own, and ordinary instances are taken apart
as pickle would. A value that is cyclic, or holds anything else, is pickled whole.
"""

cimport cython
from cpython cimport datetime as calendar
from cpython.dict cimport PyDict_Update
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject, PyObject_RichCompare
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memset

from mrfast.kernels.memory.buffer cimport append, new_buffer
from mrfast.kernels.memory.column cimport ColumnBuilder, copy_spans, end_row
from mrfast.kernels.memory.hashing cimport xxh3
from mrfast.kernels.memory.raw cimport scale, take_varint
from mrfast.kernels.objects.instances cimport rebuild, recipe_for, reference_to, resolve
from mrfast.kernels.objects.strings cimport str_from, utf8_of

from collections import Counter, defaultdict
from datetime import timezone
from decimal import Decimal
from itertools import islice
from pickle import loads
from types import BuiltinFunctionType, FunctionType, GenericAlias

from mrfast.shipping import pickle_value

calendar.import_datetime()

cdef object DECIMAL_TYPE = Decimal, TIMEZONE_TYPE = timezone
cdef object COUNTER_TYPE = Counter, DEFAULTDICT_TYPE = defaultdict
cdef tuple FACTORIES = (int, float, list, set)
cdef tuple NAMED = (type, FunctionType, BuiltinFunctionType)

cdef enum:
    DEEPEST = 32
    # A value this large may be one tuple many times over, which pickle writes once.
    LARGEST_CONTAINER = 1 << 28
    FEW = 8
    MOST_SORTED_BY_INSERTION = 16
    SECONDS_IN_A_DAY = 86_400
    LONGEST_DAYS = 100_000_000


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

    def __getitem__(self, index):
        """Takes time in proportion to the index."""
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            return list(islice(self, start, stop, step)) if step > 0 else list(self)[index]
        return next(islice(self, range(len(self))[index], None))

    def __reversed__(self):
        return reversed(list(self))

    def __richcmp__(self, other, int relation):
        if not isinstance(other, (list, Values)):
            return NotImplemented
        return PyObject_RichCompare(list(self), list(other), relation)

    def __repr__(self):
        return repr(list(self))

    def __reduce__(self):
        return list, (), None, iter(self)

    def encoded(self):
        """The values as they lie in the shuffle."""
        return self.column.slice(self.start, self.stop)

    def columns(self):
        """The encoded values, in pieces that each fit in memory."""
        return (self.encoded(),)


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


def decode_value(bytes encoded not None):
    """A new object each time, which makes this a quick way to copy one over and over."""
    cdef Buffer padded = Buffer(encoded)
    cdef const uint8_t* cursor = padded.data
    return take_value(&cursor)


def snapshot(value):
    """A copy that stays as it is, whatever the code that yielded the value does to it later."""
    cdef type kind = type(value)
    if kind is int or kind is str or kind is float:
        return value
    if kind is list and has_plain_items(value):
        return (<list>value)[:]
    if kind is dict and has_plain_fields(value):
        return (<dict>value).copy()
    cdef Buffer out = new_buffer(64)
    put_value(out, value)
    cdef const uint8_t* cursor = out.data
    return take_value(&cursor)


cdef inline bint is_plain(value) noexcept:
    cdef type kind = type(value)
    return kind is int or kind is str or kind is float or value is None


cdef bint has_plain_items(list items) except -1:
    for item in items:
        if not is_plain(item):
            return False
    return True


cdef bint has_plain_fields(dict fields) except -1:
    for key, value in fields.items():
        if not (is_plain(key) and is_plain(value)):
            return False
    return True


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


def values_as_strings(Column values not None, bint text):
    """Returns the bytes of str values if `text`, else of bytes values. None if one is neither."""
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
    if put_scalar(out, value):
        return 0
    cdef ValueWriter walk = ValueWriter.__new__(ValueWriter)
    cdef size_t start = out.size
    walk.out, walk.stop = out, start + LARGEST_CONTAINER
    if not walk.put_compound(value, DEEPEST):
        out.size = start
        put_pickled(out, value)
    return 0


cdef inline bint put_scalar(Buffer out, object value) except -1:
    """Returns False if it is not one."""
    cdef type kind = type(value)
    cdef int overflow
    cdef int64_t integer
    cdef double number
    cdef const char* data
    cdef size_t size
    if kind is int:
        integer = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow:
            put_wide_integer(out, value)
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
    elif kind is calendar.date:
        put_date(out, DATE, value)
    elif kind is calendar.datetime:
        return put_datetime(out, value)
    elif kind is calendar.timedelta:
        return put_timedelta(out, value)
    elif kind is DECIMAL_TYPE:
        _owner = utf8_of(str(value), &data, &size)
        put_string(out, DECIMAL, data, size)
    else:
        return False
    return True


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class ValueWriter:
    """Writes one compound value. Its methods return False where only pickle would be faithful."""

    cdef Buffer out
    cdef size_t stop
    cdef PyObject* first_seen[FEW]
    cdef size_t seen_count
    cdef set later_seen
    cdef list temporaries

    cdef inline bint put(self, object value, int depth) except -1:
        return put_scalar(self.out, value) or self.put_compound(value, depth)

    cdef bint put_compound(self, object value, int depth) except -1:
        cdef type kind = type(value)
        cdef uint8_t subclass
        if not depth or self.out.size > self.stop:
            return False
        if kind is tuple:
            put_header(self.out, TUPLE, len(<tuple>value))
            for item in <tuple>value:
                if not self.put(item, depth - 1):
                    return False
            return True
        if kind is dict:
            return self.is_new(value) and self.put_entries(value, depth - 1)
        if kind is list:
            return self.is_new(value) and self.put_list(value, depth - 1)
        if kind is set:
            return self.is_new(value) and self.put_set(SET, value, depth - 1)
        if kind is frozenset:
            return self.put_set(FROZENSET, value, depth - 1)
        if subclass := dict_class_of(value):
            put_tagged(self.out, DICT_SUBCLASS, &subclass, 1)
            return self.is_new(value) and self.put_entries(<dict>value, depth - 1)
        if kind is Values:
            put_group(self.out, (<Values>value).column, (<Values>value).start, (<Values>value).stop)
            return True
        if isinstance(value, NAMED):
            return self.put_reference(value)
        return self.put_instance(value, depth - 1)

    cdef bint put_set(self, uint8_t tag, object items, int depth) except -1:
        cdef Buffer members = new_buffer(len(items) * sizeof(Member))
        cdef size_t start
        put_header(self.out, tag, len(items))
        for item in items:
            start = self.out.size
            if not self.put(item, depth):
                return False
            (<Member*>advance(members, sizeof(Member)))[0] = Member(start, self.out.size - start, 0)
        if members.size > sizeof(Member):
            sort_members(self.out, <Member*>members.data, members.size // sizeof(Member))
        return True

    cdef bint put_list(self, list items, int depth) except -1:
        put_header(self.out, LIST, len(items))
        for item in items:
            if not self.put(item, depth):
                return False
        return True

    cdef bint put_entries(self, dict entries, int depth) except -1:
        put_header(self.out, DICT, len(entries))
        for key, entry in entries.items():
            if not (self.put(key, depth) and self.put(entry, depth)):
                return False
        return True

    cdef bint put_reference(self, object named) except -1:
        if (reference := reference_to(named)) is None:
            return False
        append_byte(self.out, REFERENCE)
        return put_scalar(self.out, reference)

    cdef bint put_instance(self, object instance, int depth) except -1:
        """Follows the pickle protocol, without the cost of starting a pickler."""
        cdef tuple recipe = recipe_for(instance)
        if recipe is None or (recipe[2] is not None and not self.is_new(instance)):
            return False
        if self.temporaries is None:
            self.temporaries = []
        self.temporaries.append(recipe)  # Once freed, their addresses would be seen again.
        append_byte(self.out, INSTANCE)
        for part in recipe:
            if not self.put(part, depth):
                return False
        return True

    cdef bint is_new(self, object mutable) except -1:
        """An object that is met twice must come back as one object."""
        cdef size_t index
        for index in range(self.seen_count):
            if self.first_seen[index] == <PyObject*>mutable:
                return False
        if self.seen_count < FEW:
            self.first_seen[self.seen_count] = <PyObject*>mutable
            self.seen_count += 1
            return True
        if self.later_seen is None:
            self.later_seen = set()
        index = len(self.later_seen)
        self.later_seen.add(<size_t><PyObject*>mutable)
        return <size_t>len(self.later_seen) > index


cdef int sort_members(Buffer out, Member* members, size_t count) except -1:
    """Puts the members of a set, which are the last bytes of `out`, in the order of their hashes.

    Python's own order depends on all that a set has ever held. This one depends only on its
    members, so compiled code writes the same bytes as the interpreter.
    """
    cdef size_t index, place, start = members[0].start, size = out.size - start
    cdef Member moving
    cdef bint has_moved = count > MOST_SORTED_BY_INSERTION
    for index in range(count):
        members[index].hash = xxh3(out.data + members[index].start, members[index].size)
    if has_moved:
        sort_roughly(members, count)
    for index in range(1, count):
        moving, place = members[index], index
        while place and members[place - 1].hash > moving.hash:
            members[place], place = members[place - 1], place - 1
            has_moved = True
        members[place] = moving
    if not has_moved:
        return 0
    cdef uint8_t* ordered = reserve(out, size)
    for index in range(count):
        memcpy(ordered, out.data + members[index].start, members[index].size)
        ordered += members[index].size
    memcpy(out.data + start, ordered - size, size)
    return 0


cdef int sort_roughly(Member* members, size_t count) except -1:
    """A counting sort into `count` buckets, after which few members are out of place."""
    cdef Buffer storage = new_buffer(count * (sizeof(Member) + sizeof(size_t)) + sizeof(size_t))
    cdef Member* unsorted = <Member*>memcpy(storage.data, members, count * sizeof(Member))
    cdef size_t* places = <size_t*>memset(unsorted + count, 0, (count + 1) * sizeof(size_t))
    cdef size_t index, bucket
    for index in range(count):
        places[scale(unsorted[index].hash, count) + 1] += 1
    for bucket in range(count):
        places[bucket + 1] += places[bucket]
    for index in range(count):
        bucket = scale(unsorted[index].hash, count)
        members[places[bucket]] = unsorted[index]
        places[bucket] += 1
    return 0


cdef int put_wide_integer(Buffer out, object number) except -1:
    cdef bytes digits = number.to_bytes(number.bit_length() // 8 + 1, signed=True)
    return put_string(out, WIDE_INTEGER, digits, len(digits))


cdef int put_group(Buffer out, Column column, size_t start, size_t stop) except -1:
    """Writes some rows as a list, without decoding them."""
    cdef size_t row, skipped
    cdef const uint8_t* at
    put_header(out, LIST, stop - start)
    for row in range(start, stop):
        at = row_at(column, row)
        skipped = preface_size(at)
        append(out, at + skipped, column.spans[row].size - skipped)
    return 0


cdef int put_date(Buffer out, uint8_t tag, calendar.date day) except -1:
    cdef uint64_t packed = day.year << 16 | day.month << 8 | day.day
    return put_tagged(out, tag, &packed, 4)


cdef bint put_datetime(Buffer out, calendar.datetime moment) except -1:
    """Returns False if it has a fold, or a zone that is more than a number of seconds."""
    cdef uint64_t clock = moment.hour << 16 | moment.minute << 8 | moment.second
    if moment.fold:
        return False
    if moment.tzinfo is not None:
        if (offset := plain_offset(moment.tzinfo)) is None:
            return False
        append_byte(out, ZONED_DATETIME)
        put_integer(out, offset)
    clock = clock << 24 | moment.microsecond
    put_date(out, DATETIME, <calendar.date>moment)
    append(out, &clock, 6)
    return True


cdef object plain_offset(object zone):
    """The zone's UTC offset in seconds. None if it is more than that, such as a name or rules."""
    if type(zone) is not TIMEZONE_TYPE or len(zone.__getinitargs__()) > 1:
        return None
    cdef calendar.timedelta offset = zone.utcoffset(None)
    return None if offset.microsecond else offset.day * SECONDS_IN_A_DAY + offset.second


cdef bint put_timedelta(Buffer out, calendar.timedelta span) except -1:
    """Returns False if it is too long for its microseconds to fit in 64 bits."""
    if abs(span.day) >= LONGEST_DAYS:
        return False
    cdef int64_t seconds = <int64_t>span.day * SECONDS_IN_A_DAY + span.second
    append_byte(out, TIMEDELTA)
    put_integer(out, seconds * 1_000_000 + span.microsecond)
    return True


cdef uint8_t dict_class_of(object value) except? 0:
    """Its DictClass, or 0 if it has none."""
    if type(value) is COUNTER_TYPE:
        return COUNTER
    if type(value) is DEFAULTDICT_TYPE and value.default_factory in FACTORIES:
        return DEFAULT_INT + FACTORIES.index(value.default_factory)
    return 0


cdef int put_pickled(Buffer out, object value) except -1:
    cdef bytes pickled = pickle_value(value)
    return put_string(out, PICKLE, pickled, len(pickled))


cdef inline int put_string(Buffer out, uint8_t tag, const char* data, size_t size) except -1:
    put_header(out, tag, size)
    return append(out, data, size)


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
        return take_date(cursor, tag, None)
    if tag > DECIMAL:
        return take_from_parts(cursor, tag)
    if tag == REFERENCE:
        return resolve(take_value(cursor))
    if tag == INSTANCE:
        make = take_value(cursor)
        arguments = take_value(cursor)
        return rebuild(make, arguments, take_value(cursor))

    cdef size_t size = take_varint(cursor)
    if TUPLE <= tag <= DICT:
        return take_container(cursor, tag, size)
    cdef const uint8_t* data = cursor[0]
    cursor[0] += size
    if tag == STR:
        return str_from(data, size)
    if tag == DECIMAL:
        return DECIMAL_TYPE(str_from(data, size))
    cdef bytes raw = (<const char*>data)[:size]
    if tag == BYTES:
        return raw
    return int.from_bytes(raw, signed=True) if tag == WIDE_INTEGER else loads(raw)


cdef object take_from_parts(const uint8_t** cursor, uint8_t tag):
    cdef int64_t number = take_integer(cursor), day = <int64_t>SECONDS_IN_A_DAY * 1_000_000
    if tag == TIMEDELTA:
        return calendar.timedelta_new(number // day, number % day // 1_000_000, number % 1_000_000)
    if tag == ZONED_DATETIME:
        cursor[0] += 1
        return take_date(cursor, DATETIME, TIMEZONE_TYPE(calendar.timedelta_new(0, number, 0)))
    if number == COUNTER:
        made = dict.__new__(COUNTER_TYPE)
    else:
        made = DEFAULTDICT_TYPE(FACTORIES[number - DEFAULT_INT])
    PyDict_Update(made, take_value(cursor))
    return made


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


cdef object take_date(const uint8_t** cursor, uint8_t tag, object zone):
    cdef const uint8_t* at = cursor[0]
    cdef int year = load_up_to(at + 2, 2)
    cursor[0] += 4 if tag == DATE else 10
    if tag == DATE:
        return calendar.date_new(year, at[1], at[0])
    return calendar.datetime_new(
        year, at[1], at[0], at[9], at[8], at[7], load_up_to(at + 4, 3), zone
    )
