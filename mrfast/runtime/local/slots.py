"""The driver's side of the block store, which both back ends of one machine share."""

import os
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from mrfast.context import MB
from mrfast.runtime.local.store import FileExtent, Slot, read_extent
from mrfast.runtime.settings import Settings

_WORTH_THREADS = 64 * MB


class SlotBackend:
    """Creates one slot of the block store for each worker, and frees the blocks in them."""

    read = staticmethod(read_extent)

    def __init__(self, settings: Settings) -> None:
        quota = settings.shared_memory // settings.slots
        self.slots = [
            Slot.create(quota, settings.temp_dir, settings.tuning.portable)
            for _ in range(settings.slots)
        ]

    def begin_job(self) -> None:
        """Nothing needs preparing, unless there are worker processes."""

    def free(self, extents: Sequence[Any]) -> None:
        extents = [extent for extent in extents if isinstance(extent, FileExtent)]
        if sum(extent.size for extent in extents) < _WORTH_THREADS:
            for slot in self.slots:
                slot.release(extents)
        else:
            from concurrent.futures import ThreadPoolExecutor

            # The kernel takes a tenth of a second to take back each gigabyte of pages.
            with ThreadPoolExecutor(len(self.slots)) as threads:
                list(threads.map(Slot.release, self.slots, repeat(extents)))
        for slot in self.slots:
            for file in slot.files:
                file.join_gaps()

    def shared_memory_in_use(self) -> int:
        return sum(slot.memory.live for slot in self.slots)

    def descriptors(self) -> list[int]:
        """Returns the descriptors of all the slots' files, which workers inherit."""
        return [file.fd for slot in self.slots for file in slot.files]

    def close(self) -> None:
        self.disown()

    def disown(self) -> None:
        for fd in self.descriptors():
            os.close(fd)
        self.slots = []
