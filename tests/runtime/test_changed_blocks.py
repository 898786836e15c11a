"""A lost block that is recomputed differently, as with random keys, is never mixed with the old."""

import json
import random
from contextlib import nullcontext
from operator import add

import pytest

import mrfast
from mrfast import TaskError, parallelize
from mrfast.context import task
from mrfast.errors import BlockLostError
from tests.support import content_of, first_time, reported

NUMBERS = list(range(1000))


def report_a_lost_block():
    """Fails the running task as a damaged block of its input would, on any back end."""
    inputs = task().inputs
    stage = max(inputs)
    raise BlockLostError("lost by the test", (stage, min(inputs[stage])))


def losing_once(dataset, marker):
    """The last partition's first attempt finds a block lost, so others have read it by then."""

    def check(records):
        if task().index == task().task_count - 1 and first_time(marker):
            report_a_lost_block()
        return records

    return dataset.map_partitions(check)


def lose_on_read(monkeypatch, engine, after):
    """Makes one of the driver's own reads fail, after so many have succeeded."""
    read, calls = engine._backend.read, iter(range(10**9))

    def flaky(*arguments):
        if next(calls) == after:
            raise BlockLostError("lost by the test")
        read(*arguments)

    monkeypatch.setattr(engine._backend, "read", flaky)


def randomly_keyed():
    return parallelize(NUMBERS, 2).key_by(lambda _: random.random())


def random_half():
    return parallelize(NUMBERS, 4).filter(lambda _: random.random() < 0.5)


def was_run_again():
    return any("different records" in note for note in mrfast.last_report().notes)


