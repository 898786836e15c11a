"""Infers the columns of JSON files and their types, from some of their rows or from all."""

import math
from collections.abc import Iterator
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import InputError
from mrfast.frames.formats.json.values import EXACT_IN_FLOAT, MinusZero, NumberText
from mrfast.frames.formats.nested import leaf_arrays
from mrfast.io.reading.listing import InputFile

MOST_FIELDS = 1000
"""Nested objects with more keys than this among them have data for keys, and become a map."""

MOST_COLUMNS = 5000
"""The same limit for the rows' own keys, and for all the fields nested in one object."""

MAP_COLUMN = "entries"
"""The one column of rows that become a map."""

_FEW_FIELDS = 32
_DEEPEST = 60  # Arrow cannot pass on types that are nested much deeper.
_SAME_CLASS: dict[type, type] = {NumberText: float, MinusZero: int}


class SeenValues:
    """The kinds of value seen at one path in the rows, from which that path's type is inferred."""

    def __init__(self, depth: int, most_fields: float = MOST_FIELDS) -> None:
        self._depth, self._most_fields = depth, most_fields
        self._classes: set[type] = set()
        self._has_long_integer = False  # one that a float would round
        self.fields: dict[str, SeenValues] = {}
        self.items: SeenValues | None = None
        """The items of lists, or the values of objects that have become a map."""

    @property
    def is_map(self) -> bool:
        return self._classes == {dict} and self.items is not None

    def see(self, values: list[Any]) -> None:
        """Records values that Python's parser produced."""
        found = set(map(type, values)) - {type(None)}
        self._classes |= {_SAME_CLASS.get(kind, kind) for kind in found}
        if int in found:
            integers = [value for value in values if type(value) is int]
            self._see_range(min(integers), max(integers))
        numbers = (value for value in values if type(value) is NumberText)
        is_too_large = NumberText in found and any(map(math.isinf, map(float, numbers)))
        if is_too_large or (self._depth > _DEEPEST and found & {list, dict}):
            self._classes.add(str)
        if self._classes == {list}:
            self._items().see([item for value in values if value for item in value])
        elif self._classes == {dict}:
            self._see_objects([value for value in values if value])

    def see_parsed(self, values: pa.Array) -> bool:
        """Sees values that pyarrow has parsed as `kind`. False if their text is needed too."""
        if types.is_struct(values.type):
            pairs = zip(self.fields.values(), values.flatten(), strict=True)
            return all(shape.see_parsed(field) for shape, field in pairs)
        if types.is_list(values.type):
            return self._items().see_parsed(values.values)
        if types.is_integer(values.type) and values.null_count < len(values):
            self._see_range(*pc.min_max(values).as_py().values())
        return not may_be_rounded(values)

    def merge(self, later: "SeenValues") -> None:
        """Adds what another shape has seen at the same path."""
        self._classes |= later._classes
        self._has_long_integer |= later._has_long_integer
        if self._classes not in ({list}, {dict}):
            return
        if later.items or len(self.fields) + self._count_new(later.fields) > self._most_fields:
            self._become_map()
        if later.items:
            self._items().merge(later.items)
        for name, shape in later.fields.items():
            (self.items or self._field(name)).merge(shape)

    def limit_nested_fields(self) -> int:
        """Makes maps of objects with too many nested fields in all. Returns the fields left."""
        count = sum(shape.limit_nested_fields() for shape in self.fields.values())
        if count > MOST_COLUMNS and len(self.fields) > _FEW_FIELDS:
            self._become_map()
        return self.items.limit_nested_fields() if self.items else max(1, count)

    @property
    def kind(self) -> pa.DataType:
        """Text where no other type holds every value, and null where there has been no value."""
        classes = self._classes
        if not classes:
            return pa.null()
        if classes == {bool}:
            return pa.bool_()
        if classes == {int}:
            return pa.int64()
        if classes == {float} or (classes == {int, float} and not self._has_long_integer):
            return pa.float64()
        if classes == {list}:
            return pa.list_(self._items().kind)
        if self.is_map:
            return pa.map_(pa.string(), self._items().kind)
        if classes == {dict}:
            return pa.struct([(name, shape.kind) for name, shape in self.fields.items()])
        return pa.string()

    def _see_range(self, least: int, greatest: int) -> None:
        self._has_long_integer |= max(-least, greatest) > EXACT_IN_FLOAT
        if least < -(2**63) or greatest >= 2**63:
            self._classes.add(str)

    def _see_objects(self, objects: list[dict[str, Any]]) -> None:
        by_name: dict[str, list[Any]] = {}
        for value in objects:
            for name, field in value.items():
                by_name.setdefault(name, []).append(field)
        if len(self.fields) + self._count_new(by_name) > self._most_fields:
            self._become_map()
        if self.items:
            self.items.see([field for fields in by_name.values() for field in fields])
            return
        for name, fields in by_name.items():
            self._field(name).see(fields)

    def _count_new(self, named: dict[str, Any]) -> int:
        return sum(name not in self.fields for name in named)

    def _become_map(self) -> None:
        items = self._items()
        for shape in self.fields.values():
            items.merge(shape)
        self.fields = {}

    def _items(self) -> "SeenValues":
        self.items = self.items or SeenValues(self._depth + 1)
        return self.items

    def _field(self, name: str) -> "SeenValues":
        if name not in self.fields:
            self.fields[name] = SeenValues(self._depth + 1)
        return self.fields[name]


