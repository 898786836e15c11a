"""Connects to Ray, and keeps track of the nodes that are fit to run tasks."""

import logging
import os
import socket
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import mrfast
from mrfast.errors import ClusterError, InputError, MrfastError, OutputError
from mrfast.runtime.settings import hash_seed

_CONNECT_SECONDS = 10
_HEAD_BYTES = 4096
_connected_to: list[str] = []


class Node(NamedTuple):
    id: str
    name: str
    cpus: int
    memory: int
    store_bytes: int


class SharedPath(NamedTuple):
    """A file or folder as the driver sees it, which every node must see too."""

    path: str
    size: int
    head: int | None
    """A checksum of a file's first bytes, or None for a folder to write in."""
    name: str

    @classmethod
    def input(cls, name: str, path: str, size: int) -> "SharedPath":
        return cls(path, size, _head(path, size), name)

    @classmethod
    def output(cls, name: str, folder: str) -> "SharedPath":
        return cls(folder, 0, None, name)

    def is_here(self) -> bool:
        if self.head is None:
            return os.access(self.path, os.W_OK)
        with suppress(OSError):
            # A log may have grown since it was listed.
            long_enough = os.path.getsize(self.path) >= self.size
            return long_enough and _head(self.path, self.size) == self.head
        return False

    def error(self, node: Node) -> MrfastError:
        advice = "on a cluster, use a URI or a mount that all nodes share"
        if self.head is None:
            return OutputError(f"{node.name} cannot write to the output {self.name!r}; {advice}")
        return InputError(
            f"the input {self.name!r} is missing or different on {node.name}; {advice}"
        )


class Nodes:
    """The living nodes that have CPUs. None is listed before it has been examined."""

    def __init__(self, address: str) -> None:
        _connect(address)
        self.alive: dict[str, Node] = {}
        self.dead: set[str] = set()
        self.shared: list[SharedPath] = []
        """What the running job needs, and so what a node that joins it must see."""

    def refresh(self) -> None:
        entries = ray.nodes()  # type: ignore[no-untyped-call]
        self.dead = {entry["NodeID"] for entry in entries if not entry["Alive"]}
        self.alive = {id: node for id, node in self.alive.items() if id not in self.dead}
        living = (_node(entry) for entry in entries if entry["Alive"])
        joined = [node for node in living if node.cpus and node.id not in self.alive]
        for node, found in _ask(joined, _version_probe()):
            if found != f"mrfast {mrfast.__version__}":
                raise ClusterError(
                    f"{node.name} has {found}; install mrfast {mrfast.__version__} on every node"
                )
            self._check([node], self.shared)
            self.alive[node.id] = node

    def require(self, paths: Iterable[SharedPath]) -> None:
        known = set(self.shared)
        fresh = [path for path in paths if path not in known]
        self._check(list(self.alive.values()), fresh)
        self.shared += fresh

    def _check(self, nodes: Sequence[Node], paths: Sequence[SharedPath]) -> None:
        for node, unseen in _ask(nodes if paths else [], _REMOTE_FIRST_UNSEEN, paths):
            if unseen:
                raise unseen.error(node)


def on_node(node: str) -> dict[str, Any]:
    """Ray's options for a task. It is never retried by Ray, since the scheduler does that."""
    return {
        "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False),
        "runtime_env": {"env_vars": {"PYTHONHASHSEED": hash_seed()}},
        "max_retries": 0,
    }


def _connect(address: str) -> None:
    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in ("auto", current, *_connected_to):
            raise ClusterError(f"this process is connected to Ray at {current}, not at {address}")
        return
    target = (address == "auto" and os.environ.get("RAY_ADDRESS")) or address
    host, _, port = target.rpartition(":")
    # Given "local", Ray would start a cluster. Its ray:// client cannot stream a task's results.
    if target != "auto" and not (
        host and port.isdecimal() and int(port) < 2**16 and "/" not in host
    ):
        raise ClusterError(f"cluster must be 'auto' or a Ray head's HOST:PORT, not {target!r}")
    try:
        if host:  # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(target, logging_level=logging.ERROR)
    except (OSError, RayError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise ClusterError(
            f"cannot connect to the Ray cluster {target!r}: {reason}; "
            "run this on one of its nodes, after `ray start`"
        ) from error
    _connected_to[:] = [address]


def _node(entry: dict[str, Any]) -> Node:
    name = f"node {entry['NodeManagerHostname']} ({entry['NodeName']}, {entry['NodeID'][:8]})"
    amounts = (entry["Resources"].get(kind, 0) for kind in ("CPU", "memory", "object_store_memory"))
    return Node(entry["NodeID"], name, *map(int, amounts))


def _ask(nodes: Sequence[Node], function: Any, *arguments: object) -> list[tuple[Node, Any]]:
    """Each node's answer. One that dies meanwhile gives none."""
    asked = [function.options(num_cpus=0, **on_node(n.id)).remote(*arguments) for n in nodes]
    answers = []
    for node, answer in zip(nodes, asked, strict=True):
        try:
            answers.append((node, ray.get(answer)))
        except (RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
            reason = str(error).strip().splitlines()[-1]
            raise ClusterError(f"{node.name} cannot run tasks: {reason}") from error
        except RayError:
            continue
    return answers


def _version_probe() -> Any:
    # Nested, so that it travels by value and needs no mrfast where it runs.
    def installed() -> str:
        try:
            import mrfast
        except Exception as error:
            return f"no working mrfast ({error})"
        return f"mrfast {getattr(mrfast, '__version__', 'of no known version')}"

    return ray.remote(installed)


def _first_unseen(paths: Sequence[SharedPath]) -> SharedPath | None:
    return next((path for path in paths if not path.is_here()), None)


def _head(path: str, size: int) -> int:
    with open(path, "rb") as file:
        return zlib.crc32(file.read(min(size, _HEAD_BYTES)))


_REMOTE_FIRST_UNSEEN = ray.remote(_first_unseen)
