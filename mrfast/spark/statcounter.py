"""Spark's summaries of numbers: StatCounter, which wraps `mrfast.Stats`, and histograms."""

from __future__ import annotations

import copy
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

from mrfast import Dataset, Stats


class StatCounter:
    """The count, mean, variance and range of some numbers, with PySpark's interface."""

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
        """Returns the statistics. As in PySpark, `sample=True` gives the population variance."""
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


def histogram(
    records: Dataset[Any], buckets: int | Sequence[Any]
) -> tuple[Sequence[Any], list[int]]:
    """Returns the edges and the counts. Buckets are open on the right, except the last."""
    values = records.filter(_is_present)
    if isinstance(buckets, int):
        edges: Sequence[Any] = _even_edges(values, buckets)
    elif len(edges := buckets) < 2 or not all(map(_is_present, edges)):
        raise ValueError(f"a histogram needs two edges or more, without None or NaN: {edges}")
    elif not all(low < high for low, high in pairwise(edges)):
        raise ValueError(f"the edges of a histogram must increase: {edges}")
    partitions = values.map_partitions(partial(_counts, edges))
    return edges, [sum(bucket) for bucket in zip(*partitions, strict=True)]


def _is_present(value: Any) -> Any:
    return value is not None and value == value


def _even_edges(values: Dataset[Any], buckets: int) -> list[Any]:
    if buckets < 1:
        raise ValueError(f"a histogram needs at least one bucket, not {buckets}")
    low, high = values.min(), values.max()
    if low == high or buckets == 1:
        return [low, high]
    if not math.isfinite(width := (high - low) / buckets):
        raise ValueError("an infinite range cannot be cut into even buckets; give their edges")
    if int(width) * buckets == high - low:
        width = int(width)
    return [*(low + n * width for n in range(buckets)), high]


def _counts(edges: Sequence[Any], values: Iterator[Any]) -> list[list[int]]:
    last = len(edges) - 1
    counts = [0] * last
    for value in values:
        if edges[0] <= value <= edges[last]:
            counts[bisect_right(edges, value, hi=last) - 1] += 1
    return [counts]
