"""The key codec: Python objects to bytes that memcmp compares as Python compares the objects.

Equal keys get equal bytes. A whole key that is a str is its bare UTF-8, so words cut from a
text are keys as they stand; None is empty; every other type starts with a byte that UTF-8 never
uses. Inside a container, parts carry a tag and an end, so that none is a prefix of another.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN, fabs, floor, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport advance, append, append_byte, new_buffer, reserve
from mrfast.kernels.memory.column cimport (
    Column, ColumnBuilder, append_row, copy_spans, end_row, row_at,
)
from mrfast.kernels.memory.raw cimport leading_zeros, load64, store64, swap_bytes
from mrfast.kernels.objects.strings cimport str_from, utf8_of

from mrfast.errors import KeyTypeError, abbreviate

cdef object FamilyKey, Number, OwnOrder, restate


cdef enum:
    DEEPEST = 200


cdef uint64_t SIGN = <uint64_t>1 << 63
cdef double TWO_TO_53 = 2.0 ** 53, TWO_TO_64 = 2.0 ** 64


@cython.final
cdef class desc:
    """Reverses the order of one part of a sort key: `key=lambda r: (r.city, desc(r.age))`."""

    cdef readonly object key

    def __init__(self, key):
        self.key = key

    def __eq__(self, other):
        return self.key == other.key if isinstance(other, desc) else NotImplemented

    def __lt__(self, other):
        return other.key < self.key if isinstance(other, desc) else NotImplemented

    def __hash__(self):
        return hash(self.key)

    def __repr__(self):
        return f"desc({self.key!r})"

    def __reduce__(self):
        return desc, (self.key,)


def encode_key(key):
    cdef Buffer out = new_buffer(32)
    put_key(out, key)
    return (<const char*>out.data)[:out.size]


def encode_sort_key(key):
    """As encode_key, but refuses a key whose bytes would not sort as the key does."""
    cdef Buffer out = new_buffer(32)
    require_sortable(put_key(out, key), key)
    return (<const char*>out.data)[:out.size]


def strings_as_keys(Column rows not None, bint text):
    """Encodes rows of UTF-8 as str keys if `text`, else as bytes keys."""
    if not text:
        return rows.wrapped(bytes([BYTES]), b"")
    cdef size_t row
    for row in range(rows.count):
        if needs_lead(row_at(rows, row), rows.spans[row].size):
            break
    else:
        return rows
    cdef ColumnBuilder out = ColumnBuilder()
    with nogil:
        for row in range(rows.count):
            if needs_lead(row_at(rows, row), rows.spans[row].size):
                append_byte(out.buffer, 0)
            append_row(out.buffer, rows, row)
            end_row(out)
    return out.finish()


def keys_as_strings(Column keys not None, bint text):
    """The inverse of strings_as_keys, or None if some key is of another type."""
    cdef Column rows = copy_spans(keys)
    cdef size_t row
    cdef uint8_t lead
    for row in range(rows.count):
        lead = row_at(rows, row)[0]
        if not rows.spans[row].size or (lead >= NUMBER if text else lead != BYTES):
            return None
        if not text or not lead:
            rows.spans[row].start += 1
            rows.spans[row].size -= 1
    return rows


cdef int require_sortable(int flags, object key) except -1:
    if flags & UNSORTABLE:
        raise KeyTypeError(
            f"cannot sort by {abbreviate(key)}: its class, or that of a part, defines its own "
            "__lt__; give a sort key function that returns plain values, such as a tuple"
        )
    return 0


cdef int put_key(Buffer out, object key) except -1:
    cdef type kind = type(key)
    cdef const char* data
    cdef size_t size
    if kind is str:
        _owner = utf8_of(key, &data, &size)
        if needs_lead(<const uint8_t*>data, size):
            append_byte(out, 0)
        append(out, data, size)
    elif kind is int or kind is tuple or kind is float:
        return put_part(out, key, DEEPEST)
    elif kind is bytes:
        append_byte(out, BYTES)
        append(out, <const char*>key, len(<bytes>key))
    elif key is not None:
        if is_written_directly(kind):
            return put_part(out, key, DEEPEST)
        key = simplify(key)
        if type(key) is OwnOrder:
            return ALTERED | UNSORTABLE | put_key(out, key.plain)
        return ALTERED | put_key(out, key)
    return 0


cdef int put_key_part(Buffer out, object key) except -1:
    return put_part(out, key, DEEPEST)


cdef int put_descending(Buffer out, object key) except -1:
    return put_inverted(out, key, DEEPEST)


cdef inline bint is_written_directly(type kind):
    return (
        kind is list or kind is bool or kind is frozenset or kind is desc
        or kind is FamilyKey or kind is Number
    )


cdef object simplify(object key):
    global FamilyKey, Number, OwnOrder, restate
    if restate is None:
        # Imported late: most jobs never need decimal and uuid, which are slow to load.
        from mrfast.kernels.objects.key_forms import FamilyKey, Number, OwnOrder, restate
    return restate(key)


cdef int put_part(Buffer out, object key, int depth) except -1:
    cdef type kind = type(key)
    cdef const char* data
    cdef size_t size
    cdef int overflow
    cdef int64_t integer
    if kind is int or kind is bool:
        integer = PyLong_AsLongLongAndOverflow(key, &overflow)
        if not overflow:
            put_integer_key(out, integer)
            return ALTERED if kind is bool else 0
        if overflow > 0 and key.bit_length() == 64:
            put_whole(out, False, key, None)
            return 0
    elif kind is str:
        _owner = utf8_of(key, &data, &size)
        put_escaped(out, STR, <const uint8_t*>data, size)
        return 0
    elif kind is float:
        return put_float_key(out, key)
    elif kind is bytes:
        put_escaped(out, BYTES, <const uint8_t*><const char*>key, len(<bytes>key))
        return 0
    elif key is None:
        append_byte(out, NONE)
        return 0
    elif not depth:
        raise KeyTypeError(f"a key is nested more than {DEEPEST} levels deep")
    elif kind is tuple or kind is list:
        append_byte(out, TUPLE if kind is tuple else LIST)
        return put_parts(out, key, depth - 1)
    elif is_written_directly(kind):
        return put_rare(out, key, depth - 1)
    key = simplify(key)
    if type(key) is OwnOrder:
        return ALTERED | UNSORTABLE | put_part(out, key.plain, depth)
    return ALTERED | put_part(out, key, depth)


cdef int put_parts(Buffer out, object parts, int depth) except -1:
    cdef int flags = 0
    for part in parts:
        flags |= put_part(out, part, depth)
    append_byte(out, END)
    return flags


cdef int put_rare(Buffer out, object key, int depth) except -1:
    cdef type kind = type(key)
    cdef Buffer member
    cdef int flags = ALTERED
    if kind is desc:
        flags |= put_inverted(out, (<desc>key).key, depth)
    elif kind is frozenset:
        members = set()
        for part in key:
            member = new_buffer(32)
            put_part(member, part, depth)
            members.add(bytes(member))
        append_byte(out, FROZENSET)
        out.extend(b"".join(sorted(members)))
        append_byte(out, END)
    elif kind is FamilyKey:
        append_byte(out, MEMBER)
        append_byte(out, key.family)
        flags |= put_parts(out, key.parts, depth)
    elif type(key.floor) is int:
        put_whole(out, key.negative, key.floor, key.digits)
    else:
        put_number(out, key.negative, key.floor, 0, key.digits)
    return flags


cdef int put_inverted(Buffer out, object key, int depth) except -1:
    append_byte(out, DESCENDING)
    cdef size_t start = out.size
    cdef int flags = put_part(out, key, depth)
    invert(out.data + start, out.size - start)
    return ALTERED | flags


cdef int put_integer_key(Buffer out, int64_t integer) except -1:
    return put_whole(out, integer < 0, -<uint64_t>integer if integer < 0 else integer, None)


cdef int put_float_key(Buffer out, double number) except -1:
    put_number(out, number < 0, NAN if isnan(number) else fabs(number), 0, None)
    return ALTERED if fabs(number) < TWO_TO_64 and floor(number) == number else 0


cdef int put_time_key(Buffer out, uint8_t family, int64_t count) except -1:
    """Writes the FamilyKey for a date's ordinal, or for a datetime's microseconds since 1970."""
    append_byte(out, MEMBER)
    append_byte(out, family)
    put_integer_key(out, count)
    if family != DATE_FAMILY:
        put_integer_key(out, 0)  # The part of a microsecond, which pandas and NumPy may have.
    append_byte(out, END)
    return ALTERED


cdef inline int put_whole(Buffer out, bint negative, uint64_t magnitude, bytes digits) except -1:
    cdef uint64_t remainder = 0
    if magnitude >> 53:
        remainder = magnitude & ((1 << (11 - leading_zeros(magnitude))) - 1)
    return put_number(out, negative, <double>(magnitude - remainder), remainder, digits)


cdef inline int put_number(
    Buffer out, bint negative, double magnitude, uint64_t remainder, bytes digits
) except -1:
    """Writes a magnitude as the double at or below it, then whatever that double misses.

    Between 2**53 and 2**64 two bytes hold the integers that doubles skip. Then comes a zero if
    the number is now exact, or else a one and its decimal digits.
    """
    cdef uint64_t bits
    cdef uint8_t* at = advance(out, 9)
    cdef size_t start = out.size - 8
    memcpy(&bits, &magnitude, 8)
    at[0] = NUMBER
    store64(at + 1, swap_bytes(bits | SIGN))
    if TWO_TO_53 <= magnitude < TWO_TO_64:
        at = advance(out, 2)
        at[0], at[1] = remainder >> 8, remainder & 0xff
    append_byte(out, 1 if digits else 0)
    if digits:
        append(out, <const char*>digits, len(digits))
    if negative:
        invert(out.data + start, out.size - start)
    return 0


cdef int put_escaped(Buffer out, uint8_t tag, const uint8_t* data, size_t size) except -1:
    """Writes the bytes 0 and 1 as ESCAPE and their successor, which frees 0 to be the end."""
    cdef uint8_t* at = reserve(out, 2 * size + 2)
    cdef size_t index
    at[0] = tag
    at += 1
    for index in range(size):
        if data[index] <= ESCAPE:
            at[0], at[1] = ESCAPE, data[index] + 1
            at += 2
        else:
            at[0] = data[index]
            at += 1
    at[0] = END
    out.size = at + 1 - out.data
    return 0


cdef object take_key(const uint8_t* data, size_t size):
    """Decodes a key for which put_key returned 0."""
    if not size:
        return None
    if data[0] < NUMBER:
        return str_from(data, size) if data[0] else str_from(data + 1, size - 1)
    if data[0] == BYTES:
        return (<const char*>data)[1:size]
    return take_part(&data)


cdef object take_part(const uint8_t** cursor):
    cdef uint8_t tag = cursor[0][0]
    cursor[0] += 1
    if tag == NUMBER:
        return take_number(cursor)
    if tag == STR or tag == BYTES:
        return take_escaped(cursor, tag)
    if tag == NONE:
        return None
    cdef list parts = []
    while cursor[0][0] != END:
        parts.append(take_part(cursor))
    cursor[0] += 1
    return tuple(parts) if tag == TUPLE else parts


cdef double leading_double(const uint8_t* number) noexcept:
    """The double with which an encoded number starts, after its tag."""
    cdef uint64_t bits = swap_bytes(load64(number))
    cdef double value
    bits = bits ^ SIGN if bits & SIGN else ~bits
    memcpy(&value, &bits, 8)
    return value


cdef object take_number(const uint8_t** cursor):
    cdef const uint8_t* at = cursor[0]
    cdef bint negative = leading_double(at) < 0
    cdef double magnitude = fabs(leading_double(at))
    cursor[0] += 9
    if not magnitude < TWO_TO_64 or <uint64_t>magnitude != magnitude:
        return -magnitude if negative else magnitude
    cdef uint64_t whole = <uint64_t>magnitude
    if magnitude >= TWO_TO_53:
        whole += (at[8] << 8 | at[9]) ^ (0xffff if negative else 0)
        cursor[0] += 2
    if negative:
        return <int64_t>-whole
    return whole


cdef object take_escaped(const uint8_t** cursor, uint8_t tag):
    cdef const uint8_t* data = cursor[0]
    cdef size_t size = 0
    cdef bint escaped = False
    while data[size] != END:
        escaped |= data[size] == ESCAPE
        size += 1
    cursor[0] += size + 1
    if tag == STR and not escaped:
        return str_from(data, size)
    cdef bytes plain = (<const char*>data)[:size]
    if escaped:
        plain = plain.replace(b"\1\1", b"\0").replace(b"\1\2", b"\1")
    return str_from(<const uint8_t*><const char*>plain, len(plain)) if tag == STR else plain
