"""Infers Arrow types from JSON values, and brings values to a type without changing them."""

import json
from typing import Any

import pyarrow as pa
from pyarrow import types

from mrfast.io.tables.cells import cast_text

_EXACT_IN_FLOAT = 2**53


class Literal(str):
    """A number with a fraction or an exponent, as it was written."""


parse = json.JSONDecoder(parse_float=Literal).decode


class Misfit(Exception):
    """The arguments are a value, its type (None if it is not expected), and the path to it."""

    def within(self, name: str) -> "Misfit":
        value, kind, *path = self.args
        return Misfit(value, kind, name, *path)


class Shape:
    """All that has been seen at one place in the rows."""

    def __init__(self) -> None:
        self._classes: set[type] = set()
        self._largest = 0
        self._inner: dict[str | None, Shape] = {}

    def see(self, values: list[Any]) -> None:
        self._classes |= (classes := set(map(type, values)) - {type(None)})
        if int in classes:
            self._largest = max(
                self._largest, *(v if v >= 0 else ~v for v in values if type(v) is int)
            )
        inner: dict[str | None, list[Any]] = {}
        if list in classes:
            inner[None] = [item for value in values if type(value) is list for item in value]
        if dict in classes:
            for value in (value for value in values if type(value) is dict):
                for name, field in value.items():
                    inner.setdefault(name, []).append(field)
        for name, fields in inner.items():
            self._inner.setdefault(name, Shape()).see(fields)

    @property
    def fields(self) -> list[tuple[str, pa.DataType]]:
        return [(name, shape.kind) for name, shape in self._inner.items() if name is not None]

    @property
    def kind(self) -> pa.DataType:
        """Text where no other type holds every value."""
        classes = self._classes
        if classes == {bool}:
            return pa.bool_()
        if classes == {int} and self._largest < 2**63:
            return pa.int64()
        if (
            classes & {float, Literal}
            and classes <= {int, float, Literal}
            and self._largest <= _EXACT_IN_FLOAT
        ):
            return pa.float64()
        if classes == {list}:
            return pa.list_(self._inner[None].kind)
        if classes == {dict} and self._inner:
            return pa.struct(self.fields)
        return pa.string()


def parsed_type(kind: pa.DataType) -> pa.DataType:
    """The type in which JSON holds one: dates, for instance, are strings."""
    if types.is_struct(kind):
        return pa.struct([(field.name, parsed_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.list_(parsed_type(pa.struct([kind.key_field, kind.item_field])))
    if is_list(kind):
        return pa.list_(parsed_type(kind.value_type))
    if types.is_duration(kind):
        return pa.int64()
    if types.is_float16(kind):
        return pa.float32()
    native = types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)
    return kind if native else pa.string()


def is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def finished(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """From `parsed_type(kind)` to `kind`. The array must not be a slice."""
    if values.type == kind:
        return values
    nulls = values.is_null() if values.null_count else None
    if types.is_struct(kind):
        fields = [finished(values.field(at), field.type) for at, field in enumerate(kind)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    if types.is_map(kind):
        keys, items = map(finished, values.values.flatten(), (kind.key_type, kind.item_type))
        return pa.MapArray.from_arrays(values.offsets, keys, items, kind, mask=nulls)
    if is_list(kind):
        items = finished(values.values, kind.value_type)
        return pa.ListArray.from_arrays(values.offsets, items, mask=nulls).cast(kind)
    return cast_text(values, kind) if types.is_string(values.type) else values.cast(kind)


def fitted(value: Any, kind: pa.DataType, guessed: bool) -> Any:
    """What pyarrow can store as a `parsed_type`. Text holds any value, as its JSON."""
    found = type(value)
    if value is None or (found is bool and types.is_boolean(kind)):
        return value
    if types.is_string(kind):
        return value if found is str else _as_json(value)
    if types.is_floating(kind) and found in (int, float, Literal):
        if not (guessed and found is int and abs(value) > _EXACT_IN_FLOAT):
            return float(str(value))
    elif types.is_integer(kind) and found is int:
        least = -(2 ** (kind.bit_width - 1)) if types.is_signed_integer(kind) else 0
        if least <= value < least + 2**kind.bit_width:
            return value
    elif types.is_list(kind) and found is list:
        return [fitted(item, kind.value_type, guessed) for item in value]
    elif types.is_list(kind) and found is dict and not guessed and _is_entry(kind.value_type):
        return fitted([{"key": k, "value": v} for k, v in value.items()], kind, guessed)
    elif types.is_struct(kind) and found is dict:
        return {name: _field(name, field, kind, guessed) for name, field in value.items()}
    raise Misfit(_as_json(value), kind)


def _is_entry(kind: pa.DataType) -> bool:
    """Whether a list of them is how a map is parsed."""
    return types.is_struct(kind) and [field.name for field in kind] == ["key", "value"]


def _field(name: str, value: Any, struct: pa.DataType, guessed: bool) -> Any:
    if (index := struct.get_field_index(name)) < 0:
        if guessed:
            raise Misfit(value, None, name)
        return None
    try:
        return fitted(value, struct.field(index).type, guessed)
    except Misfit as misfit:
        raise misfit.within(name) from None


def _as_json(value: Any) -> str:
    if type(value) is list:
        return f"[{','.join(map(_as_json, value))}]"
    if type(value) is dict:
        return f"{{{','.join(f'{_as_json(k)}:{_as_json(v)}' for k, v in value.items())}}}"
    return str(value) if type(value) is Literal else json.dumps(value, ensure_ascii=False)
