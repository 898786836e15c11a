"""Integers keep their value beside floats, and no cast depends on the other rows of a batch."""

import itertools
import math
import operator
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from random import Random
from uuid import UUID

import pyarrow as pa
import pytest

import mrfast
from mrfast import col, lit, when
from tests.frames.test_expressions import evaluated
from tests.sql.spark_questions import NUMBERS, TIMES

BIG = 2**53 + 1
INTEGERS = [0, -3, 2**53, BIG, -BIG, 2**60, 2**63 - 1, -(2**63)]
FLOATS = [-0.0, 0.5, -3.0, 2.0**53, -(2.0**53), 2.0**60, 2.0**63, -(2.0**63), math.inf, math.nan]
a, b = col("a"), col("b")


def test_integers_divide_as_in_python():
    random = Random(1)
    for kind, most_bits in (pa.int64(), 63), (pa.uint64(), 64):
        sizes = [1 + random.getrandbits(random.randint(1, most_bits)) for _ in range(4000)]
        signs = [-1, 1] if kind == pa.int64() else [1]
        values = [random.choice(signs) * size for size in sizes]
        left, right = [BIG, 0, *values[:2000]], [3, 2**62, *values[2000:]]
        quotients = evaluated(a / b, a=pa.array(left, kind), b=pa.array(right, kind))
        assert quotients == list(map(operator.truediv, left, right))


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_integers_compare_with_floats_as_in_python(name):
    compare = getattr(operator, name)
    whole, floats = map(list, zip(*itertools.product(INTEGERS, FLOATS), strict=True))
    assert evaluated(compare(a, b), a=whole, b=floats) == list(map(compare, whole, floats))
    assert evaluated(compare(b, a), a=whole, b=floats) == list(map(compare, floats, whole))
    for x in FLOATS:
        assert evaluated(compare(a, x), a=INTEGERS) == [compare(n, x) for n in INTEGERS]
    for n in [*INTEGERS, 2**64 - 1, 10**30]:
        assert evaluated(compare(b, n), b=FLOATS) == [compare(x, n) for x in FLOATS]


def test_is_in_tells_an_integer_from_the_nearest_float():
    assert evaluated(a.is_in(FLOATS), a=INTEGERS) == [n in FLOATS for n in INTEGERS]
    assert evaluated(b.is_in(INTEGERS), b=FLOATS) == [x in INTEGERS for x in FLOATS]
    assert evaluated(a.is_in([0.5, BIG, 2**64]), a=[BIG, 2**53, None]) == [True, False, None]
    assert evaluated(a.is_in([0.5, BIG, None]), a=[BIG, 1]) == [True, None]


@pytest.mark.parametrize(
    "expression",
    [a.fill_null(0.0), when(a > 0, a).otherwise(0.5), a.greatest(0.5), a.cast("float64")],
    ids=repr,
)
@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(20)], ids=str)
def test_an_integer_becomes_a_float_only_if_it_stays_the_same(expression, kind):
    assert evaluated(expression, a=pa.array([7, 2**60], kind)) == [7, 2**60]
    with pytest.raises(pa.ArrowInvalid, match=f"{BIG} would change"):
        evaluated(expression, a=pa.array([7, BIG], kind))


def test_only_the_chosen_value_must_convert():
    columns = {"a": [BIG, 2], "b": [0.5, None]}
    for expression in (b.coalesce(a), when(a < 9, a).otherwise(b), a.least(b)):
        assert evaluated(expression, **columns) == [0.5, 2]


def test_greatest_and_least():
    columns = {"a": [1.0, math.nan, None, None, 1.0], "b": [2.0, 2.0, 2.0, None, None]}
    for first, second in (a, b), (b, a):
        assert str(evaluated(first.greatest(second), **columns)) == "[2.0, nan, 2.0, None, 1.0]"
        assert evaluated(first.least(second), **columns) == [1, 2, 2, None, 1]
        assert evaluated(first.least(second, skip_nulls=False), **columns) == [1, 2, *[None] * 3]


def test_integers_join_and_unite_with_floats_exactly(inline_engine):
    ids = mrfast.from_arrow({"k": [BIG, 2**60, 1]})
    floats = mrfast.from_arrow({"k": [2.0**53, 2.0**60, 1.5]})
    assert ids.join(floats, on="k").to_arrow()["k"].to_pylist() == [2**60]
    assert ids.join(floats, on="k", how="anti").sort("k").to_arrow()["k"].to_pylist() == [1, BIG]
    for whole in (ids, ids.select(k=col("k").cast(pa.decimal128(20)))):
        with pytest.raises(mrfast.MrfastError, match=str(BIG)):
            whole.union(floats).to_arrow()


