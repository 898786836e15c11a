"""The kernels that hash, store, group and sort Arrow columns, against plain Python."""

import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from mrfast.frames.kernels.column_table import ColumnTable
from mrfast.frames.kernels.key_hashes import key_buckets
from mrfast.frames.kernels.slabs import SlabFormat, SlabWriter
from mrfast.frames.kernels.sort_words import sort_words
from mrfast.kernels.memory.buffer import Buffer
from mrfast.kernels.memory.column import Indices
from mrfast.kernels.shuffle.sort import sort_order, word_order

NOT_FOUND = 2**32 - 1
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 2.5, math.inf, math.nan, -math.nan]


def edges(bits, signed):
    """The integers of a type at which the number of bytes that they need changes."""
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1)) if signed else (0, 2**bits)
    powers = [2**n for byte in range(8, bits + 1, 8) for n in (byte - 1, byte)]
    near = {0, 1, -1} | {sign * power + d for power in powers for sign in (1, -1) for d in (0, -1)}
    return sorted((n for n in near if low <= n < high), key=abs)


def decimals(bits, digits):
    return [Decimal(n) for n in edges(bits, True) if abs(n) < 10**digits]


VALUES = {
    **{getattr(pa, f"int{bits}")(): edges(bits, True) for bits in (8, 16, 32, 64)},
    **{getattr(pa, f"uint{bits}")(): edges(bits, False) for bits in (8, 16, 32, 64)},
    pa.float32(): FLOATS,
    pa.float64(): FLOATS,
    pa.bool_(): [False, True],
    pa.timestamp("us"): [0, -1, 2**40],
    pa.decimal128(38): decimals(128, 38),
    pa.decimal256(76): decimals(256, 76),
    pa.string(): ["", "a", "a\0", "seven_7", "eight__8", "eight__9", "é" * 8, "b" * 300],
    pa.large_binary(): [b"", b"\0", b"x" * 17, b"x" * 16 + b"y"],
    pa.binary(3): [b"\0\0\0", b"abc", b"abd"],
}


def column(draw, kind, count):
    """A slice that may have nulls, and whose values may all be small."""
    choices = VALUES[kind][: draw.randint(1, len(VALUES[kind]))] + [None] * draw.randrange(2)
    return pa.array(draw.choices(choices, k=count + 3), kind)[3:]


def table(seed, most_columns=3):
    draw = random.Random(seed)
    kinds = draw.choices(list(VALUES), k=draw.randint(1, most_columns))
    count = draw.choice([0, 1, 9, 70, 1500])
    return draw, kinds, [column(draw, kind, count) for kind in kinds], count


def exact_rows(arrays):
    return list(zip(*(map(repr, array.to_pylist()) for array in arrays), strict=True))


def keys_of(arrays):
    """Rows in which all NaNs are equal, as both zeros already are."""
    columns = (["NaN" if v != v else v for v in array.to_pylist()] for array in arrays)
    return list(zip(*columns, strict=True))


