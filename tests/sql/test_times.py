"""Times, casts and large integers in queries."""

import time
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import mrfast
from tests.sql.referee import rows_of

pytestmark = pytest.mark.usefixtures("inline_engine")

BIG = 2**53 + 1
NOON = datetime(2023, 11, 4, 12, tzinfo=ZoneInfo("America/Chicago"))
ROW = {
    "utc": pa.array([NOON], pa.timestamp("ns", "UTC")),
    "chicago": pa.array([NOON], pa.timestamp("us", "America/Chicago")),
    "later": pa.array([datetime(2038, 7, 1, 5, 30, tzinfo=UTC)], pa.timestamp("s", NOON.tzinfo)),
    "fold": pa.array([datetime(2023, 11, 5, 7, 30, tzinfo=UTC)], pa.timestamp("s", NOON.tzinfo)),
    "spelt": ["2023-11-04 19:00:00+02:00"],
    "blank": [""],
    "id": [BIG],
    "f": [2.0**53],
}


def run(query, dialect="hive", **tables):
    return rows_of(mrfast.sql(query, tables, dialect=dialect).to_arrow())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("utc > DATE '2023-11-04' AND utc = TIMESTAMP '2023-11-04 17:00:00'", True),
        ("utc = chicago AND utc <=> chicago AND utc < current_timestamp", True),
        ("chicago = TIMESTAMP '2023-11-04 12:00:00'", True),
        ("chicago = TIMESTAMP '2023-11-04 17:00:00Z'", True),
        ("chicago = TIMESTAMP '2023-11-03 17:00:00Z' + INTERVAL 1 DAY", True),
        ("chicago = CAST(spelt AS TIMESTAMP) AND chicago = CAST(utc AS TIMESTAMP)", True),
        ("chicago = CAST(spelt AS TIMESTAMP) + INTERVAL 0 DAY", True),
        ("chicago + INTERVAL 1 DAY = CAST(spelt AS TIMESTAMP) + INTERVAL 1 DAY", True),
        ("chicago + INTERVAL 24 HOUR = spelt + INTERVAL 25 HOUR - INTERVAL 60 MINUTE", True),
        ("chicago = CAST(utc AS TIMESTAMP) + INTERVAL 1 MONTH - INTERVAL 1 MONTH", True),
        ("chicago = coalesce(CAST(blank AS TIMESTAMP), CAST(spelt AS TIMESTAMP))", True),
        ("chicago = CASE WHEN id > 0 THEN date_trunc('HOUR', CAST(spelt AS TIMESTAMP)) END", True),
        ("chicago IN (CAST(spelt AS TIMESTAMP) + INTERVAL 0 SECOND)", True),
        ("utc IN (DATE '9999-12-31', '2023-11-04 17:00:00', NULL)", True),
        ("utc < '9999-12-31' AND utc BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'", True),
        ("utc <=> TIMESTAMP '9999-12-31 00:00:00'", False),
        ("coalesce(utc, '9999-12-31') = greatest(utc, DATE '0001-01-01')", True),
        ("hour(chicago + INTERVAL 1 DAY)", 12),
        ("hour(chicago + INTERVAL 24 HOUR)", 11),
        ("hour(later)", 0),
        ("CAST(date_trunc('hour', fold) AS STRING)", "2023-11-05 01:00:00"),
        ("date_trunc('hour', fold) = TIMESTAMP '2023-11-05 07:00:00Z'", True),
        ("CAST(later AS STRING)", "2038-07-01 00:30:00"),
        ("to_date('2024-01-15 10:11:12.123 UTC')", date(2024, 1, 15)),
        ("to_date('20240115')", None),
        ("trunc('2024-05-15', 'MM')", date(2024, 5, 1)),
        ("date_trunc('hour', '2024-05-15 10:11')", datetime(2024, 5, 15, 10)),
        ("last_day('9999-12-01')", date.max),
        ("hour('10:11:12') + minute(' 1:2 ')", 12),
        ("upper('straße')", "STRASSE"),
        *((f"CAST('{text}' AS INT)", None) for text in ("0x10", "2024_01", "1e3")),
        *((f"{name}(blank)", None) for name in ("hour", "minute", "second", "year", "quarter")),
        *((f"{name}('')", None) for name in ("hour", "dayofweek", "weekofyear", "dayofyear")),
        ("blank + INTERVAL 1 DAY", None),
        ("id / 3", BIG / 3),
        ("id = f OR id IN (9007199254740992e0, 0.5) OR f IN (9007199254740993, 1e0)", False),
        ("id > f AND NOT id <=> f AND id IN (1e0, 9007199254740993)", True),
        ("nullif(id, f)", BIG),
        ("least(id, f)", 2.0**53),
    ],
)
def test_expression(expression, expected):
    ((value,),) = run(f"SELECT {expression} FROM w", w=ROW)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT coalesce(id, 0e0) FROM w",
        "SELECT if(id > 0, id, f) FROM w",
        "SELECT greatest(id, f) FROM w",
        "SELECT array(id, f) FROM w",
        "SELECT id FROM w UNION ALL SELECT f FROM w",
    ],
)
def test_a_large_integer_is_not_rounded_unasked(query):
    with pytest.raises(mrfast.MrfastError, match=str(BIG)):
        run(query, w=ROW)


def test_large_integers_do_not_join_to_floats():
    assert run("SELECT 1 FROM w x JOIN w y ON x.id = y.f", w=ROW) == []
    assert run("SELECT id FROM w WHERE id NOT IN (SELECT f FROM w)", w=ROW) == [(BIG,)]


def test_a_mistyped_literal_is_refused():
    for literal in ("DATE '2024-02-30'", "utc > '2024-02-30'"):
        with pytest.raises(mrfast.SqlError, match="2024-02-30"):
            run(f"SELECT {literal} FROM w", w=ROW)


def test_the_current_time_is_an_instant_in_any_local_zone(tokyo_clock):
    now = datetime.now(UTC)
    table = {"t": [now], "wall": [datetime.now()]}
    recent = "BETWEEN current_timestamp - INTERVAL 10 MINUTE AND current_timestamp"
    assert run(f"SELECT t {recent}, wall {recent} FROM w", w=table) == [(True, True)]


@pytest.fixture
def tokyo_clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


JOINED = {
    "a": {"k": [1, 2], "s": ["5", "x"], "id": [5, BIG], "t": pa.array([0, 1], pa.timestamp("ns"))},
    "b": {"k": [1, 3]},
}


@pytest.mark.parametrize(
    "condition", ["CAST(s AS INT) = 5", "coalesce(id, 0e0) = 5", "t < '9999-12-31'"]
)
@pytest.mark.parametrize(
    "rows",
    [
        "a JOIN b ON a.k = b.k",
        "a SEMI JOIN b ON a.k = b.k",
        "a LEFT JOIN b c ON a.k = c.k JOIN b ON a.k = b.k",
        "(SELECT a.* FROM a JOIN b ON a.k = b.k) a",
    ],
)
def test_a_filter_does_not_fail_on_a_row_that_a_join_drops(rows, condition):
    assert run(f"SELECT a.k FROM {rows} WHERE {condition}", "duckdb", **JOINED) == [(1,)]


@pytest.mark.parametrize(
    "condition", ["CAST(s AS INT) = 5", "coalesce(id, 0) = 5", "year(t) = 1970", "hour(s) = 1"]
)
def test_a_filter_that_cannot_fail_reaches_the_scan(condition):
    plan = mrfast.sql(f"SELECT a.k FROM a JOIN b ON a.k = b.k WHERE {condition}", JOINED).explain()
    assert " where " in plan
