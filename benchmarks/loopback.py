"""A Ray cluster of several nodes that cannot talk to anything but this machine.

Left alone, a Ray head listens on every interface and asks cloud metadata addresses who hosts it.
The tests and the benchmarks start theirs here, and only inside a network namespace that has
nothing but loopback. To run a command in one:

    python -m benchmarks.loopback COMMAND...
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

HOW = "Ray is started only under `python -m benchmarks.loopback COMMAND...`"

_INSIDE = "--inside"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def is_isolated() -> bool:
    """Whether this process is in a namespace that `main` has made."""
    if sys.platform != "linux":
        return False
    return os.environ.get("MRFAST_LOOPBACK") == os.readlink("/proc/self/ns/net")


@contextmanager
def cluster(nodes: int, system_config: dict[str, Any] | None = None, **node: Any) -> Iterator[Any]:
    """Yield a `ray.cluster_utils.Cluster`: a head that runs no tasks, and nodes of one CPU."""
    if not is_isolated():
        raise RuntimeError(HOW)
    # Directly in /tmp, since the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        with mock.patch.dict(os.environ, HOME=home, RAY_TMPDIR=home):
            import ray
            from ray.cluster_utils import Cluster

            started = Cluster(shutdown_at_exit=False)
            try:
                # Ray's workers would otherwise give way to any other process on the machine.
                config = {"worker_niceness": 0, **(system_config or {})}
                started.add_node(
                    num_cpus=0, include_dashboard=False, no_monitor=True, _system_config=config
                )
                for _ in range(nodes):
                    started.add_node(num_cpus=1, **node)
                yield started
            finally:
                ray.shutdown()
                for member in started.list_all_nodes()[::-1]:
                    started.remove_node(member, allow_graceful=False)
                started.shutdown()


def enter(command: list[str]) -> int:
    """With processes of its own too, the namespace takes whatever Ray leaves behind with it."""
    options = ["--net", "--pid", "--mount-proc", "--kill-child"]
    as_root = ["--map-root-user"] if os.geteuid() else []
    inside = [sys.executable, "-P", __file__, _INSIDE, os.readlink("/proc/self/ns/net"), *command]
    # unshare ignores SIGTERM, but `call` kills it if we exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    return subprocess.call(["unshare", *options, *as_root, *inside])


def run_inside(outside: str, *command: str) -> int:
    if (namespace := os.readlink("/proc/self/ns/net")) == outside:
        sys.exit("unshare made no network namespace")
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    # Set before anything can import Ray, which reads them once.
    os.environ.update(
        MRFAST_LOOPBACK=namespace,
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    os.environ.pop("RAY_ADDRESS", None)
    child = subprocess.Popen(command)
    while (ended := os.wait())[0] != child.pid:
        pass  # As process 1, this one inherits the orphans.
    return os.waitstatus_to_exitcode(ended[1])


def main(arguments: list[str]) -> int:
    if not arguments:
        sys.exit(__doc__)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command to deal with.
    return run_inside(*arguments[1:]) if arguments[0] == _INSIDE else enter(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
