"""Runs stages on a back end: retries failed attempts, and recomputes lost blocks from lineage."""

import decimal
import heapq
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any

from mrfast import accumulators, shipping
from mrfast.context import Extent
from mrfast.errors import BlockChangedError, BlockLostError, TaskError
from mrfast.io.child import CommandError
from mrfast.plan.sources import describe_part
from mrfast.plan.stages import Stage
from mrfast.runtime.lineage import Lineage, OutputHashes, with_upstream
from mrfast.runtime.reporting.stages import AttemptReport, Round, StageReport
from mrfast.runtime.reruns import ActionRun
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Attempt, Backend, Failure, Finished, Launch, StageSetup, Success

ATTEMPTS = 4
# The waits before the second, third and fourth attempts, after what may be an outage.
BACKOFF_SECONDS = (0.5, 2.0, 10.0)

_MOST_DRIVER_TASKS = 2  # One for each side of a join.

Absorb = Callable[[int, Any], None]


class TaskQueue:
    """The tasks of a round that wait to start. Retries go first, once their backoff is over."""

    def __init__(self, tasks: Iterable[int]) -> None:
        self._fresh = deque(tasks)
        self._retries: list[tuple[float, int]] = []

    def __bool__(self) -> bool:
        return bool(self._fresh or self._retries)

    def retry(self, task: int, delay: float) -> None:
        """Queues a task again, to start after `delay` seconds."""
        heapq.heappush(self._retries, (time.monotonic() + delay, task))

    def take(self) -> int | None:
        """Returns a task that may start now, if there is one."""
        if self._retries and self._retries[0][0] <= time.monotonic():
            return heapq.heappop(self._retries)[1]
        return self._fresh.popleft() if self._fresh else None

    def sleep_until_retry(self) -> None:
        """Waits until the earliest retry may start."""
        time.sleep(max(0.0, self._retries[0][0] - time.monotonic()))


