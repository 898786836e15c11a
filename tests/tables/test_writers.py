"""What is written reads back the same, here and in other programs."""

import csv
import io
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import OutputError, from_arrow
from tests.support import content_of, files_in, reported

pytestmark = pytest.mark.usefixtures("inline_engine")

FORMATS = ["parquet", "csv", "json"]
TEXTS = [
    "007",
    "",
    "NA",
    " a ",
    'q"\\,;\r\n\x00\x1f',
    "\ufeffé\u2028",
    "../x",
    "a=b/%41",
    "_x",
    "*",
]
TEXTS.append("__HIVE_DEFAULT_PARTITION__")
FLAT = {
    name: pa.array([*values, *[None] * (len(TEXTS) + 1 - len(values))], kind)
    for name, kind, values in [
        ("text", pa.string(), TEXTS),
        ("digits", pa.large_string(), ["1", "2"]),
        (' odd,"name\n', pa.int8(), [-128, 127]),
        ("_id", pa.uint64(), [2**64 - 1]),
        ("", pa.bool_(), [True, False]),
        ("real", pa.float64(), [1.0, 0.0, -0.0, 0.0, 0.1, 1e300, 5e-324, 2.0**60]),
        ("single", pa.float32(), [0.1]),
        ("money", pa.decimal128(30, 10), [Decimal("12345678901234567890.1"), Decimal("1e-10")]),
        ("day", pa.date32(), [date(1, 1, 1), date(9999, 12, 31)]),
        ("moment", pa.timestamp("ns"), [1, -1]),
        ("zoned", pa.timestamp("s", "Europe/Amsterdam"), [-(2**31), 2**31]),
        ("clock", pa.time32("s"), [0, 86399]),
        ("span", pa.duration("ms"), [-5]),
        ("nothing", pa.null(), []),
    ]
}
NESTED = {
    "list": pa.array([[date(2024, 1, 1), None], None, []]),
    "struct": pa.array([{"a": ['"'], "b": {"c": 1.5}}, {"a": None, "b": None}, None]),
    "map": pa.array([None, [(1, "x")], []], pa.map_(pa.int64(), pa.string())),
    "pair": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.int16(), 2)),
}


def write(frame, format, path, **options):
    getattr(frame, f"write_{format}")(path, **options)


def read(format, path, **options):
    return getattr(mrfast, f"read_{format}")(path, **options).to_arrow()


