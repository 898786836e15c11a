"""Finds how large the strings and lists of a Parquet column chunk can be, without decoding it.

The footer gives only totals. They hide a long string that a dictionary repeats many times, and a
run of long strings or lists among short ones. These show in the chunk's pages, which pyarrow does
not expose, so their headers are parsed here. A header is a struct in Thrift's compact protocol.
"""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from mrfast.context import KB
from mrfast.frames.formats.parquet.page_values import longest_value, row_runs

_HEADER_BYTES = 16 * KB
_RUN_BYTES = 256 * KB
_CODECS = {"SNAPPY": "snappy", "GZIP": "gzip", "ZSTD": "zstd", "BROTLI": "brotli"}
_DICTIONARY_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}

# Thrift's types, and the numbers of the fields of Parquet's PageHeader.
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_VALUE_COUNT, _ENCODING, _ENCODING_V2, _LEVEL_BYTES_V2 = 1, 2, 4, 6
_CODED = (2, 8)  # the numbers of the two dictionary encodings


class PageRun(NamedTuple):
    """So many consecutive values, which take at most `width` bytes each once decoded."""

    length: int
    width: int


class _Page(NamedTuple):
    is_dictionary: bool
    is_coded: bool
    value_count: int
    size: int
    start: int
    stored_size: int
    level_bytes: int | None
    """The size of the repetition levels, if they stand uncompressed at its start."""


def has_dictionary(chunk: Any) -> bool:
    """Whether a column chunk is dictionary-encoded, in part or whole."""
    # Older writers leave the dictionary's offset out of the footer.
    return chunk.has_dictionary_page or not _DICTIONARY_ENCODINGS.isdisjoint(chunk.encodings)


def dictionary_width(source: Any, chunk: Any, harmless_bytes: int) -> int:
    """The size of the longest entry of the chunk's dictionary.

    It is 0 if there is none, or if its entries repeat too little to decode to `harmless_bytes`.
    """
    page = next(_pages(source, chunk), None) if has_dictionary(chunk) else None
    if page is None or not page.is_dictionary:
        return 0
    most_uses = chunk.num_values - page.value_count + 1
    if 0 < most_uses * page.size <= harmless_bytes:
        return 0
    return _longest_entry(source, page, chunk.compression)


def page_runs(source: Any, chunk: Any, coded_width: int) -> list[PageRun]:
    """A run for each page, where values from the dictionary count as `coded_width` bytes."""
    runs = [
        PageRun(page.value_count, page.size // page.value_count + coded_width * page.is_coded)
        for page in _pages(source, chunk)
        if not page.is_dictionary and page.value_count > 0
    ]
    unseen = chunk.num_values - sum(run.length for run in runs)
    mean_width = chunk.total_uncompressed_size // max(1, chunk.num_values)
    return [*runs, PageRun(unseen, mean_width + coded_width)] if unseen > 0 else runs


def list_runs(source: Any, chunk: Any, depth: int, width: int) -> list[PageRun]:
    """Runs of rows, for lists that are nested `depth` deep and have items of `width` bytes.

    It stops at a page that cannot be decompressed.
    """
    counts = [(0, 0)]
    for page in (page for page in _pages(source, chunk) if not page.is_dictionary):
        if page.level_bytes is not None:
            source.seek(page.start)
            levels = source.read(min(page.level_bytes, page.stored_size))
        elif (content := _content(source, page, chunk.compression)) is not None:
            levels = memoryview(content)[4:]
        else:
            break
        for rows, items in row_runs(
            levels, depth.bit_length(), page.value_count, _RUN_BYTES // width
        ):
            # A row may go on from one page to the next.
            counts.append((rows, items) if rows else (counts[-1][0], counts.pop()[1] + items))
    return [PageRun(rows, items * width // rows) for rows, items in counts if rows]


def _longest_entry(source: Any, page: _Page, compression: str) -> int:
    content = _content(source, page, compression)
    return page.size if content is None else longest_value(content)


def _content(source: Any, page: _Page, compression: str) -> Any:
    source.seek(page.start)
    stored = source.read(page.stored_size)
    if compression == "UNCOMPRESSED":
        return stored
    try:
        return pa.decompress(stored, page.size, _CODECS.get(compression, "lz4_raw"))
    except OSError:
        return None  # Hadoop frames LZ4 in its own way. If it is damage, the reader says so.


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
            is_coded = details[_ENCODING_V2 if _DATA_V2 in header else _ENCODING] in _CODED
            at += stream.tell()
            if not (0 <= size <= chunk.total_uncompressed_size and 0 <= stored <= end - at):
                return
        except (LookupError, TypeError, OverflowError, RecursionError):
            return
        level_bytes = details.get(_LEVEL_BYTES_V2) if _DATA_V2 in header else None
        yield _Page(_DICTIONARY in header, is_coded, count, size, at, stored, level_bytes)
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
