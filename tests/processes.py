"""Helpers for tests that start processes, or look at them from outside."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

import mrfast

CHECKOUT = Path(mrfast.__file__).parent.parent

needs_proc = pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="reads Linux's /proc")


def environment(**changes):
    """For a process that imports the mrfast under test, and has two workers."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("MRFAST_")}
    return {**inherited, "PYTHONPATH": str(CHECKOUT), "MRFAST_WORKERS": "2", **changes}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def open_files():
    """What each of this process's descriptors refers to."""
    targets = {}
    for fd in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):
            targets[int(fd)] = os.readlink(f"/proc/self/fd/{fd}")
    return targets
