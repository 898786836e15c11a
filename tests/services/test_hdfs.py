"""Every front door on a real HDFS, and how its addresses, blocks and permissions are handled."""

import getpass
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import accumulate

import pytest
from hdfs_native import AclEntry, Client

import mrfast
from benchmarks.hadoop.hdfs import write_configuration
from mrfast.cli.commands.streaming import command, job_of
from mrfast.io.filesystems.hdfs import HdfsWriter
from mrfast.io.reading import splits
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.records import Format
from mrfast.spark import SparkContext
from tests.services.support import BLOCK, names_in, random_lines, text_of
from tests.support import partitions_of, reported

TEXT = b"to be or\nnot to be\n"
COUNTS = ["be\t2", "not\t1", "or\t1", "to\t2"]


class WordCount(mrfast.Job):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)


def lines_in(store, folder):
    files = store.files(folder)
    del files["_SUCCESS"]
    return sorted(b"".join(files.values()).decode().replace('"', "").splitlines())


def with_dataset(source, target):
    mrfast.read_text(source).flat_map(str.split).frequencies().write_text(target)


def with_job(source, target):
    WordCount().apply(source).write_text(target)


def words_in(source):
    return mrfast.read_text(source).flat_map(str.split).map(lambda word: {"word": word}).to_frame()


def with_frame(source, target):
    words_in(source).write_parquet(table := f"{source}.table")
    counts = mrfast.read_parquet(table).group_by("word").agg(n=("word", "count"))
    counts.write_csv(target, delimiter="\t", header=False)


def with_sql(source, target):
    words_in(source).write_parquet(table := f"{source}.parquet")
    counts = mrfast.sql("SELECT word, count(*) FROM words GROUP BY word", words=table)
    counts.write_csv(target, delimiter="\t", header=False)


def with_hadoops_formats(source, target):
    ones = mrfast.read_text(source).flat_map(str.split).map(lambda word: (word, 1))
    ones.write_sequence_file(pairs := f"{source}.seq")
    rows = mrfast.read_sequence_file(pairs, partitions=5).to_frame({"word": str, "n": int})
    rows.write_orc(table := f"{source}.orc")
    counts = mrfast.read_orc(table).group_by("word").agg(n=("n", "sum"))
    counts.write_csv(target, delimiter="\t", header=False)


def with_spark_adapter(source, target):
    with SparkContext() as context:
        pairs = context.textFile(source).flatMap(str.split).map(lambda word: (word, 1))
        pairs.reduceByKey(int.__add__).map(lambda p: f"{p[0]}\t{p[1]}").saveAsTextFile(target)


def with_streaming(source, target):
    file_system = "/".join(source.split("/")[:3])
    flags = ["-fs", file_system, "-reducer", "aggregate", "-numReduceTasks", "2"]
    flags += ["-input", source.removeprefix(file_system)]
    flags += ["-output", target.removeprefix(file_system)]
    flags += ["-mapper", """awk '{for (n = 1; n <= NF; n++) print "LongValueSum:" $n "\t1"}'"""]
    job_of(command.make_context("streaming", flags).params).run()


def with_command_line(source, target):
    subprocess.run([sys.executable, "-m", "mrfast", "wordcount", source, "-o", target], check=True)


@pytest.mark.parametrize("door", [f for name, f in globals().items() if name.startswith("with_")])
def test_every_door_reads_and_writes(hdfs, default_engine, door):
    hdfs.put("in", TEXT)
    door(hdfs("in"), hdfs("out é%20"))
    assert lines_in(hdfs, "out é%20") == COUNTS
    assert not [name for name in names_in(hdfs) if name.startswith(".")]


