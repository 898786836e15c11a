"""Connects to Ray, and keeps track of the nodes that are fit to run tasks."""

import logging
import os
import socket
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import mrfast
from mrfast.errors import ClusterError, InputError, MrfastError, OutputError
from mrfast.runtime.settings import hash_seed

_CONNECT_SECONDS = 10
_PROBE_SECONDS = 60
_HEAD_BYTES = 4096
_log = logging.getLogger("mrfast")
_connected_to: list[str] = []


class ClusterNode(NamedTuple):
    """A node and the resources that it offers."""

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
        """Whether the node on which this runs sees the same file, or can write in the folder."""
        if self.head is None:
            return os.access(self.path, os.W_OK)
        with suppress(OSError):
            # A log may have grown since it was listed.
            long_enough = os.path.getsize(self.path) >= self.size
            return long_enough and _head(self.path, self.size) == self.head
        return False

    def error(self, node: ClusterNode) -> MrfastError:
        """Returns the error for a node that does not see the path."""
        advice = "on a cluster, use a URI or a mount that all nodes share"
        if self.head is None:
            return OutputError(f"{node.name} cannot write to the output {self.name!r}; {advice}")
        return InputError(
            f"the input {self.name!r} is missing or different on {node.name}; {advice}"
        )


class Probe(NamedTuple):
    """A small task that asks one node a question."""

    node: ClusterNode
    ref: Any
    deadline: float

    @classmethod
    def send(cls, node: ClusterNode, function: Any, *arguments: object) -> "Probe":
        ref = function.options(num_cpus=0, **on_node(node.id)).remote(*arguments)
        return cls(node, ref, time.monotonic() + _PROBE_SECONDS)

    def is_over(self) -> bool:
        """Whether `answer` would return or raise at once."""
        return time.monotonic() > self.deadline or bool(ray.wait([self.ref], timeout=0)[0])

    def answer(self) -> Any:
        """Waits for the answer. Raises NoAnswerError if the node has hung or died."""
        try:
            return ray.get(self.ref, timeout=max(0.0, self.deadline - time.monotonic()))
        except GetTimeoutError:
            ray.cancel(self.ref, force=True)
            raise NoAnswerError(f"{self.node.name} did not answer in {_PROBE_SECONDS} s") from None
        except (RayTaskError, RuntimeEnvSetupError) as error:
            reason = str(error).strip().splitlines()[-1]
            raise ClusterError(f"{self.node.name} cannot run tasks: {reason}") from error
        except RayError as error:
            raise NoAnswerError(f"{self.node.name} was lost ({type(error).__name__})") from None


class NoAnswerError(ClusterError):
    """A node has hung or died while it was being examined."""


class ClusterNodes:
    """The living nodes that have CPUs and are fit to run the current job.

    An unfit node that is there when the engine starts is an error, since the user can mend it
    before any work is done. One that joins later is passed over, and so is one that is silent.
    """

    def __init__(self, address: str) -> None:
        _connect(address)
        self.alive: dict[str, ClusterNode] = {}
        self.dead: set[str] = set()
        self.passed_over: dict[str, str] = {}
        """The reason for each node that the current job does not use."""
        self._shared: list[SharedPath] = []
        self._probes: dict[str, Probe] = {}
        self._warnings: set[str] = set()
        self._find_nodes()
        self._admit(list(self._probes.values()), tolerated=NoAnswerError)

    def begin_job(self) -> None:
        """Examines the nodes that are not in use again, in case they have been mended."""
        self._shared.clear()
        # A node that was unfit before must not hold up every job: `refresh` collects its answer.
        suspects, self.passed_over = self.passed_over.keys() | self._probes.keys(), {}
        self._find_nodes()
        self._admit([p for id, p in self._probes.items() if id not in suspects or not self.alive])

    def refresh(self) -> None:
        """Notes which nodes have died or joined, without waiting for any to start a worker."""
        self._find_nodes()
        self._admit([probe for probe in self._probes.values() if probe.is_over()])

    def require(self, paths: Iterable[SharedPath]) -> None:
        """Raises unless every node in use sees these paths. Nodes that join must see them too."""
        known = set(self._shared)
        if not (fresh := [path for path in paths if path not in known]):
            return
        for probe in [Probe.send(n, _REMOTE_FIRST_UNSEEN, fresh) for n in self.alive.values()]:
            try:
                _check_paths(probe)
            except NoAnswerError as error:
                self._pass_over(probe.node, error)
        self._shared += fresh

    def none_left(self) -> ClusterError:
        """Returns the error for a cluster in which no node can run tasks."""
        reasons = "".join(f"; {reason}" for reason in list(self.passed_over.values())[:3])
        return ClusterError(f"the Ray cluster has no node with a CPU that can run tasks{reasons}")

    def _find_nodes(self) -> None:
        """Drops the dead nodes, and asks each new one which mrfast it has."""
        entries = ray.nodes()  # type: ignore[no-untyped-call]
        self.dead = {entry["NodeID"] for entry in entries if not entry["Alive"]}
        self.alive = {id: node for id, node in self.alive.items() if id not in self.dead}
        known = self.alive.keys() | self.passed_over.keys() | self._probes.keys()
        for node in (_node(entry) for entry in entries if entry["Alive"]):
            if node.cpus and node.id not in known:
                self._probes[node.id] = Probe.send(node, _version_probe())

    def _admit(self, probes: list[Probe], tolerated: type[MrfastError] = MrfastError) -> None:
        """Starts using the nodes that pass their probes. A `tolerated` error only skips a node."""
        for probe in probes:
            node = self._probes.pop(probe.node.id).node
            try:
                _check_version(probe)
                if self._shared:
                    _check_paths(Probe.send(node, _REMOTE_FIRST_UNSEEN, self._shared))
            except tolerated as error:
                self._pass_over(node, error)
            else:
                self.alive[node.id] = node

    def _pass_over(self, node: ClusterNode, error: MrfastError) -> None:
        self.alive.pop(node.id, None)
        reason = self.passed_over[node.id] = str(error)
        if reason not in self._warnings:
            self._warnings.add(reason)
            _log.warning("mrfast is passing over a node: %s", reason)


def _check_version(probe: Probe) -> None:
    if (found := probe.answer()) != f"mrfast {mrfast.__version__}":
        raise ClusterError(
            f"{probe.node.name} has {found}; install mrfast {mrfast.__version__} on every node"
        )


def _check_paths(probe: Probe) -> None:
    if unseen := probe.answer():
        raise unseen.error(probe.node)


def on_node(node: str) -> dict[str, Any]:
    """Returns Ray's options for a task on that node. Retries are left to our scheduler."""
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


def _node(entry: dict[str, Any]) -> ClusterNode:
    name = f"node {entry['NodeManagerHostname']} ({entry['NodeName']}, {entry['NodeID'][:8]})"
    amounts = (entry["Resources"].get(kind, 0) for kind in ("CPU", "memory", "object_store_memory"))
    return ClusterNode(entry["NodeID"], name, *map(int, amounts))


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
