"""ORC: round trips, other writers' files, stripes, and damage."""

import random
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import pyarrow as pa
import pytest
from pyarrow import orc

import mrfast
from mrfast import InputError, OutputError, col
from tests.frames.memory import run_within_budget
from tests.support import reported

recent_pyarrow = pytest.mark.skipif(
    pa.cpp_version_info.major < 27, reason="reads whole stripes, and can abort on a damaged one"
)

EVERY_TYPE = pa.table(
    {
        "flag": [True, None, False],
        "small": pa.array([-128, None, 127], pa.int8()),
        "unsigned": pa.array([0, None, 2**64 - 1], pa.uint64()),
        "byte": pa.array([0, None, 255], pa.uint8()),
        "real": [0.5, None, float("inf")],
        "money": pa.array([Decimal("-1.50"), None, Decimal("9" * 30)], pa.decimal128(38, 2)),
        "text": ["é\0", None, ""],
        "code": pa.array([b"ab", None, b"\xff\0"], pa.binary(2)),
        "day": [date(1, 1, 1), None, date(9999, 12, 31)],
        "time": [datetime(1800, 1, 2, 3), None, datetime(2024, 1, 2, 3, 4, 5, 6)],
        "instant": pa.array([0, None, 1500], pa.timestamp("ms", "Europe/Paris")),
        "until": [datetime(9999, 12, 31), None, datetime(1, 1, 1)],
        "nothing": [None, None, None],
        "list": pa.array([[1, None], None, []], pa.list_(pa.uint16())),
        "a": [{"b": 1, "c": ["x"]}, None, {"b": None, "c": None}],
        "a.b": ["not", "nested", None],
        "map": pa.array([[("k", 1.5)], None, []], pa.map_(pa.string(), pa.float64())),
    }
)
NUMBERS = pa.table(
    {
        "n": range(4000),
        "name": [f"{n:05}" if n < 3000 else None for n in range(4000)],
        "day": pa.array(range(4000), pa.int32()).cast(pa.date32()),
    }
)


def in_stripes(path, compression="zlib"):
    """Writes as another tool would, with stripes of 500 rows. The last has 1000."""
    # Until a stream fills a chunk, only dictionaries count towards the size of a stripe.
    options = {"stripe_size": 1, "batch_size": 500, "dictionary_key_size_threshold": 1}
    orc.write_table(NUMBERS, path, compression=compression, **options)
    assert orc.ORCFile(path).nstripes == 7
    return path


@pytest.mark.parametrize("compression", ["snappy", "zstd", "zlib", "gzip", "lz4", None])
def test_every_type_reads_back_as_it_was_written(inline_engine, tmp_path, compression):
    mrfast.from_arrow(EVERY_TYPE).write_orc(tmp_path / "t", compression=compression)
    frame = mrfast.read_orc(tmp_path / "t")
    assert frame.to_arrow() == EVERY_TYPE
    assert frame.count() == 3
    (part,) = (tmp_path / "t").glob("*.orc")
    assert orc.read_table(part, ["day"])["day"] == EVERY_TYPE["day"]


@pytest.mark.parametrize("names", [["a", "a.b"], ["a.b", "a"]])
def test_a_dot_in_a_name_is_no_path(inline_engine, tmp_path, names):
    orc.write_table(EVERY_TYPE.select(names), tmp_path / "a.orc")
    assert mrfast.read_orc(tmp_path, columns=["a.b"]).to_arrow() == EVERY_TYPE.select(["a.b"])


def test_metadata_larger_than_a_chunk(inline_engine, tmp_path):
    wide = pa.table({f"{n:0200}": pa.array([n], pa.uint16()) for n in range(400)})
    mrfast.from_arrow(wide).write_orc(tmp_path / "t")
    assert mrfast.read_orc(tmp_path / "t").to_arrow() == wide


def test_partitions_appends_and_overwrites(engine, tmp_path):
    def rows(days, n):
        return mrfast.from_arrow({"n": [n] * len(days), "day": pa.array(days, pa.string())})

    def stored():
        table = mrfast.read_orc(tmp_path / "t").sort("day", "n").to_arrow()
        return [(row["day"], row["n"]) for row in table.to_pylist()]

    rows(["0"], 0).filter(col("n") > 0).write_orc(tmp_path / "t", partition_by="day")
    assert mrfast.read_orc(tmp_path / "t").schema.names == ["n", "day"]
    rows(["01", "02"], 1).write_orc(tmp_path / "t", partition_by="day", append=True)
    rows(["02", "03"], 2).write_orc(tmp_path / "t", partition_by="day", append=True)
    assert stored() == [("01", 1), ("02", 1), ("02", 2), ("03", 2)]
    rows(["02"], 3).write_orc(tmp_path / "t", partition_by="day", overwrite="partitions")
    assert stored() == [("01", 1), ("02", 3), ("03", 2)]
    assert not list((tmp_path / "t").glob("*.orc"))
    with pytest.raises(OutputError, match="cast that"):
        rows(["01"], 1.5).write_orc(tmp_path / "t", partition_by="day", append=True)
    with pytest.raises(OutputError, match="same format"):
        rows(["01"], 1).write_parquet(tmp_path / "t", partition_by="day", append=True)


