"""Hive's decimals, against exact fractions."""

import operator
from decimal import Decimal
from fractions import Fraction
from random import Random

import pyarrow as pa
import pytest

import mrfast
from mrfast.frames.kernels.scalar.arithmetic import Arithmetic, calculate

pytestmark = pytest.mark.usefixtures("inline_engine")

OPERATORS = {
    Arithmetic.ADD: operator.add,
    Arithmetic.MULTIPLY: operator.mul,
    Arithmetic.DIVIDE: operator.truediv,
}
TABLE = {
    "a": pa.array([Decimal("10.00"), Decimal("-0.01"), None], pa.decimal128(9, 2)),
    "w": pa.array([Decimal(3), Decimal("0.0000000007"), Decimal(0)], pa.decimal128(38, 10)),
    "i": pa.array([3, 0, 1], pa.int32()),
}


def decimal(units, scale):
    return Decimal(f"{units}e-{scale}")


@pytest.mark.parametrize("operation", OPERATORS, ids=lambda operation: operation.name)
def test_a_result_is_rounded_once_or_refused(operation):
    random, refused = Random(int(operation)), 0
    for _ in range(1500):
        *scales, scale = (random.choice([0, 1, 2, 6, 20, 38]) for _ in range(3))
        sizes = [10 ** random.choice([1, 1, 2, 18, 37, 38]) for _ in scales]
        values = [
            decimal(random.randrange(1, size) * random.choice([1, -1]), places)
            for size, places in zip(sizes, scales, strict=True)
        ]
        left, right = (
            pa.array([0, value, None], pa.decimal128(38, places))[1:]
            for value, places in zip(values, scales, strict=True)
        )
        exact = OPERATORS[operation](*map(Fraction, values)) * 10**scale
        units = int(abs(exact) + Fraction(1, 2)) * (-1 if exact < 0 else 1)
        if abs(units) < 10**38:
            result = calculate(operation, left, right, len(left), pa.decimal128(38, scale))
            assert result.to_pylist() == [decimal(units, scale), None], values
        else:
            refused += 1
            with pytest.raises(pa.ArrowInvalid, match="overflow"):
                calculate(operation, left, right, len(left), pa.decimal128(38, scale))
    assert 0 < refused < 1000


@pytest.mark.parametrize(
    ("expression", "digits", "expected"),
    [
        ("a / 3", (13, 6), ["3.333333", "-0.003333", None]),
        ("a / i", (20, 13), ["3.3333333333333", None, None]),
        ("1.0 / 128", (7, 6), ["0.007813"] * 3),
        ("w / w", (38, 6), ["1", "1", None]),
        ("w * w", (38, 6), ["9", "0", "0"]),
        (
            "1000 - 1.0 / w",
            (38, 26),
            ["999." + 25 * "6" + "7", "-1428570428." + "571428" * 4 + "57", None],
        ),
        ("avg(a)", (13, 6), ["4.995"]),
        ("avg(a) FILTER (WHERE i = 1)", (13, 6), [None]),
        ("sum(a)", (19, 2), ["9.99"]),
        ("sum(a) / max(a)", (31, 12), ["0.999"]),
        ("max((SELECT avg(a) FROM t u WHERE u.i = t.i + 2))", (13, 6), ["10"]),
    ],
)
def test_hives_digits(expression, digits, expected):
    (column,) = mrfast.sql(f"SELECT {expression} FROM t", t=TABLE).to_arrow().columns
    assert column.type == pa.decimal128(*digits)
    assert column.to_pylist() == [text and Decimal(text) for text in expected]


@pytest.mark.parametrize(
    ("dialect", "items"), [("hive", "max(i / 2), avg(i), max(a / 2e0)"), ("duckdb", "avg(a) / 2.0")]
)
def test_other_quotients_are_doubles(dialect, items):
    frame = mrfast.sql(f"SELECT {items} FROM t", t=TABLE, dialect=dialect)
    assert set(frame.schema.types) == {pa.float64()}


@pytest.mark.parametrize("scale", [0, 2, 22, 23])
def test_a_decimal_meets_a_double_as_the_nearest_double(scale):
    random = Random(scale)
    sizes = random.choices([10**4, 2**54, 10**38], k=500)
    values = [None, *(decimal(random.randrange(1 - size, size), scale) for size in sizes)]
    table = {"x": pa.array(values, pa.decimal128(38, scale))}
    for column in (
        mrfast.sql("SELECT CAST(x AS DOUBLE), x * 1e0 FROM t", t=table).to_arrow().columns
    ):
        assert column.to_pylist() == [None, *map(float, values[1:])]
