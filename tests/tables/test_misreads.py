"""Files that could be misread give the right rows, or an error that says what to pass."""

import json
from pathlib import Path

import pytest

import mrfast
from mrfast import InputError, col, read_csv, read_json
from mrfast.errors import RecordTooLargeError
from tests.frames.memory import run_within_budget
from tests.frames.spark_analytics import AWKWARD_TEXT

pytestmark = pytest.mark.usefixtures("inline_engine")


def rows(frame):
    return [tuple(row.values()) for row in frame.to_arrow().to_pylist()]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("name,type\nid,number\nname,text\n", 2),
        ("name,age\nann,unknown\nbob,3\ncy,4\n", 3),
        ("name,age\nann,-\nbob,3\n", 2),
        ("size,n\nm,1\nl,2\n", 2),
        ("unit\nkg\nlb\n", 2),
        ("word,n\nall,9\ntotal,5\n", 2),
        ("firm,land\nShell,UK\nTotal,France\n", 2),
        ("firm,n\nTotal,1\nShell,2\n", 2),
        ('note,n\nx,1\n"see\nTotal",2\n', 2),
    ],
)
def test_rows_that_are_not_units_totals_or_headers_are_read(saved, text, count):
    assert read_csv(saved(text)).count() == count


def test_a_row_of_units_or_totals_can_be_kept(saved):
    path = saved("a,b\n,kg\n1,2\nTotal,2\n")
    assert read_csv(path, header=True, skip_totals=False).count() == 3


def test_totals_are_found_in_a_file_that_is_split(saved, tiny_engine, small_sample):
    path = saved("n,m\n" + "1,2\n" * 5000 + "Total,10000\n" + ",\n" * 1500)
    with pytest.raises(InputError, match="line 5002: 'Total,10000' looks like a row of totals"):
        read_csv(path).count()
    assert rows(read_csv(path, skip_totals=True).agg(n=("n", "sum"))) == [(5000,)]
    assert mrfast.last_report().counters["read_csv"]["totals skipped"] == 1


def test_a_frames_own_output_has_no_totals(tmp_path):
    mrfast.from_arrow({"firm": ["Shell", "Total"], "n": [1, 2]}).write_csv(tmp_path / "out")
    assert read_csv(tmp_path / "out").count() == 2


@pytest.mark.parametrize(("name", "escape"), [("backslashes", "\\"), ("doubled_quotes", None)])
def test_csv_that_spark_wrote(name, escape):
    path = Path(__file__).with_name("written_by_spark") / f"{name}.csv"
    assert rows(read_csv(path, escape=escape)) == list(enumerate(AWKWARD_TEXT))


def test_a_look_at_a_table_reads_only_its_start(saved, small_sample, tiny_engine):
    table = read_csv(saved("k,v\n" + "a,1\n" * 20_000 + "a,b,c\n"))
    assert repr(table.select("v").preview(1)).split()[:4] == ["v", "int64", "-----", "1"]
    with pytest.raises(InputError, match="line 20002"):
        table.filter(col("v") > 0).preview(1)


@pytest.mark.parametrize("indent", [None, 2])
def test_rows_inside_an_object(saved, tiny_engine, indent):
    inner = [{"n": n, "é": ['"]}', {"é": [n]}][n % 2 :][:1]} for n in range(0, 400, 2)]
    page = {"é": [0], "x": {"a": {"é": [1]}}, "a": {"s": 'é":[', "é": inner, "z": [{"n": -1}]}}
    path = saved((json.dumps(page, indent=indent) + "\n") * 2, "pages.json")
    assert read_json(path, record_path=["a", "é"]).to_arrow().to_pylist() == inner * 2


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"rows": [{"a": 1}]}', "line 1: .* not an object with an array under 'data'"),
        ('{"data": [{"a": 1}]}\n{"data": null}', "line 2: .* not an object with an array"),
        ('{"data": [{"a": 1}], "next": ', "ends before its object is closed"),
        ('{\n"data": [\n{"a": 1},\n{"a": x}]}', "line 4: it is not JSON"),
    ],
)
def test_an_object_without_sound_rows_is_refused(saved, text, problem):
    with pytest.raises(InputError, match=problem):
        read_json(saved(text, "t.json"), record_path="data").count()


@pytest.mark.parametrize("start", ['{"data": [', '{\n"data": ['])
@pytest.mark.parametrize("count", [400_000, 1_000_000])
def test_a_row_that_would_not_fit_is_refused(saved, tiny_engine, start, count):
    with pytest.raises(RecordTooLargeError, match="pass record_path='data'"):
        read_json(saved(start + '{"a":1},' * count + "{}]}", "t.json"))


def test_a_table_of_empty_cells_stays_within_the_budget(saved):
    header, row = ",".join(f"c{n}" for n in range(500)), "1" + "," * 499
    path = saved(f"{header}\n{row.replace(',', ',1')}\n" + f"{row}\n" * 150_000)
    script = f"""
        sizes = mrfast.read_csv("{path}").map_batches(lambda b: {{"n": [len(b)]}}, {{"n": "int64"}})
        print(sum(sizes.to_arrow()["n"].to_pylist()))
    """
    assert run_within_budget(script) == 150_001


def test_a_huge_object_streams_within_the_budget(saved):
    path = saved('{"data": [' + '{"a": 1, "b": [2, 3]}, ' * 3_000_000 + "{}]}", "t.json")
    script = f"""
        try:
            mrfast.read_json("{path}")
        except mrfast.errors.RecordTooLargeError:
            print(mrfast.read_json("{path}", record_path="data").count())
    """
    assert run_within_budget(script) == 3_000_001
