"""Arrow columns of flat types to rows of bytes, and back, a column at a time.

A row is its fields end to end. csrc/arrow_fields.h describes a field.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.frames.kernels.flat_columns cimport BOOLEAN, BYTES, FLOAT, SIGNED, UNSIGNED, storage_of
from mrfast.frames.kernels.vectors cimport (
    Vector, all_valid, bit_at, is_null, new_array, sized_buffer, start_of, view,
)
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.column cimport (
    LARGEST_ROW, Column, Span, add_span, column_over, new_column, refuse_row,
)
from mrfast.kernels.memory.raw cimport (
    copy_forward, load64, put_varint, store64, swap_bytes, take_varint,
)

import pyarrow as pa


cdef extern from "arrow_fields.h" nogil:
    ctypedef struct IntegerColumn:
        const uint8_t* values
        const uint8_t* validity
        size_t count
        size_t first_bit
        size_t width
        bint is_signed

    ctypedef struct Reader "FieldReader":
        const uint8_t* data
        uint32_t* cursors
        size_t count
        uint8_t* validity

    enum: FIELD_TAG
    bint is_null_tag(uint8_t tag)
    size_t integer_field_size(uint8_t tag)
    size_t put_integer_field(uint8_t* at, uint64_t bits, uint64_t sign, uint64_t flip)
    void put_integers(
        IntegerColumn column, uint64_t flip, uint8_t null_tag, uint8_t* data, uint32_t* spans
    )
    size_t take_integers(Reader reader, size_t width, uint64_t flip, uint8_t* out)
    size_t take_null(Reader reader, size_t row)
    bint needs_escapes(const uint8_t* data, size_t size)
    uint8_t* put_escaped(uint8_t* at, const uint8_t* data, size_t size)
    uint8_t* take_escaped(const uint8_t** cursor, uint8_t* out, uint64_t flip)


cdef enum:
    LONGEST_WORD_FIELD = 9
    OVERRUN = 16


cdef struct Style:
    int kind
    size_t width
    bint has_offsets
    bint ordered
    uint64_t flip
    uint8_t null_tag


@cython.final
cdef class Field:
    """How one column is encoded.

    An `ordered` field compares with memcmp as its values do. For floats, that means that all NaNs
    are written alike, and so are both zeros.
    """

    cdef object type
    cdef Style style

    def __init__(self, type, bint ordered, bint descending, bint nulls_last):
        cdef int kind = storage_of(type)
        cdef bint has_offsets = type.num_buffers == 3
        cdef bint large = pa.types.is_large_binary(type) or pa.types.is_large_string(type)
        cdef size_t width = (8 if large else 4) if has_offsets else type.bit_width // 8
        self.type = type
        self.style = Style(
            kind, width, has_offsets, ordered, -<uint64_t>descending, -<uint8_t>nulls_last
        )


def encode(list fields not None, list arrays not None, size_t count, mark=None):
    """Encodes arrays as rows of bytes.

    Each array has `count` rows. Integers are written alike whatever their width.

    `mark` is a byte to begin each row with.
    """
    cdef Buffer storage = sized_buffer(len(fields) * sizeof(Vector))
    cdef Vector* vectors = <Vector*>storage.data
    cdef Py_ssize_t index
    for index in range(len(fields)):
        vectors[index] = view(arrays[index])
        if vectors[index].count != count:
            raise ValueError("the columns differ in length")
    cdef list escaped = [
        count and has_escapes((<Field>fields[index]).style, vectors + index)
        for index in range(len(fields))
    ]
    cdef Column rows = blank_rows(fields, vectors, escaped, count, mark is not None)
    if mark is not None:
        put_marks(mark, rows.buffer.data, rows.spans, count)
    for index in range(len(fields)):
        put_column(
            (<Field>fields[index]).style,
            vectors[index],
            escaped[index],
            rows.buffer.data,
            rows.spans,
        )
    return rows


def decode(list fields not None, Column rows not None, bint marked=False):
    """Decodes the rows' first fields, each into an array."""
    cdef Buffer storage = sized_buffer(rows.count * sizeof(uint32_t))
    cdef uint32_t* cursors = <uint32_t*>storage.data
    cdef const Span* spans = rows.spans
    cdef size_t row
    for row in range(rows.count):
        cursors[row] = spans[row].start + marked
    return [take_column(field, rows, cursors) for field in fields]


