"""Locks between runs. They use lock files, so they also work between the hosts of an NFS mount."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

ABANDONED_SECONDS = 7 * 24 * 3600
"""Where no lock shows whether a run is alive, its staging folder is removed at this age."""

STALE_SECONDS = 60.0
"""Without `flock`, a lock that has not been touched for this long belongs to a dead run."""

_POLL_SECONDS = 0.02
_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)


def open_lock(path: str) -> BinaryIO:
    """Opens a lock file, which is created if need be."""
    return open(path, "ab", opener=_open_for_everyone)


def lock(file: BinaryIO, *, wait: bool) -> bool:
    """Locks a file until it is closed or its process dies. False if the file system cannot.

    Unless it may `wait`, it raises BlockingIOError while another run holds the lock.
    """
    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True


@contextmanager
def exclusively(path: str) -> Iterator[None]:
    """Waits until no other run holds the lock file at `path`, and removes the file afterwards."""
    try:
        while True:
            with open_lock(path) as file, ExitStack() as held:
                if not lock(file, wait=True):
                    held.enter_context(_holding_folder(f"{path}-held"))
                elif not _is_at(file, path):
                    continue  # The last holder removed this file while we waited for it.
                try:
                    yield
                finally:
                    with suppress(OSError):
                        os.unlink(path)
                return
    except BaseException:  # Ctrl-C can come between any two steps.
        _remove_unless_held(path)
        raise


@contextmanager
def heartbeat(renew: Callable[[], None], seconds: float) -> Iterator[None]:
    """Calls `renew` periodically from a thread, to show other runs that this one is alive."""
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(seconds):
            with suppress(OSError):
                renew()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def _holding_folder(path: str) -> Iterator[None]:
    """Locks by creating a folder, which is atomic, for file systems without `flock`."""
    _wait_to_create(path)
    try:
        with heartbeat(lambda: os.utime(path), STALE_SECONDS / 6):
            yield
    finally:
        with suppress(OSError):
            os.rmdir(path)


def _wait_to_create(path: str) -> None:
    # Staleness is timed on our own clock, since a file server's may differ.
    last_touch, seen_at = None, time.monotonic()
    while True:
        with suppress(FileExistsError):
            os.mkdir(path)
            return
        with suppress(FileNotFoundError):
            if (touch := os.stat(path).st_mtime_ns) != last_touch:
                last_touch, seen_at = touch, time.monotonic()
            elif time.monotonic() - seen_at > STALE_SECONDS:
                os.rmdir(path)
        time.sleep(_POLL_SECONDS)


def _remove_unless_held(path: str) -> None:
    """Removes a lock file that no run holds. Without `flock` the file itself locks nothing."""
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
        lock(file, wait=False)
        if _is_at(file, path):
            os.unlink(path)


def _is_at(file: BinaryIO, path: str) -> bool:
    """Whether `path` still names this open file."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


def _open_for_everyone(path: str, flags: int) -> int:
    """Opens a lock file with a mode that lets other users lock it too. It is always empty."""
    fd = os.open(path, flags | os.O_NOFOLLOW, 0o666)
    with suppress(OSError):
        os.fchmod(fd, 0o666)
    return fd
