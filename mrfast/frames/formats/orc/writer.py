"""Turns batches into the content of an ORC file."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow import orc

from mrfast.context import MB, running_task
from mrfast.frames.formats.columnar import Pipe
from mrfast.frames.formats.metadata import OutputMetadata
from mrfast.frames.formats.orc.footer import amended
from mrfast.frames.formats.orc.values import as_written, read_type, written_schema

ORC_CODECS = ("snappy", "zstd", "zlib", "gzip", "lz4")

_STRIPE_BYTES = 16 * MB


def as_orc(
    compression: str | None,
    metadata: OutputMetadata,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[bytes]:
    """Yields the bytes of one part file, with `metadata` in its footer."""
    pipe, written, context = Pipe(), written_schema(schema), running_task()
    with orc.ORCWriter(
        pipe,
        compression="zlib" if compression == "gzip" else compression or "uncompressed",
        stripe_size=min(_STRIPE_BYTES, context.memory // 8) if context else _STRIPE_BYTES,
    ) as writer:
        writer.write(written.empty_table())  # The first table gives the file its columns.
        for batch in batches:
            writer.write(as_written(batch, written))
            yield from pipe.take()
    yield amended(b"".join(pipe.take()), metadata.to_footer())


def without_rows(schema: pa.Schema) -> bytes:
    """The content of a part that has every column and no rows."""
    return b"".join(as_orc(None, OutputMetadata("orc", schema, (), {}), schema, []))


def foreign_schema(schema: pa.Schema) -> pa.Schema:
    """The types in which these columns would be read, had another tool written them."""
    stored = orc.ORCFile(pa.BufferReader(without_rows(schema))).schema
    return pa.schema((field.name, read_type(field)) for field in stored)
