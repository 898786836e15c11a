"""Nodes that die, join, lag, or are not fit to run tasks."""

import errno
import os
import random
import threading
import time
from collections import Counter
from dataclasses import replace

import pytest
import ray

import mrfast
from mrfast.errors import ClusterError
from mrfast.runtime.ray.nodes import on_node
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
    monkeypatch.setattr("mrfast.runtime.ray.backend._STALLED_SECONDS", 0.25)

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


def test_random_keys_survive_a_lost_node(cluster, on_cluster, tmp_path):
    def random_key(number):
        if number % 1000 == 0 and not (tmp_path / "doomed").exists():
            meet(tmp_path)
        return random.random()

    def reduce(partition, pairs):
        if partition == 3:
            doom_this_node(tmp_path / "doomed")
        return (number for _, number in pairs)

    shuffled = mrfast.parallelize(range(24_000), 4).key_by(random_key).partition_by(4)
    on_nodes = replace(MERGING, inline_bytes=0)  # The driver would keep such small blocks safe.
    with on_cluster(tuning=on_nodes), killing_the_doomed_node(cluster, tmp_path / "doomed"):
        shuffled.map_partitions_with_index(reduce).write_text(tmp_path / "out")
    assert sorted(map(int, content_of(tmp_path / "out").split())) == list(range(24_000))
    assert "different records" in str(mrfast.last_report())


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO])
def test_a_retry_avoids_the_node_that_failed(on_cluster, code):
    def work(broken):
        if this_node() in broken:
            raise OSError(code, os.strerror(code))
        return this_node()

    # The first is the one that would get a lone task.
    first, second = sorted(living_nodes())
    with on_cluster():
        assert mrfast.parallelize([{first}]).map(work).collect() == [second]
        assert reported("retries") == 1
        expected = mrfast.DiskFullError if code == errno.ENOSPC else mrfast.TaskError
        with pytest.raises(expected, match=os.strerror(code)):
            mrfast.parallelize([{first, second}]).map(work).collect()
        # A full disk is tried once on each node, and another error until the attempts are used up.
        assert reported("retries") == (1 if code == errno.ENOSPC else 3)


def add_node_with_other_mrfast(cluster, tmp_path):
    """Adds a node on which `import mrfast` runs the file `other.py` in this folder."""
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
    return cluster.add_node(num_cpus=1, env_vars={"PYTHONPATH": str(tmp_path)}, **NODE)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("raise ModuleNotFoundError('none here')", "has no working mrfast"),
        ("import time; time.sleep(3600)", "did not answer"),
    ],
)
def test_an_unfit_node_that_joins_is_passed_over(
    cluster, on_cluster, tmp_path, monkeypatch, caplog, source, complaint
):
    def work(_):
        (tmp_path / "started").touch()
        wait_until((tmp_path / "noticed").exists, 120)
        return this_node()

    def join():
        wait_until((tmp_path / "started").exists, 120)
        monkeypatch.setattr("mrfast.runtime.ray.nodes._PROBE_SECONDS", seconds)
        joined.append(add_node_with_other_mrfast(cluster, tmp_path))
        wait_until(lambda: complaint in caplog.text, 120)
        monkeypatch.setattr("mrfast.runtime.ray.nodes._PROBE_SECONDS", 60)
        (tmp_path / "noticed").touch()

    (tmp_path / "other.py").write_text(source)
    fit, joined, seconds = living_nodes(), [], 1 if "sleep" in source else 60
    (joiner := threading.Thread(target=join)).start()
    try:
        with on_cluster():
            for _ in range(2):
                assert set(mrfast.parallelize(range(6), 6).map(work).collect()) <= fit
    finally:
        joiner.join()
        kill_node(cluster, joined[0].node_id)
    assert caplog.text.count(joined[0].node_id[:8]) == 1


def test_a_node_with_another_mrfast_or_none_is_named(cluster, on_cluster, tmp_path):
    node = add_node_with_other_mrfast(cluster, tmp_path)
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
