"""Small slips, and corners that used to depend on partitioning, give no silent wrong answer."""

import math

import pytest

import mrfast

pytestmark = pytest.mark.usefixtures("default_engine")


def test_a_reducer_that_returns_its_pair():
    with pytest.raises(mrfast.TaskError, match="pair to be yielded"):
        mrfast.map_reduce([(1, 2)], None, lambda key, values: (key, sum(values))).collect()


@pytest.mark.parametrize("name", ["map", "maper", "reduce", "reduser"])
def test_a_misnamed_phase(name):
    job = type("Slip", (mrfast.Job,), {name: lambda self, key, value: None})
    with pytest.raises(TypeError, match=f"is {name}\\(\\) meant"):
        job().apply([(1, 2)])


def test_groups_behave_alike_before_and_after_caching():
    for cached in (False, True):
        groups = mrfast.parallelize([("a", 2), ("a", 1), ("b", 3)]).group_by_key()
        values = (groups.cache() if cached else groups).values()
        assert values.sort().collect() == [[2, 1], [3]]
        assert values.max() == [3]
        picked = values.map(lambda group: (group[0], group[-1], group[1:], [*reversed(group)]))
        assert sorted(picked) == [(2, 1, [1], [1, 2]), (3, 3, [], [3])]


@pytest.mark.parametrize("partitions", [1, 2, 3, 5])
def test_extremes_pass_over_nan(partitions):
    numbers = mrfast.parallelize([math.nan, 2.0, math.nan, 1.0, 3.0], partitions)
    stats = numbers.stats()
    assert (numbers.min(), numbers.max()) == (stats.min, stats.max) == (1.0, 3.0)


def test_dict_of_a_dataset_says_what_to_write():
    with pytest.raises(TypeError, match="collect"):
        dict(mrfast.parallelize([("a", 1)]))


def test_a_repr_outlines_the_plan_without_running_it():
    words = mrfast.read_text("nowhere").flat_map(str.split)
    assert repr(words) == "<Dataset: read_text(nowhere) > flat_map(str.split)>"
    for _ in range(50):
        words = words.map(str)
    assert repr(words) == f"<Dataset: read_text(nowhere) > ...{' > map(str)' * 4}>"
