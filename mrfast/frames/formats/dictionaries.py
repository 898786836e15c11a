"""Decodes dictionary columns a slice at a time, since a few bytes of codes can stand for GBs."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrfast.frames.formats.nested import children, leaf_types
from mrfast.frames.kernels.scalar.string_arrays import from_codes
from mrfast.frames.kernels.type_tests import is_string_or_binary
from mrfast.frames.operators.batches import fast_paths_allowed

_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


def has_codes(kind: pa.DataType) -> bool:
    """Whether the type is a dictionary, or has one nested in it."""
    return any(map(types.is_dictionary, leaf_types(kind)))


def decoded_slices(batch: pa.RecordBatch, nbytes: int) -> Iterator[pa.RecordBatch]:
    """The rows in batches whose dictionary columns grow to at most `nbytes`, or of one row.

    Columns of coded strings are decoded here. `schemas.conformed` decodes any others.
    """
    coded = [column for column in batch.columns if has_codes(column.type)]
    if not coded:
        yield batch
    elif len(batch) > 1 and _exceeds(coded, nbytes):
        half = len(batch) // 2
        yield from decoded_slices(batch.slice(0, half), nbytes)
        yield from decoded_slices(batch.slice(half), nbytes)
    else:
        yield pa.RecordBatch.from_arrays(list(map(_decoded, batch.columns)), batch.schema.names)


def _exceeds(columns: list[pa.Array], nbytes: int) -> bool:
    # The first measure only looks at the dictionaries, and usually settles it.
    return all(sum(_size(c, exact) for c in columns) > nbytes for exact in (False, True))


def _size(array: pa.Array, exact: bool) -> int:
    """The bytes that the array's dictionaries grow to; unless `exact`, an upper bound."""
    if not types.is_dictionary(array.type):
        return sum(_size(child, exact) for child in children(array) if has_codes(child.type))
    entries = array.dictionary
    if types.is_string_view(entries.type) or types.is_binary_view(entries.type):
        entries = entries.cast(pa.large_binary())
    if not is_string_or_binary(entries.type):
        return len(array) * int(entries.nbytes) // max(1, len(entries))
    sizes = pc.binary_length(entries)
    if exact:
        return pc.sum(sizes.take(array.indices)).as_py() or 0
    return len(array) * (pc.max(sizes).as_py() or 0)


def _decoded(array: pa.Array) -> pa.Array:
    is_coded_text = array.type == _CODED_TEXT and not array.dictionary.null_count
    return from_codes(array) if is_coded_text and fast_paths_allowed() else array
