"""Sorting, merging, range partitioning and grouping."""

import itertools
from bisect import bisect_left, bisect_right
from operator import itemgetter

import pytest

from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.shuffle.group import group_bounds, order_by_group
from mrfast.kernels.shuffle.merge import Merge
from mrfast.kernels.shuffle.partition import RangeSearch, rows_every
from mrfast.kernels.shuffle.sort import is_sorted, sort_order
from tests.kernels.samples import batch_of, every_count, every_shape, keys_of, numbered, rows_of


@every_shape
@every_count
def test_the_sort_is_stable(shape, count):
    keys = keys_of(shape, count)
    assert list(sort_order(Column(keys))) == sorted(range(count), key=keys.__getitem__)


@every_shape
def test_any_pair_out_of_order_is_noticed(shape):
    keys = sorted(keys_of(shape, 60))
    assert is_sorted(Column(keys))
    for at in range(len(keys) - 1):
        swapped = [*keys[:at], keys[at + 1], keys[at], *keys[at + 2 :]]
        assert is_sorted(Column(swapped)) == (swapped == keys)


@every_shape
@pytest.mark.parametrize("run_count", [0, 1, 2, 3, 17])
def test_the_merge_is_stable(shape, run_count):
    rows = iter(numbered(keys_of(shape, 2000)))
    sizes = [run * 37 % 100 for run in range(1, run_count + 1)] + [0] * (run_count > 2)
    runs = [sorted(itertools.islice(rows, size), key=itemgetter(0)) for size in sizes]
    merged = Merge([[batch_of([]), *batch_of(run).pieces(500)] for run in runs], 3000)
    assert rows_of(*merged) == sorted(itertools.chain(*runs), key=itemgetter(0))


@every_shape
@pytest.mark.parametrize("splitter_count", [0, 1, 2, 7, 8, 200])
def test_keys_find_their_range(shape, splitter_count):
    splitters = sorted(keys_of(shape, splitter_count, seed=1))
    keys = [*keys_of(shape, 500), *splitters, b"", b"\xff" * 30, *(s[:-1] for s in splitters)]
    first = RangeSearch(Column(splitters)).buckets(Column(keys))
    assert list(first) == [bisect_left(splitters, key) for key in keys]
    last = RangeSearch(Column(splitters), 0.9999).buckets(Column(keys))
    assert list(last) == [bisect_right(splitters, key) - (key in splitters) for key in keys]


def test_sampling_goes_by_bytes_and_carries_over():
    keys, values = Column([b"k" * 4] * 10), Column([b""] * 9 + [b"v" * 100])
    rows, due = rows_every(keys, values, 50, 30)
    assert (list(rows), due) == ([1, 4, 6, 9, 9, 9], 30)


@every_shape
@every_count
def test_group_bounds(shape, count):
    keys = sorted(keys_of(shape, count))
    sizes = [len(list(group)) for _, group in itertools.groupby(keys)]
    assert list(group_bounds(Column(keys))) == list(itertools.accumulate(sizes, initial=0))


@every_count
def test_ordering_by_group_is_stable(count):
    groups = [row * row % 13 for row in range(count)]
    order, bounds = order_by_group(Indices(groups), 13)
    assert list(order) == sorted(range(count), key=groups.__getitem__)
    assert list(bounds) == [sum(group < limit for group in groups) for limit in range(14)]
