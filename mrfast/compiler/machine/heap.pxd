# The machine's values, and the memory in which they lie.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.raw cimport copy_forward, load_up_to
from mrfast.kernels.text.scanners cimport Scanner


cdef extern from "value.h" nogil:
    ctypedef struct Value:
        uint8_t kind
        uint8_t flag
        uint16_t tag
        uint32_t size
        # One of:
        int64_t integer
        double real
        const uint8_t* text
        Value* items
        void* pointer

    Value make_value(uint8_t kind, uint8_t flag, uint16_t tag, uint32_t size, int64_t content)
    Value load_value(const Value* at)

cdef extern from "scan.h" nogil:
    uint64_t LANES(uint8_t byte)
    uint64_t lanes_below(uint64_t word, uint8_t limit)
    uint64_t lanes_equal(uint64_t word, uint8_t byte)


cdef enum Kind:
    NONE
    BOOL  # `integer` is 0 or 1
    INT
    FLOAT
    DATE  # `integer` is date.toordinal()
    DATETIME  # `integer` is microseconds since ordinal 0. If `flag`, `size` is its UTC offset.
    TIMEDELTA  # `integer` is microseconds
    DECIMAL  # `size` and `integer` are the coefficient, `tag` the exponent and `flag` the sign.
    STR  # `size` bytes of UTF-8 at `text`. `flag` is set if they are known to be ASCII.
    BYTES  # `flag` is always set, since each byte is one item
    TUPLE  # `size` values at `items`. `tag` is 0, or the number of a named tuple's class.
    RANGE  # `items` are its start, stop and step
    LIST  # this and the next three point to a Collection
    DICT  # `tag` is a DictType
    SET  # `flag` is set for a frozenset
    VIEW  # of a dict; `tag` is a ViewType
    GROUP  # points to a Group: the values of one key in a shuffle
    MATCH
    DESCENDING  # mrfast.desc of the one value at `items`
    INSTANCE  # points to a Collection of its fields, by name. `tag` is the number of its class.
    ITERATOR
    FOREIGN  # points to a Python object, such as a large table, that was not copied
    EXCEPTION  # points to the class of an exception that was caught
    MISSING  # an argument that was left out, or a variable that has no value yet

    # These three are not values, but what a primitive returns when it has none.
    UNUSUAL  # the native code does not cover this case, so Python's own function is asked
    RAISED  # Python raises here. It points to the exception's class.
    LEAVE  # the record must go to the interpreter. No `except` can catch this.


cdef enum DictType:
    # The value codec numbers them alike, as its DictClass.
    PLAIN_DICT
    COUNTER
    DEFAULT_INT
    DEFAULT_FLOAT
    DEFAULT_LIST
    DEFAULT_SET
    DEFAULT_OTHER  # The program itself calls the factory, which the machine does not have.


cdef enum SetOrder:
    # How to tell the order in which CPython would give a set's members.
    BY_ADDING  # It follows from adding the entries to an empty set in turn.
    AS_STORED
    UNKNOWN_ORDER


cdef enum ViewType:
    KEYS
    VALUES
    ITEMS


cdef enum:
    PADDING = 64  # Text can be read this far past its end, as in a Buffer.
    DEEPEST = 32  # Values that are nested deeper than this are left to the interpreter.


cdef struct Collection:
    # A list's items, or a dict's keys and values in turn. A set is a dict whose values are None.
    Value* items
    uint32_t count
    uint32_t capacity
    uint64_t* slots  # The hash index, which small dicts do without.
    uint32_t mask
    uint32_t version  # Changes when a key comes or goes.
    PyObject* origin  # The Python object of which this is a copy, if any.
    uint64_t visit  # The last walk that met it, so that a walk notices an alias.
    bint frozen  # Python code can see it, so only the interpreter may change it.
    SetOrder order


cdef struct Group:
    PyObject* values  # The Column that holds them or, if `is_long`, a LongValues.
    size_t start
    size_t stop
    bint is_long


