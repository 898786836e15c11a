"""CSV, as Hive's OpenCSVSerde reads and writes it."""

from dataclasses import dataclass

import pyarrow as pa

from mrfast.frames.formats.hive.printing import as_lines, flattened
from mrfast.frames.formats.hive.serde import SerDe, first_holding, unwritable
from mrfast.frames.formats.hive.splitting import csv_cells
from mrfast.frames.kernels.scalar.string_arrays import escaped, joined
from mrfast.kernels.memory.column import Column


@dataclass(frozen=True, kw_only=True)
class OpenCsv(SerDe):
    """Every column is a string, and a row is one line, even inside quotes."""

    separator: int
    quote: int
    escape: int

    def columns(self, lines: Column, wanted: pa.Schema, whole: pa.Schema) -> list[pa.Array]:
        places = [whole.get_field_index(name) for name in wanted.names]
        cells, absent = csv_cells(lines, places, self.separator, self.quote, self.escape)
        self.count_absent(wanted, absent)
        return cells

    def rendered(self, rows: pa.RecordBatch) -> pa.Buffer:
        cells = list(map(self._quoted, rows.schema.names, rows.columns))
        return as_lines(cells, bytes([self.separator]))

    def _quoted(self, name: str, values: pa.Array) -> pa.Array:
        text, quote = flattened(values), bytes([self.quote])
        if value := first_holding(text, b"\r\n"):
            raise unwritable(f"{self.table}.{name}", value, "store the table as ORC")
        doubled = {byte: bytes([byte, byte]) for byte in (self.quote, self.escape)}
        return joined([quote, escaped(text, doubled), quote], len(text), text.is_valid())
