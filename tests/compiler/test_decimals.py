"""Decimal arithmetic in the machine gives CPython's digits, exponent and sign, in any context."""

import decimal
import math
import operator
import random
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation

import pytest

import mrfast
from mrfast import parallelize
from tests.compiler.support import Native, catching, check, compare, total

ROUNDINGS = [getattr(decimal, name) for name in dir(decimal) if name.startswith("ROUND_")]
CENT = Decimal("0.01")
ODD = ["NaN", "-sNaN", "Inf", "1E+999999", "1E-999999", "1E+1000", "1E-1000", "0E+50", "-0E-9"]


def random_decimal(rng):
    if rng.random() < 0.02:
        return Decimal(rng.choice(ODD))
    length = rng.choice([1, 1, 2, 3, 5, 9, 14, 19, 20, 27, 28, 28, 29])
    # Runs of nines and zeros carry, and a five before zeros is a tie.
    digits = "".join(
        rng.choices(rng.choice(["0123456789", "0123456789", "9", "05", "0"]), k=length)
    )
    exponent = rng.choice([0, -1, -2, -2, -3, -6, -7, 2, rng.randint(-45, 20)])
    return Decimal(f"{rng.choice('+-')}{digits}E{exponent}")


def random_operands(count):
    rng = random.Random(20)
    others = [0, 1, -3, 7, 100, True, 2**63 - 1, -(2**63), 0.5, "1", None]
    for _ in range(count):
        a, b = random_decimal(rng), random_decimal(rng)
        b = rng.choice([b, b, b, b, b, a, a.copy_negate(), rng.choice(others)])
        yield *rng.sample([a, b], 2), rng.choice(ROUNDINGS), rng.randint(-1, 9)


def binary(function):
    return lambda r: function(r[0], r[1])


def unary(function):
    return lambda r: function(r[0])


