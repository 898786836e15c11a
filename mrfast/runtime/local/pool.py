"""The local back end: a warm pool of worker processes, each with a slot of the block store."""

import math
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle
from typing import Any
from weakref import WeakValueDictionary

import mrfast
from mrfast import shipping
from mrfast.context import MB
from mrfast.errors import TaskError
from mrfast.installation import is_library
from mrfast.runtime import machine
from mrfast.runtime.local.handover import take_over
from mrfast.runtime.local.inline import InlineBackend
from mrfast.runtime.local.store import Slot
from mrfast.runtime.local.worker import DriverState, StageMessage, TaskMessage
from mrfast.runtime.reporting.positions import Position
from mrfast.runtime.settings import Settings, hash_seed
from mrfast.runtime.tasks import Attempt, Failure, Finished, Launch, Success
from mrfast.runtime.worker import Reply

# Loads the very copy of mrfast that the driver has, whatever else of that name is on the path.
_BOOTSTRAP = """\
import sys
from importlib.util import module_from_spec, spec_from_file_location
sys.path[:] = {path!r}
spec = spec_from_file_location("mrfast", {package!r})
sys.modules["mrfast"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["mrfast"])
from mrfast.runtime.local.worker import serve
serve({channel}, {driver}, {inherited})
"""

# A child that user code forked can keep a dead worker's channel open, so processes are polled too.
_POLL_SECONDS = 0.25
_ROOMY_TASK = 256 * MB
_LONGEST_WAIT = 2**31 - 1
# File times come from a clock that lags by up to a tick.
_CLOCK_SLACK_NS = 20_000_000


