"""SequenceFiles: round trips, splits, the other doors, and what is refused."""

import random
import subprocess
import sys
from collections import Counter
from operator import add

import pytest

import mrfast
from mrfast import InputError, OutputError, TaskError, parallelize, read_sequence_file
from mrfast.io.sequence_files.header import Header
from mrfast.spark import SparkContext
from tests.formats import samples
from tests.streaming.support import parts
from tests.support import files_in, reported

_random = random.Random(1)
PAIRS = [(f"k{_random.randrange(50)}", _random.randrange(-(2**40), 2**40)) for _ in range(2000)]


def by_hand(path, key_class, value_class, *records):
    """Writes an uncompressed file of serialized keys and values."""
    classes = (
        name if "." in name else f"org.apache.hadoop.io.{name}" for name in (key_class, value_class)
    )
    rows = (len(k + v).to_bytes(4) + len(k).to_bytes(4) + k + v for k, v in records)
    path.write_bytes(Header(*classes, None, False, b"0123456789abcdef").encoded() + b"".join(rows))
    return path


@pytest.mark.parametrize(
    ("codec", "unit"), [*samples.LAYOUTS, ("zstd", "record"), ("zstd", "block")]
)
def test_any_split_reads_each_record_once(tiny_engine, tmp_path, codec, unit):
    pairs = PAIRS[:300] if codec and unit == "record" else PAIRS
    parallelize(pairs, 1).write_sequence_file(tmp_path / "out", compression=codec, compress_by=unit)
    for partitions in (None, 1, 37):
        found = read_sequence_file(tmp_path / "out", partitions=partitions)
        assert found.collect() == pairs
    assert sum(found.map_partitions(lambda pairs: [any(pairs)]).collect()) > 1


def test_a_cut_at_every_byte(inline_engine, theirs):
    path = theirs / "words_None_record.seq"
    assert read_sequence_file(path, partitions=path.stat().st_size).collect() == samples.WORDS


@pytest.mark.parametrize("name", samples.WRITABLES)
def test_our_records_are_hadoops_byte_for_byte(inline_engine, theirs, tmp_path, name):
    pairs = parallelize([(value, value) for value in samples.WRITABLES[name]], 1)
    pairs.write_sequence_file(tmp_path / "out", key_class=name, value_class=name)
    ours, hadoops = (
        read_sequence_file(p, raw=True) for p in (tmp_path / "out", theirs / f"{name}.seq")
    )
    assert ours.collect() == hadoops.collect()


@pytest.mark.parametrize("pairs", [samples.MAPS, [(True, None)], [(1.0, b"a"), (2, bytearray(1))]])
def test_classes_follow_from_the_first_pair(inline_engine, tmp_path, pairs):
    parallelize(pairs, 1).write_sequence_file(tmp_path / "out")
    assert read_sequence_file(tmp_path / "out").collect() == pairs


def test_functions_are_compiled_and_pairs_are_shuffled(engine, tmp_path):
    parallelize(PAIRS).write_sequence_file(tmp_path / "out", compression="snappy")
    pairs, totals = read_sequence_file(tmp_path / "out"), Counter()
    for key, value in PAIRS:
        totals[key] += value
    assert dict(pairs.reduce_by_key(add).collect()) == dict(totals)
    assert pairs.sort().collect() == sorted(PAIRS)
    odd = pairs.filter(lambda pair: pair[1] % 2 and pair[0] != "k1")
    assert odd.count() == sum(value % 2 and key != "k1" for key, value in PAIRS)
    assert (reported("native_records"), reported("interpreted_records")) == (len(PAIRS), 0)


def test_empty_parts_are_written_only_if_their_classes_are_known(inline_engine, tmp_path):
    parallelize([("a", 1)], 2).write_sequence_file(tmp_path / "inferred")
    named = {"key_class": "org.apache.hadoop.io.Text", "value_class": "VIntWritable"}
    parallelize([("a", 1)], 2).write_sequence_file(tmp_path / "named", compression="gzip", **named)
    (tmp_path / "no_bytes").touch()
    assert [len(files_in(tmp_path / name)) for name in ("inferred", "named")] == [2, 3]
    assert read_sequence_file(tmp_path).collect() == [("a", 1)] * 2


def test_folders_and_overwriting(inline_engine, tmp_path):
    def write(pairs, **options):
        parallelize(pairs).write_sequence_file(tmp_path / "out", partition_by=min, **options)

    write([(1, 5), (2, 5)])
    write([(2, 6)], overwrite="partitions")
    assert read_sequence_file(tmp_path / "out").collect() == [(1, 5), (2, 6)]


def test_our_own_file_as_a_value_holds_no_false_mark(tiny_engine, tmp_path):
    inner = [(n, bytes(500)) for n in range(40)]
    parallelize(inner, 1).write_sequence_file(tmp_path / "inner")
    outer = [(n, (tmp_path / "inner/part-00000").read_bytes()) for n in range(3)]
    parallelize(outer, 1).write_sequence_file(tmp_path / "outer")
    assert read_sequence_file(tmp_path / "outer", partitions=20).collect() == outer


