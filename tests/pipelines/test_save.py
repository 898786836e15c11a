"""`Dataset.save` and `mrfast.load`."""

import datetime as dt
import hashlib
import json
import random
import struct
from collections import Counter, OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest
import xxhash

import mrfast
from tests.pipelines.record_sample import RECORDS
from tests.support import files_in, partitions_of, reported

VERSION1 = Path(__file__).with_name("version1")
Imported = namedtuple("Imported", "a b")


def local_classes():
    @dataclass(frozen=True, slots=True)
    class Slotted:
        value: object

    @dataclass
    class Plain:
        value: object

    return namedtuple("Pair", "a b"), Slotted, Plain


def random_record(draw, classes, depth=0):
    pair, slotted, plain = classes
    scalars = [
        *(None, True, draw.getrandbits(draw.choice([6, 15, 31, 63, 90])) - 5, draw.random()),
        *("\x91\x93é" * draw.randrange(60), b"\x91\x93saved class 0", Decimal("2.50"), pair),
        *(dt.date(2000, 1, 1), dt.datetime(2001, 2, 3, 4), dt.datetime.fromtimestamp(9, dt.UTC)),
    ]
    if depth == 3 or draw.random() < 0.3:
        return draw.choice(scalars)
    a, b = (random_record(draw, classes, depth + 1) for _ in "ab")
    return draw.choice(
        [
            *((a, b), [a, b], {"a": a, 1: b}, {1}, pair(a, b), Imported(a, b), slotted(a)),
            *(plain(b), mrfast.desc(a), OrderedDict(a=a), defaultdict(list, b=b)),
        ]
    )


def test_any_records_come_back_in_their_types_order_and_partitions(engine, tmp_path):
    draw, classes = random.Random(1), local_classes()
    records = mrfast.parallelize([random_record(draw, classes) for _ in range(400)], 5)
    records.save(tmp_path / "saved")
    expected, found = partitions_of(records), partitions_of(mrfast.load(tmp_path / "saved"))
    assert found == expected and repr(found) == repr(expected)
    assert not [
        part for part in (tmp_path / "saved").glob("part-*") if b"mrfast." in part.read_bytes()
    ]


@pytest.mark.parametrize(
    "shape",
    [
        lambda lines: lines,
        lambda lines: lines.filter(lambda line: False),
        lambda lines: lines.distinct(),
        lambda lines: lines.sort(len),
        lambda lines: lines.frequencies(),
        lambda lines: lines.key_by(lambda line: len(line) == 3).group_by_key(),
        lambda lines: lines.key_by(lambda line: float(len(line))).sort_by_key(),
        lambda lines: lines.key_by(len).cogroup(lines.key_by(len).reduce_by_key(max)),
        lambda lines: lines.union(mrfast.parallelize(range(3))).coalesce(2).cache(),
    ],
)
def test_every_kind_of_stream_is_saved(tiny_engine, tmp_path, shape):
    (tmp_path / "lines").write_text("".join(f"{n * n % 1013}\n" for n in range(2000)))
    records = shape(mrfast.read_text(tmp_path / "lines"))
    records.save(tmp_path / "saved")
    assert repr(partitions_of(mrfast.load(tmp_path / "saved"))) == repr(partitions_of(records))


def test_functions_run_natively_after_load(default_engine, tmp_path):
    pair, *_ = local_classes()
    mrfast.parallelize(pair(n, str(n)) for n in range(1000)).save(tmp_path / "saved")
    sizes = mrfast.load(tmp_path / "saved").map(lambda record: record.a + len(record.b))
    assert sizes.sum() == 499_500 + 2890
    assert (reported("native_records"), reported("records_in")) == (1000, 1000)


def test_version_1_is_read(default_engine):
    assert repr(partitions_of(mrfast.load(VERSION1))) == repr(RECORDS)


def test_a_reader_written_from_the_documented_layout_agrees(default_engine, tmp_path):
    mrfast.parallelize([5, "hé", (None, 1.5)], 1).save(folder := tmp_path / "saved")
    manifest = json.loads((folder / "_SUCCESS").read_text())
    checksum = manifest.pop("checksum")
    canonical = json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()
    assert (manifest["version"], checksum) == (2, hashlib.sha256(canonical).hexdigest())
    rows = b"\x01\x05" + b"\x05\x87\x03h\xc3\xa9" + b"\x0c\x89\x02\x84\x83" + struct.pack("<d", 1.5)
    header = struct.pack("<IQ", len(rows), xxhash.xxh3_64_intdigest(rows))
    assert (folder / "part-00000").read_bytes() == b"\x89mrfast\x01" + header + rows
    assert manifest["parts"][0]["checksum"] == hashlib.sha256(header).hexdigest()


def test_values_that_version_2_added_have_the_documented_layout(default_engine, tmp_path):
    zoned = dt.datetime(2024, 2, 29, 1, 2, 3, tzinfo=dt.timezone(dt.timedelta(seconds=60)))
    layouts = [
        (Decimal("-1.10"), b"\x94\x05-1.10"),
        (dt.timedelta(microseconds=7), b"\x95\x07"),
        (zoned, b"\x96\x3c\x8f\x1d\x02\xe8\x07\0\0\0\x03\x02\x01"),
        (Counter([9]), b"\x97\x01\x8d\x01\x09\x01"),
        (defaultdict(set), b"\x97\x05\x8d\x00"),
    ]
    # The class after each value is found, and renamed, by stepping over that value.
    records = [(value, local_classes()[0](1, 2)) for value, _ in layouts]
    mrfast.parallelize(records, 1).save(folder := tmp_path / "saved")
    content = (folder / "part-00000").read_bytes()
    assert all(b"\x89\x02" + layout + b"\x92" in content for _, layout in layouts)
    assert repr(mrfast.load(folder).collect()) == repr(records)


