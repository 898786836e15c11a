"""The inner loops of window functions: row positions, and aggregates over sliding frames.

A frame is the rows from a start up to a stop. From one row to the next, neither moves back.
"""

from libc.stdint cimport int64_t, uint8_t

from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, int128, integer_at, is_null, new_array, put_double, put_integer,
    put_null, sized_buffer, start_of, view, wide_add_overflows,
)
from mrfast.kernels.memory.buffer cimport Buffer
from mrfast.kernels.memory.column cimport Column, Indices, row_at
from mrfast.kernels.memory.raw cimport compare_bytes

import pyarrow as pa

cdef object INT64 = pa.int64(), FLOAT = pa.float64(), EXACT = pa.decimal128(38)


def sequence(int64_t first, size_t count):
    """An int64 array of `count` consecutive numbers."""
    cdef Buffer storage = sized_buffer(8 * count)
    cdef int64_t* numbers = <int64_t*>storage.data
    cdef size_t row
    for row in range(count):
        numbers[row] = first + row
    return new_array(INT64, count, None, [storage])


def group_numbers(Indices bounds not None, int64_t first):
    """The number of each row's group, counting from `first`. `bounds` are from `group_bounds`."""
    cdef size_t row, group, count = bounds.at[bounds.count - 1]
    cdef Buffer storage = sized_buffer(8 * count)
    cdef int64_t* numbers = <int64_t*>storage.data
    # Marking the first rows and adding up the marks has no branch to mispredict.
    for row in range(count):
        numbers[row] = 0
    for group in range(1, bounds.count - 1):
        numbers[bounds.at[group]] = 1
    for row in range(count):
        first += numbers[row]
        numbers[row] = first
    return new_array(INT64, count, None, [storage])


def group_edges(Indices bounds not None, bint stops):
    """For each row, the position at which its group starts, or else stops."""
    cdef size_t group, row, ahead, count = bounds.at[bounds.count - 1]
    cdef Buffer storage = sized_buffer(8 * count)
    cdef int64_t* edges = <int64_t*>storage.data
    cdef int64_t edge
    for group in range(bounds.count - 1):
        edge = bounds.at[group + stops]
        # Eight at a time. Any too many land on the next group's rows, or in the buffer's padding.
        for row in range(bounds.at[group], bounds.at[group + 1], 8):
            for ahead in range(8):
                edges[row + ahead] = edge
    return new_array(INT64, count, None, [storage])


