"""Window frames: for each row, the rows of its partition that a function reads."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from mrfast.frames.kernels.vectors import array_as_column
from mrfast.frames.relations.ordering import SortKey
from mrfast.frames.windows.kernels import count_below
from mrfast.frames.windows.pages import RowPage, Run, number

Offset = int | float | Decimal | timedelta | None
Edges = Callable[[RowPage], pa.Array]

_MOST_ROWS = 2**62
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NANOSECONDS_IN_A_DAY = 86_400 * 10**9


class WindowFrame(NamedTuple):
    """Both ends are included. A negative offset precedes the row, and None is unbounded."""

    start: Offset = None
    end: Offset = None
    by_value: bool = False
    """RANGE, as opposed to ROWS: offsets are added to the value by which rows are ordered."""

    def __repr__(self) -> str:
        return f"{'range' if self.by_value else 'rows'}=({self.start}, {self.end})"

    @property
    def has_value_offsets(self) -> bool:
        """Whether it needs the values by which rows are ordered, and not just their ties."""
        return self.by_value and bool(self.start or self.end)

    def edges(self, run: Run, order: list[SortKey]) -> tuple[Edges, Edges]:
        """Functions for the position of each frame's first row, and the one after its last.

        Both lie within the row's partition. A frame is empty if its stop is not after its start.
        """
        return self._edge(run, order, self.start, False), self._edge(run, order, self.end, True)

    def _edge(self, run: Run, order: list[SortKey], offset: Offset, is_stop: bool) -> Edges:
        if offset is None:
            return lambda page: page.partition_stops if is_stop else page.partition_starts
        if not self.by_value:
            assert isinstance(offset, int)
            return partial(_rows_away, max(-_MOST_ROWS, min(offset + is_stop, _MOST_ROWS)), is_stop)
        if not offset:
            return lambda page: page.peer_stops if is_stop else page.peer_starts
        return _ValueEdges(run, order[0], offset, is_stop)


def in_ticks(offset: Offset, kind: pa.DataType) -> Fraction:
    """A RANGE offset in the smallest steps of an ordering column. Raises if it does not suit it."""
    if isinstance(offset, timedelta) and types.is_temporal(kind) and not types.is_interval(kind):
        unit = getattr(kind, "unit", "ms")
        tick = _NANOSECONDS_IN_A_DAY if types.is_date32(kind) else _NANOSECONDS[unit]
        return Fraction(offset // timedelta(microseconds=1) * 1000, tick)
    if isinstance(offset, int | float | Decimal) and math.isfinite(offset):
        if types.is_decimal128(kind):
            return Fraction(str(offset)) * Fraction(10) ** int(kind.scale)
        if types.is_integer(kind) or types.is_floating(kind) or types.is_date32(kind):
            return Fraction(offset)
    raise TypeError(
        f"a range cannot reach {offset!r} from a value of type {kind}; "
        "give a number for numbers, or a length of time for dates and times"
    )


def _rows_away(distance: int, is_stop: bool, page: RowPage) -> pa.Array:
    edges = pc.add(page.positions, number(distance))
    if distance < 0:
        return pc.max_element_wise(edges, page.partition_starts)
    return pc.min_element_wise(edges, page.partition_stops) if distance > is_stop else edges


class _ValueEdges:
    """Finds one edge of a RANGE frame, by searching for each row's value plus an offset.

    Values are compared as sort keys, after their partition's start. A null or a NaN stays as it
    is when the offset is added, so its frame is its peers.
    """

    def __init__(self, run: Run, key: SortKey, offset: Offset, is_stop: bool) -> None:
        self._key, self._is_stop = key, is_stop
        self._kind = run.codec.schema.field(key.name).type
        ticks = in_ticks(offset, self._kind)
        if not types.is_floating(self._kind):
            ticks = Fraction(math.floor(ticks) if is_stop else math.ceil(ticks))
        self._ticks = -ticks if key.order.descending else ticks
        self._lasts: list[bytes] = []

        def keys_of(page: RowPage) -> pa.Array:
            keys = self._encoded(page, self._values(page))
            self._lasts.append(keys[-1].as_py())
            return keys

        self._keys = run.column(keys_of)

    def __call__(self, page: RowPage) -> pa.Array:
        targets = array_as_column(self._encoded(page, self._shifted(self._values(page))))
        find = bisect_right if self._is_stop else bisect_left
        first, last = (find(self._lasts, targets[row]) for row in (0, len(page) - 1))
        edges = pa.repeat(number(self._keys.bounds[first]), len(page))
        for index in range(first, min(last + 1, len(self._lasts))):
            keys = array_as_column(self._keys.page(index))
            edges = pc.add(edges, count_below(keys, targets, self._is_stop))
        return edges

    def _values(self, page: RowPage) -> pa.Array:
        """The ordering column as floats, or as whole numbers of ticks."""
        values, kind = page.rows.column(self._key.name), self._kind
        if types.is_temporal(kind):
            return values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        return values.view(pa.decimal128(38)) if types.is_decimal(kind) else values

    def _shifted(self, values: pa.Array) -> pa.Array:
        if types.is_floating(values.type):
            return pc.add(values, pa.scalar(float(self._ticks), values.type))
        try:
            return pc.add_checked(values.cast(pa.int64()), number(int(self._ticks)))
        except (pa.ArrowInvalid, OverflowError):
            # Integers of any width are encoded alike, so these still compare with the values.
            wide = pa.decimal256(60)
            ticks = pa.scalar(Decimal(int(self._ticks)), wide)
            return pc.add(values.cast(wide), ticks).cast(pa.decimal128(38))

    def _encoded(self, page: RowPage, values: pa.Array) -> pa.Array:
        codec = ArrowCodec([pa.int64(), values.type], [SortOrder(), self._key.order])
        return codec.pack([page.partition_starts, values], len(page))
