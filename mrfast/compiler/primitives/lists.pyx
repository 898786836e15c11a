"""Lists and tuples: making, changing, searching and sorting them."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memmove

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.compare cimport (
    EQUAL, GREATER, LESS, UNDECIDED, Verdict, difference, order
)
from mrfast.compiler.machine.heap cimport (
    Collection,
    collection,
    count_of,
    define1,
    define2,
    define3,
    failed,
    items_of,
    leave,
    may_change,
    none,
    unusual,
)
from mrfast.compiler.machine.iteration cimport (
    Iterator, as_sequence, iterate, iterate_in_any_order, next_item
)
from mrfast.compiler.machine.table cimport ABSENT, UNKNOWN


cdef struct Sorted:
    Value key
    Value item


cdef Value new_sequence(
    Heap heap, Kind kind, const Value* items, size_t count, size_t room
) noexcept:
    """A list or tuple of `count` items, and then `room` more for the caller to fill in."""
    cdef Value made
    if kind == h.TUPLE:
        made = h.new_tuple(heap, count + room)
    else:
        made = h.new_collection(heap, h.LIST, count + room)
    if failed(made):
        return made
    if kind == h.LIST:
        collection(made).count = count + room
    memcpy(items_of(made), items, count * sizeof(Value))
    return made


cdef Value to_tuple(Heap heap, Value iterable) noexcept:
    """tuple(iterable)"""
    cdef Value items = as_sequence(heap, iterable)
    return (
        items if failed(items) else new_sequence(heap, h.TUPLE, items_of(items), count_of(items), 0)
    )


cdef Value to_named_tuple(Heap heap, Value items, Value tag) noexcept:
    return h.make_value(h.TUPLE, 0, tag.integer, items.size, items.integer)


cdef Value unpack(Heap heap, Value iterable, Value size) noexcept:
    """For `a, b = iterable`: a sequence that has exactly so many items."""
    cdef Value items = as_sequence(heap, iterable)
    if failed(items) or count_of(items) == <size_t>size.integer:
        return items
    return leave() if iterable.kind == h.ITERATOR else h.raised(h.ValueError_)


cdef Value unpack_pair(Heap heap, Value record) noexcept:
    """The engine takes a tuple or a list of two as a pair, and refuses anything else."""
    return record if h.is_sequence(record) and count_of(record) == 2 else leave()


cdef Value make_range(Heap heap, Value start, Value stop, Value step) noexcept:
    if start.kind != h.INT or stop.kind != h.INT or step.kind != h.INT or not step.integer:
        return unusual()
    cdef Value bounds = h.new_tuple(heap, 3)
    if failed(bounds):
        return bounds
    bounds.items[0], bounds.items[1], bounds.items[2] = start, stop, step
    return h.pointing(h.RANGE, bounds.items, 0)


cdef Value iterate_each(Heap heap, Value iterables) noexcept:
    """For zip(*iterables): a tuple of their iterators."""
    cdef Value iterators = to_tuple(heap, iterables)
    cdef size_t at
    for at in range(iterators.size):
        iterators.items[at] = iterate(heap, iterators.items[at])
        if failed(iterators.items[at]):
            return leave()
    return iterators


cdef Value next_of_each(Heap heap, Value iterators) noexcept:
    """A tuple of the next item of each, or an empty one if any is at its end."""
    cdef Value items = h.new_tuple(heap, iterators.size)
    cdef size_t at
    for at in range(items.size):
        items.items[at] = next_item(heap, <Iterator*>iterators.items[at].pointer)
        if items.items[at].kind >= h.MISSING:
            return leave() if failed(items.items[at]) else h.new_tuple(heap, 0)
    return items


cdef Value descending(Heap heap, Value boxed_key) noexcept:
    """mrfast.desc(*boxed_key)"""
    return h.pointing(h.DESCENDING, boxed_key.items, 0)


# Changes

cdef Value append(Heap heap, Value target, Value item) noexcept:
    if may_change(heap, target, h.LIST) and h.push(heap, collection(target), item):
        return none()
    return leave()


cdef Value extend(Heap heap, Value target, Value iterable) noexcept:
    cdef Value more = as_sequence(heap, iterable)
    if failed(more) or not may_change(heap, target, h.LIST):
        return leave()
    cdef Collection* items = collection(target)
    cdef size_t added = count_of(more)
    if not h.make_room(heap, items, items.count + added, 1):
        return leave()
    memcpy(items.items + items.count, items_of(more), added * sizeof(Value))
    items.count += added
    return none()


cdef Value insert(Heap heap, Value target, Value index, Value item) noexcept:
    if index.kind != h.INT or failed(append(heap, target, item)):
        return leave()
    cdef int64_t last = count_of(target) - 1
    cdef int64_t at = min(max(0, index.integer + last * (index.integer < 0)), last)
    memmove(items_of(target) + at + 1, items_of(target) + at, (last - at) * sizeof(Value))
    items_of(target)[at] = item
    return none()


cdef Value take_out(Heap heap, Value target, Value index) noexcept:
    """target.pop(index)"""
    if not may_change(heap, target, h.LIST) or index.kind != h.INT:
        return leave()
    cdef Collection* items = collection(target)
    cdef int64_t at = place_in(items.count, index)
    if at < 0:
        return h.raised(h.IndexError_)
    cdef Value taken = items.items[at]
    items.count -= 1
    memmove(items.items + at, items.items + at + 1, (items.count - at) * sizeof(Value))
    return taken


cdef Value reverse(Heap heap, Value target) noexcept:
    if not may_change(heap, target, h.LIST):
        return leave()
    cdef Value* items = items_of(target)
    cdef size_t at, last = count_of(target) - 1
    for at in range(count_of(target) // 2):
        items[at], items[last - at] = items[last - at], items[at]
    return none()


# Searching and sorting

cdef int64_t index_of(Value sequence, Value sought, size_t start) noexcept:
    """The place of the first equal item from `start` on, ABSENT or UNKNOWN."""
    cdef size_t at
    cdef Verdict verdict
    for at in range(start, count_of(sequence)):
        verdict = difference(items_of(sequence)[at], sought)
        if verdict == EQUAL or verdict == UNDECIDED:
            return <int64_t>at if verdict == EQUAL else UNKNOWN
    return ABSENT


cdef inline Value better(Value best, Value other, Verdict wanted) noexcept:
    cdef Verdict verdict = order(other, best)
    return unusual() if verdict == UNDECIDED else other if verdict == wanted else best


cdef inline Value best_of(Heap heap, Value first, Value second, Verdict wanted) noexcept:
    if second.kind != h.MISSING:
        return better(first, second, wanted)
    cdef Value item, best = h.missing(), items = iterate_in_any_order(heap, first)
    if failed(items):
        return items
    while not failed(best):
        item = next_item(heap, <Iterator*>items.pointer)
        if item.kind == h.MISSING:
            return unusual() if best.kind == h.MISSING else best
        best = item if best.kind == h.MISSING or failed(item) else better(best, item, wanted)
    return best


cdef Value minimum(Heap heap, Value first, Value second) noexcept:
    """min(first, second), or min(first) of an iterable."""
    return best_of(heap, first, second, LESS)


cdef Value maximum(Heap heap, Value first, Value second) noexcept:
    return best_of(heap, first, second, GREATER)


cdef Value sort(Heap heap, Value target, Value keys, Value backwards) noexcept:
    """Sorts a list stably, by a list of keys that may be the list itself.

    Where every comparison is decided, there is one right answer, whatever the algorithm.
    """
    if not may_change(heap, target, h.LIST) or not h.is_whole(backwards) or backwards.integer >> 1:
        return leave()
    cdef size_t at, count = count_of(target)
    cdef uint8_t* top = heap.top
    cdef Sorted* rows = <Sorted*>h.allocate(heap, (count + count // 2) * sizeof(Sorted))
    if not rows or count_of(keys) != count:
        return leave()
    for at in range(count):
        rows[at] = Sorted(items_of(keys)[at], items_of(target)[at])
    if not merge_sort(rows, count, rows + count, GREATER if backwards.integer else LESS):
        return leave()
    for at in range(count):
        items_of(target)[at] = rows[at].item
    heap.top = top
    return none()


cdef bint merge_sort(Sorted* rows, size_t count, Sorted* spare, Verdict first) noexcept:
    if count < 2:
        return True
    cdef size_t half = count // 2, left = 0, right = half
    cdef Verdict verdict
    if not merge_sort(rows, half, spare, first):
        return False
    if not merge_sort(rows + half, count - half, spare, first):
        return False
    memcpy(spare, rows, half * sizeof(Sorted))
    while left < half and right < count:
        verdict = order(rows[right].key, spare[left].key)
        if verdict == UNDECIDED:
            return False
        rows[left + right - half] = rows[right] if verdict == first else spare[left]
        right += verdict == first
        left += verdict != first
    memcpy(rows + left + right - half, spare + left, (half - left) * sizeof(Sorted))
    return True


define1("tuple", to_tuple)
define2("named_tuple", to_named_tuple)
define2("unpack", unpack)
define1("unpack_pair", unpack_pair)
define1("iterate_each", iterate_each)
define1("next_of_each", next_of_each)
define1("desc", descending)
define3("range", make_range)
define2("append", append)
define2("extend", extend)
define3("insert", insert)
define1("reverse", reverse)
define2("min", minimum)
define2("max", maximum)
define3("sort", sort)
