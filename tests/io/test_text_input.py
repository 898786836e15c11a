"""Reading files as lines, as whole contents and as records of bytes."""

import bz2
import codecs
import gzip
import random

import pyarrow
import pytest

import mrfast
from mrfast import InputError, read_bytes, read_files, read_text
from tests.support import reported

LINES = ["é😀", "", "a\x85b\u2028c\fd\v\x1c", "", "\ufeffnot first", " end "]
MIXED = "é😀\r\n\ra\x85b\u2028c\fd\v\x1c\n\r\n\ufeffnot first\r end "

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def file(tmp_path):
    def made(content, name="in.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return made


@pytest.mark.parametrize("ending", ["", "\n", "\r", "\r\n"], ids=repr)
def test_a_split_edge_at_every_byte(inline_engine, file, ending):
    path = file("\ufeff" + MIXED + ending)
    assert read_text(path).collect() == LINES
    assert read_text(path, partitions=100_000).collect() == LINES
    assert reported("tasks") == path.stat().st_size


@pytest.mark.parametrize("delimiter", [b"\n", b"\0", b"ab", b"aa", b"aba"], ids=repr)
def test_delimited_records_with_a_split_edge_at_every_byte(inline_engine, file, delimiter):
    content = bytes(random.Random(1).choices(b"aaab\n\r\0\xff", k=200)) + b"."
    records = read_bytes(file(content), delimiter, partitions=100_000)
    assert records.collect() == content.split(delimiter)


def test_partitions_is_met_where_a_file_can_be_split(inline_engine, file):
    assert read_text(file("line\n" * 400), partitions=4).count_partitions() == 4


def test_fixed_records(engine, file):
    content = random.Random(1).randbytes(7 * 3000)
    expected = [content[at : at + 7] for at in range(0, len(content), 7)]
    assert read_bytes(file(content), record_size=7, partitions=11).collect() == expected
    with pytest.raises(InputError, match=r"in\.txt.*record_size"):
        read_bytes(file(content + b"x"), record_size=7).count()


def test_random_lines_some_longer_than_a_split(engine, file):
    rng = random.Random(4)
    lines = ["é" * rng.choice([1, 31, 32, 500, 20_000]) + str(n) for n in range(200)]
    path = file("".join(line + rng.choice(["\n", "\r", "\r\n"]) for line in lines))
    assert read_text(path, partitions=60).collect() == lines


@pytest.mark.parametrize(
    ("content", "lines"), [("", []), ("\n", [""]), ("\ufeff", []), ("\r\r\n", ["", ""])]
)
def test_the_smallest_files(default_engine, file, content, lines):
    assert read_text(file(content)).collect() == lines


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "utf-8-sig", "gb18030"])
def test_other_encodings(tiny_engine, file, encoding):
    path = file(((MIXED + "\n") * 3000).encode(encoding))
    assert read_text(path, encoding=encoding, partitions=9).collect() == LINES * 3000


def test_undecodable_bytes_name_the_file_the_line_and_the_option(engine, file):
    path = file(b"fine\r\n" * 9000 + b"caf\xe9\nfine")
    with pytest.raises(InputError, match=r"in\.txt, line 9001\b.*encoding="):
        read_text(path, partitions=5).count()
    with pytest.raises(InputError, match=r"in\.txt, line 9001\b"):
        read_text(path, encoding="ascii", partitions=5).count()
    for options in ({"encoding": "latin-1"}, {"errors": "replace"}, {"errors": "surrogateescape"}):
        assert read_text(path, **options).collect()[9000] == b"caf\xe9".decode(**options)


def test_nothing_is_guessed(default_engine, file):
    with pytest.raises(InputError, match="encoding="):
        read_text(file("text".encode("utf-16"))).collect()
    with pytest.raises(ValueError, match="klingon"):
        read_text("anything", encoding="klingon")


def test_read_bytes_decodes_nothing(default_engine, file):
    assert read_bytes(file(codecs.BOM_UTF8 + b"a\r\n\xff")).collect() == [
        b"\xef\xbb\xbfa\r",
        b"\xff",
    ]


