"""Runs a Frame's plan for its record batches."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from mrfast.context import Segment
from mrfast.kernels.buffer import Buffer
from mrfast.plan import sinks
from mrfast.plan.frames.streams import record_batches
from mrfast.plan.nodes import Node
from mrfast.plan.planner import plan
from mrfast.plan.storing import summaries
from mrfast.plan.streams import Stream
from mrfast.runtime.engine import current_engine
from mrfast.shuffle.frames.batches import resized


def batches(node: Node, action: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Runs the whole job, then reads its stored result a segment at a time."""
    engine = current_engine()
    with engine.job(action) as scheduler:
        flow = plan(node, scheduler, engine.cache)
        stage = flow.stage(action, partial(sinks.store_rendered, _messages), holders=1)
        summaries(scheduler, stage)
        segments = engine.read(scheduler, stage, partial(_load, schema))
    return (batch for segment in segments for batch in segment)


def _messages(stream: Stream) -> Iterator[pa.Buffer]:
    return (batch.serialize() for batch in resized(record_batches(stream)) if len(batch))


def _load(schema: pa.Schema, segment: Segment) -> list[pa.RecordBatch]:
    """The batches are views of the bytes that are read."""
    content = Buffer(capacity=segment.extent.size)
    segment.read(0, segment.extent.size, content)
    messages = pa.ipc.MessageReader.open_stream(pa.py_buffer(content))
    return [pa.ipc.read_record_batch(message, schema) for message in messages]
