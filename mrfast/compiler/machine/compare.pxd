from libc.stdint cimport uint64_t
from libc.string cimport memcmp

from mrfast.kernels.memory.raw cimport load_up_to

from mrfast.compiler.machine.heap cimport STR, Value


cdef enum Verdict:
    LESS = -1
    EQUAL = 0
    GREATER = 1
    DIFFERENT = 2  # from `difference`, which gives no order
    UNDECIDED = 3  # only Python can tell


cdef Verdict deep_difference(Value a, Value b, int depth) noexcept
cdef Verdict order(Value a, Value b, int depth=*) noexcept
cdef uint64_t hash_of(Value key, int depth=*) noexcept


cdef inline bint same_text(Value a, Value b) noexcept:
    return a.size == b.size and load_up_to(a.text, a.size) == load_up_to(b.text, a.size) and (
        a.size <= 8 or not memcmp(a.text, b.text, a.size)
    )


cdef inline Verdict difference(Value a, Value b) noexcept:
    """EQUAL, DIFFERENT or UNDECIDED."""
    if a.kind == STR and b.kind == STR:
        return EQUAL if same_text(a, b) else DIFFERENT
    return deep_difference(a, b, 0)
