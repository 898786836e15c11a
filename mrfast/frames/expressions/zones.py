"""Converts between instants and the clock times of a time zone.

pyarrow reads only the transitions that a zone's file lists, which end in 2037 or sooner, and not
the yearly rule that follows. So all of a Frame's work with zones goes through Python's zoneinfo.
"""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, cached_property, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.expressions.operands import Datum, on_arrays, zone_of
from mrfast.frames.kernels.scalar.calendars import (
    Choice,
    Timeline,
    to_instants,
    to_wall_clock,
    values_at,
)

_OFFSET = re.compile(
    r"(?:UTC?|GMT)?([-+])(?:(\d\d?)(?::(\d\d?)|:(\d\d):(\d\d))?|(\d\d)(\d\d)(\d\d)?)", re.ASCII
)
_LARGEST_OFFSET = timedelta(hours=18)
_NAMES_OF_UTC = ("UTC", "Z", "UT", "GMT")
# As Hive and Spark read them. Some stand for a region, so "PST" in July is on summer time.
_SHORT_NAMES = {
    "EST": "-05:00",
    "MST": "-07:00",
    "HST": "-10:00",
    "CST": "America/Chicago",
    "PST": "America/Los_Angeles",
    "JST": "Asia/Tokyo",
}


class Zone:
    """A time zone's rules, as timelines in which the kernels look up whole arrays of instants."""

    def __init__(self, rules: tzinfo) -> None:
        self._rules = rules
        self.offsets = Timeline(
            self._offset_at(0) if isinstance(rules, timezone) else self._offset_at
        )
        self._abbreviations: dict[str | None, int] = {}

    def is_dst(self, instants: pa.Array) -> pa.Array:
        """Whether each instant is in daylight saving time."""
        return pc.not_equal(values_at(instants, self._summer_time), 0)

    def formatted_offsets(self, instants: pa.Array) -> pa.Array:
        """Each instant's offset from UTC, as strftime's %z writes it."""
        coded = values_at(instants, self.offsets).dictionary_encode()
        offsets = (timezone(timedelta(seconds=size)) for size in coded.dictionary.to_pylist())
        texts = [f"{datetime(2000, 1, 1, tzinfo=offset):%z}" for offset in offsets]
        return pa.array(texts, pa.string()).take(coded.indices)

    def abbreviations(self, instants: pa.Array) -> pa.Array:
        """The zone's abbreviation at each instant, as strftime's %Z writes it."""
        numbers = values_at(instants, self._abbreviation_numbers)
        return pa.array(list(self._abbreviations), pa.string()).take(numbers)

    @cached_property
    def _summer_time(self) -> Timeline:
        return Timeline(lambda second: bool(self._time_at(second).dst()))

    @cached_property
    def _abbreviation_numbers(self) -> Timeline:
        known = self._abbreviations
        return Timeline(lambda second: known.setdefault(self._time_at(second).tzname(), len(known)))

    def _offset_at(self, second: int) -> int:
        return int((self._time_at(second).utcoffset() or timedelta()).total_seconds())

    def _time_at(self, second: int) -> datetime:
        return datetime.fromtimestamp(second, self._rules)


@lru_cache(maxsize=1024)
def time_zone(name: str) -> Zone:
    """Finds the zone for an IANA name such as Asia/Tokyo, or for an offset such as +05:30."""
    if (offset := _fixed_offset(name)) is not None:
        return Zone(timezone(offset))
    try:
        return Zone(ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise pa.ArrowInvalid(
            f"no time zone is called {name!r}; if this system has no zone files, install tzdata"
        ) from None


def offsets_named_in_text(name: str) -> Timeline | None:
    """Finds the offsets of a zone whose name follows a time in text. None if it names no zone."""
    name = _SHORT_NAMES.get(name, name)
    is_zone = _fixed_offset(name) is not None or (name[:1].isalpha() and name in _region_names())
    return time_zone(name).offsets if is_zone else None


_region_names = cache(available_timezones)


def _fixed_offset(name: str) -> timedelta | None:
    if name in _NAMES_OF_UTC:
        return timedelta()
    if not (match := _OFFSET.fullmatch(name)):
        return None
    sign, *fields = filter(None, match.groups())
    hours, minutes, seconds = map(int, [*fields, "0", "0"][:3])
    offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    if minutes >= 60 or seconds >= 60 or offset > _LARGEST_OFFSET:
        return None
    return -offset if sign == "-" else offset


def wall_clock(value: Datum, *, in_seconds: bool = False) -> Datum:
    """Converts a timestamp with a zone to its local clock time. Other values are kept.

    With `in_seconds`, fractions of a second may be dropped, so that no time is out of range.
    """
    if not (zone := zone_of(value.type)):
        return value
    if zone == "UTC":
        return value.cast(pa.timestamp(value.type.unit))
    offsets = time_zone(zone).offsets
    return on_arrays(lambda instants: to_wall_clock(instants, offsets, in_seconds), value)


def in_zone(
    times: Datum,
    zone: str | None,
    origins: Datum | None = None,
    ambiguous: Choice = Choice.EARLIEST,
    nonexistent: Choice = Choice.SHIFT,
) -> Datum:
    """Converts clock times, which have no zone, to the instants that they stand for in `zone`.

    The defaults for ambiguous and nonexistent times are those of Python, Java and Spark. If the
    times were computed from the instants `origins`, an ambiguous one keeps its origin's offset.
    """
    kind = pa.timestamp(times.type.unit, zone)
    if zone in (None, "UTC"):
        return times.cast(kind)
    offsets = time_zone(zone).offsets

    def instants(array: pa.Array, origins: pa.Array | None = None) -> pa.Array:
        return to_instants(array, offsets, kind, ambiguous, nonexistent, origins)

    return on_arrays(instants, times) if origins is None else on_arrays(instants, times, origins)
