"""A real HDFS on loopback. The NameNode and each DataNode is a process, so each can be killed."""

import getpass
import json
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

from benchmarks import loopback
from benchmarks.hadoop import jars
from benchmarks.harness.case import Unavailable

NAMENODE = "namenode"
_CLASSES = "org.apache.hadoop.hdfs.server"
_START_SECONDS = 180


class Hdfs:
    """One cluster, which keeps its configuration, data and logs in `home`."""

    def __init__(
        self, home: Path, datanodes: int, settings: Mapping[str, object], java: list[str]
    ) -> None:
        self.home = home
        self.datanodes = [f"datanode{number}" for number in range(datanodes)]
        self.port, self._web_port, *ports = _free_ports(2 + datanodes)
        self.uri = f"hdfs://127.0.0.1:{self.port}"
        self._data_ports = dict(zip(self.datanodes, ports, strict=True))
        self._java = jars.java(*java, first=home, servers=True)
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        common = {
            "fs.defaultFS": self.uri,
            "hadoop.tmp.dir": home,
            "dfs.namenode.http-address": f"127.0.0.1:{self._web_port}",
            "dfs.namenode.safemode.extension": 0,
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.datanode.ipc.address": "127.0.0.1:0",
            "dfs.datanode.http.address": "127.0.0.1:0",
            "dfs.replication": datanodes,
        }
        for name in ("core-site.xml", "hdfs-site.xml"):
            write_configuration(home / name, common | dict(settings))

    def format(self) -> None:
        """Creates the NameNode's empty file system."""
        if self._launch(NAMENODE, "-format", "-nonInteractive").wait():
            raise RuntimeError(f"HDFS could not be formatted:\n{self._log(NAMENODE)}")

    def start(self) -> None:
        """Starts every server that is not running, and waits until files can be written."""
        deadline = time.monotonic() + _START_SECONDS
        if NAMENODE in self._running:  # It is to tell a restarted DataNode from the killed one.
            self._wait_for_deaths()
        for name in {NAMENODE, *self.datanodes}.difference(self._running):
            self._running[name] = self._launch(name)
        while not self._is_ready():
            for name, server in self._running.items():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the {name} did not start:\n{self._log(name)}")
            time.sleep(0.1)

    def kill(self, name: str) -> None:
        """Ends a server with SIGKILL."""
        server = self._running.pop(name)
        server.kill()
        server.wait()

    def _wait_for_deaths(self) -> None:
        """Waits until the NameNode has noticed that the killed DataNodes are gone."""
        deadline = time.monotonic() + _START_SECONDS
        while self._state()[1].difference(self._running):
            assert time.monotonic() < deadline, "the NameNode takes a dead DataNode for alive"
            time.sleep(0.1)

    def close(self) -> None:
        for name in list(self._running):
            self.kill(name)

    def web(self, path: str, method: str = "GET") -> Any:
        """Opens one of the NameNode's pages, such as its metrics or WebHDFS."""
        return _open(Request(f"http://127.0.0.1:{self._web_port}/{path}", method=method))

    def upload(self, path: str, content: bytes) -> None:
        """Writes a file through WebHDFS, and so with Hadoop's own client."""
        page = f"webhdfs/v1{quote(path)}?op=CREATE&overwrite=true&noredirect=true"
        with self.web(f"{page}&user.name={getpass.getuser()}", "PUT") as answer:
            datanode = json.load(answer)["Location"]
        _open(Request(datanode, content, method="PUT")).close()

    def _launch(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        command = [f"{_CLASSES}.namenode.NameNode"]
        if name != NAMENODE:
            command = [
                f"{_CLASSES}.datanode.DataNode",
                f"-Ddfs.datanode.data.dir={self.home / name}",
                f"-Ddfs.datanode.address=127.0.0.1:{self._data_ports[name]}",
            ]
        with open(self.home / f"{name}.log", "ab") as log:
            return subprocess.Popen(
                [*self._java, *command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _is_ready(self) -> bool:
        # Any of these means that the NameNode is still starting.
        with suppress(OSError, ValueError, KeyError, HTTPException):
            return self._state() == (False, set(self.datanodes))
        return False

    def _state(self) -> tuple[bool, set[str]]:
        """Returns whether the NameNode is in safe mode, and the DataNodes that offer it room."""
        with self.web("jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo") as page:
            (info,) = json.load(page)["beans"]
        nodes = json.loads(info["LiveNodes"]).values()
        live = {int(node["xferaddr"].rpartition(":")[2]) for node in nodes if node["capacity"]}
        return bool(info["Safemode"]), {name for name, at in self._data_ports.items() if at in live}

    def _log(self, name: str) -> str:
        return (self.home / f"{name}.log").read_text(errors="replace")[-4000:]


@contextmanager
def running(
    home: Path, datanodes: int, settings: Mapping[str, object], java: list[str]
) -> Iterator[Hdfs]:
    """Yields a new, empty cluster. `java` has the options of the servers' JVMs."""
    if not loopback.is_isolated():  # Its servers ask no one who they are.
        raise Unavailable("HDFS is started only under `python -m benchmarks.loopback COMMAND...`")
    cluster = Hdfs(home, datanodes, settings, java)
    try:
        cluster.format()
        cluster.start()
        yield cluster
    finally:
        cluster.close()


def write_configuration(path: Path, settings: Mapping[str, object]) -> None:
    """Writes one of Hadoop's XML files."""
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.ElementTree(root).write(path)


def _open(request: Request) -> Any:
    return build_opener(ProxyHandler({})).open(request, timeout=120)


def _free_ports(count: int) -> list[int]:
    """Returns unused ports below those that the kernel hands out, so a restart finds them free."""
    ports = []
    for port in range(20_000, 30_000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.append(port)
        if len(ports) == count:
            break
    return ports