class WorkerProcess:
    """The driver's handle on one worker: its process, its socket and what it has been sent."""

    def __init__(
        self, inherited: list[int], environ: dict[str, str], timeout: float | None
    ) -> None:
        ours, theirs = socket.socketpair()
        if timeout:
            # A worker that is stopped in the middle of a message must not hold the driver.
            patience = struct.pack("ll", math.ceil(min(timeout, _LONGEST_WAIT)), 0)
            for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
                ours.setsockopt(socket.SOL_SOCKET, option, patience)
        with theirs:
            bootstrap = _BOOTSTRAP.format(
                path=[entry for entry in sys.path if isinstance(entry, str)],
                package=mrfast.__file__,
                channel=theirs.fileno(),
                driver=os.getpid(),
                inherited=inherited,
            )
            # A session of its own shields it from Ctrl-C, and lets us kill its children with it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", bootstrap],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), *inherited],
                start_new_session=True,
                env={**environ, "PYTHONHASHSEED": hash_seed()},
            )
        ours.setblocking(True)
        self.channel = Connection(ours.detach())
        self.attempt: Attempt | None = None
        self.started = 0.0
        self._sent_ns = 0
        self._launch: Launch | None = None
        self._driver_state: DriverState | None = None
        self._broadcasts: WeakValueDictionary[int, shipping.Broadcast[Any]] = WeakValueDictionary()
        self._broadcasts_sent: set[int] = set()
        self._imported_ns: dict[str, int] = {}

    @property
    def alive(self) -> bool:
        # WNOWAIT leaves it unreaped, so that its group's id cannot be reused before `kill`.
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        if not hasattr(os, "waitid"):
            return self._process.poll() is None
        try:
            return os.waitid(os.P_PID, self._process.pid, flags) is None
        except ChildProcessError:
            return False

    @property
    def has_own_modules(self) -> bool:
        """Whether it has imported any of the user's modules."""
        return not all(map(is_library, self._imported_ns))

    def is_stale(self, driver_state: DriverState, stat: Callable[[str], os.stat_result]) -> bool:
        """Whether a module that it has imported may since have been edited or shadowed."""
        if self._imported_ns and self._driver_state and self._driver_state[:2] != driver_state[:2]:
            return True
        try:
            return any(stat(file).st_ctime_ns > ns for file, ns in self._imported_ns.items())
        except OSError:
            return True

    def send(self, attempt: Attempt, slot: Slot, driver_state: DriverState) -> None:
        """Starts an attempt. The stage's code goes only with the worker's first task of it."""
        launch = attempt.launch
        stage_message = self._stage_message(launch, driver_state)
        part = launch.stage.parts[attempt.task]
        self.attempt, self.started, self._sent_ns = attempt, time.monotonic(), time.time_ns()
        # If it has died or stalled, waiting for its reply will tell.
        with suppress(ConnectionError, BlockingIOError):
            self.channel.send(TaskMessage(stage_message, attempt.task, attempt.number, part, slot))

    def receive(self) -> Reply | Position | None:
        """Returns the worker's reply, or how far its task has come, or None if it has died."""
        try:
            reply: Reply | Position = self.channel.recv()
            if isinstance(reply, Position):
                return reply
            fd = recv_handle(self.channel) if reply.details.hands_over else None
        except (EOFError, OSError):
            return None
        if fd is not None:
            take_over(reply.outcome, fd)
        self._imported_ns |= dict.fromkeys(reply.details.imported, self._sent_ns - _CLOCK_SLACK_NS)
        return reply

    def forget_stage(self) -> None:
        """Drops the reference to the last stage, so that its data can be freed."""
        self._launch = None

    def kill(self) -> str:
        """Kills the worker and its children. Returns how it ended, for an error message."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self.channel.close()
        status = self._process.wait()
        if status >= 0:
            return f"exited with status {status}"
        names = {known.value: known.name for known in signal.Signals}
        return f"was killed by {names.get(-status, f'signal {-status}')}"

    def _stage_message(self, launch: Launch, driver_state: DriverState) -> StageMessage | None:
        """Returns what the worker needs before its first task of this launch, or else None."""
        if launch is self._launch:
            return None
        self._broadcasts.update({shared.number: shared for shared in launch.parcel.broadcasts})
        live = dict(self._broadcasts)
        stage_message = StageMessage(
            None if driver_state is self._driver_state else driver_state,
            launch.parcel.data,
            launch.setup,
            {n: b"" if n in self._broadcasts_sent else live[n].parcel.data for n in live},
        )
        self._launch, self._driver_state, self._broadcasts_sent = launch, driver_state, set(live)
        return stage_message


def _library_defaults(settings: Settings) -> dict[str, str]:
    """Returns environment variables that keep a worker's libraries to its share of the machine."""
    defaults = {"OMP_NUM_THREADS": str(max(1, machine.cpu_count() // settings.slots))}
    if settings.task_memory < _ROOMY_TASK:
        # Arrow's own allocator holds on to some 30 MB more.
        defaults["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    return defaults


class PoolBackend(InlineBackend):
    """Runs attempts in worker processes, which it keeps from one job to the next."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._timeout = settings.task_timeout
        self._defaults = _library_defaults(settings)
        self._workers: dict[int, WorkerProcess] = {}
        self.begin_job()

    def begin_job(self) -> None:
        self._driver_state = DriverState.here(self._defaults)
        stat = cache(os.stat)  # The workers have imported the same hundreds of files.
        for slot, worker in list(self._workers.items()):
            worker.forget_stage()
            if not worker.alive or worker.is_stale(self._driver_state, stat):
                self._retire(slot)
        for slot in range(len(self.slots)):
            self._worker_in(slot)

    def forget_modules(self) -> None:
        for slot, worker in list(self._workers.items()):
            if worker.has_own_modules:
                self._retire(slot)

    def has_room(self) -> bool:
        return super().has_room() and len(self._busy()) < len(self.slots)

    def start(self, attempt: Attempt) -> None:
        if attempt.launch.in_driver:
            return super().start(attempt)
        busy = self._busy()
        # The emptiest slot, since each has an equal part of the shared memory.
        idle = (slot for slot in range(len(self.slots)) if slot not in busy)
        slot = min(idle, key=lambda slot: self.slots[slot].memory.live)
        self._worker_in(slot).send(attempt, self.slots[slot], self._driver_state)

    def wait(self) -> list[Finished]:
        if self._waiting:
            return super().wait()
        busy = self._busy()
        ready = wait([worker.channel for worker in busy.values()], _POLL_SECONDS)
        finished = [self._check(slot, w, w.channel in ready) for slot, w in busy.items()]
        return [ending for ending in finished if ending]

    def cancel(self) -> None:
        for slot in self._busy():
            self._retire(slot)
        super().cancel()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()
        super().close()

    def disown(self) -> None:
        for worker in self._workers.values():
            worker.channel.close()
        super().disown()

    def _busy(self) -> dict[int, WorkerProcess]:
        return {slot: worker for slot, worker in self._workers.items() if worker.attempt}

    def _worker_in(self, slot: int) -> WorkerProcess:
        if slot not in self._workers:
            environ = self._driver_state.environ
            self._workers[slot] = WorkerProcess(self.descriptors(), environ, self._timeout)
        return self._workers[slot]

    def _check(self, slot: int, worker: WorkerProcess, readable: bool) -> Finished | None:
        """Returns the worker's attempt if it has replied, died or timed out."""
        attempt = worker.attempt
        assert attempt
        reply = worker.receive() if readable else None
        if isinstance(position := reply, Position):
            attempt.launch.positions[attempt.task] = lambda: position
        if isinstance(reply, Reply):
            if isinstance(reply.outcome, Success):
                self.slots[slot] = reply.details.slot
            else:
                self.slots[slot].trim()
            worker.attempt = None
            return Finished(attempt, reply.outcome, slot, reply.peak_memory)
        if not reply and (readable or not worker.alive):
            reason = f"its worker {self._retire(slot)}"
        elif self._timeout and time.monotonic() - worker.started > self._timeout:
            reason = (
                f"it ran past task_timeout={self._timeout:g} and its worker {self._retire(slot)}"
            )
        else:
            return None
        return Finished(attempt, Failure(TaskError(reason), retryable=True), slot, 0)

    def _retire(self, slot: int) -> str:
        """Kills a slot's worker and drops its unfinished output. Returns how it ended."""
        ending = self._workers.pop(slot).kill()
        self.slots[slot].trim()
        return ending
