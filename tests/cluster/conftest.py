"""One Ray cluster for all these tests: a head, and two nodes of one CPU.

They are collected only inside the network namespace that `benchmarks.loopback` makes.
"""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

import mrfast
from benchmarks import loopback
from mrfast.context import KB
from tests.cluster.support import NODE, living_nodes
from tests.support import ENGINES, TINY, wait_until

if not loopback.is_isolated():
    collect_ignore_glob = ["test_*.py"]

QUICK = {
    "max_io_workers": 1,
    "oom_grace_period_s": 0,
    # Ray would otherwise take half a minute to give up on a node.
    "health_check_initial_delay_ms": 0,
    "object_manager_pull_timeout_ms": 500,
    "health_check_period_ms": 200,
    "health_check_failure_threshold": 3,
}


@pytest.fixture(scope="session")
def ray_cluster():
    with loopback.cluster(2, QUICK, **NODE) as started:
        started.connect()
        yield started


@pytest.fixture(autouse=True)
def cluster(ray_cluster):
    """The cluster with two nodes, whatever earlier tests did to it."""
    while len(ray_cluster.worker_nodes) < 2:
        ray_cluster.add_node(num_cpus=1, **NODE)
    while len(ray_cluster.worker_nodes) > 2:
        ray_cluster.remove_node(next(iter(ray_cluster.worker_nodes)), allow_graceful=False)
    wait_until(lambda: len(living_nodes()) == 2)
    return ray_cluster


@pytest.fixture
def warm_engine(warm_engine, cluster, monkeypatch):
    """The shared engines, with the cluster as their back end."""
    merging = replace(TINY, piece_bytes=4 * KB, fan_out=5, patience=0.01)
    monkeypatch.setitem(ENGINES["tiny"], "tuning", merging)
    for name in ("tiny", "default"):
        monkeypatch.setitem(ENGINES[name], "cluster", cluster.address)

    def named(name):
        engine = warm_engine(name)
        assert engine.settings.cluster, f"the shared engine {name!r} is not on the cluster"
        return engine

    return named


@pytest.fixture(autouse=True)
def no_task_is_moved_for_being_slow_to_start(monkeypatch):
    """On a busy machine that would add attempts, which tests count."""
    monkeypatch.setattr("mrfast.runtime.ray.backend._STALLED_SECONDS", 3600)


@pytest.fixture(params=["tiny"])
def engine(request, warm_engine):
    """Of the shared engines, the one whose small thresholds reach the most paths."""
    with warm_engine(request.param) as current:
        yield current


@pytest.fixture
def on_cluster(cluster):
    return lambda **settings: mrfast.Engine(cluster=cluster.address, **settings)


@pytest.fixture
def driver(tmp_path):
    """Runs Python as another driver. Only it sees what is in the folder `private`."""
    (private := tmp_path / "private").mkdir()
    hide = 'mount -t tmpfs none "$0" && cd "$0" && exec "$@"'
    package = os.path.dirname(os.path.dirname(mrfast.__file__))

    def run(*arguments, **environ):
        return subprocess.run(
            ["unshare", "--mount", "sh", "-c", hide, private, sys.executable, *arguments],
            env=os.environ | {"PYTHONPATH": package} | environ,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def pytest_collection_modifyitems(items):
    """Of the borrowed tests, keeps those that use a shared engine, and not for local matters."""

    def stays_local(item):
        shared = {"engine", "default_engine", "tiny_engine"}.intersection(item.fixturenames)
        return not shared or item.get_closest_marker("local")

    items[:] = [i for i in items if not (i.path.name == "test_same_engine.py" and stays_local(i))]