SHUFFLES = {
    "hash": lambda: randomly_keyed().partition_by(2).values(),
    "function": lambda: (
        parallelize(NUMBERS, 2).key_by(abs).partition_by(2, lambda _: random.randrange(2)).values()
    ),
    "sampled sort": lambda: randomly_keyed().sort(partitions=3).values(),
    "groups": lambda: randomly_keyed().group_by_key(3).flat_map(lambda group: group[1]),
    "two shuffles": lambda: randomly_keyed().partition_by(2).values().repartition(3),
    "round robin": lambda: (
        parallelize(NUMBERS, 2)
        .map_partitions(lambda numbers: sorted(numbers, key=lambda _: random.random()))
        .repartition(3)
    ),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_each_row_arrives_once(engine, tmp_path, shuffle):
    assert sorted(losing_once(SHUFFLES[shuffle](), tmp_path / "lost").collect()) == NUMBERS
    assert was_run_again()


def test_a_block_that_comes_back_the_same_costs_only_its_own_task(engine, tmp_path):
    shuffled = parallelize(NUMBERS, 2).key_by(str).partition_by(2).values()
    assert sorted(losing_once(shuffled, tmp_path / "lost").collect()) == NUMBERS
    assert (reported("recomputed"), mrfast.last_report().notes) == (1, [])


def test_indices_have_no_gaps_or_repeats(engine, tmp_path):
    def check(pair):
        if task().index == 0 and first_time(tmp_path / "lost"):
            report_a_lost_block()
        return pair[1]

    indices = random_half().zip_with_index().map(check).collect()
    assert indices == list(range(len(indices)))
    assert was_run_again()


def test_parts_counters_and_skipped_records_come_from_one_run(engine, tmp_path):
    total = mrfast.Accumulator(0, 0, add)

    class Unsteady(mrfast.Job):
        reducers, skip_bad_records = 3, 200

        def mapper(self, _, number):
            if random.random() < 0.1:
                raise ValueError(number)
            mrfast.increment_counter("test", "kept")
            total.add(number)
            yield random.random(), number

        def reducer(self, key, numbers):
            return ((key, number) for number in numbers)

    kept = Unsteady().apply(parallelize(NUMBERS, 2).key_by(abs)).values()
    losing_once(kept, tmp_path / "lost").write_text(tmp_path / "out")
    written = list(map(int, content_of(tmp_path / "out").split()))
    entries = map(json.loads, (tmp_path / "out/_SKIPPED.jsonl").read_text().splitlines())
    skipped = [int(entry["error"].split()[-1]) for entry in entries]
    assert sorted(written + skipped) == NUMBERS
    assert mrfast.last_report().counters == {
        "test": {"kept": len(written)},
        "mrfast": {"skipped_records": len(skipped)},
    }
    assert total.value == sum(written)
    assert was_run_again()


def test_caches_made_from_a_changed_block_are_dropped_and_others_stay(engine, tmp_path):
    def check(number):
        if task().index == 0 and first_time(tmp_path / "lost"):
            report_a_lost_block()
        return number

    def counted(number):
        mrfast.increment_counter("test", "calls")
        return number

    half = random_half().cache()
    negated = half.map(lambda n: -n).cache()
    unrelated = parallelize(NUMBERS).map(counted).cache()
    negated.union(unrelated).count()
    after = half.map(check).collect()
    assert was_run_again()
    assert (half.collect(), negated.collect()) == (after, [-n for n in after])
    assert (unrelated.count(), mrfast.last_report().counters) == (1000, {})


def test_a_cache_made_by_the_abandoned_run_still_counts_once(engine, tmp_path):
    total = mrfast.Accumulator(0, 0, add)
    numbers = parallelize(NUMBERS, 2).map(lambda n: total.add(1) or n).cache()
    shuffled = numbers.key_by(lambda _: random.random()).partition_by(2)
    assert losing_once(shuffled, tmp_path / "lost").count() == total.value == 1000
    assert was_run_again()


def test_collect_starts_over_when_a_block_changes_under_it(default_engine, monkeypatch):
    lose_on_read(monkeypatch, default_engine, after=2)
    assert sorted(randomly_keyed().partition_by(2).values().collect()) == NUMBERS
    assert was_run_again()


def test_an_iterator_fails_rather_than_mix_two_versions(default_engine, monkeypatch):
    reading = iter(randomly_keyed().partition_by(2).values())
    next(reading)
    lose_on_read(monkeypatch, default_engine, after=0)
    with pytest.raises(TaskError, match=r"rest of the result cannot be read.*run the job again"):
        list(reading)


def test_an_iterator_takes_a_new_version_of_a_partition_that_it_has_not_begun(
    default_engine, monkeypatch
):
    reading = iter(randomly_keyed())
    first = next(reading)
    lose_on_read(monkeypatch, default_engine, after=0)
    assert [number for _, number in [first, *reading]] == NUMBERS
    assert reported("recomputed") == 1


@pytest.mark.parametrize(
    ("use", "is_safe"),
    [
        (lambda cached: cached, True),
        (lambda cached: cached.union(cached), False),
        (lambda cached: cached.cartesian(cached.map(str)).keys(), False),
    ],
)
def test_an_iterator_takes_a_new_input_only_if_no_other_partition_read_the_old(
    default_engine, monkeypatch, use, is_safe
):
    cached = parallelize(range(10), 2).map(lambda n: (n, random.randbytes(8))).cache()
    reading = iter(use(cached))
    first = next(reading)
    cached.uncache()  # Frees its blocks, as if they were lost too.
    lose_on_read(monkeypatch, default_engine, after=0)
    with nullcontext() if is_safe else pytest.raises(TaskError, match="rest of the result"):
        assert [number for number, _ in [first, *reading]] == list(range(10))


def test_nothing_is_printed_twice(default_engine, monkeypatch, capfd):
    lose_on_read(monkeypatch, default_engine, after=1)
    with pytest.raises(TaskError, match="rest of the result cannot be read"):
        randomly_keyed().partition_by(2).values().write_text("-")
    printed = capfd.readouterr().out.split()
    assert 0 < len(printed) == len(set(printed))


def test_a_job_that_loses_blocks_in_every_run_gives_up(inline_engine):
    with pytest.raises(TaskError, match="lost blocks in each of 4 runs"):
        randomly_keyed().partition_by(2).foreach(lambda _: report_a_lost_block())


def test_a_frame_is_run_again_too(engine, tmp_path):
    shuffled = losing_once(SHUFFLES["hash"](), tmp_path / "lost")
    table = shuffled.map(lambda n: {"n": n}).to_frame({"n": "int64"}).to_arrow()
    assert sorted(table["n"].to_pylist()) == NUMBERS
    assert was_run_again()
