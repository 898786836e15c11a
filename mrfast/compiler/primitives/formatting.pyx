"""Values as text: str, repr, format and %. Each `write_` function returns False if it cannot."""

from cpython.mem cimport PyMem_Free
from libc.math cimport fabs, rint, signbit
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memmove, memset, strlen

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.decimals cimport LONGEST_DECIMAL, put_decimal_text
from mrfast.compiler.machine.heap cimport (
    collection, define1, define2, unusual, write, write_byte, write_literal
)
from mrfast.compiler.machine.utf8 cimport count_points, point_at, point_size
from mrfast.compiler.primitives.dates cimport write_iso
from mrfast.compiler.primitives.decimals cimport OF_CONTEXT, quantized
from mrfast.compiler.primitives.numbers cimport (
    is_digit, power_of_ten, scaled_and_rounded, write_digits
)


cdef extern from "Python.h":
    enum: Py_DTSF_ADD_DOT_0
    char* PyOS_double_to_string(double number, char code, int precision, int flags, int* kind)
    bint Py_UNICODE_ISPRINTABLE(uint32_t point)


cdef struct Spec:
    uint8_t fill
    uint8_t align  # one of < > ^, or = for zeros after the sign, or 0 for the type's default
    size_t width
    int precision
    uint8_t code


cdef inline Value finished(Heap heap, const uint8_t* start, bint succeeded) noexcept:
    if not succeeded:
        return unusual()
    return h.written(heap, start, h.STR, h.is_ascii(start, heap.top - start))


cdef Value to_str(Heap heap, Value value) noexcept:
    cdef const uint8_t* start = heap.top
    return value if value.kind == h.STR else finished(heap, start, write_str(heap, value))


cdef Value to_repr(Heap heap, Value value) noexcept:
    cdef const uint8_t* start = heap.top
    return finished(heap, start, write_repr(heap, value, 0))


cdef Value format_value(Heap heap, Value value, Value spec_text) noexcept:
    """format(value, spec), for [[fill]align][0][width][.precision][d|f|s]."""
    if spec_text.kind == h.MISSING or (spec_text.kind == h.STR and not spec_text.size):
        return to_str(heap, value)
    if spec_text.kind != h.STR or not spec_text.flag:
        return unusual()
    cdef const uint8_t* at = spec_text.text
    cdef const uint8_t* end = at + spec_text.size
    cdef const uint8_t* start = heap.top
    cdef Spec spec = Spec(c" ", 0, 0, -1, 0)
    if end - at > 1 and at[1] in b"<>^":
        spec.fill, spec.align = at[0], at[1]
        at += 2
    elif at[0] in b"<>^":
        spec.align = at[0]
        at += 1
    if at < end and at[0] == c"0":
        if spec.align or value.kind == h.STR:
            return unusual()
        spec.fill, spec.align = c"0", c"="
    if not read_sizes(&at, end, &spec) or end - at > 1 or (at < end and not at[0]):
        return unusual()
    if at < end:
        spec.code = at[0]
    if value.kind == h.STR and spec.code in (0, c"s"):
        spec.code, spec.align = c"s", spec.align or c"<"
    elif value.kind == h.INT and not spec.code:
        spec.code = c"d"
    elif value.kind == h.DECIMAL and spec.code == c"f" and spec.precision >= 0:
        value = quantized(heap, value, -spec.precision, OF_CONTEXT)
        spec.code, spec.precision = c"s", -1
    elif spec.code == c"s":
        return unusual()
    return finished(heap, start, write_formatted(heap, value, &spec))


cdef Value percent_format(Heap heap, Value template, Value arguments) noexcept:
    """template % arguments, for %[-|0][width][.precision](d|f|s) and %%."""
    cdef const Value* values = arguments.items if arguments.kind == h.TUPLE else &arguments
    cdef size_t used = 0, count = arguments.size if arguments.kind == h.TUPLE else 1
    cdef const uint8_t* at = template.text
    cdef const uint8_t* end = at + template.size
    cdef const uint8_t* start = heap.top
    cdef Spec spec
    while at < end:
        if at[0] != c"%" or (at + 1 < end and at[1] == c"%"):
            write_byte(heap, at[0])
            at += 1 + (at[0] == c"%")
            continue
        at += 1
        spec = Spec(c" ", c">", 0, -1, 0)
        if at < end and at[0] == c"-":
            spec.align = c"<"
            at += 1
        elif at < end and at[0] == c"0":
            spec.fill, spec.align = c"0", c"="
        if not read_sizes(&at, end, &spec) or at == end or used == count:
            return unusual()
        spec.code = at[0]
        if spec.code == c"s" and spec.align == c"=":
            return unusual()
        if not write_formatted(heap, values[used], &spec):
            return unusual()
        used += 1
        at += 1
    return finished(heap, start, used == count)


cdef bint read_sizes(const uint8_t** cursor, const uint8_t* end, Spec* spec) noexcept:
    cdef const uint8_t* at = cursor[0]
    while at < end and is_digit(at[0]) and spec.width < 10000:
        spec.width = 10 * spec.width + at[0] - c"0"
        at += 1
    if at < end and at[0] == c".":
        if at + 1 == end or not is_digit(at[1]):
            return False
        spec.precision = at[1] - c"0"
        at += 2
    cursor[0] = at
    return True


