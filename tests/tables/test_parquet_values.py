"""Parquet files from other writers give the values that their writers meant.

Spark 4.3 wrote the files in written_by_spark. `nan` has x = 1, 500, NaN, 900. The two `legacy`
files were written with both rebase modes set to LEGACY, in the zone that each is named after. For
each of DAYS they have the date `d`, the list `ds` of it, and 01:02:03 on that day as the timestamp
`t` (INT96 in UTC, microseconds in Chicago) and as the timestamp without a zone `ntz`.
"""

import json
import math
import operator
import random
import struct
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import InputError, col, read_parquet
from tests.support import content_of, reported

pytestmark = pytest.mark.usefixtures("inline_engine")

SPARK = Path(__file__).parent / "written_by_spark"
DAYS = [
    date(1, 1, 1),
    date(100, 2, 28),
    date(100, 3, 1),
    date(400, 2, 29),
    date(1000, 2, 28),
    date(1000, 3, 1),
    date(1582, 10, 4),
    date(1582, 10, 15),
    date(1899, 12, 31),
    date(2024, 2, 29),
]
TIMES = [datetime.combine(day, time(1, 2, 3)) for day in DAYS]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


def values(frame, name):
    return frame.select(name).to_arrow()[name].to_pylist()


def by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


def by_polars(table, path):
    pytest.importorskip("polars").from_arrow(table).write_parquet(path)


@pytest.mark.parametrize("compare", COMPARISONS)
def test_a_nan_in_sparks_statistics_hides_no_row(compare):
    frame = read_parquet(SPARK / "nan.parquet")
    for limit in (0, 1, 500, 900, 1000):
        expected = sum(compare(x, limit) for x in (1, 500, math.nan, 900))
        assert frame.filter(compare(col("x"), limit)).count() == expected


def test_a_nan_at_one_end_discredits_the_other(tmp_path):
    """A writer whose comparisons a NaN has upset can record a wrong maximum as well."""
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"x": [1.5, 700.5, 900.5]}), path)
    content = path.read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = content[start:].replace(struct.pack("<d", 1.5), struct.pack("<d", math.nan))
    path.write_bytes(content[:start] + footer.replace(*(struct.pack("<d", x) for x in (900.5, 2))))
    assert values(read_parquet(path).filter(col("x") > 800), "x") == [900.5]


POOLS = {
    pa.float64(): [-math.inf, -0.0, 0.0, 2.5, math.nan],
    pa.float32(): [-1.5, 0.0, math.nan, math.inf],
    pa.uint32(): [0, 2**31, 2**32 - 1],
    pa.uint64(): [1, 2**63, 2**64 - 1],
    pa.decimal128(9, 2): [Decimal("-1.25"), Decimal("0.00"), Decimal("2.56")],
    pa.decimal128(38, 2): [Decimal("-1.25"), Decimal("9" * 36 + ".01"), Decimal("2.56")],
    pa.string(): ["", "a", "é" * 300, "é" * 300 + "z", "\U0010ffff" * 80],
    pa.date64(): [date(1960, 1, 1), date(2024, 1, 1), date(2024, 1, 2)],
    pa.timestamp("us"): [datetime(1, 1, 1), datetime(2024, 1, 1), datetime(9999, 12, 31)],
}


@pytest.mark.parametrize("write", [by_duckdb, by_polars, pq.write_table])
def test_other_writers_statistics_never_hide_a_row(tmp_path, write):
    draw, skipped = random.Random(1), 0
    for number in range(6):
        columns = {str(k): pa.array(draw.choices([*v, None], k=2), k) for k, v in POOLS.items()}
        write(pa.table(columns), tmp_path / f"{number}.parquet")
    frame = read_parquet(tmp_path)
    in_memory = mrfast.from_arrow(frame.to_arrow())
    for kind, pool in POOLS.items():
        for value in pa.array(pool, kind):
            condition = draw.choice(COMPARISONS)(col(str(kind)), value)
            expected = in_memory.filter(condition).count()
            assert frame.filter(condition).count() == expected, condition
            skipped += 12 - reported("records_in")
    assert skipped


@pytest.mark.parametrize("zone", ["utc", "chicago"])
def test_dates_in_sparks_legacy_calendar(zone):
    frame = read_parquet(SPARK / f"legacy_{zone}.parquet")
    assert values(frame, "d") == DAYS
    assert values(frame, "ds") == [[day] for day in DAYS]
    assert values(frame, "ntz") == TIMES
    assert [frame.filter(col("d") == day).count() for day in DAYS] == [1] * len(DAYS)