FUNCTIONS = {
    **{name: binary(getattr(operator, name)) for name in "add sub mul truediv eq lt ge".split()},
    **{f.__name__: unary(f) for f in (operator.neg, abs, bool, str, float, Decimal)},
    **{f.__name__: lambda r, f=f: f(r[0] % 10**18) for f in (int, round, math.floor, math.ceil)},
    "max": binary(max),
    "divmod": binary(divmod),
    "sorted": lambda r: sorted([r[0], r[1], CENT]),
    "sum": lambda r: (sum(r[:2]), sum((each for each in r[:2]), CENT)),
    "round to places": lambda r: round(r[0], r[3]),
    "quantize": lambda r: r[0].quantize(r[1]),
    "quantize with rounding": lambda r: r[0].quantize(r[1], r[2]),
    "to cents": lambda r: r[0].quantize(CENT, rounding=r[2]),
    "format": lambda r: f"{r[0]:.2f} {r[0]:>12.0f} {r[0]:09.7f} {r[0]} %s" % (r[0],),
    "as a key": lambda r: ({1: "one", 0: "zero"}.get(r[0]), r[0] in {100, 7}),
    "isinstance": lambda r: (isinstance(r[0], Decimal), isinstance(r[1], float | int)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_operations_agree(name):
    function = catching(FUNCTIONS[name])
    native = Native(function)
    assert sum(compare(function, native, record) for record in random_operands(3000)) > 1500


@pytest.mark.parametrize(
    "settings",
    [
        {"prec": 4},
        {"prec": 1, "rounding": decimal.ROUND_UP},
        {"prec": 9, "rounding": decimal.ROUND_HALF_UP},
        {"prec": 27, "rounding": decimal.ROUND_CEILING},
        {"prec": 29, "rounding": decimal.ROUND_DOWN},
        {"prec": 40},
        {"rounding": decimal.ROUND_05UP},
        {"rounding": decimal.ROUND_FLOOR},
        {"Emax": 5, "Emin": -5},
        {"clamp": 1, "Emax": 30},
        {"capitals": 0},
        {"traps": [decimal.Inexact]},
        {"traps": [decimal.Rounded, decimal.FloatOperation, decimal.Clamped, decimal.Subnormal]},
        {"traps": []},
    ],
    ids=str,
)
def test_operations_follow_the_context(settings):
    records = list(random_operands(400))
    for function in map(catching, FUNCTIONS.values()):
        native = Native(function)
        compare(function, native, (CENT, CENT, ROUND_HALF_UP, 1))  # It sees the default first.
        with decimal.localcontext(**settings):
            for record in records:
                compare(function, native, record)


def test_text_is_read_as_cpython_reads_it():
    rng, function = random.Random(21), catching(Decimal)
    native = Native(function)
    alphabets = ["0123456789.", "00.+-", "19.e-_ ", "0123456789"]
    texts = ["".join(rng.choices(rng.choice(alphabets), k=rng.randrange(42))) for _ in range(3000)]
    texts += [text[:3] for text in texts] + ["٣", "nan", "\t1\n"]
    assert sum(compare(function, native, text) for text in texts) > 4000


def amount(line):
    key, price, quantity = line.split()
    try:
        yield key, (Decimal(price) * int(quantity) / 3).quantize(CENT, rounding=ROUND_HALF_UP)
    except InvalidOperation:
        return


@pytest.fixture
def prices(tmp_path):
    path = tmp_path / "prices"
    path.write_text("".join(f"k{n % 7} {n * 37 % 1000 / 100:.2f} {n % 5}\n" for n in range(300)))
    return path


@pytest.mark.parametrize("reduce", [operator.add, max, lambda a, b: (a + b) / 2])
def test_money_needs_no_python(prices, reduce):
    totals = mrfast.read_text(prices).flat_map(amount).reduce_by_key(reduce)
    report = check(totals.map(lambda pair: f"{pair[0]} {pair[1]:.2f}").collect)
    for count in ("interpreted_records", "interpreted_fold_steps", "python_calls"):
        assert total(report, count) == 0


def test_sums_of_mixed_numbers_and_decimal_keys():
    numbers = [1, CENT, 2**70, Decimal("1E+3"), Decimal("9" * 28), True, Decimal("NaN")]
    pairs = parallelize([(key, n) for key in range(7) for n in numbers[key:] + numbers[:key]], 2)
    check(pairs.map_values(lambda n: n).reduce_by_key(operator.add).collect)
    keys = parallelize(["1.0", "1.00", "1", "-0", "0.1"]).map(Decimal)
    check(keys.frequencies().collect)
    check(keys.sort().collect)


def narrowed(number):
    decimal.getcontext().prec = 3
    return number


def test_a_function_that_changes_the_context_is_followed(prices):
    def job():
        with decimal.localcontext():
            thirds = mrfast.read_text(prices).map(lambda line: Decimal(line.split()[1]) / 3)
            return thirds.map(narrowed).collect()

    check(job, native=False)


@pytest.mark.parametrize("compile", [True, False])
def test_workers_compute_in_the_context_of_the_driver(compile):
    thirds = parallelize(range(1, 9), 4).map(lambda n: Decimal(n) / 3)
    with mrfast.Engine(workers=2, compile=compile):
        for settings in ({"prec": 50}, {"prec": 5, "rounding": decimal.ROUND_UP}, {}):
            with decimal.localcontext(**settings):
                assert thirds.collect() == [Decimal(n) / 3 for n in range(1, 9)]
        thirds.map(narrowed).count()
        assert thirds.first() == Decimal(1) / 3


def test_a_checkpoint_depends_on_the_context(tmp_path):
    third = parallelize([1]).map(lambda n: Decimal(n) / 3)
    with mrfast.Engine(workers=0):
        for precision in (3, 6):
            with decimal.localcontext(prec=precision):
                assert third.checkpoint(tmp_path / "third").collect() == [Decimal(1) / 3]
