"""mrfast.Stats, with Spark's names and text."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Self

from mrfast import Stats


class StatCounter:
    def __init__(self, values: Iterable[float] | Stats | None = None) -> None:
        if not isinstance(values, Stats):
            values = Stats.of(() if values is None else values)
        self._stats = values

    def merge(self, value: float) -> Self:
        return self.mergeStats(StatCounter([value]))

    def mergeStats(self, other: StatCounter) -> Self:
        self._stats = self._stats.merge(other._stats)
        return self

    def copy(self) -> Self:
        return copy.copy(self)

    def count(self) -> int:
        return self._stats.count

    def sum(self) -> float:
        return float(self._stats.sum)

    def mean(self) -> float:
        return float(self._stats.mean) if self.count() else 0.0

    def min(self) -> float:
        return float(self._stats.min) if self.count() else math.inf

    def max(self) -> float:
        return float(self._stats.max) if self.count() else -math.inf

    def variance(self) -> float:
        return self._stats.variance

    def sampleVariance(self) -> float:
        return self._stats.sample_variance

    def stdev(self) -> float:
        return self._stats.stdev

    def sampleStdev(self) -> float:
        return self._stats.sample_stdev

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """As in PySpark, it is `sample=True` that gives the spread of the population."""
        return {
            "count": self.count(),
            "mean": self.mean(),
            "sum": self.sum(),
            "min": self.min(),
            "max": self.max(),
            "stdev": self.stdev() if sample else self.sampleStdev(),
            "variance": self.variance() if sample else self.sampleVariance(),
        }

    def __repr__(self) -> str:
        shown = ("count", "mean", "stdev", "max", "min")
        return f"({', '.join(f'{name}: {getattr(self, name)()}' for name in shown)})"
