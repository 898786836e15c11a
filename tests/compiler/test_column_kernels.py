"""A function for which a whole-column kernel stands in gives what Python would."""

import functools
import operator
import random
import re
from decimal import Decimal
from math import inf, nan
from operator import itemgetter

import pytest

import mrfast
from mrfast import parallelize
from mrfast.compiler.chains.column_kernels import column_kernel
from mrfast.compiler.transforms import Transform, Verb
from tests import oracle
from tests.support import bag

SPACES = " \t\v\f\x1c\x1f\x85\xa0\u1680\u2003\u2028\u202f\u205f\u3000"
LETTERS = "aaabbAB.\0\x1b\u200bΣİéẞ😀"

TEXT_STEPS = [
    ("flat_map", str.split),
    ("flat_map", lambda line: line.split()),
    ("map", str.lower),
    ("map", lambda line: line.lower()),
    ("filter", lambda line: "a" in line),
    ("filter", lambda line: "a b" in line),
    ("filter", lambda line: "a\n" in line),
    ("filter", re.compile("é").search),
    ("filter", re.compile(r"a\.").search),
]

LOOKALIKES = [
    ("flat_map", lambda line: line.split(" ")),
    ("flat_map", lambda line, separator="a": line.split(separator)),
    ("map", lambda line: line.upper()),
    ("filter", lambda line: "a" not in line),
    ("filter", lambda line: line in "a"),
    ("filter", lambda line: "" in line),
    ("filter", re.compile("ab", re.IGNORECASE).search),
    ("filter", re.compile("a|é").search),
]

IN_PYTHON = {
    "map": map,
    "filter": filter,
    "flat_map": lambda function, records: (out for record in records for out in function(record)),
}


@pytest.fixture(scope="module", params=["ascii", "unicode"])
def text(request, tmp_path_factory):
    """A file, and its lines."""
    rng = random.Random(request.param)
    alphabet = [c for c in SPACES + "  " + LETTERS * 2 if c.isascii() or request.param != "ascii"]
    lines = ["".join(rng.choices(alphabet, k=rng.choice([0, 2, 9, 70]))) for _ in range(700)]
    path = tmp_path_factory.mktemp("known") / "text"
    path.write_bytes("".join(line + rng.choice(["\r\n", "\n"]) for line in lines).encode())
    return path, lines


def is_native(dataset):
    return "[python]" not in dataset.explain()


def test_each_text_rewrite_and_lookalike(engine, text):
    path, lines = text
    for verb, function in TEXT_STEPS + LOOKALIKES:
        dataset = getattr(mrfast.read_text(path), verb)(function)
        kernel = column_kernel(Transform(Verb[verb.upper()], function), str)
        assert bool(kernel) == ((verb, function) in TEXT_STEPS)
        assert is_native(dataset), dataset.explain()
        assert dataset.collect() == list(IN_PYTHON[verb](function, lines)), dataset.explain()


def test_chains_of_text_rewrites_through_caches_and_unions(engine, text):
    path, lines = text
    rng = random.Random(repr(engine.settings.tuning))
    for _ in range(12):
        dataset, expected = mrfast.read_text(path), lines
        for verb, function in rng.choices(TEXT_STEPS, k=3):
            dataset = getattr(dataset, verb)(function)
            expected = list(IN_PYTHON[verb](function, expected))
            if (detour := rng.random()) < 0.2:
                dataset = dataset.cache()
            elif detour < 0.4:
                dataset, expected = dataset.union(dataset).coalesce(1), expected * 2
        assert is_native(dataset)
        assert dataset.collect() == expected, dataset.explain()


def test_pairing_with_a_constant_and_taking_pairs_apart(engine, text):
    path, lines = text
    for pair in (lambda w: (w, 1), lambda w: (w, 1.0), lambda w: (w, None), lambda w: (w, "é")):
        pairs = mrfast.read_text(path).map(pair)
        assert is_native(pairs)
        assert repr(pairs.collect()) == repr(list(map(pair, lines)))
        for pick in (itemgetter(0), lambda p: p[1]):
            assert is_native(pairs.map(pick))
            assert pairs.map(pick).collect() == [pick(pair(line)) for line in lines]


