"""Approximate aggregates, on the sketches of Apache DataSketches.

A group's state is a list of values and, once there have been many, a serialized sketch. So small
groups are merged in bulk, at no cost in Python for each group, and their results are exact.

Neither sketch draws random numbers, as the library's KLL does, so a retry gives the same result.
"""

from __future__ import annotations

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

try:
    import datasketches
    import numpy as np
except ModuleNotFoundError as error:
    raise ImportError(
        "approximate aggregates need the datasketches package: pip install '.[sketches]' in "
        "mrfast's folder, or use the exact count_distinct or percentile"
    ) from error

from mrfast.frames.kernels.aggregates import Totals, hashes
from mrfast.frames.kernels.arrow_codec import BINARY, ArrowCodec, SortOrder
from mrfast.frames.kernels.vectors import indices_as_array
from mrfast.frames.operators.measures import Arrays, Measure
from mrfast.kernels.memory.column import Indices

_LOG_ENTRIES = 12  # A theta sketch of 4,096 entries has a standard error of 1.6%.
_MOST_LISTED = 1 << _LOG_ENTRIES
_DIGEST_SIZE = 1000  # With the default of 200, a median's rank is off by up to 2%.
_SKETCH_BYTES = 96 << 10  # The most that either sketch holds, roughly.
_LEAST_COMPACTED = 1 << 16
_NOT_FINITE = struct.Struct("<3q")


class _Sketch(Protocol):
    def add(self, values: Any) -> None: ...

    def merge(self, serialized: bytes) -> None: ...

    def serialized(self) -> bytes: ...


class _Theta:
    """Counts distinct hashes. Unlike HyperLogLog's, its estimate does not depend on their order."""

    def __init__(self) -> None:
        self._union = datasketches.theta_union(_LOG_ENTRIES)

    def add(self, values: Any) -> None:
        sketch = datasketches.update_theta_sketch(_LOG_ENTRIES)
        for value in pc.unique(values).to_numpy().tolist():
            sketch.update(value)
        self._union.update(sketch)

    def merge(self, serialized: bytes) -> None:
        self._union.update(datasketches.compact_theta_sketch.deserialize(serialized))

    def serialized(self) -> bytes:
        return bytes(self._union.get_result().serialize())

    def estimate(self) -> int:
        return round(float(self._union.get_result().get_estimate()))


class _Digest:
    """A t-digest. It cannot average -inf, inf or NaN, so those are counted beside it."""

    def __init__(self) -> None:
        self._digest = datasketches.tdigest_double(_DIGEST_SIZE)
        self._not_finite = np.zeros(3, np.int64)

    def add(self, values: Any) -> None:
        self._digest.update(values[np.isfinite(values)])
        self._not_finite += [test(values).sum() for test in (np.isneginf, np.isposinf, np.isnan)]

    def merge(self, serialized: bytes) -> None:
        self._not_finite += _NOT_FINITE.unpack_from(serialized)
        self._digest.merge(datasketches.tdigest_double.deserialize(serialized[_NOT_FINITE.size :]))

    def serialized(self) -> bytes:
        return _NOT_FINITE.pack(*self._not_finite) + bytes(self._digest.serialize())

    def percentile(self, fraction: float) -> float:
        (below, above, nans), finite = self._not_finite.tolist(), self._digest.get_total_weight()
        rank = _rank(fraction, below + finite + above + nans) - below
        if rank > finite:
            return math.inf if rank <= finite + above else math.nan
        return float(self._digest.get_quantile((rank - 0.5) / finite)) if rank > 0 else -math.inf


def _rank(fraction: float, count: int) -> int:
    """The least rank, from 1, that is at least this fraction of the count."""
    rank = math.ceil(fraction * count)
    return max(1, rank - ((rank - 1) / count >= fraction))  # The product may have been rounded up.


class ApproximateDistinct(Measure):
    """Estimates the number of distinct values that are not null."""

    state_kinds, kinds = (pa.list_(pa.int64()), BINARY), (pa.int64(),)

    def __init__(self, kind: pa.DataType) -> None:
        self._codec = ArrowCodec([kind], [SortOrder()])

    def lift(self, columns: Arrays, count: int) -> Arrays:
        hashed = hashes(self._codec.encode(columns, count))
        return _row_states(pc.if_else(columns[0].is_valid(), hashed, None))

    def totals(self) -> Totals:
        return _Sketches(_Theta, np.int64)

    def results(self, states: Arrays) -> Arrays:
        counts = (
            sketch.estimate() if sketch else len(set(values.tolist()))
            for values, sketch in _groups(states, _Theta)
        )
        return [pa.array(counts, pa.int64())]


