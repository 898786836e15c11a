"""Shares the input out among tasks: large files are cut, small ones are packed together."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from mrfast.context import KB
from mrfast.io.compression import compression_of
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Format, Split
from mrfast.io.reading.spool import SpoolChunk

OPENING_COST = 8 * KB
_COMPRESSION_RATIO = 4


class Spooled(NamedTuple):
    """Whole, decoded records from a stream that the driver has read."""

    name: str
    chunk: SpoolChunk


InputSource = InputFile | Spooled
Piece = Split | Spooled


def weight(source: InputSource) -> int:
    """Roughly the work of reading it, in bytes."""
    if isinstance(source, Spooled):
        return source.chunk.size
    return (source.size or 0) * (_COMPRESSION_RATIO if compression_of(source.name) else 1)


class Share(NamedTuple):
    """One task's input: some sources, less the start of the first and the end of the last.

    The task makes the pieces, since for many small files that would hold the driver up.
    """

    sources: Sequence[InputSource]
    format: Format
    start: int = 0
    stop: int | None = None

    def pieces(self) -> Iterator[Piece]:
        for index, source in enumerate(self.sources, 1):
            if isinstance(source, Spooled):
                yield source
            elif self.format.can_split(source):
                stop = self.stop if index == len(self.sources) else None
                yield Split(source, self.start if index == 1 else 0, stop or source.size)
            else:
                yield Split(source)

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain tuples pickle several times as fast as named ones."""
        fields = list(map(type, self.sources)), list(map(tuple, self.sources))
        return _rebuilt, (*fields, self.format, self.start, self.stop)


def share_out(
    sources: Sequence[InputSource],
    weights: Sequence[int],
    format: Format,
    tasks: int,
    opening_cost: int = OPENING_COST,
) -> list[Share]:
    """Up to `tasks` shares of equal weight, which keep the input's order."""
    starts = list(accumulate((heft + opening_cost or 1 for heft in weights), initial=0))

    def boundary(cut: int) -> tuple[int, int]:
        """A source, and an offset in it."""
        index = bisect_right(starts, cut) - 1
        source, offset = sources[index], cut - starts[index]
        divides = isinstance(source, InputFile) and format.can_split(source)
        if offset and not (divides and offset < weights[index]):
            return index + 1, 0
        return index, offset

    tasks = min(tasks, total := starts[-1])
    bounds = {(len(sources), 0), *(boundary(total * index // tasks) for index in range(tasks))}
    return [
        Share(sources[first : last + bool(stop)], format, start, stop or None)
        for (first, start), (last, stop) in pairwise(sorted(bounds))
    ] or [Share([], format)]


def windows(share: Share, count: int, width: int) -> list[Split]:
    """About `count` evenly spaced stretches of files that can be split, for sampling."""
    splits = (piece for piece in share.pieces() if isinstance(piece, Split))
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


def _rebuilt(kinds: list[Any], fields: list[tuple[Any, ...]], *rest: Any) -> Share:
    return Share([kind(*row) for kind, row in zip(kinds, fields, strict=True)], *rest)
