"""Rules out a Parquet file's row groups by the statistics in its footer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats.format import Bounds, Prune
from mrfast.frames.formats.legacy_calendar import LegacyCalendar
from mrfast.frames.formats.parquet.footer import checked_group
from mrfast.frames.formats.parquet.values import leaf_schema
from mrfast.frames.formats.uuids import uuids_to_text


def passing_groups(parquet: Any, prune: Prune | None) -> Sequence[int]:
    """The numbers of the row groups that may hold a row that passes the filter."""
    count = parquet.num_row_groups
    if prune is None or not count:
        return range(count)
    return [n for n, passes in enumerate(prune(partial(_bounds, parquet), count)) if passes]


def _bounds(parquet: Any, name: str) -> Bounds | None:
    if [name] not in (paths := parquet.reader.column_paths):
        return None
    leaf, kind = paths.index([name]), parquet.schema_arrow.field(name).type
    kind = kind.value_type if types.is_dictionary(kind) else kind
    if types.is_nested(kind) or leaf_schema(parquet, leaf).physical_type == "INT96":
        return None
    groups = [checked_group(parquet, n, [leaf]) for n in range(parquet.num_row_groups)]
    chunks = [group.column(leaf) for group in groups]
    # Asking such a chunk for its statistics would make pyarrow abort the process.
    if {chunk.physical_type for chunk in chunks} != {leaf_schema(parquet, leaf).physical_type}:
        raise pa.ArrowInvalid(f"the footer gives column {name!r} two types")
    statistics = [chunk.statistics for chunk in chunks]
    nulls = [s.null_count if s and s.has_null_count else None for s in statistics]
    try:
        least, greatest = _ends(parquet, leaf, kind, statistics)
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        least = greatest = pa.nulls(len(groups), kind)
    has_values = [count != group.num_rows for count, group in zip(nulls, groups, strict=True)]
    return Bounds(least, greatest, [count != 0 for count in nulls], has_values)


def _ends(parquet: Any, leaf: int, kind: pa.DataType, statistics: list[Any]) -> list[pa.Array]:
    """Each row group's least and greatest value, as the reader would give them, or null."""
    is_uuid = leaf_schema(parquet, leaf).logical_type.type == "UUID"
    # As Python objects, times would lose their nanoseconds.
    names = ("min_raw", "max_raw") if types.is_temporal(kind) or is_uuid else ("min", "max")
    values = [[getattr(s, n) if s and s.has_min_max else None for s in statistics] for n in names]
    if is_uuid:
        return [uuids_to_text(pa.array(end, pa.binary(16))) for end in values]
    # Parquet has no type for milliseconds of whole days, so a date64 is stored as days.
    ends = [pa.array(end, pa.date32() if types.is_date(kind) else kind) for end in values]
    if types.is_floating(kind):
        # Some writers let a NaN into their comparisons, and then neither end can be trusted.
        unknown = pc.or_(*map(pc.is_nan, ends))
        return [pc.if_else(unknown, pa.scalar(None, kind), end) for end in ends]
    calendar = LegacyCalendar.of(parquet.metadata.metadata or {})
    return list(map(calendar.rebased, ends)) if calendar.applies_to(kind, False) else ends