class ApproximatePercentile(Measure):
    """Estimates the least value that has at least `fraction` of the values at or below it."""

    state_kinds, kinds = (pa.list_(pa.float64()), BINARY), (pa.float64(),)

    def __init__(self, fraction: float) -> None:
        self._fraction = fraction

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return _row_states(columns[0].cast(pa.float64(), safe=False))

    def totals(self) -> Totals:
        return _Sketches(_Digest, np.float64)

    def results(self, states: Arrays) -> Arrays:
        found = (self._percentile(*group) for group in _groups(states, _Digest))
        return [pa.array(found, pa.float64())]

    def _percentile(self, values: Any, digest: _Digest | None) -> float | None:
        if digest:
            return digest.percentile(self._fraction)
        return np.sort(values)[_rank(self._fraction, len(values)) - 1] if len(values) else None


def _row_states(values: pa.Array) -> Arrays:
    """For each row, a list of its one value, or an empty list for a null; and no sketch."""
    lengths = values.is_valid().to_numpy(zero_copy_only=False)
    return [_lists(lengths, values.drop_null()), pa.nulls(len(values), BINARY)]


def _lists(lengths: Any, values: pa.Array) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def _groups(states: Arrays, new_sketch: Callable[[], Any]) -> Iterator[tuple[Any, Any]]:
    """Each group's listed values, and its sketch or None. A group has only one of the two."""
    lists, sketches = states
    values, bounds = lists.values.to_numpy(), lists.offsets.to_pylist()
    for group, serialized in enumerate(sketches.to_pylist()):
        sketch = None
        if serialized is not None:
            (sketch := new_sketch()).merge(serialized)
        yield values[bounds[group] : bounds[group + 1]], sketch


class _Sketches(Totals):
    """Piles up values with their group numbers, and moves those of large groups into sketches."""

    def __init__(self, new_sketch: Callable[[], _Sketch], dtype: Any) -> None:
        self._sketches: dict[int, _Sketch] = defaultdict(new_sketch)
        self._groups, self._values = [np.empty(0, np.uint32)], [np.empty(0, dtype)]
        self._count = self._listed = self._compacted = 0

    @property
    def footprint(self) -> int:
        # A value and its group number take 12 bytes, and as much again while they are sorted.
        return 24 * self._listed + _SKETCH_BYTES * len(self._sketches)

    def update(self, groups: Indices, count: int, /, *arrays: pa.Array) -> None:
        (lists, sketches), self._count = arrays, count
        numbers = indices_as_array(groups).view(pa.uint32())
        self._groups.append(np.repeat(numbers.to_numpy(), lists.value_lengths().to_numpy()))
        self._values.append(lists.flatten().to_numpy().copy())
        self._listed += len(self._values[-1])
        owners = numbers.filter(sketches.is_valid()).to_pylist()
        for group, serialized in zip(owners, sketches.drop_null().to_pylist(), strict=True):
            self._sketches[group].merge(serialized)
        if self._listed > max(2 * self._compacted, _LEAST_COMPACTED):
            self._compact()

    def finish(self) -> Arrays:
        self._compact()
        lengths = np.bincount(self._groups[0], minlength=self._count)
        serialized: list[bytes | None] = [None] * self._count
        for group, sketch in self._sketches.items():
            serialized[group] = sketch.serialized()
        return [_lists(lengths, pa.array(self._values[0])), pa.array(serialized, BINARY)]

    def _compact(self) -> None:
        """Leaves listed, in order of group, only the values of small groups without a sketch."""
        groups = np.concatenate(self._groups)
        order = np.argsort(groups, kind="stable")
        groups, values = groups[order], np.concatenate(self._values)[order]
        lengths = np.bincount(groups, minlength=self._count)
        ends, is_large = np.cumsum(lengths), lengths > _MOST_LISTED
        is_large[list(self._sketches)] = True
        for group in np.flatnonzero(is_large & (lengths > 0)).tolist():
            self._sketches[group].add(values[ends[group] - lengths[group] : ends[group]])
        kept = ~is_large[groups]
        self._groups, self._values = [groups[kept]], [values[kept]]
        self._listed = self._compacted = len(self._values[0])
