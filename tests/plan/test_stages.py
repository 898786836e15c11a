"""What the planner hands to the scheduler, and the policies that every front door shares."""

from operator import add

import pytest

import mrfast
from mrfast import parallelize, shipping
from mrfast.context import Tuning
from mrfast.runtime.scheduler import Scheduler
from tests.support import stage_names


@pytest.fixture
def stages(monkeypatch):
    """The stages that have been run so far."""
    seen, run = [], Scheduler.run

    def noting(self, stage, absorb):
        seen.append(stage)
        run(self, stage, absorb)

    monkeypatch.setattr(Scheduler, "run", noting)
    return seen


def test_a_stage_lists_the_users_functions_and_what_each_task_reads(stages):
    def mapper(_, n):
        yield n % 3, n

    with mrfast.Engine(workers=0):
        mrfast.map_reduce(enumerate(range(9)), mapper).group_by_key(2).collect()
    mapping, reducing = stages
    assert mapping.pipeline.operators[0].transform.function is mapper
    assert not any(part.dependencies for part in mapping.parts)
    assert [[d.stage for d in part.dependencies] for part in reducing.parts] == [
        [mapping.number]
    ] * 2


def test_only_the_tasks_that_probe_a_broadcast_depend_on_it(stages):
    with mrfast.Engine(workers=0):
        joined = parallelize([(n, n) for n in range(999)], 2).join(parallelize([(1, "a")]))
        assert joined.union(parallelize([0], 1)).collect() == [(1, (1, "a")), 0]
    small, last = stages
    read = [[d.stage for d in part.dependencies] for part in last.parts]
    assert read == [[small.number], [small.number], []]


def test_a_function_is_looked_into_at_the_action():
    operation = add
    with mrfast.Engine(workers=0):
        reduced = parallelize([("a", 2), ("a", 5)]).reduce_by_key(lambda a, b: operation(a, b))
        assert reduced.collect() == [("a", 7)]
        operation = max
        assert reduced.collect() == [("a", 5)]


def test_the_plan_does_not_depend_on_the_compiler():
    def total(key, values):
        yield key, sum(values)

    runs = []
    for compiles in (True, False):
        with mrfast.Engine(workers=0, compile=compiles):
            result = mrfast.map_reduce([(n % 3, n / 7) for n in range(99)], None, total).collect()
            runs.append((result, stage_names()))
    assert runs[0] == runs[1]
    assert "combine" in runs[0][1][0]


def test_steps_without_user_code_are_not_marked_as_python():
    with mrfast.Engine(workers=0):
        numbers = parallelize(range(9))
        mixed = numbers.sample(0.5).subtract(numbers).intersection(numbers).distinct()
        pairs = mixed.zip_with_index().keys().cartesian(numbers)
        assert "[python]" not in pairs.explain()


@pytest.mark.parametrize(
    ("step", "tasks_per_pilot", "stored_waves"),
    [(7919, 8, [2]), (1, 8, [2, 14]), (7919, 1, [16])],
    ids=["mixed", "in order", "no pilots"],
)
def test_a_sort_stores_only_its_pilots_if_they_agree(stages, step, tasks_per_pilot, stored_waves):
    def counted(n):
        mrfast.increment_counter("test", "calls")
        return n * step % 4000

    with mrfast.Engine(workers=0, tuning=Tuning(tasks_per_pilot=tasks_per_pilot)):
        assert parallelize(range(4000), 16).map(counted).sort().collect() == list(range(4000))
        assert mrfast.last_report().counters["test"]["calls"] == 4000
    waves = [len(stage.parts) for stage in stages if stage.name.endswith("sampled")]
    assert waves == stored_waves


def test_the_tasks_of_a_wide_union_do_not_each_load_every_branch(stages):
    with mrfast.Engine(workers=1):
        first, *others = (parallelize([n], 1) for n in range(300))
        assert first.union(*others).collect() == list(range(300))
    assert len(shipping.pack(stages[0].pipeline).data) < 1000
