"""Approximate aggregates, on the sketches of Apache DataSketches.

A group's state is a list of values and, once there have been many, a serialized sketch. So small
groups are merged in bulk, at no cost in Python for each group, and their results are exact.

Neither sketch draws random numbers, as the library's KLL does, so a retry gives the same result.
"""

from __future__ import annotations

import math
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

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
from mrfast.frames.kernels.vectors import array_as_indices, indices_as_array
from mrfast.frames.operators.measures import Arrays, Measure
from mrfast.frames.statistics.novel_values import NovelValues
from mrfast.kernels.memory.column import Indices
from mrfast.kernels.shuffle.group import order_by_group

_LOG_ENTRIES = 12  # A theta sketch of 4,096 entries has a standard error of 1.6%.
_MOST_LISTED = 1 << _LOG_ENTRIES
_NO_THETA = 1 << 63
_DIGEST_SIZE = 1000  # With the default of 200, a median's rank is off by up to 2%.
_SKETCH_BYTES = 96 << 10  # The most that either sketch holds, roughly.
_LEAST_COMPACTED = 1 << 16
_NOT_FINITE = struct.Struct("<3q")


class _Sketch(Protocol):
    def add(self, values: Any) -> None: ...

    def merge(self, serialized: bytes) -> None: ...

    def serialized(self) -> bytes: ...


S = TypeVar("S", bound=_Sketch)


class _Theta:
    """Counts distinct hashes. Unlike HyperLogLog's, its estimate does not depend on their order."""

    def __init__(self) -> None:
        self._union = datasketches.theta_union(_LOG_ENTRIES)
        self.theta = _NO_THETA
        """A value changes nothing unless the library's hash of it is below this."""

    def add(self, values: Any) -> None:
        sketch = datasketches.update_theta_sketch(_LOG_ENTRIES)
        deque(map(sketch.update, values.tolist()), maxlen=0)
        self._union.update(sketch)
        self.theta = self._union.get_result(False).theta64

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
    folds_batches = False

    def __init__(self, kind: pa.DataType) -> None:
        self._codec = ArrowCodec([kind], [SortOrder()])

    def lift(self, columns: Arrays, count: int) -> Arrays:
        hashed = hashes(self._codec.encode(columns, count))
        return _row_states(
            pc.if_else(columns[0].is_valid(), hashed, None) if columns[0].null_count else hashed
        )

    def totals(self) -> Totals:
        return _ThetaSketches()

    def results(self, states: Arrays) -> Arrays:
        lists, sketches = states
        counts = lists.value_lengths().to_numpy().astype(np.int64)
        for group in pc.indices_nonzero(sketches.is_valid()).to_pylist():
            (sketch := _Theta()).merge(sketches[group].as_py())
            counts[group] = sketch.estimate()
        return [pa.array(counts)]


class ApproximatePercentile(Measure):
    """Estimates the least value that has at least `fraction` of the values at or below it."""

    state_kinds, kinds = (pa.list_(pa.float64()), BINARY), (pa.float64(),)
    folds_batches = False

    def __init__(self, fraction: float) -> None:
        self._fraction = fraction

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return _row_states(columns[0].cast(pa.float64(), safe=False))

    def totals(self) -> Totals:
        return _Sketches(_Digest, np.float64)

    def results(self, states: Arrays) -> Arrays:
        found = (self._percentile(*group) for group in _groups(states))
        return [pa.array(found, pa.float64())]

    def _percentile(self, values: Any, digest: _Digest | None) -> float | None:
        if digest:
            return digest.percentile(self._fraction)
        return np.sort(values)[_rank(self._fraction, len(values)) - 1] if len(values) else None


def _row_states(values: pa.Array) -> Arrays:
    """For each row, a list of its one value, or an empty list for a null; and no sketch."""
    if values.null_count:
        lists = _lists(values.is_valid().to_numpy(zero_copy_only=False), values.drop_null())
    else:
        lists = pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32), values)
    return [lists, pa.nulls(len(values), BINARY)]


def _lists(lengths: Any, values: pa.Array) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def _groups(states: Arrays) -> Iterator[tuple[Any, _Digest | None]]:
    """Each group's listed values, and its digest or None. A group has only one of the two."""
    lists, sketches = states
    values, bounds = lists.values.to_numpy(), lists.offsets.to_pylist()
    for group, serialized in enumerate(sketches.to_pylist()):
        sketch = None
        if serialized is not None:
            (sketch := _Digest()).merge(serialized)
        yield values[bounds[group] : bounds[group + 1]], sketch


