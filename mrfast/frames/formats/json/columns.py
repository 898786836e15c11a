"""Turns rows of JSON into columns. pyarrow parses them; Python takes any chunk that it cannot."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json
from pyarrow import types

from mrfast.context import task
from mrfast.errors import InputError
from mrfast.frames.formats.format import Wanted, chunk_bytes, misfit_error, unexpected_error
from mrfast.frames.formats.json.arrow_types import contains, finished, nested_types, parsed_type
from mrfast.frames.formats.json.chunks import JsonChunk
from mrfast.frames.formats.json.inference import MAP_COLUMN, column_type, may_be_rounded
from mrfast.frames.formats.json.values import Misfit, as_json, fitter, has_half_surrogate
from mrfast.frames.operators.batches import record_batch

NARROW = 32
"""With up to so many fields, a chunk's columns are never much larger than its text."""

_OPENS_OBJECT = re.compile(rb"\s*\{")
_NULL_LINE = re.compile(rb"[\r\n][ \t]*null")
_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{16,}\s*[,\]}]")


def parse_with_arrow(chunk: JsonChunk, options: arrow_json.ParseOptions) -> pa.RecordBatch | None:
    """Parses a chunk with pyarrow. None unless each non-empty line is one object of the schema."""
    text = memoryview(chunk.lines.buffer)
    if not _OPENS_OBJECT.match(text):
        return None
    # Older versions of pyarrow take the line `null` for a row.
    first_bytes = bytes(chunk.lines.substrings(0, 1).joined(b""))
    if first_bytes.strip(b"{") and _NULL_LINE.search(text):
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(pa.py_buffer(text)),
            arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            options,
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(chunk.lines) and len(table) != sum(map(bool, chunk.lines.to_list())):
        return None
    (rows,) = table.combine_chunks().to_batches()
    return rows


