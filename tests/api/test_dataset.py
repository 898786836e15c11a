"""Every transformation against plain Python: alone, on no records, and in random chains."""

import os
import random
from collections.abc import Callable
from itertools import product
from operator import add, itemgetter
from typing import NamedTuple

import pytest

import mrfast
from mrfast import parallelize
from tests import oracle
from tests.support import bag, partitions_of

CHAINS = int(os.environ.get("MRFAST_TEST_CHAINS", 6))

KEYS = {
    "int": lambda n: (n - 20) * 7**9,
    "str": lambda n: f"kéy {n}" + "." * (n % 19),
    "tuple": lambda n: (n % 5, str(n)),
    "equal numbers": lambda n: [n // 3, float(n // 3), n // 3 + 0.5][n % 3],
}


class Operation(NamedTuple):
    """Both functions take two collections of pairs, and give pairs of a key and an int."""

    on_datasets: Callable
    on_lists: Callable
    ordered: bool = False


def digest(values):
    """An int that depends on the values and their order."""
    return (
        sum(place * (7 if value is None else value) for place, value in enumerate(values, 1)) % 97
    )


def by_key(pairs, summary):
    return [(key, summary(values)) for key, values in oracle.group(pairs).items()]


def append(values, value):
    values.append(value)
    return values


def joined(how):

    return Operation(
        lambda a, b: a.join(b.reduce_by_key(max), how).map_values(digest),
        lambda a, b: [(k, digest(v)) for k, v in oracle.join(a, by_key(b, max), how)],
    )


def cogrouped(a, b):
    lefts, rights = oracle.group(a), oracle.group(b)
    return [(k, digest([*lefts.get(k, []), None, *rights.get(k, [])])) for k in lefts | rights]


def without_keys(a, b):
    unwanted = dict(b)
    return [(k, v) for k, v in a if k not in unwanted]


def without(a, b):
    unwanted = set(b)
    return [pair for pair in a if pair not in unwanted]


def common(a, b):
    wanted = set(b)
    return [pair for pair in dict.fromkeys(a) if pair in wanted]


OPERATIONS = {
    "map": Operation(
        lambda a, _: a.map(lambda p: (p[0], p[1] + 1)),
        lambda a, _: [(k, v + 1) for k, v in a],
        True,
    ),
    "flat_map": Operation(
        lambda a, _: a.flat_map(lambda p: [p] * (p[1] % 3)),
        lambda a, _: [p for p in a for _ in range(p[1] % 3)],
        True,
    ),
    "filter": Operation(
        lambda a, _: a.filter(lambda p: p[1] % 5), lambda a, _: [p for p in a if p[1] % 5], True
    ),
    "map_values": Operation(
        lambda a, _: a.map_values(abs), lambda a, _: [(k, abs(v)) for k, v in a], True
    ),
    "flat_map_values": Operation(
        lambda a, _: a.flat_map_values(lambda v: range(v % 3)),
        lambda a, _: [(k, n) for k, v in a for n in range(v % 3)],
        True,
    ),
    "map_partitions": Operation(lambda a, _: a.map_partitions(list), lambda a, _: a, True),
    "map_partitions_with_index": Operation(
        lambda a, _: a.map_partitions_with_index(lambda _, pairs: pairs, keeps_keys=True),
        lambda a, _: a,
        True,
    ),
    "keys, key_by": Operation(
        lambda a, _: a.keys().key_by(lambda k: len(repr(k))).map(lambda p: p[::-1]),
        lambda a, _: [(k, len(repr(k))) for k, _ in a],
        True,
    ),
    "values, zip_with_index": Operation(
        lambda a, _: a.values().zip_with_index(),
        lambda a, _: [(v, n) for n, (_, v) in enumerate(a)],
        True,
    ),
    "union": Operation(lambda a, b: a.union(b), add, True),
    "coalesce": Operation(lambda a, _: a.coalesce(2), lambda a, _: a, True),
    "cache": Operation(lambda a, _: a.filter(bool).cache(), lambda a, _: a, True),
    "sample": Operation(lambda a, _: a.sample(1), lambda a, _: a, True),
    "repartition": Operation(lambda a, _: a.repartition(5), lambda a, _: a),
    "partition_by": Operation(lambda a, _: a.partition_by(3), lambda a, _: a),
    "partition_by(function)": Operation(
        lambda a, _: a.partition_by(3, lambda key: isinstance(key, str) or key == 0), lambda a, _: a
    ),
    "sort(key)": Operation(
        lambda a, _: a.sort(itemgetter(1)), lambda a, _: sorted(a, key=itemgetter(1)), True
    ),
    "sort(key, reverse)": Operation(
        lambda a, _: a.sort(lambda p: p[1] % 4, reverse=True, partitions=3),
        lambda a, _: sorted(a, key=lambda p: p[1] % 4, reverse=True),
        True,
    ),
    "distinct": Operation(lambda a, _: a.distinct(), lambda a, _: list(dict.fromkeys(a))),
    "frequencies": Operation(lambda a, _: a.keys().frequencies(), lambda a, _: by_key(a, len)),
    "reduce_by_key(add)": Operation(lambda a, _: a.reduce_by_key(add), lambda a, _: by_key(a, sum)),
    "reduce_by_key(last)": Operation(
        lambda a, _: a.reduce_by_key(lambda _, later: later, 3),
        lambda a, _: by_key(a, itemgetter(-1)),
    ),
    "fold_by_key": Operation(
        lambda a, _: a.fold_by_key(10, add), lambda a, _: by_key(a, lambda vs: sum(vs, 10))
    ),
    "aggregate_by_key": Operation(
        lambda a, _: a.aggregate_by_key([], append, add).map_values(digest),
        lambda a, _: by_key(a, digest),
    ),
    "combine_by_key": Operation(
        lambda a, _: a.combine_by_key(lambda v: [v], append, add, 3).map_values(digest),
        lambda a, _: by_key(a, digest),
    ),
    "group_by_key": Operation(
        lambda a, _: a.group_by_key().map_values(digest), lambda a, _: by_key(a, digest)
    ),
    "group_by_key(sort_by)": Operation(
        lambda a, _: a.group_by_key(sort_by=lambda v: v % 3).map_values(digest),
        lambda a, _: by_key(sorted(a, key=lambda p: p[1] % 3), digest),
    ),
    "group_by": Operation(
        lambda a, _: a.values().group_by(lambda v: v % 7).map_values(digest),
        lambda a, _: by_key([(v % 7, v) for _, v in a], digest),
    ),
    "cogroup": Operation(
        lambda a, b: a.cogroup(b).map_values(lambda sides: digest([*sides[0], None, *sides[1]])),
        cogrouped,
    ),
    **{f"join({how})": joined(how) for how in ("inner", "left", "right", "outer")},
    "subtract_by_key": Operation(lambda a, b: a.subtract_by_key(b), without_keys),
    "subtract": Operation(lambda a, b: a.subtract(b), without),
    "intersection": Operation(lambda a, b: a.intersection(b), common),
    "cartesian": Operation(
        lambda a, _: a.cartesian(parallelize([0, 1])).map(lambda p: (p[0][0], p[0][1] + p[1])),
        lambda a, _: [(k, v + n) for (k, v), n in product(a, [0, 1])],
    ),
}


def random_pairs(rng, kind, count, keys):
    return [(KEYS[kind](rng.choice(keys)), rng.randrange(-9, 10)) for _ in range(count)]


def check(name, a, b):
    """Each side is a Dataset with its records. So is the result."""
    operation = OPERATIONS[name]
    dataset = operation.on_datasets(a[0], b[0])
    got, expected = dataset.collect(), operation.on_lists(a[1], b[1])
    assert bag(got) == bag(expected), name
    assert got == expected or not operation.ordered, name
    return dataset, got


def side(pairs, partitions=None):
    return parallelize(pairs, partitions), pairs


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_equals_its_python(engine, name):
    rng = random.Random(name)
    for kind in KEYS:
        left = random_pairs(rng, kind, 500, range(90))
        right = random_pairs(rng, kind, 200, range(60, 120))
        check(name, side(left, 3), side(right, 2))


@pytest.mark.parametrize("name", OPERATIONS)
def test_empty_inputs_files_and_partitions(default_engine, tmp_path, name):
    (tmp_path / "empty").touch()
    empty_file = mrfast.read_text(tmp_path / "empty"), []
    sparse = side([("a", 1), ("a", 2)], 5)
    for a, b in [(side([]), side([])), (empty_file, sparse), (sparse, empty_file)]:
        check(name, a, b)


@pytest.mark.parametrize("seed", range(CHAINS))
def test_random_chains_of_operations(engine, seed):
    """A step's expected result follows from the records that its inputs really gave, in order."""
    rng = random.Random(f"{seed} {engine.settings.tuning} {engine.workers}")
    sizes = [(rng.choice([3, 40, 1500]), rng.choice([2, 30, 2000])) for _ in range(2)]
    kind = rng.choice(list(KEYS))
    made = [side(random_pairs(rng, kind, size, range(keys))) for size, keys in sizes]
    for name in rng.choices(list(OPERATIONS), k=7):
        print(name)
        made.append(check(name, made[-1], rng.choice(made)))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("kind", KEYS)
def test_sorts_are_stable_and_total(engine, kind, reverse):
    pairs = random_pairs(random.Random(kind), kind, 3000, range(200))
    dataset = parallelize(pairs)
    by_keys = sorted(pairs, key=itemgetter(0), reverse=reverse)
    assert repr(dataset.sort_by_key(reverse, 4).collect()) == repr(by_keys)
    assert repr(dataset.sort(reverse=reverse).collect()) == repr(sorted(pairs, reverse=reverse))


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
def test_a_join_pairs_every_match(engine, how):
    rng = random.Random(how)
    left, right = (
        random_pairs(rng, "str", 400, range(40)),
        random_pairs(rng, "str", 90, range(30, 60)),
    )
    assert bag(parallelize(left).join(parallelize(right), how)) == bag(
        oracle.join(left, right, how)
    )


def test_cogroup_of_three(engine):
    sides = [parallelize(pairs) for pairs in ([(1, "a"), (1, "b")], [], [(1, "c"), (2, "d")])]
    assert sorted(sides[0].cogroup(*sides[1:])) == [
        (1, (["a", "b"], [], ["c"])),
        (2, ([], [], ["d"])),
    ]


@pytest.mark.parametrize("partitions", [1, 127, 128, 129, 256, 257])
def test_any_number_of_partitions_keeps_every_record(inline_engine, partitions):
    pairs = [(n, n) for n in range(1000)]
    dataset = parallelize(pairs, 2)
    for spread in (
        dataset.repartition(partitions),
        dataset.reduce_by_key(add, partitions),
        dataset.sort_by_key(partitions=partitions),
    ):
        parts = partitions_of(spread)
        assert len(parts) == partitions
        assert sorted(pair for part in parts for pair in part) == pairs


def test_seventy_thousand_partitions(inline_engine):
    pairs = [(n, n) for n in range(0, 140_000, 7)]
    spread = parallelize(pairs, 1).partition_by(70_000, lambda key: key)
    assert spread.count_partitions() == 70_000
    assert spread.coalesce(3).collect() == sorted(pairs, key=lambda pair: pair[0] % 70_000)


def test_repartition_is_even(engine):
    sizes = [len(part) for part in partitions_of(parallelize(range(1000), 3).repartition(7))]
    assert len(sizes) == 7
    assert max(sizes) - min(sizes) <= 3


def test_partition_by_a_function_places_each_key(engine):
    placed = parallelize((n, None) for n in range(-5, 5)).partition_by(3, lambda key: key).keys()
    assert partitions_of(placed) == [[-3, 0, 3], [-5, -2, 1, 4], [-4, -1, 2]]


def test_partitions_are_numbered_as_they_were_where_the_step_stands(engine):
    numbered = parallelize("abc", 3).map_partitions_with_index(lambda n, _: [n])
    assert numbered.union(numbered).coalesce(2).collect() == [0, 1, 2, 0, 1, 2]
    assert numbered.take(3) == [0, 1, 2]


@pytest.mark.parametrize(("fraction", "replace"), [(0.3, False), (0.3, True), (2.5, True)])
def test_a_sample_has_the_right_size_and_repeats_itself(default_engine, fraction, replace):
    numbers = parallelize(range(10_000))
    unseeded = numbers.sample(fraction, replace=replace)
    assert unseeded.collect() == unseeded.collect()
    one, same, other = (numbers.sample(fraction, s, replace=replace).collect() for s in (1, 1, 2))
    assert one == same != other
    assert len(one) == pytest.approx(10_000 * fraction, rel=0.07)
    assert (len(set(one)) < len(one)) == replace


def test_pipe_streams_more_than_a_pipe_holds(engine):
    lines = [f"line {n}" for n in range(40_000)]
    assert parallelize(lines, 2).pipe("tr a-z A-Z").collect() == [line.upper() for line in lines]


def test_pipe_uses_no_shell_and_passes_its_environment(default_engine):
    one = parallelize(["x"])
    assert one.pipe("echo $HOME ; true").collect() == ["$HOME ; true"]
    assert one.pipe(["printenv", "COLOUR"], {"COLOUR": "red"}).collect() == ["red"]


@pytest.mark.parametrize(
    ("command", "message"), [("false", "status 1"), ("no-such-command", "no-such-command")]
)
def test_a_failing_pipe_fails_the_job(default_engine, command, message):
    with pytest.raises(mrfast.TaskError, match=message):
        parallelize(["x"]).pipe(command).collect()


def test_parallelize_takes_the_records_as_they_are_now(engine):
    records = [[1]]
    from_list, from_iterator = parallelize(records), parallelize(iter(records))
    records[0].append(2)
    assert from_list.collect() == from_iterator.collect() == from_iterator.collect() == [[1]]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda d: d.map(3), TypeError, "map needs a function"),
        (lambda d: d.sort(key="name"), TypeError, "needs a function"),
        (lambda d: d.repartition(0), ValueError, "at least 1"),
        (lambda d: d.take(-1), ValueError, "negative"),
        (lambda d: d.sample(1.5), ValueError, "fraction"),
        (lambda d: d.join(d, "cross"), ValueError, "inner, left, right, outer"),
        (lambda d: d.join([(1, 2)]), TypeError, "expected a Dataset"),
        (lambda d: d.union([1]), TypeError, "expected a Dataset"),
        (lambda d: d.pipe(""), ValueError, "command"),
        (lambda d: dict(d.key_by(abs)), TypeError, "collect"),
        (lambda d: d.map(lambda _: d.count()).collect(), TypeError, "inside a function"),
        (lambda d: d.reduce_by_key(add).collect(), mrfast.TaskError, "pair"),
    ],
)
def test_misuse_is_explained(default_engine, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(parallelize([1, 2]))


def test_repartition_spreads_records_that_only_the_first_partitions_have(default_engine):
    few = parallelize(range(40), 40).filter(lambda n: n < 8)
    assert list(map(len, partitions_of(few.repartition(4)))) == [2] * 4