def test_a_pattern_is_tried_wherever_it_could_match(inline_engine, tmp_path):
    rng = random.Random(0)
    lines = ["".join(rng.choices("abAé .", k=rng.randrange(8))) for _ in range(300)]
    (tmp_path / "lines").write_text("\n".join(lines) + "\n", encoding="utf-8")
    atoms = r"a b é ab \. . a? b* a+ b{0} [ab] (a|bb) (?:ab) (?i:a) (?<=a) (?!b) \b ^ $ | [a] \x61"
    for _ in range(150):
        source = rng.choice(["", " "]).join(rng.choices(atoms.split(), k=rng.randint(1, 4)))
        pattern = re.compile(source, rng.choice([0, 0, re.VERBOSE, re.IGNORECASE]))
        keep = rng.choice([pattern.search, pattern.search, pattern.match, pattern.fullmatch])
        found = mrfast.read_text(tmp_path / "lines").filter(keep).collect()
        assert found == list(filter(keep, lines)), keep


def test_rewrites_on_bytes(engine, text):
    path, _ = text
    rows = path.read_bytes().split(b"\n")[:-1]
    for keep in (lambda row: b"a\r" in row, re.compile(b"\xc3").search):
        dataset = mrfast.read_bytes(path).filter(keep)
        assert is_native(dataset)
        assert dataset.collect() == list(filter(keep, rows))
    for key in (lambda r: r[:2], lambda r: r[1:4], lambda r: r[-3:], itemgetter(slice(5, -1))):
        dataset = mrfast.read_bytes(path).sort(key)
        assert is_native(dataset)
        assert dataset.collect() == sorted(rows, key=key)


def test_a_needle_of_the_wrong_type_fails_as_in_python(default_engine, text):
    with pytest.raises(mrfast.TaskError, match="TypeError"):
        mrfast.read_text(text[0]).filter(lambda line: b"a" in line).count()


NUMBERS = {
    "small": [-3, 0, 1, 127, 128, 70_000],
    "overflowing": [2**63 - 1, -(2**63), 2**62, 1, 2**70],
    "floats": [0.5, -0.0, 0.0, 2.25, inf],
    "mixed": [1, 1.0, True, False, -0.0, 0, 2.5],
    "decimals": [Decimal("1.0"), Decimal(1), 1],
}


def drawn(values):
    rng = random.Random(repr(values))
    return [(int(rng.paretovariate(0.3)), rng.choice(values)) for _ in range(1200)]


@pytest.mark.parametrize("kind", [*NUMBERS, "text"])
def test_known_folds(engine, kind):
    pairs = drawn(NUMBERS.get(kind, ["", "a", "b"]))
    for function in (operator.add, min, max, lambda a, b: a + b, lambda x, y: max(x, y)):
        folded = parallelize(pairs, 3).reduce_by_key(function)
        assert is_native(folded)
        groups = oracle.group(pairs).items()
        assert bag(folded) == bag((key, functools.reduce(function, vs)) for key, vs in groups)


def total(key, values):
    """A docstring changes nothing."""
    yield key, sum(values)


def least(key, values):
    yield key, min(values)


def greatest(key, values):
    yield key, max(values)


@pytest.mark.parametrize("kind", NUMBERS)
def test_known_reducers(engine, kind):
    pairs = drawn(NUMBERS[kind])
    for reducer in (total, least, greatest):
        result = mrfast.map_reduce(pairs, None, reducer)
        assert is_native(result)
        assert bag(result) == bag(oracle.map_reduce(pairs, lambda *pair: [pair], reducer))


@pytest.mark.parametrize("reducer", [least, greatest])
@pytest.mark.parametrize("values", [[2.0, 2.0, nan, 1.0, 3.0], [nan, 2.0, 1.0, 3.0]], ids=str)
def test_a_known_reducer_treats_nan_as_python_does(default_engine, reducer, values):
    pairs = parallelize([("key", value) for value in values], 2)
    assert bag(mrfast.map_reduce(pairs, None, reducer)) == bag(reducer("key", values))


def test_sum_refuses_text_as_in_python(engine):
    with pytest.raises(mrfast.TaskError, match="TypeError"):
        mrfast.map_reduce([("key", "text")], None, total).collect()


def test_a_shadowed_builtin_is_not_rewritten(default_engine):
    names = {"sum": len}
    exec("def reducer(key, values):\n    yield key, sum(values)", names)
    assert mrfast.map_reduce([(1, 5), (1, 5)], None, names["reducer"]).collect() == [(1, 2)]
