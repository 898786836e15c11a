"""What passes between the scheduler and a back end, and how one attempt at a task is run."""

from __future__ import annotations

import decimal
import pickle
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from mrfast import errors, shipping
from mrfast.context import (
    MB,
    BlockReader,
    BlockStore,
    Effects,
    Extent,
    Inputs,
    StoredBlock,
    TaskContext,
    Tuning,
    in_worker,
)
from mrfast.io.child import CommandError
from mrfast.kernels.memory.buffer import keep_for_reuse
from mrfast.kernels.text.scan import allow_simd
from mrfast.plan.stages import Stage
from mrfast.runtime.os_errors import is_refusal
from mrfast.runtime.process import is_engine_code, keeping_exit_statuses
from mrfast.runtime.reporting.positions import Position, share_done
from mrfast.runtime.reporting.skipped import store_skipped
from mrfast.runtime.reporting.stages import RunningTask


class StageSetup(NamedTuple):
    """What all the tasks of a stage have in common, besides their code."""

    task_count: int
    memory: int
    tuning: Tuning
    inputs: Inputs
    decimal_context: decimal.Context

    def context(self, index: int, attempt: int, store: BlockStore) -> TaskContext:
        """Returns the context for one attempt at one task."""
        return TaskContext(index, attempt, *self, store, Effects(store.metrics))


@dataclass(eq=False)
class Launch:
    """One round of a stage: its pickled code, and the input blocks as they are now."""

    stage: Stage
    parcel: shipping.Parcel
    setup: StageSetup
    in_driver: bool = field(default=False, kw_only=True)
    """Whether its tasks are too small to be worth sending. The parcel then has no code."""
    positions: dict[int, Callable[[], Position]] = field(default_factory=dict, kw_only=True)
    """By task: how far it has come. A back end fills this in if it can tell."""

    def running(self) -> list[RunningTask]:
        """Returns the progress of the tasks that are running. Any thread may call it."""
        tasks = []
        for task, measure in list(self.positions.items()):
            position = measure()
            share = share_done(position, self.stage.parts[task], self.setup.inputs)
            tasks.append(RunningTask(share, position.records, position.status))
        return tasks


class Attempt(NamedTuple):
    """One try at running one task."""

    launch: Launch
    task: int
    number: int
    """Counts the attempts at the task, from 0."""


class Success(NamedTuple):
    """The outcome of an attempt that finished."""

    block: StoredBlock
    summary: bytes
    """Pickled, so that it holds nothing that dies with the task."""
    effects: Effects
    fingerprint: int
    """A hash of the block's bytes."""
    skipped_extents: int
    """How many extents at the end of `block` hold skipped records, and are no part of it."""


class Failure(NamedTuple):
    """The outcome of an attempt that raised or whose worker died."""

    error: errors.MrfastError
    retryable: bool = False
    cause: bytes = b""
    """The user's own exception, if it could be pickled."""
    back_off: bool = False
    """Whether a retry should wait, because a service may be down or overloaded."""

    def exception(self) -> errors.MrfastError:
        """Returns the error to raise in the driver, with the user's exception as its cause."""
        with suppress(Exception):
            self.error.__cause__ = self.error.__cause__ or pickle.loads(self.cause)
        return self.error


Outcome = Success | Failure


class Finished(NamedTuple):
    """An attempt that has ended, as a back end reports it to the scheduler."""

    attempt: Attempt
    outcome: Outcome
    worker: int
    peak_memory: int
    sent: float | None = None
    """For a back end with its own queue: when the attempt left it, by `time.perf_counter`."""


class Backend(BlockReader, Protocol):
    """Runs attempts and stores their blocks: in this process, in a local pool or on Ray."""

    def begin_job(self) -> None:
        """Prepares the workers to run a new job's code."""

    def forget_modules(self) -> None:
        """Has the next job's tasks import the user's modules afresh."""

    def has_room(self) -> bool:
        """Whether another attempt can start now."""

    def start(self, attempt: Attempt) -> None:
        """Starts an attempt without waiting for it."""

    def wait(self) -> list[Finished]:
        """Returns the attempts that have ended, after waiting briefly if none has."""

    def cancel(self) -> None:
        """Stops the running attempts, and discards what they stored."""

    def free(self, extents: Sequence[Extent]) -> None:
        """Frees stored data. It is called only while no attempt is running."""

    def shared_memory_in_use(self) -> int:
        """Returns the bytes of blocks in memory that no worker's size includes."""

    def close(self) -> None:
        """Stops the workers and frees all blocks."""

    def disown(self) -> None:
        """In a forked child, closes the inherited handles without disturbing the parent."""


def run_attempt(work: Callable[[], Any], context: TaskContext) -> Outcome:
    """Calls `work` as the task of `context`, and returns an error as a Failure."""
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
        return diagnose(error, context.file, context.status)


def diagnose(error: BaseException, file: str | None, status: str = "") -> Failure:
    """Turns any exception into a Failure that can be pickled, and decides whether to retry."""
    if isinstance(error, errors.MrfastError):
        asks_for_retry = isinstance(error, CommandError) and error.attempts > 1
        return Failure(error, retryable=asks_for_retry or isinstance(error, errors.BlockLostError))
    place, record = f" in {file}" if file else "", None
    if isinstance(error, errors.RecordError) and error.__cause__:
        place, record, error = f"{place} on record {error}", str(error), error.__cause__
    place += f" (its last status: {errors.abbreviate(status)})" if status else ""
    if errors.is_disk_full(error):
        return Failure(errors.DiskFullError(f"a task ran out of disk space{place}: {error}"))
    headline = " ".join(f"{type(error).__name__}: {errors.message_of(error)}".split()).rstrip(":")
    failed = errors.TaskError(f"{headline}{place}\n{user_traceback(error)}".rstrip())
    failed.__cause__, failed.record, failed.file = error, record, file
    cause = b""
    with suppress(Exception):
        cause = shipping.pickle_value(error)
    retryable = isinstance(error, OSError)
    return Failure(failed, retryable, cause, retryable and not is_refusal(error))


def user_traceback(error: BaseException) -> str:
    """Formats the traceback without mrfast's own frames."""
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not is_engine_code(frame.filename)]
        link = link.__cause__ or link.__context__
    return "".join(report.format()) if report.stack or report.__cause__ else ""
