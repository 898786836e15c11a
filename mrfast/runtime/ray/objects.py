"""The block store of a cluster: Ray objects, read in place from the node's shared memory.

Every object is a list of excerpts. A task's own object has one excerpt, which is a whole segment.
A merge's object has many, each a segment cut down to the buckets that some reduce tasks read.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pickle import PickleBuffer
from typing import Any, NamedTuple

import ray
from ray.exceptions import ObjectLostError

from mrfast.context import Extent, Inputs, StoredBlock, TaskMetrics
from mrfast.errors import BlockLostError
from mrfast.kernels.memory.buffer import Buffer
from mrfast.runtime.lineage import extend_fingerprint
from mrfast.runtime.local.store import FileExtent, Slot, SlotStore
from mrfast.shuffle.segments import SegmentSlice


class Shard(NamedTuple):
    """The driver's handle on one object, which lives as long as some process holds its `ref`."""

    ref: Any
    size: int
    node: str
    producer: tuple[int, int]
    """The stage and task to run again if it is lost: for a merge's piece, one of its sources."""
    position: int | None
    """Which segment of the producer's block it is, or None for a merge's piece."""
    excerpts: int = 1


Feed = Mapping[int, Sequence[Shard]]
"""The objects that one task may read, by stage."""


class Excerpt(NamedTuple):
    """A segment, or some buckets of one, with the task and the position that it came from."""

    task: int
    position: int
    content: Any
    new_index: bytes = b""
    """If the segment has been cut down, its index. `content` then holds only rows."""

    @property
    def size(self) -> int:
        return len(self.new_index) + len(memoryview(self.content))

    def view(self, start: int, stop: int) -> memoryview:
        """Returns a range of the bytes. It must lie in the index or in the rows, not in both."""
        if start < (shift := len(self.new_index)):
            return memoryview(self.new_index)[start:stop]
        return memoryview(self.content)[start - shift : stop - shift]

    def cut(self, part: SegmentSlice) -> Excerpt:
        """Returns a part of it. No row is copied until Ray makes the new object."""
        rows = PickleBuffer(self.view(part.start, part.stop))
        return Excerpt(self.task, self.position, rows, part.new_index)


class InputPlace(NamedTuple):
    """The extent of one excerpt among a task's inputs."""

    size: int
    shard: int
    excerpt: int


@dataclass
class PendingExtent:
    """The extent of something that the running task has stored."""

    size: int
    content: Buffer | FileExtent


class ObjectStore:
    """One task's access to the store.

    What it writes becomes objects only once it has succeeded. Until then that is held in memory,
    up to `room` bytes, and the rest on the node's disk. Up to `room` bytes of input stay mapped.
    """

    def __init__(self, feed: Feed, node: str, room: int, temp_dir: str) -> None:
        self._shards = [shard for shards in feed.values() for shard in shards]
        self._stages = list(feed)
        self._node, self._room, self._temp_dir, self.metrics = node, room, temp_dir, TaskMetrics()
        self._mapped: dict[int, list[Excerpt]] = {}
        self._counted: set[int] = set()
        self._held = self.fingerprint = 0
        self._slot: Slot | None = None

    def inputs(self) -> Inputs:
        """Lists the input segments in their original order, however merges have mixed them."""
        found: list[tuple[int, int, int, InputPlace]] = []
        for at, shard in enumerate(self._shards):
            stage, task = shard.producer
            if shard.position is not None:
                found.append((stage, task, shard.position, InputPlace(shard.size, at, 0)))
                continue
            for number, excerpt in enumerate(self._object(at)):
                found.append((stage, *excerpt[:2], InputPlace(excerpt.size, at, number)))
        # A task that stored nothing for us has no shard, and must read as an empty block.
        inputs = {stage: defaultdict[int, StoredBlock](list) for stage in self._stages}
        for stage, task, _, place in sorted(found):
            inputs[stage][task].append(place)
        return inputs

    def excerpt(self, place: Any) -> Excerpt:
        """Returns the input that an InputPlace stands for, fetching its object if need be."""
        return self._object(place.shard)[place.excerpt]  # type: ignore[no-any-return]

    def read(self, extent: Any, start: int, stop: int, into: Buffer) -> None:
        if isinstance(extent, InputPlace):
            into.extend(self.excerpt(extent).view(start, stop))
        else:
            self._disk.read(extent, start, stop, into)

    def write(self, data: Buffer, *, scratch: bool = False) -> Extent:
        if not scratch:
            self.fingerprint = extend_fingerprint(self.fingerprint, data)
        if not scratch and self._held + len(data) <= self._room:
            self._held += len(data)
            return PendingExtent(len(data), data)
        if self._slot is None:
            self._slot = Slot.create(0, self._temp_dir, portable=False)
            self._disk = SlotStore(self._slot, self.metrics)
        extent = self._disk.write(data, scratch=True)
        return extent if scratch else PendingExtent(len(data), extent)

    hand_over = write

    def free(self, extents: Sequence[Any]) -> None:
        if self._slot:
            self._disk.free(extents)

    def release(self, held: Any, task: int, position: int) -> Excerpt:
        """Turns something that the task wrote into an excerpt, and lets go of its memory."""
        content, held.content = held.content, None
        if isinstance(content, FileExtent):
            self._disk.read(content, 0, held.size, content := Buffer(capacity=held.size))
        return Excerpt(task, position, PickleBuffer(content))

    def close(self) -> None:
        """Unmaps the inputs and deletes the task's files."""
        self._shards, self._mapped = [], {}
        if slot := self._slot:
            self._disk.close()
            self._slot = None
            for file in slot.files:
                os.close(file.fd)

    def _object(self, at: int) -> list[Excerpt]:
        if at not in self._mapped:
            self._map_from(at)
        return self._mapped[at]

    def _map_from(self, first: int) -> None:
        """Fetches as many objects as fit in `room` at once, so that the transfers overlap."""
        stop, nbytes = first + 1, self._shards[first].size
        while (
            stop < len(self._shards) and (nbytes := nbytes + self._shards[stop].size) <= self._room
        ):
            stop += 1
        self._mapped = {}
        self._mapped = dict(enumerate(fetch(self._shards[first:stop]), first))
        for at in self._mapped.keys() - self._counted:
            if (shard := self._shards[at]).node == self._node:
                self.metrics.local_bytes += shard.size
            else:
                self.metrics.remote_bytes += shard.size
        self._counted.update(self._mapped)


def fetch(shards: Sequence[Shard]) -> list[list[Excerpt]]:
    """Returns the contents of these objects, or raises BlockLostError."""
    try:
        return [excerpts for excerpts, _padding in ray.get([shard.ref for shard in shards])]
    except ObjectLostError as error:
        lost = next((s for s in shards if s.ref.hex() == error.object_ref_hex), shards[0])
        reason = f"Ray has lost a block ({type(error).__name__})"
        raise BlockLostError(reason, lost.producer) from None
