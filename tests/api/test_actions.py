import random
import statistics
from collections import Counter
from decimal import Decimal
from operator import add

import numpy as np
import pytest

import mrfast
from mrfast import parallelize
from tests.support import reported

NUMBERS = random.Random(1).choices(range(-500, 500), k=3000)


def last_digit(number):
    return number % 10


@pytest.mark.parametrize("partitions", [1, 7])
def test_actions_equal_their_python(engine, partitions):
    numbers = parallelize(NUMBERS, partitions)
    assert numbers.collect() == list(numbers) == NUMBERS
    assert numbers.count() == len(NUMBERS)
    assert numbers.count_partitions() == partitions
    assert numbers.first() == NUMBERS[0]
    assert numbers.sum() == sum(NUMBERS)
    assert numbers.mean() == sum(NUMBERS) / len(NUMBERS)
    for key in (None, last_digit):
        assert numbers.min(key) == min(NUMBERS, key=key)
        assert numbers.max(key) == max(NUMBERS, key=key)
    for count in (0, 5, 1000, 5000):
        assert numbers.take(count) == NUMBERS[:count]
        assert (
            numbers.top(count, last_digit) == sorted(NUMBERS, key=last_digit, reverse=True)[:count]
        )


def test_reductions_keep_input_order_and_use_zero_once(engine):
    texts = parallelize(NUMBERS, 7).map(str)
    whole = "".join(map(str, NUMBERS))
    assert texts.reduce(add) == whole
    assert texts.fold(">", add) == ">" + whole
    assert texts.aggregate([], lambda seen, text: seen.append(int(text)) or seen, add) == NUMBERS


def test_actions_by_key(engine):
    pairs = parallelize(NUMBERS).key_by(last_digit)
    assert pairs.count_by_key() == Counter(map(last_digit, NUMBERS))
    assert pairs.lookup(3.0) == [number for number in NUMBERS if last_digit(number) == 3]
    assert pairs.lookup("3") == []


def test_stats(engine):
    numbers = [1e9 + number / 8 for number in NUMBERS]
    stats = parallelize(numbers, 7).stats()
    assert (stats.count, stats.min, stats.max) == (len(numbers), min(numbers), max(numbers))
    assert stats.mean == pytest.approx(statistics.mean(numbers), rel=1e-12)
    assert stats.variance == pytest.approx(statistics.pvariance(numbers))
    assert stats.sample_stdev == pytest.approx(statistics.stdev(numbers))


def test_sums_are_exact(engine):
    assert parallelize([2**62] * 9).sum() == 9 * 2**62
    assert parallelize([Decimal("0.1")] * 9).mean() == Decimal("0.1")


def test_actions_on_nothing(engine):
    nothing = parallelize([], 3)
    assert nothing.collect() == nothing.take(2) == nothing.top(2) == nothing.lookup(1) == []
    assert nothing.count() == nothing.sum() == nothing.stats().count == 0
    assert nothing.fold(5, add) == nothing.aggregate(5, add, add) == 5
    assert nothing.count_by_key() == {}
    for action in ("first", "min", "max", "mean"):
        with pytest.raises(ValueError, match=rf"{action}\(\) .* empty"):
            getattr(nothing, action)()
    with pytest.raises(ValueError, match="empty"):
        nothing.reduce(add)


def test_take_stops_early(engine):
    def fragile(number):
        assert number < 3
        return number

    assert parallelize(range(10**9)).map(fragile).take(3) == [0, 1, 2]
    assert reported("tasks") == 1


def test_foreach_with_counters_and_accumulators(engine):
    seen = mrfast.Accumulator([0], [], add)

    def note(number):
        mrfast.increment_counter("numbers", "odd" if number % 2 else "even", number)
        seen.add([number])

    parallelize(range(1, 101)).foreach(note)
    assert mrfast.last_report().counters == {"numbers": {"odd": 2500, "even": 2550}}
    assert sorted(seen.value) == list(range(101))


def test_a_broadcast_value_serves_several_jobs(engine):
    squares = mrfast.broadcast({n: n * n for n in range(50)})
    for _ in range(2):
        assert parallelize(range(50)).map(lambda n: squares.value[n]).sum() == 40425


def test_other_jobs_can_run_while_a_result_is_being_read(engine):
    numbers = iter(parallelize(NUMBERS * 5).sort())
    head = [next(numbers) for _ in range(10)]
    assert parallelize(NUMBERS * 5).map(str).sort().count() == 5 * len(NUMBERS)
    assert [*head, *numbers] == sorted(NUMBERS * 5)


@pytest.mark.parametrize("partitions", [1, 3])
def test_numpy_integers_do_not_wrap(default_engine, partitions):
    numbers = parallelize([1, *np.array([100, 100, 99], np.int8)], partitions)
    assert (numbers.sum(), numbers.mean(), numbers.stats().sum) == (300, 75, 300)


@pytest.mark.parametrize("kind", [float, Decimal, np.float32])
@pytest.mark.parametrize("partitions", [1, 4])
def test_extremes_pass_over_any_kind_of_nan(default_engine, kind, partitions):
    numbers = parallelize(map(kind, ["nan", "2", "nan", "1"]), partitions)
    assert (numbers.min(), numbers.max()) == (1, 2)


@pytest.mark.parametrize("partitions", [1, 3])
def test_the_variance_of_large_numbers(default_engine, partitions):
    nanoseconds = [10**18 + n for n in (1, 2, 6)]
    variance = parallelize(nanoseconds, partitions).stats().variance
    assert variance == pytest.approx(statistics.pvariance(nanoseconds))
    assert parallelize([1e200, -1e200], partitions).stats().variance == float("inf")
