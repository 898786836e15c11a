"""A worker process: runs the tasks that the driver sends, one at a time, until the driver goes."""

import importlib
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any, NamedTuple

from mrfast.context import TaskMetrics
from mrfast.kernels.memory.system import die_with
from mrfast.runtime.local.store import Slot, SlotStore
from mrfast.runtime.reporting.positions import Odometer
from mrfast.runtime.tasks import StageSetup
from mrfast.runtime.worker import Worker, pickled_reply

_HEARTBEAT_SECONDS = 0.25


class DriverState(NamedTuple):
    """What a job's functions would see if they ran in the driver."""

    folder: str
    path: list[str]
    environ: dict[str, str]

    @classmethod
    def here(cls, defaults: dict[str, str]) -> "DriverState":
        """Captures this process's state. `defaults` are variables to set if they are not set."""
        return cls(os.getcwd(), list(sys.path), {**defaults, **os.environ})

    def adopt(self) -> None:
        """Gives the calling worker this working folder, import path and environment."""
        os.chdir(self.folder)
        sys.path[:] = self.path
        if os.environ != self.environ:
            os.environ.clear()
            os.environ.update(self.environ)
            time.tzset()
        importlib.invalidate_caches()


class StageMessage(NamedTuple):
    """Sent to a worker before its first task of a stage."""

    driver_state: DriverState | None
    """None if this worker has already run a task of this job."""
    code: bytes
    setup: StageSetup
    broadcasts: dict[int, bytes]
    """Every value that is still in use. One that this worker already has is left empty."""


class TaskMessage(NamedTuple):
    """Tells a worker to run one attempt. `number` counts the attempts at the task."""

    stage_message: StageMessage | None
    task: int
    number: int
    part: Any
    slot: Slot


class ReplyDetails(NamedTuple):
    """What a local worker tells the driver, besides the attempt's outcome."""

    slot: Slot
    imported: list[str]
    """The files of the modules that the task loaded."""
    hands_over: bool
    """Whether the descriptor of a file of results follows the reply."""


class PoolWorker(Worker):
    """A worker that talks to the driver over a socket, and stores blocks in the driver's files."""

    def __init__(self, channel: Connection, driver: int) -> None:
        super().__init__()
        self._channel, self._driver = channel, driver
        self._known_modules = set(sys.modules)
        self._modules_mark = 0, ""
        self._odometer: Odometer | None = None
        self._sending = threading.Lock()

    def report_positions(self) -> None:
        """Tells the driver, a few times a second, how far the running task has come."""
        with suppress(OSError):
            while True:
                time.sleep(_HEARTBEAT_SECONDS)
                with self._sending:
                    if self._odometer:
                        self._channel.send(self._odometer())

    def handle(self, message: TaskMessage) -> None:
        """Runs the task and sends the reply."""
        if stage := message.stage_message:
            self._code, self._setup = stage.code, stage.setup
            if stage.driver_state:
                stage.driver_state.adopt()
            self.keep_broadcasts(stage.broadcasts, bytes)
        store = SlotStore(message.slot, TaskMetrics())
        context = self._setup.context(message.task, message.number, store)
        self._odometer = Odometer(context)
        outcome = self.run(context, self._code, lambda: message.part)
        with self._sending:
            self._odometer = None
        store.close()
        details = ReplyDetails(message.slot, self._newly_imported(), bool(store.handed))
        self._channel.send_bytes(pickled_reply(outcome, details))
        if store.handed:
            send_handle(self._channel, store.handed.fd, self._driver)
            os.close(store.handed.fd)

    def _newly_imported(self) -> list[str]:
        """Returns the files of the non-standard modules imported since the last call."""
        if (mark := (len(sys.modules), next(reversed(sys.modules)))) == self._modules_mark:
            return []
        self._modules_mark = mark
        names = sys.modules.keys() - self._known_modules
        self._known_modules |= names
        theirs = (n for n in names if n.partition(".")[0] not in _NEVER_STALE)
        files = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in theirs)
        return [os.path.abspath(file) for file in files if isinstance(file, str)]


_NEVER_STALE = sys.stdlib_module_names | {"mrfast"}


def serve(channel_fd: int, driver: int, inherited: list[int]) -> None:
    """The main function of a worker process. `driver` is its parent's process id."""
    threading.Thread(target=die_with, args=(driver,), daemon=True).start()
    for fd in (channel_fd, *inherited):
        os.set_inheritable(fd, False)
    channel = Connection(channel_fd)
    worker = PoolWorker(channel, driver)
    threading.Thread(target=worker.report_positions, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            worker.handle(channel.recv())
    os.killpg(0, signal.SIGKILL)
