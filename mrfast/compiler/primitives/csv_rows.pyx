"""One line as csv.reader reads it."""

from libc.stdint cimport uint8_t, uint64_t

from mrfast.kernels.memory.raw cimport load64, trailing_zeros

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport (
    Heap, Value, collection, define2, failed, lanes_equal, leave, substring
)


cdef enum:
    LONGEST_LINE = 131_072  # The csv module's usual limit for a field.


cdef Value csv_row(Heap heap, Value line, Value dialect) noexcept:
    """`dialect` is three bytes: the delimiter, the quote, and whether to skip initial spaces.

    A line that is not a whole row by itself is left to the interpreter.
    """
    if line.kind != h.STR or line.size > LONGEST_LINE:
        return leave()
    cdef uint8_t delimiter = dialect.text[0], quote = dialect.text[1]
    cdef Value cell, row = h.new_collection(heap, h.LIST, 16)
    cdef size_t stop, at = 0
    while line.size and line.text[line.size - 1] in b"\r\n":
        line.size -= 1
    if failed(row) or not line.size:
        return row
    if find_either(line, 0, c"\r", c"\n") < line.size:
        return leave()
    while True:
        while dialect.text[2] and at < line.size and line.text[at] == c" ":
            at += 1
        if at < line.size and line.text[at] == quote:
            cell = quoted_cell(heap, line, &at, quote)
            if failed(cell) or (at < line.size and line.text[at] != delimiter):
                return leave()
        else:
            stop = find_either(line, at, delimiter, delimiter)
            cell, at = substring(line, at, stop), stop
        if not h.push(heap, collection(row), cell):
            return leave()
        if at == line.size:
            return row
        at += 1


cdef Value quoted_cell(Heap heap, Value line, size_t* cursor, uint8_t quote) noexcept:
    """Moves the cursor from the opening quote to just after the closing one."""
    cdef size_t start = cursor[0] + 1, stop = find_either(line, start, quote, quote)
    cdef const uint8_t* copy = heap.top
    while stop + 1 < line.size and line.text[stop + 1] == quote:
        h.write(heap, line.text + start, stop + 1 - start)
        start = stop + 2
        stop = find_either(line, start, quote, quote)
    cursor[0] = stop + 1
    if stop == line.size or heap.overflowed:
        return leave()
    if heap.top == copy:
        return substring(line, start, stop)
    h.write(heap, line.text + start, stop - start)
    return h.written(heap, copy, h.STR, line.flag)


cdef inline size_t find_either(Value line, size_t at, uint8_t a, uint8_t b) noexcept:
    """The offset of the next such byte, or the line's size."""
    cdef uint64_t word, lanes
    while at < line.size:
        word = load64(line.text + at)
        lanes = lanes_equal(word, a) | lanes_equal(word, b)
        if lanes:
            return min(at + trailing_zeros(lanes) // 8, <size_t>line.size)
        at += 8
    return line.size


define2("csv_row", csv_row)
