"""Computes the basic window functions on a Run. `planning` builds the others out of them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.kernels.aggregates import Choices, Totals
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from mrfast.frames.kernels.scalar.arithmetic import retyped
from mrfast.frames.kernels.vectors import array_as_indices
from mrfast.frames.operators import measures
from mrfast.frames.operators.batches import fast_paths_allowed
from mrfast.frames.operators.measures import Arrays
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.windows import kernels
from mrfast.frames.windows.frames import Edges, WindowFrame
from mrfast.frames.windows.pages import PagedArray, RowPage, Run, number

PageFunction = Callable[[RowPage], pa.Array]
Slide = Callable[..., Arrays]

_ZERO, _ONE = number(0), number(1)


def _row_number(page: RowPage) -> pa.Array:
    return pc.add(pc.subtract(page.positions, page.partition_starts), _ONE)


def _rank(page: RowPage) -> pa.Array:
    return pc.add(pc.subtract(page.peer_starts, page.partition_starts), _ONE)


def _dense_rank(page: RowPage) -> pa.Array:
    # A page that is not the first of its run belongs to the run's only partition.
    before = _ZERO if page.first else page.peer_numbers.take(page.partition_starts)
    return pc.add(pc.subtract(page.peer_numbers, before), _ONE)


RANKS: dict[str, PageFunction] = {
    "row_number": _row_number,
    "rank": _rank,
    "dense_rank": _dense_rank,
}


class WindowFunction(NamedTuple):
    """One basic function: one of RANKS, or count, nth, sum, wide_sum, min, max or variance.

    "wide_sum" adds up integers in 38 digits, where "sum" gives an int64.
    """

    how: str
    column: str | None = None
    frame: WindowFrame = WindowFrame()
    place: int = 0
    """For "nth": 1 is the frame's first row, and -1 its last."""
    ignore_nulls: bool = False

    def __repr__(self) -> str:
        if self.how in RANKS:
            return f"{self.how}()"
        place = f"{self.place}, " if self.place else ""
        return f"{self.how}({self.column or '*'}, {place}{self.frame})"

    @property
    def ignores_order(self) -> bool:
        """Whether it is an aggregate of the whole partition."""
        return self.how not in (*RANKS, "nth") and self.frame == WindowFrame()

    def result_type(self, schema: pa.Schema) -> pa.DataType:
        """The type of its values, over rows of this schema."""
        if self.column is None or self.how == "count":
            return pa.int64()
        kind = schema.field(self.column).type
        return kind if self.how == "nth" else _measure(self.how, kind)[0].kinds[0]

    def prepared(self, run: Run, order: list[SortKey]) -> PageFunction:
        """Reads what it needs of the whole run, and returns the function for each page."""
        if self.how in RANKS:
            return RANKS[self.how]
        edges = self.frame.edges(run, order)
        if self.column is not None and (self.ignore_nulls or self.how == "count"):
            edges = _among_valid(run, self.column, edges)
        if self.how == "count":
            return partial(_count, *edges)
        assert self.column is not None
        if self.how != "nth":
            return _Aggregate(run, self.how, self.column, edges)

        def values_of(page: RowPage) -> pa.Array:
            values = page.rows.column(self.column)
            return values.drop_null() if self.ignore_nulls else values

        return partial(_nth, run.column(values_of), self.place, *edges)


def _among_valid(run: Run, column: str, edges: tuple[Edges, Edges]) -> tuple[Edges, Edges]:
    """The same frames, as positions in the column once its nulls have been taken out."""
    total = 0

    def counts_of(page: RowPage) -> pa.Array:
        nonlocal total
        valid = page.rows.column(column).is_valid()
        counts = pc.cumulative_sum(valid.cast(pa.int64()), start=number(total))
        total += valid.true_count
        return counts if page.first else pa.concat_arrays([kernels.sequence(0, 1), counts])

    valid_before, (starts, stops) = run.column(counts_of), edges
    return lambda p: valid_before.take(starts(p)), lambda p: valid_before.take(stops(p))


def _count(starts: Edges, stops: Edges, page: RowPage) -> pa.Array:
    return pc.max_element_wise(pc.subtract(stops(page), starts(page)), _ZERO)


