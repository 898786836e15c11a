"""The aggregate functions, here called measures.

A measure turns ("lifts") each row into the state of a group of one row. Adding a row and merging
two states are then the same operation, which serves both sides of the shuffle.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.kernels.aggregates import (
    EXACT,
    Choices,
    ExactSums,
    Extremes,
    FloatSums,
    Moments,
    Totals,
)
from mrfast.frames.kernels.arrow_codec import BINARY, ArrowCodec, SortOrder
from mrfast.frames.kernels.scalar.arithmetic import retyped
from mrfast.frames.kernels.type_tests import is_string_or_binary
from mrfast.frames.kernels.vectors import indices_as_array
from mrfast.frames.operators.batches import taken
from mrfast.kernels.memory.column import Indices
from mrfast.kernels.shuffle.group import order_by_group

Arrays = list[pa.Array]


class Measure:
    """An aggregate function: rows become states, states are merged, and states become results."""

    state_kinds: Sequence[pa.DataType]
    kinds: Sequence[pa.DataType]
    """The types of its results."""
    combines = True
    """Whether partial states can be merged. If not, `update` gets all of a group's rows at once."""
    folds_batches = True
    """Whether it pays to aggregate each batch by itself, where that needs no hashing."""

    def lift(self, columns: Arrays, count: int) -> Arrays:
        """Turns the input columns, of `count` rows, into state columns."""
        return columns

    def totals(self) -> Totals:
        """Makes the kernel that merges states by group."""
        raise NotImplementedError

    def results(self, states: Arrays) -> Arrays:
        """Turns merged states into result columns."""
        return states


class Count(Measure):
    """Counts the values of a column that are not null or, without a column, the rows."""

    state_kinds = kinds = (pa.int64(),)

    def __init__(self) -> None:
        self._ones = pa.nulls(0, pa.int64())

    def lift(self, columns: Arrays, count: int) -> Arrays:
        if columns and columns[0].null_count:
            return [columns[0].is_valid().cast(pa.int64())]
        if len(self._ones) < count:
            self._ones = pa.repeat(1, 2 * count)
        return [self._ones.slice(0, count)]

    def totals(self) -> Totals:
        return ExactSums()

    def results(self, states: Arrays) -> Arrays:
        return [retyped(states[0], pa.int64())]


class ExactSum(Measure):
    """Sums integers or decimals exactly, in 38 digits."""

    state_kinds = (EXACT,)

    def __init__(self, kind: pa.DataType) -> None:
        self._of_decimals = types.is_decimal(kind)
        self.kinds = [pa.decimal128(38, kind.scale if self._of_decimals else 0)]
        as_it_is = kind == pa.int64() or types.is_decimal128(kind)
        wide = types.is_decimal(kind) or kind == pa.uint64()
        self._cast = None if as_it_is else self.kinds[0] if wide else pa.int64()

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return columns if self._cast is None else [columns[0].cast(self._cast)]

    def totals(self) -> Totals:
        return ExactSums()

    def results(self, states: Arrays) -> Arrays:
        return [retyped(states[0], self.kinds[0])] if self._of_decimals else states


class FloatSum(Measure):
    """Sums values as float64."""

    state_kinds = kinds = (pa.float64(),)

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return [columns[0].cast(pa.float64())]

    def totals(self) -> Totals:
        return FloatSums()


class Variance(Measure):
    """The sample variance, which is null for fewer than two values."""

    state_kinds, kinds = (pa.float64(),) * 3, (pa.float64(),)

    def lift(self, columns: Arrays, count: int) -> Arrays:
        values = columns[0].cast(pa.float64(), safe=False)
        counts = values.is_valid().cast(pa.float64())
        return [counts, values.fill_null(0.0), pa.repeat(0.0, count)]

    def totals(self) -> Totals:
        return Moments()

    def results(self, states: Arrays) -> Arrays:
        counts, _, squares = states
        return [pc.if_else(pc.greater(counts, 1), pc.divide(squares, pc.subtract(counts, 1)), None)]


class Covariance(Measure):
    """The covariance of a population, from two float64 columns that are null in the same rows."""

    state_kinds, kinds = (pa.float64(),) * 4, (pa.float64(),)

    def lift(self, columns: Arrays, count: int) -> Arrays:
        counts = columns[0].is_valid().cast(pa.float64())
        return [counts, *(column.fill_null(0.0) for column in columns), pa.repeat(0.0, count)]

    def totals(self) -> Totals:
        return Moments(paired=True)

    def results(self, states: Arrays) -> Arrays:
        counts, _, _, products = states
        return [pc.divide(products, pc.if_else(pc.greater(counts, 0), counts, None))]


