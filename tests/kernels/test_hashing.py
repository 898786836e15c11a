"""Hash partitioning, checksums, the key table and the stored form of rows."""

import random
from itertools import pairwise

import pytest
from xxhash import xxh3_64_intdigest

from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.memory.hashing import hash_buckets, page_checksums
from mrfast.kernels.shuffle.rows import Scatter, pack, unpack
from mrfast.kernels.shuffle.table import ABSENT, KeyTable
from mrfast.shuffle.segments import offsets_of
from tests.kernels.samples import batch_of, every_count, every_shape, keys_of, numbered, rows_of
from tests.shuffle.segments import in_memory


@every_shape
@pytest.mark.parametrize("buckets", [1, 127, 256, 70_000])
def test_buckets_come_from_xxh3(shape, buckets):
    keys = keys_of(shape, 200)
    expected = [xxh3_64_intdigest(key) * buckets >> 64 for key in keys]
    assert list(hash_buckets(Column(keys), buckets)) == expected


@pytest.mark.parametrize("size", [0, 1, 4096, 4097, 20_000])
def test_each_page_has_its_checksum(size):
    data = random.Random(size).randbytes(size)
    sums = memoryview(bytes(page_checksums(Buffer(data), 4096))).cast("Q").tolist()
    assert sums == [xxh3_64_intdigest(data[at : at + 4096]) for at in range(0, size, 4096)]


@every_shape
@pytest.mark.parametrize(("count", "hash_mask"), [(0, 0), (400, 0), (9000, 2**64 - 1)])
def test_the_table_numbers_keys_as_a_dict_does(shape, count, hash_mask):
    table, numbers = KeyTable(hash_mask), {}
    for seed in range(3):
        keys = keys_of(shape, count, seed)
        assert list(table.find(Column(keys))) == [numbers.get(key, ABSENT) for key in keys]
        expected = [numbers.setdefault(key, len(numbers)) for key in keys]
        assert list(table.insert(Column(keys))) == expected
    assert table.finish().to_list() == list(numbers)
    assert list(table.insert(Column([b"afresh"]))) == [0]


@every_shape
@every_count
def test_rows_survive_packing(shape, count):
    rows = numbered(keys_of(shape, count))
    packed = pack(batch_of(rows))
    assert rows_of(unpack(packed, [(0, len(packed))])) == rows


@every_shape
@pytest.mark.parametrize("buckets", [1, 5, 257])
@pytest.mark.parametrize("limit", [1, 3000, 1 << 20])
def test_segments_hold_each_bucket_in_order(shape, buckets, limit):
    scatter, rows = Scatter(buckets, limit), numbered(keys_of(shape, 300))
    chosen = random.Random(buckets).choices(range(buckets), k=len(rows))
    segments = [
        *scatter.add(batch_of(rows[:100]), Indices(chosen[:100])),
        *scatter.add(batch_of(rows[100:]), Indices(chosen[100:])),
        *scatter.finish(),
    ]
    found, sizes = [[] for _ in range(buckets)], [0] * buckets
    for segment in segments:
        offsets = offsets_of(in_memory(segment), range(buckets))
        assert offsets[-1] == len(segment)
        whole = unpack(segment, [(offsets[0], offsets[-1])])
        assert len(whole) == 1 or 0 < offsets[-1] - offsets[0] <= max(limit, 64)
        for bucket, (start, stop) in enumerate(pairwise(offsets)):
            if start < stop:
                found[bucket] += rows_of(unpack(segment, [(start, stop)]))
                sizes[bucket] += stop - start
    pairs = list(zip(rows, chosen, strict=True))
    assert found == [[row for row, to in pairs if to == bucket] for bucket in range(buckets)]
    assert scatter.totals() == [(b, sizes[b], len(found[b])) for b in range(buckets) if found[b]]
