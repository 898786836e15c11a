# Parquet's two encodings of small integers: varints, and runs that are repeated or bit-packed.
# The bytes must be padded as those of a Buffer are.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mrfast.kernels.memory.raw cimport load64, load_up_to


cdef struct Cursor:
    const uint8_t* at
    const uint8_t* end


cdef struct Runs:
    Cursor rest  # the runs after the current one
    size_t width  # in bits, at most 32
    size_t left  # the values that remain of the current run
    uint32_t repeated
    const uint8_t* packed  # NULL if the current run repeats one value
    size_t bit


cdef inline uint64_t read_unsigned(Cursor* cursor) noexcept nogil:
    """Reads a varint, or as much as there is of it."""
    cdef uint64_t value = 0, shift = 0
    cdef uint8_t byte = 128
    while byte >= 128 and cursor.at < cursor.end and shift < 64:
        byte = cursor.at[0]
        value |= <uint64_t>(byte & 127) << shift
        cursor.at, shift = cursor.at + 1, shift + 7
    return value


cdef inline Runs runs_in(const uint8_t* start, const uint8_t* end, size_t width) noexcept nogil:
    return Runs(Cursor(start, end), width, 0, 0, NULL, 0)


cdef inline bint has_values(Runs* runs) noexcept nogil:
    """Moves on to the next run if this one is used up. Returns False if there is none."""
    cdef size_t header, nbytes, available
    while not runs.left:
        if runs.rest.at >= runs.rest.end:
            return False
        header = <uint32_t>read_unsigned(&runs.rest)
        available = runs.rest.end - runs.rest.at
        if header & 1:
            # Some writers leave out the padding of the last group of eight.
            nbytes = min((header >> 1) * runs.width, available)
            runs.left = 8 * nbytes // runs.width if runs.width else 8 * (header >> 1)
            runs.packed, runs.bit = runs.rest.at, 0
        else:
            nbytes = (runs.width + 7) // 8
            if nbytes > available:
                return False
            runs.left, runs.packed = header >> 1, NULL
            runs.repeated = load_up_to(runs.rest.at, nbytes)
        runs.rest.at += nbytes
    return True


cdef inline bint read_runs(Runs* runs, uint32_t* out, size_t count) noexcept nogil:
    """Decodes the next `count` values. Returns False if there are fewer."""
    cdef size_t index, length
    cdef uint32_t repeated
    while count:
        if not has_values(runs):
            return False
        length, repeated = min(count, runs.left), runs.repeated
        if runs.packed:
            unpack(runs.packed, runs.bit, runs.width, out, length)
            runs.bit += length * runs.width
        else:
            for index in range(length):
                out[index] = repeated
        runs.left -= length
        out, count = out + length, count - length
    return True


cdef inline void unpack(
    const uint8_t* packed, size_t bit, size_t width, uint32_t* out, size_t count
) noexcept nogil:
    cdef uint64_t word, mask = (<uint64_t>1 << width) - 1
    cdef uint32_t* end = out + count
    # A word that is loaded from any bit has at least 57 of the bits that follow.
    while 4 * width <= 57 and out + 4 <= end:
        word = load64(packed + (bit >> 3)) >> (bit & 7)
        out[0], out[1] = word & mask, word >> width & mask
        out[2], out[3] = word >> width >> width & mask, word >> width >> width >> width & mask
        out, bit = out + 4, bit + 4 * width
    while 2 * width <= 57 and out + 2 <= end:
        word = load64(packed + (bit >> 3)) >> (bit & 7)
        out[0], out[1] = word & mask, word >> width & mask
        out, bit = out + 2, bit + 2 * width
    while out < end:
        out[0] = load64(packed + (bit >> 3)) >> (bit & 7) & mask
        out, bit = out + 1, bit + width
