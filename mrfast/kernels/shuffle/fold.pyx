"""One running state for each group of a KeyTable.

Sums, minima and maxima of machine integers and floats never become Python objects. Whatever
else turns up, an overflow included, goes to the Python function, so results are Python's.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from mrfast.kernels.memory.buffer cimport advance, append, new_buffer
from mrfast.kernels.memory.column cimport Column, ColumnBuilder, Indices, end_row, row_at
from mrfast.kernels.memory.raw cimport add_overflows, prefetch
from mrfast.kernels.objects.calls cimport blame
from mrfast.kernels.objects.values cimport (
    DATE, DATETIME, DECIMAL, DICT_SUBCLASS, FLOAT, INT64, TIMEDELTA, ZONED_DATETIME, preface_size,
    put_integer, put_tagged, put_value, take_integer, take_value, value_at,
)


cpdef enum Operation:
    CALL
    ADD
    # As ADD, but from zero like the built-in sum, which turns True into 1 and refuses a str.
    TOTAL
    MIN
    MAX
    FIRST


cdef enum StateKind:
    EMPTY
    INTEGER
    REAL
    ENCODED
    OBJECT


cdef enum:
    LOOKAHEAD = 16
    # Roughly how much larger an object is in memory than encoded, and its least size.
    EXPANSION = 8
    OBJECT_OVERHEAD = 64
    SAMPLE_EVERY = 64


cdef union StateContent:
    int64_t integer
    double real
    PyObject* pointer
    size_t offset  # in `encodings`


cdef struct State:
    StateContent content
    StateKind kind
    uint16_t size  # This and the next are for an ENCODED state.
    uint16_t room


cdef class FoldStep:
    """A fold's functions in a form that works on encoded values. The compiler supplies it."""

    def take_steps(self):
        """How many steps have succeeded since the last call."""
        steps, self.steps = self.steps, 0
        return steps

    cdef void resume(self) noexcept:
        """Must be called before a step, if Python code has run since the last one."""

    cdef bint step(self, const uint8_t* state, const uint8_t* value) except -1:
        """Puts the next state, or with NULL the first, in `result`. False if only Python can."""
        raise NotImplementedError

    cdef bint adopt(self, object state) except -1:
        """Puts a state that Python made in `result`, if it is one that `step` could have."""
        raise NotImplementedError


