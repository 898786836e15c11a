"""Compressed input is read whole, and a binary format is an error that names it.

Spark wrote the files in data/, from the lines in HADOOP_FILES.
"""

import bz2
import gzip
import io
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest

from mrfast import InputError, parallelize, read_bytes, read_files, read_text
from mrfast.io.compression import CODECS
from mrfast.spark import SparkContext
from tests.processes import environment

DATA = Path(__file__).parent / "data"
LINES = [f"line {number % 10}" for number in range(1000)]
TEXT = "".join(f"{line}\n" for line in LINES).encode()
HADOOP_FILES = {"small": LINES, "long": ["a", "x" * 300_000, "b"], "empty": []}

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "deflate": zlib.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    "br": lambda data: pa.compress(data, "brotli", asbytes=True),
}


def written_by(write):
    write(sink := io.BytesIO())
    return sink.getvalue()


def write_zip(sink):
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr("a.txt", TEXT)


def write_tar(sink):
    with tarfile.open(fileobj=sink, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))


def write_orc(compression):
    return written_by(lambda sink: pa.orc.write_table(TABLE, sink, compression=compression))


TABLE = pa.table({"line": LINES})
BINARY_FILES = [
    ("part-00000", "SequenceFile", (DATA / "sequence_file").read_bytes()),
    ("a.zip", "zip", written_by(write_zip)),
    ("a.tar", "tar", written_by(write_tar)),
    ("a.tar.gz", "tar", gzip.compress(written_by(write_tar))),
    ("a.tgz", "gzip", gzip.compress(written_by(write_tar))),
    ("a", "Parquet", written_by(lambda sink: pa.parquet.write_table(TABLE, sink))),
    ("a", "Arrow", written_by(lambda sink: pa.feather.write_feather(TABLE, sink))),
    ("a", "ORC", write_orc("uncompressed")),
    ("a", "ORC", write_orc("zlib")),
    ("a", "bzip2", bz2.compress(TEXT)),
    ("a", "xz", lzma.compress(TEXT)),
    ("a", "zstd", COMPRESSORS["zst"](TEXT)),
    ("a", "LZ4", COMPRESSORS["lz4"](TEXT)),
    ("a.avro", "Avro", b"Obj\x01\x04\x14avro.codec\x08null\x16avro.schema"),
    ("a.lzo", "LZO", b"\x89LZO\0\r\n\x1a\n\x10\x40"),
    ("a.lzo_deflate", "LZO", b"\0\0\0\x02\0\0\0\x06\x13a\n\x11\0\0"),
    ("a.snappy", "snappy", b"\xff\x06\0\0sNaPpY\x01\x06\0\0"),
    ("a.snappy", "snappy", pa.compress(TEXT, "snappy", asbytes=True)),
]


@pytest.mark.parametrize("extension", ["snappy", "lz4"])
def test_hadoops_codecs_through_every_door(read_lines, extension):
    assert read_lines(DATA / f"hadoop_small.{extension}") == LINES


def test_a_sequence_file_is_refused_by_every_door(read_lines):
    with pytest.raises(InputError, match="sequence_file holds a Hadoop SequenceFile"):
        read_lines(DATA / "sequence_file")


@pytest.mark.parametrize("extension", ["snappy", "lz4"])
@pytest.mark.parametrize("name", HADOOP_FILES)
def test_hadoop_blocks_of_one_several_and_no_chunks(inline_engine, name, extension):
    assert read_text(DATA / f"hadoop_{name}.{extension}").collect() == HADOOP_FILES[name]


