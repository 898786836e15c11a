"""The machine: runs a program on one record after another, from rows to a sink."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free

from mrfast.kernels.memory.raw cimport add_overflows

from mrfast.compiler.primitives.operators cimport truth
from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.heap cimport Binary, Ternary, Unary, failed, load_value
from mrfast.compiler.machine.iteration cimport Iterator, next_item
from mrfast.compiler.machine.objects cimport CONSTANT, Boxer, call_python, give_up, new_boxer
from mrfast.compiler.machine.rows cimport LOADED, NO_MORE
from mrfast.compiler.machine.sinks cimport NOW_FULL, REFUSED, TAKEN

from mrfast.compiler.machine.heap import PRIMITIVES


cpdef enum Opcode:
    RECORD  # Ends the current record, and loads the next into registers 0 and 1.
    MOVE  # result = a
    CALL1  # result = function(a). If Python would raise, go to the handler.
    CALL2  # result = function(a, b)
    CALL3  # result = function(a, b, c)
    # The next five are CALL2, with the commonest case done in place.
    ADD  # a + b
    ITEM  # a[b]
    APPEND  # a.append(b)
    TEST  # any primitive whose result the BRANCH that follows tests
    COMPARE  # TEST for a comparison. `number` has a bit for each of less, equal and greater.
    TUPLE  # result = a tuple of `number` operands
    LIST  # result = a list of `number` operands
    JUMP  # Go to the target.
    BRANCH  # Go to the target if bool(a) == number.
    NEXT  # result = next(a). At the end, go to the target.
    COUNT  # Add a to the counter `number`, once the record is through.
    DEFER  # Call the Python function a with the tuple b, once the record is through.
    EMIT  # Give a and b to the sink.


cpdef enum Loading:
    COPIED  # as a value; if it has none, or is large, as FOREIGN
    BY_REFERENCE  # as FOREIGN
    AS_EXCEPTION
    AS_MISSING


cdef enum:
    EXCEPTION_REGISTER = 2
    RECLAIM_BYTES = 1 << 15
    SLOW_JUMPS = 1 << 16
    MOST_DEFERRED = 10_000


@cython.final
@cython.no_gc_clear
cdef class Machine:
    """`program` is a linked Program, and `constants` gives each its register, Loading and value.

    With `forced_exits` of n, every nth jump or output leaves the machine. That is for tests.
    """

    def __init__(self, program, constants, Heap heap not None, Sink sink not None, forced_exits=0):
        self.heap, self.sink, self.owners, self.deferred = heap, sink, (program, constants), []
        self.counter_count, self.carried_count = len(program.counters), len(program.carried)
        self.has_effects, self.needs_key = program.has_effects, program.needs_key
        self.forced_exits = self.until_forced_exit = forced_exits
        self.registers = <Value*>zeroed(program.registers * sizeof(Value))
        self.counters = <Counter*>zeroed(self.counter_count * sizeof(Counter))
        self.code = self.next = <Code*>zeroed(len(program.code) * sizeof(Code))
        self.operands = <Value**>zeroed(
            sizeof(Value*) * (self.carried_count + sum([len(i.operands) for i in program.code]))
        )
        self.carried = self.operands
        for index, register in enumerate(program.carried):
            self.carried[index] = self.registers + <size_t>register
        cdef Value** free_operands = self.operands + self.carried_count
        for index, linked in enumerate(program.code):
            load_instruction(self, self.code + <size_t>index, linked, free_operands)
            free_operands += len(linked.operands)
        cdef Boxer boxer = new_boxer(heap)
        for register, loading, value in constants:
            self.registers[register] = load_constant(boxer, loading, value)

    def __dealloc__(self):
        free(self.registers)
        free(self.counters)
        free(self.code)
        free(self.operands)

    def take_counts(self):
        """Pairs of a counter's number and what has been added to it since the last call."""
        counts = []
        for number in range(self.counter_count):
            if self.counters[number].is_counted:
                counts.append((number, self.counters[number].total))
                self.counters[number].total, self.counters[number].is_counted = 0, False
        return counts

    def take_outputs(self):
        """How many outputs the sink has been given, since the last call."""
        outputs, self.all_outputs = self.all_outputs, 0
        return outputs

    def take_python_calls(self):
        """How often a primitive has asked Python, since the last call."""
        calls, self.python_calls = self.python_calls, 0
        return calls

    def run(self, Rows rows not None):
        """Returns a Stop. After LEFT, `outputs` of the record's outputs are already in the sink."""
        h.note_python_turn()
        try:
            return self.execute(rows)
        except Exception:
            if not self.is_emitting:
                raise
        self.is_emitting = False
        return self.leave()  # The interpreter will meet the same error, and report it.

    cdef int execute(self, Rows rows) except -1:
        cdef Heap heap = self.heap
        cdef Code* at = self.next
        cdef Value result, a, b
        cdef int64_t total
        cdef Value* items
        cdef Iterator* iterator
        cdef size_t index
        cdef int status
        cdef bint jumps
        self.jumps_at_stop = self.jumps
        while True:
            jumps = False
            if at.opcode == CALL1:
                result = (<Unary>at.function)(heap, load_value(at.a))
            elif at.opcode == CALL2:
                result = (<Binary>at.function)(heap, load_value(at.a), load_value(at.b))
            elif at.opcode == CALL3:
                result = (<Ternary>at.function)(
                    heap, load_value(at.a), load_value(at.b), load_value(at.c)
                )
            elif at.opcode == MOVE:
                at.result[0] = load_value(at.a)
                at += 1
                continue
            elif at.opcode == ADD:
                a, b = load_value(at.a), load_value(at.b)
                if a.kind == b.kind == h.INT and not add_overflows(a.integer, b.integer, &total):
                    at.result[0] = h.integer(total)
                    at += 1
                    continue
                result = (<Binary>at.function)(heap, a, b)
            elif at.opcode == ITEM:
                a, b = load_value(at.a), load_value(at.b)
                if h.is_sequence(a) and b.kind == h.INT and <size_t>b.integer < h.count_of(a):
                    at.result[0] = load_value(h.items_of(a) + b.integer)
                    at += 1
                    continue
                result = (<Binary>at.function)(heap, a, b)
            elif at.opcode == APPEND:
                a, result = load_value(at.a), h.none()
                if not h.may_change(heap, a, h.LIST):
                    return self.leave()
                if not h.push(heap, h.collection(a), load_value(at.b)):
                    return self.leave()
            elif at.opcode == TEST or at.opcode == COMPARE:
                a, b = load_value(at.a), load_value(at.b)
                if at.opcode == COMPARE and a.kind == b.kind == h.INT:
                    index = (a.integer >= b.integer) + (a.integer > b.integer)
                    result = h.boolean(at.number >> index & 1)
                else:
                    result = (<Binary>at.function)(heap, a, b)
                if result.kind == h.BOOL:
                    at.result[0] = result
                    at += 1
                    if result.integer != at.number:
                        at += 1
                        continue
                    jumps = True
            elif at.opcode == BRANCH:
                result = load_value(at.a)
                if result.kind != h.BOOL:
                    result = truth(heap, result)
                    if result.kind == h.UNUSUAL:
                        result = call_python(heap, bool, at.a, 1)
                if result.kind == h.BOOL:
                    if result.integer != at.number:
                        at += 1
                        continue
                    jumps = True
            elif at.opcode == JUMP:
                jumps = True
            elif at.opcode == NEXT:
                iterator = <Iterator*>at.a.pointer
                if heap.top - iterator.mark > RECLAIM_BYTES and at.number:
                    self.reclaim(iterator)
                result = next_item(heap, iterator)
                jumps = result.kind == h.MISSING
            elif at.opcode == TUPLE or at.opcode == LIST:
                if at.opcode == TUPLE:
                    result = h.new_tuple(heap, at.number)
                else:
                    result = h.new_collection(heap, h.LIST, at.number)
                if not failed(result):
                    items = h.items_of(result)
                    for index in range(<size_t>at.number):
                        items[index] = load_value(at.operands[index])
                    if at.opcode == LIST:
                        h.collection(result).count = at.number
            elif at.opcode == EMIT:
                status = self.emit(load_value(at.a), load_value(at.b))
                at += 1
                if status == TAKEN:
                    continue
                self.next = at
                return FULL if status == NOW_FULL else self.leave()
            elif at.opcode == RECORD:
                if not self.next_record:
                    heap.floor, self.constants_kept = heap.top, len(heap.kept)
                self.next = self.next_record = at
                status = self.start_record(rows)
                if status >= 0:
                    return status
                at += 1
                continue
            elif at.opcode == COUNT:
                result = count(self.counters + at.number, load_value(at.a))
            else:
                result = self.defer(load_value(at.a), load_value(at.b))

            if not jumps:
                if result.kind == h.UNUSUAL:
                    result = self.ask_python(at)
                if not failed(result):
                    at.result[0] = result
                    at += 1
                    continue
                if result.kind == h.LEAVE or not at.handler:
                    return self.leave()
                self.registers[<int>EXCEPTION_REGISTER] = h.pointing(h.EXCEPTION, result.pointer, 0)
            at = at.target if jumps else at.handler
            self.jumps += 1
            if not self.jumps & 0xff or self.forced_exits:
                if self.check_signals():
                    return self.leave()

    cdef inline int start_record(self, Rows rows) except -2:
        """Returns a Stop, or -1 if a record is ready."""
        cdef Heap heap = self.heap
        if self.in_record:
            self.in_record = False
            if self.has_effects:
                self.commit_effects()
            if self.sink.holds_back:
                if self.sink.end_record(self.jumps - self.jumps_at_stop > SLOW_JUMPS):
                    return FULL
        heap.top, heap.overflowed, self.outputs = heap.floor, False, 0
        if <size_t>len(heap.kept) > self.constants_kept:
            del heap.kept[self.constants_kept:]
        cdef int status = rows.load(heap, self.registers, self.needs_key)
        if status == LOADED:
            self.in_record = True
            return -1
        return EXHAUSTED if status == NO_MORE else self.leave()

    cdef int commit_effects(self) except -1:
        cdef Counter* counter
        cdef size_t number
        for number in range(self.counter_count):
            counter = self.counters + number
            counter.total += counter.pending
            counter.is_counted |= counter.is_pending
            counter.pending, counter.is_pending = 0, False
        if self.deferred:
            calls, self.deferred = self.deferred, []
            for function, arguments in calls:
                function(*arguments)
        return 0

    cdef int leave(self) except -1:
        """Forgets what the current record has done."""
        cdef size_t number
        if self.heap.interruption is not None:
            raise self.heap.interruption
        for number in range(self.counter_count):
            self.counters[number].pending, self.counters[number].is_pending = 0, False
        del self.deferred[:]
        self.outputs -= self.sink.abandon_record()
        self.next, self.in_record = self.next_record or self.code, False
        return LEFT if self.next_record else BROKEN

    cdef Value ask_python(self, Code* at) noexcept:
        cdef Value arguments[3]
        cdef size_t index, count = 1 if at.opcode == CALL1 else 3 if at.opcode == CALL3 else 2
        if not at.reference:
            return h.leave()
        for index in range(count):
            arguments[index] = at.operands[index][0]
        self.python_calls += 1
        return call_python(self.heap, <object>at.reference, arguments, count)

    cdef int check_signals(self) except -1:
        """Lets Ctrl-C and other threads in. Returns whether a test wants the record to leave."""
        PyErr_CheckSignals()
        if not self.jumps & 0xfffff:
            with nogil:
                pass
        return is_forced_out(self)

    cdef void reclaim(self, void* pointer) noexcept:
        """Frees what a long loop has allocated lately, if nothing can still refer to it.

        Only a register that is carried from one round to the next could, or a changed container.
        """
        cdef Iterator* iterator = <Iterator*>pointer
        cdef Heap heap = self.heap
        cdef bint in_use = heap.changes != iterator.changes
        cdef const uint8_t* last
        cdef Value* value
        cdef size_t index
        for index in range(self.carried_count):
            value = self.carried[index]
            if value.kind >= h.STR:
                last = value.text + (value.size if h.is_text(value[0]) else 1)
                in_use |= iterator.mark < last <= heap.top
        if not in_use:
            heap.top = iterator.mark
        iterator.mark, iterator.changes = heap.top, heap.changes

    cdef inline int emit(self, Value first, Value second) except -1:
        """Returns the sink's Answer."""
        if self.forced_exits and is_forced_out(self):
            return REFUSED
        self.is_emitting = True
        cdef int answer = self.sink.put(self.heap, first, second)
        self.is_emitting = False
        self.outputs += answer != REFUSED
        self.all_outputs += answer != REFUSED
        return answer

    cdef Value defer(self, Value function, Value arguments) noexcept:
        try:
            if len(self.deferred) == MOST_DEFERRED:
                return h.leave()
            self.deferred.append(
                (<object>function.pointer, new_boxer(self.heap, True).box(arguments))
            )
            return h.none()
        except BaseException as error:
            return give_up(self.heap, error)


