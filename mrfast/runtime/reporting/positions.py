"""How far a running task has come, for the progress display."""

from collections.abc import Iterator
from typing import NamedTuple

from mrfast.context import Dependency, Inputs, TaskContext
from mrfast.io.reading.records import Split
from mrfast.io.reading.splits import Share, Spooled, weight
from mrfast.plan.shuffles.exchange import BucketRange
from mrfast.plan.sources import ChunkRange
from mrfast.plan.stages import Part
from mrfast.shuffle.scatter import ROW_OVERHEAD

# A task that has read all its input may still have much to do.
_MOST_BEFORE_END = 0.95


class Position(NamedTuple):
    """The input that a task is done with, and what it says that it is doing."""

    records: int
    nbytes: int
    status: str


class Odometer:
    """Measures a task's position. It is read now and then from another thread.

    Input is read in batches, and one batch can be hours of work for a slow function. So the records
    of the latest batches count only as the interpreter takes them.
    """

    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._read = self._interpreted = 0
        self._done_before = self._interpreted_before = 0

    def __call__(self) -> Position:
        metrics = self._context.metrics
        read, interpreted = metrics.records_in, metrics.interpreted_records
        if read != self._read:
            self._done_before, self._interpreted_before = self._read, self._interpreted
        self._read, self._interpreted = read, interpreted
        done = read
        if interpreted:
            done = min(read, self._done_before + interpreted - self._interpreted_before)
        return Position(done, metrics.bytes_in * done // max(1, read), self._context.status)


def share_done(position: Position, part: Part, inputs: Inputs) -> float | None:
    """Estimates how much of a task is done, from 0 to 1. None if its size is not known."""
    sizes = list(_sizes(part.input, inputs))
    done = {
        "records": position.records,
        "bytes": position.nbytes,
        "weight": position.nbytes + ROW_OVERHEAD * position.records,
    }
    if len({unit for unit, _ in sizes}) != 1:
        return None
    return min(_MOST_BEFORE_END, done[sizes[0][0]] / max(1, sum(size for _, size in sizes)))


def _sizes(input: object, inputs: Inputs) -> Iterator[tuple[str, int]]:
    """Yields a unit and an amount for each thing that a task reads."""
    match input:
        case range():
            yield "records", len(input)
        case ChunkRange():
            yield "records", input.size
        case Spooled():
            yield "bytes", weight(input)
        case Split(file, start, stop):
            yield "bytes", weight(file) if stop is None else stop - start
        case BucketRange():
            yield "weight", sum(input.weights)
        case Dependency(stage, task) if task is not None:
            yield "bytes", sum(extent.size for extent in inputs[stage][task])
        case Part():
            yield from _sizes(input.input, inputs)
        case list() | tuple():
            for item in input.pieces() if isinstance(input, Share) else input:
                yield from _sizes(item, inputs)
