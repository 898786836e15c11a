"""Runs stages on a back end: retries failed attempts, and recomputes lost blocks from lineage."""

import itertools
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any

from mrfast import accumulators, shipping
from mrfast.errors import BlockLostError, TaskError
from mrfast.plan.flow import Stage
from mrfast.plan.sources import describe_part
from mrfast.runtime.report import Report, StageReport
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Attempt, Backend, Failure, Launch, StageSetup, Success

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
        self._attempt_numbers = itertools.count()

    def run(self, stage: Stage, absorb: Absorb | None = None) -> None:
        """Runs the tasks that have no block, after any upstream whose blocks they need."""
        pending = [stage]
        while pending:
            current = pending[-1]
            if not _missing(current):
                pending.pop()
            elif incomplete := [needed for needed in current.inputs if _missing(needed)]:
                pending.append(min(incomplete, key=lambda needed: needed.number))
            else:
                self._run_round(current, absorb if current is stage else None)

    def recover(self, stage: Stage, lost: BlockLostError) -> None:
        """For a block that the driver itself has failed to read."""
        self._forget(lost, [stage])
        self.run(stage)

    def _run_round(self, stage: Stage, absorb: Absorb | None) -> None:
        """Ends when every task has succeeded, or early if some input turns out to be lost."""
        if stage not in self._reports:
            self._reports[stage] = StageReport(stage.name, len(stage.parts))
            self.report.stages.append(self._reports[stage])
        report, started = self._reports[stage], time.perf_counter()
        launch, queue, running = self._launch(stage), deque(_missing(stage)), 0
        losses: dict[object, BlockLostError] = {}
        peaks: dict[int, int] = {}
        self._stored.add(stage)
        try:
            while running or (queue and not losses):
                while queue and not losses and self.backend.has_room():
                    self.backend.start(
                        Attempt(launch, queue.popleft(), next(self._attempt_numbers))
                    )
                    running += 1
                finished = self.backend.wait()
                running -= len(finished)
                # Recorded first, so that the blocks are freed even if what follows raises.
                for attempt, outcome, worker, peak in finished:
                    peaks[worker] = max(peaks.get(worker, 0), peak)
                    if isinstance(outcome, Success):
                        stage.blocks[attempt.task] = outcome.block
                for attempt, outcome, _, _ in finished:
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

    def _launch(self, stage: Stage) -> Launch:
        inherited = (kind for needed in stage.inputs for kind in needed.classes)
        parcel = shipping.pack(stage.run, inherited, what=stage.name)
        stage.classes |= parcel.classes
        inputs = {s.number: [s.blocks[task] for task in range(len(s.parts))] for s in stage.inputs}
        memory = self.task_memory // stage.holders
        return Launch(stage, parcel, StageSetup(len(stage.parts), memory, self.tuning, inputs))

    def _succeeded(
        self, report: StageReport, task: int, outcome: Success, absorb: Absorb | None
    ) -> None:
        if absorb is None:
            report.recomputed += 1
            return
        self.report.credit(report, outcome.effects)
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
        if self._failures[stage.number, task] >= ATTEMPTS:
            reading = describe_part(stage.parts[task])
            raise TaskError(
                f"task {task} of stage '{stage.name}'{reading and f', reading {reading},'} "
                f"failed {ATTEMPTS} times; the last time: {error}"
            ) from error.__cause__

    def _forget(self, lost: BlockLostError, candidates: Iterable[Stage]) -> None:
        assert lost.producer
        number, task = lost.producer
        stage = next(stage for stage in candidates if stage.number == number)
        self.backend.free(stage.blocks.pop(task))
        self._failed(stage, task, Failure(lost, retryable=True))


def _missing(stage: Stage) -> list[int]:
    if len(stage.blocks) == len(stage.parts):
        return []
    return [task for task in range(len(stage.parts)) if task not in stage.blocks]
