"""Runs the examples in docstrings on one small engine."""

import operator

import pytest

import mrfast


@pytest.fixture(autouse=True)
def doctest_engine(request, doctest_namespace):
    if not isinstance(request.node, pytest.DoctestItem):
        yield
        return
    doctest_namespace.update(mrfast=mrfast, parallelize=mrfast.parallelize, add=operator.add)
    with mrfast.Engine(workers=0):
        yield
