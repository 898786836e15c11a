"""What runs in Ray's worker processes."""

import gc
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import ray

from mrfast import shipping
from mrfast.context import KB, Effects, TaskContext, for_all_threads, task
from mrfast.runtime import machine
from mrfast.runtime.process import flush_standard_streams
from mrfast.runtime.ray.driver_environment import DriverEnvironment, Host
from mrfast.runtime.ray.objects import Excerpt, Feed, ObjectStore
from mrfast.runtime.tasks import Failure, StageSetup, Success, diagnose, run_attempt
from mrfast.shuffle.segments import slices

# Ray sends a smaller result to its owner, the driver, instead of leaving it in the node's store.
_INLINE_BYTES = 100 * KB


class LaunchMessage(NamedTuple):
    """What all the tasks of a launch are told."""

    program: DriverEnvironment
    setup: StageSetup
    broadcasts: dict[int, Any]
    """A Ray object for each broadcast value that is still in use."""
    room: int
    temp_dir: str | None


class RayReply(NamedTuple):
    outcome: Success | Failure
    sizes: list[tuple[int, int]]
    """The bytes and the excerpts in each object of the task's block."""
    peak_memory: int


class MergedExtent(NamedTuple):
    """The extent of what a merge gives out."""

    size: int
    excerpts: list[Excerpt]


def execute(
    launch_message: LaunchMessage,
    code: bytes,
    part: bytes,
    feed: Feed,
    node: str,
    index: int,
    attempt: int,
) -> Iterator[Any]:
    """Yields None as it starts, then the objects of its block, then a Reply.

    Yielded objects belong to the driver, and so outlive this process. Once a task has used up its
    share of the driver's memory, its small objects are padded, to keep them on the node.
    """
    yield None
    machine.reset_peak_memory()
    effects = Effects()
    temp_dir = (
        launch_message.temp_dir if os.path.isdir(launch_message.temp_dir or "") else _temp_dir()
    )
    store = ObjectStore(feed, node, launch_message.room, temp_dir or "", effects.metrics)
    context = launch_message.setup.context(index, attempt, store, effects)

    def work() -> Any:
        _process().prepare(launch_message)
        context.inputs = store.inputs()
        return shipping.unpack(code)(pickle.loads(part))

    sizes: list[tuple[int, int]] = []
    allowance = context.tuning.inline_bytes // launch_message.setup.task_count
    with closing(store):
        with for_all_threads(context):
            outcome = run_attempt(work, context)
        try:
            for content in _objects(store, context) if isinstance(outcome, Success) else ():
                size = sum(excerpt.size for excerpt in content)
                pads = size <= _INLINE_BYTES and (allowance := allowance - size) < 0
                yield content, bytes(_INLINE_BYTES + 1 - size if pads else 0)
                sizes.append((size, len(content)))
        except Exception as error:
            outcome = diagnose(error, None)
        context.block.clear()
    flush_standard_streams()
    reply = RayReply(outcome, sizes, machine.peak_memory())
    try:
        message = shipping.pickle_value(reply)
    except Exception as error:
        message = pickle.dumps(reply._replace(outcome=diagnose(error, None)))
    yield message


def merge(part: tuple[int, Sequence[range]]) -> None:
    """A task: for each range of buckets, one piece that has them from all the segments read."""
    stage, lanes = part
    context = task()
    assert isinstance(context.store, ObjectStore)
    pieces: list[list[Excerpt]] = [[] for _ in lanes]
    for segment in context.segments(stage):
        excerpt = context.store.excerpt(segment.extent)
        for piece, part in zip(pieces, slices(segment, lanes), strict=True):
            if part:
                piece.append(excerpt.cut(part))
    context.block += [MergedExtent(sum(e.size for e in piece), piece) for piece in pieces]
    context.metrics.bytes_in = context.metrics.local_bytes + context.metrics.remote_bytes
    context.metrics.bytes_out = sum(piece.size for piece in context.block)


def _objects(store: ObjectStore, context: TaskContext) -> Iterator[list[Excerpt]]:
    for position, extent in enumerate(context.block):
        if isinstance(extent, MergedExtent):
            yield extent.excerpts
        else:
            yield [store.release(extent, context.index, position)]


class _Process:
    """What a worker keeps from one task to the next."""

    def __init__(self) -> None:
        self._host = Host()
        self._broadcasts: dict[int, shipping.Broadcast[Any]] = {}
        # Records are short-lived and seldom cyclic; frequent collections would only rescan them.
        gc.freeze()
        gc.set_threshold(50_000)

    def prepare(self, launch_message: LaunchMessage) -> None:
        self._host.adopt(launch_message.program)
        self._broadcasts = {
            number: self._broadcasts.get(number) or shipping.Broadcast.of(number, ray.get(ref))
            for number, ref in launch_message.broadcasts.items()
        }


_process = cache(_Process)
_temp_dir = cache(machine.temp_dir)