def exactly(table):
    """Tells -0.0 from 0.0, and keeps nanoseconds."""
    return [
        [c.cast(pa.string()).to_pylist()[row] for c in table.columns] for row in range(len(table))
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_every_flat_type_reads_back(tmp_path, format):
    table = pa.table(FLAT)
    write(from_arrow(table), format, tmp_path / "out", compression="gzip")
    back = read(format, tmp_path / "out")
    assert (back.schema, exactly(back)) == (table.schema, exactly(table))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("column", ["text", "real"])
def test_one_column_with_nulls_reads_back_from_many_parts(tmp_path, tiny_engine, format, column):
    table = pa.concat_tables([pa.table(FLAT).select([column])] * 200)
    write(from_arrow(table), format, tmp_path / "out")
    assert reported("records_out") == len(table)
    assert read(format, tmp_path / "out").equals(table)


@pytest.mark.parametrize("format", ["parquet", "json"])
def test_nested_types_read_back(tmp_path, format):
    table = pa.concat_tables([pa.table(NESTED)] * 2).combine_chunks().slice(1)
    write(from_arrow(table), format, tmp_path / "out")
    assert read(format, tmp_path / "out").equals(table)


@pytest.mark.parametrize("key", [name for name in FLAT if name], ids=repr)
def test_any_flat_column_can_name_folders(tmp_path, key):
    table = pa.table({key: FLAT[key], "row": range(len(FLAT[key]))})
    from_arrow(table).write_parquet(tmp_path / "out", partition_by=key)
    back = read("parquet", tmp_path / "out").sort_by("row")
    assert (back.schema, exactly(back)) == (table.schema, exactly(table))
    assert {name.count("/") for name in files_in(tmp_path)} == {1, 2}


@pytest.mark.parametrize("format", FORMATS)
def test_partitions_under_a_small_budget(tmp_path, tiny_engine, format):
    numbers = range(20_000)
    table = pa.table({"a": [n % 3 for n in numbers], "n": numbers, "b": ["01", "2"] * 10_000})
    write(from_arrow(table), format, tmp_path / "out", partition_by=["b", "a"])
    assert read(format, tmp_path / "out").sort_by("n").equals(table)
    assert read(format, tmp_path / "out/b=01/a=2").to_pydict() == {"n": list(range(2, 20_000, 6))}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("keys", [[], ["day"]])
def test_an_empty_frame_keeps_its_schema(tmp_path, format, keys):
    table = pa.table(FLAT).slice(0, 0)
    write(from_arrow(table), format, tmp_path / "out", partition_by=keys)
    assert read(format, tmp_path / "out").equals(table)


def test_other_programs_read_it(tmp_path):
    table = pa.table({"text": TEXTS, "key": ["a b/c", None, *"xyzxyzxyz"], "n": range(len(TEXTS))})
    frame = from_arrow(table)
    frame.write_parquet(tmp_path / "p", partition_by="key")
    assert pq.read_table(tmp_path / "p", partitioning="hive").num_rows == len(table)
    query = "select text, key, n from read_parquet(?, hive_partitioning = true) order by n"
    found = duckdb.execute(query, [f"{tmp_path}/p/*/*.parquet"]).fetchall()
    assert found == [tuple(row.values()) for row in table.to_pylist()]
    frame.write_json(tmp_path / "j")
    with open(tmp_path / "j/part-00000.jsonl", "rb") as file:
        assert list(map(json.loads, file)) == table.to_pylist()
    frame.write_csv(tmp_path / "c", delimiter=";")
    with open(tmp_path / "c/part-00000.csv", newline="", encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file, delimiter=";")] == TEXTS


def test_csv_without_a_header_and_csv_edited_since(tmp_path):
    table = pa.table({"a": ["1"], "b": [2]})
    from_arrow(table).write_csv(tmp_path / "bare", header=False, delimiter="~")
    assert read("csv", tmp_path / "bare").equals(table)
    from_arrow(table).write_csv(tmp_path / "out")
    (tmp_path / "out/part-00000.csv").write_text("b;a\n2;1\n")
    assert read("csv", tmp_path / "out").equals(table)


def test_standard_output_has_one_header(tiny_engine, capfd):
    from_arrow(pa.table({"n": range(3000)})).write_csv("-")
    assert capfd.readouterr().out.split() == ["n", *map(str, range(3000))]


