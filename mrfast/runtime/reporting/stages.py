"""What one stage of a job did, and each attempt at its tasks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mrfast.context import TaskMetrics


class AttemptReport(NamedTuple):
    """One attempt at a task. Its times are seconds since the job began."""

    task: int
    worker: int
    start: float
    end: float
    succeeded: bool
    records_in: int
    bytes_in: int


class RunningTask(NamedTuple):
    """How far a task has come."""

    share: float | None
    """From 0 to 1, or None if the size of its input is not known."""
    records: int
    status: str


class Round(NamedTuple):
    """A stage's tasks, while they run."""

    started: float
    """By `time.perf_counter`."""
    running: Callable[[], list[RunningTask]]


@dataclass
class StageReport:
    """The totals of one stage."""

    name: str
    tasks: int
    number: int = 0
    """Its place in the report, counting from 1."""
    reads: list[int] = field(default_factory=list)
    """The numbers of the stages whose output it reads."""
    metrics: TaskMetrics = field(default_factory=TaskMetrics)
    retries: int = 0
    recomputed: int = 0
    """Tasks that had succeeded, and were run again because their blocks were needed and gone."""
    backups: int = 0
    """Second copies of stragglers that `speculate=True` started."""
    seconds: float = 0.0
    peak_memory: int = 0
    """The workers' largest resident sizes, added up, plus the shared memory in use."""
    attempts: list[AttemptReport] = field(default_factory=list)
    round: Round | None = None

    @property
    def finished_tasks(self) -> int:
        return len({attempt.task for attempt in list(self.attempts) if attempt.succeeded})

    @property
    def is_finished(self) -> bool:
        return self.finished_tasks == self.tasks

    def to_dict(self) -> dict[str, Any]:
        """Returns the totals and the metrics as one flat dict."""
        totals = vars(self) | vars(self.metrics)
        del totals["metrics"], totals["attempts"], totals["round"]
        return totals


def steps_in(name: str) -> list[str]:
    """Splits a stage's name into its steps.

    >>> steps_in("fetch > filter((n > 1)) > count")
    ['fetch', 'filter((n > 1))', 'count']
    """
    steps: list[list[str]] = []
    depth = 0
    for piece in name.split(" > "):
        if depth <= 0:
            steps.append([])
            depth = 0
        steps[-1].append(piece)
        depth += piece.count("(") - piece.count(")")
    return [" > ".join(pieces) for pieces in steps]


def format_size(nbytes: int) -> str:
    """Formats a number of bytes, as in "1.5 MB"."""
    power = min(4, max(0, nbytes.bit_length() - 1) // 10)
    return f"{nbytes / 1024**power:.1f} {' KMGT'[power]}B" if power else f"{nbytes} B"
