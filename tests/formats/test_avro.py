"""Avro: splits, schemas that change, and types that have no column."""

from datetime import date

import fastavro
import pytest

import mrfast
from mrfast import InputError
from tests.support import reported


def saved(path, columns, rows, **options):
    fields = [{"name": name, "type": kind} for name, kind in columns.items()]
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "a.R", "fields": fields}, rows, **options)
    return path


def rows_of(frame):
    return frame.to_arrow().to_pylist()


def test_one_file_is_split_at_its_sync_marks(tiny_engine, tmp_path):
    rows = [{"n": n, "text": "x" * (n % 30)} for n in range(3000)]
    path = saved(tmp_path / "a.avro", {"n": "long", "text": "string"}, rows, sync_interval=200)
    assert rows_of(mrfast.read_avro(path)) == rows
    assert reported("tasks") >= 4
    assert mrfast.read_avro(path).count() == len(rows)


def test_folders_and_a_schema_that_has_grown(inline_engine, tmp_path):
    saved(tmp_path / "day=1/a.avro", {"n": "int"}, [{"n": 1}])
    saved(tmp_path / "day=2/a.avro", {"new": "string", "n": "long"}, [{"n": 2**40, "new": "x"}])
    saved(tmp_path / "day=3/a.avro", {"n": "long"}, [])
    (tmp_path / "day=3/b.avro").touch()
    assert rows_of(mrfast.sql("SELECT * FROM t ORDER BY day", t=tmp_path)) == [
        {"n": 1, "new": None, "day": 1},
        {"n": 2**40, "new": "x", "day": 2},
    ]


def test_a_column_that_only_an_unsampled_file_has(inline_engine, tmp_path):
    for n in range(70):
        columns = {"n": "int"} | ({"rare": "int"} if n == 68 else {})
        saved(tmp_path / f"{n:02}.avro", columns, [dict.fromkeys(columns, n)])
    assert mrfast.read_avro(tmp_path).to_arrow()["rare"].drop_null().to_pylist() == [68]


@pytest.mark.parametrize("kind", [["null", "int", "string"], ["null", "a.R"]])
def test_a_column_without_a_type_can_be_left_out(inline_engine, tmp_path, kind):
    path = saved(tmp_path / "a.avro", {"n": "int", "odd": kind}, [{"n": 1, "odd": None}])
    with pytest.raises(InputError, match=r"a\.avro: column 'odd'.*columns="):
        mrfast.read_avro(path)
    assert rows_of(mrfast.read_avro(path, columns=["n"])) == [{"n": 1}]


def test_sparks_legacy_calendar(inline_engine, tmp_path):
    columns = {"day": {"type": "int", "logicalType": "date"}}
    spark_2 = {"org.apache.spark.version": "2.4.8"}
    path = saved(tmp_path / "a.avro", columns, [{"day": -719164}], metadata=spark_2)
    assert rows_of(mrfast.read_avro(path)) == [{"day": date(1, 1, 1)}]


def test_an_array_of_nothing_is_refused(inline_engine, tmp_path):
    path = saved(tmp_path / "a.avro", {"a": {"type": "array", "items": "null"}}, [{"a": [None]}])
    with pytest.raises(InputError, match="array whose items hold nothing"):
        mrfast.read_avro(path)


def test_values_must_be_records(inline_engine, tmp_path):
    with (tmp_path / "a.avro").open("wb") as file:
        fastavro.writer(file, "string", ["a"])
    with pytest.raises(InputError, match="not records"):
        mrfast.read_avro(tmp_path)
