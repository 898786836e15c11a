"""A table from to_arrow is the caller's own, though it lies in memory that workers wrote."""

import gc
import os

import pyarrow as pa
import pytest

import mrfast
from mrfast.context import Tuning
from tests.processes import needs_proc

pytestmark = [pytest.mark.local, needs_proc]

TABLE = pa.table({"n": range(400_000), "text": [str(n) * 3 for n in range(400_000)]})


def mappings():
    with open("/proc/self/maps") as maps:
        return sum("mrfast" in line and "(deleted)" in line for line in maps)


@pytest.mark.parametrize(("workers", "portable"), [(0, False), (0, True), (2, False)])
def test_it_outlives_the_engine_and_then_leaves_nothing(workers, portable):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    with mrfast.Engine(workers, tuning=Tuning(portable=portable)):
        first = mrfast.from_arrow(TABLE).to_arrow()
        second = mrfast.from_arrow(TABLE).sort("text").to_arrow()
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= before
    assert first.cast(TABLE.schema) == TABLE
    assert second.cast(TABLE.schema) == TABLE.sort_by("text")
    held = mappings()
    del first, second
    assert portable or mappings() < held
