"""Decompresses Snappy, which is most of the work of reading most Parquet files.

Pages of numbers compress to a short literal and a short copy for each value. This loop expects
that order, which makes it over twice as fast on them as the library that pyarrow ships. Where the
two make up eight bytes, it joins them in a register.
"""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memmove

from mrfast.frames.formats.parquet.runs cimport Cursor, read_unsigned
from mrfast.kernels.memory.raw cimport load64, store64


cdef enum:
    # The low two bits of a tag. For a copy, they also tell the size of its distance.
    LITERAL = 0
    NEAR_COPY = 1
    SHORT = 16  # So many bytes are moved at once, whatever the length.
    LONGEST_IN_TAG = 60


cdef struct Copy:
    uint8_t length
    uint8_t high_distance
    unsigned int distance_mask


cdef Copy[256] COPIES
for tag in range(256):
    if tag & 3 == NEAR_COPY:
        COPIES[tag] = Copy(4 + (tag >> 2 & 7), tag >> 5, 0xff)
    else:
        COPIES[tag] = Copy(1 + (tag >> 2), 0, 0xffff if tag & 3 == 2 else 0xffffffff)


cdef bint decompress(
    const uint8_t* source, size_t stored, uint8_t* out, size_t size, bint has_words
) noexcept nogil:
    """Returns False unless the source is sound and gives `size` bytes.

    Both must be padded as a Buffer is. `has_words` is a hint that the values have eight bytes.
    """
    cdef const uint8_t* end = source + stored
    cdef size_t tag, length, distance, done = 0
    cdef Cursor header = Cursor(source, end)
    if read_unsigned(&header) != size:
        return False
    source = header.at
    while source < end and done < size:
        if has_words:
            done = whole_words(&source, end, out, done, size)
            if source >= end or done >= size:
                break
        tag = source[0]
        if tag & 3 == LITERAL:
            length = (tag >> 2) + 1
            if length > SHORT:
                length = long_literal(&source, length)
                if source > end or length > min(<size_t>(end - source), size - done):
                    return False
                memcpy(out + done, source, length)
                source, done = source + length, done + length
                continue
            memcpy(out + done, source + 1, SHORT)
            source, done = source + 1 + length, done + length
            tag = source[0]
            if tag & 3 == LITERAL or source >= end:
                continue
        length = COPIES[tag].length
        distance = COPIES[tag].high_distance << 8 | load64(source + 1) & COPIES[tag].distance_mask
        source += 1 + (tag & 3) + (tag & 3 == 3)
        if distance - 1 >= done:
            return False
        if length <= SHORT and length <= distance:
            memmove(out + done, out + done - distance, SHORT)
        elif done + length <= size:
            repeat(out + done, distance, length)
        done += length
    return source == end and done == size


cdef inline size_t whole_words(
    const uint8_t** cursor, const uint8_t* end, uint8_t* out, size_t done, size_t size
) noexcept nogil:
    """Goes on while a literal of up to four bytes and a copy make a word. Returns `done`."""
    cdef const uint8_t* source = cursor[0]
    cdef uint64_t both, copy, tag, length, distance, copied
    # With less than a word to go, a literal may be the last, and what follows it is no tag.
    while source < end and done + 8 <= size:
        both = load64(source)
        length = (both >> 2 & 3) + 1
        copy = both >> 16 >> 8 * (length - 1)
        tag = copy & 0xff
        distance = COPIES[tag].high_distance << 8 | copy >> 8 & COPIES[tag].distance_mask
        # The first tag must be that of a short literal, and the second have a short distance.
        if both & 0xf3 or tag - 1 & 2 or length + COPIES[tag].length != 8:
            break
        if not 8 <= distance <= done:
            break
        copied = ~(<uint64_t>0) << 8 * length
        store64(out + done, both >> 8 & ~copied | load64(out + done - distance) & copied)
        source, done = source + length + 2 + (tag & 3), done + 8
    cursor[0] = source
    return done


cdef inline size_t long_literal(const uint8_t** cursor, size_t in_tag) noexcept nogil:
    """Moves past a literal's tag, and past its length if that follows. Returns the length."""
    cursor[0] += 1
    if in_tag <= LONGEST_IN_TAG:
        return in_tag
    cdef size_t nbytes = in_tag - LONGEST_IN_TAG
    cdef size_t length = 1 + (load64(cursor[0]) & (<uint64_t>1 << 8 * nbytes) - 1)
    cursor[0] += nbytes
    return length


cdef inline void repeat(uint8_t* out, size_t distance, size_t length) noexcept nogil:
    """Copies from `distance` bytes back. The bytes that it copies may be those that it writes."""
    cdef size_t at = 0
    while distance < 8 and at < length:
        # Each round doubles the length of the repeating pattern that lies behind `at`.
        memmove(out + at, out + at - distance, 8)
        at, distance = at + distance, 2 * distance
    while at < length:
        memcpy(out + at, out + at - distance, 8)
        at += 8
