"""Turns values into Python objects (boxing) and back, and calls Python's functions on values."""

cimport cython
from cpython cimport datetime as dt
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE, PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t

from mrfast.kernels.memory.column cimport Column
from mrfast.kernels.objects.strings cimport str_from, utf8_of
from mrfast.kernels.objects.values cimport Values, new_values, plain_offset

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.days cimport (
    DAY,
    SECOND,
    Moment,
    date_value,
    datetime_value,
    moment_of,
    ordinal_of,
    timedelta_value,
    with_offset,
)
from mrfast.compiler.machine.decimals cimport box_decimal, unbox_decimal
from mrfast.compiler.machine.heap cimport Collection, Group, collection, failed, leave
from mrfast.compiler.machine.table cimport UNKNOWN, build_index, find_or_add, key_at, value_at

import sys
from collections import Counter, defaultdict
from datetime import timedelta, timezone
from decimal import Decimal

from mrfast.compiler.machine.classes import (
    CLASSES, TUPLE_TAGS, named_tuple_tag, stored_instance_tag
)
from mrfast.kernels.objects.keys import desc

dt.import_datetime()

cdef enum:
    LARGEST_SHARED_COPY = 32
    LARGEST_CONSTANT_COPY = 20_000
    MOST_KEPT = 100_000
    LONGEST_DAYS = 100_000_000  # In microseconds, this just fits in 63 bits.

DEFAULT_FACTORIES = {
    int: h.DEFAULT_INT, float: h.DEFAULT_FLOAT, list: h.DEFAULT_LIST, set: h.DEFAULT_SET
}
cdef dict FACTORY_OF = {tag: factory for factory, tag in DEFAULT_FACTORIES.items()}
cdef frozenset CONTAINERS = frozenset([list, dict, set, frozenset, Counter, defaultdict])
cdef object DECIMAL_TYPE = Decimal
cdef list classes = CLASSES
cdef dict tuple_tags = TUPLE_TAGS


class Unboxable(Exception):
    """The machine cannot make the very object that the interpreter would have."""


