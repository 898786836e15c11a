"""Dates, times and zones, against Python's datetime and zoneinfo."""

import calendar
import itertools
import operator
from datetime import UTC, date, datetime, timedelta, timezone
from random import Random
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

import mrfast
from mrfast import col, lit, when
from tests.frames.test_expressions import evaluated

CHICAGO = ZoneInfo("America/Chicago")
ZONES = {
    **{name: ZoneInfo(name) for name in ("America/Chicago", "Australia/Lord_Howe", "Pacific/Apia")},
    "UTC": UTC,
    "+05:30": timezone(timedelta(hours=5, minutes=30)),
}
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def seeded_seconds(seed):
    """From the years 2 to 9998, and every few hours around changes of the clocks."""
    random = Random(seed)
    changes = [(2023, 3, 12), (2023, 11, 5), (2040, 3, 11), (2011, 12, 30), (2023, 4, 1)]
    starts = [int(datetime(*day, tzinfo=UTC).timestamp()) for day in changes]
    near = [start + 1800 * random.randint(-60, 60) for start in starts for _ in range(60)]
    return near + [random.randint(-62_100_000_000, 253_300_000_000) for _ in range(200)]


def ticks(expression, **columns):
    return evaluated(expression.cast("int64"), **columns)


@pytest.mark.parametrize("name", ZONES)
def test_a_time_is_taken_apart_in_its_zone(name):
    seconds, t = seeded_seconds(1), col("t")
    column = pa.array(seconds, pa.timestamp("s", name))
    times = [datetime.fromtimestamp(second, ZONES[name]) for second in seconds]
    for field in ("year", "month", "day", "hour", "minute", "second"):
        assert evaluated(getattr(t, field)(), t=column) == [getattr(x, field) for x in times]
    assert evaluated(t.cast("date32"), t=column) == [x.date() for x in times]
    assert evaluated(t.cast("time32[s]"), t=column) == [x.time() for x in times]
    assert evaluated(t.local_timestamp(), t=column) == [x.replace(tzinfo=None) for x in times]
    assert evaluated(t.is_dst(), t=column) == [bool(x.dst()) for x in times]
    pattern = "%m-%d %H:%M%z %% %Z"
    assert evaluated(t.strftime(pattern), t=column) == [x.strftime(pattern) for x in times]


@pytest.mark.parametrize("name", ZONES)
def test_wall_clock_times_go_back_to_their_instants(name):
    seconds = seeded_seconds(2)
    column, wall = pa.array(seconds, pa.timestamp("s", name)), col("t").local_timestamp()
    times = [datetime.fromtimestamp(second, ZONES[name]) for second in seconds]
    for fold, choice in enumerate(["earliest", "latest"]):
        back = wall.assume_timezone(name, ambiguous=choice)
        assert ticks(back, t=column) == [x.replace(fold=fold).timestamp() for x in times]


def test_a_time_that_clocks_skip_or_repeat():
    skipped, repeated = [datetime(2040, 3, 11, 2, 30, 0, 7)], [datetime(2040, 11, 4, 1, 30)]
    change = int(datetime(2040, 3, 11, 3, tzinfo=CHICAGO).timestamp()) * 10**6
    for choice, instant in ("latest", change), ("earliest", change - 1):
        placed = col("t").assume_timezone(CHICAGO.key, nonexistent=choice)
        assert ticks(placed, t=skipped) == [instant]
    for times, message in (skipped, "does not exist"), (repeated, "is ambiguous"):
        with pytest.raises(pa.ArrowInvalid, match=message):
            evaluated(col("t").assume_timezone(CHICAGO.key), t=times)


