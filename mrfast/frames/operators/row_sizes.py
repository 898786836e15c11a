"""Sizes the rows of record batches, so that a step can bound its output before it builds it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.kernels.type_tests import is_string_or_binary
from mrfast.frames.operators.batches import taken
from mrfast.kernels.memory.column import Indices

_OFFSET_BYTES = 4
# Where no row is larger, all are taken to be as large as the largest, which saves adding them up.
NARROW_BYTES = 256

Sizes: TypeAlias = int | pa.Array
"""Bytes: one number for all values, or an int64 for each."""


class RowSizes:
    """About how many bytes each row of some columns takes."""

    def __init__(self, columns: Sequence[pa.Array]) -> None:
        self._columns = columns
        self.largest = sum(map(_largest_value, columns))
        """An upper bound on the size of a row."""

    def of(self, rows: Indices) -> Sizes:
        """The sizes of the rows with these numbers."""
        if self.largest <= NARROW_BYTES or isinstance(self._sizes, int):
            return self.largest
        return taken(self._sizes, rows)

    def of_all(self) -> Sizes:
        """The size of each row."""
        return self.largest if self.largest <= NARROW_BYTES else self._sizes

    @cached_property
    def _sizes(self) -> Sizes:
        return _added(map(_value_sizes, self._columns))


def bounded_ranges(count: int, parts: Sequence[Sizes], nbytes: int) -> Iterator[tuple[int, int]]:
    """Cuts `count` rows into ranges of at most `nbytes`, or of one row if that is larger.

    The size of a row is the sum of its sizes in `parts`.

    >>> list(bounded_ranges(4, [1, pa.array([1, 1, 99, 1])], 10))
    [(0, 2), (2, 3), (3, 4)]
    """
    sizes = _added(parts)
    if isinstance(sizes, int):
        step = max(1, nbytes // max(1, sizes))
        yield from ((start, min(start + step, count)) for start in range(0, count, step))
        return
    ends, start, limit = pc.cumulative_sum(sizes), 0, nbytes
    while start < count:
        stop = bisect_right(ends, limit, lo=start + 1, key=lambda end: end.as_py())
        yield start, stop
        start, limit = stop, ends[stop - 1].as_py() + nbytes


def null_bytes(kind: pa.DataType) -> int:
    """The bytes that one null of this type takes."""
    return _largest_value(pa.nulls(1, kind))


def _added(parts: Iterable[Sizes]) -> Sizes:
    parts = list(parts)
    uniform = sum(part for part in parts if isinstance(part, int))
    return reduce(pc.add, (part for part in parts if not isinstance(part, int)), uniform)


def _largest_value(array: pa.Array) -> int:
    if is_string_or_binary(array.type):
        return _OFFSET_BYTES + (pc.max(pc.binary_length(array)).as_py() or 0)
    sizes = _value_sizes(array)
    return sizes if isinstance(sizes, int) else int(pc.max(sizes).as_py())


def _value_sizes(array: pa.Array) -> Sizes:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _value_sizes(array.storage)
    if types.is_null(kind) or not len(array):
        return 0
    if types.is_primitive(kind):
        return max(1, int(kind.bit_width) // 8)
    if is_string_or_binary(kind):
        return _added([_OFFSET_BYTES, pc.binary_length(array).fill_null(0).cast(pa.int64())])
    if types.is_struct(kind):
        return _added(_value_sizes(array.field(index)) for index in range(kind.num_fields))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.MapType):
        return _added([_OFFSET_BYTES, _list_sizes(array)])
    # Exact for decimals and other fixed sizes, and an average for the rare types that are left.
    return max(1, int(array.nbytes) // len(array))


def _list_sizes(lists: pa.Array) -> pa.Array:
    offsets = lists.offsets.cast(pa.int64())
    first, last = offsets[0].as_py(), offsets[-1].as_py()
    items = _value_sizes(lists.values.slice(first, last - first))
    if isinstance(items, int):
        starts = pc.multiply(offsets, items)
    else:
        ends = pc.cumulative_sum(pa.concat_arrays([pa.array([0]), items]))
        starts = ends.take(pc.subtract(offsets, first))
    return pc.subtract(starts[1:], starts[:-1])