def nth_rows(starts, stops, int64_t place):
    """The position of a row of each frame, or null. `place` is 1 for the first, -1 for the last."""
    cdef Vector lows = view(starts), highs = view(stops)
    cdef Buffer storage = sized_buffer(8 * lows.count), bits = sized_buffer((lows.count + 7) // 8)
    cdef int64_t* positions = <int64_t*>storage.data
    cdef int64_t start, stop
    cdef size_t row
    cdef uint8_t flags = 0
    cdef bint inside
    check_frames(lows, highs)
    for row in range(lows.count):
        start, stop = (<const int64_t*>lows.values)[row], (<const int64_t*>highs.values)[row]
        inside = stop - start >= (place if place > 0 else -place)
        positions[row] = (start + place - 1 if place > 0 else stop + place) if inside else 0
        flags = (flags if row % 8 else 0) | inside << row % 8
        bits.data[row // 8] = flags
    return new_array(INT64, lows.count, bits, [storage])


cdef inline int check_frames(Vector starts, Vector stops) except -1:
    if starts.count != stops.count or starts.width != 8 or stops.width != 8:
        raise ValueError("each frame needs an int64 start and stop")
    return 0


def count_below(Column keys not None, Column targets not None, bint or_equal):
    """For each target, the number of keys that are less than it. Both columns are sorted."""
    cdef Buffer storage = sized_buffer(8 * targets.count)
    cdef size_t row, passed = 0
    with nogil:
        for row in range(targets.count):
            while passed < keys.count and <int>or_equal > compare_bytes(
                row_at(keys, passed), keys.spans[passed].size,
                row_at(targets, row), targets.spans[row].size,
            ):
                passed += 1
            (<int64_t*>storage.data)[row] = passed
    return new_array(INT64, targets.count, None, [storage])


# The states of aggregates. In each, a `count` of 0 stands for no values.

cdef struct ExactSumState:
    int128 total
    int count
    bint overflowed


cdef struct FloatSumState:
    double total
    int count


cdef struct MomentsState:
    double count
    double mean
    double squares  # of the distances from the mean


cdef struct Least:
    const unsigned char* key
    unsigned int size
    int count
    size_t row


ctypedef fused State:
    ExactSumState
    FloatSumState
    MomentsState
    Least


cdef inline State merged(State a, State b) noexcept nogil:
    cdef double distance, share
    if not a.count:
        return b
    if not b.count:
        return a
    if State is ExactSumState:
        a.overflowed |= b.overflowed | wide_add_overflows(a.total, b.total, &a.total)
    elif State is FloatSumState:
        a.total += b.total
    elif State is MomentsState:
        distance, share = b.mean - a.mean, b.count / (a.count + b.count)
        a.squares += b.squares + a.count * share * distance * distance
        a.mean += distance * share
        a.count += b.count
    elif compare_bytes(b.key, b.size, a.key, a.size) < 0:
        return b
    return a


cdef Buffer slide(State* states, int64_t count, starts, stops, int64_t first):
    """Merges the states in each frame, in constant time on average. It overwrites `states`.

    Frames are cut to the `count` rows at hand, of which the first has the position `first`.

    This is the two-stacks algorithm, which never subtracts, so floats lose no precision. `back`
    is the total of the rows from `middle` to `end`. A row before `middle` holds the total from
    itself up to `middle`.
    """
    cdef Vector lows = view(starts), highs = view(stops)
    cdef Buffer storage = sized_buffer(lows.count * sizeof(State))
    cdef State* out = <State*>storage.data
    cdef State back
    cdef int64_t start, stop, at, middle = 0, end = 0
    cdef size_t row
    check_frames(lows, highs)
    back.count = 0
    with nogil:
        for row in range(lows.count):
            start = max((<const int64_t*>lows.values)[row] - first, 0)
            stop = min((<const int64_t*>highs.values)[row] - first, count)
            if start >= stop:
                out[row].count = 0
                continue
            if start >= end:
                middle = end = start
                back.count = 0
            while end < stop:
                back = merged(back, states[end])
                end += 1
            if start > middle:
                for at in range(end - 2, start - 1, -1):
                    states[at] = merged(states[at], states[at + 1])
                middle, back.count = end, 0
            out[row] = merged(states[start], back) if start < middle else back
    return storage


def exact_sums(starts, stops, int64_t first, array, bint may_subtract):
    """The sum in each frame of an array of 64-bit or 128-bit integers.

    `may_subtract` allows a fast path, which takes the differences of a running total.
    """
    cdef Vector values = view(array)
    if may_subtract and values.width == 8 and not values.validity:
        return [differences_of_totals(view(starts), view(stops), first, values)]
    cdef Buffer storage = sized_buffer(values.count * sizeof(ExactSumState))
    cdef ExactSumState* sums = <ExactSumState*>storage.data
    cdef ArrayBuilder out = ArrayBuilder(EXACT, len(starts))
    cdef size_t row
    for row in range(values.count):
        sums[row] = ExactSumState(integer_at(&values, row), not is_null(&values, row), False)
    storage = slide(sums, values.count, starts, stops, first)
    sums = <ExactSumState*>storage.data
    for row in range(out.count):
        if sums[row].count:
            put_integer(out, row, sums[row].total)
            out.overflowed |= sums[row].overflowed
        else:
            put_null(out, row)
    return [out.finish()]


cdef object differences_of_totals(Vector starts, Vector stops, int64_t first, Vector values):
    """Sums 64-bit integers without nulls. Their running total cannot overflow 128 bits."""
    cdef Buffer storage = sized_buffer((values.count + 1) * sizeof(int128))
    cdef int128* before = <int128*>storage.data
    cdef ArrayBuilder out = ArrayBuilder(EXACT, starts.count)
    cdef int128* sums = <int128*>out.values.data
    cdef int128 total = 0
    cdef int64_t start, stop, count = values.count
    cdef size_t row
    check_frames(starts, stops)
    before[0] = 0
    for row in range(values.count):
        total += (<const int64_t*>values.values)[row]
        before[row + 1] = total
    for row in range(starts.count):
        start = max((<const int64_t*>starts.values)[row] - first, 0)
        stop = min((<const int64_t*>stops.values)[row] - first, count)
        if start < stop:
            sums[row] = before[stop] - before[start]
        else:
            put_null(out, row)
    return out.finish()


def float_sums(starts, stops, int64_t first, array):
    """The sum in each frame of a float64 array."""
    cdef Vector values = view(array)
    cdef Buffer storage = sized_buffer(values.count * sizeof(FloatSumState))
    cdef FloatSumState* sums = <FloatSumState*>storage.data
    cdef ArrayBuilder out = ArrayBuilder(FLOAT, len(starts))
    cdef size_t row
    for row in range(values.count):
        sums[row] = FloatSumState(double_at(&values, row), not is_null(&values, row))
    storage = slide(sums, values.count, starts, stops, first)
    sums = <FloatSumState*>storage.data
    for row in range(out.count):
        if sums[row].count:
            put_double(out, row, sums[row].total)
        else:
            put_null(out, row)
    return [out.finish()]


def moments(starts, stops, int64_t first, count_array, mean_array, square_array):
    """The count, the mean and the sum of squares in each frame, from those of each row."""
    cdef Vector counts = view(count_array), means = view(mean_array), squares = view(square_array)
    cdef Buffer storage = sized_buffer(counts.count * sizeof(MomentsState))
    cdef MomentsState* states = <MomentsState*>storage.data
    cdef ArrayBuilder out
    cdef size_t row, part
    for row in range(counts.count):
        states[row] = MomentsState(
            double_at(&counts, row), double_at(&means, row), double_at(&squares, row)
        )
    storage = slide(states, counts.count, starts, stops, first)
    states = <MomentsState*>storage.data
    arrays = []
    for part in range(3):
        out = ArrayBuilder(FLOAT, len(starts))
        for row in range(out.count):
            put_double(out, row, (<double*>(states + row))[part] if states[row].count else 0)
        arrays.append(out.finish())
    return arrays


def least(starts, stops, int64_t first, array):
    """The least value in each frame of a binary array."""
    cdef Vector keys = view(array)
    cdef Buffer storage = sized_buffer(keys.count * sizeof(Least))
    cdef Least* states = <Least*>storage.data
    cdef ArrayBuilder rows = ArrayBuilder(INT64, len(starts))
    cdef size_t row, start
    for row in range(keys.count):
        start = start_of(&keys, row)
        states[row] = Least(
            keys.values + start, start_of(&keys, row + 1) - start, not is_null(&keys, row), row
        )
    storage = slide(states, keys.count, starts, stops, first)
    states = <Least*>storage.data
    for row in range(rows.count):
        if states[row].count:
            put_integer(rows, row, states[row].row)
        else:
            put_null(rows, row)
    return [array.take(rows.finish())]


cdef inline double double_at(const Vector* vector, size_t row) noexcept nogil:
    return (<const double*>vector.values)[row]
