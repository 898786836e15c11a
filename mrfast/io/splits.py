"""Shares the input out among tasks: large files are cut, small ones are packed together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mrfast.context import KB
from mrfast.io.compression import compression_of
from mrfast.io.listing import InputFile
from mrfast.io.reading import Format, Split
from mrfast.io.spool import Chunk

OPENING_COST = 8 * KB
_COMPRESSION_RATIO = 4


class Spooled(NamedTuple):
    """Whole, decoded records from a stream that the driver has read."""

    name: str
    chunk: Chunk


Piece = Split | Spooled


def weight(source: InputFile | Spooled) -> int:
    """Roughly the work of reading it, in bytes."""
    if isinstance(source, Spooled):
        return source.chunk.size
    ratio = _COMPRESSION_RATIO if compression_of(source.name) else 1
    return (source.size or 0) * ratio


def share_out(
    sources: Sequence[InputFile | Spooled], format: Format, tasks: int
) -> list[list[Piece]]:
    """About `tasks` lists of equal weight, which keep the input's order."""
    weights = [weight(source) + OPENING_COST for source in sources]
    share = max(1, -(-sum(weights) // tasks))
    shares: dict[int, list[Piece]] = {}
    position = 0
    for source, heft in zip(sources, weights, strict=True):
        for offset, piece in _pieces(source, format, -position % share or share, share):
            shares.setdefault((position + offset) // share, []).append(piece)
        position += heft
    return list(shares.values()) or [[]]


def windows(splits: Sequence[Split], count: int, width: int) -> list[Split]:
    """About `count` evenly spaced stretches of files that can be split, for sampling."""
    ranges = [(file, start, stop or start) for file, start, stop in splits]
    spacing = max(width, sum(stop - start for _, start, stop in ranges) // count)
    chosen: list[Split] = []
    due = spacing // 2
    for file, start, stop in ranges:
        chosen += [
            Split(file, at, min(at + width, stop)) for at in range(start + due, stop, spacing)
        ]
        due = (due - (stop - start)) % spacing
    return chosen


def _pieces(
    source: InputFile | Spooled, format: Format, first: int, share: int
) -> Iterator[tuple[int, Piece]]:
    if isinstance(source, Spooled):
        yield 0, source
    elif source.size is None or not format.can_split(source):
        yield 0, Split(source)
    else:
        starts = [0, *range(first, source.size, share)]
        for start, stop in zip(starts, [*starts[1:], source.size], strict=True):
            yield start, Split(source, start, stop)
