"""str and bytes: splitting, searching, trimming and joining. Results are views where possible."""

from cpython.unicode cimport Py_UNICODE_ISSPACE
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from mrfast.kernels.memory.raw cimport load64, trailing_zeros
from mrfast.kernels.text.spaces cimport is_space_byte

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.compare cimport same_text
from mrfast.compiler.machine.heap cimport (
    Collection,
    boolean,
    collection,
    define1,
    define2,
    define3,
    failed,
    integer,
    leave,
    substring,
    unusual,
    write,
    written,
)
from mrfast.compiler.machine.iteration cimport as_sequence
from mrfast.compiler.machine.table cimport ABSENT, UNKNOWN, find as find_entry, value_at
from mrfast.compiler.machine.utf8 cimport (
    point_at, point_size, previous_point, skip_points, write_point
)
from mrfast.compiler.primitives.lists cimport reverse


cdef enum:
    CHUNK_WORDS = 8
    CHUNK = 64 * CHUNK_WORDS  # bytes that are classified at a time
    DELETE = 0xff


cdef inline bint alike(Value text, Value other) noexcept:
    return h.is_text(text) and other.kind == text.kind


# Searching

cdef int64_t search(Heap heap, Value text, Value needle, size_t start) noexcept:
    """The offset in bytes of the first occurrence at or after `start`, or -1."""
    cdef uint64_t lanes
    cdef size_t at = start
    if not needle.size:
        return start
    if needle.size > 1 or text.size - start > 32:
        at += heap.scanner.find(text.text + start, text.size - start, needle.text, needle.size)
        return <int64_t>at if at < text.size else -1
    while at < text.size:
        lanes = h.lanes_equal(load64(text.text + at), needle.text[0])
        if lanes:
            at += trailing_zeros(lanes) // 8
            return <int64_t>at if at < text.size else -1
        at += 8
    return -1


cdef int64_t search_backwards(Value text, Value needle, size_t stop) noexcept:
    cdef int64_t at
    if not needle.size:
        return stop
    for at in range(<int64_t>stop - needle.size, -1, -1):
        if text.text[at] == needle.text[0]:
            if same_text(substring(text, at, at + needle.size), needle):
                return at
    return -1


cdef Value find(Heap heap, Value text, Value needle, Value start) noexcept:
    cdef int64_t at = 0
    if not alike(text, needle) or not needle.size:
        return unusual()
    if start.kind != h.MISSING:
        if start.kind != h.INT or start.integer < 0:
            return unusual()
        at = offset_in(text, start.integer)
    at = search(heap, text, needle, at)
    return integer(-1 if at < 0 else <int64_t>position_in(text, at))


cdef Value rfind(Heap heap, Value text, Value needle) noexcept:
    if not alike(text, needle):
        return unusual()
    cdef int64_t at = search_backwards(text, needle, text.size)
    return integer(-1 if at < 0 else <int64_t>position_in(text, at))


cdef Value rindex(Heap heap, Value text, Value needle) noexcept:
    cdef Value found = rfind(heap, text, needle)
    return found if found.integer >= 0 else unusual()


cdef Value count(Heap heap, Value text, Value needle) noexcept:
    if not alike(text, needle) or not needle.size:
        return unusual()
    cdef int64_t found = 0, at
    if needle.size == 1:
        for at in range(text.size):
            found += text.text[at] == needle.text[0]
        return integer(found)
    at = search(heap, text, needle, 0)
    while at >= 0:
        found += 1
        at = search(heap, text, needle, at + needle.size)
    return integer(found)


cdef inline bint has_end(Value text, Value end, bint is_suffix) noexcept:
    cdef size_t start = text.size - end.size if is_suffix else 0
    return end.size <= text.size and same_text(substring(text, start, start + end.size), end)


