"""Runs a Frame's plan for its record batches."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, pairwise

import pyarrow as pa

from mrfast.context import KB, MB, Segment, task
from mrfast.kernels.arrow_codec import serialized
from mrfast.kernels.buffer import Buffer
from mrfast.kernels.vectors import touched_buffer
from mrfast.plan.frames.streams import record_batches
from mrfast.plan.nodes import Node
from mrfast.plan.planner import plan
from mrfast.plan.storing import summaries
from mrfast.plan.streams import Stream
from mrfast.runtime.engine import current_engine
from mrfast.shuffle.frames.batches import resized

_LARGEST_ARENA = 32 * MB - 1 * KB


def batches(node: Node, action: str) -> Iterator[pa.RecordBatch]:
    """Runs the whole job, then reads its stored result a little at a time."""
    engine, arena = current_engine(), _Arena()
    with engine.job(action) as scheduler:
        stage = plan(node, scheduler, engine.cache).stage(action, _store)
        summaries(scheduler, stage)
        loaded = engine.read(scheduler, stage, arena.load)
    return chain(chain.from_iterable(loaded), arena.rest())


def _store(stream: Stream) -> None:
    context = task()
    for batch in filter(len, resized(record_batches(stream))):
        context.block.append(context.store.write(serialized(batch)))
        context.tally.records_out += len(batch)
        context.tally.bytes_out += context.block[-1].size


class _Arena:
    """Results are views of buffers that grow to many huge pages, which are cheap to fault in."""

    def __init__(self) -> None:
        self._content, self._capacity, self._bounds = Buffer(), 0, [0]
        self._next: Future[Buffer] | None = None

    def load(self, segment: Segment) -> list[pa.RecordBatch]:
        """Returns earlier batches, if this segment leaves them no room."""
        size = segment.extent.size
        if self._bounds[-1] + size <= self._capacity:
            self._content.truncate(self._bounds[-1])
            segment.read(0, size, self._content)
            self._bounds.append(len(self._content))
            return []
        capacity = max(size, min(4 * self._capacity, _LARGEST_ARENA))
        content = self._largest() if capacity == _LARGEST_ARENA else Buffer(capacity=capacity)
        segment.read(0, size, content)
        earlier = list(self.rest())
        self._content, self._capacity, self._bounds = content, capacity, [0, size]
        return earlier

    def rest(self) -> Iterator[pa.RecordBatch]:
        content = pa.py_buffer(self._content)
        for start, stop in pairwise(self._bounds):
            yield from pa.ipc.open_stream(content[start:stop])

    def _largest(self) -> Buffer:
        """Faulting pages in takes as long as filling them, so a thread does it meanwhile."""
        content = self._next.result() if self._next else Buffer(capacity=_LARGEST_ARENA)
        helper = ThreadPoolExecutor(1)
        self._next = helper.submit(touched_buffer, _LARGEST_ARENA)
        helper.shutdown(wait=False)
        return content
