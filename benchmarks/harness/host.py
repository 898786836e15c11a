"""A process of its own for one tool, which starts the engine and times programs on it."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from benchmarks.harness.case import Contender, Program, Resources, Run, Tool
from benchmarks.harness.memory import children

SHUTDOWN_SECONDS = 30


class ContenderFailed(Exception):
    """A contender raised, died or gave a wrong result."""


class Timing(NamedTuple):
    seconds: float
    report: dict[str, Any] | None


class Host:
    def __init__(self, tool: Tool, resources: Resources) -> None:
        self.warmed: set[Contender] = set()
        spawn = multiprocessing.get_context("spawn")
        self._connection, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self._connection.send_bytes(cloudpickle.dumps((tool, resources)))

    @property
    def pid(self) -> int:
        assert self._process.pid is not None
        return self._process.pid

    def time(
        self,
        program: Program,
        inputs: Sequence[Path],
        output: Path,
        kill_worker_after: float | None = None,
    ) -> Timing:
        request = (program, list(map(str, inputs)), str(output), kill_worker_after)
        try:
            self._connection.send_bytes(cloudpickle.dumps(request))
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            raise ContenderFailed("its process ended early") from None
        if isinstance(reply, Timing):
            return reply
        raise ContenderFailed(reply)

    def close(self) -> None:
        self._connection.close()
        self._process.join(SHUTDOWN_SECONDS)
        self._process.kill()
        self._process.join()


def _serve(connection: Connection) -> None:
    os.dup2(2, 1)  # Standard output is for the tables alone.
    tool, resources = connection.recv()
    with tool.start(resources) as engine:
        while True:
            try:
                program, inputs, output, kill_worker_after = connection.recv()
            except EOFError:
                return
            try:
                run = Run(engine, resources, inputs, output)
                with _losing_a_worker(kill_worker_after) if kill_worker_after else nullcontext():
                    seconds = _time(program, run)
                connection.send(Timing(seconds, tool.report()))
            except Exception as error:
                traceback.print_exc()
                connection.send(f"{type(error).__name__}: {error}".splitlines()[0])


def _time(program: Program, run: Run) -> float:
    """A program whose result stays in memory returns a function that saves it, off the clock."""
    start = time.perf_counter()
    save = program(run)
    _sync(Path(run.output))
    seconds = time.perf_counter() - start
    if callable(save):
        save()
    return seconds


def _sync(output: Path) -> None:
    """mrfast's output is on disk when it returns, so everyone else's has to be too."""
    for path in (*output.rglob("*"), output):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _losing_a_worker(after_seconds: float) -> Iterator[None]:
    killed = threading.Event()

    def kill_a_worker() -> None:
        os.kill(children(os.getpid())[0], signal.SIGKILL)
        killed.set()

    timer = threading.Timer(after_seconds, kill_a_worker)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
    if not killed.is_set():
        raise ContenderFailed("the job ended before a worker could be killed")