@pytest.mark.parametrize("extension", ["snappy", "lz4"])
def test_a_hadoop_block_that_is_cut_short_is_an_error(inline_engine, tmp_path, extension):
    whole = (DATA / f"hadoop_small.{extension}").read_bytes()
    for size in (1, 4, 6, 8, 50, len(whole) - 1):
        (path := tmp_path / f"a.{extension}").write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"truncated.*{extension}"):
            read_text(path).count()


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_random_data_reads_back_and_no_truncation_does(inline_engine, tmp_path, extension):
    draw = random.Random(2)
    path = tmp_path / f"a.{extension.upper()}"
    for content in (b"", draw.randbytes(70_000), bytes(1 << 18), bytes(600_000)):
        path.write_bytes(whole := COMPRESSORS[extension](content))
        assert read_files(path, encoding=None).values().collect() == [content]
        for size in draw.sample(range(1, len(whole)), min(5, len(whole) - 1)):
            path.write_bytes(whole[:size])
            with pytest.raises(InputError, match="truncated"):
                read_bytes(path).count()


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "deflate", "zst", "lz4"])
def test_damage_at_the_start_of_a_later_stream_is_an_error(inline_engine, tmp_path, extension):
    stream, path = COMPRESSORS[extension](TEXT), tmp_path / f"a.{extension}"
    path.write_bytes(stream * 3)
    assert read_text(path).collect() == LINES * 3
    for at in (0, 1, 2, 5):
        damaged = bytearray(stream)
        damaged[at] ^= 0x55
        path.write_bytes(stream + damaged + stream)
        if (extension, at) == ("gz", 5):  # a byte of the time in its header
            assert read_text(path).count() == 3000
        else:
            with pytest.raises(InputError, match="damaged"):
                read_text(path).count()


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz"])
def test_zero_padding_hides_no_stream(inline_engine, tmp_path, extension):
    (path := tmp_path / f"a.{extension}").write_bytes(
        (COMPRESSORS[extension](TEXT) + bytes(200_000)) * 2
    )
    assert read_text(path).collect() == LINES * 2


@pytest.mark.parametrize(
    ("name", "format", "content"), BINARY_FILES, ids=[format for _, format, _ in BINARY_FILES]
)
def test_a_binary_format_is_named(inline_engine, tmp_path, name, format, content):
    (path := tmp_path / name).write_bytes(content)
    for dataset in (read_bytes(path), read_text(path, partitions=50), read_files(path)):
        with pytest.raises(InputError, match=rf"(holds|is not) .*\b{format}\b"):
            dataset.count()


@pytest.mark.parametrize(
    "line", ["PAR1,gene", "ORC\x01elf", "ORC", "SEQ\x01a", "RCF\x011", "BZh91", "Obj\x01a", "PK"]
)
def test_text_that_starts_like_a_signature_is_text(inline_engine, tmp_path, line):
    (path := tmp_path / "a").write_text(f"{line}\n" * 100)
    assert read_text(path).collect() == [line] * 100


def test_any_file_can_be_read_whole_as_bytes(inline_engine, tmp_path):
    (path := tmp_path / "a.zip").write_bytes(content := written_by(write_zip))
    assert read_files(path, encoding=None).values().collect() == [content]


def test_sparks_binary_files_are_not_decompressed(inline_engine, tmp_path):
    (path := tmp_path / "a.gz").write_bytes(content := gzip.compress(TEXT))
    with SparkContext() as context:
        assert context.binaryFiles(path).values().collect() == [content]


def test_compressed_standard_input_is_an_error():
    command = [sys.executable, "-m", "mrfast", "sort", "-"]
    ran = subprocess.run(command, input=gzip.compress(TEXT), env=environment(), capture_output=True)
    assert ran.returncode and b"holds gzip data" in ran.stderr and not ran.stdout


def test_closed_standard_input_is_an_error(inline_engine, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input is closed"):
        read_text("-").count()


def test_a_codec_that_is_only_read_cannot_be_written(inline_engine, tmp_path):
    with pytest.raises(ValueError, match="gzip, bzip2, zstd, deflate, lz4, snappy or None"):
        parallelize(["a"]).write_text(tmp_path / "out", compression="xz")


@pytest.mark.parametrize("codec", ["snappy", "lz4"])
def test_hadoop_chunks_of_every_size_and_ratio(codec):
    draw = random.Random(3)
    for size in (0, 1, 200, 900, 3000, 60_000, 70_000, 1 << 17, 300_000):
        for data in (bytes(size), draw.randbytes(size)):
            assert CODECS[codec].decompress(CODECS[codec].compress(data)) == data