def seeded_ticks(random):
    sizes = [random.randrange(-(10**digits), 10**digits) for digits in range(1, 19)]
    return [*sizes, *(size // 10**9 * 10**9 for size in sizes[9:]), 2**63 - 1, -(2**63)]


@pytest.mark.parametrize(("source", "target"), [*itertools.product(PER_SECOND, repeat=2)])
def test_a_cast_between_units_and_zones_is_exact_or_an_error(source, target):
    random = Random(3)
    for tick in seeded_ticks(random):
        there, back = (pa.timestamp(u, random.choice([None, *ZONES])) for u in (target, source))
        column, moved = pa.array([tick], back), col("t").cast(there)
        exact, rest = divmod(tick * PER_SECOND[target], PER_SECOND[source])
        fits = -(2**63) <= exact < 2**63
        if fits and not rest:
            assert ticks(moved, t=column) == [exact]
            assert ticks(moved.cast(back), t=column) == [tick]
            continue
        with pytest.raises(pa.ArrowInvalid):
            ticks(moved, t=column)
        if fits:
            assert ticks(col("t").cast(there, safe=False), t=column) == [exact]
        else:
            with pytest.raises(pa.ArrowInvalid):
                ticks(col("t").cast(there, safe=False), t=column)


@pytest.mark.parametrize("name", ["America/Chicago", "Asia/Tokyo", "UTC"])
def test_dates_and_text_make_the_round_trip(name):
    days, kind = [date(2023, 11, 5), date(2100, 7, 1)], pa.timestamp("us", name)
    assert evaluated(col("d").cast(kind).cast("date32"), d=days) == days
    column = pa.array(seeded_seconds(4), pa.timestamp("s", name)).cast(kind)
    assert ticks(col("t").cast("string").try_cast(kind), t=column) == ticks(col("t"), t=column)
    with pytest.raises(pa.ArrowInvalid):
        evaluated(col("d").cast(pa.timestamp("ns", name)), d=[date.max])


@pytest.mark.parametrize(("left", "right"), [*itertools.combinations(PER_SECOND, 2)])
def test_times_of_any_two_units_compare_exactly(left, right):
    values = seeded_ticks(Random(5))[::3]
    pairs = list(itertools.product(values, values))
    pairs += [(5, 5 * PER_SECOND[right] // PER_SECOND[left] + step) for step in (-1, 0, 1)]
    a = pa.array([x for x, _ in pairs], pa.timestamp(left, "UTC"))
    b = pa.array([y for _, y in pairs], pa.timestamp(right, "Asia/Tokyo"))
    for compare in COMPARISONS:
        expected = [compare(x * PER_SECOND[right], y * PER_SECOND[left]) for x, y in pairs]
        assert evaluated(compare(col("a"), col("b")), a=a, b=b) == expected
    for (x, y), literal in list(zip(pairs, a, strict=True))[::7]:
        column = pa.array([y], b.type)
        assert evaluated(lit(literal) < col("b"), b=column) == [
            x * PER_SECOND[right] < y * PER_SECOND[left]
        ]


def test_a_date_or_a_time_without_a_zone_is_read_in_the_other_sides():
    midnight = datetime(2024, 1, 1, tzinfo=CHICAGO)
    column, t = pa.array([midnight], pa.timestamp("ns", CHICAGO.key)), col("t")
    spellings = [date(2024, 1, 1), datetime(2024, 1, 1), midnight.astimezone(UTC)]
    for same in [*spellings, "2024-01-01", "2024-01-01 06:00:00Z"]:
        assert evaluated(t == same, t=column) == [True]
        assert evaluated(t.is_in([date.max, same, datetime.min]), t=column) == [True]
    for same in spellings:
        assert evaluated(t == col("u"), t=column, u=[same]) == [True]
        assert evaluated(col("u") == midnight, u=[same]) == [True]
        assert evaluated(when(t.is_null(), t).otherwise(same), t=column) == [midnight]
    for far in ("9999-12-31", date.max, datetime.max):
        assert evaluated(t < far, t=column) == [True]


def test_the_last_nanosecond_compares_with_a_time_in_any_zone():
    columns = {
        "end": pa.array([pd.Timestamp.max], pa.timestamp("ns")),
        "t": [datetime.now(CHICAGO)],
    }
    assert evaluated(col("t") < col("end"), **columns) == [True]
    assert evaluated(col("end").is_in(columns["t"]), **columns) == [False]
    assert evaluated(col("end") > "2262-04-11 23:47:16.854775806", **columns) == [True]


def test_a_literal_keeps_all_of_its_digits():
    column = pa.array([1, 0], pa.timestamp("ns"))
    for literal in (pd.Timestamp(1), "1970-01-01 00:00:00.000000001"):
        assert evaluated(col("t") == literal, t=column) == [True, False]
        assert evaluated(col("t").is_in([literal]), t=column) == [True, False]
    noon = [datetime(2024, 1, 1, 12)]
    assert evaluated(col("t").is_in([date(2020, 1, 1), *noon]), t=noon) == [True]
    assert evaluated(col("d") < noon[0], d=[date(2024, 1, 1)]) == [True]


def test_days_and_months_are_those_of_the_calendar():
    random = Random(6)
    days = [date.fromordinal(random.randint(4000, 3_600_000)) for _ in range(2000)]
    counts = [random.randint(-100, 100) for _ in days]

    def later(day, count):
        year, month = divmod(12 * day.year + day.month - 1 + count, 12)
        return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))

    assert evaluated(col("d").add_months(col("n")), d=days, n=counts) == [*map(later, days, counts)]
    noon = [datetime(2023, 11, 4, 12, tzinfo=CHICAGO), None]
    assert evaluated(col("t").add_days(1).hour(), t=noon) == [12, None]
    for too_far in (col("t").add_days(10**5), col("t").add_months(3000)):
        with pytest.raises(pa.ArrowInvalid, match="overflow"):
            evaluated(too_far, t=pa.array(noon, pa.timestamp("ns", CHICAGO.key)))


def test_an_hour_that_clocks_repeat_is_rounded_on_its_own_side():
    times = [datetime(2023, 11, 5, hour, 30, tzinfo=UTC) for hour in (6, 7)]
    column = pa.array(times, pa.timestamp("s", CHICAGO.key))
    floors = ticks(col("t").floor_temporal(unit="hour"), t=column)
    assert floors == [time.timestamp() - 1800 for time in times]


def test_times_join_across_units_and_zones(inline_engine):
    left = {"t": pa.array([0, 1, 10**9], pa.timestamp("ns", "UTC"))}
    right = {"u": pa.array([1, 2**40], pa.timestamp("s", "Asia/Tokyo")), "n": [1, 2]}
    joined = mrfast.from_arrow(left).join(mrfast.from_arrow(right), left_on="t", right_on="u")
    assert joined.to_arrow()["n"].to_pylist() == [1]
