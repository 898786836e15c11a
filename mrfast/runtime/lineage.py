"""What an engine remembers about the stages that it has run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from mrfast.graphs import inputs_first
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.hashing import page_checksums
from mrfast.plan.stages import Stage


def extend_fingerprint(fingerprint: int, segment: Buffer) -> int:
    """Returns the fingerprint of a block to which one more segment has been added."""
    checksum = page_checksums(segment, max(1, len(segment)))
    return hash((fingerprint, int.from_bytes(memoryview(checksum))))


def with_upstream(stages: Iterable[Stage]) -> set[Stage]:
    """Returns these stages and all those whose blocks they read, directly or indirectly."""
    return set(inputs_first(stages, lambda stage: list(stage.inputs)))


class OutputHashes(NamedTuple):
    """Hashes of what one run of a task gave: its block, and its summary for the planner."""

    block: int
    summary: int


class Lineage:
    """Knows which stages hold blocks, and whether a recomputed block equals the original."""

    def __init__(self) -> None:
        self.stored: set[Stage] = set()
        self._versions: WeakKeyDictionary[Stage, dict[int, OutputHashes]] = WeakKeyDictionary()
        self._changed: WeakSet[Stage] = WeakSet()
        self._replaceable: set[tuple[Stage, int]] = set()

    def accepts(self, stage: Stage, task: int, version: OutputHashes) -> bool:
        """Records a task's block. Returns False if it differs from one that must be repeated."""
        versions = self._versions.setdefault(stage, {})
        earlier = versions.setdefault(task, version)
        if version.block == earlier.block:
            return True
        self._changed.add(stage)
        if (stage, task) in self._replaceable and version.summary == earlier.summary:
            versions[task] = version
            return True
        return False

    def forget(self, stage: Stage, task: int) -> None:
        """Lets the task's next block differ in any way, because nothing relies on the last one."""
        del self._versions[stage][task]

    @contextmanager
    def replacing(self, blocks: Iterable[tuple[Stage, int]]) -> Iterator[None]:
        """Lets these blocks change inside the `with`, as long as their summaries stay the same."""
        self._replaceable = set(blocks)
        try:
            yield
        finally:
            self._replaceable = set()

    def is_outdated(self, stages: Iterable[Stage]) -> bool:
        """Whether a block of these stages, or one upstream, changed when it was recomputed."""
        return bool(self._changed) and not with_upstream(stages).isdisjoint(self._changed)
