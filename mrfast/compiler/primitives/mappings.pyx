"""Dicts, with Counter and defaultdict, and sets."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.raw cimport add_overflows

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport (
    Collection,
    collection,
    define1,
    define2,
    define3,
    failed,
    leave,
    may_change,
    none,
    unusual,
)
from mrfast.compiler.machine.iteration cimport (
    Iterator, in_python_order, iterate, iterate_in_any_order, next_item
)
from mrfast.compiler.machine.table cimport (
    ABSENT, UNKNOWN, find, find_or_add, index_if_large, key_at, remove_entry, value_at
)


# Dicts

cdef Value new_dict(Heap heap, Value keys_and_values, Value dict_type) noexcept:
    """A dict from a tuple of keys and values in turn."""
    cdef Value made = h.new_collection(heap, h.DICT, max(4, keys_and_values.size // 2))
    cdef Value* items = keys_and_values.items
    cdef size_t at
    made.tag = dict_type.integer
    for at in range(0, keys_and_values.size, 2):
        if failed(set_dict_item(heap, made, items[at], items[at + 1])):
            return leave()
    return made


cdef Value dict_item(Heap heap, Value table, Value key) noexcept:
    """table[key]"""
    cdef int64_t entry = find(collection(table), key)
    if entry >= 0:
        return h.load_value(value_at(collection(table), entry))
    if entry == UNKNOWN:
        return unusual() if table.tag <= h.COUNTER else leave()
    if table.tag <= h.COUNTER:
        return h.integer(0) if table.tag == h.COUNTER else h.raised(h.KeyError_)
    if table.tag == h.DEFAULT_OTHER:
        return leave()
    cdef Value made = h.integer(0) if table.tag == h.DEFAULT_INT else h.real(0)
    if table.tag >= h.DEFAULT_LIST:
        made = h.new_collection(heap, h.LIST if table.tag == h.DEFAULT_LIST else h.SET, 4)
    return leave() if failed(made) or failed(set_dict_item(heap, table, key, made)) else made


cdef Value get(Heap heap, Value table, Value key, Value default) noexcept:
    if table.kind != h.DICT or key.kind == h.MISSING:
        return unusual()
    cdef int64_t entry = find(collection(table), key)
    if entry >= 0:
        return h.load_value(value_at(collection(table), entry))
    return unusual() if entry == UNKNOWN else none() if default.kind == h.MISSING else default


cdef Value set_dict_item(Heap heap, Value table, Value key, Value item) noexcept:
    if not may_change(heap, table, h.DICT):
        return leave()
    cdef int64_t entry = find_or_add(heap, collection(table), key)
    if entry == UNKNOWN:
        return leave()
    value_at(collection(table), entry)[0] = item
    return none()


cdef Value setdefault(Heap heap, Value table, Value key, Value default) noexcept:
    if not may_change(heap, table, h.DICT):
        return leave()
    cdef int64_t before = collection(table).count, entry = find_or_add(heap, collection(table), key)
    if entry == UNKNOWN:
        return leave()
    if entry == before and default.kind != h.MISSING:
        value_at(collection(table), entry)[0] = default
    return value_at(collection(table), entry)[0]


cdef Value take_entry(Heap heap, Value table, Value key, Value default) noexcept:
    """table.pop(key, default), for a dict or a set."""
    if not may_change(heap, table, h.SET if table.kind == h.SET else h.DICT):
        return leave()
    cdef int64_t entry = find(collection(table), key)
    if entry == ABSENT:
        return h.raised(h.KeyError_) if default.kind == h.MISSING else default
    if entry == UNKNOWN:
        return leave()
    cdef Value taken = value_at(collection(table), entry)[0]
    return taken if remove_entry(heap, collection(table), entry) else leave()


cdef inline Value view(Value table, h.ViewType shown) noexcept:
    return h.pointing(h.VIEW, table.pointer, shown) if table.kind == h.DICT else unusual()


cdef Value keys(Heap heap, Value table) noexcept:
    return view(table, h.KEYS)


cdef Value values(Heap heap, Value table) noexcept:
    return view(table, h.VALUES)


cdef Value items(Heap heap, Value table) noexcept:
    return view(table, h.ITEMS)


cdef Value copy_table(Heap heap, Value table) noexcept:
    cdef Value made = h.new_collection(heap, <h.Kind>table.kind, 0)
    if failed(made) or not add_entries(heap, collection(made), collection(table)):
        return leave()
    made.tag, made.flag, collection(made).frozen = table.tag, table.flag, table.flag
    return made


cdef bint add_entries(Heap heap, Collection* target, Collection* source) noexcept:
    cdef size_t at
    cdef int64_t entry
    target.order = h.UNKNOWN_ORDER  # CPython sizes a set in advance if it knows what is coming.
    if not target.count and not target.slots and source.count:
        # A copy is mostly made to be added to.
        if not h.make_room(heap, target, source.count + 2, 2):
            return False
        memcpy(target.items, source.items, 2 * source.count * sizeof(Value))
        target.count, target.version = source.count, target.version + 1
        return index_if_large(heap, target)
    for at in range(source.count):
        entry = find_or_add(heap, target, key_at(source, at)[0])
        if entry == UNKNOWN:
            return False
        value_at(target, entry)[0] = value_at(source, at)[0]
    return True


cdef bint add_count(Heap heap, Collection* counter, Value key, Value count) noexcept:
    cdef int64_t before = counter.count, entry = find_or_add(heap, counter, key)
    if entry == UNKNOWN or count.kind != h.INT:
        return False
    cdef Value* total = value_at(counter, entry)
    if entry == before:
        total[0] = count
        return True
    return total.kind == h.INT and not add_overflows(total.integer, count.integer, &total.integer)


cdef bint add_counts(Heap heap, Collection* counter, Collection* source) noexcept:
    cdef size_t at
    for at in range(source.count):
        if not add_count(heap, counter, key_at(source, at)[0], value_at(source, at)[0]):
            return False
    return True


cdef bint has_positive_counts(Collection* counter) noexcept:
    cdef size_t at
    for at in range(counter.count):
        if value_at(counter, at).kind != h.INT or value_at(counter, at).integer <= 0:
            return False
    return True


cdef Value add_counters(Heap heap, Value a, Value b, bint in_place) noexcept:
    """a + b, or a += b. Only positive counts are covered, since Python drops the others."""
    if a.kind != h.DICT or b.kind != h.DICT or a.tag != h.COUNTER or b.tag != h.COUNTER:
        return unusual()
    if not (has_positive_counts(collection(a)) and has_positive_counts(collection(b))):
        return unusual()
    if not in_place:
        a = copy_table(heap, a)
    if not may_change(heap, a, h.DICT) or not add_counts(heap, collection(a), collection(b)):
        return leave()
    return a


cdef Value update(Heap heap, Value target, Value source) noexcept:
    """target.update(source), for a dict, a Counter or a set."""
    cdef bint is_counter = target.kind == h.DICT and target.tag == h.COUNTER
    if not may_change(heap, target, h.SET if target.kind == h.SET else h.DICT):
        return leave()
    if source.kind == h.FOREIGN:
        return leave()
    if source.kind == h.DICT and is_counter:
        return none() if add_counts(heap, collection(target), collection(source)) else leave()
    if source.kind == target.kind:
        return none() if add_entries(heap, collection(target), collection(source)) else leave()
    cdef Value item, iterator = iterate(heap, source)
    if failed(iterator):
        return leave()
    if source.kind == h.DICT:
        collection(target).order = h.UNKNOWN_ORDER
    while True:
        item = next_item(heap, <Iterator*>iterator.pointer)
        if item.kind == h.MISSING:
            return none()
        if failed(item) or failed(update_with(heap, target, item)):
            return leave()


cdef Value update_with(Heap heap, Value target, Value item) noexcept:
    """What target.update does with one item of an iterable."""
    if target.kind == h.SET:
        return add(heap, target, item)
    if target.kind == h.DICT and target.tag != h.COUNTER:
        if not h.is_sequence(item) or h.count_of(item) != 2:
            return leave()
        return set_dict_item(heap, target, h.items_of(item)[0], h.items_of(item)[1])
    if not may_change(heap, target, h.DICT):
        return leave()
    return none() if add_count(heap, collection(target), item, h.integer(1)) else leave()


# Sets

cdef Value new_set(Heap heap) noexcept:
    return h.new_collection(heap, h.SET, 8)


cdef Value set_of(Heap heap, Value members) noexcept:
    """A set to which the items of a tuple were added in turn."""
    cdef Value made = new_set(heap)
    return leave() if failed(made) or failed(update(heap, made, members)) else made


cdef Value add(Heap heap, Value target, Value member) noexcept:
    if may_change(heap, target, h.SET) and find_or_add(heap, collection(target), member) != UNKNOWN:
        if collection(target).order == h.AS_STORED:
            collection(target).order = h.UNKNOWN_ORDER
        return none()
    return leave()


cdef Value discard(Heap heap, Value target, Value member) noexcept:
    return take_entry(heap, target, member, none()) if target.kind == h.SET else leave()


cdef Value combine_sets(Heap heap, Value a, Value b, SetOperation operation) noexcept:
    if a.kind != h.SET or b.kind != h.SET:
        return unusual()
    cdef Value member, made = copy_table(heap, a) if operation == UNION else new_set(heap)
    cdef int64_t entry
    if failed(made):
        return made
    made.flag, collection(made).frozen, collection(made).order = a.flag, a.flag, h.UNKNOWN_ORDER
    if operation == UNION:
        return made if add_entries(heap, collection(made), collection(b)) else leave()
    cdef Value members = a
    cdef bint of_copy
    if operation == DIFFERENCE and collection(a).order == h.BY_ADDING:
        # CPython takes a much smaller set out of a copy, and otherwise fills a new set.
        of_copy = h.count_of(a) >> 2 > h.count_of(b)
        members = in_python_order(heap, a, of_copy)
        collection(made).order = h.AS_STORED if of_copy else h.BY_ADDING
    if not failed(members):
        members = iterate_in_any_order(heap, members)
    if failed(members):
        return leave()
    for _ in range(h.count_of(a)):
        member = next_item(heap, <Iterator*>members.pointer)
        entry = find(collection(b), member)
        if entry == UNKNOWN:
            return unusual()
        if (entry != ABSENT) != (operation == INTERSECTION):
            continue
        # Of two equal members, such as 1 and 1.0, CPython keeps that of the smaller set.
        if entry != ABSENT and not is_identical(member, key_at(collection(b), entry)[0]):
            return unusual()
        if find_or_add(heap, collection(made), member) == UNKNOWN:
            return leave()
    return made


cdef bint is_identical(Value a, Value equal) noexcept:
    cdef size_t at
    if a.kind != equal.kind or a.tag != equal.tag or a.size != equal.size:
        return False
    if a.kind == h.TUPLE:
        for at in range(a.size):
            if not is_identical(a.items[at], equal.items[at]):
                return False
    return a.kind != h.FLOAT or a.integer == equal.integer


cdef inline Value combine_with(Heap heap, Value a, Value iterable, SetOperation operation) noexcept:
    if a.kind != h.SET or not h.is_sequence(iterable):
        return combine_sets(heap, a, iterable, operation)
    cdef Value made = set_of(heap, iterable)
    if not failed(made):
        made = combine_sets(heap, a, made, operation)
    if not failed(made):
        collection(made).order = h.UNKNOWN_ORDER
    return made


cdef Value union_of(Heap heap, Value a, Value b) noexcept:
    return combine_with(heap, a, b, UNION)


cdef Value intersection_of(Heap heap, Value a, Value b) noexcept:
    return combine_with(heap, a, b, INTERSECTION)


cdef Value difference_of(Heap heap, Value a, Value b) noexcept:
    return combine_with(heap, a, b, DIFFERENCE)


define2("new_dict", new_dict)
define3("get", get)
define3("setdefault", setdefault)
define1("keys", keys)
define1("values", values)
define1("items", items)
define2("update", update)
define2("update_with", update_with)
define1("new_set", set_of)
define2("add", add)
define2("discard", discard)
define2("union", union_of)
define2("intersection", intersection_of)
define2("difference", difference_of)
