"""The Engine: workers, memory and cached data, and which engine is the current one."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

from mrfast.context import Segment, Tuning, running_task
from mrfast.errors import BlockChangedError, BlockLostError, ClusterError, MrfastError, TaskError
from mrfast.plan.flow import Flow
from mrfast.plan.nodes import Node
from mrfast.plan.stages import Stage
from mrfast.runtime.lineage import Lineage
from mrfast.runtime.local.inline import InlineBackend
from mrfast.runtime.local.pool import PoolBackend
from mrfast.runtime.process import reserve_standard_descriptors
from mrfast.runtime.reporting.latest import publish
from mrfast.runtime.reporting.progress import watching
from mrfast.runtime.reruns import current_action
from mrfast.runtime.scheduler import Scheduler, private_inputs
from mrfast.runtime.settings import Settings
from mrfast.runtime.tasks import Backend

if TYPE_CHECKING:
    from mrfast.runtime.ray.backend import RayBackend

T = TypeVar("T")


class Engine:
    """Worker processes and a memory budget. Inside `with Engine(...):` every action runs on it.

    workers: processes; by default one for each core, as far as `memory` allows. With 0, tasks
        run in the calling process.
    memory: for all workers and their shared memory, in bytes or as "4GB". By default, half of
        what the machine or the container has.
    temp_dir: where data goes that does not fit.
    task_timeout: seconds after which a task's worker is replaced and the task is run again.
    cluster: "auto" or the HOST:PORT of a running Ray cluster to use instead of this machine, or
        "local" to override MRFAST_CLUSTER. `workers` is then for the whole cluster, and `memory`
        and `temp_dir` are for each node.
    speculate: on a cluster, whether a straggling task is also started on another node.
    """

    def __init__(
        self,
        workers: int | None = None,
        memory: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        task_timeout: float | None = None,
        *,
        cluster: str | None = None,
        speculate: bool = False,
        compile: bool | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        self.settings = Settings(
            workers, memory, temp_dir, task_timeout, tuning, cluster, speculate, compile
        )
        self.cache: WeakKeyDictionary[Node, Flow] = WeakKeyDictionary()
        self._backend: Backend | None = None
        self._lineage = Lineage()
        self._readers: WeakValueDictionary[Stage, Iterator[object]] = WeakValueDictionary()
        self._lock = threading.RLock()
        self._in_job = False
        _engines.add(self)

    @property
    def workers(self) -> int:
        if self.settings.cluster:
            return cast("RayBackend", self._started()).workers
        return self.settings.workers

    @property
    def memory(self) -> int:
        return self.settings.memory

    @property
    def temp_dir(self) -> str:
        return self.settings.temp_dir

    def __repr__(self) -> str:
        if cluster := self.settings.cluster:
            return f"Engine(cluster={cluster.address!r})"
        return f"Engine(workers={self.workers}, memory={self.memory}, temp_dir={self.temp_dir!r})"

    def __enter__(self) -> Engine:
        self._started()
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])
        if self not in _entered.get():
            self.close()

    def close(self) -> None:
        """Stops the workers and drops cached data. Using the engine again starts new ones."""
        with self._lock:
            if self._backend is not None:
                self._close_backend()
                self._forget_backend()

    @contextmanager
    def job(self, name: str) -> Iterator[Scheduler]:
        """Runs stages for the action of this name. An engine's jobs take turns."""
        with current_action() as action:
            report = action.report
            report.action = name
            publish(report)
            try:
                with self._turn() as backend, watching(report):
                    already_cached = set(self.cache)
                    try:
                        yield self._scheduler(
                            self.settings, backend, action, self._lineage, self._free_all_but
                        )
                    finally:
                        action.undo.append(partial(self._uncache, set(self.cache) - already_cached))
            finally:
                report.seconds = time.perf_counter() - report.started

    def read(self, scheduler: Scheduler, stage: Stage, load: Callable[[Segment], T]) -> Iterator[T]:
        """Returns an iterator that loads a stage's segments. It may outlive the job.

        The blocks are kept until the iterator is finished or dropped.
        """
        segments = self._segments(scheduler, stage, load)
        self._readers[stage] = segments
        return segments

    def _forget_modules(self) -> None:
        """Has workers drop the user's modules, and with them whatever those have loaded."""
        with self._lock:
            if self._backend is not None:
                self._backend.forget_modules()

    def tidy(self) -> None:
        """Frees what is no longer cached or being read. A running job does so when it ends."""
        if self._lock.acquire(blocking=False):
            try:
                if not self._in_job:
                    self._free_all_but(frozenset())
            finally:
                self._lock.release()

    def _segments(
        self, scheduler: Scheduler, stage: Stage, load: Callable[[Segment], T]
    ) -> Iterator[T]:
        try:
            task = position = 0
            while task < len(stage.parts):
                if self._backend is not scheduler.backend:
                    raise MrfastError("the engine was closed before its result had been read")
                if position >= len(block := stage.blocks[task]):
                    task, position = task + 1, 0
                    continue
                try:
                    loaded = load(Segment(scheduler.backend, block[position], (stage.number, task)))
                except BlockLostError as lost:
                    self._recover(scheduler, stage, lost, task, position)
                    continue
                position += 1
                yield loaded
        finally:
            self._readers.pop(stage, None)
            self.tidy()

    def _recover(
        self, scheduler: Scheduler, stage: Stage, lost: BlockLostError, task: int, position: int
    ) -> None:
        """Recomputes the lost blocks of a result, from the one that is being read onwards."""
        can_rerun = scheduler.action.can_rerun
        try:
            with self._turn():
                scheduler.drop_lost(stage, lost)
                lacking = [t for t in range(task, len(stage.parts)) if t not in stage.blocks]
                # If the reader has seen nothing of a partition, not even a count, any version of
                # it will do. An action that can start over does that instead.
                may_differ = not (can_rerun or scheduler.has_counted)
                unseen = {t for t in lacking if may_differ and (t > task or position == 0)}
                for unseen_task in unseen:
                    self._lineage.forget(stage, unseen_task)
                # Another iterator may have given out records that came from the same inputs.
                inputs = private_inputs(stage, unseen) if len(self._readers) == 1 else ()
                with self._lineage.replacing(inputs):
                    scheduler.recompute(stage, lacking)
        except BlockChangedError as error:
            if can_rerun:
                raise
            raise TaskError(
                f"the rest of the result cannot be read: {error}, and they may not match the "
                "records that you already have; run the job again"
            ) from None

    def _uncache(self, nodes: Iterable[Node]) -> None:
        with self._lock:
            for node in nodes:
                self.cache.pop(node, None)

    @contextmanager
    def _turn(self) -> Iterator[Backend]:
        """Holds the engine for one job, and frees the blocks that are unneeded afterwards."""
        with self._lock:
            backend = self._started()
            self._in_job = True
            try:
                self._free_all_but(frozenset())
                backend.begin_job()
                yield backend
            finally:
                self._in_job = False
                is_outdated = self._lineage.is_outdated
                self._uncache([n for n, flow in self.cache.items() if is_outdated(flow.inputs)])
                self._free_all_but(frozenset())

    def _started(self) -> Backend:
        with self._lock:
            if self._backend is None:
                backend, self._scheduler = _start(self.settings)
                self._backend, self._close_backend = backend, weakref.finalize(self, backend.close)
            return self._backend

    def _forget_backend(self) -> None:
        self._backend = None
        self._lineage.stored.clear()
        self.cache.clear()

    def _free_all_but(self, needed: frozenset[Stage]) -> None:
        for node in [node for node in self.cache if not node.cached]:
            del self.cache[node]
        cached = (flow.inputs for flow in self.cache.values())
        unneeded = self._lineage.stored.difference(needed, list(self._readers), *cached)
        extents = [extent for s in unneeded for block in s.blocks.values() for extent in block]
        self._lineage.stored -= unneeded
        for stage in unneeded:
            stage.blocks.clear()
        if self._backend and extents:
            self._backend.free(extents)


