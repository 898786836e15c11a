"""Values to and from the bytes of the engine's key and value codecs, with no object between.

Common values are handled here. Any other is boxed and given to the codec itself, so the bytes
are the same either way. Decoded strings are views of the row.
"""

cimport cython
from libc.stdint cimport SIZE_MAX, int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memchr, memcpy, strlen

from mrfast.kernels.memory.buffer cimport advance, append, append_byte, new_buffer, reserve
from mrfast.kernels.memory.column cimport Column
from mrfast.kernels.memory.raw cimport copy_forward, load_up_to, shared_prefix, take_varint
from mrfast.kernels.objects cimport keys as k, values as v

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.days cimport (
    DAY, EPOCH_ORDINAL, Moment, date_value, datetime_value, moment_of, offset_of, ordinal_of,
    timedelta_value, with_offset,
)
from mrfast.compiler.machine.decimals cimport LONGEST_DECIMAL, parse_decimal, put_decimal_text
from mrfast.compiler.machine.heap cimport Collection, Group, collection, failed, unusual
from mrfast.compiler.machine.objects cimport OURS, give_up, new_boxer
from mrfast.compiler.machine.table cimport add_new_key, index_if_large, key_at

from mrfast.compiler.machine.classes import CLASSES, stored_instance_tag


@cython.final
cdef class ClassPrefix:
    """What the value codec writes before an instance's fields; empty if it pickles them."""

    cdef Buffer encoded
    cdef uint16_t tag
    cdef bint is_tuple


cdef Value decode_value(Heap heap, const uint8_t* row) noexcept:
    """The value of a row, or LEAVE."""
    row += v.preface_size(row)
    return decode_at(heap, row)


cdef Value decode_key(Heap heap, const uint8_t* key, size_t size, const uint8_t* row) noexcept:
    """A key, or LEAVE. `row` is one of its values, which may carry the key's original."""
    if row[0] == v.ORIGINAL_KEY:
        return decode_at(heap, row + 5)
    if not size:
        return h.none()
    if key[0] < k.NUMBER:
        return h.checked_string(key, size) if key[0] else h.checked_string(key + 1, size - 1)
    if key[0] == k.BYTES:
        return h.byte_string(key + 1, size - 1)
    cdef const uint8_t* cursor = key
    cdef Value found = take_key_part(heap, &cursor, 0)
    if found.kind != h.UNUSUAL:
        return found
    try:
        return new_boxer(heap).unbox(k.take_key(key, size), OURS)
    except BaseException as error:
        return give_up(heap, error)


cdef int encode_value(Heap heap, Buffer out, Value value) except -1:
    cdef size_t start = out.size
    heap.walks += 1
    if not put_value(heap, out, value, 0, SIZE_MAX):
        out.size = start
        v.put_value(out, new_boxer(heap).box(value))
    return 0


cdef bint encode_plain(Heap heap, Buffer out, Value value, size_t most_members) except -1:
    """Returns False for a value that holds an alias, a rare type or a set with more members."""
    heap.walks += 1
    return put_value(heap, out, value, 0, most_members)


cdef int encode_key(Heap heap, Buffer out, Value key) except -1:
    """Returns the flags of the key codec, as do the next two."""
    if key.kind == h.STR:
        if k.needs_lead(key.text, key.size):
            append_byte(out, 0)
    elif key.kind == h.BYTES:
        append_byte(out, k.BYTES)
    elif key.kind == h.NONE:
        return 0
    else:
        return encode_key_part(heap, out, key)
    copy_forward(advance(out, key.size), key.text, key.size)
    return 0


cdef int encode_key_part(Heap heap, Buffer out, Value key, int depth=0) except -1:
    cdef int flags = k.ALTERED if key.tag or key.kind == h.BOOL else 0
    cdef size_t index
    cdef Value part
    if h.is_text(key):
        k.put_escaped(out, k.STR if key.kind == h.STR else k.BYTES, key.text, key.size)
    elif h.is_whole(key):
        k.put_integer_key(out, key.integer)
    elif key.kind == h.FLOAT:
        return k.put_float_key(out, key.real)
    elif key.kind == h.NONE:
        append_byte(out, k.NONE)
    elif key.kind == h.DATE:
        return k.put_time_key(out, k.DATE_FAMILY, key.integer)
    elif key.kind == h.DATETIME:
        return k.put_time_key(
            out, k.AWARE_DATETIME_FAMILY if key.flag else k.DATETIME_FAMILY,
            key.integer - offset_of(key) - <int64_t>EPOCH_ORDINAL * DAY,
        )
    elif key.kind == h.DESCENDING and depth < h.DEEPEST:
        return encode_descending(heap, out, key.items[0], depth + 1)
    elif h.is_sequence(key) and depth < h.DEEPEST:
        append_byte(out, k.TUPLE if key.kind == h.TUPLE else k.LIST)
        for index in range(h.count_of(key)):
            part = h.load_value(h.items_of(key) + index)
            if part.kind == h.STR:
                k.put_escaped(out, k.STR, part.text, part.size)
            else:
                flags |= encode_key_part(heap, out, part, depth + 1)
        append_byte(out, k.END)
    else:
        flags = k.put_key_part(out, new_boxer(heap).box(key, depth))
        k.require_sortable(flags, None)
    return flags


