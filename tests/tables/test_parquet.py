import operator
import random
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import InputError, col, read_parquet
from tests.support import reported

pytestmark = pytest.mark.usefixtures("inline_engine")


@pytest.fixture
def stored(tmp_path):
    def store(columns, name="t.parquet", **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        return path

    return store


def test_row_groups_are_shared_out_in_order(stored, tiny_engine):
    table = pa.table({"n": range(5000), "a.b": [[str(n)] for n in range(5000)]})
    frame = read_parquet(stored(table, row_group_size=300))
    assert frame.to_arrow().to_pydict() == table.to_pydict()
    assert frame.select("a.b").to_arrow().to_pydict() == table.select(["a.b"]).to_pydict()
    assert frame.rows().count_partitions() > 4
    assert frame.count() == 5000


def test_only_the_columns_and_row_groups_needed_are_read(stored):
    frame = read_parquet(stored({"n": range(1000), "wide": ["x" * 500] * 1000}, row_group_size=100))
    assert len(frame.filter(col("n").between(250, 310)).select("n").to_arrow()) == 61
    assert (reported("records_in"), reported("bytes_in") < 2000) == (200, True)


POOLS = [
    (pa.int32(), [-5, 0, 3, 9]),
    (pa.uint64(), [0, 7, 2**63 + 1, 2**64 - 1]),
    (pa.float64(), [-1.5, -0.0, 0.0, 2.0, float("nan")]),
    (pa.string(), ["", "a", "z", "é"]),
    (pa.date32(), [date(1960, 1, 1), date(2024, 1, 1), date(2024, 1, 2)]),
    (pa.timestamp("ns"), [-1, 1000, 1001, 1999]),
    (pa.timestamp("s", "Asia/Tokyo"), [0, 5, 5000]),
]


@pytest.mark.parametrize(("kind", "pool"), POOLS, ids=[str(kind) for kind, _ in POOLS])
def test_statistics_never_rule_out_a_row_that_passes(stored, kind, pool):
    draw = random.Random(0)
    path = stored({"v": pa.array(draw.choices([*pool, None], k=30), kind)}, row_group_size=2)
    from_file, in_memory = read_parquet(path), mrfast.from_arrow(pq.read_table(path))
    v, skipped = col("v"), 0
    filters = [v.is_null(), v.is_valid(), v.is_null(nan_is_null=True)]
    for value in pa.array(pool, kind):
        compare = draw.choice([operator.lt, operator.le, operator.gt, operator.ge])
        filters += [v == value, v != value, compare(v, value), compare(mrfast.lit(value), v)]
        filters += [v.is_in(pa.repeat(value, 1)), (v == value) | v.is_null()]
    for condition in filters:
        expected = in_memory.filter(condition).count()
        assert from_file.filter(condition).count() == expected, condition
        skipped += 30 - reported("records_in")
    assert skipped


def test_folders_become_columns_and_are_pruned(stored, tmp_path):
    stored({"v": [1]}, "t/day=2024-01-01/zip=007/n=1/a.parquet")
    stored({"v": [2]}, "t/day=2024-01-02/zip=a%2Fb/n=__HIVE_DEFAULT_PARTITION__/a.PARQUET")
    frame = read_parquet(tmp_path / "t")
    expected = [
        {"v": 1, "day": date(2024, 1, 1), "zip": "007", "n": 1},
        {"v": 2, "day": date(2024, 1, 2), "zip": "a/b", "n": None},
    ]
    assert frame.to_arrow().to_pylist() == expected
    assert read_parquet(tmp_path / "t/day=*/*").to_arrow().to_pylist() == expected
    assert frame.select("zip").to_arrow().to_pydict() == {"zip": ["007", "a/b"]}
    next(tmp_path.rglob("a.PARQUET")).write_text("never opened")
    assert frame.filter(col("day") < date(2024, 1, 2)).to_arrow().to_pylist() == expected[:1]
    assert frame.filter(col("n") == 5).count() == 0


def test_files_share_a_schema_that_holds_them_all(stored, tmp_path):
    stored({"a": pa.array([1], pa.int8()), "b": [None]}, "t/1")
    stored({"b": pa.array(["x"]).dictionary_encode(), "a": [0.5], "c": [True]}, "t/2")
    assert read_parquet(tmp_path / "t").to_arrow().to_pydict() == {
        "a": [1.0, 0.5],
        "b": [None, "x"],
        "c": [None, True],
    }
    stored({"a": [2**53 + 1]}, "t/3")
    with pytest.raises(InputError, match=r"t/3: column 'a'.*schema="):
        read_parquet(tmp_path / "t").to_arrow()
    stored({"a": ["007"]}, "t/4")
    with pytest.raises(InputError, match=r"t/4: column 'a' is string.*schema="):
        read_parquet(tmp_path / "t")
    as_text = read_parquet(tmp_path / "t", schema={"a": "string"}, columns="a").to_arrow()
    assert as_text["a"].to_pylist() == ["1", "0.5", str(2**53 + 1), "007"]


@pytest.mark.parametrize("odd", [{"a": [0.5]}, {"new": [1]}, {"s": [{"x": 1, "new": 2}]}], ids=str)
def test_a_file_outside_the_sample_cannot_lose_anything(stored, tmp_path, small_sample, odd):
    usual = {"a": [1], "s": [{"x": 1}]}
    for name, columns in enumerate([usual, odd, usual]):
        stored(columns, f"t/{name}")
    found = read_parquet(tmp_path / "t").to_arrow()
    assert found == read_parquet(tmp_path / "t", infer_all=True).to_arrow()
    assert found.slice(1, 1).select(list(odd)).to_pydict() == odd


def test_a_file_outside_the_sample_cannot_turn_text_into_numbers(stored, tmp_path, small_sample):
    for name, value in enumerate([1, "007", 1]):
        stored({"a": [value]}, f"t/{name}")
    with pytest.raises(
        InputError, match="t/1: column 'a' is string, but in other files it is int64"
    ):
        read_parquet(tmp_path / "t").to_arrow()


def test_far_dates_from_spark_do_not_wrap_round(stored):
    end = datetime(9999, 12, 31)
    path = stored({"t": [end]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert (
        read_parquet(path).filter(col("t") > datetime(3000, 1, 1)).to_arrow()["t"][0].as_py() == end
    )


@pytest.mark.parametrize(
    "spoil", [lambda b: b"", lambda b: b[:-9], lambda b: b[:4] + bytes(40) + b[44:]]
)
def test_a_damaged_file_is_named(stored, spoil):
    path = stored({"n": range(100)})
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"t\.parquet is not Parquet, or is damaged"):
        read_parquet(path).to_arrow()


def test_missing_input_and_columns_fail_at_once(stored, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_parquet(tmp_path / "absent")
    with pytest.raises(ValueError, match="no column is called 'b'"):
        read_parquet(stored({"a": [1]}), columns=["b"])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_strings_that_are_stored_in_dictionaries(tmp_path, kind):
    words = [None if n % 7 == 0 else f"é{n % 5 + n // 6000}" * (n % 3) for n in range(24_000)]
    table = pa.table({"few": pa.array(words, kind), "inner": [[word] for word in words]})
    try:
        pq.write_table(table, tmp_path / "t.parquet", row_group_size=9000)
    except pa.ArrowNotImplementedError:
        pytest.skip(f"this pyarrow cannot write {kind}")
    found = mrfast.read_parquet(tmp_path / "t.parquet").to_arrow()
    assert found.to_pydict() == table.to_pydict()