def bucket_ranges(segment):
    """Reads a segment's index, and returns the range of bytes of each bucket that has rows."""
    words = memoryview(bytes(segment)[: len(segment) // 4 * 4]).cast("I")
    return {words[2 * n]: (words[2 * n + 1], words[2 * n + 3]) for n in range(1, words[0] + 1)}


@pytest.mark.parametrize("seed", range(60))
def test_each_bucket_reads_back_its_rows_in_order(seed):
    draw, kinds, _, _ = table(seed, most_columns=20)
    format, writer, content = SlabFormat(kinds), SlabWriter(5), b""
    expected, ranges = [[] for _ in range(5)], [[] for _ in range(5)]
    for _ in range(3):
        for count in draw.sample([1, 8, 1100], draw.randint(1, 2)):
            arrays = [column(draw, kind, count) for kind in kinds]
            buckets = draw.choices([0, 1, 4], k=count)
            writer.add(format, arrays, Indices(buckets))
            for bucket, row in zip(buckets, exact_rows(arrays), strict=True):
                expected[bucket].append(row)
        segment = writer.segment()
        for bucket, (start, stop) in bucket_ranges(segment).items():
            ranges[bucket].append((len(content) + start, len(content) + stop))
        content += bytes(segment)
    for rows, own in zip(expected, ranges, strict=True):
        count, arrays = format.read(Buffer(content), own)
        for array in arrays:
            array.validate(full=True)
        assert (count, [a.type for a in arrays], exact_rows(arrays)) == (len(rows), kinds, rows)
    counts = {bucket: len(rows) for bucket, rows in enumerate(expected) if rows}
    assert {bucket: count for bucket, _, count in writer.totals()} == counts


def test_a_segment_does_not_depend_on_what_lies_under_nulls():
    def segment(hidden):
        valid = pa.array([True, False]).buffers()[1]
        arrays = [
            pa.Array.from_buffers(given.type, 2, [valid, *given.buffers()[1:]])
            for given in (pa.array([1, hidden]), pa.array(["a", str(hidden)]))
        ]
        writer = SlabWriter(1)
        writer.add(SlabFormat([array.type for array in arrays]), arrays, Indices([0, 0]))
        return bytes(writer.segment())

    assert segment(0) == segment(2**60)


def test_a_reader_takes_only_the_slabs_of_its_side():
    sides, writer = [SlabFormat([pa.int64()], 0), SlabFormat([pa.string()], 1)], SlabWriter(1)
    given, content, ranges = [pa.array([1, 2]), pa.array(["a", "b"])], b"", []
    for format, array in zip(sides, given, strict=True):
        writer.add(format, [array], Indices([0, 0]))
        segment = writer.segment()
        ranges.append(tuple(len(content) + at for at in bucket_ranges(segment)[0]))
        content += bytes(segment)
    assert [format.read(Buffer(content), ranges)[1][0] for format in sides] == given


@pytest.mark.parametrize("seed", range(100))
def test_equal_keys_share_a_bucket_and_a_group(seed):
    _, _, arrays, count = table(seed)
    keys = keys_of(arrays)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    assert len(set(zip(keys, key_buckets(arrays, count, 1000), strict=True))) == len(numbers)
    for hash_mask in (2**64 - 1, 1):
        groups = ColumnTable(arrays, count, hash_mask=hash_mask)
        assert list(groups.groups) == [numbers[key] for key in keys]
        assert list(groups.firsts) == list(map(keys.index, numbers))


@pytest.mark.parametrize("seed", range(100))
def test_a_table_finds_the_keys_that_it_holds_unless_they_have_a_null(seed):
    draw, kinds, arrays, count = table(seed)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys_of(arrays)))}
    wanted = [column(draw, kind, 200) for kind in kinds]
    expected = [NOT_FOUND if None in k else numbers.get(k, NOT_FOUND) for k in keys_of(wanted)]
    assert list(ColumnTable(arrays, count).find(wanted, 200)) == expected


def test_a_table_grows_to_many_keys():
    values = random.Random(0).choices(range(50_000), k=100_000)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    for arrays in ([pa.array(values)], [pa.array(values, pa.int32()), pa.array(values)]):
        assert list(ColumnTable(arrays, len(values)).groups) == [numbers[v] for v in values]


def test_integers_meet_by_value_whatever_their_type():
    kinds = [pa.int8(), pa.int64(), pa.uint32(), pa.decimal128(20)]
    buckets = [list(key_buckets([pa.array([0, 1, 127], kind)], 3, 1 << 20)) for kind in kinds]
    assert buckets == [buckets[0]] * len(kinds) and len(set(buckets[0])) == 3
    held = ColumnTable([pa.array([-1, 5])], 2)
    assert list(held.find([pa.array([2**64 - 1, 5], pa.uint64())], 2)) == [NOT_FOUND, 1]


def test_words_sort_as_encoded_keys_do():
    packed = 0
    for seed in range(600):
        draw, kinds, arrays, count = table(seed)
        orders = [SortOrder(draw.random() < 0.5, draw.random() < 0.5) for _ in kinds]
        if (words := sort_words(arrays, orders, count)) is not None:
            packed += count > 1
            expected = sort_order(ArrowCodec(kinds, orders).encode(arrays, count))
            assert list(word_order(words)) == list(expected), seed
    assert packed > 100


@pytest.mark.parametrize("count", [40, 5000, 140_000])
@pytest.mark.parametrize(
    "word",
    [
        lambda draw: draw.getrandbits(64),
        lambda draw: draw.getrandbits(15),
        lambda draw: draw.getrandbits(draw.randint(1, 64)),
        lambda draw: draw.getrandbits(7) << 50 | draw.getrandbits(2),
    ],
)
def test_words_are_sorted_stably(word, count):
    draw = random.Random(count)
    words = [word(draw) for _ in range(count)]
    order = word_order(Buffer(b"".join(word.to_bytes(8, "little") for word in words)))
    assert list(order) == sorted(range(count), key=words.__getitem__)
