"""The Arrow, aggregate, join and arithmetic kernels, against plain Python."""

import operator
import random
import statistics
from decimal import Context, Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from mrfast.frames.kernels import aggregates, hash_join
from mrfast.frames.kernels.arrow_codec import ArrowCodec, SortOrder
from mrfast.frames.kernels.scalar.arithmetic import Arithmetic, calculate
from mrfast.frames.kernels.vectors import array_as_indices

NOT_FOUND = 2**32 - 1
FLAT = {
    pa.int8(): [-128, -1, 0, 127],
    pa.uint64(): [0, 255, 256, 2**64 - 1],
    pa.int64(): [-(2**63), -257, -1, 0, 256, 2**63 - 1],
    pa.float64(): [float("-inf"), -1.5, 0.0, 5e-324, 1e300],
    pa.bool_(): [False, True],
    pa.string(): ["", "\0", "\0\1", "\1", "a", "a\0", "é" * 40],
    pa.decimal128(38): [Decimal(n) for n in (1 - 10**38, -(2**64), -1, 0, 2**64, 10**38 - 1)],
}
NESTED = {
    pa.list_(pa.string()): [[], ["a", None, ""]],
    pa.large_list(pa.int8()): [[], [1, None]],
    pa.list_(pa.int8(), 2): [[1, 2], [None, 3]],
    pa.map_(pa.string(), pa.int8()): [[], [("a", 1), ("b", None)]],
    pa.struct({"a": pa.list_(pa.int8())}): [{"a": None}, {"a": [1]}],
}


def indices(numbers):
    return array_as_indices(pa.array(numbers, pa.uint32()))


def drawn(draw, kind, choices, count):
    """A slice with nulls, so that it starts in the middle of a validity byte."""
    return pa.array(draw.choices([None, *choices], k=count + 3), kind)[3:]


def test_rows_decode_to_the_columns_that_were_encoded():
    arrays = [drawn(random.Random(0), *item, 100) for item in (FLAT | NESTED).items()]
    codec = ArrowCodec([array.type for array in arrays])
    assert codec.decode(codec.encode(arrays, 100, mark=7), marked=True) == arrays


