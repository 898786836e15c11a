"""What the code of a running task may use: its memory share, its counters and the block store."""

from __future__ import annotations

import decimal
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mrfast.errors import BlockLostError, MrfastError, TaskError

if TYPE_CHECKING:
    from mrfast.kernels.memory.buffer import Buffer

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


@dataclass(frozen=True)
class Tuning:
    """Every size threshold. Tests set them small, to reach the deep paths with little data."""

    batch_bytes: int = 256 * KB  # read or encoded at a time; stays in the L2 cache
    bucket_bytes: int = 1 * MB  # reduced at a time
    segment_bytes: int = 4 * MB  # the least that is scattered or fetched at a time
    smallest_task_bytes: int = 256 * KB
    largest_task_bytes: int = 64 * MB
    driver_bytes: int = 512 * KB  # a Frame's stage below this size runs in the calling process
    broadcast_bytes: int = 16 * MB  # a join side up to this size is not shuffled
    bypass_rows: int = 1 << 17  # rows seen before a combiner judges whether it pays
    fan_in: int = 64  # runs merged at once
    piece_bytes: int = 256 * KB  # on a cluster: the least that is worth an object of its own
    merge_bytes: int = 1 * GB  # on a cluster: the most that one merge takes in
    inline_bytes: int = 64 * MB  # on a cluster: small blocks that a stage may leave with the driver
    fan_out: int = 128  # on a cluster: pieces that one merge gives out
    patience: float = 1.0  # on a cluster: seconds before a task is moved or backed up
    deepest_fusion: int = 100  # steps in one task; their iterators nest on the stack
    tasks_per_pilot: int = 8  # a sort first samples one task in so many; 1 samples them all
    detect_sorted_input: bool = True  # a Frame's sort shuffles nothing if its input is in order
    count_ones: bool = True  # sums of ones, as in word count, use a dense array of counters
    record_fast_paths: bool = True  # strings, Writables and JSON that skip Python objects
    hash_mask: int = 2**64 - 1
    portable: bool = False  # no SIMD, memfd, hole punching or atomic exchange
    table_fast_paths: bool = True  # direct indexing, dictionaries, formatters, top rows
    run_length_bytes: int = 48  # Streaming counts repeats of lines up to this long; 0 turns it off
    compile: bool = True  # set by Engine(compile=)
    forced_exits: int = 0  # every so many jumps or outputs, a record leaves the machine


@dataclass
class TaskMetrics:
    """What a task did. Stages and jobs report the sums."""

    records_in: int = 0
    bytes_in: int = 0
    records_out: int = 0
    bytes_out: int = 0
    native_records: int = 0
    """Records that went through compiled functions."""
    interpreted_records: int = 0
    """Records that went through functions in the interpreter."""
    native_fold_steps: int = 0
    """Values that a compiled function added to the state of their key."""
    interpreted_fold_steps: int = 0
    python_calls: int = 0
    """Rare operations that compiled functions left to Python's own library."""
    combine_records_in: int = 0
    combine_records_out: int = 0
    combine_bypassed: int = 0
    spills: int = 0
    spilled_bytes: int = 0
    sorted_runs: int = 0
    merge_passes: int = 0
    local_bytes: int = 0
    """On a cluster: of the blocks that it read, those that its own node had made."""
    remote_bytes: int = 0

    def add(self, other: TaskMetrics) -> None:
        for name, amount in vars(other).items():
            self.increase(name, amount)

    def increase(self, name: str, amount: int) -> None:
        setattr(self, name, getattr(self, name) + amount)


class SkippedRecord(NamedTuple):
    """A record that a job passed over because its function failed on it."""

    step: str
    limit: int
    file: str | None
    record: str
    error: str

    def one_too_many(self, traceback: str = "") -> TaskError:
        place = f" in {self.file}" if self.file else ""
        error = TaskError(
            f"{self.step} failed on more records than skip_bad_records={self.limit} allows; "
            f"the last: {self.error}{place} on record {self.record[:200]}\n{traceback}".rstrip()
        )
        error.record, error.file = self.record[:200], self.file
        return error


class Skips(NamedTuple):
    """How many records one step has skipped in one task, and the last of them."""

    records: int
    last: SkippedRecord


@dataclass
class Effects:
    """What a task adds to its job. Only one attempt's effects count."""

    metrics: TaskMetrics = field(default_factory=TaskMetrics)
    counters: Counter[tuple[str, str]] = field(default_factory=Counter)
    accumulated: dict[int, Any] = field(default_factory=dict)
    skipped: dict[str, Skips] = field(default_factory=dict)


class Extent(Protocol):
    """A handle on some bytes in a block store."""

    @property
    def size(self) -> int: ...


StoredBlock = list[Extent]
"""All that one task stored for later stages."""

Inputs = Mapping[int, Mapping[int, StoredBlock]]
"""The blocks that a task may read: by stage, then by task and in the order of tasks."""


class Dependency(NamedTuple):
    """Says, from within a task's part, what the task reads of an earlier stage.

    A stage that no part claims may be read whole by every task. One that some part claims must
    be claimed by all that read it, since a cluster hands a task nothing else.
    """

    stage: int
    task: int | None = None
    """None for the blocks of all tasks."""
    buckets: range | None = None
    """None for all of each block."""


