"""What runs in Ray's worker processes."""

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import ray

from mrfast.context import KB, TaskContext, task
from mrfast.runtime import machine
from mrfast.runtime.ray.driver_environment import DriverEnvironment, Host
from mrfast.runtime.ray.objects import Excerpt, Feed, ObjectStore
from mrfast.runtime.tasks import StageSetup, Success, diagnose
from mrfast.runtime.worker import Worker, pickled_reply
from mrfast.shuffle.segments import slices

# Ray sends a smaller result to its owner, the driver, instead of leaving it in the node's store.
_INLINE_BYTES = 100 * KB


class LaunchMessage(NamedTuple):
    """What all the tasks of a launch are told."""

    environment: DriverEnvironment
    setup: StageSetup
    broadcasts: dict[int, Any]
    """A Ray object for each broadcast value that is still in use."""
    room: int
    temp_dir: str


class MergedExtent(NamedTuple):
    """The extent of one piece of a merge's output."""

    size: int
    excerpts: list[Excerpt]


def execute(
    launch: LaunchMessage, code: bytes, part: bytes, feed: Feed, node: str, index: int, attempt: int
) -> Iterator[Any]:
    """Runs one attempt. Yields None as it starts, then its block's objects, then a pickled Reply.

    The reply's details are the bytes and the excerpts in each object. Yielded objects belong to the
    driver, and so outlive this process. Once a task has used up its share of the driver's memory,
    its small objects are padded, to keep them on the node.
    """
    yield None
    temp_dir = launch.temp_dir if os.path.isdir(launch.temp_dir) else _temp_dir()
    store = ObjectStore(feed, node, launch.room, temp_dir)
    context = launch.setup.context(index, attempt, store)

    def get_part() -> Any:
        _host().adopt(launch.environment)
        _worker().keep_broadcasts(launch.broadcasts, ray.get)
        context.inputs = store.inputs()
        return pickle.loads(part)

    sizes: list[tuple[int, int]] = []
    allowance = context.tuning.inline_bytes // context.task_count
    with closing(store):
        outcome = _worker().run(context, code, get_part)
        try:
            for content in _objects(store, context) if isinstance(outcome, Success) else ():
                size = sum(excerpt.size for excerpt in content)
                pads = size <= _INLINE_BYTES and (allowance := allowance - size) < 0
                yield content, bytes(_INLINE_BYTES + 1 - size if pads else 0)
                sizes.append((size, len(content)))
        except Exception as error:
            outcome = diagnose(error, None)
        context.block.clear()
    yield pickled_reply(outcome, sizes)


def merge(part: tuple[int, Sequence[range]]) -> None:
    """The merge task: gathers each range of buckets from all its inputs into one piece."""
    stage, lanes = part
    context = task()
    assert isinstance(context.store, ObjectStore)
    pieces: list[list[Excerpt]] = [[] for _ in lanes]
    for segment in context.segments(stage):
        excerpt = context.store.excerpt(segment.extent)
        for piece, rows in zip(pieces, slices(segment, lanes), strict=True):
            if rows:
                piece.append(excerpt.cut(rows))
    context.block += [MergedExtent(sum(e.size for e in piece), piece) for piece in pieces]
    context.metrics.bytes_in = context.metrics.local_bytes + context.metrics.remote_bytes
    context.metrics.bytes_out = sum(piece.size for piece in context.block)


def _objects(store: ObjectStore, context: TaskContext) -> Iterator[list[Excerpt]]:
    for position, extent in enumerate(context.block):
        if isinstance(extent, MergedExtent):
            yield extent.excerpts
        else:
            yield [store.release(extent, context.index, position)]


# Made once in each worker process.
_worker = cache(Worker)
_host = cache(Host)
_temp_dir = cache(machine.temp_dir)