@pytest.mark.parametrize("kind", FLAT, ids=str)
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("nulls_last", [False, True])
def test_keys_sort_as_their_values_do(kind, descending, nulls_last):
    values = sorted(FLAT[kind], reverse=descending)
    array = pa.array([*values, None] if nulls_last else [None, *values], kind)
    codec = ArrowCodec([kind], [SortOrder(descending, nulls_last)])
    keys = codec.encode([array], len(array))
    assert keys.to_list() == sorted(set(keys.to_list()))
    assert codec.decode(keys) == [array]


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize(
    ("make", "kind", "choices", "expected"),
    [
        (aggregates.ExactSums, pa.int64(), FLAT[pa.int64()], sum),
        (aggregates.FloatSums, pa.float64(), [-0.0, -1.5, 1.5, 4.25], sum),
        (lambda: aggregates.Extremes(pa.int64(), False), pa.int64(), FLAT[pa.int64()], min),
        (lambda: aggregates.Extremes(pa.float64(), True), pa.float64(), FLAT[pa.float64()], max),
        (lambda: aggregates.Choices(False, True), pa.binary(), [b"", b"a", b"b" * 50], max),
    ],
)
def test_states_are_those_of_each_group(make, kind, choices, expected, count):
    draw, states, seen = random.Random(1), make(), [[] for _ in range(count)]
    for known in (1, count // 2 + 1, count):
        array, groups = drawn(draw, kind, choices, 30), draw.choices(range(known), k=30)
        states.update(indices(groups), known, array)
        for group, value in zip(groups, array.to_pylist(), strict=True):
            seen[group] += [] if value is None else [value]
    assert states.finish()[0].to_pylist() == [expected(v) if v else None for v in seen]


def test_moments_give_each_groups_variance():
    draw, moments = random.Random(2), aggregates.Moments()
    values, groups = [1e6 + draw.random() for _ in range(90)], [0, 1, 2] * 30
    moments.update(indices(groups), 3, pa.repeat(1.0, 90), pa.array(values), pa.repeat(0.0, 90))
    expected = [29 * statistics.variance(values[group::3]) for group in range(3)]
    assert moments.finish()[2].to_pylist() == pytest.approx(expected)


@pytest.mark.parametrize("held", [[0, 1, 2, 3], [0, 1, 0, 2, 0, 3, 3, 0]])
@pytest.mark.parametrize("limit", [1, 3, 1000])
def test_a_join_pairs_the_rows_that_a_nested_loop_would(held, limit):
    found = random.Random(4).choices([0, 1, 3, NOT_FOUND], k=50)
    members, marks = hash_join.RowsByGroup(indices(held), 4), hash_join.MatchedRows(len(held))
    pairs = [p for run in members.pairs(indices(found), limit) for p in zip(*run, strict=True)]
    assert pairs == [(i, j) for i, a in enumerate(found) for j, b in enumerate(held) if a == b]
    members.mark(indices(found), marks)
    for met in (False, True):
        assert list(marks.rows(met)) == [j for j, b in enumerate(held) if (b in found) == met]


@pytest.mark.parametrize(
    ("operation", "expected", "scale"),
    [
        (Arithmetic.SUBTRACT, operator.sub, 20),
        (Arithmetic.FLOOR_DIVIDE, operator.floordiv, 0),
        (Arithmetic.MODULO, operator.mod, 20),
    ],
)
def test_decimal_results_are_exact_or_refused(operation, expected, scale):
    draw, kind = random.Random(5), pa.decimal128(38, scale)
    for _ in range(200):
        x, y = (draw.choice([-1, 1]) * draw.randrange(1, 10 ** draw.randint(1, 38)) for _ in "xy")
        x, y = Decimal(x), Decimal(y).scaleb(-20, Context(prec=38))
        operands = pa.array([x], pa.decimal128(38)), pa.array([y], pa.decimal128(38, 20))
        exact = expected(Fraction(x), Fraction(y))
        if abs(exact) < 10 ** (38 - scale):
            assert Fraction(calculate(operation, *operands, 1, kind)[0].as_py()) == exact
        else:
            with pytest.raises(pa.ArrowInvalid, match="overflow"):
                calculate(operation, *operands, 1, kind)


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_arrays_of_decimals_around_64_bits(name):
    operation = {"add": Arithmetic.ADD, "sub": Arithmetic.SUBTRACT, "mul": Arithmetic.MULTIPLY}[
        name
    ]
    draw = random.Random(name)

    def operand(count, scale):
        top = draw.choice([10, 10**9, 2**63, 2**63 + 1])
        choices = [-top, top - 1, draw.randrange(-top, top), *[None] * draw.randrange(2)]
        values = [None if n is None else Decimal(f"{n}e-{scale}") for n in choices]
        return pa.array(draw.choices(values, k=count + 1), pa.decimal128(38, scale))[1:]

    for _ in range(300):
        scales = draw.choices([0, 2, 18, 19], k=2)
        scale = sum(scales) if name == "mul" else max(scales)
        digits = draw.choice([38, 38, max(scale, 19)])
        operands = list(map(operand, draw.choice([(9, 9), (1, 9), (9, 1)]), scales))
        exact = [
            None if x is None or y is None else getattr(operator, name)(Fraction(x), Fraction(y))
            for x, y in zip(*(o.to_pylist() * (9 // len(o)) for o in operands), strict=True)
        ]
        kind = pa.decimal128(digits, scale)
        if all(abs(value or 0) < 10 ** (digits - scale) for value in exact):
            assert calculate(operation, *operands, 9, kind).to_pylist() == exact
        else:
            with pytest.raises(pa.ArrowInvalid, match="overflow"):
                calculate(operation, *operands, 9, kind)