def leading(list fields not None, Column rows not None):
    """Cuts each row short after these, its first fields."""
    cdef Column parts = new_column(rows.buffer, rows.count)
    cdef Buffer storage = sized_buffer(rows.count * sizeof(uint32_t))
    cdef uint32_t* cursors = <uint32_t*>storage.data
    cdef const Span* spans = rows.spans
    cdef Field field
    cdef size_t row
    for row in range(rows.count):
        cursors[row] = spans[row].start
    for field in fields:
        if field.style.kind == SIGNED or field.style.kind == UNSIGNED:
            skip_integers(rows.buffer.data, cursors, rows.count)
        else:
            take_column(field, rows, cursors)
    for row in range(rows.count):
        parts.spans[row] = Span(spans[row].start, cursors[row] - spans[row].start)
    return parts


def split_items(Column lists not None):
    """Splits encoded lists into their items. Returns the items, and the lists' offsets."""
    cdef Buffer spans = sized_buffer(0), offsets = sized_buffer(8 * (lists.count + 1))
    cdef int64_t* starts = <int64_t*>offsets.data
    cdef const uint8_t* data = lists.buffer.data
    cdef const uint8_t* cursor
    cdef const uint8_t* end
    cdef size_t row, size
    starts[0] = 0
    with nogil:
        for row in range(lists.count):
            cursor = data + lists.spans[row].start
            end = cursor + lists.spans[row].size
            while cursor < end:
                size = take_varint(&cursor) - 1
                add_span(spans, cursor - data, size)
                cursor += size
            starts[row + 1] = spans.size // sizeof(Span)
    return column_over(lists.buffer, spans), new_array(pa.int64(), lists.count + 1, None, [offsets])


# Writing. A row's span is its cursor: it grows with each field, into the room left for it.

cdef bint has_escapes(Style style, const Vector* vector) noexcept nogil:
    if style.kind != BYTES or not style.ordered:
        return False
    cdef size_t start = start_of(vector, 0)
    return needs_escapes(vector.values + start, start_of(vector, vector.count) - start)


cdef void put_marks(uint8_t mark, uint8_t* data, const Span* spans, size_t count) noexcept nogil:
    cdef size_t row
    for row in range(count):
        data[spans[row].start] = mark


cdef Column blank_rows(list fields, const Vector* vectors, list escaped, size_t count, bint marked):
    """Allocates rows that are still empty, each with room for its longest possible encoding."""
    cdef Column rows = new_column(sized_buffer(0), count)
    cdef Span* spans = rows.spans
    cdef Py_ssize_t index
    cdef size_t row, size, factor, room = marked, end = 0
    cdef bint varies = False
    cdef const Vector* vector
    for index in range(len(fields)):
        vector = vectors + index
        if (<Field>fields[index]).style.kind != BYTES:
            room += max(<size_t>LONGEST_WORD_FIELD, 1 + vector.width)
            continue
        if not varies:
            memset(spans, 0, count * sizeof(Span))
            varies, room = True, room + OVERRUN
        room, factor = room + 5, 1 + escaped[index]
        for row in range(count):
            size = factor * (start_of(vector, row + 1) - start_of(vector, row)) + spans[row].size
            if size > LARGEST_ROW:
                refuse_row(size)
            spans[row].size = size
    for row in range(count):
        size = room + (spans[row].size if varies else 0)
        spans[row] = Span(end, marked)
        end += size
    if end >> 32:
        refuse_row(end)
    rows.buffer = sized_buffer(end)
    return rows


