"""Renders Arrow batches as JSON Lines, a column at a time."""

import json
from functools import lru_cache
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import OutputError
from mrfast.io.tables.cells import strings, to_text
from mrfast.io.tables.json_types import is_list

Pieces = list[Any]
"""Constant strings, and arrays of strings with a row for each row. Joined, they are JSON."""

_ESCAPES = {
    "\\": "\\\\",
    '"': '\\"',
    **{chr(code): json.dumps(chr(code))[1:-1] for code in range(32)},
}


def json_lines(batch: pa.RecordBatch) -> pa.Buffer:
    return _content(_joined(*_object(batch.schema.names, batch.columns), "\n"))


def _content(text: pa.Array) -> pa.Buffer:
    if not len(text):
        return pa.py_buffer(b"")
    _, offsets, content = text.buffers()
    starts = memoryview(offsets).cast("B").cast("i")
    return content[starts[text.offset] : starts[text.offset + len(text)]]


def _object(names: list[str], columns: list[pa.Array]) -> Pieces:
    pieces: Pieces = []
    for name, column in zip(names, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False)
        pieces += [f"{',' if pieces else '{'}{key}:", *_value(name, column)]
    return [*pieces, "}"]


def _value(name: str, values: pa.Array) -> Pieces:
    kind = values.type
    if types.is_map(kind):
        return _value(name, values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if types.is_struct(kind):
        pieces = _object([field.name for field in kind], values.flatten())
    elif is_list(kind):
        lists = values.cast(pa.list_(kind.value_type))
        first, last = lists.offsets[0], lists.offsets[-1]
        items = _joined(*_value(name, lists.values[first.as_py() : last.as_py()]))
        lists = pa.ListArray.from_arrays(pc.subtract(lists.offsets, first), items)
        pieces = ["[", pc.binary_join(lists, _constant(",")), "]"]
    elif types.is_string(kind) or types.is_large_string(kind):
        pieces = ['"', _escaped(values.cast(pa.string())), '"']
    elif types.is_timestamp(kind):
        pieces = ['"', pc.replace_substring(to_text(values), " ", "T"), '"']
    elif types.is_decimal(kind) or types.is_date(kind) or types.is_time(kind):
        pieces = ['"', to_text(values), '"']
    elif types.is_floating(kind) and pc.is_finite(values).false_count:
        raise OutputError(f"JSON cannot hold the NaN or infinity in {name!r}; make it null first")
    else:
        pieces = [to_text(values)]
    if values.null_count:
        return [pc.if_else(values.is_valid(), _joined(*pieces), _constant("null"))]
    return pieces


def _escaped(text: pa.Array) -> pa.Array:
    content = bytes(_content(text))
    for character, escape in _ESCAPES.items():
        if ord(character) in content:
            text = pc.replace_substring(text, character, escape)
    return text


def _joined(*pieces: str | pa.Array) -> pa.Array:
    operands: list[Any] = []
    for constant, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        alike = list(run)
        operands += [_constant("".join(alike))] if constant else alike
    return pc.binary_join_element_wise(*operands, _constant("")) if pieces[1:] else pieces[0]


@lru_cache(maxsize=4096)
def _constant(text: str) -> pa.Scalar:
    return strings([text])[0]
