# A bit for each byte of a text that is one of two. Finding the next costs no unpredictable branch.

from libc.stdint cimport uint8_t, uint64_t

from mrfast.compiler.machine.heap cimport Heap, Value, allocate
from mrfast.kernels.memory.raw cimport trailing_zeros


cdef inline uint64_t* mark_bytes(Heap heap, Value text, uint8_t a, uint8_t b) noexcept:
    """The end of the text is marked too. Returns NULL if the heap is full."""
    cdef size_t last = text.size // 64
    cdef uint64_t* marks = <uint64_t*>allocate(heap, 8 * last + 8)
    cdef uint64_t end = <uint64_t>1 << text.size % 64
    if marks:
        marks[last] = 0
        heap.scanner.mark_either(text.text, text.size, a, b, marks)
        marks[last] = marks[last] & (end - 1) | end
    return marks


cdef inline size_t next_mark(const uint64_t* marks, size_t at) noexcept:
    """The first marked offset from `at`, which must not be past the end of the text."""
    cdef size_t word = at // 64
    cdef uint64_t later = marks[word] >> at % 64 << at % 64
    while not later:
        word += 1
        later = marks[word]
    return 64 * word + trailing_zeros(later)
