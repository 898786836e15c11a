"""A worker process: runs the tasks that the driver sends, one at a time, until the driver goes."""

import gc
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any, NamedTuple

from mrfast import shipping
from mrfast.context import Effects, for_all_threads
from mrfast.kernels.memory.system import die_with
from mrfast.runtime import machine
from mrfast.runtime.local.store import Slot, SlotStore
from mrfast.runtime.process import flush_standard_streams
from mrfast.runtime.tasks import Failure, StageSetup, Success, diagnose, run_attempt


class DriverState(NamedTuple):
    """What a job's functions would see if they ran in the driver."""

    folder: str
    path: list[str]
    environ: dict[str, str]

    @classmethod
    def here(cls, defaults: dict[str, str]) -> "DriverState":
        return cls(os.getcwd(), list(sys.path), {**defaults, **os.environ})

    def adopt(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = self.path
        if os.environ != self.environ:
            os.environ.clear()
            os.environ.update(self.environ)
            time.tzset()
        importlib.invalidate_caches()


class StageMessage(NamedTuple):
    """Sent to a worker before its first task of a stage."""

    surroundings: DriverState | None
    """None if this worker has already run a task of this job."""
    code: bytes
    setup: StageSetup
    new_broadcasts: dict[int, bytes]
    dropped_broadcasts: set[int]


class TaskMessage(NamedTuple):
    stage_message: StageMessage | None
    task: int
    number: int
    part: Any
    slot: Slot


class Reply(NamedTuple):
    outcome: Success | Failure
    slot: Slot
    peak_memory: int
    imported: list[str]
    """The files of the modules that the task loaded."""
    handed_fd: int | None
    """If there is one, the descriptor itself follows the reply."""


class Worker:
    def __init__(self) -> None:
        self._broadcasts: dict[int, shipping.Broadcast[Any]] = {}
        self._known_modules = set(sys.modules)
        self._modules_mark = 0, ""

    def handle(self, task_message: TaskMessage) -> Reply:
        if task_message.stage_message:
            self._take(task_message.stage_message)
        machine.reset_peak_memory()
        effects = Effects()
        store = SlotStore(task_message.slot, effects.metrics)
        context = self._stage_message.setup.context(
            task_message.task, task_message.number, store, effects
        )
        with for_all_threads(context):
            # Unpickled for every task, so that none sees what another did to a function's state.
            outcome = run_attempt(
                lambda: shipping.unpack(self._stage_message.code)(task_message.part), context
            )
        store.close()
        flush_standard_streams()
        handed_fd = store.handed.fd if store.handed else None
        return Reply(
            outcome, task_message.slot, machine.peak_memory(), self._newly_imported(), handed_fd
        )

    def _take(self, stage_message: StageMessage) -> None:
        self._stage_message = stage_message._replace(new_broadcasts={})
        if stage_message.surroundings:
            stage_message.surroundings.adopt()
        for number in stage_message.dropped_broadcasts:
            del self._broadcasts[number]
        for number, data in stage_message.new_broadcasts.items():
            self._broadcasts[number] = shipping.Broadcast.of(number, data)

    def _newly_imported(self) -> list[str]:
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
    threading.Thread(target=die_with, args=(driver,), daemon=True).start()
    for fd in (channel_fd, *inherited):
        os.set_inheritable(fd, False)
    # Records are short-lived and seldom cyclic; frequent collections would only rescan them.
    gc.freeze()
    gc.set_threshold(50_000)
    channel, worker = Connection(channel_fd), Worker()
    with suppress(EOFError, ConnectionError):
        while True:
            reply = worker.handle(channel.recv())
            try:
                message = shipping.pickle_value(reply)
            except Exception as error:
                message = pickle.dumps(reply._replace(outcome=diagnose(error, None)))
            channel.send_bytes(message)
            if reply.handed_fd is not None:
                send_handle(channel, reply.handed_fd, driver)
                os.close(reply.handed_fd)
    os.killpg(0, signal.SIGKILL)
