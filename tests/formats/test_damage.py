"""Damaged files are errors that name them, and their lengths decide no allocation."""

import random
import re

import pytest

import mrfast
from mrfast import InputError
from tests.formats import fuzz, samples
from tests.formats.test_orc import recent_pyarrow
from tests.frames.memory import run_within_budget

LENGTHS = [
    b"\x7f\xff\xff\xff",
    b"\x3f\xff\xff\xff",
    b"\xff" * 4,
    b"\x88\x7f" + b"\xff" * 7,
    bytes(4),
]


def damaged(rng, content):
    at = rng.randrange(len(content))
    patch = rng.choice([rng.randbytes(1), rng.randbytes(1), rng.choice(LENGTHS), b""])
    return content[:at] + patch + content[at + rng.choice([len(patch), len(patch), 1]) :]


@pytest.mark.parametrize(
    "target", [pytest.param(t, marks=[recent_pyarrow] * (t == "orc")) for t in fuzz.TARGETS]
)
def test_random_damage(inline_engine, tmp_path, target):
    rng, sound = random.Random(1), [path.read_bytes() for path in fuzz.TARGETS[target][2]]
    count = 600 if target == "sequence" else 150
    results = [fuzz.read(target, damaged(rng, rng.choice(sound)), tmp_path) for _ in range(count)]
    assert sum(result is None for result in results) > count // 10


@pytest.mark.parametrize("layout", ["None_record", "snappy_record", "deflate_block", "lz4_block"])
def test_a_truncated_sequence_file_passes_only_between_records(
    inline_engine, theirs, tmp_path, layout
):
    whole = (theirs / f"words_{layout}.seq").read_bytes()
    results = [fuzz.read("sequence", whole[:size], tmp_path) for size in range(1, 420)]
    passed = [pairs for pairs in results if pairs is not None]
    assert all(pairs == samples.WORDS[: len(pairs)] for pairs in passed)
    # It may also end just after a sync mark.
    assert all(passed.count(pairs) <= 2 for pairs in passed)


def test_a_truncated_avro_file_passes_only_between_blocks(inline_engine, theirs, tmp_path):
    whole = (theirs / "null.avro").read_bytes()
    marks = [found.span() for found in re.finditer(re.escape(whole[-16:]), whole)]
    sizes = [1, 4, 50, *range(marks[0][0] - 2, marks[1][1] + 3)]
    passed = [size for size in sizes if fuzz.read("avro", whole[:size], tmp_path) is not None]
    assert passed == [marks[0][1], *marks[1]]


@pytest.mark.parametrize("name", ["words_None_record.seq", "words_lz4_block.seq", "null.avro"])
def test_a_damaged_sync_mark_is_an_error(inline_engine, theirs, tmp_path, name):
    whole = (theirs / name).read_bytes()
    is_avro = name.endswith("avro")
    sync = whole[-16:] if is_avro else whole.partition(b"sample")[2][:16]
    at = whole.index(sync, whole.index(sync) + 1)
    content = whole[:at] + bytes(16) + whole[at + 16 :]
    assert fuzz.read("avro" if is_avro else "sequence", content, tmp_path) is None


@pytest.mark.parametrize("read", ["read_sequence_file", "read_avro", "read_orc"])
def test_another_format_is_named_as_such(inline_engine, tmp_path, read):
    (tmp_path / "a.txt").write_text("some words\n")
    with pytest.raises(InputError, match=r"a\.txt.* is not (a SequenceFile|an Avro|ORC)"):
        getattr(mrfast, read)(tmp_path).count()


def test_false_lengths_take_no_memory(tmp_path):
    script = f"""
        from tests.formats import fuzz
        from tests.formats.test_damage import LENGTHS

        names = ["words_None_record.seq", "words_snappy_block.seq", "maps.seq", "null.avro"]
        refused = 0
        with mrfast.Engine(workers=0):
            for name in names:
                whole = (fuzz.RECORDED / name).read_bytes()
                target = "avro" if "avro" in name else "sequence"
                for at in range(len(whole) - 130, len(whole)):
                    length = b"\\xfe\\xff\\xff\\xff\\x07" if target == "avro" else LENGTHS[1]
                    content = whole[:at] + length + whole[at + len(length) :]
                    refused += fuzz.read(target, content, {str(tmp_path)!r}) is None
        print(refused)
    """
    assert run_within_budget(script) > 260