cdef inline Value has_any_end(Value text, Value ends, bint is_suffix) noexcept:
    cdef size_t index
    if alike(text, ends):
        return boolean(has_end(text, ends, is_suffix))
    if ends.kind != h.TUPLE or not h.is_text(text):
        return unusual()
    for index in range(ends.size):
        if ends.items[index].kind != text.kind:
            return unusual()
        if has_end(text, ends.items[index], is_suffix):
            return boolean(True)
    return boolean(False)


cdef Value startswith(Heap heap, Value text, Value prefixes) noexcept:
    return has_any_end(text, prefixes, False)


cdef Value endswith(Heap heap, Value text, Value suffixes) noexcept:
    return has_any_end(text, suffixes, True)


# Splitting

cdef Value split(Heap heap, Value text, Value separator, Value limit) noexcept:
    if not h.is_text(text) or (limit.kind != h.MISSING and limit.kind != h.INT):
        return unusual()
    cdef size_t most = -1 if limit.kind == h.MISSING or limit.integer < 0 else limit.integer
    cdef Value parts = h.new_collection(heap, h.LIST, 96)
    cdef bint fits
    if failed(parts):
        return parts
    if h.is_absent(separator) and text.kind == h.STR:
        if text.flag and most == <size_t>-1:
            fits = split_ascii_words(heap, text, collection(parts))
        else:
            fits = split_words(heap, text, most, collection(parts))
    elif h.is_absent(separator):
        fits = split_byte_words(heap, text, most, collection(parts))
    elif separator.kind != text.kind or not separator.size:
        return unusual()
    elif separator.size == 1:
        fits = split_at_byte(heap, text, separator.text[0], most, collection(parts))
    else:
        fits = split_at_text(heap, text, separator, most, collection(parts))
    if not fits:
        return leave()
    h.trim_list(heap, collection(parts))
    return parts