cdef Boxer new_boxer(Heap heap, bint freezes=False):
    cdef Boxer boxer = Boxer.__new__(Boxer)
    boxer.heap, boxer.freezes = heap, freezes
    return boxer


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Boxer:
    """Converts values and objects, keeping aliases: one list is one object, in both directions.

    `freezes` is for objects that outlive the call, and that could therefore show a later change.
    """

    cdef void forget(self) noexcept:
        self.boxed = self.originals = None
        self.met_shared = self.met_mutable = False

    cdef object box(self, Value value, int depth=0):
        cdef Group* group
        cdef size_t index
        if value.kind == h.STR:
            return str_from(value.text, value.size)
        if value.kind == h.INT:
            return value.integer
        if value.kind == h.FLOAT:
            return value.real
        if value.kind == h.NONE:
            return None
        if value.kind == h.BOOL:
            return value.integer != 0
        if value.kind == h.BYTES:
            return (<const char*>value.text)[:value.size]
        if value.kind <= h.TIMEDELTA:
            return box_time(value)
        if value.kind == h.DECIMAL:
            return box_decimal(value)
        if depth > h.DEEPEST:
            raise Unboxable
        if value.kind == h.TUPLE:
            items = [self.box(value.items[index], depth + 1) for index in range(value.size)]
            return tuple.__new__(classes[value.tag], items) if value.tag else tuple(items)
        if value.kind == h.RANGE:
            return range(value.items[0].integer, value.items[1].integer, value.items[2].integer)
        # Any function that Python calls on an instance might run a method of the user's.
        if value.kind <= h.SET or (value.kind == h.INSTANCE and self.freezes):
            return self.box_collection(value, depth + 1)
        if value.kind == h.FOREIGN:
            self.met_shared = self.met_mutable = True
            return <object>value.pointer
        if value.kind == h.DESCENDING:
            return desc(self.box(value.items[0], depth + 1))
        if value.kind != h.GROUP:
            raise Unboxable
        group = <Group*>value.pointer
        if group.is_long:
            return <object>group.values
        return new_values(<Column>group.values, group.start, group.stop)

    cdef object box_collection(self, Value value, int depth):
        cdef Collection* source = collection(value)
        cdef size_t index
        self.met_mutable = True
        if source.origin:
            self.met_shared = True
            return <object>source.origin
        if self.boxed is None:
            self.boxed, self.originals = {}, {}
        elif (made := self.boxed.get(<size_t>source)) is not None:
            return made
        source.frozen |= self.freezes
        if value.kind == h.LIST:
            made = [self.box(source.items[index], depth) for index in range(source.count)]
        elif value.kind == h.SET:
            if source.order != h.BY_ADDING:
                raise Unboxable
            members = [self.box(key_at(source, index)[0], depth) for index in range(source.count)]
            made = frozenset(members) if value.flag else set(members)
        elif value.kind == h.INSTANCE:
            made = object.__new__(classes[value.tag])
            is_stored = stored_instance_tag(type(made)) is not None
            put = made.__dict__.__setitem__ if is_stored else object.__setattr__.__get__(made)
            for index in range(source.count):
                name = sys.intern(self.box(key_at(source, index)[0]))
                put(name, self.box(value_at(source, index)[0], depth))
        else:
            made = empty_dict(value.tag)
            for index in range(source.count):
                key = self.box(key_at(source, index)[0], depth)
                made[key] = self.box(value_at(source, index)[0], depth)
        self.boxed[<size_t>source] = made
        self.originals[id(made)] = (<const char*>&value)[:sizeof(Value)]
        return made

    cdef Value unbox(self, object thing, Ownership ownership, int depth=0) except *:
        """Returns LEAVE for an object that has no value."""
        cdef type kind = type(thing)
        cdef Heap heap = self.heap
        cdef uint8_t* start = heap.top
        cdef const char* data
        cdef size_t index, size
        cdef int overflow
        cdef int64_t number
        cdef Value made
        if kind is str:
            owner = utf8_of(thing, &data, &size)
            h.write_literal(heap, data, size)
            return h.written(heap, start, h.STR, owner is thing)
        if kind is int:
            number = PyLong_AsLongLongAndOverflow(thing, &overflow)
            return leave() if overflow else h.integer(number)
        if kind is float:
            return h.real(thing)
        if thing is None:
            return h.none()
        if kind is bool:
            return h.boolean(thing is True)
        if kind is bytes:
            h.write_literal(heap, <const char*>thing, len(<bytes>thing))
            return h.written(heap, start, h.BYTES, True)
        if kind is DECIMAL_TYPE:
            return unbox_decimal(thing)
        if depth > h.DEEPEST:
            return leave()
        if isinstance(thing, tuple) and (tag := tuple_tag(kind)) is not None:
            made = h.new_tuple(heap, len(thing))
            made.tag = tag
            for index in range(made.size):
                made.items[index] = self.unbox(thing[index], ownership, depth + 1)
                if failed(made.items[index]):
                    return leave()
            return made
        if kind in CONTAINERS:
            return self.unbox_collection(thing, ownership, depth + 1)
        if isinstance(thing, Values):
            return unbox_group(heap, thing)
        if kind is range:
            made = self.unbox((thing.start, thing.stop, thing.step), ownership)
            return made if failed(made) else h.pointing(h.RANGE, made.items, 0)
        made = unbox_time(thing)
        if failed(made) and ownership == OURS:
            return self.unbox_instance(thing, depth + 1)
        return made

    cdef Value unbox_instance(self, object thing, int depth) except *:
        if (tag := stored_instance_tag(type(thing))) is None:
            return leave()
        cdef Value fields = self.unbox_collection(thing.__dict__, OURS, depth)
        return fields if failed(fields) else h.pointing(h.INSTANCE, fields.pointer, tag)

    cdef Value unbox_collection(self, object thing, Ownership ownership, int depth) except *:
        cdef Heap heap = self.heap
        cdef type kind = type(thing)
        cdef Value item
        cdef int64_t entry
        if self.originals is not None and (original := self.originals.get(id(thing))) is not None:
            return (<Value*><const char*><bytes>original)[0]
        if kind is defaultdict and (
            ownership != OURS or thing.default_factory not in DEFAULT_FACTORIES
        ):
            return leave()  # Reading it would write to it.
        if ownership != OURS:
            if not keep(heap, thing):
                return leave()
            if len(thing) > (LARGEST_SHARED_COPY if ownership == SHARED else LARGEST_CONSTANT_COPY):
                return h.pointing(h.FOREIGN, <PyObject*>thing, 0)
        cdef bint is_set = kind is set or kind is frozenset
        cdef Value made = h.new_collection(
            heap, h.LIST if kind is list else h.SET if is_set else h.DICT, len(thing)
        )
        if failed(made):
            return made
        cdef Collection* target = collection(made)
        made.flag, target.order = kind is frozenset, h.AS_STORED
        if kind is Counter or kind is defaultdict:
            made.tag = h.COUNTER if kind is Counter else DEFAULT_FACTORIES[thing.default_factory]
        if self.originals is None:
            self.boxed, self.originals = {}, {}
        self.originals[id(thing)] = (<const char*>&made)[:sizeof(Value)]
        for member in thing:
            item = self.unbox(member, ownership, depth)
            if failed(item):
                return item
            if kind is list:
                h.push(heap, target, item)
                continue
            entry = find_or_add(heap, target, item)
            item = h.none() if is_set else self.unbox(thing[member], ownership, depth)
            if entry == UNKNOWN or failed(item):
                return leave()
            value_at(target, entry)[0] = item
        target.frozen = ownership != OURS or kind is frozenset
        if ownership != OURS:
            target.origin = <PyObject*>thing
        if ownership == CONSTANT and kind is not list and target.count > 3:
            if not build_index(heap, target):
                return leave()
        return made


