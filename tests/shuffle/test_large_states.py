"""Corners in which memory is easy to lose track of."""

import pytest

import mrfast
from mrfast.context import MB


@pytest.fixture
def peak():
    """Gives how much the last job's worker grew beyond an idle one."""

    def highest():
        return max(stage.peak_memory for stage in mrfast.last_report().stages)

    with mrfast.Engine(workers=1, memory="16MB"):
        mrfast.parallelize([1]).count()
        idle = highest()
        yield lambda: highest() - idle


def hot_key():
    return mrfast.parallelize(range(100_000)).map(lambda n: ("hot", f"{n:1000}"))


def test_states_far_larger_than_their_values(peak):
    pairs = mrfast.parallelize(range(4000), 1).map(lambda n: (n, 50_000))
    sizes = pairs.combine_by_key(bytes, max, max).map_values(len).values()
    assert sizes.sum() == 4000 * 50_000
    assert peak() < 64 * MB


def test_a_skippable_reducer_with_endless_output(peak):
    class Echo(mrfast.Job):
        skip_bad_records = 1

        def reducer(self, key, values):
            for value in values:
                yield key, value

    assert Echo().apply(hot_key()).count() == 100_000
    assert peak() < 64 * MB


def test_a_long_chain_of_cogroups_that_need_no_shuffle(peak):
    pairs, other = hot_key().partition_by(2), mrfast.parallelize([("hot", 0)]).partition_by(2)
    for _ in range(5):
        pairs = pairs.cogroup(other).flat_map_values(lambda sides: sides[0])
    assert pairs.count() == 100_000
    assert peak() < 64 * MB
