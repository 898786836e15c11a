"""Jobs while HDFS's servers are killed with SIGKILL, or its disks go bad."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import mrfast
from benchmarks.hadoop.hdfs import NAMENODE
from mrfast.io.writing.hdfs_commit import HdfsOutput
from tests.services.support import BLOCK, midway, names_in, random_lines, text_of
from tests.support import reported

LINES = random_lines(24 * BLOCK)
TEXT = text_of(LINES)
OUTPUT = {"_SUCCESS": b"", "part-00000": TEXT}


@pytest.fixture(autouse=True)
def brief_backoff():
    """Unlike other tests, these wait as long between attempts as users' jobs do."""


def test_a_datanode_is_killed_during_a_read(hdfs, cluster, default_engine, tmp_path):
    hdfs.put("in", TEXT)
    with midway(tmp_path, 1000, lambda: cluster.kill(cluster.datanodes[0])) as pausing:
        assert mrfast.read_text(hdfs("in"), partitions=1).map_partitions(pausing).collect() == LINES
    assert reported("retries") == 0


def test_a_datanode_is_killed_during_a_write(hdfs, cluster, default_engine, tmp_path):
    """For some seconds more, the NameNode places every new block on the dead DataNode too."""
    with midway(tmp_path, len(LINES) // 7, lambda: cluster.kill(cluster.datanodes[1])) as pausing:
        mrfast.parallelize(LINES, 1).map_partitions(pausing).write_text(hdfs("out"))
    assert names_in(hdfs) == ["out"]
    assert hdfs.files("out") == OUTPUT


def restart_namenode(cluster):
    """Kills the NameNode, and returns the thread that starts it again."""
    cluster.kill(NAMENODE)
    (starting := threading.Thread(target=cluster.start)).start()
    return starting


def test_the_namenode_restarts_while_a_task_reads_and_writes(
    hdfs, cluster, default_engine, tmp_path
):
    hdfs.put("in", TEXT)
    restarts = []
    try:
        with midway(tmp_path, 20_000, lambda: restarts.append(restart_namenode(cluster))) as pause:
            mrfast.read_text(hdfs("in"), partitions=1).map_partitions(pause).write_text(hdfs("out"))
    finally:
        restarts[0].join()
    assert names_in(hdfs) == ["in", "out"]
    assert hdfs.files("out") == OUTPUT


def test_the_namenode_restarts_during_the_commit(hdfs, cluster, inline_engine, monkeypatch):
    mrfast.parallelize("a").write_text(hdfs("out"))
    swap, restarts = HdfsOutput._swap, []

    def interrupted(*arguments):
        restarts.append(restart_namenode(cluster))
        return swap(*arguments)

    monkeypatch.setattr(HdfsOutput, "_swap", interrupted)
    try:
        mrfast.parallelize("b").write_text(hdfs("out"), overwrite=True)
    finally:
        restarts[0].join()
    assert names_in(hdfs) == ["out"]
    assert hdfs.files("out") == {"_SUCCESS": b"", "part-00000": b"b\n"}


def files_holding(content, top):
    for folder, _, names in os.walk(top):
        for path in (Path(folder, name) for name in names):
            with suppress(FileNotFoundError):  # DataNodes move and delete other blocks meanwhile.
                if path.stat().st_size == len(content) and path.read_bytes() == content:
                    yield path


def test_damaged_replicas_are_passed_over_until_none_is_left(
    hdfs, cluster, inline_engine, monkeypatch
):
    monkeypatch.setattr("mrfast.io.filesystems.remote.READ_PATIENCE", 0)
    monkeypatch.setattr("mrfast.runtime.scheduler.BACKOFF_SECONDS", (0, 0, 0))
    hdfs.put("in", text := text_of(lines := random_lines(BLOCK // 2, seed=1)))
    replicas = list(files_holding(text, cluster.home))
    assert len(replicas) == 3
    for replica in replicas:
        assert mrfast.read_text(hdfs("in")).collect() == lines
        replica.write_bytes(text[:100_000] + b"?" + text[100_001:])
    with pytest.raises(mrfast.TaskError, match="no DataNode can serve") as raised:
        mrfast.read_text(hdfs("in")).collect()
    assert hdfs("in") in str(raised.value)