cdef void put_column(
    Style style, Vector vector, bint escaped, uint8_t* data, Span* spans
) noexcept nogil:
    cdef IntegerColumn integers
    if style.kind == BYTES:
        put_strings(style, vector, escaped, data, spans)
    elif style.kind == BOOLEAN:
        put_booleans(style, vector, data, spans)
    elif style.kind == FLOAT:
        put_floats(style, vector, data, spans)
    elif vector.width > 8:
        put_wide_integers(style, vector, data, spans)
    else:
        integers = IntegerColumn(
            vector.values, vector.validity, vector.count, vector.first_bit, vector.width,
            style.kind == SIGNED,
        )
        put_integers(integers, style.flip, style.null_tag, data, <uint32_t*>spans)


cdef inline uint8_t* end_of(uint8_t* data, Span span) noexcept nogil:
    return data + span.start + span.size


cdef inline size_t put_null(uint8_t* at, Style style) noexcept nogil:
    at[0] = style.null_tag
    return 1


cdef void put_wide_integers(Style style, Vector vector, uint8_t* data, Span* spans) noexcept nogil:
    cdef size_t row, word, width = vector.width
    cdef uint8_t* at
    cdef const uint8_t* value
    cdef uint64_t sign, excess
    for row in range(vector.count):
        at, value = end_of(data, spans[row]), vector.values + row * width
        if is_null(&vector, row):
            spans[row].size += put_null(at, style)
            continue
        sign, excess = <int64_t>load64(value + width - 8) >> 63, 0
        for word in range(8, width, 8):
            excess |= load64(value + word) ^ sign
        if not excess:
            spans[row].size += put_integer_field(at, load64(value), sign, style.flip)
            continue
        at[0] = (FIELD_TAG + width) ^ sign ^ style.flip
        for word in range(0, width, 8):
            store64(at + 1 + word, swap_bytes(load64(value + width - 8 - word)) ^ style.flip)
        spans[row].size += 1 + width


cdef void put_floats(Style style, Vector vector, uint8_t* data, Span* spans) noexcept nogil:
    """Encodes floats of any width, by moving their bits to the top of a 64-bit word."""
    cdef uint64_t bits, top = <uint64_t>1 << 63
    cdef size_t row, width = vector.width
    cdef uint64_t infinity = top - (top >> (11 if width == 8 else 8 if width == 4 else 5))
    cdef uint8_t* at
    for row in range(vector.count):
        at = end_of(data, spans[row])
        if is_null(&vector, row):
            spans[row].size += put_null(at, style)
            continue
        if width == 8:
            bits = load64(vector.values + 8 * row)
        elif width == 4:
            bits = <uint64_t>(<const uint32_t*>vector.values)[row] << 32
        else:
            bits = <uint64_t>(<const uint16_t*>vector.values)[row] << 48
        if style.ordered:
            bits = top - 1 if bits & ~top > infinity else 0 if bits == top else bits
        at[0] = FIELD_TAG
        store64(at + 1, swap_bytes(bits ^ (<uint64_t>(<int64_t>bits >> 63) | top)) ^ style.flip)
        spans[row].size += 1 + width


cdef void put_booleans(Style style, Vector vector, uint8_t* data, Span* spans) noexcept nogil:
    cdef size_t row
    cdef uint8_t tag
    for row in range(vector.count):
        tag = (FIELD_TAG + bit_at(vector.values, vector.first_bit + row)) ^ style.flip
        end_of(data, spans[row])[0] = style.null_tag if is_null(&vector, row) else tag
        spans[row].size += 1


cdef void put_strings(
    Style style, Vector vector, bint escaped, uint8_t* data, Span* spans
) noexcept nogil:
    """Encodes strings. If unordered, each follows its size plus one, and a size of 0 is null."""
    cdef size_t row, start, size, index
    cdef uint8_t* field
    cdef uint8_t* at
    for row in range(vector.count):
        field = end_of(data, spans[row])
        if is_null(&vector, row):
            spans[row].size += put_null(field, style)
            continue
        start = start_of(&vector, row)
        size = start_of(&vector, row + 1) - start
        field[0] = FIELD_TAG
        at = field + 1 if style.ordered else put_varint(field, size + 1)
        if escaped:
            at = put_escaped(at, vector.values + start, size)
        else:
            if start + OVERRUN <= vector.values_size:
                copy_forward(at, vector.values + start, size)
            else:
                memcpy(at, vector.values + start, size)
            at += size
        if style.ordered:
            at[0] = 0
            at += 1
            if style.flip:
                for index in range(0, <size_t>(at - field), 8):
                    store64(field + index, ~load64(field + index))
        spans[row].size += at - field


