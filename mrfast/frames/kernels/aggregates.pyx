"""The states of aggregate functions: one for each group, updated from Arrow arrays.

`update` accepts what `finish` returns, so the same class serves both sides of a shuffle.
"""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, all_valid, clear_bit, int128, is_null, new_array, put_double,
    put_integer, put_null, start_of, view, wide_add_overflows,
)
from mrfast.kernels.memory.buffer cimport Buffer, advance, new_buffer
from mrfast.kernels.memory.column cimport Column, Indices, Span, new_column, new_indices, row_at
from mrfast.kernels.memory.hashing cimport xxh3
from mrfast.kernels.memory.raw cimport compare_bytes, load64

import pyarrow as pa

from mrfast.frames.kernels.vectors import column_as_array

EXACT = pa.decimal128(38)
cdef object FLOAT = pa.float64()


ctypedef fused Integer:
    int64_t
    int128


def one_group(size_t rows):
    """Group numbers that put all of `rows` rows in group 0."""
    cdef Indices groups = new_indices(rows)
    memset(groups.at, 0, rows * sizeof(uint32_t))
    return groups


def hashes(Column keys not None):
    """An int64 array with the hash of each encoded key."""
    cdef ArrayBuilder out = ArrayBuilder(pa.int64(), keys.count)
    cdef size_t row
    for row in range(keys.count):
        put_integer(out, row, <int64_t>xxh3(row_at(keys, row), keys.spans[row].size))
    return out.finish()


cdef class Totals:
    """The base class: a growing array that holds one fixed-size state for each group."""

    cdef Buffer storage
    cdef size_t count

    def __cinit__(self):
        self.storage = new_buffer(0)

    @property
    def footprint(self):
        return self.storage.size

    def update(self, groups, count, /, *arrays):
        """Adds rows to their groups. `groups` has each row's group, and `count` groups exist."""
        raise NotImplementedError

    def finish(self):
        """Returns the states as arrays with a row for each group, which `update` can merge."""
        raise NotImplementedError


cdef inline void* grown(Totals totals, size_t count, const void* empty, size_t width) except NULL:
    """Makes room for `count` groups, starts each new one as `empty`, and returns the states."""
    cdef uint8_t* added = advance(totals.storage, (count - totals.count) * width)
    cdef size_t group
    for group in range(count - totals.count):
        memcpy(added + group * width, empty, width)
    totals.count = count
    return totals.storage.data


@cython.final
cdef class ExactSums(Totals):
    """Sums integers of 64 or 128 bits."""

    cdef Totals seen  # a byte for each group: whether it has had a value

    def __cinit__(self):
        self.seen = Totals()

    def update(self, Indices groups not None, size_t count, array):
        cdef Vector vector = viewed(array, groups)
        cdef int128 total = 0
        cdef int128* sums = <int128*>grown(self, count, &total, sizeof(total))
        cdef uint8_t* seen = <uint8_t*>grown(self.seen, count, &total, 1)
        cdef size_t row
        cdef const uint32_t* group = groups.at
        cdef bint overflowed = False
        with nogil:
            if vector.width == 16:
                overflowed = add_up(vector, <const int128*>vector.values, group, sums, seen)
            elif count > 1 or vector.validity:
                overflowed = add_up(vector, <const int64_t*>vector.values, group, sums, seen)
            elif vector.count:
                # One total can stay in registers.
                for row in range(vector.count):
                    total += (<const int64_t*>vector.values)[row]
                overflowed, seen[0] = wide_add_overflows(sums[0], total, sums), True
        if overflowed:
            raise OverflowError("a sum has more than 38 digits")

    def finish(self):
        cdef Buffer validity = all_valid(self.count)
        cdef const uint8_t* seen = self.seen.storage.data
        cdef size_t row, nulls = 0
        for row in range(self.count):
            if not seen[row]:
                clear_bit(validity.data, row)
                nulls += 1
        return [new_array(EXACT, self.count, validity if nulls else None, [self.storage])]