cdef inline bint split_at_byte(
    Heap heap, Value text, uint8_t byte, size_t most, Collection* parts
) noexcept:
    cdef uint64_t marks[CHUNK_WORDS]
    cdef uint64_t found
    cdef size_t block, at, start = 0, count = 0
    cdef Value* items
    for block in range(0, text.size, 64):
        if not block % CHUNK:
            heap.scanner.mark_either(
                text.text + block, min(text.size - block, <size_t>CHUNK), byte, byte, marks
            )
        found = marks[block % CHUNK // 64] & bits_below(text.size - block)
        if count + 64 > parts.capacity and not h.make_room(heap, parts, count + 64, 1):
            return False
        items = parts.items
        while found and count < most:
            at = block + trailing_zeros(found)
            items[count] = substring(text, start, at)
            count, start, found = count + 1, at + 1, found & (found - 1)
        parts.count = count
    return h.push(heap, parts, substring(text, start, text.size))


cdef bint split_at_text(
    Heap heap, Value text, Value separator, size_t most, Collection* parts
) noexcept:
    cdef size_t start = 0
    cdef int64_t at
    while parts.count < most:
        at = search(heap, text, separator, start)
        if at < 0:
            break
        if not h.push(heap, parts, substring(text, start, at)):
            return False
        start = at + separator.size
    return h.push(heap, parts, substring(text, start, text.size))


cdef inline bint split_ascii_words(Heap heap, Value text, Collection* parts) noexcept:
    cdef uint64_t marks[CHUNK_WORDS]
    cdef uint64_t letters, starts, ends, before = 0
    cdef size_t block, start = 0
    for block in range(0, text.size, 64):
        if not block % CHUNK:
            heap.scanner.mark_spaces(
                text.text + block, min(text.size - block, <size_t>CHUNK), marks
            )
        letters = ~marks[block % CHUNK // 64] & bits_below(text.size - block)
        starts, ends = letters & ~(letters << 1 | before), ~letters & (letters << 1 | before)
        while ends:
            if not before:
                start = block + trailing_zeros(starts)
                starts &= starts - 1
            if not h.push(heap, parts, substring(text, start, block + trailing_zeros(ends))):
                return False
            ends &= ends - 1
            before = 0
        if starts:
            start = block + trailing_zeros(starts)
        before = letters >> 63
    return not before or h.push(heap, parts, substring(text, start, text.size))


cdef inline uint64_t bits_below(size_t count) noexcept:
    return ~<uint64_t>0 if count >= 64 else (<uint64_t>1 << count) - 1


cdef bint split_words(Heap heap, Value text, size_t most, Collection* parts) noexcept:
    cdef size_t start, at = 0
    cdef uint8_t seen
    while True:
        while at < text.size and is_space(text.text + at):
            at += point_size(text.text[at])
        if at == text.size:
            return True
        if parts.count == most:
            return h.push(heap, parts, substring(text, at, text.size))
        start, seen = at, 0
        while at < text.size and not is_space(text.text + at):
            seen |= text.text[at]
            at += 1
        if not h.push(heap, parts, h.string(text.text + start, at - start, seen < 0x80)):
            return False


cdef bint split_byte_words(Heap heap, Value text, size_t most, Collection* parts) noexcept:
    """Splits bytes, which have fewer kinds of white space than a str and need not be UTF-8."""
    cdef size_t start, at = 0
    while True:
        while at < text.size and is_space_byte(text.text[at]):
            at += 1
        if at == text.size:
            return True
        if parts.count == most:
            return h.push(heap, parts, substring(text, at, text.size))
        start = at
        while at < text.size and not is_space_byte(text.text[at]):
            at += 1
        if not h.push(heap, parts, substring(text, start, at)):
            return False


cdef inline bint is_space(const uint8_t* at) noexcept:
    if at[0] <= c" ":
        return at[0] >= 28 or 9 <= at[0] <= 13
    return (at[0] == 0xc2 or 0xe1 <= at[0] <= 0xe3) and Py_UNICODE_ISSPACE(point_at(at))


cdef Value rsplit(Heap heap, Value text, Value separator, Value limit) noexcept:
    if not (alike(text, separator) and separator.size and limit.kind in (h.INT, h.MISSING)):
        return unusual()
    cdef size_t most = -1 if limit.kind == h.MISSING or limit.integer < 0 else limit.integer
    cdef size_t stop = text.size
    cdef int64_t at
    cdef Value parts = h.new_collection(heap, h.LIST, 4)
    while not failed(parts):
        at = search_backwards(text, separator, stop) if h.count_of(parts) < most else -1
        if not h.push(
            heap, collection(parts), substring(text, 0 if at < 0 else at + separator.size, stop)
        ):
            break
        if at < 0:
            reverse(heap, parts)
            return parts
        stop = at
    return leave()


cdef inline Value in_three(Heap heap, Value text, size_t start, size_t stop) noexcept:
    cdef Value parts = h.new_tuple(heap, 3)
    if not failed(parts):
        parts.items[0], parts.items[1] = substring(text, 0, start), substring(text, start, stop)
        parts.items[2] = substring(text, stop, text.size)
    return parts


cdef Value partition(Heap heap, Value text, Value separator) noexcept:
    if not alike(text, separator) or not separator.size:
        return unusual()
    cdef int64_t at = search(heap, text, separator, 0)
    if at < 0:
        return in_three(heap, text, text.size, text.size)
    return in_three(heap, text, at, at + separator.size)


cdef Value rpartition(Heap heap, Value text, Value separator) noexcept:
    if not alike(text, separator) or not separator.size:
        return unusual()
    cdef int64_t at = search_backwards(text, separator, text.size)
    return in_three(heap, text, 0, 0) if at < 0 else in_three(heap, text, at, at + separator.size)


# Trimming and slicing

cdef inline bint is_trimmed(Value text, const uint8_t* at, Value characters) noexcept:
    cdef size_t index, size = 1 if text.flag else point_size(at[0])
    if h.is_absent(characters):
        return is_space(at) if text.kind == h.STR else is_space_byte(at[0])
    if size == 1 or characters.flag:
        return holds_byte(characters, at[0])
    for index in range(characters.size):
        if characters.text[index] == at[0] and not memcmp(characters.text + index, at, size):
            return True
    return False


cdef inline bint holds_byte(Value text, uint8_t byte) noexcept:
    cdef uint64_t lanes
    cdef size_t at
    for at in range(0, text.size, 8):
        lanes = h.lanes_equal(load64(text.text + at), byte)
        if lanes:
            return at + trailing_zeros(lanes) // 8 < text.size
    return False


cdef inline Value trimmed(Value text, Value characters, bint left, bint right) noexcept:
    if not (h.is_text(text) and (h.is_absent(characters) or characters.kind == text.kind)):
        return unusual()
    cdef const uint8_t* start = text.text
    cdef const uint8_t* stop = start + text.size
    cdef const uint8_t* last
    while left and start < stop and is_trimmed(text, start, characters):
        start += 1 if text.flag else point_size(start[0])
    while right and start < stop:
        last = stop - 1 if text.flag else previous_point(stop)
        if not is_trimmed(text, last, characters):
            break
        stop = last
    return substring(text, start - text.text, stop - text.text)


cdef Value strip(Heap heap, Value text, Value characters) noexcept:
    return trimmed(text, characters, True, True)


cdef Value lstrip(Heap heap, Value text, Value characters) noexcept:
    return trimmed(text, characters, True, False)


cdef Value rstrip(Heap heap, Value text, Value characters) noexcept:
    return trimmed(text, characters, False, True)


cdef Value removeprefix(Heap heap, Value text, Value prefix) noexcept:
    if not alike(text, prefix):
        return unusual()
    return substring(text, prefix.size * has_end(text, prefix, False), text.size)


cdef Value removesuffix(Heap heap, Value text, Value suffix) noexcept:
    if not alike(text, suffix):
        return unusual()
    return substring(text, 0, text.size - suffix.size * has_end(text, suffix, True))


cdef inline size_t offset_in(Value text, size_t position) noexcept:
    return min(position, text.size) if text.flag else skip_points(text.text, text.size, position)


cdef Value text_slice(Value text, size_t start, size_t stop) noexcept:
    """text[start:stop], for 0 <= start <= stop."""
    text = substring(text, offset_in(text, start), text.size)
    return substring(text, 0, offset_in(text, stop - start))


# New strings

cdef Value concatenate(Heap heap, Value a, Value b) noexcept:
    cdef const uint8_t* start = heap.top
    if a.text + a.size == start and start > heap.floor:
        start = a.text  # A string that is built up in a loop grows in place.
    else:
        write(heap, a.text, a.size)
    write(heap, b.text, b.size)
    return written(heap, start, <h.Kind>a.kind, a.flag and b.flag)


cdef Value join(Heap heap, Value separator, Value iterable) noexcept:
    if not h.is_text(separator):
        return unusual()
    cdef Value part, parts = as_sequence(heap, iterable)
    if failed(parts):
        return parts
    cdef const uint8_t* start = heap.top
    cdef bint ascii = separator.flag
    cdef size_t index
    for index in range(h.count_of(parts)):
        part = h.items_of(parts)[index]
        if part.kind != separator.kind:
            return unusual()
        write(heap, separator.text, separator.size if index else 0)
        write(heap, part.text, part.size)
        ascii &= part.flag
    return written(heap, start, <h.Kind>separator.kind, ascii)


cdef Value replace(Heap heap, Value text, Value old, Value new) noexcept:
    if not (alike(text, old) and alike(text, new) and old.size):
        return unusual()
    cdef const uint8_t* start = heap.top
    cdef int64_t done = 0, at = search(heap, text, old, 0)
    if at < 0:
        return text
    while at >= 0:
        write(heap, text.text + done, at - done)
        write(heap, new.text, new.size)
        done = at + old.size
        at = search(heap, text, old, done)
    write(heap, text.text + done, text.size - done)
    return written(heap, start, <h.Kind>text.kind, text.flag and new.flag)


cdef Value reversed_text(Heap heap, Value text) noexcept:
    cdef uint8_t* start = h.extend_text(heap, text.size)
    cdef size_t size, at = 0
    while start and at < text.size:
        size = 1 if text.flag else point_size(text.text[at])
        memcpy(start + text.size - at - size, text.text + at, size)
        at += size
    return written(heap, start, <h.Kind>text.kind, text.flag)


cdef Value zfill(Heap heap, Value text, Value width) noexcept:
    if text.kind != h.STR or width.kind != h.INT:
        return unusual()
    if width.integer <= <int64_t>length_of(text):
        return text
    cdef size_t zeros = width.integer - length_of(text)
    cdef size_t sign = text.size and (text.text[0] == c"-" or text.text[0] == c"+")
    cdef const uint8_t* start = heap.top
    write(heap, text.text, sign)
    cdef uint8_t* padding = h.extend_text(heap, zeros)
    if padding:
        memset(padding, c"0", zeros)
    write(heap, text.text + sign, text.size - sign)
    return written(heap, start, h.STR, text.flag)


cdef Value translate(Heap heap, Value text, Value table, Value ascii_table) noexcept:
    """text.translate(table). Any `ascii_table` has a byte, or DELETE, for each ASCII one."""
    if text.kind != h.STR or table.kind != h.DICT or table.tag != h.PLAIN_DICT:
        return unusual()
    cdef uint8_t* start = heap.top
    cdef size_t size, at = 0
    cdef int64_t entry
    cdef Value mapped
    while at < text.size:
        if text.text[at] < 0x80 and ascii_table.kind == h.BYTES:
            h.write_byte(heap, ascii_table.text[text.text[at]])
            heap.top -= not heap.overflowed and ascii_table.text[text.text[at]] == DELETE
            at += 1
            continue
        size = point_size(text.text[at])
        entry = find_entry(collection(table), integer(point_at(text.text + at)))
        if entry == UNKNOWN:
            return unusual()
        mapped = substring(text, at, at + size)
        if entry != ABSENT:
            mapped = value_at(collection(table), entry)[0]
        if mapped.kind == h.STR:
            write(heap, mapped.text, mapped.size)
        elif mapped.kind == h.INT and 0 <= mapped.integer <= 0x10ffff:
            write_point(heap, mapped.integer)
        elif mapped.kind != h.NONE:
            return unusual()
        at += size
    return written(heap, start, h.STR, h.is_ascii(start, heap.top - start))


# Characters and encodings

cdef Value code_point(Heap heap, Value text) noexcept:
    """ord(text)"""
    if text.kind != h.STR or not text.size or text.size != point_size(text.text[0]):
        return unusual()
    return integer(point_at(text.text))


cdef Value character(Heap heap, Value point) noexcept:
    """chr(point)"""
    if point.kind != h.INT or not 0 <= point.integer <= 0x10ffff:
        return unusual()
    cdef const uint8_t* start = heap.top
    write_point(heap, <uint32_t>point.integer)
    return written(heap, start, h.STR, point.integer < 0x80)


cdef Value encode_utf8(Heap heap, Value text) noexcept:
    # A lone surrogate, which cannot be encoded, starts with this byte.
    if text.kind != h.STR or (not text.flag and memchr(text.text, 0xed, text.size)):
        return unusual()
    return h.byte_string(text.text, text.size)


cdef Value decode_ascii(Heap heap, Value data) noexcept:
    if data.kind != h.BYTES or not h.is_ascii(data.text, data.size):
        return unusual()
    return h.string(data.text, data.size, True)


define3("find", find)
define2("rfind", rfind)
define2("rindex", rindex)
define2("startswith", startswith)
define2("endswith", endswith)
define3("split", split)
define3("rsplit", rsplit)
define2("partition", partition)
define2("rpartition", rpartition)
define2("strip", strip)
define2("lstrip", lstrip)
define2("rstrip", rstrip)
define2("removeprefix", removeprefix)
define2("removesuffix", removesuffix)
define2("join", join)
define3("replace", replace)
define2("zfill", zfill)
define3("translate", translate)
define1("ord", code_point)
define1("chr", character)
define1("encode", encode_utf8)
define1("decode", decode_ascii)
