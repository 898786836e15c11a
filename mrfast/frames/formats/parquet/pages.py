"""Finds how large the strings and lists of a Parquet column chunk can be, without decoding it.

The footer gives only totals. They hide a long string that a dictionary repeats many times, and a
run of long strings or lists among short ones. These show in the chunk's pages.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mrfast.context import KB
from mrfast.frames.formats.parquet.page_reader import DamagedPageError, Page, PageReader
from mrfast.frames.formats.parquet.page_values import longest_value, row_runs
from mrfast.kernels.memory.buffer import Buffer

_READ_AHEAD = 16 * KB
_RUN_BYTES = 256 * KB
_DICTIONARY_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}


class PageRun(NamedTuple):
    """So many consecutive values, which take at most `width` bytes each once decoded."""

    length: int
    width: int


def has_dictionary(chunk: Any) -> bool:
    """Whether a column chunk is dictionary-encoded, in part or whole."""
    # Older writers leave the dictionary's offset out of the footer.
    return chunk.has_dictionary_page or not _DICTIONARY_ENCODINGS.isdisjoint(chunk.encodings)


def dictionary_width(source: Any, chunk: Any, harmless_bytes: int) -> int:
    """The size of the longest entry of the chunk's dictionary.

    It is 0 if there is none, or if its entries repeat too little to decode to `harmless_bytes`.
    """
    reader = PageReader(source, chunk, _READ_AHEAD)
    page = next(_pages(reader, chunk), None) if has_dictionary(chunk) else None
    if page is None or not page.is_dictionary:
        return 0
    most_uses = chunk.num_values - page.value_count + 1
    if 0 < most_uses * page.size <= harmless_bytes:
        return 0
    return page.size if (content := _content(reader, page)) is None else longest_value(content)


def page_runs(source: Any, chunk: Any, coded_width: int) -> list[PageRun]:
    """A run for each page, where values from the dictionary count as `coded_width` bytes."""
    runs = [
        PageRun(page.value_count, page.size // page.value_count + coded_width * page.is_coded)
        for page in _pages(PageReader(source, chunk, _READ_AHEAD), chunk)
        if not page.is_dictionary and page.value_count > 0
    ]
    unseen = chunk.num_values - sum(run.length for run in runs)
    mean_width = chunk.total_uncompressed_size // max(1, chunk.num_values)
    return [*runs, PageRun(unseen, mean_width + coded_width)] if unseen > 0 else runs


def list_runs(source: Any, chunk: Any, depth: int, width: int) -> list[PageRun]:
    """Runs of rows, for lists that are nested `depth` deep and have items of `width` bytes.

    It stops at a page that cannot be decompressed.
    """
    reader, counts = PageReader(source, chunk, _READ_AHEAD), [(0, 0)]
    for page in (page for page in _pages(reader, chunk) if not page.is_dictionary):
        if page.is_version_2:
            source.seek(page.start)
            levels = source.read(page.repetition_bytes)
        elif (content := _content(reader, page)) is not None:
            levels = memoryview(content)[4:]
        else:
            break
        for rows, items in row_runs(
            levels, depth.bit_length(), page.value_count, _RUN_BYTES // width
        ):
            # A row may go on from one page to the next.
            counts.append((rows, items) if rows else (counts[-1][0], counts.pop()[1] + items))
    return [PageRun(rows, items * width // rows) for rows, items in counts if rows]


def _content(reader: PageReader, page: Page) -> Buffer | None:
    content = Buffer()
    try:
        reader.append_content(page, content)
    except DamagedPageError:
        return None  # Hadoop frames LZ4 in its own way. If it is damage, the reader says so.
    return content


def _pages(reader: PageReader, chunk: Any) -> Iterator[Page]:
    """Stops at a header that cannot be parsed, and leaves it to the reader to report damage."""
    with suppress(DamagedPageError):
        while (page := reader.next_page()) and page.size <= chunk.total_uncompressed_size:
            yield page
