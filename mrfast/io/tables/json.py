"""Reads JSON Lines. pyarrow parses each run of lines; Python takes over any that it cannot."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from json import JSONDecodeError
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json
from pyarrow import types

from mrfast.context import MB
from mrfast.errors import InputError
from mrfast.io.listing import InputFile
from mrfast.io.locations import REQUEST_BYTES
from mrfast.io.reading import Split, lines_before, read_split
from mrfast.io.tables import json_types
from mrfast.io.tables.format import Prune, Wanted, chunk_bytes, misfit, sample_share, unexpected
from mrfast.io.tables.json_types import Misfit, Shape, finished, fitted, parsed_type
from mrfast.io.tables.lines import LineFormat, first_bytes
from mrfast.io.tables.notes import Note
from mrfast.kernels.column import Column
from mrfast.shuffle.frames.batches import record_batch

_OPENS_OBJECT = re.compile(rb"\s*\{")
_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{16,}\s*[,\]}]")


class _Chunk(NamedTuple):
    piece: Split
    lines_above: int
    lines: Column

    @property
    def nbytes(self) -> int:
        return len(self.lines.buffer)

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, line in enumerate(self.lines.to_list()):
            if not line.strip():
                continue
            if (text := line.decode().lstrip("\ufeff")).lstrip().startswith("["):
                self.refuse(index, "it starts an array; read_json takes an object a line")
            try:
                row = json_types.parse(text)
            except (ValueError, RecursionError) as error:
                reason = error.msg if isinstance(error, JSONDecodeError) else error
                self.refuse(index, f"it is not JSON ({reason}); read_json takes an object a line")
            if not isinstance(row, dict):
                self.refuse(index, "it is not an object; read_json takes an object a line")
            yield index, row

    def refuse(self, index: int, problem: str) -> NoReturn:
        file = self.piece.file
        line = lines_before(file, self.piece.start) + self.lines_above + index + 1
        raise InputError(f"{file.name}, line {line}: {problem}") from None


@dataclass(frozen=True, kw_only=True)
class JsonLines(LineFormat):
    name, lists_columns = "json", False

    def infer(
        self, files: Sequence[InputFile], everything: bool, declared: pa.Schema
    ) -> Iterator[tuple[InputFile, pa.Schema]]:
        shape, limit = Shape(), None if everything else sample_share(files)
        for file in files:
            chunks = self._chunks(Split(file), min(limit or MB, MB), limit or REQUEST_BYTES)
            for chunk in first_bytes(chunks, limit):
                shape.see([row for _, row in chunk.objects()])
        try:
            schema = pa.schema(shape.fields)
        except UnicodeEncodeError as error:
            raise InputError(
                f"the key {error.object!r} has half a surrogate pair, which is no text"
            ) from None
        yield files[0], schema

    def read(
        self, piece: Split, wanted: Wanted, note: Note | None, prune: Prune | None
    ) -> Iterator[pa.RecordBatch]:
        if note:
            stored = set(note.stored.names)
            fields = [field for field in wanted.schema if field.name in stored]
            wanted = wanted._replace(schema=pa.schema(fields), known=None)
        return map(_Parser(wanted).batch, self._chunks(piece, chunk_bytes(), REQUEST_BYTES))

    def _chunks(self, piece: Split, nbytes: int, read_ahead: int) -> Iterator[_Chunk]:
        lines_above = 0
        for lines in read_split(piece, self.lines, nbytes, read_ahead):
            yield _Chunk(piece, lines_above, lines)
            lines_above += len(lines)


class _Parser:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._schema = pa.schema([(f.name, parsed_type(f.type)) for f in wanted.schema])
        self._kinds = {field.name: field.type for field in self._schema}
        # A new column does not matter to a scan that leaves out known ones. A new field does.
        self._takes_all = wanted.known is not None and wanted.known <= set(wanted.schema.names)
        strict = self._takes_all or any(
            "struct" in str(field.type) for field in wanted.schema if field.name in wanted.guessed
        )
        others = [f for f in wanted.whole if strict and f.name not in self._kinds]
        self._options = arrow_json.ParseOptions(
            pa.schema([*self._schema, *((f.name, parsed_type(f.type)) for f in others)]),
            unexpected_field_behavior="error" if strict else "ignore",
        )

    def batch(self, chunk: _Chunk) -> pa.RecordBatch:
        rows = self._with_arrow(chunk) or self._with_python(chunk)
        columns = []
        for field in self._wanted.schema:
            try:
                columns.append(finished(rows.column(field.name), field.type))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"{chunk.piece.file.name}: column {field.name!r} cannot be {field.type} "
                    f"({error}); change its type in schema="
                ) from None
        return record_batch(columns, self._wanted.schema, len(rows))

    def _with_arrow(self, chunk: _Chunk) -> pa.RecordBatch | None:
        text = memoryview(chunk.lines.buffer)
        if not _OPENS_OBJECT.match(text):
            return None
        try:
            table = arrow_json.read_json(
                pa.BufferReader(pa.py_buffer(text)),
                arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                self._options,
            )
        except pa.ArrowInvalid:
            return None
        lines = len(chunk.lines)
        if len(table) != lines and len(table) != sum(map(bool, chunk.lines.to_list())):
            return None
        (rows,) = table.combine_chunks().to_batches()
        guessed = (rows.column(name) for name in self._schema.names if name in self._wanted.guessed)
        return None if any(map(_may_be_rounded, guessed)) and _LONG_INTEGER.search(text) else rows

    def _with_python(self, chunk: _Chunk) -> pa.RecordBatch:
        kinds = self._kinds
        rows: list[dict[str, Any]] = []
        for index, row in chunk.objects():
            rows.append(kept := {})
            for name, value in row.items():
                guessed = name in self._wanted.guessed
                try:
                    if name in kinds:
                        kept[name] = fitted(value, kinds[name], guessed)
                    elif self._takes_all:
                        raise Misfit(value, None)
                except Misfit as error:
                    found, kind, *path = error.args
                    if kind is None:
                        chunk.refuse(index, unexpected(".".join([name, *path])))
                    where = f" at {'.'.join(path)}" if path else ""
                    chunk.refuse(index, misfit(name, f"{found[:80]}{where}", kinds[name], guessed))
        try:
            return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(self._schema)))
        except UnicodeEncodeError:
            raise InputError(
                f"{chunk.piece.file.name} has half a surrogate pair in a string, which is no text"
            ) from None


def _may_be_rounded(values: pa.Array) -> bool:
    if types.is_struct(values.type):
        return any(map(_may_be_rounded, values.flatten()))
    if types.is_list(values.type):
        return _may_be_rounded(values.values)
    return types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53
