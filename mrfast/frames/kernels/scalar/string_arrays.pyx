"""Makes Arrow string arrays from numbers, from dictionary codes and from other strings.

Numbers are formatted exactly as pyarrow's cast formats them, but faster.
"""

from libc.math cimport fabs, signbit
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mrfast.frames.kernels.vectors cimport (
    Vector, bit_at, is_null, new_array, sized_buffer, start_of, view,
)
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.raw cimport copy_forward, leading_zeros, store64, trailing_zeros
from mrfast.kernels.text.digits cimport (
    LONGEST_INTEGER, digits_of, in_ascii, put_decimal, put_digits,
)

import pyarrow as pa

from mrfast.errors import RecordTooLargeError

cdef object STRING = pa.string()

cdef enum:
    MILLION = 1_000_000
    OVERRUN = 16  # the bytes that copy_forward may touch, however few it copies


# Writes one value, and perhaps 8 bytes after it. Returns its end, or NULL to give up.
ctypedef uint8_t* (*Formatter)(uint8_t* at, const uint8_t* value) noexcept nogil


def from_integers(array):
    """Formats an int64 array."""
    return formatted(array, format_integer)


def from_floats(array):
    """Formats a float64 array. None unless all values are under 1e9 with at most six places."""
    return formatted(array, format_float)


def from_codes(array):
    """Decodes a dictionary array with int32 codes, whose strings have no nulls."""
    indices, dictionary = array.indices, array.dictionary
    cdef Vector codes = view(indices), words = view(dictionary)
    cdef Buffer padded = sized_buffer(words.values_size)
    memcpy(padded.data, words.values, words.values_size)
    words.values, words.values_size = padded.data, padded.size + OVERRUN
    cdef Buffer offsets = new_offsets(codes.count)
    cdef int32_t* ends = <int32_t*>offsets.data + 1
    cdef const uint32_t* code = <const uint32_t*>codes.values
    cdef size_t row, end = 0
    for row in range(codes.count):
        if not is_null(&codes, row):
            if code[row] >= words.count:
                raise IndexError(f"code {code[row]} is not in a dictionary of {words.count}")
            end += start_of(&words, code[row] + 1) - start_of(&words, code[row])
        ends[row] = end
    cdef Buffer content = new_content(end)
    cdef uint8_t* at = content.data
    with nogil:
        for row in range(codes.count):
            if not is_null(&codes, row):
                at = put_row(at, &words, code[row])
    return with_nulls_of(indices, offsets, content)


def escaped(array, dict escapes not None):
    """Replaces each byte that is a key of `escapes` with the 1 to 8 bytes that it maps to."""
    cdef Vector text = view(array)
    cdef uint64_t[256] replacements
    cdef uint8_t[256] sizes
    cdef size_t byte, row, size = 0
    for byte in range(256):
        replacements[byte], sizes[byte] = byte, 1
    cdef uint8_t[256] special = bytes(256)
    for byte, escape in escapes.items():
        replacements[byte], sizes[byte] = int.from_bytes(escape, "little"), len(escape)
        special[byte] = True
    cdef size_t stop = end_of(&text), start = stop - content_size(&text)
    while start < stop and not special[text.values[start]]:
        start += 1
    if start == stop:
        return array
    for byte in range(stop - content_size(&text), stop):
        size += sizes[text.values[byte]]
    cdef Buffer offsets = new_offsets(text.count), content = new_content(size)
    cdef uint8_t* at = content.data
    with nogil:
        for row in range(text.count):
            for byte in range(start_of(&text, row), start_of(&text, row + 1)):
                store64(at, replacements[text.values[byte]])
                at += sizes[text.values[byte]]
            (<int32_t*>offsets.data)[row + 1] = at - content.data
    return with_nulls_of(array, offsets, content)


def non_ascii_characters(array):
    """The characters of two or three bytes in an array of strings, each once."""
    cdef Vector text = view(array)
    cdef size_t stop = end_of(&text), at = stop - content_size(&text)
    cdef const uint8_t* data = text.values
    cdef bytearray seen = bytearray(0x10000)
    cdef list found = []
    cdef uint64_t word
    cdef uint32_t code
    while at + 1 < stop:
        if at + 8 <= stop:
            memcpy(&word, data + at, 8)
            word &= <uint64_t>0x8080_8080_8080_8080
            if not word:
                at += 8
                continue
            at += trailing_zeros(word) // 8
        if data[at] >> 5 == 0b110 and at + 1 < stop:
            code = (data[at] & 0x1f) << 6 | data[at + 1] & 0x3f
            at += 2
        elif data[at] >> 4 == 0b1110 and at + 2 < stop:
            code = (data[at] & 0xf) << 12 | (data[at + 1] & 0x3f) << 6 | data[at + 2] & 0x3f
            at += 3
        else:
            at += 1
            continue
        if not seen[code]:
            seen[code] = True
            found.append(chr(code))
    return found


