from libc.stdint cimport int64_t

from mrfast.compiler.machine.heap cimport Collection, Heap, Value


cdef enum:
    ABSENT = -1
    UNKNOWN = -2  # Only Python can tell, or the heap is full.


cdef int64_t find(Collection* table, Value key) noexcept
cdef int64_t find_or_add(Heap heap, Collection* table, Value key) noexcept
cdef bint remove_entry(Heap heap, Collection* table, size_t entry) noexcept
cdef bint build_index(Heap heap, Collection* table) noexcept


cdef inline Value* key_at(Collection* table, size_t entry) noexcept:
    return table.items + 2 * entry


cdef inline Value* value_at(Collection* table, size_t entry) noexcept:
    return table.items + 2 * entry + 1
