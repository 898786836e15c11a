"""Equality, order and hashes of values.

A NaN is always UNDECIDED: inside a container, Python finds it equal to itself by identity, and
values have none.
"""

from libc.stdint cimport int64_t

from mrfast.kernels.memory.raw cimport compare_bytes, fold_multiply

from mrfast.compiler.machine.days cimport offset_of
from mrfast.compiler.machine.decimals cimport compare_decimals, mixes_decimals
from mrfast.compiler.machine.heap cimport (
    BYTES,
    DATE,
    DATETIME,
    DECIMAL,
    DEEPEST,
    FLOAT,
    INSTANCE,
    LIST,
    NONE,
    TIMEDELTA,
    TUPLE,
    as_real,
    count_of,
    is_number,
    is_sequence,
    is_text,
    items_of,
)

cdef uint64_t MIX = 0x9e3779b97f4a7c15ULL
cdef double TWO_TO_53 = 2.0 ** 53, TWO_TO_63 = 2.0 ** 63


cdef Verdict deep_difference(Value a, Value b, int depth) noexcept:
    cdef Verdict verdict
    cdef size_t index
    if is_number(a) and is_number(b):
        verdict = order_numbers(a, b)
        return verdict if verdict == EQUAL or verdict == UNDECIDED else DIFFERENT
    if mixes_decimals(a, b):
        return DIFFERENT if compare_decimals(a, b) else EQUAL
    if a.kind != b.kind:
        if a.kind == INSTANCE or b.kind == INSTANCE:
            return UNDECIDED
        if (a.kind == DECIMAL and b.kind == FLOAT) or (a.kind == FLOAT and b.kind == DECIMAL):
            return UNDECIDED
        if a.kind == NONE or b.kind == NONE or (is_plain(a) and is_plain(b)):
            return DIFFERENT
        return UNDECIDED
    if is_text(a):
        return EQUAL if same_text(a, b) else DIFFERENT
    if a.kind == DATETIME:
        return EQUAL if a.flag == b.flag and instant(a) == instant(b) else DIFFERENT
    if a.kind <= TIMEDELTA:
        return EQUAL if a.integer == b.integer else DIFFERENT
    if not is_sequence(a) or depth > DEEPEST:
        return UNDECIDED
    if count_of(a) != count_of(b):
        return DIFFERENT
    for index in range(count_of(a)):
        verdict = deep_difference(items_of(a)[index], items_of(b)[index], depth + 1)
        if verdict != EQUAL:
            return verdict
    return EQUAL


cdef Verdict order(Value a, Value b, int depth=0) noexcept:
    """LESS, EQUAL, GREATER or UNDECIDED."""
    cdef Verdict verdict
    cdef size_t index
    if is_number(a) and is_number(b):
        return order_numbers(a, b)
    if mixes_decimals(a, b):
        return <Verdict>compare_decimals(a, b)
    if a.kind != b.kind or depth > DEEPEST:
        return UNDECIDED
    if is_text(a):
        return sign(compare_bytes(a.text, a.size, b.text, b.size), 0)
    if a.kind == DATETIME:
        return sign(instant(a), instant(b)) if a.flag == b.flag else UNDECIDED
    if a.kind == DATE or a.kind == TIMEDELTA:
        return sign(a.integer, b.integer)
    if not is_sequence(a):
        return UNDECIDED
    for index in range(min(count_of(a), count_of(b))):
        verdict = order(items_of(a)[index], items_of(b)[index], depth + 1)
        # Items that have no order, such as None, are passed over if they are equal.
        if verdict != EQUAL and (
            verdict != UNDECIDED or difference(items_of(a)[index], items_of(b)[index]) != EQUAL
        ):
            return verdict
    return sign(count_of(a), count_of(b))


cdef uint64_t hash_of(Value key, int depth=0) noexcept:
    """A hash on which equal keys agree, or 0 for what the machine cannot use as a key."""
    cdef uint64_t part, mixed = key.size
    cdef size_t at
    if is_text(key):
        for at in range(0, key.size, 8):
            mixed = fold_multiply(mixed ^ load_up_to(key.text + at, key.size - at), MIX)
        return mixed | 1
    if key.kind == TUPLE and depth <= DEEPEST:
        for at in range(key.size):
            part = hash_of(key.items[at], depth + 1)
            if not part:
                return 0
            mixed = fold_multiply(mixed ^ part, MIX)
        return mixed | 1
    if key.kind > BYTES or key.kind == DECIMAL or (key.kind == FLOAT and key.real != key.real):
        return 0
    mixed = instant(key) if key.kind == DATETIME else key.integer
    if key.kind == FLOAT and -TWO_TO_63 <= key.real < TWO_TO_63 and <int64_t>key.real == key.real:
        mixed = <int64_t>key.real
    return fold_multiply(mixed, MIX) | 1


cdef inline Verdict order_numbers(Value a, Value b) noexcept:
    if a.kind != FLOAT and b.kind != FLOAT:
        return sign(a.integer, b.integer)
    cdef double x = as_real(a), y = as_real(b)
    if x != y:
        return LESS if x < y else GREATER if x > y else UNDECIDED
    # A large integer may have been rounded to the float.
    return EQUAL if a.kind == b.kind or -TWO_TO_53 < x < TWO_TO_53 else UNDECIDED


cdef inline Verdict sign(int64_t a, int64_t b) noexcept:
    return <Verdict>((a > b) - (a < b))


cdef inline int64_t instant(Value moment) noexcept:
    return moment.integer - offset_of(moment)


cdef inline bint is_plain(Value value) noexcept:
    """Whether it can equal nothing of another kind, apart from a number."""
    return value.kind <= TUPLE or value.kind == LIST
