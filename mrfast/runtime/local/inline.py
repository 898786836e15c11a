"""Runs tasks in the calling process: all of them with `workers=0`, and otherwise the tiny ones."""

import os
from collections.abc import Sequence
from typing import Any

from mrfast import shipping
from mrfast.context import TaskMetrics
from mrfast.runtime import machine
from mrfast.runtime.local.handover import take_over
from mrfast.runtime.local.store import FileExtent, Slot, SlotStore, read_extent
from mrfast.runtime.reporting.positions import Odometer
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Attempt, Failure, Finished, run_attempt


class InlineBackend:
    """Owns the block store, with a slot for each worker. It runs attempts during `wait`."""

    read = staticmethod(read_extent)

    def __init__(self, settings: Settings) -> None:
        quota = settings.shared_memory // settings.slots
        self.slots = [
            Slot.create(quota, settings.temp_dir, settings.tuning.portable)
            for _ in range(settings.slots)
        ]
        self._waiting: list[Attempt] = []

    def begin_job(self) -> None:
        """Nothing needs preparing, unless there are worker processes."""

    def forget_modules(self) -> None:
        """The calling process keeps its modules."""

    def has_room(self) -> bool:
        return not self._waiting

    def start(self, attempt: Attempt) -> None:
        self._waiting.append(attempt)

    def wait(self) -> list[Finished]:
        attempt = self._waiting.pop()
        # The task gets a copy of the slot, as a worker would, so that a failure changes nothing.
        stage, slot = attempt.launch.stage, self.slots[0].copy()
        store = SlotStore(slot, TaskMetrics())
        context = attempt.launch.setup.context(attempt.task, attempt.number, store)
        attempt.launch.positions[attempt.task], outcome = Odometer(context), None
        try:
            with shipping.recording(stage.classes):
                outcome = run_attempt(lambda: stage.pipeline(stage.parts[attempt.task]), context)
        finally:
            store.close()
            if store.handed:
                take_over(outcome, store.handed.fd)
        if isinstance(outcome, Failure):
            self.slots[0].trim()
        else:
            self.slots[0] = slot
        peak_memory = 0 if attempt.launch.in_driver else machine.peak_memory()
        return [Finished(attempt, outcome, 0, peak_memory)]

    def cancel(self) -> None:
        self._waiting.clear()
        self.slots[0].trim()

    def free(self, extents: Sequence[Any]) -> None:
        extents = [extent for extent in extents if isinstance(extent, FileExtent)]
        for slot in self.slots:
            slot.release(extents)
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
