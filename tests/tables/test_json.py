import json
import random
from datetime import date

import pyarrow as pa
import pytest

from mrfast import InputError, col, read_json

pytestmark = pytest.mark.usefixtures("inline_engine")


def rows(path, **options):
    return read_json(path, **options).to_arrow().to_pylist()


def test_a_split_file_gives_what_python_reads(saved, engine):
    draw = random.Random(0)
    records = [
        {
            "id": draw.getrandbits(63),
            "text": draw.choice(["é\n\u2028", "2024-01-01", "007", None]),
            "inner": {"tags": [draw.random() for _ in range(number % 3)], "on": number % 2 == 0},
        }
        for number in range(500)
    ]
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    path = saved("\ufeff" + "\r\n\r\n".join(lines), "t.JSONL")
    assert rows(path) == records
    assert read_json(path).count() == 500
    assert read_json(path).filter(col("text") == "007").select("id").to_arrow().to_pylist() == [
        {"id": record["id"]} for record in records if record["text"] == "007"
    ]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1", "2.5"], [1.0, 2.5]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (['"a"', "1.10", "true", '{"k": [1.0]}'], ["a", "1.10", "true", '{"k":[1.0]}']),
        (["null", "null"], [None, None]),
        (["[]", "[null, 1]"], [[], [None, 1]]),
        (["{}", '{"a": 1}'], [{"a": None}, {"a": 1}]),
        (["Infinity", "1"], [float("inf"), 1.0]),
    ],
    ids=str,
)
def test_a_type_holds_every_value(saved, written, values):
    path = saved("".join(f'{{"v": {value}}}\n' for value in written))
    assert repr([row["v"] for row in rows(path)]) == repr(values)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("1", "1.5"),
        ("1", '"007"'),
        ("1", "9" * 20),
        ("1.5", "9007199254740993"),
        ("[1.5]", "[9007199254740993]"),
        ('{"a": 1}', '{"a": 1, "b": 2}'),
        ("1", '1, "v2": 2'),
    ],
)
def test_what_changes_late_is_an_error(saved, small_sample, tiny_engine, early, late):
    path = saved(f'{{"v": {early}}}\n' * 900 + f'{{"v": {late}}}\n', "t.json")
    with pytest.raises(InputError, match=r"t.json, line 901: column 'v.*infer_all=True.*schema="):
        rows(path)
    assert len(rows(path, infer_all=True)) == 901


def test_text_holds_whatever_comes_late(saved, small_sample):
    assert rows(saved('{"v": null}\n' * 900 + '{"v": 5}\n'))[-1] == {"v": "5"}


def test_schema_and_columns(saved, small_sample):
    path = saved('{"a": 1, "day": "2024-02-29"}\n' * 99 + '{"late": 2, "other": 3}')
    assert rows(path, columns=["day"], schema={"day": "date32"})[0] == {"day": date(2024, 2, 29)}
    assert rows(path, schema=pa.schema({"late": pa.int8(), "a": pa.string()}))[-2:] == [
        {"late": None, "a": "1"},
        {"late": 2, "a": None},
    ]
    as_map = {"m": pa.map_(pa.string(), pa.int8())}
    assert rows(saved('{"m": {"x": 1}}', "m.json"), schema=as_map) == [{"m": [("x", 1)]}]
    with pytest.raises(InputError, match="column 'day' cannot be time32"):
        rows(path, columns=["day"], schema={"day": "time32[s]"})


@pytest.mark.parametrize("bad", ['[{"a": 1}]', "null", '{"a": 1', '{"a":\n1}', '{"a": 1} 5'])
@pytest.mark.parametrize("above", [0, 900])
def test_a_line_that_is_no_object_is_named(saved, small_sample, bad, above):
    with pytest.raises(InputError, match=f"line {above + 1}: .*an object a line"):
        rows(saved('{"a": 1}\n' * above + bad + '\n{"a": 1}\n'))


def test_files_without_rows(saved):
    assert read_json(saved("")).count() == read_json(saved("\n\n")).count() == 0
    assert read_json(saved("{}\n{}\n")).count() == 2


def test_a_json_document_is_told_from_json_lines(saved):
    with pytest.raises(InputError, match="line 1: it starts an array"):
        rows(saved(json.dumps([{"a": 1}], indent=2)))


def test_undecodable_bytes_never_reach_a_string_column(saved):
    path = saved(b'{"a": "\xff"}')
    assert rows(path, errors="replace") == [{"a": "\ufffd"}]
    with pytest.raises(ValueError, match="a table cannot hold"):
        rows(path, errors="surrogateescape")
