"""Protects tasks from the state of their process: its descriptors, its signals and its forks."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, NoReturn

from mrfast.context import running_task

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_engine_code(filename: str) -> bool:
    """Whether a frame's file is part of mrfast. The examples count as users' code."""
    if filename.endswith((".pyx", ".pxd")):
        return filename.startswith("mrfast")
    return filename.startswith(_PACKAGE) and not filename.startswith(_PACKAGE + "examples")


def reserve_standard_descriptors() -> None:
    """Opens the null device in place of a closed standard input, output or error.

    Otherwise the next file that is opened gets that number, and anything printed lands in it.
    """
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def flush_standard_streams() -> None:
    """Flushes what a task has printed, even if it has closed or replaced the streams."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()


@contextmanager
def keeping_exit_statuses() -> Iterator[None]:
    """Handles SIGCHLD inside the `with`. If it is ignored, every command seems to succeed."""
    is_ignored = signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN
    if not (is_ignored and threading.current_thread() is threading.main_thread()):
        yield
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _confine_forked_child() -> None:
    """Makes a process that a task has forked exit as soon as it leaves the user's code.

    It shares the task's open files. If it returned to the engine, even only to unwind the stack,
    it would write to the task's block and output, and answer the driver in the task's name.
    """
    frame = sys._getframe().f_back
    if frame is None or running_task() is None:
        return
    # These children never return, so they are spared the cost of tracing.
    if frame.f_globals.get("__name__") == "multiprocessing.popen_fork":
        return
    while frame and not is_engine_code(frame.f_code.co_filename):
        frame = frame.f_back
    if frame:
        frame.f_trace = _exit_child
        sys.settrace(lambda *_: None)  # Turns tracing on, for no frame but that one.


def _exit_child(frame: FrameType, event: str, argument: Any) -> NoReturn:
    """Exits with the status that Python would give a script that ended in the same way."""
    status = 0
    error = argument[1] if event == "exception" else None
    with suppress(Exception):
        if isinstance(error, SystemExit):
            if isinstance(error.code, int | None):
                status = error.code or 0
            else:
                status = 1
                print(error.code, file=sys.stderr)
        elif error is not None:
            status = 1
            traceback.print_exception(error.__cause__ or error)
    flush_standard_streams()
    os._exit(status & 0xFF)


os.register_at_fork(after_in_child=_confine_forked_child)
