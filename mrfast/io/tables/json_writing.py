"""Renders Arrow batches as JSON Lines, a column at a time."""

import json
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.errors import OutputError
from mrfast.io.tables.cells import strings, to_text
from mrfast.io.tables.json_types import is_list

_ESCAPES = {
    "\\": "\\\\",
    '"': '\\"',
    **{chr(code): json.dumps(chr(code))[1:-1] for code in range(32)},
}


def json_lines(batch: pa.RecordBatch) -> pa.Buffer:
    return _content(_objects(batch.schema.names, batch.columns, "}\n"))


def _content(text: pa.Array) -> pa.Buffer:
    if not len(text):
        return pa.py_buffer(b"")
    _, offsets, content = text.buffers()
    starts = memoryview(offsets).cast("B").cast("i")
    return content[starts[text.offset] : starts[text.offset + len(text)]]


def _objects(names: list[str], columns: list[pa.Array], end: str) -> pa.Array:
    pieces: list[Any] = []
    for name, column in zip(names, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False)
        pieces += [f"{',' if pieces else '{'}{key}:", _values(name, column)]
    return _joined(*pieces, end)


def _values(name: str, values: pa.Array) -> pa.Array:
    kind = values.type
    if types.is_map(kind):
        return _values(name, values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if types.is_struct(kind):
        text = _objects([field.name for field in kind], values.flatten(), "}")
    elif is_list(kind):
        lists = values.cast(pa.list_(kind.value_type))
        first, last = lists.offsets[0], lists.offsets[-1]
        items = _values(name, lists.values[first.as_py() : last.as_py()])
        lists = pa.ListArray.from_arrays(pc.subtract(lists.offsets, first), items)
        text = _joined("[", pc.binary_join(lists, _constant(",")), "]")
    elif types.is_string(kind) or types.is_large_string(kind):
        text = _joined('"', _escaped(values.cast(pa.string())), '"')
    elif types.is_floating(kind) and pc.is_finite(values).false_count:
        raise OutputError(f"JSON cannot hold the NaN or infinity in {name!r}; make it null first")
    else:
        text = to_text(values)
        if types.is_decimal(kind) or (types.is_temporal(kind) and not types.is_duration(kind)):
            text = _joined('"', pc.replace_substring(text, " ", "T"), '"')
    return pc.if_else(values.is_valid(), text, _constant("null")) if values.null_count else text


def _escaped(text: pa.Array) -> pa.Array:
    content = bytes(_content(text))
    for character, escape in _ESCAPES.items():
        if ord(character) in content:
            text = pc.replace_substring(text, character, escape)
    return text


def _joined(*pieces: str | pa.Array) -> pa.Array:
    operands = [_constant(piece) if isinstance(piece, str) else piece for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*operands)


@lru_cache(maxsize=4096)
def _constant(text: str) -> pa.Scalar:
    return strings([text])[0]
