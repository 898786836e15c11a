"""Converts between a Frame's types and ORC's, where pyarrow does not do it rightly."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import OutputError
from mrfast.frames.formats import nested
from mrfast.frames.formats.legacy_calendar import UTC_NAMES, has_times_before_1900, rebased_days
from mrfast.frames.formats.orc import distant_times
from mrfast.frames.formats.orc.footer import Footer
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.interchange.casts import exact_cast
from mrfast.frames.kernels.type_tests import is_string_or_binary

_SPARK_TYPE = b"spark.sql.catalyst.type"
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_WRITTEN = (
    types.is_boolean,
    types.is_integer,
    types.is_floating,
    types.is_decimal128,
    types.is_date,
    types.is_timestamp,
    types.is_fixed_size_binary,
    is_string_or_binary,
    is_uuid,
)


class UnreadableError(Exception):
    """A column's values cannot be known. The message goes on from the column's name."""


def read_type(field: pa.Field) -> pa.DataType:
    """The type that a file's column has once it is corrected."""
    return _with_leaves(field, _leaf_read_type)


class StripeCorrections(NamedTuple):
    """Gives one column of one stripe the values that its writer meant."""

    footer: Footer
    stripe: int
    wanted: pa.DataType
    is_guessed: bool
    """Whether the wanted type was inferred, and not chosen by the user."""

    @property
    def keeps_nanoseconds(self) -> bool:
        """Times are read in microseconds, unless the user wants nanoseconds or text."""
        units = {t.unit for t in nested.leaf_types(self.wanted) if types.is_timestamp(t)}
        return "ns" in units or not (units or self.is_guessed)

    def apply(self, values: pa.Array, field: pa.Field) -> pa.Array:
        """Corrects what pyarrow has read, and drops ORC's attributes from its type."""
        if fields := nested.child_fields(field.type):
            inner = list(map(self.apply, nested.children(values), fields))
            return nested.with_children(values, inner, [f.remove_metadata() for f in fields])
        if types.is_date32(field.type) and self.footer.has_legacy_calendar:
            return rebased_days(values)
        kind = _leaf_read_type(field)
        if not types.is_timestamp(field.type):
            return values if kind == field.type else values.view(kind)
        self._check_zone(values)
        if self.keeps_nanoseconds:
            return values
        try:
            return values.cast(kind)
        except pa.ArrowInvalid:
            self._check_dropping_nanoseconds()
            return pc.floor_temporal(values, unit="microsecond").cast(kind)

    def from_two_columns(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        """The times in a batch of `distant_times.as_two_columns`."""
        zone = None if field.type.tz else self.footer.writer_zone(self.stripe)
        microseconds, rest = distant_times.as_times(batch, zone or "UTC")
        if pc.any(pc.not_equal(rest, 0)).as_py():
            self._check_dropping_nanoseconds()
        values = microseconds.view(_leaf_read_type(field))
        self._check_zone(values)
        return rebased_days(values) if self.footer.has_legacy_calendar else values

    def _check_dropping_nanoseconds(self) -> None:
        if self.is_guessed or self.keeps_nanoseconds:
            raise UnreadableError(
                "holds nanoseconds; with schema=, give it the type timestamp[ns] to keep them, "
                "or timestamp[us] to drop them"
            )

    def _check_zone(self, times: pa.Array) -> None:
        """Until 1900, Java disagrees with the time zone database about each zone's offset."""
        if times.type.tz or not (self.footer.is_from_java and has_times_before_1900(times)):
            return
        if (zone := self.footer.writer_zone(self.stripe)) not in UTC_NAMES:
            raise UnreadableError(
                f"holds times before 1900, which depend on Java's rules for {zone or 'a time zone'}"
                "; leave the column out"
            )


def has_orc_form(kind: pa.DataType) -> bool:
    """Whether a column of this type can be written as ORC."""
    leaves = nested.leaf_types(kind)
    return types.is_null(kind) or all(any(test(leaf) for test in _WRITTEN) for leaf in leaves)


def written_schema(schema: pa.Schema) -> pa.Schema:
    """The types in which columns are handed to pyarrow's writer."""
    return pa.schema((field.name, _with_leaves(field, _leaf_written_type)) for field in schema)


def as_written(batch: pa.RecordBatch, schema: pa.Schema) -> pa.Table:
    """Casts a batch to its `written_schema`. Raises if other readers could not read a value."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if any(map(types.is_timestamp, nested.leaf_types(column.type))):
            for leaf in nested.leaf_arrays(column):
                _check_fractions(name, leaf)
    return pa.Table.from_arrays(list(map(exact_cast, batch.columns, schema.types)), schema=schema)


def _check_fractions(name: str, values: pa.Array) -> None:
    """pyarrow gives an early time a negative number of nanoseconds, on which Java fails."""
    if not types.is_timestamp(values.type) or (pc.min(values.view(pa.int64())).as_py() or 0) >= 0:
        return
    early = values.filter(pc.less(values.view(pa.int64()), 0))
    try:
        early.cast(pa.timestamp("s", values.type.tz))
    except pa.ArrowInvalid:
        raise OutputError(
            f"column {name!r} has a time before 1970 with a fraction of a second, which Spark and "
            "Hive could not read from the ORC file; round it to seconds, or write Parquet"
        ) from None


def _leaf_read_type(field: pa.Field) -> pa.DataType:
    if types.is_timestamp(field.type):
        return pa.timestamp("us", field.type.tz)
    # Spark stores two of its types as microseconds, with the true type in an attribute.
    spark_type = (field.metadata or {}).get(_SPARK_TYPE, b"") if field.type == pa.int64() else b""
    if spark_type == b"timestamp_ntz":
        return pa.timestamp("us")
    return pa.duration("us") if spark_type.startswith(b"interval") else field.type


def _leaf_written_type(field: pa.Field) -> pa.DataType:
    is_text = types.is_null(field.type) or is_uuid(field.type)
    return pa.string() if is_text else _WIDER.get(field.type, field.type)


def _with_leaves(field: pa.Field, leaf_type: Callable[[pa.Field], pa.DataType]) -> pa.DataType:
    """The field's type, with `leaf_type(leaf)` for each field that has no children."""
    kind = field.type
    if not (fields := nested.child_fields(kind)):
        return leaf_type(field)
    inner = [pa.field(f.name, _with_leaves(f, leaf_type), f.nullable) for f in fields]
    if types.is_struct(kind) or types.is_map(kind):
        return pa.struct(inner) if types.is_struct(kind) else pa.map_(*inner)
    return (pa.large_list if types.is_large_list(kind) else pa.list_)(*inner)
