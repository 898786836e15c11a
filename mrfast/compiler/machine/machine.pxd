cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from mrfast.compiler.machine.heap cimport Heap, Value
from mrfast.compiler.machine.rows cimport Rows
from mrfast.compiler.machine.sinks cimport Sink


cpdef enum Stop:
    EXHAUSTED  # There are no more rows in this batch.
    FULL  # The sink must be emptied. Running again goes on where it stopped.
    LEFT  # The current record is the interpreter's.
    BROKEN  # What comes before the first record left the machine, so all are the interpreter's.


cdef struct Code:
    int opcode
    int64_t number
    Value* result
    Value* a
    Value* b
    Value* c
    Code* target
    Code* handler
    void* function
    PyObject* reference
    Value** operands


cdef struct Counter:
    int64_t pending
    int64_t total
    bint is_pending
    bint is_counted


@cython.final
cdef class Machine:
    cdef Heap heap
    cdef Sink sink
    cdef object owners
    cdef Value* registers
    cdef Code* code
    cdef Value** operands
    cdef Value** carried
    cdef size_t carried_count
    cdef Counter* counters
    cdef size_t counter_count
    cdef list deferred
    cdef bint has_effects
    cdef bint needs_key
    cdef Code* next
    cdef Code* next_record
    cdef bint in_record
    cdef bint is_emitting
    cdef size_t constants_kept
    cdef uint64_t jumps
    cdef uint64_t jumps_at_stop
    cdef readonly size_t outputs
    cdef size_t all_outputs
    cdef size_t python_calls
    cdef int64_t forced_exits
    cdef int64_t until_forced_exit

    cdef int execute(self, Rows rows) except -1
    cdef inline int start_record(self, Rows rows) except -2
    cdef int commit_effects(self) except -1
    cdef int leave(self) except -1
    cdef Value ask_python(self, Code* at) noexcept
    cdef int check_signals(self) except -1
    cdef void reclaim(self, void* pointer) noexcept
    cdef inline int emit(self, Value first, Value second) except -1
    cdef Value defer(self, Value function, Value arguments) noexcept
