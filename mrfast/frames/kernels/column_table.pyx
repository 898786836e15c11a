"""A hash table over keys that are Arrow columns of flat types. It never encodes a row.

The table holds one word for each distinct key. One column of numbers is its own word. Any other
key is hashed to a word, and rows with the same word are then compared column by column.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

from mrfast.frames.kernels.flat_columns cimport (
    BLOCK, BYTES, FLOAT, FlatColumn, block_count, block_size, flat_views, is_wide, word_at,
)
from mrfast.frames.kernels.key_hashes cimport canonical_float, hash_rows, read_key_words
from mrfast.frames.kernels.vectors cimport Vector, is_null, start_of
from mrfast.kernels.memory.buffer cimport Buffer, new_buffer
from mrfast.kernels.memory.column cimport Indices, new_indices
from mrfast.kernels.memory.raw cimport fold_multiply, load64, load_up_to, prefetch


cdef enum:
    # A slot is small, so the table can be sparse enough for most searches to end at the first.
    SLOTS_PER_GROUP = 4
    FEWEST_SLOTS = 4 * BLOCK
    LOOKAHEAD = 16


# Copies of what a loop reads, which the compiler can keep in registers.
cdef struct Slots:
    uint32_t* groups  # each slot's group number plus one, or 0 if it is empty
    uint64_t* words  # the word of each group, also by its number plus one
    size_t mask


ctypedef fused Word:
    uint32_t
    uint64_t


@cython.final
cdef class ColumnTable:
    """Numbers the distinct keys of `count` rows in the order in which they first appear.

    `groups` has the number of each row's key, and `firsts` the first row of each group. Nulls are
    equal to each other, and so are NaNs.
    """

    cdef readonly Indices groups, firsts
    cdef list keys
    cdef Buffer views, slot_storage, word_storage
    cdef Slots slots
    cdef bint is_exact
    cdef uint64_t seed, hash_mask

    def __init__(
        self, list keys not None, size_t count, size_t expected=0,
        uint64_t hash_mask=~(<uint64_t>0),
    ):
        """Starts with room for `expected` keys. Tests narrow `hash_mask` to force collisions."""
        self.keys, self.views, self.hash_mask = keys, flat_views(keys, count), hash_mask
        cdef const FlatColumn* columns = <FlatColumn*>self.views.data
        self.is_exact = len(keys) == 1 and not (
            columns.storage == BYTES or is_wide(columns) or columns.vector.validity
        )
        self.groups, self.firsts = new_indices(count), new_indices(count + 1)
        self.word_storage = new_buffer((count + 2) * sizeof(uint64_t))
        self.insert_all(expected)
        while not (self.is_exact or self.has_no_collision()):
            self.seed, self.hash_mask = self.seed + 1, ~(<uint64_t>0)
            self.insert_all(expected)

    def __len__(self):
        return self.firsts.count

    def find(self, list keys not None, size_t count):
        """Returns the group of each row's key, or UINT32_MAX. A key with a null is never found.

        The columns have the table's types, except that integers and offsets may differ in size.
        """
        if len(keys) != len(self.keys):
            raise ValueError("the keys differ in their number of columns")
        cdef Buffer views = flat_views(keys, count)
        cdef const FlatColumn* columns = <FlatColumn*>views.data
        cdef const FlatColumn* held = <FlatColumn*>self.views.data
        cdef Indices found = new_indices(count)
        cdef uint64_t spare[BLOCK]
        cdef size_t block, start, size, index
        for block in range(block_count(count)):
            start, size = block * BLOCK, block_size(count, block)
            find_words(self.slots, self.words(columns, start, size, spare), size, found.at + start)
        for index in range(<size_t>len(keys)):
            if columns[index].vector.validity:
                forget_nulls(columns[index].vector, found.at)
            if not self.is_exact or columns.storage != held.storage:
                forget_unequal(columns[index], held[index], self.firsts.at, found.at)
        return found

    cdef const uint64_t* words(
        self, const FlatColumn* columns, size_t start, size_t count, uint64_t* spare
    ) noexcept:
        cdef size_t row
        if self.is_exact:
            return <const uint64_t*>read_key_words(columns, start, count, 0, <int64_t*>spare)
        hash_rows(columns, len(self.keys), start, count, self.seed, spare)
        for row in range(count):
            spare[row] &= self.hash_mask
        return spare

    cdef int insert_all(self, size_t expected) except -1:
        cdef uint64_t spare[BLOCK]
        cdef const uint64_t* words
        cdef size_t block, start, size, count = self.groups.count
        self.firsts.count = 0
        self.resize(min(expected, count))
        for block in range(block_count(count)):
            start, size = block * BLOCK, block_size(count, block)
            if (SLOTS_PER_GROUP - 1) * self.firsts.count + BLOCK > self.slots.mask:
                self.resize(min(3 * self.firsts.count, count))
            words = self.words(<FlatColumn*>self.views.data, start, size, spare)
            self.firsts.count = insert_words(
                self.slots, words, start, size, self.groups.at, self.firsts.at, self.firsts.count
            )
        return 0

    cdef int resize(self, size_t groups) except -1:
        """Makes room for so many groups, and enters those that exist."""
        cdef size_t slot, group, capacity = FEWEST_SLOTS
        while capacity < SLOTS_PER_GROUP * groups:
            capacity *= 2
        self.slot_storage = new_buffer(capacity * sizeof(uint32_t))
        cdef Slots slots = Slots(
            <uint32_t*>self.slot_storage.data, <uint64_t*>self.word_storage.data, capacity - 1
        )
        memset(slots.groups, 0, capacity * sizeof(uint32_t))
        slots.words[0] = 0
        for group in range(1, self.firsts.count + 1):
            slot = home_of(slots, slots.words[group])
            while slots.groups[slot]:
                slot = (slot + 1) & slots.mask
            slots.groups[slot] = group
        self.slots = slots
        return 0

    cdef bint has_no_collision(self) noexcept:
        """Whether each row's key is that of its group's first row."""
        cdef const FlatColumn* columns = <FlatColumn*>self.views.data
        cdef size_t index
        for index in range(<size_t>len(self.keys)):
            if not has_same_bits(columns[index].vector, self.firsts.at, self.groups.at):
                if forget_unequal(columns[index], columns[index], self.firsts.at, self.groups.at):
                    return False
        return True


cdef inline size_t home_of(Slots slots, uint64_t word) noexcept nogil:
    return (
        fold_multiply(word, 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL >> 32
    ) & slots.mask


cdef inline size_t slot_of(Slots slots, uint64_t word, size_t slot) noexcept nogil:
    """Searches from a word's home for the slot that has it, or else for an empty one.

    Whether a key is new cannot be predicted, so there is no branch on that.
    """
    cdef uint64_t group = slots.groups[slot]
    while (slots.words[group] ^ word) & -<uint64_t>(group != 0):
        slot = (slot + 1) & slots.mask
        group = slots.groups[slot]
    return slot


cdef inline void find_homes(
    Slots slots, const uint64_t* words, size_t count, uint32_t* homes
) noexcept nogil:
    cdef size_t row
    for row in range(count):
        homes[row] = home_of(slots, words[row])
    for row in range(count, count + LOOKAHEAD):
        homes[row] = 0


cdef size_t insert_words(
    Slots slots, const uint64_t* words, size_t start, size_t count, uint32_t* groups,
    uint32_t* firsts, size_t known,
) noexcept nogil:
    """Numbers the words of the rows from `start` on. Returns how many groups are then known."""
    cdef uint32_t homes[BLOCK + LOOKAHEAD]
    cdef size_t row, slot, group, is_new
    cdef uint64_t word
    find_homes(slots, words, count, homes)
    for row in range(count):
        prefetch(slots.groups + homes[row + LOOKAHEAD])
        word = words[row]
        slot = slot_of(slots, word, homes[row])
        group = slots.groups[slot]
        is_new = group == 0
        # These go past the last group, and count only if the word is new.
        firsts[known], slots.words[known + 1] = start + row, word
        known += is_new
        group |= known & -is_new
        slots.groups[slot], groups[start + row] = group, group - 1
    return known


cdef void find_words(
    Slots slots, const uint64_t* words, size_t count, uint32_t* found
) noexcept nogil:
    cdef uint32_t homes[BLOCK + LOOKAHEAD]
    cdef size_t row
    find_homes(slots, words, count, homes)
    for row in range(count):
        prefetch(slots.groups + homes[row + LOOKAHEAD])
        prefetch(slots.words + slots.groups[homes[row + LOOKAHEAD // 2]])
        found[row] = slots.groups[slot_of(slots, words[row], homes[row])] - 1


cdef void forget_nulls(Vector vector, uint32_t* found) noexcept nogil:
    cdef size_t row
    for row in range(vector.count):
        found[row] |= -<uint32_t>is_null(&vector, row)


cdef bint has_same_bits(
    Vector vector, const uint32_t* firsts, const uint32_t* groups
) noexcept nogil:
    """A quick proof that each row equals its group's first, for words with no nulls."""
    if vector.validity or vector.offsets:
        return False
    if vector.width == 8:
        return not differing_bits(<const uint64_t*>vector.values, vector.count, firsts, groups)
    return vector.width == 4 and not differing_bits(
        <const uint32_t*>vector.values, vector.count, firsts, groups
    )


