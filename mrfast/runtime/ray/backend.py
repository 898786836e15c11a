"""Runs attempts as Ray tasks, at most one for each CPU. It chooses their nodes itself."""

import pickle
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import ray
from ray.exceptions import RayError, RayTaskError, TaskUnschedulableError

from mrfast import shipping
from mrfast.context import KB, Extent
from mrfast.errors import BlockLostError, DiskFullError, TaskError
from mrfast.kernels.memory.buffer import Buffer
from mrfast.runtime.ray import worker
from mrfast.runtime.ray.driver_environment import DriverEnvironment
from mrfast.runtime.ray.nodes import ClusterNodes, SharedPath, on_node
from mrfast.runtime.ray.objects import Excerpt, Feed, Shard, fetch
from mrfast.runtime.ray.placement import Queues
from mrfast.runtime.scheduler import ATTEMPTS
from mrfast.runtime.settings import ClusterSettings, Settings
from mrfast.runtime.tasks import Attempt, Failure, Finished, Launch, Success
from mrfast.runtime.worker import Reply

_POLL_SECONDS = 0.1
_REFRESH_SECONDS = 0.5
_CANCEL_SECONDS = 5
_NODELESS_SECONDS = 60
_SENT_WITH_EACH_TASK = 32 * KB
# An attempt that has not begun after this long is moved. It allows for a worker's start-up.
_STALLED_SECONDS = 5
# An attempt is a straggler once it has run this many times the median of its stage.
_STRAGGLING = 2

_execute = ray.remote(worker.execute)


@dataclass(eq=False)
class ClusterLaunch(Launch):
    """A Launch that also knows which objects each of its tasks reads."""

    feed: Callable[[int], Feed]
    again: Callable[[Launch, int], Attempt]
    """Creates another attempt at a task."""
    room: int
    """The bytes of input, and of output, that each task may hold in memory."""
    is_merge: bool = False
    durations: list[float] = field(default_factory=list)
    backups: int = 0


class Cpu(NamedTuple):
    """One CPU of a node. Sorting these takes the nodes in turn."""

    nth: int
    node: str


@dataclass(eq=False)
class Flight:
    """An attempt that has been handed to Ray."""

    attempt: Attempt
    launch: ClusterLaunch
    cpu: Cpu
    results: Any
    sent: float
    started: float | None = None
    duplicate: "Flight | None" = None
    """The other running copy of the task, under speculative execution."""


