"""Reads the dates that were written in Java's legacy calendar, which is Julian before 1582-10-15.

It is the usual calendar in ORC. In Parquet, Spark 2 always wrote it, and later versions do if their
rebase mode is LEGACY. Arrow's calendar is Gregorian all the way back, so the same count of days is
up to ten days apart.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

_FIRST_GREGORIAN_DAY = -141_427
_FIRST_DAY_OF_1900 = -25_567
_JULIAN_MARCH_OF_YEAR_0 = -719_470
_DAYS_IN_JULIAN_CENTURY = 36_525
_TICKS_IN_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")


class LegacyCalendar(NamedTuple):
    """Which of a Parquet file's columns are in the legacy calendar, and Spark's time zone."""

    dates_and_times: bool
    int96: bool
    zone: str | None

    @classmethod
    def of(cls, footer: Mapping[bytes, bytes]) -> "LegacyCalendar":
        """Reads Spark's version and calendar flags from a footer's key-value metadata."""
        version = footer.get(b"org.apache.spark.version", b"later")
        return cls(
            b"org.apache.spark.legacyDateTime" in footer or version.startswith((b"1.", b"2.")),
            b"org.apache.spark.legacyINT96" in footer
            or version.startswith((b"1.", b"2.", b"3.0.")),
            footer.get(b"org.apache.spark.timeZone", b"").decode(errors="replace") or None,
        )

    def applies_to(self, kind: pa.DataType, is_int96: bool) -> bool:
        """Whether a column of this type was written in the legacy calendar."""
        if is_int96:
            return self.int96
        # Spark never rebases a timestamp that has no zone.
        return self.dates_and_times and (types.is_date32(kind) or bool(getattr(kind, "tz", None)))

    def rebased(self, values: pa.Array) -> pa.Array:
        """The dates or times as Spark shows them. Raises ValueError if that cannot be known."""
        is_time = types.is_timestamp(values.type)
        if is_time and self.zone not in UTC_NAMES and has_times_before_1900(values):
            # Until 1900, the two calendars of Java also disagree about each zone's offset.
            raise ValueError(
                "holds times before 1900 in Spark's legacy calendar, which depend on Java's rules "
                f"for {self.zone or 'the zone of the writer'}; leave the column out, or have Spark "
                "rewrite the file with spark.sql.parquet.datetimeRebaseModeInWrite and "
                "int96RebaseModeInWrite set to CORRECTED"
            )
        return rebased_days(values)


def has_times_before_1900(values: pa.Array) -> bool:
    return _first_day(values) < _FIRST_DAY_OF_1900


def rebased_days(values: pa.Array) -> pa.Array:
    """Moves Julian dates or times to the Gregorian ones that are written the same."""
    if _first_day(values) >= _FIRST_GREGORIAN_DAY:
        return values
    counts, per_day = _ticks(values)
    distinct = pc.unique(counts).drop_null()
    moved = [n - per_day * _days_ahead(n // per_day) for n in distinct.to_pylist()]
    return pa.array(moved, counts.type).take(pc.index_in(counts, distinct)).view(values.type)


def _ticks(values: pa.Array) -> tuple[pa.Array, int]:
    """Dates or times as integers, and how many of those make a day."""
    if types.is_date32(values.type):
        return values.view(pa.int32()), 1
    return values.view(pa.int64()), _TICKS_IN_A_DAY[values.type.unit]


def _first_day(values: pa.Array) -> int:
    counts, per_day = _ticks(values)
    return int(pc.min(counts).as_py() or 0) // per_day


def _days_ahead(day: int) -> int:
    """How much later a Julian date falls than the Gregorian date that is written the same."""
    if day >= _FIRST_GREGORIAN_DAY:
        return 0
    # The Julian calendar has three more leap days in four centuries. They agreed in the 200s.
    century = (day - _JULIAN_MARCH_OF_YEAR_0) // _DAYS_IN_JULIAN_CENTURY
    return century - century // 4 - 2