cdef inline Word differing_bits(
    const Word* values, size_t count, const uint32_t* firsts, const uint32_t* groups
) noexcept nogil:
    cdef Word differing = 0
    cdef size_t row
    for row in range(count):
        differing |= values[row] ^ values[firsts[groups[row]]]
    return differing


cdef size_t forget_unequal(
    FlatColumn column, FlatColumn held, const uint32_t* firsts, uint32_t* groups
) noexcept nogil:
    """Takes the group from each row that differs from the group's first. Returns how many did."""
    cdef size_t row, unequal = 0
    for row in range(column.vector.count):
        if groups[row] != UINT32_MAX and not are_equal(&column, row, &held, firsts[groups[row]]):
            groups[row] = UINT32_MAX
            unequal += 1
    return unequal


cdef inline bint are_equal(
    const FlatColumn* ours, size_t row, const FlatColumn* theirs, size_t other
) noexcept nogil:
    if is_null(&ours.vector, row) or is_null(&theirs.vector, other):
        return is_null(&ours.vector, row) == is_null(&theirs.vector, other)
    if ours.storage == BYTES or is_wide(ours):
        return same_bytes(&ours.vector, row, &theirs.vector, other)
    cdef int64_t word = word_at(ours, row), other_word = word_at(theirs, other)
    if ours.storage == FLOAT:
        word = canonical_float(word, ours.vector.width)
        other_word = canonical_float(other_word, ours.vector.width)
    # A negative int64 has the bits of a huge uint64.
    return word == other_word and (ours.storage == theirs.storage or word >= 0)


cdef inline bint same_bytes(
    const Vector* ours, size_t row, const Vector* theirs, size_t other
) noexcept nogil:
    cdef size_t start = start_of(ours, row), size = start_of(ours, row + 1) - start
    cdef size_t other_start = start_of(theirs, other)
    cdef const uint8_t* left = ours.values + start
    cdef const uint8_t* right = theirs.values + other_start
    if size != start_of(theirs, other + 1) - other_start:
        return False
    if 8 <= size <= 16:
        size -= 8
        return not (load64(left) ^ load64(right) | load64(left + size) ^ load64(right + size))
    if size < 8 and start + 8 <= ours.values_size and other_start + 8 <= theirs.values_size:
        return load_up_to(left, size) == load_up_to(right, size)
    return not memcmp(left, right, size)