cdef inline bint add_up(
    Vector vector, const Integer* values, const uint32_t* groups, int128* sums, uint8_t* seen
) noexcept nogil:
    """Adds the values to their groups' sums, and returns whether any of those overflowed."""
    cdef size_t row, group
    for row in range(vector.count):
        if not is_null(&vector, row):
            group = groups[row]
            if wide_add_overflows(sums[group], values[row], sums + group):
                return True
            seen[group] = True
    return False


@cython.final
cdef class FloatSums(Totals):
    """Sums floats. -0.0 marks a group with no values, so inputs of -0.0 are added as 0.0."""

    def update(self, Indices groups not None, size_t count, array):
        cdef Vector vector = viewed(array, groups)
        cdef double empty = -0.0
        cdef double* sums = <double*>grown(self, count, &empty, sizeof(empty))
        cdef size_t row
        cdef const uint32_t* group = groups.at
        with nogil:
            for row in range(vector.count):
                if not is_null(&vector, row):
                    sums[group[row]] += (<const double*>vector.values)[row] + 0.0

    def finish(self):
        cdef Buffer validity = all_valid(self.count)
        cdef size_t row
        for row in range(self.count):
            if <int64_t>load64(self.storage.data + 8 * row) == INT64_MIN:
                clear_bit(validity.data, row)
        return [new_array(FLOAT, self.count, validity, [self.storage])]


cdef struct Extreme:
    int64_t rank
    bint found


@cython.final
cdef class Extremes(Totals):
    """The least or the greatest of int64 or float64 values. NaN is greater than any number."""

    cdef object kind
    cdef bint floats
    cdef int64_t flip

    def __init__(self, kind, bint greatest):
        self.kind, self.floats, self.flip = kind, kind == FLOAT, -greatest

    def update(self, Indices groups not None, size_t count, array):
        cdef Vector vector = viewed(array, groups)
        cdef Extreme empty = Extreme(INT64_MAX, False)
        cdef Extreme* extremes = <Extreme*>grown(self, count, &empty, sizeof(empty))
        cdef size_t row
        cdef const uint32_t* group = groups.at
        cdef int64_t rank, flip = self.flip
        cdef bint floats = self.floats
        with nogil:
            for row in range(vector.count):
                if is_null(&vector, row):
                    continue
                rank = (<const int64_t*>vector.values)[row]
                if floats:
                    rank = INT64_MAX if isnan((<double*>vector.values)[row]) else float_order(rank)
                extremes[group[row]] = Extreme(min(extremes[group[row]].rank, rank ^ flip), True)

    def finish(self):
        cdef ArrayBuilder out = ArrayBuilder(self.kind, self.count)
        cdef const Extreme* extremes = <Extreme*>self.storage.data
        cdef int64_t rank
        cdef size_t row
        for row in range(self.count):
            rank = extremes[row].rank ^ self.flip
            if extremes[row].found:
                put_integer(out, row, float_order(rank) if self.floats else rank)
            else:
                put_null(out, row)
        return [out.finish()]


cdef inline int64_t float_order(int64_t bits) noexcept nogil:
    """From a float's bits to an integer that compares as it does, or back."""
    return bits ^ (bits >> 63 & INT64_MAX)


cdef struct CoMoment:
    double count
    double mean_x
    double mean_y
    double products  # of the distances of x and y from their means


@cython.final
cdef class Moments(Totals):
    """Merges counts, means and sums of products, as Chan, Golub and LeVeque do.

    A covariance has the means of x and of y. A variance has one mean, which stands for both.
    """

    cdef bint paired

    def __init__(self, bint paired=False):
        self.paired = paired

    def update(self, Indices groups not None, size_t count, counts, xs, *others):
        cdef const double* weight = <const double*>viewed(counts, groups).values
        cdef const double* x = <const double*>viewed(xs, groups).values
        cdef const double* y = <double*>viewed(others[0] if self.paired else xs, groups).values
        cdef const double* product = <const double*>viewed(others[self.paired], groups).values
        cdef CoMoment empty = CoMoment(0, 0, 0, 0)
        cdef CoMoment* moments = <CoMoment*>grown(self, count, &empty, sizeof(empty))
        cdef size_t row
        cdef CoMoment* moment
        cdef double distance_x, distance_y, share
        with nogil:
            for row in range(groups.count):
                if not weight[row]:
                    continue
                moment = moments + groups.at[row]
                distance_x, distance_y = x[row] - moment.mean_x, y[row] - moment.mean_y
                share = weight[row] / (moment.count + weight[row])
                moment.products += product[row] + moment.count * share * distance_x * distance_y
                moment.mean_x += distance_x * share
                moment.mean_y += distance_y * share
                moment.count += weight[row]

    def finish(self):
        return [self.field(index) for index in range(4) if self.paired or index != 2]

    cdef object field(self, size_t index):
        """Returns one of the four doubles of each group's state, as an array."""
        cdef ArrayBuilder out = ArrayBuilder(FLOAT, self.count)
        cdef size_t row
        for row in range(self.count):
            put_double(out, row, (<double*>self.storage.data)[4 * row + index])
        return out.finish()


