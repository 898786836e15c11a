"""A hash table that numbers distinct keys in the order in which they first appear."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from .buffer cimport Buffer, new_buffer
from .column cimport Column, ColumnBuilder, Indices, Span, copy_row, new_indices, row_at
from .hashing cimport xxh3
from .raw cimport fold_multiply, load64, prefetch, shared_prefix


cdef enum:
    INLINE_BYTES = 11
    # A key is hashed, and its slot prefetched, this many rows before it is looked up.
    LOOKAHEAD = 64
    # Room is made for this many keys at a time.
    BLOCK = 2048
    SMALLEST_TABLE = 64


cdef uint32_t LONG_KEY = 0x80000000U
cdef uint32_t NO_GROUP = 0xffffffffU
ABSENT = NO_GROUP


# A short key lies in its slot: 8 bytes in `head`, then 3 bytes and size + 1 in `tail`.
# A long key leaves its hash and its size there. An empty slot has a tail of zero.
cdef struct Slot:
    uint64_t head
    uint32_t tail
    uint32_t group


# For each size: the masks that keep a short key's bytes, and the mark of that size.
cdef struct Shape:
    uint64_t head
    uint32_t tail
    uint32_t mark


cdef Shape[INLINE_BYTES + 1] shapes = [
    Shape(
        int.from_bytes(b"\xff" * min(size, 8)), int.from_bytes(b"\xff" * (size - 8)), size + 1 << 24
    )
    for size in list(range(INLINE_BYTES + 1))
]


@cython.final
cdef class KeyTable:
    cdef Buffer storage
    cdef Slot* slots
    cdef size_t last_slot
    cdef uint64_t hash_mask
    cdef ColumnBuilder stored

    def __init__(self, uint64_t hash_mask=~(<uint64_t>0), size_t expected=0):
        """Tests narrow `hash_mask` to force collisions. `expected` keys will find it sparse."""
        cdef size_t capacity = SMALLEST_TABLE
        while capacity < 3 * expected:
            capacity *= 2
        self.hash_mask = hash_mask
        self.stored = ColumnBuilder()
        self.resize(capacity)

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
        self.resize(SMALLEST_TABLE)
        return self.stored.finish()

    cdef Indices probe(self, Column keys, bint inserting):
        cdef Indices groups = new_indices(keys.count)
        cdef size_t stop, start = 0
        while start < keys.count:
            stop = min(start + BLOCK, keys.count)
            while inserting and 2 * (self.stored.count + stop - start) > self.last_slot:
                # Small tables grow faster: they are cheap, and rehashing is not.
                self.resize((self.last_slot + 1) * (4 if self.last_slot < 1 << 17 else 2))
            with nogil:
                self.probe_block(keys, start, stop, groups.at, inserting)
            start = stop
        return groups

    cdef int probe_block(
        self, Column keys, size_t start, size_t stop, uint32_t* groups, bint inserting
    ) except -1 nogil:
        cdef Slot sought[LOOKAHEAD]
        cdef const uint8_t* data = keys.buffer.data
        cdef const Span* spans = keys.spans
        cdef const Slot* slots = self.slots
        cdef uint64_t hash_mask = self.hash_mask, slot_mask = hash_mask & self.last_slot
        cdef Slot* due
        cdef const Slot* home
        cdef size_t row
        for row in range(start, stop + LOOKAHEAD):
            due = &sought[row % LOOKAHEAD]
            if row >= start + LOOKAHEAD:
                home = slots + due.group
                if (home.head ^ due.head) | (home.tail ^ due.tail) | (due.tail & LONG_KEY):
                    groups[row - LOOKAHEAD] = self.search(due, keys, row - LOOKAHEAD, inserting)
                else:
                    groups[row - LOOKAHEAD] = home.group
            if row < stop:
                describe(due, data + spans[row].start, spans[row].size, hash_mask)
                due.group = mix(due) & slot_mask
                prefetch(slots + due.group)
        return 0

    cdef uint32_t search(
        self, const Slot* sought, Column keys, size_t row, bint inserting
    ) except? 0xfffffffeU nogil:
        """`sought.group` holds the place at which to start."""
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
        return span.size == shared_prefix(
            self.stored.buffer.data + span.start, row_at(keys, row), span.size
        )

    cdef int resize(self, size_t capacity) except -1:
        cdef Buffer storage = new_buffer(capacity * sizeof(Slot))
        cdef Slot* slots = <Slot*>storage.data
        cdef Slot moving
        cdef size_t index, place, old_capacity = self.last_slot + 1 if self.slots else 0
        self.last_slot = capacity - 1
        with nogil:
            memset(slots, 0, capacity * sizeof(Slot))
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


cdef inline void describe(
    Slot* slot, const uint8_t* key, size_t size, uint64_t hash_mask
) noexcept nogil:
    if size <= INLINE_BYTES:
        slot.head = load64(key) & shapes[size].head
        slot.tail = <uint32_t>load64(key + 8) & shapes[size].tail | shapes[size].mark
    else:
        slot.head = xxh3(key, size) & hash_mask
        slot.tail = LONG_KEY | size


cdef inline uint64_t mix(const Slot* slot) noexcept nogil:
    return fold_multiply(
        slot.head ^ 0x243f6a8885a308d3ULL, slot.tail ^ 0x9e3779b97f4a7c15ULL
    ) * 0xd6e8feb86659fd93ULL >> 32
