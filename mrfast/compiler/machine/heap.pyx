"""The memory of one machine, and the table of primitives that programs can call."""

cimport cython
from libc.stdlib cimport free, malloc

from mrfast.kernels.text.scanners cimport choose_scanner

PRIMITIVES = {}
"""By name: the number of operands, and the address of the native function."""

python_turns = 1


@cython.final
cdef class Heap:
    """An arena. A program's constants lie below `floor`; all above it lasts for one record.

    `changes` counts changes to lists, dicts and sets. `kept` holds the Python objects to which
    the record's values point. `interruption` is a KeyboardInterrupt or the like, which reached a
    primitive and is yet to be raised again. `precision` and `rounding` are what the decimal
    context had when `python_turns` was `context_checked`.
    """

    def __cinit__(self, size_t size, bint allow_simd):
        size = min(size, <size_t>1 << 30) & ~<size_t>7
        self.start = self.floor = self.top = <uint8_t*>malloc(size + PADDING)
        if not self.start:
            raise MemoryError(f"cannot allocate {size:,} bytes")
        self.end = self.start + size
        self.scanner = choose_scanner(allow_simd)
        self.kept, self.class_prefixes = [], {}

    def __dealloc__(self):
        free(self.start)


cdef void note_python_turn() noexcept:
    global python_turns
    python_turns += 1


cdef bint make_room(Heap heap, Collection* target, size_t count, size_t width) noexcept:
    """Grows a collection to hold `count` entries of `width` values. False if the heap is full."""
    if count <= target.capacity:
        return True
    cdef size_t entry = width * sizeof(Value)
    cdef size_t capacity = max(count, 2 * <size_t>target.capacity, 4u)
    cdef bint is_last = <uint8_t*>target.items + target.capacity * entry == heap.top
    cdef void* room = allocate(heap, (capacity - is_last * target.capacity) * entry)
    if not room:
        return False
    if not is_last:
        target.items = <Value*>memcpy(room, target.items, target.count * entry)
    target.capacity = capacity
    return True


cdef int define1(str name, Unary function) except -1:
    PRIMITIVES[name] = 1, <size_t>function


cdef int define2(str name, Binary function) except -1:
    PRIMITIVES[name] = 2, <size_t>function


cdef int define3(str name, Ternary function) except -1:
    PRIMITIVES[name] = 3, <size_t>function
