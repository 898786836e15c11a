"""json.loads and json.dumps. Text that is not plain, valid JSON is UNUSUAL."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from mrfast.kernels.memory.raw cimport load64, load_up_to

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.compare cimport same_text
from mrfast.compiler.machine.heap cimport (
    Collection,
    Heap,
    Value,
    collection,
    define2,
    failed,
    lanes_below,
    leave,
    unusual,
    write,
    write_byte,
    write_literal,
)
from mrfast.compiler.machine.marks cimport mark_bytes, next_mark
from mrfast.compiler.machine.table cimport UNKNOWN, find_or_add, key_at, value_at
from mrfast.compiler.machine.utf8 cimport point_at, point_size, write_point
from mrfast.compiler.primitives.formatting cimport write_str
from mrfast.compiler.primitives.numbers cimport is_digit, parse_float


cpdef enum Option:
    ENSURE_ASCII = 1
    COMPACT = 2


cdef const char* ESCAPED = '"\\\b\f\n\r\t/'
cdef const char* ESCAPES = '"\\bfnrt/'


cdef struct JsonParser:
    const uint8_t* at
    const uint8_t* end
    const uint8_t* start
    const uint64_t* marks  # quotes and backslashes
    bint ascii
    bint has_controls


cdef Value loads(Heap heap, Value text, Value wanted) noexcept:
    """`wanted`, if given, is a tuple of the only keys of the outer object that will be read.

    The other entries are checked, but not built, apart from the first, which makes the dict true.
    """
    if text.kind != h.STR:
        return unusual()
    cdef JsonParser reader = JsonParser(
        text.text, text.text + text.size, text.text, mark_bytes(heap, text, c'"', c"\\"), text.flag,
        has_controls(text.text, text.size),
    )
    cdef Value found
    if not reader.marks:
        return leave()
    if next_byte(&reader) == c"{":
        found = read_object(heap, &reader, True, wanted, 0)
    else:
        found = read_value(heap, &reader, True, 0)
    next_byte(&reader)
    return found if failed(found) or reader.at == reader.end else unusual()


cdef inline uint8_t next_byte(JsonParser* reader) noexcept:
    """Skips white space, and gives the byte after it, or 0 at the end."""
    cdef const uint8_t* at = reader.at
    while at < reader.end and at[0] <= c" " and at[0] in b" \t\n\r":
        at += 1
    reader.at = at
    return at[0] if at < reader.end else 0


cdef inline Value read_value(Heap heap, JsonParser* reader, bint build, int depth) noexcept:
    cdef uint8_t byte = next_byte(reader)
    if byte == c'"':
        return read_string(heap, reader)
    if is_digit(byte) or byte == c"-":
        return read_number(reader, build)
    if depth > h.DEEPEST:
        return unusual()
    if byte == c"{":
        return read_object(heap, reader, build, h.missing(), depth + 1)
    if byte == c"[":
        return read_array(heap, reader, build, depth + 1)
    if read_word(reader, "true", 4) or read_word(reader, "false", 5):
        return h.boolean(byte == c"t")
    return h.none() if read_word(reader, "null", 4) else unusual()


cdef inline bint read_word(JsonParser* reader, const char* word, int size) noexcept:
    cdef bint found = reader.end - reader.at >= size and not memcmp(reader.at, word, size)
    reader.at += found * size
    return found


cdef Value read_object(Heap heap, JsonParser* reader, bint build, Value wanted, int depth) noexcept:
    cdef size_t room = wanted.size if wanted.kind == h.TUPLE else 8
    cdef Value key, item, made = h.new_collection(heap, h.DICT, room) if build else h.none()
    cdef uint64_t seen = 0
    cdef bint keep
    cdef uint8_t byte
    reader.at += 1
    if failed(made) or next_byte(reader) == c"}":
        reader.at += not failed(made)
        return made
    while True:
        key = read_string(heap, reader) if next_byte(reader) == c'"' else unusual()
        if failed(key) or next_byte(reader) != c":":
            return unusual()
        reader.at += 1
        keep = build and (not seen or is_wanted(key, wanted))
        item = read_value(heap, reader, keep, depth)
        if failed(item):
            return item
        if keep and not add_entry(heap, collection(made), key, item, &seen):
            return leave()
        byte = next_byte(reader)
        if byte != c"," and byte != c"}":
            return unusual()
        reader.at += 1
        if byte == c"}":
            return made


cdef inline bint is_wanted(Value key, Value wanted) noexcept:
    cdef size_t index
    for index in range(wanted.size):
        if same_text(key, wanted.items[index]):
            return True
    return wanted.kind != h.TUPLE


cdef inline bint add_entry(
    Heap heap, Collection* table, Value key, Value item, uint64_t* seen
) noexcept:
    """`seen` is a Bloom filter of the keys so far, which spares most of them a search."""
    cdef uint64_t bit = <uint64_t>1 << (
        load_up_to(key.text, key.size) * 0x9e3779b97f4a7c15ULL >> 58
    )
    cdef int64_t entry = table.count
    if seen[0] & bit or entry == table.capacity or table.slots:
        entry = find_or_add(heap, table, key)
        if entry == UNKNOWN:
            return False
    else:
        key_at(table, entry)[0] = key
        table.count += 1
    value_at(table, entry)[0] = item
    seen[0] |= bit
    return True


cdef Value read_array(Heap heap, JsonParser* reader, bint build, int depth) noexcept:
    cdef Value item, made = h.new_collection(heap, h.LIST, 4) if build else h.none()
    cdef uint8_t byte
    reader.at += 1
    if failed(made) or next_byte(reader) == c"]":
        reader.at += not failed(made)
        return made
    while True:
        item = read_value(heap, reader, build, depth)
        if failed(item):
            return item
        if build and not h.push(heap, collection(made), item):
            return leave()
        byte = next_byte(reader)
        if byte != c"," and byte != c"]":
            return unusual()
        reader.at += 1
        if byte == c"]":
            return made


cdef inline Value read_number(JsonParser* reader, bint build) noexcept:
    cdef const uint8_t* start = reader.at
    cdef const uint8_t* digits = start + (start[0] == c"-")
    cdef const uint8_t* at = digits
    cdef uint64_t whole = 0
    while at < reader.end and is_digit(at[0]):
        whole = 10 * whole + (at[0] - c"0")
        at += 1
    if not 0 < at - digits <= 18 or (digits[0] == c"0" and at - digits > 1):
        return unusual()
    reader.at = at
    if at < reader.end and at[0] == c"." and not skip_digits(reader, at + 1):
        return unusual()
    if reader.at < reader.end and reader.at[0] | 0x20 == c"e":
        if not skip_digits(reader, reader.at + 1 + (reader.at[1] in b"+-")):
            return unusual()
    if reader.at == at or not build:
        return h.integer(-<int64_t>whole if digits > start else whole)
    return parse_float(start, reader.at - start)


cdef inline bint skip_digits(JsonParser* reader, const uint8_t* start) noexcept:
    reader.at = start
    while reader.at < reader.end and is_digit(reader.at[0]):
        reader.at += 1
    return reader.at > start


cdef inline bint has_controls(const uint8_t* text, size_t size) noexcept:
    cdef uint64_t lanes = 0
    cdef size_t at = 0
    while at + 8 <= size:
        lanes |= lanes_below(load64(text + at), c" ")
        at += 8
    for at in range(at, size):
        lanes |= text[at] < c" "
    return lanes != 0


cdef inline const uint8_t* next_special(JsonParser* reader, const uint8_t* at) noexcept:
    """The next quote or backslash in a string, or the text's end if the string is not valid."""
    cdef const uint8_t* stop = reader.start + next_mark(reader.marks, at - reader.start)
    return reader.end if reader.has_controls and has_controls(at, stop - at) else stop


