"""The block store reuses freed space where it cannot punch holes."""

import os
import random

import pytest

import mrfast
from mrfast.context import KB, MB, TaskMetrics, Tuning
from mrfast.kernels.memory.buffer import Buffer
from mrfast.runtime.local.store import Slot, SlotStore

pytestmark = pytest.mark.local


def test_a_small_cache_does_not_keep_the_space_of_later_jobs():
    with mrfast.Engine(workers=0, tuning=Tuning(portable=True)) as engine:
        large, kept = mrfast.parallelize(range(40), 2).map(lambda _: bytes(100 * KB)), []
        for number in range(10):
            # Stored while the shuffle's blocks are, so it lies beyond them in the file.
            kept.append(large.repartition(1).map(lambda _, n=number: n).cache())
            assert kept[-1].count() == 40
        assert sum(os.fstat(fd).st_size for fd in engine._backend.descriptors()) < 9 * MB
        assert [dataset.sum() for dataset in kept] == [40 * n for n in range(10)]


@pytest.mark.parametrize("seed", range(5))
def test_reused_space_never_overlaps_live_data(tmp_path, seed):
    draw, slot = random.Random(seed), Slot.create(100 * KB, str(tmp_path), portable=True)
    store, live, written = SlotStore(slot, TaskMetrics()), {}, 0
    for _ in range(1000):
        if len(live) < draw.randrange(20):
            content = draw.randbytes(draw.randrange(1, 30 * KB))
            live[store.write(Buffer(content))] = content
            written += len(content)
        elif live:
            extent = draw.choice(list(live))
            store.read(extent, 0, extent.size, found := Buffer())
            assert bytes(found) == live.pop(extent)
            slot.release([extent])
            for file in slot.files:
                file.join_gaps()
    assert sum(file.end for file in slot.files) < written // 10
    for file in slot.files:
        os.close(file.fd)


def test_huge_pages_neither_overwrite_extents_nor_outlive_them(tmp_path):
    draw, slot = random.Random(0), Slot.create(100 * MB, str(tmp_path), portable=False)
    store, live = SlotStore(slot, TaskMetrics()), {}
    for size in [1, 2 * MB - 8 * KB, 1, 1, 5 * MB, 700 * KB, 2 * MB, 1, 3 * MB]:
        content = draw.randbytes(size)
        live[store.write(Buffer(content))] = content
    for extent in draw.sample(list(live), len(live)):
        store.read(extent, 0, extent.size, found := Buffer())
        assert bytes(found) == live[extent]
        slot.release([extent])
    assert os.fstat(slot.memory.fd).st_blocks == 0
    for file in slot.files:
        os.close(file.fd)
