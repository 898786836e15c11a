"""Time zones and month arithmetic on Arrow timestamps.

An instant is a count of time since 1970 in UTC. A wall-clock time is the same count as read on a
zone's clocks. They differ by the zone's offset at that instant.
"""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free

from mrfast.kernels.calendar cimport (
    DAYS_IN_400_YEARS, day_number, days_in_month, floor_divide, split_date,
)
from mrfast.frames.kernels.vectors cimport (
    ArrayBuilder, Vector, int128, is_null, put_integer, put_null, view,
)

import pyarrow as pa

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
cdef str ADVICE = "; cast to a coarser unit"

cdef enum:
    FIRST_DAY = -62_091  # 1800-01-01. No zone changes before it.
    END_DAY = 230_103  # 2600-01-01. For 400 years before it, every zone follows a yearly rule.


@cython.final
cdef class Timeline:
    """An integer that changes over time, at most once a day, such as a zone's offset in seconds.

    `value_at` is a constant, or a function of the second since 1970. The function is asked about
    each day once, so a row costs one table look-up.
    """

    def __init__(self, value_at):
        if not callable(value_at):
            self._constant = value_at
            return
        self._value_at = value_at
        # The system backs only the pages that are used, and data can name hundreds of zones.
        self._days = <Day*>calloc(END_DAY - FIRST_DAY, sizeof(Day))
        if not self._days:
            raise MemoryError

    def __dealloc__(self):
        free(self._days)

    cdef int64_t at(self, int64_t second) except? -1:
        if not self._days:
            return self._constant
        cdef int64_t number = floor_divide(second, DAY)
        second -= number * DAY
        if number < FIRST_DAY:
            number = FIRST_DAY
        elif number >= END_DAY:
            number = END_DAY - DAYS_IN_400_YEARS + (number - END_DAY) % DAYS_IN_400_YEARS
        cdef Day* day = self._days + (number - FIRST_DAY)
        if not day.change:
            self._look_up(number * DAY, day)
        return day.before if second < day.change else day.after

    cdef void _look_up(self, int64_t start, Day* day) except *:
        day.before, day.after = self._value_at(start), self._value_at(start + DAY)
        if day.before == day.after:
            day.change = DAY
        else:
            day.change = self._change_between(start, start + DAY) - start

    cdef int64_t _change_between(self, int64_t low, int64_t high) except? -1:
        """The first second after `low` that has another value. `high` has one."""
        cdef int64_t middle, first = self._value_at(low)
        while high - low > 1:
            middle = low + (high - low) // 2
            if self._value_at(middle) == first:
                low = middle
            else:
                high = middle
        return high

    cdef int64_t instant(self, int64_t wall, Choice ambiguous, Choice nonexistent) except? -1:
        """The second at which clocks show `wall`, if the values are offsets.

        For a time that clocks skip, LATEST is the instant of the change, EARLIEST is the second
        before that, and SHIFT is the instant at which unchanged clocks would have shown it.
        """
        cdef int64_t before = self.at(wall - DAY), after = self.at(wall + DAY)
        if before == after:
            return wall - before
        cdef bint is_before = self.at(wall - before) == before
        cdef bint is_after = self.at(wall - after) == after
        if is_before != is_after:
            return wall - (before if is_before else after)
        if (ambiguous if is_before else nonexistent) == RAISE:
            problem = "is ambiguous" if is_before else "does not exist"
            shown = pa.scalar(wall, pa.timestamp("s")).cast(pa.string())
            raise pa.ArrowInvalid(f"the time {shown} {problem} in its zone, since clocks change")
        if is_before:
            return wall - (after if ambiguous == LATEST else before)
        if nonexistent == SHIFT:
            return wall - before
        cdef int64_t change = wall - after
        while self.at(change) == before:
            change += 60 if self.at(change + 60) == before else 1
        return change - (nonexistent == EARLIEST)


def values_at(instants, Timeline timeline not None):
    """The timeline's value at each timestamp, as int64."""
    cdef Vector times = view(instants)
    cdef int64_t per_second = TICKS_PER_SECOND[instants.type.unit]
    cdef ArrayBuilder out = ArrayBuilder(pa.int64(), times.count)
    cdef size_t row
    for row in range(times.count):
        if is_null(&times, row):
            put_null(out, row)
        else:
            put_integer(out, row, timeline.at(whole_seconds(tick_at(&times, row), per_second)))
    return out.finish()