cdef int encode_descending(Heap heap, Buffer out, Value key, int depth=0) except -1:
    append_byte(out, k.DESCENDING)
    cdef size_t start = out.size
    encode_key_part(heap, out, key, depth)
    k.invert(out.data + start, out.size - start)
    return k.ALTERED


cdef inline Value decode_at(Heap heap, const uint8_t* start) noexcept:
    cdef const uint8_t* cursor = start
    cdef Value found = take_value(heap, &cursor, 0)
    return found if found.kind != h.UNUSUAL else decode_in_python(heap, start)


cdef Value decode_in_python(Heap heap, const uint8_t* cursor) noexcept:
    cdef Value found
    try:
        found = new_boxer(heap).unbox(v.take_value(&cursor), OURS)
        heap.walks += 1
        learn_classes(heap, found, 0)
        return found
    except BaseException as error:
        return give_up(heap, error)


cdef int learn_classes(Heap heap, Value value, int depth) except -1:
    """Notes how the instances in a value begin, so that the next ones need no Python."""
    cdef size_t index
    if not (h.is_sequence(value) or value.kind == h.INSTANCE) or depth >= h.DEEPEST:
        return 0
    if value.kind != h.TUPLE:
        if collection(value).visit == heap.walks:
            return 0
        collection(value).visit = heap.walks
    if value.tag:
        class_prefix(heap, value)
    for index in range(h.count_of(value) << (value.kind == h.INSTANCE)):
        learn_classes(heap, h.items_of(value)[index], depth + 1)
    return 0


cdef ClassPrefix class_prefix(Heap heap, Value instance):
    if (known := heap.class_prefixes.get(instance.tag)) is not None:
        return <ClassPrefix>known
    cdef ClassPrefix prefix = ClassPrefix()
    cdef Buffer out = new_buffer(64)
    cdef Py_ssize_t fields = instance.size if instance.kind == h.TUPLE else 0
    kind = CLASSES[instance.tag]
    if instance.kind == h.TUPLE:
        v.put_value(out, tuple.__new__(kind, [None] * fields))
    else:
        v.put_value(out, object.__new__(kind) if stored_instance_tag(kind) else None)
    out.size = out.size - fields - 1 if out.data[0] == v.INSTANCE else 0
    prefix.encoded, prefix.tag, prefix.is_tuple = out, instance.tag, instance.kind == h.TUPLE
    heap.class_prefixes[instance.tag] = prefix
    return prefix


cdef inline Value take_value(Heap heap, const uint8_t** cursor, int depth) noexcept:
    cdef uint8_t tag = cursor[0][0]
    cdef double number
    cdef size_t size
    if tag <= v.INT64:
        return h.integer(v.take_integer(cursor))
    cursor[0] += 1
    if tag == v.FLOAT:
        memcpy(&number, cursor[0], 8)
        cursor[0] += 8
        return h.real(number)
    if tag != v.STR:
        return take_other(heap, cursor, tag, depth)
    size = take_varint(cursor)
    cursor[0] += size
    return h.checked_string(cursor[0] - size, size)


cdef Value take_other(Heap heap, const uint8_t** cursor, uint8_t tag, int depth) noexcept:
    cdef size_t size
    if tag <= v.TRUE:
        return h.none() if tag == v.NONE else h.boolean(tag == v.TRUE)
    if tag == v.DATE or tag == v.DATETIME:
        return take_date(cursor, tag)
    if tag > v.DECIMAL:
        return take_from_parts(heap, cursor, tag, depth)
    if tag == v.INSTANCE and depth < h.DEEPEST:
        return take_instance(heap, cursor, depth + 1)
    if (tag > v.DICT and tag != v.DECIMAL) or depth >= h.DEEPEST:
        return unusual()
    size = take_varint(cursor)
    if tag == v.DECIMAL:
        cursor[0] += size
        return parse_decimal(cursor[0] - size, size)
    if tag == v.BYTES:
        cursor[0] += size
        return h.byte_string(cursor[0] - size, size)
    if tag == v.TUPLE:
        return take_items(heap, cursor, h.new_tuple(heap, size), size, depth + 1)
    if tag == v.LIST:
        return take_items(heap, cursor, h.new_collection(heap, h.LIST, size), size, depth + 1)
    return take_entries(heap, cursor, tag, size, depth + 1)


