"""NumPy's one-dimensional arrays of numbers and times, and how nulls are marked in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from mrfast.frames.interchange.casts import checked_cast

OBJECT_KINDS = "OSUT"
"""The kinds of dtype that are converted by way of Python objects: objects, bytes and text."""

# A NaN has spare bits, which survive copying and arithmetic. As in R, we set them to tell a null
# from a true NaN when an array comes back. These are the two bit patterns, by a float's byte width.
NULL_MARK = {2: 0x7E5A, 4: 0x7FCB_4000, 8: 0x7FF9_6800_0000_0000}
NAN_MARK = {2: 0x7EA5, 4: 0x7FD4_A000, 8: 0x7FFA_9400_0000_0000}


def marked(floats: Any, where: Any, mark: dict[int, int]) -> Any:
    """Copies the floats, putting the mark's NaN wherever `where` is true."""
    width = floats.dtype.itemsize
    return np.where(where, np.array(mark[width], f"u{width}").view(floats.dtype), floats)


def has_mark(floats: Any, mark: dict[int, int]) -> Any:
    """Tests each float for being the mark's NaN, of either sign."""
    width = floats.dtype.itemsize
    return np.abs(floats).view(f"u{width}") == mark[width]


def has_nan(values: Any) -> bool:
    """Whether a NumPy array holds floats, of which some are NaN."""
    is_float = values.dtype.kind == "f" and values.dtype.itemsize in NAN_MARK
    return bool(is_float and np.isnan(values.max(initial=0)))


def from_flat(values: Any, kind: pa.DataType | None) -> pa.Array:
    """Converts a flat NumPy array to the given type, or to the one that matches its dtype."""
    zone = (values.dtype.metadata or {}).get("zone")
    array = pa.array(np.asarray(values), mask=_nulls(values))
    if types.is_timestamp(array.type):
        array = array.view(pa.timestamp(array.type.unit, zone or getattr(kind, "tz", None)))
    return checked_cast(array, kind)


def _nulls(values: Any) -> Any:
    """Finds the mask of nulls. None if pyarrow needs no help to find them."""
    plain, nulls = np.asarray(values), np.ma.getmask(values)
    if has_nan(plain):
        nulls = nulls | has_mark(plain, NULL_MARK)
    elif plain.dtype.kind in "mM" and nulls is not np.ma.nomask:
        nulls = nulls | np.isnat(plain)
    return None if nulls is np.ma.nomask else nulls


def cell_items(cells: Sequence[Any]) -> Any:
    """Concatenates NumPy arrays of one dtype: into a flat array if possible, or else a list."""
    if not all(cell.ndim == 1 and type(cell) is np.ndarray for cell in cells):
        return [item for cell in cells for item in cell.tolist()]
    items = np.concatenate(cells)
    return items.tolist() if items.dtype.kind in OBJECT_KINDS else items
