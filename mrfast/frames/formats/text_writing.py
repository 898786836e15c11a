"""Renders Arrow batches as CSV and as JSON Lines, a column at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import OutputError
from mrfast.frames.formats.cells import has_text_form, strings, to_text
from mrfast.frames.formats.nested import is_list
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.kernels.scalar.string_arrays import escaped, joined
from mrfast.frames.kernels.type_tests import is_string

Pieces = list[bytes | pa.Array]
"""Constants, and arrays of strings with a row for each row, that are to be joined."""

_CSV_ESCAPES = {ord('"'): b'""'}
_JSON_ESCAPES = {code: json.dumps(chr(code))[1:-1].encode() for code in (*range(32), *b'"\\')}
# What a spreadsheet would run as a formula, with the full-width signs that some locales accept.
_FORMULA = "^([\t\r\n]|[ \t\r\n]*[-=+@\uff0d\uff1d\uff0b\uff20])"


def csv_header(names: Iterable[str], delimiter: str) -> bytes:
    """The header line, with names quoted only where they must be."""
    special = {delimiter, *'"\r\n\ufeff'}
    cells = (n if n and special.isdisjoint(n) else '"' + n.replace('"', '""') + '"' for n in names)
    return f"{delimiter.join(cells)}\n".encode()


def as_csv(
    delimiter: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Buffer]:
    """Renders batches as CSV. Every string is quoted, which tells an empty one from a null."""
    for batch in batches:
        pieces = [piece for c in batch.columns for piece in (delimiter.encode(), *_csv_cell(c))]
        yield _lines(pieces[1:], len(batch))


def as_spreadsheet_csv(
    delimiter: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Buffer]:
    """As `as_csv`, with an apostrophe before each string that would be taken for a formula."""

    def guarded(values: pa.Array) -> pa.Array:
        is_text = is_string(values.type)
        return pc.replace_substring_regex(values, _FORMULA, r"'\1") if is_text else values

    safe = (pa.record_batch(list(map(guarded, b.columns)), schema=b.schema) for b in batches)
    return as_csv(delimiter, schema, safe)


def spreadsheet_name(name: str) -> str:
    """A column's name, guarded as `as_spreadsheet_csv` guards a string."""
    return re.sub(_FORMULA, r"'\1", name)


def as_json(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    """Renders batches as JSON Lines."""
    return (_lines(_object(schema.names, batch.columns), len(batch)) for batch in batches)


def has_json_form(kind: pa.DataType) -> bool:
    """Whether a column of this type can be written as JSON."""
    if types.is_struct(kind) or types.is_map(kind) or is_list(kind):
        inner = [kind.field(index).type for index in range(kind.num_fields)]
        return bool(inner) and all(map(has_json_form, inner))
    return has_text_form(kind)


def _lines(pieces: Pieces, count: int) -> pa.Buffer:
    return joined([*pieces, b"\n"], count).buffers()[2]


def _csv_cell(values: pa.Array) -> Pieces:
    pieces = _quoted(values, _CSV_ESCAPES) if is_string(values.type) else [to_text(values)]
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
        entries = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        if not is_string(kind.key_type):  # An object's keys can only be strings.
            return _json_value(name, entries)
        pieces = [b"{", _items(entries, partial(_member, name)), b"}"]
    elif types.is_struct(kind):
        pieces = _object([field.name for field in kind], values.flatten())
    elif is_list(kind):
        lists = values.cast(pa.list_(kind.value_type))
        pieces = [b"[", _items(lists, partial(_json_value, name)), b"]"]
    elif is_string(kind):
        pieces = _quoted(values, _JSON_ESCAPES)
    elif types.is_timestamp(kind):
        pieces = _quoted(to_text(values), {ord(" "): b"T"})
    elif types.is_decimal(kind) or types.is_date(kind) or types.is_time(kind) or is_uuid(kind):
        pieces = [b'"', to_text(values), b'"']
    elif types.is_floating(kind) and pc.is_finite(values).false_count:
        raise OutputError(f"JSON cannot hold the NaN or infinity in {name!r}; make it null first")
    else:
        pieces = [to_text(values)]
    return _or_null(pieces, values, b"null")


def _member(name: str, entries: pa.StructArray) -> Pieces:
    keys, values = entries.flatten()
    return [*_quoted(keys, _JSON_ESCAPES), b":", *_json_value(name, values)]


def _items(lists: pa.ListArray, render: Callable[[pa.Array], Pieces]) -> pa.Array:
    """The items of each list as text, with commas between them."""
    first, last = lists.offsets[0], lists.offsets[-1]
    items = lists.values[first.as_py() : last.as_py()]
    text = joined(render(items), len(items))
    regrouped = pa.ListArray.from_arrays(pc.subtract(lists.offsets, first), text)
    return pc.binary_join(regrouped, strings([","])[0])


def _quoted(text: pa.Array, escapes: dict[int, bytes]) -> Pieces:
    return [b'"', escaped(text, escapes), b'"']


def _or_null(pieces: Pieces, values: pa.Array, null: bytes) -> Pieces:
    return [joined(pieces, len(values), values.is_valid(), null)] if values.null_count else pieces
