"""Reads the files that Java's classes wrote. tests/services runs these on fresh ones too."""

import json
from datetime import date, datetime

import pytest
from pyarrow import orc

import mrfast
from mrfast import InputError, col
from tests.formats import samples
from tests.formats.jvm import SPLIT_BYTES
from tests.streaming.support import parts
from tests.support import reported


@pytest.mark.parametrize(("codec", "unit"), samples.LAYOUTS)
def test_sequence_files_in_every_layout(inline_engine, theirs, codec, unit):
    path = theirs / f"words_{codec}_{unit}.seq"
    for partitions in (1, 2, 30):
        assert mrfast.read_sequence_file(path, partitions=partitions).collect() == samples.WORDS


@pytest.mark.parametrize("name", samples.WRITABLES)
def test_each_writable_as_key_and_value(inline_engine, theirs, name):
    pairs = mrfast.read_sequence_file(theirs / f"{name}.seq")
    expected = [(value, value) for value in samples.WRITABLES[name]]
    assert repr(pairs.collect()) == repr(expected)
    assert repr(pairs.map(lambda pair: (pair[1], pair[0])).collect()) == repr(expected)
    if name != "DoubleWritable":  # Keys from the file meet equal keys from Python.
        both = pairs.keys().distinct().union(mrfast.parallelize(samples.WRITABLES[name]))
        joined = pairs.cogroup(mrfast.parallelize(expected))
        assert joined.count() == both.distinct().count() == len(set(samples.WRITABLES[name]))


def test_maps(inline_engine, theirs):
    assert mrfast.read_sequence_file(theirs / "maps.seq").collect() == samples.MAPS


@pytest.mark.parametrize("name", [*samples.WRITABLES, "words_None_record", "words_deflate_block"])
def test_streaming_gets_hadoops_text_in_hadoops_splits(
    inline_engine, theirs, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    splits = json.loads((theirs / "as_text.json").read_text())[name]
    flags = f"-input {theirs}/{name}.seq -inputformat SequenceFileAsTextInputFormat -reducer NONE"
    if name.startswith("words"):
        flags = f"-D mapreduce.input.fileinputformat.split.maxsize={SPLIT_BYTES} {flags}"
        assert sum(map(bool, splits)) > 2
    expected = ["".join(f"{key}\t{value}\n" for key, value in pairs).encode() for pairs in splits]
    assert parts(f"{flags} -mapper cat") == expected


def test_sparks_orc_types(inline_engine, theirs):
    rows = mrfast.read_orc(theirs / "types.orc").to_arrow().to_pylist()
    assert rows == [samples.ORC_ROW, dict.fromkeys(samples.ORC_ROW)]


@pytest.mark.parametrize("codec", samples.ORC_CODECS)
def test_sparks_orc_statistics_and_julian_dates(inline_engine, theirs, codec):
    path = theirs / f"stripes_{codec}.orc"
    assert orc.ORCFile(path).nstripes == 3
    day = date.fromordinal(date(1578, 1, 1).toordinal() + 1023)
    found = mrfast.read_orc(path).filter(col("day") == day).to_arrow()
    assert found.to_pylist() == [{"id": 1023, "day": day}]
    assert reported("records_in") == (3000 if codec == "lzo" else 1024)


def test_orc_times_are_those_of_the_writers_clock(inline_engine, theirs):
    frame = mrfast.read_orc(theirs / "chicago.orc")
    assert frame.select("a").to_arrow()[0].to_pylist() == [datetime(2024, 7, 1, 12)]
    with pytest.raises(InputError, match=r"'b' holds times before 1900.*America/Chicago"):
        frame.to_arrow()


def test_sparks_distant_times(inline_engine, theirs):
    def times(name):
        return mrfast.read_orc(theirs / name).to_arrow()[0].to_pylist()

    assert times("utc.orc") == [*samples.DISTANT_TIMES, datetime(1, 1, 1)]
    assert times("chicago_distant.orc") == samples.DISTANT_TIMES


@pytest.mark.parametrize("codec", samples.AVRO_CODECS)
def test_avro_from_java(inline_engine, theirs, codec):
    row = {name: column[2] for name, column in samples.AVRO_COLUMNS.items()}
    table = mrfast.read_avro(theirs / f"{codec}.avro").to_arrow()
    assert table.to_pylist() == [row] * samples.AVRO_ROWS
