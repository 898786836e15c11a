"""What was measured."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MB = 10**6


@dataclass(frozen=True, order=True)
class Footprint:
    """The memory that a tree of processes held at one moment."""

    size: int = 0
    processes: int = 0


@dataclass
class Outcome:
    """One contender's rounds of one case."""

    seconds: list[float] = field(default_factory=list)
    peak: Footprint | None = None
    check: str = "unchecked"
    skipped: str | None = None
    failed: str | None = None
    report: dict[str, Any] | None = None
    """The engine's own account of its last round, if it gives one."""

    @property
    def median(self) -> float | None:
        """None unless there is a time to trust: a wrong result has no speed."""
        return statistics.median(self.seconds) if self.seconds and not self.failed else None


class Lead(NamedTuple):
    ratio: float
    peer: str


@dataclass
class CaseResult:
    input_bytes: int = 0
    memory_mb: int | None = None
    scale: float = 1
    """The --scale of the run that measured it."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def median(self, contender: str) -> float | None:
        return self.outcomes.get(contender, Outcome()).median

    def lead(self, subject: str, peers: Iterable[str]) -> Lead | None:
        """How many times as fast `subject` is as the fastest of the `peers` that have a time."""
        ours = self.median(subject)
        theirs = [(seconds, peer) for peer in peers if (seconds := self.median(peer))]
        if not ours or not theirs:
            return None
        seconds, peer = min(theirs)
        return Lead(seconds / ours, peer)