cdef inline Value read_string(Heap heap, JsonParser* reader) noexcept:
    cdef const uint8_t* start = reader.at + 1
    cdef const uint8_t* stop = next_special(reader, start)
    if stop < reader.end and stop[0] == c'"':
        reader.at = stop + 1
        return h.string(start, stop - start, reader.ascii)
    return read_escaped_string(heap, reader, start)


cdef Value read_escaped_string(Heap heap, JsonParser* reader, const uint8_t* at) noexcept:
    cdef const uint8_t* copy = heap.top
    cdef const uint8_t* stop
    cdef int point, low, index
    while True:
        stop = next_special(reader, at) if at <= reader.end else at
        if stop >= reader.end:
            return unusual()
        write(heap, at, stop - at)
        if stop[0] == c'"':
            reader.at = stop + 1
            return h.written(heap, copy, h.STR, h.is_ascii(copy, heap.top - copy))
        point, at = read_code_unit(stop, reader.end), stop + 6
        if point < 0:
            at = stop + 2
            for index in range(8):
                if stop[1] == ESCAPES[index]:
                    point = ESCAPED[index]
        elif 0xd800 <= point < 0xdc00:
            low = read_code_unit(at, reader.end)
            point = 0x10000 + ((point & 0x3ff) << 10 | low & 0x3ff) if low >> 10 == 0x37 else -1
            at += 6
        if point < 0:
            return unusual()
        write_point(heap, point)


