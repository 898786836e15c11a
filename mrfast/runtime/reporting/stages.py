"""What one stage of a job did, and each attempt at its tasks."""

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


@dataclass
class StageReport:
    """The totals of one stage."""

    name: str
    tasks: int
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

    def to_dict(self) -> dict[str, Any]:
        """Returns the totals and the metrics as one flat dict."""
        totals = vars(self) | vars(self.metrics)
        del totals["metrics"], totals["attempts"]
        return totals


def format_size(nbytes: int) -> str:
    """Formats a number of bytes, as in "1.5 MB"."""
    power = min(4, max(0, nbytes.bit_length() - 1) // 10)
    return f"{nbytes / 1024**power:.1f} {' KMGT'[power]}B" if power else f"{nbytes} B"
