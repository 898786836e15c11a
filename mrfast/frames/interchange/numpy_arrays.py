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

from mrfast.frames.formats.nested import is_list, list_offsets
from mrfast.frames.interchange.flat_arrays import NULL_MARK, OBJECT_KINDS, from_flat, marked
from mrfast.frames.interchange.objects import from_objects, to_objects


def to_numpy(array: pa.Array) -> Any:
    """Converts an Arrow array to a NumPy array, without changing any value."""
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
    """Makes a flat array of objects. `np.array` would turn nested sequences into dimensions."""
    return np.fromiter(objects, object, len(objects))


def _list_cells(lists: pa.Array) -> Any:
    """Converts a list array to an object array that holds a NumPy array, or None, for each row."""
    items = lists.flatten()
    flat = object_array(to_objects(items)) if types.is_temporal(items.type) else to_numpy(items)
    offsets = list_offsets(lists).to_pylist()
    cells = object_array([flat[start:stop] for start, stop in pairwise(offsets)])
    cells[np.asarray(lists.is_null())] = None
    return cells


def from_numpy(values: Any, kind: pa.DataType | None = None) -> pa.Array:
    """Converts a NumPy array to the given type, or to the one that matches its dtype."""
    if values.ndim > 1 or values.dtype.kind in OBJECT_KINDS:
        # As a list, since pyarrow would cut fixed-width text at its first zero byte.
        return from_objects(list(values) if values.ndim > 1 else values.tolist(), kind)
    return from_flat(values, kind)
