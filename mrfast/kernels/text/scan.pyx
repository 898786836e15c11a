"""Finds lines, records, words and substrings. The columns it returns are views of the text."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, Indices, Span, add_span, column_over, new_column, new_indices, span_end,
)
from mrfast.kernels.memory.raw cimport trailing_zeros
from mrfast.kernels.text.scanners cimport choose_scanner


scanner = choose_scanner(True)


def allow_simd(bint allowed):
    """Chooses between the SIMD scanner, where the processor has one, and the portable one."""
    global scanner
    scanner = choose_scanner(allowed)


def is_ascii(Buffer text not None):
    """Whether every byte is ASCII."""
    return scanner.ascii_prefix(text.data, text.size) == text.size


# UTF-8 is checked by a state machine. A state is a multiple of 6, and the six bits at that place in
# a byte's entry are the next state, so that a step is one shift.
cdef enum:
    INVALID = 0
    BETWEEN_CHARACTERS = 6

cdef uint64_t utf8_steps[256]


cdef void allow(int state, int first_byte, int last_byte, int following) noexcept:
    cdef int byte
    for byte in range(first_byte, last_byte + 1):
        utf8_steps[byte] |= <uint64_t>following << state


cdef void fill_utf8_steps() noexcept:
    cdef int one_more = 12, two_more = 18, three_more = 24
    allow(BETWEEN_CHARACTERS, 0x00, 0x7f, BETWEEN_CHARACTERS)
    allow(BETWEEN_CHARACTERS, 0xc2, 0xdf, one_more)
    allow(BETWEEN_CHARACTERS, 0xe1, 0xec, two_more)
    allow(BETWEEN_CHARACTERS, 0xee, 0xef, two_more)
    allow(BETWEEN_CHARACTERS, 0xf1, 0xf3, three_more)
    allow(one_more, 0x80, 0xbf, BETWEEN_CHARACTERS)
    allow(two_more, 0x80, 0xbf, one_more)
    allow(three_more, 0x80, 0xbf, two_more)
    # After these four, the second byte rules out overlong forms, surrogates and large numbers.
    for state, lead, low, high, following in [
        (30, 0xe0, 0xa0, 0xbf, one_more),
        (36, 0xed, 0x80, 0x9f, one_more),
        (42, 0xf0, 0x90, 0xbf, two_more),
        (48, 0xf4, 0x80, 0x8f, two_more),
    ]:
        allow(BETWEEN_CHARACTERS, lead, lead, state)
        allow(state, low, high, following)


fill_utf8_steps()


def is_utf8(Buffer text not None):
    """Whether the text is valid UTF-8."""
    cdef uint64_t state = BETWEEN_CHARACTERS
    cdef size_t stop, at = 0
    while at < text.size and state & 63 != INVALID:
        if state & 63 == BETWEEN_CHARACTERS:
            at += scanner.ascii_prefix(text.data + at, text.size - at)
        stop = min(at + 48, text.size)
        while at < stop:
            state = utf8_steps[text.data[at]] >> (state & 63)
            at += 1
    return state & 63 == BETWEEN_CHARACTERS


def split_lines(Buffer text not None, bint final):
    """Splits at LF, CRLF or CR. Returns the lines, and the number of bytes that they use.

    Unless the text is `final`, what follows the last line end is left for the next call, and
    so is a trailing CR, which may be half of a CRLF.
    """
    cdef size_t size = text.size
    if not final and size and text.data[size - 1] == c"\r":
        size -= 1
    return split_at_bytes(text, size, c"\n", c"\r", final)


def split_records(Buffer text not None, bytes delimiter not None, bint final):
    """Like split_lines, for records that end with a delimiter."""
    cdef const uint8_t* needle = delimiter
    cdef size_t found, start = 0, needle_size = len(delimiter)
    if needle_size == 1:
        return split_at_bytes(text, text.size, needle[0], needle[0], final)
    cdef Buffer spans = new_buffer(0)
    with nogil:
        while True:
            found = scanner.find(text.data + start, text.size - start, needle, needle_size)
            if start + found == text.size:
                break
            add_span(spans, start, found)
            start += found + needle_size
    return close_split(text, spans, start, final)


def split_fixed(Buffer text not None, size_t width):
    """Returns the whole records of `width` bytes, and the number of bytes that they use."""
    cdef Column records = new_column(text, text.size // width)
    cdef size_t row
    for row in range(records.count):
        records.spans[row] = Span(row * width, width)
    return records, records.count * width


cdef uint32_t bits_set_in[256][8]
cdef uint8_t bit_counts[256]

for _byte in range(256):
    for _bit in range(8):
        bits_set_in[_byte][bit_counts[_byte]] = _bit
        bit_counts[_byte] += _byte >> _bit & 1


def split_words(Buffer text not None):
    """Returns the words that str.split would find. The text must be valid UTF-8."""
    cdef size_t block, blocks = text.size // 64 + 1
    cdef Buffer storage = new_buffer(8 * blocks), spans = new_buffer(text.size * 3 // 2)
    cdef uint64_t* spaces = <uint64_t*>storage.data
    cdef uint64_t edges, before = 1
    cdef uint32_t* edge
    cdef uint32_t first, eighth, place
    cdef uint8_t byte
    with nogil:
        scanner.mark_spaces(text.data, text.size, spaces)
        mark_unicode_spaces(text.data, text.size, spaces)
        spaces[blocks - 1] |= ~(<uint64_t>0) << (text.size % 64)
        # Edges alternate between a word's start and its end: read in pairs, they are spans.
        for block in range(blocks):
            edges = spaces[block] ^ (spaces[block] << 1 | before)
            before = spaces[block] >> 63
            edge = <uint32_t*>reserve(spans, 64 * sizeof(uint32_t))
            for eighth in range(8):
                # A loop over the bits would end on a branch that is mispredicted in every block.
                byte, first = edges >> 8 * eighth, 64 * block + 8 * eighth
                for place in range(8):
                    edge[place] = first + bits_set_in[byte][place]
                edge += bit_counts[byte]
            spans.size = <uint8_t*>edge - spans.data
    cdef Column words = column_over(text, spans)
    cdef Span* span = words.spans
    cdef size_t row
    for row in range(words.count):
        span[row].size -= span[row].start
    return words


def rows_containing(Column rows not None, bytes needle not None):
    """Returns the numbers of the rows that contain a non-empty needle.

    The rows must lie in order in their buffer, which is searched in one sweep.
    """
    cdef Indices found = new_indices(rows.count)
    cdef const uint8_t* text = rows.buffer.data
    cdef const uint8_t* sought = needle
    cdef size_t row = 0, at = 0, size = len(needle), stop = rows.buffer.size
    found.count = 0
    with nogil:
        while row < rows.count:
            at = max(at, <size_t>rows.spans[row].start)
            at += scanner.find(text + at, stop - at, sought, size)
            if at == stop:
                break
            while row < rows.count and span_end(rows.spans[row]) < at + size:
                row += 1
            if row < rows.count and rows.spans[row].start <= at:
                found.at[found.count] = row
                found.count += 1
                row += 1
    return found


def lower_ascii(Column rows not None):
    """Returns the rows with A to Z in lower case, over a copy of their buffer."""
    cdef Buffer lowered = new_buffer(rows.buffer.size)
    cdef const uint8_t* source = rows.buffer.data
    cdef size_t at, size = rows.buffer.size
    cdef uint8_t* target = advance(lowered, size)
    with nogil:
        for at in range(size):
            target[at] = source[at] | (<uint8_t>(source[at] - c"A") < 26) << 5
    cdef Column column = rows.slice(0, rows.count)
    column.buffer = lowered
    return column


cdef tuple split_at_bytes(Buffer text, size_t size, uint8_t end, uint8_t lead, bint final):
    """Splits at either byte. Where they differ, `lead` followed by `end` counts once."""
    cdef size_t block, at, start = 0, blocks = size // 64 + 1
    cdef Buffer storage = new_buffer(8 * blocks), spans = new_buffer(size // 8)
    cdef uint64_t* marks = <uint64_t*>storage.data
    cdef const uint8_t* data = text.data
    cdef uint64_t ends
    with nogil:
        scanner.mark_either(data, size, end, lead, marks)
        marks[blocks - 1] &= ~(~(<uint64_t>0) << (size % 64))
        for block in range(blocks):
            ends = marks[block]
            while ends:
                at = 64 * block + trailing_zeros(ends)
                ends &= ends - 1
                if not (at == start and at and data[at] == end != data[at - 1]):
                    add_span(spans, start, at - start)
                start = at + 1
    return close_split(text, spans, start, final)


cdef tuple close_split(Buffer text, Buffer spans, size_t used, bint final):
    if final and used < text.size:
        add_span(spans, used, text.size - used)
        used = text.size
    return column_over(text, spans), used


cdef int mark_unicode_spaces(const uint8_t* text, size_t size, uint64_t* spaces) noexcept nogil:
    cdef size_t inside, at = scanner.ascii_prefix(text, size)
    while at < size:
        if text[at] < 0x80 and text[at + 1] < 0x80:
            at += scanner.ascii_prefix(text + at, size - at)
            continue
        if text[at] == 0xc2 or 0xe1 <= text[at] <= 0xe3:
            for inside in range(at, min(size, at + unicode_space_size(text + at))):
                spaces[inside // 64] |= <uint64_t>1 << inside % 64
        at += 1
    return 0


cdef inline size_t unicode_space_size(const uint8_t* at) noexcept nogil:
    if at[0] == 0xc2:
        return 2 if at[1] in (0x85, 0xa0) else 0
    cdef uint32_t point = (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | at[2] & 0x3f
    if 0x2000 <= point <= 0x200a or point in (0x1680, 0x2028, 0x2029, 0x202f, 0x205f, 0x3000):
        return 3
    return 0
