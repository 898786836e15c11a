"""Splits Hive's delimited text and OpenCSV's lines into Arrow strings."""

cimport cython
from libc.stdint cimport UINT32_MAX, int32_t, uint8_t, uint64_t
from libc.string cimport memcmp

from mrfast.frames.kernels.scalar.texts cimport TextSpan, TextBuilder, text_at
from mrfast.frames.kernels.vectors cimport (
    Vector, all_valid, clear_bit, is_null, new_array, sized_buffer, view,
)
from mrfast.kernels.memory.buffer cimport Buffer, append_byte, new_buffer
from mrfast.kernels.memory.column cimport Column, Span, add_span, row_at, span_end
from mrfast.kernels.memory.raw cimport copy_forward, trailing_zeros
from mrfast.kernels.text.scanners cimport choose_scanner

import pyarrow as pa

cdef object STRING = pa.string(), INT32 = pa.int32(), BOOLEAN = pa.bool_()


@cython.final
cdef class Splitter:
    """Splits each of some rows at a delimiter, except where `escape` stands before it.

    Pieces keep their escapes. One that equals `null` is null.
    """

    cdef Column rows
    cdef Buffer marks  # A bit for each byte of the rows that is a delimiter or an escape.
    cdef uint8_t delimiter
    cdef bytes null

    def __cinit__(self, Column rows not None, uint8_t delimiter, escape, bytes null not None):
        cdef Buffer text = rows.buffer
        self.rows, self.delimiter, self.null = rows, delimiter, null
        self.marks = sized_buffer(8 * (text.size // 64 + 1))
        choose_scanner(True).mark_either(
            text.data, text.size, delimiter, escape or delimiter, <uint64_t*>self.marks.data
        )

    def cells(self, list places not None, bint last_takes_rest=False):
        """Returns an array for each of these places in a row, and how many rows lack each.

        With `last_takes_rest`, the last of the places runs to the end of the row.
        """
        cdef size_t count = self.rows.count, width = max(places, default=-1) + 1
        cdef size_t row, place, at, end, stop
        cdef Buffer storage = sized_buffer(sizeof(Span) * width * count)
        cdef Span* spans = <Span*>storage.data
        with nogil:
            for row in range(count):
                at, end = self.rows.spans[row].start, span_end(self.rows.spans[row])
                for place in range(width):
                    if at > end:
                        spans[place * count + row] = Span(UINT32_MAX, 0)
                        continue
                    stop = end if last_takes_rest and place == width - 1 else self.find(at, end)
                    spans[place * count + row] = Span(at, stop - at)
                    at = stop + 1
        arrays, lacking = [], []
        for place in places:
            array, absent = self.strings(spans + place * count, count)
            arrays.append(array)
            lacking.append(absent)
        return arrays, lacking

    def items(self):
        """Returns the offsets of a list for each row, and the items. An empty row has none."""
        cdef Buffer spans = new_buffer(sizeof(Span) * (self.rows.count + 1))
        cdef Buffer offsets = sized_buffer(sizeof(int32_t) * (self.rows.count + 1))
        cdef int32_t* ends = <int32_t*>offsets.data
        cdef size_t row, at, end, stop
        ends[0] = 0
        for row in range(self.rows.count):
            at, end = self.rows.spans[row].start, span_end(self.rows.spans[row])
            while at <= end and self.rows.spans[row].size:
                stop = self.find(at, end)
                add_span(spans, at, stop - at)
                at = stop + 1
            ends[row + 1] = spans.size // sizeof(Span)
        items, _ = self.strings(<Span*>spans.data, ends[self.rows.count])
        return new_array(INT32, self.rows.count + 1, None, [offsets]), items

    cdef inline size_t find(self, size_t at, size_t end) noexcept nogil:
        """The offset of the next delimiter, or `end`."""
        cdef uint64_t word
        while at < end:
            word = (<uint64_t*>self.marks.data)[at >> 6] >> (at & 63)
            if not word:
                at = (at | 63) + 1
                continue
            at += trailing_zeros(word)
            if at < end and self.rows.buffer.data[at] == self.delimiter:
                return at
            at += 2
        return end

    cdef tuple strings(self, const Span* spans, size_t count):
        """Copies spans into an array. Also counts those that start at UINT32_MAX: absent cells."""
        cdef size_t row, size = 0, absent = 0, nulls = 0, null_size = len(self.null)
        cdef const char* null = self.null
        cdef const uint8_t* text = self.rows.buffer.data
        for row in range(count):
            size += spans[row].size
        cdef Buffer content = sized_buffer(size), validity = all_valid(count)
        cdef Buffer offsets = sized_buffer(sizeof(int32_t) * (count + 1))
        cdef int32_t* ends = <int32_t*>offsets.data
        cdef Span span
        ends[0] = size = 0
        with nogil:
            for row in range(count):
                span = spans[row]
                if span.start == UINT32_MAX or (
                    span.size == null_size and not memcmp(text + span.start, null, null_size)
                ):
                    clear_bit(validity.data, row)
                    nulls += 1
                    absent += span.start == UINT32_MAX
                else:
                    copy_forward(content.data + size, text + span.start, span.size)
                    size += span.size
                ends[row + 1] = size
        return new_array(STRING, count, validity if nulls else None, [offsets, content]), absent


def unescaped(texts, uint8_t escape):
    """Drops each escape, and keeps the byte after it. There, n and r stand for line ends."""
    cdef Vector rows = view(texts)
    cdef TextBuilder out = TextBuilder(rows.count)
    cdef TextSpan text
    cdef uint8_t byte
    cdef size_t row
    for row in range(rows.count):
        text = text_at(&rows, row)
        while text.at < text.end:
            byte = text.at[0]
            if byte == escape and text.at + 1 < text.end:
                text.at += 1
                byte = c"\n" if text.at[0] == c"n" else c"\r" if text.at[0] == c"r" else text.at[0]
            append_byte(out.data, byte)
            text.at += 1
        out.end_row(not is_null(&rows, row))
    return out.finish()


def unpadded(texts):
    """Returns which strings have no blank at either end, or None if none has one."""
    cdef Vector rows = view(texts)
    cdef Buffer bits = all_valid(rows.count)
    cdef bint found = False
    cdef TextSpan text
    cdef size_t row
    for row in range(rows.count):
        text = text_at(&rows, row)
        if text.at < text.end and (text.at[0] <= c" " or (text.end - 1)[0] <= c" "):
            clear_bit(bits.data, row)
            found = True
    return new_array(BOOLEAN, rows.count, None, [bits]) if found else None


def csv_cells(Column lines not None, list places, uint8_t separator, uint8_t quote, uint8_t escape):
    """As `Splitter.cells`, by OpenCSV's rules. A cell whose quote is never closed is absent."""
    cdef size_t row, place, width = max(places, default=-1) + 1
    cdef list builders = [TextBuilder(lines.count) for _ in range(width)]
    cdef list lacking = [0 for _ in range(width)]
    cdef TextBuilder out
    cdef TextSpan line
    cdef const uint8_t* first
    cdef bint present
    for row in range(lines.count):
        first = row_at(lines, row)
        line = TextSpan(first, first + lines.spans[row].size)
        for place in range(width):
            out = builders[place]
            present = first < line.end and line.at <= line.end
            if not (present and read_csv_cell(out.data, &line, first, separator, quote, escape)):
                present = False
                lacking[place] += 1
            out.end_row(present)
    return [(<TextBuilder>builders[n]).finish() for n in places], [lacking[n] for n in places]


cdef bint read_csv_cell(
    Buffer out, TextSpan* line, const uint8_t* first, uint8_t separator, uint8_t quote,
    uint8_t escape,
) except -1:
    """Appends a cell's content, and moves past its separator. False if its quote is left open."""
    cdef size_t start = out.size
    cdef bint quoted = False, begun = False, only_blanks = True, can_escape
    cdef const uint8_t* at = line.at
    while at < line.end and (quoted or at[0] != separator):
        can_escape = (quoted or begun) and at + 1 < line.end
        if at[0] != escape and at[0] != quote:
            append_byte(out, at[0])
            begun, only_blanks = True, only_blanks and at[0] in b" \t"
        elif can_escape and (at[1] == quote or at[1] == at[0]):
            at += 1
            append_byte(out, at[0])
            only_blanks = False
        elif at[0] == quote:
            # Away from a separator, a quote is kept as text, unless only blanks come before it.
            if at > first + 2 and at + 1 < line.end and separator not in ((at - 1)[0], at[1]):
                if only_blanks and out.size > start:
                    out.size = start
                else:
                    append_byte(out, quote)
                    only_blanks = False
            quoted, begun = not quoted, not begun
        at += 1
    line.at = at + 1
    if quoted:
        out.size = start
    return not quoted