ctypedef Value (*Unary)(Heap, Value) noexcept
ctypedef Value (*Binary)(Heap, Value, Value) noexcept
ctypedef Value (*Ternary)(Heap, Value, Value, Value) noexcept


cdef class Heap:
    cdef uint8_t* start
    cdef uint8_t* floor
    cdef uint8_t* top
    cdef uint8_t* end
    cdef bint overflowed
    cdef uint64_t changes
    cdef uint64_t walks
    cdef const Scanner* scanner
    cdef list kept
    cdef dict class_prefixes
    cdef object interruption
    cdef uint64_t context_checked
    cdef int precision
    cdef int rounding


# Goes up whenever a user's code may have run in the interpreter, and changed the decimal context.
cdef uint64_t python_turns

cdef void note_python_turn() noexcept


cdef int define1(str name, Unary function) except -1
cdef int define2(str name, Binary function) except -1
cdef int define3(str name, Ternary function) except -1


# Making values

cdef inline Value none() noexcept:
    return make_value(NONE, 0, 0, 0, 0)


cdef inline Value missing() noexcept:
    return make_value(MISSING, 0, 0, 0, 0)


cdef inline Value boolean(bint truth) noexcept:
    return make_value(BOOL, 0, 0, 0, truth != 0)


cdef inline Value integer(int64_t number) noexcept:
    return make_value(INT, 0, 0, 0, number)


cdef inline Value real(double number) noexcept:
    cdef int64_t bits
    memcpy(&bits, &number, 8)
    return make_value(FLOAT, 0, 0, 0, bits)


cdef inline Value string(const uint8_t* text, size_t size, bint ascii) noexcept:
    return make_value(STR, ascii, 0, size, <int64_t>text)


cdef inline Value checked_string(const uint8_t* text, size_t size) noexcept:
    return string(text, size, is_ascii(text, size))


cdef inline Value byte_string(const uint8_t* text, size_t size) noexcept:
    return make_value(BYTES, True, 0, size, <int64_t>text)


cdef inline Value substring(Value whole, size_t start, size_t stop) noexcept:
    """A view of a str or bytes, between two offsets in bytes."""
    return make_value(whole.kind, whole.flag, 0, stop - start, <int64_t>(whole.text + start))


cdef inline Value pointing(Kind kind, const void* target, uint16_t tag) noexcept:
    return make_value(kind, 0, tag, 0, <int64_t>target)


cdef inline Value unusual() noexcept:
    return make_value(UNUSUAL, 0, 0, 0, 0)


cdef inline Value leave() noexcept:
    return make_value(LEAVE, 0, 0, 0, 0)


cdef inline Value raised(PyObject* exception_class) noexcept:
    return pointing(RAISED, exception_class, 0)


cdef extern from "Python.h":
    PyObject* AttributeError_ "PyExc_AttributeError"
    PyObject* IndexError_ "PyExc_IndexError"
    PyObject* KeyError_ "PyExc_KeyError"
    PyObject* ValueError_ "PyExc_ValueError"


# Looking at values

cdef inline bint failed(Value value) noexcept:
    return value.kind >= UNUSUAL


cdef inline bint is_whole(Value value) noexcept:
    return value.kind == INT or value.kind == BOOL


cdef inline bint is_number(Value value) noexcept:
    return BOOL <= value.kind <= FLOAT


cdef inline double as_real(Value number) noexcept:
    return number.real if number.kind == FLOAT else <double>number.integer


cdef inline bint is_text(Value value) noexcept:
    return value.kind == STR or value.kind == BYTES


cdef inline bint is_sequence(Value value) noexcept:
    return value.kind == LIST or value.kind == TUPLE


cdef inline bint is_absent(Value argument) noexcept:
    return argument.kind == MISSING or argument.kind == NONE


cdef inline Collection* collection(Value value) noexcept:
    return <Collection*>value.pointer


cdef inline Value* items_of(Value sequence) noexcept:
    return sequence.items if sequence.kind == TUPLE else collection(sequence).items