def test_the_index_of_a_map_file_is_not_data(inline_engine, tmp_path):
    by_hand(tmp_path / "data", "Text", "Text", (b"\1a", b"\1b"))
    by_hand(tmp_path / "index", "Text", "LongWritable", (b"\1a", bytes(8)))
    assert read_sequence_file(tmp_path).collect() == [("a", "b")]


def test_standard_input(theirs):
    script = "import mrfast; print(mrfast.read_sequence_file('-').count())"
    content = (theirs / "words_deflate_block.seq").read_bytes()
    done = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
    assert done.stdout == b"40\n"


def test_text_that_is_not_utf8(inline_engine, tmp_path):
    path = by_hand(tmp_path / "a", "Text", "Text", (b"\1\xc3", b"\1a"), (b"\1\xa9", b"\1b"))
    with pytest.raises(InputError, match=r"not UTF-8.*errors="):
        read_sequence_file(path).collect()
    assert read_sequence_file(path, errors="replace").keys().collect() == ["\ufffd"] * 2
    with SparkContext() as sc:
        assert sc.sequenceFile(path).keys().collect() == ["\ufffd"] * 2


def test_another_class_is_read_only_raw(inline_engine, tmp_path):
    path = by_hand(tmp_path / "a", "Text", "com.example.Text", (b"\1a", b"\1\2"))
    with pytest.raises(InputError, match=r"class com\.example\.Text.*raw=True"):
        read_sequence_file(path).collect()
    assert read_sequence_file(path, raw=True).collect() == [(b"\1a", b"\1\2")]


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([("a", 1), ("b", "2")], {}, "value '2' cannot be written as LongWritable"),
        ([("a", 1), ("b", 1.0)], {}, "value 1.0 cannot"),
        ([("a", 1), ("b", True)], {}, "value True cannot"),
        ([("a", 1), (None, 1)], {}, "key None cannot be written as Text"),
        ([("a", 2**63)], {}, "cannot be written as LongWritable"),
        ([("a", 2**31)], {"value_class": "IntWritable"}, "cannot"),
        ([("a", 2**31)], {"value_class": "VIntWritable"}, "cannot"),
        ([("a", -129)], {"value_class": "ByteWritable"}, "cannot"),
        ([("a", 2**53 + 1)], {"value_class": "DoubleWritable"}, "cannot"),
        ([("a", 1e39)], {"value_class": "FloatWritable"}, "cannot"),
        ([("\ud800", 1)], {}, "cannot be written as Text"),
        ([("a", [1])], {}, r"no Writable holds \[1\]"),
        (["abc"], {}, r"expected a \(key, value\) pair"),
    ],
)
def test_a_value_that_does_not_fit_writes_nothing(inline_engine, tmp_path, pairs, options, message):
    with pytest.raises((OutputError, TaskError), match=message):
        parallelize(pairs, 1).write_sequence_file(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options", [{"key_class": "Word"}, {"compression": "xz"}, {"compress_by": "row"}]
)
def test_wrong_options(tmp_path, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        parallelize([]).write_sequence_file(tmp_path / "out", **options)


def test_the_spark_adapter(inline_engine, tmp_path):
    with SparkContext() as sc:
        codec = "org.apache.hadoop.io.compress.Lz4Codec"
        sc.parallelize([(1, 2**40)], 2).saveAsSequenceFile(f"file:{tmp_path}/out", codec)
        assert sc.sequenceFile(f"{tmp_path}/ou{{t,x}}").collect() == [(1, 2**40)]
        with pytest.raises(NotImplementedError, match="converter"):
            sc.sequenceFile(tmp_path / "out", keyConverter="com.example.Converter")
    empty_part = (tmp_path / "out/part-00000").read_bytes()
    assert all(name in empty_part for name in (b"IntWritable", b"LongWritable", codec.encode()))


def test_streamings_plain_input_format_passes_bytes_through(inline_engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mrfast.parallelize([(2, b"\xffb"), (10, b"a")], 1).write_sequence_file("in")
    flags = "-input in -inputformat org.apache.hadoop.mapred.SequenceFileInputFormat -mapper cat"
    assert parts(flags) == [b"10\ta\n2\t\xffb\n"]
    assert parts(f"-D stream.map.input.ignoreKey=true {flags}") == [b"a\t\n\xffb\t\n"]


@pytest.mark.parametrize("codec", ["snappy", "lz4"])
def test_text_in_hadoops_blocks(engine, tmp_path, codec):
    lines = [f"{n} {'x' * (n % 1000)}" for n in range(1000)]
    halves = parallelize(lines, 1).union(parallelize([], 1))
    for overwrite in (False, True):
        halves.write_text(tmp_path / "out", compression=codec, overwrite=overwrite)
    assert files_in(tmp_path / "out")[f"part-00001.{codec}"] == bytes(4)
    assert mrfast.read_text(tmp_path / "out").collect() == lines
