"""Runs an action again from the start, when something that its plan relied on proves untrue.

A plan depends on what its earlier stages reported: the weights of buckets, the sizes of
partitions, a sample of keys. So when a lost block is recomputed and comes out different, redoing
the tasks that read it is not enough, and the action is planned and run afresh.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from mrfast import accumulators
from mrfast.errors import BlockChangedError, RerunError, TaskError
from mrfast.plan.nodes import Node
from mrfast.plan.stages import Stage
from mrfast.runtime.reporting.latest import publish
from mrfast.runtime.reporting.report import Report

P = ParamSpec("P")
T = TypeVar("T")

_MOST_CHANGES = 4


@dataclass
class ActionRun:
    """One call by the user, such as `collect()`. All of its jobs and runs share one report."""

    report: Report
    can_rerun: bool = False
    accumulated: dict[int, Any] = field(default_factory=dict)
    """The tasks' totals. They reach the accumulators when the action ends."""
    undo: list[Callable[[], None]] = field(default_factory=list)
    rerun_errors: list[RerunError] = field(default_factory=list)
    """What ended each of its earlier runs."""
    checkpoints: dict[str, Node] = field(default_factory=dict)
    """Those that this run has brought up to date, by folder."""
    before_stage: Callable[[Stage], None] | None = None
    """If it is set, it may change each stage before that runs."""

    def discard_run(self, reason: str) -> None:
        """Takes back what the run has counted and cached, since the next run does so again."""
        self.report.discard_run(reason)
        self.accumulated.clear()
        self.checkpoints.clear()
        while self.undo:
            self.undo.pop()()

    def end(self) -> None:
        """Adds the tasks' totals to the accumulators. The action cannot be rerun after this."""
        self.can_rerun = False
        self.undo.clear()
        accumulated, self.accumulated = self.accumulated, {}
        accumulators.credit(accumulated)


_current: ContextVar[ActionRun | None] = ContextVar("mrfast_action", default=None)


@contextmanager
def current_action() -> Iterator[ActionRun]:
    """Yields the action that this thread is in, or else a new one that ends with the `with`."""
    if action := _current.get():
        yield action
        return
    token = _current.set(action := ActionRun(Report("")))
    try:
        yield action
    except BaseException as error:
        # Even if no job had started, the last report must not be that of an earlier success.
        action.report.fail(error)
        publish(action.report)
        raise
    finally:
        _current.reset(token)
        action.end()


def rerunnable(function: Callable[P, T]) -> Callable[P, T]:
    """Decorates a function that runs jobs, so that it is called again after a RerunError.

    Where such functions call each other, the outermost one is called again.
    """

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if _current.get():
            return function(*args, **kwargs)
        with current_action() as action:
            action.can_rerun, changes = True, 0
            while True:
                try:
                    return function(*args, **kwargs)
                except RerunError as error:
                    if not action.can_rerun:
                        raise
                    changes += isinstance(error, BlockChangedError)
                    if changes == _MOST_CHANGES:
                        raise TaskError(
                            f"the job lost blocks in each of {changes} runs; the last time, {error}"
                        ) from None
                    action.rerun_errors.append(error)
                    action.discard_run(str(error))

    return run


def forbid_rerun() -> None:
    """Stops the current action from being rerun. Call it before results become visible."""
    if action := _current.get():
        action.can_rerun = False
