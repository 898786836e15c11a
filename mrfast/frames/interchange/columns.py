"""Makes Arrow columns and tables of whatever a user passes or a user's function returns.

NumPy and pandas are imported only when one of their objects is met.
"""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import pyarrow as pa
from pyarrow import types

from mrfast.frames.formats.nested import child_fields
from mrfast.frames.interchange.casts import check_keeps_meaning, exact_cast
from mrfast.frames.interchange.objects import CONVERSION_ERRORS, from_objects
from mrfast.frames.interchange.restoring import in_original_type

ArrowColumn: TypeAlias = pa.Array | pa.ChunkedArray


def is_table(data: Any) -> bool:
    """Whether `to_table` accepts the data."""
    return isinstance(data, Mapping) or is_pandas(data) or hasattr(data, "__arrow_c_stream__")


def is_pandas(data: Any) -> bool:
    """Whether the data is a pandas DataFrame or Series."""
    return _is_instance(data, "pandas", "DataFrame", "Series")


def to_table(
    data: Any, schema: pa.Schema | None = None, origin: pa.Schema | None = None
) -> pa.Table:
    """Converts a dict of columns, a DataFrame or an Arrow stream to a table, changing no value.

    The columns that `schema` names get its types. `origin` is the schema of the table that the
    data was made from: a column that went through Python objects gets its original type back.
    """
    named: Iterable[tuple[str, Any]]
    if is_pandas(data):
        from mrfast.frames.interchange.pandas_frames import columns_of

        named = columns_of(data, None if schema is None else schema.names)
    elif isinstance(data, Mapping):
        named = data.items()
    else:
        table = pa.table(data)
        named = zip(table.column_names, table.columns, strict=True)
    kinds, original = ({field.name: field.type for field in s or ()} for s in (schema, origin))
    names, columns = [], []
    for name, values in named:
        names.append(name)
        try:
            columns.append(_table_column(values, kinds.get(name), original.get(name)))
        except CONVERSION_ERRORS as error:
            raise column_error(name, kinds.get(name), error) from None
    return pa.table(columns, names)


def column_error(name: str, kind: pa.DataType | None, error: Exception) -> ValueError:
    """Makes the error for a column whose values could not be converted."""
    wanted = "of one type" if kind is None else kind
    return ValueError(f"the values of column {name!r} are not {wanted}: {error}")


def to_column(values: Any, kind: pa.DataType | None = None) -> pa.Array:
    """Converts values to an array of the given type, or of one that holds them all.

    Raises one of CONVERSION_ERRORS if a value would change.
    """
    column = _converted(values, kind)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _table_column(
    values: Any, kind: pa.DataType | None, original: pa.DataType | None
) -> ArrowColumn:
    """Converts one column of `to_table`, given its requested type and its original type, if any."""
    dtype = getattr(values, "dtype", None)
    are_objects = getattr(dtype, "kind", None) == "O" and str(dtype) != "category"
    if original is not None and kind is None:
        if are_objects:
            # Python objects do not show that they were int8 or a map, or the type of a null.
            with suppress(*CONVERSION_ERRORS):
                return _converted_back(values, original)
        elif _is_instance(values, "numpy", "ndarray") and getattr(original, "tz", None):
            column = _converted(values, None)
            is_naive = types.is_timestamp(column.type) and not column.type.tz
            return column.view(pa.timestamp(column.type.unit, original.tz)) if is_naive else column
    if kind is None or not (are_objects or isinstance(values, list | tuple | range)):
        return _converted(values, kind)
    try:
        return _converted(values, kind)
    except CONVERSION_ERRORS:
        # A function may leave it to its schema to parse text, or to print numbers.
        with suppress(*CONVERSION_ERRORS):
            return _converted(_converted(values, None), kind)
        raise


def _converted_back(values: Any, original: pa.DataType) -> ArrowColumn:
    """Converts Python objects, giving them their original type as far as they still fit it."""
    if _needs_its_type(original):
        return _converted(values, original)
    try:
        inferred = to_column(values)
    except CONVERSION_ERRORS:
        return _converted(values, original)
    return in_original_type(inferred, original)


def _needs_its_type(kind: pa.DataType) -> bool:
    """Whether this type's values would be inferred as plain lists, which do not cast back."""
    if types.is_map(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
        return True
    fields = child_fields(getattr(kind, "storage_type", kind))
    return any(_needs_its_type(field.type) for field in fields)


def _converted(values: Any, kind: pa.DataType | None) -> ArrowColumn:
    """Converts any kind of column, by the route that suits the library that it comes from."""
    if isinstance(values, ArrowColumn):
        column = values
    elif _is_instance(values, "pandas", "Series", "Index") or _is_instance(
        values, "pandas.api.extensions", "ExtensionArray"
    ):
        from mrfast.frames.interchange.pandas_frames import from_pandas

        column = from_pandas(values, kind)
    elif _is_instance(values, "numpy", "ndarray"):
        from mrfast.frames.interchange.numpy_arrays import from_numpy

        column = from_numpy(values, kind)
    elif hasattr(values, "__arrow_c_stream__"):
        column = pa.chunked_array(values)
    elif any(hasattr(values, name) for name in ("__arrow_c_array__", "__arrow_array__", "dtype")):
        column = pa.array(values)
    else:
        column = from_objects(values if type(values) is list else list(values), kind)
    if kind is None or column.type == kind:
        return column
    check_keeps_meaning(column.type, kind)
    if isinstance(column, pa.Array):
        return exact_cast(column, kind)
    return pa.chunked_array([exact_cast(chunk, kind) for chunk in column.chunks], kind)


def _is_instance(value: Any, library: str, *classes: str) -> bool:
    """Like `isinstance`, without importing the library."""
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in classes)