cdef struct TextPiece:
    const uint8_t* constant  # comes before the text
    size_t size
    Vector text


def joined(list pieces not None, size_t count, valid=None, bytes null not None=b""):
    """Concatenates constants (bytes) and string arrays, row by row, ignoring the arrays' nulls.

    Where the boolean array `valid` is false, the row is `null` instead.
    """
    cdef list arrays = [], constants = [Buffer()]
    for item in pieces:
        if isinstance(item, bytes):
            constants[len(arrays)].extend(item)
        else:
            arrays.append(item)
            constants.append(Buffer())
    cdef size_t row, index, width = len(arrays)
    cdef Buffer storage = sized_buffer((width + 1) * sizeof(TextPiece))
    cdef TextPiece* piece = <TextPiece*>storage.data
    cdef size_t size = len(null) * count
    for index in range(width + 1):
        piece[index].constant = (<Buffer>constants[index]).data
        piece[index].size = len(constants[index])
        size += count * piece[index].size
        if index < width:
            piece[index].text = view(arrays[index])
            if piece[index].text.count != count:
                raise ValueError("the pieces differ in length")
            size += content_size(&piece[index].text)
    cdef Vector mask = Vector(0, 0, NULL, NULL, 0, NULL, 0) if valid is None else view(valid)
    cdef Buffer offsets = new_offsets(count), content = new_content(size), absent = Buffer(null)
    cdef uint8_t* at = content.data
    with nogil:
        for row in range(count):
            if mask.values and not bit_at(mask.values, mask.first_bit + row):
                copy_forward(at, absent.data, absent.size)
                at += absent.size
            else:
                for index in range(width + 1):
                    copy_forward(at, piece[index].constant, piece[index].size)
                    at += piece[index].size
                    if index < width:
                        at = put_row(at, &piece[index].text, row)
            (<int32_t*>offsets.data)[row + 1] = at - content.data
    content.size = at - content.data
    return new_array(STRING, count, None, [offsets, content])


cdef inline object formatted(array, Formatter format_value):
    cdef Vector values = view(array)
    cdef Buffer offsets = new_offsets(values.count)
    cdef Buffer content = new_content(LONGEST_INTEGER * values.count)
    cdef uint8_t* at = content.data
    cdef size_t row
    for row in range(values.count):
        if not is_null(&values, row):
            at = format_value(at, values.values + row * values.width)
            if not at:
                return None
        (<int32_t*>offsets.data)[row + 1] = at - content.data
    content.size = at - content.data
    return with_nulls_of(array, offsets, content)


cdef inline uint8_t* format_integer(uint8_t* at, const uint8_t* value) noexcept nogil:
    return put_decimal(at, (<const int64_t*>value)[0])


cdef inline uint8_t* format_float(uint8_t* at, const uint8_t* value) noexcept nogil:
    """Writes at most 15 digits. No other decimal that short gives the same float."""
    cdef double number = (<const double*>value)[0], magnitude = fabs(number)
    if not magnitude < 1e9:
        return NULL
    cdef uint64_t millionths = <int64_t>(magnitude * MILLION + 0.5)
    if <double><int64_t>millionths / MILLION != magnitude:
        return NULL
    at[0] = c"-"
    at = put_digits(at + (signbit(number) != 0), millionths // MILLION)
    cdef uint64_t places = digits_of(millionths % MILLION) >> 8
    if not places:
        return at
    store64(at, in_ascii(places) - (c"0" - c"."))
    return at + 8 - leading_zeros(places) // 8


cdef inline uint8_t* put_row(uint8_t* at, const Vector* text, size_t row) noexcept nogil:
    cdef size_t start = start_of(text, row), size = start_of(text, row + 1) - start
    if start + OVERRUN <= text.values_size:
        copy_forward(at, text.values + start, size)
    else:
        memcpy(at, text.values + start, size)
    return at + size


cdef inline size_t end_of(const Vector* text) noexcept nogil:
    return start_of(text, text.count) if text.count else 0


cdef inline size_t content_size(const Vector* text) noexcept nogil:
    return end_of(text) - start_of(text, 0) if text.count else 0


cdef Buffer new_offsets(size_t count):
    cdef Buffer offsets = sized_buffer(4 * (count + 1))
    (<int32_t*>offsets.data)[0] = 0
    return offsets


cdef Buffer new_content(size_t size):
    if size > INT32_MAX:
        raise RecordTooLargeError("a few rows hold more than 2 GiB of text, which is the limit")
    return sized_buffer(size)


cdef object with_nulls_of(array, Buffer offsets, Buffer content):
    validity = array.is_valid().buffers()[1] if array.null_count else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(STRING, len(array), buffers)
