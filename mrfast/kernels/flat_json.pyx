"""Finds the cells of JSON Lines whose values are all strings, numbers, booleans or null.

It gives up on anything else, valid or not, and leaves that to a whole parser.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from .buffer cimport Buffer, advance
from .cells cimport Cell, Cells, is_digit, new_cells
from .column cimport Column, row_at
from .raw cimport load64, load_up_to, shared_prefix, trailing_zeros
from .vectors cimport sized_buffer

cdef uint64_t EVERY_BYTE = 0x0101010101010101
cdef uint64_t NULL_WORD = int.from_bytes(b"null", "little")
cdef uint64_t TRUE_WORD = int.from_bytes(b"true", "little")
cdef uint64_t FALSE_WORD = int.from_bytes(b"false", "little")


cdef struct Key:
    const uint8_t* name
    size_t size
    size_t follower  # the key that last came next
    bint takes_strings


@cython.final
cdef class FlatParser:
    """`names` are in UTF-8. Their first are the columns, each of which takes strings or does not.

    Other keys are passed over, unless `strict`. Naming them only saves time.
    """

    cdef list names
    cdef dict numbers
    cdef size_t width, other
    cdef bint strict
    cdef Buffer storage
    cdef Key* keys  # one for each name, then `other`, which also stands for the start of a row

    def __init__(self, list names not None, list take_strings not None, bint strict):
        self.names = list(map(Buffer, names))
        self.numbers = {name: number for number, name in enumerate(names)}
        self.width, self.other, self.strict = len(take_strings), len(names), strict
        self.storage = sized_buffer((self.other + 1) * sizeof(Key))
        self.keys = <Key*>self.storage.data
        cdef Buffer padded
        for number, padded in enumerate(self.names):
            takes_strings = number < self.width and take_strings[number]
            self.keys[number] = Key(padded.data, padded.size, self.other, takes_strings)
        self.keys[self.other] = Key(NULL, -1, self.other, False)

    def cells(self, Column lines not None):
        """None if it gives up. Blank lines are no rows."""
        cdef Cells cells = new_cells(lines.buffer, self.width)
        cdef const uint8_t* at
        cdef const uint8_t* end
        cdef uint8_t* row
        cdef size_t line
        for line in range(lines.count):
            end = row_at(lines, line) + lines.spans[line].size
            at = after_spaces(row_at(lines, line), end)
            if at < end:
                row = advance(cells.storage, self.width * sizeof(Cell))
                memset(row, 0, self.width * sizeof(Cell))
                if not self.read_object(at, end, lines.buffer.data, cells, <Cell*>row):
                    return None
                cells.count += 1
        return cells

    cdef bint read_object(
        self, const uint8_t* at, const uint8_t* end, const uint8_t* text, Cells cells, Cell* row
    ) except -1:
        """What it reads past the line's end lies in the Buffer's padding, and decides nothing."""
        cdef const uint8_t* start
        cdef size_t key = self.other
        cdef bint escapes, quoted
        cdef uint8_t separator = c"{"
        while at < end and at[0] == separator:
            separator, start = c",", after_spaces(at + 1, end)
            at = after_string(start, end, &escapes) if start[0] == c'"' else NULL
            if not at or escapes:
                return False
            key = self.key_after(key, start + 1, at - start - 2)
            at = after_spaces(at, end)
            if at == end or at[0] != c":" or (self.strict and key >= self.width):
                return False
            start = after_spaces(at + 1, end)
            quoted = start[0] == c'"'
            at = after_string(start, end, &escapes) if quoted else after_bare(start, end)
            if not at or at > end:
                return False
            if key < self.width:
                row[key] = Cell(start - text + quoted, at - start - 2 * quoted, quoted)
                if start[0] == c"n":
                    row[key].size = 0
                elif quoted != self.keys[key].takes_strings:
                    return False
                elif escapes and not unescape(cells.writable(), row + key):
                    return False
            at = after_spaces(at, end)
        return separator == c"," and at[0] == c"}" and after_spaces(at + 1, end) == end

    cdef inline size_t key_after(self, size_t last, const uint8_t* name, size_t size) except -1:
        cdef size_t key = self.keys[last].follower
        if self.keys[key].size != size or shared_prefix(self.keys[key].name, name, size) < size:
            key = self.keys[last].follower = self.numbers.get(name[:size], self.other)
        return key


cdef inline const uint8_t* after_spaces(const uint8_t* at, const uint8_t* end) noexcept nogil:
    while at < end and (at[0] == c" " or at[0] == c"\t"):
        at += 1
    return at


cdef inline const uint8_t* after_string(
    const uint8_t* at, const uint8_t* end, bint* escapes
) noexcept nogil:
    """From its opening quote. NULL if it is not closed, or is malformed."""
    cdef uint64_t word, found
    at, escapes[0] = at + 1, False
    while at < end:
        word = load64(at)
        found = (
            bytes_below(word, 32)
            | bytes_below(word ^ EVERY_BYTE * c'"', 1)
            | bytes_below(word ^ EVERY_BYTE * c"\\", 1)
        )
        if not found:
            at += 8
            continue
        at += trailing_zeros(found) // 8
        if at[0] != c"\\":
            return at + 1 if at < end and at[0] == c'"' else NULL
        escapes[0] = True
        if escaped_point(&at, end) < 0:
            break
    return NULL


cdef inline uint64_t bytes_below(uint64_t word, uint8_t limit) noexcept nogil:
    """Marks the first such byte, and perhaps any after it."""
    return (word - EVERY_BYTE * limit) & ~word & EVERY_BYTE * 0x80


cdef inline const uint8_t* after_bare(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """A number, true, false or null. NULL for anything else."""
    if at[0] in b"ntf":
        if load_up_to(at, 4) in (NULL_WORD, TRUE_WORD):
            return at + 4
        return at + 5 if load_up_to(at, 5) == FALSE_WORD else NULL
    at += at[0] == c"-"
    at = at + 1 if at[0] == c"0" else after_digits(at, end)
    if at and at[0] == c".":
        at = after_digits(at + 1, end)
    if at and at[0] in b"eE":
        at = after_digits(at + 1 + (at[1] in b"+-"), end)
    return at


cdef inline const uint8_t* after_digits(const uint8_t* start, const uint8_t* end) noexcept nogil:
    cdef const uint8_t* at = start
    while at < end and is_digit(at[0]):
        at += 1
    return at if at > start else NULL


cdef bint unescape(uint8_t* text, Cell* cell) noexcept nogil:
    """In place. Fails on half a surrogate pair."""
    cdef uint8_t* out = text + cell.start
    cdef const uint8_t* at = out
    cdef const uint8_t* end = at + cell.size
    cdef int point, low
    while at < end:
        if at[0] != c"\\":
            out[0] = at[0]
            at, out = at + 1, out + 1
            continue
        point = escaped_point(&at, end)
        if 0xd800 <= point < 0xdc00 and at[0] == c"\\":
            low = escaped_point(&at, end) - 0xdc00
            point = 0x10000 + ((point - 0xd800) << 10) + low if 0 <= low < 0x400 else -1
        if point < 0 or 0xd800 <= point < 0xe000:
            return False
        out = put_utf8(out, point)
    cell.size = out - text - cell.start
    return True


cdef inline int escaped_point(const uint8_t** cursor, const uint8_t* end) noexcept nogil:
    """Moves past one escape. -1 if it is none."""
    cdef const char* letters = b'"\\/bfnrt'
    cdef const char* meanings = b'"\\/\b\f\n\r\t'
    cdef const uint8_t* at = cursor[0]
    cdef int index, point = 0
    cdef uint8_t digit
    if at[1] != c"u" or at + 6 > end:
        cursor[0] += 2
        for index in range(8):
            if at[1] == letters[index]:
                return meanings[index]
        return -1
    cursor[0] += 6
    for index in range(2, 6):
        digit = at[index]
        if not (is_digit(digit) or c"a" <= digit | 0x20 <= c"f"):
            return -1
        point = 16 * point + (digit & 15) + 9 * (digit > c"9")
    return point


cdef inline uint8_t* put_utf8(uint8_t* at, uint32_t point) noexcept nogil:
    cdef int index, more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    at[0] = (0xff80 >> more | point >> 6 * more) if more else point
    for index in range(1, more + 1):
        at[index] = 0x80 | point >> 6 * (more - index) & 0x3f
    return at + more + 1
