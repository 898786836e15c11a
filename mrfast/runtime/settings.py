"""An engine's settings: from arguments, else from the environment, else from the machine."""

import os
import re
from dataclasses import dataclass, replace

from mrfast.context import GB, MB, Tuning
from mrfast.runtime import machine

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
_LEAST_MEMORY = 1 * MB
_MEMORY_PER_DEFAULT_WORKER = 128 * MB
# A batch has 32-bit offsets, and larger tables and sorts are no faster.
_LARGEST_TASK_MEMORY = 1 * GB

INHERITED_ENVIRON = dict(os.environ)
"""The environment when mrfast was imported, to tell which variables the program has set."""


@dataclass(frozen=True)
class ClusterSettings:
    """The settings of a cluster. None means whatever the nodes have."""

    address: str
    speculate: bool
    workers: int | None
    memory: int | None
    temp_dir: str | None


class Settings:
    """The settings of this machine. With a cluster, they apply only to the driver."""

    def __init__(
        self,
        workers: int | None,
        memory: int | str | None,
        temp_dir: str | os.PathLike[str] | None,
        task_timeout: float | None,
        tuning: Tuning | None,
        cluster: str | None,
        speculate: bool,
        compile: bool | None,
    ) -> None:
        count, size, folder = _workers(workers), _memory(memory), _temp_dir(temp_dir)
        address = _address(cluster, count)
        if task_timeout is not None and not task_timeout > 0:
            raise ValueError(f"task_timeout must be a positive number of seconds: {task_timeout!r}")
        self.cluster = ClusterSettings(address, speculate, count, size, folder) if address else None
        self.memory = size or machine.memory_size() // 2
        self.workers = _default_workers(self.memory) if count is None else count
        self.temp_dir = folder or machine.temp_dir()
        self.task_timeout = task_timeout
        self.tuning = replace(tuning or Tuning(), compile=_compile(compile))
        self.slots = max(1, self.workers)
        """How many tasks run at a time."""
        self.task_memory = task_share(self.memory, self.slots)
        self.shared_memory = self.memory - self.task_memory * self.slots
        """The memory for blocks: whatever the running tasks do not get."""


def task_share(memory: int, slots: int) -> int:
    """Returns one task's memory. Running tasks share half of a machine's budget."""
    return min(memory // 2 // slots, _LARGEST_TASK_MEMORY)


def hash_seed() -> str:
    """Returns the PYTHONHASHSEED of all workers, so that a retry sees sets in the same order."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return seed if seed.isdigit() else "0"


def _address(given: str | None, workers: int | None) -> str | None:
    address = os.environ.get("MRFAST_CLUSTER") if given is None else given
    if not isinstance(address, str | None):
        raise ValueError(f"cluster must be 'auto', 'local' or HOST:PORT, not {address!r}")
    if not address or address == "local":
        return None
    if workers == 0 and given:
        raise ValueError("workers=0 runs tasks in this process, so it cannot go with a cluster")
    return None if workers == 0 else address


def _compile(given: bool | None) -> bool:
    setting = os.environ.get("MRFAST_COMPILE") or "1"
    if given is None and setting not in ("0", "1"):
        raise ValueError(f"MRFAST_COMPILE must be 0 or 1, not {setting!r}")
    return setting == "1" if given is None else bool(given)


def _memory(given: int | str | None) -> int | None:
    size = (os.environ.get("MRFAST_MEMORY") or None) if given is None else given
    if size is None:
        return None
    found = _SIZE.fullmatch(str(size))
    if not found:
        raise ValueError(f"memory must be a size such as '512MB' or '4GB', not {size!r}")
    nbytes = int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))
    if nbytes < _LEAST_MEMORY:
        raise ValueError(f"memory must be at least 1MB, not {size!r}; a bare number is in bytes")
    return nbytes


def _default_workers(memory: int) -> int:
    return max(1, min(machine.cpu_count(), memory // _MEMORY_PER_DEFAULT_WORKER))


def _workers(given: int | None) -> int | None:
    count = (os.environ.get("MRFAST_WORKERS") or None) if given is None else given
    if count is None:
        return None
    if not str(count).strip().isdecimal():
        raise ValueError(f"workers must be a whole number, 0 or more, not {count!r}")
    return int(count)


def _temp_dir(given: str | os.PathLike[str] | None) -> str | None:
    folder = given or os.environ.get("MRFAST_TEMP_DIR")
    if not folder:
        return None
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise ValueError(f"temp_dir must be a folder that can be written to: {os.fspath(folder)!r}")
    return os.path.abspath(folder)
