"""Measurements as JSON files, which several runs can add to."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.harness.results import CaseResult, Footprint, Outcome

VERSION = 1


@dataclass
class Measurements:
    setting: dict[str, Any] = field(default_factory=dict)
    """The machine, and the version of each tool."""
    cases: dict[str, CaseResult] = field(default_factory=dict)

    def add(self, name: str, result: CaseResult) -> None:
        """Replace the contenders that ran. The others stay, if they ran on the same input."""
        earlier = self.cases.get(name, result)
        ran = {contender: each for contender, each in result.outcomes.items() if not each.skipped}
        if (earlier.input_bytes, earlier.scale) == (result.input_bytes, result.scale):
            self.cases[name] = replace(result, outcomes=result.outcomes | earlier.outcomes | ran)
        elif ran:
            self.cases[name] = result

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1, default=str))

    @classmethod
    def load(cls, paths: Iterable[Path]) -> "Measurements":
        """Where files have the same contender in the same case, the later one wins."""
        merged = cls()
        for path in paths:
            document = json.loads(path.read_text())
            if document.get("version") != VERSION:
                raise ValueError(f"{path} was not saved by this version of the benchmarks")
            merged.setting |= document["setting"]
            for name, saved in document["cases"].items():
                outcomes = {
                    contender: Outcome(
                        **each | {"peak": each["peak"] and Footprint(**each["peak"])}
                    )
                    for contender, each in saved["outcomes"].items()
                }
                merged.add(name, CaseResult(**saved | {"outcomes": outcomes}))
        return merged
