"""Warm engines that all tests share. Each fixture makes its engine the current one.

With MRFAST_TEST_CLUSTER set to what `Engine(cluster=)` takes, they run on that Ray cluster.
"""

import os

import pytest

import mrfast
from tests.support import ENGINES


class WarmEngine(mrfast.Engine):
    def close(self):
        """Leaving its `with` block keeps the workers for the next test."""


@pytest.fixture(scope="session")
def warm_engine():
    """Gives the shared engine of a name in ENGINES, starting it on first use."""
    started = {}

    def named(name):
        if name not in started:
            settings = ENGINES[name]
            if settings["workers"] and (cluster := os.environ.get("MRFAST_TEST_CLUSTER")):
                settings = {**settings, "cluster": cluster}
            started[name] = WarmEngine(**settings)
        return started[name]

    yield named
    for engine in started.values():
        mrfast.Engine.close(engine)


@pytest.fixture(params=list(ENGINES))
def engine(request, warm_engine):
    """Runs the test on each kind of engine."""
    with warm_engine(request.param) as current:
        yield current


@pytest.fixture
def default_engine(warm_engine):
    with warm_engine("default") as current:
        yield current


@pytest.fixture
def tiny_engine(warm_engine):
    with warm_engine("tiny") as current:
        yield current


@pytest.fixture
def inline_engine(warm_engine):
    with warm_engine("inline") as current:
        yield current
