"""Hadoop's standard Writables: from their bytes to encoded keys, values or objects, and back.

A Writable is named by its class, without the package. Damage raises EOFError.
"""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport isinf
from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mrfast.io.sequence_files.java_data cimport (
    Unread, expect_end, over_row, put_fixed, put_vlong, take_bytes, take_fixed, take_vlong,
)
from mrfast.kernels.memory.buffer cimport Buffer, append, append_byte
from mrfast.kernels.memory.column cimport Column, ColumnBuilder, append_row, copy_spans, end_row
from mrfast.kernels.objects cimport values as codec
from mrfast.kernels.objects.keys cimport put_integer_key
from mrfast.kernels.objects.pairs cimport as_pair

from mrfast.errors import OutputError, abbreviate

PACKAGE = "org.apache.hadoop.io."

cdef enum WritableKind:
    BYTE, SHORT, INT, LONG, VINT, VLONG, FLOAT, DOUBLE, BOOLEAN, NOTHING, TEXT, BYTES, MAP

CLASSES = (
    "ByteWritable", "ShortWritable", "IntWritable", "LongWritable", "VIntWritable", "VLongWritable",
    "FloatWritable", "DoubleWritable", "BooleanWritable", "NullWritable", "Text", "BytesWritable",
    "MapWritable",
)
INTEGERS = CLASSES[:VLONG + 1]

# A map gives the class of each entry as a byte. It lists any classes other than these.
cdef dict MAP_IDS = {
    BOOLEAN: -126, BYTES: -125, FLOAT: -124, INT: -123, LONG: -122, MAP: -121, NOTHING: -119,
    TEXT: -116, VINT: -114, VLONG: -113,
}
cdef dict MAP_KINDS = {number: kind for kind, number in MAP_IDS.items()}
cdef bytes DOUBLE_CLASS = (PACKAGE + CLASSES[DOUBLE]).encode()

cdef enum:
    DOUBLE_ID = 1
    DEEPEST = 100


def contents(Column rows not None, str name):
    """The bytes in each Text or BytesWritable, as a view of the rows."""
    cdef WritableKind kind = CLASSES.index(name)
    cdef Column inner = copy_spans(rows)
    cdef Unread cursor
    cdef size_t row, size
    for row in range(rows.count):
        cursor = over_row(rows, row)
        inner.spans[row].start = take_string(&cursor, kind, &size) - rows.buffer.data
        inner.spans[row].size = size
        expect_end(&cursor)
    return inner


def strings_as_values(Column rows not None, bint text):
    """Encodes rows of UTF-8 as str values if `text`, else as bytes values."""
    cdef ColumnBuilder out = ColumnBuilder(rows.nbytes + 3 * rows.count, rows.count)
    cdef size_t row
    for row in range(rows.count):
        codec.put_header(out.buffer, codec.STR if text else codec.BYTES, rows.spans[row].size)
        append_row(out.buffer, rows, row)
        end_row(out)
    return out.finish()


def integers_as_keys(Column rows not None, str name):
    cdef WritableKind kind = CLASSES.index(name)
    cdef ColumnBuilder out = ColumnBuilder(10 * rows.count, rows.count)
    cdef Unread cursor
    cdef size_t row
    for row in range(rows.count):
        cursor = over_row(rows, row)
        put_integer_key(out.buffer, take_integer(&cursor, kind))
        expect_end(&cursor)
        end_row(out)
    return out.finish()


def as_values(Column rows not None, str name, str errors):
    """Encodes Writables as the shuffle's values. For strings, strings_as_values is quicker."""
    cdef WritableKind kind = CLASSES.index(name)
    cdef ColumnBuilder out = ColumnBuilder(9 * rows.count, rows.count)
    cdef Unread cursor
    cdef double number
    cdef size_t row
    for row in range(rows.count):
        cursor = over_row(rows, row)
        if kind <= VLONG:
            codec.put_integer(out.buffer, take_integer(&cursor, kind))
        elif kind <= DOUBLE:
            number = take_float(&cursor, kind)
            codec.put_tagged(out.buffer, codec.FLOAT, &number, 8)
        else:
            codec.put_value(out.buffer, take_object(&cursor, kind, errors, DEEPEST))
        expect_end(&cursor)
        end_row(out)
    return out.finish()