def test_a_text_job_needs_neither_java_nor_pyarrow(hdfs):
    hdfs.put("in", TEXT)
    program = f"""
import sys, mrfast
with mrfast.Engine(workers=0):
    mrfast.read_text({hdfs("in")!r}).write_text({hdfs("out")!r})
assert not {{"pyarrow", "numpy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PATH": ""})
    assert hdfs.files("out")["part-00000"] == TEXT


@pytest.mark.parametrize("shift", [-2, -1, 0, 1, 2])
def test_lines_that_cross_the_edges_of_blocks(hdfs, default_engine, shift):
    """A CRLF and a letter of two bytes lie at each edge in turn, and one line spans a block."""
    lines = ["a" * (BLOCK - 3 + shift) + "é", "é" * BLOCK, "b" * (BLOCK - 4), "", "last"]
    hdfs.put("in", "\r\n".join(lines).encode())
    for partitions in (1, 2, 4, 9):
        assert mrfast.read_text(hdfs("in"), partitions=partitions).collect() == lines


@pytest.mark.parametrize("tasks", [2, 3, 5, 8, 13])
def test_splits_follow_blocks(hdfs, tasks):
    hdfs.put("in", bytes(size := 5 * BLOCK + BLOCK * 2 // 5))
    shares = splits.share_out(list_files([hdfs("in")]), [size], Format(Lines()), tasks, 0)
    cuts, edges = {share.start for share in shares}, set(range(0, size, BLOCK))
    assert len(shares) == tasks
    assert cuts <= edges if tasks <= 5 else cuts >= edges


def test_a_task_reads_the_lines_that_start_in_its_block(hdfs, default_engine):
    hdfs.put("in", text_of(lines := random_lines(3 * BLOCK - 100_000)))
    starts = accumulate((len(line) + 1 for line in lines[:-1]), initial=0)
    found = partitions_of(mrfast.read_text(hdfs("in"), partitions=3))
    assert list(map(len, found)) == list(Counter(start // BLOCK for start in starts).values())


@pytest.mark.parametrize("arrange", [list, sorted])
def test_a_sort_from_few_samples_has_even_parts(hdfs, default_engine, arrange):
    hdfs.put("in", text_of(arrange(lines := random_lines(10 * BLOCK))))
    parts = partitions_of(mrfast.read_text(hdfs("in")).sort(partitions=4))
    assert [line for part in parts for line in part] == sorted(lines)
    assert max(map(len, parts)) < 1.25 * len(lines) / 4


def test_hadoop_reads_what_is_written(hdfs, cluster, default_engine):
    """WebHDFS has a DataNode read the file with Hadoop's own client, which verifies checksums."""
    mrfast.parallelize(lines := random_lines(3 * BLOCK), 1).write_text(hdfs("out"))
    with cluster.web(f"webhdfs/v1{hdfs.root}/out/part-00000?op=OPEN") as content:
        assert content.read() == text_of(lines)


def test_every_part_is_closed_when_the_job_ends(hdfs, cluster, default_engine):
    mrfast.parallelize(range(40), 40).write_text(hdfs("out"))
    with cluster.web(f"fsck?ugi={getpass.getuser()}&path={hdfs.root}&openforwrite=1") as page:
        report = page.read().decode()
    assert re.search(r"Total files:\s+41\n", report) and "OPENFORWRITE" not in report
    assert lines_in(hdfs, "out") == sorted(map(str, range(40)))


def test_a_file_that_is_appended_to_is_read_as_it_was_listed(hdfs, cluster, inline_engine):
    hdfs.put("log", TEXT)
    (listed,) = list_files([hdfs("log")])
    with Client(cluster.uri).append(f"{hdfs.root}/log") as log:
        log.write(b"more\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mrfast.plan.sources.list_files", lambda names: [listed])
        assert mrfast.read_bytes(hdfs("log")).collect() == TEXT.splitlines()


def test_a_file_that_is_still_open_is_not_read_in_part(hdfs, cluster, inline_engine):
    with Client(cluster.uri).create(f"{hdfs.root}/log") as log:
        log.write(TEXT)
        log.hsync()
        with pytest.raises(mrfast.InputError, match="log is still open for writing"):
            mrfast.read_text(hdfs("log")).count()
    assert mrfast.read_text(hdfs("log")).count() == 2


@pytest.mark.parametrize("writer", ["write_parquet", "write_orc", "write_csv"])
def test_a_later_attempt_repeats_only_its_upload(hdfs, inline_engine, monkeypatch, writer):
    write, failures = HdfsWriter.write, iter(range(3))

    def failing(stream, data):
        if "/0." in stream._path and next(failures, None) is not None:
            raise ConnectionRefusedError
        return write(stream, data)

    monkeypatch.setattr(HdfsWriter, "write", failing)
    rows = {"line": random_lines(3 * BLOCK)}
    getattr(mrfast.from_arrow(rows).coalesce(1), writer)(hdfs("out"))
    assert reported("retries") == 1
    assert (
        getattr(mrfast, writer.replace("write", "read"))(hdfs("out")).to_arrow().to_pydict() == rows
    )


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(settings):
        write_configuration(tmp_path / "core-site.xml", settings)
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))

    return write