class BlockReader(Protocol):
    def read(self, extent: Any, start: int, stop: int, into: Buffer) -> None:
        """Appends a range of the bytes to `into`, or raises BlockLostError."""


class BlockStore(BlockReader, Protocol):
    """One task's access to the block store."""

    metrics: TaskMetrics
    fingerprint: int
    """A hash of all that the task has stored so far, apart from scratch."""

    def write(self, data: Buffer, *, scratch: bool = False) -> Extent:
        """Stores bytes, which must not be changed afterwards.

        Scratch goes to disk, and lasts no longer than the task.
        """

    def hand_over(self, data: Buffer) -> Extent:
        """Like `write`, for bytes that only the driver will read, and will keep in memory."""

    def free(self, extents: Sequence[Any]) -> None: ...


class Segment(NamedTuple):
    """One extent of an earlier task's block."""

    store: BlockReader
    extent: Extent
    producer: tuple[int, int]

    def read(self, start: int, stop: int, into: Buffer) -> Buffer:
        """Appends a range of the bytes to `into`, and returns that buffer."""
        try:
            self.store.read(self.extent, start, stop, into)
        except BlockLostError as error:
            error.producer = error.producer or self.producer
            raise
        return into


@dataclass
class TaskContext:
    """The state of one attempt at a task. Code in the task gets it from `task()`."""

    index: int
    attempt: int
    """How many attempts at this task were started before this one."""
    task_count: int
    memory: int
    """The bytes that each table, sort or scatter of this task may hold."""
    tuning: Tuning
    inputs: Inputs
    decimal_context: decimal.Context
    """That of the thread which started the job. The task computes in a copy."""
    store: BlockStore
    effects: Effects
    block: StoredBlock = field(default_factory=list)
    file: str | None = None
    """The input file being read, for messages."""
    skipped_lines: bytearray = field(default_factory=bytearray)
    """The latest skipped records, as JSON lines. Earlier ones are in `skipped_spills`."""
    skipped_spills: list[Extent] = field(default_factory=list)
    random_draws: Counter[int] = field(default_factory=Counter)
    """How many numbers each `rand` expression has drawn."""
    status: str = ""
    """What the user's code last said that it is doing."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """It is closed when the attempt ends. Streams are lazy, so an operator cannot use `with`."""
    counter_lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def metrics(self) -> TaskMetrics:
        return self.effects.metrics

    @property
    def batch_bytes(self) -> int:
        return max(1, min(self.tuning.batch_bytes, self.memory // 16))

    def segments(self, stage: int, task: int | None = None) -> list[Segment]:
        """Returns the segments that one task of a stage stored, or all of them in task order."""
        blocks = self.inputs[stage]
        return [
            Segment(self.store, extent, (stage, index))
            for index in (blocks if task is None else [task])
            for extent in blocks[index]
        ]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this the running task inside the `with`."""
        token = _current.set(self)
        _active[id(self)] = self
        try:
            with decimal.localcontext(self.decimal_context), self.cleanup:
                yield
        finally:
            del _active[id(self)]
            _current.reset(token)


_current: ContextVar[TaskContext | None] = ContextVar("mrfast_task", default=None)
_shared_by_threads: list[TaskContext] = []
_active: dict[int, TaskContext] = {}


@contextmanager
def for_all_threads(context: TaskContext) -> Iterator[None]:
    """Lets threads that user code starts find the task, in a process that runs only one."""
    _shared_by_threads.append(context)
    try:
        yield
    finally:
        _shared_by_threads.clear()


def in_worker() -> bool:
    """Whether a task is running in a worker process, rather than in the driver."""
    return bool(_shared_by_threads)


def running_task() -> TaskContext | None:
    """Returns the running task, or None outside one."""
    return _current.get() or next(iter(_shared_by_threads), None)


def task() -> TaskContext:
    """Returns the running task, or raises if there is none."""
    if (context := running_task()) is not None:
        return context
    # With workers=0, a thread that user code starts belongs to the only task in the process.
    if len(active := list(_active.values())) == 1:
        return active[0]
    raise MrfastError("this can only be called from a function that a job is running")


def global_generators() -> dict[str, object]:
    """The generators behind the functions of `random` and `numpy.random`, by importable name.

    `from random import random` captures one. It must not be copied, or all tasks would draw the
    same numbers.
    """
    return {
        f"{module}:{name}": getattr(sys.modules[module], name)
        for module, name in (("random", "_inst"), ("numpy.random.mtrand", "_rand"))
        if module in sys.modules
    }


def increment_counter(group: str, counter: str, amount: int = 1) -> None:
    """Adds to a counter in `last_report().counters`. Retried tasks count once."""
    if not (isinstance(group, str) and isinstance(counter, str) and isinstance(amount, int)):
        raise TypeError("increment_counter takes a group name, a counter name and an integer")
    context = task()
    with context.counter_lock:
        context.effects.counters[group, counter] += amount


def set_status(status: str) -> None:
    """Says what the running task is doing. It is shown with its progress, and if it fails."""
    task().status = status
