"""Hive's delimited text, which its LazySimpleSerDe reads and writes."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats import nested
from mrfast.frames.formats.cells import strings
from mrfast.frames.formats.hive.printing import as_lines, between, joined_items, or_else
from mrfast.frames.formats.hive.serde import SerDe, first_holding, unwritable
from mrfast.frames.formats.hive.splitting import Splitter, unescaped
from mrfast.frames.formats.hive.values import as_cells, count, map_array, parsed
from mrfast.frames.kernels.scalar.string_arrays import escaped, joined
from mrfast.frames.kernels.vectors import array_as_column
from mrfast.kernels.memory.column import Column

DELIMITERS = bytes([*range(1, 9), 11, *range(14, 27), *range(28, 32)])
"""Hive's default for each level of nesting. A row's own is first, and a map takes two levels."""


def levels_in(kind: pa.DataType) -> int:
    """How many delimiters a value of this type needs."""
    inner = [levels_in(field.type) for field in nested.child_fields(kind)]
    return max(inner) + 1 + types.is_map(kind) if inner else 0


@dataclass(frozen=True, kw_only=True)
class DelimitedSerDe(SerDe):
    """Cells between delimiters, with no quotes. A cell that is absent or wrong is null."""

    delimiters: bytes = DELIMITERS
    escape: int | None = None
    null: bytes = b"\\N"
    last_takes_rest: bool = False
    is_export: bool = False
    """Whether a value that holds a delimiter is written as it is, and counted. Else it fails."""

    def columns(self, lines: Column, wanted: pa.Schema, whole: pa.Schema) -> list[pa.Array]:
        places = [whole.get_field_index(name) for name in wanted.names]
        takes_rest = self.last_takes_rest and len(whole) - 1 in places
        cells, absent = self._splitter(lines, 0).cells(places, takes_rest)
        self.count_absent(wanted, absent)
        pairs = zip(cells, wanted, strict=True)
        return [self._values(text, f.type, 1, f"{self.table}.{f.name}") for text, f in pairs]

    def rendered(self, rows: pa.RecordBatch) -> pa.Buffer:
        field, last = self.delimiters[:1], rows.num_columns - 1
        cells = [
            self._text(values, 1, b"" if self.last_takes_rest and n == last else field, name)
            for n, (name, values) in enumerate(zip(rows.schema.names, rows.columns, strict=True))
        ]
        return as_lines(cells, field)

    def _splitter(self, rows: Column, level: int) -> Splitter:
        return Splitter(rows, self.delimiters[level], self.escape, self.null)

    def _values(self, cells: pa.Array, kind: pa.DataType, level: int, column: str) -> pa.Array:
        if not types.is_nested(kind):
            return parsed(unescaped(cells, self.escape) if self.escape else cells, kind, column)
        splitter, nulls = self._splitter(array_as_column(cells), level), cells.is_null()
        if types.is_struct(kind):
            pairs = zip(splitter.cells(list(range(len(kind))))[0], kind, strict=True)
            members = [self._values(text, field.type, level + 1, column) for text, field in pairs]
            return pa.StructArray.from_arrays(members, fields=list(kind), mask=nulls)
        offsets, items = splitter.items()
        if not types.is_map(kind):
            values = self._values(items, kind.value_type, level + 1, column)
            return pa.ListArray.from_arrays(offsets, values, kind, mask=nulls)
        (keys, values), _ = self._splitter(array_as_column(items), level + 1).cells([0, 1], True)
        if items.null_count:
            keys = pc.if_else(items.is_null(), items, keys)
        keys = self._values(keys, kind.key_type, level + 2, column)
        values = self._values(values, kind.item_type, level + 2, column)
        return map_array(offsets, keys, values, kind, nulls)

    def _text(self, values: pa.Array, level: int, reserved: bytes, name: str) -> pa.Array:
        """Formats a column's values. `reserved` has the delimiters around them."""
        if not types.is_nested(kind := values.type):
            text = self._guarded(as_cells(values), reserved, name)
            if self.null and types.is_string(kind):
                amount = pc.equal(text, self.null.decode()).true_count
                count("strings that spell null, made NULL", f"{self.table}.{name}", amount)
            return or_else(text, self.null)
        outer, inner = self.delimiters[level : level + 1], self.delimiters[level + 1 : level + 2]
        reserved += outer
        pieces: list[bytes | pa.Array]
        if types.is_map(kind):
            keys, items = nested.children(values)
            key_text = self._text(keys, level + 2, reserved + inner, name)
            item_text = self._text(items, level + 2, reserved, name)
            texts = [joined([key_text, inner, item_text], len(keys))]
        else:
            texts = [self._text(c, level + 1, reserved, name) for c in nested.children(values)]
        if types.is_struct(kind):
            pieces = between(texts, outer)
        else:
            pieces = [joined_items(values, texts[0], strings([outer.decode()])[0])]
        return joined(pieces, len(values), values.is_valid(), self.null)

    def _guarded(self, text: pa.Array, reserved: bytes, name: str) -> pa.Array:
        """Deals with the values that hold a delimiter or a line end."""
        if escape := self.escape:
            spellings = {byte: byte for byte in (*reserved, escape)} | {10: ord("n"), 13: ord("r")}
            return escaped(text, {byte: bytes([escape, to]) for byte, to in spellings.items()})
        if (value := first_holding(text, reserved + b"\r\n")) is None:
            return text
        if not self.is_export:
            advice = "give the table ESCAPED BY '\\\\', or store it as ORC"
            raise unwritable(f"{self.table}.{name}", value, advice)
        pattern = "|".join(rf"\x{byte:02x}" for byte in reserved + b"\r\n")
        amount = pc.match_substring_regex(text, pattern).true_count
        count("values with a delimiter or a line end, written as they are", self.table, amount)
        return text
