"""Reads and adds to the parts of an ORC file's metadata that pyarrow does not expose.

A file is its stripes, their statistics, the footer, the postscript, and a byte with the size of
the postscript. The numbers of the fields are those of orc_proto.proto in the ORC specification.
"""

from collections.abc import Callable, Container, Mapping
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.context import KB, MB
from mrfast.frames.formats.orc.protobuf import Message, encode_field, encode_message
from mrfast.io import compressed_streams as streams
from mrfast.io.compression import CODECS

_TAIL_POSTSCRIPT, _TAIL_FOOTER, _TAIL_FILE_SIZE, _TAIL_POSTSCRIPT_SIZE = 1, 2, 3, 4
# Of the postscript:
_FOOTER_SIZE, _COMPRESSION, _CHUNK_SIZE, _STATISTICS_SIZE, _WRITER_VERSION = 1, 2, 3, 5, 6
_VERSION, _MAGIC = 4, 8000
# Of the footer:
_STRIPES, _TYPES, _USER_METADATA, _ROWS, _STATISTICS, _WRITER, _CALENDAR = 3, 4, 5, 6, 7, 9, 11
# Of a stripe's footer, and of a stream in it:
_STREAMS, _ENCODINGS, _WRITER_ZONE = 1, 2, 3
_STREAM_KIND, _STREAM_COLUMN, _STREAM_SIZE = 1, 2, 3

_JULIAN_BEFORE_1582, _GREGORIAN = 1, 2
_LARGEST_METADATA = 256 * MB


_DECOMPRESSORS: dict[int, Callable[[bytes], bytes]] = {
    1: partial(streams.inflate, streams.BARE_DEFLATE),
    2: streams.snappy_chunk,
    4: streams.lz4_chunk,
    5: CODECS["zstd"].decompress,
}
"""By the postscript's number for the codec. LZO, which is 3, has none."""


class Stripe(NamedTuple):
    offset: int
    index_size: int
    data_size: int
    footer_size: int
    rows: int


class Footer:
    """The metadata of an open file. It raises ValueError or OSError where that is damaged."""

    def __init__(self, source: Any, orc: Any) -> None:
        self._source = source
        self._tail = Message(orc.reader.serialized_file_tail())
        self._postscript = self._tail.child(_TAIL_POSTSCRIPT)
        self._footer = self._tail.child(_TAIL_FOOTER)
        self.stripes = [
            Stripe(*(stripe.number(field) or 0 for field in range(1, 6)))
            for stripe in map(Message, self._footer.repeated(_STRIPES))
        ]
        self.rows = sum(stripe.rows for stripe in self.stripes)
        if self.rows != (self._footer.number(_ROWS) or 0):
            raise ValueError("its stripes do not add up to its number of rows")

    @property
    def chunk_size(self) -> int:
        """The most that is compressed at a time, or 0 if the file is not compressed."""
        return _chunk_size(self._postscript)

    @property
    def is_from_java(self) -> bool:
        """Whether ORC's Java library wrote it, as it does for Hive and Spark."""
        return not self._footer.number(_WRITER)

    @property
    def has_legacy_calendar(self) -> bool:
        """Whether dates before 1582 are Julian, as Java's writer has them unless it is told."""
        if calendar := self._footer.number(_CALENDAR):
            return calendar == _JULIAN_BEFORE_1582
        return self.is_from_java

    @property
    def has_true_bounds(self) -> bool:
        """False for Hive 0.13 and earlier, whose greatest values could be wrong (HIVE-8732)."""
        return bool(self._postscript.number(_WRITER_VERSION))

    @cached_property
    def file_statistics(self) -> list[bytes]:
        """The encoded statistics of each column, over the whole file. It may be empty."""
        return self._footer.repeated(_STATISTICS)

    def stripe_statistics(self, number: int) -> list[bytes]:
        """The encoded statistics of each column, over one stripe. It may be empty."""
        if len(self.stripes) == 1:
            return self.file_statistics
        return Message(self._by_stripe[number]).repeated(1) if self._by_stripe else []

    def writer_zone(self, number: int) -> str | None:
        """The time zone in which a stripe was written, if it says."""
        return (self._stripe_footer(number).string(_WRITER_ZONE) or b"").decode() or None

    def stream_ends(self, number: int) -> list[int]:
        """The offsets at which a stripe's streams end. Each column has a few streams."""
        found = map(Message, self._stripe_footer(number).repeated(_STREAMS))
        sizes = (stream.number(_STREAM_SIZE) or 0 for stream in found)
        return list(accumulate(sizes, initial=self.stripes[number].offset))

    def column_streams(
        self, number: int, column: int, kinds: Container[int]
    ) -> tuple[int, dict[int, bytes]]:
        """A column's encoding in one stripe, and its streams of these kinds, as they are stored."""
        about, streams = self._stripe_footer(number), {}
        places = pairwise(self.stream_ends(number))
        for stream, (start, stop) in zip(
            map(Message, about.repeated(_STREAMS)), places, strict=True
        ):
            kind = stream.number(_STREAM_KIND) or 0
            if stream.number(_STREAM_COLUMN) == column and kind in kinds:
                streams[kind] = self._stored(start, stop - start)
        if not (encodings := about.repeated(_ENCODINGS)[column:]):
            raise ValueError("a stripe's footer cannot be read")
        return Message(encodings[0]).number(1) or 0, streams

    def similar_file(
        self, data: bytes, stripe_footer: bytes, types: list[bytes], rows: int
    ) -> bytes:
        """A whole file of one stripe, with this file's codec. `data` is already compressed."""
        stripe_footer = in_plain_chunks(stripe_footer, self.chunk_size)
        stripe = Stripe(len(b"ORC"), 0, len(data), len(stripe_footer), rows)
        listed = encode_message(dict(enumerate(stripe, 1)))
        footer = encode_message({_STRIPES: listed, _TYPES: types, _ROWS: rows})
        footer = in_plain_chunks(footer, self.chunk_size)
        kept = {n: self._postscript.number(n) or 0 for n in (_COMPRESSION, _CHUNK_SIZE)}
        ending = {_VERSION: bytes([0, 12]), _MAGIC: b"ORC"}
        postscript = encode_message({_FOOTER_SIZE: len(footer), **kept, **ending})
        return b"".join([b"ORC", data, stripe_footer, footer, postscript, bytes([len(postscript)])])

    def _stripe_footer(self, number: int) -> Message:
        offset, index_size, data_size, size, _ = self.stripes[number]
        return self._section(offset + index_size + data_size, size)

    @cached_property
    def _by_stripe(self) -> list[bytes]:
        size = self._postscript.number(_STATISTICS_SIZE) or 0
        after = (self._postscript.number(_FOOTER_SIZE) or 0) + 1
        after += self._tail.number(_TAIL_POSTSCRIPT_SIZE) or 0
        start = (self._tail.number(_TAIL_FILE_SIZE) or 0) - after - size
        found = self._section(start, size).repeated(1)
        return found if len(found) == len(self.stripes) else []

    def _stored(self, start: int, size: int) -> bytes:
        if not 0 <= start <= start + size <= (self._tail.number(_TAIL_FILE_SIZE) or 0):
            raise ValueError("its metadata has a false size")
        self._source.seek(start)
        return bytes(self._source.read(size))

    def _section(self, start: int, size: int) -> Message:
        """Reads and decompresses one message. It is empty if its codec is LZO."""
        if size > _LARGEST_METADATA:
            raise ValueError("its metadata is larger than 256 MB")
        stored = self._stored(start, size)
        if not (codec := self._postscript.number(_COMPRESSION)):
            return Message(stored)
        content, at = bytearray(), 0
        while at < len(stored) and codec in _DECOMPRESSORS:
            size, is_plain = divmod(int.from_bytes(stored[at : at + 3], "little"), 2)
            chunk = stored[at + 3 : (at := at + 3 + size)]
            content += chunk if is_plain else _DECOMPRESSORS[codec](chunk)
            if len(content) > _LARGEST_METADATA:
                raise ValueError("its metadata is larger than 256 MB")
        return Message(bytes(content))


