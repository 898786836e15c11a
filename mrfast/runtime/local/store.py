"""The block store of one machine.

Each slot, a place for one worker, appends to a memory file while its part of the budget lasts,
and to a disk file after that. The driver makes the files and every worker inherits them all, so
a dead worker loses no finished work. They have no names, so nothing outlives the processes.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mrfast.context import TaskMetrics
from mrfast.errors import BlockLostError, reporting_full_disk
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.hashing import page_checksums
from mrfast.kernels.memory.mmap import HUGE_PAGE, add_huge_page
from mrfast.kernels.memory.system import punch_hole
from mrfast.runtime.lineage import extend_fingerprint
from mrfast.runtime.local.handover import ALIGNMENT, Handed

PAGE = 4096
_HAS_MEMFD = hasattr(os, "memfd_create")


class FileExtent(NamedTuple):
    """A range of bytes in one of a slot's files."""

    fd: int
    offset: int
    size: int
    on_disk: bool
    """An extent on disk is followed by a checksum for each of its pages."""

    @property
    def footprint(self) -> int:
        return _footprint(self.size, self.on_disk)


@dataclass
class SlotFile:
    """One file of a slot, and which parts of it are in use."""

    fd: int
    end: int = 0
    live: int = 0
    """The bytes in extents that have not been freed."""
    gaps: list[tuple[int, int]] = field(default_factory=list)
    """The offsets and sizes of freed ranges whose space the system could not take back."""

    def allocate(self, size: int) -> int:
        """Returns the offset of `size` free bytes: in the first gap that fits, or at the end."""
        # Counted first: a finalizer that frees scratch may run at any point, and must not trim.
        self.live += size
        for index, (offset, room) in enumerate(self.gaps):
            if room == size:
                del self.gaps[index]
                return offset
            if room > size:
                self.gaps[index] = offset + size, room - size
                return offset
        self.end += size
        return self.end - size

    def join_gaps(self) -> None:
        """Merges neighbouring gaps, and cuts off the last one if it ends the file."""
        self.gaps = _joined(self.gaps)
        if self.gaps and sum(self.gaps[-1]) == self.end:
            self.end = self.gaps.pop()[0]
            self.trim()

    def trim(self) -> None:
        """Drops what lies past the end, such as a dead attempt's output."""
        if not self.live:
            self.end, self.gaps = 0, []
        os.ftruncate(self.fd, self.end)


@dataclass
class Slot:
    """The two files to which one worker writes.

    A copy of this record is sent with each task, and comes back updated if the task succeeds.
    """

    memory: SlotFile
    disk: SlotFile
    quota: int
    temp_dir: str
    portable: bool

    @classmethod
    def create(cls, quota: int, temp_dir: str, portable: bool) -> Slot:
        """Creates empty files. Up to `quota` bytes will be kept in memory."""
        memory, disk = _memory_file(temp_dir, portable), _unlinked_file(temp_dir)
        return cls(SlotFile(memory), SlotFile(disk), quota, temp_dir, portable)

    @property
    def files(self) -> tuple[SlotFile, SlotFile]:
        return self.memory, self.disk

    def copy(self) -> Slot:
        """Returns another record of the same files, for an attempt to update."""
        memory, disk = (replace(file, gaps=[*file.gaps]) for file in self.files)
        return replace(self, memory=memory, disk=disk)

    def trim(self) -> None:
        """Drops whatever a failed attempt has written."""
        for file in self.files:
            file.trim()

    def release(self, extents: Sequence[FileExtent]) -> None:
        """Frees those of the extents that lie in this slot."""
        for file in self.files:
            own = [(extent.offset, extent.footprint) for extent in extents if extent.fd == file.fd]
            file.live -= sum(size for _, size in own)
            if own and not file.live:
                file.trim()
                continue
            for offset, size in _joined(own):
                if self.portable or not punch_hole(file.fd, offset, size):
                    file.gaps.append((offset, size))