class JsonConverter:
    """Converts chunks of JSON to the columns and types that one scan wants."""

    def __init__(self, wanted: Wanted, errors: str, skip_bad_rows: bool) -> None:
        self.wanted, self._errors, self._skip_bad_rows = wanted, errors, skip_bad_rows
        seen = wanted.evidence.kinds() if wanted.evidence and wanted.guessed else {}

        def as_seen(field: pa.Field) -> pa.DataType:
            """The inferred type, which also tells the places that have had no value."""
            kind = seen.get(field.name) if field.name in wanted.guessed else None
            return kind if kind is not None and column_type(kind) == field.type else field.type

        kinds = {field.name: as_seen(field) for field in wanted.schema}
        self._fitters = {name: fitter(kinds[name], name in wanted.guessed) for name in kinds}
        self._schema = pa.schema([(name, parsed_type(kind)) for name, kind in kinds.items()])
        self._rows_are_maps = bool(seen) and wanted.evidence.rows.is_map
        guessed = [kind for name, kind in kinds.items() if name in wanted.guessed]
        # pyarrow refuses unknown keys everywhere or nowhere. To refuse, it needs all columns.
        strict = wanted.known is not None or any(contains(k, types.is_struct) for k in guessed)
        others = [field for field in wanted.whole if strict and field.name not in kinds]
        parsed = [*self._schema, *(pa.field(f.name, parsed_type(as_seen(f))) for f in others)]
        self._options = arrow_json.ParseOptions(
            pa.schema(parsed), unexpected_field_behavior="error" if strict else "ignore"
        )
        self._width = sum(1 for field in parsed for _ in nested_types(field.type))
        # pyarrow cannot read an object as a map.
        self._tries_arrow = not (
            self._rows_are_maps or any(contains(kind, types.is_map) for kind in guessed)
        )

    def batches(self, chunk: JsonChunk) -> Iterator[pa.RecordBatch]:
        """Converts one chunk, in several batches if its columns would far outgrow its text."""
        return map(self._batch, self._bounded(chunk) if self._width > NARROW else [chunk])

    def _bounded(self, chunk: JsonChunk) -> Iterator[JsonChunk]:
        """Cuts a chunk of sparse objects, since a key that is left out takes room in its column."""
        most = max(1, chunk_bytes() // self._width)  # objects; a field takes up to 8 bytes of each
        if bytes(chunk.lines.buffer).count(b"{") <= most:
            yield chunk
            return
        start = objects = 0
        for stop, line in enumerate(chunk.lines.to_list(), 1):
            objects += line.count(b"{")
            if objects >= most or stop == len(chunk.lines):
                yield chunk.part(start, stop)
                start, objects = stop, 0

    def _batch(self, chunk: JsonChunk) -> pa.RecordBatch:
        rows = self._with_arrow(chunk) or self._with_python(chunk)
        schema = self.wanted.schema
        columns = rows.columns[: len(schema)]
        if not self._schema.equals(schema):
            columns = [self._finished(chunk, *pair) for pair in zip(columns, schema, strict=True)]
        return record_batch(columns, schema, len(rows))

    def _finished(self, chunk: JsonChunk, values: pa.Array, field: pa.Field) -> pa.Array:
        try:
            return finished(values, field.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            problem = f"column {field.name!r} cannot be {field.type} ({error})"
        while (count := len(chunk.lines)) > 1:  # The row is found by halving.
            half = chunk.part(0, count // 2)
            try:
                finished(self._with_python(half).column(field.name), field.type)
                chunk = chunk.part(count // 2, count)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                chunk = half
        raise InputError(f"{chunk.place(0)}: {problem}; change its type in schema=")

    def _with_arrow(self, chunk: JsonChunk) -> pa.RecordBatch | None:
        if not self._tries_arrow or (rows := parse_with_arrow(chunk, self._options)) is None:
            return None
        columns = zip(self._schema.names, rows.columns, strict=False)
        doubtful = may_be_rounded(*(c for name, c in columns if name in self.wanted.guessed))
        return None if doubtful and _LONG_INTEGER.search(memoryview(chunk.lines.buffer)) else rows

    def _with_python(self, chunk: JsonChunk) -> pa.RecordBatch:
        objects = chunk.objects(self._errors, self._skip_bad_rows)
        rows = [self._fitted(chunk, index, row) for index, row in objects]
        if chunk.bad_rows:
            task().effects.counters["read_json", "bad rows skipped"] += chunk.bad_rows
        if not self._schema:
            return record_batch([], self._schema, len(rows))
        try:
            return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(self._schema)))
        except UnicodeEncodeError:
            lines = enumerate(chunk.lines.to_list())
            index = next(index for index, line in lines if has_half_surrogate(line.decode()))
            raise InputError(
                f"{chunk.place(index)}: a string has half a surrogate pair, which is no text; "
                "to read it as U+FFFD, pass errors='replace'"
            ) from None

    def _fitted(self, chunk: JsonChunk, index: int, row: dict[str, Any]) -> dict[str, Any]:
        fitters, known, kept = self._fitters, self.wanted.known, {}
        if self._rows_are_maps:
            row = {name: row[name] for name in fitters if name in row} | {MAP_COLUMN: row}
        try:
            for name, value in row.items():
                if fit := fitters.get(name):
                    kept[name] = fit(value)
                elif known is not None and name not in known:
                    raise Misfit(None)
        except RecursionError:
            raise InputError(
                f"{chunk.place(index)}: it is nested hundreds of levels deep"
            ) from None
        except Misfit as misfit:
            place = chunk.place(index)
            if misfit.value is None:
                raise unexpected_error(place, ".".join([name, *misfit.path])) from None
            found = as_json(misfit.value)[:80] + " at " * bool(misfit.path) + ".".join(misfit.path)
            kind, guessed = self.wanted.schema.field(name).type, name in self.wanted.guessed
            raise misfit_error(place, name, found, kind, guessed) from None
        return kept