def test_appending_to_another_tools_table(inline_engine, tmp_path):
    times = pa.table({"time": [datetime(2024, 1, 2)]})
    orc.write_table(times, tmp_path / "000000_0")
    mrfast.from_arrow(times).write_orc(tmp_path, append=True)
    assert mrfast.read_orc(tmp_path).to_arrow().to_pylist() == 2 * times.to_pylist()
    with pytest.raises(OutputError, match="its columns are"):
        mrfast.from_arrow({"other": [1]}).write_orc(tmp_path, append=True)


def test_one_file_is_split_by_stripes(tiny_engine, tmp_path):
    assert mrfast.read_orc(in_stripes(tmp_path / "a.orc")).to_arrow() == NUMBERS
    assert reported("tasks") >= 4


@pytest.mark.parametrize("compression", ["uncompressed", "zlib", "snappy", "zstd", "lz4"])
@pytest.mark.parametrize(
    ("predicate", "rows", "read"),
    [
        (col("n") < 10, 10, 500),
        (col("n").is_in([499, 2999]), 2, 1000),
        (col("name") == "00500", 1, 500),
        (col("name").is_null(), 1000, 1000),
        (col("day") >= date(1980, 1, 1), 348, 1000),
    ],
)
def test_statistics_rule_out_stripes(inline_engine, tmp_path, compression, predicate, rows, read):
    frame = mrfast.read_orc(in_stripes(tmp_path / "a.orc", compression=compression))
    assert len(frame.filter(predicate).to_arrow()) == rows
    assert reported("records_in") == read


def test_statistics_never_rule_out_a_row(inline_engine, tmp_path):
    rng = random.Random(1)
    words = ["".join(rng.choices("\0aé𝄞\uffff", k=rng.randrange(4))) for _ in range(40)]
    table = pa.table({"w": [*words, "a\0a", "a\0b", "a\0d", "a\0c"]})
    options = {"stripe_size": 1, "batch_size": 2, "dictionary_key_size_threshold": 1}
    orc.write_table(table, tmp_path / "a.orc", **options)
    assert orc.ORCFile(tmp_path / "a.orc").nstripes > 20
    frame = mrfast.read_orc(tmp_path / "a.orc")
    for word in {*words, "a\0b", "a\0c"}:
        assert frame.filter(col("w") == word).count() == max(1, words.count(word))


@recent_pyarrow
def test_unused_columns_are_not_read(inline_engine, tmp_path):
    noise = random.Random(1).randbytes(5000)
    orc.write_table(pa.table({"n": [7], "b": [noise]}), tmp_path / "a.orc", compression="zlib")
    content = bytearray((tmp_path / "a.orc").read_bytes())
    content[content.index(noise) - 3] ^= 1  # The chunk now claims to be compressed.
    (tmp_path / "a.orc").write_bytes(content)
    frame = mrfast.read_orc(tmp_path / "a.orc")
    assert frame.select("n").to_arrow().to_pylist() == [{"n": 7}]
    with pytest.raises(InputError, match=r"a\.orc is not ORC, or is damaged"):
        frame.to_arrow()


def test_unnamed_columns_take_the_names_of_a_schema(inline_engine, tmp_path):
    orc.write_table(pa.table({"_col0": [1], "_col1": ["x"]}), tmp_path / "old")
    orc.write_table(pa.table({"b": ["y"], "a": [2], "c": [0.5]}), tmp_path / "recent")
    schema = pa.schema({"a": pa.int64(), "b": pa.string(), "c": pa.float64()})
    assert mrfast.read_orc(tmp_path, schema=schema).to_arrow().to_pylist() == [
        {"a": 1, "b": "x", "c": None},
        {"a": 2, "b": "y", "c": 0.5},
    ]
    second = pa.schema({"_col1": pa.string()})
    assert mrfast.read_orc(tmp_path / "old", schema=second).to_arrow()[0].to_pylist() == ["x"]


def test_a_transactional_table_is_refused(inline_engine, tmp_path):
    names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]
    orc.write_table(pa.table([[0]] * 5 + [[{"a": 1}]], names), tmp_path / "bucket_00000")
    with pytest.raises(InputError, match="transactional Hive table"):
        mrfast.read_orc(tmp_path)


