"""Warm engines that all tests share. Each fixture makes its engine the current one."""

import pytest

import mrfast
from mrfast.kernels.text import scan
from tests.support import ENGINES


def pytest_configure(config):
    config.addinivalue_line("markers", "local: is about the back end of one machine")


@pytest.fixture(autouse=True)
def brief_backoff(monkeypatch):
    """Tests of failures do not wait out the pauses between a task's attempts."""
    monkeypatch.setattr("mrfast.runtime.scheduler.BACKOFF_SECONDS", (0.01, 0.01, 0.01))


class WarmEngine(mrfast.Engine):
    def close(self):
        """Leaving its `with` block keeps the workers for the next test."""


@pytest.fixture(scope="session")
def warm_engine():
    """Gives the shared engine of a name in ENGINES, starting it on first use."""
    started = {}

    def named(name):
        if name not in started:
            started[name] = WarmEngine(**ENGINES[name])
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


@pytest.fixture(params=["simd", "portable"])
def scanner(request):
    """Runs a test with the SIMD scanner, and again with the portable one."""
    scan.allow_simd(request.param == "simd")
    yield
    scan.allow_simd(True)
