"""`toLocalIterator` computes a partition only when it is reached."""

from operator import add

import pytest

import mrfast
from mrfast import TaskError
from mrfast.spark import SparkContext


@pytest.fixture
def sc(default_engine):
    with SparkContext() as context:
        yield context


@pytest.mark.parametrize(("prefetch", "computed"), [(False, [2, 2, 4, 4]), (True, [4, 4, 4, 4])])
def test_partitions_are_computed_as_they_are_reached(sc, prefetch, computed):
    seen = sc.accumulator(0)
    numbers = sc.range(8, numSlices=4).map(lambda n: seen.add(1) or n).toLocalIterator(prefetch)
    assert [(next(numbers), seen.value) for _ in range(4)] == list(enumerate(computed))
    assert list(numbers) == [4, 5, 6, 7]
    assert seen.value == 8


def test_a_later_failure_comes_after_the_earlier_records(sc):
    numbers = sc.range(4, numSlices=2).map(lambda n: 6 // (3 - n)).toLocalIterator()
    assert [next(numbers), next(numbers)] == [2, 3]
    with pytest.raises(TaskError, match="ZeroDivisionError"):
        next(numbers)


def test_a_shuffle_runs_once_while_other_jobs_come_between(sc, tmp_path):
    def logged(n):
        with open(tmp_path / "calls", "a") as log:
            log.write(".")
        return n % 10, n

    totals = sc.range(100, numSlices=3).map(logged).reduceByKey(add, 4)
    numbered = totals.mapPartitionsWithIndex(lambda index, pairs: ((index, p) for p in pairs))
    found = [record for record in numbered.toLocalIterator() if sc.range(3).count()]
    assert (tmp_path / "calls").read_text() == "." * 100
    assert found == numbered.collect()


def test_closing_the_engine_does_not_end_it_silently():
    with mrfast.Engine(workers=0), SparkContext() as sc:
        numbers = sc.range(2, numSlices=2).toLocalIterator()
        assert next(numbers) == 0
    with pytest.raises(mrfast.MrfastError, match="engine was closed"):
        next(numbers)
