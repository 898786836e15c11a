"""Translates an Avro schema into Arrow's types."""

from typing import Any, NamedTuple

import pyarrow as pa

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL_TYPES = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}
_WIDENED = {
    frozenset([pa.int32(), pa.int64()]): pa.int64(),
    frozenset([pa.float32(), pa.float64()]): pa.float64(),
}
_DEEPEST = 50
_MOST_FIELDS = 100_000


class AvroType(NamedTuple):
    """One Avro type, as fastavro is to decode it and as a Frame is to hold it."""

    avro: Any
    """It has no logical types but decimals, since Arrow takes dates and times as integers."""
    kind: pa.DataType | None
    """None if no Arrow type holds its values."""
    fields: int = 1
    """How many it has at all depths. A few named types can stand for very many."""
    is_empty: bool = False
    """Whether its values take no bytes."""


def translate_columns(schema: Any) -> tuple[Any, dict[str, pa.DataType | None]]:
    """Takes a schema from `fastavro.parse_schema`. Returns the one to decode with, and the columns.

    Raises ValueError unless the file's values are records.
    """
    if not isinstance(schema, dict) or schema["type"] != "record":
        raise ValueError("its values are not records, so it has no columns")
    translator = _Translator()
    whole, columns = translator.record(schema, 0)
    if whole.is_empty:
        raise ValueError("its records hold nothing")
    return whole.avro, columns


class _Translator:
    def __init__(self) -> None:
        self._named: dict[str, AvroType] = {}

    def translate(self, schema: Any, depth: int) -> AvroType:
        if depth > _DEEPEST:
            raise ValueError(f"its schema is nested more than {_DEEPEST} levels deep")
        if isinstance(schema, list):
            return self._union([self.translate(member, depth + 1) for member in schema])
        name = schema if isinstance(schema, str) else schema["type"]
        about = {} if isinstance(schema, str) else schema
        if name in ("record", "error"):
            return self.record(schema, depth)[0]
        if name in ("array", "map"):
            return self._collection(schema, depth)
        if name in ("enum", "fixed"):
            return self._named.setdefault(schema["name"], _enum_or_fixed(schema))
        if name not in _PRIMITIVES:  # A record that is not finished yet holds itself.
            return self._named.get(name, AvroType(name, None))._replace(avro=name)
        if name == "bytes" and (decimal := _decimal(about)):
            return AvroType(schema, decimal)
        kind = _LOGICAL_TYPES.get((name, str(about.get("logicalType"))), _PRIMITIVES[name])
        return AvroType(name, kind, is_empty=name == "null")

    def record(self, schema: Any, depth: int) -> tuple[AvroType, dict[str, pa.DataType | None]]:
        """Also returns the type of each field."""
        fields = {f["name"]: self.translate(f["type"], depth + 1) for f in schema["fields"]}
        if len(fields) < len(schema["fields"]):
            raise ValueError(f"its record {schema['name']} has two fields of one name")
        if (count := 1 + sum(field.fields for field in fields.values())) > _MOST_FIELDS:
            raise ValueError(f"its schema has more than {_MOST_FIELDS:,} fields")
        listed = [{"name": name, "type": field.avro} for name, field in fields.items()]
        kinds = {name: field.kind for name, field in fields.items()}
        self._named[schema["name"]] = translated = AvroType(
            {"type": "record", "name": schema["name"], "namespace": "", "fields": listed},
            pa.struct(kinds.items()) if all(k is not None for k in kinds.values()) else None,
            count,
            all(field.is_empty for field in fields.values()),
        )
        return translated, kinds

    def _collection(self, schema: Any, depth: int) -> AvroType:
        name, role = schema["type"], "items" if schema["type"] == "array" else "values"
        inner = self.translate(schema[role], depth + 1)
        if inner.is_empty and name == "array":  # A few bytes could stand for any number of them.
            raise ValueError("it has an array whose items hold nothing")
        kind = inner.kind
        if kind is not None:
            kind = pa.list_(kind) if name == "array" else pa.map_(pa.string(), kind)
        return AvroType({"type": name, role: inner.avro}, kind, inner.fields)

    @staticmethod
    def _union(members: list[AvroType]) -> AvroType:
        kinds = [member.kind for member in members if member.kind != pa.null()] or [pa.null()]
        kind = kinds[0] if len(set(kinds)) == 1 else _WIDENED.get(frozenset(kinds))
        return AvroType([m.avro for m in members], kind, sum(m.fields for m in members))


def _enum_or_fixed(schema: Any) -> AvroType:
    plain = {key: schema[key] for key in ("type", "name", "symbols", "size") if key in schema}
    plain["namespace"] = ""
    if schema["type"] == "enum":
        return AvroType(plain, pa.string())
    decimal = _decimal(schema)
    avro = schema | plain if decimal else plain
    return AvroType(avro, decimal or pa.binary(schema["size"]), is_empty=not schema["size"])


def _decimal(schema: Any) -> pa.DataType | None:
    if schema.get("logicalType") != "decimal":
        return None
    precision = schema["precision"]
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, schema.get("scale", 0))
