"""The hash table inside dicts and sets. Entries lie in the order in which they were added."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memmove, memset

from mrfast.compiler.machine.compare cimport EQUAL, UNDECIDED, Verdict, difference
from mrfast.compiler.machine.heap cimport UNKNOWN_ORDER, allocate, make_room, none


cdef enum:
    LARGEST_TO_REMOVE_FROM = 256  # Removing takes time in proportion to the size.


cdef int64_t find(Collection* table, Value key) noexcept:
    """The number of the key's entry, ABSENT or UNKNOWN."""
    cdef uint64_t hashed
    cdef uint64_t* slot
    return search(table, key, &hashed, &slot)


cdef int64_t find_or_add(Heap heap, Collection* table, Value key) noexcept:
    """The number of the key's entry, or UNKNOWN. A new entry comes last, with the value None."""
    cdef uint64_t hashed = 0
    cdef uint64_t* slot = NULL
    cdef int64_t entry = search(table, key, &hashed, &slot)
    if entry != ABSENT:
        return entry
    entry = table.count
    if not make_room(heap, table, entry + 1, 2):
        return UNKNOWN
    key_at(table, entry)[0], value_at(table, entry)[0] = key, none()
    table.count += 1
    table.version += 1
    if slot:
        slot[0] = filled(hashed, entry)
    if (2 * table.count > table.mask) if slot else (table.count > LARGEST_UNINDEXED):
        if not build_index(heap, table):
            return UNKNOWN
    return entry


cdef bint remove_entry(Heap heap, Collection* table, size_t entry) noexcept:
    if table.count > LARGEST_TO_REMOVE_FROM:
        return False
    table.count -= 1
    memmove(
        key_at(table, entry), key_at(table, entry + 1), (table.count - entry) * 2 * sizeof(Value)
    )
    table.version += 1
    table.order = UNKNOWN_ORDER
    table.slots = NULL
    return index_if_large(heap, table)


cdef bint build_index(Heap heap, Collection* table) noexcept:
    cdef size_t entry, at, size = 16
    cdef uint64_t hashed
    while size < 3 * <size_t>table.count:
        size *= 2
    cdef uint64_t* slots = <uint64_t*>allocate(heap, 8 * size)
    if not slots:
        return False
    memset(slots, 0, 8 * size)
    table.slots, table.mask = slots, size - 1
    for entry in range(table.count):
        hashed = hash_of(key_at(table, entry)[0])
        at = hashed >> 1 & table.mask
        while slots[at]:
            at = (at + 1) & table.mask
        slots[at] = filled(hashed, entry)
    return True


cdef inline uint64_t filled(uint64_t hashed, size_t entry) noexcept:
    """A slot holds the top half of the hash, and the entry's number plus one."""
    return hashed >> 32 << 32 | (entry + 1)


cdef inline int64_t search(
    Collection* table, Value key, uint64_t* hashed, uint64_t** slot
) noexcept:
    cdef size_t entry, at
    cdef Verdict verdict
    if not table.slots:
        if not can_be_key(key):
            return UNKNOWN
        for entry in range(table.count):
            verdict = difference(key_at(table, entry)[0], key)
            if verdict == EQUAL or verdict == UNDECIDED:
                return <int64_t>entry if verdict == EQUAL else UNKNOWN
        return ABSENT
    hashed[0] = hash_of(key)
    if not hashed[0]:
        return UNKNOWN
    at = hashed[0] >> 1 & table.mask
    while table.slots[at]:
        if not (table.slots[at] ^ hashed[0]) >> 32:
            entry = <uint32_t>table.slots[at] - 1
            verdict = difference(key_at(table, entry)[0], key)
            if verdict == EQUAL or verdict == UNDECIDED:
                return <int64_t>entry if verdict == EQUAL else UNKNOWN
        at = (at + 1) & table.mask
    slot[0] = table.slots + at
    return ABSENT
