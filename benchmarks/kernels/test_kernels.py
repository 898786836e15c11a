"""Each kernel on a cacheful of data: `python -m pytest benchmarks/kernels`."""

import operator
import random
from collections import deque

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column
from mrfast.kernels.memory.hashing import hash_buckets
from mrfast.kernels.objects.pairs import decode_pairs, encode_pairs
from mrfast.kernels.objects.values import encode_value
from mrfast.kernels.shuffle.fold import Operation, States
from mrfast.kernels.shuffle.merge import Merge
from mrfast.kernels.shuffle.partition import RangeSearch
from mrfast.kernels.shuffle.rows import Scatter
from mrfast.kernels.shuffle.sort import sort_order
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.kernels.text import scan

ROWS = 20_000
_random = random.Random(0)
WORDS = [f"w{int(_random.paretovariate(0.3)) % 10**6:x}" for _ in range(ROWS)]
LINES = [" ".join(WORDS[at : at + 10]).encode() for at in range(0, ROWS, 10)]
TEXT = Buffer(b"\n".join(LINES))
KEYS = {
    "words": [word.encode() for word in WORDS],
    "random": [_random.randbytes(10) for _ in range(ROWS)],
    "urls": [b"https://example.org/articles/%d" % _random.randrange(10**6) for _ in range(ROWS)],
}
PAIRS = {
    "str-int": [(word, 1) for word in WORDS],
    "int-float": [(_random.getrandbits(40), _random.random()) for _ in range(ROWS)],
    "tuple-dict": [((word, 7), {"word": word, "size": len(word)}) for word in WORDS],
}
ONES = Column([encode_value(1)] * ROWS)

each_scanner = pytest.mark.parametrize("simd", [True, False], ids=["simd", "portable"])
each_keys = pytest.mark.parametrize("keys", [*map(Column, KEYS.values())], ids=[*KEYS])
each_pairs = pytest.mark.parametrize("pairs", [*PAIRS.values()], ids=[*PAIRS])


@each_scanner
def test_split_lines(benchmark: BenchmarkFixture, simd: bool) -> None:
    scan.allow_simd(simd)
    assert len(benchmark(scan.split_lines, TEXT, True)[0]) == len(LINES)


@each_scanner
def test_split_words(benchmark: BenchmarkFixture, simd: bool) -> None:
    scan.allow_simd(simd)
    assert len(benchmark(scan.split_words, TEXT)) == ROWS


@each_scanner
def test_containing(benchmark: BenchmarkFixture, simd: bool) -> None:
    scan.allow_simd(simd)
    found = benchmark(scan.rows_containing, scan.split_lines(TEXT, True)[0], b"w3e8")
    assert len(found) == sum(b"w3e8" in line for line in LINES)


@each_keys
def test_scatter_by_hash(benchmark: BenchmarkFixture, keys: Column) -> None:
    def scatter() -> int:
        pending = Scatter(512, 4 << 20)
        segments = pending.add(Batch(keys, ONES), hash_buckets(keys, 512))
        return sum(map(len, segments)) + sum(map(len, pending.finish()))

    assert benchmark(scatter) > keys.nbytes


@each_keys
def test_range_search(benchmark: BenchmarkFixture, keys: Column) -> None:
    search = RangeSearch(Column(sorted(keys.slice(0, 1023).to_list())))
    assert len(benchmark(search.buckets, keys)) == ROWS


@each_keys
def test_sum_by_key(benchmark: BenchmarkFixture, keys: Column) -> None:
    def total() -> Column:
        table, states = KeyTable(), States(Operation.ADD, None, operator.add)
        states.update(table.insert(keys), len(table), ONES)
        return states.encoded()

    assert len(benchmark(total)) == len(set(keys.to_list()))


@each_keys
def test_sort(benchmark: BenchmarkFixture, keys: Column) -> None:
    assert keys.take(benchmark(sort_order, keys)).to_list() == sorted(keys.to_list())


@each_keys
def test_merge(benchmark: BenchmarkFixture, keys: Column) -> None:
    pieces = Batch(keys, ONES).pieces(20_000)
    runs = [[piece.take(sort_order(piece.keys))] for piece in pieces]
    assert benchmark(lambda: sum(map(len, Merge(runs, 1 << 18)))) == ROWS


@each_pairs
def test_encode(benchmark: BenchmarkFixture, pairs: list[object]) -> None:
    assert benchmark(lambda: sum(map(len, encode_pairs(pairs, 1 << 18)))) == ROWS


@each_pairs
def test_decode(benchmark: BenchmarkFixture, pairs: list[object]) -> None:
    (batch,) = encode_pairs(pairs, 1 << 30)
    assert benchmark(lambda: deque(decode_pairs(batch), maxlen=1)).pop() == pairs[-1]
