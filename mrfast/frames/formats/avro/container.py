"""Avro's container format: a header, and then compressed blocks, each followed by a sync mark."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from io import BytesIO
from typing import Any, NamedTuple

import fastavro
import pyarrow as pa
from zlib_ng import zlib_ng

from mrfast.frames.formats.avro.schemas import translate_columns
from mrfast.io import compressed_streams as streams
from mrfast.io.compression import CODECS

_MAGIC = b"Obj\x01"
_SYNC_BYTES = 16
_METADATA: Any = fastavro.parse_schema({"type": "map", "values": "bytes"})


def _checked_snappy(block: bytes) -> bytes:
    data = streams.snappy_chunk(block[:-4])
    if zlib_ng.crc32(data) != int.from_bytes(block[-4:]):
        raise OSError("a block fails its checksum")
    return data


_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": partial(streams.inflate, streams.BARE_DEFLATE),
    "snappy": _checked_snappy,
    "zstandard": CODECS["zstd"].decompress,
    "bzip2": CODECS["bzip2"].decompress,
    "xz": CODECS["xz"].decompress,
}


class AvroHeader(NamedTuple):
    """What an Avro file says about its records."""

    metadata: dict[bytes, bytes]
    codec: str
    columns: dict[str, pa.DataType | None]
    """A column's type is None if no Arrow type holds its values."""
    block_schema: Any
    """For fastavro: it holds an array of the records, so that one call decodes a whole block."""
    sync: bytes

    def records(self, block: bytes) -> tuple[list[dict[str, Any]], int]:
        """Returns a block's records, and their size once they are decompressed."""
        source = BytesIO(block)
        with _reporting_damage():
            count = _read(source, "long")
            counted = block[: source.tell()]
            if count < 0 or _read(source, "long") != len(block) - source.tell():
                raise EOFError("a block is not of the size that it states")
        data = _DECOMPRESSORS[self.codec](source.read())
        source = BytesIO(counted + data + b"\0" * bool(count))
        with _reporting_damage():
            records = _read(source, self.block_schema)["records"]
            if len(records) != count or source.read(1):
                raise EOFError("a block does not have the number of records that it states")
        return records, len(data)


def parse_header(head: bytes) -> tuple[AvroHeader, int]:
    """Returns the header that a file starts with, and its size.

    Raises EOFError if `head` ends too soon, and ValueError if the file cannot be read.
    """
    source = BytesIO(head)
    if not _MAGIC.startswith(source.read(len(_MAGIC))):
        raise ValueError("it is not an Avro container file")
    with _reporting_damage():
        metadata = {name.encode(): value for name, value in _read(source, _METADATA).items()}
    if len(sync := source.read(_SYNC_BYTES)) < _SYNC_BYTES:
        raise EOFError("its header is cut short")
    codec = metadata.get(b"avro.codec", b"null").decode(errors="replace")
    if codec not in _DECOMPRESSORS:
        raise ValueError(f"its codec is {codec}, and mrfast has {', '.join(_DECOMPRESSORS)}")
    columns, block_schema = _parsed_schema(metadata.get(b"avro.schema", b""))
    return AvroHeader(metadata, codec, columns, block_schema, sync), source.tell()


@lru_cache(maxsize=16)
def _parsed_schema(text: bytes) -> tuple[dict[str, pa.DataType | None], Any]:
    try:
        # As Java's reader does, take no offence at a default that does not fit its field.
        parsed = fastavro.parse_schema(json.loads(text), _ignore_default_error=True)
    except Exception as error:  # fastavro does not check a schema's shape before it uses it.
        raise ValueError(f"its schema is not valid: {error}") from None
    try:
        record, columns = translate_columns(parsed)
        # fastavro keeps the parsed form only for a record.
        field = {"name": "records", "type": {"type": "array", "items": record}}
        block = {"type": "record", "name": "mrfast.Block", "fields": [field]}
        return columns, fastavro.parse_schema(block)
    except (LookupError, TypeError, OverflowError, fastavro.schema.UnknownType) as error:
        raise ValueError(f"its schema is not valid: {error}") from None


def _read(source: BytesIO, schema: Any) -> Any:
    return fastavro.schemaless_reader(source, schema, None)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """fastavro lets bad data raise whatever it happens to."""
    try:
        yield
    except (LookupError, ValueError, ArithmeticError, RecursionError, EOFError) as error:
        raise EOFError(str(error) or "its data ends too soon") from None
