"""What the planner saves: shuffles, recomputation and stack. The report shows each."""

import gc
from operator import add

import pytest

import mrfast
from mrfast import parallelize
from tests import oracle
from tests.support import bag, reported, stage_names

PAIRS = [(n % 500, n) for n in range(6000)]
SUMS = [(key, sum(values)) for key, values in oracle.group(PAIRS).items()]


def shuffles():
    return sum(name.endswith("scatter") for name in stage_names())


def counted(record):
    mrfast.increment_counter("test", "calls")
    return record


def calls():
    return mrfast.last_report().counters.get("test", {}).get("calls", 0)


def test_data_partitioned_by_a_key_is_not_shuffled_again(engine):
    placed = parallelize(PAIRS).partition_by(4).filter(bool).map_values(abs)
    assert bag(placed.reduce_by_key(add).group_by_key().map_values(sum)) == bag(SUMS)
    assert shuffles() == 1


def test_a_step_that_may_change_keys_forgets_the_partitioning(engine):
    rekeyed = parallelize(PAIRS).partition_by(4).map(lambda pair: (pair[0] % 2, 1))
    assert sorted(rekeyed.reduce_by_key(add)) == [(0, 3000), (1, 3000)]
    assert shuffles() == 2


@pytest.mark.parametrize(("right_partitions", "expected_shuffles"), [(4, 0), (3, 1)])
def test_a_join_shuffles_only_what_is_out_of_place(engine, right_partitions, expected_shuffles):
    left = parallelize(PAIRS).partition_by(4).cache()
    right = parallelize(SUMS).partition_by(right_partitions).cache()
    assert (left.count(), right.count()) == (len(PAIRS), len(SUMS))
    assert bag(left.join(right, "outer")) == bag(oracle.join(PAIRS, SUMS))
    assert shuffles() == expected_shuffles


SMALL = [(1, "a"), (1, "b"), (2.0, "c"), (-1, "d")]


@pytest.mark.parametrize(
    ("left", "right", "how", "broadcast"),
    [
        (PAIRS, SMALL, "inner", True),
        (PAIRS, SMALL, "left", True),
        (SMALL, PAIRS, "right", True),
        (PAIRS, SMALL, "right", False),
        (SMALL, PAIRS, "outer", False),
    ],
)
def test_a_small_side_is_broadcast_unless_its_unmatched_rows_are_kept(
    engine, left, right, how, broadcast
):
    joined = parallelize(left).join(parallelize(right), how).collect()
    assert bag(joined) == bag(oracle.join(left, right, how))
    assert shuffles() == (0 if broadcast else 2)


def test_a_side_that_only_looked_small_is_shuffled_and_computed_once(tiny_engine):
    grown = parallelize([0]).map(counted).flat_map(lambda _: SUMS)
    assert bag(parallelize(PAIRS).join(grown)) == bag(oracle.join(PAIRS, SUMS))
    assert (shuffles(), calls()) == (2, 1)


def test_sampling_for_a_sort_runs_user_code_once(engine):
    assert parallelize(PAIRS).map(counted).sort(counted).collect() == sorted(PAIRS)
    assert calls() == 2 * len(PAIRS)


def test_a_cache_is_filled_once_until_it_is_dropped(engine):
    cached = parallelize(PAIRS).map(counted).cache()
    for expected_calls in (len(PAIRS), 0, 0):
        assert cached.collect() == PAIRS
        assert calls() == expected_calls
    assert cached.uncache().collect() == PAIRS
    assert calls() == len(PAIRS)


def test_a_union_can_be_cached_after_it_has_joined_another(inline_engine):
    inner = parallelize(PAIRS).map(counted).union(parallelize([]))
    outer = inner.union(inner)
    inner.cache()
    assert outer.collect() == PAIRS * 2
    assert calls() == len(PAIRS)


@pytest.mark.local
def test_a_cache_spills_under_pressure(tiny_engine):
    cached = parallelize(range(3000)).map(lambda n: counted(f"{n:>1000}")).cache()
    assert cached.count() == 3000
    assert reported("spills")
    assert cached.map(int).collect() == list(range(3000))
    assert not calls()


@pytest.mark.local
def test_a_cache_that_nothing_refers_to_is_freed(tiny_engine):
    for _ in range(8):
        gc.collect()
        assert parallelize(range(100), 4).map(lambda n: f"{n:>1000}").cache().count() == 100
        assert not reported("spills")


def test_a_plan_runs_on_the_engine_that_is_current_at_its_action(warm_engine):
    with warm_engine("inline"):
        cached = parallelize(PAIRS).map(counted).cache()
        assert cached.count() == len(PAIRS)
    with warm_engine("default"):
        assert cached.collect() == PAIRS
        assert calls() == len(PAIRS)


def test_a_thousand_steps(engine):
    numbers = parallelize(range(4), 2)
    for _ in range(1000):
        numbers = numbers.map(lambda n: n + 1)
    assert numbers.collect() == [1000, 1001, 1002, 1003]
    assert len(numbers.explain().splitlines()) == 1001


def test_a_thousand_shuffles(inline_engine):
    pairs = parallelize([(0, "a"), (1, "b")], 1)
    for _ in range(1000):
        pairs = pairs.map(lambda pair: (pair[0] + 1, pair[1])).reduce_by_key(add, 1)
    assert sorted(pairs) == [(1000, "a"), (1001, "b")]


def test_a_thousand_unions(inline_engine):
    numbers = parallelize([])
    for number in range(1000):
        numbers = numbers.union(parallelize([number]))
    assert numbers.sum() == sum(range(1000))


def test_a_loop_that_uses_each_round_twice_does_not_double_its_work(inline_engine):
    pairs = parallelize([(0, 1), (1, 2)], 1).partition_by(1)
    for _ in range(12):
        pairs = pairs.join(pairs).map_values(lambda both: counted(sum(both)))
    assert sorted(pairs) == [(0, 2**12), (1, 2**13)]
    assert calls() < 20 * 12


def test_explain_runs_nothing_and_tells_kernels_from_python():
    words = mrfast.read_text("missing.txt").flat_map(str.split).filter(hash).frequencies()
    steps = words.explain().splitlines()
    assert "read_text(missing.txt)" in steps[0]
    assert steps[1].endswith("flat_map(str.split) [native]")
    assert steps[2].endswith("filter(hash) [python] it calls hash")
    assert any("shuffle" in step for step in steps)


def test_a_long_chain_in_place_still_streams_its_groups(default_engine):
    pairs = other = parallelize([(0, 0)]).partition_by(2)
    for _ in range(6):
        groups = pairs.cogroup(other)
        assert groups.map_values(lambda sides: isinstance(sides[0], mrfast.Values)).lookup(0) == [
            True
        ]
        pairs = groups.flat_map_values(lambda sides: sides[0])
