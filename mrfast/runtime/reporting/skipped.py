"""Carries the records that a Job skips from its tasks to the report, in bounded memory.

A task collects them as JSON lines, which spill to scratch space. They travel to the driver as
extra extents at the end of the task's block, and the driver moves them to a file of its own.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from mrfast.context import MB, BlockReader, Extent, SkippedRecord, Skips, TaskContext
from mrfast.io.reading.spool import Spool, SpoolChunk
from mrfast.kernels.memory.buffer import Buffer

_HELD_BYTES = 1 * MB


def skipped_entry(skipped: SkippedRecord) -> dict[str, Any]:
    """Returns the fields that are saved in `_SKIPPED.jsonl` and by `Report.to_dict`."""
    return {name: value for name, value in skipped._asdict().items() if name != "limit"}


def save_skipped(context: TaskContext, skipped: SkippedRecord) -> int:
    """Saves a record in the running task. Returns how many its step has skipped in this task."""
    context.skipped_lines += f"{json.dumps(skipped_entry(skipped))}\n".encode()
    if len(context.skipped_lines) >= context.batch_bytes:
        spilled = context.store.write(Buffer(context.skipped_lines), scratch=True)
        context.skipped_spills.append(spilled)
        context.skipped_lines.clear()
    steps = context.effects.skipped
    count = steps[skipped.step].records + 1 if skipped.step in steps else 1
    steps[skipped.step] = Skips(count, skipped)
    return count


def store_skipped(context: TaskContext) -> list[Extent]:
    """Stores a finished task's skipped records where the driver can read them."""
    extents = list(map(context.store.write, _read(context.store, context.skipped_spills)))
    if context.skipped_lines:
        extents.append(context.store.write(Buffer(context.skipped_lines)))
    return extents


class SkippedRecords(Sequence[SkippedRecord]):
    """A job's skipped records, in order of stage and task. They are read from a file on demand."""

    def __init__(self) -> None:
        self._spool: Spool | None = None
        self._chunks: dict[tuple[int, int], list[SpoolChunk]] = {}
        self._counts = Counter[str]()
        self._limits: dict[str, int] = {}
        self._taken_over = 0

    def receive(
        self, producer: tuple[int, int], store: BlockReader, extents: Sequence[Extent], folder: str
    ) -> None:
        """Copies one task's records from the block store. Past 1 MB, they spill to `folder`."""
        self._spool = self._spool or Spool(folder, _HELD_BYTES)
        self._chunks[producer] = list(map(self._spool.add, _read(store, extents)))

    def take_over(self, pieces: Iterable[bytes], folder: str) -> None:
        """Adds the lines that a checkpoint's job saved. They count toward no limit of this job."""
        self._spool = self._spool or Spool(folder, _HELD_BYTES)
        for piece in pieces:
            self._chunks.setdefault((-1, 0), []).append(self._spool.add(Buffer(piece)))
            self._taken_over += piece.count(b"\n")

    def credit(self, skips: Mapping[str, Skips]) -> None:
        """Counts one task's records. Raises if a step has now skipped more than it may."""
        for step, (count, last) in skips.items():
            self._counts[step] += count
            self._limits[step] = last.limit
            if self._counts[step] > last.limit:
                raise last.one_too_many()

    def json_lines(self) -> Iterator[bytes]:
        """Yields the content of `_SKIPPED.jsonl`, some whole lines at a time."""
        for producer in sorted(self._chunks):
            yield from map(bytes, self._chunks[producer])

    def __len__(self) -> int:
        return self._counts.total() + self._taken_over

    def __iter__(self) -> Iterator[SkippedRecord]:
        for lines in self.json_lines():
            for entry in map(json.loads, lines.splitlines()):
                yield SkippedRecord(limit=self._limits.get(entry["step"], 0), **entry)

    def __getitem__(self, index: Any) -> Any:
        """Reads from the start, so it takes time in proportion to the index."""
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            return list(islice(self, start, stop, step)) if step > 0 else list(self)[index]
        return next(islice(self, range(len(self))[index], None))

    def __reversed__(self) -> Iterator[SkippedRecord]:
        return reversed(list(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | SkippedRecords) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _read(store: BlockReader, extents: Iterable[Extent]) -> Iterator[Buffer]:
    for extent in extents:
        store.read(extent, 0, extent.size, content := Buffer(capacity=extent.size))
        yield content
