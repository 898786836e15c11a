"""Partitioners, which decide the bucket of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, cycle, islice
from operator import index
from typing import Any, Protocol

from mrfast.context import GB, task
from mrfast.kernels.memory.batch import Batch, BatchBuilder
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.memory.hashing import hash_buckets
from mrfast.kernels.objects.pairs import decode_keys, encode_keys
from mrfast.kernels.shuffle.partition import RangeSearch
from mrfast.kernels.steps import Map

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
    """Assigns rows by the hash of their key's group, or of `partition_key(key)`."""

    buckets: int
    grouping: Grouping = whole_keys
    partition_key: Callable[[Any], Any] | None = None

    def router(self) -> Router:
        hash_mask = task().tuning.hash_mask
        return lambda batch: hash_buckets(self._hashed(batch), self.buckets, hash_mask)

    def _hashed(self, batch: Batch) -> Column:
        if self.partition_key is None:
            return self.grouping(batch.keys)
        chosen = BatchBuilder()
        for piece in encode_keys(Map(self.partition_key, decode_keys(batch)), None, GB):
            chosen.extend(piece)
        return chosen.finish().keys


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


@dataclass(frozen=True)
class FunctionPartitioner:
    """Assigns rows by a user's function of the key."""

    buckets: int
    function: Callable[[Any], int]

    def router(self) -> Router:
        def bucket_of(key: Any) -> int:
            return index(self.function(key)) % self.buckets

        return lambda batch: Indices(Map(bucket_of, decode_keys(batch)))


@dataclass(frozen=True)
class RoundRobin:
    """Assigns rows to the buckets in turn."""

    buckets: int

    def router(self) -> Router:
        # Neighbouring tasks begin at different buckets, in case only a few of them have rows.
        first = task().index * max(1, self.buckets // task().task_count) % self.buckets
        turns = chain(range(first, self.buckets), cycle(range(self.buckets)))
        return lambda batch: Indices(islice(turns, len(batch)))
