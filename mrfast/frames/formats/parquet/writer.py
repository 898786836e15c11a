"""Turns batches into the content of a Parquet file."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from mrfast.context import MB, task
from mrfast.frames.formats.cells import has_text_form
from mrfast.frames.formats.columnar import Pipe
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.uuids import is_uuid
from mrfast.frames.operators.batches import fast_paths_allowed

PARQUET_CODECS = ("snappy", "zstd", "gzip", "lz4", "brotli")

_ROW_GROUP_ROWS = 1 << 20
_ROW_GROUP_BYTES = 64 * MB
_DICTIONARY_SAMPLE = 1 << 14


def as_parquet(
    compression: str | None,
    metadata: OutputMetadata,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[bytes]:
    """Yields the bytes of one part file, with page checksums and `metadata` in its footer."""
    groups, pipe = _row_groups(batches), Pipe()
    group = next(groups, None)
    dictionaries = group is None or not fast_paths_allowed() or _repetitive(group)
    options = {"compression": compression or "none", "use_dictionary": dictionaries}
    schema = schema.with_metadata(metadata.to_footer())
    with pq.ParquetWriter(pipe, schema, write_page_checksum=True, **options) as writer:
        while group is not None:
            writer.write_table(group, len(group))
            del group
            yield from pipe.take()
            group = next(groups, None)
    yield from pipe.take()


def without_rows(schema: pa.Schema) -> bytes:
    """The content of a part that has every column and no rows."""
    pipe, footer = Pipe(), OutputMetadata("parquet", schema, (), {}).to_footer()
    pq.ParquetWriter(pipe, schema.with_metadata(footer)).close()
    return b"".join(pipe.take())


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows, nbytes, limit = 0, 0, min(_ROW_GROUP_BYTES, task().memory // 4)
    for batch in batches:
        held.append(batch)
        rows, nbytes = rows + len(batch), nbytes + batch.nbytes
        if rows and (rows >= _ROW_GROUP_ROWS or nbytes >= limit):
            yield pa.Table.from_batches(held)
            held, rows, nbytes = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held)


def _repetitive(group: pa.Table) -> bool | list[str]:
    """The columns that a dictionary would shrink. Trying one on the others doubles their time."""
    if len(group) < _DICTIONARY_SAMPLE or any(map(types.is_nested, group.schema.types)):
        return True
    sample = group.slice(0, _DICTIONARY_SAMPLE)
    return [
        field.name
        for field, column in zip(sample.schema, sample.columns, strict=True)
        if is_uuid(field.type)
        or not has_text_form(field.type)
        or len(pc.unique(column)) < 0.9 * len(sample)
    ]
