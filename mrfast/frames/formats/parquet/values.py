"""Corrects the values that pyarrow reads from Parquet: UUIDs, INT96 times and legacy dates."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from mrfast.errors import InputError
from mrfast.frames.formats.legacy_calendar import LegacyCalendar
from mrfast.frames.formats.nested import leaf_arrays, leaf_types, map_leaves
from mrfast.frames.formats.uuids import uuids_to_text
from mrfast.io.reading.listing import InputFile

Correction = Callable[[pa.Array], pa.Array]


def leaf_schema(parquet: Any, leaf: int) -> Any:
    """The ColumnSchema of one leaf column of a ParquetFile."""
    # `parquet.schema` makes a reference cycle, which would keep the whole footer in memory until
    # the next garbage collection. In a worker, those are rare.
    return pq.ParquetSchema(parquet.metadata).column(leaf)


class Corrections:
    """What to do to each leaf column of one file, so that it has the values its writer meant."""

    def __init__(self, file: InputFile, parquet: Any, wanted: pa.Schema) -> None:
        self._file, self._parquet = file, parquet
        self._footer = parquet.metadata.metadata or {}
        self._calendar = LegacyCalendar.of(self._footer)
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
        """Whether a column needs correcting."""
        return any(self._for_column(name))

    def corrected(self, name: str, values: pa.Array) -> pa.Array:
        """Corrects the values of a column for which `changes` is true."""
        corrections = iter(self._for_column(name))
        try:
            return map_leaves(
                values, lambda leaf: fix(leaf) if (fix := next(corrections)) else leaf
            )
        except ValueError as error:
            raise InputError(f"{self._file.name}: column {name!r} {error}") from None

    def nanosecond_columns(self, guessed: Collection[str]) -> list[str]:
        """The INT96 columns whose nanoseconds are wanted, or must be checked to be zero."""
        # Spark's times end at microseconds, which saves reading its files twice.
        may_be_finer = b"org.apache.spark.version" not in self._footer
        return [
            name
            for name in self._wanted
            if any(map(self._is_int96, self._leaves.get(name, ())))
            and (self._wants_nanoseconds(name) or (may_be_finer and name in guessed))
        ]

    def in_wanted_unit(self, name: str, micros: pa.Array, nanos: pa.Array) -> pa.Array:
        """Chooses between an INT96 column read in microseconds and in nanoseconds.

        pyarrow truncates the first and lets the second overflow. Raises if the choice loses data.
        """
        wants_nanoseconds = self._wants_nanoseconds(name)
        for coarse, fine in zip(leaf_arrays(micros), leaf_arrays(nanos), strict=True):
            if coarse.type == fine.type:
                continue
            ticks = coarse.view(pa.int64())
            if wants_nanoseconds and (pc.max(pc.abs(ticks)).as_py() or 0) * 1000 >= 2**63:
                raise InputError(
                    f"{self._file.name}: column {name!r} holds a time outside the years 1678 to "
                    "2261, which timestamp[ns] cannot hold; "
                    "give it the type timestamp[us] with schema="
                )
            # This product wraps round just as pyarrow's does.
            if not (wants_nanoseconds or pc.multiply(ticks, 1000) == fine.view(pa.int64())):
                raise InputError(
                    f"{self._file.name}: column {name!r} holds nanoseconds; with schema=, give it "
                    "the type timestamp[ns] to keep them, or timestamp[us] to drop them"
                )
        return nanos if wants_nanoseconds else micros

    def _wants_nanoseconds(self, name: str) -> bool:
        return any(getattr(kind, "unit", None) == "ns" for kind in leaf_types(self._wanted[name]))

    def _is_int96(self, leaf: int) -> bool:
        return bool(leaf_schema(self._parquet, leaf).physical_type == "INT96")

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
            is_uuid = leaf_schema(self._parquet, leaf).logical_type.type == "UUID"
            return uuids_to_text if is_uuid and not keeps_bytes else None
        if not (types.is_timestamp(kind) or types.is_date32(kind)):
            return None
        is_legacy = self._calendar.applies_to(kind, self._is_int96(leaf))
        return self._calendar.rebased if is_legacy else None


def _is_16_bytes(kind: pa.DataType) -> bool:
    return bool(getattr(kind, "storage_type", kind) == pa.binary(16))


def _has_bytes(kind: pa.DataType) -> bool:
    """Whether a wanted type asks for a UUID's bytes rather than its text."""
    return all(
        _is_16_bytes(leaf) or leaf in (pa.binary(), pa.large_binary()) for leaf in leaf_types(kind)
    )
