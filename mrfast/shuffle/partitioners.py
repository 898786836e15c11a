"""Partitioners, which decide the bucket of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from mrfast.context import task
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.memory.hashing import hash_buckets
from mrfast.kernels.shuffle.partition import RangeSearch

Grouping = Callable[[Column], Column]
"""Picks out the leading part of each key that decides its group."""

Router = Callable[[Batch], Indices]


def whole_keys(keys: Column) -> Column:
    """The default Grouping: rows are in one group if their whole keys are equal."""
    return keys


class Partitioner(Protocol):
    """Assigns rows to `buckets` buckets. A reduce task later reads a range of them."""

    @property
    def buckets(self) -> int: ...

    def router(self) -> Router:
        """Returns a function that gives the bucket of each row. Each task calls this once."""


@dataclass(frozen=True)
class HashPartitioner:
    """Assigns rows by the hash of their key's group, or of the keys that `rekey` gives them."""

    buckets: int
    grouping: Grouping = whole_keys
    rekey: Callable[[Batch], Column] | None = None

    @property
    def hashes_whole_keys(self) -> bool:
        return self.grouping is whole_keys and self.rekey is None

    def router(self) -> Router:
        hash_mask = task().tuning.hash_mask
        return lambda batch: hash_buckets(self._hashed(batch), self.buckets, hash_mask)

    def _hashed(self, batch: Batch) -> Column:
        return self.rekey(batch) if self.rekey else self.grouping(batch.keys)


@dataclass(frozen=True)
class RangePartitioner:
    """Assigns rows by where their keys fall among sorted splitters."""

    splitters: Column
    grouping: Grouping | None
    """None where rows are not grouped, which lets a frequent key spread over several buckets."""

    @property
    def buckets(self) -> int:
        return len(self.splitters) + 1

    def router(self) -> Router:
        position = 0 if self.grouping else task().index / task().task_count
        search, grouping = RangeSearch(self.splitters, position), self.grouping or whole_keys
        return lambda batch: search.buckets(grouping(batch.keys))