def test_every_damaged_byte_is_noticed(inline_engine, tmp_path):
    mrfast.parallelize([("a", 1), ("b", 2)], 2).save(folder := tmp_path / "saved")
    part, other, manifest = (folder / name for name in ("part-00000", "part-00001", "_SUCCESS"))

    def is_refused(file, content):
        original = file.read_bytes()
        file.write_bytes(content)
        with pytest.raises(mrfast.InputError):
            mrfast.load(folder).collect()
        return file.write_bytes(original)

    for file in (part, manifest):
        content = file.read_bytes()
        for at in range(0, len(content), 1 if file is part else 7):
            assert is_refused(file, content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            assert is_refused(file, content[:at])
    assert is_refused(part, other.read_bytes())
    other.unlink()
    with pytest.raises(mrfast.InputError, match="part-00001 is missing"):
        mrfast.load(folder).count()


def test_what_is_not_a_saved_folder_is_named(inline_engine, tmp_path):
    mrfast.parallelize("ab").write_text(tmp_path / "text")
    mrfast.parallelize("ab").save(tmp_path / "newer")
    manifest = tmp_path / "newer" / "_SUCCESS"
    manifest.write_text(manifest.read_text().replace('"version": 2', '"version": 3'))
    for name, message in [
        ("nothing", "does not exist"),
        ("text", "not a folder that Dataset.save has written"),
        ("newer/part-00000", "not a folder that Dataset.save has written"),
        ("newer", "version 3 of the format"),
    ]:
        with pytest.raises(mrfast.InputError, match=message):
            mrfast.load(tmp_path / name).count()


def test_code_in_records_is_loaded_only_by_the_same_python(inline_engine, tmp_path, monkeypatch):
    mrfast.parallelize([lambda n: n + 1]).save(tmp_path / "code")
    assert mrfast.load(tmp_path / "code").first()(1) == 2
    monkeypatch.setattr("mrfast.plan.saved.PYTHON", "3.99")
    with pytest.raises(mrfast.InputError, match="hold code; load them with Python 3"):
        mrfast.load(tmp_path / "code").first()
    assert mrfast.load(VERSION1).count() == sum(map(len, RECORDS))


def test_it_is_an_output_like_any_other(default_engine, tmp_path):
    mrfast.parallelize("ab").save(folder := tmp_path / "saved")
    before = files_in(folder)
    with pytest.raises(mrfast.OutputError, match="already exists"):
        mrfast.parallelize("cd").save(folder)
    with pytest.raises(mrfast.OutputError, match="overlaps"):
        mrfast.load(folder).save(folder, overwrite=True)
    with pytest.raises(mrfast.TaskError, match="cannot pickle"):
        mrfast.parallelize("cd").map(lambda c: (c for _ in c)).save(folder, overwrite=True)
    assert files_in(folder) == before
    mrfast.parallelize("c").save(folder, overwrite=True)
    assert mrfast.load(folder).collect() == ["c"]


CLASSES = """
import enum, mrfast, typing
from dataclasses import dataclass, field
class Row(typing.NamedTuple):
    a: int
    b: int
    def total(self): return self.a + self.b, "secret-token"
@dataclass(frozen=True, slots=True, order=True)
class Key:
    name: str
    note: str = field(compare=False)
class Level(str, enum.Enum):
    LOW = "low"
class Money:
    def __init__(self, cents): self.cents = cents
    def __eq__(self, other): return self.cents == other.cents
def main():
    @dataclass
    class Inner:
        n: int
    return Inner
Inner = main()
records = [Row(1, 2), Key("k", "x"), Level.LOW, Inner(3)]
"""


def test_classes_of_a_script_in_other_processes(script, tmp_path, default_engine):
    saves = "mrfast.parallelize(records).save('{0}'); mrfast.parallelize([Money(1)]).save('{0}$')"
    script(CLASSES + saves.format("a"))
    printed = script(
        CLASSES
        + "mrfast.parallelize([Money(2), Level.LOW]).map(lambda m: Row).count()\n"
        + saves.format("b")
        + "\nprint(mrfast.load('a').collect() == records, mrfast.load('a$').first() == Money(1))"
        + "\nprint(mrfast.load('a').take(1)[0].total()[0])"
    )
    assert printed.stdout.split() == ["True", "True", "3"]
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")
    assert b"secret" not in b"".join(files_in(tmp_path / "a").values())

    row, key, level, inner = mrfast.load(tmp_path / "a").map(lambda record: record).collect()
    assert repr([row, key, level, inner]) == (
        "[Row(a=1, b=2), Key(name='k', note='x'), <Level.LOW: 'low'>, Inner(n=3)]"
    )
    assert level == "low" and {key} == {type(key)("k", "other")}
    with pytest.raises(mrfast.InputError, match="need the class Money"):
        mrfast.load(tmp_path / "a$").collect()


def test_a_class_whose_fields_have_changed_is_not_used(script):
    source = "import collections, mrfast\nRow = collections.namedtuple('Row', '{}')\n"
    script(
        source.format("low high") + "mrfast.parallelize([Row(1, 9)]).save('a')", MRFAST_WORKERS="0"
    )
    loading = source.format("high low") + "print(mrfast.load('a').first().high)"
    assert script(loading, MRFAST_WORKERS="0").stdout == "9\n"