def test_read_files(engine, file):
    contents = {str(file(text, name)): text for name, text in [("a", "x\r\ny\n"), ("b", "")]}
    assert read_files(list(contents)).collect() == list(contents.items())
    assert read_files(list(contents), encoding=None).values().collect() == [b"x\r\ny\n", b""]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_every_member_of_joined_compressed_files(default_engine, file, extension):
    members = [COMPRESSORS[extension](text) for text in (b"a\nb", b"", b"c\nd\n")]
    assert read_text(file(b"".join(members), f"in.{extension}")).collect() == ["a", "bc", "d"]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_truncated_or_mislabelled_compressed_file_is_named(default_engine, file, extension):
    whole = COMPRESSORS[extension](random.Random(1).randbytes(5000).hex().encode())
    for content in (whole[: len(whole) // 2], whole[:-1], b"plain text, for all its name"):
        with pytest.raises(InputError, match=f"bad.{extension}"):
            read_text(file(content, f"bad.{extension}")).count()


def test_input_order_is_argument_order_then_path(engine, file, tmp_path):
    for name in ("d/b", "d/a/z", "d/c", "e", "g2.log", "g1.log", "[odd].txt"):
        file(name, name)
    names = [tmp_path / name for name in ("e", "d", "g*.log", "e", "[odd].txt")]
    expected = ["e", "d/a/z", "d/b", "d/c", "g1.log", "g2.log", "e", "[odd].txt"]
    assert read_text(names, with_path=True).collect() == [(str(tmp_path / n), n) for n in expected]


def test_marker_and_hidden_files_are_skipped_unless_named(default_engine, file, tmp_path):
    for name in ("_SUCCESS", ".part-00000.crc", "_temporary/part", "_x.txt", "part-00000"):
        file(name, name)
    assert read_text(tmp_path).collect() == read_text(tmp_path / "*").collect() == ["part-00000"]
    assert read_text(tmp_path / "_x.txt").collect() == ["_x.txt"]


@pytest.mark.parametrize("name", ["missing", "*.missing"])
def test_a_missing_input_is_an_error_before_any_work(default_engine, tmp_path, name):
    work = mrfast.parallelize([1]).map(lambda _: (tmp_path / "worked").touch()).distinct()
    with pytest.raises(InputError, match="missing"):
        work.union(read_text(tmp_path / name)).count()
    assert not (tmp_path / "worked").exists()


def test_small_files_are_packed(default_engine, tmp_path):
    for number in range(2000):
        (tmp_path / f"{number:05}").write_text(str(number))
    assert read_text(tmp_path).map(int).collect() == list(range(2000))
    assert reported("tasks") <= 16


def test_empty_large_and_compressed_files_keep_their_order(inline_engine, file):
    draw, expected = random.Random(0), []
    for number in range(40):
        expected += (lines := [f"{number}.{n}" for n in range(draw.choice([0, 1, 300]))])
        content, zipped = "\n".join(lines).encode(), number % 4 == 0
        path = file(gzip.compress(content) if zipped else content, f"{number:02}{'.gz' * zipped}")
    for partitions in (1, 2, 7, 40, 150):
        assert read_text(path.parent, partitions=partitions).collect() == expected


def test_a_large_file_is_split_over_all_workers(default_engine, file):
    assert read_text(file(b"0123456789\n" * 400_000)).count() == 400_000
    assert reported("tasks") >= default_engine.workers


def test_a_record_past_the_limit_is_refused(default_engine, file):
    path = file("")
    with path.open("wb") as sparse:
        sparse.truncate(2**30 + 2**20)
    with pytest.raises(mrfast.RecordTooLargeError, match=r"in\.txt.*1 GiB"):
        read_files(path).count()


def test_a_line_past_the_limit_is_refused(inline_engine, file, monkeypatch):
    monkeypatch.setattr("mrfast.io.reading.framing.RECORD_LIMIT", 2**20)
    with pytest.raises(mrfast.RecordTooLargeError, match=r"in\.txt.*1 GiB"):
        read_text(file("x" * 2**22)).count()


def test_a_value_past_the_limit_is_refused(default_engine):
    with pytest.raises(mrfast.RecordTooLargeError, match="1 GiB"):
        mrfast.parallelize([2**30 + 2**20]).map(bytes).collect()