def as_objects(Column rows not None, str name, str errors):
    cdef WritableKind kind = CLASSES.index(name)
    cdef list objects = []
    cdef Unread cursor
    cdef size_t row
    for row in range(rows.count):
        cursor = over_row(rows, row)
        objects.append(take_object(&cursor, kind, errors, DEEPEST))
        expect_end(&cursor)
    return objects


def class_for(record, int position):
    """The Writable that holds a pair's key (0) or value (1), and any other of its type."""
    return CLASSES[kind_for(as_pair(record)[position])]


def serialize(records, str key_class, str value_class, size_t nbytes):
    """Yields a column of the pairs' keys and one of their values, about `nbytes` at a time."""
    cdef WritableKind key_kind = CLASSES.index(key_class), value_kind = CLASSES.index(value_class)
    cdef ColumnBuilder keys = ColumnBuilder(), values = ColumnBuilder()
    for record in records:
        key, value = as_pair(record)
        add_row(keys, key, key_kind, "key")
        add_row(values, value, value_kind, "value")
        if keys.buffer.size + values.buffer.size + 2 * keys.count >= nbytes:
            yield keys.finish(), values.finish()
    if keys.count:
        yield keys.finish(), values.finish()


cdef inline int64_t take_integer(Unread* cursor, WritableKind kind) except? -1:
    return take_fixed(cursor, 1 << <int>kind) if kind <= LONG else take_vlong(cursor)


cdef inline double take_float(Unread* cursor, WritableKind kind) except? -1:
    cdef int64_t bits = take_fixed(cursor, 4 if kind == FLOAT else 8)
    cdef float narrow
    cdef double wide
    memcpy(&narrow, &bits, 4)
    memcpy(&wide, &bits, 8)
    return narrow if kind == FLOAT else wide


cdef inline const uint8_t* take_string(Unread* cursor, WritableKind kind, size_t* size) except NULL:
    size[0] = take_vlong(cursor) if kind == TEXT else take_fixed(cursor, 4)
    return take_bytes(cursor, <int64_t>size[0])


cdef object take_object(Unread* cursor, WritableKind kind, str errors, int depth):
    if kind <= VLONG:
        return take_integer(cursor, kind)
    if kind <= DOUBLE:
        return take_float(cursor, kind)
    if kind == BOOLEAN:
        return take_fixed(cursor, 1) != 0
    if kind == NOTHING:
        return None
    if kind == MAP:
        return take_map(cursor, errors, depth)
    cdef size_t size
    cdef const uint8_t* data = take_string(cursor, kind, &size)
    cdef bytes content = (<const char*>data)[:size]
    return str(content, "utf-8", errors) if kind == TEXT else content


cdef dict take_map(Unread* cursor, str errors, int depth):
    if not depth:
        raise ValueError(f"a MapWritable is nested more than {DEEPEST} levels deep")
    cdef dict kinds = MAP_KINDS, entries = {}
    cdef int64_t size
    for _ in range(take_fixed(cursor, 1)):
        number, size = take_fixed(cursor, 1), take_fixed(cursor, 2)
        name = (<const char*>take_bytes(cursor, size))[:size].decode("utf-8", "replace")
        if name.startswith(PACKAGE) and (name := name.removeprefix(PACKAGE)) in CLASSES:
            kinds = kinds | {number: CLASSES.index(name)}
    cdef int64_t count = take_fixed(cursor, 4)
    for _ in range(count):
        key = take_object(cursor, take_kind(cursor, kinds), errors, depth - 1)
        if type(key) is dict:
            raise ValueError("a MapWritable has a map for a key")
        entries[key] = take_object(cursor, take_kind(cursor, kinds), errors, depth - 1)
    if len(entries) != count:
        raise ValueError("a MapWritable has keys that Python takes for equal, or a false size")
    return entries


