"""Every type survives a shuffle, and orders and groups as Python does."""

import math
import random
from collections import Counter
from decimal import Decimal

import pandas
import pyarrow as pa
import pytest

import mrfast
from mrfast import col, from_arrow
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from tests.frames.tables import FLAT, NESTED, bag, drawn, frame_of, rows


def sample(kind, count=200):
    """It starts in the middle of a byte of its validity bits."""
    return drawn(random.Random(str(kind)), kind, count + 5).slice(5)


def python_order(values, descending, nulls_last):
    present = [row for row, value in enumerate(values) if value is not None]
    nulls = [row for row, value in enumerate(values) if value is None]
    present.sort(key=values.__getitem__, reverse=descending)
    return present + nulls if nulls_last else nulls + present


@pytest.mark.parametrize("kind", [*FLAT, *NESTED], ids=str)
@pytest.mark.parametrize("count", [0, 1, 200])
def test_values_come_back(kind, count):
    array, codec = sample(kind, count), ArrowCodec([kind, pa.string(), kind])
    arrays = [array, sample(pa.string(), count), array]
    decoded = codec.decode(codec.encode(arrays, count, mark=7), marked=True)
    for column in decoded:
        column.validate(full=True)
    assert decoded == arrays


@pytest.mark.parametrize("kind", FLAT, ids=str)
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("nulls_last", [False, True])
def test_keys_order_as_values_do(kind, descending, nulls_last):
    array = sample(kind)
    codec = ArrowCodec([kind, pa.int64()], [SortOrder(descending, nulls_last), SortOrder()])
    keys = codec.encode([array, pa.array(range(len(array)))], len(array))
    expected = python_order(array.to_pylist(), descending, nulls_last)
    assert sorted(range(len(array)), key=keys.__getitem__) == expected
    assert codec.decode(keys)[0] == array


@pytest.mark.parametrize("kind", FLAT, ids=str)
def test_any_flat_type_is_a_key(inline_engine, kind):
    values = sample(kind).to_pylist()
    frame, present = from_arrow({"k": sample(kind)}), [v for v in values if v is not None]
    counts = frame.group_by("k").agg(n=(None, "count"))
    assert dict(rows(counts)) == Counter(values)
    assert frame.join(counts, "k").count() == len(present)
    ends = frame.agg(least=("k", "min"), greatest=("k", "max"))
    assert rows(ends) == [(min(present, default=None), max(present, default=None))]


@pytest.mark.parametrize("near", [[2**63 - 1, -(2**63), None], [None, -2047, 0], [0, 2047, 2048]])
def test_keys_that_lie_close_together(inline_engine, near):
    counts = from_arrow({"k": near * 100}).group_by("k").agg(n=(None, "count"))
    assert dict(rows(counts)) == dict.fromkeys(near, 100)


def test_any_type_is_a_payload(engine):
    columns = {str(kind): sample(kind, 120) for kind in [*FLAT, *NESTED]}
    table = pa.table({"id": range(120), **columns})
    frame, expected = frame_of(table), rows(table)
    assert rows(frame.sort("id", descending=True)) == expected[::-1]
    assert rows(frame.union(frame).distinct("id").sort("id")) == expected
    assert rows(frame.select("id").join(frame, "id", "outer").sort("id")) == expected
    assert frame.sort("id").to_arrow().schema == table.schema


def test_zeros_and_nans_are_one_key_each_and_keep_their_bits(inline_engine):
    frame = from_arrow({"x": [-0.0, math.nan, 0.0, -math.nan, math.inf, None]})
    groups = frame.group_by("x").agg(n=(None, "count")).sort("x")
    assert str(rows(groups)) == "[(None, 1), (-0.0, 2), (inf, 1), (nan, 2)]"
    assert str(rows(frame.agg(a=("x", "min"), b=("x", "max")))) == "[(-0.0, nan)]"
    assert str(rows(frame.sort("x").limit(2, offset=1))) == "[(-0.0,), (0.0,)]"
    assert str(rows(frame.distinct(keep="last").sort("x").limit(1, offset=1))) == "[(0.0,)]"


