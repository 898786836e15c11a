"""An engine's settings: from arguments, else from the environment, else from the machine."""

import os
import re
from dataclasses import dataclass

from mrfast.context import GB, MB, Tuning
from mrfast.runtime import machine

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
_LEAST_MEMORY = 1 * MB
_MEMORY_PER_DEFAULT_WORKER = 128 * MB
# A batch has 32-bit offsets, and larger tables and sorts are no faster.
_LARGEST_TASK_MEMORY = 1 * GB


@dataclass(frozen=True)
class Settings:
    workers: int
    memory: int
    temp_dir: str
    task_timeout: float | None
    tuning: Tuning

    @classmethod
    def resolve(
        cls,
        workers: int | None = None,
        memory: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        task_timeout: float | None = None,
        tuning: Tuning | None = None,
    ) -> "Settings":
        budget = _memory(memory)
        if task_timeout is not None and not task_timeout > 0:
            raise ValueError(f"task_timeout must be a positive number of seconds: {task_timeout!r}")
        return cls(
            _workers(workers, budget), budget, _temp_dir(temp_dir), task_timeout, tuning or Tuning()
        )

    @property
    def slots(self) -> int:
        """How many tasks run at a time."""
        return max(1, self.workers)

    @property
    def task_memory(self) -> int:
        """Running tasks get half of the budget between them."""
        return min(self.memory // 2 // self.slots, _LARGEST_TASK_MEMORY)

    @property
    def shared_memory(self) -> int:
        """Blocks get the rest."""
        return self.memory - self.task_memory * self.slots


def _memory(given: int | str | None) -> int:
    size = (os.environ.get("MRFAST_MEMORY") or None) if given is None else given
    if size is None:
        return machine.memory_size() // 2
    found = _SIZE.fullmatch(str(size))
    if not found:
        raise ValueError(f"memory must be a size such as '512MB' or '4GB', not {size!r}")
    nbytes = int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))
    if nbytes < _LEAST_MEMORY:
        raise ValueError(f"memory must be at least 1MB, not {size!r}; a bare number is in bytes")
    return nbytes


def _workers(given: int | None, memory: int) -> int:
    count = (os.environ.get("MRFAST_WORKERS") or None) if given is None else given
    if count is None:
        return max(1, min(machine.cpu_count(), memory // _MEMORY_PER_DEFAULT_WORKER))
    if not str(count).strip().isdecimal():
        raise ValueError(f"workers must be a whole number, 0 or more, not {count!r}")
    return int(count)


def _temp_dir(given: str | os.PathLike[str] | None) -> str:
    folder = given or os.environ.get("MRFAST_TEMP_DIR")
    if not folder:
        return machine.temp_dir()
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise ValueError(f"temp_dir must be a folder that can be written to: {os.fspath(folder)!r}")
    return os.path.abspath(folder)
