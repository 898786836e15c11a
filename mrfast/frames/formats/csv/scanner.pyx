"""Finds the rows and cells of CSV, and reports the rows that are malformed or odd.

A quote is special only at the start of a cell. Inside quotes, two of them stand for one, and so
does a quote after the escape character. The `marks` of a file are the bytes of its delimiter,
quote, escape character and comment sign, with -1 for each that it lacks.
"""

from collections import namedtuple

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from mrfast.kernels.memory.buffer cimport (
    Buffer, advance, append, append_byte, new_buffer, reserve,
)
from mrfast.kernels.memory.column cimport Column, Span, column_over, new_column
from mrfast.kernels.memory.raw cimport trailing_zeros
from mrfast.kernels.text.scan cimport scanner


cpdef enum Oddity:
    BLANK = 0
    COMMENT = -1
    HEADER = -2


Survey = namedtuple("Survey", ["used", "stray_quote", "cells", "odd", "empty_lines"])


cdef enum WalkEnd:
    WHOLE
    UNCLOSED
    STRAY_QUOTE


cdef struct Walk:
    const uint8_t* text
    size_t size
    size_t at  # where the next row starts
    uint8_t delimiter
    int quote
    int escape
    int comment
    const uint64_t* marks  # delimiters, quotes, CR and LF, and the end of the text
    size_t word
    uint64_t unvisited


cdef struct Row:
    size_t cells  # 0 for a comment
    bint blank


def survey(
    Buffer text not None, tuple marks, size_t width=0, bytes header=None, bint keeps_empty=False
):
    """Walks the whole rows of a text that ends with a line. A row should have `width` cells.

    Returns a Survey:

    used         the bytes that those rows take
    stray_quote  whether text after a closing quote is what stopped the walk
    cells        those of each row of that width, without their quotes. An empty line is such a
                 row only with `keeps_empty`
    odd          (start, stop, cells) for each row of another width. `cells` is an Oddity for a
                 blank row, a comment, or a row that is the same as `header`
    empty_lines  how many there are. They are not among the odd rows
    """
    cdef Walk walk
    cdef Buffer memory = begin(&walk, text, marks), spans = new_buffer(text.size + 1)
    cdef const uint8_t* names = header if header else b""
    cdef size_t start, empty_lines = 0, names_size = len(header or b"")
    cdef size_t row_bytes = width * sizeof(Span)
    cdef Py_ssize_t cells
    cdef WalkEnd outcome = WHOLE
    cdef Row row
    odd = []
    with nogil:
        while walk.at < walk.size:
            start = walk.at
            outcome = read_row(&walk, False, &row, width, <Span*>reserve(spans, row_bytes))
            if outcome != WHOLE:
                break
            if row.cells == width and (keeps_empty or not is_line_end(walk.text[start])):
                spans.size += row_bytes
            if is_line_end(walk.text[start]):
                empty_lines += 1
                continue
            if not row.cells:
                cells = COMMENT
            elif row.blank:
                cells = BLANK
            elif row.cells != width:
                cells = row.cells
            elif names_size and repeats(walk.text + start, walk.at - start, names, names_size):
                cells = HEADER
            else:
                continue
            with gil:
                odd.append((start, walk.at, cells))
    del memory
    return Survey(walk.at, outcome == STRAY_QUOTE, column_over(text, spans), odd, empty_lines)