@pytest.mark.parametrize("version", ["0.11", "0.12"])
@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_times_beyond_the_range_of_nanoseconds(tiny_engine, tmp_path, version, compression):
    rng, last = random.Random(1), 253_402_300_799_999_999
    choices = [None, last, -62_135_596_800_000_000, -1_500_000, 1]
    ticks = [rng.choice([*choices, rng.randrange(last)]) for _ in range(3000)]
    times = pa.array([1] * 1000 + ticks, pa.timestamp("us"))
    table = pa.table({"a": times, "s": ["x"] * 4000, "b": times.view(pa.timestamp("us", "UTC"))})
    options = {"stripe_size": 1, "dictionary_key_size_threshold": 1, "batch_size": 1000}
    orc.write_table(table, tmp_path / "a", file_version=version, compression=compression, **options)
    assert mrfast.read_orc(tmp_path).to_arrow() == table
    assert mrfast.read_orc(tmp_path, columns=["b"]).to_arrow() == table.select(["b"])
    with pytest.raises(InputError, match=r"column 'a' cannot be timestamp\[ns\]"):
        mrfast.read_orc(tmp_path, schema={"a": "timestamp[ns]"}).to_arrow()


def test_such_a_time_in_a_list_is_an_error(inline_engine, tmp_path):
    value = [datetime(1, 1, 1, tzinfo=UTC)]
    orc.write_table(pa.table({"n": [1], "until": [value]}), tmp_path / "a.orc")
    frame = mrfast.read_orc(tmp_path)
    assert frame.select("n").to_arrow().to_pylist() == [{"n": 1}]
    with pytest.raises(InputError, match=r"a\.orc: column 'until' holds a time outside"):
        frame.to_arrow()


def test_nanoseconds_are_kept_or_dropped_only_by_choice(inline_engine, tmp_path):
    table = pa.table({"t": pa.array([1500], pa.timestamp("ns"))})
    orc.write_table(table, tmp_path / "a.orc")
    with pytest.raises(InputError, match="column 't' holds nanoseconds"):
        mrfast.read_orc(tmp_path).to_arrow()
    for unit, ticks in (("ns", 1500), ("us", 1)):
        found = mrfast.read_orc(tmp_path, schema={"t": f"timestamp[{unit}]"}).to_arrow()
        assert found["t"].cast(pa.int64()).to_pylist() == [ticks]
    mrfast.from_arrow(table).write_orc(tmp_path / "ours")
    assert mrfast.read_orc(tmp_path / "ours").to_arrow() == table


@pytest.mark.parametrize(
    ("column", "options", "error", "message"),
    [
        (pa.array([1], pa.duration("s")), {}, TypeError, "cannot be written as ORC"),
        ([1], {"compression": "brotli"}, ValueError, "must be one of snappy"),
        ([[datetime(1960, 1, 1, 0, 0, 0, 5)]], {}, OutputError, "before 1970 with a fraction"),
    ],
)
def test_what_cannot_be_written(inline_engine, tmp_path, column, options, error, message):
    with pytest.raises(error, match=message):
        mrfast.from_arrow({"a": column}).write_orc(tmp_path / "t", **options)
    assert not (tmp_path / "t").exists()


def test_a_zero_byte_in_a_name_is_damage(inline_engine, tmp_path):
    orc.write_table(pa.table({"day": [1]}), whole := BytesIO())
    (tmp_path / "a.orc").write_bytes(whole.getvalue().replace(b"day", b"d\0y"))
    with pytest.raises(InputError, match=r"a\.orc is not ORC, or is damaged: the name"):
        mrfast.read_orc(tmp_path)


def test_a_truncated_file_is_named(inline_engine, tmp_path):
    orc.write_table(NUMBERS, whole := BytesIO(), compression="zlib")
    for size in (1, 3, 100, len(whole.getvalue()) // 2, len(whole.getvalue()) - 1):
        (tmp_path / "cut.orc").write_bytes(whole.getvalue()[:size])
        with pytest.raises(InputError, match=r"cut\.orc is not ORC, or is damaged"):
            mrfast.read_orc(tmp_path / "cut.orc").to_arrow()


def test_sql_and_the_command_line(inline_engine, tmp_path):
    in_stripes(tmp_path / "a.orc")
    query = "SELECT n FROM t WHERE n < 3"
    arguments = ["-t", f"t={tmp_path}/a.orc", "--format", "orc", "-o", f"{tmp_path}/out"]
    subprocess.run([sys.executable, "-m", "mrfast", "sql", query, *arguments], check=True)
    total = mrfast.sql("SELECT sum(n) AS n FROM t", t=f"orc:{tmp_path}/out")
    assert total.to_arrow().to_pylist() == [{"n": 3}]


@recent_pyarrow
def test_a_stripe_need_not_fit_in_memory(tmp_path):
    rows = pa.table({"text": pa.repeat("x" * 50_000, 100)})
    with orc.ORCWriter(tmp_path / "a.orc", compression="lz4") as writer:
        for _ in range(150):
            writer.write(rows)
    assert orc.ORCFile(tmp_path / "a.orc").nstripes == 1
    script = f"""
        frame = mrfast.read_orc({str(tmp_path)!r})
        print(mrfast.sql("SELECT sum(length(text)) FROM t", t=frame).to_arrow()[0][0].as_py())
    """
    assert run_within_budget(script) == 750_000_000
