"""Shares the input out among tasks: large files are cut, small ones are packed together."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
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
    sources: Sequence[InputFile | Spooled],
    format: Format,
    tasks: int,
    opening_cost: int = OPENING_COST,
) -> list[list[Piece]]:
    """Up to `tasks` lists of equal weight, which keep the input's order."""
    weights = [max(1, weight(source) + opening_cost) for source in sources]
    total = sum(weights)
    tasks = min(tasks, total)
    cuts = [total * index // tasks for index in range(1, tasks)]
    shares: dict[int, list[Piece]] = {}
    position = 0
    for source, heft in zip(sources, weights, strict=True):
        first, last = bisect_right(cuts, position), bisect_left(cuts, position + weight(source))
        pieces = _pieces(source, format, [cut - position for cut in cuts[first:last]])
        for share, piece in enumerate(pieces, first):
            shares.setdefault(share, []).append(piece)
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


def _pieces(source: InputFile | Spooled, format: Format, cuts: list[int]) -> list[Piece]:
    if isinstance(source, Spooled):
        return [source]
    if source.size is None or not format.can_split(source):
        return [Split(source)]
    return [Split(source, start, stop) for start, stop in pairwise([0, *cuts, source.size])]
