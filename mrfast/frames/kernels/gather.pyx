"""Copies chosen rows of an Arrow array. pyarrow is several times slower for nulls and strings."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mrfast.frames.kernels.vectors cimport Vector, bit_at, int128, new_array, sized_buffer, view
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.column cimport Indices, new_indices
from mrfast.kernels.memory.raw cimport copy_forward, trailing_zeros

import pyarrow as pa

cdef set STRINGS = {pa.string().id, pa.binary().id, pa.large_string().id, pa.large_binary().id}
cdef set NUMBERS = {
    kind.id
    for kind in (
        pa.int32(), pa.uint32(), pa.int64(), pa.uint64(), pa.float32(), pa.float64(), pa.date32(),
        pa.timestamp("s"), pa.decimal128(1),
    )
}


cdef enum:
    OVERRUN = 16


ctypedef fused Value:
    uint32_t
    uint64_t
    int128


ctypedef fused Offset:
    int32_t
    int64_t


def gather(array, Indices rows not None):
    """The values at these rows, which must exist. Returns None for a type that it lacks."""
    kind = array.type
    cdef bint is_string = kind.id in STRINGS
    if not (rows.count and (is_string or kind.id in NUMBERS)):
        return None
    cdef Vector source = view(array)
    if not is_string:
        buffers = [numbers(source, rows)]
    elif source.width == 4:
        buffers = strings(<const int32_t*>source.offsets, source, rows)
    else:
        buffers = strings(<const int64_t*>source.offsets, source, rows)
    return buffers and new_array(kind, rows.count, validity(source, rows), buffers)


def true_rows(mask):
    """The numbers of the rows at which a boolean array is true."""
    cdef Vector flags = view(mask)
    cdef Indices rows = new_indices(flags.count)
    cdef uint32_t* out = rows.at
    cdef size_t start, found = 0
    cdef uint64_t word
    for start in range(0, flags.count, 56):
        word = bits_from(flags.values, flags.first_bit + start, flags.count - start)
        if flags.validity:
            word &= bits_from(flags.validity, flags.first_bit + start, flags.count - start)
        while word:
            out[found] = start + trailing_zeros(word)
            found += 1
            word &= word - 1
    rows.count = found
    return rows


cdef inline uint64_t bits_from(const uint8_t* bits, size_t first, size_t count) noexcept nogil:
    """Up to 56 bits. It reads no byte beyond them."""
    cdef uint64_t word = 0
    if count >= 64:
        memcpy(&word, bits + first // 8, 8)
    else:
        memcpy(&word, bits + first // 8, min((first % 8 + count + 7) // 8, <size_t>8))
    return word >> first % 8 & ((<uint64_t>1 << min(count, <size_t>56)) - 1)


cdef Buffer validity(Vector source, Indices rows):
    """Returns None if all the rows are valid."""
    if not source.validity:
        return None
    cdef Buffer bits = sized_buffer((rows.count + 7) // 8)
    cdef const uint32_t* chosen = rows.at
    cdef uint8_t* out = bits.data
    cdef size_t byte, bit, whole = rows.count // 8
    cdef uint8_t flags, common = 0xff
    for byte in range(whole):
        flags = 0
        for bit in range(8):
            flags |= bit_at(source.validity, source.first_bit + chosen[8 * byte + bit]) << bit
        out[byte] = flags
        common &= flags
    out[whole] = 0xff
    for bit in range(rows.count % 8):
        if not bit_at(source.validity, source.first_bit + chosen[8 * whole + bit]):
            out[whole] ^= 1 << bit
    return None if common & out[whole] == 0xff else bits


cdef Buffer numbers(Vector source, Indices rows):
    cdef Buffer out = sized_buffer(rows.count * source.width)
    if source.width == 4:
        copy_values(<uint32_t*>out.data, source.values, rows.at, rows.count)
    elif source.width == 8:
        copy_values(<uint64_t*>out.data, source.values, rows.at, rows.count)
    else:
        copy_values(<int128*>out.data, source.values, rows.at, rows.count)
    return out


cdef inline void copy_values(
    Value* out, const uint8_t* values, const uint32_t* rows, size_t count
) noexcept nogil:
    cdef size_t index
    for index in range(count):
        memcpy(out + index, values + rows[index] * sizeof(Value), sizeof(Value))


cdef list strings(const Offset* bounds, Vector source, Indices rows):
    """Returns the offsets and the content, or None if that would pass 2 GiB."""
    cdef Buffer offsets = sized_buffer(sizeof(Offset) * (rows.count + 1))
    cdef Offset* starts = <Offset*>offsets.data
    cdef const uint32_t* chosen = rows.at
    cdef size_t index, start, size, end = 0, count = rows.count
    for index in range(count):
        starts[index] = end
        end += bounds[chosen[index] + 1] - bounds[chosen[index]]
    if end > INT32_MAX:
        return None
    starts[count] = end
    cdef Buffer content = sized_buffer(end)
    cdef uint8_t* out = content.data
    for index in range(count):
        start, size = bounds[chosen[index]], starts[index + 1] - starts[index]
        if start + OVERRUN <= source.values_size:
            copy_forward(out + starts[index], source.values + start, size)
        else:
            memcpy(out + starts[index], source.values + start, size)
    return [offsets, content]
