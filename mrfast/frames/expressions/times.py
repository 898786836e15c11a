"""The date and time functions of expressions. A timestamp with a zone is worked on in that zone."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.operands import Datum, on_arrays, zone_of
from mrfast.frames.expressions.zones import in_zone, time_zone, wall_clock
from mrfast.frames.kernels.scalar import calendars
from mrfast.frames.kernels.scalar.calendars import TICKS_PER_SECOND, Choice
from mrfast.frames.kernels.type_tests import is_moment

FIELDS = (
    *("year", "quarter", "month", "day", "hour", "minute", "second", "year_month_day"),
    *("day_of_week", "day_of_year", "week", "is_leap_year"),
    *("iso_week", "iso_year", "iso_calendar", "us_week", "us_year"),
)
_DIFFERENCES = (
    *(f"{unit}s_between" for unit in ("year", "quarter", "week", "day", "hour", "minute")),
    *(f"{prefix}seconds_between" for prefix in ("", "milli", "micro", "nano")),
    *(f"{parts}_interval_between" for parts in ("month", "day_time", "month_day_nano")),
)
_WHOLE_DAYS = ("day", "week", "month", "quarter", "year")
_SECONDS_PER_DAY = 86_400


def add_days(moment: Datum, count: Datum) -> Datum:
    """Adds calendar days, keeping the time of day. When clocks change, a day is not 24 hours."""
    count = _checked_count(moment, count)
    if types.is_date(moment.type):
        days = pc.add_checked(moment.cast(pa.date32()).cast(pa.int32()), count)
        return days.cast(pa.int32()).cast(pa.date32())
    unit = moment.type.unit
    ticks = pc.multiply_checked(count, _SECONDS_PER_DAY * TICKS_PER_SECOND[unit])
    later = pc.add_checked(wall_clock(moment), ticks.cast(pa.duration(unit)))
    return in_zone(later, moment.type.tz, origins=moment)


def add_months(moment: Datum, count: Datum, *, keep_month_end: bool = False) -> Datum:
    """Adds calendar months. A day that the new month lacks becomes that month's last day."""
    count = _checked_count(moment, count)
    move = partial(calendars.add_months, keep_month_end=keep_month_end)
    if types.is_date(moment.type):
        seconds = on_arrays(move, moment.cast(pa.timestamp("s")), count).cast(pa.int64())
        return pc.divide(seconds, _SECONDS_PER_DAY).cast(pa.int32()).cast(pa.date32())
    return in_zone(on_arrays(move, wall_clock(moment), count), moment.type.tz, origins=moment)


def _checked_count(moment: Datum, count: Datum) -> Datum:
    if not is_moment(moment.type):
        raise pa.ArrowTypeError(f"a date or a timestamp is needed, not {moment.type}")
    if not (types.is_integer(count.type) or types.is_null(count.type)):
        raise pa.ArrowTypeError(f"the number to add must be an integer, not {count.type}")
    return count.cast(pa.int64())


def _strftime(value: Datum, *args: Any, **named: Any) -> Datum:
    """pyarrow's strftime, with the clock time, %z and %Z taken from our own zone rules."""
    if not (zone := zone_of(value.type)):
        return pc.strftime(value, *args, **named)
    pattern, *others = args or [named.pop("format", "%Y-%m-%dT%H:%M:%S")]
    rules, times = time_zone(zone), wall_clock(value)
    of_zone = {"%z": rules.formatted_offsets, "%Z": rules.abbreviations}
    pieces = [
        on_arrays(of_zone[part], value)
        if part in of_zone
        else pc.strftime(times, part, *others, **named)
        for part in re.findall(r"(?s)%[zZ]|(?:%[^zZ]|[^%]|%$)+", pattern) or [""]
    ]
    return pc.binary_join_element_wise(*pieces, "") if pieces[1:] else pieces[0]


def _field(name: str, value: Datum, *args: Any, **named: Any) -> Datum:
    """Extracts a field, such as the hour, from the local clock time."""
    return getattr(pc, name)(wall_clock(value, in_seconds=True), *args, **named)


def _difference(name: str, start: Datum, end: Datum, *args: Any, **named: Any) -> Datum:
    """Calls one of pyarrow's `*_between` functions on local clock times."""
    if zone_of(start.type) == zone_of(end.type):
        start, end = wall_clock(start), wall_clock(end)
    return getattr(pc, name)(start, end, *args, **named)


def _rounded(name: str, value: Datum, multiple: int = 1, unit: str = "day", **named: Any) -> Datum:
    """Rounds the local clock time, and converts the result back to an instant."""
    rounded = getattr(pc, name)(wall_clock(value), multiple, unit, **named)
    if not (zone := zone_of(value.type)):
        return rounded
    # When clocks go back, the repeated hour has two starts. A day or a month still has only one.
    origins = None if unit in _WHOLE_DAYS else value
    return in_zone(rounded, zone, origins, nonexistent=Choice.LATEST)


def _assume_timezone(
    value: Datum, timezone: str, *, ambiguous: str = "raise", nonexistent: str = "raise"
) -> Datum:
    pc.AssumeTimezoneOptions(timezone, ambiguous=ambiguous, nonexistent=nonexistent)  # checks them
    if not types.is_timestamp(value.type) or value.type.tz:
        raise pa.ArrowTypeError(f"a timestamp without a zone is needed, not {value.type}")
    return in_zone(value, timezone, None, Choice[ambiguous.upper()], Choice[nonexistent.upper()])


def _is_dst(value: Datum) -> Datum:
    zone = zone_of(value.type)
    return on_arrays(time_zone(zone).is_dst, value) if zone else pc.is_dst(value)


ZONE_AWARE: dict[str, Callable[..., Datum]] = {
    **{name: partial(_field, name) for name in FIELDS},
    **{name: partial(_difference, name) for name in _DIFFERENCES},
    **{
        f"{how}_temporal": partial(_rounded, f"{how}_temporal")
        for how in ("floor", "ceil", "round")
    },
    "local_timestamp": lambda value: pc.local_timestamp(wall_clock(value)),
    "assume_timezone": _assume_timezone,
    "is_dst": _is_dst,
    "strftime": _strftime,
}
"""These replace their namesakes in pyarrow.compute, and take the same options."""
