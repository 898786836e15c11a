"""Iterators over every kind of value that has items."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from mrfast.kernels.memory.column cimport Column, look_ahead, row_at
from mrfast.kernels.objects.values cimport FLOAT

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.codec cimport decode_value
from mrfast.compiler.machine.heap cimport Collection, Group, define1, failed, leave
from mrfast.compiler.machine.objects cimport call_python, give_up, new_boxer
from mrfast.compiler.machine.table cimport key_at, value_at
from mrfast.compiler.machine.utf8 cimport point_size


cdef extern from "Python.h":
    ctypedef struct PyHash_FuncDef:
        Py_hash_t (*hash)(const void* data, Py_ssize_t size) noexcept

    PyHash_FuncDef* PyHash_GetFuncDef()


cdef enum:
    # These describe the hash table of a set in CPython.
    SMALLEST_SET = 8
    NEIGHBOURS_PROBED = 9
    PERTURB_SHIFT = 5
    MOST_MEMBERS_TO_QUADRUPLE = 50_000


cdef struct Slots:
    uint32_t* entries  # They count from 1, and an empty slot has 0.
    size_t size
    size_t* hashes  # by entry


cdef Value iterate(Heap heap, Value iterable) noexcept:
    if iterable.kind == h.FOREIGN:
        iterable = call_python(heap, tuple, &iterable, 1)
    elif iterable.kind == h.SET and h.count_of(iterable) > 1:
        if collection(iterable).order != h.AS_STORED:
            iterable = in_python_order(heap, iterable, False)
    return iterable if failed(iterable) else iterate_in_any_order(heap, iterable)


cdef Value in_python_order(Heap heap, Value members, bint of_copy) noexcept:
    """A tuple of a set's members, in the order that CPython would give it or a copy of it."""
    cdef size_t at, entry, count = h.count_of(members)
    cdef Value ordered = h.new_tuple(heap, count)
    cdef Slots table = Slots(NULL, 0, <size_t*>h.allocate(heap, (count + 1) * sizeof(size_t)))
    if collection(members).order != h.BY_ADDING or failed(ordered) or not table.hashes:
        return leave()
    if not resize(heap, &table, 0):
        return leave()
    for entry in range(1, count + 1):
        try:
            table.hashes[entry] = python_hash(heap, key_at(collection(members), entry - 1)[0])
        except BaseException as error:
            return give_up(heap, error)
        put_in_slot(&table, entry)
        if 5 * entry >= 3 * (table.size - 1):
            if not resize(heap, &table, entry * (2 if entry > MOST_MEMBERS_TO_QUADRUPLE else 4)):
                return leave()
    if of_copy and table.size > SMALLEST_SET and not resize(heap, &table, 2 * count):
        return leave()
    entry = 0
    for at in range(table.size):
        if table.entries[at]:
            ordered.items[entry] = key_at(collection(members), table.entries[at] - 1)[0]
            entry += 1
    return ordered


cdef inline Py_hash_t python_hash(Heap heap, Value member) except? -1:
    if member.kind == h.STR and member.flag and member.size:
        return PyHash_GetFuncDef().hash(member.text, member.size)
    return hash(new_boxer(heap).box(member))


cdef bint resize(Heap heap, Slots* table, size_t members) noexcept:
    """Gives it more slots than that many members. Returns False if the heap is full."""
    cdef Slots old = table[0]
    cdef size_t at
    table.size = SMALLEST_SET
    while table.size <= members:
        table.size *= 2
    if table.size == old.size:
        return True
    table.entries = <uint32_t*>h.allocate(heap, table.size * sizeof(uint32_t))
    if not table.entries:
        return False
    memset(table.entries, 0, table.size * sizeof(uint32_t))
    for at in range(old.size):
        if old.entries[at]:
            put_in_slot(table, old.entries[at])
    return True


cdef inline void put_in_slot(Slots* table, size_t entry) noexcept:
    cdef size_t at, mask = table.size - 1, hashed = table.hashes[entry], start = hashed & mask
    while True:
        for at in range(start, start + 1 + NEIGHBOURS_PROBED * (start + NEIGHBOURS_PROBED <= mask)):
            if not table.entries[at]:
                table.entries[at] = entry
                return
        hashed >>= PERTURB_SHIFT
        start = (5 * start + 1 + hashed) & mask


