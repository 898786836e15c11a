"""Results stay right when users' functions are random, or start threads."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import add

import numpy as np
import pytest

import mrfast
from mrfast import parallelize

HOT = [("hot", 1)] * 400


def salt(key):
    return random.randrange(4)


AFTER_SALTING = {
    "reduce_by_key": (lambda pairs: pairs.reduce_by_key(add), [("hot", 400)]),
    "group_by_key": (lambda pairs: pairs.group_by_key(4).map_values(len), [("hot", 400)]),
    "join": (lambda pairs: pairs.join(parallelize(HOT[:1]), "outer"), [("hot", (1, 1))] * 400),
    "subtract_by_key": (lambda pairs: pairs.subtract_by_key(parallelize(HOT[:1])), []),
    "job": (
        lambda pairs: mrfast.map_reduce(pairs, None, lambda key, ones: [(key, len(ones))]),
        [("hot", 400)],
    ),
}


@pytest.mark.parametrize("name", AFTER_SALTING)
def test_a_later_shuffle_does_not_trust_a_partition_function(engine, name):
    operation, expected = AFTER_SALTING[name]
    assert operation(parallelize(HOT, 8).partition_by(4, salt)).collect() == expected


def test_a_later_shuffle_does_not_trust_a_jobs_partition_key(engine):
    class Salted(mrfast.Job):
        reducers = 4

        def partition_key(self, key):
            return random.random()

        def reducer(self, key, counts):
            yield key, sum(counts)

    assert Salted().apply(parallelize(HOT, 8)).reduce_by_key(add).collect() == [("hot", 400)]


@pytest.mark.parametrize("draw", [random.random, random.gauss, np.random.rand, np.random.normal])
def test_a_captured_random_function_differs_between_partitions(default_engine, draw):
    assert len(set(parallelize(range(16), 8).map(lambda _: draw()))) == 16


def test_threads_of_a_task_lose_no_count(default_engine):
    def slow_add(total, term):
        time.sleep(0)  # Lets another thread run between the read and the write.
        return total + term

    total = mrfast.Accumulator(0, 0, slow_add)

    def count(_):
        for _ in range(300):
            total.add(1)
            mrfast.increment_counter("threads", "calls")

    def in_threads(_):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(count, range(8)))

    parallelize([None]).foreach(in_threads)
    assert total.value == 2400
    assert mrfast.last_report().counters == {"threads": {"calls": 2400}}


@pytest.mark.parametrize("partitions", [None, 2])
@pytest.mark.parametrize("lists_first", [False, True])
@pytest.mark.parametrize("lists_are_many", [False, True])
def test_changing_a_joined_value_leaves_other_rows_alone(
    default_engine, partitions, lists_first, lists_are_many
):
    def grown(values):
        items = values[0 if lists_first else 1]
        items.append(None)
        return len(items)

    lists = parallelize((key, []) for key in range(500 if lists_are_many else 1))
    numbers = parallelize((key // 3, 0) for key in range(3 if lists_are_many else 1500))
    left, right = (lists, numbers) if lists_first else (numbers, lists)
    assert left.join(right, partitions=partitions).values().map(grown).collect() == [1, 1, 1]


def test_classes_with_slots_keep_them_in_workers(default_engine):
    @dataclass(slots=True)
    class Slotted:
        number: int

    class Private:
        __slots__ = ("__number", "__weakref__")

        def __init__(self, number):
            self.__number = number

        def number(self):
            return self.__number

    numbers = mrfast.parallelize(range(2))
    assert numbers.map(Slotted).collect() == [Slotted(0), Slotted(1)]
    assert [private.number() for private in numbers.map(Private)] == [0, 1]
