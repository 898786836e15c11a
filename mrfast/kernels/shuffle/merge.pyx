"""A stable k-way merge of sorted runs, by a loser tree over cached key prefixes."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, ColumnBuilder, Indices, Span, end_row, new_indices
from mrfast.kernels.memory.raw cimport KEY_GOES_ON, compare_bytes, copy_forward, sort_word

from mrfast.kernels.memory.batch import Batch


cdef uint64_t EXHAUSTED = ~(<uint64_t>0)


cdef struct RunHead:
    uint64_t word
    const uint8_t* key_data
    const uint8_t* value_data
    const Span* key
    const Span* value
    size_t remaining


@cython.final
cdef class Merge:
    """Iterates over batches of about `nbytes`. Equal keys come in the order of their runs."""

    cdef list runs
    cdef list batches
    cdef size_t width
    cdef size_t nbytes
    cdef Buffer storage
    cdef RunHead* cursors
    # Node n has children 2n and 2n + 1; run r is leaf width + r; node 0 holds the winner.
    cdef Indices losers

    def __init__(self, runs, size_t nbytes):
        self.runs = [iter(batches) for batches in runs] or [iter(())]
        self.width, self.nbytes = len(self.runs), nbytes
        self.batches = [None] * len(self.runs)
        self.storage = new_buffer(self.width * sizeof(RunHead))
        self.cursors = <RunHead*>self.storage.data
        cdef size_t run
        for run in range(self.width):
            self.refill(run)
        self.losers = new_indices(self.width)
        self.losers.at[0] = self.play(1)

    def __iter__(self):
        return self

    def __next__(self):
        cdef ColumnBuilder keys = ColumnBuilder(), values = ColumnBuilder()
        cdef uint32_t run
        cdef RunHead* cursor
        with nogil:
            while keys.buffer.size + values.buffer.size + 2 * keys.storage.size < self.nbytes:
                run = self.losers.at[0]
                cursor = self.cursors + run
                if not cursor.remaining:
                    break
                emit(keys, cursor.key_data, cursor.key[0])
                emit(values, cursor.value_data, cursor.value[0])
                cursor.remaining -= 1
                if cursor.remaining:
                    cursor.key += 1
                    cursor.value += 1
                    cursor.word = sort_word(cursor.key_data + cursor.key.start, cursor.key.size)
                else:
                    with gil:
                        self.refill(run)
                self.replay(run)
        if not keys.count:
            raise StopIteration
        return Batch(keys.finish(), values.finish())

    cdef int refill(self, size_t run) except -1:
        """Points a run's cursor at its next non-empty batch, or marks it as exhausted."""
        cdef RunHead* cursor = self.cursors + run
        cdef Column keys, values
        cursor.word, cursor.remaining = EXHAUSTED, 0
        self.batches[run] = None
        for batch in self.runs[run]:
            keys, values = batch.keys, batch.values
            if keys.count:
                self.batches[run] = batch
                cursor.key_data, cursor.key = keys.buffer.data, keys.spans
                cursor.value_data, cursor.value = values.buffer.data, values.spans
                cursor.word = sort_word(cursor.key_data + cursor.key.start, cursor.key.size)
                cursor.remaining = keys.count
                break
        return 0

    cdef uint32_t play(self, size_t node) noexcept nogil:
        """Builds the loser tree below a node, and returns the run with the smallest key."""
        if node >= self.width:
            return node - self.width
        cdef uint32_t left = self.play(2 * node), right = self.play(2 * node + 1)
        if self.precedes(right, left):
            left, right = right, left
        self.losers.at[node] = right
        return left

    cdef inline void replay(self, uint32_t run) noexcept nogil:
        """Updates the tree from a run's leaf to the root, after its cursor has moved."""
        cdef size_t node = (self.width + run) // 2
        cdef uint32_t rival, swap
        while node:
            rival = self.losers.at[node]
            # No branch: on shuffled keys it would be mispredicted half of the time.
            swap = (rival ^ run) * self.precedes(rival, run)
            self.losers.at[node] = rival ^ swap
            run ^= swap
            node //= 2
        self.losers.at[0] = run

    cdef inline bint precedes(self, uint32_t run, uint32_t rival) noexcept nogil:
        cdef const RunHead* a = self.cursors + run
        cdef const RunHead* b = self.cursors + rival
        cdef int order = 0
        if a.word != b.word:
            return a.word < b.word
        if a.word & 0xff == KEY_GOES_ON:
            order = compare_bytes(
                a.key_data + a.key.start, a.key.size, b.key_data + b.key.start, b.key.size
            )
        return order < 0 if order else run < rival


cdef inline int emit(ColumnBuilder out, const uint8_t* data, Span span) except -1 nogil:
    copy_forward(advance(out.buffer, span.size), data + span.start, span.size)
    return end_row(out)
