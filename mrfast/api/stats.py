"""Summary statistics that can be worked out in pieces and merged."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from operator import mul
from typing import Any

from mrfast.kernels.summaries import CountedNumbers

_CHUNK = 4096


@dataclass(frozen=True)
class Stats:
    """Summary statistics. With no numbers, every one but `count` and `sum` is NaN."""

    count: int = 0
    sum: Any = 0
    min: Any = math.nan
    max: Any = math.nan
    squared_error: float = 0.0
    """The sum of squared differences from the mean."""

    @classmethod
    def of(cls, numbers: Iterable[Any]) -> Stats:
        """Computes the statistics of some numbers, a chunk at a time."""
        stats, remaining = cls(), CountedNumbers(numbers)
        while chunk := list(islice(remaining, _CHUNK)):
            total = sum(chunk)
            error = _squared_error(chunk, total)
            stats = stats.merge(cls(len(chunk), total, *_extremes(chunk, total), error))
        return stats

    def merge(self, other: Stats) -> Stats:
        """Returns the statistics of both sets of numbers together."""
        if not (self.count and other.count):
            return self if self.count else other
        count, total = self.count + other.count, self.sum + other.sum
        if isinstance(total, int):  # Large integers lose their last digits as floats.
            gap = (other.sum * self.count - self.sum * other.count) / (self.count * other.count)
        else:
            gap = float(other.mean) - float(self.mean)
        between = gap * gap * self.count * other.count / count
        return Stats(
            count,
            total,
            *_extremes([self.min, self.max, other.min, other.max], total),
            self.squared_error + other.squared_error + between,
        )

    @property
    def mean(self) -> Any:
        return self.sum / self.count if self.count else math.nan

    @property
    def variance(self) -> float:
        """The population variance."""
        return self.squared_error / self.count if self.count else math.nan

    @property
    def sample_variance(self) -> float:
        return self.squared_error / (self.count - 1) if self.count > 1 else math.nan

    @property
    def stdev(self) -> float:
        return math.sqrt(self.variance)

    @property
    def sample_stdev(self) -> float:
        return math.sqrt(self.sample_variance)

    def __repr__(self) -> str:
        shown = ("count", "sum", "mean", "stdev", "min", "max")
        return f"Stats({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def _squared_error(numbers: list[Any], total: Any) -> float:
    count = len(numbers)
    if isinstance(total, int):  # Exact, however large they are.
        return float((count * sum(map(mul, numbers, numbers)) - total * total) / count)
    mean = total / count
    errors = [float(number - mean) for number in numbers]
    return float(sum(map(mul, errors, errors)))


def _extremes(numbers: list[Any], total: Any) -> tuple[Any, Any]:
    """Returns the minimum and maximum, passing over NaNs. If there are any, the total is NaN."""
    if total != total:
        numbers = [number for number in numbers if number == number] or numbers
    return min(numbers), max(numbers)