def test_only_a_filter_that_cannot_fail_goes_below_a_join(inline_engine):
    joined = mrfast.from_arrow({"k": [1, 2], "a": [5, BIG]}).join(
        mrfast.from_arrow({"k": [1]}), "k"
    )
    for value in (a.fill_null(0.0), when(a > 0, a).otherwise(0.5), a.greatest(0.5)):
        assert joined.filter(value == 5).count() == 1
    assert " where " in joined.filter(a.fill_null(0) == 5).explain()


@pytest.mark.parametrize(
    "kind", ["int8", "uint64", "float32", "float64", "bool", "date32", "timestamp[ns]"]
)
def test_text_casts_alike_alone_and_in_a_batch(kind):
    texts, cast = [*NUMBERS, *TIMES, "+inf", "+1.5", None], a.try_cast(kind)
    alone = [evaluated(cast, a=pa.array([text], pa.string()))[0] for text in texts]
    assert repr(evaluated(cast, a=texts)) == repr(alone)
    assert repr(evaluated(cast, a=pa.array(texts, pa.large_string())[3:])) == repr(alone[3:])


@pytest.mark.parametrize("source", [pa.float64(), pa.decimal128(30, 8), pa.string()], ids=str)
def test_numbers_are_rounded_or_null(source):
    random = Random(2)
    numbers = [Decimal(random.randrange(-(10**n), 10**n)) / 1000 for n in range(1, 14)] * 3
    column = pa.array(map(str, numbers)).cast(source)
    for kind, step, rounding, limit in [
        (pa.int16(), "1", ROUND_DOWN, 2**15),
        (pa.decimal128(7, 2), "0.01", ROUND_HALF_UP, 10**5),
    ]:
        rounded = [n.quantize(Decimal(step), rounding, Context(prec=50)) for n in numbers]
        expected = [n if -limit <= n < limit else None for n in rounded]
        assert evaluated(a.try_cast(kind), a=column) == expected
        assert [evaluated(a.try_cast(kind), a=column[n : n + 1])[0] for n in range(13)] == expected[
            :13
        ]


@pytest.mark.parametrize("text", ["0x10", "0xFF", "2024_01", "1e3", "1.5", ""])
def test_a_strict_cast_to_an_integer_takes_only_digits(text):
    with pytest.raises(pa.ArrowInvalid, match=f"cannot cast '{text}' to int8"):
        evaluated(a.cast("int8"), a=["1", text])


@pytest.mark.parametrize("text", ["9999-12-31 00:00:00", "1500-01-01"])
def test_text_that_nanoseconds_cannot_hold_is_refused(text):
    with pytest.raises(pa.ArrowInvalid, match=r"timestamp\[ns\]"):
        evaluated(a.cast(pa.timestamp("ns")), a=["2020-01-01", None, text])


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="pyarrow 18 added the type")
def test_a_uuid_meets_text_as_its_hyphenated_form():
    key = UUID(int=255 << 64)
    column = pa.array([key.bytes, None], pa.uuid())
    assert evaluated(a.cast("string"), a=column) == [str(key), None]
    assert evaluated(a.cast(pa.uuid()), a=[str(key)]) == [key]
    for test in (a == key, a == str(key), a.is_in([key]), a == a):
        assert evaluated(test, a=column) == [True, None]


def test_case_changes_as_in_python():
    texts = ["straße", "İ ﬁ ŉ ΐ", "ΟΔΟΣ ΑΣ'Α Σ ΟΣ.", "plain ASCII text", "日本 😀é", ""]  # noqa: RUF001
    assert evaluated(a.utf8_upper(), a=[*texts, None]) == [*map(str.upper, texts), None]
    assert evaluated(a.utf8_lower(), a=[*texts, None]) == [*map(str.lower, texts), None]


def test_what_looks_like_something_else_is_refused(inline_engine):
    frame = mrfast.from_arrow({"a": [None, "x"], "b": ["y", "z"]})
    with pytest.raises(TypeError, match=r"col\('b'\) or lit\('b'\)"):
        frame.select(c=a.coalesce("b"))
    for compare in (operator.eq, operator.ne):
        with pytest.raises(TypeError, match="is_valid"):
            compare(a, None)
    filled = frame.select(c=a.coalesce(lit("b")), d=a.coalesce("other"))
    assert filled.head(1).to_pylist() == [{"c": "b", "d": "other"}]
    assert frame.select("a").filter(a.coalesce("b") == "b").count() == 1