def column_cells(Column cells not None, size_t width, size_t index):
    """The cells of one column, from those of rows that have `width` each."""
    if index >= width:
        raise IndexError(index)
    cdef Column column = new_column(cells.buffer, cells.count // width)
    cdef size_t row
    for row in range(column.count):
        column.spans[row] = cells.spans[row * width + index]
    return column


def unescaped(Buffer text not None, tuple marks):
    """Rewrites whole rows in standard CSV, which has doubled quotes and no escape character.

    That character is special only inside quotes, and only before a quote or itself.
    """
    cdef Buffer out = new_buffer(text.size)
    cdef const uint8_t* data = text.data
    cdef int delimiter = marks[0], quote = marks[1], escape = marks[2], byte, following
    cdef size_t at = 0, copied = 0
    cdef bint quoted = False
    while at < text.size:
        byte = data[at]
        following = data[at + 1] if at + 1 < text.size else 0
        if quoted and byte == escape and (following == quote or following == escape):
            append(out, data + copied, at - copied)
            if following == quote:
                append_byte(out, quote)
            at = copied = at + 1
        elif quoted and byte == quote:
            quoted = following == quote
            at += quoted
        elif byte == quote:
            quoted = not at or data[at - 1] == delimiter or is_line_end(data[at - 1])
        at += 1
    append(out, data + copied, text.size - copied)
    return out


def row_start(Buffer text not None, tuple marks, bint final):
    """For text from the start of some line: where a row starts, or None if that is still open.

    The line may begin inside a quoted cell or outside. Both readings are followed until one
    proves malformed, or until they agree.
    """
    if not memchr(text.data, marks[1], text.size):
        return 0 if final else None
    cdef Walk[2] walks
    cdef Buffer memory = begin(&walks[0], text, marks)
    cdef Row row
    walks[1] = walks[0]
    cdef int behind = 1
    cdef WalkEnd outcome = read_row(&walks[1], True, &row, 0, NULL)
    cdef size_t[2] first_rows = [0, walks[1].at]
    while outcome == WHOLE and walks[0].at != walks[1].at:
        behind = walks[1].at < walks[0].at
        outcome = read_row(&walks[behind], False, &row, 0, NULL)
    del memory
    if outcome == WHOLE:
        return walks[0].at if final or walks[0].at < text.size else None
    if not final and (outcome == UNCLOSED or first_rows[1] == text.size):
        return None
    return first_rows[1 - behind]


cdef Buffer begin(Walk* walk, Buffer text, tuple signs):
    """Starts a walk by marking every special byte. Returns the buffer that holds the marks."""
    cdef uint8_t delimiter = signs[0]
    cdef int quote = signs[1]
    cdef size_t word, words = text.size // 64 + 1
    cdef Buffer memory = new_buffer(16 * words)
    cdef uint64_t* marks = <uint64_t*>advance(memory, 16 * words)
    cdef uint64_t end = <uint64_t>1 << (text.size % 64)
    scanner.mark_either(text.data, text.size, c"\n", c"\r", marks)
    scanner.mark_either(
        text.data, text.size, delimiter, delimiter if quote < 0 else quote, marks + words
    )
    for word in range(words):
        marks[word] |= marks[words + word]
    marks[words - 1] = (marks[words - 1] & (end - 1)) | end
    walk[0] = Walk(
        text.data, text.size, 0, delimiter, quote, signs[2], signs[3], marks, 0, marks[0]
    )
    return memory


cdef inline size_t next_mark(Walk* walk) noexcept nogil:
    """The position of the next special byte. It must not be called again after the last."""
    while not walk.unvisited:
        walk.word += 1
        walk.unvisited = walk.marks[walk.word]
    cdef size_t at = 64 * walk.word + trailing_zeros(walk.unvisited)
    walk.unvisited &= walk.unvisited - 1
    return at


cdef inline bint holds(const Walk* walk, size_t at, int byte) noexcept nogil:
    return at < walk.size and walk.text[at] == byte


cdef inline WalkEnd read_row(
    Walk* shared, bint quoted, Row* row, size_t width, Span* spans
) noexcept nogil:
    """Reads one row, and advances only if it is complete. `quoted`: it starts inside quotes.

    Its first `width` cells are put in `spans`.
    """
    cdef Walk walk = shared[0]  # A copy stays in registers.
    cdef size_t stop, end, cells = 0, start = walk.at
    cdef bint blank = True
    cdef bint is_comment = not quoted and holds(&walk, start, walk.comment)
    if is_comment:
        end = next_mark(&walk)
        while end < walk.size and not is_line_end(walk.text[end]):
            end = next_mark(&walk)
    while not is_comment:
        if not quoted and holds(&walk, start, walk.quote):
            start, quoted = next_mark(&walk) + 1, True
        if quoted:
            stop = closing_quote(&walk)
            if stop == walk.size:
                return UNCLOSED
            end, quoted = next_mark(&walk), False
            if end != stop + 1:
                return STRAY_QUOTE
        else:
            end = next_mark(&walk)
            while holds(&walk, end, walk.quote):
                end = next_mark(&walk)
            stop = end
        blank = blank and is_blank(walk.text + start, stop - start)
        if cells < width:
            spans[cells] = Span(start, stop - start)
        cells += 1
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
        if walk.text[at] == walk.quote and not is_escaped(walk, at):
            if not holds(walk, at + 1, walk.quote):
                break
            next_mark(walk)
        at = next_mark(walk)
    return at


cdef inline bint is_escaped(const Walk* walk, size_t at) noexcept nogil:
    """Whether an odd number of escape characters stands before this byte."""
    cdef size_t first = at
    while first and walk.text[first - 1] == walk.escape:
        first -= 1
    return (at - first) % 2


cdef inline bint repeats(
    const uint8_t* row, size_t size, const uint8_t* header, size_t header_size
) noexcept nogil:
    """Whether a row is the header, but for its line end and a byte order mark."""
    if row[0] == 0xEF and size > 3 and not memcmp(row, b"\xef\xbb\xbf", 3):
        row, size = row + 3, size - 3
    if row[0] != header[0] or size < header_size or memcmp(row, header, header_size):
        return False
    return size == header_size or is_line_end(row[header_size])


cdef inline bint is_blank(const uint8_t* cell, size_t size) noexcept nogil:
    cdef size_t at
    for at in range(size):
        if cell[at] != c" " and cell[at] != c"\t":
            return False
    return True


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"
