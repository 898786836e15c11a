"""Operators give what Python's do."""

import datetime
import decimal
import itertools
import operator
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from mrfast import Engine, col, from_arrow, lit, when
from mrfast.context import Tuning
from mrfast.frames.expressions import functions
from mrfast.frames.expressions.analysis import type_in
from mrfast.frames.expressions.evaluation import evaluate

NUMBERS = {
    "int8": pa.array([-128, -7, 1, 3, 127, None], pa.int8()),
    "int64": pa.array([-(10**9), -2, 5, 10**9, None]),
    "uint32": pa.array([1, 2**31, None], pa.uint32()),
    "float": pa.array([-7.5, 0.1, 1.0, 1e9, None]),
    "decimal": pa.array(
        [Decimal("-7.25"), Decimal("0.01"), Decimal(3), None], pa.decimal128(38, 2)
    ),
}
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "eq", "ge"]


def evaluated(expression, **columns):
    batch = pa.record_batch(columns)
    result = evaluate(expression, batch)
    assert result.type == type_in(expression, batch.schema)
    return result.to_pylist()


def in_python(name, a, b):
    if a is None or b is None:
        return None
    if name == "truediv" or float in (type(a), type(b)):
        a, b = float(a), float(b)
    if name in ("floordiv", "mod") and Decimal in (type(a), type(b)):
        whole = (Decimal(a) / b).to_integral_value(decimal.ROUND_FLOOR)
        return whole if name == "floordiv" else a - whole * b
    return getattr(operator, name)(a, b)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize(("left", "right"), list(itertools.product(NUMBERS, repeat=2)))
def test_operators(name, left, right):
    function, left, right = getattr(operator, name), NUMBERS[left], NUMBERS[right]
    for value in right:
        b, repeated = value.as_py(), pa.repeat(value, len(left))
        expected = [in_python(name, a, b) for a in left.to_pylist()]
        assert evaluated(function(col("a"), col("b")), a=left, b=repeated) == expected
        literal = lit(None) if b is None else b
        assert evaluated(function(col("a"), literal), a=left) == expected
        assert evaluated(function(literal, col("a")), a=left) == [
            in_python(name, b, a) for a in left.to_pylist()
        ]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (col("a") + 1, 2**63 - 1),
        (col("a") * 2, 2**62),
        (-col("a"), -(2**63)),
        (col("a") // -1, -(2**63)),
        (col("a") ** 2, 2**32),
        (col("a") * 10, Decimal(10**37)),
        (1 / col("a"), 0),
        (1 // col("a"), 0),
        (1 % col("a"), 0.0),
        (col("a").cast("int8"), 128),
        (col("a").cast("int64"), 1.5),
    ],
    ids=repr,
)
def test_what_cannot_be_exact_is_an_error(expression, value):
    with pytest.raises(pa.ArrowInvalid):
        evaluated(expression, a=[value])


def test_a_guard_protects_what_it_guards():
    a = col("a")
    assert evaluated(when(a != 0, 6 // a).otherwise(-1), a=[0, 2, None]) == [-1, 3, -1]
    assert evaluated(when(a == 0, 0).when(6 / a > 2, 1), a=[0, 2, 6]) == [0, 1, None]
    assert evaluated((a != 0) & (6 / a > 2), a=[0, 2, None]) == [False, True, None]
    assert evaluated((a == 0) | (6 / a > 9), a=[0, 2, None]) == [True, False, None]


def test_nulls_in_is_in():
    assert evaluated(col("a").is_in([1]), a=[1, 2, None]) == [True, False, None]
    assert evaluated(col("a").is_in([1, None]), a=[1, 2, None]) == [True, None, None]
    assert evaluated(col("a").is_in([]), a=[1, None]) == [False, False]
    assert evaluated(col("a").is_in([1.5, 2]), a=[1, 2]) == [False, True]
    assert evaluated(col("a").is_in([0.0]), a=[-0.0, 1.0]) == [True, False]


def test_functions_by_name():
    s = ["a-b", None]
    assert evaluated(col("s").utf8_upper() + "!", s=s) == ["A-B!", None]
    assert evaluated(col("s").split_pattern("-").list_element(1), s=s) == ["b", None]
    assert evaluated(col("s").match_substring("B", ignore_case=True), s=s) == [True, None]
    assert evaluated(col("x").round(ndigits=1), x=[0.26]) == [0.3]
    assert evaluated(col("day") > "2020-01-01", day=[datetime.date(2020, 1, 2)]) == [True]
    assert evaluated(lit(2**64 - 1) > col("a"), a=[-1]) == [True]


def test_a_users_function_sees_only_the_rows_that_need_it():
    def inverse(values):
        return [1 / value for value in values.to_pylist()]

    guarded = when(col("a") != 0, col("a").apply(inverse, type="float64"))
    assert evaluated(guarded, a=[0, 4]) == [None, 0.25]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="use &"):
        assert 1 < col("a") < 3
    with pytest.raises(AttributeError, match="no method 'shout'"):
        col("a").shout()
    with pytest.raises(TypeError, match="not element-wise"):
        col("a").cumulative_sum()
    with pytest.raises(TypeError, match=r"cannot compute \(s - 1\)"):
        type_in(col("s") - 1, pa.schema([("s", pa.string())]))


def test_like_agrees_with_pyarrow_on_any_pattern():
    draw = random.Random(0)
    texts = ["".join(draw.choices("abé%\n", k=draw.randrange(7))) for _ in range(200)]
    batch = pa.record_batch({"s": [*texts, None]})[1:]
    for _ in range(300):
        middle = "".join(draw.choices(["a", "b", "é", "%", "_", "\\%"], k=draw.randrange(5)))
        pattern = draw.choice(["%{}%", "%{}%", "{}%", "%{}"]).format(middle)
        expected = pc.match_like(batch["s"], pattern)
        assert evaluate(col("s").match_like(pattern), batch) == expected, pattern


@pytest.mark.parametrize("fast", [True, False])
def test_string_functions_agree_with_and_without_their_fast_paths(fast, monkeypatch):
    searches, search = [], functions.rows_containing
    monkeypatch.setattr(functions, "rows_containing", lambda *a: searches.append(a) or search(*a))
    s = col("s")
    with Engine(workers=0, tuning=Tuning(table_fast_paths=fast)):
        frame = from_arrow({"s": ["xaB", "a", "Bc", None]})
        found = frame.select(like=s.match_like("%aB%"), up=s.utf8_upper(), low=s.utf8_lower())
        assert found.to_arrow().to_pydict() == {
            "like": [True, False, False, None],
            "up": ["XAB", "A", "BC", None],
            "low": ["xab", "a", "bc", None],
        }
    assert any(len(column) for column, _ in searches) == fast