cdef Value call_python(Heap heap, object function, Value* arguments, size_t count) noexcept:
    """Calls a function that changes nothing. Arguments that are MISSING are left out."""
    cdef Boxer boxer
    cdef size_t index
    try:
        boxer = new_boxer(heap)
        boxed = [
            boxer.box(arguments[index])
            for index in range(count) if arguments[index].kind != h.MISSING
        ]
        try:
            result = function(*boxed)
        except (MemoryError, OSError, RecursionError, StopIteration, Warning):
            return leave()
        except Exception as error:
            return leave() if has_new_keys(boxer) else h.raised(<PyObject*>Py_TYPE(error))
        if has_new_keys(boxer):
            return leave()
        return boxer.unbox(result, SHARED if boxer.met_shared else OURS)
    except BaseException as error:
        return give_up(heap, error)


cdef bint has_new_keys(Boxer boxer) except -1:
    """Whether reading a boxed defaultdict has added keys, which the machine's own copy lacks."""
    if boxer.boxed is None:
        return False
    for address, made in boxer.boxed.items():
        if type(made) is defaultdict and len(made) != (<Collection*><size_t>address).count:
            return True
    return False


cdef Value give_up(Heap heap, object error) noexcept:
    """Leaves the machine because of an error. One that asks the process to stop is kept."""
    if not isinstance(error, Exception):
        heap.interruption = error
    return leave()


cdef inline bint keep(Heap heap, object thing) except -1:
    heap.kept.append(thing)
    return len(heap.kept) < MOST_KEPT


cdef inline object tuple_tag(type kind):
    return tuple_tags[kind] if kind in tuple_tags else named_tuple_tag(kind)


cdef object empty_dict(int tag):
    if tag == h.DEFAULT_OTHER:
        raise Unboxable
    if tag == h.PLAIN_DICT:
        return {}
    return Counter() if tag == h.COUNTER else defaultdict(FACTORY_OF[tag])


cdef Value unbox_group(Heap heap, Values values) except *:
    cdef Group* group = <Group*>h.allocate(heap, sizeof(Group))
    if not group or not keep(heap, values):
        return leave()
    if type(values) is Values:
        group[0] = Group(<PyObject*>values.column, values.start, values.stop, False)
    else:
        group[0] = Group(<PyObject*>values, 0, len(values), True)
    return h.pointing(h.GROUP, group, 0)


cdef object box_time(Value value):
    cdef int64_t rest = value.integer % DAY
    if value.kind == h.TIMEDELTA:
        return dt.timedelta_new(value.integer // DAY, rest // SECOND, rest % SECOND)
    cdef Moment at = moment_of(value)
    if value.kind == h.DATE:
        return dt.date_new(at.year, at.month, at.day)
    zone = timezone(timedelta(seconds=<int32_t>value.size)) if value.flag else None
    return dt.datetime_new(
        at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, zone
    )


cdef Value unbox_time(object thing) except *:
    cdef type kind = type(thing)
    cdef Moment at
    if kind is dt.date:
        return date_value(ordinal_of(thing.year, thing.month, thing.day))
    if kind is dt.timedelta and abs(thing.days) < LONGEST_DAYS:
        return timedelta_value(thing.days * DAY + thing.seconds * SECOND + thing.microseconds)
    if kind is not dt.datetime or thing.fold:
        return leave()
    at = Moment(
        thing.year, thing.month, thing.day, thing.hour, thing.minute, thing.second,
        thing.microsecond,
    )
    if (zone := thing.tzinfo) is None:
        return datetime_value(&at)
    offset = plain_offset(zone)
    return leave() if offset is None else with_offset(datetime_value(&at), offset)
