"""The sink for `top`, `min` and `max`, which drops the records that cannot win."""

cimport cython

from mrfast.compiler.machine.codec cimport decode_value
from mrfast.compiler.machine.compare cimport GREATER, LESS, UNDECIDED, Verdict, hash_of, order
from mrfast.compiler.machine.heap cimport Heap, Value, failed
from mrfast.compiler.machine.objects cimport new_boxer
from mrfast.compiler.machine.sinks cimport NOW_FULL, REFUSED, TAKEN, Sink
from mrfast.kernels.memory.buffer cimport Buffer, new_buffer
from mrfast.kernels.objects.values cimport put_value

from itertools import chain


@cython.final
cdef class PickSink(Sink):
    """Takes a sort key and a record. `pick(records)` has the last word on those that it keeps.

    `pick` returns the best `limit` records by `key`, best first, and prefers the earlier of equals.
    """

    cdef object pick
    cdef object key
    cdef size_t limit
    cdef Verdict better
    cdef list best
    cdef list candidates
    cdef Buffer bar  # The encoded key of the last of the best, once there are enough of them.
    cdef size_t seen
    cdef size_t kept

    def __init__(self, pick, key, size_t limit, bint greatest):
        self.pick, self.key, self.limit = pick, key, limit
        self.better = GREATER if greatest else LESS
        self.best, self.candidates, self.bar = [], [], new_buffer(0)

    cdef int put(self, Heap heap, Value rank, Value record) except -1:
        cdef Value bar
        cdef Verdict verdict
        self.seen += 1
        if not self.bar.size and 0 < self.limit == <size_t>len(self.best):
            last = self.best[self.limit - 1]
            put_value(self.bar, last if self.key is None else self.key(last))
        if self.bar.size and hash_of(rank):
            bar = decode_value(heap, self.bar.data)
            verdict = UNDECIDED if failed(bar) else order(rank, bar)
            if verdict != UNDECIDED and verdict != self.better:
                return TAKEN
        # If the records come in order, few can be dropped, and the interpreter is quicker.
        if self.kept > 16 * (self.limit + 64) + self.seen // 8:
            return REFUSED
        self.kept += 1
        self.candidates.append(new_boxer(heap).box(record))
        return NOW_FULL if <size_t>len(self.candidates) > self.limit + 16 else TAKEN

    def take(self):
        return self.pick_from(()) if self.candidates else []

    def pick_from(self, records):
        """Takes in records that are Python objects."""
        self.best = self.pick(chain(self.best, self.candidates, records))
        self.candidates, self.bar.size = [], 0
        return []

    def result(self):
        return self.best
