"""One HDFS of three DataNodes and one MinIO for all these tests, each started on first use.

The tests are collected only inside the network namespace that `benchmarks.loopback` makes.
"""

import os
import socket
import subprocess
from contextlib import suppress
from itertools import count
from urllib.request import ProxyHandler, build_opener

import pytest
from hdfs_native.fsspec import HdfsFileSystem
from pyarrow import fs

from benchmarks import loopback
from benchmarks.hadoop import hdfs as servers
from tests.remote.conftest import KEY, SECRET, Server, Store, dummy_credentials, s3  # noqa: F401
from tests.services.support import BLOCK
from tests.support import wait_until

if not loopback.is_isolated():
    collect_ignore_glob = ["test_*.py"]

QUICK = {
    "dfs.blocksize": BLOCK,
    # A DataNode counts as dead after 11 seconds, and not after 10 minutes.
    "dfs.heartbeat.interval": 1,
    "dfs.namenode.heartbeat.recheck-interval": 500,
    # On a busy machine, the NameNode would otherwise pass over DataNodes for their load.
    "dfs.namenode.redundancy.considerLoad": "false",
    # Shorter pauses and timeouts, for WebHDFS and for pipelines that have lost a DataNode.
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 5,
    "dfs.client.block.write.locateFollowingBlock.retries": 14,
    "dfs.client.socket-timeout": 15_000,
    "dfs.datanode.xceiver.stop.timeout.millis": 5000,
    # No background work: the disks need not be synced, and damage is not to be repaired.
    "dfs.namenode.edits.noeditlogchannelflush": "true",
    "dfs.block.scanner.volume.bytes.per.second": 0,
}
SMALL_JVM = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

_folders = count()


@pytest.fixture(scope="session")
def hdfs_servers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HADOOP_")]:
            patch.delenv(name)
        with servers.running(tmp_path_factory.mktemp("hdfs"), 3, QUICK, SMALL_JVM) as started:
            yield started


@pytest.fixture
def cluster(hdfs_servers):
    """The HDFS servers, all running, whatever earlier tests did to them."""
    hdfs_servers.start()
    return hdfs_servers


@pytest.fixture
def hdfs(cluster):
    """An empty folder on HDFS, as a `Store`. Its `put` writes with Hadoop's own client."""
    theirs = HdfsFileSystem("127.0.0.1", cluster.port)
    theirs.makedirs(root := f"/test{next(_folders)}")
    store = Store(fs.PyFileSystem(fs.FSSpecHandler(theirs)), root, lambda path: cluster.uri + path)
    store.put = lambda name, content: cluster.upload(f"{root}/{name}", content)
    return store


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """MinIO, which takes the place of moto behind the `s3` fixture."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"127.0.0.1:{probe.getsockname()[1]}"
    home = tmp_path_factory.mktemp("minio")
    settings = {
        "HOME": str(home),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CI_CD": "on",  # It may then use the system's own disk.
    }

    def is_ready():
        assert minio.poll() is None, "MinIO has ended"
        with suppress(OSError):
            url = f"http://{endpoint}/minio/health/cluster"
            return build_opener(ProxyHandler({})).open(url, timeout=60).status == 200

    command = ["minio", "server", "--quiet", "--address", endpoint, home / "data"]
    with dummy_credentials(), subprocess.Popen(command, env=os.environ | settings) as minio:
        try:
            wait_until(is_ready, patience=120)
            yield Server(endpoint, [], [])
        finally:
            minio.kill()


@pytest.fixture(params=["hdfs", "s3"])
def store(request):
    return request.getfixturevalue(request.param)
