"""Decodes a flat Parquet column, and makes Arrow arrays of only the rows that are asked for.

The decoder moves a window over the rows of a column chunk. It holds a table of entries: one for
null, then those of the dictionary, then the window's plain values. Each row of the window has a
code, which is the number of its entry. A filter can thus test a dictionary in place of the rows,
and the values of the rows that it drops are never copied.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from mrfast.frames.formats.parquet.page_reader cimport (
    DATA_PAGE_V2, DICTIONARY_PAGE, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, Page, PageReader,
)
from mrfast.frames.formats.parquet.runs cimport Cursor, Runs, has_values, read_runs, runs_in
from mrfast.frames.kernels.vectors cimport (
    Vector, bit_at, int128, is_null, new_array, sized_buffer, view,
)
from mrfast.kernels.memory.buffer cimport Buffer, advance, append, new_buffer
from mrfast.kernels.memory.column cimport Indices, Span, new_indices
from mrfast.kernels.memory.raw cimport copy_forward, load64, swap_bytes

import pyarrow as pa

from mrfast.errors import InputError
from mrfast.frames.formats.parquet.page_reader import DamagedPageError


cdef enum:
    NULL_CODE = -1
    NULL_ENTRY_BYTES = 16  # Zeros, which stand before entry 0.
    SHORT_STRING = 24


ctypedef fused Stored:
    int32_t
    int64_t


ctypedef fused Value:
    uint8_t
    uint16_t
    int32_t
    int64_t
    int128


ctypedef fused Offset:
    int32_t
    int64_t


@cython.final
cdef class ColumnDecoder:
    """The `LazyColumn` of one chunk. `column` is its ColumnSchema, and `kind` its Arrow type.

    `place` names the file, for errors.
    """

    cdef PageReader pages
    cdef object kind, place
    cdef size_t stored_width  # 0 for strings
    cdef size_t width  # of an Arrow value or, for strings, of an offset
    cdef bint is_optional, is_big_endian

    cdef Buffer entries
    cdef Buffer spans  # For strings: where each entry lies in `entries`.
    cdef size_t entry_count, dictionary_count, dictionary_end, longest
    cdef Page dictionary_page  # It is decompressed only when a row needs it.
    cdef object decoded_dictionary

    cdef Buffer content  # of the current page
    cdef size_t page_rows  # that are still to be decoded
    cdef bint page_is_coded
    cdef Runs levels, page_codes
    cdef Cursor plain

    cdef Indices codes
    cdef size_t rows, rows_to_skip
    cdef bint is_loaded, has_nulls, has_coded_rows

    def __init__(self, PageReader pages not None, column, kind, place):
        self.pages, self.kind, self.place = pages, kind, place
        self.is_optional, physical = column.max_definition_level, column.physical_type
        self.is_big_endian = physical == "FIXED_LEN_BYTE_ARRAY"
        if physical == "BYTE_ARRAY":
            self.width = 8 if kind in (pa.large_string(), pa.large_binary()) else 4
        elif self.is_big_endian:
            self.stored_width, self.width = column.length, kind.byte_width
        else:
            self.stored_width = 4 if physical in ("INT32", "FLOAT") else 8
            self.width = kind.byte_width
        self.entries, self.spans = Buffer(bytes(NULL_ENTRY_BYTES)), Buffer(bytes(sizeof(Span)))
        self.dictionary_end, self.content = self.entries.size, new_buffer(0)

    def advance(self, size_t rows):
        """Moves the window to the next so many rows. They are decoded when they are first used."""
        if not self.is_loaded:
            self.rows_to_skip += self.rows
        self.rows, self.is_loaded = rows, False

    def size_of(self, Indices rows, size_t start, size_t stop):
        """The bytes that `take` makes, or a few more for each short string."""
        if self.stored_width:
            return (stop - start) * self.width
        self.load()
        if self.longest <= SHORT_STRING:
            return (stop - start) * (self.width + self.longest)
        cdef const Span* spans = <const Span*>self.spans.data - NULL_CODE
        cdef const int32_t* codes = <const int32_t*>self.codes.at
        cdef const uint32_t* among = NULL if rows is None else rows.at
        cdef size_t index, total = (stop - start) * self.width
        for index in range(start, stop):
            total += spans[codes[among[index] if among else index]].size
        return total

    def take(self, Indices rows, size_t start, size_t stop):
        """An array of the values at `rows[start:stop]`. If `rows` is None, it is every row."""
        self.load()
        cdef size_t index, count = stop - start
        cdef const uint32_t* codes = self.codes.at
        if rows is None:
            is_in_order = not (self.has_nulls or self.has_coded_rows)
            return self.array(<const int32_t*>codes + start, count, self.has_nulls, is_in_order)
        cdef Indices chosen = new_indices(count)
        cdef const uint32_t* source = rows.at + start
        cdef uint32_t* out = chosen.at
        for index in range(count):
            out[index] = codes[source[index]]
        return self.array(<const int32_t*>out, count, self.has_nulls, False)

    def dictionary(self, size_t most):
        """The values that the window's rows can have, if there are at most `most`; else None.

        It is the same object for each window. It ends with a null.
        """
        self.load()
        if self.entry_count > self.dictionary_count or self.dictionary_count >= most:
            return None
        cdef Indices codes
        cdef size_t code
        if self.decoded_dictionary is None:
            codes = new_indices(self.dictionary_count + 1)
            for code in range(self.dictionary_count):
                codes.at[code] = code
            codes.at[self.dictionary_count] = <uint32_t>NULL_CODE
            self.decoded_dictionary = self.array(<int32_t*>codes.at, codes.count, True, False)
        return self.decoded_dictionary

    def rows_marked(self, marks, Indices rows):
        """Those of `rows` whose values are marked true, given a mark for each of `dictionary`."""
        cdef Vector mask = view(marks)
        if mask.count != self.dictionary_count + 1:
            raise ValueError("there must be a mark for each entry of the dictionary")
        cdef Buffer flags = sized_buffer(mask.count)
        cdef size_t index, found = 0, count = self.rows if rows is None else rows.count
        for index in range(mask.count):
            flags.data[(index + 1) % mask.count] = (
                bit_at(mask.values, mask.first_bit + index) and not is_null(&mask, index)
            )
        cdef Indices marked = new_indices(count + 1)
        cdef const uint8_t* is_marked = flags.data - NULL_CODE
        cdef const int32_t* codes = <const int32_t*>self.codes.at
        cdef const uint32_t* among = NULL if rows is None else rows.at
        cdef uint32_t* out = marked.at
        cdef uint32_t row
        for index in range(count):
            row = among[index] if among else index
            out[found] = row
            found += is_marked[codes[row]]
        marked.count = found
        return marked

    # From pages to codes

    cdef int load(self) except -1:
        if self.is_loaded:
            return 0
        try:
            self.skip()
            self.start_window(self.rows)
            self.decode_window(self.rows)
        except DamagedPageError as error:
            raise InputError(f"{self.place} is not Parquet, or is damaged: {error}") from None
        self.is_loaded = True
        return 0

    cdef int skip(self) except -1:
        """Passes over the windows that nobody used. Whole pages of them are not even read."""
        cdef Page page
        cdef size_t count
        while self.rows_to_skip:
            if not self.page_rows:
                page = self.next_data_page()
                if <size_t>page.value_count <= self.rows_to_skip:
                    self.rows_to_skip -= page.value_count
                    continue
                self.open_page(page)
            count = min(self.rows_to_skip, self.page_rows, self.rows)
            self.start_window(count)
            self.decode_window(count)
            self.rows_to_skip -= count
        return 0

    cdef int start_window(self, size_t rows) except -1:
        if self.codes is None or self.codes.count < rows:
            self.codes = new_indices(rows)
        self.entry_count, self.entries.size = self.dictionary_count, self.dictionary_end
        self.spans.size = sizeof(Span) * (1 + (0 if self.stored_width else self.entry_count))
        self.has_nulls = self.has_coded_rows = False
        return 0

    cdef int decode_window(self, size_t rows) except -1:
        cdef size_t count, done = 0
        while done < rows:
            if not self.page_rows:
                self.open_page(self.next_data_page())
            count = min(rows - done, self.page_rows)
            self.decode_rows(self.codes.at + done, count)
            self.page_rows -= count
            done += count
        return 0

    cdef Page next_data_page(self):
        cdef Page page
        while True:
            page = self.pages.next_page()
            if page is None:
                raise DamagedPageError("a column has fewer values than its row group has rows")
            if page.kind != DICTIONARY_PAGE:
                return page
            if self.dictionary_page is not None or self.entry_count:
                raise DamagedPageError("a dictionary is not the first page of its column")
            self.dictionary_page = page

    cdef int open_page(self, Page page) except -1:
        self.page_is_coded = page.encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY)
        if not (self.page_is_coded or page.encoding == PLAIN):
            raise DamagedPageError("a page has an encoding that the footer does not list")
        if self.dictionary_page is not None:
            self.read_dictionary()
        self.content.size = 0
        self.pages.append_content(page, self.content)
        cdef const uint8_t* at = self.content.data + page.repetition_bytes
        cdef const uint8_t* end = self.content.data + self.content.size
        cdef int64_t level_bytes = page.definition_bytes
        if self.is_optional and page.kind != DATA_PAGE_V2:
            if page.level_encoding != RLE:
                raise DamagedPageError("a page has an encoding that the footer does not list")
            at, level_bytes = at + 4, <uint32_t>load64(at)
        if level_bytes > end - at:
            raise DamagedPageError("a page is shorter than its levels")
        self.levels = runs_in(at, at + level_bytes, 1)
        at += level_bytes
        self.plain, self.page_codes = Cursor(at, end), runs_in(end, end, 0)
        if self.page_is_coded and at < end:
            if at[0] > 32:
                raise DamagedPageError("a page's codes are wider than 32 bits")
            self.page_codes = runs_in(at + 1, end, at[0])
        self.page_rows = page.value_count
        return 0

    cdef int read_dictionary(self) except -1:
        """Makes its values the first entries, which stay for all windows."""
        cdef Page page = self.dictionary_page
        if page.encoding not in (PLAIN, PLAIN_DICTIONARY):
            raise DamagedPageError("a dictionary has an unknown encoding")
        cdef size_t start = self.entries.size
        self.pages.append_content(page, self.entries)
        cdef const uint8_t* data = self.entries.data
        cdef Cursor values = Cursor(data + start, data + self.entries.size)
        self.entries.size = start + self.measure(values, page.value_count, start)
        self.dictionary_count, self.dictionary_end = self.entry_count, self.entries.size
        self.dictionary_page = self.decoded_dictionary = None
        return 0

    cdef int64_t measure(self, Cursor values, size_t count, size_t start) except -1:
        """Counts plain values as entries that will lie from `start` on. Returns their size."""
        cdef size_t index, size, at = 0, longest = self.longest, available = values.end - values.at
        if count * (self.stored_width or 4) > available:
            raise DamagedPageError("a page has fewer values than its header says")
        self.entry_count += count
        if self.stored_width:
            return count * self.stored_width
        cdef Span* spans = <Span*>advance(self.spans, count * sizeof(Span))
        for index in range(count):
            size = <uint32_t>load64(values.at + at)
            spans[index] = Span(start + at + 4, size)
            at, longest = at + 4 + size, max(longest, size)
            if at > available:
                raise DamagedPageError("a string goes on past the end of its page")
        self.longest = longest
        if start + at > INT32_MAX:
            raise DamagedPageError("a column is larger than the footer says")
        return at

    cdef int decode_rows(self, uint32_t* codes, size_t count) except -1:
        """Finds the codes of the next rows of the current page."""
        if self.is_optional:
            if not (has_values(&self.levels) and begins_without_nulls(&self.levels, count)):
                return self.decode_with_nulls(codes, count)
            self.levels.left -= count
        return self.decode_values(codes, count)

    cdef int decode_with_nulls(self, uint32_t* codes, size_t count) except -1:
        cdef size_t row, present = 0
        if not read_runs(&self.levels, codes, count):
            raise DamagedPageError("a page has fewer levels than its header says")
        for row in range(count):
            present += codes[row] != 0
        cdef Indices dense = new_indices(present + 1)
        cdef const uint32_t* next_code = dense.at
        cdef uint32_t is_present
        self.decode_values(dense.at, present)
        dense.at[present] = 0
        for row in range(count):
            is_present = codes[row] != 0
            codes[row] = next_code[0] | (is_present - 1)  # That is NULL_CODE for a null.
            next_code += is_present
        self.has_nulls |= present < count
        return 0

    cdef int decode_values(self, uint32_t* codes, size_t count) except -1:
        cdef size_t index, size
        cdef uint32_t first = self.entry_count, limit = self.dictionary_count, unknown = 0
        if self.page_is_coded:
            if not read_runs(&self.page_codes, codes, count):
                raise DamagedPageError("a page has fewer values than its header says")
            for index in range(count):
                unknown |= codes[index] >= limit
            if unknown:
                raise DamagedPageError("a code is not in its dictionary")
            self.has_coded_rows = True
            return 0
        size = self.measure(self.plain, count, self.entries.size)
        append(self.entries, self.plain.at, size)
        self.plain.at += size
        for index in range(count):
            codes[index] = first + <uint32_t>index
        return 0

    # From codes to Arrow

    cdef object array(self, const int32_t* codes, size_t count, bint has_nulls, bint is_in_order):
        """The entries that have these codes. If `is_in_order`, they are consecutive."""
        cdef Buffer validity = validity_of(codes, count) if has_nulls else None
        cdef const Span* spans = <const Span*>self.spans.data - NULL_CODE
        if self.stored_width:
            buffers = [self.numbers(codes, count, is_in_order)]
        elif self.width == 4:
            buffers = strings(<int32_t>0, self.entries.data, spans, codes, count)
        else:
            buffers = strings(<int64_t>0, self.entries.data, spans, codes, count)
        return new_array(self.kind, count, validity, buffers)

    cdef Buffer numbers(self, const int32_t* codes, size_t count, bint is_in_order):
        cdef Buffer values = sized_buffer(count * self.width)
        cdef const uint8_t* entries = self.entries.data + NULL_ENTRY_BYTES
        if self.is_big_endian:
            copy_big_endian(<int128*>values.data, entries, self.stored_width, codes, count)
        elif is_in_order and count and self.width == self.stored_width:
            memcpy(values.data, entries + codes[0] * self.width, values.size)
        elif self.stored_width == 4:
            copy_as(self.width, values.data, <const int32_t*>entries, codes, count)
        else:
            copy_as(self.width, values.data, <const int64_t*>entries, codes, count)
        return values


cdef inline bint begins_without_nulls(const Runs* levels, size_t count) noexcept nogil:
    return not levels.packed and levels.repeated and levels.left >= count


cdef Buffer validity_of(const int32_t* codes, size_t count):
    cdef Buffer bits = sized_buffer((count + 7) // 8)
    cdef uint8_t* out = bits.data
    cdef size_t byte, bit
    cdef uint8_t flags
    for byte in range(bits.size):
        flags = 0
        for bit in range(8):  # The last byte reads into the padding.
            flags |= (codes[8 * byte + bit] != NULL_CODE) << bit
        out[byte] = flags
    return bits


cdef void copy_as(
    size_t width, uint8_t* out, const Stored* entries, const int32_t* codes, size_t count
) noexcept nogil:
    """Copies entries to values of `width` bytes. Floats are copied as integers of their width."""
    if width == 1:
        copy_entries(out, entries, codes, count)
    elif width == 2:
        copy_entries(<uint16_t*>out, entries, codes, count)
    elif width == 4:
        copy_entries(<int32_t*>out, entries, codes, count)
    elif width == 8:
        copy_entries(<int64_t*>out, entries, codes, count)
    else:
        copy_entries(<int128*>out, entries, codes, count)


cdef inline void copy_entries(
    Value* out, const Stored* entries, const int32_t* codes, size_t count
) noexcept nogil:
    cdef size_t index
    for index in range(count):
        out[index] = <Value>entries[codes[index]]


cdef void copy_big_endian(
    int128* out, const uint8_t* entries, int64_t width, const int32_t* codes, size_t count
) noexcept nogil:
    """Copies decimals that are stored in `width` bytes each, most significant first."""
    cdef const uint8_t* entry
    cdef int64_t high
    cdef size_t index
    for index in range(count):
        entry = entries + codes[index] * width
        high = swap_bytes(load64(entry))
        if width <= 8:
            out[index] = high >> 8 * (8 - width)
        else:
            out[index] = <int128>(high >> 8 * (16 - width)) * (<int128>1 << 64)
            out[index] |= swap_bytes(load64(entry + width - 8))


cdef list strings(
    Offset end, const uint8_t* entries, const Span* spans, const int32_t* codes, size_t count
):
    """Returns the offsets, which begin with `end`, and the content."""
    cdef Buffer offsets = sized_buffer(sizeof(Offset) * (count + 1))
    cdef Offset* starts = <Offset*>offsets.data
    cdef size_t index, total = end
    for index in range(count):
        starts[index] = total
        total += spans[codes[index]].size
    if total > INT32_MAX and Offset is int32_t:
        raise OverflowError("these strings are too long for one array")
    starts[count] = total
    cdef Buffer content = sized_buffer(total)
    cdef uint8_t* out = content.data
    cdef Span span
    for index in range(count):
        span = spans[codes[index]]
        copy_forward(out + starts[index], entries + span.start, span.size)
    return [offsets, content]
