"""What the adapter promises beyond giving PySpark's results."""

import math
import os
import random
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from operator import add

import numpy as np
import pytest

import mrfast
from mrfast.runtime.engine import current_engine
from mrfast.spark import SparkConf, SparkContext, SparkFiles, SparkSession
from mrfast.spark.rdd import portable_hash
from mrfast.spark.statcounter import StatCounter
from tests.support import stage_names


@pytest.fixture
def sc(default_engine):
    with SparkContext() as context:
        yield context


def test_known_functions_still_run_as_kernels(sc, tmp_path):
    (tmp_path / "in").write_text("a b")
    words = sc.textFile(tmp_path / "in").flatMap(lambda line: line.split())
    counts = words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    plan = counts.toDebugString()
    assert plan.count(b"<lambda>) [native]") == 2
    assert b"[python]" not in plan


def test_order_and_placement_survive_spills(tiny_engine):
    generator = random.Random(0)
    pairs = [(generator.randrange(50), n) for n in range(3000)]
    with SparkContext() as sc:
        rdd = sc.parallelize(pairs, 5)
        placed = rdd.repartitionAndSortWithinPartitions(3, ascending=False).glom().collect()
        zipped = rdd.zip(sc.range(3000, numSlices=2)).collect()
        groups = rdd.groupByKey(3, lambda key: key + 1).mapValues(list).glom().collect()
    descending = sorted(pairs, key=lambda pair: -pair[0])
    assert placed == [[pair for pair in descending if pair[0] % 3 == n] for n in range(3)]
    assert zipped == [(pair, pair[1]) for pair in pairs]
    assert [dict(partition) for partition in groups] == [
        {key: [v for k, v in pairs if k == key] for key in range(50) if (key + 1) % 3 == n}
        for n in range(3)
    ]


def test_equal_keys_meet_after_partition_by(sc):
    @dataclass(frozen=True)
    class Box:
        content: object

    def pairs(one):
        return [(key, 1) for key in [None, "a", float("nan"), one, (None, one), Box(None)]]

    rdd = sc.parallelize(
        [1, 1.0, True, Decimal(1), np.True_, np.int8(1), np.float32(1), 1], 8
    ).flatMap(pairs)
    assert rdd.partitionBy(11).reduceByKey(add).values().collect() == [8] * 6


def test_a_salting_partition_function_splits_no_group(sc):
    def salt(key):
        return random.randrange(4)

    pairs = sc.parallelize([("hot", n) for n in range(200)], 4)
    assert pairs.partitionBy(4, salt).reduceByKey(add).collect() == [("hot", 19900)]
    assert pairs.reduceByKey(add, 4, salt).collect() == [("hot", 19900)]
    assert pairs.groupByKey(4, salt).collect() == [("hot", list(range(200)))]
    assert pairs.partitionBy(4, salt).join(pairs.partitionBy(4, salt)).count() == 200**2


