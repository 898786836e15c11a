"""Hive's types, which a definition keeps as text, and the Arrow types that they stand for."""

import re
from functools import lru_cache

import pyarrow as pa
from pyarrow import types

from mrfast.frames.formats.nested import is_list
from mrfast.hive.tokens import TokenCursor, backquoted, tokenized
from mrfast.sql.errors import SqlError, unsupported

_FLAT = {
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_SYNONYMS = {"integer": "int", "numeric": "decimal", "dec": "decimal", "long": "bigint"}
_NAMES = {kind.id: name for name, kind in _FLAT.items()} | {
    pa.null().id: "string",
    pa.large_string().id: "string",
    pa.large_binary().id: "binary",
}
_DEEPEST = 50


def read_type(cursor: TokenCursor, depth: int = 0) -> tuple[str, pa.DataType]:
    """Reads a type. Returns its usual spelling, and its Arrow type."""
    if depth > _DEEPEST:
        raise SqlError(f"a type is nested too deeply, past {_DEEPEST} levels")
    name = cursor.name()
    name = _SYNONYMS.get(name, name)
    if name == "double":
        cursor.accept("PRECISION")
    if name in _FLAT:
        return name, _FLAT[name]
    if name in ("char", "varchar"):
        cursor.expect("(")
        length = cursor.number()
        cursor.expect(")")
        return f"{name}({length})", pa.string()
    if name == "decimal":
        digits, places, *more = *(cursor.several(cursor.number) if cursor.sees("(") else [10]), 0
        if not (1 <= digits <= 38 and places <= digits) or more[1:]:
            raise SqlError("a DECIMAL has 1 to 38 digits, and no more places than digits")
        return f"decimal({digits},{places})", pa.decimal128(digits, places)
    if name == "struct":
        fields = cursor.several(lambda: _read_field(cursor, depth + 1), "<>")
        if len({field.name for _, field in fields}) < len(fields):
            raise SqlError("two fields of a STRUCT have one name")
        return f"struct<{','.join(text for text, _ in fields)}>", pa.struct(f for _, f in fields)
    if name not in ("array", "map"):
        raise unsupported(f"the type {name.upper()}")
    texts, kinds = zip(*cursor.several(lambda: read_type(cursor, depth + 1), "<>"), strict=True)
    if len(kinds) != 1 + (name == "map") or (name == "map" and types.is_nested(kinds[0])):
        raise SqlError("write ARRAY<type>, or MAP<key, value> with a key that is not nested")
    return f"{name}<{','.join(texts)}>", (pa.map_ if name == "map" else pa.list_)(*kinds)


def _read_field(cursor: TokenCursor, depth: int) -> tuple[str, pa.Field]:
    name = cursor.name()
    cursor.accept(":")
    text, kind = read_type(cursor, depth)
    if cursor.accept("COMMENT"):
        cursor.string()
    return f"{_field_name(name)}:{text}", pa.field(name, kind)


def _field_name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else backquoted(name)


@lru_cache(maxsize=1024)
def arrow_type(text: str) -> pa.DataType:
    """The Arrow type for one of Hive's.

    >>> print(arrow_type("array<decimal(5,2)>"))
    list<item: decimal128(5, 2)>
    """
    return read_type(TokenCursor(tokenized(text)))[1]


def hive_type(kind: pa.DataType) -> str:
    """The type that a table gets for a query's column."""
    if types.is_decimal128(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if types.is_map(kind):
        return f"map<{hive_type(kind.key_type)},{hive_type(kind.item_type)}>"
    if is_list(kind):
        return f"array<{hive_type(kind.value_type)}>"
    if types.is_struct(kind):
        fields = (f"{_field_name(field.name.lower())}:{hive_type(field.type)}" for field in kind)
        return f"struct<{','.join(fields)}>"
    if types.is_unsigned_integer(kind):
        return "bigint"
    if kind.id not in _NAMES:
        raise SqlError(f"Hive has no type for {kind}; cast it")
    return _NAMES[kind.id]
