"""The kinds of target. Each states its goal and judges results against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from benchmarks.harness.results import MB, CaseResult

Results = Mapping[str, CaseResult]


class Verdict(NamedTuple):
    measured: str
    met: bool


class Target(Protocol):
    @property
    def subject(self) -> str:
        """The contender that is held to the target."""

    @property
    def goal(self) -> str: ...

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        """Return None if a figure that the target needs was not measured."""


@dataclass(frozen=True)
class Speedup:
    """At least `factor` times as fast as the fastest of `peers`."""

    factor: float
    peers: Sequence[str]
    subject: str = "mrfast"

    @property
    def goal(self) -> str:
        fastest = "the fastest of " if len(self.peers) > 1 else ""
        return f"{self.factor:g}x {fastest}{', '.join(self.peers)}"

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        if not (lead := case.lead(self.subject, self.peers)):
            return None
        absent = [peer for peer in self.peers if not case.median(peer)]
        caveat = f" (without {', '.join(absent)})" if absent else ""
        return Verdict(f"{lead.ratio:.2f}x {lead.peer}{caveat}", lead.ratio >= self.factor)


@dataclass(frozen=True)
class Overhead:
    """At most `percent` slower than the contender `baseline`."""

    percent: float
    baseline: str
    subject: str = "mrfast"

    @property
    def goal(self) -> str:
        return f"at most {self.percent:g}% slower than {self.baseline}"

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        if not (lead := case.lead(self.subject, [self.baseline])):
            return None
        percent = 100 / lead.ratio - 100
        return Verdict(f"{percent:+.1f}%", percent <= self.percent)


@dataclass(frozen=True)
class Deadline:
    seconds: float
    subject: str = "mrfast"

    @property
    def goal(self) -> str:
        return f"at most {self.seconds:g} s"

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        ours = case.median(self.subject)
        return Verdict(f"{ours:.3g} s", ours <= self.seconds) if ours else None


@dataclass(frozen=True)
class Slowdown:
    """At most `factor` times the time per input byte that mrfast takes in `baseline_case`."""

    factor: float
    baseline_case: str
    subject: str = "mrfast"

    @property
    def goal(self) -> str:
        return f"at most {self.factor:g}x mrfast's time per GB in {self.baseline_case}"

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        baseline = results.get(self.baseline_case, CaseResult())
        ours, usual = case.median(self.subject), baseline.median("mrfast")
        if not ours or not usual:
            return None
        ratio = (ours / case.input_bytes) / (usual / baseline.input_bytes)
        return Verdict(f"{ratio:.2f}x", ratio <= self.factor)


@dataclass(frozen=True)
class WithinBudget:
    """Finishes with the right result, inside the case's budget plus a fixed cost per process."""

    per_process_mb: int = 100
    subject: str = "mrfast"

    @property
    def goal(self) -> str:
        return f"within budget + {self.per_process_mb} MB a process"

    def judge(self, case: CaseResult, results: Results) -> Verdict | None:
        peak = case.outcomes[self.subject].peak if case.median(self.subject) else None
        if peak is None or case.memory_mb is None:
            return None
        allowed_mb = case.memory_mb + self.per_process_mb * peak.processes
        return Verdict(f"{peak.size / MB:.0f} of {allowed_mb} MB", peak.size <= allowed_mb * MB)
