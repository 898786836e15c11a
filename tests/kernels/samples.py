"""Seeded columns of the shapes that trouble sorts and hash tables."""

import random

import pytest

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column

SHAPES = {
    "random": lambda r: r.randbytes(r.randrange(24)),
    "few": lambda r: r.choice([b"", b"\0", b"a", b"a\0", b"abcdefg", b"abcdefg\0", b"abcdefgh"]),
    "equal": lambda r: b"the very same long key",
    "binary": lambda r: bytes(r.choices([0, 255], k=r.randrange(20))),
    "urls": lambda r: b"https://example.org/" + b"deep/" * 60 + str(r.randrange(999)).encode(),
    "staircase": lambda r: b"a" * r.randrange(600),
    "skewed": lambda r: int(r.paretovariate(0.2) % 2**64).to_bytes(8),
}

every_shape = pytest.mark.parametrize("shape", SHAPES)
every_count = pytest.mark.parametrize("count", [0, 1, 2, 25, 300, 9000])


def keys_of(shape, count, seed=0):
    generator = random.Random(f"{shape}{count}{seed}")
    return [SHAPES[shape](generator) for _ in range(count)]


def numbered(keys):
    return [(key, str(row).encode() * (row % 70)) for row, key in enumerate(keys)]


def batch_of(rows):
    return Batch(Column(key for key, _ in rows), Column(value for _, value in rows))


def rows_of(*batches):
    return [
        row
        for batch in batches
        for row in zip(batch.keys.to_list(), batch.values.to_list(), strict=True)
    ]
