"""Renders Arrow batches as CSV and as JSON Lines, a column at a time."""

import json
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import OutputError
from mrfast.io.tables.cells import has_text_form, strings, to_text
from mrfast.io.tables.json_types import is_list
from mrfast.kernels.texts import escaped, joined

Pieces = list[bytes | pa.Array]
"""Constants, and arrays of strings with a row for each row, that are to be joined."""

_CSV_ESCAPES = {ord('"'): b'""'}
_JSON_ESCAPES = {code: json.dumps(chr(code))[1:-1].encode() for code in (*range(32), *b'"\\')}


def csv_header(names: Iterable[str], delimiter: str) -> bytes:
    special = {delimiter, *'"\r\n\ufeff'}
    cells = (n if n and special.isdisjoint(n) else '"' + n.replace('"', '""') + '"' for n in names)
    return f"{delimiter.join(cells)}\n".encode()


def as_csv(
    delimiter: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Buffer]:
    """Every string is quoted, which tells an empty one from a null."""
    for batch in batches:
        pieces = [piece for c in batch.columns for piece in (delimiter.encode(), *_csv_cell(c))]
        yield _lines(pieces[1:], len(batch))


def as_json(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    return (_lines(_object(schema.names, batch.columns), len(batch)) for batch in batches)


def has_json_form(kind: pa.DataType) -> bool:
    if types.is_struct(kind) or types.is_map(kind) or is_list(kind):
        inner = [kind.field(index).type for index in range(kind.num_fields)]
        return bool(inner) and all(map(has_json_form, inner))
    return has_text_form(kind)


def _lines(pieces: Pieces, count: int) -> pa.Buffer:
    return joined([*pieces, b"\n"], count).buffers()[2]


def _csv_cell(values: pa.Array) -> Pieces:
    pieces = _quoted(values, _CSV_ESCAPES) if _is_string(values.type) else [to_text(values)]
    return _or_null(pieces, values, b"")


def _object(names: list[str], columns: list[pa.Array]) -> Pieces:
    pieces: Pieces = []
    for name, column in zip(names, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False).encode()
        pieces += [b"," if pieces else b"{", key, b":", *_json_value(name, column)]
    return [*pieces, b"}"]


def _json_value(name: str, values: pa.Array) -> Pieces:
    kind = values.type
    if types.is_map(kind):
        entries = pa.list_(pa.struct([kind.key_field, kind.item_field]))
        return _json_value(name, values.cast(entries))
    if types.is_struct(kind):
        pieces = _object([field.name for field in kind], values.flatten())
    elif is_list(kind):
        pieces = [b"[", _items(name, values.cast(pa.list_(kind.value_type))), b"]"]
    elif _is_string(kind):
        pieces = _quoted(values, _JSON_ESCAPES)
    elif types.is_timestamp(kind):
        pieces = _quoted(to_text(values), {ord(" "): b"T"})
    elif types.is_decimal(kind) or types.is_date(kind) or types.is_time(kind):
        pieces = [b'"', to_text(values), b'"']
    elif types.is_floating(kind) and pc.is_finite(values).false_count:
        raise OutputError(f"JSON cannot hold the NaN or infinity in {name!r}; make it null first")
    else:
        pieces = [to_text(values)]
    return _or_null(pieces, values, b"null")


def _items(name: str, lists: pa.ListArray) -> pa.Array:
    first, last = lists.offsets[0], lists.offsets[-1]
    items = lists.values[first.as_py() : last.as_py()]
    text = joined(_json_value(name, items), len(items))
    regrouped = pa.ListArray.from_arrays(pc.subtract(lists.offsets, first), text)
    return pc.binary_join(regrouped, strings([","])[0])


def _is_string(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _quoted(text: pa.Array, escapes: dict[int, bytes]) -> Pieces:
    return [b'"', escaped(text, escapes), b'"']


def _or_null(pieces: Pieces, values: pa.Array, null: bytes) -> Pieces:
    return [joined(pieces, len(values), values.is_valid(), null)] if values.null_count else pieces