cdef WritableKind take_kind(Unread* cursor, dict kinds) except *:
    if (kind := kinds.get(take_fixed(cursor, 1))) is None:
        raise ValueError("a MapWritable holds a class that is not one of the standard Writables")
    return kind


cdef WritableKind kind_for(object value) except *:
    if value is None:
        return NOTHING
    for python_type, kind in (
        (bool, BOOLEAN), (int, LONG), (float, DOUBLE), (str, TEXT), (bytes, BYTES),
        (bytearray, BYTES), (dict, MAP),
    ):
        if isinstance(value, python_type):
            return kind
    raise OutputError(
        f"no Writable holds {abbreviate(value)}; a SequenceFile's keys and values can be "
        "str, bytes, int, float, bool, None or dict"
    )


cdef inline int add_row(ColumnBuilder out, object value, WritableKind kind, str role) except -1:
    try:
        if put_object(out.buffer, value, kind, DEEPEST):
            return end_row(out)
    except (OverflowError, UnicodeEncodeError):
        pass
    raise OutputError(
        f"the {role} {abbreviate(value)} cannot be written as {CLASSES[kind]}, and a SequenceFile "
        f"has one class for all its {role}s; convert it, or choose another {role}_class="
    )


cdef bint put_object(Buffer out, object value, WritableKind kind, int depth) except -1:
    """Returns False, or raises OverflowError, if the Writable cannot hold the value."""
    cdef const char* data
    cdef Py_ssize_t size
    cdef bint is_integer = isinstance(value, int) and value is not True and value is not False
    if kind <= VLONG:
        return is_integer and put_integer(out, value, kind)
    if kind <= DOUBLE:
        if isinstance(value, float) or (is_integer and float(value) == value):
            return put_float(out, value, kind)
    elif kind == TEXT and isinstance(value, str):
        data = PyUnicode_AsUTF8AndSize(value, &size)
        put_vlong(out, size)
        append(out, data, size)
        return True
    elif kind == BYTES and isinstance(value, (bytes, bytearray)):
        put_fixed(out, len(value), 4)
        out.extend(value)
        return True
    elif kind == BOOLEAN and isinstance(value, bool):
        append_byte(out, value is True)
        return True
    elif kind == MAP and isinstance(value, dict) and depth:
        return put_map(out, value, depth - 1)
    return kind == NOTHING and value is None


cdef inline bint put_integer(Buffer out, int64_t number, WritableKind kind) except -1:
    if kind > LONG:
        put_vlong(out, number)
        return kind == VLONG or INT32_MIN <= number <= INT32_MAX
    cdef int size = 1 << <int>kind
    put_fixed(out, number, size)
    return -1 <= number >> (8 * size - 1) <= 0


cdef inline bint put_float(Buffer out, double number, WritableKind kind) except -1:
    cdef float narrow = <float>number
    cdef uint32_t narrow_bits
    cdef uint64_t bits
    memcpy(&narrow_bits, &narrow, 4)
    memcpy(&bits, &number, 8)
    put_fixed(out, narrow_bits if kind == FLOAT else bits, 4 if kind == FLOAT else 8)
    return kind == DOUBLE or isinf(number) or not isinf(narrow)


cdef bint put_map(Buffer out, object entries, int depth) except -1:
    cdef list items = [item for entry in entries.items() for item in entry]
    cdef list kinds = [kind_for(item) for item in items]
    cdef bint has_doubles = DOUBLE in kinds
    append_byte(out, has_doubles)
    if has_doubles:
        append_byte(out, DOUBLE_ID)
        put_fixed(out, len(DOUBLE_CLASS), 2)
        out.extend(DOUBLE_CLASS)
    put_fixed(out, len(entries), 4)
    for item, kind in zip(items, kinds):
        # As in PySpark, small integers are IntWritables. A map's entries need not be alike.
        if kind == LONG and INT32_MIN <= item <= INT32_MAX:
            kind = INT
        put_fixed(out, <int64_t>MAP_IDS.get(kind, DOUBLE_ID), 1)
        if not put_object(out, item, kind, depth):
            return False
    return True