class JsonEvidence:
    """What the rows seen so far say about the columns."""

    def __init__(self, file: InputFile | None, chosen: frozenset[str] | None) -> None:
        """`chosen` are the user's columns, which stay columns however many other keys there are."""
        self._file, self._chosen = file, chosen
        self.rows = SeenValues(0, MOST_COLUMNS if chosen is None else math.inf)

    def see(self, rows: list[dict[str, Any]]) -> None:
        if (chosen := self._chosen) is not None and len(self.rows.fields) > MOST_COLUMNS:
            rows = [{key: row[key] for key in row if key in chosen} for row in rows]
        self.rows.see(rows)

    def merge(self, later: Self) -> None:
        self._file = self._file or later._file
        self.rows.merge(later.rows)

    def schemas(self) -> Iterator[tuple[InputFile, pa.Schema]]:
        if self._file:
            kinds = self.kinds()
            yield self._file, pa.schema([(name, column_type(kinds[name])) for name in kinds])

    def kinds(self) -> dict[str, pa.DataType]:
        """The columns' types, with null and an empty struct where nothing has been seen yet."""
        shapes = {MAP_COLUMN: self.rows} if self.rows.is_map else self.rows.fields
        try:
            for name, shape in shapes.items():
                name.encode()
                shape.limit_nested_fields()
            return {name: shape.kind for name, shape in shapes.items()}
        except UnicodeEncodeError as error:
            raise InputError(
                f"the key {error.object!r} has half a surrogate pair, which is no text; "
                "pass errors='replace'"
            ) from None


def column_type(kind: pa.DataType) -> pa.DataType:
    """Completes an inferred type: null becomes text, and {} a map, which any format can store."""
    if types.is_null(kind):
        return pa.string()
    if types.is_map(kind):
        return pa.map_(pa.string(), column_type(kind.item_type))
    if types.is_list(kind):
        return pa.list_(column_type(kind.value_type))
    if not types.is_struct(kind):
        return kind
    fields = [(field.name, column_type(field.type)) for field in kind]
    return pa.struct(fields) if fields else pa.map_(pa.string(), pa.string())


def may_be_rounded(*columns: pa.Array) -> bool:
    """Whether some float is so large that it may have been an integer with other digits."""
    leaves = (leaf for c in columns for leaf in (leaf_arrays(c) if c.type.num_fields else [c]))
    floats = [leaf for leaf in leaves if types.is_float64(leaf.type)]
    ends = pc.min_max(pa.chunked_array(floats)).as_py().values() if floats else ()
    return any(abs(end or 0) >= EXACT_IN_FLOAT for end in ends)