def amended(ending: bytes, metadata: Mapping[bytes, str]) -> bytes:
    """Adds key-value metadata to the footer at the end of a file, and names its calendar.

    pyarrow can do neither. Without the calendar, Spark and Hive show 0001-01-01 as 0001-01-03.
    """
    added = encode_field(_CALENDAR, _GREGORIAN)
    for key, value in metadata.items():
        added += encode_field(_USER_METADATA, encode_message({1: key, 2: value.encode()}))
    cut = len(ending) - 1 - ending[-1]
    postscript = Message(encoded := ending[cut:-1])
    added = in_plain_chunks(added, _chunk_size(postscript))
    size = postscript.number(_FOOTER_SIZE) or 0
    others = encoded.removeprefix(encode_field(_FOOTER_SIZE, size))
    encoded = encode_field(_FOOTER_SIZE, size + len(added)) + others
    return ending[:cut] + added + encoded + bytes([len(encoded)])


def in_plain_chunks(content: bytes, chunk_size: int) -> bytes:
    """Stores bytes without compressing them, in a file that has chunks of this size, or none."""
    if not chunk_size:
        return content
    chunks = (content[at : at + chunk_size] for at in range(0, len(content), chunk_size))
    return b"".join((2 * len(chunk) + 1).to_bytes(3, "little") + chunk for chunk in chunks)


def _chunk_size(postscript: Message) -> int:
    return (postscript.number(_CHUNK_SIZE) or 256 * KB) if postscript.number(_COMPRESSION) else 0


def column_numbers(schema: pa.Schema) -> dict[str, range]:
    """The numbers of each column and of those nested in it. ORC counts depth first, from 1."""
    numbers, first = {}, 1
    for field in schema:
        numbers[field.name] = range(first, first := first + _column_count(field.type))
    return numbers


def _column_count(kind: pa.DataType) -> int:
    inner = sum(_column_count(kind.field(n).type) for n in range(kind.num_fields))
    return inner if pa.types.is_map(kind) else 1 + inner  # Arrow puts a struct inside a map.
