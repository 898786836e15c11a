"""A suite's cases summed up against each peer, as a geometric mean and a minimum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.harness.tables import table
from benchmarks.harness.targets import Results


class Comparison(NamedTuple):
    """A peer, and how many times as fast mrfast should be: on average, and at the least."""

    peer: str
    mean: float | None = None
    least: float | None = None


@dataclass(frozen=True)
class Summary:
    cases: Sequence[str]
    comparisons: Sequence[Comparison]
    written_after_tuning: Sequence[str] = ()
    """Those of the cases that mrfast was not tuned on. They also get a table of their own."""

    def ratios(self, peer: str, results: Results) -> dict[str, float]:
        """The peer's time over mrfast's, for each case in which both gave the right result."""
        leads = {
            name: results[name].lead("mrfast", [peer]) for name in self.cases if name in results
        }
        return {name: lead.ratio for name, lead in leads.items() if lead}

    def render(self, results: Results) -> str:
        """The tables, or nothing if no peer can be compared yet."""
        parts = [self._table(results)]
        if untuned := replace(self, cases=self.written_after_tuning)._table(results):
            names = ", ".join(f"`{name}`" for name in self.written_after_tuning)
            parts += [f"Only the cases written after mrfast was tuned ({names}):", untuned]
        return "\n\n".join(parts)

    def _table(self, results: Results) -> str:
        rows = []
        for peer, mean, least in self.comparisons:
            if ratios := self.ratios(peer, results):
                worst = min(ratios, key=ratios.__getitem__)
                count = f"{len(ratios)} of {len(self.cases)}"
                means = _judged(geometric_mean(ratios.values()), mean)
                rows.append([peer, count, *means, *_judged(ratios[worst], least), f"`{worst}`"])
        header = ["against", "cases", "geometric mean", "target", "minimum", "target", "minimum in"]
        return table(header, rows) if rows else ""


def _judged(ratio: float, target: float | None) -> list[str]:
    if target is None:
        return [f"{ratio:.2f}x", ""]
    return [f"{ratio:.2f}x", f"{target:g}x{'' if ratio >= target else ', **missed**'}"]
