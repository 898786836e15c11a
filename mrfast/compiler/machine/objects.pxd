from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum Ownership:
    OURS  # Nothing else refers to the object, so its copy may be changed.
    SHARED  # Python code can see it. Small containers are copied, frozen; large ones are FOREIGN.
    CONSTANT  # As SHARED, but it is read often enough for large containers to be copied too.


cdef class Boxer:
    cdef Heap heap
    cdef dict boxed
    cdef dict originals
    cdef bint freezes
    cdef bint met_shared
    cdef bint met_mutable

    cdef object box(self, Value value, int depth=*)
    cdef object box_collection(self, Value value, int depth)
    cdef Value unbox(self, object thing, Ownership ownership, int depth=*) except *
    cdef Value unbox_collection(self, object thing, Ownership ownership, int depth) except *
    cdef Value unbox_instance(self, object thing, int depth) except *
    cdef void forget(self) noexcept


cdef Boxer new_boxer(Heap heap, bint freezes=*)
cdef Value call_python(Heap heap, object function, Value* arguments, size_t count) noexcept
cdef Value give_up(Heap heap, object error) noexcept
