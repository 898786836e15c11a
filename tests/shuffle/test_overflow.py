"""Data larger than the budget. Each test shows from the report that it took the deep path."""

import random
from dataclasses import replace
from operator import add, itemgetter

import pytest

import mrfast
from mrfast import parallelize
from mrfast.context import MB
from tests import oracle
from tests.support import TINY, bag, partitions_of, reported

_rng = random.Random(3)
PAIRS = [(f"key {_rng.randrange(12_000)}", f"{n:>20}") for n in range(40_000)]
GROUPS = oracle.group(PAIRS)


def concatenate(key, texts):
    yield key, "".join(texts)


BY_KEY = {
    "reduce_by_key": lambda pairs: pairs.reduce_by_key(add),
    "combine_by_key": lambda pairs: pairs.combine_by_key(str, add, lambda a, b: "".join([a, b])),
    "group_by_key": lambda pairs: pairs.group_by_key().map_values("".join),
    "secondary sort": lambda pairs: pairs.group_by_key(sort_by=int).map_values("".join),
    "cogroup": lambda pairs: pairs.cogroup(pairs).map_values(lambda sides: "".join(sides[1])),
    "job": lambda pairs: mrfast.map_reduce(pairs, None, concatenate, concatenate),
}


@pytest.mark.parametrize("operation", BY_KEY)
@pytest.mark.local
def test_blocks_spill(tiny_engine, operation):
    result = dict(BY_KEY[operation](parallelize(PAIRS)).collect())
    assert result == {key: "".join(values) for key, values in GROUPS.items()}
    assert reported("spilled_bytes") > MB // 2


@pytest.mark.parametrize("operation", BY_KEY)
def test_every_key_colliding_is_merged_in_several_passes(operation):
    pairs = PAIRS[:15_000]
    with mrfast.Engine(workers=0, memory="1MB", tuning=replace(TINY, hash_mask=0, fan_in=2)):
        result = dict(BY_KEY[operation](parallelize(pairs)).collect())
    assert result == {key: "".join(values) for key, values in oracle.group(pairs).items()}
    assert reported("sorted_runs") > 2
    assert reported("merge_passes") > 1


@pytest.mark.local
def test_a_sort_spills_and_stays_stable(tiny_engine):
    assert parallelize(PAIRS).sort_by_key().collect() == sorted(PAIRS, key=itemgetter(0))
    assert reported("spills")


def test_files_are_sampled_and_sorted_without_being_stored_first(tiny_engine, tmp_path):
    lines = [f"https://example.org/{key}{value}" for key, value in PAIRS]
    (tmp_path / "in").write_text("\n".join(lines))
    assert mrfast.read_text(tmp_path / "in").sort().collect() == sorted(lines)
    assert reported("records_in") < 3 * len(lines)


def test_a_sort_of_mostly_equal_keys_is_balanced_and_stable(engine):
    pairs = [(n if n % 10 == 0 else 9_999, n) for n in range(20_000)]
    parts = partitions_of(parallelize(pairs, 16).sort_by_key(partitions=4))
    assert [pair for part in parts for pair in part] == sorted(pairs, key=itemgetter(0))
    assert max(map(len, parts)) < 0.4 * len(pairs)


def test_one_key_larger_than_memory_streams_from_disk(tiny_engine):
    def inspect(values):
        in_order = all(value == place for place, value in enumerate(values))
        return len(values), in_order, sum(values)

    hot = parallelize(range(200_000)).map(lambda n: ("hot", n))
    assert hot.group_by_key().map_values(inspect).collect() == [
        ("hot", (200_000, True, sum(range(200_000))))
    ]
    assert reported("sorted_runs")


@pytest.mark.parametrize("hot_side", [0, 1])
def test_a_join_with_a_hot_key(tiny_engine, hot_side):
    hot = [("hot", value) for _, value in PAIRS] + PAIRS[:500]
    sides = [hot, [("hot", "a"), ("hot", "b"), *PAIRS[:2000]]][:: 1 - 2 * hot_side]
    joined = parallelize(sides[0]).join(parallelize(sides[1]), "outer")
    assert bag(joined) == bag(oracle.join(*sides, "outer"))
    assert reported("sorted_runs")


def test_records_larger_than_the_budget(tiny_engine):
    pairs = [(letter * 300_000, letter * (2 * MB)) for letter in "cabac"]
    assert parallelize(pairs).sort_by_key().collect() == sorted(pairs)
    assert bag(parallelize(pairs).reduce_by_key(add).map_values(len).values()) == bag(
        [2 * MB, 4 * MB, 4 * MB]
    )


def test_the_combiner_shrinks_what_it_can(engine):
    assert len(parallelize(range(20_000)).map(lambda n: n % 10).frequencies().collect()) == 10
    assert reported("combine_records_in") == 20_000
    assert reported("combine_records_out") < 200
    assert not reported("combine_bypassed")


def test_the_combiner_steps_aside_when_keys_do_not_repeat(tiny_engine):
    pairs = [(n % 15_000, n) for n in range(30_000)]
    listed = parallelize(pairs).combine_by_key(lambda n: [n], lambda ns, n: [*ns, n], add)
    assert dict(listed.collect()) == oracle.group(pairs)
    assert reported("combine_bypassed") > len(pairs) // 2


def test_nothing_spills_that_fits(default_engine):
    assert parallelize(PAIRS).group_by_key().count() == len(GROUPS)
    assert not reported("spills")
