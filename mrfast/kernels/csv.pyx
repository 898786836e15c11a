"""Finds the rows and cells of CSV, and all that is amiss with them.

A quote is special only at the start of a cell. Inside quotes, two of them stand for one.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

from .buffer cimport Buffer, advance, new_buffer, reserve
from .cells cimport Cell, Cells, new_cells
from .raw cimport trailing_zeros


cdef extern from "scan.h" nogil:
    ctypedef struct Scanner:
        void (*mark_either)(const uint8_t*, size_t, uint8_t, uint8_t, uint64_t*) noexcept nogil

    const Scanner* choose_scanner(bint allow_simd)


cdef enum Outcome:
    WHOLE
    UNCLOSED
    STRAY_QUOTE


cdef struct Walk:
    const uint8_t* text
    size_t size
    size_t at  # where the next row starts
    uint8_t delimiter
    int quote  # -1 for none
    const uint64_t* marks  # delimiters, quotes, CR and LF, and the end of the text
    size_t word
    uint64_t unvisited
    bint saw_escapes


cdef struct Row:
    size_t cells
    bint blank


def survey(Buffer text not None, uint8_t delimiter, int quote, size_t width=0, bint blanks=False):
    """Walks the whole rows of a text that ends with a line.

    Returns the bytes that those rows use; whether a quote amid a cell is what stopped the walk;
    the cells of the rows that are `width` wide, blank ones only if `blanks`; and (start, stop,
    cells) for each other row, where a blank one has 0 cells. Empty lines are left out of that.
    """
    cdef Cells cells = new_cells(text, width)
    cdef Buffer storage = cells.storage
    cdef Walk walk
    cdef Buffer marks = begin(&walk, text, delimiter, quote)
    cdef size_t start, row_size = width * sizeof(Cell)
    cdef Outcome outcome = WHOLE
    cdef Row row
    odd = []
    with nogil:
        while walk.at < walk.size:
            start = walk.at
            outcome = read_row(&walk, False, &row, width, <Cell*>reserve(storage, row_size))
            if outcome != WHOLE:
                break
            if row.cells == width and (blanks or not row.blank):
                storage.size += row_size
                cells.count += 1
            elif not is_line_end(walk.text[start]):
                with gil:
                    odd.append((start, walk.at, 0 if row.blank else row.cells))
    del marks
    if walk.saw_escapes:
        unescape(cells, quote)
    return walk.at, outcome == STRAY_QUOTE, cells, odd


def row_start(Buffer text not None, uint8_t delimiter, int quote, bint final):
    """For text from the start of some line: where a row starts, or None if that is still open.

    The line may begin inside a quoted cell or outside. Both readings are followed until one
    proves malformed, or until they agree.
    """
    if not memchr(text.data, quote, text.size):
        return 0 if final else None
    cdef Walk[2] walks
    cdef Buffer marks = begin(&walks[0], text, delimiter, quote)
    cdef Row row
    walks[1] = walks[0]
    cdef int behind = 1
    cdef Outcome outcome = read_row(&walks[1], True, &row, 0, NULL)
    cdef size_t[2] first_rows = [0, walks[1].at]
    while outcome == WHOLE and walks[0].at != walks[1].at:
        behind = walks[1].at < walks[0].at
        outcome = read_row(&walks[behind], False, &row, 0, NULL)
    del marks
    if outcome == WHOLE:
        return walks[0].at if final or walks[0].at < text.size else None
    if not final and (outcome == UNCLOSED or first_rows[1] == text.size):
        return None
    return first_rows[1 - behind]


cdef Buffer begin(Walk* walk, Buffer text, uint8_t delimiter, int quote):
    """Returns the memory that the walk uses."""
    cdef size_t word, words = text.size // 64 + 1
    cdef Buffer memory = new_buffer(16 * words)
    cdef uint64_t* marks = <uint64_t*>advance(memory, 16 * words)
    cdef uint64_t end = <uint64_t>1 << (text.size % 64)
    cdef const Scanner* scanner = choose_scanner(True)
    scanner.mark_either(text.data, text.size, c"\n", c"\r", marks)
    scanner.mark_either(
        text.data, text.size, delimiter, delimiter if quote < 0 else quote, marks + words
    )
    for word in range(words):
        marks[word] |= marks[words + word]
    marks[words - 1] = (marks[words - 1] & (end - 1)) | end
    walk[0] = Walk(text.data, text.size, 0, delimiter, quote, marks, 0, marks[0], False)
    return memory


cdef inline size_t next_mark(Walk* walk) noexcept nogil:
    """Must not be called again once it has returned the text's size."""
    while not walk.unvisited:
        walk.word += 1
        walk.unvisited = walk.marks[walk.word]
    cdef size_t at = 64 * walk.word + trailing_zeros(walk.unvisited)
    walk.unvisited &= walk.unvisited - 1
    return at


cdef inline bint holds(const Walk* walk, size_t at, int byte) noexcept nogil:
    return at < walk.size and walk.text[at] == byte


cdef inline Outcome read_row(
    Walk* shared, bint quoted, Row* row, size_t width, Cell* out
) noexcept nogil:
    """Moves on only if the row is whole. `quoted` says that it starts inside quotes."""
    cdef Walk walk = shared[0]  # A copy stays in registers.
    cdef size_t stop, end, cells = 0, start = walk.at
    cdef bint blank = True
    while True:
        if not quoted and holds(&walk, start, walk.quote):
            start, quoted = next_mark(&walk) + 1, True
        if quoted:
            stop = closing_quote(&walk)
            if stop == walk.size:
                return UNCLOSED
            end = next_mark(&walk)
            if end != stop + 1:
                return STRAY_QUOTE
        else:
            end = next_mark(&walk)
            while holds(&walk, end, walk.quote):
                end = next_mark(&walk)
            stop = end
        blank = blank and is_blank(walk.text + start, stop - start)
        if cells < width:
            out[cells] = Cell(start, stop - start, quoted)
        cells, quoted = cells + 1, False
        if not holds(&walk, end, walk.delimiter):
            break
        start = end + 1
    if holds(&walk, end, c"\r") and holds(&walk, end + 1, c"\n"):
        end = next_mark(&walk)
    walk.at = min(end + 1, walk.size)
    shared[0], row[0] = walk, Row(cells, blank)
    return WHOLE


cdef inline size_t closing_quote(Walk* walk) noexcept nogil:
    cdef size_t at = next_mark(walk)
    while at < walk.size:
        if walk.text[at] == walk.quote:
            if not holds(walk, at + 1, walk.quote):
                break
            next_mark(walk)
            walk.saw_escapes = True
        at = next_mark(walk)
    return at


cdef int unescape(Cells cells, uint8_t quote) except -1:
    cdef uint8_t* text = cells.writable()
    cdef Cell* cell
    cdef uint32_t at, end, stop
    cdef size_t index
    for index in range(cells.count * cells.width):
        cell = <Cell*>cells.storage.data + index
        if cell.quoted and memchr(text + cell.start, quote, cell.size):
            at, end, stop = cell.start, cell.start, cell.start + cell.size
            while at < stop:
                text[end] = text[at]
                at, end = at + 1 + (text[at] == quote), end + 1
            cell.size = end - cell.start
    return 0


cdef inline bint is_blank(const uint8_t* cell, size_t size) noexcept nogil:
    cdef size_t at
    for at in range(size):
        if cell[at] != c" " and cell[at] != c"\t":
            return False
    return True


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"