def test_groups_go_where_the_partition_function_says(sc):
    groups = sc.parallelize([(n % 4, n) for n in range(8)]).groupByKey(2, lambda key: key // 2)
    assert list(map(sorted, groups.glom().collect())) == [
        [(0, [0, 4]), (1, [1, 5])],
        [(2, [2, 6]), (3, [3, 7])],
    ]


def test_rdds_partitioned_by_the_default_hash_are_joined_in_place(sc):
    left, right = (sc.range(100).keyBy(int).partitionBy(4).cache() for _ in range(2))
    assert left.count() == right.count() == left.fullOuterJoin(right).count()
    assert not any(name.endswith("scatter") for name in stage_names())


def test_workers_agree_on_hashes(sc):
    hashes = sc.range(8, numSlices=8).map(lambda _: portable_hash(("a", None, frozenset([None]))))
    assert len(set(hashes.collect())) == 1


def test_a_false_promise_to_preserve_partitioning_splits_no_group(sc):
    placed = sc.range(8).keyBy(int).partitionBy(4)
    rekeyed = placed.mapPartitions(lambda pairs: (("all", n) for n, _ in pairs), True)
    assert rekeyed.reduceByKey(add).collect() == [("all", 28)]


def test_captured_classes_and_shared_variables_work_on_every_engine(engine):
    @dataclass(frozen=True)
    class Label:
        text: str

    with SparkContext() as sc:
        names, calls = sc.broadcast([Label("even"), Label("odd")]), sc.accumulator(0)

        def labelled(number):
            calls.add(1)
            return names.value[number % 2], 1

        counts = sc.range(5).map(labelled).reduceByKey(add).collectAsMap()
    assert (counts, calls.value) == ({Label("even"): 3, Label("odd"): 2}, 5)


def test_a_long_lineage(sc):
    rdd = sc.range(3)
    for _ in range(1000):
        rdd = rdd.map(lambda n: n + 1)
    assert rdd.collect() == [1000, 1001, 1002]


def test_samples_have_the_right_sizes(sc):
    pairs = sc.range(20_000).keyBy(lambda n: n % 2)
    sizes = [part.count() for part in pairs.randomSplit([1, 3], seed=0)]
    assert sizes == pytest.approx([5000, 15_000], rel=0.05)
    for replace, fractions in [(False, {0: 0.3, 1: 0.8}), (True, {0: 0.3, 1: 2.5})]:
        sample = pairs.sampleByKey(replace, fractions, seed=0)
        expected = {key: 10_000 * fraction for key, fraction in fractions.items()}
        assert sample.countByKey() == pytest.approx(expected, rel=0.06)
    assert Counter(Counter(pairs.takeSample(False, 500, 0)).values()) == {1: 500}
    assert pairs.takeSample(True, 5, seed=1) == pairs.takeSample(True, 5, seed=1)


def test_an_unseeded_split_is_still_a_split(sc):
    assert sorted(sc.union(sc.range(100).randomSplit([1, 1])).collect()) == list(range(100))


def test_estimates_are_exact(sc):
    rdd = sc.parallelize([1, 1, 4])
    assert (rdd.countApprox(1), rdd.countApproxDistinct(), rdd.meanApprox(1)) == (3, 2, 2.0)
    assert (rdd.sumApprox(1).low, rdd.sumApprox(1).high) == (6.0, 6.0)


def test_stat_counters_merge():
    first = StatCounter([1, 2])
    merged = first.copy().merge(3).mergeStats(StatCounter([6]))
    assert (first.count(), merged.count(), merged.mean(), merged.max()) == (2, 4, 3.0, 6.0)
    assert StatCounter().min() == math.inf


def test_a_checkpoint_outlasts_unpersist(sc):
    calls = sc.accumulator(0)
    rdd = sc.range(3).map(lambda n: calls.add(1)).cache()
    assert (rdd.count(), rdd.unpersist().count(), calls.value) == (3, 3, 6)
    rdd.checkpoint()
    assert (rdd.count(), rdd.unpersist().count(), calls.value) == (3, 3, 9)


def test_a_checkpoint_is_written_to_its_folder_and_cuts_the_lineage(sc, tmp_path):
    (lines := tmp_path / "lines").write_text("a\nb\nc\n")
    calls = sc.accumulator(0)
    sc.setCheckpointDir(str(tmp_path / "saved"))
    rdd = sc.textFile(str(lines), 2).map(lambda line: calls.add(1) or line.upper())
    partitions = rdd.getNumPartitions()
    rdd.checkpoint()
    assert not (tmp_path / "saved").exists()
    assert rdd.collect() == ["A", "B", "C"]
    lines.unlink()
    assert (rdd.count(), rdd.getNumPartitions(), calls.value) == (3, partitions, 3)
    assert rdd.getCheckpointFile().startswith(f"file:{tmp_path}/saved/")
    assert rdd.isCheckpointed() and not rdd.isLocallyCheckpointed()
    assert mrfast.load(rdd.getCheckpointFile()).collect() == ["A", "B", "C"]


def test_a_broadcast_value_does_not_travel_with_each_stage(sc):
    table = sc.broadcast("x" * 100_000)
    assert len(table.value) == 100_000
    assert len(mrfast.shipping.pack(table).data) < 1000
    table.destroy()
    with pytest.raises(mrfast.MrfastError, match="after destroy"):
        sc.range(1).map(lambda _: table.value).collect()


def test_one_choice_in_braces_is_enough_and_a_missing_path_fails_only_the_action(sc, tmp_path):
    (tmp_path / "100%25").write_text("line")
    ((name, _),) = sc.wholeTextFiles(f"file://{tmp_path}/{{absent,100%25}}").collect()
    assert sc.textFile(name).collect() == ["line"]
    missing = sc.textFile(f"{tmp_path}/{{absent,gone}}")
    with pytest.raises(mrfast.InputError, match="absent,gone"):
        missing.count()


def test_a_name_with_a_comma_is_one_file_if_it_exists(sc, tmp_path):
    (tmp_path / "a,{b}").write_text("line")
    assert sc.textFile(tmp_path / "a,{b}").collect() == ["line"]


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda sc: sc.emptyRDD().first(), ValueError, "RDD is empty"),
        (lambda sc: sc.emptyRDD().reduce(add), ValueError, "empty RDD"),
        (lambda sc: sc.range(2).reduce(lambda a, b: int("x")), mrfast.TaskError, "invalid literal"),
        (lambda sc: sc.range(2).zip(sc.range(3)).count(), mrfast.TaskError, "same number"),
        (lambda sc: sc.range(2).union([1]), TypeError, "expected an RDD"),
        (lambda sc: sc.range(2).map(lambda _: sc).count(), TypeError, "only by the driver"),
        (lambda sc: sc.range(2).map(sc.range(1).take).count(), TypeError, "RDD cannot be used"),
        (lambda sc: sc.range(2).pipe("false", checkCode=True).count(), mrfast.TaskError, "status"),
        (lambda sc: sc.range(2).histogram([1, 1]), ValueError, "must increase"),
        (lambda sc: sc.range(2).randomSplit([0, 0]), ValueError, "must be positive"),
        (lambda sc: sc.range(2).saveAsTextFile("out", "a.LzoCodec"), ValueError, "GzipCodec"),
        (lambda sc: sc.pickleFile(__file__).count(), mrfast.InputError, "saveAsPickleFile"),
        (lambda sc: sc.accumulator([]), TypeError, "AccumulatorParam"),
        (lambda sc: sc.range(2).barrier(), NotImplementedError, "RDD.barrier"),
        (lambda sc: sc.hadoopFile("in"), NotImplementedError, "JVM"),
        (lambda sc: SparkSession(sc).read, NotImplementedError, "mrfast.Frame"),
        (lambda sc: SparkContext(), ValueError, "already running"),
    ],
)
def test_mistakes_are_named(sc, action, error, message):
    with pytest.raises(error, match=message):
        action(sc)


def test_a_cluster_master_is_refused():
    with pytest.raises(ValueError, match="MRFAST_CLUSTER"):
        SparkContext("yarn")


def test_a_session_sets_up_and_takes_down_its_context(tmp_path):
    conf = SparkConf().setExecutorEnv("GREETING", "hello")
    builder = SparkSession.builder.master("local").appName("app").config(conf=conf)
    with builder.config("spark.default.parallelism", 3).getOrCreate() as session:
        sc = session.sparkContext
        assert SparkSession.builder.getOrCreate().sparkContext is sc
        assert (sc.appName, current_engine().workers) == ("app", 1)
        greetings = sc.range(3).mapPartitions(lambda _: [os.environ["GREETING"]])
        assert greetings.collect() == ["hello"] * 3
        sc.addFile(__file__)
        added = SparkFiles.get("test_adapter.py")
        assert os.path.exists(added)
        assert sc.listFiles == [f"file:{__file__}"]
    assert "GREETING" not in os.environ
    assert not os.path.exists(added)
    with SparkSession.builder.getOrCreate() as session:
        assert session.sparkContext.master == "local[*]"