@pytest.mark.parametrize(
    ("format", "values", "options", "complaint"),
    [
        ("csv", [[1]], {}, "'v', of type list.*CSV"),
        ("json", [b"x"], {}, "'v', of type binary.*JSON"),
        ("json", [float("nan")], {}, "NaN or infinity in 'v'"),
        ("parquet", [[1]], {"partition_by": "v"}, "names no folder"),
        ("parquet", [1], {"partition_by": "v"}, "besides those in partition_by"),
        ("parquet", [1], {"partition_by": "w"}, "no column is called 'w'"),
        ("parquet", [1], {"overwrite": "partitions"}, "needs partition_by"),
        ("parquet", [1], {"overwrite": "no"}, "overwrite must be"),
        ("parquet", [1], {"compression": "rar"}, "compression must be"),
    ],
)
def test_what_cannot_be_written_leaves_nothing(tmp_path, format, values, options, complaint):
    with pytest.raises((TypeError, ValueError, OutputError), match=complaint):
        write(from_arrow(pa.table({"v": values})), format, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


class TestNightly:
    @pytest.fixture(autouse=True)
    def history(self, tmp_path):
        self.out = tmp_path / "out"
        self.write(day=[1, 2, 2], v=[10, 20, 21])

    def write(self, overwrite="partitions", partition_by="day", **columns):
        frame = from_arrow(pa.table(columns))
        frame.write_parquet(self.out, partition_by=partition_by, overwrite=overwrite)

    def test_only_the_folders_written_are_replaced(self, engine):
        self.write(day=[2, 3], v=[0.5, 1.5], new=["x", "y"])
        assert read("parquet", self.out).to_pydict() == {
            "day": [1, 2, 3],
            "v": [10.0, 0.5, 1.5],
            "new": [None, "x", "y"],
        }

    def test_a_night_without_rows_changes_nothing(self):
        before = files_in(self.out)
        self.write(day=pa.array([], pa.int64()), v=pa.array([], pa.string()))
        assert files_in(self.out) == before

    def test_a_mistaken_type_goes_with_its_partition(self):
        self.write(day=[3], v=["oops"])
        self.write(day=[3], v=[30])
        assert read("parquet", self.out)["v"].to_pylist() == [10, 20, 21, 30]

    @pytest.mark.parametrize(
        ("options", "complaint"),
        [
            ({"overwrite": False}, "already exists"),
            ({"overwrite": True}, "would erase 'day=1'.*overwrite='partitions'"),
            ({"overwrite": True, "partition_by": ()}, "would erase 'day=1' and 1 more"),
            ({"partition_by": "v"}, "not partitioned as"),
        ],
    )
    def test_history_is_guarded(self, tmp_path, options, complaint):
        before = files_in(tmp_path)
        with pytest.raises(OutputError, match=complaint):
            self.write(day=[2], v=[0], **options)
        assert files_in(tmp_path) == before

    def test_all_of_it_may_be_written_again(self):
        self.write(overwrite=True, day=[1, 2], v=[0, 0])
        assert read("parquet", self.out)["v"].to_pylist() == [0, 0]

    def test_runs_at_once_keep_each_other_s_days(self):
        def night(day):
            with mrfast.Engine(workers=0):
                self.write(day=[day], v=[day])

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(night, range(3, 21)))
        assert set(read("parquet", self.out)["day"].to_pylist()) == set(range(1, 21))


@pytest.mark.skipif(sys.platform != "linux", reason="workers open the copy through /proc")
@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_standard_input_can_be_read_again_and_again(tmp_path, monkeypatch, tiny_engine, format):
    table = pa.table({"number": range(2000), "word": ["a,b", "é"] * 1000})
    with mrfast.Engine(workers=0):
        getattr(mrfast.from_arrow(table), f"write_{format}")(tmp_path / "out")
    (part,) = (tmp_path / "out").glob("part-*")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(part.read_bytes())))
    frame = getattr(mrfast, f"read_{format}")("-")
    assert frame.to_arrow().to_pydict() == table.to_pydict()
    assert frame.count() == 2000


def test_maps_with_string_keys_are_json_objects(tmp_path):
    maps = [{'a"': [1], "b": None}, {}, None]
    table = pa.table({"m": pa.array(maps, pa.map_(pa.string(), pa.list_(pa.int64())))})
    from_arrow(table).write_json(tmp_path / "out")
    assert [json.loads(line)["m"] for line in content_of(tmp_path / "out").splitlines()] == maps
    assert read("json", tmp_path / "out").equals(table)