class Pick(Measure):
    """Picks columns from the row that sorts first. Its inputs are the sort columns, then those."""

    state_kinds = (BINARY, BINARY)

    def __init__(self, rank: ArrowCodec, kinds: Sequence[pa.DataType], later_wins: bool) -> None:
        self.kinds, self._rank, self._later_wins = kinds, rank, later_wins
        self._row = ArrowCodec(kinds)

    def lift(self, columns: Arrays, count: int) -> Arrays:
        cut = len(self._rank.kinds)
        return [self._rank.pack(columns[:cut], count), self._row.pack(columns[cut:], count)]

    def totals(self) -> Totals:
        return Choices(self._later_wins, has_rows=True)

    def results(self, states: Arrays) -> Arrays:
        return self._row.unpack(states[1])


def extreme(kind: pa.DataType, greatest: bool) -> Measure:
    """The measure for the maximum, or else the minimum, of a column of this type."""
    if is_string_or_binary(kind):
        return _TextExtreme(kind, greatest)
    whole = types.is_signed_integer(kind) or types.is_timestamp(kind) or types.is_date32(kind)
    return (_WordExtreme if whole or types.is_floating(kind) else _AnyExtreme)(kind, greatest)


class _WordExtreme(Measure):
    """The minimum or maximum of values that fit in an int64 or a float64."""

    def __init__(self, kind: pa.DataType, greatest: bool) -> None:
        self.kinds, self._greatest = [kind], greatest
        self.state_kinds = [pa.float64() if types.is_floating(kind) else pa.int64()]
        self._number = pa.int32() if types.is_date32(kind) else kind

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return [columns[0].view(self._number).cast(self.state_kinds[0])]

    def totals(self) -> Totals:
        return Extremes(self.state_kinds[0], self._greatest)

    def results(self, states: Arrays) -> Arrays:
        return [states[0].cast(self._number).view(self.kinds[0])]


class _TextExtreme(Measure):
    """The minimum or maximum of strings or bytes, which compare without being encoded."""

    state_kinds = (BINARY,)

    def __init__(self, kind: pa.DataType, greatest: bool) -> None:
        self.kinds, self._greatest = [kind], greatest

    def totals(self) -> Totals:
        return Choices(later_wins=False, greatest=self._greatest)

    def results(self, states: Arrays) -> Arrays:
        return [states[0].cast(self.kinds[0])]


class _AnyExtreme(Pick):
    """The minimum or maximum of any flat type, found by comparing encoded sort keys."""

    def __init__(self, kind: pa.DataType, greatest: bool) -> None:
        rank = ArrowCodec([kind], [SortOrder(greatest, nulls_last=True)])
        super().__init__(rank, [], later_wins=False)
        self.kinds = [kind]

    def results(self, states: Arrays) -> Arrays:
        return self._rank.unpack(states[0])


class List(Measure):
    """Collects the values of each group into a list."""

    combines = False

    def __init__(self, kind: pa.DataType) -> None:
        self.state_kinds, self.kinds = [kind], [pa.list_(kind)]

    def totals(self) -> Totals:
        return _Lists()


class SortedList(List):
    """Collects the values of each group that are not null, in ascending order."""

    def results(self, states: Arrays) -> Arrays:
        (lists,) = states
        items = pa.record_batch([pc.list_parent_indices(lists), lists.flatten()], ["list", "item"])
        # The offsets of the lists without their nulls.
        valid = items["item"].is_valid()
        before = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(valid.cast(pa.int64()))])
        offsets = before.take(lists.offsets).cast(pa.int32())
        ordered = items.filter(valid).sort_by([("list", "ascending"), ("item", "ascending")])
        return [pa.ListArray.from_arrays(offsets, ordered["item"])]


class _Lists(Totals):
    def update(self, groups: Indices, count: int, /, *arrays: pa.Array) -> None:
        order, bounds = order_by_group(groups, count)
        offsets = indices_as_array(bounds).view(pa.int32())
        self._lists = pa.ListArray.from_arrays(offsets, taken(arrays[0], order))

    def finish(self) -> Arrays:
        return [self._lists]
