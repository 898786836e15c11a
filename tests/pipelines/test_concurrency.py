"""`concurrency=` on map, flat_map and foreach."""

import asyncio
import functools
import itertools
import os
import random
import threading
import time

import pytest

import mrfast
from tests.support import first_time, partitions_of


def pause(n):
    return random.Random(n).random() / 2000


def square(n):
    time.sleep(pause(n))
    return n * n


async def square_async(n):
    await asyncio.sleep(pause(n))
    return n * n


class Squarer:
    async def __call__(self, n):
        return await square_async(n)


def upto(n):
    time.sleep(pause(n))
    yield from range(n)


async def upto_async(n):
    await asyncio.sleep(pause(n))
    for item in range(n):
        yield item


async def upto_list(n):
    return list(range(n))


class Signals:
    """They cannot be pickled, so functions reach them by name, in the inline engine."""

    barrier, async_barrier = threading.Barrier(5, timeout=30), asyncio.Barrier(5)
    window_is_full = threading.Event()


SQUARES = [square, square_async, Squarer(), functools.partial(square_async), lambda n: Squarer()(n)]
RANGES = [upto, upto_async, upto_list, range, lambda n: upto_async(n)]


@pytest.mark.parametrize("function", SQUARES)
def test_map_keeps_order_and_partitions(default_engine, function):
    squares = mrfast.parallelize(range(90), 3).map(function, concurrency=7)
    assert partitions_of(squares) == [[n * n for n in range(s, s + 30)] for s in (0, 30, 60)]


@pytest.mark.parametrize("function", RANGES)
def test_flat_map_keeps_order(default_engine, function):
    sizes = [0, 1, 255, 256, 257, 1000, 3, 512] * 3
    found = mrfast.parallelize(sizes, 2).flat_map(function, concurrency=3).collect()
    assert found == [item for size in sizes for item in range(size)]


def test_an_async_function_needs_no_concurrency(engine):
    assert mrfast.parallelize(range(4)).map(square_async).collect() == [0, 1, 4, 9]


@pytest.mark.parametrize("is_async", [False, True])
def test_exactly_so_many_calls_run_at_once(inline_engine, is_async):
    running, peaks = [], []

    def plain(n):
        running.append(n)
        Signals.barrier.wait()
        peaks.append(len(running))
        Signals.barrier.wait()
        running.remove(n)

    async def awaiting(n):
        running.append(n)
        await asyncio.wait_for(Signals.async_barrier.wait(), 30)
        peaks.append(len(running))
        await Signals.async_barrier.wait()
        running.remove(n)

    mrfast.parallelize(range(40), 1).foreach(awaiting if is_async else plain, concurrency=5)
    assert (len(peaks), max(peaks)) == (40, 5)


def test_a_slow_call_lets_others_run_but_not_far_ahead(inline_engine):
    started = []

    def call(n):
        started.append(n)
        if len(started) == 12:
            Signals.window_is_full.set()
        if n == 0:
            assert Signals.window_is_full.wait(30)
            time.sleep(0.05)
            return len(started)

    assert mrfast.parallelize(range(500), 1).map(call, concurrency=3).collect()[0] == 12


@pytest.mark.parametrize("is_async", [False, True])
def test_endless_generators_are_paused_and_then_stopped(inline_engine, is_async):
    made = []

    def endless(n):
        for item in itertools.count():
            made.append(item)
            yield n, item

    async def endless_async(n):
        for pair in endless(n):
            yield pair

    items = mrfast.parallelize(range(100), 1)
    items = items.flat_map(endless_async if is_async else endless, concurrency=4)
    assert items.take(600) == [(0, item) for item in range(600)]
    assert len(made) <= 7 * 256
    assert not [t for t in threading.enumerate() if t.name.startswith("mrfast-call")]


def test_objects_that_are_reused_are_seen_as_they_were_yielded(default_engine):
    def reusing(n):
        box = [None]
        for box[0] in range(n):
            yield box

    boxes = mrfast.parallelize([50], 1).flat_map(reusing)
    assert boxes.map(lambda box: square(box[0]), concurrency=8).collect() == [
        n * n for n in range(50)
    ]
    assert mrfast.parallelize([3]).flat_map(reusing, concurrency=2).collect() == [[0], [1], [2]]


def test_records_between_functions_need_not_be_picklable(default_engine):
    locks = mrfast.parallelize(range(3)).map(lambda n: threading.Lock())
    assert locks.map(lambda lock: lock.locked(), concurrency=2).collect() == [False] * 3


def failing(error, is_async):
    def plain(n):
        if n in (5, 9):
            raise error
        return n

    async def awaiting(n):
        return plain(n)

    return awaiting if is_async else plain


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error", [KeyError(1), StopIteration(), SystemExit(3)])
def test_the_first_failure_is_reported(default_engine, error, is_async):
    numbers = mrfast.parallelize(range(99), 1)
    expected = "SystemExit" if isinstance(error, SystemExit) else "on record 5"
    with pytest.raises(mrfast.TaskError, match=expected):
        numbers.map(failing(error, is_async), concurrency=8).collect()
    assert numbers.map(square_async, concurrency=50).count() == 99


@pytest.mark.parametrize("is_async", [False, True])
def test_bad_records_are_skipped_up_to_the_limit(engine, is_async):
    numbers, function = mrfast.parallelize(range(12), 2), failing(ValueError("no"), is_async)
    good = numbers.map(function, concurrency=4, skip_bad_records=2)
    assert good.collect() == [n for n in range(12) if n not in (5, 9)]
    assert sorted(skipped.record for skipped in mrfast.last_report().skipped) == ["5", "9"]
    with pytest.raises(mrfast.TaskError, match="skip_bad_records=1"):
        numbers.foreach(function, concurrency=4, skip_bad_records=1)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_skipped_or_repeated_call_leaves_no_extra_output(default_engine, tmp_path, is_async):
    def flaky(n):
        yield from range(n)
        if n == 700 or (n in (2, 600) and first_time(tmp_path / str(n))):
            raise ConnectionResetError

    async def flaky_async(n):
        for item in flaky(n):
            yield item

    sizes = mrfast.parallelize([2, 700, 600, 1], 1)
    found = sizes.flat_map(flaky_async if is_async else flaky, concurrency=2, skip_bad_records=1)
    assert found.collect() == [*range(2), *range(600), 0]


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_can_count(engine, is_async):
    total = mrfast.Accumulator(0, 0, lambda a, b: a + b)

    def plain(n):
        mrfast.increment_counter("calls", "made")
        total.add(n)

    async def awaiting(n):
        plain(n)

    mrfast.parallelize(range(200)).foreach(awaiting if is_async else plain, concurrency=16)
    assert (mrfast.last_report().counters, total.value) == ({"calls": {"made": 200}}, 19900)


def test_a_worker_has_one_event_loop(default_engine):
    async def where(_):
        loop = asyncio.get_running_loop()
        return os.getpid(), vars(loop).setdefault("mark", os.urandom(8))

    places = set(mrfast.parallelize(range(16), 16).map(where, concurrency=2).collect())
    assert len(places) == len(dict(places))


def test_filter_refuses_an_async_function():
    with pytest.raises(TypeError, match="filter cannot take an async function"):
        mrfast.parallelize(range(1)).filter(square_async)


@pytest.mark.parametrize("bad", [0, -1, 10**6, 2.5, "4"])
def test_concurrency_is_checked(bad):
    with pytest.raises((ValueError, TypeError)):
        mrfast.parallelize(range(1)).map(square, concurrency=bad)