def test_the_ways_to_name_a_cluster(hdfs, cluster, default_engine, configure):
    configure(
        {
            "fs.defaultFS": "hdfs://lake",
            "dfs.ha.namenodes.lake": "down,up",
            "dfs.namenode.rpc-address.lake.down": "127.0.0.1:1",
            "dfs.namenode.rpc-address.lake.up": f"127.0.0.1:{cluster.port}",
            "fs.viewfs.mounttable.view.linkFallback": f"{cluster.uri}/",
        }
    )
    hdfs.put("in/a", TEXT)
    for number, name in enumerate(["hdfs:", "hdfs://", "hdfs://lake", "viewfs://view"]):
        lines = mrfast.read_text(f"{name}{hdfs.root}/./x/..//in/")
        lines.write_text(f"{name}{hdfs.root}/out{number}/")
        assert hdfs.files(f"out{number}")["part-00000"] == TEXT


def test_an_overlap_is_seen_under_another_name(hdfs, inline_engine):
    mrfast.parallelize("a").write_text(hdfs("out"))
    other_name = hdfs("x/../out").replace("127.0.0.1", "localhost")
    with pytest.raises(mrfast.OutputError, match="overlaps"):
        mrfast.read_text(hdfs("out")).write_text(other_name, overwrite=True)


def test_new_files_follow_the_clients_settings(hdfs, cluster, default_engine, configure):
    configure({"fs.permissions.umask-mode": "027", "dfs.replication": 2, "dfs.blocksize": "2m"})
    mrfast.parallelize("a").write_text(hdfs("new/out"))
    found = {i.path: i for i in Client(cluster.uri).list_status(hdfs.root, recursive=True)}
    assert {(i.isdir, i.permission) for i in found.values()} == {(True, 0o750), (False, 0o640)}
    part = found[f"{hdfs.root}/new/out/part-00000"]
    assert (part.replication, part.blocksize) == (2, 2 * BLOCK)


def test_a_replaced_output_keeps_its_permissions(hdfs, cluster, inline_engine):
    client, output = Client(cluster.uri), f"{hdfs.root}/out"
    paths = [output, f"{output}/a", f"{output}/a/part-00000"]

    def access():
        statuses = map(client.get_acl_status, paths)
        return [(s.group, s.permission, list(map(repr, s.entries))) for s in statuses]

    mrfast.parallelize("a").write_text(hdfs("out"), partition_by=str)
    for path, mode in zip(paths, (0o710, 0o700, 0o600), strict=True):
        client.set_permission(path, mode)
        client.set_owner(path, None, "staff")
    client.modify_acl_entries(output, [AclEntry("user", "access", "r-x", "auditor")])
    before = access()
    mrfast.parallelize("aa", 1).write_text(hdfs("out"), partition_by=str, overwrite=True)
    assert (access(), hdfs.files("out")["a/part-00000"]) == (before, b"a\na\n")


def test_a_user_who_owns_only_the_output(hdfs, cluster, default_engine, monkeypatch):
    client = Client(cluster.uri)
    for name in ("in/a", "in/.private/b", "private/c"):
        hdfs.put(name, TEXT)
    for name in ("in/.private", "private", "mine"):
        client.mkdirs(f"{hdfs.root}/{name}")
        client.set_permission(f"{hdfs.root}/{name}", 0o700)
    client.set_owner(f"{hdfs.root}/mine", "guest")
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")

    lines = mrfast.read_text(hdfs("i*"))
    for _ in range(2):
        lines.write_text(hdfs("mine"), overwrite=True)
    assert hdfs.files("mine") == {"_SUCCESS": b"", "part-00000": TEXT}
    with pytest.raises(mrfast.OutputError, match=r"Permission denied: user=guest[^\n]*$"):
        lines.write_text(hdfs("out"))
    with pytest.raises(mrfast.InputError, match="Permission denied: user=guest"):
        mrfast.read_text(hdfs("*")).count()
    assert names_in(hdfs) == ["in", "mine", "private"]


@pytest.mark.parametrize(
    ("output", "words"),
    [("file", "not a job's output folder"), ("file/out", "not a directory"), ("a:b", "a:b")],
)
def test_an_impossible_output_fails_before_any_work(hdfs, inline_engine, output, words):
    hdfs.put("file", TEXT)
    with pytest.raises(mrfast.OutputError, match=words):
        mrfast.parallelize([0]).map(lambda n: 1 / n).write_text(hdfs(output), overwrite=True)
    assert names_in(hdfs) == ["file"]


def test_a_namenode_that_is_not_there_is_named(inline_engine, monkeypatch):
    monkeypatch.setattr("mrfast.io.filesystems.remote.READ_PATIENCE", 0.1)
    with pytest.raises(mrfast.InputError, match=r"hdfs://127\.0\.0\.1:1/in.*refused"):
        mrfast.read_text("hdfs://127.0.0.1:1/in").count()
