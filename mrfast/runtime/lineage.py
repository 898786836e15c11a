"""What an engine remembers about the stages that it has run."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary, WeakSet

from mrfast.kernels.buffer import Buffer
from mrfast.kernels.hashing import page_checksums
from mrfast.plan.flow import Stage


def extend_fingerprint(fingerprint: int, segment: Buffer) -> int:
    """Returns the fingerprint of a block to which one more segment has been added."""
    checksum = page_checksums(segment, max(1, len(segment)))
    return hash((fingerprint, int.from_bytes(memoryview(checksum))))


class Lineage:
    """Knows which stages hold blocks, and whether a recomputed block equals the original."""

    def __init__(self) -> None:
        self.stored: set[Stage] = set()
        self._fingerprints: WeakKeyDictionary[Stage, dict[int, int]] = WeakKeyDictionary()
        self._changed: WeakSet[Stage] = WeakSet()

    def accepts(self, stage: Stage, task: int, fingerprint: int) -> bool:
        """Whether this is the task's first block, or one with the same bytes as the first."""
        if self._fingerprints.setdefault(stage, {}).setdefault(task, fingerprint) == fingerprint:
            return True
        self._changed.add(stage)
        return False

    def forget(self, stage: Stage, task: int) -> None:
        """Lets the task's next block differ, because nothing has relied on the first."""
        del self._fingerprints[stage][task]

    def is_outdated(self, stages: Iterable[Stage]) -> bool:
        """Whether any of these stages, or any upstream of them, has failed to repeat a block."""
        pending = list(stages) if self._changed else []
        seen = set(pending)
        for stage in pending:
            if stage in self._changed:
                return True
            pending += stage.inputs - seen
            seen |= stage.inputs
        return False
