"""Checks what a Parquet footer says of its row groups, before anything relies on it."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from mrfast.frames.formats.parquet.values import leaf_schema

# In pyarrow 17 and 18, buffered reads can fail at the end of a column chunk (apache/arrow#43949).
CAN_BUFFER = pa.cpp_version_info.major >= 19


def checked_group(parquet: Any, number: int, leaves: Sequence[int]) -> Any:
    """The RowGroupMetaData of a row group, or an error if a chunk of `leaves` is ill described."""
    if CAN_BUFFER:
        # pyarrow aborts the process when it is asked to describe such a chunk, but raises when it
        # opens one. With a buffer, a batch of no rows opens the chunks and reads nothing.
        next(parquet.reader.iter_batches(0, [number], leaves, use_threads=False), None)
    return parquet.metadata.row_group(number)


def check_row_counts(parquet: Any) -> None:
    """Raises if the footer contradicts itself on how many rows a row group has."""
    footer, numbers = parquet.metadata, range(parquet.num_row_groups)
    if footer.num_rows == sum(footer.row_group(n).num_rows for n in numbers):
        return
    # Some writers get only the total wrong. A column without lists has one value for each row.
    leaves = range(footer.num_columns)
    leaf = next((n for n in leaves if not leaf_schema(parquet, n).max_repetition_level), None)
    if leaf is None:
        return
    for number in numbers:
        group = checked_group(parquet, number, [leaf])
        if group.column(leaf).num_values != group.num_rows:
            raise pa.ArrowInvalid(f"the footer gives row group {number} two lengths")
