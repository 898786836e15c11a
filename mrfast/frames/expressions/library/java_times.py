"""Time functions as Hive and Spark have them: Java's patterns, Unix time and UTC conversion.

There is no session zone. Where Unix time meets a time without a zone, that time is in UTC.
"""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.casts import HIVE_RULES, sql_cast
from mrfast.frames.expressions.conversions import convert
from mrfast.frames.expressions.library.arguments import constant, text
from mrfast.frames.expressions.library.time_patterns import format_times, parse_times
from mrfast.frames.expressions.operands import Datum, on_arrays
from mrfast.frames.expressions.zones import offsets_named_in_text, time_zone, wall_clock
from mrfast.frames.kernels.scalar.calendars import (
    TICKS_PER_SECOND,
    Choice,
    Timeline,
    to_instants,
    to_wall_clock,
    values_at,
)
from mrfast.frames.kernels.type_tests import is_moment, is_number

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"
_TIMESTAMP = pa.timestamp("us")

_PART = re.compile(r"(?s)'(?P<quoted>(?:[^']|'')*)'|(?P<letter>[A-Za-z])(?P=letter)*|.")
_MOST_REPEATS = {"y": 4, "M": 4, "D": 3, "E": 4, "S": 9, "a": 1} | {
    **dict.fromkeys("dHhKkmsQ", 2),
    **dict.fromkeys("XxZ", 3),
}
_ONLY_WRITTEN = "EQKk"
_OFFSETS = "XxZ"
_FIELDS = {
    "y": "year",
    "Q": "quarter",
    "M": "month",
    "d": "day",
    "D": "day_of_year",
    "E": "day_of_week",
    "m": "minute",
    "s": "second",
    **dict.fromkeys("HhKka", "hour"),
}
_BY_HOUR = {
    "h": [12, *range(1, 12)] * 2,
    "K": [*range(12)] * 2,
    "k": [24, *range(1, 24)],
    "a": [0] * 12 + [1] * 12,
}

PatternPart = bytes | tuple[int, int]
"""Literal text, or a pattern letter's code and the number of times that it is repeated."""


@lru_cache(maxsize=256)
def _parts(pattern: str) -> list[PatternPart]:
    parts: list[PatternPart] = []
    for match in _PART.finditer(pattern):
        written, letter = match[0], match["letter"]
        if match["quoted"] is not None:
            parts.append((match["quoted"].replace("''", "'") or "'").encode())
        elif not letter and written not in "'[]{}#":
            parts.append(written.encode())
        elif len(written) <= _MOST_REPEATS.get(letter, 0):
            parts.append((ord(letter), len(written)))
        else:
            raise pa.ArrowInvalid(
                f"{written!r} is not supported in the pattern {pattern!r}; write a Java pattern "
                f"such as {DEFAULT_PATTERN!r}, with other letters in single quotes"
            )
    if re.search("%[A-Za-z]", pattern):
        raise pa.ArrowInvalid(f"{pattern!r} is for strftime; write one like {DEFAULT_PATTERN!r}")
    return parts


def _letters(parts: list[PatternPart]) -> set[str]:
    return {chr(part[0]) for part in parts if isinstance(part, tuple)}


def _as_timestamp(value: Datum) -> Datum:
    if is_number(value.type):  # Hive would take it for milliseconds, and Spark for seconds.
        raise pa.ArrowTypeError(f"a date or a time is needed, not {value.type}; convert it first")
    return value if types.is_timestamp(value.type) else sql_cast(value, _TIMESTAMP, HIVE_RULES)


def date_format(value: Datum, pattern: Datum) -> Datum:
    """Writes a date or a time by a Java pattern. A timestamp with a zone is written in it."""
    parts = _parts(constant(pattern, str, "a pattern"))

    def write(times: pa.Array) -> pa.Array:
        clocks = wall_clock(times, in_seconds=True)
        fields = {ord(letter): _field(letter, times, clocks) for letter in _letters(parts)}
        return format_times(parts, fields, clocks)

    return on_arrays(write, _as_timestamp(value))


def _field(letter: str, times: pa.Array, clocks: pa.Array) -> pa.Array:
    """The int64 values of a pattern letter. Those of S are nanoseconds."""
    if letter in _OFFSETS:
        return values_at(times, time_zone(times.type.tz or "UTC").offsets)
    if letter == "S":
        whole = convert(times, pa.timestamp("s", times.type.tz), safe=False)
        ticks = pc.subtract(times, whole).cast(pa.int64())
        return pc.multiply(ticks, 10**9 // TICKS_PER_SECOND[times.type.unit])
    values = getattr(pc, _FIELDS[letter])(clocks)
    return pa.array(_BY_HOUR[letter]).take(values) if letter in _BY_HOUR else values


def to_timestamp(value: Datum, pattern: Datum = None) -> Datum:
    """Reads text by a Java pattern, or else as `try_cast` does. What does not fit becomes null.

    The result is in the zone UTC if the pattern has an offset, or the value is Unix time.
    """
    if pattern is None and is_number(value.type):
        return sql_cast(value, pa.timestamp("us", "UTC"), HIVE_RULES)
    if pattern is None or is_moment(value.type):
        return _as_timestamp(value)
    parts = _parts(constant(pattern, str, "a pattern"))
    letters = _letters(parts)
    if unread := letters.intersection(_ONLY_WRITTEN):
        raise pa.ArrowInvalid(f"the pattern letter {min(unread)} can be written, but not read")
    if ("D" in letters and letters & {"M", "d"}) or letters >= {"H", "h"}:
        raise pa.ArrowInvalid("a pattern cannot read both D and M or d, or both H and h")
    kind = pa.timestamp("us", "UTC" if letters.intersection(_OFFSETS) else None)
    return on_arrays(lambda texts: parse_times(texts, parts, kind), text(value))


def to_date(value: Datum, pattern: Datum = None) -> Datum:
    """Like `to_timestamp`, for a date."""
    moment = value if pattern is None else to_timestamp(value, pattern)
    return sql_cast(moment, pa.date32(), HIVE_RULES)


def unix_timestamp(value: Datum, pattern: Datum = DEFAULT_PATTERN) -> Datum:
    """Whole seconds since 1970, from a date, a time, or text in a Java pattern."""
    return sql_cast(to_timestamp(value, pattern), pa.int64(), HIVE_RULES)


def from_unixtime(seconds: Datum, pattern: Datum = DEFAULT_PATTERN) -> Datum:
    """Writes seconds since 1970 as a time in UTC, by a Java pattern."""
    whole = sql_cast(seconds, pa.int64(), HIVE_RULES)
    return date_format(sql_cast(whole, _TIMESTAMP, HIVE_RULES), pattern)


def from_utc_timestamp(value: Datum, zone: Datum) -> Datum:
    """The clock time in `zone` of an instant, or of a time in UTC. The result has no zone."""
    offsets = _offsets(zone)
    return on_arrays(lambda times: to_wall_clock(times, offsets, False), _as_timestamp(value))


def to_utc_timestamp(value: Datum, zone: Datum) -> Datum:
    """The time in UTC at which clocks in `zone` show this time. The result has no zone."""
    offsets, times = _offsets(zone), _as_timestamp(value)
    clocks = wall_clock(times)
    return on_arrays(
        lambda array: to_instants(array, offsets, array.type, Choice.EARLIEST, Choice.SHIFT), clocks
    )


def _offsets(zone: Datum) -> Timeline:
    name = constant(zone, str, "a time zone")
    return offsets_named_in_text(name) or time_zone(name).offsets
