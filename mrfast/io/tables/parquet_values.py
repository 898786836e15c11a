"""Corrects the values that pyarrow reads from Parquet: UUIDs, INT96 times and legacy dates."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.tables.nested import leaf_types, map_leaves
from mrfast.io.tables.parquet_calendar import LegacyCalendar
from mrfast.io.tables.uuids import uuids_to_text

Correction = Callable[[pa.Array], pa.Array]


class Corrections:
    """What to do to each leaf column of one file, so that it has the values its writer meant."""

    def __init__(self, file: InputFile, parquet: Any, wanted: pa.Schema) -> None:
        self._file, self._parquet = file, parquet
        self._calendar = LegacyCalendar.of(parquet.metadata.metadata or {})
        self._schema = parquet.schema_arrow
        self._wanted = {field.name: field.type for field in wanted}
        paths = parquet.reader.column_paths
        self._leaves = {
            name: list(leaves)
            for name, leaves in groupby(range(len(paths)), key=lambda leaf: paths[leaf][0])
        }
        self._found: dict[str, list[Correction | None]] = {}

    def schema(self) -> pa.Schema:
        """The file's columns, in the types that they have once they are corrected."""
        return pa.schema(
            field.with_type(self.corrected(field.name, pa.nulls(0, field.type)).type)
            if self.changes(field.name)
            else field
            for field in self._schema
        )

    def changes(self, name: str) -> bool:
        return any(self._for_column(name))

    def corrected(self, name: str, values: pa.Array) -> pa.Array:
        if not self.changes(name):
            return values
        corrections = iter(self._for_column(name))
        try:
            return map_leaves(values, lambda leaf: (next(corrections) or _unchanged)(leaf))
        except ValueError as error:
            raise InputError(f"{self._file.name}: column {name!r} {error}") from None

    def nanosecond_columns(self) -> list[str]:
        """The columns of INT96 times that are wanted with all nine digits."""
        return [
            name
            for name, wanted in self._wanted.items()
            if any(getattr(kind, "unit", None) == "ns" for kind in leaf_types(wanted))
            and any(map(self._is_int96, self._leaves.get(name, ())))
        ]

    def in_nanoseconds(self, name: str, micros: pa.Array, nanos: pa.Array) -> pa.Array:
        """Takes a column as read in both units, since pyarrow lets nanoseconds wrap round."""
        try:
            map_leaves(micros, _check_nanoseconds_hold)
        except pa.ArrowInvalid:
            raise InputError(
                f"{self._file.name}: column {name!r} holds a time outside the years 1678 to 2261, "
                "which timestamp[ns] cannot hold; give it the type timestamp[us] with schema="
            ) from None
        return nanos

    def _is_int96(self, leaf: int) -> bool:
        return bool(self._parquet.schema.column(leaf).physical_type == "INT96")

    def _for_column(self, name: str) -> Sequence[Correction | None]:
        if name not in self._found:
            kinds, leaves = list(leaf_types(self._schema.field(name).type)), self._leaves[name]
            # The leaves of an extension type or a list view cannot be reached.
            pairs = zip(kinds, leaves, strict=True) if len(kinds) == len(leaves) else ()
            keeps_bytes = name in self._wanted and _has_bytes(self._wanted[name])
            self._found[name] = [self._for_leaf(kind, leaf, keeps_bytes) for kind, leaf in pairs]
        return self._found[name]

    def _for_leaf(self, kind: pa.DataType, leaf: int, keeps_bytes: bool) -> Correction | None:
        if _is_16_bytes(kind):
            is_uuid = self._parquet.schema.column(leaf).logical_type.type == "UUID"
            return uuids_to_text if is_uuid and not keeps_bytes else None
        if not (types.is_timestamp(kind) or types.is_date32(kind)):
            return None
        is_legacy = self._calendar.applies_to(kind, self._is_int96(leaf))
        return self._calendar.rebased if is_legacy else None


def _unchanged(values: pa.Array) -> pa.Array:
    return values


def _check_nanoseconds_hold(values: pa.Array) -> pa.Array:
    is_time = types.is_timestamp(values.type)
    return values.cast(pa.timestamp("ns", values.type.tz)) if is_time else values


def _is_16_bytes(kind: pa.DataType) -> bool:
    return bool(getattr(kind, "storage_type", kind) == pa.binary(16))


def _has_bytes(kind: pa.DataType) -> bool:
    """Whether a wanted type asks for a UUID's bytes rather than its text."""
    return all(
        _is_16_bytes(leaf) or leaf in (pa.binary(), pa.large_binary()) for leaf in leaf_types(kind)
    )
