"""Looks up integer keys that lie close together by their offset in an array, without hashing."""

cimport cython
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from mrfast.frames.kernels.vectors cimport Vector, is_null, view
from mrfast.kernels.memory.column cimport Indices, new_indices
from mrfast.kernels.memory.raw cimport trailing_zeros


@cython.final
cdef class DirectTable:
    """Numbers keys as a KeyTable does. They come as arrays of signed 32- or 64-bit integers.

    It has `span` slots, for the keys from `least` on. A null is a key that is never found.
    """

    cdef Indices slots  # The group of each key. One more slot stands for all that have none.
    cdef uint64_t least, span
    cdef size_t groups

    def __init__(self, int64_t least, uint32_t span):
        self.least, self.span, self.slots = least, span, new_indices(<size_t>span + 1)
        memset(self.slots.at, 0xff, self.slots.count * sizeof(uint32_t))

    def __len__(self):
        return self.groups

    def insert(self, keys):
        """Each key's group number. Groups are numbered as they appear."""
        cdef Vector vector = view(keys)
        cdef Indices groups = new_indices(vector.count)
        cdef size_t row, slot
        for row in range(vector.count):
            slot = slot_of(&vector, row, self.least, self.span)
            groups.at[row] = self.slots.at[slot]
            if groups.at[row] == UINT32_MAX:
                groups.at[row] = self.groups
                if slot < self.span:
                    self.slots.at[slot] = self.groups
                self.groups += 1
        return groups

    def find(self, keys):
        """Each key's group number, or UINT32_MAX."""
        cdef Vector vector = view(keys)
        cdef Indices groups = new_indices(vector.count)
        cdef const uint32_t* slots = self.slots.at
        cdef uint32_t* found = groups.at
        cdef uint64_t least = self.least, span = self.span
        cdef size_t row
        if vector.width == 8:
            for row in range(vector.count):
                found[row] = slots[min((<const int64_t*>vector.values)[row] - least, span)]
        else:
            for row in range(vector.count):
                found[row] = slots[min((<const int32_t*>vector.values)[row] - least, span)]
        if vector.validity:
            forget_nulls(&vector, found)
        return groups


cdef void forget_nulls(const Vector* vector, uint32_t* found) noexcept nogil:
    cdef size_t byte, bit, first = vector.first_bit, stop = first + vector.count
    cdef uint8_t nulls
    for byte in range(first // 8, (stop + 7) // 8):
        nulls = ~vector.validity[byte]
        while nulls:
            bit = 8 * byte + trailing_zeros(nulls)
            if first <= bit < stop:
                found[bit - first] = UINT32_MAX
            nulls &= nulls - 1


cdef inline size_t slot_of(
    const Vector* vector, size_t row, uint64_t least, uint64_t span
) noexcept nogil:
    cdef uint64_t key
    if vector.width == 8:
        key = (<const int64_t*>vector.values)[row]
    else:
        key = (<const int32_t*>vector.values)[row]
    # A key below the least wraps round to a large offset.
    return span if is_null(vector, row) else min(key - least, span)