cdef inline Value count(Counter* counter, Value amount) noexcept:
    cdef int64_t total
    if not h.is_whole(amount) or add_overflows(counter.pending, amount.integer, &counter.pending):
        return h.leave()
    counter.is_pending = True
    return h.leave() if add_overflows(counter.total, counter.pending, &total) else h.none()


cdef inline bint is_forced_out(Machine machine) noexcept:
    machine.until_forced_exit -= 1
    if machine.until_forced_exit:
        return False
    machine.until_forced_exit = machine.forced_exits
    return machine.next_record != NULL


cdef void* zeroed(size_t size) except NULL:
    cdef void* room = calloc(1, size + 1)
    if not room:
        raise MemoryError
    return room


cdef int load_instruction(Machine machine, Code* out, linked, Value** operands) except -1:
    out.opcode, out.number, out.operands = linked.opcode, linked.number, operands
    out.result = machine.registers + <size_t>linked.result
    for index, register in enumerate(linked.operands):
        operands[index] = machine.registers + <size_t>register
    cdef size_t count = len(linked.operands)
    out.a = operands[0] if count > 0 else NULL
    out.b = operands[1] if count > 1 else NULL
    out.c = operands[2] if count > 2 else NULL
    if linked.target is not None:
        out.target = machine.code + <size_t>linked.target
    if linked.handler is not None:
        out.handler = machine.code + <size_t>linked.handler
    if linked.primitive:
        out.function = <void*><size_t>PRIMITIVES[linked.primitive][1]
    if (reference := linked.reference) is not None:
        out.reference = <PyObject*>reference
    return 0


cdef Value load_constant(Boxer boxer, Loading loading, object constant) except *:
    cdef Heap heap = boxer.heap
    cdef uint8_t* top = heap.top
    cdef Value value
    if loading == AS_MISSING:
        return h.missing()
    if loading == COPIED:
        value = boxer.unbox(constant, CONSTANT)
        # A quarter of the heap is left for records.
        if not failed(value) and 3 * (heap.end - heap.top) > heap.top - heap.start:
            return value
        boxer.forget()
        heap.top, heap.overflowed = top, False
    return h.pointing(h.EXCEPTION if loading == AS_EXCEPTION else h.FOREIGN, <PyObject*>constant, 0)
