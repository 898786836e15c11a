"""Kernels for Spark's and Hive's hash codes, for digests, and for random numbers."""

from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mrfast.frames.kernels.scalar.texts cimport TextSpan, TextBuilder, text_at
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, is_null, put_double, put_integer, view,
)
from mrfast.kernels.objects.strings cimport append_utf8

import pyarrow as pa


def hash_codes(list columns not None, bint like_hive):
    """An int32 for each row of the columns, which hold text or values of 4 or 8 bytes."""
    cdef size_t row, count = len(columns[0])
    cdef ArrayBuilder out = ArrayBuilder(pa.int32(), count)
    cdef uint32_t* codes = <uint32_t*>out.values.data
    cdef Vector rows
    for row in range(count):
        put_integer(out, row, 0 if like_hive else 42)
    for column in columns:
        rows = view(column)
        for row in range(count):
            if like_hive:
                codes[row] = 31 * codes[row] + (0 if is_null(&rows, row) else java_code(&rows, row))
            elif not is_null(&rows, row):
                codes[row] = murmur3(text_at(&rows, row), codes[row])
    return out.finish()


cdef inline uint32_t java_code(const Vector* rows, size_t row) noexcept nogil:
    """Java's hashCode: a polynomial of a text's bytes, or the xor of a number's halves."""
    cdef TextSpan text = text_at(rows, row)
    cdef uint32_t code = 0
    while text.at < text.end:
        if rows.offsets:
            code = 31 * code + <int8_t>text.at[0]
            text.at += 1
        else:
            code ^= next_word(&text)
    return code


cdef inline uint32_t murmur3(TextSpan text, uint32_t code) noexcept nogil:
    """Spark's variant of MurmurHash3, in which each byte of the tail is a block of its own."""
    cdef uint32_t block, size = text.end - text.at
    while text.at < text.end:
        if text.end - text.at >= 4:
            block = next_word(&text)
        else:
            block = <int32_t><int8_t>text.at[0]
            text.at += 1
        block = rotated(block * 0xCC9E2D51U, 15) * 0x1B873593U
        code = rotated(code ^ block, 13) * 5 + 0xE6546B64U
    code ^= size
    code = (code ^ code >> 16) * 0x85EBCA6BU
    code = (code ^ code >> 13) * 0xC2B2AE35U
    return code ^ code >> 16


cdef inline uint32_t next_word(TextSpan* text) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, text.at, 4)
    text.at += 4
    return word


cdef inline uint32_t rotated(uint32_t word, int bits) noexcept nogil:
    return word << bits | word >> (32 - bits)


def hex_digests(texts, empty_hasher):
    """The digest of each text in hexadecimal, from copies of one of hashlib's objects."""
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef TextSpan text
    cdef size_t row
    for row in range(rows.count):
        if not is_null(&rows, row):
            text, hasher = text_at(&rows, row), empty_hasher.copy()
            hasher.update(text.at[:text.end - text.at])
            append_utf8(out.data, hasher.hexdigest())
        out.end_row(not is_null(&rows, row))
    return out.finish()


def random_doubles(uint64_t seed, uint64_t stream, uint64_t first, size_t count):
    """Doubles in [0, 1): `count` of a SplitMix64 sequence, starting at its place `first`."""
    cdef ArrayBuilder out = ArrayBuilder(pa.float64(), count)
    cdef uint64_t start = mixed(mixed(seed) + stream), bits
    cdef size_t row
    for row in range(count):
        bits = mixed(start + (first + row + 1) * 0x9E3779B97F4A7C15ULL)
        put_double(out, row, <double>(bits >> 11) / <double>(1ULL << 53))
    return out.finish()


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31
