"""A hash table that numbers distinct keys in the order in which they first appear."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

from .buffer cimport Buffer, new_buffer
from .column cimport Column, ColumnBuilder, Indices, Span, copy_row, new_indices, row_at
from .hashing cimport xxh3
from .raw cimport fold_multiply, load_up_to, prefetch


cdef enum:
    INLINE_BYTES = 11
    # Keys are hashed and their slots prefetched this many at a time, before any is probed.
    BLOCK = 128


cdef uint32_t LONG_KEY = 0x80000000U
cdef uint32_t NO_GROUP = 0xffffffffU
ABSENT = NO_GROUP


# A short key lies in its slot: 8 bytes in `head`, then 3 bytes and size + 1 in `tail`.
# A long key leaves its hash and its size there. An empty slot has a tail of zero.
cdef struct Slot:
    uint64_t head
    uint32_t tail
    uint32_t group


@cython.final
cdef class KeyTable:
    cdef Buffer storage
    cdef Slot* slots
    cdef size_t last_slot
    cdef uint64_t hash_mask
    cdef ColumnBuilder stored

    def __init__(self, uint64_t hash_mask=~(<uint64_t>0)):
        """Tests narrow `hash_mask` to force collisions."""
        self.hash_mask = hash_mask
        self.stored = ColumnBuilder()
        self.resize(4 * BLOCK)

    def __len__(self):
        return self.stored.count

    @property
    def footprint(self):
        return (self.last_slot + 1) * sizeof(Slot) + self.stored.footprint

    def insert(self, Column keys not None):
        """Each key's group number, adding the keys that are new."""
        return self.probe(keys, True)

    def find(self, Column keys not None):
        """Each key's group number, or ABSENT."""
        return self.probe(keys, False)

    def finish(self):
        """The keys, by group number. The table is empty afterwards."""
        self.slots = NULL
        self.resize(4 * BLOCK)
        return self.stored.finish()

    cdef Indices probe(self, Column keys, bint inserting):
        cdef Indices groups = new_indices(keys.count)
        cdef Slot sought[BLOCK]
        cdef size_t lane, lanes, first = 0
        with nogil:
            while first < keys.count:
                lanes = min(<size_t>BLOCK, keys.count - first)
                if 2 * (self.stored.count + lanes) > self.last_slot:
                    with gil:
                        # Small tables grow faster: they are cheap, and rehashing is not.
                        self.resize((self.last_slot + 1) * (4 if self.last_slot < 1 << 16 else 2))
                for lane in range(lanes):
                    sought[lane] = self.describe(
                        row_at(keys, first + lane), keys.spans[first + lane].size
                    )
                    prefetch(self.slots + sought[lane].group)
                for lane in range(lanes):
                    groups.at[first + lane] = self.settle(
                        sought[lane], keys, first + lane, inserting
                    )
                first += lanes
        return groups

    cdef inline Slot describe(self, const uint8_t* key, size_t size) noexcept nogil:
        """The slot that the key would fill, with the place to start probing in `group`."""
        cdef Slot slot
        if size <= INLINE_BYTES:
            slot.head = load_up_to(key, size)
            slot.tail = load_up_to(key + 8, max(size, <size_t>8) - 8) | (size + 1) << 24
        else:
            slot.head = xxh3(key, size) & self.hash_mask
            slot.tail = LONG_KEY | size
        slot.group = self.home(slot)
        return slot

    cdef inline size_t home(self, Slot slot) noexcept nogil:
        cdef uint64_t mixed = fold_multiply(
            slot.head ^ 0x243f6a8885a308d3ULL, slot.tail ^ 0x9e3779b97f4a7c15ULL
        )
        return (mixed * 0xd6e8feb86659fd93ULL >> 32) & self.hash_mask & self.last_slot

    cdef inline uint32_t settle(
        self, Slot sought, Column keys, size_t row, bint inserting
    ) except? 0xfffffffeU nogil:
        cdef size_t place = sought.group
        cdef Slot* slot
        while True:
            slot = self.slots + place
            if slot.head == sought.head and slot.tail == sought.tail:
                if not sought.tail & LONG_KEY or self.holds(slot.group, keys, row):
                    return slot.group
            elif not slot.tail:
                break
            place = (place + 1) & self.last_slot
        if not inserting:
            return NO_GROUP
        slot[0] = Slot(sought.head, sought.tail, self.stored.count)
        copy_row(self.stored, keys, row)
        return slot.group

    cdef inline bint holds(self, size_t group, Column keys, size_t row) noexcept nogil:
        cdef Span span = (<Span*>self.stored.storage.data)[group]
        return not memcmp(self.stored.buffer.data + span.start, row_at(keys, row), span.size)

    cdef int resize(self, size_t capacity) except -1:
        cdef Buffer storage = new_buffer(capacity * sizeof(Slot))
        cdef Slot* slots = <Slot*>storage.data
        cdef size_t index, place, old_capacity = self.last_slot + 1 if self.slots else 0
        self.last_slot = capacity - 1
        with nogil:
            memset(slots, 0, capacity * sizeof(Slot))
            for index in range(old_capacity):
                if self.slots[index].tail:
                    place = self.home(self.slots[index])
                    while slots[place].tail:
                        place = (place + 1) & self.last_slot
                    slots[place] = self.slots[index]
        self.storage, self.slots = storage, slots
        return 0
