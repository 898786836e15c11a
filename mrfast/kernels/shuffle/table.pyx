"""A hash table that numbers distinct keys in the order in which they first appear."""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, ColumnBuilder, Indices, Span, end_row, new_indices
from mrfast.kernels.memory.hashing cimport xxh3
from mrfast.kernels.memory.raw cimport copy_forward, fold_multiply, load64, prefetch, shared_prefix


cdef enum:
    INLINE_BYTES = 11
    # A key is hashed, and its slot prefetched, this many rows before it is looked up.
    LOOKAHEAD = 32
    # This many keys are looked up, and have room made for them, at a time.
    BLOCK = 1024
    # A stored key is reached in two steps, each prefetched this many rows before the next.
    STEP = 8
    SMALLEST_TABLE = 64


cdef const uint32_t LONG_KEY = 0x80000000U
cdef uint32_t NO_GROUP = 0xffffffffU
ABSENT = NO_GROUP


# A short key lies in its slot: 8 bytes in `head`, then 3 bytes and size + 1 in `tail`.
# A long key leaves its hash and its size there. An empty slot has a tail of zero.
cdef struct TableSlot:
    uint64_t head
    uint32_t tail
    uint32_t group


# The rows being looked up. In `sought`, the `group` field holds the index of the first slot.
cdef struct Lookup:
    const uint8_t* data
    const Span* spans
    uint32_t* groups
    size_t count
    TableSlot sought[BLOCK]
    uint16_t pending[BLOCK]


# Copies of what a loop reads, which the compiler can keep in registers.
cdef struct Finder:
    const uint8_t* data
    const Span* spans
    const TableSlot* slots
    uint64_t hash_mask
    uint64_t slot_mask


# For each size: the masks that keep a short key's bytes, and the mark of that size.
cdef struct ShortKeyMask:
    uint64_t head
    uint32_t tail
    uint32_t mark


cdef ShortKeyMask[INLINE_BYTES + 1] shapes = [
    ShortKeyMask(
        int.from_bytes(b"\xff" * min(size, 8)), int.from_bytes(b"\xff" * (size - 8)), size + 1 << 24
    )
    for size in list(range(INLINE_BYTES + 1))
]


