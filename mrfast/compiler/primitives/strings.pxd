from libc.stdint cimport int64_t

from mrfast.compiler.machine.heap cimport Heap, Value
from mrfast.compiler.machine.utf8 cimport count_points


cdef int64_t search(Heap heap, Value text, Value needle, size_t start) noexcept
cdef Value find(Heap heap, Value text, Value needle, Value start) noexcept
cdef Value count(Heap heap, Value text, Value needle) noexcept
cdef Value text_slice(Value text, size_t start, size_t stop) noexcept
cdef Value concatenate(Heap heap, Value a, Value b) noexcept
cdef Value reversed_text(Heap heap, Value text) noexcept


cdef inline size_t position_in(Value text, size_t offset) noexcept:
    """Python's index for an offset in bytes."""
    return offset if text.flag else count_points(text.text, offset)


cdef inline size_t length_of(Value text) noexcept:
    return position_in(text, text.size)
