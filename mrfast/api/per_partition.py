"""The small functions of one partition's records that Dataset's methods are built from."""

import heapq
import random
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import Any

from mrfast.compiler.transforms import Function
from mrfast.kernels import steps
from mrfast.kernels.objects.keys import encode_key, encode_sort_key
from mrfast.kernels.objects.values import decode_value, encode_value, snapshot
from mrfast.kernels.shuffle.join import with_own_keys
from mrfast.kernels.summaries import CountedNumbers


class FromZero:
    """Calls `function(zero, value)` with a copy of `zero` that it may change."""

    def __init__(self, function: Function, zero: Any) -> None:
        self._function, self._zero = function, zero
        self.__qualname__ = getattr(function, "__qualname__", "function")

    @cached_property
    def _encoded_zero(self) -> bytes:
        return encode_value(self._zero)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoded_zero"}

    def __call__(self, value: Any) -> Any:
        # Decoding is many times quicker than copy.deepcopy.
        return self._function(decode_value(self._encoded_zero), value)


def reduced(function: Function, records: Iterable[Any]) -> list[Any]:
    """Reduces the records. Returns a list of the one result, or an empty list."""
    remaining = iter(records)
    for first in remaining:
        state = snapshot(first)
        return [steps.fold(function, state, remaining)]
    return []


def largest(limit: int, key: Function | None, records: Iterable[Any]) -> list[Any]:
    """Returns the `limit` largest records, in the order of a stable descending sort."""
    best: list[tuple[bytes, int, Any]] = []
    arrivals = count(0, -1)

    def consider(record: Any) -> None:
        rank = encode_sort_key(record if key is None else key(record))
        if len(best) < limit:
            heapq.heappush(best, (rank, next(arrivals), snapshot(record)))
        elif limit and rank > best[0][0]:
            heapq.heapreplace(best, (rank, next(arrivals), snapshot(record)))

    steps.count(steps.Map(consider, records))
    return [record for _, _, record in sorted(best, reverse=True)]


def sum_and_count(records: Iterable[Any]) -> tuple[Any, int]:
    """Returns the sum of the records and their number."""
    numbers = CountedNumbers(records)
    return sum(numbers), numbers.count


def values_of_key(key: Any, pairs: Iterable[Any]) -> Iterator[Any]:
    """Yields the values whose key the shuffle would take as equal to this one."""
    sought = encode_key(key)
    return steps.FlatMapPairs(lambda k, v: [v] if encode_key(k) == sought else None, pairs)


def sample(
    fraction: float, replace: bool, seed: object, partition: int, records: Iterable[Any]
) -> Iterator[Any]:
    """Yields a random sample of one partition, which depends only on the seed and its number."""
    generator = random.Random(f"{seed}/{partition}")
    if not replace:
        draw = generator.random
        yield from (record for record in records if draw() < fraction)
    elif fraction:
        # Picks arrive as a Poisson process, in which each record lasts one unit of time.
        wait = generator.expovariate(fraction)
        for record in records:
            while wait < 1:
                yield record
                wait += generator.expovariate(fraction)
            wait -= 1


def itself(record: Any) -> Any:
    return record


def first_of(first: Any, second: Any) -> Any:
    return first


def on_both_sides(pair: tuple[Any, int]) -> bool:
    """Whether `intersection` has marked a key with the bits of both its sides."""
    return pair[1] == 3


def unmatched_left(cogroups: Iterable[Any]) -> Iterator[Any]:
    """Yields the left side's pairs whose keys the right side lacks."""
    for key, (lefts, rights) in cogroups:
        if not len(rights):
            yield from with_own_keys(key, lefts)
