"""A compact set of integer join keys, by which the other side of a join drops rows early."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from mrfast.frames.kernels.vectors cimport Vector, is_null, new_array, sized_buffer, view
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport fold_multiply, scale

import struct

import pyarrow as pa

cdef object BOOLEAN = pa.bool_()


ctypedef fused Key:
    int32_t
    int64_t


cdef struct Bits:
    uint64_t* words
    uint64_t count  # of words
    uint64_t least, last  # `last` is the offset of the greatest key from the least.


@cython.final
cdef class KeySet:
    """Holds keys that come as arrays of signed 32- or 64-bit integers.

    Its `content` is the least key, the greatest, and then words of bits. If there is a bit for each
    key in that range, it is a bitmap. Otherwise it is a Bloom filter, which lets a few others pass.
    """

    cdef readonly Buffer content
    cdef Bits bits
    cdef bint is_exact

    def __init__(self, content):
        self.content = Buffer(content)
        if self.content.size < 24:
            raise ValueError("a KeySet needs its range and at least one word")
        cdef uint64_t* words = <uint64_t*>self.content.data
        self.bits = Bits(words + 2, self.content.size // 8 - 2, words[0], words[1] - words[0])
        self.is_exact = self.bits.last // 64 < self.bits.count

    @staticmethod
    def empty(least, greatest, nbytes):
        """A set for keys in this range, with just over `nbytes` of bits."""
        return KeySet(struct.pack("<qq", least, greatest) + bytes(nbytes // 8 * 8 + 8))

    def add(self, keys):
        """Adds the keys that are not null."""
        cdef Vector vector = view(keys)
        cdef uint64_t offset, hash
        cdef size_t row
        for row in range(vector.count):
            if is_null(&vector, row):
                continue
            if vector.width == 8:
                offset = (<const int64_t*>vector.values)[row] - self.bits.least
            else:
                offset = (<const int32_t*>vector.values)[row] - self.bits.least
            if offset > self.bits.last:
                raise ValueError("a key is outside the range of its KeySet")
            if self.is_exact:
                self.bits.words[offset >> 6] |= <uint64_t>1 << (offset & 63)
            else:
                hash = hash_of(offset)
                self.bits.words[scale(hash, self.bits.count)] |= bloom_bits(hash)

    def mask(self, keys):
        """A boolean array, which is false for a null and true for every key that was added."""
        cdef Vector vector = view(keys)
        cdef Buffer found = sized_buffer((vector.count + 7) // 8)
        cdef size_t row
        if vector.width == 8:
            test_all(self.bits, self.is_exact, <const int64_t*>vector.values, vector.count, found)
        else:
            test_all(self.bits, self.is_exact, <const int32_t*>vector.values, vector.count, found)
        for row in range(vector.count if vector.validity else 0):
            found.data[row >> 3] &= ~(is_null(&vector, row) << (row & 7))
        return new_array(BOOLEAN, vector.count, None, [found])


cdef void test_all(Bits bits, bint is_exact, const Key* keys, size_t count, Buffer found) noexcept:
    """Writes whole words, the last of which may reach into the buffer's padding."""
    cdef uint64_t* out = <uint64_t*>found.data
    cdef uint64_t word, offset, hash, wanted, passes
    cdef size_t block, index, length
    for block in range((count + 63) // 64):
        word, length = 0, min(<size_t>64, count - 64 * block)
        if is_exact:
            for index in range(length):
                offset = keys[index] - bits.least
                passes = bits.words[min(offset, bits.last) >> 6] >> (offset & 63)
                word |= (passes & (offset <= bits.last)) << index
        else:
            for index in range(length):
                offset = keys[index] - bits.least
                hash = hash_of(offset)
                wanted = bloom_bits(hash)
                passes = bits.words[scale(hash, bits.count)] & wanted == wanted
                word |= (passes & (offset <= bits.last)) << index
        out[block], keys = word, keys + 64


cdef inline uint64_t hash_of(uint64_t offset) noexcept nogil:
    return fold_multiply(offset ^ 0x2d358dccaa6c78a5ULL, 0x9e3779b97f4a7c15ULL)


cdef inline uint64_t bloom_bits(uint64_t hash) noexcept nogil:
    """A key's three bits, which lie in one word so that a test costs one cache miss at most."""
    cdef uint64_t one = 1
    return one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63)
