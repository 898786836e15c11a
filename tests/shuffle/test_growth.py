"""A shuffle's work follows its data, and not its map tasks times its reduce tasks."""

import pickle
from collections import Counter
from itertools import pairwise
from random import Random

import pytest

import mrfast
from mrfast.errors import BlockLostError
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.shuffle.rows import Scatter, unpack
from mrfast.runtime.local import inline, store
from mrfast.shuffle.segments import offsets_of, slices
from tests.shuffle.segments import in_memory


def work_of_grouping(partitions):
    """Groups 5 pairs for each partition, and counts what is stored, read, sent and returned."""
    work = Counter()
    read, wait = store.SlotStore.read, inline.InlineBackend.wait

    def counting_read(self, extent, start, stop, into):
        work.update(reads=1, bytes_read=stop - start)
        read(self, extent, start, stop, into)

    def counting_wait(self):
        ((attempt, outcome, *_),) = finished = wait(self)
        work.update(
            sent=len(pickle.dumps(attempt.launch.stage.parts[attempt.task])),
            returned=len(outcome.summary),
            stored=sum(extent.size for extent in outcome.block),
        )
        return finished

    with pytest.MonkeyPatch.context() as patch, mrfast.Engine(workers=0):
        patch.setattr(store.SlotStore, "read", counting_read)
        patch.setattr(inline.InlineBackend, "wait", counting_wait)
        numbers = mrfast.parallelize(range(5 * partitions), partitions)
        groups = numbers.map(lambda n: (n % (2 * partitions), n)).group_by_key(partitions)
        found = dict(groups.map_values(list).collect())
    keys = range(2 * partitions)
    assert found == {key: list(range(key, 5 * partitions, len(keys))) for key in keys}
    return work


def test_ten_times_the_pairs_and_partitions_take_ten_times_the_work():
    small, large = work_of_grouping(100), work_of_grouping(1000)
    assert len(small) == 5
    assert {name: large[name] < 13 * small[name] for name in small} == dict.fromkeys(small, True)


def test_values_keep_their_order_when_large_and_small_map_tasks_mix():
    def pairs(task):
        return [(key, task) for key in range(500 if task % 3 == 1 else 2)]

    with mrfast.Engine(workers=0):
        groups = mrfast.parallelize(range(9), 9).flat_map(pairs).group_by_key(7)
        found = dict(groups.map_values(list).collect())
    assert found == {key: list(range(9)) if key < 2 else [1, 4, 7] for key in range(500)}


def segment_of(buckets):
    scatter, keys = Scatter(40, 1 << 20), Column(bytes([bucket]) for bucket in buckets)
    (segment,) = *scatter.add(Batch(keys, keys), Indices(buckets)), *scatter.finish()
    return bytes(segment)


def buckets_in(content, wanted):
    segment = in_memory(content)
    offsets = offsets_of(segment, wanted)
    rows = segment.read(0, len(content), Buffer())
    spans = pairwise(offsets)
    return [[key[0] for key in unpack(rows, [span]).keys.to_list()] for span in spans]


def test_any_range_of_buckets_is_found_in_a_segment_and_in_its_slices():
    random = Random(0)
    for _ in range(500):
        buckets = random.choices(range(40), k=random.choice([1, 3, 30, 300]))
        content, outer = segment_of(buckets), range(40)
        while content:
            wanted = range(*sorted(random.choices(range(41), k=2)))
            expected = [[bucket] * buckets.count(bucket) * (bucket in outer) for bucket in wanted]
            assert buckets_in(content, wanted) == expected
            (part,) = slices(in_memory(content), [wanted])
            assert bool(part) == any(expected)
            content = part and part.new_index + content[part.start : part.stop]
            outer = set(outer).intersection(wanted)


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
@pytest.mark.parametrize("start", [0, 16])
def test_a_damaged_index_is_a_lost_block(filler, start):
    content = segment_of([1, 5, 9])
    with pytest.raises(BlockLostError, match="damaged"):
        offsets_of(in_memory(content[:start].ljust(len(content), filler)), range(40))