@cython.final
cdef class KeyTable:
    """Maps keys to group numbers, by open addressing with linear probing."""

    cdef Buffer storage
    cdef TableSlot* slots
    cdef size_t last_slot
    cdef uint64_t hash_mask
    cdef ColumnBuilder stored
    cdef bint has_long_keys

    def __init__(self, uint64_t hash_mask=~(<uint64_t>0), size_t expected=0):
        """Starts with room for `expected` keys. Tests narrow `hash_mask` to force collisions."""
        cdef size_t capacity = SMALLEST_TABLE
        # Being sparse saves collisions, which matter less than size once the cache is outgrown.
        while capacity < min(3 * expected, 2 * expected + (1 << 16)):
            capacity *= 2
        self.hash_mask = hash_mask
        self.stored = ColumnBuilder()
        self.resize(capacity)

    def __len__(self):
        return self.stored.count

    @property
    def footprint(self):
        return (self.last_slot + 1) * sizeof(TableSlot) + self.stored.footprint

    def insert(self, Column keys not None):
        """Returns each key's group number, adding the keys that are new."""
        return self.probe(keys, True)

    def find(self, Column keys not None):
        """Returns each key's group number, or ABSENT."""
        return self.probe(keys, False)

    def finish(self):
        """Returns the keys in order of group number, and empties the table."""
        self.slots, self.has_long_keys = NULL, False
        self.resize(SMALLEST_TABLE)
        return self.stored.finish()

    cdef Indices probe(self, Column keys, bint inserting):
        cdef Indices groups = new_indices(keys.count)
        cdef size_t start = 0
        cdef Lookup block
        block.data = keys.buffer.data
        with nogil:
            while start < keys.count:
                block.spans, block.groups = keys.spans + start, groups.at + start
                block.count = min(<size_t>BLOCK, keys.count - start)
                while inserting and 2 * (self.stored.count + block.count) > self.last_slot:
                    # Small tables grow faster: they are cheap, and rehashing is not.
                    with gil:
                        self.resize((self.last_slot + 1) * (4 if self.last_slot < 1 << 17 else 2))
                self.probe_pending(&block, self.check_first_slots(&block), inserting)
                start += block.count
        return groups

    cdef size_t check_first_slots(self, Lookup* block) noexcept nogil:
        """The fast pass: finds, without branches, the short keys that are in their first slot.

        Lists the other rows in `block.pending`, and returns how many they are.
        """
        cdef Finder finder = Finder(
            block.data, block.spans, self.slots, self.hash_mask, self.hash_mask & self.last_slot
        )
        cdef uint32_t* groups = block.groups
        cdef size_t row, pending = 0, count = block.count, lead = min(count, <size_t>LOOKAHEAD)
        for row in range(lead):
            hash_row(finder, block, row)
        for row in range(count - lead):
            pending = check_row(finder, block, row, groups, pending)
            hash_row(finder, block, row + LOOKAHEAD)
        for row in range(count - lead, count):
            pending = check_row(finder, block, row, groups, pending)
        return pending

    cdef int probe_pending(self, Lookup* block, size_t pending, bint inserting) except -1 nogil:
        """The slow pass: probes for the pending rows, prefetching the keys to be compared."""
        cdef const Span* stored
        cdef size_t index, row, group
        for index in range(pending):
            row = block.pending[index]
            if index + STEP < pending:
                prefetch(self.slots + block.sought[block.pending[index + STEP]].group + 2)
            if self.has_long_keys and index + 2 * STEP < pending:
                stored = <Span*>self.stored.storage.data
                prefetch(stored + block.groups[block.pending[index + 2 * STEP]])
                group = block.groups[block.pending[index + STEP]]
                prefetch(self.stored.buffer.data + stored[group].start)
            block.groups[row] = self.search(
                block.sought[row], block.data + block.spans[row].start, block.spans[row].size,
                inserting,
            )
        return 0

    cdef inline uint32_t search(
        self, TableSlot sought, const uint8_t* key, size_t size, bint inserting
    ) except? 0xfffffffeU nogil:
        cdef size_t place = sought.group
        cdef TableSlot* slot
        while True:
            slot = self.slots + place
            if not (slot.head ^ sought.head) | (slot.tail ^ sought.tail):
                if size <= INLINE_BYTES or self.holds(slot.group, key, size):
                    return slot.group
            elif not slot.tail:
                break
            place = (place + 1) & self.last_slot
        if not inserting:
            return NO_GROUP
        slot[0] = TableSlot(sought.head, sought.tail, self.stored.count)
        self.has_long_keys |= size > INLINE_BYTES
        copy_forward(advance(self.stored.buffer, size), key, size)
        end_row(self.stored)
        return slot.group

    cdef inline bint holds(self, size_t group, const uint8_t* key, size_t size) noexcept nogil:
        cdef size_t start = (<Span*>self.stored.storage.data)[group].start
        return size == shared_prefix(self.stored.buffer.data + start, key, size)

    cdef int resize(self, size_t capacity) except -1:
        cdef Buffer storage = new_buffer(capacity * sizeof(TableSlot))
        cdef TableSlot* slots = <TableSlot*>storage.data
        cdef TableSlot moving
        cdef size_t index, place, old_capacity = self.last_slot + 1 if self.slots else 0
        self.last_slot = capacity - 1
        with nogil:
            memset(slots, 0, capacity * sizeof(TableSlot))
            for index in range(old_capacity):
                moving = self.slots[index]
                place = mix(&moving) & self.hash_mask & self.last_slot
                while moving.tail:
                    # Frequent keys tend to come early, so the earlier key gets the nearer place.
                    if not slots[place].tail or slots[place].group > moving.group:
                        moving, slots[place] = slots[place], moving
                    place = (place + 1) & self.last_slot
        self.storage, self.slots = storage, slots
        return 0


cdef inline void hash_row(Finder finder, Lookup* block, size_t row) noexcept nogil:
    """Hashes a row's key and prefetches its first slot."""
    cdef const uint8_t* key = finder.data + finder.spans[row].start
    cdef size_t size = finder.spans[row].size
    cdef TableSlot sought
    if size <= INLINE_BYTES:
        sought.head = load64(key) & shapes[size].head
        sought.tail = <uint32_t>load64(key + 8) & shapes[size].tail | shapes[size].mark
    else:
        sought.head, sought.tail = xxh3(key, size) & finder.hash_mask, LONG_KEY | size
    sought.group = mix(&sought) & finder.slot_mask
    prefetch(finder.slots + sought.group)
    block.sought[row] = sought


cdef inline size_t check_row(
    Finder finder, Lookup* block, size_t row, uint32_t* groups, size_t pending
) noexcept nogil:
    """Compares a row with its first slot, and lists it as pending if they differ.

    The LONG_KEY bit is masked out of the slot, so a long key always goes to the slow pass.
    """
    cdef const TableSlot* sought = &block.sought[row]
    cdef const TableSlot* home = finder.slots + sought.group
    cdef uint64_t differing = home.head ^ sought.head | (home.tail & ~LONG_KEY) ^ sought.tail
    groups[row], block.pending[pending] = home.group, row
    return pending + (differing != 0)


cdef inline uint64_t mix(const TableSlot* slot) noexcept nogil:
    return fold_multiply(
        slot.head ^ 0x243f6a8885a308d3ULL, slot.tail ^ 0x9e3779b97f4a7c15ULL
    ) * 0xd6e8feb86659fd93ULL >> 32
