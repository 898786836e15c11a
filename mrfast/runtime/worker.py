"""The body of a worker process, which the local pool and Ray share."""

import gc
import pickle
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mrfast import shipping
from mrfast.context import TaskContext, for_all_threads
from mrfast.runtime import machine
from mrfast.runtime.process import flush_standard_streams
from mrfast.runtime.tasks import Outcome, diagnose, run_attempt


class Reply(NamedTuple):
    """What a worker sends to the driver when an attempt has ended."""

    outcome: Outcome
    peak_memory: int
    details: Any
    """What only this back end needs to know."""


class Worker:
    """Runs attempts one at a time, and keeps broadcast values from one to the next."""

    def __init__(self) -> None:
        self._broadcasts: dict[int, shipping.Broadcast[Any]] = {}
        # Records are short-lived and seldom cyclic, so frequent collections would only rescan them.
        gc.freeze()
        gc.set_threshold(50_000)

    def keep_broadcasts(self, live: Mapping[int, Any], load: Callable[[Any], bytes]) -> None:
        """Drops the values that are not in `live`, and calls `load(live[number])` for new ones."""
        self._broadcasts = {
            number: self._broadcasts.get(number) or shipping.Broadcast.of(number, load(source))
            for number, source in live.items()
        }

    def run(self, context: TaskContext, code: bytes, get_part: Callable[[], Any]) -> Outcome:
        """Runs one attempt. An error in `get_part` counts as a failure of the attempt."""

        def work() -> Any:
            part = get_part()
            # Unpickled for every task, so that none sees what another did to a function's state.
            return shipping.unpack(code)(part)

        machine.reset_peak_memory()
        with for_all_threads(context):
            return run_attempt(work, context)


def pickled_reply(outcome: Outcome, details: object) -> bytes:
    """Returns a pickled Reply. If the outcome cannot be pickled, the reply is that error."""
    flush_standard_streams()
    reply = Reply(outcome, machine.peak_memory(), details)
    try:
        return shipping.pickle_value(reply)
    except Exception as error:
        return pickle.dumps(reply._replace(outcome=diagnose(error, None)))
