"""Finds the pages of a Parquet column chunk, which pyarrow does not expose, and decompresses them.

Each page follows its header, which is a struct in Thrift's compact protocol.
"""

cimport cython
from libc.stdint cimport INT32_MAX, uint32_t, uint64_t
from libc.string cimport memmove

from mrfast.frames.formats.parquet.runs cimport Cursor, read_unsigned
from mrfast.frames.formats.parquet.snappy cimport decompress
from mrfast.kernels.memory.buffer cimport append, new_buffer, reserve

import zlib

import pyarrow as pa

CODECS = {"GZIP": "gzip", "ZSTD": "zstd", "BROTLI": "brotli"}


cdef enum:
    USUAL_HEADER = 256
    LARGEST_HEADER = 16 << 20  # Statistics can hold two whole values.
    DEEPEST_STRUCT = 8
    # Thrift's types.
    TRUE = 1
    FALSE = 2
    BYTE = 3
    I16 = 4
    I64 = 6
    DOUBLE = 7
    BINARY = 8
    STRUCT = 12
    # The fields of a PageHeader that hold the details of each kind of page.
    OF_DATA = 5
    OF_DICTIONARY = 7
    OF_DATA_V2 = 8


class DamagedPageError(ValueError):
    """A page does not follow the format."""


@cython.final
cdef class Page:
    """What a page's header says. Its stored bytes begin at `start` in the file."""

    @property
    def is_dictionary(self):
        return self.kind == DICTIONARY_PAGE

    @property
    def is_coded(self):
        """Whether its values are positions in the dictionary."""
        return self.encoding == PLAIN_DICTIONARY or self.encoding == RLE_DICTIONARY

    @property
    def is_version_2(self):
        return self.kind == DATA_PAGE_V2


@cython.final
cdef class PageReader:
    """Reads one column chunk of an open file, at least `read_ahead` bytes at a time."""

    def __init__(self, source, chunk, int64_t read_ahead):
        self.source, self.compression, self.read_ahead = source, chunk.compression, read_ahead
        first = chunk.data_page_offset
        self.position = min(chunk.dictionary_page_offset or first, first)
        self.end = self.position + chunk.total_compressed_size
        self.window, self.has_words = new_buffer(0), chunk.physical_type == "INT64"

    cpdef Page next_page(self):
        """The header of the next data or dictionary page, or None at the end of the chunk."""
        cdef Page page
        cdef Cursor cursor
        cdef int64_t available, wanted = USUAL_HEADER
        while 0 < self.position < self.end:
            available = self.fetch(self.position, min(wanted, self.end - self.position))
            cursor.end = self.window.data + self.window.size
            cursor.at = cursor.end - available
            page = Page.__new__(Page)
            page.kind, page.size, page.stored_size, page.value_count = -1, -1, -1, -1
            page.is_compressed = True
            if not read_struct(&cursor, page, 0, 0):
                if available < wanted or available >= LARGEST_HEADER:
                    raise DamagedPageError("the header of a page cannot be read")
                wanted = 4 * available
                continue
            page.start = self.position + available - (cursor.end - cursor.at)
            if not (0 <= page.size <= INT32_MAX and 0 <= page.stored_size <= INT32_MAX):
                raise DamagedPageError("a page has no valid size")
            self.position = page.start + page.stored_size
            if page.kind in (DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2):
                check_counts(page)
                return page
        return None

    cpdef append_content(self, Page page, Buffer out):
        """Decompresses a page onto the end of `out`."""
        cdef const uint8_t* stored = self.stored(page.start, page.stored_size)
        cdef Buffer window = self.window
        if page.stored_size > self.read_ahead:
            # Each column of a scan has a reader, so none of them keeps a large page's stored bytes.
            self.window = Buffer(memoryview(window)[stored - window.data + page.stored_size:])
            self.window_start = page.start + page.stored_size
        if page.has_checksum:
            with memoryview(window)[stored - window.data:] as rest:
                if zlib.crc32(rest[:page.stored_size]) != <uint32_t>page.checksum:
                    raise DamagedPageError("could not verify page integrity: its checksum is wrong")
        if self.compression == "UNCOMPRESSED" or not page.is_compressed:
            if page.stored_size != page.size:
                raise DamagedPageError("an uncompressed page has two sizes")
            append(out, stored, page.stored_size)
            return
        # The second version of data pages leaves the levels uncompressed.
        cdef size_t levels = page.repetition_bytes + page.definition_bytes
        cdef size_t size = page.size - levels, stored_size = page.stored_size - levels
        append(out, stored, levels)
        stored += levels
        if not size:
            return
        if self.compression == "SNAPPY":
            if not decompress(stored, stored_size, reserve(out, size), size, self.has_words):
                raise DamagedPageError("a page is not valid Snappy")
            out.size += size
            return
        codec = CODECS.get(self.compression, "lz4_raw")
        try:
            out.extend(pa.decompress(pa.foreign_buffer(<size_t>stored, stored_size), size, codec))
        except OSError as error:
            raise DamagedPageError(str(error)) from None

    cdef const uint8_t* stored(self, int64_t start, int64_t size) except NULL:
        """Points at so many bytes of the file, until the next call."""
        if self.fetch(start, size) < size:
            raise DamagedPageError("a page goes on past the end of the file")
        return self.window.data + (start - self.window_start)

    cdef int64_t fetch(self, int64_t start, int64_t size) except -1:
        """Brings a range of the file into the window. Returns how much it has from `start` on."""
        cdef int64_t kept = self.window_start + <int64_t>self.window.size - start
        if start < self.window_start or kept < 0:
            kept = 0
        if kept and kept >= size:
            return kept
        memmove(self.window.data, self.window.data + self.window.size - kept, kept)
        self.window_start, self.window.size = start, kept
        self.source.seek(start + kept)
        # The next header comes along with each page.
        size = max(size, min(max(size + USUAL_HEADER, self.read_ahead), self.end - start))
        self.window.fill(self.source.readinto, size - kept)
        return self.window.size


