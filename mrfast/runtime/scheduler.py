"""Runs stages on a back end: retries failed attempts, and recomputes lost blocks from lineage."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from mrfast import accumulators, shipping
from mrfast.context import Claim
from mrfast.errors import BlockLostError, TaskError
from mrfast.io.child import CommandError
from mrfast.plan.flow import Stage
from mrfast.plan.sources import describe_part
from mrfast.runtime.report import AttemptReport, Report, StageReport
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Attempt, Backend, Failure, Launch, StageSetup, Success

T = TypeVar("T")

ATTEMPTS = 4

Absorb = Callable[[int, Any], None]


class Scheduler:
    """One job's Runner. `stored` is the engine's set of stages that hold blocks."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        report: Report,
        stored: set[Stage],
        sweep: Callable[[frozenset[Stage]], None],
    ) -> None:
        self.workers, self.task_memory = settings.slots, settings.task_memory
        self.tuning, self.temp_dir = settings.tuning, settings.temp_dir
        self.report, self.free_all_but = report, sweep
        self.backend, self._stored = backend, stored
        self._reports: dict[Stage, StageReport] = {}
        self._failures: Counter[tuple[int, int]] = Counter()
        self._skips: Counter[str] = Counter()
        self._starts: Counter[tuple[int, int]] = Counter()

    def run(self, stage: Stage, absorb: Absorb | None = None) -> None:
        """Runs the tasks that have no block, after any upstream whose blocks they need."""
        pending: list[tuple[Stage, Iterable[int]]] = [(stage, range(len(stage.parts)))]
        while pending:
            current, wanted = pending[-1]
            if not (tasks := [task for task in wanted if task not in current.blocks]):
                pending.pop()
            elif lacking := self._lacking(current, tasks):
                pending.append(lacking)
            else:
                self._run_round(current, tasks, absorb if current is stage else None)

    def require_shared(self, name: str, folder: str) -> None:
        """Raises unless tasks can write in `folder`, as they can on one machine."""

    def recover(self, stage: Stage, lost: BlockLostError) -> None:
        """For a block that the driver itself has failed to read."""
        self._forget(lost, [stage])
        self.run(stage)

    def _lacking(self, stage: Stage, tasks: list[int]) -> tuple[Stage, list[int]] | None:
        """The earliest stage that lacks blocks which these tasks read, and which blocks."""
        for needed in sorted(stage.inputs, key=lambda needed: needed.number):
            if len(needed.blocks) < len(needed.parts):
                claims = claims_of(stage)
                makers = {c.task for t in tasks for c in claims[t] if c.stage == needed.number}
                read = (t for t in range(len(needed.parts)) if t in makers or None in makers)
                if lacking := [task for task in read if task not in needed.blocks]:
                    return needed, lacking
        return None

    def _run_round(self, stage: Stage, tasks: list[int], absorb: Absorb | None) -> None:
        self._run_launch(self._launch(stage), tasks, absorb)

    def _run_launch(self, launch: Launch, tasks: Iterable[int], absorb: Absorb | None) -> None:
        """Ends when every task has succeeded, or early if some input turns out to be lost."""
        stage = launch.stage
        if stage not in self._reports:
            self._reports[stage] = StageReport(stage.name, len(stage.parts))
            self.report.stages.append(self._reports[stage])
        report, started = self._reports[stage], time.perf_counter()
        queue, running = deque(tasks), 0
        losses: dict[object, BlockLostError] = {}
        sent: dict[int, float] = {}
        peaks: dict[int, int] = {}
        self._stored.add(stage)
        try:
            while running or (queue and not losses):
                while queue and not losses and self.backend.has_room():
                    task = queue.popleft()
                    sent[task] = time.perf_counter()
                    self.backend.start(self._attempt(launch, task))
                    running += 1
                finished = self.backend.wait()
                running -= len(finished)
                # Recorded first, so that the blocks are freed even if what follows raises.
                for attempt, outcome, worker, peak, left in finished:
                    began = left or sent[attempt.task]
                    report.attempts.append(self._timed(attempt.task, worker, began, outcome))
                    peaks[worker] = max(peaks.get(worker, 0), peak)
                    if isinstance(outcome, Success):
                        stage.blocks[attempt.task] = outcome.block
                for attempt, outcome, *_ in finished:
                    if isinstance(outcome, Success):
                        self._succeeded(report, attempt.task, outcome, absorb)
                    elif isinstance(lost := outcome.error, BlockLostError) and lost.producer:
                        losses[lost.producer] = lost
                    else:
                        self._failed(stage, attempt.task, outcome)
                        report.retries += 1
                        queue.appendleft(attempt.task)
        except BaseException:
            self.backend.cancel()
            raise
        finally:
            report.seconds += time.perf_counter() - started
            in_use = sum(peaks.values()) + self.backend.shared_memory_in_use()
            report.peak_memory = max(report.peak_memory, in_use)
        for lost in losses.values():
            self._forget(lost, stage.inputs)

    def _timed(
        self, task: int, worker: int, began: float, outcome: Success | Failure
    ) -> AttemptReport:
        start, end = began - self.report.started, time.perf_counter() - self.report.started
        if isinstance(outcome, Failure):
            return AttemptReport(task, worker, start, end, False, 0, 0)
        tally = outcome.effects.tally
        return AttemptReport(task, worker, start, end, True, tally.records_in, tally.bytes_in)

    def _attempt(self, launch: Launch, task: int) -> Attempt:
        self._starts[launch.stage.number, task] += 1
        return Attempt(launch, task, self._starts[launch.stage.number, task] - 1)

    def _launch(self, stage: Stage) -> Launch:
        inherited = (kind for needed in stage.inputs for kind in needed.classes)
        parcel = shipping.pack(stage.run, inherited, what=stage.name)
        stage.classes |= parcel.classes
        inputs = {s.number: dict(sorted(s.blocks.items())) for s in stage.inputs}
        memory = self.task_memory // stage.holders
        return Launch(stage, parcel, StageSetup(len(stage.parts), memory, self.tuning, inputs))

    def _succeeded(
        self, report: StageReport, task: int, outcome: Success, absorb: Absorb | None
    ) -> None:
        if absorb is None:
            report.recomputed += 1
            return
        self.report.credit(report, task, outcome.effects)
        accumulators.credit(outcome.effects.accumulated)
        for skipped in outcome.effects.skipped:
            self._skips[skipped.step] += 1
            if self._skips[skipped.step] > skipped.limit:
                raise skipped.one_too_many()
        absorb(task, pickle.loads(outcome.summary))

    def _failed(self, stage: Stage, task: int, failure: Failure) -> None:
        """Raises unless the task deserves another attempt."""
        error = failure.exception()
        if not failure.retryable:
            raise error
        self._failures[stage.number, task] += 1
        allowed = error.attempts if isinstance(error, CommandError) else ATTEMPTS
        if self._failures[stage.number, task] >= allowed:
            reading = describe_part(stage.parts[task])
            raise TaskError(
                f"task {task} of stage '{stage.name}'{reading and f', reading {reading},'} "
                f"failed {allowed} times; the last time: {error}"
            ) from error.__cause__

    def _forget(self, lost: BlockLostError, candidates: Iterable[Stage]) -> None:
        assert lost.producer
        number, task = lost.producer
        stage = next(stage for stage in candidates if stage.number == number)
        self.backend.free(stage.blocks.pop(task))
        self._failed(stage, task, Failure(lost, retryable=True))


def claims_of(stage: Stage) -> list[list[Claim]]:
    """What each task reads."""
    if not stage.inputs:
        return [[]] * len(stage.parts)
    claims = [list(found_in(part, Claim)) for part in stage.parts]
    claimed = {claim.stage for own in claims for claim in own}
    whole = [Claim(needed.number) for needed in stage.inputs if needed.number not in claimed]
    return [own + whole for own in claims]


def found_in(part: object, kind: type[T]) -> Iterator[T]:
    """Searches a part, which unions, joins and the like have nested in lists and tuples."""
    if isinstance(part, kind):
        yield part
    elif isinstance(part, list | tuple):
        for item in part:
            yield from found_in(item, kind)
