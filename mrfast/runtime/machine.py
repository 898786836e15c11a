"""Finds the CPUs, memory and temporary space of this machine or container."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MOUNTS = Path("/proc/self/mounts")


def cpu_count() -> int:
    """Returns how many CPUs this process may use, given its affinity and its cgroups."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [allowed or 1]
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or [
            *_numbers(folder / "cpu.cfs_quota_us"),
            *_numbers(folder / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def memory_size() -> int:
    """Returns the machine's memory in bytes, or a cgroup's limit if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders("memory"):
        # Past memory.high a process is not killed, but it is slowed to a crawl.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    return min(limits)


def temp_dir() -> str:
    """Returns a temporary folder. RAM disks come last, since spilling to them frees nothing."""
    candidates = [os.environ.get("TMPDIR"), "/tmp", "/var/tmp", os.path.expanduser("~"), "."]
    usable = [c for c in candidates if c and os.path.isdir(c) and os.access(c, os.W_OK | os.X_OK)]
    return os.path.abspath(min(usable, key=_is_in_memory, default="/tmp"))


def reset_peak_memory() -> None:
    """Makes `peak_memory` count from now, where the system allows it."""
    with suppress(OSError), open("/proc/self/clear_refs", "wb", buffering=0) as control:
        control.write(b"5")


def peak_memory() -> int:
    """Returns this process's largest resident size, or 0 where the system does not tell."""
    for line in _text(Path("/proc/self/status")).splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024
    return 0


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yields our control group's folder and those above it, for cgroups v1 or v2."""
    for line in _text(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / folder for folder in (own, *own.parents))


def _is_in_memory(folder: str) -> bool:
    kinds = {fields[1]: fields[2] for fields in map(str.split, _text(MOUNTS).splitlines())}
    path = Path(folder).resolve()
    mount = next((str(above) for above in (path, *path.parents) if str(above) in kinds), "")
    return kinds.get(mount) in ("tmpfs", "ramfs")


def _numbers(path: Path) -> list[int]:
    """Returns the numbers in a file, without "max" and -1, which mean that there is no limit."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
