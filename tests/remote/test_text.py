"""Text and bytes on other file systems."""

import gzip
import subprocess
import sys
import zlib

import pytest

import mrfast
from mrfast.io.filesystems.locations import is_local, locate
from tests.remote.conftest import SECRET
from tests.support import reported

LINES = [f"línea {number}" for number in range(800)]
TEXT = "".join(f"{line}\r\n" for line in LINES).encode()


def test_a_file_is_split_and_read_whole(store, tiny_engine):
    store.put("in/a b%20.txt", TEXT)
    lines = mrfast.read_text(store("in/a b%20.txt"), **store.options)
    assert lines.collect() == LINES
    assert lines.count_partitions() > 4


def test_each_split_fetches_only_its_range(s3, server, default_engine):
    s3.put("big", TEXT * 50)
    server.requests.clear()
    assert mrfast.read_text(s3("big"), partitions=4).count() == 50 * len(LINES)
    ranges = [range for method, _, range in server.requests if method == "GET"]
    spans = [map(int, range.removeprefix("bytes=").split("-")) for range in ranges]
    assert sum(last - first + 1 for first, last in spans) < 1.02 * 50 * len(TEXT)
    assert len(ranges) <= 3 * 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("in", ["a", "b", "c", "d"]),
        ("in/", ["a", "b", "c", "d"]),
        ("in/*.txt", ["a"]),
        ("in/?.txt", ["a"]),
        ("in/**/*.txt", ["a", "c", "d"]),
        ("i[mn]/sub*", ["c", "d"]),
        ("in/_*.txt", ["hidden"]),
        ("in/_x.txt", ["hidden"]),
    ],
)
def test_folders_and_globs(store, inline_engine, name, expected):
    for path, content in {
        "in/a.txt": b"a",
        "in/b.GZ": gzip.compress(b"b"),
        "in/sub/c.txt": b"c",
        "in/sub/deep/d.txt": b"d",
        "in/_x.txt": b"hidden",
        "in/sub/.y/z.txt": b"hidden too",
        "inner/e.txt": b"elsewhere",
    }.items():
        store.put(path, content)
    assert mrfast.read_text(store(name), **store.options).collect() == expected


@pytest.mark.parametrize(("name", "words"), [("no", "does not exist"), ("no*", "no file matches")])
def test_missing_input(store, inline_engine, name, words):
    store.put("other", b"")
    with pytest.raises(mrfast.InputError, match=words):
        mrfast.read_text(store(name), **store.options).count()


@pytest.mark.parametrize("compression", [None, "gzip", "bzip2", "zstd", "deflate"])
def test_what_is_written_reads_back(store, default_engine, compression):
    mrfast.parallelize(LINES, 2).write_text(store("out"), compression=compression, **store.options)
    success, *parts = store.files("out").items()
    assert success == ("_SUCCESS", b"") and len(parts) == 2
    assert reported("bytes_out") == sum(len(content) for _, content in parts)
    assert mrfast.read_text(store("out"), **store.options).collect() == LINES


def test_zlib_streams_are_read_in_turn_and_must_be_whole(store, inline_engine):
    store.put("a.deflate", zlib.compress(TEXT * 40) + zlib.compress(b"last"))
    assert mrfast.read_text(store("a.deflate"), **store.options).collect() == [*LINES * 40, "last"]
    store.put("b.deflate", zlib.compress(TEXT)[:-3])
    with pytest.raises(mrfast.InputError, match=r"b\.deflate is truncated"):
        mrfast.read_text(store("b.deflate"), **store.options).count()


def test_a_failed_request_is_retried(s3, server, default_engine):
    s3.put("in.gz", gzip.compress(TEXT))
    once = iter([True])
    server.refusals.append(lambda method, path, range: method == "GET" and next(once, False))
    assert mrfast.read_text(s3("in.gz")).collect() == LINES
    assert reported("retries") == 1


def test_keys_are_never_shown(s3, default_engine):
    s3.put("in/a", b"x")
    pairs = mrfast.read_files(s3("in"))
    assert pairs.collect() == [(f"s3://{s3.root}/in/a", "x")]
    assert SECRET not in pairs.explain() + str(mrfast.last_report().to_dict())
    with pytest.raises(ValueError, match="malformed") as raised:
        mrfast.read_text(s3("in").replace(SECRET, f"{SECRET} ^"))
    assert SECRET not in str(raised.value)


def test_a_pyarrow_file_system_takes_paths_and_uris(s3, default_engine):
    s3.put("in/a", b"x")
    for name in (f"{s3.root}/in", f"s3://{s3.root}/in"):
        assert mrfast.read_bytes(name, filesystem=s3.filesystem).collect() == [b"x"]


def test_other_schemes_go_to_fsspec(inline_engine, tmp_path):
    mrfast.parallelize(LINES).write_text(f"memory://{tmp_path.name}/out")
    assert mrfast.read_text(f"memory://{tmp_path.name}/out").collect() == LINES


def test_which_paths_are_local(through_fsspec):
    assert all(map(is_local, ["a", "/a:b", "c:/a", "file:///a", "-"]))
    assert not any(map(is_local, ["s3://a/b", locate("a", **through_fsspec.options)]))


def test_local_text_imports_neither_pyarrow_nor_numpy(tmp_path):
    (tmp_path / "a b").write_text("x")
    program = f"""
import sys, mrfast
with mrfast.Engine(workers=0):
    mrfast.read_text({(tmp_path / "a b").as_uri()!r}).write_text({str(tmp_path / "out")!r})
assert not {{"pyarrow", "numpy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert (tmp_path / "out" / "part-00000").read_text() == "x\n"
