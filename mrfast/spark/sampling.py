"""Spark's kinds of sample, beyond `Dataset.sample`."""

import random
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from mrfast import Dataset

T = TypeVar("T")


def split(records: Dataset[T], weights: Sequence[float], seed: int | None) -> list[Dataset[T]]:
    """Splits records at random. Each part draws the same numbers, so a record is in just one."""
    if min(weights, default=0) < 0 or not sum(weights) > 0:
        raise ValueError(f"weights cannot be negative, and one must be positive: {weights}")
    ends, chosen = list(accumulate(weights, initial=0)), _seed_or_random(seed)
    return [
        records.map_partitions_with_index(partial(_drawn_between, low, high, chosen))
        for low, high in pairwise(end / ends[-1] for end in ends)
    ]


def by_key(
    pairs: Dataset[Any], replace: bool, fractions: Mapping[Any, float], seed: int | None
) -> Dataset[Any]:
    """Samples pairs, with a separate fraction for each key."""
    if min(fractions.values(), default=0) < 0:
        raise ValueError(f"fractions cannot be negative: {fractions}")
    pick = partial(_drawn_by_key, replace, fractions, _seed_or_random(seed))
    return pairs.map_partitions_with_index(pick, keeps_keys=True)


def of_size(records: Dataset[T], replace: bool, size: int, seed: int | None) -> list[T]:
    """Returns a random sample of exactly `size` records, or of all if there are too few."""
    if size < 0:
        raise ValueError(f"the size of a sample cannot be negative: {size}")
    if not size or not (positions := range(records.count())):
        return []
    generator = random.Random(seed)
    if replace:
        picks = generator.choices(positions, k=size)
    else:
        picks = generator.sample(positions, min(size, len(positions)))
    wanted = set(picks)
    found = records.zip_with_index().filter(lambda numbered: numbered[1] in wanted)
    at = {position: record for record, position in found}
    return [at[position] for position in picks]


def _seed_or_random(seed: int | None) -> int:
    return random.SystemRandom().getrandbits(64) if seed is None else seed


def _drawn_between(
    low: float, high: float, seed: int, partition: int, records: Iterator[T]
) -> Iterator[T]:
    draw = random.Random(f"split/{seed}/{partition}").random
    return (record for record in records if low <= draw() < high)


def _drawn_by_key(
    replace: bool, fractions: Mapping[Any, float], seed: int, partition: int, pairs: Iterator[Any]
) -> Iterator[Any]:
    generator = random.Random(f"by key/{seed}/{partition}")
    for pair in pairs:
        fraction = fractions[pair[0]]
        if replace:
            # Repeat the pair a Poisson-distributed number of times, with mean `fraction`.
            while (fraction := fraction - generator.expovariate(1)) > 0:
                yield pair
        elif generator.random() < fraction:
            yield pair
