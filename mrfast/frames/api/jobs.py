"""Runs a Frame's plan for its record batches."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa

from mrfast.context import Segment, task
from mrfast.frames.kernels.arrow_codec import serialized
from mrfast.frames.operators.batches import resized
from mrfast.frames.relations.streams import record_batches
from mrfast.plan.nodes import Node
from mrfast.plan.planner import plan, prepare
from mrfast.plan.storing import summaries
from mrfast.plan.streams import Stream
from mrfast.runtime.engine import current_engine
from mrfast.runtime.local.handover import Handed
from mrfast.shuffle.fetch import fetch_content


def batches(node: Node, action: str, *, kept: bool) -> Iterator[pa.RecordBatch]:
    """Runs a job, and returns its batches.

    `kept` says that the caller will hold them all. Otherwise they are fetched a few at a time.
    """
    engine = current_engine()
    prepare(node, engine.cache)
    with engine.job(action) as scheduler:
        scheduler.report.add_inputs(node)
        stage = plan(node, scheduler, engine.cache).stage(action, partial(_store, kept))
        summaries(scheduler, stage)
        return chain.from_iterable(engine.read(scheduler, stage, _load))


def _store(kept: bool, stream: Stream) -> None:
    context = task()
    write = context.store.hand_over if kept else context.store.write
    for batch in filter(len, resized(record_batches(stream))):
        context.block.append(write(serialized(batch)))
        context.metrics.records_out += len(batch)
        context.metrics.bytes_out += context.block[-1].size


def _load(segment: Segment) -> pa.RecordBatchReader:
    if isinstance(segment.extent, Handed):
        return pa.ipc.open_stream(pa.py_buffer(segment.extent.content))
    # A Buffer's size is rounded up, which would be waste in a batch that the reader may keep.
    content = pa.allocate_buffer(segment.extent.size)
    pa.FixedSizeBufferWriter(content).write(fetch_content(segment))
    return pa.ipc.open_stream(content)