cdef Value take_from_parts(Heap heap, const uint8_t** cursor, uint8_t tag, int depth) noexcept:
    cdef int64_t number = v.take_integer(cursor)
    if tag == v.TIMEDELTA:
        return timedelta_value(number)
    cdef Value made = take_value(heap, cursor, depth)
    if tag == v.ZONED_DATETIME:
        return with_offset(made, number)
    made.tag = number
    return made


cdef inline Value take_items(
    Heap heap, const uint8_t** cursor, Value sequence, size_t size, int depth
) noexcept:
    cdef size_t index
    cdef Value item
    if failed(sequence):
        return sequence
    cdef Value* items = h.items_of(sequence)
    for index in range(size):
        item = take_value(heap, cursor, depth)
        if failed(item):
            return item
        items[index] = item
    if sequence.kind == h.LIST:
        collection(sequence).count = size
    return sequence


cdef Value take_entries(
    Heap heap, const uint8_t** cursor, uint8_t tag, size_t size, int depth
) noexcept:
    cdef Value key, item, made = h.new_collection(heap, h.DICT if tag == v.DICT else h.SET, size)
    if failed(made):
        return made
    for _ in range(size):
        key = take_value(heap, cursor, depth)
        if failed(key):
            return key
        item = take_value(heap, cursor, depth) if tag == v.DICT else h.none()
        if failed(item):
            return item
        if not add_new_key(collection(made), key, item):
            return h.leave()
    made.flag = collection(made).frozen = tag == v.FROZENSET
    return made if index_if_large(heap, collection(made)) else h.leave()


cdef Value take_instance(Heap heap, const uint8_t** cursor, int depth) noexcept:
    cdef const uint8_t* start = cursor[0] - 1
    cdef const uint8_t* arguments = start + 3
    cdef ClassPrefix prefix
    cdef size_t size
    cdef Value made
    for prefix in heap.class_prefixes.values():
        size = prefix.encoded.size
        if not size or shared_prefix(start, prefix.encoded.data, size) < size:
            continue
        cursor[0] = start + size
        if not prefix.is_tuple:
            made = take_value(heap, cursor, depth)
            if made.kind != h.DICT:
                return unusual()
            return h.pointing(h.INSTANCE, made.pointer, prefix.tag)
        size = take_varint(&arguments) - 1  # The class is the first argument.
        made = take_items(heap, cursor, h.new_tuple(heap, size), size, depth)
        made.tag = prefix.tag
        cursor[0] += 1  # It has no state.
        return made
    return unusual()


cdef Value take_date(const uint8_t** cursor, uint8_t tag) noexcept:
    cdef const uint8_t* at = cursor[0]
    cdef int year = load_up_to(at + 2, 2)
    cursor[0] += 4 if tag == v.DATE else 10
    if tag == v.DATE:
        return date_value(ordinal_of(year, at[1], at[0]))
    cdef Moment moment = Moment(year, at[1], at[0], at[9], at[8], at[7], load_up_to(at + 4, 3))
    return datetime_value(&moment)


cdef Value take_key_part(Heap heap, const uint8_t** cursor, int depth) noexcept:
    cdef uint8_t tag = cursor[0][0]
    cdef const uint8_t* at = cursor[0] + 1
    cdef size_t size
    cdef double number
    cdef Value part, parts
    cursor[0] = at
    if tag == k.NONE:
        return h.none()
    if tag == k.NUMBER:
        number = k.leading_double(at)
        cursor[0] += 9
        if not -2.0 ** 53 < number < 2.0 ** 53:
            return unusual()
        return h.integer(<int64_t>number) if <int64_t>number == number else h.real(number)
    if tag == k.STR or tag == k.BYTES:
        size = strlen(<const char*>at)
        cursor[0] += size + 1
        if memchr(at, k.ESCAPE, size):
            return unusual()
        return h.checked_string(at, size) if tag == k.STR else h.byte_string(at, size)
    parts = h.new_collection(heap, h.LIST, 4) if depth < h.DEEPEST else h.leave()
    while not failed(parts) and cursor[0][0] != k.END:
        part = take_key_part(heap, cursor, depth + 1)
        if failed(part):
            return part
        if not h.push(heap, collection(parts), part):
            return h.leave()
    cursor[0] += 1
    if failed(parts) or tag == k.LIST:
        return parts
    return h.make_value(h.TUPLE, 0, 0, h.count_of(parts), <int64_t>h.items_of(parts))


cdef inline bint put_value(Heap heap, Buffer out, Value value, int depth, size_t most) except -1:
    """Returns False for what only the codec itself can write, or a set of over `most` members."""
    cdef int64_t bits
    if value.kind == h.INT:
        v.put_integer(out, value.integer)
    elif value.kind == h.FLOAT:
        bits = value.integer
        v.put_tagged(out, v.FLOAT, &bits, 8)
    elif h.is_text(value):
        v.put_header(out, v.STR if value.kind == h.STR else v.BYTES, value.size)
        copy_forward(advance(out, value.size), value.text, value.size)
    else:
        return put_other(heap, out, value, depth, most)
    return True


