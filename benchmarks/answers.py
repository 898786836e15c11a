"""Small values that stand for whole results, so that results can be compared."""

import gzip
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from benchmarks.harness.referee import CHUNK_BYTES, chunks
from benchmarks.harness.store import files_under

Batches = Iterable[list[bytes]]


@dataclass(frozen=True)
class Digest:
    """A multiset of records, and whether they came in the order that the job calls for."""

    records: int
    checksum: int
    in_order: bool = True


def digest(batches: Batches) -> Digest:
    records = checksum = 0
    for batch in batches:
        records += len(batch)
        checksum += sum(map(xxh3_64_intdigest, batch))
    return Digest(records, checksum % 2**64)


def batches_of(lines: Iterable[str]) -> Batches:
    """What `line_batches` gives for files that hold these lines."""
    encoded = (f"{line}\n".encode() for line in lines)
    return iter(lambda: list(itertools.islice(encoded, 100_000)), [])


def digest_lines(lines: Iterable[str]) -> Digest:
    return digest(batches_of(lines))


def sorted_digest(batches: Batches, key: Callable[[bytes], Any] | None = None) -> Digest:
    in_order = True

    def watching_order() -> Batches:
        nonlocal in_order
        previous: list[bytes] = []
        for batch in batches:
            overlapping = previous + batch
            in_order &= overlapping == sorted(overlapping, key=key)
            previous = overlapping[-1:]
            yield batch

    content = digest(watching_order())
    return Digest(content.records, content.checksum, in_order)


def line_batches(paths: Sequence[Path]) -> Iterator[list[bytes]]:
    for path in itertools.chain.from_iterable(map(files_under, paths)):
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            while batch := file.readlines(CHUNK_BYTES):
                yield batch


def record_batches(paths: Sequence[Path], size: int) -> Iterator[list[bytes]]:
    for chunk in chunks(paths, CHUNK_BYTES // size * size):
        yield [chunk[start : start + size] for start in range(0, len(chunk), size)]


def unordered_lines(parts: Sequence[Path]) -> Digest:
    return digest(line_batches(parts))


def unordered_json(parts: Sequence[Path]) -> Digest:
    """The digest of JSON lines, whatever their spacing and the order of their keys."""
    lines = itertools.chain.from_iterable(line_batches(parts))
    return digest_lines(json.dumps(json.loads(line), sort_keys=True) for line in lines)


def sorted_lines(parts: Sequence[Path]) -> Digest:
    return sorted_digest(line_batches(parts))


def same_lines(path: Path) -> Digest:
    """The oracle of any sort of lines: all of the input's, in order."""
    return unordered_lines([path])


@dataclass(frozen=True, eq=False)
class Scores:
    """Floats by integer key. They equal others up to the rounding that summation order causes."""

    total: float
    rows: NDArray[np.float64] = field(repr=False)

    @classmethod
    def read(cls, parts: Sequence[Path]) -> "Scores":
        fields = b"".join(chunks(parts)).split()
        rows = np.array(fields, np.float64).reshape(-1, 2)
        return cls(float(rows[:, 1].sum()), rows[rows[:, 0].argsort()])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Scores)
            and np.array_equal(self.rows[:, 0], other.rows[:, 0])
            and np.allclose(self.rows[:, 1], other.rows[:, 1], rtol=1e-9, atol=0)
        )


@dataclass(frozen=True, eq=False)
class Amounts:
    """Lines that end in an amount of money, which the order of summation may move by a cent."""

    total: float
    by_label: dict[bytes, list[float]] = field(repr=False)

    @classmethod
    def read(cls, parts: Sequence[Path]) -> "Amounts":
        by_label: dict[bytes, list[float]] = {}
        for line in itertools.chain.from_iterable(line_batches(parts)):
            label, _, amount = line.rpartition(b"\t")
            by_label.setdefault(label, []).append(float(amount))
        return cls(sum(map(sum, by_label.values())), by_label)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Amounts)
            and self.by_label.keys() == other.by_label.keys()
            and all(
                len(ours) == len(theirs := other.by_label[label])
                and np.allclose(sorted(ours), sorted(theirs), rtol=0, atol=0.0101)
                for label, ours in self.by_label.items()
            )
        )
