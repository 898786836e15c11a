import gzip
import json
import random
from datetime import date

import pyarrow as pa
import pytest

import mrfast
from mrfast import InputError, col, read_json
from mrfast.frames.formats.json import inference
from tests.frames.memory import run_within_budget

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
        (["1e999", "1"], ["1e999", "1"]),
        (["-0", "0.5"], [-0.0, 0.5]),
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
        ("null", "5"),
        ("null", '"text"'),
        ("[]", "[5]"),
        ("{}", '{"a": 1}'),
        ('{"a": null}', '{"a": [true]}'),
        ("9007199254740993", "0.5"),
    ],
)
def test_what_changes_late_is_widened(saved, small_sample, tiny_engine, early, late):
    path = saved(f'{{"v": {early}}}\n' * 900 + f'{{"v": {late}}}\n', "t.json")
    table = read_json(path).to_arrow()
    at_once = read_json(saved(f'{{"v": {early}}}\n{{"v": {late}}}', "both.json")).to_arrow()
    assert table.equals(read_json(path, infer_all=True).to_arrow())
    assert len(table) == 901 and table[-2:].equals(at_once)


@pytest.mark.parametrize(
    ("early", "late", "kind"),
    [
        ("1", "1.5", pa.int64()),
        ("1", "1e50", pa.float32()),
        ("1", "1e999", pa.float64()),
        ('"2024-01-01"', '"2024-02-30"', pa.date32()),
    ],
)
def test_a_value_that_a_given_type_cannot_hold_is_named(saved, tiny_engine, early, late, kind):
    path = saved(f'{{"v": {early}}}\n' * 900 + f'{{"v": {late}}}\n' + f'{{"v": {early}}}\n' * 9)
    with pytest.raises(InputError, match=r"line 901: column 'v'.*schema="):
        rows(path, schema={"v": kind})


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


@pytest.mark.parametrize("bad", ["[INFO] started", "null", '{"a": 1', '{"a": "x', '{"a": 1} 5'])
@pytest.mark.parametrize("above", [0, 900])
def test_a_line_that_is_no_object_is_named_and_can_be_skipped(saved, small_sample, bad, above):
    path = saved('{"a": 1}\n' * above + bad + '\n{"a": 1}\n')
    with pytest.raises(InputError, match=f"line {above + 1}: .*an object a line.*skip_bad_rows="):
        rows(path)
    assert rows(path, skip_bad_rows=True) == [{"a": 1}] * (above + 1)
    assert mrfast.last_report().counters["read_json"] == {"bad rows skipped": 1}


@pytest.mark.parametrize(
    ("late", "count"),
    [('{\n"a": 1\n}', 1), ('{"a":\n1}', 1), ('{"a": 1}{"a": 1}', 2), ('{"a": 1},', 1)],
)
def test_objects_that_span_or_share_lines_are_not_to_be_skipped(saved, late, count):
    path = saved('{"a": 1}\n' * 2 + late + "\n")
    with pytest.raises(InputError, match=r"line 3: .*multiline=True") as raised:
        rows(path)
    assert "skip_bad_rows" not in str(raised.value)
    assert rows(path, multiline=True) == [{"a": 1}] * (2 + count)


def test_files_without_rows(saved):
    assert read_json(saved("")).count() == read_json(saved("\n\n")).count() == 0
    assert read_json(saved("{}\n{}\n")).count() == 2