@pytest.mark.parametrize(("format", "compression"), [("parquet", None), ("csv", "zstd")])
def test_a_flipped_bit_is_an_error(tmp_path, format, compression):
    draw = random.Random(1)
    table = pa.table({"n": [draw.getrandbits(60) for _ in range(2000)]})
    write(from_arrow(table), format, tmp_path / "out", compression=compression)
    (part,) = (tmp_path / "out").glob("part-*")
    whole = part.read_bytes()
    for position in draw.sample(range(500, len(whole) * 2 // 3), 20):
        part.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(mrfast.InputError):
            read(format, tmp_path / "out")


@pytest.mark.parametrize("format", FORMATS)
def test_empty_and_null_keys_are_different_partitions(tmp_path, format):
    def night(a, b, v):
        frame = from_arrow(pa.table({"a": a, "b": b, "v": v}, schema))
        write(frame, format, tmp_path / "out", partition_by=["a", "b"], overwrite="partitions")

    schema = pa.schema({"a": pa.string(), "b": pa.string(), "v": pa.int8()})
    keys = {"a": ["", "", None, None], "b": ["", None, "", None]}
    night(**keys, v=[1, 2, 3, 4])
    night([None], [""], [5])
    night([None], [None], [6])
    assert read(format, tmp_path / "out").sort_by("v").to_pydict() == {**keys, "v": [1, 2, 5, 6]}
    below = read(format, tmp_path / "out/a=__HIVE_DEFAULT_PARTITION__").sort_by("v")
    assert below["b"].to_pylist() == keys["b"]


def test_the_part_that_holds_an_empty_table_s_schema_goes_when_rows_come(tmp_path):
    table, nightly = (
        pa.table({"k": [1], "v": [2]}),
        {"partition_by": "k", "overwrite": "partitions"},
    )
    for rows in [0, 0, 1, 0]:
        from_arrow(table.slice(0, rows)).write_parquet(tmp_path / "out", **nightly)
    assert list(files_in(tmp_path / "out")) == ["_SUCCESS", "k=1/part-00000.parquet"]


def test_a_part_that_pyarrow_has_rewritten_is_read_as_it_is_now(tmp_path):
    from_arrow(pa.table({"a": [1]})).write_parquet(tmp_path / "out")
    edited = pq.read_table(part := tmp_path / "out/part-00000.parquet")
    pq.write_table(edited.set_column(0, "a", pa.array(["007"])), part)
    assert read("parquet", tmp_path / "out").to_pydict() == {"a": ["007"]}


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["3.1", "3.10"], "string"),
        (["3.10"], "string"),
        (["1", "1.0"], "string"),
        (["1", "1.5"], "double"),
        (["0", "-0"], "string"),
        (["1e3"], "string"),
        (["true", "TRUE"], "string"),
        ([" 1"], "string"),
        (["", "1"], "string"),
        (["2024-01-01", "2024-01-01 00:00:00"], "string"),
        (["2024-01-01 10:00:00", "2024-01-01 10:00:00.0"], "string"),
        (["3.1", "3.11"], "double"),
        (["-1", "20"], "int64"),
        (["true", "false"], "bool"),
        (["2024-01-01"], "date32[day]"),
        (["2024-01-01 10:00:00", "2024-01-01 10:00:00.5"], "timestamp[us]"),
    ],
    ids=str,
)
def test_a_folder_s_value_is_typed_only_if_it_is_written_back_the_same(tmp_path, values, kind):
    for value in values:
        (tmp_path / f"py={value}").mkdir()
        pq.write_table(pa.table({"v": [1]}), tmp_path / f"py={value}/data.parquet")
    column = read("parquet", tmp_path)["py"]
    assert (str(column.type), len(set(column.to_pylist()))) == (kind, len(values))


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="pyarrow has had a UUID type since 18")
@pytest.mark.parametrize("keys", [[], ["id"]])
@pytest.mark.parametrize("format", FORMATS)
def test_uuids_are_written_as_hyphenated_text(tmp_path, format, keys):
    text = "123e4567-e89b-12d3-a456-426614174000"
    ids = pa.array([UUID(text).bytes, None] * 10_000, pa.uuid())
    table = pa.table({"id": ids, "n": range(len(ids))})
    write(from_arrow(table), format, tmp_path / "out", partition_by=keys)
    assert read(format, tmp_path / "out").sort_by("n").equals(table)
    if keys:
        assert (tmp_path / "out" / f"id={text}").is_dir()
    elif format != "parquet":
        assert text.encode() in content_of(tmp_path / "out")


def test_no_value_makes_a_folder_that_readers_skip(tmp_path):
    table = pa.table({"k": ["a._COPYING_", "a_$folder$"], "v": [1, 2]})
    from_arrow(table).write_parquet(tmp_path / "out", partition_by="k")
    assert read("parquet", tmp_path / "out").equals(table)
