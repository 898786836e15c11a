"""Which files a path or a glob stands for, and which folders are refused."""

import errno
import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrfast import InputError, read_parquet, read_text
from mrfast.io.filesystems.locations import is_local, locate
from mrfast.io.hadoop import from_hadoop, input_names
from tests.io.conftest import DOORS
from tests.streaming.support import write


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_names(*names):
    """Each file holds its own name."""
    write({name: f"{name}\n" for name in names})


def test_leftovers_are_skipped_and_underscored_partitions_are_not(read_lines):
    write_names("t/_day=1/a", "t/_day=1/b._COPYING_", "t/_day=1_$folder$", "t/_tmp/_day=1/c")
    assert read_lines("t") == read_lines("t/*") == read_lines("t/_day=*") == ["t/_day=1/a"]


def test_parquet_partitions_with_an_underscore_and_an_empty_file(inline_engine):
    write({"t/_day=1/empty": "", "t/_day=1_$folder$": ""})
    pq.write_table(pa.table({"x": [5]}), "t/_day=1/p.parquet")
    assert read_parquet("t").to_arrow().to_pylist() == [{"x": 5, "_day": 1}]
    with pytest.raises(InputError, match="empty is not Parquet"):
        read_parquet("t/_day=1/empty")


def test_a_delta_table_is_refused_by_every_door(read_lines):
    write_names("t/_delta_log/0.json", "t/removed", "t/current")
    with pytest.raises(InputError, match="Delta Lake"):
        read_lines("t")


@pytest.mark.parametrize("name", ["db", "db/t", "db/t/{}", "db/t/{}/*.txt", "*/*/{}", "**/*.txt"])
@pytest.mark.parametrize(
    ("kind", "marker", "partition"),
    [
        ("Delta Lake", "_delta_log/0.json", "a=1/b=2"),
        ("Iceberg", "metadata/v1.metadata.json", "data/a=1"),
        ("Hudi", ".hoodie/hoodie.properties", "a=1"),
        ("Hudi", "2024/01/.hoodie_partition_metadata", "2024/01"),
    ],
)
def test_tables_with_a_log_are_refused(inline_engine, kind, marker, partition, name):
    write_names(f"db/t/{marker}", file := f"db/t/{partition}/part-0.txt")
    with pytest.raises(InputError, match=kind):
        read_text(name.format(partition)).count()
    assert read_text([file]).collect() == [file]


def test_what_only_lies_near_a_table_is_read(inline_engine):
    write_names("t/_delta_log/0.json", "t/a", "plain/data/a", "plain/metadata/notes.json")
    assert read_text("*/_delta_log/*.json").collect() == ["t/_delta_log/0.json"]
    assert read_text("plain").count() == 2


@pytest.mark.parametrize("name", ["out", "out/a=1", "out/*/*", "out/a=1/part-00000"])
def test_an_output_that_is_half_committed_is_refused(inline_engine, name):
    write_names("out/_INCOMPLETE", "out/a=1/part-00000")
    with pytest.raises(InputError, match="incomplete"):
        read_text(name).count()
    write_names("out/_SUCCESS")
    assert read_text(name).count() == 1


def test_an_empty_folder_is_empty_unless_a_job_is_writing_it(inline_engine):
    os.mkdir("out")
    assert read_text("out").collect() == []
    write_names("out/_temporary/0/part-00000")
    with pytest.raises(InputError, match="failed, or is still running"):
        read_text("out").count()


@pytest.mark.parametrize("name", ["in", "in/*/x", "in/*/*.log", "in/**/x.log"])
def test_a_folder_that_cannot_be_read_is_not_left_out(inline_engine, monkeypatch, name):
    write_names("in/a/x", "in/a/x.log", "in/locked/x", "in/locked/x.log")

    def refusing(function):
        def call(path, **options):
            if "locked" in str(path):
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return function(path, **options)

        return call

    # Modes would not stop root.
    monkeypatch.setattr(os, "listdir", refusing(os.listdir))
    monkeypatch.setattr(os, "lstat", refusing(os.lstat))
    with pytest.raises(InputError, match=r"locked.*Permission denied"):
        read_text(name).count()


@pytest.mark.parametrize("name", ["in", "in/**/*.log"])
def test_a_cycle_of_links_repeats_no_rows(inline_engine, name):
    write_names("in/a.log")
    os.symlink(".", "in/again")
    with pytest.raises(InputError, match="link"):
        read_text(name).count()


@pytest.mark.parametrize("glob", ["**/*.log", "*/*", "a/**/c/*", "*/", "?/[bc]/**/?.log", "*/b/x"])
def test_local_globs_match_as_pathlibs_do(inline_engine, glob):
    names = ["z.log", "a/y.log", "a/b/x", "a/b/c/w.log", "a/c/v.log", "d/b/u.log"]
    write_names(*names)
    found = set(Path().glob(glob))
    expected = [name for name in names if found & {Path(name), *Path(name).parents}]
    assert read_text(glob).collect() == sorted(expected)


# What Spark's textFile reads of these files.
NAMES = ["a", "b", "^", "!", "*", "-", "]", "[a]", "{a}", "a,b", "ab", "sub/c", "sub/deep/c"]
HADOOP_GLOBS = {
    "[^a].log": "! * - ] ^ b",
    "[!a].log": "! * - ] ^ b",
    "[^a-b].log": "! * - ] ^",
    "[a^].log": "^ a",
    r"[\^a].log": "^ a",
    r"[a\-c].log": "- a",
    r"[\]].log": "]",
    r"\*.log": "*",
    r"\a.log": "a",
    r"\[a\].log": "[a]",
    r"\{a\}.log": "{a}",
    r"{a\,b,b}.log": "a,b b",
    "{a*,*b.log}": "a a,b ab b",
    "{a,a}.log": "a",
    "**/c.log": "sub/c",
}


@pytest.mark.parametrize("door", ["spark", "streaming"])
def test_hadoops_globs(default_engine, door):
    write({f"g/{name}.log": f"{name}\n" for name in NAMES})
    found = {glob: " ".join(sorted(DOORS[door](f"g/{glob}"))) for glob in HADOOP_GLOBS}
    assert found == HADOOP_GLOBS


def test_a_choice_in_braces_may_be_missing_but_not_unreadable():
    write_names("a/x")
    assert input_names("{a,b}/*") == ["a/*"]
    os.symlink("b", "b")
    with pytest.raises(InputError, match="cannot read"):
        input_names("{a,b}/*")


def test_a_uri_with_one_slash(monkeypatch):
    monkeypatch.setattr("pyarrow.fs.HadoopFileSystem", lambda *address: address)
    monkeypatch.setitem(sys.modules, "hdfs_native", None)
    for name in ("hdfs:/user/x", "hdfs:///user/x"):
        assert not is_local(name)
        assert (locate(name).filesystem, locate(name).path) == (("default", 0), "/user/x")
        assert from_hadoop(name, "hdfs://namenode:8020") == "hdfs://namenode:8020/user/x"
    assert from_hadoop("hdfs://other/x", "hdfs://namenode") == "hdfs://other/x"
    assert locate("file:/data/x") == "/data/x"