def test_times_in_sparks_legacy_calendar_are_exact_or_an_error():
    assert values(read_parquet(SPARK / "legacy_utc.parquet"), "t") == TIMES
    with pytest.raises(InputError, match=r"column 't' holds times before 1900.*America/Chicago"):
        read_parquet(SPARK / "legacy_chicago.parquet").to_arrow()


@pytest.mark.parametrize(("version", "first"), [("2.4.8", date(1582, 10, 4)), ("3.5.1", None)])
def test_spark_2_left_no_mark_but_its_version(tmp_path, version, first):
    stored, recent = date(1582, 10, 14), datetime(2020, 1, 1)
    table = pa.table({"d": [stored, None], "t": [recent, None]})
    with pq.ParquetWriter(tmp_path / "t", table.schema, **INT96) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": version})
    frame = read_parquet(tmp_path / "t")
    assert frame.to_arrow().to_pydict() == {"d": [first or stored, None], "t": [recent, None]}
    assert frame.filter(col("d") == (first or stored)).count() == 1


@pytest.mark.parametrize("wrap", [lambda x: x, pa.list_], ids=["flat", "nested"])
def test_a_far_int96_time_never_wraps_round(tmp_path, wrap):
    far = datetime(9999, 12, 31)
    cell = [far] if wrap is pa.list_ else far
    pq.write_table(pa.table({"t": [cell]}), tmp_path / "a", **INT96)
    pq.write_table(pa.table({"t": pa.nulls(1, wrap(pa.timestamp("ns")))}), tmp_path / "b")
    for frame in (
        read_parquet(tmp_path),
        read_parquet(tmp_path / "a", schema={"t": wrap(pa.timestamp("ns", "UTC"))}),
    ):
        with pytest.raises(InputError, match=r"a: column 't'.*timestamp\[us\] with schema="):
            frame.to_arrow()
    advised = read_parquet(tmp_path, schema={"t": wrap(pa.timestamp("us"))})
    assert values(advised, "t") == [cell, None]


def test_each_int96_column_has_its_own_unit(tmp_path):
    far, nanos = [datetime(9999, 12, 31)] * 9000, pa.array(range(9000), pa.timestamp("ns"))
    pq.write_table(pa.table({"far": far, "fine": nanos}), tmp_path / "t", **INT96)
    table = read_parquet(tmp_path / "t", schema={"fine": "timestamp[ns]"}).to_arrow()
    assert table["far"].to_pylist() == far
    assert table["fine"].combine_chunks() == nanos


def test_int96_nanoseconds_are_dropped_only_on_request(tmp_path):
    pq.write_table(
        pa.table({"t": pa.array([None, 1001], "timestamp[ns]")}), tmp_path / "t", **INT96
    )
    with pytest.raises(InputError, match=r"column 't' holds nanoseconds.*timestamp\[us\] to drop"):
        read_parquet(tmp_path / "t").to_arrow()
    coarse = read_parquet(tmp_path / "t", schema={"t": "timestamp[us]"})
    assert values(coarse, "t") == [None, datetime(1970, 1, 1, microsecond=1)]


@pytest.fixture
def uuids(tmp_path):
    """A file from DuckDB with the columns n, id and ids, and the text of each id."""
    draw = random.Random(0)
    texts = [None if n % 5 == 3 else str(UUID(int=draw.getrandbits(128))) for n in range(20)]
    rows = duckdb.from_arrow(pa.table({"n": range(20), "id": texts}))
    rows.select("n, id::UUID AS id, [id::UUID] AS ids").write_parquet(str(tmp_path / "u.parquet"))
    return tmp_path / "u.parquet", texts


def test_uuids_are_read_as_text(uuids, tmp_path):
    frame, texts = read_parquet(uuids[0]), uuids[1]
    assert values(frame, "id") == texts
    assert values(frame, "ids") == [[text] for text in texts]
    for n in (0, 7, 19):
        assert values(frame.filter(col("id") == texts[n]), "n") == [n]
    assert frame.filter(col("id") > "g").count() == reported("records_in") == 0
    names = mrfast.from_arrow({"id": texts[:2]})
    joined = mrfast.sql("SELECT n FROM a JOIN b ON a.id = b.id ORDER BY n", a=frame, b=names)
    assert values(joined, "n") == [0, 1]
    frame.write_json(tmp_path / "out")
    assert [json.loads(line)["id"] for line in content_of(tmp_path / "out").splitlines()] == texts


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no UUID type")
def test_a_schema_can_keep_the_uuid_type(uuids):
    path, texts = uuids
    expected = [text and UUID(text) for text in texts]
    frame = read_parquet(path, schema={"id": pa.uuid()})
    assert values(frame, "id") == expected
    assert values(read_parquet(path, schema={"id": "binary"}), "id")[0] == expected[0].bytes
