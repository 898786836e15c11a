"""Divides the input among tasks: large files are split, and small ones are packed together."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from mrfast.context import KB
from mrfast.io.compression import compression_of
from mrfast.io.filesystems.remote_path import Remote
from mrfast.io.reading.listing import InputFile
from mrfast.io.reading.records import Format, Split
from mrfast.io.reading.spool import SpoolChunk

OPENING_COST = 8 * KB
_COMPRESSION_RATIO = 4
_FEWEST_REMOTE_WINDOWS = 8


class Spooled(NamedTuple):
    """Whole, decoded records from a stream that the driver has read."""

    name: str
    chunk: SpoolChunk


InputSource = InputFile | Spooled
Piece = Split | Spooled


def weight(source: InputSource) -> int:
    """Estimates the work of reading a source, in uncompressed bytes."""
    if isinstance(source, Spooled):
        return source.chunk.size
    return (source.size or 0) * (_COMPRESSION_RATIO if compression_of(source.name) else 1)


class Share(NamedTuple):
    """One task's input: consecutive sources, from `start` in the first to `stop` in the last.

    The task turns them into splits itself, which for many small files would slow the driver down.
    """

    sources: Sequence[InputSource]
    format: Format
    start: int = 0
    stop: int | None = None

    def pieces(self) -> Iterator[Piece]:
        """Yields what the task reads, in order."""
        for index, source in enumerate(self.sources, 1):
            if isinstance(source, Spooled):
                yield source
            elif self.format.can_split(source):
                stop = self.stop if index == len(self.sources) else None
                yield Split(source, self.start if index == 1 else 0, stop or source.size)
            else:
                yield Split(source)


def share_out(
    sources: Sequence[InputSource],
    weights: Sequence[int],
    format: Format,
    tasks: int,
    opening_cost: int = OPENING_COST,
) -> list[Share]:
    """Divides the sources, in order, into at most `tasks` shares of about equal weight."""
    starts = list(accumulate((size + opening_cost or 1 for size in weights), initial=0))

    def boundary(cut: int) -> tuple[int, int]:
        """Returns the source index and the offset of the first possible cut from `cut` on."""
        index = bisect_right(starts, cut) - 1
        source, offset = sources[index], cut - starts[index]
        divides = isinstance(source, InputFile) and format.can_split(source)
        if divides and isinstance(source, InputFile) and source.block_size:
            # A cut moves to the edge of an HDFS block, if that is less than half a share away.
            edge = min(round(offset / source.block_size) * source.block_size, weights[index])
            offset = edge if 2 * tasks * abs(edge - offset) < total else offset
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
    """Returns about `count` evenly spaced ranges of a share's splittable files, for sampling."""
    splits = (piece for piece in share.pieces() if isinstance(piece, Split))
    ranges = [(file, start, stop or start) for file, start, stop in splits]
    if ranges and isinstance(ranges[0][0].location, Remote):  # There each costs several requests.
        fewer = max(min(count, _FEWEST_REMOTE_WINDOWS), count // 8)
        count, width = fewer, width * count // fewer
    spacing = max(width, sum(stop - start for _, start, stop in ranges) // count)
    chosen: list[Split] = []
    due = spacing // 2
    for file, start, stop in ranges:
        chosen += [
            Split(file, at, min(at + width, stop)) for at in range(start + due, stop, spacing)
        ]
        due = (due - (stop - start)) % spacing
    return chosen