RECORDS = [
    {"id": n, "text": ['}],"\\', "é\n[{", "\\"][n % 3], "inner": {"l": [[n], []]}}
    for n in range(300)
]
DOCUMENTS = {
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented array": "\ufeff\n" + json.dumps(RECORDS, indent="\t").replace("\n", "\r\n"),
    "array, an object a line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]\n",
    "arrays": f"{json.dumps(RECORDS[:9])}\n[]\n{json.dumps(RECORDS[9:])}",
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "objects on one line": "".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("form", DOCUMENTS)
def test_a_document_gives_the_rows_of_json_lines(saved, small_sample, tiny_engine, form):
    assert rows(saved(DOCUMENTS[form], "t.json")) == RECORDS


def test_documents_that_are_compressed_encoded_or_beside_json_lines(saved, tmp_path):
    saved(gzip.compress(DOCUMENTS["array"].encode()), "in/1.json.gz")
    saved("\n".join(map(json.dumps, RECORDS)), "in/2.jsonl")
    saved(json.dumps(RECORDS[0], indent=1), "in/3.json")
    saved(" [ ] ", "in/4.json")
    assert rows(tmp_path / "in") == [*RECORDS, *RECORDS, RECORDS[0]]
    assert rows(saved(DOCUMENTS["array"].encode("utf-16")), encoding="utf-16") == RECORDS


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('[{"a": 1},\n{"a": 2', "line 2: .*ends within the row"),
        ('[{"a": 1},\n{"a": 2}\n', "line 3: .*before its array is closed"),
        ('[{"a": 1},\r\n{"a":\r\n\r\n2x}]', "line 4: it is not JSON"),
        ('[{"a": "x\ny"}]', "line 1: .*string is not closed"),
        ('[{"a": 1}]\n{"a": 1}', "line 2: .*other text follows"),
        ('[{"a": 1},\nnull]', "line 2: it is not an object.*skip_bad_rows"),
        ("[1, 2]", "line 1: it is not an object; expected an array of objects, and no"),
        ('// note\n[\n{"a": 1},\n{"a": 2}\n]', "line 1: it is not JSON.*no other text$"),
        (b'[{"a": 1},\n{"a": "\xe9"}]', "line 2: .*encoding="),
        (b'[{"a": 1},' + b" " * 300_000 + b'\n{"a": "\xe9"}]', "line 2: .*encoding="),
        ('[{"a": 1}]'.encode("utf-16"), "encoding="),
        ('[{"a": 1}]'.encode("utf-16-le"), "encoding="),
        ('{"a": 1}\n'.encode("utf-16-le"), "encoding="),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_broken_document_is_named(saved, content, complaint):
    with pytest.raises(InputError, match=complaint):
        rows(saved(content))


def test_what_is_nested_too_deeply_for_arrow_is_text(saved):
    (row,) = rows(saved('{"v":' + "[" * 70 + "]" * 70 + "}"))
    assert json.dumps(row["v"]) == "[" * 60 + '"' + "[" * 10 + "]" * 10 + '"' + "]" * 60
    with pytest.raises(InputError, match="line 1: "):
        rows(saved('{"v":' + "[" * 800 + "]" * 800 + "}"))


def test_half_a_surrogate_pair(saved):
    path = saved('{"a": "\\ud83d\\ude00 \\\\ud83d"}\n{"a": "cut \\ud83d"}\n{"a": "\\udc00"}')
    with pytest.raises(InputError, match=r"line 2: .*errors='replace'"):
        rows(path)
    assert [row["a"] for row in rows(path, errors="replace")] == [
        "😀 \\ud83d",
        "cut \ufffd",
        "\ufffd",
    ]


def test_empty_objects_are_written_as_they_were_read(saved, tmp_path):
    text = '{"a":{},"b":[{}],"c":{"d":{}}}\n{"a":null,"b":[null],"c":{"d":null}}\n'
    read_json(saved(text)).write_json(tmp_path / "out")
    assert "".join(part.read_text() for part in sorted(tmp_path.glob("out/part*"))) == text
    read_json(tmp_path / "out").write_parquet(tmp_path / "parquet")
    assert mrfast.read_parquet(tmp_path / "parquet").to_arrow()["a"].to_pylist() == [[], None]


@pytest.mark.parametrize("sampled", [True, False])
def test_objects_with_ids_as_keys_become_a_map(saved, request, tiny_engine, sampled):
    if sampled:
        request.getfixturevalue("small_sample")
    count = inference.MOST_FIELDS + 1
    scores = [{f"u{n}": {"x": n}} for n in range(count)]
    table = read_json(saved("\n".join(json.dumps({"by": s}) for s in scores))).to_arrow()
    assert table.schema.types == [pa.map_(pa.string(), pa.struct({"x": pa.int64()}))]
    assert list(map(dict, table["by"].to_pylist())) == scores


def test_ids_within_ids_become_a_map(saved):
    records = [{f"u{n % 100}": {f"item{n}": n}} for n in range(6000)]
    table = read_json(saved("\n".join(json.dumps({"by": r}) for r in records))).to_arrow()
    assert table["by"][-1].as_py() == [("u99", [("item5999", 5999)])]


def test_rows_with_ids_as_keys_become_one_map_unless_columns_are_chosen(saved):
    records = [{f"u{n}": n} for n in range(inference.MOST_COLUMNS + 1)]
    path = saved("\n".join(map(json.dumps, records)))
    assert [dict(row["entries"]) for row in rows(path)] == records
    assert rows(path, columns=["u1"])[:2] == [{"u1": None}, {"u1": 1}]


@pytest.mark.parametrize(
    ("row", "count"),
    [('{{"by": {{"u{n}": 1}}}}', 15_000), ('{{"u{n}": 1}}', 15_000), ('{{"k{k}":1}}', 70_000)],
    ids=["nested ids", "ids", "sparse keys"],
)
def test_many_keys_stay_within_the_budget(saved, row, count):
    path = saved("\n".join(row.format(n=n, k=n % 1000) for n in range(count)))
    script = f"""
        sizes = mrfast.read_json({str(path)!r}).map_batches(
            lambda batch: {{"rows": [len(batch)]}}, schema={{"rows": "int64"}}
        )
        print(sum(sizes.to_arrow()["rows"].to_pylist()))
    """
    assert run_within_budget(script) == count


def test_sparse_objects_in_lists_make_small_batches(saved):
    lines = (f'{{"list": [{{"k{n % 200}": 1}}{", {}" * 99}]}}\n' for n in range(400))
    sizes = read_json(saved("".join(lines))).map_batches(
        lambda batch: {"nbytes": [batch.nbytes]}, schema={"nbytes": "int64"}
    )
    assert max(sizes.to_arrow()["nbytes"].to_pylist()) < 10_000_000


def test_an_array_larger_than_the_budget_streams(saved):
    rows = gzip.compress(b'{"n": 1, "text": "%s"},' % (b"x" * 1000) * 10_000, 1)
    path = saved(gzip.compress(b"[") + rows * 30 + gzip.compress(b'{"n": 1}]'), "t.json.gz")
    script = f"print(mrfast.read_json({str(path)!r}).agg(n=('n', 'sum')).to_arrow()['n'][0])"
    assert run_within_budget(script) == 300_001


def test_undecodable_bytes_never_reach_a_string_column(saved):
    path = saved(b'{"a": "\xff"}')
    assert rows(path, errors="replace") == [{"a": "\ufffd"}]
    with pytest.raises(ValueError, match="a table cannot hold"):
        rows(path, errors="surrogateescape")
