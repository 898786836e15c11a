"""One line as csv.reader reads it."""

from libc.stdint cimport uint8_t, uint64_t

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport Heap, Value, collection, define2, failed, leave, substring
from mrfast.compiler.machine.marks cimport mark_bytes, next_mark


cdef enum:
    LONGEST_LINE = 131_072  # The csv module's usual limit for a field.


cdef Value csv_row(Heap heap, Value line, Value dialect) noexcept:
    """`dialect` is three bytes: the delimiter, the quote, and whether to skip initial spaces.

    A line that is not a whole row by itself is left to the interpreter.
    """
    if line.kind != h.STR or line.size > LONGEST_LINE:
        return leave()
    cdef uint8_t delimiter = dialect.text[0], quote = dialect.text[1]
    cdef size_t stop, at = 0
    while line.size and line.text[line.size - 1] in b"\r\n":
        line.size -= 1
    cdef uint64_t* breaks = mark_bytes(heap, line, c"\r", c"\n")
    cdef uint64_t* delimiters = mark_bytes(heap, line, delimiter, delimiter)
    cdef uint64_t* quotes = mark_bytes(heap, line, quote, quote)
    cdef Value cell, row = h.new_collection(heap, h.LIST, 16)
    if not (breaks and delimiters and quotes) or failed(row) or next_mark(breaks, 0) < line.size:
        return leave()
    while line.size:
        while dialect.text[2] and at < line.size and line.text[at] == c" ":
            at += 1
        if at < line.size and line.text[at] == quote:
            cell = quoted_cell(heap, line, &at, quotes)
            if failed(cell) or (at < line.size and line.text[at] != delimiter):
                return leave()
        else:
            stop = next_mark(delimiters, at)
            cell, at = substring(line, at, stop), stop
        if not h.push(heap, collection(row), cell):
            return leave()
        if at == line.size:
            break
        at += 1
    return row


cdef inline Value quoted_cell(Heap heap, Value line, size_t* cursor, uint64_t* quotes) noexcept:
    """Moves the cursor from the opening quote to just after the closing one."""
    cdef size_t start = cursor[0] + 1, stop = next_mark(quotes, start)
    cdef const uint8_t* copy = heap.top
    while stop + 1 < line.size and line.text[stop + 1] == line.text[stop]:
        h.write(heap, line.text + start, stop + 1 - start)
        start = stop + 2
        stop = next_mark(quotes, start)
    cursor[0] = stop + 1
    if stop == line.size or heap.overflowed:
        return leave()
    if heap.top == copy:
        return substring(line, start, stop)
    h.write(heap, line.text + start, stop - start)
    return h.written(heap, copy, h.STR, line.flag)


define2("csv_row", csv_row)