cdef struct Winner:
    uint32_t start
    uint32_t room  # 0 until a row has been chosen
    uint32_t rank_size
    uint32_t row_size


@cython.final
cdef class Choices(Totals):
    """Keeps each group's least or greatest sort key ("rank") and, if `has_rows`, its row.

    Both are arrays of strings or bytes. Null ranks are ignored, and rows have no nulls.
    `later_wins` decides between equal ranks.
    """

    cdef Buffer heap
    cdef int tie, sign
    cdef bint has_rows

    def __init__(self, bint later_wins, bint greatest=False, bint has_rows=False):
        self.has_rows = has_rows
        self.heap, self.tie, self.sign = new_buffer(0), later_wins, -1 if greatest else 1

    @property
    def footprint(self):
        return self.storage.size + self.heap.size

    def update(self, Indices groups not None, size_t count, rank_array, row_array=None):
        cdef Vector ranks = viewed(rank_array, groups)
        cdef Vector rows = viewed(row_array, groups) if self.has_rows else ranks
        cdef Winner empty = Winner(0, 0, 0, 0)
        cdef Winner* choices = <Winner*>grown(self, count, &empty, sizeof(empty))
        cdef size_t row, start, size
        cdef Winner* choice
        with nogil:
            for row in range(groups.count):
                if is_null(&ranks, row):
                    continue
                choice, start = choices + groups.at[row], start_of(&ranks, row)
                size = start_of(&ranks, row + 1) - start
                if not choice.room or self.tie > self.sign * compare_bytes(
                    ranks.values + start, size, self.heap.data + choice.start, choice.rank_size
                ):
                    self.choose(choice, ranks.values + start, size, &rows, row)

    cdef inline int choose(
        self, Winner* choice, const uint8_t* rank, size_t rank_size, const Vector* rows, size_t row
    ) except -1 nogil:
        cdef size_t start = start_of(rows, row)
        cdef size_t row_size = start_of(rows, row + 1) - start if self.has_rows else 0
        if rank_size + row_size >= choice.room:
            choice.room = max(rank_size + row_size + 1, <size_t>2 * choice.room)
            choice.start = self.heap.size
            advance(self.heap, choice.room)
        choice.rank_size, choice.row_size = rank_size, row_size
        memcpy(self.heap.data + choice.start, rank, rank_size)
        memcpy(self.heap.data + choice.start + rank_size, rows.values + start, row_size)
        return 0

    def finish(self):
        cdef Column ranks = new_column(self.heap, self.count)
        cdef Column rows = new_column(self.heap, self.count)
        cdef Buffer validity = all_valid(self.count)
        cdef Winner choice
        cdef size_t group
        for group in range(self.count):
            choice = (<Winner*>self.storage.data)[group]
            ranks.spans[group] = Span(choice.start, choice.rank_size)
            rows.spans[group] = Span(choice.start + choice.rank_size, choice.row_size)
            if not choice.room:
                clear_bit(validity.data, group)
        chosen = column_as_array(ranks, validity)
        return [chosen, column_as_array(rows)] if self.has_rows else [chosen]


cdef Vector viewed(object array, Indices groups) except *:
    if <size_t>len(array) != groups.count:
        raise ValueError("there must be a group for each row")
    return view(array)
