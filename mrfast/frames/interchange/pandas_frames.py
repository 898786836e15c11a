"""Converts between Arrow tables and pandas DataFrames, keeping every digit."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from mrfast.frames.interchange.flat_arrays import NAN_MARK, has_mark, has_nan, marked
from mrfast.frames.interchange.numpy_arrays import object_array, to_numpy
from mrfast.frames.interchange.objects import from_objects


def to_pandas(table: pa.Table, **options: Any) -> pd.DataFrame:
    """Converts like `table.to_pandas(**options)`, except where that would change values.

    pyarrow rounds integers to floats if they have nulls, in flat and in nested columns.
    """
    chooses_type = options.get("types_mapper") or (lambda kind: None)
    chosen = set(options.get("categories") or ())
    own = {
        place: column
        for place, (field, column) in enumerate(zip(table.schema, table.columns, strict=True))
        if _needs_own_conversion(column, options)
        and chooses_type(field.type) is None
        and field.name not in chosen
    }
    for place in own:
        table = table.set_column(place, table.field(place).name, pa.nulls(len(table), pa.int8()))
    frame = table.to_pandas(**options)
    for place, column in own.items():
        frame.isetitem(place, _converted(column))
    return frame


def _needs_own_conversion(column: pa.ChunkedArray, options: dict[str, Any]) -> bool:
    if types.is_integer(column.type):
        return bool(column.null_count) and not options.get("integer_object_nulls")
    if types.is_map(column.type) and options.get("maps_as_pydicts"):
        return False
    return bool(types.is_nested(column.type))


def _converted(column: pa.ChunkedArray) -> Any:
    if types.is_integer(column.type):
        values, nulls = column.fill_null(0).to_numpy(), column.is_null().to_numpy()
        return pd.arrays.IntegerArray(values, nulls, copy=True)
    return np.concatenate([object_array([]), *map(to_numpy, column.chunks)])


def to_pandas_and_back(batch: pa.RecordBatch) -> pd.DataFrame:
    """Converts a batch for a user's function, marking NaNs so that they do not return as nulls."""
    columns = [_with_marked_nans(column) for column in batch.columns]
    table = pa.table(columns, batch.schema.names) if columns else pa.Table.from_batches([batch])
    frame = to_pandas(table)
    for place, column in enumerate(columns):
        # pyarrow gives Python objects for these, on which `~` would give -1 and -2.
        if types.is_boolean(column.type) and column.null_count:
            frame.isetitem(place, pd.array(frame.iloc[:, place], "boolean"))
    return frame


def _with_marked_nans(column: pa.Array) -> pa.Array:
    """Replaces each null and each NaN of a float column with the marked NaN that stands for it."""
    if not (types.is_floating(column.type) and has_nan(floats := to_numpy(column))):
        return column
    return pa.array(marked(floats, np.isnan(floats) & np.asarray(column.is_valid()), NAN_MARK))


def columns_of(frame: Any, wanted: Collection[str] | None = None) -> list[tuple[str, Any]]:
    """Lists the named columns of a DataFrame or Series, starting with the levels of its index.

    An unnamed index of integers only numbers the rows, and is left out. So is any level of the
    index that repeats a column or, if `wanted` is given, is not among those names.
    """
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    columns = [(str(name), values) for name, values in frame.items()]
    taken, index, levels = {name for name, _ in columns}, frame.index, []
    for place, name in enumerate(index.names):
        values = index.get_level_values(place)
        if name is None and (pd.api.types.is_integer_dtype(values) or not len(values)):
            continue
        name = str(name if name is not None else f"level_{place}" if index.nlevels > 1 else "index")
        if name not in taken and (wanted is None or name in wanted):
            levels.append((name, values))
    return levels + columns


def from_pandas(values: Any, kind: pa.DataType | None = None) -> pa.Array | pa.ChunkedArray:
    """Converts a Series, Index or array. `kind` is the type that its Python objects are to have."""
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        values = np.asarray(values)
    if values.dtype == object:
        objects = np.array(values)
        objects[pd.isna(objects)] = None
        return from_objects(objects.tolist(), kind)
    if isinstance(values.dtype, np.dtype) and has_nan(floats := np.asarray(values)):
        return pa.array(floats, mask=np.isnan(floats) & ~has_mark(floats, NAN_MARK))
    return pa.array(values, from_pandas=True)