cdef bint write_formatted(Heap heap, Value value, Spec* spec) noexcept:
    cdef uint8_t* start = heap.top
    cdef bint done = False
    if spec.code == c"f":
        done = h.is_number(value) and write_fixed(
            heap, h.as_real(value), 6 if spec.precision < 0 else spec.precision
        )
    elif spec.code == c"s" or (spec.code == c"d" and value.kind == h.INT):
        done = spec.precision < 0 and write_str(heap, value)
    if done and spec.width and not heap.overflowed:
        pad(heap, start, spec)
    return done


cdef void pad(Heap heap, uint8_t* start, Spec* spec) noexcept:
    """Widens the text from `start` to the top of the heap."""
    cdef size_t size = heap.top - start, length = count_points(start, size)
    if length >= spec.width or not h.extend_text(heap, spec.width - length):
        return
    cdef size_t fill = spec.width - length
    cdef size_t before = 0 if spec.align == c"<" else fill // 2 if spec.align == c"^" else fill
    if spec.align == c"=" and start[0] == c"-":
        start += 1
        size -= 1
    memmove(start + before, start, size)
    memset(start, spec.fill, before)
    memset(start + before + size, spec.fill, fill - before)


cdef bint write_str(Heap heap, Value value) noexcept:
    if value.kind == h.STR:
        write(heap, value.text, value.size)
        return True
    if value.kind == h.DATE or value.kind == h.DATETIME:
        return write_iso(heap, value, c" ")
    if value.kind == h.DECIMAL:
        return write_decimal(heap, value)
    return write_repr(heap, value, 0)


cdef bint write_decimal(Heap heap, Value number) noexcept:
    cdef uint8_t[LONGEST_DECIMAL] text
    cdef size_t size = put_decimal_text(text, number)
    write_literal(heap, <const char*>text, size)
    return size != 0


cdef bint write_repr(Heap heap, Value value, int depth) noexcept:
    if value.kind == h.INT:
        if value.integer < 0:
            write_byte(heap, c"-")
        write_digits(heap, -<uint64_t>value.integer if value.integer < 0 else value.integer, 1)
    elif value.kind == h.FLOAT:
        return write_float(heap, value.real)
    elif value.kind == h.STR:
        return write_quoted(heap, value)
    elif value.kind == h.NONE:
        write_literal(heap, "None", 4)
    elif value.kind == h.BOOL:
        write_literal(heap, "True" if value.integer else "False", 5 - value.integer)
    elif value.tag or depth > h.DEEPEST or heap.overflowed:
        return False
    elif value.kind == h.TUPLE:
        return write_items(heap, value.items, value.size, "()", depth + 1)
    elif value.kind == h.LIST:
        return write_items(heap, h.items_of(value), h.count_of(value), "[]", depth + 1)
    elif value.kind == h.DICT:
        return write_items(heap, collection(value).items, 2 * h.count_of(value), "{}", depth + 1)
    else:
        return False
    return True


cdef bint write_items(Heap heap, Value* items, size_t count, const char* ends, int depth) noexcept:
    cdef size_t at
    write_byte(heap, ends[0])
    for at in range(count):
        if at:
            write_literal(heap, ": " if ends[0] == c"{" and at % 2 else ", ", 2)
        if not write_repr(heap, items[at], depth):
            return False
    if count == 1 and ends[0] == c"(":
        write_byte(heap, c",")
    write_byte(heap, ends[1])
    return True


cdef bint write_quoted(Heap heap, Value text) noexcept:
    """The repr of a str that needs no escapes."""
    cdef uint8_t byte, quote = c'"' if memchr(text.text, c"'", text.size) else c"'"
    cdef size_t at = 0
    while at < text.size:
        byte = text.text[at]
        if byte < c" " or byte == quote or byte == c"\\" or (
            byte >= 0x7f and not Py_UNICODE_ISPRINTABLE(point_at(text.text + at))
        ):
            return False
        at += point_size(byte)
    write_byte(heap, quote)
    write(heap, text.text, text.size)
    write_byte(heap, quote)
    return True


cdef bint write_float(Heap heap, double number) noexcept:
    """The shortest text that reads back as the number."""
    cdef int decimals = 0, most = 15
    cdef double size = fabs(number), scaled
    if 1e-4 <= size < 1e14 or size == 0:
        # Two texts of up to 15 digits never read as one float, so any that fits is the one.
        while size >= power_of_ten(15 - most):
            most -= 1
        for decimals in (min(2, most), most):
            scaled = rint(size * power_of_ten(decimals))
            if scaled / power_of_ten(decimals) == size:
                write_scaled(heap, number, <uint64_t>scaled, decimals)
                while (
                    not heap.overflowed and (heap.top - 1)[0] == c"0" and (heap.top - 2)[0] != c"."
                ):
                    heap.top -= 1
                return True
    cdef char* text = PyOS_double_to_string(number, c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
    if text:
        write_literal(heap, text, strlen(text))
        PyMem_Free(text)
    return text != NULL


cdef bint write_fixed(Heap heap, double number, int decimals) noexcept:
    cdef double scaled = scaled_and_rounded(number, power_of_ten(decimals))
    if scaled >= 0:
        write_scaled(heap, number, <uint64_t>scaled, decimals)
    return scaled >= 0


cdef inline void write_scaled(Heap heap, double sign, uint64_t scaled, int decimals) noexcept:
    cdef uint64_t unit = <int64_t>power_of_ten(decimals)
    if signbit(sign):
        write_byte(heap, c"-")
    write_digits(heap, scaled // unit, 1)
    if decimals:
        write_byte(heap, c".")
        write_digits(heap, scaled % unit, decimals)


define1("str", to_str)
define1("repr", to_repr)
define2("format", format_value)
