"""Spark's histogram: buckets are open on the right, apart from the last."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from mrfast import Dataset


def histogram(
    records: Dataset[Any], buckets: int | Sequence[Any]
) -> tuple[Sequence[Any], list[int]]:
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
