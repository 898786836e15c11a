"""Lines that a regular expression takes apart, as Hive's RegexSerDe reads them."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import count as numbers

import pyarrow as pa
import pyarrow.compute as pc

from mrfast.frames.formats.hive.serde import SerDe
from mrfast.frames.formats.hive.values import count, parsed
from mrfast.frames.kernels.vectors import column_as_array
from mrfast.kernels.memory.column import Column

# An escape, a class of characters, or the start of a group that captures.
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(?P<group>\((?!\?)|\(\?<\w+>)", re.S)
_MAY_SKIP_A_GROUP = re.compile(r"\)[?*{]|\|")


@dataclass(frozen=True, kw_only=True)
class Regex(SerDe):
    """Each group is a column. A line that the pattern does not match whole is a row of nulls."""

    pattern: str
    ignores_case: bool = False

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        """The pattern with a name for each group, as RE2 needs. Raises re.error if it is wrong."""
        names = (f"(?P<g{number}>" for number in numbers())
        named = _PIECE.sub(lambda found: next(names) if found["group"] else found[0], self.pattern)
        flags = "i" * self.ignores_case + "s"
        if leading := re.match(r"\(\?([ims]+)\)", named):
            flags, named = flags + leading[1], named[leading.end() :]
        return re.compile(f"^(?{flags}:{named})$", re.ASCII)

    def columns(self, lines: Column, wanted: pa.Schema, whole: pa.Schema) -> list[pa.Array]:
        groups = self._groups(column_as_array(lines).view(pa.large_string()).cast(pa.string()))
        count("lines that do not match, read as NULLs", self.table, groups.null_count)
        cells = dict(zip(whole.names, groups.flatten(), strict=True))
        return [parsed(cells[f.name], f.type, f"{self.table}.{f.name}") for f in wanted]

    def _groups(self, lines: pa.Array) -> pa.StructArray:
        try:
            groups = pc.extract_regex(lines, self.compiled.pattern)
        except pa.ArrowInvalid:  # RE2 has no look-arounds or back references.
            return self._by_python(lines)
        if not _MAY_SKIP_A_GROUP.search(self.pattern):
            return groups
        # RE2 gives "" for a group that took no part in the match, where Hive gives null.
        shortest = pc.min_element_wise(*map(pc.binary_length, groups.flatten()))
        doubtful = pc.equal(shortest, 0).fill_null(False)
        if not doubtful.true_count:
            return groups
        exact = self._by_python(lines.filter(doubtful)).flatten()
        pairs = zip(groups.flatten(), exact, strict=True)
        cells = [pc.replace_with_mask(rough, doubtful, right) for rough, right in pairs]
        return pa.StructArray.from_arrays(cells, fields=list(groups.type), mask=groups.is_null())

    def _by_python(self, lines: pa.Array) -> pa.StructArray:
        kind = pa.struct([(name, pa.string()) for name in self.compiled.groupindex])
        matches = map(self.compiled.match, lines.to_pylist())
        return pa.array([found and found.groups() for found in matches], kind)