cdef Value iterate_in_any_order(Heap heap, Value iterable) noexcept:
    """As `iterate`, for a caller whose result does not depend on the order of a set's items."""
    if iterable.kind == h.ITERATOR:
        (<Iterator*>iterable.pointer).mark = heap.top
        return iterable
    if iterable.kind == h.FOREIGN:
        return iterate(heap, iterable)
    if not h.STR <= iterable.kind <= h.GROUP:
        return h.unusual() if iterable.kind < h.STR else leave()
    cdef Iterator* made = <Iterator*>h.allocate(heap, sizeof(Iterator))
    cdef Group* group = <Group*>iterable.pointer
    if not made:
        return leave()
    made.source, made.position, made.stop = iterable, 0, 0
    made.mark, made.changes = heap.top, heap.changes
    if iterable.kind == h.RANGE:
        made.stop, made.state = range_size(iterable), iterable.items[0].integer
    elif h.DICT <= iterable.kind <= h.VIEW:
        made.state = collection(iterable).version
    elif iterable.kind == h.GROUP and group.is_long:
        made.state = -1
    elif iterable.kind == h.GROUP:
        made.column, made.position, made.stop = group.values, group.start, group.stop
    return h.pointing(h.ITERATOR, made, 0)


cdef Value next_of_other(Heap heap, Iterator* iterator) noexcept:
    cdef Value source = iterator.source
    cdef size_t at = iterator.position
    if source.kind == h.GROUP:
        if (<Group*>source.pointer).is_long:
            return next_of_long_group(heap, iterator)
        if at == iterator.stop:
            return missing()
        iterator.position += 1
        look_ahead(<Column>iterator.column, at)
        return decode_value(heap, row_at(<Column>iterator.column, at))
    if source.kind == h.RANGE:
        if at == iterator.stop:
            return missing()
        iterator.position += 1
        return h.integer(<uint64_t>iterator.state + at * <uint64_t>source.items[2].integer)
    if h.is_text(source):
        if at == source.size:
            return missing()
        if source.kind == h.BYTES:
            iterator.position += 1
            return h.integer(source.text[at])
        iterator.position += point_size(source.text[at])
        return h.string(source.text + at, iterator.position - at, source.text[at] < 0x80)
    cdef Collection* table = collection(source)
    if table.version != iterator.state:
        return leave()
    if at == table.count:
        return missing()
    iterator.position += 1
    if source.kind != h.VIEW or source.tag == h.KEYS:
        return key_at(table, at)[0]
    if source.tag == h.VALUES:
        return value_at(table, at)[0]
    return h.new_pair(heap, key_at(table, at)[0], value_at(table, at)[0])


cdef Value next_of_long_group(Heap heap, Iterator* iterator) noexcept:
    cdef Value status
    while iterator.position == iterator.stop:
        status = load_next_column(heap, iterator)
        if status.kind != h.NONE:
            return status
    cdef const uint8_t* row = row_at(<Column>iterator.column, iterator.position)
    cdef uint8_t* copy = heap.top
    iterator.position += 1
    if row[0] <= FLOAT:
        return decode_value(heap, row)
    # The column will be gone by the time that the group ends, so no string may be a view of it.
    h.write(heap, row, (<Column>iterator.column).spans[iterator.position - 1].size)
    return leave() if heap.overflowed else decode_value(heap, copy)


cdef Value load_next_column(Heap heap, Iterator* iterator) noexcept:
    """Returns None, MISSING at the end, or LEAVE."""
    try:
        if iterator.state < 0:
            iterator.state = len(heap.kept)
            heap.kept.extend([(<object>(<Group*>iterator.source.pointer).values).columns(), None])
        column = heap.kept[iterator.state + 1] = next(heap.kept[iterator.state], None)
        if column is None:
            return missing()
        iterator.column, iterator.position, iterator.stop = <PyObject*>column, 0, len(column)
        return h.none()
    except BaseException as error:
        return give_up(heap, error)


cdef size_t range_size(Value numbers) noexcept:
    cdef int64_t start = numbers.items[0].integer, stop = numbers.items[1].integer
    cdef int64_t step = numbers.items[2].integer
    if start >= stop if step > 0 else start <= stop:
        return 0
    if step > 0:
        return (<uint64_t>stop - start - 1) // step + 1
    return (<uint64_t>start - stop - 1) // -<uint64_t>step + 1


cdef Value to_list(Heap heap, Value iterable) noexcept:
    """list(iterable)"""
    return drained(heap, iterate(heap, iterable))


cdef Value to_list_in_any_order(Heap heap, Value iterable) noexcept:
    return drained(heap, iterate_in_any_order(heap, iterable))


cdef Value as_sequence(Heap heap, Value iterable) noexcept:
    """A list or tuple of its items, which may be the value itself."""
    return iterable if h.is_sequence(iterable) else to_list(heap, iterable)


cdef Value drained(Heap heap, Value iterator) noexcept:
    if failed(iterator):
        return iterator
    cdef Value item, made = h.new_collection(heap, LIST, 8)
    while not failed(made):
        item = next_item(heap, <Iterator*>iterator.pointer)
        if item.kind == h.MISSING:
            break
        if failed(item) or not h.push(heap, collection(made), item):
            return leave()
    return made


define1("iterate", iterate)
define1("list", to_list)
define1("list_in_any_order", to_list_in_any_order)
