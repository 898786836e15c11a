"""Calls a user's function away from the task's thread: in other threads, or on an event loop."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from inspect import isawaitable
from queue import SimpleQueue
from typing import Any, NamedTuple

from mrfast.compiler.transforms import Function
from mrfast.errors import MrfastError, RecordError
from mrfast.kernels.objects.values import snapshot

WaitAfter = Callable[[BaseException, int], float | None]
"""Given an error and the failures so far, returns the seconds until the next try, or None."""

# A call that has this many outputs waiting is paused until the task has taken them.
_MOST_WAITING = 256


class _Delivery(NamedTuple):
    """Some outputs of a call, and what comes after them."""

    outputs: list[Any]
    taken: Future[None] | None = None
    """If more outputs will follow, the call waits for this."""
    error: BaseException | None = None
    tries_again: bool = False


class RecordCall:
    """One record's call. Another thread runs it, and the task's thread reads its `outputs`."""

    def __init__(
        self, function: Function, record: Any, flattens: bool, wait_after: WaitAfter | None
    ) -> None:
        self.record = _copied(record)
        self.tries_again = False
        """After `outputs` has raised: whether it can be called again, for the next try."""
        self._function, self._flattens, self._wait_after = function, flattens, wait_after
        self._deliveries: SimpleQueue[_Delivery] = SimpleQueue()
        self._waiting: list[Any] = []
        self._taken: Future[None] | None = None
        self._failures = 0
        self._is_abandoned = False

    def outputs(self) -> Iterator[Any]:
        """Yields the outputs of one try, as they come. A failure is raised as a RecordError."""
        while True:
            outputs, taken, error, self.tries_again = self._deliveries.get()
            if taken:
                taken.set_result(None)
            yield from outputs
            if isinstance(error, Exception) and not isinstance(error, MrfastError):
                raise RecordError(self.record) from error
            if error is not None:
                raise error
            if not taken:
                return

    def abandon(self) -> None:
        """Tells the call that its outputs will not be read, so that it stops at its next pause."""
        self._is_abandoned = True
        if self._taken:
            self._taken.cancel()

    def run(self) -> None:
        """Calls a plain function. It may still return an awaitable, as a lambda can."""
        while not self._is_abandoned:
            try:
                result = self._function(self.record)
                if isawaitable(result) or (self._flattens and isinstance(result, AsyncIterable)):
                    _on_event_loop(self._gather(result)).result()
                else:
                    for taken in self._add(result):
                        taken.result()
            except BaseException as error:
                if (wait := self._fail(error)) is None:
                    return
                time.sleep(wait)
            else:
                return self._deliver()

    async def run_async(self) -> None:
        """Calls an async function."""
        while not self._is_abandoned:
            try:
                await self._gather(self._function(self.record))
            except BaseException as error:
                if (wait := self._fail(error)) is None:
                    return
                await asyncio.sleep(wait)
            else:
                return self._deliver()

    async def _gather(self, result: Any) -> None:
        if isawaitable(result):
            result = await result
        if self._flattens and isinstance(result, AsyncIterable):
            async for output in result:
                for taken in self._add([output]):
                    await asyncio.wrap_future(taken)
        else:
            for taken in self._add(result):
                await asyncio.wrap_future(taken)

    def _add(self, result: Any) -> Iterable[Future[None]]:
        """Notes the outputs of a result. It yields what to wait for whenever too many pile up."""
        if not self._flattens:
            self._waiting.append(result)
            return
        for output in result:
            self._waiting.append(_copied(output))
            if len(self._waiting) == _MOST_WAITING:
                self._taken = taken = Future[None]()
                if self._is_abandoned:
                    taken.cancel()
                self._deliver(taken=taken)
                yield taken

    def _fail(self, error: BaseException) -> float | None:
        self._failures += 1
        wait = self._wait_after(error, self._failures) if self._wait_after else None
        self._deliver(error=error, tries_again=wait is not None)
        return wait

    def _deliver(self, **what_follows: Any) -> None:
        outputs, self._waiting = self._waiting, []
        self._deliveries.put(_Delivery(outputs, **what_follows))


class OnThreads:
    """Runs up to `limit` calls at once, in the order in which they were started."""

    def __init__(self, limit: int) -> None:
        self._pool = ThreadPoolExecutor(limit, "mrfast-call")

    def start(self, call: RecordCall) -> None:
        self._pool.submit(copy_context().run, call.run)

    def close(self, wait: bool) -> None:
        """Drops the calls that have not begun. A thread cannot be interrupted."""
        self._pool.shutdown(wait, cancel_futures=True)


class OnEventLoop:
    """As OnThreads, for an async function."""

    def __init__(self, limit: int) -> None:
        self._slots = asyncio.Semaphore(limit)
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, call: RecordCall) -> None:
        _event_loop().call_soon_threadsafe(self._begin, call)

    def close(self, wait: bool) -> None:
        """Cancels the calls that have not ended."""
        cancelled = _on_event_loop(self._cancel())
        if wait:
            cancelled.result()

    def _begin(self, call: RecordCall) -> None:
        self._tasks.add(task := asyncio.create_task(self._run(call)))
        task.add_done_callback(self._tasks.discard)

    async def _run(self, call: RecordCall) -> None:
        async with self._slots:
            await call.run_async()

    async def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def _on_event_loop(work: Awaitable[None]) -> Future[None]:
    """Runs a coroutine on the loop. Whatever it raises, even SystemExit, goes to the caller."""
    done: Future[None] = Future()

    async def run() -> None:
        try:
            await work
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    asyncio.run_coroutine_threadsafe(run(), _event_loop())
    return done


def _event_loop() -> asyncio.AbstractEventLoop:
    """Returns the process's one loop. It outlives tasks, so that a cached client stays usable."""
    with _starting:
        return _loop_of(os.getpid())


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mrfast-event-loop", daemon=True).start()
    return loop


_starting = threading.Lock()


def _copied(record: Any) -> Any:
    """Copies a record that will be held for a while, since whatever yielded it may reuse it."""
    try:
        return snapshot(record)
    except TypeError:  # Between two functions, a record need not be picklable.
        return record
