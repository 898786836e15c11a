"""Peak memory of a process and its descendants, seen from outside through Linux's /proc."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.harness.results import Footprint

# Each sample walks page tables on a core that the contender could have used.
SAMPLE_SECONDS = 0.05
# Processes end and descriptors close while we look at them.
GONE = (FileNotFoundError, ProcessLookupError)


def children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(*GONE):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(*GONE):
                found += map(int, (thread / "children").read_text().split())
    return found


def descendants(pid: int) -> list[int]:
    return [member for child in children(pid) for member in (child, *descendants(child))]


def proportional_set_size(pid: int) -> int:
    with suppress(*GONE):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) * 1024
    return 0


def memfd_sizes(pid: int) -> dict[int, int]:
    """Bytes by inode of the process's memory files, which no PSS counts while unmapped."""
    sizes = {}
    # The kernel hands an exiting process's descriptor folder to root.
    with suppress(*GONE, PermissionError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(*GONE):
                if os.readlink(descriptor).startswith("/memfd:"):
                    status = descriptor.stat()
                    sizes[status.st_ino] = status.st_blocks * 512
    return sizes


def footprint(pids: list[int]) -> Footprint:
    shared = {inode: size for pid in pids for inode, size in memfd_sizes(pid).items()}
    return Footprint(sum(map(proportional_set_size, pids)) + sum(shared.values()), len(pids))


@contextmanager
def sampling(root: int, *, count_root: bool) -> Iterator[list[Footprint]]:
    """Yield a list that gains samples of the tree under `root` until the block ends."""
    samples: list[Footprint] = []
    done = threading.Event()

    def sample_until_done() -> None:
        while True:
            samples.append(footprint(([root] if count_root else []) + descendants(root)))
            if done.wait(SAMPLE_SECONDS):
                return

    sampler = threading.Thread(target=sample_until_done)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()
