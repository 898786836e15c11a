"""Finds how large the strings of a Parquet column chunk can be, without decoding the chunk.

The footer gives only totals. They hide a long string that a dictionary repeats many times, and a
run of long strings among short ones. Both show in the chunk's pages, which pyarrow does not
expose, so their headers are parsed here. A header is a struct in Thrift's compact protocol.
"""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.context import KB
from mrfast.kernels.parquet_pages import longest_value

_HEADER_BYTES = 16 * KB
_CODECS = {"SNAPPY": "snappy", "GZIP": "gzip", "ZSTD": "zstd", "BROTLI": "brotli"}
_DICTIONARY_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}

# Thrift's types, and the numbers of the fields of Parquet's PageHeader.
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_VALUE_COUNT = 1


class _Page(NamedTuple):
    is_dictionary: bool
    value_count: int
    size: int
    start: int
    stored_size: int


def has_dictionary(chunk: Any) -> bool:
    # Older writers leave the dictionary's offset out of the footer.
    return chunk.has_dictionary_page or not _DICTIONARY_ENCODINGS.isdisjoint(chunk.encodings)


def widest_value(source: Any, chunk: Any, harmless_bytes: int) -> int:
    """A bound on the bytes that each of a run of the chunk's values takes, once decoded.

    Values outside the dictionary are not looked at if they fit in `harmless_bytes` all together.
    """
    is_large, widest = chunk.total_uncompressed_size > harmless_bytes, 0
    if not (is_large or has_dictionary(chunk)):
        return 0
    for page in _pages(source, chunk):
        # A dictionary whose entries are hardly repeated is not worth decompressing twice.
        uses = chunk.num_values - page.value_count + 1
        if page.is_dictionary and not 0 < uses * page.size <= harmless_bytes // 16:
            widest = _longest_entry(source, page, chunk.compression)
        else:
            widest = max(widest, page.size // max(1, page.value_count))
        if not is_large:
            break
    return widest


def _longest_entry(source: Any, page: _Page, compression: str) -> int:
    source.seek(page.start)
    content = source.read(page.stored_size)
    if compression == "UNCOMPRESSED":
        return longest_value(content)
    try:
        return longest_value(pa.decompress(content, page.size, _CODECS.get(compression, "lz4_raw")))
    except OSError:
        return page.size  # Hadoop frames LZ4 in its own way. If it is damage, the reader says so.


def _pages(source: Any, chunk: Any) -> Iterator[_Page]:
    """Stops at a header that cannot be parsed, and leaves it to the reader to report damage."""
    at = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    end = at + chunk.total_compressed_size
    while 0 < at < end:
        source.seek(at)
        stream = io.BytesIO(source.read(min(_HEADER_BYTES, end - at)))
        try:
            header = _struct(stream)
            details = header.get(_DICTIONARY) or header.get(_DATA) or header[_DATA_V2]
            count, size, stored = details[_VALUE_COUNT], header[_SIZE], header[_STORED_SIZE]
            at += stream.tell()
            if not (0 <= size <= chunk.total_uncompressed_size and 0 <= stored <= end - at):
                return
        except (LookupError, TypeError, OverflowError, RecursionError):
            return
        yield _Page(_DICTIONARY in header, count, size, at, stored)
        at += stored


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    """Its integers and structs, by field number. Booleans and strings are passed over."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := stream.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else _signed(stream)
        if kind in _INTEGERS:
            fields[number] = _signed(stream)
        elif kind == _STRUCT:
            fields[number] = _struct(stream)
        elif kind == _BINARY:
            stream.seek(_unsigned(stream), io.SEEK_CUR)
        elif kind not in _BOOLEANS:
            raise LookupError(f"no page header has a field of type {kind}")
    return fields


def _unsigned(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 128:
        value, shift = value | (byte - 128) << shift, shift + 7
    return value | byte << shift


def _signed(stream: io.BytesIO) -> int:
    zigzag = _unsigned(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)
