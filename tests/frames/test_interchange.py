"""A conversion to or from Python, NumPy or pandas is exact or an error, whatever the batches."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import permutations
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mrfast
from mrfast import col, from_arrow, parallelize
from mrfast.frames.interchange.casts import exact_cast
from mrfast.frames.interchange.schemas import common_type
from tests.frames.memory import run_within_budget
from tests.frames.tables import FLAT, NESTED, drawn

pytestmark = pytest.mark.usefixtures("inline_engine")

REFUSED = (mrfast.TaskError, TypeError, ValueError)
BIG = 1700000000123456789
CHICAGO = ZoneInfo("America/Chicago")
NOON = datetime(2024, 1, 1, 12)
NANOS = pd.Timestamp(BIG)
ZONED = pa.timestamp("ns", "America/Chicago")
FOLD = 1699169400 * 10**9  # 01:30 in Chicago, for the second time that night

POOLS = {
    **FLAT,
    **NESTED,
    pa.float32(): [math.nan, -0.0, 1.5],
    pa.float64(): [math.nan, -0.0, 0.1, math.inf],
    pa.date32(): [date(1, 1, 1), date(9999, 12, 31)],
    pa.timestamp("s"): [datetime(1, 1, 1), datetime(9999, 12, 31)],
    pa.timestamp("ns"): [BIG, -1, 0],
    ZONED: [BIG, FOLD, FOLD - 3600 * 10**9],
    pa.duration("ns"): [BIG, -1, 0],
    pa.time64("ns"): [0, 1000],
    pa.list_(pa.uint64()): [[2**64 - 1, None], [1]],
    pa.list_(pa.int64()): [[BIG, None], [BIG], []],
    pa.list_(pa.float64()): [[math.nan, None], [math.nan], [0.1]],
    pa.list_(ZONED): [[BIG, None], [FOLD]],
    pa.list_(pa.list_(pa.int64())): [[[BIG, None], None], [[BIG], [1]], []],
    pa.struct({"n": pa.int64(), "t": ZONED, "x": pa.float64()}): [
        {"n": BIG, "t": BIG, "x": math.nan},
        {"n": None, "t": None, "x": None},
    ],
    pa.struct({"x": pa.float32(), "l": pa.large_list(pa.int8())}): [{"x": 0.1, "l": [1]}],
    pa.map_(pa.int64(), pa.list_(pa.int64())): [[(BIG, [BIG, None]), (1, None)], []],
}


def seeded_table(seed, count=12):
    draw = random.Random(seed)
    columns = {str(kind): drawn(draw, kind, count + 3, pool, 0.3) for kind, pool in POOLS.items()}
    keys = [draw.randrange(5) for _ in range(count)]
    return pa.table(columns).slice(3).append_column("k", [keys]).append_column("n", [range(count)])


def assert_same(found, expected, types=True):
    """By repr, in which a NaN equals itself and the two zeros differ."""
    found.validate(full=True)
    assert found.column_names == expected.column_names
    for name, column in zip(expected.column_names, expected.columns, strict=True):
        values = found[name] if types else exact_cast(found[name].combine_chunks(), column.type)
        assert (values.type, repr(values.to_pylist())) == (column.type, repr(column.to_pylist()))


def only_column(frame):
    (column,) = frame.to_arrow().columns
    return column.to_pylist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["pandas", "numpy"])
@pytest.mark.parametrize("declared", [False, True])
def test_an_identity_function_changes_nothing(seed, format, declared):
    table = seeded_table(seed)
    frame, schema = from_arrow(table), table.schema if declared else None
    assert_same(frame.map_batches(lambda b: b, schema, format=format).to_arrow(), table)
    groups = frame.group_by("k").map_groups(lambda group: group, schema, format=format)
    assert_same(groups.sort("n").to_arrow(), table)


@pytest.mark.parametrize("format", ["pandas", "numpy"])
def test_values_survive_a_new_name_and_a_filter(format):
    times, floats = pa.array([FOLD, None, 0], ZONED), [math.nan, None, 0.0]
    table = pa.table({"n": [BIG, None, 0], "t": times, "x": floats, "l": [[BIG, None], None, []]})

    def renamed(batch):
        return {f"new {name}": batch[name][np.array([True, True, False])] for name in batch}

    expected = table.slice(0, 2).rename_columns([f"new {name}" for name in table.column_names])
    assert_same(from_arrow(table).map_batches(renamed, format=format).to_arrow(), expected)


def test_nulls_and_nans_stay_apart_in_arrays_taken_from_a_dataframe():
    table = pa.table({"x": [math.nan, None, 0.5]})
    for taken in (lambda df: {"x": df["x"].values}, lambda df: {"x": df["x"].array}):
        assert_same(from_arrow(table).map_batches(taken, format="pandas").to_arrow(), table)


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        (pa.list_(pa.binary()), [b"x"], ["x"]),
        (pa.list_(pa.date32()), [date(2024, 1, 1)], [5]),
        (pa.list_(pa.float32()), [1.5], [0.1]),
        (pa.list_(pa.int8(), 1), [1], [1, 1000]),
        (pa.struct({"x": pa.int8(), "y": pa.int8()}), {"x": 1, "y": 2}, {"z": 1}),
        (pa.decimal128(3, 1), Decimal("1.5"), Decimal("0.001")),
    ],
    ids=str,
)
def test_a_changed_column_is_not_forced_into_its_earlier_type(kind, before, after):
    frame = from_arrow({"v": pa.array([before], kind)})
    changed = frame.map_batches(lambda df: df.assign(v=[after]), format="pandas")
    assert only_column(changed) == [after]


def test_numpy_times_keep_their_zone_through_arithmetic():
    frame = from_arrow({"t": pa.array([0], ZONED)})
    later = frame.map_batches(lambda b: {"t": b["t"] + np.timedelta64(1, "ns")}, format="numpy")
    assert later.to_arrow()["t"].combine_chunks() == pa.array([1], ZONED)


def test_pandas_works_on_columns_with_nulls():
    def computed(df):
        return df.assign(
            n=df["n"] + 1, b=~df["b"], x=df["x"].fillna(0), s=df["s"].str.decode("utf8")
        )

    frame = from_arrow(
        {"n": [BIG, None], "b": [True, None], "x": [math.nan, None], "s": [b"a"] * 2}
    )
    assert frame.map_batches(computed, format="pandas").to_arrow().to_pydict() == {
        "n": [BIG + 1, None],
        "b": [False, None],
        "x": [0, 0],
        "s": ["a", "a"],
    }


@pytest.mark.parametrize("seed", range(3))
def test_python_records_round_trip(seed):
    table = seeded_table(seed)
    records = from_arrow(table).rows().collect()
    assert_same(parallelize(records, 3).to_frame(table.schema).to_arrow(), table)
    # Python objects cannot say that they are a map, and a large integer is not guessed at.
    names = [
        n
        for n in table.column_names
        if not n.startswith(("map", "list_view")) and "uint64" not in n
    ]
    records = from_arrow(table.select(names)).rows().collect()
    for partitions in (1, 5):
        found = parallelize(records, partitions).to_frame().to_arrow()
        assert_same(found, table.select(names), types=False)


@pytest.mark.parametrize("seed", range(3))
def test_dataframes_round_trip(seed):
    table = seeded_table(seed)
    # pandas has one missing value for floats, and its objects cannot say that they are a map.
    names = [n for n in table.column_names if not n.startswith(("map", "float", "double", "list_"))]
    table = table.select([name for name in names if "item: uint64" not in name])
    assert_same(from_arrow(from_arrow(table).to_pandas()).to_arrow(), table, types=False)


def test_to_pandas_keeps_digits_with_options_too():
    frame = from_arrow({"n": [BIG, None], "l": [[BIG, None], None], "s": ["a", "a"]})
    df = frame.to_pandas(strings_to_categorical=True)
    assert (int(df["n"][0]), list(df["l"][0]), df["s"].dtype) == (BIG, [BIG, None], "category")
    assert frame.to_pandas(types_mapper=pd.ArrowDtype)["n"].dtype == "int64[pyarrow]"


def test_nanoseconds_that_python_cannot_hold_are_an_error():
    with pytest.raises(mrfast.TaskError, match="lose data"):
        from_arrow({"t": pa.array([[1]], pa.list_(pa.time64("ns")))}).rows().collect()


@pytest.mark.parametrize(
    ("function", "schema", "expected"),
    [
        (lambda g: g.groupby("k").sum(), None, {"k": [0, 1], "v": [3, 4]}),
        (lambda g: g.groupby("k")["v"].sum(), None, {"k": [0, 1], "v": [3, 4]}),
        (lambda g: g.groupby("k").sum(), {"v": "int64"}, {"v": [3, 4]}),
        (lambda g: g.set_index(["k", "v"]), None, {"k": [0, 0, 1], "v": [1, 2, 4]}),
        (lambda g: g.set_index("k", drop=False), None, {"k": [0, 0, 1], "v": [1, 2, 4]}),
        (lambda g: g[g["v"] != 2], None, {"k": [0, 1], "v": [1, 4]}),
        (lambda g: g[["v"]].agg(["min", "max"]), None, {"index": ["min", "max"], "v": [1, 4]}),
    ],
)
def test_an_index_that_holds_data_becomes_columns(function, schema, expected):
    data = {"k": [0, 0, 1], "v": [1, 2, 4]}
    found = from_arrow(data).group_by().map_groups(function, schema, format="pandas")
    assert found.to_arrow().to_pydict() == expected
    if schema is None:
        assert from_arrow(function(pd.DataFrame(data))).to_arrow().to_pydict() == expected


TOKYO_NOON = NOON.replace(tzinfo=ZoneInfo("Asia/Tokyo"))
MIXTURES = [
    ([date(2024, 1, 1), NOON], [datetime(2024, 1, 1), NOON]),
    ([NOON, NANOS, pd.NaT], [NOON, NANOS, None]),
    ([timedelta(1), pd.Timedelta(1)], [timedelta(1), pd.Timedelta(1)]),
    ([TOKYO_NOON, NOON.replace(tzinfo=CHICAGO)], [TOKYO_NOON, NOON.replace(tzinfo=CHICAGO)]),
    ([np.datetime64(NOON, "s"), np.datetime64(BIG, "ns")], [NOON, NANOS]),
    ([1, 0.5, None], [1, 0.5, None]),
    ([np.int8(1), 1000, np.float32(0.5)], [1, 1000, 0.5]),
    ([BIG, Decimal("0.25")], [BIG, Decimal("0.25")]),
    ([NOON, NOON.replace(tzinfo=UTC)], None),
    ([BIG, 0.5], None),
    ([0.5, True], None),
    ([NOON, 5], None),
    ([0.5, Decimal("0.12345678901234567890123")], None),
    ([time(1), time(1, tzinfo=UTC)], None),
    ([datetime(9999, 1, 1), NANOS], None),
]


@pytest.mark.parametrize(("values", "expected"), MIXTURES, ids=repr)
@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: [{"inner": v}]], ids=["flat", "nested"])
def test_a_mixed_column_does_not_depend_on_order_or_partitions(values, expected, wrap):
    for order in permutations(range(len(values))):
        cells = [wrap(values[place]) for place in order]
        doors = [
            lambda cells=cells: from_arrow({"v": cells}),
            lambda cells=cells: parallelize([{"v": v} for v in cells], 1).to_frame(),
            lambda cells=cells: parallelize([{"v": v} for v in cells], len(cells)).to_frame(),
        ]
        for door in doors:
            if expected is None:
                with pytest.raises(REFUSED):
                    door().to_arrow()
            else:
                assert only_column(door()) == [wrap(expected[place]) for place in order]


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (NOON, pa.date32()),
        (NOON, pa.timestamp("us", "UTC")),
        (TOKYO_NOON, pa.timestamp("us")),
        (NOON.replace(microsecond=1), pa.timestamp("s")),
        (NANOS, pa.timestamp("us")),
        (datetime(9999, 1, 1), pa.timestamp("ns")),
        (date(9999, 1, 1), pa.timestamp("ns")),
        (time(1, 2, 3, 4), pa.time32("s")),
        (timedelta(microseconds=1), pa.duration("ms")),
        (1e300, pa.float32()),
        (2**24 + 1, pa.float32()),
        (0.125, pa.decimal128(9, 2)),
        (Decimal("1.5"), pa.int64()),
        (2, pa.bool_()),
        ({"a": 1, "b": 2}, pa.struct({"a": pa.int64()})),
        ([{"a": 1, "b": 2}], pa.list_(pa.struct({"a": pa.int64()}))),
        ({"k": 1.5}, pa.map_(pa.string(), pa.int64())),
        ({None: 1}, pa.map_(pa.string(), pa.int64())),
        (np.array([1.5]), pa.list_(pa.int64())),
        ("abc", pa.list_(pa.string())),
    ],
    ids=str,
)
def test_a_value_is_never_bent_to_fit_a_schema(value, kind):
    with pytest.raises(mrfast.TaskError, match="column 'v'"):
        parallelize([{"v": value}]).to_frame({"v": kind}).to_arrow()
    with pytest.raises(mrfast.TaskError, match="column 'v'"):
        from_arrow({"n": [1]}).map_batches(lambda _: {"v": [value]}, {"v": kind}).to_arrow()


def test_a_schema_still_converts_what_it_can_exactly():
    def result(_):
        return {"n": ["7"], "d": [0.1], "day": np.array(["2024-01-01"], "M8[s]"), "m": [{"a": 1}]}

    maps = pa.map_(pa.string(), pa.int8())
    schema = {"n": "int8", "d": pa.decimal128(5, 2), "day": "date32", "m": maps}
    found = from_arrow({"n": [1]}).map_batches(result, schema).rows().collect()
    assert found == [{"n": 7, "d": Decimal("0.1"), "day": date(2024, 1, 1), "m": [("a", 1)]}]


def test_numpy_columns_of_other_shapes():
    columns = {
        "masked": np.ma.array([1, 2], mask=[False, True]),
        "text": np.array(["a\0b", ""]),
        "matrix": np.arange(4, dtype="f4").reshape(2, 2),
    }
    assert from_arrow(columns).to_arrow().to_pydict() == {
        "masked": [1, None],
        "text": ["a\0b", ""],
        "matrix": [[0, 1], [2, 3]],
    }


def test_nested_types_widen_as_flat_ones_do():
    for pair in ([pa.date32(), pa.timestamp("us")], [pa.uint64(), pa.int8()]):
        nested = [pa.list_(pa.struct({"a": kind})) for kind in pair]
        assert common_type(nested) == pa.list_(pa.struct({"a": common_type(pair)}))


@pytest.mark.local
def test_late_wide_records_stay_within_the_budget():
    counts = run_within_budget("""
        import pyarrow as pa

        def count(wrap, kind):
            def records(_):
                return ({"v": wrap("x" * (1 if n < 2000 else 100_000))} for n in range(9000))

            frame = mrfast.parallelize(range(2), 2).flat_map(records).to_frame({"v": kind})
            return frame.filter(mrfast.col("v").is_valid()).count()

        nested = pa.list_(pa.struct({"text": pa.string()}))
        print([count(str, pa.string()), count(lambda text: [{"text": text}], nested)])
    """)
    assert counts == [18_000, 18_000]


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no UUID type")
def test_a_uuid_meets_text_as_its_hyphenated_text():
    ids = [UUID(int=5), UUID(int=2**127), None]
    texts = [each and str(each) for each in ids]
    frame, u = (
        from_arrow({"u": pa.array([each and each.bytes for each in ids], pa.uuid())}),
        col("u"),
    )
    for condition in (u == ids[0], u == texts[0], u.is_in(ids[:1]), (u == u) & (u < ids[1])):
        assert only_column(frame.filter(condition)) == ids[:1]
    assert only_column(frame.select(s=u.cast("string"))) == texts
    assert only_column(mrfast.sql("SELECT CAST(u AS STRING) FROM t", t=frame)) == texts
    as_text = from_arrow({"u": texts})
    assert only_column(as_text.select(u=u.cast(pa.uuid()))) == ids
    assert only_column(frame.union(as_text)) == texts * 2
    for other in (frame, as_text):
        assert mrfast.sql("SELECT a.u FROM a JOIN b ON a.u = b.u", a=frame, b=other).count() == 2
