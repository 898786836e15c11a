"""Where blocks lie, and what crosses between nodes."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from operator import add
from random import Random

import pytest
import ray

import mrfast
from mrfast.context import KB, MB
from mrfast.runtime.ray.merging import Bundle, split
from mrfast.runtime.ray.objects import Shard
from tests.cluster.support import MERGING, NODE, meet, this_node
from tests.support import content_of, files_in, reported, wait_until


def random_lines(count):
    random = Random(count)
    return [random.randbytes(49).hex().encode() + b"\n" for _ in range(count)]


def merges():
    return [stage for stage in mrfast.last_report().stages if stage.name == "merge"]


@pytest.mark.parametrize(
    ("tuning", "rounds"),
    [
        (replace(MERGING, piece_bytes=64 * MB), 0),
        (MERGING, 1),
        (replace(MERGING, fan_out=3, merge_bytes=200 * KB), 2),
        (replace(MERGING, piece_bytes=64 * MB, fan_in=2), 1),
    ],
)
def test_merging_changes_no_byte_of_the_output(on_cluster, tmp_path, tuning, rounds):
    (source := tmp_path / "in").write_bytes(b"".join(random_lines(10_000)))
    pairs = mrfast.read_text(source).map(lambda line: (line[:2], line))
    groups = pairs.group_by_key(7).map_values(list)
    with mrfast.Engine(workers=2, memory="1GB", tuning=tuning):
        groups.write_text(tmp_path / "here")
    with on_cluster(memory="512MB", tuning=tuning):
        groups.write_text(tmp_path / "there")
    assert len(merges()) == rounds
    assert files_in(tmp_path / "there") == files_in(tmp_path / "here")


def test_a_node_fetches_only_what_it_reduces(on_cluster, tmp_path):
    lines = random_lines(40_000)
    (source := tmp_path / "in").write_bytes(b"".join(lines))
    spread = mrfast.read_bytes(source).map_partitions(lambda rows: meet(tmp_path) or rows)
    with on_cluster(tuning=MERGING):
        spread.sort().write_bytes(tmp_path / "out")
    assert content_of(tmp_path / "out") == b"".join(sorted(lines))
    *_, scatter, merge, reduce = (stage.metrics for stage in mrfast.last_report().stages)
    assert scatter.remote_bytes == merge.remote_bytes == 0
    assert reduce.remote_bytes > 0
    assert 1 <= (reduce.local_bytes + reduce.remote_bytes) / scatter.bytes_out < 1.02
    assert "read remotely" in str(mrfast.last_report())


def test_tasks_go_to_their_cached_partitions(on_cluster, tmp_path):
    def made_on(numbers):
        meet(tmp_path)
        return [(this_node(), bytes(20 * KB))]

    with on_cluster(tuning=MERGING):
        cached = mrfast.parallelize(range(12), 12).map_partitions(made_on).cache()
        assert cached.count() == 12
        places = cached.map(lambda record: (record[0], this_node())).collect()
        assert reported("local_bytes") > 12 * 20 * KB
        assert reported("remote_bytes") == 0
    assert len(set(places)) == 2
    assert all(made == read for made, read in places)


def test_an_idle_node_takes_tasks_from_a_busy_one(on_cluster, tmp_path):
    with on_cluster(workers=1, tuning=replace(MERGING, patience=0.05)) as engine:
        cached = mrfast.parallelize([bytes(20 * KB)], 1).cache()
        assert cached.count() == engine.workers == 1
    with on_cluster(tuning=replace(MERGING, patience=0.05)):
        twice = cached.union(cached)
        assert twice.map(lambda record: meet(tmp_path) or len(record)).sum() == 40 * KB
        assert reported("remote_bytes") > 20 * KB


def test_more_than_the_object_stores_hold_is_spilled_by_ray(on_cluster):
    def records(number):
        return ((index * 8 + number, bytes(64 * KB)) for index in range(450))

    with on_cluster(memory="48MB"):
        groups = mrfast.parallelize(range(8), 8).flat_map(records).group_by_key(16)
        sizes = groups.map_values(lambda values: sum(map(len, values))).collect()
    assert sorted(sizes) == [(key, 64 * KB) for key in range(8 * 450)]
    assert mrfast.last_report().stages[0].metrics.spilled_bytes > 0
    assert mrfast.last_report().stages[0].metrics.bytes_out > 2 * NODE["object_store_memory"]


def test_the_driver_holds_only_its_allowance_of_small_blocks(on_cluster):
    records = [bytes([n]) * (40 * KB) for n in range(6)]
    with on_cluster(
        tuning=replace(MERGING, batch_bytes=KB, segment_bytes=1, inline_bytes=100 * KB)
    ) as engine:
        cached = mrfast.parallelize([0, 1]).flat_map(lambda n: records).cache()
        assert cached.collect() == records * 2
        ((stage,),) = (flow.inputs for flow in engine.cache.values())
        refs = [shard.ref for block in stage.blocks.values() for shard in block]
        assert len(refs) == 12

        def held_by_the_driver():
            places = ray.experimental.get_object_locations(refs).values()
            return sum(not place["node_ids"] for place in places)

        # Each of the two tasks may leave 50 KB.
        wait_until(lambda: held_by_the_driver() == 2)


def test_blocks_are_freed_with_the_job(on_cluster):
    def objects():
        return len(ray._private.worker.global_worker.core_worker.get_all_reference_counts())

    with on_cluster(tuning=MERGING):
        before = objects()
        counts = mrfast.parallelize(range(20_000)).map(lambda n: (n % 5000, 1)).reduce_by_key(add)
        assert dict(counts.collect()) == Counter(n % 5000 for n in range(20_000))
        wait_until(lambda: objects() <= before + 1)


@pytest.mark.parametrize(("nodes", "maps", "size"), [(100, 20_000, 64 * MB), (100, 20_000, 3 * KB)])
def test_pieces_grow_with_the_data_and_not_with_maps_times_reducers(nodes, maps, size):
    tuning = mrfast.context.Tuning()
    shards = [Shard(None, size, str(n % nodes), (0, n), 0) for n in range(maps)]
    pending, pieces = [Bundle([range(n, n + 1) for n in range(4096)], shards, False)], 0
    while pending:
        if step := split(bundle := pending.pop(), tuning.merge_bytes, tuning):
            assert sorted(map(id, chain(*step.runs))) == sorted(map(id, bundle.shards))
            assert [lane for group in step.groups for lane in group] == list(bundle.lanes)
            cut = [
                run[0]._replace(size=sum(shard.size for shard in run) // len(step.groups))
                for run in step.runs
            ]
            pieces += len(cut) * len(step.groups)
            pending += [Bundle(group, cut, True) for group in step.groups]
        else:
            assert len(bundle.lanes) == 1 or sum(s.size for s in bundle.shards) < 512 * KB
    assert pieces < min(maps * 4096 / 100, 3 * maps * size / tuning.piece_bytes)
