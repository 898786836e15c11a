"""What the writers put in a folder, and that the folder is whole or absent."""

import datetime as dt
import json
import os
from operator import add

import pytest

import mrfast
from mrfast import OutputError, parallelize, read_bytes, read_text
from mrfast.context import Tuning
from tests.support import content_of, files_in


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_of_parts(engine, tmp_path, out):
    parallelize([("é", 1), ("b", [2.5]), "text", (1, 2, 3), None], 6).write_text(out)
    assert os.listdir(tmp_path) == ["out"]
    assert list(files_in(out)) == ["_SUCCESS", *(f"part-0000{n}" for n in range(6))]
    assert content_of(out).decode() == "é\t1\nb\t[2.5]\ntext\n(1, 2, 3)\nNone\n"


@pytest.mark.parametrize(
    "values",
    [[0, -1, 2**63 - 1, -(2**63)], [1.0, 1e16, 1e-5, -0.0], ["é", ""], [True, None, 2**70, b"a"]],
    ids=str,
)
def test_shuffled_pairs_are_written_as_str_would(engine, out, values):
    pairs = [(f"k\0{n}", value) for n, value in enumerate(values)]
    parallelize(pairs).reduce_by_key(add).sort_by_key().write_text(out)
    assert content_of(out).decode() == "".join(f"{key}\t{value}\n" for key, value in pairs)


def test_groups_are_written_as_lists(engine, out):
    parallelize(("key", n) for n in range(3000)).group_by_key().write_text(out)
    assert content_of(out).decode() == f"key\t{list(range(3000))}\n"


def test_a_sort_is_total_across_parts_in_name_order(engine, out):
    lines = [str(n * 7919 % 5003) for n in range(5003)]
    parallelize(lines).sort(partitions=12).write_text(out)
    assert content_of(out).decode().splitlines() == sorted(lines)


@pytest.mark.parametrize("fast_paths", [True, False])
@pytest.mark.parametrize(
    "odd", [("a", "b"), ("a", True), ("a", 2**64), ("a", 0.5), ("a", None), (1, 1), (b"a", 1)]
)
def test_shuffled_pairs_are_written_as_python_spells_them(out, fast_paths, odd):
    values = [0, 9, 127, 128, -1, 2**15, -(2**31) - 1, 2**63 - 1, -(2**63), "", "é\t😀" * 50]
    pairs = [(key, value) for key in ("", "\0", "word", "é😀") for value in values]
    pairs.insert(30, odd)
    with mrfast.Engine(workers=0, tuning=Tuning(record_fast_paths=fast_paths, batch_bytes=256)):
        parallelize(pairs).partition_by(1).write_text(out)
    expected = [f"{key}\t{value}" for key, value in pairs]
    assert sorted(content_of(out).decode().splitlines()) == sorted(expected)


def test_bytes_are_written_as_they_are(engine, out):
    parallelize([b"\xff\n", b""]).write_bytes(out, b"\0")
    assert content_of(out) == b"\xff\n\0\0"


def test_write_bytes_refuses_text(default_engine, out):
    with pytest.raises(mrfast.TaskError, match="bytes"):
        parallelize(["text"]).write_bytes(out)


def test_json_lines(engine, out):
    groups = parallelize([("é\n", dt.date(2020, 1, 2)), ("é\n", {"a": None})]).group_by_key()
    groups.write_json(out)
    (line,) = content_of(out).splitlines()
    assert json.loads(line) == ["é\n", ["2020-01-02", {"a": None}]]


@pytest.mark.parametrize(("compile", "kernel"), [(True, True), (False, True), (False, False)])
def test_json_is_spelt_as_python_spells_it(out, compile, kernel):
    text = "".join(map(chr, range(300))) + "😀"
    deep = json.loads("[" * 50 + "]" * 50)
    records = [text, {text: (), "": {}}, [None, True, False, -(2**70), 1e22, -0.0], {1: 2}, deep]
    with mrfast.Engine(workers=0, compile=compile, tuning=Tuning(record_fast_paths=kernel)):
        parallelize(records).write_json(out)
    expected = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    assert content_of(out).decode() == expected


@pytest.mark.parametrize("make", [lambda _: [float("nan")], lambda x: x.append(x) or x])
def test_what_json_cannot_hold_is_an_error(inline_engine, out, make):
    with pytest.raises(mrfast.TaskError, match="ValueError"):
        parallelize([[]]).map(make).write_json(out)


