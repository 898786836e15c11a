from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t

from mrfast.compiler.machine.heap cimport LIST, TUPLE, Heap, Value, collection, load_value, missing


cdef struct Iterator:
    Value source
    size_t position
    size_t stop
    int64_t state  # A dict's version, a range's next number, or where a long group is kept.
    PyObject* column
    # The heap as it was some items ago, so that a long loop can give back what it has used.
    uint8_t* mark
    uint64_t changes


cdef Value iterate(Heap heap, Value iterable) noexcept
cdef Value iterate_in_any_order(Heap heap, Value iterable) noexcept
cdef Value in_python_order(Heap heap, Value members, bint of_copy) noexcept
cdef Value next_of_other(Heap heap, Iterator* iterator) noexcept
cdef Value to_list(Heap heap, Value iterable) noexcept
cdef Value as_sequence(Heap heap, Value iterable) noexcept
cdef size_t range_size(Value numbers) noexcept


cdef inline Value next_item(Heap heap, Iterator* iterator) noexcept:
    """The next item, MISSING at the end, or LEAVE."""
    if iterator.source.kind == LIST:
        if iterator.position < collection(iterator.source).count:
            iterator.position += 1
            return load_value(collection(iterator.source).items + iterator.position - 1)
        iterator.position = -1  # It stays at its end, even if the list grows.
        return missing()
    if iterator.source.kind != TUPLE:
        return next_of_other(heap, iterator)
    if iterator.position == iterator.source.size:
        return missing()
    iterator.position += 1
    return load_value(iterator.source.items + iterator.position - 1)
