"""Passes on only the values that can change a group's theta sketch.

The library takes values one call at a time, but ignores nearly all: those that it has seen, and
those whose hash is not below its threshold, theta. That hash is fixed by its serialized format.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from mrfast.frames.kernels.vectors cimport sized_buffer
from mrfast.kernels.memory.buffer cimport Buffer


cdef enum:
    SEED = 9001
    FIRST_SLOTS = 1024


@cython.final
cdef class NovelValues:
    """A set of pairs of a group and a value, each kept as one word. Values must be hashes."""

    cdef Buffer storage
    cdef size_t mask, count

    def __cinit__(self):
        self.allocate(FIRST_SLOTS)

    def select(
        self,
        const uint32_t[::1] groups,
        const int32_t[::1] offsets,
        const int64_t[::1] values,
        const uint64_t[::1] thetas,
    ):
        """Takes a list of values for each of `groups`. Returns the new pairs, as two arrays."""
        cdef size_t most = offsets[groups.shape[0]] - offsets[0], found = 0, row, item
        cdef Buffer owners = sized_buffer(4 * most), novel = sized_buffer(8 * most)
        cdef uint32_t group
        for row in range(<size_t>groups.shape[0]):
            group = groups[row]
            for item in range(<size_t>offsets[row], <size_t>offsets[row + 1]):
                if theta_hash(values[item]) >= thetas[group]:
                    continue
                if self.add(values[item] ^ mixed(group)):
                    (<uint32_t*>owners.data)[found] = group
                    (<int64_t*>novel.data)[found] = values[item]
                    found += 1
                    if 2 * self.count > self.mask:
                        self.grow()
        return bytes(memoryview(owners)[:4 * found]), bytes(memoryview(novel)[:8 * found])

    cdef inline bint add(self, uint64_t word) noexcept:
        """Returns whether the word is new. 0 marks a free slot, so it counts as 1."""
        cdef uint64_t* slots = <uint64_t*>self.storage.data
        cdef size_t at
        word += not word
        at = word & self.mask
        while slots[at] != word:
            if not slots[at]:
                slots[at] = word
                self.count += 1
                return True
            at = (at + 1) & self.mask
        return False

    cdef int grow(self) except -1:
        cdef Buffer old = self.storage
        cdef size_t at, size = self.mask + 1
        self.allocate(2 * size)
        for at in range(size):
            if (<uint64_t*>old.data)[at]:
                self.add((<uint64_t*>old.data)[at])
        return 0

    cdef int allocate(self, size_t slots) except -1:
        self.storage, self.mask, self.count = sized_buffer(8 * slots), slots - 1, 0
        memset(self.storage.data, 0, 8 * slots)
        return 0


cdef inline uint64_t theta_hash(uint64_t value) noexcept nogil:
    """The top 63 bits of the first word of MurmurHash3's 128, for 8 bytes."""
    cdef uint64_t word = value * 0x87C37B91114253D5ULL
    cdef uint64_t second = SEED ^ 8
    cdef uint64_t first = (second ^ (word << 31 | word >> 33) * 0x4CF5AD432745937FULL) + second
    return (mixed(first) + mixed(second + first)) >> 1


cdef inline uint64_t mixed(uint64_t word) noexcept nogil:
    word = (word ^ word >> 33) * 0xFF51AFD7ED558CCDULL
    word = (word ^ word >> 33) * 0xC4CEB9FE1A85EC53ULL
    return word ^ word >> 33