class _Sketches(Totals, Generic[S]):
    """Piles up values with their group numbers, and moves those of large groups into sketches."""

    def __init__(self, new_sketch: Callable[[], S], dtype: Any) -> None:
        self._sketches: dict[int, S] = defaultdict(new_sketch)
        self._groups, self._values = [np.empty(0, np.uint32)], [np.empty(0, dtype)]
        self._count = self._listed = self._compacted = 0

    @property
    def footprint(self) -> int:
        # A value and its group number take 12 bytes, and as much again while they are sorted.
        return 24 * self._listed + _SKETCH_BYTES * len(self._sketches)

    def update(self, groups: Indices, count: int, /, *arrays: pa.Array) -> None:
        (lists, sketches), self._count = arrays, count
        numbers = indices_as_array(groups).view(pa.uint32())
        self._list(numbers.to_numpy(), lists)
        owners = numbers.filter(sketches.is_valid()).to_pylist()
        for group, serialized in zip(owners, sketches.drop_null().to_pylist(), strict=True):
            self._sketches[group].merge(serialized)
        if self._listed > max(2 * self._compacted, _LEAST_COMPACTED):
            self._compact()

    def finish(self) -> Arrays:
        self._compact()
        values, lengths = _by_group(self._groups[0], self._values[0], self._count)
        serialized: list[bytes | None] = [None] * self._count
        for group, sketch in self._sketches.items():
            serialized[group] = sketch.serialized()
        return [_lists(lengths, pa.array(values)), pa.array(serialized, BINARY)]

    def _list(self, groups: Any, lists: pa.Array) -> None:
        self._pile(
            np.repeat(groups, lists.value_lengths().to_numpy()), lists.flatten().to_numpy().copy()
        )

    def _pile(self, groups: Any, values: Any) -> None:
        self._groups.append(groups)
        self._values.append(values)
        self._listed += len(values)

    def _compact(self) -> list[int]:
        """Leaves listed only the values of small groups without a sketch. Returns the others."""
        groups, values = np.concatenate(self._groups), np.concatenate(self._values)
        lengths = np.bincount(groups, minlength=self._count)
        is_large = lengths > _MOST_LISTED
        is_large[list(self._sketches)] = True
        if moved := np.flatnonzero(is_large & (lengths > 0)).tolist():
            goes = is_large[groups]
            going, lengths = _by_group(groups[goes], values[goes], self._count)
            ends = np.cumsum(lengths)
            for group in moved:
                self._sketches[group].add(going[ends[group] - lengths[group] : ends[group]])
            groups, values = groups[~goes], values[~goes]
        self._groups, self._values = [groups], [values]
        self._listed = self._compacted = len(values)
        return moved


class _ThetaSketches(_Sketches[_Theta]):
    """Lists a value only once, and only if its group's sketch would keep it."""

    def __init__(self) -> None:
        super().__init__(_Theta, np.int64)
        self._novel, self._thetas = NovelValues(), np.empty(0, np.uint64)

    @property
    def footprint(self) -> int:
        return super().footprint + 32 * self._listed + self._thetas.nbytes

    def _list(self, groups: Any, lists: pa.Array) -> None:
        if self._count > len(self._thetas):
            self._thetas = np.append(self._thetas, np.full(self._count, _NO_THETA, np.uint64))
        offsets, values = lists.offsets.to_numpy(), lists.values.to_numpy()
        owners, novel = self._novel.select(groups, offsets, values, self._thetas)
        self._pile(np.frombuffer(owners, np.uint32), np.frombuffer(novel, np.int64))

    def _compact(self) -> list[int]:
        if moved := super()._compact():
            self._thetas[moved] = [self._sketches[group].theta for group in moved]
            self._novel, offsets = NovelValues(), np.arange(self._listed + 1, dtype=np.int32)
            self._novel.select(self._groups[0], offsets, self._values[0], self._thetas)
        return moved


def _by_group(groups: Any, values: Any, count: int) -> tuple[Any, Any]:
    """The values in order of their groups, and how many each group has."""
    order, bounds = order_by_group(array_as_indices(pa.array(groups)), count)
    return values[indices_as_array(order).to_numpy()], np.diff(indices_as_array(bounds).to_numpy())