@pytest.mark.parametrize(
    "kind",
    [pa.int8(), pa.uint64(), pa.float32(), pa.decimal128(9, 2), pa.decimal256(50, 1)],
    ids=str,
)
def test_equal_numbers_meet_whatever_their_types(engine, kind):
    left = from_arrow({"k": pa.array([1, 2, 3, None], pa.int8()).cast(kind)})
    right = from_arrow({"k": [-1, 2, 3, None], "v": [0, 20, 30, 0]})
    assert bag(left.join(right, "k")) == Counter([(2, 20), (3, 30)])
    assert left.join(right, "k", "outer").count() == 6


def test_dictionaries_and_views_become_plain(inline_engine):
    texts = ["b", None, "a", "b"]
    table = pa.table(
        {
            "coded": pa.array(texts).dictionary_encode(),
            "view": pa.array(texts, pa.string_view()),
            "inside": pa.array([[t] for t in texts], pa.list_(pa.string_view())),
        }
    )
    frame = from_arrow(table).filter(col("coded") == col("view")).sort("view")
    assert frame.schema.types == [pa.string(), pa.large_string(), pa.list_(pa.large_string())]
    assert rows(frame) == [(t, t, [t]) for t in "abb"]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.list_(pa.string_view(), 1), ["a"]),
        (pa.map_(pa.string_view(), pa.binary_view()), [("a", b"b")]),
        (pa.struct([("s", pa.string_view())]), {"s": "a"}),
        (pa.large_list(pa.dictionary(pa.int8(), pa.string())), ["a", "a"]),
    ],
    ids=str,
)
def test_they_do_at_any_depth(inline_engine, kind, value):
    frame = from_arrow({"k": [2, 1], "v": pa.array([value, None], kind)})
    assert rows(frame.sort("k")) == [(1, None), (2, value)]


def test_a_list_of_coded_views_as_polars_makes_them(inline_engine):
    coded = pa.DictionaryArray.from_arrays([1, 0], pa.array(["a", "b"], pa.string_view()))
    frame = from_arrow({"top": coded, "inside": pa.ListArray.from_arrays([0, 2, 2], coded)})
    assert rows(frame.sort("top")) == [("a", []), ("b", ["b", "a"])]


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no UUID type")
def test_an_extension_type_is_kept(inline_engine):
    ids = pa.array([b"b" * 16, None, b"a" * 16], pa.binary(16)).cast(pa.uuid())
    assert from_arrow({"id": ids}).sort("id").to_arrow()["id"].chunk(0) == ids.take([1, 2, 0])


def test_a_sum_is_exact_or_an_error(engine):
    big = 2**63 - 1
    there_and_back = from_arrow({"n": [big] * 900 + [-big] * 899})
    assert rows(there_and_back.agg(n=("n", "sum"))) == [(big,)]
    assert rows(from_arrow({"n": [big] * 3}).agg(n=("n", "mean"))) == [(float(big),)]
    for values in ([big, 1], [Decimal(10**38 - 1)] * 2, [Decimal(6 * 10**37), Decimal(5 * 10**37)]):
        with pytest.raises(mrfast.TaskError, match=r"38 digits|overflow"):
            from_arrow({"n": values}).agg(n=("n", "sum")).to_arrow()


def test_variance_survives_a_large_mean(engine):
    frame = frame_of(pa.table({"x": [1e12 + n % 2 for n in range(4000)]}))
    assert rows(frame.agg(v=("x", "variance")))[0][0] == pytest.approx(0.25, rel=1e-3)


def test_pandas_keeps_the_digits_of_ids_beside_nulls(inline_engine):
    result = from_arrow({"id": [2**60 + 1, None], "s": ["a", "b"]}).to_pandas()
    assert int(result["id"][0]) == 2**60 + 1
    assert result["id"][1] is pandas.NA
    assert rows(from_arrow(result)) == [(2**60 + 1, "a"), (None, "b")]