cdef bint put_other(Heap heap, Buffer out, Value value, int depth, size_t most) except -1:
    cdef Group* group
    if value.kind <= h.BOOL:
        append_byte(out, v.NONE if value.kind == h.NONE else v.TRUE if value.integer else v.FALSE)
        return True
    if value.kind <= h.TIMEDELTA:
        return put_time(out, value)
    if value.kind == h.DECIMAL:
        return put_decimal(out, value)
    if depth >= h.DEEPEST - 2 or out.size >> 28:
        return False
    if value.kind == h.TUPLE and not value.tag:
        v.put_header(out, v.TUPLE, value.size)
        return put_items(heap, out, value.items, value.size, depth + 1, most)
    if value.kind == h.TUPLE:
        if not put_prefix(heap, out, value):
            return False
        if not put_items(heap, out, value.items, value.size, depth + 2, most):
            return False
        append_byte(out, v.NONE)
        return True
    if value.kind == h.GROUP:
        group = <Group*>value.pointer
        if not group.is_long:
            v.put_group(out, <Column>group.values, group.start, group.stop)
        return not group.is_long
    return put_collection(heap, out, value, depth + 1, most)


cdef bint put_collection(Heap heap, Buffer out, Value value, int depth, size_t most) except -1:
    cdef Collection* source = collection(value)
    cdef uint8_t subclass = value.tag
    if not (h.LIST <= value.kind <= h.SET or value.kind == h.INSTANCE):
        return False
    if source.visit == heap.walks:
        return False  # An alias, which pickle keeps.
    source.visit = heap.walks
    if value.kind == h.LIST:
        v.put_header(out, v.LIST, source.count)
        return put_items(heap, out, source.items, source.count, depth, most)
    if value.kind == h.SET:
        v.put_header(out, v.FROZENSET if value.flag else v.SET, source.count)
        return source.count <= most and put_members(heap, out, source, depth, most)
    if value.kind == h.INSTANCE:
        if not source.count or not put_prefix(heap, out, value):
            return False
        depth += 1
    elif value.tag == h.DEFAULT_OTHER:
        return False
    elif value.tag != h.PLAIN_DICT:
        v.put_tagged(out, v.DICT_SUBCLASS, &subclass, 1)
    v.put_header(out, v.DICT, source.count)
    return put_items(heap, out, source.items, 2 * source.count, depth, most)


cdef bint put_prefix(Heap heap, Buffer out, Value instance) except -1:
    cdef Buffer prefix = class_prefix(heap, instance).encoded
    append(out, prefix.data, prefix.size)
    return prefix.size != 0


cdef bint put_members(Heap heap, Buffer out, Collection* source, int depth, size_t most) except -1:
    cdef uint8_t* top = heap.top
    cdef v.Member* members = <v.Member*>h.allocate(heap, source.count * sizeof(v.Member))
    cdef size_t index, start
    cdef bint fits = True
    if not members:
        return False
    for index in range(source.count):
        start = out.size
        fits &= put_value(heap, out, key_at(source, index)[0], depth, most)
        members[index] = v.Member(start, out.size - start, 0)
    if fits and source.count > 1:
        v.sort_members(out, members, source.count)
    heap.top = top
    return fits


cdef inline bint put_items(
    Heap heap, Buffer out, Value* items, size_t count, int depth, size_t most
) except -1:
    cdef size_t index
    for index in range(count):
        if not put_value(heap, out, h.load_value(items + index), depth, most):
            return False
    return True


cdef bint put_decimal(Buffer out, Value number) except -1:
    cdef uint8_t* at = reserve(out, 2 + LONGEST_DECIMAL)
    at[0], at[1] = v.DECIMAL, put_decimal_text(at + 2, number)
    out.size += 2 + at[1]
    return at[1] != 0


cdef bint put_time(Buffer out, Value value) except -1:
    if value.kind == h.TIMEDELTA:
        append_byte(out, v.TIMEDELTA)
        v.put_integer(out, value.integer)
        return True
    if value.flag:
        append_byte(out, v.ZONED_DATETIME)
        v.put_integer(out, <int32_t>value.size)
    cdef Moment at = moment_of(value)
    cdef uint64_t day = at.year << 16 | at.month << 8 | at.day
    cdef uint64_t clock = <uint64_t>(at.hour << 16 | at.minute << 8 | at.second) << 24
    clock |= at.microsecond
    v.put_tagged(out, v.DATE if value.kind == h.DATE else v.DATETIME, &day, 4)
    append(out, &clock, 0 if value.kind == h.DATE else 6)
    return True