cdef int read_code_unit(const uint8_t* at, const uint8_t* end) noexcept:
    """The number in an escape of a backslash, u and four hexadecimal digits, or -1."""
    cdef int index, unit = 0
    if end - at < 6 or at[0] != c"\\" or at[1] != c"u":
        return -1
    for index in range(2, 6):
        if not (is_digit(at[index]) or c"a" <= at[index] | 0x20 <= c"f"):
            return -1
        unit = unit << 4 | (at[index] & 0xf) + (0 if is_digit(at[index]) else 9)
    return unit


cdef Value dumps(Heap heap, Value value, Value options) noexcept:
    cdef const uint8_t* start = heap.top
    if not write_json(heap, value, options.integer, 0):
        return unusual()
    return h.written(heap, start, h.STR, options.integer & ENSURE_ASCII)


cdef bint write_json(Heap heap, Value value, int options, int depth) noexcept:
    cdef size_t at, gap = 1 if options & COMPACT else 2
    cdef bint is_dict = value.kind == h.DICT
    if value.kind == h.STR:
        write_string(heap, value, options & ENSURE_ASCII)
    elif value.kind == h.NONE:
        write_literal(heap, "null", 4)
    elif value.kind == h.BOOL:
        write_literal(heap, "true" if value.integer else "false", 5 - value.integer)
    elif value.kind == h.INT or (value.kind == h.FLOAT and isfinite(value.real)):
        return write_str(heap, value)
    elif (is_dict or h.is_sequence(value)) and depth < h.DEEPEST and not heap.overflowed:
        write_byte(heap, c"{" if is_dict else c"[")
        for at in range(h.count_of(value) << is_dict):
            write_literal(heap, ": " if is_dict and at % 2 else ", ", gap if at else 0)
            if is_dict and not at % 2 and h.items_of(value)[at].kind != h.STR:
                return False
            if not write_json(heap, h.items_of(value)[at], options, depth + 1):
                return False
        write_byte(heap, c"}" if is_dict else c"]")
    else:
        return False
    return True


cdef void write_string(Heap heap, Value text, bint ensure_ascii) noexcept:
    cdef size_t at = 0, done = 0
    cdef uint32_t point
    write_byte(heap, c'"')
    while at < text.size:
        point = text.text[at]
        if (
            point >= c" " and point != c'"' and point != c"\\"
            and (point < 0x7f or not ensure_ascii)
        ):
            at += 1
            continue
        write(heap, text.text + done, at - done)
        point = point_at(text.text + at)
        at = done = at + point_size(text.text[at])
        if point > 0xffff:
            write_escape(heap, 0xd800 + (point - 0x10000 >> 10))
            point = 0xdc00 + (point & 0x3ff)
        write_escape(heap, point)
    write(heap, text.text + done, at - done)
    write_byte(heap, c'"')


cdef void write_escape(Heap heap, uint32_t unit) noexcept:
    cdef const char* digits = "0123456789abcdef"
    cdef int index
    write_byte(heap, c"\\")
    for index in range(7):
        if unit == <uint8_t>ESCAPED[index]:
            write_byte(heap, ESCAPES[index])
            return
    write_byte(heap, c"u")
    for index in range(12, -1, -4):
        write_byte(heap, digits[unit >> index & 0xf])


define2("json.loads", loads)
define2("json.dumps", dumps)