# Reading. Each function moves the rows' cursors past one field, and returns how many were null.

cdef object take_column(Field field, Column rows, uint32_t* cursors):
    cdef Style style = field.style
    cdef size_t nulls, count = rows.count, width = style.width
    cdef Buffer validity = all_valid(count), offsets = None
    cdef Reader reader = Reader(rows.buffer.data, cursors, count, validity.data)
    if style.has_offsets:
        offsets = sized_buffer(width * (count + 1))
    cdef Buffer values = sized_buffer(
        rows.nbytes if style.has_offsets else count * width or (count + 7) // 8
    )
    if style.kind == BYTES:
        nulls = take_strings(style, reader, values, offsets)
    elif style.kind == BOOLEAN:
        nulls = take_booleans(style, reader, values.data)
    elif style.kind == FLOAT:
        nulls = take_floats(style, reader, values.data)
    else:
        nulls = take_integers(reader, width, style.flip, values.data)
    buffers = [offsets, values] if style.has_offsets else [values]
    return new_array(field.type, count, validity if nulls else None, buffers)


cdef void skip_integers(const uint8_t* data, uint32_t* cursors, size_t count) noexcept nogil:
    cdef size_t row
    cdef uint8_t tag
    for row in range(count):
        tag = data[cursors[row]]
        cursors[row] += 1 if is_null_tag(tag) else 1 + integer_field_size(tag)


cdef size_t take_floats(Style style, Reader reader, uint8_t* values) noexcept nogil:
    cdef size_t row, nulls = 0, width = style.width
    cdef uint64_t bits, top = <uint64_t>1 << 63
    cdef const uint8_t* at
    for row in range(reader.count):
        at = reader.data + reader.cursors[row]
        if is_null_tag(at[0]):
            bits = 0
            nulls += take_null(reader, row)
        else:
            bits = swap_bytes(load64(at + 1) ^ style.flip)
            bits ^= ~<uint64_t>(<int64_t>bits >> 63) | top
            reader.cursors[row] += 1 + width
        store64(values + row * width, bits >> (64 - 8 * width))
    return nulls


cdef size_t take_booleans(Style style, Reader reader, uint8_t* values) noexcept nogil:
    cdef size_t row, nulls = 0
    cdef uint8_t tag
    memset(values, 0, (reader.count + 7) // 8)
    for row in range(reader.count):
        tag = reader.data[reader.cursors[row]]
        if is_null_tag(tag):
            nulls += take_null(reader, row)
            continue
        values[row >> 3] |= ((tag ^ style.flip) & 1) << (row & 7)
        reader.cursors[row] += 1
    return nulls


cdef size_t take_strings(Style style, Reader reader, Buffer values, Buffer offsets) noexcept nogil:
    cdef size_t row, size, nulls = 0
    cdef const uint8_t* at
    cdef uint8_t* first = values.data
    cdef uint8_t* out = first
    cdef uint8_t* starts = offsets.data if style.has_offsets else NULL
    for row in range(reader.count):
        if starts:
            store64(starts + row * style.width, out - first)
        at = reader.data + reader.cursors[row]
        if is_null_tag(at[0]) if style.ordered else not at[0]:
            nulls += take_null(reader, row)
            if not starts:
                memset(out, 0, style.width)
                out += style.width
            continue
        if style.ordered:
            at += 1
            out = take_escaped(&at, out, style.flip)
        else:
            size = take_varint(&at) - 1
            copy_forward(out, at, size)
            out += size
            at += size
        reader.cursors[row] = at - reader.data
    if starts:
        store64(starts + reader.count * style.width, out - first)
    values.size = out - first
    return nulls