class RayBackend:
    """The Backend for a cluster. It queues all of a round's attempts, to place them by locality."""

    def __init__(self, settings: Settings, cluster: ClusterSettings) -> None:
        self.nodes = ClusterNodes(cluster.address)
        self._cluster, self._tuning, self._timeout = cluster, settings.tuning, settings.task_timeout
        self._cpus: list[Cpu] = []
        self._queues = Queues()
        self._flights: dict[Any, Flight] = {}
        self._finished: list[Finished] = []
        self._cancelled: list[Any] = []
        self._idle_since: dict[str, float] = {}
        self._worker_numbers: dict[Cpu, int] = {}
        self._stalls = Counter[str]()
        self._failed_on: dict[tuple[int, int], list[str]] = {}
        self._refreshed = self._had_nodes = 0.0
        self._environment = DriverEnvironment.here(None)
        self._broadcasts: WeakKeyDictionary[shipping.Broadcast[Any], Any] = WeakKeyDictionary()
        self._last_launch: tuple[Launch, worker.LaunchMessage, Any] | None = None
        self._senders: dict[str, Any] = {}
        self._last_read: tuple[Shard, Excerpt] | None = None
        self.begin_job()

    @property
    def workers(self) -> int:
        return self._cluster.workers or sum(node.cpus for node in self.nodes.alive.values())

    def begin_job(self) -> None:
        self._failed_on.clear()
        self.nodes.begin_job()
        self._update_cpus()
        if not self.nodes.alive:
            raise self.nodes.none_left()
        self._environment = DriverEnvironment.here(self._environment)

    def forget_modules(self) -> None:
        self._environment = DriverEnvironment.here(self._environment, reimport=True)

    def has_room(self) -> bool:
        return True

    def start(self, attempt: Attempt) -> None:
        assert isinstance(attempt.launch, ClusterLaunch)
        if failed_on := self._failed_on.get((attempt.launch.stage.number, attempt.task)):
            self._queues.add_retry(attempt, failed_on)
        else:
            self._queues.add(attempt, attempt.launch.feed(attempt.task), self._tuning.piece_bytes)

    def wait(self) -> list[Finished]:
        if time.perf_counter() - self._refreshed > _REFRESH_SECONDS:
            self.refresh()
        self._dispatch()
        if not self._finished:
            for flight in self._ended_flights():
                self._settle(flight, self._result_of(flight))
            self._supervise()
        finished, self._finished = self._finished, []
        if not (self._flights or self._queues):
            self._end_round()
        return finished

    def cancel(self) -> None:
        self._queues, self._finished = Queues(), []
        for flight in list(self._flights.values()):
            self._abort(flight)
        self._end_round()

    def read(self, extent: Shard, start: int, stop: int, into: Buffer) -> None:
        if self._last_read is None or self._last_read[0] is not extent:
            self._last_read = extent, fetch([extent])[0][0]
        into.extend(self._last_read[1].view(start, stop))

    def free(self, extents: Sequence[Extent]) -> None:
        """Drops the cached object. Ray itself frees an object when its last ref goes."""
        self._last_read = None

    def shared_memory_in_use(self) -> int:
        return 0  # A worker's resident size includes the objects that it has mapped.

    def close(self) -> None:
        """Leaves Ray connected, for the next engine and for the program's own use."""
        self._last_read = None

    def disown(self) -> None:
        """A forked child inherits nothing that it must close."""

    def refresh(self) -> None:
        """Notes which nodes have died or joined."""
        self.nodes.refresh()
        self._update_cpus()

    def require(self, paths: Iterable[SharedPath]) -> None:
        """Raises unless the nodes see these paths. A node that does not answer is passed over."""
        self.nodes.require(paths)
        self._update_cpus()

    def _update_cpus(self) -> None:
        nodes = self.nodes.alive.values()
        self._cpus = sorted(Cpu(nth, node.id) for node in nodes for nth in range(node.cpus))
        self._queues.abandon(self.nodes.dead | self.nodes.passed_over.keys())
        self._refreshed = time.perf_counter()
        if self.nodes.alive:
            self._had_nodes = self._refreshed
        elif self._queues and self._refreshed - self._had_nodes > _NODELESS_SECONDS:
            raise self.nodes.none_left()

    def _free_cpus(self) -> list[Cpu]:
        """Returns the idle CPUs. Those of nodes on which attempts have stalled come last."""
        busy = {flight.cpu for flight in self._flights.values()}
        free = (cpu for cpu in self._cpus if cpu not in busy)
        return sorted(free, key=lambda cpu: self._stalls[cpu.node])

    def _is_full(self) -> bool:
        return len(self._flights) == self._cluster.workers

    def _dispatch(self) -> None:
        """Fills idle CPUs with retries, then with their node's own tasks, then with others'."""
        for take in (self._take_retry, self._queues.take, self._steal):
            for cpu in self._free_cpus():
                if not self._is_full() and (attempt := take(cpu.node)):
                    self._send(attempt, cpu)

    def _take_retry(self, node: str) -> Attempt | None:
        return self._queues.take_retry(node, self.nodes.alive)

    def _steal(self, node: str) -> Attempt | None:
        idle = time.perf_counter() - self._idle_since.setdefault(node, time.perf_counter())
        return self._queues.steal(even_anchored=idle > self._tuning.patience)

    def _send(self, attempt: Attempt, cpu: Cpu) -> Flight | None:
        """Submits an attempt to Ray, or reports it as failed if an input's node has died."""
        launch, node = attempt.launch, cpu.node
        assert isinstance(launch, ClusterLaunch)
        feed = launch.feed(attempt.task)
        if shard := self._lost_shard(feed):
            lost = BlockLostError("the node that held a block has died", shard.producer)
            self._report(Finished(attempt, Failure(lost, retryable=True), 0, 0))
            return None
        if node not in self._senders:
            self._senders[node] = _execute.options(name="mrfast", **on_node(node))
        part = pickle.dumps(launch.stage.parts[attempt.task], pickle.HIGHEST_PROTOCOL)
        results = self._senders[node].remote(
            *self._launch_message(launch), part, feed, node, attempt.task, attempt.number
        )
        flight = Flight(attempt, launch, cpu, results, time.perf_counter())
        self._flights[results.completed()] = flight
        return flight

    def _lost_shard(self, feed: Feed) -> Shard | None:
        shards = (shard for shards in feed.values() for shard in shards)
        return next((shard for shard in shards if shard.node in self.nodes.dead), None)

    def _launch_message(self, launch: ClusterLaunch) -> tuple[worker.LaunchMessage, Any]:
        if self._last_launch is None or self._last_launch[0] is not launch:
            for shared in launch.parcel.broadcasts.difference(self._broadcasts):
                self._broadcasts[shared] = ray.put(shared.parcel.data)
            broadcasts = {shared.number: ref for shared, ref in self._broadcasts.items()}
            temp_dir = self._cluster.temp_dir or ""
            launch_message = worker.LaunchMessage(
                self._environment, launch.setup, broadcasts, launch.room, temp_dir
            )
            code = launch.parcel.data
            is_small = len(code) < _SENT_WITH_EACH_TASK
            self._last_launch = launch, launch_message, code if is_small else ray.put(code)
        return self._last_launch[1:]

    def _ended_flights(self) -> Iterable[Flight]:
        """Yields the attempts that have ended, after waiting briefly for one."""
        if not (pending := list(self._flights)):
            time.sleep(_POLL_SECONDS)
            return
        ready, pending = ray.wait(pending, timeout=_POLL_SECONDS, fetch_local=False)
        if ready and pending:
            ready += ray.wait(pending, num_returns=len(pending), timeout=0, fetch_local=False)[0]
        # Settling one may abort its duplicate.
        yield from (self._flights.pop(ref) for ref in ready if ref in self._flights)

    def _result_of(self, flight: Flight) -> Reply | None:
        """Returns the attempt's reply, or None if it never began because its node had gone."""
        try:
            ray.get(flight.results.completed())
            _, *yielded, last = flight.results
            message = ray.get(last)
        except RayError as error:
            self.refresh()
            if isinstance(error, TaskUnschedulableError):
                return None
            cause = error.cause if isinstance(error, RayTaskError) else error
            reason = f"its worker was lost ({type(cause).__name__}: {str(cause).strip()[:200]})"
            return _failure(" ".join(reason.split()))
        reply: Reply = pickle.loads(message)
        if isinstance(reply.outcome, Success):
            reply.outcome.block.extend(_shards(flight, yielded, reply.details))
        return reply

    def _settle(self, flight: Flight, reply: Reply | None) -> None:
        """Reports an ended attempt and stops its duplicate, or queues it again if it never ran."""
        duplicate = flight.duplicate
        if reply and isinstance(reply.outcome, Success):
            flight.launch.durations.append(time.perf_counter() - flight.sent)
        elif duplicate and duplicate.results.completed() in self._flights:
            return  # The other copy may yet succeed.
        if duplicate:
            self._abort(duplicate)
        if reply:
            number = self._worker_numbers.setdefault(flight.cpu, len(self._worker_numbers))
            outcome = reply.outcome
            if isinstance(outcome, Failure):
                outcome = self._note_failure(flight, outcome)
            self._report(Finished(flight.attempt, outcome, number, reply.peak_memory, flight.sent))
        else:
            self.start(flight.attempt)

    def _note_failure(self, flight: Flight, failure: Failure) -> Failure:
        """Keeps retries away from the node. A full disk is retried while nodes are untried."""
        if isinstance(failure.error, BlockLostError) and failure.error.producer:
            return failure  # The fault lies where the block was.
        nodes = self._failed_on.setdefault((flight.launch.stage.number, flight.attempt.task), [])
        nodes.append(flight.cpu.node)
        if isinstance(failure.error, DiskFullError) and len(nodes) < ATTEMPTS:
            return failure._replace(retryable=bool(self.nodes.alive.keys() - nodes))
        return failure

    def _report(self, finished: Finished) -> None:
        self._finished.append(finished)
        outcome = finished.outcome
        error = outcome.error if isinstance(outcome, Failure) else None
        if isinstance(error, BlockLostError) and error.producer:
            # The round is over: the others will be sent again once their inputs are whole.
            now = time.perf_counter()
            self._finished += [
                Finished(other, outcome, 0, 0, now) for other in self._queues.drain()
            ]

    def _supervise(self) -> None:
        """Moves attempts that do not start, kills those that time out, and backs up stragglers."""
        now = time.perf_counter()
        spare = self._free_cpus() if self._is_full() or not self._queues.has_fresh() else []
        usual_duration = cache(lambda launch: statistics.median(launch.durations))
        for flight in [f for f in self._flights.values() if now - f.sent > _POLL_SECONDS]:
            elsewhere = next((cpu for cpu in spare if cpu.node != flight.cpu.node), None)
            if flight.started is None:
                if flight.results.next_ready():
                    flight.started = now
                elif elsewhere and self._is_stalled(flight, now):
                    spare.remove(elsewhere)
                    self._move(flight, elsewhere)
            elif self._timeout and now - flight.started > self._timeout:
                self._abort(flight)
                reason = f"it ran past task_timeout={self._timeout:g} and its worker was killed"
                self._settle(flight, _failure(reason))
            elif elsewhere and self._may_back_up(flight):
                limit = max(self._tuning.patience, _STRAGGLING * usual_duration(flight.launch))
                if now - flight.started > limit:
                    spare.remove(elsewhere)
                    self._back_up(flight, elsewhere)

    def _is_stalled(self, flight: Flight, now: float) -> bool:
        """Whether it is overdue to start. The limit grows, in case every node is slow to start."""
        limit = _STALLED_SECONDS * (1 + flight.attempt.number)
        return not flight.duplicate and now - flight.sent > limit

    def _move(self, flight: Flight, cpu: Cpu) -> None:
        """Restarts an attempt on another node, since other users hold the CPUs of its own."""
        self._stalls[flight.cpu.node] += 1
        self._abort(flight)
        self._send(flight.launch.again(flight.launch, flight.attempt.task), cpu)

    def _may_back_up(self, flight: Flight) -> bool:
        enough_have_ended = len(flight.launch.durations) >= max(1, len(self._flights))
        is_allowed = self._cluster.speculate and not (flight.duplicate or self._is_full())
        return is_allowed and enough_have_ended

    def _back_up(self, flight: Flight, cpu: Cpu) -> None:
        launch = flight.launch
        if not self._lost_shard(launch.feed(flight.attempt.task)):
            flight.duplicate = self._send(launch.again(launch, flight.attempt.task), cpu)
            assert flight.duplicate
            flight.duplicate.duplicate = flight
            launch.backups += 1

    def _abort(self, flight: Flight) -> None:
        if self._flights.pop(flight.results.completed(), None):
            ray.cancel(flight.results, force=True)
            self._cancelled.append(flight.results.completed())

    def _end_round(self) -> None:
        """Waits for aborted attempts to die, so that none writes to an output after its commit."""
        cancelled, self._cancelled, self._last_launch = self._cancelled, [], None
        self._idle_since.clear()
        if cancelled:
            count = len(cancelled)
            ray.wait(cancelled, num_returns=count, timeout=_CANCEL_SECONDS, fetch_local=False)


def _failure(reason: str) -> Reply:
    return Reply(Failure(TaskError(reason), retryable=True), 0, [])


def _shards(
    flight: Flight, refs: Sequence[Any], sizes: Sequence[tuple[int, int]]
) -> Iterator[Shard]:
    """Yields a Shard for each object that an attempt made, given its bytes and its excerpts."""
    launch, task = flight.launch, flight.attempt.task
    producer = launch.stage.number, task
    if launch.is_merge:
        (sources,) = launch.feed(task).values()
        producer = sources[0].producer
    for nth, (ref, (size, excerpts)) in enumerate(zip(refs, sizes, strict=True)):
        position = None if launch.is_merge else nth
        yield Shard(ref, size, flight.cpu.node, producer, position, excerpts)
