"""The back end of `workers=0`: tasks run in the calling process, where a debugger can see them."""

import copy

from mrfast import shipping
from mrfast.context import TaskMetrics
from mrfast.runtime import machine
from mrfast.runtime.local.handover import take_over
from mrfast.runtime.local.slots import SlotBackend
from mrfast.runtime.local.store import SlotStore
from mrfast.runtime.reporting.positions import Odometer
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Attempt, Failure, Finished, run_attempt


class InlineBackend(SlotBackend):
    """Runs one attempt at a time, during the call of `wait`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._waiting: list[Attempt] = []

    def has_room(self) -> bool:
        return not self._waiting

    def start(self, attempt: Attempt) -> None:
        self._waiting.append(attempt)

    def wait(self) -> list[Finished]:
        attempt = self._waiting.pop()
        # The task gets a copy of the slot, as a worker would, so that a failure changes nothing.
        stage, slot = attempt.launch.stage, copy.deepcopy(self.slots[0])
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
        return [Finished(attempt, outcome, 0, machine.peak_memory())]

    def cancel(self) -> None:
        self._waiting.clear()
        self.slots[0].trim()