@cython.final
@cython.no_gc_clear
cdef class States:
    """Starts a state with `create(value)`, or the value itself, then calls `add(state, value)`.

    `compile()` gives the two functions as a FoldStep, or None. For any operation but CALL, it is
    called only once a value turns up that this kernel cannot fold and compiled code can.
    """

    cdef Operation operation
    cdef object create
    cdef object add
    cdef object compile
    cdef FoldStep compiled
    cdef Buffer storage
    cdef Buffer encodings
    cdef dict prefaces
    cdef size_t objects
    cdef size_t typical_size
    cdef size_t object_bytes
    # Counting adds 1 over and over. A dense array of counters misses the cache far less than
    # the states do, so the ones wait there until something else happens.
    cdef bint counts_ones
    cdef Buffer counters
    cdef size_t counted_rows

    def __init__(self, Operation operation, create, add, compile=None, count_ones=True):
        self.counts_ones = count_ones and operation in (ADD, TOTAL)
        self.operation, self.create, self.add, self.compile = operation, create, add, compile
        if operation == CALL:
            self.start_compiling()
        self.encodings = new_buffer(0)
        self.storage, self.counters, self.prefaces = new_buffer(0), new_buffer(0), {}

    def __dealloc__(self):
        cdef size_t group
        if self.objects:
            for group in range(self.count()):
                if self.states()[group].kind == OBJECT:
                    Py_XDECREF(self.states()[group].content.pointer)

    @property
    def footprint(self):
        """An estimate, which supposes that objects keep all that was added to them."""
        return self.storage.size + self.encodings.size + 5 * self.counters.size + self.object_bytes

    def measure(self):
        """Corrects the estimate, at the cost of encoding every state."""
        cdef Buffer scratch = new_buffer(0)
        cdef size_t group
        self.object_bytes = 3 * OBJECT_OVERHEAD * len(self.prefaces)
        for group in range(self.count()):
            if self.states()[group].kind == OBJECT:
                self.object_bytes += size_of(<object>self.states()[group].content.pointer, scratch)

    def update(self, Indices groups not None, size_t group_count, Column values not None):
        if self.count_ones(groups, group_count, values):
            return
        self.settle_counters()
        extend_with_zeros(self.storage, group_count * sizeof(State))
        cdef size_t row
        with nogil:
            row = self.update_natively(groups, values, 0)
        while row < values.count:
            if self.compile is not None and is_worth_compiling(row_at(values, row)):
                self.start_compiling()
            if self.compiled is not None:
                self.update_compiled(groups, values, row)
                return
            self.update_in_python(groups.at[row], values, row)
            row = self.update_natively(groups, values, row + 1)

    def encoded(self):
        """The states as values, by group."""
        self.settle_counters()
        cdef ColumnBuilder out = ColumnBuilder(2 * self.count(), self.count())
        cdef size_t group
        cdef State* state
        for group in range(self.count()):
            state = self.states() + group
            if self.prefaces:
                out.buffer.extend(self.prefaces.get(group, b""))
            if state.kind == INTEGER:
                put_integer(out.buffer, state.content.integer)
            elif state.kind == REAL:
                put_tagged(out.buffer, FLOAT, &state.content.real, 8)
            elif state.kind == ENCODED:
                append(out.buffer, self.encodings.data + state.content.offset, state.size)
            else:
                put_value(out.buffer, <object>state.content.pointer)
            end_row(out)
        return out.finish()

    cdef inline State* states(self) noexcept nogil:
        return <State*>self.storage.data

    cdef inline size_t count(self) noexcept nogil:
        return self.storage.size // sizeof(State)

    cdef int start_compiling(self) except -1:
        self.compiled, self.compile = self.compile and self.compile(), None
        return 0

    cdef bint count_ones(self, Indices groups, size_t group_count, Column values) except -1:
        """Counts the rows and returns True, if they and all before them are ones to be added."""
        if self.count() or not values.count or not values.constant or row_at(values, 0)[0] != 1:
            return False
        if not self.counts_ones or (self.counted_rows + values.count) >> 32:
            return False
        extend_with_zeros(self.counters, group_count * sizeof(uint32_t))
        cdef uint32_t* counters = <uint32_t*>self.counters.data
        cdef size_t row
        with nogil:
            for row in range(groups.count):
                counters[groups.at[row]] += 1
        self.counted_rows += groups.count
        return True

    cdef int settle_counters(self) except -1:
        cdef size_t group, count = self.counters.size // sizeof(uint32_t)
        cdef State* states = <State*>advance(self.storage, count * sizeof(State))
        for group in range(count):
            states[group].content.integer = (<uint32_t*>self.counters.data)[group]
            states[group].kind = INTEGER if states[group].content.integer else EMPTY
        self.counters.size = 0
        return 0

    cdef size_t update_natively(self, Indices groups, Column values, size_t row) noexcept nogil:
        """Returns the first row that needs Python."""
        cdef State* states = self.states()
        while row < values.count:
            if row + LOOKAHEAD < values.count:
                prefetch(states + groups.at[row + LOOKAHEAD])
            if not self.absorb(states + groups.at[row], row_at(values, row)):
                break
            row += 1
        return row

    cdef inline bint absorb(self, State* state, const uint8_t* value) noexcept nogil:
        cdef int64_t integer
        cdef double real
        if state.kind != EMPTY:
            if self.operation == FIRST:
                return True
            value += preface_size(value)
        if self.operation == CALL:
            return False
        if value[0] <= INT64:
            integer = take_integer(&value)
            if state.kind == INTEGER:
                if self.operation == MIN:
                    integer = min(state.content.integer, integer)
                elif self.operation == MAX:
                    integer = max(state.content.integer, integer)
                elif add_overflows(state.content.integer, integer, &integer):
                    return False
            elif state.kind != EMPTY:
                return False
            state.kind, state.content.integer = INTEGER, integer
            return True
        if value[0] != FLOAT:
            return False
        memcpy(&real, value + 1, 8)
        if state.kind == EMPTY:
            state.kind, state.content.real = REAL, 0.0 + real if self.operation == TOTAL else real
        elif state.kind != REAL:
            return False
        elif self.operation == ADD or self.operation == TOTAL:
            state.content.real += real
        elif real < state.content.real if self.operation == MIN else real > state.content.real:
            state.content.real = real
        return True

    cdef int update_compiled(self, Indices groups, Column values, size_t start) except -1:
        cdef State* states = self.states()
        cdef State* state
        cdef size_t row
        cdef bint was_compiled
        self.compiled.resume()
        for row in range(start, values.count):
            if row + LOOKAHEAD < values.count:
                prefetch(states + groups.at[row + LOOKAHEAD])
                state = states + groups.at[row + LOOKAHEAD // 2]
                prefetch(self.encodings.data + (state.content.offset if state.room else 0))
            state = states + groups.at[row]
            if self.absorb(state, row_at(values, row)):
                continue
            was_compiled = state.kind == EMPTY or state.kind == ENCODED
            if was_compiled and self.compiled.step(
                self.encodings.data + state.content.offset if state.kind == ENCODED else NULL,
                row_at(values, row),
            ):
                if state.kind == EMPTY:
                    self.keep_preface(groups.at[row], row_at(values, row))
                self.keep_result(state)
                continue
            self.update_in_python(groups.at[row], values, row)
            self.compiled.resume()
            if was_compiled and self.compiled.adopt(self.boxed(state)):
                assign(state, 0)
                self.keep_result(state)
        return 0

    cdef inline int keep_result(self, State* state) except -1:
        cdef Buffer result = self.compiled.result
        if result.size > state.room:
            state.content.offset, state.room = self.encodings.size, result.size * 3 // 2 + 4
            advance(self.encodings, state.room)
        memcpy(self.encodings.data + state.content.offset, result.data, result.size)
        state.kind, state.size = ENCODED, result.size
        return 0

    cdef inline int keep_preface(self, size_t group, const uint8_t* first_value) except -1:
        cdef size_t size = preface_size(first_value)
        if size:
            self.prefaces[group] = (<const char*>first_value)[:size]
            self.object_bytes += 3 * OBJECT_OVERHEAD + size
        return 0

    cdef inline object boxed(self, State* state):
        cdef const uint8_t* cursor
        if state.kind == ENCODED:
            cursor = self.encodings.data + state.content.offset
            return take_value(&cursor)
        if state.kind == INTEGER:
            return state.content.integer
        if state.kind == REAL:
            return state.content.real
        return <object>state.content.pointer

    cdef int update_in_python(self, size_t group, Column values, size_t row) except -1:
        cdef State* state = self.states() + group
        cdef bint new = state.kind == EMPTY
        value = value_at(values, row)
        try:
            if not new:
                result = self.add(self.boxed(state), value)
            else:
                result = value if self.create is None else self.create(value)
        except Exception as error:
            blame(value, error)
        if new:
            self.keep_preface(group, row_at(values, row))
        assign(state, result)
        if state.kind == OBJECT:
            if new and self.create is not None:
                if self.objects % SAMPLE_EVERY == 0:
                    self.typical_size = size_of(result, new_buffer(0))
                self.object_bytes += self.typical_size
            self.object_bytes += OBJECT_OVERHEAD + EXPANSION * values.spans[row].size
            self.objects += new or not self.objects
        return 0


cdef inline bint is_worth_compiling(const uint8_t* value) noexcept:
    """Whether a sum, a minimum or a maximum of such values is quicker in compiled code."""
    cdef uint8_t tag = value[preface_size(value)]
    return tag in (DECIMAL, DATE, DATETIME, ZONED_DATETIME, TIMEDELTA, DICT_SUBCLASS)


cdef int extend_with_zeros(Buffer buffer, size_t size) except -1:
    cdef size_t added = size - buffer.size
    memset(advance(buffer, added), 0, added)
    return 0


cdef inline int assign(State* state, object result) except -1:
    cdef PyObject* replaced = state.content.pointer if state.kind == OBJECT else NULL
    cdef int overflow = True
    state.room = 0
    if type(result) is int:
        state.content.integer = PyLong_AsLongLongAndOverflow(result, &overflow)
    if not overflow:
        state.kind = INTEGER
    elif type(result) is float:
        state.kind, state.content.real = REAL, result
    else:
        Py_INCREF(result)
        state.kind, state.content.pointer = OBJECT, <PyObject*>result
    Py_XDECREF(replaced)
    return 0


cdef size_t size_of(object state, Buffer scratch) except 0:
    scratch.size = 0
    put_value(scratch, state)
    return OBJECT_OVERHEAD + EXPANSION * scratch.size
