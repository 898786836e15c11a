"""What passes between the scheduler and a back end, and how one attempt at a task is run."""

from __future__ import annotations

import pickle
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mrfast import shipping
from mrfast.context import (
    MB,
    Block,
    BlockStore,
    Effects,
    Extent,
    Inputs,
    TaskContext,
    Tuning,
    in_worker,
)
from mrfast.errors import (
    BlockLostError,
    DiskFullError,
    MrfastError,
    RecordError,
    TaskError,
    is_disk_full,
)
from mrfast.io.child import CommandError
from mrfast.kernels.memory.buffer import Buffer, keep_for_reuse
from mrfast.kernels.text.scan import allow_simd
from mrfast.plan.flow import Stage
from mrfast.runtime.process import is_engine_code, keeping_exit_statuses
from mrfast.runtime.reporting.skipped import store_skipped

# An OSError of these kinds is not an outage, so waiting before a retry would not help.
_NO_OUTAGE = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class StageSetup(NamedTuple):
    """What all the tasks of a stage have in common, besides their code."""

    task_count: int
    memory: int
    tuning: Tuning
    inputs: Inputs

    def context(self, index: int, number: int, store: BlockStore, effects: Effects) -> TaskContext:
        return TaskContext(
            index,
            number,
            self.task_count,
            self.memory,
            self.tuning,
            store,
            self.inputs,
            [],
            effects,
        )


@dataclass(eq=False)
class Launch:
    """One round of a stage. Its tasks are the same as in any other, but its inputs may not be."""

    stage: Stage
    parcel: shipping.Parcel
    setup: StageSetup


class Attempt(NamedTuple):
    launch: Launch
    task: int
    number: int
    """Counts the attempts at the task, from 0."""


class Success(NamedTuple):
    block: Block
    summary: bytes
    """Pickled, so that it holds nothing that dies with the task."""
    effects: Effects
    fingerprint: int
    """A hash of the block's bytes."""
    skipped_extents: int
    """How many extents at the end of `block` hold skipped records, and are no part of it."""


class Failure(NamedTuple):
    error: MrfastError
    retryable: bool = False
    cause: bytes = b""
    """The user's own exception, if it could be pickled."""
    back_off: bool = False
    """Whether a retry should wait, because a service may be down or overloaded."""

    def exception(self) -> MrfastError:
        with suppress(Exception):
            self.error.__cause__ = self.error.__cause__ or pickle.loads(self.cause)
        return self.error


class Finished(NamedTuple):
    attempt: Attempt
    outcome: Success | Failure
    worker: int
    peak_memory: int
    sent: float | None = None
    """When it left a back end that has a queue of its own, by `time.perf_counter`."""


class Backend(Protocol):
    """A task runner and a block store."""

    def begin_job(self) -> None: ...

    def has_room(self) -> bool:
        """Whether another attempt can start now."""

    def start(self, attempt: Attempt) -> None: ...

    def wait(self) -> list[Finished]:
        """Gives the attempts that have ended. If none has, it waits a fraction of a second."""

    def cancel(self) -> None:
        """Stops the running attempts, and discards what they stored."""

    def read(self, extent: Any, start: int, stop: int, into: Buffer) -> None: ...

    def free(self, extents: Sequence[Extent]) -> None:
        """Called only while no attempt is running."""

    def shared_memory_in_use(self) -> int: ...

    def close(self) -> None: ...

    def disown(self) -> None:
        """In a forked child: lets go of what the parent owns, leaving it as it is."""


def run_attempt(work: Callable[[], Any], context: TaskContext) -> Success | Failure:
    allow_simd(not context.tuning.portable)
    # The first 32 MB count as part of a process's fixed cost.
    keep_for_reuse(max(min(context.memory // 3, 32 * MB), context.memory // 6))
    try:
        with context.active(), keeping_exit_statuses():
            summary = shipping.pickle_value(work())
            fingerprint, skipped = context.store.fingerprint, store_skipped(context)
            context.block += skipped
            return Success(context.block, summary, context.effects, fingerprint, len(skipped))
    except BaseException as error:
        # Ctrl-C does not reach a worker, so there this is a failure of the user's code.
        if isinstance(error, KeyboardInterrupt) and not in_worker():
            raise
        return diagnose(error, context.file)


def diagnose(error: BaseException, file: str | None) -> Failure:
    """Puts an exception into a form that reaches the driver whatever it holds."""
    if isinstance(error, MrfastError):
        return Failure(error, retryable=isinstance(error, BlockLostError) or _asks_retry(error))
    place = f" in {file}" if file else ""
    if isinstance(error, RecordError) and error.__cause__:
        place, error = f"{place} on record {error}", error.__cause__
    if is_disk_full(error):
        return Failure(DiskFullError(f"a task ran out of disk space{place}: {error}"))
    headline = " ".join(f"{type(error).__name__}: {_message(error)}".split()).rstrip(":")
    failed = TaskError(f"{headline}{place}\n{_user_traceback(error)}".rstrip())
    failed.__cause__ = error
    cause = b""
    with suppress(Exception):
        cause = shipping.pickle_value(error)
    retryable = isinstance(error, OSError)
    return Failure(failed, retryable, cause, retryable and not isinstance(error, _NO_OUTAGE))


def _asks_retry(error: MrfastError) -> bool:
    return isinstance(error, CommandError) and error.attempts > 1


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be shown)"


def _user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not is_engine_code(frame.filename)]
        link = link.__cause__ or link.__context__
    return "".join(report.format()) if report.stack or report.__cause__ else ""