def test_output_encodings(default_engine, out):
    with pytest.raises(OutputError, match="encoding="):
        parallelize(["é"]).write_text(out, encoding="ascii")
    parallelize(["é", "\udcff"]).write_text(out, encoding="latin-1", errors="surrogateescape")
    assert content_of(out) == b"\xe9\n\xff\n"


@pytest.mark.parametrize(
    ("compression", "suffix"), [("gzip", "gz"), ("bzip2", "bz2"), ("zstd", "zst")]
)
@pytest.mark.parametrize("writer", ["write_text", "write_bytes", "write_json"])
def test_every_writer_compresses_to_the_same_bytes_each_time(
    inline_engine, tmp_path, writer, compression, suffix
):
    records = parallelize([b"1", b"2"] if writer == "write_bytes" else [1, 2], 3)
    for name in "ab":
        getattr(records, writer)(tmp_path / name, compression=compression)
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")
    assert (tmp_path / "a" / f"part-00000.{suffix}").exists()
    assert read_bytes(tmp_path / "a").collect() == [b"1", b"2"]


def test_partition_by_names_never_lead_elsewhere(engine, tmp_path, out):
    labels = [
        "plain",
        "../x",
        "..",
        ".",
        "",
        "/etc",
        "a/b",
        "a%2Fb",
        "_SUCCESS",
        "part-00000",
        "a._COPYING_",
        "a_$folder$",
        "\0",
    ]
    parallelize(labels * 2, 2).write_json(out, partition_by=str)
    assert os.listdir(tmp_path) == ["out"]
    assert len(os.listdir(out)) == len(labels) + 1
    assert content_of(out / "plain") == b'"plain"\n' * 2
    assert sorted(read_text(out).map(json.loads)) == sorted(labels * 2)


def test_an_existing_output_is_refused(default_engine, out):
    parallelize(["old"]).write_text(out)
    with pytest.raises(OutputError, match="overwrite=True"):
        parallelize(["new"]).write_text(out)
    assert content_of(out) == b"old\n"


def test_overwriting_with_fewer_parts_leaves_no_stale_one(engine, tmp_path, out):
    parallelize("old", 3).write_text(out)
    parallelize(["new"], 1).write_text(out, overwrite=True)
    assert files_in(tmp_path) == {"out/_SUCCESS": b"", "out/part-00000": b"new\n"}


def test_a_failed_job_changes_nothing(engine, tmp_path, out):
    failing = parallelize([1, 2, 0], 3).map(lambda n: 1 / n)
    with pytest.raises(mrfast.TaskError):
        failing.write_text(out)
    assert os.listdir(tmp_path) == []
    parallelize(["old"], 1).write_text(out)
    with pytest.raises(mrfast.TaskError):
        failing.write_text(out, overwrite=True)
    assert files_in(tmp_path) == {"out/_SUCCESS": b"", "out/part-00000": b"old\n"}


def test_nothing_shows_while_a_job_runs(default_engine, out):
    parallelize(range(8), 8).map(lambda _: out.exists()).write_text(out)
    assert content_of(out) == b"False\n" * 8


@pytest.mark.parametrize("target", ["top/in", "top/in/sub", "top", "link", "top/in/../in", ""])
def test_output_that_overlaps_the_input_is_refused(inline_engine, tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    parallelize(["precious"]).write_text("top/in")
    os.symlink("top/in", "link")
    before = files_in(tmp_path)
    with pytest.raises(OutputError):
        read_text("top/in").write_text(target, overwrite=True)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    "names", [["out"], ["out/thesis.tex"], ["out/part-1.doc"], ["out/_SUCCESS", "out/sub/notes"]]
)
def test_only_a_jobs_output_is_overwritten(default_engine, tmp_path, out, names):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("precious")
    with pytest.raises(OutputError, match="not a job's output"):
        parallelize(["new"]).write_text(out, overwrite=True)
    assert files_in(tmp_path) == dict.fromkeys(names, b"precious")


def test_a_cached_dataset_is_written_after_its_file_has_gone(default_engine, tmp_path, out):
    (tmp_path / "in").write_text("kept\n")
    cached = read_text(tmp_path / "in").cache()
    assert cached.count() == 1
    (tmp_path / "in").unlink()
    cached.write_text(out)
    assert content_of(out) == b"kept\n"


def test_a_closed_standard_output_is_an_error(inline_engine, monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    with pytest.raises(OutputError, match="standard output is closed"):
        parallelize(["a"]).write_text("-")
