"""Finishes the columns that a sink has gathered."""

from contextlib import suppress

import pyarrow as pa
from pyarrow import types

from mrfast.frames.compiled.column_sinks import GatheredColumn
from mrfast.frames.interchange.objects import from_objects

# For these, a checked cast succeeds only where `from_objects` does, and gives the same values.
_CASTS = {
    pa.int64(): types.is_integer,
    pa.string(): types.is_large_string,
    pa.binary(): types.is_large_binary,
}


def built(column: GatheredColumn, kind: pa.DataType | None = None) -> pa.Array:
    """What `from_objects` makes of the column's values, if possible without making the objects."""
    if (array := column.array()) is not None:
        if kind is None or kind == array.type:
            return array
        if array.type in _CASTS and _CASTS[array.type](kind):
            with suppress(pa.ArrowInvalid):  # The error is for `from_objects` to word.
                return array.cast(kind)
    return from_objects(column.objects(), kind)
