"""Rewrites a JSON document as JSON Lines, a block of text at a time.

The rows of a document are the elements of its arrays, or else the objects that stand one after
another. Only strings and brackets are followed here. The parser checks the rest of each row.
"""

cimport cython
from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, new_buffer, reserve


class MalformedDocument(Exception):
    """The arguments are the line and the problem."""


class MissingArray(Exception):
    """An object has no array where one was expected. The argument is the line on which it ends."""


cdef enum:
    LONGEST_KEY = 4096


cdef enum Document:
    UNKNOWN
    ARRAYS
    OBJECTS


@cython.final
cdef class RowFinder:
    """Within a row, each line end becomes a tab, and any other white space a space.

    The tabs before a place in a row therefore tell the line that it came from.
    """

    cdef Document document
    cdef Buffer rows  # holds only the row that is not finished, between calls
    cdef size_t line  # counted from 0
    cdef size_t row_line
    cdef size_t depth  # of the brackets that are open within the row
    cdef bint in_array, in_row, in_string, escaped, after_cr

    def __cinit__(self):
        self.rows = new_buffer(0)

    @property
    def unfinished_bytes(self):
        return self.rows.size

    def feed(self, const uint8_t[::1] text):
        """Returns the rows that end in this text, and the line, from 0, on which each starts."""
        cdef Buffer rows = self.rows
        cdef size_t at = 0, whole = 0, size = text.shape[0]
        lines = []
        while at < size:
            if not self.in_row:
                at += self.between_rows(text[at])
                continue
            at += self.copy_row(&text[at], size - at)
            if not self.in_row:
                lines.append(self.row_line)
                whole = rows.size
        if not whole:
            return new_buffer(0), lines
        self.rows = Buffer(memoryview(rows)[whole:])
        rows.size = whole
        return rows, lines

    def finish(self):
        """Raises MalformedDocument if the text ended too early."""
        if self.in_row:
            raise MalformedDocument(self.row_line, "the file ends within the row that starts here")
        if self.in_array:
            raise MalformedDocument(self.line, "the file ends before its array is closed")

    cdef int between_rows(self, uint8_t byte) except -1:
        """Returns 0 if the byte starts a row, and 1 if it is used up."""
        if is_space(byte):
            self.line += self.ends_line(byte)
            return 1
        self.after_cr = False
        if byte == c",":
            return 1
        if byte == c"]" and self.in_array:
            self.in_array = False
            return 1
        if not self.in_array:
            if byte == c"[" and self.document != OBJECTS:
                self.document, self.in_array = ARRAYS, True
                return 1
            if byte != c"{" or self.document == ARRAYS:
                raise MalformedDocument(self.line, "other text follows the JSON")
            self.document = OBJECTS
        self.in_row, self.row_line = True, self.line
        return 0

    cdef Py_ssize_t copy_row(self, const uint8_t* text, size_t size) except -1:
        """Copies up to the end of the row or of the text. Returns the bytes that it used."""
        cdef uint8_t* start = reserve(self.rows, size + 1)
        cdef uint8_t* out = start
        cdef size_t at = 0, depth = self.depth
        cdef bint in_string = self.in_string, escaped = self.escaped, ended = False
        cdef uint8_t byte
        while at < size and not ended:
            byte = text[at]
            if in_string:
                if byte == c"\n" or byte == c"\r":
                    raise MalformedDocument(self.line, "a string is not closed on this line")
                in_string = escaped or byte != c'"'
                escaped = byte == c"\\" and not escaped
            elif is_space(byte):
                byte = c"\t" if self.ends_line(byte) else c" "
                self.line += byte == c"\t"
            else:
                self.after_cr = False
                if byte == c'"':
                    in_string = True
                elif byte == c"{" or byte == c"[":
                    depth += 1
                elif not depth and (byte == c"," or byte == c"]"):
                    ended = True
                    break
                elif depth and (byte == c"}" or byte == c"]"):
                    depth -= 1
                    ended = not depth
            out[0] = byte
            out += 1
            at += 1
        if ended:
            out[0] = c"\n"
        self.rows.size += out - start + ended
        self.in_row, self.depth, self.in_string, self.escaped = not ended, depth, in_string, escaped
        return at

    cdef inline bint ends_line(self, uint8_t space) noexcept:
        """CRLF counts once."""
        cdef bint ends = space == c"\r" or (space == c"\n" and not self.after_cr)
        self.after_cr = space == c"\r"
        return ends


@cython.final
cdef class ArrayFinder:
    """Passes on the array that each top-level object has under some keys, one within another.

    Of all other text it keeps only the line ends, so that rows keep their line numbers.
    """

    cdef list path  # for each level, the ways in which its key may be written
    cdef bytearray string  # the start of the last string, which is a key if a colon follows
    cdef size_t depth, line
    cdef size_t matched  # how many keys of the path lead to this place
    cdef bint in_string, escaped, in_array, found

    def __cinit__(self, list path):
        self.path, self.string = path, bytearray()

    def feed(self, const uint8_t[::1] text):
        """Returns what is kept of this text."""
        cdef Buffer kept = new_buffer(0)
        cdef uint8_t* out = reserve(kept, text.shape[0] + 1)
        cdef size_t at, levels = len(self.path)
        cdef uint8_t byte
        cdef bint was_in_array
        for at in range(<size_t>text.shape[0]):
            byte, was_in_array = text[at], self.in_array
            self.line += byte == c"\n"
            if self.in_string:
                self.in_string = self.escaped or byte != c'"'
                self.escaped = byte == c"\\" and not self.escaped
                if self.in_string and not was_in_array and len(self.string) < LONGEST_KEY:
                    self.string.append(byte)
            elif byte == c'"':
                self.in_string = True
                if not was_in_array:
                    self.string = bytearray()
            elif byte == c"{" or byte == c"[":
                if byte == c"[" and self.depth == self.matched == levels:
                    self.in_array = self.found = True
                self.depth += 1
            elif byte == c"}" or byte == c"]":
                self.close(levels)
            elif byte == c"," and self.depth and self.depth == self.matched:
                self.matched -= 1
            elif byte == c":" and self.depth == self.matched + 1 and self.depth <= levels:
                self.matched += self.string in self.path[self.matched]
            if was_in_array or self.in_array or byte == c"\n" or byte == c"\r":
                out[kept.size] = byte
                kept.size += 1
        return kept

    def finish(self):
        """Raises MalformedDocument if the text ended too early."""
        if self.depth:
            raise MalformedDocument(self.line, "the file ends before its object is closed")

    cdef int close(self, size_t levels) except -1:
        if not self.depth:
            raise MalformedDocument(self.line, "other text follows the JSON")
        self.depth -= 1
        self.matched = min(self.matched, self.depth)
        self.in_array &= self.depth > levels
        if not self.depth:
            if not self.found:
                raise MissingArray(self.line)
            self.found = False
        return 0


cdef inline bint is_space(uint8_t byte) noexcept:
    return byte <= c" " and (byte == c" " or byte == c"\n" or byte == c"\r" or byte == c"\t")
