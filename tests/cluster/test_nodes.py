"""Nodes that die, join, lag, or are not fit to run tasks."""

import os
import threading
import time
from collections import Counter
from dataclasses import replace

import pytest
import ray

import mrfast
from mrfast.errors import ClusterError
from mrfast.runtime.cluster.nodes import on_node
from tests import oracle
from tests.cluster.support import (
    HASTY,
    MERGING,
    NODE,
    doom_this_node,
    kill_node,
    killing_the_doomed_node,
    living_nodes,
    meet,
    this_node,
)
from tests.support import content_of, files_in, first_time, reported, wait_until

PAIRS = [(n, f"{n * 7919 % 997:03}") for n in range(24_000)]


class Gather(mrfast.Job):
    """Counts its calls. With `dies_in`, a node is lost once each node has finished such a task."""

    dies_in = folder = None

    def mapper_init(self):
        self.begin("map")

    def mapper(self, number, word):
        mrfast.increment_counter("calls", "map")
        yield word, f"{number:060}"

    def reducer_init(self):
        self.begin("reduce")

    def reducer(self, word, numbers):
        mrfast.increment_counter("calls", "reduce")
        yield word, ",".join(numbers)

    def begin(self, phase):
        meet(self.folder)
        if phase == self.dies_in and not first_time(self.folder / f"{phase}-{this_node()}"):
            doom_this_node(self.folder / "doomed")


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_lost_node_costs_only_recomputation(cluster, on_cluster, tmp_path, phase):
    job = Gather(dies_in=phase, folder=tmp_path)
    with on_cluster(tuning=MERGING), killing_the_doomed_node(cluster, tmp_path / "doomed"):
        job.apply(PAIRS).write_text(tmp_path / "out")
    groups = oracle.group((word, f"{number:060}") for number, word in PAIRS)
    expected = [f"{word}\t{','.join(numbers)}" for word, numbers in groups.items()]
    assert sorted(content_of(tmp_path / "out").decode().splitlines()) == sorted(expected)
    report = mrfast.last_report()
    assert report.counters == {"calls": {"map": 24_000, "reduce": 997}}
    assert 0 < report.stages[0].recomputed < report.stages[0].tasks
    assert reported("retries") >= 1


def test_a_node_that_joins_gets_work_and_a_lost_cache_is_made_again(cluster, on_cluster, tmp_path):
    (again := tmp_path / "again").mkdir()

    def tagged(number):
        meet(tmp_path)
        return number, this_node(), bytes(200_000)

    with on_cluster(tuning=HASTY):
        cached = mrfast.parallelize(range(6), 6).map(tagged).cache()
        homes = Counter(cached.map(lambda record: record[1]).collect())
        reading = iter(cached)
        kill_node(cluster, lost := min(homes))
        assert [record[0] for record in reading] == list(range(6))

        def join():
            wait_until(lambda: any(again.iterdir()), 120)
            cluster.add_node(num_cpus=1, **NODE)

        (joiner := threading.Thread(target=join)).start()
        seen = cached.map(lambda record: meet(again) or (*record[:2], this_node())).collect()
        joiner.join()
    assert [number for number, _, _ in seen] == list(range(6))
    assert lost not in {made for _, made, _ in seen}
    wait_until(lambda: lost not in living_nodes())
    assert {read for _, _, read in seen} == living_nodes() != set(homes)


def test_a_straggler_is_backed_up_only_on_request(on_cluster, tmp_path):
    def straggling(seconds, marker):
        def work(number):
            mrfast.increment_counter("calls", "all")
            if number == 3 and first_time(marker):
                time.sleep(seconds)
            return number

        return mrfast.parallelize(range(6), 6).map(work)

    with on_cluster(tuning=HASTY):
        straggling(0.5, tmp_path / "a").write_text(tmp_path / "patient")
        assert reported("backups") == 0
    with on_cluster(tuning=HASTY, speculate=True):
        straggling(3600, tmp_path / "b").write_text(tmp_path / "hasty")
        assert reported("backups") >= 1
        assert mrfast.last_report().counters == {"calls": {"all": 6}}
    assert files_in(tmp_path / "hasty") == files_in(tmp_path / "patient")


def test_a_dead_or_stuck_worker_loses_no_finished_work(on_cluster, tmp_path):
    def work(number):
        if number == 4 and first_time(tmp_path / "died"):
            os._exit(1)
        if number == 5 and first_time(tmp_path / "hung"):
            time.sleep(3600)
        return number, bytes(40_000 * number)

    with on_cluster(task_timeout=3, tuning=replace(HASTY, inline_bytes=0)):
        assert sorted(mrfast.parallelize(range(6), 6).map(work).sort().keys().collect()) == [
            *range(6)
        ]
    assert reported("retries") >= 2
    assert reported("recomputed") == 0


def test_a_failure_stops_the_other_tasks(on_cluster, tmp_path):
    def work(number):
        meet(tmp_path)
        time.sleep(3600 * number)
        raise KeyError("missing")

    with on_cluster():
        with pytest.raises(mrfast.TaskError, match="KeyError: 'missing' on record 0") as caught:
            mrfast.parallelize(range(2)).map(work).collect()
        assert isinstance(caught.value.__cause__, KeyError)
        wait_until(lambda: ray.available_resources().get("CPU") == 2)


@pytest.mark.parametrize("workers", [None, 1])
def test_a_node_that_others_keep_busy_is_worked_around(on_cluster, monkeypatch, workers):
    monkeypatch.setattr("mrfast.runtime.cluster.backend._STALLED_SECONDS", 0.25)

    @ray.remote(num_cpus=1)
    class Squatter:
        def node(self):
            return ray.get_runtime_context().get_node_id()

    # The one that would get the first task.
    taken = min(living_nodes())
    squatter = Squatter.options(scheduling_strategy=on_node(taken)["scheduling_strategy"]).remote()
    try:
        assert ray.get(squatter.node.remote()) == taken
        with on_cluster(workers=workers, tuning=HASTY):
            used = mrfast.parallelize(range(4)).map(lambda _: this_node()).collect()
    finally:
        ray.kill(squatter)
    assert used == [*(living_nodes() - {taken})] * 4


def test_a_node_with_another_mrfast_or_none_is_named(cluster, on_cluster, tmp_path):
    # Ray starts each worker with this node's PYTHONPATH, where a hook stands in for the package.
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys\n"
        "class Finder:\n"
        "    def find_spec(self, name, *rest):\n"
        "        if name == 'mrfast':\n"
        "            from importlib.util import spec_from_file_location\n"
        f"            return spec_from_file_location(name, {str(tmp_path / 'other.py')!r})\n"
        "sys.meta_path.insert(0, Finder())\n"
    )
    node = cluster.add_node(num_cpus=1, env_vars={"PYTHONPATH": str(tmp_path)}, **NODE)
    try:
        for source, complaint in [
            ("raise ModuleNotFoundError('none here')", r"no working mrfast \(none here\)"),
            ("__version__ = '0.0.1'", "mrfast 0.0.1"),
        ]:
            (tmp_path / "other.py").write_text(source)
            with pytest.raises(ClusterError, match=rf"{node.node_id[:8]}\) has {complaint}; inst"):
                on_cluster().__enter__()
    finally:
        kill_node(cluster, node.node_id)