class Scheduler:
    """Runs the stages of one job. It is the planner's `Runner`.

    A stage runs in rounds. A round ends when its tasks have succeeded or an input block turns out
    to be lost. The lost block is then recomputed, and a new round runs the remaining tasks.
    """

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        action: ActionRun,
        lineage: Lineage,
        free_all_but: Callable[[frozenset[Stage]], None],
    ) -> None:
        self.workers, self.task_memory = settings.slots, settings.task_memory
        self.tuning, self.temp_dir = settings.tuning, settings.temp_dir
        self.report, self.free_all_but = action.report, free_all_but
        self.backend, self.action, self._lineage = backend, action, lineage
        self.has_counted = False
        """Whether any task has added to a counter or an accumulator."""
        # A task in the driver could not be stopped at a timeout, nor read a cluster's blocks.
        needs_workers = settings.cluster or settings.task_timeout
        self._driver_bytes = 0 if needs_workers else self.tuning.driver_bytes
        self._reports: dict[Stage, StageReport] = {}
        self._failures: Counter[tuple[int, int]] = Counter()
        self._starts: Counter[tuple[int, int]] = Counter()

    def run(self, stage: Stage, absorb: Absorb) -> None:
        """Runs every task, and calls `absorb(task, summary)` once for each."""
        if self.action.before_stage:
            self.action.before_stage(stage)
        self._complete(stage, range(len(stage.parts)), absorb)

    def require_shared(self, name: str, folder: str) -> None:
        """Raises unless tasks can write in `folder`. On one machine they always can."""

    def drop_lost(self, stage: Stage, lost: BlockLostError) -> None:
        """Drops a block that the driver has failed to read, and any that were lost with it."""
        self._forget(lost, [stage])

    def recompute(self, stage: Stage, tasks: Iterable[int]) -> None:
        """Makes these tasks' blocks again, without adding to counters or accumulators."""
        self._complete(stage, tasks, None)

    def _complete(self, stage: Stage, wanted: Iterable[int], absorb: Absorb | None) -> None:
        """Runs the wanted tasks that have no block, first recomputing any inputs that they lack."""
        pending = [(stage, wanted)]
        while pending:
            current, wanted = pending[-1]
            if not (tasks := [task for task in wanted if task not in current.blocks]):
                pending.pop()
            elif missing := self._missing_inputs(current, tasks):
                pending.append(missing)
            else:
                self._run_round(current, tasks, absorb if current is stage else None)

    def _missing_inputs(self, stage: Stage, tasks: list[int]) -> tuple[Stage, list[int]] | None:
        """Returns the earliest stage that lacks blocks which these tasks read, and those blocks."""
        for needed in sorted(stage.inputs, key=lambda needed: needed.number):
            if len(needed.blocks) < len(needed.parts):
                dependencies = (d for task in tasks for d in stage.parts[task].dependencies)
                producers = {d.task for d in dependencies if d.stage == needed.number}
                read = (t for t in range(len(needed.parts)) if t in producers or None in producers)
                if missing := [task for task in read if task not in needed.blocks]:
                    return needed, missing
        return None

    def _run_round(self, stage: Stage, tasks: list[int], absorb: Absorb | None) -> None:
        self._run_launch(self._launch(stage), tasks, absorb)

    def _run_launch(self, launch: Launch, tasks: Iterable[int], absorb: Absorb | None) -> None:
        """Runs one round, until every task has succeeded or some input turns out to be lost."""
        stage = launch.stage
        if stage not in self._reports:
            reads = sorted(self._reports[s].number for s in stage.inputs if s in self._reports)
            number = len(self.report.stages) + 1
            self._reports[stage] = StageReport(stage.name, len(stage.parts), number, reads)
            self.report.stages.append(self._reports[stage])
        report, started = self._reports[stage], time.perf_counter()
        report.round = Round(started, launch.running)
        queue, running = TaskQueue(tasks), 0
        losses: dict[object, BlockLostError] = {}
        sent: dict[int, float] = {}
        peaks: dict[int, int] = {}
        unwanted: list[Extent] = []
        self._lineage.stored.add(stage)
        try:
            while running or (queue and not losses):
                while not losses and self.backend.has_room() and (task := queue.take()) is not None:
                    sent[task] = time.perf_counter()
                    self.backend.start(self._attempt(launch, task))
                    running += 1
                if not running:
                    queue.sleep_until_retry()
                    continue
                finished = self.backend.wait()
                running -= len(finished)
                for attempt, outcome, worker, peak, left in finished:
                    launch.positions.pop(attempt.task, None)
                    began = left or sent[attempt.task]
                    report.attempts.append(self._timed(attempt.task, worker, began, outcome))
                    peaks[worker] = max(peaks.get(worker, 0), peak)
                for task, outcome in self._keep_blocks(stage, finished, unwanted, bool(absorb)):
                    if isinstance(outcome, Success):
                        self._succeeded(report, task, outcome, absorb)
                    elif isinstance(lost := outcome.error, BlockLostError) and lost.producer:
                        losses[lost.producer] = lost
                    else:
                        queue.retry(task, self._failed(stage, task, outcome))
                        report.retries += 1
        except BaseException:
            self.backend.cancel()
            raise
        finally:
            report.round = None
            report.seconds += time.perf_counter() - started
            in_use = sum(peaks.values()) + self.backend.shared_memory_in_use()
            report.peak_memory = max(report.peak_memory, in_use)
            if unwanted:
                self.backend.free(unwanted)
        for lost in losses.values():
            self._forget(lost, stage.inputs)

    def _keep_blocks(
        self, stage: Stage, finished: list[Finished], unwanted: list[Extent], is_first_run: bool
    ) -> Iterator[tuple[int, Success | Failure]]:
        """Adds the new blocks to the stage, then yields each task with its outcome.

        Whatever else the tasks have stored is added to `unwanted`. That is done for all of them
        first, so that every extent is freed even if handling one of the outcomes raises.
        """
        skipped: dict[int, list[Extent]] = {}
        for attempt, outcome, *_ in finished:
            if isinstance(outcome, Success):
                cut = len(outcome.block) - outcome.skipped_extents
                block, skipped[attempt.task] = outcome.block[:cut], outcome.block[cut:]
                unwanted += skipped[attempt.task]
                version = OutputHashes(outcome.fingerprint, hash(outcome.summary))
                if self._lineage.accepts(stage, attempt.task, version):
                    stage.blocks[attempt.task] = block
                else:
                    unwanted += block
        for (_, task, _), outcome, *_ in finished:
            if isinstance(outcome, Success) and task not in stage.blocks:
                self._reports[stage].recomputed += 1
                raise BlockChangedError(
                    f"task {task} of stage '{stage.name}' gave different records when its lost "
                    "block was recomputed"
                )
            if is_first_run and skipped.get(task):
                try:
                    self.report.skipped.receive(
                        (stage.number, task), self.backend, skipped[task], self.temp_dir
                    )
                except BlockLostError as lost:
                    self._lineage.forget(stage, task)
                    unwanted += stage.blocks.pop(task)
                    outcome = Failure(TaskError(str(lost)), retryable=True)
            yield task, outcome

    def _timed(
        self, task: int, worker: int, began: float, outcome: Success | Failure
    ) -> AttemptReport:
        start, end = began - self.report.started, time.perf_counter() - self.report.started
        if isinstance(outcome, Failure):
            return AttemptReport(task, worker, start, end, False, 0, 0)
        metrics = outcome.effects.metrics
        return AttemptReport(task, worker, start, end, True, metrics.records_in, metrics.bytes_in)

    def _attempt(self, launch: Launch, task: int) -> Attempt:
        self._starts[launch.stage.number, task] += 1
        return Attempt(launch, task, self._starts[launch.stage.number, task] - 1)

    def _launch(self, stage: Stage) -> Launch:
        inherited = (kind for needed in stage.inputs for kind in needed.classes)
        in_driver = (
            len(stage.parts) <= _MOST_DRIVER_TASKS and stage.table_bytes < self._driver_bytes
        )
        parcel = shipping.pack(None if in_driver else stage.pipeline, inherited, what=stage.name)
        stage.classes |= parcel.classes
        inputs = {s.number: dict(sorted(s.blocks.items())) for s in stage.inputs}
        memory = self.task_memory // stage.memory_consumers
        setup = StageSetup(len(stage.parts), memory, self.tuning, inputs, decimal.getcontext())
        return Launch(stage, parcel, setup, in_driver=in_driver)

    def _succeeded(
        self, report: StageReport, task: int, outcome: Success, absorb: Absorb | None
    ) -> None:
        """Adds a task's effects to the job, unless the task was only being recomputed."""
        if absorb is None:
            report.recomputed += 1
            return
        effects = outcome.effects
        self.report.credit(report, effects)
        self.has_counted |= bool(effects.counters or effects.accumulated)
        accumulators.merge(self.action.accumulated, effects.accumulated)
        absorb(task, pickle.loads(outcome.summary))

    def _failed(self, stage: Stage, task: int, failure: Failure) -> float:
        """Returns the seconds to wait before the task's next attempt, or raises if it gets none."""
        error = failure.exception()
        if not failure.retryable:
            raise error
        failures = self._failures[stage.number, task] = self._failures[stage.number, task] + 1
        allowed = error.attempts if isinstance(error, CommandError) else ATTEMPTS
        if failures >= allowed:
            reading = describe_part(stage.parts[task])
            final = TaskError(
                f"task {task} of stage '{stage.name}'{reading and f', reading {reading},'} "
                f"failed {allowed} times; the last time: {error}"
            )
            if isinstance(error, TaskError):
                final.record, final.file = error.record, error.file
            raise final from error.__cause__
        return BACKOFF_SECONDS[failures - 1] if failure.back_off else 0.0

    def _forget(self, lost: BlockLostError, candidates: Iterable[Stage]) -> None:
        """Drops a lost block, and counts that as a failure of the task that made it."""
        assert lost.producer
        number, task = lost.producer
        stage = next(stage for stage in candidates if stage.number == number)
        self.backend.free(stage.blocks.pop(task))
        self._failed(stage, task, Failure(lost, retryable=True))


def private_inputs(stage: Stage, tasks: Set[int]) -> Iterator[tuple[Stage, int]]:
    """Yields the blocks that reach the stage through these tasks, and in no other way."""
    dependencies = [part.dependencies for part in stage.parts]
    shared = {
        (c.stage, c.task) for t, own in enumerate(dependencies) if t not in tasks for c in own
    }
    indirect = with_upstream(further for needed in stage.inputs for further in needed.inputs)
    direct = {needed.number: needed for needed in stage.inputs - indirect}
    for number, producer, _ in (dependency for task in tasks for dependency in dependencies[task]):
        is_shared = (number, producer) in shared or (number, None) in shared
        if number in direct and producer is not None and not is_shared:
            yield direct[number], producer
