"""Rules out a Parquet file's row groups by the statistics in its footer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.io.tables.format import Bounds, Prune


def passing_groups(parquet: Any, prune: Prune | None) -> Sequence[int]:
    count = parquet.num_row_groups
    if prune is None or not count:
        return range(count)
    return [n for n, passes in enumerate(prune(partial(_bounds, parquet), count)) if passes]


def _bounds(parquet: Any, name: str) -> Bounds | None:
    if [name] not in (paths := parquet.reader.column_paths):
        return None
    leaf, kind = paths.index([name]), parquet.schema_arrow.field(name).type
    kind = kind.value_type if types.is_dictionary(kind) else kind
    if types.is_nested(kind) or parquet.schema.column(leaf).physical_type == "INT96":
        return None
    groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
    statistics = [group.column(leaf).statistics for group in groups]
    nulls = [s.null_count if s and s.has_null_count else None for s in statistics]
    # As Python objects, times would lose their nanoseconds.
    ends = ("min_raw", "max_raw") if types.is_temporal(kind) else ("min", "max")
    try:
        least, greatest = (
            pa.array([getattr(s, end) if s and s.has_min_max else None for s in statistics], kind)
            for end in ends
        )
    except (ValueError, TypeError, NotImplementedError):
        least = greatest = pa.nulls(len(groups), kind)
    has_values = [count != group.num_rows for count, group in zip(nulls, groups, strict=True)]
    return Bounds(least, greatest, [count != 0 for count in nulls], has_values)