def to_wall_clock(instants, Timeline offsets not None, bint in_seconds):
    """Timestamps without a zone. With `in_seconds`, fractions are dropped and nothing overflows."""
    cdef Vector times = view(instants)
    unit = instants.type.unit
    cdef int64_t tick, second, per_second = TICKS_PER_SECOND[unit]
    cdef ArrayBuilder out = ArrayBuilder(pa.timestamp("s" if in_seconds else unit), times.count)
    cdef size_t row
    for row in range(times.count):
        if is_null(&times, row):
            put_null(out, row)
            continue
        tick = tick_at(&times, row)
        second = whole_seconds(tick, per_second)
        if in_seconds:
            put_integer(out, row, second + offsets.at(second))
        else:
            put_integer(out, row, <int128>tick + offsets.at(second) * per_second)
    return out.finish(ADVICE)


def to_instants(
    wall_clock, Timeline offsets not None, kind, Choice ambiguous, Choice nonexistent, origins=None
):
    """Timestamps of type `kind`, which has a zone and the same unit.

    `origins` holds the instants from which the times were worked out. A time that clocks show
    twice then keeps its origin's offset.
    """
    cdef Vector times = view(wall_clock), sources = view(wall_clock if origins is None else origins)
    cdef int64_t tick, wall, second, offset, per_second = TICKS_PER_SECOND[kind.unit]
    cdef ArrayBuilder out = ArrayBuilder(kind, times.count)
    cdef size_t row
    for row in range(times.count):
        if is_null(&times, row):
            put_null(out, row)
            continue
        tick = tick_at(&times, row)
        wall = whole_seconds(tick, per_second)
        if origins is not None:
            offset = offsets.at(whole_seconds(tick_at(&sources, row), per_second))
            if offsets.at(wall - offset) == offset:
                put_integer(out, row, <int128>tick - offset * per_second)
                continue
        second = offsets.instant(wall, ambiguous, nonexistent)
        if nonexistent <= LATEST and second + offsets.at(second) != wall:
            tick = per_second - 1 if nonexistent == EARLIEST else 0
            put_integer(out, row, <int128>second * per_second + tick)
        else:
            put_integer(out, row, tick + <int128>(second - wall) * per_second)
    return out.finish(ADVICE)


def add_months(wall_clock, months, bint keep_month_end):
    """Moves each timestamp by its int64 count of months. A day that a month lacks is its last.

    With `keep_month_end`, the last day of a month always stays a last day.
    """
    cdef Vector times = view(wall_clock), counts = view(months)
    cdef int64_t per_day = DAY * TICKS_PER_SECOND[wall_clock.type.unit]
    cdef int64_t tick, count, number, year, index
    cdef int month, day
    cdef ArrayBuilder out = ArrayBuilder(wall_clock.type, times.count)
    cdef size_t row
    for row in range(times.count):
        if is_null(&times, row) or is_null(&counts, row):
            put_null(out, row)
            continue
        tick, count = tick_at(&times, row), tick_at(&counts, row)
        if count != <int32_t>count:
            raise pa.ArrowInvalid(f"overflow: cannot add {count} months")
        number = floor_divide(tick, per_day)
        split_date(number, &year, &month, &day)
        if keep_month_end and day == days_in_month(year, month):
            day = 31
        index = 12 * year + month - 1 + count
        year = floor_divide(index, 12)
        month = index - 12 * year + 1
        day = min(day, days_in_month(year, month))
        put_integer(out, row, tick + <int128>(day_number(year, month, day) - number) * per_day)
    return out.finish(ADVICE)


cdef inline int64_t tick_at(const Vector* times, size_t row) noexcept nogil:
    return (<const int64_t*>times.values)[row]


cdef inline int64_t whole_seconds(int64_t tick, int64_t per_second) noexcept nogil:
    """Rounded down, and far enough from the limits of int64 that an offset can be added."""
    # The compiler turns a division by a constant into a much quicker multiplication.
    if per_second == 1_000_000:
        return floor_divide(tick, 1_000_000)
    if per_second == 1_000_000_000:
        return floor_divide(tick, 1_000_000_000)
    return max(min(floor_divide(tick, per_second), INT64_MAX - 4 * DAY), 4 * DAY - INT64_MAX)
