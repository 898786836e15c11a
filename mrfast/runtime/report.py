"""What a job did, stage by stage."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mrfast.context import Effects, SkippedRecord, Tally


@dataclass
class StageReport:
    name: str
    tasks: int
    tally: Tally = field(default_factory=Tally)
    retries: int = 0
    recomputed: int = 0
    """Tasks that had succeeded, and were run again because their blocks were needed and gone."""
    backups: int = 0
    """Second copies of stragglers that `speculate=True` started."""
    seconds: float = 0.0
    peak_memory: int = 0
    """The workers' largest resident sizes, added up, plus the shared memory in use."""

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "tally"}
        return own | vars(self.tally)


@dataclass
class Report:
    """Print it for a table, or call `to_dict`."""

    action: str
    stages: list[StageReport] = field(default_factory=list)
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    skipped: list[SkippedRecord] = field(default_factory=list)
    seconds: float = 0.0

    def credit(self, stage: StageReport, effects: Effects) -> None:
        stage.tally.add(effects.tally)
        self.skipped += effects.skipped
        for (group, name), amount in effects.counters.items():
            counters = self.counters.setdefault(group, {})
            counters[name] = counters.get(name, 0) + amount

    def to_dict(self) -> dict[str, Any]:
        return {
            "action": self.action,
            "seconds": self.seconds,
            "stages": [stage.to_dict() for stage in self.stages],
            "counters": {group: dict(counters) for group, counters in self.counters.items()},
            "skipped": [skipped_entry(record) for record in self.skipped],
        }

    def __str__(self) -> str:
        table = [_HEADINGS, *(_cells(n, stage) for n, stage in enumerate(self.stages, 1))]
        if any(stage.tally.local_bytes or stage.tally.remote_bytes for stage in self.stages):
            table[0] = [*_HEADINGS, "read locally", "read remotely"]
            for row, stage in zip(table[1:], self.stages, strict=True):
                row += [_size(stage.tally.local_bytes), _size(stage.tally.remote_bytes)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [f"{self.action}: {self.seconds:.3f} s"]
        lines += ["  ".join(map(str.rjust, row, widths)) for row in table]
        lines += [f"stage {n}: {stage.name}" for n, stage in enumerate(self.stages, 1)]
        for group, counters in sorted(self.counters.items()):
            lines += [f"{group}.{name} = {amount:,}" for name, amount in sorted(counters.items())]
        return "\n".join(lines)

    __repr__ = __str__


def skipped_entry(skipped: SkippedRecord) -> dict[str, Any]:
    return {name: value for name, value in skipped._asdict().items() if name != "limit"}


_HEADINGS = [
    *("stage", "tasks", "records in", "bytes in", "records out", "bytes out"),
    *("combined", "spilled", "retries", "seconds", "peak memory"),
]


def _cells(number: int, stage: StageReport) -> list[str]:
    tally = stage.tally
    combined = f"{tally.combine_records_in:,} > {tally.combine_records_out:,}"
    return [
        str(number),
        f"{stage.tasks:,}",
        f"{tally.records_in:,}",
        _size(tally.bytes_in),
        f"{tally.records_out:,}",
        _size(tally.bytes_out),
        combined if tally.combine_records_in else "-",
        _size(tally.spilled_bytes) if tally.spills else "-",
        str(stage.retries + stage.recomputed),
        f"{stage.seconds:.3f}",
        _size(stage.peak_memory),
    ]


def _size(nbytes: int) -> str:
    power = min(4, max(0, nbytes.bit_length() - 1) // 10)
    return f"{nbytes / 1024**power:.1f} {' KMGT'[power]}B" if power else f"{nbytes} B"