def _nth(values: PagedArray, place: int, starts: Edges, stops: Edges, page: RowPage) -> pa.Array:
    return values.take(kernels.nth_rows(starts(page), stops(page), place))


class _IntegerSum(measures.ExactSum):
    """Sums into an int64, and raises if that overflows."""

    def __init__(self, kind: pa.DataType) -> None:
        super().__init__(kind)
        self.kinds = [pa.int64()]

    def results(self, states: Arrays) -> Arrays:
        return [retyped(states[0], pa.int64())]


class _Extreme(measures.Measure):
    """The minimum or maximum of any flat type: the value whose sort key is least."""

    def __init__(self, kind: pa.DataType, greatest: bool) -> None:
        self.kinds = [kind]
        self._codec = ArrowCodec([kind], [SortOrder(greatest, nulls_last=True)])

    def lift(self, columns: Arrays, count: int) -> Arrays:
        return [self._codec.pack(columns, count)]

    def totals(self) -> Totals:
        return Choices(later_wins=False)

    def results(self, states: Arrays) -> Arrays:
        (null,) = self._codec.pack([pa.nulls(1, self.kinds[0])], 1)
        return self._codec.unpack(states[0].fill_null(null))


def _measure(how: str, kind: pa.DataType) -> tuple[measures.Measure, Slide]:
    """An aggregate's measure, and the kernel that merges its states over frames."""
    if how in ("min", "max"):
        return _Extreme(kind, how == "max"), kernels.least
    if how == "variance":
        return measures.Variance(), kernels.moments
    if types.is_floating(kind):
        return measures.FloatSum(), kernels.float_sums
    is_wide = how == "wide_sum" or types.is_decimal(kind) or kind == pa.uint64()
    slide = partial(kernels.exact_sums, may_subtract=fast_paths_allowed())
    return (measures.ExactSum if is_wide else _IntegerSum)(kind), slide


class _Aggregate:
    """Aggregates each row's frame.

    Where frames span pages, it merges their part of each page. The pages that lie within all of
    them are not read, since their totals are kept.
    """

    def __init__(self, run: Run, how: str, column: str, edges: tuple[Edges, Edges]) -> None:
        self._edges = edges
        self._measure, self._slide = _measure(how, run.codec.schema.field(column).type)
        totals = []

        def values_of(page: RowPage) -> pa.Array:
            values = page.rows.column(column)
            if run.is_spilled:
                totals.append(self._total(self._measure.lift([values], len(values))))
            return values

        self._values = run.column(values_of)
        self._page_totals = list(map(pa.concat_arrays, zip(*totals, strict=True)))

    def __call__(self, page: RowPage) -> pa.Array:
        starts, stops = (edges(page) for edges in self._edges)
        if not self._page_totals:
            return self._measure.results(self._in_page(0, starts, stops))[0]
        first, last_with_start, first_with_stop, last = (
            self._values.page_at(edges[row].as_py()) for edges in (starts, stops) for row in (0, -1)
        )
        inner = range(last_with_start + 1, max(last_with_start + 1, first_with_stop))
        count, totals = len(page), self._measure.totals()
        rows = array_as_indices(kernels.sequence(0, count).cast(pa.uint32()))
        for index in range(first, min(inner.start, max(first, last) + 1)):
            totals.update(rows, count, *self._in_page(index, starts, stops))
        if inner:
            total = self._total([states[inner.start : inner.stop] for states in self._page_totals])
            totals.update(rows, count, *(pa.repeat(state[0], count) for state in total))
        for index in range(inner.stop, last + 1):
            totals.update(rows, count, *self._in_page(index, starts, stops))
        return self._measure.results(totals.finish())[0]

    def _in_page(self, index: int, starts: pa.Array, stops: pa.Array) -> Arrays:
        """The state of each frame's part of one page."""
        values = self._values.page(index)
        states = self._measure.lift([values], len(values))
        return self._slide(starts, stops, self._values.bounds[index], *states)

    def _total(self, states: Arrays) -> Arrays:
        """Merges states into one."""
        return self._slide(kernels.sequence(0, 1), kernels.sequence(len(states[0]), 1), 0, *states)
