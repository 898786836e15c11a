"""Carries out `concurrency=`: several calls of a function at once, with their outputs in order.

A plain function runs in threads, and an async one on an event loop. Either way, the task's own
thread reads the input, starts the calls, and takes their outputs in the order of the records.
"""

from __future__ import annotations

import operator
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction
from typing import TYPE_CHECKING, Any

from mrfast.api.skipping import Skipper, held_back, per_record
from mrfast.compiler.transforms import Function, Transform, Verb
from mrfast.errors import RecordError
from mrfast.plan.operators import Operator

if TYPE_CHECKING:
    from mrfast.api.calls import RecordCall

MOST_CONCURRENCY = 10_000

# Records are started this many times `concurrency` ahead, so that one slow call idles no others.
_READ_AHEAD = 4


def concurrent(
    verb: Verb, function: Function, concurrency: int | None, skip_bad_records: int, step: str = ""
) -> Operator:
    """Returns the operator of `map` or `flat_map`, with up to so many calls at once in a task."""
    plain = per_record(verb, function, skip_bad_records, step)
    limit = 1 if concurrency is None else operator.index(concurrency)
    if not 1 <= limit <= MOST_CONCURRENCY:
        raise ValueError(f"concurrency must be from 1 to {MOST_CONCURRENCY:,}, not {concurrency}")
    if concurrency is None and not is_async(function):
        return plain
    skipper = plain.guard if isinstance(plain.guard, Skipper) else None
    return replace(plain, guard=Concurrency(step or plain.label, limit, skipper))


@dataclass(frozen=True, eq=False)
class Concurrency:
    """The guard of a step that makes concurrent calls. It skips bad records with `skipper`."""

    step: str
    limit: int
    skipper: Skipper | None
    incidental = ("step", "limit")

    def renamed(self, step: str) -> Concurrency:
        return replace(self, step=step, skipper=self.skipper and self.skipper.renamed(step))

    def around(self, transform: Transform) -> Transform:
        interpreter = partial(self._outputs, transform.function, transform.verb is Verb.FLAT_MAP)
        return replace(transform, interpreter=interpreter, obstacle="makes concurrent calls")

    def _outputs(self, function: Function, flattens: bool, records: Iterable[Any]) -> Iterator[Any]:
        from mrfast.api.calls import (  # asyncio is slow to import.
            OnEventLoop,
            OnThreads,
            RecordCall,
        )

        runner = (OnEventLoop if is_async(function) else OnThreads)(self.limit)
        wait_after = self.skipper.wait_after if self.skipper else None
        calls: deque[RecordCall] = deque()
        task_thread, failed = threading.get_ident(), False

        def finish(keep: int) -> Iterator[Any]:
            while len(calls) > keep:
                yield from self._outputs_of(calls[0], flattens)
                calls.popleft()

        try:
            for record in records:
                calls.append(RecordCall(function, record, flattens, wait_after))
                runner.start(calls[-1])
                yield from finish(keep=_READ_AHEAD * self.limit - 1)
            yield from finish(keep=0)
        except (Exception, KeyboardInterrupt):
            failed = True
            raise
        finally:
            for call in reversed(calls):  # So that none starts in the place of one that stops.
                call.abandon()
            # A failure is reported at once. Otherwise no call may count after its task has ended.
            # The garbage collector may get here on any thread, which must not wait for itself.
            runner.close(wait=not failed and threading.get_ident() == task_thread)

    def _outputs_of(self, call: RecordCall, flattens: bool) -> Iterable[Any]:
        if self.skipper is None:
            return call.outputs()
        while True:
            try:
                return held_back(call.outputs()) if flattens else list(call.outputs())
            except RecordError as blamed:
                error = blamed.__cause__ or blamed
            if not call.tries_again:
                self.skipper.skip(call.record, error)
                return ()


def is_async(function: Function) -> bool:
    """Whether calling it only makes a coroutine or an async generator."""
    candidates = function, type(function).__call__
    return any(iscoroutinefunction(each) or isasyncgenfunction(each) for each in candidates)
