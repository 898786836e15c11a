"""Operators, and the functions and methods that several types share."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from mrfast.kernels.memory.raw cimport add_overflows

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.compare cimport (
    EQUAL, GREATER, LESS, UNDECIDED, Verdict, difference, order
)
from mrfast.compiler.machine.heap cimport (
    Group,
    as_real,
    boolean,
    collection,
    count_of,
    define1,
    define2,
    define3,
    failed,
    integer,
    is_number,
    is_sequence,
    is_text,
    is_whole,
    items_of,
    leave,
    none,
    real,
    unusual,
)
from mrfast.compiler.machine.iteration cimport Iterator, next_item, range_size, to_list
from mrfast.compiler.machine.table cimport UNKNOWN, find as find_entry
from mrfast.compiler.primitives cimport dates, decimals, lists, mappings, strings
from mrfast.compiler.primitives.formatting cimport percent_format
from mrfast.compiler.primitives.lists cimport index_of, new_sequence, place_in
from mrfast.compiler.primitives.numbers cimport multiply_overflows, remainder, subtract_overflows
from mrfast.compiler.primitives.patterns cimport group_text


# Arithmetic

cdef Value add(Heap heap, Value a, Value b) noexcept:
    cdef int64_t whole
    cdef Value made
    if is_whole(a) and is_whole(b):
        return unusual() if add_overflows(a.integer, b.integer, &whole) else integer(whole)
    if is_number(a) and is_number(b):
        return real(as_real(a) + as_real(b))
    if is_text(a) and a.kind == b.kind:
        return strings.concatenate(heap, a, b)
    if is_sequence(a) and a.kind == b.kind:
        made = new_sequence(heap, <h.Kind>a.kind, items_of(a), count_of(a), count_of(b))
        if not failed(made):
            memcpy(items_of(made) + count_of(a), items_of(b), count_of(b) * sizeof(Value))
        return made
    if a.kind == h.DICT:
        return mappings.add_counters(heap, a, b, False)
    return dates.moved(a, b, 1) if b.kind == h.TIMEDELTA else decimals.add(heap, a, b)


cdef Value subtract(Heap heap, Value a, Value b) noexcept:
    cdef int64_t whole
    if is_whole(a) and is_whole(b):
        return unusual() if subtract_overflows(a.integer, b.integer, &whole) else integer(whole)
    if is_number(a) and is_number(b):
        return real(as_real(a) - as_real(b))
    if a.kind == h.DECIMAL or b.kind == h.DECIMAL:
        return decimals.add(heap, a, b, True)
    if a.kind == h.SET:
        return mappings.combine_sets(heap, a, b, mappings.DIFFERENCE)
    return dates.moved(a, b, -1) if b.kind == h.TIMEDELTA else dates.elapsed(a, b)


cdef Value multiply(Heap heap, Value a, Value b) noexcept:
    cdef int64_t whole
    cdef Value made
    cdef const uint8_t* start = heap.top
    if is_whole(a) and is_whole(b):
        return unusual() if multiply_overflows(a.integer, b.integer, &whole) else integer(whole)
    if is_number(a) and is_number(b):
        return real(as_real(a) * as_real(b))
    if b.kind != h.INT or not (is_text(a) or is_sequence(a)):
        return decimals.multiply(heap, a, b)
    if not -(1 << 24) < b.integer < 1 << 24:
        return leave()
    if is_text(a):
        for _ in range(b.integer):
            h.write(heap, a.text, a.size)
        return h.written(heap, start, <h.Kind>a.kind, a.flag)
    made = new_sequence(heap, <h.Kind>a.kind, items_of(a), 0, count_of(a) * max(0, b.integer))
    for whole in range(0 if failed(made) else b.integer):
        memcpy(items_of(made) + whole * count_of(a), items_of(a), count_of(a) * sizeof(Value))
    return made


cdef Value modulo(Heap heap, Value a, Value b) noexcept:
    return percent_format(heap, a, b) if a.kind == h.STR else remainder(a, b)


cdef inline Value bits(Value a, Value b, int64_t result) noexcept:
    return boolean(result) if a.kind == h.BOOL and b.kind == h.BOOL else integer(result)


cdef Value bit_or(Heap heap, Value a, Value b) noexcept:
    if is_whole(a) and is_whole(b):
        return bits(a, b, a.integer | b.integer)
    if a.kind == b.kind == h.DICT and a.tag == b.tag == h.PLAIN_DICT:
        a = mappings.copy_table(heap, a)
        return leave() if failed(a) or failed(mappings.update(heap, a, b)) else a
    return mappings.combine_sets(heap, a, b, mappings.UNION)


cdef Value bit_and(Heap heap, Value a, Value b) noexcept:
    if is_whole(a) and is_whole(b):
        return bits(a, b, a.integer & b.integer)
    return mappings.combine_sets(heap, a, b, mappings.INTERSECTION)


cdef Value bit_xor(Heap heap, Value a, Value b) noexcept:
    return bits(a, b, a.integer ^ b.integer) if is_whole(a) and is_whole(b) else unusual()


cdef Value add_in_place(Heap heap, Value a, Value b) noexcept:
    """a += b, which changes a list or a Counter."""
    if a.kind < h.LIST:
        return add(heap, a, b)
    if a.kind == h.DICT:
        return leave() if failed(mappings.add_counters(heap, a, b, True)) else a
    return leave() if failed(lists.extend(heap, a, b)) else a


cdef Value or_in_place(Heap heap, Value a, Value b) noexcept:
    """a |= b, which changes a set."""
    if a.kind < h.LIST:
        return bit_or(heap, a, b)
    if a.kind != h.SET or b.kind != h.SET or failed(mappings.update(heap, a, b)):
        return leave()
    return a


cdef Value unless_mutable(Heap heap, Value value) noexcept:
    """Guards the other in-place operators, which are the plain ones on all that cannot change."""
    return value if value.kind < h.LIST else leave()


# Comparisons

cdef Value equal(Heap heap, Value a, Value b) noexcept:
    cdef Verdict verdict = difference(a, b)
    return unusual() if verdict == UNDECIDED else boolean(verdict == EQUAL)


cdef Value not_equal(Heap heap, Value a, Value b) noexcept:
    cdef Verdict verdict = difference(a, b)
    return unusual() if verdict == UNDECIDED else boolean(verdict != EQUAL)


cdef inline Value ordered(Value a, Value b, Verdict wanted, bint or_equal) noexcept:
    cdef Verdict verdict
    if a.kind == h.INT and b.kind == h.INT:
        verdict = <Verdict>((a.integer > b.integer) - (a.integer < b.integer))
    else:
        verdict = order(a, b)
    if verdict == UNDECIDED:
        return unusual()
    return boolean((verdict == wanted) | (or_equal & (verdict == EQUAL)))


cdef Value less(Heap heap, Value a, Value b) noexcept:
    return ordered(a, b, LESS, False)


cdef Value less_or_equal(Heap heap, Value a, Value b) noexcept:
    return ordered(a, b, LESS, True)


cdef Value greater(Heap heap, Value a, Value b) noexcept:
    return ordered(a, b, GREATER, False)


cdef Value greater_or_equal(Heap heap, Value a, Value b) noexcept:
    return ordered(a, b, GREATER, True)


cdef Value identical(Heap heap, Value a, Value b) noexcept:
    """a is b. Values have no identity, so it is known only for None, True and False."""
    if a.kind <= h.BOOL or b.kind <= h.BOOL:
        return boolean(a.kind == b.kind and a.integer == b.integer)
    return leave()


cdef Value truth(Heap heap, Value value) noexcept:
    """bool(value)"""
    if value.kind <= h.INT or value.kind == h.TIMEDELTA:
        return boolean(value.integer != 0)
    if h.STR <= value.kind <= h.TUPLE:
        return boolean(value.size)
    if value.kind == h.FLOAT:
        return boolean(value.real != 0)
    if value.kind == h.DECIMAL:
        return boolean(value.integer != 0 or value.size != 0)
    if value.kind <= h.DATETIME or value.kind == h.MATCH or value.kind == h.INSTANCE:
        return boolean(True)
    value = length(heap, value)
    return value if failed(value) else boolean(value.integer != 0)


cdef Value negation(Heap heap, Value value) noexcept:
    """not value"""
    value = truth(heap, value)
    return value if failed(value) else boolean(not value.integer)


cdef Value is_instance(Heap heap, Value value, Value kinds) noexcept:
    """`kinds` has a bit for each kind of value that is an instance."""
    if value.kind > h.DICT:
        return unusual()
    return boolean(kinds.integer >> value.kind & 1)


# Containers

cdef Value length(Heap heap, Value value) noexcept:
    if is_text(value):
        return integer(strings.length_of(value))
    if value.kind == h.TUPLE or h.LIST <= value.kind <= h.VIEW:
        return integer(count_of(value))
    if value.kind == h.GROUP:
        return integer((<Group*>value.pointer).stop - (<Group*>value.pointer).start)
    if value.kind == h.RANGE and not range_size(value) >> 63:
        return integer(range_size(value))
    return unusual()


cdef Value contains(Heap heap, Value container, Value item) noexcept:
    cdef int64_t found = UNKNOWN
    if is_text(container) and item.kind == container.kind:
        found = strings.search(heap, container, item, 0)
    elif is_sequence(container):
        found = index_of(container, item, 0)
    elif (
        h.DICT <= container.kind <= h.SET or (container.kind == h.VIEW and container.tag == h.KEYS)
    ):
        found = find_entry(collection(container), item)
    elif container.kind == h.VIEW or container.kind == h.GROUP:
        container = to_list(heap, container)
        found = UNKNOWN if failed(container) else index_of(container, item, 0)
    return unusual() if found == UNKNOWN else boolean(found >= 0)


cdef Value get_item(Heap heap, Value container, Value index) noexcept:
    cdef int64_t at
    if container.kind == h.DICT:
        return mappings.dict_item(heap, container, index)
    if container.kind == h.MATCH:
        return group_text(heap, container, index)
    if not is_whole(index):
        return unusual()
    if is_sequence(container):
        at = place_in(count_of(container), index)
        return h.raised(h.IndexError_) if at < 0 else h.load_value(items_of(container) + at)
    if not is_text(container):
        return unusual()
    if container.flag or index.integer < 0:
        at = place_in(strings.length_of(container), index)
    else:
        at = index.integer if index.integer < container.size else -1
    if at >= 0 and container.kind == h.BYTES:
        return integer(container.text[at])
    container = strings.text_slice(container, at, at + 1) if at >= 0 else none()
    return container if container.size else h.raised(h.IndexError_)


cdef inline size_t bound(Value index, size_t count, size_t default) noexcept:
    if index.kind == h.NONE:
        return default
    if index.integer < 0:
        return max(0, index.integer + <int64_t>count)
    return min(<size_t>index.integer, count)


cdef Value get_slice(Heap heap, Value sequence, Value start, Value stop) noexcept:
    """sequence[start:stop]"""
    if start.kind > h.INT or stop.kind > h.INT or not (is_text(sequence) or is_sequence(sequence)):
        return unusual()
    cdef size_t count = sequence.size if is_text(sequence) else count_of(sequence)
    if sequence.kind == h.STR and (start.integer < 0 or stop.integer < 0):
        count = strings.length_of(sequence)
    cdef size_t first = bound(start, count, 0), last = max(first, bound(stop, count, count))
    if not is_text(sequence):
        return new_sequence(
            heap, <h.Kind>sequence.kind, items_of(sequence) + first, last - first, 0
        )
    if sequence.flag:
        return h.substring(sequence, first, last)
    return strings.text_slice(sequence, first, last)


cdef Value backwards(Heap heap, Value sequence) noexcept:
    """sequence[::-1]"""
    if is_text(sequence):
        return strings.reversed_text(heap, sequence)
    if sequence.kind != h.LIST:
        return unusual()
    sequence = copy(heap, sequence)
    return leave() if failed(lists.reverse(heap, sequence)) else sequence


cdef Value set_item(Heap heap, Value container, Value index, Value item) noexcept:
    if container.kind == h.DICT:
        return mappings.set_dict_item(heap, container, index, item)
    if not h.may_change(heap, container, h.LIST) or not is_whole(index):
        return leave()
    cdef int64_t at = place_in(count_of(container), index)
    if at < 0:
        return h.raised(h.IndexError_)
    items_of(container)[at] = item
    return none()


cdef Value delete_item(Heap heap, Value container, Value index) noexcept:
    if container.kind == h.DICT and container.tag == h.COUNTER:
        return pop(heap, container, index, none())
    return pop(heap, container, index, h.missing())


cdef Value pop(Heap heap, Value container, Value index, Value default) noexcept:
    if container.kind == h.DICT and index.kind != h.MISSING:
        return mappings.take_entry(heap, container, index, default)
    if default.kind != h.MISSING:
        return leave()
    return lists.take_out(heap, container, integer(-1) if index.kind == h.MISSING else index)


cdef Value remove(Heap heap, Value container, Value item) noexcept:
    if container.kind == h.SET:
        return mappings.take_entry(heap, container, item, h.missing())
    cdef int64_t at = index_of(container, item, 0) if container.kind == h.LIST else UNKNOWN
    if at < 0:
        return leave() if at == UNKNOWN else h.raised(h.ValueError_)
    return leave() if failed(lists.take_out(heap, container, integer(at))) else none()


cdef Value copy(Heap heap, Value container) noexcept:
    if container.kind == h.LIST:
        return new_sequence(heap, h.LIST, items_of(container), count_of(container), 0)
    return mappings.copy_table(heap, container) if h.DICT <= container.kind <= h.SET else unusual()


cdef Value count(Heap heap, Value container, Value item) noexcept:
    if not is_sequence(container) or container.tag or item.kind == h.MISSING:
        return strings.count(heap, container, item)
    cdef int64_t found = 0, at = index_of(container, item, 0)
    while at >= 0:
        found += 1
        at = index_of(container, item, at + 1)
    return unusual() if at == UNKNOWN else integer(found)


cdef Value index(Heap heap, Value container, Value item, Value start) noexcept:
    cdef Value found
    if is_sequence(container) and not container.tag and start.kind == h.MISSING:
        found = integer(index_of(container, item, 0))
    else:
        found = strings.find(heap, container, item, start)
    return unusual() if failed(found) or found.integer < 0 else found


cdef Value next_or(Heap heap, Value iterator, Value default) noexcept:
    """next(iterator, default)"""
    if iterator.kind != h.ITERATOR:
        return leave()
    cdef Value item = next_item(heap, <Iterator*>iterator.pointer)
    return item if item.kind != h.MISSING else leave() if default.kind == h.MISSING else default


define2("+", add)
define2("sub", subtract)
define2("mul", multiply)
define2("mod", modulo)
define2("or_", bit_or)
define2("and_", bit_and)
define2("xor", bit_xor)
define2("+=", add_in_place)
define2("|=", or_in_place)
define1("unless_mutable", unless_mutable)
define2("eq", equal)
define2("ne", not_equal)
define2("lt", less)
define2("le", less_or_equal)
define2("gt", greater)
define2("ge", greater_or_equal)
define2("is", identical)
define1("bool", truth)
define1("not_", negation)
define2("isinstance", is_instance)
define1("len", length)
define2("contains", contains)
define2("getitem", get_item)
define3("slice", get_slice)
define1("backwards", backwards)
define3("setitem", set_item)
define2("delitem", delete_item)
define3("pop", pop)
define2("remove", remove)
define1("copy", copy)
define2("count", count)
define3("index", index)
define2("next", next_or)
