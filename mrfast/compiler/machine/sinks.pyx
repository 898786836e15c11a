"""The machine's outputs: a class for each form in which records can be handed on.

A sink gathers records until it is full, and `take` then gives what it has. What the interpreter
made of a record that left the machine comes in through `absorb`, which yields what `take` would.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t

from mrfast.kernels.memory.buffer cimport Buffer, advance, append, append_byte, new_buffer
from mrfast.kernels.memory.column cimport Column, ColumnBuilder, Span, append_row
from mrfast.kernels.memory.raw cimport copy_forward
from mrfast.kernels.objects.pairs cimport Writer, end_pair
from mrfast.kernels.objects.strings cimport append_utf8
from mrfast.kernels.objects.values cimport put_value

from mrfast.compiler.primitives.formatting cimport write_str
from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.codec cimport (
    decode_value, encode_descending, encode_key, encode_key_part, encode_value
)
from mrfast.compiler.machine.compare cimport GREATER, LESS, UNDECIDED, Verdict, hash_of, order
from mrfast.compiler.machine.objects cimport Boxer, new_boxer

from itertools import chain

from mrfast.compiler.machine.objects import Unboxable


cdef class Sink:
    cdef int put(self, Heap heap, Value first, Value second) except -1:
        """Takes one output, and returns an Answer. An exception counts as REFUSED."""
        raise NotImplementedError

    cdef bint end_record(self, bint is_slow) noexcept:
        """Called only on a sink that `holds_back`. Returns whether it is now full."""
        return False

    cdef size_t abandon_record(self) except -1:
        """Drops any half-written output. Returns how many whole ones it dropped as well."""
        return 0

    def take(self):
        return []

    def absorb(self, pieces):
        return pieces


cdef class BatchSink(Sink):
    """Rows for a shuffle or a cache. Batches end where those of the interpreter would."""

    cdef Writer out

    def __cinit__(self, size_t nbytes, *options):
        self.out = Writer(nbytes)

    cdef size_t abandon_record(self) except -1:
        cdef ColumnBuilder keys = self.out.keys, values = self.out.values
        if keys.count > values.count:  # The value was too large, and the key had been ended.
            keys.count -= 1
            keys.storage.size -= sizeof(Span)
            keys.row_start = (<Span*>keys.storage.data)[keys.count].start
        keys.buffer.size, values.buffer.size = keys.row_start, values.row_start
        return 0

    cdef inline int add_original(self, Heap heap, Value key, int flags) except -1:
        cdef size_t start = self.out.start_original()
        encode_value(heap, self.out.values.buffer, key)
        return self.out.end_original(start, flags)

    cdef inline bint end_with(self, Heap heap, Value value) except -1:
        encode_value(heap, self.out.values.buffer, value)
        return end_pair(self.out)

    def take(self):
        return [self.out.batch()] if self.out.keys.count else []

    def absorb(self, pieces):
        cdef size_t row
        for batch in pieces:
            row = 0
            while copy_until_full(self.out, batch.keys, batch.values, &row):
                yield self.out.batch()


cdef bint copy_until_full(Writer out, Column keys, Column values, size_t* row) except -1:
    """Copies rows from `row` on, and moves that past them. Returns False once none are left."""
    while row[0] < keys.count:
        append_row(out.keys.buffer, keys, row[0])
        append_row(out.values.buffer, values, row[0])
        row[0] += 1
        if end_pair(out):
            return True
    return False


@cython.final
cdef class PairSink(BatchSink):
    """Takes a key and a value."""

    cdef int put(self, Heap heap, Value key, Value value) except -1:
        cdef int flags = encode_key(heap, self.out.keys.buffer, key)
        if flags:
            self.add_original(heap, key, flags)
        return self.end_with(heap, value)


@cython.final
cdef class ValueSink(BatchSink):
    """Takes a record, which gets an empty key."""

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        return self.end_with(heap, record)


@cython.final
cdef class RankedSink(BatchSink):
    """Takes a sort key and a record."""

    cdef bint descending

    def __init__(self, nbytes, bint descending):
        self.descending = descending

    cdef int put(self, Heap heap, Value rank, Value record) except -1:
        if self.descending:
            encode_descending(heap, self.out.keys.buffer, rank)
        else:
            encode_key(heap, self.out.keys.buffer, rank)
        return self.end_with(heap, record)


@cython.final
cdef class CompoundSink(BatchSink):
    """For a secondary sort. Takes a tuple of a compound key's parts, and a value.

    The first `grouping_parts` of them group the rows, and the last of those is the key itself.
    """

    cdef size_t grouping_parts

    def __init__(self, nbytes, size_t grouping_parts):
        self.grouping_parts = grouping_parts

    cdef int put(self, Heap heap, Value parts, Value value) except -1:
        cdef Buffer key = self.out.keys.buffer
        cdef uint32_t group_size = 0
        cdef size_t index
        cdef int flags
        for index in range(parts.size):
            flags = encode_key_part(heap, key, parts.items[index])
            if index + 1 == self.grouping_parts:
                group_size = key.size - self.out.keys.row_start
                self.add_original(heap, parts.items[index], flags)
        append(key, &group_size, 4)
        return self.end_with(heap, value)


cdef class BufferSink(Sink):
    """The content of an output file."""

    cdef Buffer out
    cdef size_t nbytes
    cdef size_t whole

    def __cinit__(self, size_t nbytes, *options):
        self.out, self.nbytes = new_buffer(0), nbytes

    cdef inline bint end_line(self) noexcept:
        self.whole = self.out.size
        return self.whole >= self.nbytes

    cdef size_t abandon_record(self) except -1:
        self.out.size = self.whole
        return 0

    def take(self):
        full, self.out, self.whole = self.out, new_buffer(min(self.whole, self.nbytes)), 0
        return [full] if len(full) else []

    def absorb(self, pieces):
        for buffer in pieces:
            self.out.extend(buffer)
            self.whole = self.out.size
            if self.whole >= self.nbytes:
                yield from self.take()


@cython.final
cdef class TextSink(BufferSink):
    """Takes a record, or a key and a value, and writes a line as `write_text` does."""

    cdef int put(self, Heap heap, Value first, Value second) except -1:
        if second.kind == h.MISSING and first.kind == h.TUPLE and first.size == 2 and not first.tag:
            first, second = first.items[0], first.items[1]
        self.add_text(heap, first)
        if second.kind != h.MISSING:
            append_byte(self.out, c"\t")
            self.add_text(heap, second)
        append_byte(self.out, c"\n")
        return self.end_line()

    cdef inline int add_text(self, Heap heap, Value value) except -1:
        cdef uint8_t* start = heap.top
        if value.kind == h.STR:
            copy_forward(advance(self.out, value.size), value.text, value.size)
        elif write_str(heap, value) and not heap.overflowed:
            copy_forward(advance(self.out, heap.top - start), start, heap.top - start)
        elif value.kind == h.FOREIGN:
            raise Unboxable  # It may hold objects whose __repr__ is the user's.
        else:
            append_utf8(self.out, str(new_boxer(heap).box(value)))
        heap.top, heap.overflowed = start, False
        return 0


@cython.final
cdef class BytesSink(BufferSink):
    """Takes bytes, and writes a terminator after them."""

    cdef bytes terminator

    def __init__(self, nbytes, bytes terminator not None):
        self.terminator = terminator

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        if record.kind != h.BYTES:
            return REFUSED
        append(self.out, record.text, record.size)
        append(self.out, <const char*>self.terminator, len(self.terminator))
        return self.end_line()


@cython.final
cdef class CountSink(Sink):
    cdef size_t count

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        self.count += 1
        return False

    def take(self):
        count, self.count = self.count, 0
        return [count]


@cython.final
cdef class ObjectSink(Sink):
    """Python objects, in lists of about `most`.

    The code that gets a list or a dict may change it, and in the interpreter the functions that
    made it would see that. So such an output must be its record's last, and is frozen.
    """

    cdef list ready
    cdef size_t most
    cdef size_t record_start
    cdef Boxer boxer

    def __init__(self, size_t most):
        self.ready, self.most, self.holds_back = [], most, True

    cdef int put(self, Heap heap, Value record, Value unused) except -1:
        if self.boxer is None:
            self.boxer = new_boxer(heap, True)
        elif self.boxer.met_mutable:
            return REFUSED
        self.ready.append(self.boxer.box(record))
        return len(self.ready) - self.record_start >= 1024 and not self.boxer.met_mutable

    cdef bint end_record(self, bint is_slow) noexcept:
        if self.boxer is not None:
            self.boxer.forget()
        self.record_start = len(self.ready)
        return self.record_start >= (1 if is_slow else self.most)

    cdef size_t abandon_record(self) except -1:
        cdef size_t dropped = len(self.ready) - self.record_start
        del self.ready[self.record_start:]
        self.end_record(False)
        return dropped

    def take(self):
        full, self.ready, self.record_start = self.ready, [], 0
        return [full] if full else []

    def absorb(self, pieces):
        yield from self.take()
        yield from pieces


@cython.final
cdef class PickSink(Sink):
    """For `top`, `min` and `max`. Takes a sort key and a record, and drops those that cannot win.

    `pick(records)` has the last word on those that it keeps. It returns the best `limit` records
    by `key`, best first, and prefers the earlier of equals.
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
            verdict = UNDECIDED if h.failed(bar) else order(rank, bar)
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
