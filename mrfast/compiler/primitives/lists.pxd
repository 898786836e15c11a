from libc.stdint cimport int64_t

from mrfast.compiler.machine.heap cimport Heap, Kind, Value


cdef Value new_sequence(
    Heap heap, Kind kind, const Value* items, size_t count, size_t room
) noexcept
cdef Value extend(Heap heap, Value target, Value iterable) noexcept
cdef Value reverse(Heap heap, Value target) noexcept
cdef Value take_out(Heap heap, Value target, Value index) noexcept
cdef int64_t index_of(Value sequence, Value sought, size_t start) noexcept


cdef inline int64_t place_in(size_t count, Value index) noexcept:
    """Where an index points, counting a negative one from the end, or -1 if that is outside."""
    cdef int64_t place = index.integer + <int64_t>count if index.integer < 0 else index.integer
    return place if <size_t>place < count else -1
