"""JSON objects, one on each line, as Hive's JSON SerDes read and write them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.expressions.library.json_paths import members_of, values_at_path
from mrfast.frames.formats.hive.printing import as_json, as_lines
from mrfast.frames.formats.hive.serde import BadLineError, SerDe
from mrfast.frames.formats.hive.values import count, map_array, parsed
from mrfast.frames.kernels.vectors import column_as_array
from mrfast.kernels.memory.column import Column


@dataclass(frozen=True, kw_only=True)
class JsonLines(SerDe):
    """Keys match columns without regard to case. A value of the wrong kind is null."""

    keys: Mapping[str, str] = field(default_factory=dict)
    """The key of each column or field whose name is not its key."""
    ignores_malformed: bool = False

    def columns(self, lines: Column, wanted: pa.Schema, whole: pa.Schema) -> list[pa.Array]:
        texts = column_as_array(lines).view(pa.large_string())
        offsets, keys, members, sound = members_of(texts, True)
        if sound.false_count:
            malformed = pc.and_not(pc.match_substring_regex(texts, r"\S"), sound)
            if malformed.true_count and not self.ignores_malformed:
                raise BadLineError(
                    pc.index(malformed, True).as_py(),
                    "it is not a JSON object; to read such lines as NULLs, give the table "
                    "SERDEPROPERTIES ('ignore.malformed.json' = 'true')",
                )
            count("lines that are not JSON objects, read as NULLs", self.table, sound.false_count)
        pairs = zip(self._members(offsets, keys, members, wanted.names), wanted, strict=True)
        return [self._values(text, f.type, f"{self.table}.{f.name}") for text, f in pairs]

    def rendered(self, rows: pa.RecordBatch) -> pa.Buffer:
        keys = [self.keys.get(name, name) for name in rows.schema.names]
        return as_lines([as_json(pa.StructArray.from_arrays(rows.columns, keys), True)], b"")

    def _members(
        self, offsets: pa.Array, keys: pa.Array, members: pa.Array, names: list[str]
    ) -> list[pa.Array]:
        """Looks up each name in each object."""
        objects = pa.MapArray.from_arrays(offsets, pc.utf8_lower(keys), members)
        sought = (pa.scalar(self.keys.get(name, name).lower()) for name in names)
        return [pc.map_lookup(objects, key, "last") for key in sought]

    def _values(self, texts: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
        if not types.is_nested(kind):
            return parsed(values_at_path(texts, []), kind, column)
        offsets, keys, members, sound = members_of(texts, not types.is_list(kind))
        wrong, nulls = sound.false_count - texts.null_count, pc.invert(sound)
        count("cells that did not parse, read as NULL", column, wrong)
        if types.is_list(kind):
            items = self._values(members, kind.value_type, column)
            return pa.ListArray.from_arrays(offsets, items, kind, mask=nulls)
        if types.is_map(kind):
            items = self._values(members, kind.item_type, column)
            return map_array(offsets, parsed(keys, kind.key_type, column), items, kind, nulls)
        pairs = zip(
            self._members(offsets, keys, members, [f.name for f in kind]), kind, strict=True
        )
        values = [self._values(text, field.type, column) for text, field in pairs]
        return pa.StructArray.from_arrays(values, fields=list(kind), mask=nulls)
