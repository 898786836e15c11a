"""Runs the functions of a fold in the machine, on states that are kept encoded."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from mrfast.kernels.memory.buffer cimport Buffer, append, new_buffer
from mrfast.kernels.memory.raw cimport add_overflows
from mrfast.kernels.objects.values cimport (
    FLOAT, INT64, TUPLE, preface_size, put_integer, put_tagged, take_integer, take_value
)
from mrfast.kernels.shuffle.fold cimport LARGEST_ENCODED_STATE, FoldStep

from mrfast.compiler.machine.codec cimport decode_value, encode_plain
from mrfast.compiler.machine.heap cimport Heap, Value, failed, note_python_turn, python_turns
from mrfast.compiler.machine.machine cimport EXHAUSTED, Machine
from mrfast.compiler.machine.objects cimport OURS, new_boxer
from mrfast.compiler.machine.rows cimport LOADED, NO_MORE, UNFIT, Rows
from mrfast.compiler.machine.sinks cimport REFUSED, TAKEN, Sink

from itertools import islice

from mrfast.kernels.shuffle.fold import Operation
from mrfast.kernels.steps import Map, fold

cdef uint8_t ADD = Operation.ADD, MIN = Operation.MIN

cdef enum:
    # Each step copies a set, where Python would only add to it.
    LARGEST_SET_IN_STATE = 16


cdef inline bint encode_state(Heap heap, Buffer out, Value state) except -1:
    """Returns False for a state that is better off as an object."""
    out.size = 0
    fits = encode_plain(heap, out, state, LARGEST_SET_IN_STATE)
    return fits and out.size <= LARGEST_ENCODED_STATE


@cython.final
cdef class OneRow(Rows):
    """An encoded value, after an encoded state if there is one."""

    cdef const uint8_t* state
    cdef const uint8_t* value

    cdef int load(self, Heap heap, Value* inputs, bint needs_key) except -1:
        if not self.value:
            return NO_MORE
        inputs[1] = decode_value(heap, self.value)
        inputs[0] = decode_value(heap, self.state) if self.state else inputs[1]
        self.value = NULL
        return UNFIT if failed(inputs[0]) or failed(inputs[1]) else LOADED


@cython.final
cdef class StateSink(Sink):
    """Takes a state that is worth keeping encoded."""

    cdef Buffer out

    def __cinit__(self):
        self.out = new_buffer(2 * LARGEST_ENCODED_STATE)

    cdef int put(self, Heap heap, Value state, Value unused) except -1:
        return TAKEN if encode_state(heap, self.out, state) else REFUSED


@cython.final
cdef class CompiledFold(FoldStep):
    """Two machines that share a sink: one starts a state, and one adds a value to it.

    Many functions join two tuples field by field. `fields` then has the Operation for each, and
    tuples of numbers are joined without the machine. `is_current()`, if given, says whether the
    variables that the functions read still have the values that were compiled in.
    """

    cdef Machine create
    cdef Machine add
    cdef OneRow row
    cdef bytes fields
    cdef object is_current
    cdef uint64_t checked

    def __init__(
        self, Machine create not None, Machine add not None, StateSink sink, fields, is_current
    ):
        self.create, self.add, self.fields, self.row = create, add, fields, OneRow()
        self.result, self.is_current = sink.out, is_current

    cdef void resume(self) noexcept:
        note_python_turn()

    cdef bint step(self, const uint8_t* state, const uint8_t* value) except -1:
        if self.is_current is not None and self.checked != python_turns:
            if not self.is_current():
                return False
            self.checked = python_turns
        if not (state and self.join_fields(state, value + preface_size(value))):
            self.row.state, self.row.value = state, value
            if (self.add if state else self.create).execute(self.row) != EXHAUSTED:
                return False
        self.steps += 1
        return True

    cdef inline bint join_fields(self, const uint8_t* state, const uint8_t* value) except -1:
        cdef const uint8_t* operations = self.fields
        cdef size_t index, count = len(self.fields)
        cdef int64_t a, b
        cdef double x, y
        if not (count and state[0] == value[0] == TUPLE and state[1] == value[1] == count):
            return False
        self.result.size = 0
        append(self.result, state, 2)
        state, value = state + 2, value + 2
        for index in range(count):
            if state[0] <= INT64 and value[0] <= INT64:
                a, b = take_integer(&state), take_integer(&value)
                if operations[index] != ADD:
                    a = min(a, b) if operations[index] == MIN else max(a, b)
                elif add_overflows(a, b, &a):
                    return False
                put_integer(self.result, a)
            elif state[0] == value[0] == FLOAT:
                memcpy(&x, state + 1, 8)
                memcpy(&y, value + 1, 8)
                state, value = state + 9, value + 9
                if operations[index] == ADD:
                    x += y
                elif y < x if operations[index] == MIN else y > x:
                    x = y
                put_tagged(self.result, FLOAT, &x, 8)
            else:
                return False
        return True

    cdef bint adopt(self, object state) except -1:
        cdef Heap heap = self.add.heap
        cdef uint8_t* top = heap.top
        cdef Value value = new_boxer(heap).unbox(state, OURS)
        cdef bint fits = not failed(value) and encode_state(heap, self.result, value)
        heap.top, heap.overflowed = top, False
        return fits


@cython.final
cdef class FoldSink(Sink):
    """Folds all records into one state, for `reduce`, `fold` and `aggregate`."""

    cdef FoldStep compiled
    cdef object create
    cdef object add
    cdef Buffer value
    cdef Buffer state
    cdef list large_state

    def __init__(self, FoldStep compiled, create, add):
        self.compiled, self.create, self.add = compiled, create, add
        self.value, self.state, self.large_state = new_buffer(0), new_buffer(0), []

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        self.value.size = 0
        # A larger set would come back in another order than the record's own.
        if self.large_state or not encode_plain(heap, self.value, record, 1):
            return REFUSED
        if not self.compiled.step(self.state.data if self.state.size else NULL, self.value.data):
            return REFUSED
        self.keep_result()
        return TAKEN

    cdef inline int keep_result(self) except -1:
        self.state.size = 0
        return append(self.state, self.compiled.result.data, self.compiled.result.size)

    def result(self):
        """A list of the state, which is empty if there were no records."""
        cdef const uint8_t* cursor = self.state.data
        return [take_value(&cursor)] if self.state.size else self.large_state

    def fold_objects(self, records):
        records = iter(records)
        for state in self.result() or islice(Map(self.create, records), 1):
            self.large_state, self.state.size = [fold(self.add, state, records)], 0
        if self.large_state and self.compiled and self.compiled.adopt(self.large_state[0]):
            self.large_state = []
            self.keep_result()
        return []