cdef inline size_t count_of(Value container) noexcept:
    return container.size if container.kind == TUPLE else collection(container).count


cdef inline bint is_ascii(const uint8_t* text, size_t size) noexcept:
    cdef uint64_t seen = 0
    cdef size_t at
    for at in range(0, size, 8):
        seen |= load_up_to(text + at, size - at)
    return not seen & LANES(0x80)


# Memory

cdef inline void* allocate(Heap heap, size_t size) noexcept:
    """Room that lasts until the next record, or NULL if the record has used up the heap."""
    cdef uint8_t* at = <uint8_t*>((<size_t>heap.top + 7) & ~<size_t>7)
    if size > <size_t>(heap.end - at):
        return NULL
    heap.top = at + size
    return at


cdef inline Value new_tuple(Heap heap, size_t size) noexcept:
    """A tuple whose items the caller fills in."""
    cdef void* items = allocate(heap, size * sizeof(Value))
    return make_value(TUPLE, 0, 0, size, <int64_t>items) if items else leave()


cdef inline Value new_pair(Heap heap, Value first, Value second) noexcept:
    cdef Value pair = new_tuple(heap, 2)
    if not failed(pair):
        pair.items[0], pair.items[1] = first, second
    return pair


cdef inline Value new_collection(Heap heap, Kind kind, size_t capacity) noexcept:
    """An empty list, dict or set. Its items come last, so that a list can grow in place."""
    cdef size_t size = capacity * sizeof(Value) * (1 if kind == LIST else 2)
    cdef Collection* made = <Collection*>allocate(heap, sizeof(Collection) + size)
    if not made:
        return leave()
    memset(made, 0, sizeof(Collection))
    made.items, made.capacity = <Value*>(made + 1), capacity
    return pointing(kind, made, 0)


cdef bint make_room(Heap heap, Collection* target, size_t count, size_t width) noexcept


cdef inline bint push(Heap heap, Collection* items, Value item) noexcept:
    """Appends to a list. Returns False if the heap is full."""
    if items.count == items.capacity and not make_room(heap, items, items.count + 1, 1):
        return False
    items.items[items.count] = item
    items.count += 1
    return True


cdef inline void trim_list(Heap heap, Collection* items) noexcept:
    """Gives back a list's spare room, if nothing lies after it."""
    if <uint8_t*>(items.items + items.capacity) == heap.top:
        items.capacity, heap.top = items.count, <uint8_t*>(items.items + items.count)


cdef inline bint may_change(Heap heap, Value container, Kind kind) noexcept:
    """Whether it is of this kind and ours to change. Every change must ask first."""
    heap.changes += 1
    return container.kind == kind and not collection(container).frozen


# Text is built at the top of the heap: note `heap.top`, write, then call `written`.
# Nothing else may be allocated meanwhile.

cdef inline uint8_t* extend_text(Heap heap, size_t size) noexcept:
    """Adds `size` bytes for the caller to fill, or returns NULL."""
    if size > <size_t>(heap.end - heap.top):
        heap.overflowed = True
        return NULL
    heap.top += size
    return heap.top - size


cdef inline void write(Heap heap, const uint8_t* text, size_t size) noexcept:
    """`text` must be padded, as that of any value is. Other text goes through write_literal."""
    cdef uint8_t* at = extend_text(heap, size)
    if at:
        copy_forward(at, text, size)


cdef inline void write_literal(Heap heap, const char* text, size_t size) noexcept:
    cdef uint8_t* at = extend_text(heap, size)
    if at:
        memcpy(at, text, size)


cdef inline void write_byte(Heap heap, uint8_t byte) noexcept:
    cdef uint8_t* at = extend_text(heap, 1)
    if at:
        at[0] = byte


cdef inline Value written(Heap heap, const uint8_t* start, Kind kind, bint ascii) noexcept:
    if heap.overflowed:
        return leave()
    return make_value(kind, ascii, 0, heap.top - start, <int64_t>start)