class SlotStore:
    """One task's access to the store: it writes to its own slot, and reads from any."""

    def __init__(self, slot: Slot, metrics: TaskMetrics) -> None:
        self._slot = slot
        self.metrics = metrics
        self._scratch: set[FileExtent] = set()
        self._tries_huge_pages = _HAS_MEMFD and not slot.portable
        self.fingerprint = 0
        self.handed: SlotFile | None = None
        """The file of handed-over results. The code that runs the task must close it."""

    def write(self, data: Buffer, *, scratch: bool = False) -> FileExtent:
        slot = self._slot
        on_disk = scratch or slot.memory.live + len(data) > slot.quota
        file = slot.disk if on_disk else slot.memory
        offset = file.allocate(_footprint(len(data), on_disk))
        extent = FileExtent(file.fd, offset, len(data), on_disk)
        if not on_disk:
            self._add_huge_pages(file, offset, extent.footprint)
        with reporting_full_disk(f"the temporary folder {slot.temp_dir}"):
            _write_at(file.fd, data, extent.offset)
            if on_disk:
                _write_at(file.fd, page_checksums(data, PAGE), extent.offset + extent.size)
                self.metrics.spills += 1
                self.metrics.spilled_bytes += extent.size
        if scratch:
            self._scratch.add(extent)
        else:
            self.fingerprint = extend_fingerprint(self.fingerprint, data)
        return extent

    def hand_over(self, data: Buffer) -> Handed:
        slot = self._slot
        file = self.handed = self.handed or SlotFile(_memory_file(slot.temp_dir, slot.portable))
        extent = Handed(file.end, len(data))
        file.end += len(data) + -len(data) % ALIGNMENT
        self._add_huge_pages(file, extent.offset, file.end - extent.offset)
        with reporting_full_disk(f"the temporary folder {slot.temp_dir}"):
            _write_at(file.fd, data, extent.offset)
        return extent

    def read(self, extent: FileExtent, start: int, stop: int, into: Buffer) -> None:
        read_extent(extent, start, stop, into)

    def free(self, extents: Sequence[FileExtent]) -> None:
        """Frees scratch. Anything else, or anything freed before, is left alone."""
        if live := self._scratch.intersection(extents):
            self._scratch -= live
            self._slot.release(list(live))

    def close(self) -> None:
        """Frees the task's remaining scratch data, and the unused end of its last huge page."""
        self.free(list(self._scratch))
        if self.handed:
            os.ftruncate(self.handed.fd, self.handed.end)

    def _add_huge_pages(self, file: SlotFile, offset: int, size: int) -> None:
        """Backs the end of a memory file, which is about to be written, with huge pages."""
        # A file that has not yet reached half a huge page would leave most of one unused.
        if offset + size == file.end and file.end >= HUGE_PAGE // 2:
            for page in range(offset + -offset % HUGE_PAGE, file.end, HUGE_PAGE):
                self._tries_huge_pages = self._tries_huge_pages and add_huge_page(file.fd, page)


def read_extent(extent: FileExtent, start: int, stop: int, into: Buffer) -> None:
    """Appends a range of an extent to `into`, and verifies the checksums of data on disk."""
    if not extent.on_disk:
        _read_at(extent.fd, extent.offset + start, stop - start, into)
        return
    first = start - start % PAGE
    size = min(extent.size, stop + -stop % PAGE) - first
    pages, stored_sums = Buffer(capacity=size), Buffer()
    _read_at(extent.fd, extent.offset + first, size, pages)
    sums = page_checksums(pages, PAGE)
    _read_at(extent.fd, extent.offset + extent.size + 8 * (first // PAGE), len(sums), stored_sums)
    if bytes(sums) != bytes(stored_sums):
        raise BlockLostError("spilled data fails its checksum")
    into.extend(memoryview(pages)[start - first : stop - first])


def _read_at(fd: int, offset: int, size: int, into: Buffer) -> None:
    stop = offset + size
    try:
        got = into.fill(lambda view: os.preadv(fd, [view], stop - len(view)), size)
    except OSError as error:
        raise BlockLostError(f"stored data cannot be read: {error.strerror}") from error
    if got < size:
        raise BlockLostError("stored data is missing")


def _write_at(fd: int, data: Buffer, offset: int) -> None:
    with memoryview(data) as view:
        written = 0
        while written < len(view):
            written += os.pwrite(fd, view[written:], offset + written)


def _footprint(size: int, on_disk: bool) -> int:
    """Returns the space that an extent takes. It is whole pages, so that they can be freed."""
    stored = size + (8 * -(-size // PAGE) if on_disk else 0)
    return stored + -stored % PAGE


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorts ranges, each an offset and a size, and merges those that touch."""
    joined: list[tuple[int, int]] = []
    for offset, size in sorted(ranges):
        if joined and sum(joined[-1]) == offset:
            joined[-1] = joined[-1][0], joined[-1][1] + size
        else:
            joined.append((offset, size))
    return joined


def _memory_file(temp_dir: str, portable: bool) -> int:
    return os.memfd_create("mrfast") if _HAS_MEMFD and not portable else _unlinked_file(temp_dir)


def _unlinked_file(folder: str) -> int:
    import tempfile

    with tempfile.TemporaryFile(dir=folder, prefix="mrfast-") as file:
        return os.dup(file.fileno())
