"""File formats, in both directions, against the classes of Hadoop, Spark and Avro."""

from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

import mrfast
from mrfast.spark import SparkContext
from tests.formats import jvm as java
from tests.formats import samples
from tests.formats.test_recorded import *  # noqa: F403

_random = Random(1)
# Several blocks, and a value that is larger than a chunk of Snappy or LZ4.
MANY = [(f"{n}é", _random.randbytes(300_000 if n == 5 else n % 900)) for n in range(3000)]


@pytest.fixture(scope="module")
def jvm():
    with java.started() as running:
        yield running


@pytest.fixture(scope="module")
def theirs(jvm, tmp_path_factory):
    jvm.write_samples(folder := tmp_path_factory.mktemp("theirs"))
    return folder


@pytest.mark.parametrize(("codec", "unit"), samples.LAYOUTS)
def test_spark_reads_our_sequence_files_in_splits(inline_engine, jvm, tmp_path, codec, unit):
    pairs = MANY[:100] if (codec, unit) == ("bzip2", "record") else MANY
    ours = mrfast.parallelize(pairs, 1)
    ours.write_sequence_file(tmp_path / "out", compression=codec, compress_by=unit)
    assert jvm.spark.sparkContext.sequenceFile(f"{tmp_path}/out", minSplits=3).collect() == pairs


@pytest.mark.parametrize("name", samples.WRITABLES)
def test_hadoop_reads_our_writables(inline_engine, jvm, theirs, tmp_path, name):
    ours = mrfast.parallelize([(value, value) for value in samples.WRITABLES[name]], 1)
    ours.write_sequence_file(tmp_path / "out", key_class=name, value_class=name)
    assert jvm.as_text(tmp_path / "out/part-00000") == jvm.as_text(theirs / f"{name}.seq")


@pytest.mark.parametrize("pairs", [samples.MAPS, [(2**40, 1.5)], [(True, None)]])
def test_the_adapter_saves_and_reads_as_spark_does(inline_engine, jvm, tmp_path, pairs):
    spark, codec = jvm.spark.sparkContext, "org.apache.hadoop.io.compress.SnappyCodec"
    spark.parallelize(pairs, 3).saveAsSequenceFile(f"{tmp_path}/spark", codec)
    with SparkContext() as sc:
        sc.parallelize(pairs, 3).saveAsSequenceFile(tmp_path / "ours", codec)
        assert sc.sequenceFile(tmp_path / "spark").collect() == pairs
    assert spark.sequenceFile(f"{tmp_path}/ours").collectAsMap() == dict(pairs)
    for part in ("part-00000", "part-00001", "part-00002"):
        headers = [(tmp_path / folder / part).read_bytes() for folder in ("spark", "ours")]
        assert len({header.partition(b"Codec")[0] for header in headers}) == 1


@pytest.mark.parametrize("codec", ["snappy", "lz4"])
def test_compressed_text_in_both_directions(inline_engine, jvm, tmp_path, codec):
    lines, spark = [value.hex() for _, value in MANY], jvm.spark.sparkContext
    halves = mrfast.parallelize(lines, 1).union(mrfast.parallelize([], 1))
    halves.write_text(tmp_path / "ours", compression=codec)
    found = spark.textFile(f"{tmp_path}/ours")
    assert found.collect() == lines
    found.saveAsTextFile(
        f"{tmp_path}/spark", f"org.apache.hadoop.io.compress.{samples.CODECS[codec]}"
    )
    assert mrfast.read_text(tmp_path / "spark").collect() == lines


@pytest.mark.parametrize("codec", ["snappy", "zstd", "zlib", "lz4", None])
def test_spark_reads_our_orc(inline_engine, jvm, tmp_path, codec):
    columns = {
        "day": (date(1, 1, 1), "0001-01-01"),
        "time": (datetime(1960, 1, 2, 3, 4, 5), "1960-01-02 03:04:05"),
        "last": (datetime(9999, 12, 31, 0, 0, 0, 5), "9999-12-31 00:00:00.000005"),
        "instant": (datetime(2024, 1, 2, tzinfo=UTC), "2024-01-02 00:00:00"),
        "money": (Decimal("-1.50"), "-1.50"),
        "nested": ([{"a": "é", "b": 1}, None], "[{é, 1}, null]"),
        "nothing": (None, None),
        "key": (7, "7"),
    }
    table = pa.table({name: [value] for name, (value, _) in columns.items()})
    mrfast.from_arrow(table).write_orc(tmp_path / "t", compression=codec, partition_by="key")
    found = jvm.spark.read.orc(f"{tmp_path}/t").selectExpr(*(f"string({n})" for n in columns))
    assert list(found.first()) == [text for _, text in columns.values()]