def _start(settings: Settings) -> tuple[Backend, Callable[..., Scheduler]]:
    reserve_standard_descriptors()  # A daemon may have closed them since mrfast was imported.
    if not settings.cluster:
        return (PoolBackend if settings.workers else InlineBackend)(settings), Scheduler
    try:
        from mrfast.runtime.ray.backend import RayBackend
        from mrfast.runtime.ray.scheduler import ClusterScheduler
    except ModuleNotFoundError as error:
        raise ClusterError(f"a cluster needs mrfast's extra 'ray': {error}") from None
    return RayBackend(settings, settings.cluster), ClusterScheduler


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_entered: ContextVar[tuple[Engine, ...]] = ContextVar("mrfast_engines", default=())
_default: list[Engine] = []
_default_lock = threading.RLock()


def current_engine() -> Engine:
    """Returns the innermost engine that this thread has entered, or else the default one."""
    if running_task() is not None:
        raise MrfastError("a job cannot be started from inside another job's function")
    if entered := _entered.get():
        return entered[-1]
    with _default_lock:
        if not _default:
            configure()
        return _default[0]


def configure(
    workers: int | None = None,
    memory: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    task_timeout: float | None = None,
    *,
    cluster: str | None = None,
    speculate: bool = False,
    compile: bool | None = None,
) -> None:
    """Sets up the engine that is used outside any `with Engine():`, closing the previous one."""
    engine = Engine(
        workers,
        memory,
        temp_dir,
        task_timeout,
        cluster=cluster,
        speculate=speculate,
        compile=compile,
    )
    with _default_lock:
        previous, _default[:] = list(_default), [engine]
    for replaced in previous:
        replaced.close()


def tidy_engines() -> None:
    """Frees, in every engine, what is no longer cached or being read."""
    for engine in list(_engines):
        engine.tidy()


def _disown_engines() -> None:
    """Runs in a forked child, which must neither use nor close its parent's workers."""
    for engine in _engines:
        engine._lock, engine._in_job = threading.RLock(), False
        if engine._backend is not None:
            engine._close_backend.detach()
            engine._backend.disown()
            engine._forget_backend()


os.register_at_fork(after_in_child=_disown_engines)
reserve_standard_descriptors()
