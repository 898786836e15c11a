"""What a job did, stage by stage."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mrfast.context import Effects
from mrfast.errors import printable, printable_lines
from mrfast.plan.nodes import Node, upstream_first
from mrfast.runtime.reporting.failure import FailureReport
from mrfast.runtime.reporting.skipped import SkippedRecords, skipped_entry
from mrfast.runtime.reporting.stages import StageReport, format_size


@dataclass
class Report:
    """What a job did. Print it for a table, or call `to_dict`."""

    action: str
    stages: list[StageReport] = field(default_factory=list)
    counters: dict[str, dict[str, int]] = field(default_factory=dict)
    seconds: float = 0.0
    started: float = field(default_factory=time.perf_counter)
    skipped: SkippedRecords = field(default_factory=SkippedRecords)
    notes: list[str] = field(default_factory=list)
    """Sentences on anything unusual, such as why the job was run again."""
    date: datetime = field(default_factory=lambda: datetime.now().astimezone())
    """When the job began."""
    inputs: list[str] = field(default_factory=list)
    """The paths and globs that its plan names."""
    output: str | None = None
    """The folder that it writes, if it writes one."""
    error: FailureReport | None = None

    def fail(self, error: BaseException) -> None:
        """Records the error that has ended the job."""
        self.action = self.action or "the job"
        self.error = FailureReport.of(error, self.stages)

    def add_inputs(self, plan: Node) -> None:
        """Lists the paths and globs that a plan names."""
        names = (str(name) for node in upstream_first(plan) for name in node.input_names())
        self.inputs = list(dict.fromkeys([*self.inputs, *names]))

    def discard_run(self, reason: str) -> None:
        """Drops the counters and skipped records of an abandoned run. Its stages stay listed."""
        self.counters, self.skipped = {}, SkippedRecords()
        self.notes.append(f"The job was run again after stage {len(self.stages)}: {reason}")

    def credit(self, stage: StageReport, effects: Effects) -> None:
        """Adds what a task has counted."""
        stage.metrics.add(effects.metrics)
        self.skipped.credit(effects.skipped)
        for (group, name), amount in effects.counters.items():
            counters = self.counters.setdefault(group, {})
            counters[name] = counters.get(name, 0) + amount

    def to_html(self) -> str:
        """Returns one self-contained page: any failure, then the stages, timeline and counters."""
        from mrfast.runtime.reporting.html_page import page

        return page([self])

    def _repr_html_(self) -> str:
        from mrfast.runtime.reporting.html_page import fragment

        return fragment([self])

    def to_dict(self) -> dict[str, Any]:
        return {
            "error": self.error and self.error._asdict(),
            "action": self.action,
            "date": self.date.isoformat(timespec="seconds"),
            "inputs": list(self.inputs),
            "output": self.output,
            "notes": list(self.notes),
            "seconds": self.seconds,
            "stages": [stage.to_dict() for stage in self.stages],
            "counters": {group: dict(counters) for group, counters in self.counters.items()},
            "skipped": [skipped_entry(record) for record in self.skipped],
        }

    def table(self) -> list[list[str]]:
        """Returns the headings, and a row for each stage."""
        table = [_HEADINGS, *(_cells(n, stage) for n, stage in enumerate(self.stages, 1))]
        if any(stage.metrics.local_bytes or stage.metrics.remote_bytes for stage in self.stages):
            table[0] = [*_HEADINGS, "read locally", "read remotely"]
            for row, stage in zip(table[1:], self.stages, strict=True):
                row += [
                    format_size(stage.metrics.local_bytes),
                    format_size(stage.metrics.remote_bytes),
                ]
        return table

    def closing_lines(self) -> list[str]:
        """The counters and the notes, safe to print on a terminal."""
        counters = [
            f"{group}.{name} = {amount:,}"
            for group, counters in sorted(self.counters.items())
            for name, amount in sorted(counters.items())
        ]
        return list(map(printable, [*counters, *self.notes]))

    def __str__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [f"{self.action}: {self.seconds:.3f} s"]
        if self.error:
            lines = [f"{self.action} failed after {self.seconds:.3f} s", self.error.headline]
            lines = list(map(printable_lines, filter(None, [*lines, self.error.traceback])))
        lines += ["  ".join(map(str.rjust, row, widths)) for row in table]
        lines += [f"stage {n}: {printable(stage.name)}" for n, stage in enumerate(self.stages, 1)]
        lines += [
            f"stage {number}: {stage.metrics.native_records:,} records ran natively, "
            f"{stage.metrics.interpreted_records:,} in Python"
            for number, stage in enumerate(self.stages, 1)
            if stage.metrics.native_records or stage.metrics.interpreted_records
        ]
        return "\n".join(lines + self.closing_lines())

    __repr__ = __str__


_HEADINGS = [
    *("stage", "tasks", "records in", "bytes in", "records out", "bytes out"),
    *("combined", "spilled", "retries", "seconds", "peak memory"),
]


def _cells(number: int, stage: StageReport) -> list[str]:
    metrics = stage.metrics
    combined = f"{metrics.combine_records_in:,} > {metrics.combine_records_out:,}"
    return [
        str(number),
        f"{stage.tasks:,}",
        f"{metrics.records_in:,}",
        format_size(metrics.bytes_in),
        f"{metrics.records_out:,}",
        format_size(metrics.bytes_out),
        combined if metrics.combine_records_in else "-",
        format_size(metrics.spilled_bytes) if metrics.spills else "-",
        str(stage.retries + stage.recomputed),
        f"{stage.seconds:.3f}",
        format_size(stage.peak_memory),
    ]