cdef int check_counts(Page page) except -1:
    cdef int64_t most = min(page.size, page.stored_size)
    if not (
        0 <= page.value_count <= INT32_MAX
        and 0 <= page.repetition_bytes <= most
        and 0 <= page.definition_bytes <= most - page.repetition_bytes
    ):
        raise DamagedPageError("the counts in a page's header are not valid")
    return 0


cdef bint read_struct(Cursor* cursor, Page page, int64_t parent, int depth) noexcept:
    """Reads the header, or the struct in its field `parent`. Returns False if it is cut short."""
    cdef int64_t value, field = 0
    cdef uint64_t skipped
    cdef uint8_t tag, kind
    while cursor.at < cursor.end and depth < DEEPEST_STRUCT:
        tag = cursor.at[0]
        cursor.at += 1
        if not tag:
            return True
        kind, skipped = tag & 15, 0
        field = field + (tag >> 4) if tag >> 4 else <short>read_signed(cursor)
        if kind == STRUCT:
            if not read_struct(cursor, page, -1 if depth else field, depth + 1):
                return False
        elif kind == TRUE or kind == FALSE or I16 <= kind <= I64:
            value = kind == TRUE if kind <= FALSE else read_signed(cursor)
            set_field(page, parent, field, value)
        elif kind == BINARY:
            skipped = read_unsigned(cursor)
        elif kind == BYTE or kind == DOUBLE:
            skipped = 1 if kind == BYTE else 8
        else:
            return False
        if skipped > <uint64_t>(cursor.end - cursor.at):
            return False
        cursor.at += skipped
    return False


cdef void set_field(Page page, int64_t parent, int64_t field, int64_t value) noexcept:
    """The numbers are those of the fields in parquet.thrift."""
    if not parent:
        if field == 1:
            page.kind = value
        elif field == 2:
            page.size = value
        elif field == 3:
            page.stored_size = value
        elif field == 4:
            page.checksum, page.has_checksum = value, True
    elif parent == OF_DATA or parent == OF_DICTIONARY:
        if field == 1:
            page.value_count = value
        elif field == 2:
            page.encoding = value
        elif field == 3:
            page.level_encoding = value
    elif parent == OF_DATA_V2:
        if field == 1:
            page.value_count = value
        elif field == 4:
            page.encoding = value
        elif field == 5:
            page.definition_bytes = value
        elif field == 6:
            page.repetition_bytes = value
        elif field == 7:
            page.is_compressed = value


cdef int64_t read_signed(Cursor* cursor) noexcept:
    cdef uint64_t zigzag = read_unsigned(cursor)
    return <int64_t>(zigzag >> 1) ^ -<int64_t>(zigzag & 1)
