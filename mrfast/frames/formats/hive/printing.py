"""Renders rows as the `hive` command prints them, and nested values as Hive's JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats import nested
from mrfast.frames.formats.cells import strings
from mrfast.frames.formats.hive.values import as_cells, spelled
from mrfast.frames.kernels.scalar.string_arrays import escaped, joined
from mrfast.frames.kernels.type_tests import is_number

_ESCAPES = {code: json.dumps(chr(code))[1:-1].encode() for code in (*range(32), *b'"\\')}
_COMMA = strings([","])[0]


def as_printed(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
    """Renders batches with tabs between the cells, and NULL for a null."""
    for batch in batches:
        yield as_lines([or_else(flattened(column), b"NULL") for column in batch.columns], b"\t")


def flattened(values: pa.Array) -> pa.Array:
    """Formats values of any type. Nested ones become JSON, and a null stays one."""
    if not types.is_nested(values.type):
        return spelled(values)
    return pc.if_else(values.is_valid(), as_json(values, False), pa.nulls(1, pa.string())[0])


def as_json(values: pa.Array, for_file: bool) -> pa.Array:
    """Formats values as JSON. Unless that is `for_file`, a map's keys need not be strings."""
    kind, count = values.type, len(values)
    inner = [as_json(child, for_file) for child in nested.children(values)]
    pieces: list[bytes | pa.Array]
    if types.is_struct(kind):
        names = [json.dumps(field.name.lower(), ensure_ascii=False).encode() for field in kind]
        members = [joined([name, b":", v], count) for name, v in zip(names, inner, strict=True)]
        pieces = [b"{", *between(members, b","), b"}"]
    elif types.is_map(kind):
        keys, items = inner
        quote = b'"' if for_file and _is_bare(kind.key_type) else b""
        entries = joined([quote, keys, quote, b":", items], len(keys))
        pieces = [b"{", joined_items(values, entries, _COMMA), b"}"]
    elif inner:
        pieces = [b"[", joined_items(values, inner[0], _COMMA), b"]"]
    elif not _is_bare(kind):
        pieces = [b'"', escaped(as_cells(values) if for_file else spelled(values), _ESCAPES), b'"']
    elif for_file and types.is_floating(kind):
        quotes = pc.if_else(pc.is_finite(values), "", '"')  # JSON has no NaN.
        pieces = [quotes, spelled(values), quotes]
    else:
        pieces = [spelled(values)]
    return joined(pieces, count, values.is_valid(), b"null")


def joined_items(lists: pa.Array, items: pa.Array, separator: pa.Scalar) -> pa.Array:
    """Joins the items of each list or map, given all their texts in order."""
    if types.is_map(lists.type):
        lists = lists.view(pa.list_(lists.type.field(0)))
    offsets = nested.list_offsets(lists).cast(pa.int32())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), separator)


def as_lines(cells: Sequence[pa.Array], separator: bytes) -> pa.Buffer:
    """Joins each row's cells, which are not null, into a line."""
    return joined([*between(cells, separator), b"\n"], len(cells[0])).buffers()[2]


def between(cells: Sequence[pa.Array], separator: bytes) -> list[bytes | pa.Array]:
    """The cells with the separator between them, as pieces for `joined`."""
    return [piece for cell in cells for piece in (separator, cell)][1:]


def or_else(text: pa.Array, null: bytes) -> pa.Array:
    """Replaces each null with some text."""
    return joined([text], len(text), text.is_valid(), null) if text.null_count else text


def _is_bare(kind: pa.DataType) -> bool:
    return is_number(kind) or bool(types.is_boolean(kind))
