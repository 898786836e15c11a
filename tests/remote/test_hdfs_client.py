"""The parts of the HDFS client that need no server. tests/services has the rest."""

import errno
import io
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchmarks.hadoop.hdfs import write_configuration
from mrfast.io.filesystems import hdfs
from mrfast.io.filesystems.backoff import is_transient
from mrfast.io.filesystems.hadoop_settings import site_settings
from mrfast.io.filesystems.locations import locate


@pytest.fixture(autouse=True)
def conf(tmp_path, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    (folder := tmp_path / "etc/hadoop").mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    ("uri", "url"),
    [
        ("hdfs://namenode/x", "hdfs://namenode:8020"),
        ("hdfs://namenode:9000/x", "hdfs://namenode:9000"),
        ("hdfs://lake/x", "hdfs://lake"),
        ("hdfs://pond/x", "hdfs://shore:1"),
        ("hdfs:/x", "hdfs://lake"),
        ("viewfs://view/x", "viewfs://view"),
    ],
)
def test_addresses_are_completed(conf, uri, url):
    write_configuration(conf / "core-site.xml", {"fs.defaultFS": " hdfs://lake/\n"})
    services = {"dfs.ha.namenodes.lake": "a,b", "dfs.namenode.rpc-address.pond": "shore:1"}
    write_configuration(conf / "hdfs-site.xml", services)
    assert (locate(uri).filesystem.url, locate(uri).path) == (url, "/x")


def test_no_default_file_system():
    with pytest.raises(ValueError, match="names no NameNode"):
        locate("hdfs:///x")


def test_included_settings_count(conf):
    write_configuration(conf / "more.xml", {"fs.permissions.umask-mode": "077"})
    include = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>'
    (conf / "core-site.xml").write_text(f"<configuration>{include}</configuration>")
    assert site_settings() == {"fs.permissions.umask-mode": "077"}


@pytest.mark.parametrize(
    ("uri", "is_installed", "given"),
    [
        ("hdfs://namenode:1/x", False, "hdfs://namenode:1/"),
        ("hdfs://me@namenode:1/x", True, "hdfs://me@namenode:1/"),
        ("hdfs://namenode:1/x?replication=1", True, "hdfs://namenode:1/?replication=1"),
    ],
)
def test_libhdfs_takes_what_hdfs_native_cannot(monkeypatch, uri, is_installed, given):
    monkeypatch.setattr("pyarrow.fs.FileSystem", SimpleNamespace(from_uri=lambda uri: (uri, "/")))
    if not is_installed:
        monkeypatch.setitem(sys.modules, "hdfs_native", None)
    assert (locate(uri).filesystem, locate(uri).path) == (given, "/x")


@pytest.mark.parametrize(
    ("exception", "number", "transient"),
    [
        ("security.AccessControlException", errno.EACCES, False),
        ("hdfs.protocol.DSQuotaExceededException", errno.EDQUOT, False),
        ("hdfs.server.namenode.SafeModeException", errno.EAGAIN, True),
        ("fs.InvalidPathException", errno.EINVAL, False),
    ],
)
def test_a_servers_exception_becomes_an_os_error(exception, number, transient):
    text = rf'RPCError("org.apache.hadoop.{exception}", "inode=\"/SASL\"\n\tat StandbyException")'
    with pytest.raises(OSError) as raised, hdfs._as_os_errors():
        raise RuntimeError(text)
    error = raised.value
    assert (error.errno, is_transient(error)) == (number, transient)
    assert error.strerror == 'inode="/SASL"'


@pytest.mark.parametrize(("readable", "closes"), [(b"four", True), (b"four", False), (b"", True)])
def test_a_file_is_closed_early_only_if_all_its_blocks_are_complete(readable, closes):
    looked, asked = threading.Event(), []

    class Failing(io.RawIOBase):
        write = staticmethod(len)

        def close(self):
            looked.wait(30)
            raise RuntimeError('DataTransferError("All nodes failed for write")')

    client = SimpleNamespace(
        read=lambda path: looked.set() or readable,
        recover_lease=lambda path: asked.append(path) or closes,
    )
    outcome = nullcontext() if readable and closes else pytest.raises(OSError, match="All nodes")
    with outcome, hdfs.HdfsWriter(Failing(), client, "/a") as writer:
        writer.write(b"four")
    assert asked == (["/a"] if readable else [])
