from libc.stdint cimport int64_t

from mrfast.compiler.machine.compare cimport hash_of
from mrfast.compiler.machine.heap cimport INT, STR, Collection, Heap, Value


cdef enum:
    ABSENT = -1
    UNKNOWN = -2  # Only Python can tell, or the heap is full.
    LARGEST_UNINDEXED = 16


cdef int64_t find(Collection* table, Value key) noexcept
cdef int64_t find_or_add(Heap heap, Collection* table, Value key) noexcept
cdef bint remove_entry(Heap heap, Collection* table, size_t entry) noexcept
cdef bint build_index(Heap heap, Collection* table) noexcept


cdef inline Value* key_at(Collection* table, size_t entry) noexcept:
    return table.items + 2 * entry


cdef inline Value* value_at(Collection* table, size_t entry) noexcept:
    return table.items + 2 * entry + 1


cdef inline bint can_be_key(Value key) noexcept:
    return key.kind == STR or key.kind == INT or hash_of(key) != 0


cdef inline bint add_new_key(Collection* table, Value key, Value item) noexcept:
    """Adds an entry with no search, to a table that has room for it and no index yet.

    Call `index_if_large` after the last one. Returns False if the machine cannot hash the key.
    """
    key_at(table, table.count)[0], value_at(table, table.count)[0] = key, item
    table.count += 1
    return can_be_key(key)


cdef inline bint index_if_large(Heap heap, Collection* table) noexcept:
    """Returns False if the heap is full."""
    return table.count <= LARGEST_UNINDEXED or build_index(heap, table)
