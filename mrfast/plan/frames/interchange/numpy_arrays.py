"""Converts between Arrow and NumPy arrays, keeping nulls, digits and time zones.

NumPy has no null. Times use NaT and floats use NaN; any other column that has nulls becomes an
array of Python objects, with None.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from mrfast.io.tables.nested import is_list, list_offsets
from mrfast.plan.frames.interchange.casts import check_keeps_meaning, exact_cast
from mrfast.plan.frames.interchange.objects import from_objects, to_objects

# A NaN has spare bits, which survive copying and arithmetic. As in R, patterns of them tell a null
# from a true NaN when an array comes back. These are the quiet NaNs that bear them, by byte width.
NULL_MARK = {2: 0x7E5A, 4: 0x7FCB_4000, 8: 0x7FF9_6800_0000_0000}
NAN_MARK = {2: 0x7EA5, 4: 0x7FD4_A000, 8: 0x7FFA_9400_0000_0000}


def marked(floats: Any, where: Any, mark: dict[int, int]) -> Any:
    """A copy of the floats, with the mark's NaN wherever the mask is true."""
    width = floats.dtype.itemsize
    return np.where(where, np.array(mark[width], f"u{width}").view(floats.dtype), floats)


def has_mark(floats: Any, mark: dict[int, int]) -> Any:
    width = floats.dtype.itemsize
    return np.abs(floats).view(f"u{width}") == mark[width]


def has_nan(values: Any) -> bool:
    is_float = values.dtype.kind == "f" and values.dtype.itemsize in NAN_MARK
    return bool(is_float and np.isnan(values.max(initial=0)))


def to_numpy(array: pa.Array) -> Any:
    kind = array.type
    if is_list(kind):
        return _list_cells(array)
    is_exact_number = types.is_integer(kind) or types.is_boolean(kind)
    if types.is_nested(kind) or types.is_time(kind) or (is_exact_number and array.null_count):
        return object_array(to_objects(array))
    values = array.to_numpy(zero_copy_only=False)
    if types.is_floating(kind) and array.null_count:
        return marked(values, array.is_null(), NULL_MARK)
    if types.is_timestamp(kind) and kind.tz:
        # The values are in UTC. The zone goes with the dtype, for the way back.
        return values.view(np.dtype(values.dtype, metadata={"zone": kind.tz}))
    return values


def object_array(objects: Sequence[Any]) -> Any:
    """Unlike `np.array`, this never turns nested sequences into further dimensions."""
    return np.fromiter(objects, object, len(objects))


def _list_cells(lists: pa.Array) -> Any:
    """An array for each list, and None for a null."""
    items = lists.flatten()
    flat = object_array(to_objects(items)) if types.is_temporal(items.type) else to_numpy(items)
    offsets = list_offsets(lists).to_pylist()
    cells = object_array([flat[start:stop] for start, stop in pairwise(offsets)])
    cells[np.asarray(lists.is_null())] = None
    return cells


def from_numpy(values: Any, kind: pa.DataType | None = None) -> pa.Array:
    """An array of the given type, or of the one that matches the dtype."""
    if values.ndim > 1 or values.dtype.kind in "OSUT":
        # As a list, since pyarrow would cut fixed-width text at its first zero byte.
        return from_objects(list(values) if values.ndim > 1 else values.tolist(), kind)
    zone = (values.dtype.metadata or {}).get("zone")
    array = pa.array(np.asarray(values), mask=_nulls(values))
    if types.is_timestamp(array.type):
        array = array.view(pa.timestamp(array.type.unit, zone or getattr(kind, "tz", None)))
    if kind is None:
        return array
    check_keeps_meaning(array.type, kind)
    return exact_cast(array, kind)


def _nulls(values: Any) -> Any:
    """A mask of the nulls, or None if pyarrow finds them all by itself."""
    plain, nulls = np.asarray(values), np.ma.getmask(values)
    if has_nan(plain):
        nulls = nulls | has_mark(plain, NULL_MARK)
    elif plain.dtype.kind in "mM" and nulls is not np.ma.nomask:
        nulls = nulls | np.isnat(plain)
    return None if nulls is np.ma.nomask else nulls


def from_numpy_cells(cells: Sequence[Any], kind: pa.DataType | None) -> pa.Array:
    """The items of several arrays of one dtype, in order."""
    if all(cell.ndim == 1 and type(cell) is np.ndarray for cell in cells):
        return from_numpy(np.concatenate(cells), kind)
    return from_objects([item for cell in cells for item in cell.tolist()], kind)
